# Two racks, of three nodes and of two. Apply it to the sandbox only.
apiVersion: v1
kind: Node
metadata:
  name: rack-a-1
  labels: {example.com/rack: a, nvidia.com/gpu.product: NVIDIA-H200}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
apiVersion: v1
kind: Node
metadata:
  name: rack-a-2
  labels: {example.com/rack: a, nvidia.com/gpu.product: NVIDIA-H200}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
apiVersion: v1
kind: Node
metadata:
  name: rack-a-3
  labels: {example.com/rack: a, nvidia.com/gpu.product: NVIDIA-H200}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
apiVersion: v1
kind: Node
metadata:
  name: rack-b-1
  labels: {example.com/rack: b, nvidia.com/gpu.product: NVIDIA-H200}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
apiVersion: v1
kind: Node
metadata:
  name: rack-b-2
  labels: {example.com/rack: b, nvidia.com/gpu.product: NVIDIA-H200}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
