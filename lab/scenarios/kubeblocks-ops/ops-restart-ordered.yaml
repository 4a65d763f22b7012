about: Restart two components whose topology orders updates
objects:
- apiVersion: apps.kubeblocks.io/v1
  kind: Cluster
  metadata: {name: db}
  spec:
    terminationPolicy: Delete
    clusterDef: store
    topology: ordered
    componentSpecs:
    - name: store
      serviceVersion: 1.0.0
      replicas: 3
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
    - {name: proxy, replicas: 2}
operation:
  type: Restart
  restart:
  - {componentName: store}
  - {componentName: proxy}
