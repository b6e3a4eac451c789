# Two lanes beside the built-in interactive (rank 100) and batch (rank 0).
apiVersion: gpulane.dev/v1alpha1
kind: Lane
metadata:
  name: embeddings
spec:
  rank: 50
---
apiVersion: gpulane.dev/v1alpha1
kind: Lane
metadata:
  name: experiments
spec:
  rank: -10
  # Only pods of these namespaces may join the lane.
  namespaceSelector:
    matchLabels:
      team: research
