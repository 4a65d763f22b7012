//! Puts a recorded snapshot on the API server, where no controller acts on it.

use std::collections::HashMap;

use kubectl_instance::model::value::{items, items_mut, text};
use serde_json::{Value, json};

use super::api::Api;
use super::kinds::Resource;
use crate::support::{Dump, merged};

const RECORDED_UID: &str = "lab/recorded-uid";
const BUILT_IN: [&str; 5] = ["Pod", "PersistentVolumeClaim", "ControllerRevision", "ConfigMap", "DaemonSet"];
/// Events only repeat conditions. Real controllers would act on the others, and every test would see an operator's.
const LEFT_OUT: [&str; 3] = ["Event", "Deployment", "ReplicaSet"];

struct Loader<'a> {
    api: &'a Api,
    namespace: &'a str,
    /// By recorded UID.
    live: HashMap<String, Value>,
}

/// Specs go from the owners down and statuses come back up, so that a set never reports ahead of its pods.
pub fn load(api: &Api, namespace: &str, snapshot: &Dump) {
    assert!(snapshot.of_kind("StatefulSet").next().is_none(), "the real controller would act on a StatefulSet");
    let kept = snapshot.items.iter().filter(|object| !LEFT_OUT.contains(&text(&object["kind"])));
    let (mut wanted, shared): (Vec<&Value>, Vec<_>) = kept.partition(|object| Resource::of(object).is_namespaced());
    wanted.sort_by_key(|object| depth(object, &snapshot.items));
    let mut loader = Loader { api, namespace, live: HashMap::new() };
    shared.into_iter().for_each(|object| loader.share(object));
    let condemned = loader.take_stock(&wanted);
    for object in &wanted {
        if loader.live.contains_key(uid(object)) {
            loader.put(object);
        }
    }
    condemned.iter().for_each(|path| loader.remove(path));
    wanted.iter().for_each(|object| loader.put(object));
    wanted.iter().rev().for_each(|object| loader.finish(object));
}

impl Loader<'_> {
    /// Notes what an earlier load left and is still wanted, and gives the paths of the rest.
    fn take_stock(&mut self, wanted: &[&Value]) -> Vec<String> {
        let mut condemned = Vec::new();
        let resources = BUILT_IN.into_iter().map(Resource::named).chain(Resource::custom());
        for path in resources.filter(|kind| kind.is_namespaced()).map(|kind| kind.collection(self.namespace)) {
            for live in self.api.list(&path) {
                let Some(recorded) = live["metadata"]["annotations"][RECORDED_UID].as_str() else { continue };
                if wanted.iter().any(|object| uid(object) == recorded && is_ending(object) >= is_ending(&live)) {
                    self.live.insert(recorded.to_owned(), live.clone());
                } else {
                    condemned.push(format!("{path}/{}", text(&live["metadata"]["name"])));
                }
            }
        }
        condemned
    }

    /// An object without a namespace belongs to the first test that brings it.
    fn share(&self, object: &Value) {
        if self.api.try_call("POST", &Resource::of(object).collection(""), &self.content(object)).is_ok() {
            self.set_status(object, &object["status"]);
        }
    }

    /// Owners hand their generation down in annotations, so a custom object is edited up to its recorded one.
    fn put(&mut self, object: &Value) {
        let content = self.content(object);
        if !BUILT_IN.contains(&text(&object["kind"])) {
            for step in self.live.get(uid(object)).map_or(0, generation) + 1..generation(object) {
                self.store(object, merged(&content, &json!({"spec": {"replayStep": step}})));
            }
        }
        self.store(object, content);
    }

    fn store(&mut self, object: &Value, mut content: Value) {
        let stored = match self.live.get(uid(object)) {
            None => self.api.call("POST", &Resource::of(object).collection(self.namespace), &content),
            Some(live) => {
                if object["kind"] == "Pod" {
                    self.bind_and_resize(&content, live);
                } else {
                    content["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                }
                self.api.call("PUT", &self.path(object), &content)
            }
        };
        self.live.insert(uid(object).to_owned(), stored);
    }

    /// The two changes to a pod that have subresources of their own.
    fn bind_and_resize(&self, pod: &Value, live: &Value) {
        let (path, node) = (self.path(pod), &pod["spec"]["nodeName"]);
        if node.is_string() && live["spec"]["nodeName"].is_null() {
            let binding = json!({"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}});
            self.api.call("POST", &format!("{path}/binding"), &binding);
        }
        let mut containers = items(&pod["spec"]["containers"]).iter().zip(items(&live["spec"]["containers"]));
        if containers.any(|(wanted, live)| wanted["resources"] != live["resources"]) {
            self.api.call("PUT", &format!("{path}/resize"), pod);
        }
    }

    /// The garbage collector may be first.
    fn remove(&self, path: &str) {
        self.api.try_call("PATCH", path, &json!({"metadata": {"finalizers": null}})).ok();
        self.api.try_call("DELETE", path, &json!({"gracePeriodSeconds": 0})).ok();
    }

    /// Writes the status, as far behind the generation as it was, and starts a recorded termination.
    fn finish(&self, object: &Value) {
        let shift = generation(&self.live[uid(object)]) - generation(object);
        let move_along = |part: &mut Value| {
            if let Some(observed) = part["observedGeneration"].as_i64() {
                part["observedGeneration"] = json!((observed + shift).max(0));
            }
        };
        let mut status = self.with_live_uids(&object["status"]);
        move_along(&mut status);
        status.get_mut("conditions").into_iter().flat_map(items_mut).for_each(move_along);
        self.set_status(object, &status);
        if is_ending(object) {
            self.api.call("DELETE", &self.path(object), &Value::Null);
        }
    }

    fn set_status(&self, object: &Value, status: &Value) {
        if !status.is_null() {
            let (path, patch) =
                (self.path(object) + "/status", json!([{"op": "add", "path": "/status", "value": status}]));
            self.api.try_call_as("application/json-patch+json", "PATCH", &path, &patch).unwrap();
        }
    }

    /// What a client writes. A reference to an absent owner would bring the garbage collector.
    fn content(&self, object: &Value) -> Value {
        let meta = &object["metadata"];
        let owners = items(&meta["ownerReferences"]).iter();
        let owners = owners.filter(|owner| is_ending(object) || self.live.contains_key(text(&owner["uid"])));
        let metadata = json!({"name": meta["name"], "labels": meta["labels"], "annotations": meta["annotations"],
            "finalizers": meta["finalizers"], "ownerReferences": Value::from_iter(owners.cloned())});
        let bare = merged(object, &json!({"status": null, "metadata": null}));
        let content = self.with_live_uids(&merged(&bare, &json!({"metadata": metadata})));
        merged(&content, &json!({"metadata": {"annotations": {RECORDED_UID: uid(object)}}}))
    }

    fn with_live_uids(&self, value: &Value) -> Value {
        let json = self.live.iter().fold(value.to_string(), |json, (recorded, live)| json.replace(recorded, uid(live)));
        serde_json::from_str(&json).unwrap()
    }

    fn path(&self, object: &Value) -> String {
        format!("{}/{}", Resource::of(object).collection(self.namespace), text(&object["metadata"]["name"]))
    }
}

/// How many owners are above it.
fn depth(object: &Value, all: &[Value]) -> usize {
    let references = items(&object["metadata"]["ownerReferences"]).iter();
    let owners = references.filter_map(|reference| all.iter().find(|owner| reference["uid"] == uid(owner)));
    owners.map(|owner| depth(owner, all) + 1).max().unwrap_or_default()
}

fn generation(object: &Value) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or_default()
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

fn is_ending(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
