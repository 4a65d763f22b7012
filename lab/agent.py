#!/usr/bin/env python3
"""A stand-in for the agent in KubeBlocks' pods, and for the database behind it. Run it beside kubelet.py.

It listens on each pod's loopback address, answers lifecycle actions without running them, and prints each call.
Roles reach the controller as role probe events. A switchover that is called on the primary moves it to the
candidate, or else to the first other ready member by name; so does the loss of the primary's pod or container.
An action fails while its name is a key of the ConfigMap lab-agent in the pod's namespace.
"""

import argparse
import base64
import json
import secrets
import sys
import threading
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc

from api import Api, ApiError, Cache, Object, collection
from kubelet import AGENT, RELOADER, conditions, pending_work, statuses

SET = "workloads.kubeblocks.io/instance"
ROLE = "kubeblocks.io/role"
RELOADER_PORT = 9901
ELECTION_SECONDS = 0.7  # so that members that start or stop together are seen together
REPEAT_SECONDS = 3.0

Life = tuple[str, int]
Stop = Callable[[], object]


def life(pod: Object) -> Life:
    """Changes when the database process is replaced."""
    first = statuses(pod).get(pod["spec"]["containers"][0]["name"], {})
    return pod["metadata"]["uid"], first.get("restartCount", 0)


def serves(pod: Object) -> bool:
    return conditions(pod).get("ContainersReady") == "True" and pending_work(pod) != "terminate"


def container(pod: Object, name: str) -> Object:
    return next((c for c in pod["spec"]["containers"] if c["name"] == name), {})


def probes(pod: Object) -> list[Object]:
    settings = {var["name"]: var.get("value") for var in container(pod, AGENT).get("env", [])}
    return json.loads(settings.get("KB_AGENT_PROBE") or "null") or []


@dataclass
class Group:
    """Who leads the members of one set. `members` maps the name of each one that serves to its life."""

    primary: str | None = None
    term: Life | None = None
    lost_at: float | None = None
    failovers: int = 0

    def observe(self, members: dict[str, Life], clock: float) -> None:
        if not members:
            self.primary = self.lost_at = None
        elif self.primary and members.get(self.primary) == self.term:
            self.lost_at = None
        elif self.lost_at is None:
            self.lost_at = clock
        elif clock - self.lost_at >= ELECTION_SECONDS:
            self._promote(min(members, key=lambda name: (name == self.primary, name)), members)

    def switch_over(self, current: str, candidate: str | None, members: dict[str, Life]) -> bool:
        """False if the primary was asked to hand over to a candidate that does not serve."""
        if current != self.primary:
            return True
        successor = candidate or min(members.keys() - {current}, default=None)
        if successor in members:
            self._promote(successor, members)
        return not candidate or candidate in members

    def _promote(self, name: str, members: dict[str, Life]) -> None:
        self.failovers += self.primary not in (None, name)
        self.primary, self.term, self.lost_at = name, members[name], None


