# Eight half nodes in one rack, where the larger has room for six.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: too-large
  annotations:
    gpulane.dev/topology-key: example.com/rack
spec:
  minMember: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: too-large
spec:
  completions: 8
  parallelism: 8
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: too-large
    spec:
      schedulerName: gpulane
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/placeholder
        resources:
          limits: {nvidia.com/gpu: 4}
