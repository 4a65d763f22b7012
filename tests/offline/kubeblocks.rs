//! KubeBlocks' sets and Instances, in situations that no recording shows.

use serde_json::{Value, json};

use crate::support::{Dump, File, Output, Recording, codes, merged, run, volumes, waves};

const IMAGE: [&str; 2] = ["--image", "db=registry.example/acme/db:2"];

pub fn recorded(name: &str, file: &str) -> Dump {
    Recording::open(&format!("kubeblocks-v1.2/{name}")).dump(file)
}

pub fn on(dump: &Dump, words: &[&str]) -> Output {
    let namespace = dump.items[0]["metadata"]["namespace"].as_str().unwrap_or("default");
    run(&[words, &["--snapshot", &dump.write(), "-n", namespace, "-o", "json"]].concat())
}

pub fn plan(dump: &Dump, words: &[&str]) -> Value {
    on(dump, &[&["plan", "db"], words].concat()).expect_code(0).plan()
}

pub fn patched(dump: &Dump, spec: &Value) -> Value {
    plan(dump, &["--patch", &json!({"spec": spec}).to_string()])
}

/// A writing command on `db`, as a dry run that may delete volumes.
pub fn dry(dump: &Dump, verb: &str, words: &[&str]) -> Output {
    let verb: Vec<_> = verb.split(' ').collect();
    on(dump, &[&verb[..], &["db", "--dry-run", "--allow", "volume-deletion"], words].concat())
}

pub fn status(dump: &Dump) -> Value {
    on(dump, &["rollout", "status", "db", "--watch=false"]).json()
}

/// Such as `patch InstanceSet db`.
pub fn writes(plan: &Value) -> Vec<String> {
    let line = |write: &Value| {
        [&write["verb"], &write["object"]["kind"], &write["object"]["name"]].map(|it| it.as_str().unwrap()).join(" ")
    };
    plan["writes"].as_array().unwrap().iter().map(line).collect()
}

/// Four pods with a claim each, as a plain manifest.
fn manifest(spec: &Value) -> Dump {
    let scenario = Recording::open("kubeblocks-v1.2/pod-offline-middle").read("scenario.yaml");
    Dump { items: vec![merged(&scenario["objects"][0], &json!({"spec": spec}))] }
}

fn with_container(container: &Value) -> Value {
    let first = &manifest(&json!({})).items[0]["spec"]["template"]["spec"]["containers"][0];
    json!({"template": {"spec": {"containers": [merged(first, container)]}}})
}

#[test]
fn a_plain_manifest_stands_for_a_finished_rollout() {
    for mode in [false, true] {
        let dump = manifest(&json!({"replicas": 2, "enableInstanceAPI": mode}));
        assert_eq!(plan(&dump, &[])["outcome"], "unchanged");
        assert_eq!(waves(&plan(&dump, &IMAGE)), "restart db-1 | restart db-0");
        assert_eq!(volumes(&plan(&dump, &["--replicas", "1"])), ["deleted data-db-1"]);
        assert_eq!(status(&dump)["state"], "done");
    }
}

#[test]
fn a_creation_makes_pods_and_claims_in_order() {
    let new = File::json(&manifest(&json!({"replicas": 2})).items[0]);
    let other = manifest(&json!({})).patch("InstanceSet", "db", &json!({"metadata": {"name": "other"}}));
    let plan = on(&other, &["plan", "-f", &new]).plan();
    assert_eq!(waves(&plan), "create db-0 | create db-1");
    assert_eq!(volumes(&plan), ["created data-db-0", "created data-db-1"]);
}

#[test]
fn a_dump_without_claims_or_pods_still_shows_the_lost_volume() {
    let mut dump = recorded("pod-offline-middle", "before.yaml");
    for kind in ["PersistentVolumeClaim", "Pod"] {
        dump.items.retain(|item| item["kind"] != kind);
        assert_eq!(volumes(&plan(&dump, &["--replicas", "3"])), ["deleted data-db-3"]);
    }
    assert_eq!(status(&dump)["state"], "progressing");
}

