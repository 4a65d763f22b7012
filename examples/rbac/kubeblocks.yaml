# plan, get, rollout history and rollout status --watch=false. Every other Role adds to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-read
rules:
  - apiGroups: [apps.kubeblocks.io]
    resources: [clusters, components]
    verbs: [get, list]
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets, instances]
    verbs: [get, list]
  - apiGroups: [operations.kubeblocks.io]
    resources: [opsrequests]
    verbs: [get, list]
  - apiGroups: [parameters.kubeblocks.io]
    resources: [componentparameters]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  # For the present values of parameters, and a set that keeps its instance templates in a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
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
  name: instance-kubeblocks-watch
rules:
  - apiGroups: [apps.kubeblocks.io]
    resources: [clusters, components]
    verbs: [watch]
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets, instances]
    verbs: [watch]
  - apiGroups: [operations.kubeblocks.io]
    resources: [opsrequests]
    verbs: [watch]
  - apiGroups: [parameters.kubeblocks.io]
    resources: [componentparameters]
    verbs: [watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [watch]
---
# The cause of a stuck rollout, in the cluster's own words.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-diagnose
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
# apply, scale, stop, start, pause, resume, rollout promote and rollout undo.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-write
rules:
  - apiGroups: [apps.kubeblocks.io]
    resources: [clusters, components]
    verbs: [patch]
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets, instances]
    verbs: [patch]
---
# apply -f of an object that does not exist yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-create
rules:
  - apiGroups: [apps.kubeblocks.io]
    resources: [clusters]
    verbs: [create]
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets, instances]
    verbs: [create]
---
# apply -f of an OpsRequest, switchover, and rollout restart --instance of a primary.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-operate
rules:
  - apiGroups: [operations.kubeblocks.io]
    resources: [opsrequests]
    verbs: [create]
---
# rollout restart, which keeps its journal on the set.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-restart
rules:
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instancesets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# rollout undo, when it has to free a stranded instance.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-kubeblocks-rescue
rules:
  - apiGroups: [workloads.kubeblocks.io]
    resources: [instances]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# What has no namespace, or is in another. Without it a plan states its assumptions, or is unknown.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: instance-kubeblocks-catalog
rules:
  - apiGroups: [apps.kubeblocks.io]
    resources: [componentdefinitions, clusterdefinitions]
    verbs: [get]
  - apiGroups: [apps.kubeblocks.io]
    resources: [componentdefinitions, componentversions, shardingdefinitions]
    verbs: [list]
  - apiGroups: [parameters.kubeblocks.io]
    resources: [parametersdefinitions, paramconfigrenderers]
    verbs: [list]
  # The operator's Deployment tells its version and feature gates.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
# The add-ons' config templates, which tell whether a change takes a second round. Bind it in their namespace alone, with a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: instance-kubeblocks-templates
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
