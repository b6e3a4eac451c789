apiVersion: v1
items:
- apiVersion: gpulane.dev/v1alpha1
  formatVersion: 1
  gaps:
  - resource: volumeattachments
  - onlyNamespace: research
    resource: resourceclaims
  kind: SnapshotInfo
  takenAt: "2026-01-02T03:04:05Z"
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: default
    name: default
    uid: 6233c036-ec68-580c-856e-e4e57fdc8800
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    uid: b98064ff-bf12-58b3-86dc-0db77a5d2117
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      gpulane.dev/default-lane: batch
      kubernetes.io/metadata.name: research
    name: research
    uid: a26937b3-1f0c-5287-a284-17980861dded
  spec: {}
  status:
    phase: Active
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      nvidia.com/gpu.present: "true"
      zone: "no"
    name: gpu-1
    uid: 33c970fc-4dc2-5d94-a0d0-da61bc2fe29e
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
    unschedulable: true
  status:
    allocatable:
      cpu: "16"
      nvidia.com/gpu: "4"
    capacity:
      cpu: "16"
      nvidia.com/gpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-01-01T00:01:00Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    declaredFeatures:
    - RestartAllContainersOnContainerExits
    images:
    - names:
      - example.com/train:1
      sizeBytes: 9000000000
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
      gpulane.dev/models: A100
      kubernetes.io/config.mirror: abc
    deletionGracePeriodSeconds: 30
    deletionTimestamp: "2026-01-02T00:00:00Z"
    name: train
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: train
      uid: "1"
    uid: 5d74dcae-db4c-504d-8d1a-8625df7be607
  spec:
    activeDeadlineSeconds: 60
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector: {}
          topologyKey: zone
    containers:
    - image: example.com/train:1
      name: main
      ports:
      - containerPort: 80
        hostPort: 80
        protocol: TCP
      resources:
        claims:
        - name: gpu
        limits:
          nvidia.com/gpu: "1"
        requests:
          nvidia.com/gpu: "1"
    hostNetwork: true
    initContainers:
    - image: example.com/proxy:1
      name: sidecar
      resources: {}
      restartPolicy: Always
    nodeName: gpu-1
    nodeSelector:
      zone: "no"
    overhead:
      cpu: 100m
    preemptionPolicy: Never
    priority: 1000
    priorityClassName: high
    resourceClaims:
    - name: gpu
      resourceClaimTemplateName: gpu
    restartPolicy: Always
    runtimeClassName: nvidia
    schedulerName: gpulane
    schedulingGates:
    - name: wait
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data
    - gcePersistentDisk:
        pdName: disk
        readOnly: true
      name: disk
    - ephemeral:
        volumeClaimTemplate:
          metadata: {}
          spec:
            resources: {}
            storageClassName: zonal
            volumeMode: Filesystem
      name: scratch
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: null
      message: |-
        first

        second
      reason: Unschedulable
      status: "False"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        cpu: "2"
      image: ""
      imageID: ""
      lastState:
        terminated:
          exitCode: 137
          finishedAt: null
          reason: OOMKilled
          startedAt: null
      name: main
      ready: false
      resources:
        requests:
          cpu: "2"
      restartCount: 7
      state:
        waiting:
          reason: CrashLoopBackOff
    nominatedNodeName: gpu-1
    phase: Running
    resourceClaimStatuses:
    - name: gpu
      resourceClaimName: train-gpu
    startTime: "2026-01-01T00:02:00Z"
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: data
    uid: 76baae2c-b6e1-5137-9d08-833fce64915b
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      name: data
      namespace: research
    csi:
      driver: disk.example.com
      volumeHandle: disk-1
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: zone
            operator: Exists
    storageClassName: zonal
    volumeMode: Filesystem
  status:
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
      volume.kubernetes.io/selected-node: gpu-1
    name: data
    namespace: research
    uid: e0a108a8-9858-5647-ba2e-bace4a304e46
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: data
  status:
    phase: Bound
