apiVersion: gpulane.dev/v1alpha1
kind: Lane
metadata: {name: training}
spec:
  rank: -10
  evictionPolicy: Allowed
  minRuntime: 10m
  gatherAfter: 90s
  gatherTimeout: 1h30m
  placement: Pack
  namespaceSelector:
    matchLabels: {team: research}
    matchExpressions: [{key: tier, operator: NotIn, values: [trial]}]
---
apiVersion: gpulane.dev/v1alpha1
kind: Lane
metadata: {name: serving}
spec: {rank: 200, evictionPolicy: Never, gatherTimeout: 0s, placement: Spread}
---
apiVersion: gpulane.dev/v1alpha1
kind: GPUPool
metadata: {name: large}
spec:
  models: [A100-80GB, H100]
  nodeSelector:
    matchLabels: {example.com/pool: large}
    matchExpressions: [{key: example.com/spot, operator: DoesNotExist}]
  resource: nvidia.com/gpu
  precedence: 5
  lanes:
  - {name: serving, guaranteed: 8}
  - {name: training, guaranteed: 4, limit: 24}
  - {name: batch, limit: 0}
  quotas:
  - {name: research, namespace: research, lane: training, guaranteed: 2, limit: 16}
  - {name: others, namespace: "*", limit: 6}
  warmBuffers:
  - name: chat
    lane: serving
    replicas: 3
    shape: {gpus: 2, cpu: 7500m, memory: 40Gi}
    tolerations:
    - {key: example.com/reserved, operator: Equal, value: serving, effect: NoExecute, tolerationSeconds: 60}
    refillPolicy: Evict
    capacityBuffer: true
  - {name: spare, lane: training, replicas: 1, shape: {gpus: 1, cpu: 4}, refillPolicy: Wait}
  pricePerGPUHour: "3.20"
  nodeTemplates:
  - name: h100
    labels: {example.com/pool: large, nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
    taints: [{key: example.com/reserved, value: serving, effect: NoExecute, timeAdded: "2026-01-01T00:00:00Z"}]
    allocatable: {cpu: "96", memory: 1Ti, nvidia.com/gpu: 8}
status:
  observedGeneration: 1
  nodes: 4
  capacity: 32
  used: 27
  lent: 3
  warmSlotsWanted: 4
  warmSlotsReady: 2
  waitingPods: 7
  lanes:
  - {name: serving, used: 5, guaranteed: 8, borrowed: 0, lent: 3, waitingPods: 0}
  - {name: training, used: 22, guaranteed: 4, borrowed: 18, lent: 0, waitingPods: 7}
  warmBuffers:
  - {name: chat, wanted: 3, ready: 2}
  - {name: spare, wanted: 1, ready: 0}
  conditions:
  - {type: Valid, status: "True", reason: Valid, message: "", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}
  - type: NodesOwned
    status: "False"
    reason: Overlap
    message: 1 node belongs to another pool
    observedGeneration: 1
    lastTransitionTime: "2026-01-02T03:04:05Z"
