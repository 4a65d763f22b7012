# A made-up database: `store` in two major versions, a `proxy` in front of it, and `shard` for shardings.
# Its parameters are in v1.0.yaml and v1.2.yaml, with the ComponentDefinitions of `store`.
- {apiVersion: v1, kind: Namespace, metadata: {name: lab-definitions}}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: growing}
  provisioner: lab.example/none
  allowVolumeExpansion: true
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fixed}, provisioner: lab.example/none}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: store-config, namespace: lab-definitions}
  data:
    store.conf: |
      buffer_mb={{ div $.MEMORY_LIMIT 4194304 }}
      workers=4
      timeout=30
      format=1
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentDefinition
  metadata:
    name: proxy-0.1.0
    annotations: &v1 {kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1}
  spec:
    serviceVersion: 3.0.0
    podManagementPolicy: Parallel
    runtime:
      containers: [{name: proxy, image: registry.example/acme/proxy:3.0.0}]
    lifecycleActions:
      postProvision: {exec: {command: [register]}, preCondition: RuntimeReady}
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentDefinition
  metadata: {name: shard-0.1.0, annotations: *v1}
  spec:
    serviceVersion: 1.0.0
    podManagementPolicy: Parallel
    runtime:
      containers:
      - {name: db, image: registry.example/acme/shard:1.0.0, volumeMounts: [{name: data, mountPath: /data}]}
    volumes: [{name: data}]
    roles: [{name: primary, updatePriority: 2}, {name: secondary, updatePriority: 1}]
    lifecycleActions:
      roleProbe: {exec: {command: [role]}}
      switchover: {exec: {command: [switchover]}}
- apiVersion: apps.kubeblocks.io/v1
  kind: ShardingDefinition
  metadata: {name: shard, annotations: *v1}
  spec:
    template: {compDef: shard-}
    shardsLimit: {minShards: 2, maxShards: 4}
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentVersion
  metadata: {name: store, annotations: *v1}
  spec:
    compatibilityRules:
    - {compDefs: [store-1-], releases: [r1.0, r1.1, r1.2, r1.10]}
    - {compDefs: ['^store-2-\d'], releases: [r2.0]}
    releases:
    - name: r1.0
      serviceVersion: 1.0.0
      images: {db: &a registry.example/acme/store:1.0.0, switchover: *a, exporter: &e registry.example/acme/exporter:1}
    - name: r1.1
      serviceVersion: 1.1.0
      images: {db: &b registry.example/acme/store:1.1.0, switchover: *b, exporter: *e}
    - name: r1.2
      serviceVersion: 1.2.0
      images: {db: registry.example/acme/store:crashing, switchover: *b, exporter: *e}
    - name: r1.10
      serviceVersion: 1.10.0
      images: {db: &d registry.example/acme/store:1.10.0, switchover: *d, exporter: *e}
    - name: r2.0
      serviceVersion: 2.0.0
      images: {db: &f registry.example/acme/store:2.0.0, switchover: *f, exporter: *e}
- apiVersion: apps.kubeblocks.io/v1
  kind: ClusterDefinition
  metadata: {name: store, annotations: *v1}
  spec:
    topologies:
    - name: replication
      default: true
      components: [{name: store, compDef: store-}]
    - name: proxied
      components: [{name: store, compDef: store-}, {name: proxy, compDef: '^proxy-\d'}]
    - name: ordered
      components: [{name: store, compDef: store-}, {name: proxy, compDef: proxy-}]
      orders: {provision: [store, proxy], update: [proxy, store], terminate: [proxy, store]}
    - name: sharded
      shardings: [{name: part, shardingDef: shard}]
