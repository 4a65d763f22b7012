//! Every way in which a pod parts from its data meets the gate, as does the loss of a quorum.

use kubectl_instance::model::value::{items, text};
use kubectl_instance::model::{Edit, Request};
use serde_json::{Value, json};

use crate::support::{Dump, Output, Recording, codes, run};

const TERMINATING: &str = r#"{"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}"#;

fn recorded(name: &str, moment: &str) -> Dump {
    Recording::open(name).dump(&format!("{moment}.yaml"))
}

fn patched(dump: &Dump, target: &str, patch: &Value, flags: &[&str]) -> Output {
    dump.run(&[&["apply", target, "--dry-run", "--patch", &patch.to_string()], flags].concat())
}

/// The losses of a command that the gate must have stopped.
#[track_caller]
fn losses(output: Output) -> Vec<String> {
    let output = output.expect_code(3);
    assert!(output.stderr.contains("--allow volume-deletion"), "{}", output.stderr);
    let describe = |volume: &Value| {
        let when = if volume["deferred"] == true { " later" } else { "" };
        format!("{} {}{when}", text(&volume["name"]), text(&volume["fate"]))
    };
    let plan = output.plan();
    let mut lost: Vec<_> = items(&plan["volumes"]).iter().filter(|it| it["fate"] != "created").map(describe).collect();
    lost.sort();
    lost
}

fn apply_case(case: &str) -> Output {
    let [before, after] = ["before", "after"].map(|file| format!("tests/cases/{case}/{file}.yaml"));
    let definitions = "tests/cases/kubeblocks-definitions.yaml";
    run(&["apply", "--snapshot", &before, "--snapshot", definitions, "-f", &after, "--dry-run", "-o", "json"])
}

