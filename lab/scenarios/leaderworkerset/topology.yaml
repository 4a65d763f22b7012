about: the annotation exclusive-topology is added
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 3
    leaderWorkerTemplate:
      size: 2
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
change:
  metadata:
    annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: zone}
