//! The merge, beside what `kubectl apply` stores.

use kubectl_instance::manifest::{LAST_APPLIED, apply};
use kubectl_instance::model::Schema;
use kubectl_instance::model::value::{items, set, text};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::harness::{Lab, stateful_set, wait_for};
use crate::support::{File, merged, seeded};

const CASES: usize = 60;

/// Some of the keys, each with one of its values.
fn some_of(choices: &Value) -> impl Strategy<Value = Value> + use<> {
    let entries = choices.as_object().unwrap().iter();
    let entries: Vec<_> =
        entries.map(|(key, values)| prop::option::of((Just(key.clone()), select(items(values).to_vec())))).collect();
    entries.prop_map(|entries| entries.into_iter().flatten().collect())
}

/// Some of the names in any order, each with one of the bodies.
fn named(bodies: &Value) -> impl Strategy<Value = Value> + use<> {
    let names = subsequence(vec!["a", "b", "c", "d", "e"], 0..=4).prop_shuffle();
    (names, vec![select(items(bodies).to_vec()); 4]).prop_map(|(names, bodies)| {
        names.iter().zip(bodies).map(|(name, body)| merged(&body, &json!({"name": name}))).collect()
    })
}

fn stateful_sets() -> impl Strategy<Value = Value> {
    let container = some_of(&json!({
        "args": [["<a&b>"], ["1", "2"], null],
        "ports": [[{"containerPort": 1}], [{"containerPort": 2, "name": "p"}, {"containerPort": 1}]],
        "resources": [{"limits": {"cpu": "1"}}, {"limits": {"memory": "1Gi"}}, {}],
    }));
    let pod = some_of(&json!({
        "nodeSelector": [{"a": "1"}, {"b": "2"}],
        "tolerations": [[{"key": "a"}], [{"key": "b"}], []],
    }));
    let env = named(&json!([{"value": "1"}, {"value": "2"}, {}]));
    let volumes = named(&json!([{"emptyDir": {}}, {"hostPath": {"path": "/a"}}, {"configMap": {"name": "c"}}]));
    let finalizers = subsequence(vec!["example.test/a", "example.test/b", "example.test/c"], 0..=3);
    (container, pod, env, volumes, finalizers).prop_map(|(mut container, mut pod, env, volumes, finalizers)| {
        json_patch::merge(&mut container, &json!({"name": "app", "image": "app:1", "env": env}));
        json_patch::merge(&mut pod, &json!({"containers": [container], "volumes": volumes}));
        merged(
            &stateful_set("", 0),
            &json!({"metadata": {"finalizers": finalizers}, "spec": {"template": {"spec": pod}}}),
        )
    })
}

fn custom_resources() -> impl Strategy<Value = Value> {
    let spec = some_of(&json!({
        "replicas": [1, 2, null],
        "list": [[{"name": "a", "x": 1}], [{"name": "b"}], []],
        "map": [{"a": 1}, {"b": {"c": "<\u{2028}>"}}, {"a": null, "b": {"d": 1.5}}, {}, null],
    }));
    let metadata = some_of(&json!({"labels": [{"a": "1"}, {"b": "2"}], "annotations": [{"a": "1"}, {"b": "2"}]}));
    (metadata, spec).prop_map(|(metadata, spec)| {
        json!({"apiVersion": "workloads.kubeblocks.io/v1", "kind": "InstanceSet", "metadata": metadata, "spec": spec})
    })
}

fn draw(objects: &impl Strategy<Value = Value>, runner: &mut TestRunner) -> Vec<Value> {
    let name = |index| {
        let mut object = objects.new_tree(runner).unwrap().current();
        set(&mut object, &["metadata", "name"], json!(format!("case-{index}")));
        if object["kind"] == "StatefulSet" {
            let labels = json!({"app": "a"});
            let own = json!({"serviceName": "a", "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
            json_patch::merge(&mut object["spec"], &own);
        }
        object
    };
    (0..CASES).map(name).collect()
}

fn kubectl_apply(lab: &Lab, objects: &[Value], flags: &[&str]) -> Vec<Value> {
    let file = File::json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    let args = [&["apply", "--validate=false", "-o", "json", "-f", &file], flags].concat();
    items(&lab.kubectl(&args).expect_code(0).json()["items"]).to_vec()
}

/// Applies one manifest, lets somebody else write a second over it, and applies a third.
fn compare(lab: &Lab, objects: &impl Strategy<Value = Value>, shape: &Schema, kind: &str, path: &str) {
    let mut runner = TestRunner::new(seeded(0));
    let [first, foreign, last] = [(); 3].map(|()| draw(objects, &mut runner));
    let mut live = kubectl_apply(lab, &first, &[]);
    for (index, (live, foreign)) in live.iter_mut().zip(&foreign).enumerate() {
        let patch = match index % 4 {
            0 => continue,
            1 => json!({"metadata": {"annotations": {LAST_APPLIED: null}}}),
            _ => foreign.clone(),
        };
        *live = lab.patch(kind, text(&foreign["metadata"]["name"]), &patch);
    }
    let stored = kubectl_apply(lab, &last, &["--dry-run=server"]);
    let written = |object: &Value| {
        let metadata = ["labels", "annotations", "finalizers"].map(|key| &object["metadata"][key]);
        json!([metadata, object["spec"]])
    };
    for ((live, manifest), stored) in live.iter().zip(&last).zip(&stored) {
        let mut desired = apply(Some(live), manifest, shape).unwrap().desired;
        let name = text(&live["metadata"]["name"]);
        // The server fills in its defaults.
        let ours = wait_for("a write without conflict", || {
            desired["metadata"]["resourceVersion"] = lab.get(kind, name)["metadata"]["resourceVersion"].take();
            let reply = lab.api.try_call("PUT", &format!("{path}/{name}?dryRun=All"), &desired);
            reply.inspect_err(|refusal| assert_eq!(refusal["code"], 409, "{refusal}")).ok()
        });
        assert_eq!(written(&ours), written(stored), "\nlive: {}\nmanifest: {manifest}", written(live));
    }
}

#[test]
fn a_stateful_set_is_merged_as_by_kubectl() {
    let Some(lab) = Lab::start() else { return };
    let shape = Schema { pod_templates: &["spec.template"], strategic_merge: true, ..Schema::default() };
    let path = format!("/apis/apps/v1/namespaces/{}/statefulsets", lab.namespace);
    compare(&lab, &stateful_sets(), &shape, "StatefulSet", &path);
}

#[test]
fn a_custom_resource_is_merged_as_by_kubectl() {
    let Some(lab) = Lab::start() else { return };
    let path = format!("/apis/workloads.kubeblocks.io/v1/namespaces/{}/instancesets", lab.namespace);
    compare(&lab, &custom_resources(), &Schema::default(), "InstanceSet.workloads.kubeblocks.io", &path);
}
