//! Plans for RBG, in situations that no recording shows.

use serde_json::{Value, json};

use crate::rbg_support::{PATTERN, group, manifests, on, plan, plan_file, plan_roles, pod, recorded, role};
use crate::support::{Dump, codes, merged, waves};

fn plain(name: &str, replicas: usize) -> Value {
    role(name, replicas, &json!({}))
}

/// A live group whose role `engine` has three instances.
fn live() -> Dump {
    recorded("0.8/group-image", "before")
}

fn with_strategy(role: &Value, strategy: &Value) -> Value {
    merged(role, &json!({"rolloutStrategy": {"rollingUpdate": strategy}}))
}

fn message(plan: &Value) -> &str {
    plan["reason"]["message"].as_str().unwrap()
}

#[test]
fn no_update_type_keeps_resources_or_env_from_recreating() {
    let changes = [
        (json!({"resources": {"requests": {"cpu": "2"}}}), "resources.requests.cpu"),
        (json!({"env": [{"name": "MODE", "value": "b"}]}), "env[MODE]"),
    ];
    for ((container, field), update_type) in changes.iter().zip(["InPlaceOnly", "InPlaceIfPossible"]) {
        let plan = plan_roles(&live(), &[with_strategy(&role("engine", 3, container), &json!({"type": update_type}))]);
        assert_eq!(waves(&plan), "recreate demo-engine-2 | recreate demo-engine-1 | recreate demo-engine-0");
        let cause = format!("standalonePattern.template.spec.containers[main].{field}");
        assert_eq!(plan["waves"][0]["steps"][0]["causes"], json!([{"path": cause}]));
        assert!(codes(&plan["warnings"]).contains(&"not-in-place"));
    }
}

#[test]
fn roles_that_change_together_add_up_their_loss() {
    let sized = json!({"resources": {"limits": {"cpu": "2", "memory": "1Gi", "nvidia.com/gpu": 4}}});
    let dump = manifests([group(&[role("prefill", 2, &sized), role("decode", 1, &sized)])]);
    let plan = plan(&dump, &["demo", "--image", "main=app:2"]);
    assert_eq!(plan["impact"]["peakDown"], json!({"cpuMillis": 4000, "memoryBytes": 2_u64 << 30, "gpus": 8}));
    assert_eq!(plan["impact"]["lowestReady"], 1);
    assert_eq!(codes(&plan["warnings"]), ["outage", "roll-together"]);
}

#[test]
fn a_renamed_role_goes_at_once_and_reordered_roles_stay() {
    let renamed = plan_roles(&live(), &[plain("other", 1)]);
    assert_eq!(renamed["waves"].as_array().unwrap().len(), 1);
    assert_eq!(waves(&renamed).matches("delete demo-engine-").count(), 3);
    assert!(codes(&renamed["warnings"]).contains(&"role-removed"));
    let reordered = plan_roles(&recorded("0.8/group-scale", "before"), &[plain("decode", 4), plain("prefill", 3)]);
    assert_eq!(reordered["outcome"], "unchanged");
}

#[test]
fn a_change_in_the_leaders_patch_keeps_the_workers() {
    let patch = json!({"spec": {"containers": [{"name": "main", "env": [{"name": "MODE", "value": "b"}]}]}});
    let pattern = json!({"size": 3, "template": pod(&json!({})), "leaderTemplatePatch": patch});
    let engine = json!({"name": "engine", "replicas": 3, "leaderWorkerPattern": pattern});
    let plan = plan_roles(&recorded("0.8/group-leader-worker-image", "before"), &[engine]);
    let step = &plan["waves"][0]["steps"][0];
    assert_eq!(step["pods"], json!([{"name": "demo-engine-2-0", "action": "recreate"}]));
    assert_eq!(step["causes"][0]["path"], "leaderWorkerPattern.leaderTemplatePatch.spec.containers[main].env[MODE]");
}

