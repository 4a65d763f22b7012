//! KubeBlocks' Clusters and Components, in situations that no recording shows.

use serde_json::{Value, json};

use crate::kubeblocks::{dry, on, patched, plan, recorded, status, writes};
use crate::support::{Dump, Recording, codes, merged, volumes, waves};

/// One component, `main`, of three pods at version 1.0.0.
fn cluster() -> Dump {
    recorded("cluster-service-version", "before.yaml")
}

fn spec_of(dump: &Dump) -> &Value {
    &dump.of_kind("Cluster").next().unwrap()["spec"]
}

/// Plans a change to the first component.
fn with_main(dump: &Dump, change: &Value) -> Value {
    patched(dump, &json!({"componentSpecs": [merged(&spec_of(dump)["componentSpecs"][0], change)]}))
}

fn without_catalog(mut dump: Dump) -> Dump {
    dump.items.retain(|item| item["kind"] != "ComponentVersion" && item["kind"] != "ComponentDefinition");
    dump
}

#[test]
fn scaling_an_owned_set_writes_to_the_cluster() {
    let scale = ["scale", "its/db-main", "--replicas", "2", "--dry-run", "--allow", "volume-deletion"];
    let plan = on(&cluster(), &scale).plan();
    assert_eq!((waves(&plan).as_str(), writes(&plan)), ("delete db-main-2", vec!["patch Cluster db".to_owned()]));
    assert!(on(&cluster(), &[&scale[..], &["--direct"]].concat()).expect_code(3).stderr.contains("--allow revert"));
}

#[test]
fn several_components_need_one_to_be_named() {
    let dump = recorded("cluster-two-components", "before.yaml");
    assert!(dry(&dump, "scale", &["--replicas", "2"]).expect_code(2).stderr.contains("main, proxy"));
    assert_eq!(waves(&dry(&dump, "scale", &["--replicas", "2", "--component", "proxy"]).plan()), "delete db-proxy-2");
    assert_eq!(waves(&dry(&dump, "scale", &["--remove", "db-proxy-0"]).plan()), "delete db-proxy-0");
}

#[test]
fn a_patch_that_names_one_component_shows_the_loss_of_the_other() {
    let plan = with_main(&recorded("cluster-two-components", "before.yaml"), &json!({}));
    assert_eq!(waves(&plan), "delete db-proxy-0, delete db-proxy-1, delete db-proxy-2");
    assert_eq!(volumes(&plan).len(), 3);
}

#[test]
fn a_version_resolves_through_the_catalog_or_is_unknown() {
    let version = |dump: &Dump, version: Value| with_main(dump, &json!({"serviceVersion": version}));
    assert_eq!(version(&cluster(), json!("7.0.0"))["reason"]["code"], "no-such-version");
    assert_eq!(version(&without_catalog(cluster()), json!("2.0.0"))["reason"]["code"], "images-unknown");
    let latest = version(&cluster(), Value::Null);
    assert_eq!(waves(&latest), "restart db-main-2 | restart db-main-1 | restart db-main-0");
    assert_eq!(codes(&latest["warnings"]), ["latest-version", "version-change"]);
}

#[test]
fn a_field_that_is_not_modelled_is_unknown_and_hides_no_lost_volume() {
    let plan = with_main(&cluster(), &json!({"serviceRefs": [{"name": "etcd"}], "replicas": 2}));
    assert_eq!((&plan["outcome"], volumes(&plan)), (&json!("unknown"), vec!["deleted data-db-main-2".to_owned()]));
    assert!(plan["reason"]["message"].as_str().unwrap().contains("serviceRefs"));
    assert_eq!(with_main(&cluster(), &json!({"componentDef": "quorum"}))["outcome"], "unknown");
    assert_eq!(waves(&with_main(&cluster(), &json!({"componentDef": "pla"}))), "");
}

#[test]
fn a_start_with_a_new_template_updates_the_first_pod_again() {
    let plan = with_main(
        &recorded("cluster-stop", "after.yaml"),
        &json!({"stop": null, "env": [{"name": "A", "value": "b"}]}),
    );
    assert_eq!(waves(&plan), "create db-main-0 | create db-main-1 | create db-main-2 | recreate db-main-0");
    assert!(volumes(&plan).is_empty());
}

