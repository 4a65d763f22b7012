about: a broken image is taken back, with MaxUnavailableStatefulSet on
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 3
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
            - {name: main, image: 'app:broken'}
change:
  spec:
    leaderWorkerTemplate:
      workerTemplate:
        spec:
          containers:
          - {name: main, image: 'app:1'}