#[test]
fn the_version_comes_from_the_flag_the_operator_or_the_objects() {
    let controller = |dump: &Dump, words: &[&str]| plan(dump, words)["sets"][0]["controller"].clone();
    for line in ["1.0", "1.1", "1.2"] {
        let dump = Recording::open(&format!("kubeblocks-v{line}/pod-image")).dump("before.yaml");
        assert_eq!(controller(&dump, &[]), format!("kubeblocks@{line}"));
        assert_eq!(codes(&plan(&dump, &[])["assumptions"])[0], "version-detected");
    }
    let old = json!({"metadata": {"labels": {"app.kubernetes.io/version": "1.1.0"}}});
    let dump = recorded("pod-resize-gate", "before.yaml").patch("Deployment", "kubeblocks", &old);
    assert_eq!(controller(&dump, &[]), "kubeblocks@1.1");
    assert_eq!(controller(&dump, &["--controller", "kubeblocks@1.2"]), "kubeblocks@1.2");
    assert_eq!(codes(&plan(&manifest(&json!({})), &[])["assumptions"]), ["version-assumed"]);
}

#[test]
fn release_0_9_is_not_supported() {
    let dump =
        manifest(&json!({})).patch("InstanceSet", "db", &json!({"apiVersion": "workloads.kubeblocks.io/v1alpha1"}));
    assert!(on(&dump, &["plan", "db"]).expect_code(1).stderr.contains("not supported"));
}

#[test]
fn the_gates_decide_what_new_resources_do() {
    let more = json!({"spec": with_container(&json!({"resources": {"limits": {"cpu": "2"}}}))}).to_string();
    let (unseen, running) = (manifest(&json!({"replicas": 1})), recorded("pod-resize-gate", "before.yaml"));
    let assumed = plan(&unseen, &["--patch", &more]);
    assert_eq!((waves(&assumed).as_str(), codes(&assumed["assumptions"])[1]), ("recreate db-0", "feature-gate"));
    assert_eq!(waves(&plan(&running, &["--patch", &more])), "resize db-2, resize db-1, resize db-0");
    let ignored = plan(&running, &["--patch", &more, "--assume", "IGNORE_POD_VERTICAL_SCALING=true"]);
    assert_eq!((&ignored["outcome"], ignored["ignored"].as_array().unwrap().len()), (&json!("ignored"), 1));
}

#[test]
fn the_window_of_1_0_depends_on_the_patch_release() {
    let dump = manifest(&json!({"instanceUpdateStrategy": {"rollingUpdate": {"replicas": "30%"}}}));
    let updated = |version: &str| {
        plan(&dump, &[&IMAGE[..], &["--controller", version]].concat())["waves"].as_array().unwrap().len()
    };
    assert_eq!(["kubeblocks@1.0.2", "kubeblocks@1.0.3", "kubeblocks@1.1"].map(updated), [4, 2, 1]);
}

#[test]
fn an_empty_block_is_a_new_revision() {
    let plan = patched(&manifest(&json!({"replicas": 1})), &json!({"template": {"spec": {"securityContext": {}}}}));
    assert_eq!(waves(&plan), "recreate db-0");
}

#[test]
fn a_new_registry_lands_with_the_next_write_and_past_the_budget() {
    let plan = patched(
        &recorded("pod-image-registry-only", "after.yaml"),
        &json!({"template": {"metadata": {"labels": {"a": "b"}}}}),
    );
    assert_eq!(waves(&plan), "restart db-2, restart db-1, restart db-0");
    assert!(codes(&plan["warnings"]).contains(&"budget-bypassed"));
}

#[test]
fn a_limit_without_its_request_never_converges() {
    let plan = patched(
        &manifest(&json!({})),
        &with_container(&json!({"resources": {"requests": {"memory": null, "cpu": "50m"}}})),
    );
    assert_eq!((waves(&plan).as_str(), &plan["reason"]["code"]), ("recreate db-3", &json!("never-converges")));
}

