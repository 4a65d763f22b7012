//! The policies of adopt, its verdict on each member, and what it refuses.

use serde_json::{Value, json};

use crate::support::{Dump, File, Output, Recording, merged, run};

const FROM: [&str; 2] = ["--from", "statefulset/store"];
const UPSERT: [&str; 2] = ["--policy", "adopt-or-create"];

/// A StatefulSet with two pods and their claims.
fn store() -> Dump {
    Dump { items: serde_saphyr::from_multiple(include_str!("../../examples/store.yaml")).unwrap() }
}

/// As `kubectl delete --cascade=orphan` leaves it.
fn orphaned(mut dump: Dump, kind: &str) -> Dump {
    for item in dump.items.iter_mut().filter(|item| item["metadata"]["ownerReferences"][0]["kind"] == kind) {
        json_patch::merge(item, &json!({"metadata": {"ownerReferences": null}}));
    }
    dump.items.retain(|item| item["kind"] != kind);
    dump
}

/// The set was deleted without its dependents, and made again.
fn remade(recording: &str, kind: &str) -> (Dump, String) {
    let recording = Recording::open(recording);
    let dump = recording.dump("before.yaml");
    let set = merged(dump.of_kind(kind).next().unwrap(), &json!({"metadata": {"uid": "remade"}}));
    let mut dump = orphaned(dump, kind);
    dump.items.push(set);
    (dump, recording.target())
}

/// An InstanceSet like the StatefulSet, with a merge patch on its spec.
fn manifest(patch: &Value) -> File {
    let spec = merged(&store().object("StatefulSet", "store")["spec"], &json!({"serviceName": null}));
    File::json(
        &json!({"apiVersion": "workloads.kubeblocks.io/v1", "kind": "InstanceSet", "metadata": {"name": "store"}, "spec": merged(&spec, patch)}),
    )
}

fn container(patch: &Value) -> Value {
    let original = store().object("StatefulSet", "store")["spec"]["template"]["spec"]["containers"][0].clone();
    json!({"template": {"spec": {"containers": [merged(&original, patch)]}}})
}

fn command(name: &str, dump: &Dump, args: &[&[&str]]) -> Output {
    run(&[&[name, "--snapshot", &dump.write(), "--dry-run", "-o", "json"], &args.concat()[..]].concat())
}

fn adopt(dump: &Dump, args: &[&[&str]]) -> Output {
    command("adopt", dump, args)
}

/// Of the members that are no claims.
fn fates(plan: &Value) -> Vec<&str> {
    let members =
        plan["members"].as_array().unwrap().iter().filter(|member| member["object"]["kind"] != "PersistentVolumeClaim");
    members.map(|member| member["fate"].as_str().unwrap()).collect()
}

fn writes(plan: &Value) -> Vec<String> {
    let line =
        |write: &Value| format!("{} {}", write["verb"].as_str().unwrap(), write["object"]["kind"].as_str().unwrap());
    plan["writes"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn refused(output: Output, reason: &str) {
    let output = output.expect_code(3);
    assert!(output.stderr.contains(reason), "{output:#?}");
}

#[test]
fn adopt_derives_the_spec_and_retires_the_source_only_under_a_paused_set() {
    let plan = adopt(&store(), &[&["its/store"], &FROM]).expect_code(0).plan();
    assert_eq!((fates(&plan), &plan["outcome"], &plan["waves"]), (vec!["stays"; 2], &json!("complete"), &json!([])));
    let spec = &plan["manifest"]["spec"];
    assert_eq!((&spec["replicas"], &spec["volumeClaimTemplates"][0]["metadata"]["name"]), (&json!(2), &json!("data")));
    assert_eq!(spec["persistentVolumeClaimRetentionPolicy"], json!({"whenDeleted": "Retain", "whenScaled": "Retain"}));
    let (claim, pod) = ("patch PersistentVolumeClaim", "patch Pod");
    let first = ["create ConfigMap", "create InstanceSet", "patch StatefulSet", "delete StatefulSet"];
    assert_eq!(writes(&plan), [&first[..], &[claim, pod, claim, pod, "patch InstanceSet", "patch ConfigMap"]].concat());
}

#[test]
fn under_adopt_the_members_win_over_the_manifest_but_its_other_settings_stay() {
    let patch = merged(
        &container(&json!({"image": "postgres:18"})),
        &json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}),
    );
    let plan = adopt(&orphaned(store(), "StatefulSet"), &[&["-f", &manifest(&patch)]]).expect_code(0).plan();
    let spec = &plan["manifest"]["spec"];
    assert_eq!(
        (fates(&plan), &spec["template"]["spec"]["containers"][0]["image"]),
        (vec!["stays"; 2], &json!("postgres:17"))
    );
    assert_eq!(spec["persistentVolumeClaimRetentionPolicy"], json!({"whenDeleted": "Retain", "whenScaled": "Delete"}));
    assert!(spec["template"]["spec"]["nodeName"].is_null() && spec["template"]["spec"]["volumes"].is_null());
}

