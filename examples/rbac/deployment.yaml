# plan, get, rollout history and rollout status --watch=false. Every other Role adds to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-deployment-read
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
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
  name: instance-deployment-watch
rules:
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
---
# The cause of a stuck rollout, in the cluster's own words.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-deployment-diagnose
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
# apply, scale, pause, resume, rollout restart and rollout undo.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-deployment-write
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [patch]
---
# apply -f of an object that does not exist yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-deployment-create
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create]
