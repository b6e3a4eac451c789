# One Intel GPU. Nodes with the newer xe driver offer gpu.intel.com/xe instead.
apiVersion: v1
kind: Pod
metadata:
  name: hello-intel
  annotations:
    gpulane.dev/backend: sycl
spec:
  schedulerName: gpulane
  containers:
  - name: main
    image: your-sycl-app:1.0
    resources:
      limits: {gpu.intel.com/i915: 1}
