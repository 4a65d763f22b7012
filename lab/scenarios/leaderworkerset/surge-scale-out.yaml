about: a scale-out while a partition keeps a surge
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 3
    rolloutStrategy:
      rollingUpdateConfiguration: {maxUnavailable: 0, maxSurge: 1, partition: 2}
    leaderWorkerTemplate:
      size: 2
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
setup:
- patch:
    spec:
      leaderWorkerTemplate:
        workerTemplate:
          spec:
            containers:
            - {name: main, image: 'app:2'}
change:
  spec: {replicas: 5}
