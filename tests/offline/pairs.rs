//! Holds the comparison of templates against what each real controller made of pairs that look alike.

use std::io::BufReader;

use kubectl_instance::model::{Intent, Object, Overrides, Request, Snapshot, diff};
use kubectl_instance::plan::plan;
use kubectl_instance::sim::Context;
use kubectl_instance::systems::REGISTRY;
use serde_json::{Value, json};

use crate::support::in_parallel;

#[test]
fn statefulset_pairs_agree() {
    check("statefulset", |pod| set("apps/v1", "StatefulSet", &json!({"template": pod})));
}

#[test]
fn fluid_pairs_agree() {
    check("fluid", |pod| set("workload.fluid.io/v1alpha1", "AdvancedStatefulSet", &json!({"template": pod})));
}

#[test]
fn kubeblocks_pairs_agree() {
    check("kubeblocks", |pod| set("workloads.kubeblocks.io/v1", "InstanceSet", &json!({"template": pod})));
}

#[test]
fn rbg_pairs_agree() {
    check("rbg", |pod| {
        let components = json!({"components": [{"name": "main", "size": 1, "template": pod}]});
        set("workloads.x-k8s.io/v1alpha2", "RoleInstanceSet", &json!({"roleInstanceTemplate": components}))
    });
}

fn set(api_version: &str, kind: &str, fields: &Value) -> Value {
    let mut spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "pair"}}});
    json_patch::merge(&mut spec, fields);
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "pair", "namespace": "lab"}, "spec": spec})
}

fn check(system: &str, workload: impl Fn(&Value) -> Value + Sync) {
    let file = std::fs::File::open(format!("{}/tests/pairs/{system}.json.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut pairs: Vec<Value> = serde_json::from_reader(BufReader::new(flate2::read::GzDecoder::new(file))).unwrap();
    // kubectl cannot apply a list item that lacks its key.
    pairs.retain(|pair| ["before", "after"].iter().all(|side| pair[side]["spec"]["imagePullSecrets"][0] != json!({})));
    assert!(pairs.len() > 100);
    let fault = |pair: &Value| {
        let is_new = pair["isNewRevision"] == true;
        // The server's own copy, with its defaults, is the same revision as the manifest that it came from.
        let questions = [("before", "after", is_new), ("after", "before", is_new), ("stored", "before", false)];
        questions.into_iter().find_map(|(from, to, is_new)| {
            let changes = || diff::encoded_changes("", &pair[from], &pair[to]).into_iter().map(|change| change.path);
            (touches_pods(&workload(&pair[from]), &workload(&pair[to])) != is_new).then(|| {
                let paths: Vec<_> = changes().take(3).collect();
                format!(
                    "{from} to {to}, new revision {is_new}, {paths:?}: {} | {}",
                    pair["before"]["spec"], pair["after"]["spec"]
                )
            })
        })
    };
    let faults: Vec<_> = in_parallel(&pairs, fault).into_iter().filter_map(|(_, fault)| fault).collect();
    assert!(faults.is_empty(), "{} of {} disagree:\n{}", faults.len(), pairs.len(), faults.join("\n"));
}

fn touches_pods(live: &Value, desired: &Value) -> bool {
    let live = REGISTRY.with_defaults(&Object::from_value(live).unwrap()).unwrap();
    let intent = Intent {
        target: live.reference(),
        requests: vec![Request::Apply(Object::from_value(desired).unwrap())],
        ..Intent::default()
    };
    let snapshot = Snapshot::from_iter([live]);
    let cx = Context { snapshot: &snapshot, overrides: &Overrides::default(), registry: &REGISTRY, now: None };
    !plan(&[intent], cx).unwrap()[0].plan.waves.is_empty()
}
