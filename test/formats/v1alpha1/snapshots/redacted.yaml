apiVersion: v1
items:
- apiVersion: gpulane.dev/v1alpha1
  formatVersion: 1
  kind: SnapshotInfo
  takenAt: "2026-12-25T14:41:42Z"
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T14:41:25Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    uid: e6b96a79-2666-469d-9adc-9cefcadcebaf
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T14:41:25Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    uid: 7e97f558-e2c7-46aa-a872-729483365089
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T14:41:25Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    uid: 17b4c501-816a-4c68-9661-ee1dfe550693
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T14:41:25Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    uid: 8a4d9654-7e88-4478-94e6-f96ed0fd8578
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-25T14:41:34Z"
    labels:
      nvidia.com/gpu.count: "4"
      nvidia.com/gpu.memory: "81920"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    name: gpu-1
    uid: a2535406-83b4-4958-9bb3-fe7fa24e30fc
  spec: {}
  status:
    allocatable:
      cpu: "32"
      memory: 256Gi
      nvidia.com/gpu: "4"
      pods: "110"
    capacity:
      cpu: "32"
      memory: 256Gi
      nvidia.com/gpu: "4"
      pods: "110"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      gpulane.dev/assigned-lane: batch
      gpulane.dev/models: A100
    creationTimestamp: "2026-12-25T14:41:39Z"
    generation: 1
    name: train
    namespace: default
    uid: 73cbe3e3-5d8e-4aad-87ac-b8d470af8e25
  spec:
    containers:
    - image: example.com/train:1
      name: main
      resources:
        limits:
          nvidia.com/gpu: "3"
        requests:
          nvidia.com/gpu: "3"
    nodeName: gpu-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: gpulane
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T14:41:39Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T14:41:39Z"
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T14:41:39Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T14:41:39Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T14:41:39Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: ""
      imageID: ""
      lastState: {}
      name: main
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-25T14:41:39Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-25T14:41:39Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T14:41:39Z"
    generation: 1
    name: tune
    namespace: default
    uid: 5c7a28cd-abd9-4ad1-91f0-c10226dbe35c
  spec:
    containers:
    - image: example.com/train:1
      name: main
      resources:
        limits:
          nvidia.com/gpu: "1"
        requests:
          nvidia.com/gpu: "1"
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: gpulane
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T14:41:39Z"
      message: 'May clear by itself. 1 A100 GPU is idle, but this pod cannot use it.
        [WarmBufferProtected] the room on gpu-1 is kept warm for lane interactive,
        by buffer "chat" of pool a100 (1 slot of 1 GPU). Fix: wait for other pods
        in the pool to finish, or have an operator add nodes or shrink the buffer.'
      observedGeneration: 1
      reason: Unschedulable
      status: "False"
      type: PodScheduled
    phase: Pending
    qosClass: BestEffort
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T14:41:25Z"
    generation: 1
    name: system-cluster-critical
    uid: c3cc5026-539a-4b39-aa81-d4eb5f6952fc
  preemptionPolicy: PreemptLowerPriority
  value: 2000000000
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T14:41:25Z"
    generation: 1
    name: system-node-critical
    uid: a38510b6-0559-46d3-86b5-20a88d4d1079
  preemptionPolicy: PreemptLowerPriority
  value: 2000001000
- apiVersion: gpulane.dev/v1alpha1
  kind: Lane
  metadata:
    creationTimestamp: "2026-12-25T14:41:34Z"
    generation: 1
    name: batch
    uid: de63de84-e633-4565-b138-f314c7c6ce83
  spec:
    evictionPolicy: Allowed
    placement: Pack
- apiVersion: gpulane.dev/v1alpha1
  kind: GPUPool
  metadata:
    creationTimestamp: "2026-12-25T14:41:34Z"
    generation: 1
    name: a100
    uid: fde4aacc-185c-4e3f-a213-4c97cbc7444f
  spec:
    models:
    - A100
    pricePerGPUHour: "3.20"
    warmBuffers:
    - lane: interactive
      name: chat
      refillPolicy: Wait
      replicas: 1
      shape:
        gpus: 1
  status:
    capacity: 4
    conditions:
    - lastTransitionTime: "2026-12-25T14:41:36Z"
      message: ""
      observedGeneration: 1
      reason: Valid
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-25T14:41:36Z"
      message: ""
      observedGeneration: 1
      reason: NodesOwned
      status: "True"
      type: NodesOwned
    - lastTransitionTime: "2026-12-25T14:41:36Z"
      message: ""
      observedGeneration: 1
      reason: ResourcesCounted
      status: "True"
      type: ResourcesCounted
    - lastTransitionTime: "2026-12-25T14:41:36Z"
      message: ""
      observedGeneration: 1
      reason: GuaranteesFit
      status: "True"
      type: GuaranteesFit
    - lastTransitionTime: "2026-12-25T14:41:36Z"
      message: ""
      observedGeneration: 1
      reason: BuffersServable
      status: "True"
      type: BuffersServable
    lanes:
    - borrowed: 3
      guaranteed: 0
      lent: 0
      name: batch
      used: 3
      waitingPods: 1
    lent: 0
    nodes: 1
    observedGeneration: 1
    used: 3
    waitingPods: 1
    warmBuffers:
    - name: chat
      ready: 1
      wanted: 1
    warmSlotsReady: 1
    warmSlotsWanted: 1
kind: List
