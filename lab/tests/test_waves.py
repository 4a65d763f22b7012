from typing import Any

import pytest

from api import Object
from kubelet import pending_work
from waves import (
    REVISION,
    SHARDING,
    Unit,
    classify,
    hide_generated_names,
    join_replacements,
    outcome,
    pick,
    step_for,
    template_marks,
    with_names,
)


def pod(uid: str = "a", image: str = "db:1", cpu: str = "1", **metadata: Any) -> Object:
    container = {"name": "db", "image": image, "resources": {"limits": {"cpu": cpu}}}
    return {"metadata": {"name": "db-0", "uid": uid, **metadata}, "spec": {"containers": [container]}, "status": {}}


def unit(member: Object, head: str | None = None) -> Unit:
    return Unit({"metadata": {"uid": head}} if head else None, {"db-0": member})


def step(action: str, instance: str | None) -> Object:
    return {"instance": instance, "action": action}


@pytest.mark.parametrize(
    ("old", "new", "action"),
    [
        (None, unit(pod()), "create"),
        (unit(pod()), None, "delete"),
        (unit(pod()), unit(pod(uid="b", image="db:2")), "recreate"),
        (unit(pod(), head="x"), unit(pod(), head="y"), "recreate"),
        (unit(pod()), unit(pod(image="db:2", cpu="2")), "restart"),
        (unit(pod()), unit(pod(cpu="2")), "resize"),
        (unit(pod()), unit(pod(labels={"tier": "gold"})), "patch"),
        (unit(pod()), unit(pod(labels={"role": "leader"})), None),
    ],
)
def test_the_most_disruptive_action_wins(old: Unit | None, new: Unit | None, action: str | None) -> None:
    marks = set(template_marks({"roles": [{"template": {"metadata": {"labels": {"tier": "gold"}}}}]}))
    assert classify(old, new, marks) == action


def test_a_delete_and_a_later_create_are_one_recreate() -> None:
    waves = [[step("delete", "db-1"), step("delete", "db-2")], [step("create", "db-1")]]
    assert join_replacements(waves) == [[step("recreate", "db-1"), step("delete", "db-2")]]


def test_positions_count_from_the_oldest() -> None:
    units = {"a": unit(pod(creationTimestamp="2")), "b": unit(pod(creationTimestamp="1"))}
    assert with_names({"remove": ["@0"]}, units) == {"remove": ["b"]}


def test_only_unforeseeable_names_are_hidden() -> None:
    waves = [[step("create", name) for name in ("db-3", "db-xk2fq", "db-old", "db-s-abc-0")]]
    hide_generated_names(waves, known={"db-old"}, new_shards={"db-s-abc"})
    assert [s["instance"] for s in waves[0]] == ["db-3", None, "db-old", None]


def test_outcomes_compare_shards_by_rank() -> None:
    def run(shards: list[str], gone: str) -> str:
        items = [{"kind": "Component", "metadata": {"name": s, "uid": s, "labels": {SHARDING: "s"}}} for s in shards]
        return outcome({"ties": False, "waves": [[step("delete", gone + "-0")]]}, items, [])

    assert run(["s-abc", "s-xyz"], "s-xyz") == run(["s-qqq", "s-bbb"], "s-qqq") != run(["s-qqq", "s-bbb"], "s-bbb")


def test_a_pod_is_picked_by_name_or_position() -> None:
    pods = [pod(name=name, creationTimestamp=time) for name, time in (("a", "2"), ("c", "1"), ("b", "1"))]
    assert [pick(pods, which)["metadata"]["name"] for which in (0, 1, "a")] == ["b", "c", "a"]


def test_a_step_names_the_replica_set_of_its_pod() -> None:
    owned = unit(pod(ownerReferences=[{"kind": "ReplicaSet", "name": "db-abc"}]))
    assert step_for("db-0", owned, None, set()) == step("delete", "db-0") | {"replicaSet": "db-abc"}
    assert step_for("db-0", None, unit(pod()), set()) == step("create", "db-0")
    assert step_for("db-0", owned, owned, set()) is None


def test_outcomes_compare_replica_sets_by_revision_and_their_pods_by_position() -> None:
    def run(owner: str, victim: int, maker: str, ties: bool = False) -> str:
        names, owners = [f"{owner}-{suffix}" for suffix in "ab"], [{"kind": "ReplicaSet", "name": owner}]
        items = [pod(name=name, creationTimestamp="1", ownerReferences=owners) | {"kind": "Pod"} for name in names]
        items.append({"kind": "ReplicaSet", "metadata": {"name": owner, "annotations": {REVISION: "1"}}})
        wave = [step("delete", names[victim]) | {"replicaSet": owner}, step("create", None) | {"replicaSet": maker}]
        return outcome({"ties": ties, "waves": [wave]}, items, [])

    assert run("db-p", 0, "db-x") == run("db-q", 0, "db-y") != run("db-q", 1, "db-y")
    assert run("db-p", 0, "db-x", ties=True) == run("db-q", 1, "db-y", ties=True) != run("db-q", 1, "db-q", ties=True)


def test_runs_with_the_same_waves_differ_by_failovers_and_phase() -> None:
    endings: list[Object] = [{}, {"failovers": 0}, {"failovers": 1}, {"failovers": 1, "phase": "Failed"}]
    assert len({outcome({"ties": False, "waves": []} | ending, [], []) for ending in endings}) == len(endings)


def test_an_unschedulable_pod_never_starts_but_can_terminate() -> None:
    member = pod()
    assert pending_work(member) == "start"
    member["spec"]["nodeSelector"] = {"lab/node": "none"}
    assert pending_work(member) is None
    member["metadata"]["deletionTimestamp"] = "now"
    assert pending_work(member) == "terminate"
