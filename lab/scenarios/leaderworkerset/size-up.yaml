about: groups grow from 1 to 3
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 2
    leaderWorkerTemplate:
      size: 1
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
change:
  spec:
    leaderWorkerTemplate: {size: 3}
