about: Write the old version back after an upgrade to an image that crashes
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
setup:
- operation:
    type: Upgrade
    upgrade:
      components:
      - {componentName: store, serviceVersion: 1.2.0}
change:
  spec:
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
