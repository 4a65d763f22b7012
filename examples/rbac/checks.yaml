# The checks of whether new pods fit, for every system. Each Role is optional: a plan lists the checks that it could not make.
# Quotas, limit ranges, disruption budgets, and whether what new pods use exists.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-checks-namespace
rules:
  - apiGroups: [""]
    resources: [resourcequotas, limitranges, pods, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts, persistentvolumeclaims]
    verbs: [get]
---
# Whether the Secrets and keys that new pods use exist. It lets its holder read their values.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-checks-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
# The dry run of a new pod before a write. RBAC cannot tell a dry run from a real creation.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-checks-dry-run
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
# Room on nodes, and the classes that pods and claims name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: instance-checks-cluster
rules:
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list]
