//! A pause or canary lasts until the user ends it, and an undo finds its way back.

use kubectl_instance::model::{Edit, Request};
use serde_json::{Value, json};

use crate::support::{Dump, Film, Recording, merged, waves};

const GROUP: &str = "RoleBasedGroup";
const WINDOW: &str = "/instanceUpdateStrategy/rollingUpdate/replicas";

fn before(name: &str) -> Dump {
    Recording::open(name).dump("before.yaml")
}

fn image(tag: u32) -> Request {
    Request::Edit(Edit::image("*", &format!("app:{tag}")))
}

fn canary(dump: &Dump, kind: &str) -> Dump {
    dump.changed(kind, &[image(8), Request::Edit(Edit::Canary(1)), Request::Edit(Edit::KeepForUndo)]).unwrap()
}

fn field(dump: &Dump, kind: &str, pointer: &str) -> Value {
    dump.spec(kind).pointer(pointer).cloned().unwrap_or_default()
}

/// `manifest` with a value at a pointer into its spec.
fn with(manifest: &Value, pointer: &str, value: Value) -> Value {
    let mut manifest = manifest.clone();
    let mut slot = &mut manifest["spec"];
    for key in pointer.split('/').skip(1) {
        slot = match key.parse::<usize>() {
            Ok(index) => &mut slot[index],
            Err(_) => &mut slot[key],
        };
    }
    *slot = value;
    manifest
}

#[test]
fn a_hold_outlasts_a_manifest_unless_that_changes_its_field() {
    let (role, cluster) = ("/roles/0/rolloutStrategy/rollingUpdate", format!("/componentSpecs/0{WINDOW}"));
    let partition = "/updateStrategy/rollingUpdate/partition";
    for (recording, kind, hold, pointer, other) in [
        ("statefulset/image-ordered", "StatefulSet", Edit::Canary(1), partition, json!(1)),
        ("statefulset/image-ordered", "StatefulSet", Edit::Pause, partition, json!(1)),
        (
            "fluid/set-image-in-place",
            "AdvancedStatefulSet",
            Edit::Pause,
            "/updateStrategy/rollingUpdate/paused",
            json!(false),
        ),
        ("rbg-v0.8/group-image", GROUP, Edit::Canary(1), &format!("{role}/partition"), json!(1)),
        ("rbg-v0.8/group-image", GROUP, Edit::Pause, &format!("{role}/paused"), json!(false)),
        ("rbg-v0.8/stateful-env", "RoleInstanceSet", Edit::Canary(1), "/updateStrategy/partition", json!(1)),
        ("kubeblocks-v1.2/pod-image", "InstanceSet", Edit::Canary(1), WINDOW, json!(2)),
        ("kubeblocks-v1.2/pod-image", "InstanceSet", Edit::Pause, "/paused", json!(false)),
        ("kubeblocks-v1.2/cluster-env", "Cluster", Edit::Canary(1), &cluster, json!(2)),
        ("kubeblocks-v1.2/cluster-env", "Cluster", Edit::Pause, &cluster, json!(2)),
    ] {
        let (dump, name) = (before(recording), format!("{recording} {hold:?}"));
        let manifest = dump.manifest(kind);
        for held in [dump.edited(kind, hold.clone()), dump.applied(&manifest).edited(kind, hold)] {
            let later = held.applied(&merged(&manifest, &json!({"metadata": {"labels": {"release": "2"}}})));
            assert!(!field(&held, kind, pointer).is_null(), "{name}");
            assert_eq!(field(&later, kind, pointer), field(&held, kind, pointer), "{name}");
            assert_eq!(field(&later.applied(&with(&manifest, pointer, other.clone())), kind, pointer), other, "{name}");
        }
    }
}

#[test]
fn a_new_budget_leaves_a_window_in_place_and_outlasts_it() {
    let dump = before("kubeblocks-v1.2/cluster-env");
    let (manifest, strategy) = (dump.manifest("Cluster"), "/componentSpecs/0/instanceUpdateStrategy");
    let own = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 2}});
    let later =
        dump.applied(&manifest).edited("Cluster", Edit::Canary(1)).applied(&with(&manifest, strategy, own.clone()));
    assert_eq!(field(&later, "Cluster", strategy)["rollingUpdate"], json!({"maxUnavailable": 2, "replicas": 1}));
    assert_eq!(field(&later.edited("Cluster", Edit::Promote(None)), "Cluster", strategy), own);
}

#[test]
fn a_canary_keeps_its_size_when_the_count_changes() {
    for (recording, kind, pointer) in [
        ("statefulset/image-ordered", "StatefulSet", "/updateStrategy/rollingUpdate/partition"),
        ("rbg-v0.8/group-image", GROUP, "/roles/0/rolloutStrategy/rollingUpdate/partition"),
        ("rbg-v0.8/stateless-env", "RoleInstanceSet", "/updateStrategy/partition"),
    ] {
        let held = canary(&before(recording), kind);
        for (replicas, partition) in [(8, 7), (2, 1)] {
            assert_eq!(field(&held.edited(kind, Edit::Replicas(replicas)), kind, pointer), partition, "{recording}");
        }
    }
}

