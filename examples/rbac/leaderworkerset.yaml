# plan, get, rollout history and rollout status --watch=false. Every other Role adds to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-leaderworkerset-read
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets, controllerrevisions]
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
# rollout status and --wait.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-leaderworkerset-watch
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [watch]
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
  name: instance-leaderworkerset-diagnose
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
  name: instance-leaderworkerset-write
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [patch]
---
# apply -f of an object that does not exist yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-leaderworkerset-create
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [create]
---
# rollout restart, which keeps its place in an annotation.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-leaderworkerset-restart
rules:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# rollout undo, where it frees stranded groups.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-leaderworkerset-rescue
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