#[test]
fn spelling_out_a_pod_default_rolls_unless_the_role_is_a_stateful_set() {
    for container in [json!({"imagePullPolicy": "IfNotPresent"}), json!({"securityContext": {}})] {
        assert!(waves(&plan_roles(&live(), &[role("engine", 3, &container)])).starts_with("recreate demo-engine-2"));
    }
    let native = json!({"annotations": {"rbg.workloads.x-k8s.io/role-workload-type": "apps/v1/StatefulSet"}});
    let dump = manifests([group(&[merged(&plain("engine", 2), &native)])]);
    let spelt = merged(&role("engine", 2, &json!({"imagePullPolicy": "IfNotPresent"})), &native);
    assert_eq!(plan_roles(&dump, &[spelt])["waves"], json!([]));
    let plan = plan(&dump, &["demo", "--image", "main=app:2"]);
    assert_eq!(waves(&plan), "recreate demo-engine-1 | recreate demo-engine-0");
}

#[test]
fn a_manifest_with_fewer_replicas_or_none_shows_the_scale_in() {
    let applied = |role: Value| plan_file(&live(), &group(&[role]));
    assert_eq!(waves(&applied(plain("engine", 2))), "delete demo-engine-2");
    let omitted = applied(merged(&plain("engine", 2), &json!({"replicas": null})));
    assert_eq!(waves(&omitted).matches("delete").count(), 2);
}

#[test]
fn a_rule_whose_partition_covers_every_replica_is_named() {
    let rule =
        json!({"name": "pd", "roles": ["prefill", "decode"], "strategy": {"rollingUpdate": {"partition": "100%"}}});
    let dump = recorded("0.8/group-coordination-partition", "before");
    let dump = dump.patch("CoordinatedPolicy", "demo", &json!({"spec": {"policies": [rule]}}));
    let plan = plan(&dump, &["rbg/demo", "--image", "main=app:2"]);
    assert_eq!((&plan["outcome"], &plan["waves"]), (&json!("held"), &json!([])));
    assert_eq!(message(&plan), "the partition of rule pd lets 0 of 6 instances of prefill update");
}

#[test]
fn a_skew_over_stateful_sets_may_replace_a_pod_twice() {
    let recording = crate::support::Recording::open("rbg-v0.6/group-sts-coordination-skew");
    let plan = recording.dump("before.yaml").run(&["plan", "-f", &recording.path("desired.yaml")]).plan();
    assert_eq!(plan["outcome"], "complete");
    assert!(plan["warnings"].to_string().contains("skew-race") && !plan.to_string().contains(r#""certain":true"#));
}

#[test]
fn a_good_template_after_a_bad_one_stalls_an_ordered_set() {
    let plan = plan(&recorded("0.6/stateful-fix-forward-ordered", "before"), &["web", "--image", "main=app:3"]);
    assert_eq!(plan["reason"]["code"], "ordered-unready");
    assert!(message(&plan).starts_with("web-2 is not ready"));
    assert!(plan["reason"]["hint"].as_str().unwrap().contains("kubectl delete instances.workloads.x-k8s.io/web-2"));
}

#[test]
fn an_unready_instance_is_freed_by_a_timer_that_may_not_fire() {
    let plan = plan(&recorded("0.8/stateful-fix-forward", "before"), &["web", "--image", "main=app:3"]);
    assert!(codes(&plan["warnings"]).contains(&"unreadiness-timer"));
}

#[test]
fn a_bare_plan_shows_the_rest_of_a_rollout() {
    let plan = plan(&recorded("0.8/group-image", "during"), &["rbg/demo"]);
    assert_eq!(waves(&plan), "restart demo-engine-1 | restart demo-engine-0");
    assert_eq!(plan["sets"][0]["changes"], json!([]));
}

#[test]
fn an_upgrade_of_the_operator_rolls_a_set_that_recreates() {
    let mut dump = live();
    let old_policy = json!({"spec": {"roleInstanceTemplate": {"restartPolicyConfig": null, "restartPolicy": "None"}}});
    dump = dump.patch("RoleInstanceSet", "demo-engine", &old_policy);
    dump.object("RoleBasedGroup", "demo")["spec"]["roles"][0]["rolloutStrategy"] =
        json!({"rollingUpdate": {"type": "RecreatePod"}});
    assert_eq!(plan(&dump, &["rbg/demo"])["sets"][0]["controller"], "rbg@0.7");
    assert_eq!(waves(&plan(&dump, &["rbg/demo", "--controller", "rbg@0.8"])).matches("recreate").count(), 3);
}

#[test]
fn the_release_comes_from_the_flag_the_objects_the_schema_or_an_assumption() {
    let told = |dump: &Dump, words: &[&str]| {
        let plan = plan(dump, words);
        (plan["sets"][0]["controller"].as_str().unwrap().to_owned(), codes(&plan["assumptions"]).join(" "))
    };
    let mut bare = recorded("0.8/stateful-type-recreate", "before");
    assert_eq!(told(&live(), &["rbg/demo"]), ("rbg@0.8".into(), String::new()));
    assert_eq!(told(&bare, &["web"]), ("rbg@0.8".into(), "version-assumed".into()));
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": {"restartPolicy": {}}}}}});
    bare.items.push(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "roleinstances.workloads.x-k8s.io"},
        "spec": {"versions": [{"name": "v1alpha2", "schema": schema}]},
    }));
    assert_eq!(told(&bare, &["web"]), ("rbg@0.7".into(), String::new()));
    assert!(waves(&plan(&bare, &["web", "--image", "main=app:2"])).starts_with("restart"));
    assert_eq!(plan(&bare, &["web", "--controller", "rbg@0.6"])["reason"]["code"], "version-mismatch");
}

