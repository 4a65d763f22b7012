# adopt and release with KubeBlocks, beside the Roles read and watch of kubeblocks.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-adopt
rules:
  # The journal.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, watch, create, patch]
  # To see that the pods stay selected.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # For --from and --to.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, services]
    verbs: [patch]
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets, instances]
    verbs: [create, patch, delete]
---
# adopt and release with RBG, beside the Roles read and watch of rbg.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-adopt
rules:
  # The journal.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, watch, create, patch]
  # To see that the pods stay selected.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # For --from and --to.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [patch]
  - apiGroups: [workloads.x-k8s.io]
    resources: [roleinstancesets, roleinstances, instancesets, instances]
    verbs: [create, patch, delete]
