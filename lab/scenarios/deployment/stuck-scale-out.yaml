about: A rollout stuck at 8 old and 5 new pods is scaled to 15
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 10
    strategy:
      rollingUpdate: {maxSurge: 3, maxUnavailable: 2}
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
change:
  spec: {replicas: 15}
