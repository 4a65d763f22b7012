"""What became of each instance, and how that is written down as waves. Nothing here talks to a server."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from api import Object
from kubelet import pending_work

SHARDING = "apps.kubeblocks.io/sharding-name"
REVISION = "deployment.kubernetes.io/revision"


@dataclass
class Unit:
    """One instance: its Instance object, where the controller makes one, and its pods."""

    head: Object | None = None
    pods: dict[str, Object] = field(default_factory=dict)

    def work(self) -> set[str]:
        return {work for pod in self.pods.values() if (work := pending_work(pod))}

    def identity(self) -> tuple[str, int] | None:
        return (self.head["metadata"]["uid"], self.head["metadata"]["generation"]) if self.head else None


def oldest_first(objects: Iterable[Object]) -> list[Object]:
    return sorted(objects, key=lambda obj: (obj["metadata"]["creationTimestamp"], obj["metadata"]["name"]))


def pick(objects: Iterable[Object], name: str | int) -> Object:
    """Finds by name or, where names are generated, by position from the oldest."""
    return oldest_first(objects)[name] if isinstance(name, int) else {o["metadata"]["name"]: o for o in objects}[name]


def replica_set(pod: Object) -> str | None:
    return next((o["name"] for o in pod["metadata"].get("ownerReferences", []) if o["kind"] == "ReplicaSet"), None)


def group_of(pod: Object) -> str | None:
    """The name of its LeaderWorkerSet group, which is that of the leader."""
    labels = pod["metadata"].get("labels", {})
    name, index = (labels.get("leaderworkerset.sigs.k8s.io/" + key) for key in ("name", "group-index"))
    return f"{name}-{index}" if name and index else None


def containers(pod: Object, key: str) -> list[Any]:
    return [container.get(key) for container in pod["spec"]["containers"]]


def template_marks(value: Any) -> Iterator[tuple[str, str]]:
    """Every label and annotation that a change mentions."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key in ("labels", "annotations") and isinstance(inner, dict):
                yield from inner.items()
            else:
                yield from template_marks(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from template_marks(inner)


def with_names(change: Object, units: dict[str, Unit]) -> Object:
    """Replaces each string "@N" with the name of the instance at position N from the oldest."""
    firsts = {name: unit.head or next(iter(unit.pods.values())) for name, unit in units.items()}
    names = sorted(firsts, key=lambda name: (firsts[name]["metadata"]["creationTimestamp"], name))
    named: Object = json.loads(re.sub(r'"@(\d+)"', lambda match: json.dumps(names[int(match[1])]), json.dumps(change)))
    return named


def classify(old: Unit | None, new: Unit | None, marks: set[tuple[str, str]]) -> str | None:
    """The action that turned `old` into `new`: the most disruptive one that any of its pods shows."""
    if old is None or new is None:
        return "create" if new else "delete" if old else None
    if old.head and (not new.head or new.head["metadata"]["uid"] != old.head["metadata"]["uid"]):
        return "recreate"
    if {p["metadata"]["uid"] for p in old.pods.values()} != {p["metadata"]["uid"] for p in new.pods.values()}:
        return "recreate"
    pairs = [(pod, new.pods[name]) for name, pod in old.pods.items()]
    if any(containers(a, "image") != containers(b, "image") for a, b in pairs):
        return "restart"
    if any(containers(a, "resources") != containers(b, "resources") for a, b in pairs):
        return "resize"

    def carried(pod: Object) -> set[tuple[str, str]]:
        return marks & set((pod["metadata"].get("labels", {}) | pod["metadata"].get("annotations", {})).items())

    return "patch" if any(a["spec"] != b["spec"] or carried(a) != carried(b) for a, b in pairs) else None


def step_for(name: str, old: Unit | None, new: Unit | None, marks: set[tuple[str, str]]) -> Object | None:
    """A Deployment's pod also gets its ReplicaSet, which tells the template where the name tells nothing."""
    if not (action := classify(old, new, marks)):
        return None
    pod = (new or old or Unit()).pods.get(name)
    owner = replica_set(pod) if pod else None
    return {"instance": name, "action": action} | ({"replicaSet": owner} if owner else {})


def join_replacements(waves: list[list[Object]]) -> list[list[Object]]:
    """A delete and a later create of the same name are one recreate, in the wave of the delete."""
    deleted: dict[str, Object] = {}
    for wave in waves:
        for step in list(wave):
            if step["action"] == "delete":
                deleted[step["instance"]] = step
            elif step["action"] == "create" and step["instance"] in deleted:
                deleted.pop(step["instance"])["action"] = "recreate"
                wave.remove(step)
    return [wave for wave in waves if wave]


def shard_sets(items: list[Object]) -> list[str]:
    """The names of the sets that serve a sharding, in order. Each ends in a random id."""
    components = (item["metadata"] for item in items if item["kind"] == "Component")
    return sorted(meta["name"] for meta in components if SHARDING in meta.get("labels", {}))


def hide_generated_names(waves: list[list[Object]], known: set[str], new_shards: set[str]) -> None:
    """Blanks each name that no plan could foresee: a new one with a random suffix, or one in a new shard."""
    for step in (step for wave in waves for step in wave):
        name = step["instance"]
        in_new_shard = name.startswith(tuple(shard + "-" for shard in new_shards))
        if name not in known and (in_new_shard or not re.search(r"-\d{1,4}$", name)):
            step["instance"] = None


def describe(waves: list[list[Object]], ties: bool = False) -> str:
    def word(step: Object) -> str:
        return f"{step['action']} {'*' if ties else step['instance'] or '*'}"

    return " | ".join(", ".join(sorted(map(word, wave))) for wave in waves) or "nothing"


def ending(expected: Object) -> str:
    """What a recording knows besides its waves."""
    return "".join(f"; {key}: {expected[key]}" for key in ("failovers", "phase") if key in expected)


def lost(kind: str, before: list[Object], after: list[Object]) -> set[str]:
    """The names of the objects of one kind that were deleted, whether or not another has taken the name."""
    left = {o["metadata"]["uid"] for o in after if "deletionTimestamp" not in o["metadata"]}
    return {o["metadata"]["name"] for o in before if o["kind"] == kind and o["metadata"]["uid"] not in left}


def without_hashes(waves: list[list[Object]], ties: bool, before: list[Object]) -> list[list[Object]]:
    """Calls a ReplicaSet by its Deployment and revision, and its pod by position, since their names differ by run."""
    sets = (item["metadata"] for item in before if item["kind"] == "ReplicaSet")
    revisions = {meta["name"]: meta["annotations"][REVISION] for meta in sets}
    pods = oldest_first(item for item in before if item["kind"] == "Pod" and replica_set(item))

    def renamed(step: Object) -> Object:
        if not (owner := step.get("replicaSet")):
            return step | ({"instance": None} if ties else {})
        siblings = [pod["metadata"]["name"] for pod in pods if replica_set(pod) == owner]
        position = siblings.index(step["instance"]) if step["instance"] in siblings and not ties else "*"
        return step | {"instance": f"{owner.rpartition('-')[0]}/{revisions.get(owner, 'new')}/{position}"}

    return [[renamed(step) for step in wave] for wave in waves]


def outcome(expected: Object, before: list[Object], after: list[Object]) -> str:
    """The waves, lost claims and ending, in words that are equal for two runs in which the controller did the same."""
    claims = sorted(lost("PersistentVolumeClaim", before, after))
    waves = without_hashes(expected["waves"], expected["ties"], before)
    text = f"{describe(waves)}; claims lost: {len(claims) if expected['ties'] else claims}{ending(expected)}"
    for rank, shard in enumerate(shard_sets(before)):
        text = text.replace(shard, f"<shard {rank}>")
    return text
