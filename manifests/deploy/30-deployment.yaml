# Generated from manifests/chart by make generate. DO NOT EDIT.
---
# Some clusters admit critical pods outside kube-system only under a quota. It is no real limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpulane-scheduler
  namespace: "gpulane-system"
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  hard: {pods: 1k}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpulane-scheduler
  namespace: "gpulane-system"
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpulane-scheduler
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpulane-scheduler
  namespace: "gpulane-system"
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  replicas: 2
  # A replica that cannot start, say for a bad configuration, replaces none that works.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: gpulane-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpulane-scheduler
        app.kubernetes.io/part-of: gpulane
      annotations:
        checksum/config: 062765b4b4882ceafc82a457cffec92bbd41db434158a77579bb9157bdb0a691
    spec:
      serviceAccountName: gpulane-scheduler
      schedulerName: "default-scheduler"
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: gpulane-scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: scheduler
        image: "gpulane-scheduler:dev"
        imagePullPolicy: IfNotPresent
        args:
        - --config=/etc/gpulane/config.yaml
        ports:
        - {name: https, containerPort: 10259}
        # Nothing is served until policy is loaded, and /readyz fails until pods and nodes are.
        startupProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 5
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          timeoutSeconds: 15
          failureThreshold: 8
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          timeoutSeconds: 15
        resources:
          requests:
            cpu: 200m
            memory: 256Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/gpulane, readOnly: true}
      volumes:
      - name: config
        configMap: {name: gpulane-scheduler}
