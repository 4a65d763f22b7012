about: A full quota refuses the surge, and there is no budget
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
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: web}
  spec:
    hard: {pods: '3'}
change:
  spec:
    template:
      spec:
        containers:
        - {name: app, image: 'registry.example/app:2'}
rest: 30