#[test]
fn a_missing_member_is_an_error_unless_it_may_be_created() {
    let (dump, three) = (orphaned(store(), "StatefulSet"), manifest(&json!({"replicas": 3})));
    for flags in [&[][..], &["--read-only"], &["--read-only", "--policy", "adopt-or-create"]] {
        assert!(adopt(&dump, &[&["-f", &three], flags]).expect_code(1).stderr.contains("store-2"));
    }
    adopt(&dump.clone().without("Pod", "store-0"), &[&["its/store"]]).expect_code(1);
    adopt(&dump, &[&["its/store", "-l", "app=none"]]).expect_code(1);
    adopt(&dump, &[&["its/store"], &FROM]).expect_code(1);
    adopt(&dump, &[&["its/store"], &UPSERT]).expect_code(2);

    let plan = adopt(&dump, &[&["-f", &three], &UPSERT]).expect_code(0).plan();
    let step = &plan["waves"][0]["steps"][0];
    assert_eq!(
        (fates(&plan), &step["instance"], &step["action"]),
        (vec!["stays"; 2], &json!("store-2"), &json!("create"))
    );
    assert!(plan["manifest"].is_null());
}

#[test]
fn under_adopt_or_create_the_spec_wins_in_both_modes() {
    let env = json!({"env": [{"name": "MODE", "value": "b"}]});
    for is_instance_mode in [false, true] {
        let plan = |change: &Value, settings: Value| {
            let spec = merged(&merged(&container(change), &settings), &json!({"enableInstanceAPI": is_instance_mode}));
            adopt(&store(), &[&["-f", &manifest(&spec), "--read-only"], &FROM, &UPSERT]).expect_code(0).plan()
        };
        assert_eq!(fates(&plan(&json!({}), json!({}))), ["stays"; 2]);
        assert_eq!(fates(&plan(&json!({"image": "postgres:18"}), json!({}))), ["restarted"; 2]);
        assert_eq!(fates(&plan(&env, json!({"instanceUpdateStrategy": {"type": "OnDelete"}}))), ["outdated"; 2]);
        let recreated = plan(&env, json!({}));
        assert_eq!((fates(&recreated), recreated["waves"].as_array().unwrap().len()), (vec!["recreated"; 2], 2));
        assert_eq!(recreated["members"][0]["differences"][0]["path"], "spec.containers[db].env[MODE]");
    }
    refused(
        adopt(&store(), &[&["-f", &manifest(&container(&env)), "--fail-on", "recreate"], &FROM, &UPSERT]),
        "--fail-on",
    );
}

#[test]
fn one_more_claim_template_recreates_or_blocks() {
    let mut claims = store().object("StatefulSet", "store")["spec"]["volumeClaimTemplates"].as_array().unwrap().clone();
    claims.push(merged(&claims[0], &json!({"metadata": {"name": "logs"}})));
    let with = |policy: &str, flags: &[&str]| {
        let spec = json!({"volumeClaimTemplates": claims, "podUpdatePolicy": policy});
        adopt(&store(), &[&["-f", &manifest(&spec)], &FROM, &UPSERT, flags])
    };
    let plan = with("PreferInPlace", &[]).expect_code(0).plan();
    assert_eq!(
        (fates(&plan), &plan["members"][0]["differences"][0]["path"]),
        (vec!["recreated"; 2], &json!("spec.volumes[logs]"))
    );
    assert_eq!(fates(&with("StrictInPlace", &["--read-only"]).expect_code(0).plan()), ["blocks"; 2]);
    refused(with("StrictInPlace", &[]), "--allow blocked");
}

