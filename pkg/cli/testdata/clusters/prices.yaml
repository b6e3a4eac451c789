apiVersion: gpulane.dev/v1alpha1
kind: GPUPool
metadata: {name: a100}
spec:
  models: [A100]
  pricePerGPUHour: "3.20"
  warmBuffers:
  - {name: chat, lane: interactive, replicas: 1, shape: {gpus: 1}}
