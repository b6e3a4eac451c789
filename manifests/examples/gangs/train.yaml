# Two whole nodes in one rack. It gets rack b, which leaves the larger rack whole.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: train
  annotations:
    gpulane.dev/topology-key: example.com/rack
spec:
  minMember: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: train
    spec:
      schedulerName: gpulane
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/placeholder
        resources:
          limits: {nvidia.com/gpu: 8}
