about: Resumed after a new image and a scale-out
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
- patch:
    spec:
      template:
        spec:
          containers:
          - {name: app, image: 'registry.example/app:2'}
- patch:
    spec: {replicas: 5}
change:
  spec: {paused: false}
ties: true
