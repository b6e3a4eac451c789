apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-gpu
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly: {deviceClassName: gpu.nvidia.com}
---
# A claim of its own, on a node whose GPUs are H100s.
apiVersion: v1
kind: Pod
metadata:
  name: claimed
  annotations:
    gpulane.dev/models: H100
spec:
  schedulerName: gpulane
  resourceClaims:
  - {name: gpu, resourceClaimTemplateName: one-gpu}
  containers:
  - name: main
    image: example.com/placeholder
    resources:
      claims: [{name: gpu}]
---
# An ordinary request, which a device plugin or the DeviceClass may serve.
apiVersion: v1
kind: Pod
metadata:
  name: requested
spec:
  schedulerName: gpulane
  containers:
  - name: main
    image: example.com/placeholder
    resources:
      limits: {nvidia.com/gpu: 1}
