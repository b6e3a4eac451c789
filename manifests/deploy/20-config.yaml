# Generated from manifests/chart by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpulane-scheduler
  namespace: "gpulane-system"
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
data:
  # Omitted fields get gpulane's defaults. The file is read once, at start-up.
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      resourceName: gpulane-scheduler
      resourceNamespace: gpulane-system
    profiles:
    - schedulerName: gpulane
