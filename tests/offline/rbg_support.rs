//! What the RBG tests share.

use kubectl_instance::model::{Draft, Edit, Object, Overrides, Snapshot, Write};
use kubectl_instance::sim::Context;
use kubectl_instance::systems::REGISTRY;
use serde_json::{Value, json};

use crate::support::{Dump, File, Output, Recording, merged, run};

pub const PATTERN: &str = "rbg.workloads.x-k8s.io/role-instance-pattern";

/// `name` is such as `0.8/group-image`, and `moment` is `before`, `during` or `after`.
pub fn recorded(name: &str, moment: &str) -> Dump {
    Recording::open(&format!("rbg-v{name}")).dump(&format!("{moment}.yaml"))
}

pub fn manifests(items: impl IntoIterator<Item = Value>) -> Dump {
    Dump { items: items.into_iter().collect() }
}

pub fn pod(container: &Value) -> Value {
    json!({"spec": {"containers": [merged(&json!({"name": "main", "image": "app:1"}), container)]}})
}

/// A v1alpha2 role of single pods, with a merge patch on its container.
pub fn role(name: &str, replicas: usize, container: &Value) -> Value {
    json!({"name": name, "replicas": replicas, "standalonePattern": {"template": pod(container)}})
}

pub fn group(roles: &[Value]) -> Value {
    let spec = json!({"roles": roles});
    json!({"apiVersion": "workloads.x-k8s.io/v1alpha2", "kind": "RoleBasedGroup", "metadata": {"name": "demo"}, "spec": spec})
}

pub fn on(dump: &Dump, words: &[&str]) -> Output {
    let namespace = dump.items[0]["metadata"]["namespace"].as_str().unwrap_or("default");
    run(&[words, &["--snapshot", &dump.write(), "-n", namespace, "-o", "json"]].concat())
}

#[track_caller]
pub fn plan(dump: &Dump, words: &[&str]) -> Value {
    on(dump, &[&["plan"], words].concat()).expect_code(0).plan()
}

#[track_caller]
pub fn plan_file(dump: &Dump, manifest: &Value) -> Value {
    plan(dump, &["-f", &File::json(manifest)])
}

/// The plan for a merge patch that gives the group `demo` these roles.
#[track_caller]
pub fn plan_roles(dump: &Dump, roles: &[Value]) -> Value {
    plan(dump, &["rbg/demo", "--patch", &json!({"spec": {"roles": roles}}).to_string()])
}

#[track_caller]
pub fn dry_run(dump: &Dump, words: &[&str]) -> Value {
    on(dump, &[words, &["--dry-run"]].concat()).expect_code(0).plan()
}

pub fn status(dump: &Dump, target: &str) -> Value {
    on(dump, &["rollout", "status", target, "--watch=false"]).json()
}

/// Each write as `VERB KIND/NAME`.
pub fn writes(plan: &Value) -> Vec<String> {
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |write: &Value| {
        format!("{} {}/{}", word(&write["verb"]), word(&write["object"]["kind"]), word(&write["object"]["name"]))
    };
    plan["writes"].as_array().unwrap().iter().map(describe).collect()
}

/// The dump with what these edits write to the object of this kind and name, or through it.
#[track_caller]
pub fn edited(mut dump: Dump, (kind, name): (&str, &str), role: Option<&str>, edits: &[Edit]) -> Dump {
    let snapshot: Snapshot = dump.items.iter().map(|item| Object::from_value(item).unwrap()).collect();
    let cx = Context { snapshot: &snapshot, overrides: &Overrides::default(), registry: &REGISTRY, now: None };
    let (target, mut draft) = (Object::from_value(dump.object(kind, name)).unwrap(), Draft::default());
    for edit in edits {
        REGISTRY.of(&target).unwrap().edit(&target, role, edit, &mut draft, cx).unwrap();
    }
    for write in draft.writes().unwrap() {
        let Write::Patch { desired, .. } = write else { panic!("an edit only patches") };
        *dump.object(desired.kind(), desired.name()) = desired.to_value();
    }
    dump
}
