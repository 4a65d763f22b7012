apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: llm
  namespace: prod
spec:
  replicas: 3
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxUnavailable: 0
      maxSurge: 1
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        containers:
          - name: vllm
            image: vllm:v1
            resources:
              limits:
                nvidia.com/gpu: 8
