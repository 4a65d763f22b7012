about: a partition that held all is lifted, after a scale-out
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 2
    rolloutStrategy:
      rollingUpdateConfiguration: {partition: 100}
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
- patch:
    spec: {replicas: 3}
change:
  spec:
    rolloutStrategy:
      rollingUpdateConfiguration: {partition: 0}