#[test]
fn a_new_group_is_created_in_the_order_of_its_dependencies() {
    let router = merged(&plain("router", 1), &json!({"dependencies": ["worker"]}));
    let new = merged(&group(&[router, plain("worker", 1)]), &json!({"metadata": {"name": "new"}}));
    assert_eq!(waves(&plan_file(&live(), &new)), "create new-worker-0 | create new-router-0");
}

#[test]
fn a_group_that_the_controller_refuses_is_rejected() {
    let needing = |name, other| merged(&plain(name, 1), &json!({"dependencies": [other]}));
    let shared = |reference: Value| json!({"name": "engine", "standalonePattern": {"templateRef": reference}});
    let cases = [
        (vec![needing("a", "b"), needing("b", "a")], "form a cycle"),
        (vec![needing("a", "gone")], "depends on \"gone\""),
        (vec![plain("a", 1), plain("a", 2)], "needs a name of its own"),
        (vec![shared(json!({"name": "base", "patch": {}}))], "not in roleTemplates"),
        (vec![with_strategy(&plain("engine", 4), &json!({"maxUnavailable": 0}))], "both come to 0"),
    ];
    for (roles, expected) in cases {
        let plan = plan_roles(&live(), &roles);
        assert_eq!((&plan["outcome"], &plan["waves"]), (&json!("rejected"), &json!([])));
        assert!(message(&plan).contains(expected), "{}", message(&plan));
    }
    let unpatched = plan_roles(&recorded("0.8/group-template-ref", "before"), &[shared(json!({"name": "base"}))]);
    assert!(message(&unpatched).contains("has no standalonePattern.templateRef.patch"));
}

#[test]
fn a_role_of_another_kind_is_unknown_and_the_others_are_planned() {
    let kind = "apps.kruise.io/v1alpha1/CloneSet";
    let other = json!({"annotations": {"rbg.workloads.x-k8s.io/role-workload-type": kind}});
    let dump = manifests([group(&[merged(&plain("router", 1), &other), plain("engine", 1)])]);
    let plan = plan(&dump, &["demo", "--image", "main=app:2"]);
    assert_eq!([&plan["sets"][0]["outcome"], &plan["sets"][1]["outcome"]], ["unknown", "complete"]);
    assert_eq!(waves(&plan), "restart demo-engine-0");
}

