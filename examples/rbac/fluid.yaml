# plan, get, rollout history and rollout status --watch=false. Every other Role adds to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-read
rules:
  - apiGroups: [data.fluid.io]
    resources: [cacheruntimes]
    verbs: [get, list]
  - apiGroups: [workload.fluid.io]
    resources: [advancedstatefulsets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list]
  # To see that an autoscaler would undo a new count.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
---
# rollout status, --wait, and the commands that work in steps.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-watch
rules:
  - apiGroups: [data.fluid.io]
    resources: [cacheruntimes]
    verbs: [watch]
  - apiGroups: [workload.fluid.io]
    resources: [advancedstatefulsets]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [watch]
---
# The cause of a stuck rollout, in the cluster's own words.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-diagnose
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
# apply, scale, pause, resume, rollout promote and rollout undo.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-write
rules:
  - apiGroups: [data.fluid.io]
    resources: [cacheruntimes]
    verbs: [patch]
  - apiGroups: [workload.fluid.io]
    resources: [advancedstatefulsets]
    verbs: [patch]
---
# apply -f of an object that does not exist yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-create
rules:
  - apiGroups: [data.fluid.io]
    resources: [cacheruntimes]
    verbs: [create]
  - apiGroups: [workload.fluid.io]
    resources: [advancedstatefulsets]
    verbs: [create]
---
# rollout restart, which keeps its journal on the set.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-restart
rules:
  - apiGroups: [workload.fluid.io]
    resources: [advancedstatefulsets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# rollout undo, when it has to free a stranded instance.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-fluid-rescue
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# What has no namespace, or is in another. Without it a plan states its assumptions, or is unknown.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: instance-fluid-catalog
rules:
  - apiGroups: [data.fluid.io]
    resources: [cacheruntimeclasses]
    verbs: [get]
