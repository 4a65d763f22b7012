about: Paused and resumed after the deadline has passed
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 3
    progressDeadlineSeconds: 10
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
    spec:
      template:
        spec:
          containers:
          - {name: app, image: 'registry.example/app:broken'}
  wait: 20
- patch:
    spec: {paused: true}
change:
  spec: {paused: false}
