about: A new image with no history
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 1
    revisionHistoryLimit: 0
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - {name: app, image: 'registry.example/app:1'}
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
