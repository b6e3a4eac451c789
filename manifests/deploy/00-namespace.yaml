# Generated from manifests/chart by make generate. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  name: gpulane-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
