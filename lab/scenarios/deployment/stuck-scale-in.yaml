about: A stuck rollout that was scaled to 15 is scaled to 4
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
- patch:
    spec: {replicas: 15}
change:
  spec: {replicas: 4}
ties: true
