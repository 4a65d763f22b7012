about: Add an instance template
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
      replicas: 4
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
      instances:
      - {name: big, replicas: 2}
operation:
  type: HorizontalScaling
  horizontalScaling:
  - componentName: store
    scaleOut:
      newInstances:
      - {name: new, replicas: 1}
