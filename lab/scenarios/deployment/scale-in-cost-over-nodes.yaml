about: A lower cost outranks a fuller node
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
- patch:
    spec: {replicas: 4}
  node: b
- annotate:
    kind: Pod
    name: 3
    annotations: {controller.kubernetes.io/pod-deletion-cost: '-1'}
  hold: true
change:
  spec: {replicas: 3}