class Agents:
    """The agents of all pods in one cache. Call `tend` often."""

    def __init__(
        self, pods: Cache, sets: Cache, failing: Callable[[str], Container[str]], log: Callable[[Object], None]
    ) -> None:
        self.api, self.pods, self.sets, self.failing, self.log = Api(), pods, sets, failing, log
        self.groups: dict[tuple[str, str], Group] = {}
        self.listeners: dict[str, list[Stop]] = {}
        self.reported: dict[tuple[str, str], tuple[Life, str, float]] = {}
        self.lock = threading.Lock()

    def failovers(self) -> int:
        return sum(group.failovers for group in self.groups.values())

    def tend(self) -> None:
        pods = {pod["metadata"]["uid"]: pod for pod in self.pods.list() if pod["status"].get("podIP")}
        for uid in self.listeners.keys() - pods.keys():
            self._hang_up(uid)
        for uid in pods.keys() - self.listeners.keys():
            self.listeners[uid] = self._listen(pods[uid])
        with self.lock:
            for owner in self.sets.list():
                self._tend_set(owner)

    def close(self) -> None:
        for uid in list(self.listeners):
            self._hang_up(uid)

    def answer(self, pod: Object, request: Object) -> Object:
        meta, action, given = pod["metadata"], request["action"], request.get("parameters") or {}
        key = meta["namespace"], meta["labels"].get(SET, "")
        failed = action in self.failing(meta["namespace"])
        with self.lock:
            group = self.groups.get(key, Group())
            call = {"namespace": key[0], "pod": meta["name"], "action": action, "primary": group.primary}
            if action == "switchover" and not failed:
                current = given.get("KB_SWITCHOVER_CURRENT_NAME") or meta["name"]
                members = {name: life(member) for name, member in self._members(key).items()}
                failed = not group.switch_over(current, given.get("KB_SWITCHOVER_CANDIDATE_NAME"), members)
        shown = {name: value for name, value in given.items() if "PASSWORD" not in name.upper()}
        self.log(call | {"failed": failed, "parameters": shown, "arguments": request.get("arguments")})
        if failed:
            return {"error": "failed", "message": f"exit code 1: the lab makes {action} fail"}
        if action == "roleProbe" and (known := self.reported.get((meta["uid"], action))):
            return {"output": base64.b64encode(known[1].encode()).decode()}
        return {}

    def _members(self, key: tuple[str, str]) -> dict[str, Object]:
        return {
            pod["metadata"]["name"]: pod
            for pod in self.pods.list()
            if (pod["metadata"]["namespace"], pod["metadata"].get("labels", {}).get(SET)) == key and serves(pod)
        }

    def _tend_set(self, owner: Object) -> None:
        key = owner["metadata"]["namespace"], owner["metadata"]["name"]
        members = self._members(key)
        roles = [r["name"] for r in sorted(owner["spec"].get("roles", []), key=lambda r: -r.get("updatePriority", 0))]
        group = self.groups.setdefault(key, Group())
        if len(roles) > 1:
            group.observe({name: life(pod) for name, pod in members.items()}, time.monotonic())
        # The old primary steps down before the new one speaks.
        for name, pod in sorted(members.items(), key=lambda member: member[0] == group.primary):
            for probe in probes(pod):
                if probe["action"] != "roleProbe":
                    self._report(pod, probe, "")
                elif roles:
                    leads = name == group.primary and life(pod) == group.term
                    self._report(pod, probe, roles[0] if leads else roles[:2][-1])

    def _report(self, pod: Object, probe: Object, output: str) -> None:
        meta, action = pod["metadata"], probe["action"]
        if last := self.reported.get((meta["uid"], action)):
            unheard = output and meta["labels"].get(ROLE) != output and not pending_work(pod)
            if last[:2] == (life(pod), output) and not (unheard and time.monotonic() - last[2] > REPEAT_SECONDS):
                return
        self.reported[meta["uid"], action] = life(pod), output, time.monotonic()
        result = {"instance": probe["instance"], "probe": action, "code": 0}
        about = {key: meta[key] for key in ("name", "namespace", "uid")}
        stamp = datetime.now(UTC)
        event = {
            "metadata": {"name": f"{meta['name']}.{secrets.token_hex(6)}"},
            "involvedObject": about | {"kind": "Pod", "fieldPath": f"spec.containers{{{AGENT}}}"},
            "type": "Normal",
            "reason": action,
            "action": action,
            "message": json.dumps(result | {"output": base64.b64encode(output.encode()).decode()}),
            "count": 1,
            "eventTime": stamp.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "lastTimestamp": stamp.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "reportingComponent": AGENT,
            "reportingInstance": meta["name"],
        }
        try:
            self.api.call("POST", collection("v1", "events", meta["namespace"]), event)
        except ApiError as error:
            if error.status not in (403, 404):  # the namespace is going
                raise

    def _listen(self, pod: Object) -> list[Stop]:
        address = pod["status"]["podIP"]
        if not address.startswith("127."):
            return []
        ports = [port["containerPort"] for port in container(pod, AGENT).get("ports", []) if port["name"] == "http"]
        stops = [serve_actions(address, port, lambda request: self.answer(pod, request)) for port in ports]
        if container(pod, RELOADER):
            stops.append(serve_reloads(address, lambda request: self.answer(pod, request)))
        return stops

    def _hang_up(self, uid: str) -> None:
        for stop in self.listeners.pop(uid):
            stop()


def serve_actions(address: str, port: int, answer: Callable[[Object], Object]) -> Stop:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.dumps(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer((address, port), Handler)

    def serve() -> None:
        with server:
            server.serve_forever()

    threading.Thread(target=serve, daemon=True).start()
    return threading.Thread(target=server.shutdown, daemon=True).start


def serve_reloads(address: str, answer: Callable[[Object], Object]) -> Stop:
    """KubeBlocks 1.0 reloads parameters through a sidecar that speaks gRPC. Its calls show as the action reload."""

    def reload(request: bytes, _: object) -> bytes:
        words = "".join(chr(byte) if 32 < byte < 127 else " " for byte in request).split()
        message: bytes = answer({"action": "reload", "arguments": [words]}).get("message", "").encode()
        return b"\n" + bytes([len(message)]) + message  # one string field, empty on success

    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "OnlineUpgradeParams": grpc.unary_unary_rpc_method_handler(reload)
    }
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("proto.Reconfigure", methods)])
    server.add_insecure_port(f"{address}:{RELOADER_PORT}")
    server.start()
    return lambda: server.stop(None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--namespace", help="default: all")
    args = parser.parse_args()
    changed = threading.Event()
    pods = Cache(collection("v1", "pods", args.namespace), changed.set)
    sets = Cache(collection("workloads.kubeblocks.io/v1", "instancesets", args.namespace), changed.set)
    orders = Cache(collection("v1", "configmaps", args.namespace), lambda: None)

    def failing(namespace: str) -> set[str]:
        named = (order for order in orders.list() if order["metadata"]["name"] == "lab-agent")
        here = (order for order in named if order["metadata"]["namespace"] == namespace)
        return {action for order in here for action in order.get("data", {})}

    def log(call: Object) -> None:
        print(json.dumps({"time": datetime.now(UTC).isoformat()} | call) + "\n", end="", flush=True)

    agents = Agents(pods, sets, failing, log)
    while True:
        changed.wait(0.25)
        changed.clear()
        try:
            agents.tend()
        except (ApiError, OSError) as error:
            print(f"agent: {error}", file=sys.stderr, flush=True)
            time.sleep(1)
        time.sleep(0.02)


if __name__ == "__main__":
    main()
