# A healthy cluster: four A100s of which a batch pod holds one, and two free T4s.
apiVersion: v1
kind: Node
metadata: {name: cpu-1}
status:
  allocatable: {cpu: "32", memory: 128Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: a100-1
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB, nvidia.com/gpu.memory: "81920", nvidia.com/gpu.count: "4"}
spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: t4-1
  labels: {nvidia.com/gpu.product: Tesla-T4, nvidia.com/gpu.memory: "15360", nvidia.com/gpu.count: "2"}
spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "2"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: research}
spec:
  schedulerName: gpulane
  nodeName: a100-1
  containers: [{name: main, image: train, resources: {limits: {nvidia.com/gpu: 1}}}]
status: {phase: Running}