#[test]
fn a_change_must_arrive_at_every_level() {
    let finished = || recorded("cluster-service-version", "after.yaml");
    assert_eq!(status(&finished())["state"], "done");
    let unobserved = json!({"status": {"observedGeneration": 1}});
    let stale = json!({"metadata": {"annotations": {"kubeblocks.io/generation": "1"}}});
    let levels = [
        ("Cluster", "db", &unobserved),
        ("Component", "db-main", &stale),
        ("InstanceSet", "db-main", &stale),
        ("InstanceSet", "db-main", &unobserved),
    ];
    for (kind, name, patch) in levels {
        assert_eq!(status(&finished().patch(kind, name, patch))["state"], "progressing", "{kind} {patch}");
    }
}

#[test]
fn other_editors_of_the_cluster_are_named() {
    let labelled = json!({"metadata": {"labels": {"apps.kubeblocks.io/rollout-name": "blue"}}});
    let mut dump = cluster().patch("Cluster", "db", &labelled);
    for (name, phase) in [("grow", "Running"), ("old", "Succeed")] {
        let metadata = json!({"name": name, "namespace": dump.items[0]["metadata"]["namespace"]});
        let kind = json!({"apiVersion": "operations.kubeblocks.io/v1alpha1", "kind": "OpsRequest"});
        dump.items.push(merged(
            &kind,
            &json!({"metadata": metadata, "spec": {"clusterName": "db"}, "status": {"phase": phase}}),
        ));
    }
    assert_eq!(codes(&plan(&dump, &["--replicas", "4"])["warnings"]), ["ops-request-running", "rollout-running"]);
}

#[test]
fn an_owned_set_is_paused_by_a_window_on_the_cluster() {
    let plan = on(&recorded("cluster-window", "after.yaml"), &["pause", "its/db-main", "--dry-run"]).plan();
    assert_eq!((writes(&plan), &plan["reason"]["code"]), (vec!["patch Cluster db".to_owned()], &json!("paused")));
    on(&cluster(), &["pause", "its/db-main", "--direct", "--dry-run"]).expect_code(3);
}

#[test]
fn an_image_goes_to_the_set_after_the_window_and_never_past_a_canary() {
    let canary = ["--image", "db=db:9", "--canary", "1"];
    let plan = dry(&cluster(), "apply", &canary).plan();
    assert_eq!(writes(&plan), ["patch Cluster db", "patch InstanceSet db-main"]);
    assert_eq!((waves(&plan).as_str(), codes(&plan["warnings"])), ("restart db-main-2", vec!["image-on-set"]));
    dry(&recorded("cluster-max-unavailable", "after.yaml"), "apply", &canary).expect_code(3);
}

#[test]
fn one_shard_cannot_lose_an_instance_alone() {
    let dump = recorded("cluster-sharding-replicas", "before.yaml");
    let pod = dump.of_kind("Pod").next().unwrap()["metadata"]["name"].as_str().unwrap();
    dry(&dump, "scale", &["--remove", pod]).expect_code(3);
    let plan = dry(&dump, "scale", &["--replicas", "1"]).plan();
    assert_eq!((volumes(&plan).len(), codes(&plan["warnings"])[0]), (2, "all-shards"));
}

#[test]
fn a_plain_manifest_is_planned_with_or_without_its_definition() {
    let objects = Recording::open("kubeblocks-v1.2/cluster-service-version").read("scenario.yaml")["objects"].take();
    let dump = Dump { items: serde_json::from_value(objects).unwrap() };
    let upgrade = with_main(&dump, &json!({"serviceVersion": "2.0.0"}));
    assert_eq!(waves(&upgrade), "restart db-main-2 | restart db-main-1 | restart db-main-0");
    let alone = without_catalog(dump);
    assert_eq!((&plan(&alone, &[])["outcome"], &status(&alone)["state"]), (&json!("unchanged"), &json!("done")));
    let shrink = plan(&alone, &["--replicas", "2"]);
    assert_eq!(volumes(&shrink), ["deleted data-db-main-2"]);
    assert!(codes(&shrink["assumptions"]).contains(&"definition-assumed"));
}
