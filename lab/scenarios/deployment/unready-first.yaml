about: Two unready old pods go first; costs order each pair
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 4
    strategy:
      rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - {name: app, image: 'registry.example/app:1'}
setup:
- annotate:
    kind: Pod
    name: 0
    annotations: {controller.kubernetes.io/pod-deletion-cost: '1'}
  hold: true
- annotate:
    kind: Pod
    name: 1
    annotations: {controller.kubernetes.io/pod-deletion-cost: '3'}
  hold: true
- annotate:
    kind: Pod
    name: 2
    annotations: {controller.kubernetes.io/pod-deletion-cost: '2'}
  hold: true
- annotate:
    kind: Pod
    name: 3
    annotations: {controller.kubernetes.io/pod-deletion-cost: '4'}
  hold: true
- unready: [1, 3]
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
