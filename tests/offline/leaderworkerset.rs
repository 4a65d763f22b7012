//! The LeaderWorkerSet, in situations that no recording shows.

use kubectl_instance::model::value::text;
use kubectl_instance::model::{Edit, Request};
use serde_json::{Value, json};

use crate::support::{Dump, File, Recording, codes, merged, run, volumes, waves};

const KIND: &str = "LeaderWorkerSet";
const IMAGE: [&str; 2] = ["--image", "main=app:9"];

fn recorded(name: &str, file: &str) -> Dump {
    Recording::open(&format!("lws-v0.10/{name}")).dump(file)
}

/// The scenario's set as a plain manifest, with a merge patch on its spec.
fn manifest(name: &str, spec: &Value) -> Dump {
    let scenario = Recording::open(&format!("lws-v0.10/{name}")).read("scenario.yaml");
    Dump { items: vec![merged(&scenario["objects"][0], &json!({"spec": spec}))] }
}

fn plan(dump: &Dump, words: &[&str]) -> Value {
    dump.run(&[&["plan", "llm"], words].concat()).expect_code(0).plan()
}

fn image(dump: &Dump) -> Value {
    dump.spec(KIND)["leaderWorkerTemplate"]["workerTemplate"]["spec"]["containers"][0]["image"].take()
}

fn with_image(dump: &Dump, tag: &str) -> Value {
    let template =
        json!({"workerTemplate": {"spec": {"containers": [{"name": "main", "image": format!("app:{tag}")}]}}});
    merged(&dump.manifest(KIND), &json!({"spec": {"leaderWorkerTemplate": template}}))
}

#[test]
fn a_plain_manifest_is_planned_as_the_running_set_is() {
    for name in ["image", "surge-two", "percent", "partition-surge", "claims-update-delete"] {
        let [plain, running] = [manifest(name, &json!({})), recorded(name, "before.yaml")].map(|it| plan(&it, &IMAGE));
        assert_eq!((waves(&plain), volumes(&plain)), (waves(&running), volumes(&running)), "{name}");
    }
    let dump = manifest("image", &json!({}));
    assert_eq!(plan(&dump, &[])["outcome"], "unchanged");
    dump.run(&["rollout", "status", "llm"]).expect_code(0);
}

#[test]
fn an_update_that_deletes_the_workers_claims_needs_an_allowance_even_behind_a_hold() {
    let dump = recorded("claims-update-delete", "before.yaml");
    let canary = plan(&dump, &[&IMAGE[..], &["--canary", "1"]].concat());
    assert_eq!(volumes(&canary), ["deleted data-llm-0-1", "deleted data-llm-1-1"]);
    assert_eq!([&canary["volumes"][0]["deferred"], &canary["volumes"][1]["deferred"]], [&json!(true), &Value::Null]);
    for words in [&["apply", "llm", "--image", "main=app:2"][..], &["rollout", "restart", "llm"]] {
        dump.run(&[words, &["--dry-run"]].concat()).expect_code(3);
    }
    dump.run(&["scale", "llm", "--replicas", "1", "--keep-volumes", "--dry-run"]).expect_code(3);
}

#[test]
fn a_set_that_a_release_drops_takes_the_claims_of_leaders_and_workers() {
    let other = merged(&manifest("image", &json!({})).items[0], &json!({"metadata": {"name": "other"}}));
    for (name, fate) in [("claims-update-delete", "deleted"), ("claims-update-retain", "retained")] {
        let mut release = manifest(name, &json!({"replicas": 1}));
        release.items.push(other.clone());
        let plan = release.run(&["plan", "-f", &File::json(&other)]).json()["plans"][1].take();
        assert_eq!(volumes(&plan), [format!("{fate} data-llm-0"), format!("{fate} data-llm-0-1")]);
    }
}

#[test]
fn groups_overlap_where_leaders_go_one_at_a_time() {
    for (name, lowest) in
        [("image", 2), ("unavailable", 2), ("surge-and-unavailable", 3), ("surge", 3), ("size-one", 2)]
    {
        let plan = plan(&recorded(name, "before.yaml"), &IMAGE);
        assert_eq!([&plan["impact"]["lowestReady"], &plan["sets"][0]["impact"]["lowestReady"]], [lowest; 2], "{name}");
        assert_eq!(codes(&plan["warnings"]).contains(&"groups-overlap"), name.ends_with("unavailable"), "{name}");
    }
}

#[test]
fn what_the_webhook_refuses_is_rejected() {
    let unmounted = json!({"name": "main", "image": "app:1", "volumeMounts": [{"name": "x", "mountPath": "/x"}]});
    let limits = |limits: Value| json!({"rolloutStrategy": {"rollingUpdateConfiguration": limits}});
    for (spec, cause) in [
        (limits(json!({"maxUnavailable": "10%"})), "both come to 0"),
        (limits(json!({"maxSurge": "200%"})), "above 100%"),
        (limits(json!({"partition": -1})), "partition"),
        (json!({"leaderWorkerTemplate": {"size": 0}}), "size"),
        (json!({"leaderWorkerTemplate": {"leaderTemplate": {"spec": {"containers": [unmounted]}}}}), "StatefulSet"),
        (json!({"leaderWorkerTemplate": {"subGroupPolicy": {"subGroupSize": 2}}}), "cannot change"),
    ] {
        let plan = plan(&recorded("image", "before.yaml"), &["--patch", &json!({"spec": spec}).to_string()]);
        assert!(plan["outcome"] == "rejected" && text(&plan["reason"]["message"]).contains(cause), "{spec}: {plan}");
    }
}

