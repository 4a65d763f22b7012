#!/usr/bin/env python3
"""A stand-in for scheduler and kubelet: it moves pods through their states and runs no container.

Run alone, it finishes each start, restart, resize and termination after --delay seconds.
An image with "broken" in its name is never pulled, one with "crashing" never stays up, and a pod that selects
the node label lab/node=none is never scheduled. Claims are bound, and grow, at once.

As on a real node, a pod whose image changes in place stays ready until its container restarts, and the
new container starts before readiness is withdrawn.
"""

import argparse
import hashlib
import json
import sys
import threading
import time
from fnmatch import fnmatchcase

from api import MERGE, STRATEGIC, Api, ApiError, Cache, Object, collection

AGENT, RELOADER = "kbagent", "config-manager"  # containers that agent.py stands in for
FAULTS = {
    "broken": ("ImagePullBackOff", "Back-off pulling image {image}"),
    "crashing": ("CrashLoopBackOff", "back-off 10s restarting failed container={name}"),
}
UNSCHEDULABLE = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "message": "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.",
}


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def statuses(pod: Object) -> dict[str, Object]:
    return {status["name"]: status for status in pod["status"].get("containerStatuses", [])}


def conditions(pod: Object) -> dict[str, str]:
    return {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}


def unschedulable(pod: Object) -> bool:
    return bool(pod["spec"].get("nodeSelector", {}).get("lab/node") == "none")


def address(pod: Object) -> Object:
    """A loopback address of its own for a pod that a controller calls."""
    if not any(container["name"] in (AGENT, RELOADER) for container in pod["spec"]["containers"]):
        return {}
    ip = "127." + ".".join(str(byte % 254 + 1) for byte in hashlib.sha256(pod["metadata"]["uid"].encode()).digest()[:3])
    return {"podIP": ip, "podIPs": [{"ip": ip}]}


def pending_work(pod: Object) -> str | None:
    """What the node still owes this pod: terminate, start, restart, resize or nothing."""
    if "deletionTimestamp" in pod["metadata"]:
        return "terminate"
    running = statuses(pod)
    if not running:
        return None if unschedulable(pod) else "start"
    containers = pod["spec"]["containers"]
    if any(running[c["name"]]["image"] != c["image"] for c in containers):
        return "restart"
    if any(running[c["name"]].get("resources", {}) != c.get("resources", {}) for c in containers):
        return "resize"
    return None


class Kubelet:
    """Acts on one pod at a time. A write that loses a race is dropped: the next look redoes it."""

    def __init__(self, api: Api, pod_labels: dict[str, dict[str, str]] | None = None) -> None:
        self.api = api
        self.pod_labels = pod_labels or {}
        self.node = "lab"

    def react(self, pod: Object) -> None:
        """Does what takes no time: binds the pod and keeps its Ready condition true to its state."""
        if unschedulable(pod):
            if "PodScheduled" not in conditions(pod):
                self._set_status(pod, {"conditions": [UNSCHEDULABLE | {"lastTransitionTime": now()}]})
        elif "nodeName" not in pod["spec"] and pending_work(pod) != "terminate":
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"kind": "Node", "name": self.node}}
            self._write("POST", pod, "/binding", binding)
        elif statuses(pod):
            known = conditions(pod)
            serving = known.get("ContainersReady") == "True" and pending_work(pod) != "terminate"
            wanted = self._ready_conditions(pod, serving)
            if any(known.get(c["type"]) != c["status"] for c in wanted):
                self._set_status(pod, {"conditions": wanted}, pod["metadata"]["resourceVersion"])

    def finish(self, pod: Object) -> None:
        """Completes the pod's pending work."""
        if pending_work(pod) == "terminate":
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            self._write("DELETE", pod, "", options)
            return
        name = pod["metadata"]["name"]
        if labels := next((v for pattern, v in self.pod_labels.items() if fnmatchcase(name, pattern)), None):
            self._write("PATCH", pod, "", {"metadata": {"labels": labels}}, MERGE)
        if pending_work(pod) == "restart":
            self._run(pod, healthy=False)
            pod = self._restarted(pod)
        self._run(pod, healthy=not any(word in c["image"] for c in pod["spec"]["containers"] for word in FAULTS))

    def fail(self, pod: Object) -> None:
        """Makes a running pod unready until it is replaced or restarted."""
        self._run(pod, healthy=False)

    def evict(self, pod: Object) -> None:
        """Ends a running pod as a node under pressure does: it stays, in phase Failed."""
        killed = {"ready": False, "state": {"running": None, "terminated": {"exitCode": 137, "reason": "Error"}}}
        status = {
            "phase": "Failed",
            "reason": "Evicted",
            "message": "The node was low on resource: memory.",
            "conditions": self._ready_conditions(pod, False),
            "containerStatuses": [each | killed for each in statuses(pod).values()],
        }
        self._set_status(pod, status)

    def bind_claim(self, claim: Object) -> None:
        capacity = claim["spec"]["resources"]["requests"]
        if claim["status"].get("capacity") != capacity:
            status = {"status": {"phase": "Bound", "capacity": capacity}}
            self._write("PATCH", claim, "/status", status, MERGE, "persistentvolumeclaims")

    @staticmethod
    def _restarted(pod: Object) -> Object:
        """The pod as the write of its restart has left it."""
        before = statuses(pod)
        containers = [container_status(c, before.get(c["name"]), False) for c in pod["spec"]["containers"]]
        kept = [c for c in pod["status"].get("conditions", []) if c["type"] not in ("Ready", "ContainersReady")]
        return pod | {"status": pod["status"] | {"containerStatuses": containers, "conditions": kept}}

    def _run(self, pod: Object, healthy: bool) -> None:
        before = statuses(pod)
        status = {
            "phase": "Running",
            "startTime": pod["status"].get("startTime", now()),
            "conditions": self._ready_conditions(pod, healthy),
            "containerStatuses": [
                container_status(c, before.get(c["name"]), healthy) for c in pod["spec"]["containers"]
            ],
            "initContainerStatuses": [init_status(c) for c in pod["spec"].get("initContainers", [])],
        }
        self._set_status(pod, status | address(pod))

    def _ready_conditions(self, pod: Object, serving: bool) -> list[Object]:
        known = conditions(pod)
        gates_open = all(known.get(gate["conditionType"]) == "True" for gate in pod["spec"].get("readinessGates", []))
        wanted = {"Initialized": True, "ContainersReady": serving, "Ready": serving and gates_open}
        return [
            # Only the node controller leaves the reason out.
            {"type": name, "status": str(value), "reason": None if value else "ContainersNotReady"}
            | ({} if known.get(name) == str(value) else {"lastTransitionTime": now()})
            for name, value in wanted.items()
        ]

    def _set_status(self, pod: Object, status: Object, version: str | None = None) -> None:
        metadata = {"uid": pod["metadata"]["uid"]} | ({"resourceVersion": version} if version else {})
        self._write("PATCH", pod, "/status", {"metadata": metadata, "status": status}, STRATEGIC)

    def _write(
        self,
        method: str,
        obj: Object,
        suffix: str,
        body: Object,
        content: str = "application/json",
        plural: str = "pods",
    ) -> None:
        meta = obj["metadata"]
        try:
            self.api.call(
                method, f"{collection('v1', plural, meta['namespace'])}/{meta['name']}{suffix}", body, content
            )
        except ApiError as error:
            lost_race = error.status in (404, 409) or "metadata.uid" in str(error) or suffix == "/binding"
            if not lost_race:
                raise


