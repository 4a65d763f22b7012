# plan, get, rollout history and rollout status --watch=false. Every other Role adds to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-read
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources: [rolebasedgroupsets, rolebasedgroups, roleinstancesets, roleinstances, instancesets, instances]
    verbs: [get, list]
  - apiGroups: [workloads.x-k8s.io]
    resources: [coordinatedpolicies]
    verbs: [get, list]
  - apiGroups: [workloads.x-k8s.io]
    resources: [rolebasedgroupscalingadapters]
    verbs: [list]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # Only for a role whose workload is a StatefulSet or a Deployment.
  - apiGroups: [apps]
    resources: [statefulsets, deployments, replicasets]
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
  name: instance-rbg-watch
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources:
      - rolebasedgroupsets
      - rolebasedgroups
      - roleinstancesets
      - roleinstances
      - instancesets
      - instances
      - coordinatedpolicies
      - rolebasedgroupscalingadapters
    verbs: [watch]
  - apiGroups: [apps]
    resources: [controllerrevisions, statefulsets, deployments, replicasets]
    verbs: [watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
---
# The cause of a stuck rollout, in the cluster's own words.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-diagnose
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
  name: instance-rbg-write
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources:
      - rolebasedgroupsets
      - rolebasedgroups
      - roleinstancesets
      - roleinstances
      - instancesets
      - instances
      - rolebasedgroupscalingadapters
    verbs: [patch]
  # Only for a role whose workload is a Deployment, which holds its own pause and restart.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [patch]
---
# scale of a role that has a scaling adapter.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-scale
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources: [rolebasedgroupscalingadapters]
    verbs: [patch]
---
# apply -f of an object that does not exist yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-create
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources: [rolebasedgroupsets, rolebasedgroups, roleinstancesets, roleinstances, instancesets, instances]
    verbs: [create]
---
# rollout restart, which keeps its journal on the set.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-restart
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources: [roleinstancesets, instancesets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# rollout undo, when it has to free a stranded instance.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: instance-rbg-rescue
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources: [roleinstances, instances]
    verbs: [delete]
---
# What has no namespace, or is in another. Without it a plan states its assumptions, or is unknown.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: instance-rbg-catalog
rules:
  - apiGroups: [workloads.x-k8s.io]
    resources: [clusterengineruntimeprofiles]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [get]
