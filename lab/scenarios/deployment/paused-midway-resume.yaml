about: Resumed in the middle of a rollout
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
- patch:
    spec: {paused: true}
change:
  spec: {paused: false}
ties: true
