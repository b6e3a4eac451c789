# For gpulane explain -f: three pods want the two GPUs that the other examples leave.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  parallelism: 3
  template:
    spec:
      schedulerName: gpulane
      restartPolicy: Never
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: one-gpu}
      containers:
      - name: main
        image: example.com/placeholder
        resources:
          claims: [{name: gpu}]
