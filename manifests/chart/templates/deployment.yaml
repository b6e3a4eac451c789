{{- $name := include "gpulane.name" . }}
{{- if has .Values.ownSchedulerName (include "gpulane.schedulers" . | fromJsonArray) }}
  {{- fail (printf "gpulane would serve %s, and so nothing could place its own pods. Set ownSchedulerName to a scheduler that stays: see docs/routing.md." .Values.ownSchedulerName) }}
{{- end }}
{{- if and (hasPrefix "system-" .Values.priorityClassName) (ne .Release.Namespace "kube-system") }}
# Some clusters admit critical pods outside kube-system only under a quota. It is no real limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "gpulane.metadata" . | nindent 2 }}
spec:
  hard: {pods: 1k}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}]}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gpulane.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gpulane.selector" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gpulane.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A replica that cannot start, say for a bad configuration, replaces none that works.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "gpulane.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gpulane.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "gpulane.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      schedulerName: {{ .Values.ownSchedulerName | quote }}
      {{- with pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- range $field, $value := . }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "gpulane.selector" . | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: scheduler
        image: {{ include "gpulane.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
          {{- prepend .Values.extraArgs "--config=/etc/gpulane/config.yaml" | toYaml | nindent 8 }}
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
          {{- toYaml .Values.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/gpulane, readOnly: true}
      volumes:
      - name: config
        configMap: {name: {{ $name }}}
