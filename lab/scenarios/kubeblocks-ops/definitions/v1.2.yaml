- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentDefinition
  metadata:
    name: store-1-0.1.0
    annotations: &v1 {kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1}
  spec: &store
    serviceVersion: 1.0.0
    podManagementPolicy: Parallel
    replicasLimit: {minReplicas: 1, maxReplicas: 6}
    runtime:
      containers:
      - name: db
        volumeMounts: [{name: data, mountPath: /data}, {name: config, mountPath: /etc/store}]
      - {name: exporter, ports: [{name: metrics, containerPort: 9100}]}
    exporter: {containerName: exporter, scrapePort: metrics}
    volumes: [{name: data}]
    tls: {volumeName: tls, mountPath: /etc/tls, caFile: ca.pem, certFile: cert.pem, keyFile: key.pem}
    vars: [{name: MEMORY_LIMIT, valueFrom: {resourceVarRef: {memoryLimit: Required}}}]
    configs:
    - name: config
      template: store-config
      namespace: lab-definitions
      volumeName: config
      externalManaged: true
      reconfigure: {exec: {command: [reload], targetPodSelector: All}}
    roles: [{name: primary, updatePriority: 2}, {name: secondary, updatePriority: 1}]
    lifecycleActions:
      roleProbe: {exec: {command: [role]}}
      switchover: {exec: {command: [switchover]}}
      memberJoin: {exec: {command: [join]}}
      memberLeave: {exec: {command: [leave]}}
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentDefinition
  metadata: {name: store-2-0.1.0, annotations: *v1}
  spec: {<<: *store, serviceVersion: 2.0.0}
- apiVersion: parameters.kubeblocks.io/v1alpha1
  kind: ParametersDefinition
  metadata: {name: store}
  spec:
    componentDef: store-
    templateName: config
    fileFormatConfig: {format: properties}
    fileName: store.conf
    parametersSchema:
      topLevelKey: Store
      cue: |
        #Store: {
          buffer_mb?: int
          workers?: int & >=1 & <=64
          timeout?: int
          format?: int
          unlisted?: int
          ...
        }
        configuration: #Store & {}
    staticParameters: [buffer_mb, workers]
    dynamicParameters: [timeout]
    immutableParameters: [format]
