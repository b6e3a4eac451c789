# A Job that borrows GPUs under policy.yaml. An evicted pod is replaced, and
# doesn't count as a failure.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completions: 40
  parallelism: 8
  backoffLimit: 0
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
  template:
    metadata:
      labels:
        app: sweep
        gpulane.dev/lane: batch
      annotations:
        gpulane.dev/models: H100
        # Only the sandbox reads these.
        sandbox.gpulane.dev/run-for: 10m
        sandbox.gpulane.dev/stop-after: 1s
    spec:
      schedulerName: gpulane
      restartPolicy: Never
      # Time to write a checkpoint. Inference within its buffer doesn't wait for it.
      terminationGracePeriodSeconds: 60
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
      - name: trainer
        image: your-trainer:1.0
        resources:
          requests: {cpu: "4", memory: 32Gi}
          limits: {nvidia.com/gpu: 1}
