about: The deadline's timer wakes a Recreate that a Failed pod has stalled
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 3
    strategy: {type: Recreate}
    progressDeadlineSeconds: 20
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - {name: app, image: 'registry.example/app:1'}
setup:
- evicted: [0]
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
rest: 35