- allowedTopologies:
  - matchLabelExpressions:
    - key: zone
      values:
      - a
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    annotations:
      storageclass.kubernetes.io/is-default-class: "true"
    name: zonal
    uid: 5531b1a0-021c-560b-8a63-128c7100935d
  provisioner: disk.example.com
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    name: gpu-1
    uid: cf7e69f6-53c9-5691-b6d1-7889b4589056
  spec:
    drivers:
    - allocatable:
        count: 8
      name: disk.example.com
      nodeID: ""
      topologyKeys:
      - zone
  status: {}
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata:
    name: disk.example.com
    uid: 03f64d63-f157-5f60-b2c1-f8c4355e6c08
  spec:
    attachRequired: false
    preventPodSchedulingIfMissing: false
    storageCapacity: true
- apiVersion: storage.k8s.io/v1
  capacity: 1Ti
  kind: CSIStorageCapacity
  metadata:
    name: zone-a
    namespace: kube-system
    uid: dc9d84e7-7826-5afa-a48d-09aa96c0c2d2
  nodeTopology:
    matchLabels:
      zone: a
  storageClassName: zonal
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    name: data
    uid: b45ca1e6-c5c9-5df9-b4a9-29bd85ca8dc6
  spec:
    attacher: disk.example.com
    nodeName: gpu-1
    source:
      persistentVolumeName: data
  status:
    attached: false
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: high
    uid: 79646734-4a93-5631-946d-9ca91c8701da
  preemptionPolicy: Never
  value: 1000
- apiVersion: node.k8s.io/v1
  handler: nvidia
  kind: RuntimeClass
  metadata:
    name: nvidia
    uid: 2bf79410-8809-5c4c-90ff-7f809a2830ba
  overhead:
    podFixed:
      cpu: 100m
  scheduling:
    nodeSelector:
      zone: "no"
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    name: team
    namespace: research
    uid: 1761da5c-946a-500e-8448-1e85e025a98c
  spec:
    hard:
      pods: "2"
    scopes:
    - Terminating
  status:
    hard:
      pods: "2"
    used:
      pods: "1"
- apiVersion: v1
  kind: LimitRange
  metadata:
    name: team
    namespace: research
    uid: 91e14ad4-84bb-57c2-be7d-045a2559b2d0
  spec:
    limits:
    - default:
        cpu: "4"
      defaultRequest:
        cpu: "4"
      max:
        cpu: "4"
      type: Container
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    name: team
    namespace: research
    uid: 947419a0-0cbc-5714-80fc-5bcb19fb1b05
  spec:
    minAvailable: 1
    selector: {}
  status:
    currentHealthy: 0
    desiredHealthy: 0
    disruptionsAllowed: 1
    expectedPods: 0
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "2"
    name: chat
    namespace: default
    uid: 7643fc13-2188-5c11-99fe-f5f700e0487d
  spec:
    replicas: 3
    selector:
      matchLabels:
        app: chat
    strategy:
      type: Recreate
    template:
      metadata:
        annotations:
          gpulane.dev/exclusive: "true"
        labels:
          app: chat
      spec:
        containers:
        - image: example.com/chat:1
          name: main
          resources: {}
        restartPolicy: Always
        schedulerName: default-scheduler
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: chat-1
    namespace: default
    uid: afdbf817-debb-5086-8f4a-13aa1e7276ba
  spec:
    replicas: 3
    selector: null
    template:
      metadata: {}
      spec:
        containers:
        - name: main
          resources: {}
        restartPolicy: Always
        schedulerName: default-scheduler
        terminationGracePeriodSeconds: 30
  status:
    replicas: 0
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: store
    namespace: default
    uid: 0a6f145d-063b-5f6d-ae12-ab5984d7330e
  spec:
    ordinals:
      start: 1
    podManagementPolicy: OrderedReady
    replicas: 1
    selector: null
    serviceName: ""
    template:
      metadata: {}
      spec:
        containers:
        - name: main
          resources: {}
        restartPolicy: Always
        schedulerName: default-scheduler
        terminationGracePeriodSeconds: 30
    updateStrategy:
      rollingUpdate:
        maxUnavailable: 1
        partition: 0
      type: RollingUpdate
    volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        resources: {}
        storageClassName: zonal
        volumeMode: Filesystem
      status: {}
  status:
    availableReplicas: 0
    replicas: 0
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    name: device-plugin
    namespace: kube-system
    uid: 149e84ae-6838-5065-bfe1-be1ab560bdcb
  spec:
    selector: null
    template:
      metadata: {}
      spec:
        containers: null
        nodeSelector:
          zone: a
        restartPolicy: Always
        schedulerName: default-scheduler
        terminationGracePeriodSeconds: 30
    updateStrategy:
      rollingUpdate:
        maxSurge: 0
        maxUnavailable: 1
      type: RollingUpdate
  status:
    currentNumberScheduled: 0
    desiredNumberScheduled: 1
    numberMisscheduled: 0
    numberReady: 0
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: train
    namespace: research
    uid: 3f881b98-a7a6-5393-aac4-aec5c54c5551
  spec:
    completionMode: Indexed
    completions: 8
    manualSelector: false
    parallelism: 4
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
        restartPolicy: Never
        schedulerName: default-scheduler
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: batch/v1
  kind: CronJob
  metadata:
    name: nightly
    namespace: research
    uid: 953751ca-eac1-5900-a0b7-1b698d2cd0fd
  spec:
    concurrencyPolicy: Allow
    jobTemplate:
      metadata: {}
      spec:
        parallelism: 2
        template:
          metadata: {}
          spec:
            containers: null
            restartPolicy: Always
            schedulerName: default-scheduler
            terminationGracePeriodSeconds: 30
    schedule: '@daily'
    suspend: false
  status: {}
- apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  metadata:
    name: gpu.nvidia.com
    uid: c335f450-08b6-52c3-a610-3a9249239cbe
  spec:
    extendedResourceName: nvidia.com/gpu
    selectors:
    - cel:
        expression: device.driver == "gpu.nvidia.com"
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata:
    annotations:
      resource.kubernetes.io/pod-claim-name: gpu
    name: train-gpu
    namespace: research
    uid: 63866948-e38d-5258-9c62-8c751f732082
  spec:
    devices:
      requests:
      - exactly:
          allocationMode: ExactCount
          count: 1
          deviceClassName: gpu.nvidia.com
        name: gpu
  status:
    allocation:
      devices:
        results:
        - device: gpu-0
          driver: gpu.nvidia.com
          pool: gpu-1
          request: gpu
    reservedFor:
    - name: train
      resource: pods
      uid: "2"
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaimTemplate
  metadata:
    name: gpu
    namespace: research
    uid: d57b8470-3e46-5efa-ba7e-46de8bc00aae
  spec:
    metadata: {}
    spec:
      devices:
        requests:
        - exactly:
            allocationMode: ExactCount
            count: 1
            deviceClassName: gpu.nvidia.com
          name: gpu
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata:
    name: gpu-1
    uid: 0a99332b-834d-508e-8485-8f6f7d9dea52
  spec:
    devices:
    - attributes:
        productName:
          string: A100
      capacity:
        memory:
          value: 80Gi
      name: gpu-0
    driver: gpu.nvidia.com
    nodeName: gpu-1
    pool:
      generation: 1
      name: gpu-1
      resourceSliceCount: 1
- apiVersion: resource.k8s.io/v1
  kind: DeviceTaintRule
  metadata:
    name: broken
    uid: 1d9d7996-de53-5e0a-afe1-35e61101abf4
  spec:
    deviceSelector:
      pool: gpu-1
    taint:
      effect: NoSchedule
      key: broken
      timeAdded: "2026-01-01T00:00:00Z"
  status: {}
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata:
    annotations:
      gpulane.dev/topology-key: rack
    name: train
    namespace: research
    uid: 8b56c0df-9387-5eed-9da1-18c669a34f12
  spec:
    minMember: 2
    minResources:
      cpu: "4"
    scheduleTimeoutSeconds: 30
  status:
    scheduleStartTime: null