#[test]
fn a_scale_in_behind_a_pause_or_a_stall_is_gated_now() {
    assert_eq!(losses(apply_case("paused-scale-in")), ["data-db-1 deleted later", "data-db-2 deleted later"]);
    let stalled = recorded("statefulset/scale-in-ordered-delete-claims", "before");
    let stalled = stalled.patch(
        "Pod",
        "web-0",
        &json!({"status": {"phase": "Pending", "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}], "containerStatuses": null}}),
    );
    let lost = losses(stalled.run(&["scale", "sts/web", "--replicas", "2", "--allow", "blocked", "--dry-run"]));
    assert!(lost.contains(&"data-web-2 deleted later".to_owned()), "{lost:?}");
    let restart = ["rollout", "restart", "sts/web", "--instance", "web-0", "--dry-run"];
    assert_eq!(losses(stalled.edited("StatefulSet", Edit::Replicas(2)).run(&restart)), lost);
}

#[test]
fn a_loss_that_was_allowed_does_not_stop_an_unrelated_write_but_does_stop_the_resume() {
    let requests = [Request::Edit(Edit::Pause), Request::Edit(Edit::Replicas(2))];
    let paused = recorded("kubeblocks-v1.2/pod-offline-middle", "before").changed("InstanceSet", &requests).unwrap();
    patched(&paused, "its/db", &json!({"metadata": {"labels": {"a": "b"}}}), &[]).expect_code(0);
    assert!(losses(paused.run(&["resume", "its/db", "--dry-run"])).contains(&"data-db-2 deleted".to_owned()));
}

#[test]
fn a_stopped_cluster_is_gated_when_it_is_scaled_in_and_when_it_starts() {
    let stopped = recorded("kubeblocks-v1.0/cluster-stop", "after");
    let version = ["--controller", "kubeblocks@1.0.2"];
    let lost = losses(stopped.run(&[&["scale", "cluster/db", "--replicas", "1", "--dry-run"][..], &version].concat()));
    assert_eq!(lost, ["data-db-main-1 deleted later", "data-db-main-2 deleted later"]);
    let scaled = stopped.edited("Cluster", Edit::Replicas(1));
    let mut spec = scaled.spec("Cluster");
    spec["componentSpecs"][0]["stop"] = json!(false);
    let lost = losses(patched(&scaled, "cluster/db", &json!({"spec": spec}), &version));
    assert_eq!(lost, ["data-db-main-1 deleted", "data-db-main-2 deleted"]);
}

#[test]
fn a_dropped_claim_template_is_gated_alone_and_at_the_restart() {
    assert_eq!(losses(apply_case("claim-dropped")), ["data-db-main-0 detached", "data-db-main-1 detached"]);
    let mut dump = recorded("kubeblocks-v1.2/pod-offline-middle", "before");
    let mount = json!([{"name": "data", "mountPath": "/data"}]);
    for item in &mut dump.items {
        for path in ["/spec/containers/0", "/spec/template/spec/containers/0"] {
            item.pointer_mut(path).into_iter().for_each(|container| container["volumeMounts"] = mount.clone());
        }
    }
    let dropped = json!({"spec": {"volumeClaimTemplates": null}});
    assert!(losses(patched(&dump, "its/db", &dropped, &[])).contains(&"data-db-0 detached later".to_owned()));
    let restart = dump.patch("InstanceSet", "db", &dropped).run(&[
        "rollout",
        "restart",
        "its/db",
        "--instance=db-1",
        "--dry-run",
    ]);
    assert_eq!(losses(restart), ["data-db-1 detached"]);
}

#[test]
fn a_named_claim_that_is_no_longer_mounted_is_gated_unless_it_was_only_read() {
    let template = |claim: &str, is_read_only: bool| {
        let mounts = [json!({"name": "models", "mountPath": "/m", "readOnly": is_read_only})];
        let volumes = [json!({"name": "models", "persistentVolumeClaim": {"claimName": claim}})];
        json!({"spec": {"containers": [{"name": "main", "image": "app:1", "volumeMounts": mounts}], "volumes": volumes}})
    };
    let group = |template| json!({"spec": {"roles": [{"name": "w", "replicas": 2, "standalonePattern": {"template": template}}]}});
    let swap = |is_read_only| {
        let dump = Dump::case("quarter-budget/before").patch(
            "RoleBasedGroup",
            "noadapter",
            &group(template("a", is_read_only)),
        );
        patched(&dump, "rbg/noadapter", &group(template("b", is_read_only)), &[])
    };
    assert_eq!(losses(swap(false)), ["a detached"]);
    swap(true).expect_code(0);
}

#[test]
fn a_terminating_claim_is_shown_and_gates_what_replaces_its_pod() {
    let dump = recorded("statefulset/scale-in-parallel-retain-claims", "before");
    let dump = dump.patch("PersistentVolumeClaim", "data-web-1", &serde_json::from_str(TERMINATING).unwrap());
    assert_eq!(codes(&dump.run(&["get"]).json()["warnings"]), ["claim-terminating"]);
    for command in [&["rollout", "restart"][..], &["apply", "--image=*=app:9"]] {
        assert_eq!(losses(dump.run(&[command, &["sts/web", "--dry-run"]].concat())), ["data-web-1 deleted"]);
    }
    dump.run(&["rollout", "restart", "sts/web", "--instance", "web-0", "--dry-run"]).expect_code(0);
}

#[test]
fn a_smaller_claim_is_rejected() {
    let dump = Dump::example("db");
    let mut spec = dump.spec("InstanceSet");
    spec["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] = json!("10Gi");
    let plan = patched(&dump, "its/db", &json!({"spec": spec}), &[]).expect_code(3).plan();
    assert_eq!((&plan["outcome"], &plan["reason"]["code"]), (&json!("rejected"), &json!("claim-shrinks")));
}

#[test]
fn every_command_needs_leave_to_lose_a_quorum() {
    let wide = json!({"spec": {"memberUpdateStrategy": "Parallel",
        "instanceUpdateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%"}}}});
    let dump = recorded("kubeblocks-v1.2/pod-roles-serial", "before").patch("InstanceSet", "db", &wide);
    for command in [&["rollout", "restart"][..], &["apply", "--image=*=db:9"]] {
        let words = [command, &["its/db", "--dry-run"]].concat();
        let refused = dump.run(&words).expect_code(3);
        assert!(codes(&refused.plan()["warnings"]).contains(&"quorum-lost"));
        dump.run(&[&words[..], &["--allow", "quorum-loss"]].concat()).expect_code(0);
    }
}

#[test]
fn a_relative_count_is_a_usage_error() {
    Dump::example("db").run(&["scale", "db", "--replicas", "+1", "--dry-run"]).expect_code(2);
}
