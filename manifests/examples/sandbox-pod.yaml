# A pod to try in `make sandbox`: it asks for one H100, and succeeds after a minute.
apiVersion: v1
kind: Pod
metadata:
  name: hello-h100
  annotations:
    gpulane.dev/models: H100
    sandbox.gpulane.dev/run-for: 1m
spec:
  schedulerName: gpulane
  restartPolicy: Never
  tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  containers:
  - name: main
    image: registry.example.com/hello:1.0
    resources:
      limits: {nvidia.com/gpu: 1}
