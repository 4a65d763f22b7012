about: Add a component whose postProvision fails
objects:
- apiVersion: apps.kubeblocks.io/v1
  kind: Cluster
  metadata: {name: db}
  spec:
    terminationPolicy: Delete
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
      componentDef: store-1
fail: [postProvision]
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
      componentDef: store-1
    - {name: proxy, replicas: 2, componentDef: proxy}
