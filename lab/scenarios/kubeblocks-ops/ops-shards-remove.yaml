about: Remove a shard
objects:
- apiVersion: apps.kubeblocks.io/v1
  kind: Cluster
  metadata: {name: db}
  spec:
    terminationPolicy: Delete
    clusterDef: store
    topology: sharded
    shardings:
    - name: part
      shards: 3
      template:
        name: part
        replicas: 2
        resources:
          limits: {cpu: '1', memory: 1Gi}
          requests: {cpu: '1', memory: 1Gi}
        volumeClaimTemplates:
        - name: data
          spec:
            storageClassName: growing
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 1Gi}
operation:
  type: HorizontalScaling
  horizontalScaling:
  - {componentName: part, shards: 2}
