//! The native StatefulSet, in situations that no recording shows.

use kubectl_instance::systems::REGISTRY;
use serde_json::{Value, json};

use crate::support::{Dump, File, Recording, codes, merged, volumes, waves};

const IMAGE: [&str; 2] = ["--image", "app=registry.example/app:2"];
const GATE_ON: [&str; 2] = ["--assume", "MaxUnavailableStatefulSet=true"];

fn recorded(name: &str, file: &str) -> Dump {
    Recording::open(&format!("statefulset/{name}")).dump(file)
}

/// Five pods under OrderedReady, whose claims are deleted in a scale-in.
fn five() -> Dump {
    recorded("scale-in-ordered-delete-claims", "before.yaml")
}

/// The same set as a plain manifest without defaults.
fn manifest(spec: &Value) -> Value {
    let scenario = Recording::open("statefulset/scale-in-ordered-delete-claims").read("scenario.yaml");
    merged(&scenario["objects"][0], &json!({"spec": spec}))
}

fn plan(dump: &Dump, words: &[&str]) -> Value {
    dump.run(&[&["plan", "web"], words].concat()).expect_code(0).plan()
}

fn patched(dump: &Dump, spec: &Value) -> Value {
    plan(dump, &["--patch", &json!({"spec": spec}).to_string()])
}

#[test]
fn a_plain_manifest_stands_for_a_finished_rollout() {
    let dump = Dump { items: vec![manifest(&json!({"replicas": 3}))] };
    assert_eq!(plan(&dump, &[])["outcome"], "unchanged");
    assert_eq!(waves(&plan(&dump, &IMAGE)), "recreate web-2 | recreate web-1 | recreate web-0");
    assert_eq!(volumes(&plan(&dump, &["--replicas", "2"])), ["deleted data-web-2"]);
    dump.run(&["rollout", "status", "web", "--watch=false"]).expect_code(0);
}

#[test]
fn a_creation_makes_pods_and_claims_in_order() {
    let new = File::json(&manifest(&json!({"replicas": 2})));
    let other = Dump { items: vec![merged(&manifest(&json!({})), &json!({"metadata": {"name": "other"}}))] };
    let plan = other.run(&["plan", "-f", &new]).plan();
    assert_eq!(waves(&plan), "create web-0 | create web-1");
    assert_eq!(volumes(&plan), ["created data-web-0", "created data-web-1"]);
}

#[test]
fn spelling_out_a_default_is_no_change() {
    let container = json!({"name": "app", "image": "registry.example/app:1", "imagePullPolicy": "IfNotPresent"});
    let new = manifest(&json!({"template": {"spec": {"containers": [container], "dnsPolicy": "ClusterFirst"}}}));
    for dump in [five(), Dump { items: vec![manifest(&json!({}))] }] {
        assert_eq!(dump.run(&["plan", "-f", &File::json(&new)]).plan()["outcome"], "unchanged");
    }
}

#[test]
fn a_manifest_with_fewer_replicas_or_none_shows_the_scale_in() {
    let applied =
        json!({"kubectl.kubernetes.io/last-applied-configuration": manifest(&json!({"replicas": 4})).to_string()});
    let dump = five().patch("StatefulSet", "web", &json!({"metadata": {"annotations": applied}}));
    let after = |replicas: Value| {
        let new = File::json(&manifest(&json!({"replicas": replicas})));
        dump.run(&["plan", "-f", &new]).plan()["impact"]["instancesAfter"].take()
    };
    assert_eq!([after(json!(4)), after(Value::Null)], [4, 1]);
}

#[test]
fn what_the_server_refuses_is_rejected() {
    for (spec, code) in [
        (json!({"serviceName": "other"}), "immutable-field"),
        (json!({"podManagementPolicy": "Parallel"}), "immutable-field"),
        (json!({"volumeClaimTemplates": null}), "immutable-field"),
        (json!({"updateStrategy": {"type": "OnDelete"}}), "invalid-spec"),
        (json!({"template": {"metadata": {"labels": {"app": "other"}}}}), "invalid-spec"),
    ] {
        let plan = patched(&five(), &spec);
        assert_eq!([&plan["outcome"], &plan["reason"]["code"]], ["rejected", code], "{spec}");
    }
}

