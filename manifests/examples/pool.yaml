# The rules for sharing all A100 nodes. It needs lanes.yaml: a pool that names
# a lane which doesn't exist is invalid, and admits nothing new.
apiVersion: gpulane.dev/v1alpha1
kind: GPUPool
metadata:
  name: a100
spec:
  models: [A100]
  # Of one whole GPU, for gpulane cost and gpulane plan.
  pricePerGPUHour: "3.20"
  lanes:
  - {name: interactive}
  - {name: embeddings, limit: 2}
  - {name: batch, limit: 4}
  - {name: experiments, limit: 1}
  quotas:
  - {name: research, namespace: research, limit: 4}
  # Each namespace without an entry of its own.
  - {name: others, namespace: "*", lane: batch, limit: 3}
  warmBuffers:
  # Two more replicas of inference.yaml can start at once.
  - name: chat
    lane: interactive
    replicas: 2
    shape: {gpus: 1, cpu: "8", memory: 40Gi}
