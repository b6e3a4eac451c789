apiVersion: v1
kind: ConfigMap
metadata:
  name: gpulane-scheduler
  namespace: gpulane-system
data:
  # Omitted fields get gpulane's defaults: the profile gpulane with its plugins,
  # and the lease gpulane-scheduler. The file is read once, at start-up.
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      resourceNamespace: gpulane-system
