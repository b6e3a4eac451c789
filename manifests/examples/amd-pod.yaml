# Two AMD GPUs of at least 128 GB each, on one node.
apiVersion: v1
kind: Pod
metadata:
  name: hello-amd
  annotations:
    gpulane.dev/backend: hip
    gpulane.dev/min-gpu-memory: 128GB
spec:
  schedulerName: gpulane
  tolerations:
  - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
  containers:
  - name: main
    image: your-rocm-app:1.0
    resources:
      limits: {amd.com/gpu: 2}
