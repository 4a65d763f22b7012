about: A new image and two more pods under Recreate
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 3
    strategy: {type: Recreate}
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
    replicas: 5
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