#[test]
fn an_injected_container_uses_up_the_budget() {
    let mut dump = recorded("pod-image", "before.yaml");
    for name in ["db-0", "db-1", "db-2"] {
        dump.object("Pod", name)["spec"]["containers"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "mesh", "image": "mesh:1"}));
    }
    assert_eq!(status(&dump)["state"], "done");
    let plan = plan(&dump, &IMAGE);
    assert_eq!((waves(&plan).as_str(), &plan["reason"]["code"]), ("restart db-2", &json!("never-converges")));
}

#[test]
fn steps_carry_roles_and_warn_of_leader_and_quorum() {
    let dump = recorded("pod-roles-serial", "before.yaml");
    let switchover = json!({"lifecycleActions": {"switchover": {"exec": {"command": ["true"]}}}});
    let serial = plan(&dump.clone().patch("InstanceSet", "db", &json!({"spec": switchover})), &IMAGE);
    let last = &serial["waves"][4]["steps"][0];
    assert_eq!((&last["role"], &last["switchover"], &last["certain"]), (&json!("leader"), &json!(true), &json!(false)));
    assert!(codes(&serial["warnings"]).is_empty());
    let parallel = dump.clone().patch("InstanceSet", "db", &json!({"spec": {"memberUpdateStrategy": "Parallel"}}));
    assert!(codes(&plan(&parallel, &IMAGE)["warnings"]).contains(&"quorum-lost"));
    assert!(codes(&plan(&dump, &["--replicas", "3"])["warnings"]).contains(&"leader-removed"));
}

#[test]
fn a_good_template_after_a_bad_one_names_the_pod_in_the_way() {
    let dump = recorded("pod-unready-default-budget", "after.yaml");
    let plan = plan(&dump, &["--image", "db=registry.example/acme/db:3"]);
    assert_eq!((&plan["outcome"], waves(&plan).as_str()), (&json!("blocked"), ""));
    assert!(plan["reason"]["message"].as_str().unwrap().starts_with("db-0 is not ready"));
    assert!(plan["reason"]["hint"].as_str().unwrap().ends_with("--instance db-0"));
}

#[test]
fn work_after_an_operator_upgrade_shows_in_a_bare_plan() {
    let rehashed = json!({"status": {"updateRevisions": {"db-0": "new", "db-1": "new", "db-2": "new"}}});
    let dump = recorded("pod-image", "before.yaml").patch("InstanceSet", "db", &rehashed);
    assert_eq!(waves(&plan(&dump, &[])), "recreate db-2 | recreate db-1 | recreate db-0");
}

#[test]
fn a_compressed_revision_map_reads_like_a_plain_one() {
    use base64::Engine;
    let mut dump = recorded("pod-window-widen-mid-rollout", "before.yaml");
    let open = json!({"instanceUpdateStrategy": null});
    let plain = patched(&dump, &open);
    let map = &mut dump.object("InstanceSet", "db")["status"]["updateRevisions"];
    let frame =
        ruzstd::encoding::compress_to_vec(map.to_string().as_bytes(), ruzstd::encoding::CompressionLevel::Fastest);
    *map = json!({"zstd": base64::engine::general_purpose::STANDARD.encode(frame)});
    assert_eq!(patched(&dump, &open), plain);
    assert_eq!(waves(&plain), "recreate db-2 | recreate db-1 | recreate db-0");
}

#[test]
fn a_revert_in_the_middle_of_a_rollout_spares_the_old_pods() {
    let dump = recorded("pod-window-widen-mid-rollout", "before.yaml");
    let plan = patched(&dump, &merged(&with_container(&json!({})), &json!({"instanceUpdateStrategy": null})));
    assert_eq!(waves(&plan), "recreate db-4 | recreate db-3");
    assert!(codes(&plan["assumptions"]).contains(&"revision-guessed"));
}

