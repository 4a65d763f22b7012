//! Fluid's runtime and set, in situations that no recording shows.

use serde_json::{Value, json};

use crate::support::{Dump, File, Recording, codes, merged, volumes, waves};

const SET: &str = "AdvancedStatefulSet";
const RUNTIME: &str = "CacheRuntime";

fn recorded(name: &str, file: &str) -> Dump {
    Recording::open(&format!("fluid/{name}")).dump(file)
}

/// One master and three workers, all ready.
fn demo() -> Dump {
    recorded("runtime-no-change", "before.yaml")
}

fn with_worker(dump: Dump, worker: &Value) -> Dump {
    dump.patch(RUNTIME, "demo", &json!({"spec": {"worker": worker}}))
}

fn patched(dump: &Dump, target: &str, spec: &Value) -> Value {
    dump.run(&["plan", target, "--patch", &json!({"spec": spec}).to_string()]).expect_code(0).plan()
}

fn dry_run(dump: &Dump, words: &[&str]) -> Value {
    dump.run(&[words, &["--dry-run"]].concat()).expect_code(0).plan()
}

fn written(plan: &Value) -> Vec<&str> {
    plan["writes"].as_array().unwrap().iter().map(|write| write["object"]["name"].as_str().unwrap()).collect()
}

fn status(dump: &Dump) -> Value {
    dump.run(&["rollout", "status", "demo", "--watch=false"]).json()
}

#[test]
fn a_field_that_is_not_synced_is_ignored() {
    let spec =
        json!({"worker": {"args": ["-v"]}, "client": {"runtimeVersion": {"imageTag": "2"}}, "options": {"a": "b"}});
    let plan = patched(&demo(), "demo", &spec);
    assert_eq!(plan["outcome"], "ignored");
    assert_eq!(plan["ignored"], json!(["spec.client.runtimeVersion.imageTag", "spec.options.a", "spec.worker.args"]));
}

#[test]
fn a_disabled_component_keeps_running_and_takes_no_change() {
    let plan = patched(&demo(), "demo", &json!({"worker": {"disabled": true, "replicas": 1}}));
    assert_eq!((&plan["outcome"], waves(&plan)), (&json!("ignored"), String::new()));
}

#[test]
fn resources_recreate_despite_the_policy_and_lose_the_cache() {
    let plan = patched(&demo(), "demo", &json!({"worker": {"resources": {"limits": {"cpu": "2"}}}}));
    assert_eq!(codes(&plan["warnings"]), ["not-in-place", "cache-loss"]);
    assert_eq!(plan["sets"][1]["changes"][0]["effect"], "recreate");
    let same = patched(&demo(), "demo", &json!({"worker": {"resources": {"limits": {"cpu": "1000m"}}}}));
    assert_eq!(same["outcome"], "unchanged");
}

#[test]
fn a_change_that_has_not_reached_the_set_is_not_done() {
    assert_eq!(status(&demo())["state"], "done");
    for worker in [json!({"replicas": 4}), json!({"runtimeVersion": {"imageTag": "2"}})] {
        assert_eq!(status(&with_worker(demo(), &worker))["reason"]["code"], "not-arrived");
    }
    let stale = demo().patch(RUNTIME, "demo", &json!({"status": {"worker": {"readyReplicas": 2}}}));
    assert_eq!(status(&stale)["reason"]["code"], "status-stale");
}

#[test]
fn each_write_goes_where_it_lasts() {
    let dump = demo();
    let writes = |words: &[&str]| written(&dry_run(&dump, words)).join(" ");
    assert_eq!(writes(&["scale", "asts/demo-worker", "--replicas", "2"]), "demo");
    assert_eq!(writes(&["apply", "asts/demo-worker", "--image", "worker=cache@sha256:1"]), "demo");
    assert_eq!(writes(&["pause", "demo"]), "demo-master demo-worker");
    assert_eq!(writes(&["apply", "demo", "--image", "worker=cache:2", "--canary", "1"]), "demo-worker demo");
    dump.run(&["scale", "demo", "--replicas", "2", "--dry-run"]).expect_code(2);
    dump.run(&["scale", "demo", "--component", "client", "--replicas", "2", "--dry-run"]).expect_code(1);
}

#[test]
fn only_a_synced_field_of_the_set_is_reverted() {
    let reverts = |spec: Value| {
        let patch = json!({"spec": spec}).to_string();
        let plan = demo().run(&["plan", "asts/demo-worker", "--direct", "--patch", &patch]).plan();
        codes(&plan["warnings"]).contains(&"revert")
    };
    assert!(reverts(json!({"replicas": 1})));
    assert!(!reverts(json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}})));
}