#[test]
fn a_malformed_spec_is_an_error_that_names_the_field() {
    for (spec, field) in [
        (json!({"replicas": "three"}), "spec.replicas"),
        (json!({"ordinals": {"start": -1}}), "spec.ordinals.start"),
        (json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": "some"}}}), "maxUnavailable"),
    ] {
        let output = five().run(&["plan", "web", "--patch", &json!({"spec": spec}).to_string()]).expect_code(1);
        assert!(output.stderr.contains(field), "{output:?}");
    }
}

#[test]
fn the_gate_comes_from_the_flag_then_the_object_then_the_version() {
    let budget = json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": 3}}});
    let stored = five().patch("StatefulSet", "web", &json!({"spec": budget}));
    let plain = Dump { items: vec![manifest(&budget)] };
    let count = |dump: &Dump, flags: &[&str]| plan(dump, &[&IMAGE, flags].concat())["waves"].as_array().unwrap().len();
    assert_eq!(count(&stored, &["--controller", "kubernetes@1.34"]), 2);
    assert_eq!(count(&stored, &["--assume", "MaxUnavailableStatefulSet=false"]), 5);
    assert_eq!(count(&plain, &GATE_ON), 2);
    for (version, expected) in [("1.34", 5), ("1.35.3", 2), ("1.35.4", 5), ("1.36", 5), ("1.37", 2)] {
        assert_eq!(count(&plain, &["--controller", &format!("kubernetes@{version}")]), expected, "{version}");
    }
    assert_eq!(codes(&plan(&plain, &IMAGE)["assumptions"]), ["feature-gate"]);
    assert_eq!(patched(&five(), &budget)["ignored"], json!(["spec.updateStrategy.rollingUpdate.maxUnavailable"]));
}

#[test]
fn work_in_flight_is_no_step() {
    let during = recorded("image-ordered", "during.yaml");
    assert_eq!(waves(&plan(&during, &[])), "recreate web-2 | recreate web-1 | recreate web-0");
    assert_eq!(waves(&plan(&during, &["--image", "app=registry.example/app:1"])), "");
}

#[test]
fn a_lost_or_ended_pod_comes_back() {
    let dump = five().without("Pod", "web-1").patch("Pod", "web-3", &json!({"status": {"phase": "Failed"}}));
    let plan = plan(&dump, &[]);
    assert_eq!(waves(&plan), "create web-1 | recreate web-3");
    assert_eq!((volumes(&plan).len(), codes(&plan["warnings"])), (0, vec!["volume-reused"]));
}

#[test]
fn a_stall_names_the_pod_and_the_next_command() {
    let reason = plan(&recorded("image-ordered-unready-highest", "before.yaml"), &IMAGE)["reason"].take();
    assert_eq!(reason["message"], "pod web-3 is not ready (container app), and OrderedReady waits for it");
    let hint = reason["hint"].as_str().unwrap();
    assert!(
        hint.starts_with("kubectl instance rollout restart statefulset/web -n ") && hint.ends_with("--instance web-3")
    );
    let stalled = recorded("scale-in-unready-survivor", "after.yaml");
    let restart = stalled.run(&["rollout", "restart", "web", "--instance", "web-1", "--dry-run"]).expect_code(0);
    assert_eq!(waves(&restart.plan()), "recreate web-1");
}

#[test]
fn an_undo_does_not_wait_for_a_pod_that_was_never_ready() {
    let loading = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let dump = recorded("rollback-of-canary", "before.yaml").patch("Pod", "web-4", &loading);
    assert_eq!(codes(&plan(&dump, &[])["assumptions"]), ["still-starting"]);
    let undo = dump.run(&["rollout", "undo", "web", "--dry-run"]).expect_code(0).plan();
    assert_eq!(waves(&undo), "recreate web-4 | recreate web-3");
    assert_eq!(undo["writes"][1]["object"]["name"], "web-4");
}

#[test]
fn pods_that_the_set_does_not_own_are_never_done() {
    let owned_by = |owners: Value| five().patch("Pod", "web-2", &json!({"metadata": {"ownerReferences": owners}}));
    let status = |dump: &Dump| dump.run(&["rollout", "status", "web", "--watch=false"]).expect_code(4).json();
    let orphan = owned_by(Value::Null);
    assert_eq!(status(&orphan)["sets"][0]["unowned"][0]["name"], "web-2");
    assert_eq!(plan(&orphan, &[])["outcome"], "unchanged");
    let foreign = owned_by(json!([{"apiVersion": "v1", "kind": "Job", "name": "x", "uid": "1", "controller": true}]));
    assert_eq!(status(&foreign)["reason"]["code"], "name-taken");
}

#[test]
fn an_unobserved_generation_and_an_empty_status_are_in_progress() {
    for patch in [json!({"metadata": {"generation": 2}}), json!({"status": null})] {
        let dump = five().patch("StatefulSet", "web", &patch);
        let status = dump.run(&["rollout", "status", "web", "--watch=false"]).expect_code(5).json();
        assert_eq!(status["reason"]["code"], "unobserved");
    }
}

#[test]
fn a_dump_without_revisions_is_planned_from_the_status() {
    let mut dump = recorded("partition-lowered", "before.yaml");
    dump.items.retain(|item| item["kind"] != "ControllerRevision");
    let plan = patched(&dump, &json!({"updateStrategy": {"rollingUpdate": {"partition": 3}}}));
    assert_eq!(waves(&plan), "recreate web-3");
    assert_eq!(codes(&plan["assumptions"]), ["revision-guessed"]);
}

#[test]
fn only_the_highest_instances_can_be_removed() {
    let remove = |names: &[&str]| {
        let flags = names.iter().flat_map(|name| ["--remove", name]);
        five().run(
            &["scale", "web", "--dry-run", "--allow", "volume-deletion"].into_iter().chain(flags).collect::<Vec<_>>(),
        )
    };
    assert_eq!(waves(&remove(&["web-3", "web-4"]).expect_code(0).plan()), "delete web-4 | delete web-3");
    assert!(remove(&["web-3"]).expect_code(3).stderr.contains("--instance web-3"));
    assert!(remove(&["web-9"]).expect_code(1).stderr.contains("no instance named"));
}

#[test]
fn a_restart_says_which_pods_change_their_template() {
    let plan = recorded("rollback-of-canary", "before.yaml").run(&["rollout", "restart", "web", "--dry-run"]).plan();
    assert!(!codes(&plan["warnings"]).iter().any(|code| code.starts_with("restart-")));
    let raised = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 5}}}});
    let dump = recorded("rollback-of-canary", "before.yaml").patch("StatefulSet", "web", &raised);
    let plan = dump.run(&["rollout", "restart", "web", "--dry-run"]).plan();
    assert_eq!(codes(&plan["warnings"]), ["restart-reverts"]);
}

#[test]
fn the_largest_set_is_planned_one_pod_a_wave() {
    use kubectl_instance::model::{MAX_REPLICAS, Object, Overrides, Snapshot};
    use kubectl_instance::sim::{self, Change, Context};
    let set = |tier| {
        let spec = json!({"replicas": MAX_REPLICAS, "template": {"metadata": {"labels": {"tier": tier}}}});
        Object::from_value(&manifest(&spec)).unwrap()
    };
    let cx =
        Context { snapshot: &Snapshot::default(), overrides: &Overrides::default(), registry: &REGISTRY, now: None };
    let change = Change { live: Some(&set("a")), desired: &set("b"), after: cx.snapshot };
    assert_eq!(sim::forecast(change, cx).unwrap()[0].waves.len(), MAX_REPLICAS);
}
