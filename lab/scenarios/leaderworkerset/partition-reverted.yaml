about: a canary is taken back
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 4
    rolloutStrategy:
      rollingUpdateConfiguration: {partition: 3}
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
    leaderWorkerTemplate:
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
