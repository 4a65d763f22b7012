about: a partition is lifted, with a surge
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 4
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
  spec:
    rolloutStrategy:
      rollingUpdateConfiguration: {partition: 0}
