apiVersion: gpulane.dev/v1alpha1
kind: Scenario
metadata: {name: every-field}
spec:
  description: Every field of a scenario.
  duration: 1d2h
  seed: 7
  nodeGroups:
  - name: h100
    count: 2
    model: H100
    vendor: nvidia
    gpus: 8
    cpu: 96
    memory: 1Ti
    labels: {zone: a}
    autoscaling: {minCount: 1, maxCount: 4, bootDelay: 5m}
  nodeFailures:
  - {node: h100-1, at: 3h, duration: 30m}
  workloads:
  - name: chat
    lane: interactive
    namespace: inference
    models: [A100, H100]
    labels: {app: chat}
    grace: 10s
    patience: 15m
    loadTime: 45s
    shape: {gpus: 1, cpu: 7500m, memory: 64Gi}
    arrivals:
      alreadyRunning: 3
      perHour: 2.5
      dailyCycle: {peakAt: 14h, amplitude: 0.6}
      bursts: [{pods: 4, at: 1h, every: 12h, over: 30s}]
    duration: {logNormal: {median: 20m, p95: 1h}}
  - name: tune
    shape: {gpus: 2}
    backlog: {waiting: 2}
    duration: {exponential: {mean: 4h}}
  - name: eval
    shape: {gpus: 1}
    arrivals: {bursts: [{pods: 1}]}
    duration: {uniform: {min: 5m, max: 10m}}
  - name: probe
    shape: {gpus: 1}
    arrivals: {bursts: [{pods: 1}]}
    duration: {fixed: 90s}
  - name: rerun
    shape: {gpus: 1}
    arrivals: {bursts: [{pods: 1}]}
    duration: {file: {path: pods.csv, where: {namespace: research}}}
  - name: recorded
    file: {path: pods.csv, where: {lane: interactive}}
---
apiVersion: gpulane.dev/v1alpha1
kind: Lane
metadata: {name: batch}
spec: {evictionPolicy: Allowed}
---
apiVersion: gpulane.dev/v1alpha1
kind: GPUPool
metadata: {name: h100}
spec: {models: [H100], pricePerGPUHour: "2.50"}
