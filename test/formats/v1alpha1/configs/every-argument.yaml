apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: gpulane-system
clientConnection:
  qps: 500
  burst: 750
profiles:
- schedulerName: gpulane
  plugins:
    multiPoint:
      enabled:
      - {name: GPUFit, weight: 3}
      - name: Lanes
      - name: WarmBuffer
      - name: Gang
      - name: Reclaim
  pluginConfig:
  - name: GPUFit
    args:
      hideNodeDetails: true
      models:
      - name: Z100
        vendor: nvidia
        aliases: [Zeta 100]
        pciIDs: [2f01]
        computeCapability: "12.1"
        memoryGB: 96
        memoryMiB: 97887
        partitionable: true
      - name: X9
        vendor: acme
        resource: example.com/gpu
        variants:
        - {memoryGB: 32}
        - {words: [Max], memoryGB: 64, memoryMiB: 65000}
      resources:
      - name: example.com/gpu
        vendor: acme
      - name: example.com/half-gpu
        vendor: acme
        model: X9
        memoryGB: 16
        memoryMiB: 16000
        sharing: partition
  - name: Reclaim
    args:
      dryRun: true
      stuckAfter: 5m
      refillEvictionsPerMinute: 60
- schedulerName: default-scheduler
