about: An image that cannot be pulled outlasts the deadline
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
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:broken'}
rest: 25
