"""Seeded clusters of a few nodes, each with one workload and a change that may or may not fit."""

import copy
import random
from dataclasses import dataclass, field

from api import Object

GPU = "nvidia.com/gpu"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DEDICATED = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
PORT = {"containerPort": 80, "hostPort": 8080}
SHARED: list[Object] = [
    {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "sandbox"},
        "handler": "sandbox",
        "overhead": {"podFixed": {"cpu": "250m", "memory": "128Mi"}},
    },
    {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "gold"},
        "value": 0,
        "preemptionPolicy": "Never",
    },
]


def core(kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def difference(old: Object, new: Object) -> Object:
    """The merge patch from one to the other."""
    patch: Object = dict.fromkeys(sorted(old.keys() - new.keys()))
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = difference(old[key], value) if nested else value
    return patch


@dataclass
class Cluster:
    """The nodes have the label lab/case, which every pod selects, so that many cases share a control plane."""

    seed: int
    name: str
    dice: random.Random = field(init=False)

    def __post_init__(self) -> None:
        self.dice = random.Random(self.seed)
        self.has_gpus = self.chance(0.35)
        self.nodes = [self.node(number) for number in range(self.dice.randint(2, 5))]
        self.defaults = [self.limit_defaults()] if self.chance(0.2) else []
        self.workload = self.deployment() if self.chance(0.6) else self.stateful_set()
        self.change = difference(self.workload, self.changed())
        self.squeeze = self.dice.choice(["quota", "quota", "nodes", "nodes", "both", "range"])

    def chance(self, odds: float) -> bool:
        return self.dice.random() < odds

    def node(self, number: int) -> Object:
        name, pick = f"{self.name}-{number}", self.dice.choice
        node = core("Node", name, {"taints": [DEDICATED]} if number > 1 and self.chance(0.3) else {})
        labels = {HOST: name, ZONE: f"{self.name}-{'ab'[number % 2]}", "disk": pick(["ssd", "hdd"])}
        node["metadata"]["labels"] = labels | {"lab/case": self.name, "rack": str(number)}
        room = {"cpu": pick(["6", "8", "12"]), "memory": pick(["16Gi", "32Gi"]), "pods": pick(["4", "110", "110"])}
        room |= {GPU: pick(["2", "4", "8"])} if self.has_gpus else {}
        return node | {"status": {"capacity": room, "allocatable": room}}

    def limit_defaults(self) -> Object:
        item = {"type": "Container", "defaultRequest": {"cpu": "300m"}, "default": {"cpu": "2", "memory": "2Gi"}}
        return core("LimitRange", "defaults", {"limits": [item]})

    def resources(self) -> Object:
        amounts = {"cpu": self.dice.choice(["250m", "500m", "1", "1500m"]), "memory": f"{self.dice.randint(1, 4)}00Mi"}
        forms: list[Object] = [
            {"requests": amounts},
            {"limits": amounts},
            {"requests": amounts, "limits": {"cpu": "2", "memory": "1Gi"}},
            {"requests": amounts, "limits": {"cpu": "2", "memory": "1Gi"}},
        ]
        return self.dice.choice([*forms, {}] if self.defaults else forms)

    def container(self, name: str) -> Object:
        return {"name": name, "image": "registry.example/app:1", "resources": self.resources()}

    def term(self, app: str) -> Object:
        key = self.dice.choice([HOST, HOST, ZONE]) if app != "web" else HOST
        return {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}

    def pod_spec(self, replicas: int) -> Object:
        main = self.container("main")
        spec: Object = {"containers": [main], "nodeSelector": {"lab/case": self.name}}
        if self.has_gpus:
            main["resources"]["limits"] = main["resources"].get("limits", {}) | {GPU: self.dice.choice(["1", "2"])}
        extras = [self.container("proxy") | {"restartPolicy": "Always"}, self.container("setup")]
        self.dice.shuffle(extras)
        if init := [each for each in extras if self.chance(0.2)]:
            spec["initContainers"] = init
        elif not self.defaults and self.chance(0.12):
            spec["resources"] = {"requests": {"cpu": "2", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}}
        if self.chance(0.15):
            spec["runtimeClassName"] = "sandbox"
        if self.chance(0.2):
            spec |= {"priorityClassName": "gold"}
        if tolerates := self.chance(0.5):
            spec["tolerations"] = [DEDICATED]
        if replicas <= sum(tolerates or not node["spec"] for node in self.nodes):
            if self.chance(0.2):
                main["ports"] = [PORT]
            elif self.chance(0.3):
                spec["affinity"] = {"podAntiAffinity": self.term("web")}
        return spec

    def set_of(self, kind: str, more: Object) -> Object:
        replicas, labels = self.dice.randint(2, 5), {"app": "web"}
        template = {"metadata": {"labels": labels}, "spec": self.pod_spec(replicas)}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        return core(kind, "web", spec | more) | {"apiVersion": "apps/v1"}

    def deployment(self) -> Object:
        limits = [(1, 0), (1, 0), (2, 0), ("25%", "25%"), (0, 1), (1, 1), (2, 1), (0, 2), ("100%", 0)]
        surge, budget = self.dice.choice(limits)
        rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": budget}}
        return self.set_of("Deployment", {"strategy": {"type": "Recreate"} if self.chance(0.1) else rolling})

    def stateful_set(self) -> Object:
        more: Object = {"serviceName": "web", "podManagementPolicy": self.dice.choice(["OrderedReady", "Parallel"])}
        if self.chance(0.6):
            claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
            more["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim | {"storageClassName": "lab"}}]
        return self.set_of("StatefulSet", more)

    def changed(self) -> Object:
        new = copy.deepcopy(self.workload)
        pod = new["spec"]["template"]["spec"]
        main, pick = pod["containers"][0], self.dice.choice
        kinds = ["image", "resources", "resources", "replicas", "sidecar", "placement"]
        for kind in self.dice.sample(kinds, pick([1, 1, 2])):
            main["image"] = main["image"] if kind == "replicas" else "registry.example/app:2"
            if kind == "replicas":
                new["spec"]["replicas"] += pick([-1, 1, 2, 3])
            elif kind == "resources":
                main["resources"] = self.resources()
                if self.has_gpus:
                    main["resources"]["limits"] = main["resources"].get("limits", {}) | {GPU: pick(["1", "2", "4"])}
            elif kind == "sidecar" and "resources" not in pod:
                pod.setdefault("initContainers", []).append(self.container("mesh") | {"restartPolicy": "Always"})
            elif kind == "placement":
                self.move(pod)
        return new

    def move(self, pod: Object) -> None:
        racks = {"key": "rack", "operator": self.dice.choice(["Gt", "Lt", "NotIn"]), "values": ["1"]}
        edits: list[Object] = [
            {"nodeSelector": pod["nodeSelector"] | {"disk": "ssd"}},
            {"tolerations": []},
            {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [racks]}]}}}},
            {"affinity": {"podAntiAffinity": self.term(self.dice.choice(["web", "other"]))}},
            {"affinity": {"podAffinity": self.term("other")}},
            {"containers": [pod["containers"][0] | {"ports": [PORT]}]},
        ]
        pod |= self.dice.choice(edits)

    def neighbour(self, node: str, free_millis: int, free_gpus: int) -> Object | None:
        """A pod that takes most or all of what a node has left."""
        is_tight = self.squeeze in ("nodes", "both")
        if not is_tight and self.chance(0.6):
            return None
        left = self.dice.choice([0, 0, 300, 600, 1100, 2100]) if is_tight else free_millis - 100
        amounts = {"cpu": f"{max(free_millis - left, 0)}m", "memory": "100Mi"}
        if is_tight and free_gpus and self.chance(0.5):
            amounts = {"cpu": "0", "memory": "100Mi", GPU: str(free_gpus - self.dice.randint(0, 1))}
        container = {"name": "main", "image": "registry.example/other:1", "resources": {"limits": amounts}}
        spec: Object = {"nodeName": node, "containers": [container]}
        if self.chance(0.08):
            spec["affinity"] = {"podAntiAffinity": self.term("web")}
        pod = core("Pod", f"other-{node}", spec)
        pod["metadata"]["labels"] = {"app": "other"}
        return pod

    def cordoned(self) -> list[str]:
        is_tight = self.squeeze == "nodes"
        return [node["metadata"]["name"] for node in self.nodes if is_tight and self.chance(0.1)]

    def quota(self) -> Object | None:
        """With room for anything. `bound` gives it its limits, once the controller has counted what is in use."""
        if self.squeeze not in ("quota", "both"):
            return None
        keys = ["pods", "count/pods", "cpu", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"]
        scopes: list[Object] = [
            {"scopes": [self.dice.choice(["NotTerminating", "Terminating", "NotBestEffort"])]},
            {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]}},
            {
                "scopeSelector": {
                    "matchExpressions": [{"scopeName": "PriorityClass", "operator": "NotIn", "values": ["gold"]}]
                }
            },
        ]
        scope = self.dice.choice(scopes) if self.chance(0.3) else {}
        keys += [f"requests.{GPU}"] * 4 * self.has_gpus
        if "volumeClaimTemplates" in self.workload["spec"] and not scope:
            keys += ["requests.storage", "lab.storageclass.storage.k8s.io/persistentvolumeclaims"] * 2
        return core("ResourceQuota", "team", scope | {"hard": dict.fromkeys(self.dice.sample(keys, 2), "1P")})

    def bound(self, used: int) -> int:
        """In thousandths, like `used`."""
        share = used // self.workload["spec"]["replicas"]
        return int(used + share * self.dice.choice([-0.5, 0, 0, 0.5, 1, 1, 2, 3, 5, 8]))

    def limit_range(self) -> Object | None:
        items = [
            {"type": "Container", "max": {"cpu": "2"}},
            {"type": "Container", "min": {"cpu": "300m"}},
            {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}},
            {"type": "Pod", "max": {"cpu": "3"}},
            {"type": "Pod", "min": {"memory": "250Mi"}},
            {"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}},
        ]
        is_due = self.squeeze == "range"
        return core("LimitRange", "bounds", {"limits": [self.dice.choice(items)]}) if is_due else None
