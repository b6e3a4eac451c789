# The fleet of `make sandbox`, labelled as each vendor's own tools would.
# These Nodes have no machines behind them: don't apply them to a real cluster.
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-1
  labels:
    kubernetes.io/hostname: cpu-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: 15800m, memory: 62Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: a100-1
  labels:
    kubernetes.io/hostname: a100-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    nvidia.com/gpu.present: "true"
    nvidia.com/gpu.product: "NVIDIA-A100-SXM4-80GB"
    nvidia.com/gpu.count: "4"
    nvidia.com/gpu.memory: "81920"
    nvidia.com/gpu.family: "ampere"
    nvidia.com/gpu.compute.major: "8"
    nvidia.com/gpu.compute.minor: "0"
    nvidia.com/gpu.replicas: "1"
    nvidia.com/gpu.sharing-strategy: "none"
spec:
  taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "48", memory: 340Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: 47800m, memory: 338Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: a100-2
  labels:
    kubernetes.io/hostname: a100-2
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    nvidia.com/gpu.present: "true"
    nvidia.com/gpu.product: "NVIDIA-A100-SXM4-80GB"
    nvidia.com/gpu.count: "4"
    nvidia.com/gpu.memory: "81920"
    nvidia.com/gpu.family: "ampere"
    nvidia.com/gpu.compute.major: "8"
    nvidia.com/gpu.compute.minor: "0"
    nvidia.com/gpu.replicas: "1"
    nvidia.com/gpu.sharing-strategy: "none"
spec:
  taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "48", memory: 340Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: 47800m, memory: 338Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100-1
  labels:
    kubernetes.io/hostname: h100-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    nvidia.com/gpu.present: "true"
    nvidia.com/gpu.product: "NVIDIA-H100-80GB-HBM3"
    nvidia.com/gpu.count: "8"
    nvidia.com/gpu.memory: "81559"
    nvidia.com/gpu.family: "hopper"
    nvidia.com/gpu.compute.major: "9"
    nvidia.com/gpu.compute.minor: "0"
    nvidia.com/gpu.replicas: "1"
    nvidia.com/gpu.sharing-strategy: "none"
spec:
  taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "192", memory: 2016Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: 191800m, memory: 2014Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: t4-1
  labels:
    kubernetes.io/hostname: t4-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    nvidia.com/gpu.present: "true"
    nvidia.com/gpu.product: "Tesla-T4"
    nvidia.com/gpu.count: "1"
    nvidia.com/gpu.memory: "15360"
    nvidia.com/gpu.family: "turing"
    nvidia.com/gpu.compute.major: "7"
    nvidia.com/gpu.compute.minor: "5"
    nvidia.com/gpu.replicas: "1"
    nvidia.com/gpu.sharing-strategy: "none"
spec:
  taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "1"}
  allocatable: {cpu: 7800m, memory: 30Gi, pods: "110", nvidia.com/gpu: "1"}
---
apiVersion: v1
kind: Node
metadata:
  name: mi300x-1
  labels:
    kubernetes.io/hostname: mi300x-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    feature.node.kubernetes.io/amd-gpu: "true"
    amd.com/gpu.product-name: "AMD_Instinct_MI300X_OAM"
    amd.com/gpu.device-id: "74a1"
    amd.com/gpu.family: "AI"
    amd.com/gpu.vram: "192G"
    amd.com/gpu.cu-count: "304"
    amd.com/gpu.compute-memory-partition: "spx_nps1"
status:
  capacity: {cpu: "192", memory: 2048Gi, pods: "110", amd.com/gpu: "8"}
  allocatable: {cpu: 191800m, memory: 2046Gi, pods: "110", amd.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: flex-1
  labels:
    kubernetes.io/hostname: flex-1
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    intel.feature.node.kubernetes.io/gpu: "true"
    gpu.intel.com/product: "Flex_170"
    gpu.intel.com/family: "Flex_Series"
    gpu.intel.com/device.count: "2"
    gpu.intel.com/device-id.0380-56c0.present: "true"
    gpu.intel.com/device-id.0380-56c0.count: "2"
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "110", gpu.intel.com/i915: "2"}
  allocatable: {cpu: 63800m, memory: 254Gi, pods: "110", gpu.intel.com/i915: "2"}
