apiVersion: v1
kind: Namespace
metadata:
  name: formats
  labels: {gpulane.dev/default-lane: training, team: research}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: pretrain
  namespace: formats
  annotations: {gpulane.dev/topology-key: example.com/rack}
spec:
  minMember: 2
  minResources: {nvidia.com/gpu: "2"}
  scheduleTimeoutSeconds: 300
---
apiVersion: v1
kind: Pod
metadata:
  name: pretrain-0
  namespace: formats
  labels: {gpulane.dev/lane: training, scheduling.x-k8s.io/pod-group: pretrain}
  annotations:
    gpulane.dev/models: A100,H100
    gpulane.dev/min-gpu-memory: 80GB
    gpulane.dev/min-compute-capability: "8.0"
    gpulane.dev/backend: cuda
    gpulane.dev/exclusive: "true"
spec:
  schedulerName: gpulane
  containers: [{name: main, image: "example.com/train:1", resources: {limits: {nvidia.com/gpu: "1"}}}]
status:
  conditions: [{type: gpulane.dev/Gathering, status: "True", lastTransitionTime: "2026-01-02T03:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: chat
  namespace: formats
  annotations: {gpulane.dev/assigned-lane: serving}
spec:
  schedulerName: gpulane
  nodeName: gpu-9
  containers: [{name: main, image: "example.com/chat:1", resources: {limits: {nvidia.com/gpu: "1"}}}]
