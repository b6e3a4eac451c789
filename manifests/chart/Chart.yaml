apiVersion: v2
name: gpulane
description: A second kube-scheduler for clusters that run inference and batch work on the same GPUs
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.34.0-0"
keywords: [gpu, scheduler]
