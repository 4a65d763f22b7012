about: the lowest leader is unready, with maxUnavailable 2
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 4
    rolloutStrategy:
      rollingUpdateConfiguration: {maxUnavailable: 2}
    leaderWorkerTemplate:
      size: 2
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
setup:
- unready: [llm-0]
change:
  spec:
    leaderWorkerTemplate:
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:2'}
