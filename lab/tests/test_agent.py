from ipaddress import ip_address

import pytest

from agent import Group, Life
from kubelet import address, container_status

MEMBERS: dict[str, Life] = {"db-0": ("a", 0), "db-1": ("b", 0), "db-2": ("c", 0)}


def settle(group: Group, members: dict[str, Life]) -> tuple[str | None, int]:
    group.observe(members, 0)
    group.observe(members, 10)
    return group.primary, group.failovers


@pytest.fixture
def group() -> Group:
    group = Group()
    group.observe({"db-2": MEMBERS["db-2"]}, 0)
    assert settle(group, MEMBERS) == ("db-0", 0)
    return group


@pytest.mark.parametrize(
    ("current", "candidate", "succeeds", "after"),
    [
        ("db-0", None, True, ("db-1", 1)),
        ("db-0", "db-2", True, ("db-2", 1)),
        ("db-0", "db-9", False, ("db-0", 0)),
        ("db-1", None, True, ("db-0", 0)),
    ],
)
def test_only_the_primary_hands_over(
    group: Group, current: str, candidate: str | None, succeeds: bool, after: tuple[str, int]
) -> None:
    assert group.switch_over(current, candidate, MEMBERS) == succeeds
    assert settle(group, MEMBERS) == after


def test_a_primary_that_restarts_is_replaced(group: Group) -> None:
    assert settle(group, MEMBERS | {"db-0": ("a", 1)}) == ("db-1", 1)


def test_a_sole_member_stays_primary(group: Group) -> None:
    assert settle(group, {"db-0": ("new", 0)}) == ("db-0", 0)


def test_stopping_and_starting_is_no_failover(group: Group) -> None:
    group.observe({"db-1": MEMBERS["db-1"]}, 0)
    assert settle(group, {}) == (None, 0)
    assert settle(group, MEMBERS) == ("db-0", 0)


def test_only_a_pod_with_an_agent_gets_an_address_and_it_is_on_loopback() -> None:
    assert address({"metadata": {"uid": "a"}, "spec": {"containers": [{"name": "db"}]}}) == {}
    pods = [{"metadata": {"uid": str(n)}, "spec": {"containers": [{"name": "kbagent"}]}} for n in range(100)]
    addresses = {ip_address(address(pod)["podIP"]) for pod in pods}
    assert len(addresses) == len(pods) and all(each.is_loopback for each in addresses)


@pytest.mark.parametrize(("tag", "reason"), [("broken", "ImagePullBackOff"), ("crashing", "CrashLoopBackOff")])
def test_a_faulty_image_waits_with_its_reason(tag: str, reason: str) -> None:
    assert container_status({"name": "db", "image": f"db:{tag}"}, None, False)["state"]["waiting"]["reason"] == reason