#[test]
fn an_undo_ends_a_kubeblocks_canary() {
    for (recording, kind, base) in [("pod-image", "InstanceSet", ""), ("cluster-env", "Cluster", "/componentSpecs/0")] {
        let held = canary(&before(&format!("kubeblocks-v1.2/{recording}")), kind);
        let pointer = format!("{base}{WINDOW}");
        assert_eq!(field(&held, kind, &pointer), 1);
        assert_eq!(field(&held.edited(kind, Edit::Undo(None)), kind, &pointer), Value::Null);
    }
}

#[test]
fn a_kubeblocks_undo_does_not_skip_what_another_tool_released() {
    let ours =
        before("kubeblocks-v1.2/pod-image").changed("InstanceSet", &[image(8), Request::Edit(Edit::KeepForUndo)]);
    let theirs = ours.unwrap().changed("InstanceSet", &[image(9)]).unwrap();
    let refused = theirs.run(&["rollout", "undo", "its/db", "--dry-run"]).expect_code(3);
    assert!(refused.stderr.contains("--to-revision"), "{}", refused.stderr);
    theirs.run(&["rollout", "undo", "its/db", "--dry-run", "--to-revision", "1"]).expect_code(0);
}

#[test]
fn an_undo_works_after_holds_have_used_up_rbgs_revisions() {
    let mut dump = Recording::open("rbg-v0.8/group-image").dump("after.yaml");
    let undo = |dump: &Dump| waves(&dump.run(&["rollout", "undo", "rbg/demo", "--dry-run"]).expect_code(0).plan());
    let expected = undo(&dump);
    let is_of_group = |item: &Value| item["kind"] == "ControllerRevision" && item["data"]["spec"]["roles"].is_array();
    // Each write of a strategy leaves a revision, and five are kept.
    for (number, edit) in (3..).zip([Edit::Pause, Edit::Resume].iter().cycle().take(6)) {
        dump = dump.edited(GROUP, edit.clone());
        let newest = dump.items.iter().filter(|item| is_of_group(item)).max_by_key(|item| item["revision"].as_i64());
        let copy =
            merged(newest.unwrap(), &json!({"revision": number, "metadata": {"name": format!("demo-{number}")}}));
        dump.items.push(copy);
        dump.items.retain(|item| !is_of_group(item) || item["revision"].as_i64() > Some(number - 5));
    }
    assert!(!expected.is_empty());
    assert_eq!(undo(&dump), expected);
}

#[test]
fn a_stateless_removal_that_was_cut_between_its_writes_is_finished_once() {
    let mut dump = before("rbg-v0.8/group-stateless-image");
    let victim = dump.of_kind("RoleInstance").next().unwrap()["metadata"]["name"].as_str().unwrap().to_owned();
    let remove = [Request::Edit(Edit::Remove { instances: vec![victim.clone()], replicas: None })];
    let count = |dump: &Dump| field(dump, GROUP, "/roles/0/replicas").as_u64().unwrap();
    let had = count(&dump);
    dump.store(&dump.writes(GROUP, &remove).unwrap()[0]);
    let finished = dump.without("RoleInstance", &victim).changed(GROUP, &remove).unwrap();
    assert_eq!(count(&finished), had - 1);
    assert!(finished.writes(GROUP, &remove).unwrap().is_empty());
}

#[test]
fn a_restart_of_all_does_not_get_round_a_hold() {
    let held = Recording::open("kubeblocks-v1.2/pod-window-percent").dump("after.yaml");
    let refused = held.run(&["rollout", "restart", "its/db", "--dry-run"]).expect_code(3);
    assert!(refused.stderr.contains("get round a hold"), "{}", refused.stderr);
    held.run(&["rollout", "restart", "its/db", "--instance", "db-0", "--dry-run"]).expect_code(0);
}

#[test]
fn an_undo_of_one_role_shows_and_gates_what_it_releases_in_another() {
    let film = Film::open("rbg-dependent-scale-in");
    let refused =
        film.ask(&film.last(), &["rollout", "undo", "--role=a", "--dry-run", "--fail-on=delete"]).expect_code(3);
    assert!(waves(&refused.plan()).contains("delete svc-b-1"), "{refused:?}");
}

#[test]
fn a_fluid_undo_ends_its_canary_after_the_runtime_is_written() {
    let dump = Recording::open("fluid/runtime-worker-image-tag").dump("during.yaml");
    let held = dump.edited("CacheRuntime", Edit::Canary(1));
    let plan = held.run(&["rollout", "undo", "cacheruntime/demo", "--dry-run"]).expect_code(0).plan();
    let kinds: Vec<_> = plan["writes"].as_array().unwrap().iter().map(|write| &write["object"]["kind"]).collect();
    assert_eq!(kinds, ["CacheRuntime", "AdvancedStatefulSet"]);
}
