//! A stand-in for scheduler and kubelet: it moves one namespace's pods through their states.
//!
//! An image with `broken` in its name cannot be pulled, and one with `crash` loops. A pod with the
//! node selector `lab/node: none` cannot be scheduled.
//!
//! It has the habits that the films show. A pod whose image changes in place stays ready on its old container until
//! that has stopped. The new container starts before readiness is withdrawn, and keeps the old one's end as its last
//! state. An image with `alias` in its name is reported under another tag.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use kubectl_instance::model::value::{items, named, text};
use serde_json::{Value, json};

use super::api::Api;
use super::wait_for;
use crate::support::merged;

const TICK: Duration = Duration::from_millis(100);

/// Each order takes effect before its method returns.
pub struct Kubelet(Arc<Mutex<Node>>);

struct Node {
    api: Api,
    root: String,
    is_stopped: bool,
    is_held: bool,
    is_full: bool,
    /// By UID, so that a replacement is well.
    ailments: HashMap<String, Ailment>,
    /// The pods that had work at the last tick. Work takes a tick, so that it can be seen.
    due: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ailment {
    Unready,
    CrashLoop,
}

impl Kubelet {
    pub(super) fn start(api: &Api, namespace: &str) -> Self {
        let (api, root) = (api.clone(), format!("/api/v1/namespaces/{namespace}"));
        let (ailments, due) = Default::default();
        let node =
            Arc::new(Mutex::new(Node { api, root, is_stopped: false, is_held: false, is_full: false, ailments, due }));
        let weak = Arc::downgrade(&node);
        thread::spawn(move || {
            while weak.upgrade().map(|node| node.lock().unwrap().tick()).is_some() {
                thread::sleep(TICK);
            }
        });
        Self(node)
    }

    /// No pod finishes starting, restarting or terminating until [`Kubelet::release`].
    pub fn hold(&self) {
        self.node().is_held = true;
    }

    pub fn release(&self) {
        self.node().is_held = false;
    }

    /// While held: waits until this pod has work, and finishes that one piece.
    #[track_caller]
    pub fn step(&self, pod: &str) {
        wait_for(&format!("work on {pod}"), || {
            let node = self.node();
            let pod = node.pod(pod).filter(|pod| has_work(pod) && pod["spec"]["nodeName"].is_string())?;
            node.finish(&pod).ok()
        });
    }

    /// Until it is replaced or healed.
    pub fn make_unready(&self, pod: &str) {
        self.afflict(pod, Some(Ailment::Unready));
    }

    pub fn crash_loop(&self, pod: &str) {
        self.afflict(pod, Some(Ailment::CrashLoop));
    }

    pub fn heal(&self, pod: &str) {
        self.afflict(pod, None);
    }

    /// While this is on, no new pod can be scheduled.
    pub fn set_unschedulable(&self, is_full: bool) {
        self.node().is_full = is_full;
    }

    /// Touches nothing from now on.
    pub fn stop(&self) {
        self.node().is_stopped = true;
    }

    fn afflict(&self, pod: &str, ailment: Option<Ailment>) {
        wait_for(&format!("pod {pod} to run"), || {
            let mut node = self.node();
            let pod = node.pod(pod).filter(|pod| !has_work(pod))?;
            node.ailments.remove(uid(&pod));
            node.ailments.extend(ailment.map(|ailment| (uid(&pod).to_owned(), ailment)));
            node.finish(&pod).ok()
        });
    }

    fn node(&self) -> MutexGuard<'_, Node> {
        self.0.lock().unwrap()
    }
}

impl Node {
    /// A write that loses a race is dropped: the next tick makes it again.
    fn tick(&mut self) {
        if self.is_stopped {
            return;
        }
        let list = |plural| self.api.get(&format!("{}/{plural}", self.root)).unwrap_or_default()["items"].take();
        let (claims, pods) = (list("persistentvolumeclaims"), list("pods"));
        items(&claims).iter().for_each(|claim| self.bind_claim(claim));
        for pod in items(&pods) {
            if pod["spec"]["nodeName"].is_null() {
                self.schedule(pod).ok();
            } else if has_work(pod) && self.due.contains(uid(pod)) && !self.is_held {
                self.finish(pod).ok();
            } else if !items(&pod["status"]["containerStatuses"]).is_empty() {
                let is_serving = condition(pod, "ContainersReady")["status"] == "True";
                self.set_status(pod, &json!({"conditions": conditions(pod, is_serving)})).ok();
            }
        }
        self.due = items(&pods).iter().filter(|pod| has_work(pod)).map(|pod| uid(pod).to_owned()).collect();
    }

    fn bind_claim(&self, claim: &Value) {
        let capacity = &claim["spec"]["resources"]["requests"];
        if claim["status"]["capacity"] != *capacity {
            let path = format!("{}/persistentvolumeclaims/{}/status", self.root, text(&claim["metadata"]["name"]));
            self.api.try_call("PATCH", &path, &json!({"status": {"phase": "Bound", "capacity": capacity}})).ok();
        }
    }

