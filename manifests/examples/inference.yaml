# A model server in the interactive lane, with a whole A100 for each replica.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 2
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels:
        app: chat
        gpulane.dev/lane: interactive
      annotations:
        gpulane.dev/models: A100
        gpulane.dev/min-gpu-memory: 40GB
        gpulane.dev/exclusive: "true"
    spec:
      schedulerName: gpulane
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # gpulane packs pods together unless they ask to be spread.
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: chat}
      containers:
      - name: server
        image: your-model-server:1.0
        resources:
          requests: {cpu: "8", memory: 40Gi}
          limits: {nvidia.com/gpu: 1}