#[test]
fn what_would_cost_a_member_is_refused() {
    let from_source = |dump: Dump| adopt(&dump, &[&["its/store"], &FROM]);
    let with = |kind: &str, name: &str, metadata: Value| store().patch(kind, name, &json!({"metadata": metadata}));
    let owner = |kind: &str| json!({"ownerReferences": [{"apiVersion": "v1", "kind": kind, "name": "x", "uid": "x", "controller": true}]});
    let going = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
    refused(adopt(&store(), &[&["its/other"], &FROM]), "has no place for pod/store-0");
    refused(
        adopt(&store(), &[&["-f", &manifest(&json!({"replicas": 1}))], &FROM, &UPSERT]),
        "has no place for pod/store-1",
    );
    refused(adopt(&store(), &[&["its/store"]]), "--from statefulset/store");
    refused(adopt(&store(), &[&["ris/store"], &FROM]), "claim templates");
    refused(from_source(with("Pod", "store-1", going.clone())), "pod/store-1 is being deleted");
    refused(from_source(with("PersistentVolumeClaim", "data-store-1", going.clone())), "is being deleted");
    refused(from_source(with("StatefulSet", "store", going)), "is being deleted");
    refused(from_source(with("PersistentVolumeClaim", "data-store-0", owner("Pod"))), "is deleted with it");
    refused(from_source(with("PersistentVolumeClaim", "data-store-0", owner("Backup"))), "controlled by backup/x");
    refused(from_source(with("StatefulSet", "store", owner("Operator"))), "would make it again");
    refused(
        from_source(with("StatefulSet", "store", json!({"labels": {"argocd.argoproj.io/instance": "shop"}}))),
        "Argo CD",
    );
    refused(
        from_source(with("Pod", "store-1", json!({"labels": {"controller-revision-hash": "old"}}))),
        "middle of a rollout",
    );
    refused(from_source(store().patch("StatefulSet", "store", &json!({"spec": {"replicas": 3}}))), "middle of scaling");

    let orphans = |patch: Value| orphaned(store(), "StatefulSet").patch("Pod", "store-1", &json!({"spec": patch}));
    refused(adopt(&orphans(json!({"hostPID": true})), &[&["its/store"]]), "no one spec");
    let elsewhere = orphans(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "old"}}]}));
    refused(adopt(&elsewhere, &[&["-f", &manifest(&json!({}))], &UPSERT]), "would start on an empty data-store-1");
}

#[test]
fn services_keep_their_pods_and_their_names() {
    let with_service = |name: &str, selector: Value| {
        let mut dump =
            store().patch("Pod", "store-0", &json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}}));
        dump.items.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "prod"}, "spec": {"selector": selector}}));
        adopt(&dump, &[&["its/store"], &FROM])
    };
    refused(with_service("sql", json!({"app.kubernetes.io/managed-by": "Helm"})), "would drop out of service/sql");
    let plan = with_service("store-headless", json!({"app": "store"})).expect_code(0).plan();
    assert_eq!(plan["manifest"]["spec"]["disableDefaultHeadlessService"], true);
}

#[test]
fn the_repair_that_get_offers_needs_no_flag() {
    let cases = [
        ("rbg-v0.8/stateful-image-default", "RoleInstanceSet"),
        ("rbg-v0.8/stateless-image-default", "RoleInstanceSet"),
        ("rbg-v0.6/stateful-image-default", "InstanceSet"),
        ("kubeblocks-v1.2/pod-image", "InstanceSet"),
        ("kubeblocks-v1.2/inst-image", "InstanceSet"),
    ];
    for (recording, kind) in cases {
        let (dump, target) = remade(recording, kind);
        let shown = run(&["get", &target, "--snapshot", &dump.write()]);
        assert!((shown.stdout + &shown.stderr).contains("kubectl instance adopt"), "{recording}");
        let plan = adopt(&dump, &[&[&target]]).expect_code(0).plan();
        assert!(fates(&plan).len() >= 3 && fates(&plan).iter().all(|fate| *fate == "stays"), "{recording}: {plan:#}");
        assert_eq!(plan["waves"], json!([]), "{recording}");

        let whole = adopt(&Recording::open(recording).dump("before.yaml"), &[&[&target]]).expect_code(0).plan();
        assert_eq!((&whole["outcome"], writes(&whole)), (&json!("unchanged"), vec![]), "{recording}");
    }
}

