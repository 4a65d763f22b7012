"""A small client for the lab's API server: requests, discovery and watched caches."""

import atexit
import base64
import functools
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
import yaml

Object = dict[str, Any]

BUILT_IN = {
    "Pod": ("v1", "pods"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "Deployment": ("apps/v1", "deployments"),
    "ReplicaSet": ("apps/v1", "replicasets"),
    "DaemonSet": ("apps/v1", "daemonsets"),
    "ControllerRevision": ("apps/v1", "controllerrevisions"),
}
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


class ApiError(Exception):
    """The server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


@dataclass(frozen=True)
class Access:
    """How to reach a server, in the terms of `requests`."""

    server: str
    verify: str | bool
    cert: tuple[str, str] | None
    token: str | None


def private_file(data: bytes) -> str:
    """Puts embedded key material where TLS can read it, until the program ends."""
    descriptor, name = tempfile.mkstemp(prefix="lab-")
    atexit.register(os.unlink, name)
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
    return name


@functools.cache
def read_kubeconfig(path: Path) -> Access:
    """Reads the current context: a token or a client certificate, in files or embedded."""
    config = yaml.safe_load(path.read_text())

    def named(kind: str, name: str) -> Object:
        entries: dict[str, Object] = {entry["name"]: entry[kind] for entry in config[kind + "s"]}
        return entries[name]

    def file_of(entry: Object, key: str) -> str | None:
        if data := entry.get(key + "-data"):
            return private_file(base64.b64decode(data))
        return str(path.parent / entry[key]) if entry.get(key) else None

    context = named("context", config["current-context"])
    cluster = named("cluster", context["cluster"])
    user = named("user", context["user"]) if context.get("user") else {}
    if "exec" in user or "auth-provider" in user:
        sys.exit(f"{path}: credential plugins are not supported; use a token or a client certificate")
    certificate, key = file_of(user, "client-certificate"), file_of(user, "client-key")
    token_file = file_of(user, "tokenFile")
    return Access(
        server=cluster["server"].rstrip("/"),
        verify=file_of(cluster, "certificate-authority") or not cluster.get("insecure-skip-tls-verify"),
        cert=(certificate, key) if certificate and key else None,
        token=Path(token_file).read_text().strip() if token_file else user.get("token"),
    )


class Api:
    """Talks to the cluster that $KUBECONFIG names. There is no default, since the lab rewrites pods."""

    def __init__(self) -> None:
        path = Path(os.environ.get("KUBECONFIG", ""))
        if not path.is_file():
            sys.exit("set KUBECONFIG to the one kubeconfig file of the lab's cluster")
        access = read_kubeconfig(path)
        self.server = access.server
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.verify, self.http.cert = access.verify, access.cert
        if access.token:
            self.http.headers["Authorization"] = "Bearer " + access.token

    def call(self, method: str, path: str, body: Any = None, content: str = "application/json") -> Object:
        data = None if body is None else json.dumps(body)
        reply = self.http.request(method, self.server + path, data=data, headers={"Content-Type": content}, timeout=60)
        if not reply.ok:
            raise ApiError(reply.status_code, reply.text[:2000])
        answer: Object = reply.json()
        return answer

    def workload_kinds(self) -> dict[str, tuple[str, str]]:
        """Maps each kind that a rollout can involve to its API version and plural."""
        kinds = dict(BUILT_IN)
        for group in self.call("GET", "/apis")["groups"]:
            custom = "." in group["name"] and not group["name"].endswith(".k8s.io")
            for version in group["versions"] if custom else []:
                for resource in self.call("GET", "/apis/" + version["groupVersion"])["resources"]:
                    if resource["namespaced"] and "/" not in resource["name"]:
                        key = f"{resource['kind']}.{group['name']}"
                        kinds.setdefault(key, (version["groupVersion"], resource["name"]))
        return kinds

    def path_for(self, obj: Object, namespace: str) -> str:
        """The collection that `obj` belongs to."""
        resources = self.call("GET", root(obj["apiVersion"]))["resources"]
        found = next(r for r in resources if r["kind"] == obj["kind"] and "/" not in r["name"])
        return collection(obj["apiVersion"], found["name"], namespace if found["namespaced"] else None)


def root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else "/apis/" + api_version


def collection(api_version: str, plural: str, namespace: str | None) -> str:
    return root(api_version) + (f"/namespaces/{namespace}" if namespace else "") + "/" + plural


class Cache:
    """The current objects of one collection, kept fresh by a watch."""

    def __init__(self, path: str, on_change: Callable[[], None]) -> None:
        self.path, self.on_change = path, on_change
        self.objects: dict[str, Object] = {}
        self.closed = False
        threading.Thread(target=self._follow, daemon=True).start()

    def list(self) -> list[Object]:
        return list(self.objects.copy().values())

    def _follow(self) -> None:
        api = Api()
        while not self.closed:
            try:
                listed = api.call("GET", self.path)
                self.objects = {item["metadata"]["uid"]: item for item in listed["items"]}
                self.on_change()
                query = f"?watch=1&timeoutSeconds=300&resourceVersion={listed['metadata']['resourceVersion']}"
                with api.http.get(api.server + self.path + query, stream=True, timeout=330) as stream:
                    for line in stream.iter_lines(chunk_size=None):
                        event = json.loads(line)
                        if self.closed or event["type"] == "ERROR":
                            break
                        self._apply(event["type"], event["object"])
            except (requests.RequestException, ApiError):
                time.sleep(0.5)

    def _apply(self, event: str, obj: Object) -> None:
        if event == "DELETED":
            self.objects.pop(obj["metadata"]["uid"], None)
        else:
            self.objects[obj["metadata"]["uid"]] = obj
        self.on_change()
