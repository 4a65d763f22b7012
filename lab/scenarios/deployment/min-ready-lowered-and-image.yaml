about: The old set keeps a long minReadySeconds that the change drops
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 4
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
    spec: {minReadySeconds: 500}
change:
  spec:
    minReadySeconds: 0
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
ties: true
