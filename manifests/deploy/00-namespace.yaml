# kubectl applies a directory in name order, so the files are numbered.
apiVersion: v1
kind: Namespace
metadata:
  name: gpulane-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
