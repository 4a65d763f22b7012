"""One set of settings, spelt as a workload of each system."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from api import Object

LABELS = {"app": "svc"}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
KUBEBLOCKS = "apps.kubeblocks.io/v1"
ROLES = [
    {"name": "leader", "updatePriority": 2, "participatesInQuorum": True},
    {"name": "follower", "updatePriority": 1, "participatesInQuorum": True},
]


@dataclass(frozen=True)
class Settings:
    """None leaves a field out."""

    replicas: int = 3
    image: str = "1"
    sidecar: str | None = None
    mode: str = "a"
    cpu: str = "10m"
    tier: str | None = None
    unavailable: int | str | None = None
    surge: int | str | None = None
    partition: int | None = None
    paused: bool | None = None
    size: int = 2
    # These never change within a scenario.
    is_parallel: bool = False
    has_claims: bool = False
    is_variant: bool = False
    is_filmed: bool = False
    load: int | None = None


def tidy(value: Any) -> Any:
    """Without the entries that are None or empty."""
    if isinstance(value, dict):
        return {key: inner for key, old in value.items() if (inner := tidy(old)) not in (None, {}, [])}
    return [tidy(item) for item in value] if isinstance(value, list) else value


def workload(api_version: str, kind: str, spec: Object, annotations: Object | None = None) -> Object:
    metadata = {"name": "svc", "annotations": annotations}
    made: Object = tidy({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    return made


def resources(it: Settings) -> Object:
    return {"requests": {"cpu": it.cpu}, "limits": {"cpu": "1"}}


def template(it: Settings) -> Object:
    probe = {"exec": {"command": ["cat", "/tmp/up"]}, "periodSeconds": 2, "timeoutSeconds": 10}
    main = {
        "name": "main",
        "image": f"localhost/app:{it.image}",
        "env": [{"name": "MODE", "value": it.mode}, *([{"name": "LOAD", "value": str(it.load)}] if it.load else [])],
        "resources": resources(it),
        "readinessProbe": probe if it.is_filmed else None,
    }
    sidecars = [{"name": "side", "image": f"localhost/app:{it.sidecar}"}] if it.sidecar else []
    return {"metadata": {"labels": LABELS | {"tier": it.tier}}, "spec": {"containers": [main, *sidecars]}}


def selecting(it: Settings) -> Object:
    return {"replicas": it.replicas, "selector": {"matchLabels": LABELS}, "template": template(it)}


def claims(it: Settings) -> Object:
    policy = {"whenScaled": "Delete", "whenDeleted": "Retain"}
    templates = [{"metadata": {"name": "data"}, "spec": CLAIM}]
    return {"volumeClaimTemplates": templates, "persistentVolumeClaimRetentionPolicy": policy} if it.has_claims else {}


def ordered(it: Settings) -> Object:
    return selecting(it) | claims(it) | {"podManagementPolicy": "Parallel" if it.is_parallel else "OrderedReady"}


def budget(it: Settings) -> Object:
    return {"maxUnavailable": it.unavailable, "maxSurge": it.surge}


def stateful_set(it: Settings) -> list[Object]:
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"partition": it.partition or 0}}
    return [workload("apps/v1", "StatefulSet", ordered(it) | {"updateStrategy": strategy})]


def deployment(it: Settings) -> list[Object]:
    strategy = {"type": "Recreate"} if it.is_variant and it.is_parallel else {"rollingUpdate": budget(it)}
    return [workload("apps/v1", "Deployment", selecting(it) | {"strategy": strategy, "paused": it.paused})]


def leader_worker_set(it: Settings) -> list[Object]:
    rolling = {"maxUnavailable": it.unavailable or 1, "maxSurge": it.surge or 0, "partition": it.partition or 0}
    spec = {
        "replicas": it.replicas,
        "startupPolicy": "LeaderCreated",
        "rolloutStrategy": {"type": "RollingUpdate", "rollingUpdateConfiguration": rolling},
        "leaderWorkerTemplate": {"size": it.size, "workerTemplate": template(it)} | claims(it),
    }
    return [workload("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec)]


def advanced_stateful_set(it: Settings) -> list[Object]:
    policy = "ReCreate" if it.is_variant else "InPlaceIfPossible"
    # Its webhook, which does not run here, wants Parallel for a budget above 1.
    unavailable = it.unavailable if it.is_parallel else None
    rolling = {"podUpdatePolicy": policy, "maxUnavailable": unavailable, "partition": it.partition, "paused": it.paused}
    spec = ordered(it) | {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": rolling}}
    return [workload("workload.fluid.io/v1alpha1", "AdvancedStatefulSet", spec)]


def cache_runtime(it: Settings) -> list[Object]:
    def version(tag: str) -> Object:
        return {"runtimeVersion": {"image": "localhost/app", "imageTag": tag}}

    worker = {"replicas": it.replicas, "resources": resources(it), "env": [{"name": "MODE", "value": it.mode}]}
    master = {"replicas": 1} | version(it.sidecar or "1")
    spec = {"runtimeClassName": "lab", "master": master, "worker": worker | version(it.image), "client": version("1")}
    dataset = {"mounts": [{"name": "data", "mountPoint": "s3://example/data"}]}
    return [workload("data.fluid.io/v1alpha1", *each) for each in (("CacheRuntime", spec), ("Dataset", dataset))]


def member_strategy(it: Settings) -> Object:
    rolling = tidy({"maxUnavailable": it.unavailable, "replicas": it.partition})
    return {"instanceUpdateStrategy": {"type": "RollingUpdate", "rollingUpdate": rolling} if rolling else None}


def instance_set(has_instances: bool, has_roles: bool = False) -> Callable[[Settings], list[Object]]:
    def make(it: Settings) -> list[Object]:
        spec = ordered(it) | member_strategy(it) | {"paused": it.paused, "enableInstanceAPI": has_instances or None}
        if has_roles:
            spec |= {"roles": ROLES, "memberUpdateStrategy": "BestEffortParallel" if it.is_variant else "Serial"}
        version = "workloads.kubeblocks.io/v1"
        return [workload(version, "InstanceSet", spec, {"kubeblocks.io/crd-api-version": version})]

    return make


def cluster(it: Settings) -> list[Object]:
    component = member_strategy(it) | {
        "name": "main",
        "componentDef": "svc",
        "serviceVersion": f"1.{it.image}.0",
        "replicas": it.replicas,
        "resources": resources(it),
        "env": [{"name": "MODE", "value": it.mode}],
        "labels": {"tier": it.tier},
        "volumeClaimTemplates": [{"name": "data", "spec": CLAIM}] if it.has_claims else None,
    }
    releases = [
        {"name": f"r{n}", "serviceVersion": f"1.{n}.0", "images": {"main": f"localhost/app:{n}"}} for n in "123"
    ]
    rules = [{"compDefs": ["svc"], "releases": [release["name"] for release in releases]}]
    specs: dict[str, Object] = {
        "Cluster": {"terminationPolicy": "Delete", "componentSpecs": [component]},
        "ComponentVersion": {"compatibilityRules": rules, "releases": releases},
        "ComponentDefinition": {"serviceVersion": "1.1.0", "runtime": {"containers": [{"name": "main"}]}},
    }
    return [workload(KUBEBLOCKS, *each, {"kubeblocks.io/crd-api-version": KUBEBLOCKS}) for each in specs.items()]


def rbg_strategy(it: Settings) -> Object:
    return budget(it) | {"partition": it.partition, "paused": it.paused}


def rbg_set(is_old: bool, is_stateless: bool) -> Callable[[Settings], list[Object]]:
    def make(it: Settings) -> list[Object]:
        components = {"components": [{"name": "main", "size": 1 + it.is_variant, "template": template(it)}]}
        spec = {
            "replicas": it.replicas,
            "selector": None if is_stateless else {"matchLabels": LABELS},
            "instanceTemplate" if is_old else "roleInstanceTemplate": components,
            "updateStrategy": rbg_strategy(it) | {"type": "InPlaceIfPossible"},
        }
        key = "instance.rolebasedgroup.workloads.x-k8s.io/pattern"
        key = key if is_old else "rbg.workloads.x-k8s.io/role-instance-pattern"
        version, kind = ("v1alpha1", "InstanceSet") if is_old else ("v1alpha2", "RoleInstanceSet")
        made = workload(f"workloads.x-k8s.io/{version}", kind, spec, {key: "Stateless" if is_stateless else None})
        if is_old and it.is_variant:  # or both pods get the instance's own name
            made["metadata"]["labels"] = {"role.rolebasedgroup.workloads.x-k8s.io/template-type": "Components"}
        return [made]

    return make


def group(is_old: bool) -> Callable[[Settings], list[Object]]:
    def pods(it: Settings, has_workers: bool) -> Object:
        if is_old:
            kind = {"apiVersion": "workloads.x-k8s.io/v1alpha1", "kind": "InstanceSet"}
            workers = {"size": it.size} if has_workers else None
            return {"workload": kind, "template": template(it), "leaderWorkerSet": workers}
        if has_workers:
            return {"leaderWorkerPattern": {"size": it.size, "template": template(it)}}
        return {"standalonePattern": {"template": template(it)}}

    def make(it: Settings) -> list[Object]:
        strategy = {"type": "RollingUpdate", "rollingUpdate": rbg_strategy(it) | {"type": "InPlaceIfPossible"}}
        engine = {"name": "engine", "replicas": it.replicas, "rolloutStrategy": strategy} | pods(it, it.is_variant)
        # The router follows the engine's sidecar and label alone.
        own = Settings(image=it.sidecar or "1", tier=it.tier, is_filmed=it.is_filmed)
        router = {"name": "router", "replicas": 1, "dependencies": None if it.is_parallel else ["engine"]}
        version = "workloads.x-k8s.io/" + ("v1alpha1" if is_old else "v1alpha2")
        return [workload(version, "RoleBasedGroup", {"roles": [engine, router | pods(own, False)]})]

    return make