#[test]
fn a_set_of_groups_changes_all_at_once() {
    let spec = json!({"roles": null, "replicas": 2, "groupTemplate": {"spec": {"roles": [plain("a", 1)]}}});
    let dump = manifests([merged(&group(&[]), &json!({"kind": "RoleBasedGroupSet", "spec": spec}))]);
    assert_eq!(waves(&plan(&dump, &["demo", "--image", "main=app:2"])), "restart demo-0-a-0, restart demo-1-a-0");
    assert_eq!(waves(&plan(&dump, &["demo", "--replicas", "1"])), "delete demo-1-a-0");
    assert_eq!(
        waves(&plan(&dump, &["demo", "--role", "a", "--replicas", "2"])),
        "create demo-0-a-1, create demo-1-a-1"
    );
}

#[test]
fn a_set_or_group_saved_without_its_members_is_taken_as_healthy() {
    for (kind, target) in [("RoleBasedGroup", "rbg/demo"), ("RoleInstanceSet", "ris/demo-engine")] {
        let plan = plan(&manifests(live().of_kind(kind).cloned()), &[target, "--replicas", "2"]);
        assert_eq!(waves(&plan), "delete demo-engine-2");
        assert!(codes(&plan["assumptions"]).contains(&"members-assumed"));
    }
}

#[test]
fn without_revisions_the_instances_specs_stand_in() {
    let mut dump = recorded("0.8/stateful-partition-lower", "before");
    dump.items.retain(|item| item["kind"] != "ControllerRevision");
    let plan = plan(&dump, &["web", "--patch", r#"{"spec":{"updateStrategy":{"partition":2}}}"#]);
    assert_eq!(waves(&plan), "restart web-2");
    assert!(codes(&plan["assumptions"]).contains(&"revision-guessed"));
}

#[test]
fn picks_among_equals_are_not_certain() {
    let certain = |name| {
        let plan = plan(
            &recorded(name, "before"),
            &[if name.contains("group") { "demo" } else { "web" }, "--image", "main=app:2"],
        );
        plan["waves"][0]["steps"][0]["certain"].clone()
    };
    assert_eq!([certain("0.8/group-stateless-image"), certain("0.8/stateless-image-default")], [false, true]);
}

#[test]
fn an_instance_is_a_target_of_its_own() {
    let plan = plan(&live(), &["roleinstance/demo-engine-1", "--image", "main=app:2"]);
    assert_eq!(waves(&plan), "restart demo-engine-1");
    assert!(codes(&plan["warnings"]).contains(&"instance-edited"));
}

#[test]
fn a_misspelt_field_in_a_sets_template_reaches_no_pod() {
    let mut dump = recorded("0.8/stateful-image-default", "before");
    let mut template = dump.object("RoleInstanceSet", "web")["spec"]["roleInstanceTemplate"].clone();
    template["components"][0]["template"]["spec"]["nodeSelecter"] = json!({"a": "b"});
    let plan = plan(&dump, &["web", "--patch", &json!({"spec": {"roleInstanceTemplate": template}}).to_string()]);
    assert_eq!((&plan["outcome"], &plan["waves"]), (&json!("ignored"), &json!([])));
    assert!(codes(&plan["warnings"]).contains(&"unknown-field"));
}

#[test]
fn a_malformed_set_is_an_error_that_names_the_field() {
    let dump = recorded("0.8/stateful-image-default", "before");
    let cases = [
        (json!({"updateStrategy": {"maxUnavailable": "many"}}), "maxUnavailable"),
        (json!({"roleInstanceTemplate": {"components": [{"name": "a", "size": -1}]}}), "components[0].size"),
        (json!({"roleInstanceTemplate": {"components": [{"name": "a", "size": 99_999}]}, "replicas": 99}), "pods"),
    ];
    for (spec, field) in cases {
        let output = on(&dump, &["plan", "web", "--patch", &json!({"spec": spec}).to_string()]).expect_code(1);
        assert!(output.stderr.contains(field), "{}", output.stderr);
    }
    let pattern = json!({"metadata": {"annotations": {PATTERN: "Deployment"}}}).to_string();
    assert_eq!(plan(&dump, &["web", "--patch", &pattern])["outcome"], "rejected");
}
