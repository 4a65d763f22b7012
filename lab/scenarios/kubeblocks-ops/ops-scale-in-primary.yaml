about: Take the primary offline by name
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
operation:
  type: HorizontalScaling
  horizontalScaling:
  - componentName: store
    scaleIn:
      onlineInstancesToOffline: [db-store-0]
