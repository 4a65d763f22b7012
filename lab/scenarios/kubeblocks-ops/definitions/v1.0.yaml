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
    reloadAction: {shellTrigger: {sync: true, command: [reload]}}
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
- apiVersion: parameters.kubeblocks.io/v1alpha1
  kind: ParamConfigRenderer
  metadata: {name: store-1}
  spec: &renderer
    componentDef: store-1-0.1.0
    parametersDefs: [store]
    configs: [{name: store.conf, fileFormatConfig: {format: properties}, reRenderResourceTypes: [vscale]}]
- apiVersion: parameters.kubeblocks.io/v1alpha1
  kind: ParamConfigRenderer
  metadata: {name: store-2}
  spec: {<<: *renderer, componentDef: store-2-0.1.0}
# `tooled` reloads in an image of Docker's own, and `loose` has no ParametersDefinition.
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentDefinition
  metadata: {name: tooled-0.1.0, annotations: *v1}
  spec: *store
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentDefinition
  metadata: {name: loose-0.1.0, annotations: *v1}
  spec: *store
- apiVersion: apps.kubeblocks.io/v1
  kind: ComponentVersion
  metadata: {name: tooled, annotations: *v1}
  spec:
    compatibilityRules: [{compDefs: [tooled-, loose-], releases: [r1.0, r1.1]}]
    releases:
    - {name: r1.0, serviceVersion: 1.0.0, images: {db: 'docker.io/store:1.0.0', exporter: &e registry.example/acme/exporter:1}}
    - {name: r1.1, serviceVersion: 1.1.0, images: {db: 'docker.io/store:1.1.0', exporter: *e}}
- apiVersion: parameters.kubeblocks.io/v1alpha1
  kind: ParametersDefinition
  metadata: {name: tooled}
  spec:
    fileName: store.conf
    dynamicParameters: [timeout]
    reloadAction:
      shellTrigger:
        command: [reload]
        toolsSetup: {mountPoint: /tools, toolConfigs: [{name: tools, image: 'docker.io/store:1.0.0', asContainerImage: true}]}
- apiVersion: parameters.kubeblocks.io/v1alpha1
  kind: ParamConfigRenderer
  metadata: {name: tooled}
  spec: {<<: *renderer, componentDef: tooled-0.1.0, parametersDefs: [tooled]}
- apiVersion: parameters.kubeblocks.io/v1alpha1
  kind: ParamConfigRenderer
  metadata: {name: loose}
  spec: {<<: *renderer, componentDef: loose-0.1.0, parametersDefs: []}
