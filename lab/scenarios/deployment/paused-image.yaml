about: A new image waits while paused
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
    spec: {paused: true}
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
