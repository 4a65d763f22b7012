about: Deletion costs order an update
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 3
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
    annotations: {controller.kubernetes.io/pod-deletion-cost: '5'}
  hold: true
- annotate:
    kind: Pod
    name: 1
    annotations: {controller.kubernetes.io/pod-deletion-cost: '-5'}
  hold: true
- annotate:
    kind: Pod
    name: 2
    annotations: {controller.kubernetes.io/pod-deletion-cost: '10'}
  hold: true
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
