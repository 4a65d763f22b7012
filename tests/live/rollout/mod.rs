//! The whole cycle of a rollout, against the real StatefulSet controller.

mod deployment;
mod hints;
mod holding;
mod model;
mod recovering;
mod safety;
mod staying_up;
mod waiting;
mod writing;

use std::collections::BTreeMap;

use kubectl_instance::model::value::text;
use serde_json::{Value, json};

use crate::harness::{Lab, stateful_set};
use crate::support::{Output, merged};

/// The set `web`, with a merge patch on its spec.
fn web(replicas: usize, spec: &Value) -> Value {
    merged(&stateful_set("web", replicas), &json!({"spec": spec}))
}

fn with_claims(replicas: usize, when_scaled: &str) -> Value {
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let spec = json!({
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled},
    });
    web(replicas, &spec)
}

/// A lab in which the set has been rolled out.
fn lab_with(set: &Value) -> Option<Lab> {
    let lab = Lab::start()?;
    lab.deploy(set);
    Some(lab)
}

/// Runs a command line whose words have no spaces.
#[track_caller]
fn run(lab: &Lab, line: &str) -> Output {
    lab.run(&words(line))
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// The tag of each pod's image, from the lowest ordinal: `1 1 2`.
fn tags(lab: &Lab) -> String {
    let tag = |pod: &Value| text(&pod["spec"]["containers"][0]["image"]).trim_start_matches("app:").to_owned();
    lab.list("Pod").iter().map(tag).collect::<Vec<_>>().join(" ")
}

/// By name.
fn uids(lab: &Lab, kind: &str) -> BTreeMap<String, Value> {
    let entry = |object: &Value| (text(&object["metadata"]["name"]).to_owned(), object["metadata"]["uid"].clone());
    lab.list(kind).iter().map(entry).collect()
}

/// The pods of `before` that are gone or new.
fn replaced(lab: &Lab, before: &BTreeMap<String, Value>) -> Vec<String> {
    let now = uids(lab, "Pod");
    before.iter().filter(|(name, uid)| now.get(*name) != Some(uid)).map(|(name, _)| name.clone()).collect()
}

fn spec(lab: &Lab) -> Value {
    lab.get("StatefulSet", "web")["spec"].take()
}

fn terminating(lab: &Lab) -> Vec<String> {
    let leaving = lab.list("Pod").into_iter().filter(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
    leaving.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}
