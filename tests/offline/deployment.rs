//! The Deployment, in situations that no recording shows.

use serde_json::{Value, json};

use crate::support::{Dump, File, Recording, codes, merged, waves};

const IMAGE: [&str; 2] = ["--image", "app=registry.example/app:9"];

fn recorded(name: &str, file: &str) -> Dump {
    Recording::open(&format!("deployment/{name}")).dump(file)
}

/// Three pods under the default limits, as a plain manifest.
fn manifest(spec: &Value) -> Dump {
    let scenario = Recording::open("deployment/image-slow-exits").read("scenario.yaml");
    Dump { items: vec![merged(&scenario["objects"][0], &json!({"spec": spec}))] }
}

fn plan(dump: &Dump, words: &[&str]) -> Value {
    dump.run(&[&["plan", "web"], words].concat()).expect_code(0).plan()
}

fn with_memory(memory: &str) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"limits": {"memory": memory}}});
    json!({"template": {"spec": {"containers": [container]}}})
}

#[test]
fn a_plain_manifest_stands_for_a_finished_rollout() {
    let dump = manifest(&json!({}));
    assert_eq!(plan(&dump, &[])["outcome"], "unchanged");
    assert_eq!(waves(&plan(&dump, &IMAGE)), "create * | delete *, create * | delete *, create * | delete *");
    dump.run(&["rollout", "status", "web", "--watch=false"]).expect_code(0);
}

#[test]
fn terminating_pods_count_towards_the_peak() {
    let slow = recorded("image-slow-exits", "after.yaml");
    let mut gone = slow.clone();
    gone.items.retain(|item| item["metadata"]["deletionTimestamp"].is_null());
    let [slow, gone] = [slow, gone].map(|dump| plan(&dump, &IMAGE));
    assert_eq!([&slow["waves"][0]["total"], &gone["waves"][0]["total"]], [7, 4]);
    assert!(codes(&gone["assumptions"]).contains(&"terminating-pods"));
}

#[test]
fn another_notation_of_a_quantity_is_no_new_template() {
    let to = |memory| File::json(&manifest(&with_memory(memory)).items[0]);
    let dump = manifest(&with_memory("1Gi"));
    assert_eq!(waves(&dump.run(&["plan", "-f", &to("1073741824")]).plan()), "");
    assert_ne!(waves(&dump.run(&["plan", "-f", &to("1G")]).plan()), "");
}

#[test]
fn what_the_api_server_refuses_is_rejected() {
    for (spec, cause) in [
        (json!({"selector": {"matchLabels": {"tier": "a"}}}), "spec.selector"),
        (json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}}}), "both be 0"),
        (json!({"strategy": {"type": "Recreate"}}), "rollingUpdate must be set to null"),
        (json!({"minReadySeconds": 600}), "progressDeadlineSeconds"),
    ] {
        let plan = plan(&recorded("image-ten", "before.yaml"), &["--patch", &json!({"spec": spec}).to_string()]);
        assert_eq!(plan["outcome"], "rejected");
        assert!(plan.to_string().contains(cause), "{plan}");
    }
}

#[test]
fn a_canary_and_a_named_removal_are_refused_with_the_reason() {
    let dump = recorded("image-ten", "before.yaml");
    let pod = dump.of_kind("Pod").next().unwrap()["metadata"]["name"].as_str().unwrap();
    let canary = ["plan", "web", "--canary=1", IMAGE[0], IMAGE[1]];
    for (words, reason) in [(canary, "no partition"), (["scale", "web", "--dry-run", "--remove", pod], "deletion-cost")]
    {
        let output = dump.run(&words).expect_code(3);
        assert!(output.stderr.contains(reason), "{output:?}");
    }
}

#[test]
fn without_its_replica_sets_a_dump_is_taken_to_be_healthy() {
    let mut dump = recorded("image-ten", "before.yaml");
    dump.items.retain(|item| item["kind"] == "Deployment");
    let plan = plan(&dump, &["--replicas", "11"]);
    assert_eq!(waves(&plan), "create *");
    assert!(codes(&plan["assumptions"]).contains(&"members-assumed"));
}

#[test]
fn history_has_the_numbers_of_the_replica_sets() {
    let history = recorded("broken-undo", "after.yaml").run(&["rollout", "history", "web"]).expect_code(0).json();
    let revisions = history["histories"][0]["revisions"].as_array().unwrap();
    let shown: Vec<_> = revisions.iter().map(|it| json!([it["revision"], it["current"]])).collect();
    assert_eq!(shown, [json!([2, false]), json!([3, true])]);
}

#[test]
fn a_count_for_a_role_is_written_to_its_group() {
    let dump = Recording::open("rbg-v0.8/group-deploy-image").dump("before.yaml");
    let name = dump.of_kind("Deployment").next().unwrap()["metadata"]["name"].as_str().unwrap();
    let plan = dump.run(&["plan", &format!("deployment/{name}"), "--replicas", "9"]).expect_code(0).plan();
    assert_eq!(plan["writes"][0]["object"]["kind"], "RoleBasedGroup");
}

#[test]
fn a_role_is_paused_on_its_deployment_where_that_lasts() {
    let dump = Recording::open("rbg-v0.8/group-deploy-image").dump("before.yaml");
    let plan = dump.run(&["pause", "rbg/demo", "--dry-run"]).expect_code(0).plan();
    assert_eq!(plan["writes"][0]["object"]["kind"], "Deployment");
    assert_eq!(codes(&plan["warnings"]), ["pause-limits"]);
}
