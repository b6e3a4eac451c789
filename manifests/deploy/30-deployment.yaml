apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpulane-scheduler
  namespace: gpulane-system
  labels:
    app.kubernetes.io/name: gpulane-scheduler
spec:
  # One schedules; the other keeps its caches warm and takes over the lease.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gpulane-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpulane-scheduler
    spec:
      serviceAccountName: gpulane-scheduler
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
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
        # No image is published: docs/install.md says how to build your own.
        image: gpulane-scheduler:dev
        args:
        - --config=/etc/gpulane/config.yaml
        ports:
        - {name: https, containerPort: 10259}
        # The port opens only once policy and namespaces are loaded.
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
        # Memory grows with the cluster's pods and nodes, so there is no limit.
        resources:
          requests: {cpu: 200m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/gpulane, readOnly: true}
      volumes:
      - name: config
        configMap: {name: gpulane-scheduler}