def container_status(container: Object, before: Object | None, healthy: bool) -> Object:
    restarted = before is not None and before["image"] != container["image"]
    kept = before["state"].get("running") if before and not restarted else None
    faults = (fault for word, fault in FAULTS.items() if word in container["image"])
    waiting = next(({"waiting": {"reason": r, "message": text.format_map(container)}} for r, text in faults), None)
    crashed = "crashing" in container["image"]
    stopped = {"exitCode": int(crashed), "reason": "Error" if crashed else "Completed", "finishedAt": now()}
    return {
        "lastState": {"terminated": stopped} if restarted or crashed else (before or {}).get("lastState", {}),
        "name": container["name"],
        "image": container["image"],
        "imageID": "sha256:" + hashlib.sha256(container["image"].encode()).hexdigest(),
        "resources": container.get("resources", {}),
        "restartCount": (before["restartCount"] if before else 0) + restarted,
        "ready": healthy,
        "state": waiting or {"running": kept or {"startedAt": now()}},
    }


def init_status(container: Object) -> Object:
    return container_status(container, None, True) | {"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=1.0, help="seconds that each piece of work takes")
    parser.add_argument("--namespace", help="default: all")
    parser.add_argument("--pod-labels", type=json.loads, metavar="JSON", help="as pod_labels in a scenario")
    args = parser.parse_args()
    kubelet = Kubelet(Api(), args.pod_labels)
    changed = threading.Event()
    pods = Cache(collection("v1", "pods", args.namespace), changed.set)
    claims = Cache(collection("v1", "persistentvolumeclaims", args.namespace), changed.set)
    due: dict[tuple[str, str], float] = {}
    while True:
        changed.wait(max(0, min(due.values()) - time.monotonic()) if due else None)
        changed.clear()
        owed = {(pod["metadata"]["uid"], work): pod for pod in pods.list() if (work := pending_work(pod))}
        due = {key: due.get(key, time.monotonic() + args.delay) for key in owed}
        try:
            for claim in claims.list():
                kubelet.bind_claim(claim)
            for pod in pods.list():
                kubelet.react(pod)
            for key, pod in owed.items():
                if due[key] <= time.monotonic():
                    due[key] = time.monotonic() + max(args.delay, 0.5)  # again, should this write lose a race
                    kubelet.finish(pod)
        except (ApiError, OSError) as error:
            print(f"kubelet: {error}", file=sys.stderr, flush=True)
            changed.set()
            time.sleep(1)
        time.sleep(0.02)


if __name__ == "__main__":
    main()
