about: A scale-out that a quota stops outlasts the deadline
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
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: web}
  spec:
    hard: {pods: '4'}
change:
  spec: {replicas: 5}
rest: 30