    fn schedule(&self, pod: &Value) -> Result<Value, Value> {
        if self.is_full || pod["spec"]["nodeSelector"]["lab/node"] == "none" {
            let why = json!({"reason": "Unschedulable", "message": "0/1 nodes are available: 1 Insufficient cpu."});
            return self
                .set_status(pod, &json!({"conditions": [merged(&transition(pod, "PodScheduled", false), &why)]}));
        }
        let binding = json!({"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "lab"}});
        self.api.try_call("POST", &format!("{}/binding", self.path(pod)), &binding)
    }

    fn finish(&self, pod: &Value) -> Result<Value, Value> {
        if pod["metadata"]["deletionTimestamp"].is_string() {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}});
            return self.api.try_call("DELETE", &self.path(pod), &options);
        }
        let ailment = self.ailments.get(uid(pod)).copied();
        let containers: Vec<Value> =
            items(&pod["spec"]["containers"]).iter().map(|spec| container_status(pod, spec, ailment)).collect();
        let completed = json!({"state": {"running": null, "terminated": {"exitCode": 0, "reason": "Completed"}}});
        let initialisers = items(&pod["spec"]["initContainers"]).iter();
        let status = json!({
            "phase": "Running",
            "startTime": pod["metadata"]["creationTimestamp"],
            "conditions": conditions(pod, containers.iter().all(|container| container["ready"] == true)),
            "containerStatuses": containers,
            "initContainerStatuses": Value::from_iter(initialisers.map(|spec| merged(&container_status(pod, spec, None), &completed))),
        });
        self.set_status(pod, &status)
    }

    fn set_status(&self, pod: &Value, status: &Value) -> Result<Value, Value> {
        if merged(&pod["status"], status) == pod["status"] {
            return Ok(Value::Null);
        }
        let patch = json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status});
        self.api.try_call("PATCH", &format!("{}/status", self.path(pod)), &patch)
    }

    fn pod(&self, name: &str) -> Option<Value> {
        self.api.get(&format!("{}/pods/{name}", self.root)).ok()
    }

    fn path(&self, pod: &Value) -> String {
        format!("{}/pods/{}", self.root, text(&pod["metadata"]["name"]))
    }
}

/// Whether it must terminate, start or restart.
fn has_work(pod: &Value) -> bool {
    let runs = |spec: &Value| {
        let status = status_of(pod, spec);
        status["imageID"] == image_id(spec) && status["started"] != false
    };
    pod["metadata"]["deletionTimestamp"].is_string() || !items(&pod["spec"]["containers"]).iter().all(runs)
}

fn container_status(pod: &Value, spec: &Value, ailment: Option<Ailment>) -> Value {
    let (image, before) = (text(&spec["image"]), status_of(pod, spec));
    let is_restarted = !before.is_null() && before["imageID"] != image_id(spec);
    let restarts = before["restartCount"].as_u64().unwrap_or_default() + u64::from(is_restarted);
    let waiting =
        |reason, message| json!({"ready": false, "state": {"waiting": {"reason": reason, "message": message}}});
    let state = if image.contains("broken") {
        waiting("ImagePullBackOff", format!("Back-off pulling image {image:?}"))
    } else if image.contains("crash") || ailment == Some(Ailment::CrashLoop) {
        let crashes =
            json!({"restartCount": restarts + 3, "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}}});
        merged(&waiting("CrashLoopBackOff", "back-off 40s restarting failed container".to_owned()), &crashes)
    } else {
        // Times are whole seconds, and a pod that loses its readiness must have started before that.
        let started = if ailment.is_some() { "2020-01-01T00:00:00Z".to_owned() } else { now() };
        let stopped = json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now()}});
        let last_state = if is_restarted { stopped } else { before["lastState"].clone() };
        let state = json!({"running": {"startedAt": started}});
        json!({"ready": ailment.is_none() && !is_restarted, "started": !is_restarted, "state": state, "lastState": last_state})
    };
    let reported = image.replace("alias", "1");
    merged(
        &json!({"name": spec["name"], "image": reported, "imageID": image_id(spec), "restartCount": restarts}),
        &state,
    )
}

fn image_id(container: &Value) -> String {
    format!("id-of-{}", text(&container["image"]).replace("alias", "1"))
}

/// The pod's conditions, with those that a kubelet keeps brought up to date.
fn conditions(pod: &Value, is_serving: bool) -> Vec<Value> {
    let is_open = |gate: &Value| condition(pod, text(&gate["conditionType"]))["status"] == "True";
    let is_ready = is_serving && items(&pod["spec"]["readinessGates"]).iter().all(is_open);
    let own = [("Initialized", true), ("ContainersReady", is_serving), ("Ready", is_ready)];
    let others =
        items(&pod["status"]["conditions"]).iter().filter(|met| own.iter().all(|(name, _)| met["type"] != *name));
    others.cloned().chain(own.map(|(name, holds)| transition(pod, name, holds))).collect()
}

fn transition(pod: &Value, name: &str, holds: bool) -> Value {
    let (known, status) = (condition(pod, name), if holds { "True" } else { "False" });
    if known["status"] == status {
        known.clone()
    } else {
        // Only the node controller leaves the reason out.
        json!({"type": name, "status": status, "lastTransitionTime": now(), "reason": if holds { "" } else { "ContainersNotReady" }})
    }
}

fn condition<'a>(pod: &'a Value, name: &str) -> &'a Value {
    items(&pod["status"]["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

fn status_of<'a>(pod: &'a Value, container: &Value) -> &'a Value {
    named(&pod["status"]["containerStatuses"], text(&container["name"])).unwrap_or(&Value::Null)
}

fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
