# Generated from manifests/chart by make generate. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpulane-metrics-reader
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: v1
kind: Service
metadata:
  name: gpulane-scheduler
  namespace: "gpulane-system"
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  # Each replica is scraped by itself.
  clusterIP: None
  selector:
    app.kubernetes.io/name: gpulane-scheduler
  ports:
  - {name: https, port: 10259, targetPort: https}
