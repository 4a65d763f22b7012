about: a scale-out
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 1
    leaderWorkerTemplate:
      size: 3
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
change:
  spec: {replicas: 3}
