apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpulane-scheduler
  namespace: gpulane-system
---
# What gpulane needs beyond the roles of any scheduler.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpulane-scheduler
rules:
- apiGroups: [gpulane.dev]
  resources: [lanes, gpupools]
  verbs: [list, watch]
- apiGroups: [gpulane.dev]
  resources: [gpupools/status]
  verbs: [patch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
# To tell a pod that its own Deployment's rollout holds the GPUs it waits for.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get]
# Unlike a deletion, an eviction honours disruption budgets.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
---
# system:kube-scheduler may create any lease, but renew only kube-scheduler's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpulane-scheduler
  namespace: gpulane-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [gpulane-scheduler]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpulane-scheduler:kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- {kind: ServiceAccount, name: gpulane-scheduler, namespace: gpulane-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpulane-scheduler:volume-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- {kind: ServiceAccount, name: gpulane-scheduler, namespace: gpulane-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpulane-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "gpulane-scheduler"}
subjects:
- {kind: ServiceAccount, name: gpulane-scheduler, namespace: gpulane-system}
---
# To authenticate those who read /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpulane-scheduler:authentication-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
- {kind: ServiceAccount, name: gpulane-scheduler, namespace: gpulane-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpulane-scheduler
  namespace: gpulane-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "gpulane-scheduler"}
subjects:
- {kind: ServiceAccount, name: gpulane-scheduler, namespace: gpulane-system}
