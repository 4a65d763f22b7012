about: a scale-out with a new image and a surge
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 2
    rolloutStrategy:
      rollingUpdateConfiguration: {maxUnavailable: 0, maxSurge: 1}
    leaderWorkerTemplate:
      size: 2
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
change:
  spec:
    replicas: 3
    leaderWorkerTemplate:
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:2'}
