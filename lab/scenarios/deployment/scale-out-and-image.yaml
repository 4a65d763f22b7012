about: From four pods to eight, with a new image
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
change:
  spec:
    replicas: 8
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
ties: true
