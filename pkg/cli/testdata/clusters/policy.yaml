apiVersion: gpulane.dev/v1alpha1
kind: GPUPool
metadata: {name: a100}
spec:
  models: [A100]
  lanes:
  - {name: interactive}
  - {name: batch, limit: 2}
  quotas:
  - {name: research, namespace: research, limit: 1}
  warmBuffers:
  - {name: chat, lane: interactive, replicas: 1, shape: {gpus: 1}}
