about: Stop a Cluster of two components
objects:
- apiVersion: apps.kubeblocks.io/v1
  kind: Cluster
  metadata: {name: db}
  spec:
    terminationPolicy: Delete
    clusterDef: store
    topology: proxied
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
operation: {type: Stop}
