about: maxUnavailable 2 and maxSurge 2, with MaxUnavailableStatefulSet on
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 5
    rolloutStrategy:
      rollingUpdateConfiguration: {maxUnavailable: 2, maxSurge: 2}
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
