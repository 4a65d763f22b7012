//! Predictions that turn on what only a real node, admission or a webhook shows.

use kubectl_instance::model::value::{items, text};
use kubectl_instance::model::{Object, Overrides, Snapshot};
use kubectl_instance::plan::Landed;
use kubectl_instance::sim::Context;
use kubectl_instance::systems::REGISTRY;
use serde_json::{Value, json};

use crate::support::{Dump, File, Film, Recording, merged, run, waves};

fn plan_case(case: &str, flags: &[&str]) -> Value {
    Dump::case(&format!("{case}/before")).run(&[&["plan"], flags].concat()).expect_code(0).plan()
}

fn plan_after(case: &str, flags: &[&str]) -> Value {
    plan_case(case, &[&["-f", &format!("tests/cases/{case}/after.yaml")], flags].concat())
}

fn ending(plan: &Value) -> (&str, &str) {
    (text(&plan["outcome"]), text(&plan["reason"]["code"]))
}

#[test]
fn a_revision_goes_by_the_stored_bytes() {
    assert_eq!(waves(&plan_after("empty-selector", &[])), "recreate web-2 | recreate web-1 | recreate web-0");
    let mut set = Dump::case("zero-value/before").items.remove(0);
    set["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": 0.0005}});
    let stored = Dump { items: vec![serde_json::from_str(&set.to_string().replace("0.0005", "\"1m\"")).unwrap()] };
    let stored = stored.patch("StatefulSet", "db", &json!({"spec": {"minReadySeconds": null}}));
    let plan = stored.run(&["plan", "-f", &File::json(&set)]).plan();
    assert_eq!((waves(&plan).as_str(), &plan["sets"][0]["changes"]), ("", &json!([])));
}

#[test]
fn a_pod_behind_a_closed_gate_or_on_a_lost_node_uses_the_budget() {
    for name in ["statefulset-gate-closed", "statefulset-lost-node"] {
        let film = Film::open(name);
        let plan = film.ask(&film.last(), &["plan", "--image", "main=localhost/app:3"]).plan();
        assert_eq!(plan["outcome"], "blocked", "{name}");
    }
}

#[test]
fn a_set_that_is_being_deleted_is_blocked_in_every_system() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["a/b"]}});
    for (name, kind, set) in [
        ("statefulset/image-ordered", "StatefulSet", "web"),
        ("fluid/set-image-in-place", "AdvancedStatefulSet", "cache"),
        ("kubeblocks-v1.2/pod-image", "InstanceSet", "db"),
        ("rbg-v0.8/stateful-env", "RoleInstanceSet", "web"),
    ] {
        let recording = Recording::open(name);
        let plan = recording.dump("before.yaml").patch(kind, set, &deleting).run(&[
            "plan",
            &recording.target(),
            "--replicas=9",
        ]);
        assert_eq!(ending(&plan.plan()), ("blocked", "being-deleted"), "{name}");
    }
}

#[test]
fn a_statefulset_over_orphans_that_do_not_fit_is_blocked() {
    let mut dump = Recording::open("statefulset/image-ordered").dump("before.yaml");
    let manifest = dump.manifest("StatefulSet");
    dump.items.retain(|item| item["kind"] == "Pod");
    dump.items.iter_mut().for_each(|pod| pod["metadata"]["ownerReferences"] = json!([]));
    let labels = json!({"app": null, "name": "web"});
    for (spec, code) in [
        (json!({"volumeClaimTemplates": [{"metadata": {"name": "logs"}, "spec": {}}]}), "storage-mismatch"),
        (json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}), "name-taken"),
    ] {
        let plan = dump.run(&["plan", "-f", &File::json(&merged(&manifest, &json!({"spec": spec})))]).plan();
        assert_eq!(ending(&plan), ("blocked", code));
    }
}

#[test]
fn what_rbgs_webhook_refuses_is_rejected_and_a_pause_is_not() {
    assert_eq!(ending(&plan_case("quarter-budget", &["--replicas", "3"])), ("rejected", "webhook-refuses"));
    assert_eq!(
        plan_case("quarter-budget", &["--replicas", "3", "--assume", "RBGWebhook=false"])["outcome"],
        "complete"
    );
    Dump::case("role-on-statefulset/before").run(&["pause", "rbg/onsts", "--dry-run"]).expect_code(0);
}