#[test]
fn what_is_not_modelled_or_not_read_is_unknown() {
    let dump = recorded("image", "before.yaml");
    let old = dump.clone().patch(KIND, "llm", &json!({"status": {"observedGeneration": null}}));
    assert_eq!(plan(&old, &IMAGE)["reason"]["code"], "version-mismatch");
    assert_eq!(old.run(&["rollout", "status", "llm"]).json()["state"], "unknown");
    let mut restarted = recorded("restart-policy", "after.yaml");
    restarted.object("Pod", "llm-0-1")["status"]["containerStatuses"][0]["restartCount"] = json!(1);
    let patch = r#"{"spec":{"leaderWorkerTemplate":{"restartPolicy":"RecreateGroupOnPodRestart"}}}"#;
    assert_eq!(plan(&restarted, &["--patch", patch])["outcome"], "unknown");
    let mut unread = recorded("image", "during.yaml");
    unread.items.retain(|item| item["kind"] != "StatefulSet");
    assert_ne!(unread.run(&["rollout", "status", "llm"]).json()["state"], "done");
}

#[test]
fn the_ready_workers_of_an_earlier_leader_do_not_make_a_group_ready() {
    let dump = recorded("image", "after.yaml").patch("Pod", "llm-1", &json!({"metadata": {"uid": "a-new-leader"}}));
    let status = dump.run(&["rollout", "status", "llm"]).expect_code(5).json();
    assert_eq!(status["sets"][0]["ready"], 2);
}

#[test]
fn an_undo_goes_by_the_record_or_by_the_revisions_of_an_unfinished_rollout() {
    let at_rest = recorded("image", "before.yaml");
    let released = at_rest.applied(&with_image(&at_rest, "2"));
    let again = released.applied(&with_image(&at_rest, "3"));
    assert_eq!(image(&again.edited(KIND, Edit::Undo(None))), "app:2");
    assert_eq!(image(&again.edited(KIND, Edit::Undo(Some(1)))), "app:1");
    assert_eq!(image(&recorded("broken-image", "after.yaml").edited(KIND, Edit::Undo(None))), "app:1");
    let foreign = released.patch(KIND, "llm", &json!({"spec": with_image(&at_rest, "7")["spec"]}));
    let undo = |dump: &Dump| dump.changed(KIND, &[Request::Edit(Edit::Undo(None))]).unwrap_err().message;
    assert!(undo(&foreign).contains("another tool") && undo(&at_rest).contains("no earlier revision"));
}

#[test]
fn the_record_holds_no_credential() {
    let dump = recorded("image", "before.yaml");
    let mut release = with_image(&dump, "2");
    let token = json!([{"name": "HF_TOKEN", "value": "hunter2-hunter2"}]);
    release["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]["containers"][0]["env"] = token;
    let record =
        dump.applied(&release).object(KIND, "llm")["metadata"]["annotations"]["kubectl-instance/templates"].take();
    assert!(text(&record).contains("HF_TOKEN") && !text(&record).contains("hunter2"), "{record}");
}

#[test]
fn an_undo_frees_a_leader_that_the_statefulset_has_no_budget_for() {
    let undo = |name| recorded(name, "after.yaml").run(&["rollout", "undo", "llm", "--dry-run"]).expect_code(0).plan();
    for (name, writes) in [("broken-image", 1), ("gate-broken-image", 2)] {
        let plan = undo(name);
        assert_eq!((waves(&plan).as_str(), plan["writes"].as_array().unwrap().len()), ("recreate llm-2", writes));
    }
}

#[test]
fn edits_are_spelt_in_its_own_fields() {
    let dump = recorded("image", "before.yaml");
    let paused = dump.edited(KIND, Edit::Pause);
    assert_eq!(plan(&paused, &IMAGE)["reason"]["code"], "paused");
    assert_eq!(paused.edited(KIND, Edit::Resume).spec(KIND), dump.spec(KIND));
    assert_eq!(waves(&plan(&dump, &[&IMAGE[..], &["--canary", "1"]].concat())), "recreate llm-2");
    let leader = plan(&dump, &["--image", "leader/main=app:2"]);
    assert_eq!(
        leader["sets"][0]["changes"][0]["path"],
        "spec.leaderWorkerTemplate.leaderTemplate.spec.containers[main].image"
    );
    let remove = |name| dump.run(&["scale", "llm", "--remove", name, "--dry-run"]);
    assert_eq!(waves(&remove("llm-2").expect_code(0).plan()), "delete llm-2");
    remove("llm-0").expect_code(3);
}

#[test]
fn get_lists_the_set_and_none_of_its_statefulsets() {
    let names =
        run(&["get", "--snapshot", &recorded("image", "before.yaml").write(), "-o", "name"]).expect_code(0).stdout;
    assert!(names.lines().count() == 1 && names.starts_with("leaderworkerset"), "{names}");
}
