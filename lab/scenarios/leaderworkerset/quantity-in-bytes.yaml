about: a quantity gets another unit
objects:
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: llm}
  spec:
    replicas: 2
    leaderWorkerTemplate:
      size: 2
      workerTemplate:
        spec:
          containers:
          - name: main
            image: app:1
            resources:
              requests: {memory: 1Gi}
change:
  spec:
    leaderWorkerTemplate:
      workerTemplate:
        spec:
          containers:
          - name: main
            image: app:1
            resources:
              requests: {memory: '1073741824'}
