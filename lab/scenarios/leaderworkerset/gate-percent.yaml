about: budgets of 30%, with MaxUnavailableStatefulSet on
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 5
    rolloutStrategy:
      rollingUpdateConfiguration: {maxUnavailable: 30%, maxSurge: 30%}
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
