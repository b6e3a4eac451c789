# Inference waits beside idle A100s: batch holds one, an agent strands one, and a
# new node group spells its label differently.
apiVersion: v1
kind: List
items:
- {apiVersion: gpulane.dev/v1alpha1, kind: SnapshotInfo, formatVersion: 1, takenAt: "2026-01-01T12:00:00Z"}
- apiVersion: v1
  kind: Node
  metadata: {name: cpu-1}
  status:
    allocatable: {cpu: "32", memory: 128Gi, pods: "110"}
    conditions: &ready [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata: {name: gpu-1, labels: {accelerator: a100}}
  spec: &tainted {taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]}
  status: &one-gpu
    allocatable: {cpu: "16", memory: 128Gi, pods: "110", nvidia.com/gpu: "1"}
    conditions: *ready
- {apiVersion: v1, kind: Node, metadata: {name: gpu-2, labels: {accelerator: a100}}, spec: *tainted, status: *one-gpu}
- {apiVersion: v1, kind: Node, metadata: {name: gpu-3, labels: {accelerator: nvidia-a100}}, spec: *tainted, status: *one-gpu}
- apiVersion: v1
  kind: Pod
  metadata: {name: train, namespace: research}
  spec:
    schedulerName: gpulane
    nodeName: gpu-1
    containers: [{name: main, image: train, env: [{name: TOKEN, value: hunter2}], resources: {limits: {nvidia.com/gpu: 1}}}]
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {name: agent, namespace: platform}
  spec:
    nodeName: gpu-2
    tolerations: [{operator: Exists}]
    containers: [{name: main, image: agent, resources: {requests: {cpu: "14"}}}]
  status: {phase: Running}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: chat, namespace: inference}
  spec:
    replicas: 2
    selector: {matchLabels: {app: chat}}
    template:
      metadata: {labels: {app: chat, gpulane.dev/lane: interactive}}
      spec: &chat
        schedulerName: gpulane
        nodeSelector: {accelerator: a100}
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        containers: [{name: server, image: chat, resources: {requests: {cpu: "8"}, limits: {nvidia.com/gpu: 1}}}]
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: chat-6f8d5
    namespace: inference
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: chat, uid: chat, controller: true}]
  spec:
    replicas: 2
    selector: {matchLabels: {app: chat}}
    template:
      metadata: {labels: &labels {app: chat, gpulane.dev/lane: interactive, pod-template-hash: 6f8d5}}
      spec: *chat
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-6f8d5-k2x9q
    namespace: inference
    creationTimestamp: "2026-01-01T11:48:00Z"
    labels: *labels
    ownerReferences: &owner [{apiVersion: apps/v1, kind: ReplicaSet, name: chat-6f8d5, uid: chat-6f8d5, controller: true}]
  spec: *chat
- apiVersion: v1
  kind: Pod
  metadata: {name: chat-6f8d5-b7wzt, namespace: inference, creationTimestamp: "2026-01-01T11:49:00Z", labels: *labels, ownerReferences: *owner}
  spec: *chat
