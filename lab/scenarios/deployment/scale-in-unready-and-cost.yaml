about: An unready pod goes despite its high cost, and the cheapest with it
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 5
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
    annotations: {controller.kubernetes.io/pod-deletion-cost: '100'}
  hold: true
- annotate:
    kind: Pod
    name: 3
    annotations: {controller.kubernetes.io/pod-deletion-cost: '-10'}
  hold: true
- annotate:
    kind: Pod
    name: 4
    annotations: {controller.kubernetes.io/pod-deletion-cost: '-5'}
  hold: true
- unready: [1]
change:
  spec: {replicas: 3}
