# What NVIDIA's DRA driver would create. Apply it to the sandbox only.
apiVersion: v1
kind: Node
metadata:
  name: dra-1
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.nvidia.com
spec:
  extendedResourceName: nvidia.com/gpu
  selectors:
  - cel:
      expression: device.driver == "gpu.nvidia.com" && device.attributes["gpu.nvidia.com"].type == "gpu"
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: dra-1-gpu.nvidia.com
spec:
  driver: gpu.nvidia.com
  nodeName: dra-1
  pool: {name: dra-1, generation: 1, resourceSliceCount: 1}
  devices:
  - name: gpu-0
    attributes: &attributes
      type: {string: gpu}
      productName: {string: NVIDIA H100 80GB HBM3}
      cudaComputeCapability: {version: 9.0.0}
    capacity: &capacity
      memory: {value: 81559Mi}
  - {name: gpu-1, attributes: *attributes, capacity: *capacity}
  - {name: gpu-2, attributes: *attributes, capacity: *capacity}
  - {name: gpu-3, attributes: *attributes, capacity: *capacity}
