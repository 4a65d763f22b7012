about: Paused while the first new pods of four are starting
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
    spec:
      template:
        spec:
          containers:
          - {name: app, image: 'registry.example/app:2'}
  hold: true
change:
  spec: {paused: true}