- apiVersion: gpulane.dev/v1alpha1
  kind: Lane
  metadata:
    name: batch
    uid: 34f7be27-32c6-54df-a6f9-877282b479e5
  spec:
    rank: 5
- apiVersion: gpulane.dev/v1alpha1
  kind: Lane
  metadata:
    name: serving
    uid: 60226a57-c272-56d2-b806-fe3d4d2d2f8d
  spec:
    evictionPolicy: Never
    gatherTimeout: 0s
    placement: Spread
    rank: 200
- apiVersion: gpulane.dev/v1alpha1
  kind: Lane
  metadata:
    name: training
    uid: 25a08c8b-4e19-5607-b1c1-d4360539b231
  spec:
    evictionPolicy: Allowed
    gatherAfter: 1m30s
    gatherTimeout: 1h30m0s
    minRuntime: 10m0s
    namespaceSelector:
      matchExpressions:
      - key: tier
        operator: NotIn
        values:
        - trial
      matchLabels:
        team: research
    placement: Pack
    rank: -10
- apiVersion: gpulane.dev/v1alpha1
  kind: GPUPool
  metadata:
    name: a100
    uid: 32d19f0f-e4aa-5f84-ab96-35569c9848cf
  spec:
    lanes:
    - limit: 0
      name: batch
    models:
    - A100
- apiVersion: gpulane.dev/v1alpha1
  kind: GPUPool
  metadata:
    name: large
    uid: 67c3e67d-bd41-5fc4-a5a5-f4cab7bcf748
  spec:
    lanes:
    - guaranteed: 8
      name: serving
    - guaranteed: 4
      limit: 24
      name: training
    - limit: 0
      name: batch
    models:
    - A100-80GB
    - H100
    nodeSelector:
      matchExpressions:
      - key: example.com/spot
        operator: DoesNotExist
      matchLabels:
        example.com/pool: large
    nodeTemplates:
    - allocatable:
        cpu: "96"
        memory: 1Ti
        nvidia.com/gpu: "8"
      labels:
        example.com/pool: large
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      name: h100
      taints:
      - effect: NoExecute
        key: example.com/reserved
        timeAdded: "2026-01-01T00:00:00Z"
        value: serving
    precedence: 5
    pricePerGPUHour: "3.20"
    quotas:
    - guaranteed: 2
      lane: training
      limit: 16
      name: research
      namespace: research
    - limit: 6
      name: others
      namespace: '*'
    resource: nvidia.com/gpu
    warmBuffers:
    - capacityBuffer: true
      lane: serving
      name: chat
      refillPolicy: Evict
      replicas: 3
      shape:
        cpu: 7500m
        gpus: 2
        memory: 40Gi
      tolerations:
      - effect: NoExecute
        key: example.com/reserved
        operator: Equal
        tolerationSeconds: 60
        value: serving
    - lane: training
      name: spare
      refillPolicy: Wait
      replicas: 1
      shape:
        cpu: "4"
        gpus: 1
  status:
    capacity: 32
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: ""
      observedGeneration: 1
      reason: Valid
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-01-02T03:04:05Z"
      message: 1 node belongs to another pool
      observedGeneration: 1
      reason: Overlap
      status: "False"
      type: NodesOwned
    lanes:
    - borrowed: 0
      guaranteed: 8
      lent: 3
      name: serving
      used: 5
      waitingPods: 0
    - borrowed: 18
      guaranteed: 4
      lent: 0
      name: training
      used: 22
      waitingPods: 7
    lent: 3
    nodes: 4
    observedGeneration: 1
    used: 27
    waitingPods: 7
    warmBuffers:
    - name: chat
      ready: 2
      wanted: 3
    - name: spare
      ready: 0
      wanted: 1
    warmSlotsReady: 2
    warmSlotsWanted: 4
kind: List
