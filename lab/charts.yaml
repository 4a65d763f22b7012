# For each chart: a value that adds a field to its pods, the values of a new count, and those that it always needs.
# prometheus-community/helm-charts
alertmanager: {value: resources.limits.memory=1Gi, count: [replicaCount=3]}
kube-state-metrics: {value: podAnnotations.team=a, count: [replicas=2]}
prometheus-blackbox-exporter: {value: nodeSelector.disk=fast, count: [replicas=3]}
prometheus-pushgateway:
  value: resources.requests.cpu=100m
  count: [replicaCount=2]
  always: [persistentVolume.enabled=true]
# opensearch-project/helm-charts
data-prepper: {value: "tolerations[0].operator=Exists", count: [replicaCount=2]}
opensearch-dashboards: {value: podAnnotations.team=a, count: [replicaCount=2]}
# stefanprodan/podinfo
podinfo: {value: ui.message=hello, count: [replicaCount=4], always: [redis.enabled=true]}
# qdrant/qdrant-helm
qdrant: {value: "env[0].name=MODE", count: [replicaCount=3]}
# nats-io/k8s
nats:
  value: container.env.MODE=fast
  count: [config.cluster.replicas=4]
  always: [config.cluster.enabled=true, config.jetstream.enabled=true]
# hashicorp/vault-helm
vault: {value: injector.resources.limits.memory=1Gi, count: [injector.replicas=2]}
