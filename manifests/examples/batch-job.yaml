# A Job that names no lane, and so runs in its namespace's default lane, or in batch.
# Under pool.yaml three of its pods run at a time, and the rest say why they wait.
apiVersion: batch/v1
kind: Job
metadata:
  name: fine-tune
spec:
  completions: 6
  parallelism: 6
  template:
    metadata:
      labels: {app: fine-tune}
      annotations:
        gpulane.dev/models: A100
        # Only the sandbox reads this.
        sandbox.gpulane.dev/run-for: 5m
    spec:
      schedulerName: gpulane
      restartPolicy: Never
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
      - name: trainer
        image: your-trainer:1.0
        resources:
          requests: {cpu: "4", memory: 32Gi}
          limits: {nvidia.com/gpu: 1}