#[test]
fn an_instance_goes_offline_and_comes_back_by_name() {
    let removal = dry(&recorded("pod-offline-middle", "before.yaml"), "scale", &["--remove", "db-1"]).plan();
    assert_eq!((waves(&removal).as_str(), volumes(&removal)), ("delete db-1", vec!["deleted data-db-1".to_owned()]));
    let offline = recorded("pod-offline-middle", "after.yaml");
    assert!(writes(&dry(&offline, "scale", &["--remove", "db-1"]).plan()).is_empty());
    let back = patched(&offline, &json!({"replicas": 4, "offlineInstances": null}));
    assert_eq!((waves(&back).as_str(), volumes(&back)), ("create db-1", vec!["created data-db-1".to_owned()]));
    let kept = plan(&recorded("pod-retain-with-scale-in", "after.yaml"), &["--replicas", "4"]);
    assert_eq!((volumes(&kept).len(), codes(&kept["warnings"])), (0, vec!["volume-reused"]));
}

#[test]
fn removing_a_named_templates_instance_lowers_that_template() {
    let dump = recorded("pod-templates-update-order", "before.yaml");
    assert_eq!(waves(&dry(&dump, "scale", &["--remove", "db-a-0"]).plan()), "delete db-a-0");
    assert!(dry(&dump, "scale", &["--remove", "db-7"]).expect_code(1).stderr.contains("db-a-0"));
}

#[test]
fn a_retention_policy_that_comes_too_late_is_a_warning() {
    let spec = json!({"replicas": 3, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}});
    let plan = patched(&recorded("inst-retain-with-scale-in", "before.yaml"), &spec);
    assert_eq!(volumes(&plan), ["deleted data-db-3"]);
    assert_eq!(codes(&plan["warnings"]), ["retention-not-delivered"]);
}

#[test]
fn a_spec_that_no_pod_shows_is_not_done_until_the_instances_have_it() {
    let retain = json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}});
    let observed = json!({"metadata": {"generation": 2}, "spec": retain, "status": {"observedGeneration": 2}});
    let dump = recorded("inst-retain-with-scale-in", "before.yaml").patch("InstanceSet", "db", &observed);
    assert_eq!(status(&dump)["reason"]["code"], "not-arrived");
}

#[test]
fn status_waits_for_what_counters_hide() {
    let finished = || recorded("pod-image", "after.yaml");
    assert_eq!(status(&finished())["state"], "done");
    let unobserved = finished().patch("InstanceSet", "db", &json!({"status": null}));
    assert_eq!(status(&unobserved)["reason"]["code"], "unobserved");
    let orphan = finished().patch("Pod", "db-1", &json!({"metadata": {"ownerReferences": null}}));
    assert_eq!(status(&orphan)["reason"]["code"], "unowned-members");
    let leaving = recorded("pod-offline-middle", "during.yaml");
    assert_eq!(status(&leaving)["reason"]["code"], "terminating");
    assert_eq!(status(&recorded("pod-on-delete", "after.yaml"))["reason"]["code"], "on-delete");
}

#[test]
fn a_foreign_pod_with_a_wanted_name_blocks_a_scale_out() {
    let foreign = json!({"metadata": {"name": "db-3", "labels": null, "ownerReferences": null}});
    let mut dump = recorded("pod-image", "before.yaml");
    let pod = merged(dump.object("Pod", "db-0"), &foreign);
    dump.items.push(pod);
    assert_eq!(plan(&dump, &["--replicas", "5"])["reason"]["code"], "name-taken");
}

#[test]
fn a_canary_is_a_window_and_is_refused_on_1_0_2() {
    let canary = [&IMAGE[..], &["--canary", "1"]].concat();
    let plan = dry(&recorded("inst-image", "before.yaml"), "apply", &canary).plan();
    assert_eq!((waves(&plan).as_str(), &plan["outcome"]), ("restart db-2", &json!("held")));
    dry(&Recording::open("kubeblocks-v1.0/pod-image").dump("before.yaml"), "apply", &canary).expect_code(3);
    let promoted = dry(&recorded("pod-window-percent", "after.yaml"), "rollout promote", &[]).plan();
    assert_eq!(waves(&promoted), "restart db-1 | restart db-0");
}

