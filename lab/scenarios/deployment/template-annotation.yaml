about: An annotation of the template replaces every pod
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
- annotate:
    kind: Pod
    name: 1
    annotations: {controller.kubernetes.io/pod-deletion-cost: '1'}
  hold: true
change:
  spec:
    template:
      metadata:
        annotations: {note: a}
