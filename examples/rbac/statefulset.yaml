# plan, get, rollout history and rollout status --watch=false. Every other Role adds to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-statefulset-read
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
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
  name: instance-statefulset-watch
rules:
  - apiGroups: [apps]
    resources: [statefulsets, controllerrevisions]
    verbs: [watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [watch]
---
# The cause of a stuck rollout, in the cluster's own words.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-statefulset-diagnose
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
  name: instance-statefulset-write
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [patch]
---
# apply -f of an object that does not exist yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-statefulset-create
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [create]
---
# rollout restart, which keeps its journal on the set.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-statefulset-restart
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# rollout undo, when it has to free a stranded instance.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-statefulset-rescue
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