#[test]
fn a_pause_says_what_it_stops_and_forbids_a_restart() {
    let pause = dry(&recorded("pod-image", "before.yaml"), "pause", &[]).plan();
    assert_eq!(codes(&pause["warnings"]), ["pause-limits"]);
    let paused = recorded("pod-paused-change", "after.yaml");
    assert!(dry(&paused, "rollout restart", &[]).expect_code(3).stderr.contains("would not come back"));
    assert!(waves(&dry(&paused, "resume", &[]).plan()).starts_with("create db-3 | restart db-2"));
}

#[test]
fn a_restart_deletes_pods_and_never_an_instance() {
    let plan = dry(&recorded("inst-roles-serial", "before.yaml"), "rollout restart", &[]).plan();
    assert_eq!(waves(&plan), "recreate db-1 | recreate db-4 | recreate db-2 | recreate db-0 | recreate db-3");
    assert!(writes(&plan).iter().all(|write| write.starts_with("delete Pod") || write == "patch InstanceSet db"));
}

#[test]
fn an_undo_needs_a_record() {
    let output = dry(&recorded("pod-image", "after.yaml"), "rollout undo", &[]).expect_code(1);
    assert!(output.stderr.contains("keeps no history"), "{output:?}");
}

#[test]
fn an_instance_that_never_receives_the_revert_is_patched_directly() {
    let dump = recorded("inst-pending-revert", "after.yaml");
    let reason = &status(&dump)["reason"];
    assert_eq!(reason["code"], "stranded");
    assert!(reason["hint"].as_str().unwrap().ends_with("--to-revision 1"));
    assert_eq!(writes(&dry(&dump, "rollout undo", &["--to-revision", "1"]).plan()), ["patch Instance db-2"]);
}

#[test]
fn a_broken_pod_is_deleted_in_pod_mode() {
    let plan =
        dry(&recorded("pod-unready-default-budget", "after.yaml"), "rollout undo", &["--to-revision", "1"]).plan();
    assert_eq!(writes(&plan), ["delete Pod db-0"]);
    assert_eq!(waves(&plan), "recreate db-0 | restart db-2 | restart db-1");
}

#[test]
fn an_edit_of_an_owned_instance_is_a_revert() {
    let plan = on(&recorded("inst-image", "before.yaml"), &[&["plan", "inst/db-1"], &IMAGE[..]].concat()).plan();
    assert_eq!(waves(&plan), "restart db-1");
    assert!(codes(&plan["warnings"]).contains(&"revert"));
}

#[test]
fn a_malformed_field_is_an_error_that_names_it() {
    let cases =
        [("offlineInstances", json!("db-1")), ("replicas", json!(-1)), ("ordinals", json!({"discrete": ["a"]}))];
    for (field, value) in cases {
        let patch = json!({"spec": {field: value}}).to_string();
        let output = on(&manifest(&json!({})), &["plan", "db", "--patch", &patch]).expect_code(1);
        assert!(output.stderr.contains(&format!("spec.{field}")), "{output:?}");
    }
}

#[test]
fn leaving_out_a_default_that_only_later_releases_have_writes_nothing() {
    let dump = recorded("pod-roles-serial", "before.yaml");
    let set = dump.of_kind("InstanceSet").next().unwrap();
    let mut roles = set["spec"]["roles"].clone();
    for role in roles.as_array_mut().unwrap() {
        assert_eq!(role.as_object_mut().unwrap().remove("isExclusive"), Some(json!(false)));
    }
    assert_eq!(writes(&patched(&dump, &json!({"roles": roles}))), [""; 0]);
    roles[0]["isExclusive"] = json!(true);
    assert_eq!(writes(&patched(&dump, &json!({"roles": roles}))), ["patch InstanceSet db"]);
}
