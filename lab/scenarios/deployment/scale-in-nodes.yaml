about: Both pods of the fuller node go, although they are the oldest
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 2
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
    spec: {replicas: 3}
  node: b
- patch:
    spec: {replicas: 4}
  node: c
change:
  spec: {replicas: 2}