#[test]
fn a_removal_reserves_the_ordinal_first_and_a_rerun_finishes_it() {
    let remove = ["scale", "demo", "--remove", "demo-worker-1"];
    let plan = dry_run(&demo(), &remove);
    assert_eq!((waves(&plan).as_str(), written(&plan)), ("delete demo-worker-1", vec!["demo-worker", "demo"]));
    assert_eq!(written(&dry_run(&demo(), &["scale", "demo", "--remove", "demo-worker-2"])), ["demo"]);

    let generation = demo().object(RUNTIME, "demo")["metadata"]["generation"].take();
    let record = format!(r#"{{"generation":{generation},"instances":["demo-worker-1"],"replicas":2,"version":1}}"#);
    let half =
        json!({"metadata": {"annotations": {"kubectl-instance/removal": record}}, "spec": {"reserveOrdinals": [1]}});
    let rerun = dry_run(&demo().patch(SET, "demo-worker", &half).without("Pod", "demo-worker-1"), &remove);
    assert_eq!((waves(&rerun).as_str(), written(&rerun)), ("", vec!["demo"]));
}

#[test]
fn an_undo_restores_the_runtimes_own_fields() {
    let plan = dry_run(&recorded("runtime-worker-image-tag", "after.yaml"), &["rollout", "undo", "demo"]);
    assert_eq!(written(&plan), ["demo"]);
    assert_eq!(
        plan["sets"][1]["changes"],
        json!([{"path": "runtimeVersion.imageTag", "from": "2", "to": "1", "effect": "restart"}])
    );
    recorded("runtime-master-and-worker-image", "after.yaml")
        .run(&["rollout", "undo", "demo", "--dry-run"])
        .expect_code(2);
    assert!(
        demo().run(&["rollout", "undo", "demo", "--dry-run"]).expect_code(1).stderr.contains("no earlier revision")
    );
}

#[test]
fn a_missing_set_or_an_unfinished_setup_blocks_the_sync() {
    let scale = json!({"worker": {"replicas": 4}});
    let plan = patched(&demo().without(SET, "demo-master"), "demo", &scale);
    assert_eq!((&plan["reason"]["code"], waves(&plan)), (&json!("set-missing"), String::new()));
    let never_ready = demo().patch(RUNTIME, "demo", &json!({"status": {"setupDuration": null}})).patch(
        "Pod",
        "demo-master-0",
        &json!({"status": {"phase": "Failed"}}),
    );
    assert_eq!(patched(&never_ready, "demo", &scale)["reason"]["code"], "setup-unfinished");
}

#[test]
fn resources_that_a_later_release_merges_are_no_pending_work() {
    let tier = json!({"tieredStore": {"levels": [{"processMemory": {"quota": "64Mi"}}]}});
    let dump = with_worker(with_worker(demo(), &tier), &json!({"resources": {"requests": {"memory": "64Mi"}}}));
    assert_eq!(status(&dump)["state"], "done");
    assert_eq!(codes(&dump.run(&["plan", "demo"]).plan()["warnings"]), ["fluid-release"]);
    assert_eq!(patched(&dump, "demo", &json!({"worker": {"tieredStore": null}}))["outcome"], "unknown");
}

#[test]
fn a_plain_manifest_and_a_creation_need_no_sets() {
    let runtime = Recording::open("fluid/runtime-no-change").read("scenario.yaml")["objects"][0].take();
    let dump = Dump { items: vec![runtime.clone()] };
    assert_eq!(waves(&patched(&dump, "demo", &json!({"worker": {"replicas": 2}}))), "delete demo-worker-2");
    let canary = dry_run(&dump, &["apply", "demo", "--image", "worker=cache:2", "--canary", "1"]);
    assert_eq!(waves(&canary), "restart demo-worker-2");
    let new = File::json(&merged(&runtime, &json!({"metadata": {"name": "new"}, "spec": {"worker": {"replicas": 0}}})));
    assert_eq!(waves(&dump.run(&["plan", "-f", &new]).plan()), "create new-master-0, create new-worker-0");
}

#[test]
fn a_set_spec_that_the_controller_cannot_run_is_named() {
    let dump = recorded("set-image-in-place", "before.yaml");
    assert_eq!(patched(&dump, "cache", &json!({"replicas": null}))["outcome"], "rejected");
    let claims = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    assert_eq!(patched(&dump, "cache", &claims)["outcome"], "unknown");
    let stalled = recorded("set-in-place-only-env", "after.yaml").run(&["plan", "cache"]).plan();
    assert_eq!(stalled["reason"]["code"], "strict-in-place");
}

#[test]
fn half_a_retention_policy_deletes_nothing() {
    let dump = recorded("set-reserve-range-scale-in", "before.yaml");
    let fates = |when_deleted: Value| {
        let spec = json!({"replicas": 5, "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}});
        volumes(&patched(&dump, "cache", &spec))
    };
    assert_eq!(fates(json!("Retain")), ["deleted data-cache-5"]);
    assert_eq!(fates(Value::Null), ["retained data-cache-5"]);
}
