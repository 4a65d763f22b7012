about: Bring an offline instance back
objects:
- apiVersion: apps.kubeblocks.io/v1
  kind: Cluster
  metadata: {name: db}
  spec:
    terminationPolicy: Delete
    clusterDef: store
    topology: replication
    componentSpecs:
    - name: store
      serviceVersion: 1.0.0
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
      offlineInstances: [db-store-1]
operation:
  type: HorizontalScaling
  horizontalScaling:
  - componentName: store
    scaleOut:
      offlineInstancesToOnline: [db-store-1]
