about: A new image for three pods that never finish terminating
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
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
linger: true
ties: true