#[test]
fn an_adapter_keeps_its_count() {
    assert_eq!(waves(&plan_after("adapter-count", &[])), "");
    let older = plan_after("adapter-count", &["--controller", "rbg@0.7"]);
    assert!(!waves(&older).contains("create") || waves(&older).contains("delete"), "{older}");
}

#[test]
fn a_manifest_of_the_older_api_is_planned() {
    assert_eq!(waves(&plan_after("old-api", &[])), "recreate old-w-0");
}

#[test]
fn a_patch_of_one_component_restarts_only_that() {
    let patch = std::fs::read_to_string("tests/cases/one-component/patch.json").unwrap();
    let dump = Recording::open("rbg-v0.8/group-components-image").dump("before.yaml");
    let plan = dump.run(&["plan", "ris/demo-engine", "--patch", &patch]).plan();
    let steps = items(&plan["waves"]).iter().flat_map(|wave| items(&wave["steps"]));
    assert_eq!(steps.flat_map(|step| items(&step["pods"])).filter(|pod| pod["action"] == "restart").count(), 3);
}

#[test]
fn a_restart_policy_acts_on_an_earlier_restart() {
    let film = Film::open("rbg-leader-worker-image");
    let with_policy = |dump: &Dump, policy: &str| {
        let mut spec = dump.spec("RoleBasedGroup");
        spec["roles"][0]["leaderWorkerPattern"]["restartPolicyConfig"] = json!({"type": policy});
        film.ask(dump, &["plan", "--patch", &json!({"spec": spec}).to_string()]).plan()
    };
    let text =
        serde_json::to_string(&film.frames().0.items).unwrap().replace("RecreateRoleInstanceOnPodRestart", "None");
    let mut dump = Dump { items: serde_json::from_str(&text).unwrap() };
    assert_eq!(waves(&with_policy(&dump, "RecreateRoleInstanceOnPodRestart")), "");
    let pod = dump.items.iter_mut().find(|item| item["kind"] == "Pod").unwrap();
    pod["status"]["containerStatuses"][0]["restartCount"] = json!(1);
    assert_eq!(waves(&with_policy(&dump, "RecreateRoleInstanceOnPodRestart")).matches("recreate").count(), 1);
}

#[test]
fn a_stale_resource_version_is_refused() {
    let dump = Recording::open("statefulset/image-ordered").dump("before.yaml");
    let stale = merged(&dump.manifest("StatefulSet"), &json!({"metadata": {"resourceVersion": "1"}}));
    assert!(dump.run(&["plan", "-f", &File::json(&stale)]).expect_code(1).stderr.contains("resourceVersion"));
}

#[test]
fn a_claim_that_has_not_grown_is_not_done() {
    let dump = Recording::open("kubeblocks-v1.2/pod-offline-middle").dump("before.yaml");
    let small = dump.patch("PersistentVolumeClaim", "data-db-0", &json!({"status": {"capacity": {"storage": "1Mi"}}}));
    let status = run(&["rollout", "status", "its/db", "--snapshot", &small.write(), "-o", "json"]).json();
    assert_eq!((&status["state"], &status["reason"]["code"]), (&json!("progressing"), &json!("claim-capacity")));
}

#[test]
fn a_definition_that_the_controller_spells_out_is_no_revert() {
    let cluster = |generation: u32, definition: &str, replicas: u32| {
        let spec = json!({"componentSpecs": [{"name": "main", "componentDef": definition, "replicas": replicas}]});
        let metadata = json!({"name": "db", "uid": "1", "generation": generation});
        let cluster =
            json!({"apiVersion": "apps.kubeblocks.io/v1", "kind": "Cluster", "metadata": metadata, "spec": spec});
        Object::from_value(&cluster).unwrap()
    };
    let landed = Landed::new(&cluster(1, "postgresql-14-1.0", 2), cluster(2, "postgresql-14", 3));
    let is_reverted = |now| {
        let snapshot = &Snapshot::from_iter([now]);
        landed
            .reverted(Context { snapshot, overrides: &Overrides::default(), registry: &REGISTRY, now: None })
            .is_some()
    };
    assert!(!is_reverted(cluster(3, "postgresql-14-1.0", 3)));
    assert!(is_reverted(cluster(3, "postgresql-14-1.0", 2)));
}