#[test]
fn instances_are_not_given_to_a_set_of_another_name() {
    let dump = orphaned(Recording::open("rbg-v0.8/stateful-image-default").dump("before.yaml"), "RoleInstanceSet");
    refused(adopt(&dump, &[&["ris/other", "--member", "rins/web-0"]]), "has no place for roleinstance/web-0");
    assert_eq!(adopt(&dump, &[&["ris/web"]]).expect_code(0).plan()["waves"], json!([]));
}

#[test]
fn a_pod_that_no_revision_of_its_rbg_instance_describes_is_refused() {
    for recording in ["rbg-v0.6/stateful-image-default", "rbg-v0.8/stateful-image-default"].map(Recording::open) {
        let mut dump = recording.dump("before.yaml");
        let name = dump.of_kind("Pod").next().unwrap()["metadata"]["name"].as_str().unwrap().to_owned();
        let foreign = json!({"metadata": {"ownerReferences": null, "labels": {"controller-revision-hash": "foreign"}}});
        dump = dump.patch("Pod", &name, &foreign);
        assert_eq!(fates(&adopt(&dump, &[&[&recording.target()]]).expect_code(0).plan()), ["stays"]);
        dump.object("Pod", &name)["spec"]["containers"][0]["image"] = json!("other:1");
        refused(adopt(&dump, &[&[&recording.target()]]), "outside any budget");
    }
}

#[test]
fn a_release_strips_every_member_before_the_set_goes_and_needs_a_set_without_owner() {
    let bare = Recording::open("kubeblocks-v1.2/pod-image");
    let plan = command("release", &bare.dump("before.yaml"), &[&[&bare.target()]]).expect_code(0).plan();
    let writes = writes(&plan);
    let deletion = writes.iter().position(|write| write == "delete InstanceSet").unwrap();
    assert_eq!(writes[..deletion].iter().filter(|write| *write == "patch Pod").count(), 3);
    refused(command("release", &bare.dump("before.yaml"), &[&[&bare.target(), "--to", "sts/db"]]), "no journal");
    refused(
        command("release", &Recording::open("kubeblocks-v1.2/inst-image").dump("before.yaml"), &[&["inst/db-0"]]),
        "would make it again",
    );
}

#[test]
fn pods_stay_in_their_disruption_budget_and_network_policy_and_keep_the_labels_that_they_read() {
    let managed = json!({"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}});
    let with = |api_version: &str, kind: &str, spec: Value| {
        let mut dump = store();
        for item in &mut dump.items {
            for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
                item.pointer_mut(labels)
                    .into_iter()
                    .for_each(|labels| json_patch::merge(labels, &managed["matchLabels"]));
            }
        }
        let metadata = json!({"name": "guard", "namespace": dump.items[0]["metadata"]["namespace"]});
        dump.items.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}));
        dump
    };
    let mut reading = store();
    let env = json!([{"name": "N", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['apps.kubernetes.io/pod-index']"}}}]);
    for item in &mut reading.items {
        for path in ["/spec/containers/0", "/spec/template/spec/containers/0"] {
            item.pointer_mut(path).into_iter().for_each(|container| container["env"] = env.clone());
        }
        if item["kind"] == "Pod" {
            item["metadata"]["labels"]["apps.kubernetes.io/pod-index"] = json!("0");
        }
    }
    for (dump, cause) in [
        (with("policy/v1", "PodDisruptionBudget", json!({"selector": managed})), "poddisruptionbudget/guard"),
        (with("networking.k8s.io/v1", "NetworkPolicy", json!({"podSelector": managed})), "networkpolicy/guard"),
        (
            with("networking.k8s.io/v1", "NetworkPolicy", json!({"ingress": [{"from": [{"podSelector": managed}]}]})),
            "guard",
        ),
        (reading, "pod-index"),
    ] {
        let refused = command("adopt", &dump, &[&["its/store"], &FROM]).expect_code(3);
        assert!(refused.stderr.contains(cause), "{}", refused.stderr);
    }
}
