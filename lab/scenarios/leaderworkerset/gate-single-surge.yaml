about: one group, with maxUnavailable 1 and maxSurge 1, with MaxUnavailableStatefulSet on
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 1
    rolloutStrategy:
      rollingUpdateConfiguration: {maxUnavailable: 1, maxSurge: 1}
    leaderWorkerTemplate:
      size: 2
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
change:
  spec:
    leaderWorkerTemplate:
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:2'}
