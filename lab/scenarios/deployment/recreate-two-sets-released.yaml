about: The former count releases a stalled Recreate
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
setup:
- patch:
    spec:
      template:
        spec:
          containers:
          - {name: app, image: 'registry.example/app:broken'}
- patch:
    spec:
      replicas: 5
      strategy: {type: Recreate, rollingUpdate: null}
      template:
        spec:
          containers:
          - {name: app, image: 'registry.example/app:3'}
change:
  spec: {replicas: 4}
