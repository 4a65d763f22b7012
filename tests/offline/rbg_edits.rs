//! Where a change to an RBG workload is written, and what is refused.

use kubectl_instance::model::Edit;
use serde_json::{Value, json};

use crate::rbg_support::{dry_run, edited, on, plan, recorded, writes};
use crate::support::{Dump, codes, waves};

const DEMO: (&str, &str) = ("RoleBasedGroup", "demo");
const WEB: (&str, &str) = ("RoleInstanceSet", "web");

fn image(image: &str) -> Edit {
    Edit::image("main", image)
}

fn spec(mut dump: Dump, (kind, name): (&str, &str)) -> Value {
    dump.object(kind, name)["spec"].take()
}

fn first_instance(dump: &Dump) -> String {
    dump.of_kind("RoleInstance").next().unwrap()["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn scaling_an_owned_set_writes_to_its_group() {
    let dump = recorded("0.8/group-scale", "before");
    let planned = dry_run(&dump, &["scale", "ris/demo-decode", "--replicas", "3"]);
    assert_eq!(writes(&planned), ["patch RoleBasedGroup/demo"]);
    assert_eq!(waves(&planned), "delete demo-decode-3");
    let direct = plan(&dump, &["ris/demo-decode", "--replicas", "3", "--direct"]);
    assert!(codes(&direct["warnings"]).contains(&"revert"));
    assert!(on(&dump, &["scale", "rbg/demo", "--replicas", "3", "--dry-run"]).expect_code(2).stderr.contains("--role"));
}

#[test]
fn a_count_for_one_group_of_a_set_is_not_taken_for_the_number_of_groups() {
    let mut dump = recorded("0.8/group-scale", "before");
    let roles = dump.object(DEMO.0, DEMO.1)["spec"].clone();
    let owner = json!({"apiVersion": "workloads.x-k8s.io/v1alpha2", "kind": "RoleBasedGroupSet", "name": "all", "uid": "all", "controller": true});
    let metadata = json!({"name": "all", "uid": "all", "namespace": dump.items[0]["metadata"]["namespace"]});
    let spec = json!({"replicas": 1, "groupTemplate": {"spec": roles}});
    dump.items
        .push(json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": metadata, "spec": spec}));
    let dump = dump.patch(DEMO.0, DEMO.1, &json!({"metadata": {"ownerReferences": [owner]}}));
    assert!(on(&dump, &["scale", "rbg/demo", "--replicas", "3", "--dry-run"]).expect_code(2).stderr.contains("--role"));
}

#[test]
fn a_role_with_an_adapter_is_scaled_there_alone() {
    for name in ["0.8/group-adapter-replicas", "0.6/group-adapter-replicas"] {
        let planned = dry_run(&recorded(name, "before"), &["scale", "rbg/demo", "--replicas", "4"]);
        assert_eq!(writes(&planned), ["patch RoleBasedGroupScalingAdapter/demo-engine"]);
        assert_eq!(waves(&planned), "create demo-engine-3");
    }
}

#[test]
fn an_adapter_that_has_the_count_already_cannot_pass_it_on() {
    let dump = edited(recorded("0.6/group-adapter-replicas", "after"), DEMO, None, &[Edit::Replicas(3)]);
    assert_eq!(spec(dump, DEMO)["roles"][0]["replicas"], 3);
}

#[test]
fn a_stateful_set_removes_only_its_highest_instances() {
    for (name, target, set) in
        [("0.8/stateful-image-default", "web", "web"), ("0.8/group-scale", "rbg/demo", "demo-decode")]
    {
        let dump = recorded(name, "before");
        let refused = on(&dump, &["scale", target, "--remove", &format!("{set}-1"), "--dry-run"]).expect_code(3);
        assert!(refused.stderr.contains(&format!("--instance {set}-1")), "{}", refused.stderr);
        assert_eq!(
            waves(&dry_run(&dump, &["scale", target, "--remove", &format!("{set}-3")])),
            format!("delete {set}-3")
        );
    }
}

#[test]
fn a_stateless_set_names_its_victim_before_the_count_drops() {
    let dump = recorded("0.8/group-stateless-image", "before");
    let victim = first_instance(&dump);
    let planned = dry_run(&dump, &["scale", "rbg/demo", "--remove", &victim]);
    assert_eq!(writes(&planned), ["patch RoleInstanceSet/demo-engine", "patch RoleBasedGroup/demo"]);
    assert_eq!(waves(&planned), format!("delete {victim}"));
    on(&dump, &["scale", "rbg/demo", "--remove", "demo-engine-none", "--dry-run"]).expect_code(1);
}

#[test]
fn a_canary_updates_so_many_in_either_pattern() {
    for (name, target) in
        [("0.8/stateful-env", "web"), ("0.8/stateless-image-order", "web"), ("0.6/group-scale-in", "demo")]
    {
        let planned = dry_run(&recorded(name, "before"), &["apply", target, "--image", "main=app:2", "--canary", "2"]);
        assert_eq!((waves(&planned).matches("restart").count(), &planned["outcome"]), (2, &json!("held")), "{name}");
    }
}

#[test]
fn a_canary_holds_only_the_roles_that_change_and_a_promotion_restores_them() {
    let before = || recorded("0.8/group-scale", "before");
    let changed = edited(before(), DEMO, Some("decode"), &[image("app:2")]);
    let roles = spec(changed, DEMO)["roles"].take();
    let patch = json!({"spec": {"roles": roles}}).to_string();
    let planned = dry_run(&before(), &["apply", "rbg/demo", "--patch", &patch, "--canary", "1"]);
    assert_eq!([&planned["sets"][0]["outcome"], &planned["sets"][1]["outcome"]], ["unchanged", "held"]);

    let partition = |edits: &[Edit]| {
        let dump = edited(recorded("0.8/group-resume-partition", "before"), DEMO, None, edits);
        spec(dump, DEMO)["roles"][0]["rolloutStrategy"]["rollingUpdate"]["partition"].take()
    };
    assert_eq!(partition(&[Edit::Canary(1)]), 3);
    assert_eq!(partition(&[Edit::Canary(1), Edit::Promote(Some(2))]), 2);
    assert_eq!(partition(&[Edit::Canary(2), Edit::Promote(Some(1))]), 2);
    assert_eq!(partition(&[Edit::Canary(1), Edit::Promote(None)]), 1);
    assert_eq!(partition(&[Edit::Promote(None)]), 0);
}

#[test]
fn a_canary_is_refused_under_a_rule_that_sets_the_partition() {
    for name in ["0.8/group-coordination-partition", "0.6/group-coordination-partition"] {
        let words = ["apply", "rbg/demo", "--image", "main=app:2", "--canary", "1", "--dry-run"];
        assert!(on(&recorded(name, "before"), &words).expect_code(3).stderr.contains("rule pd"));
    }
}

#[test]
fn a_pause_says_what_it_does_not_stop_and_a_resume_shows_what_it_releases() {
    let paused = dry_run(&recorded("0.8/group-image", "during"), &["pause", "ris/demo-engine"]);
    assert_eq!((writes(&paused), &paused["outcome"]), (vec!["patch RoleBasedGroup/demo".to_owned()], &json!("held")));
    assert!(codes(&paused["warnings"]).contains(&"pause-limits"));
    let resumed = dry_run(&recorded("0.8/group-resume-partition", "before"), &["resume", "rbg/demo"]);
    assert_eq!(waves(&resumed), "restart demo-engine-3, restart demo-engine-2 | restart demo-engine-1");
}

#[test]
fn an_image_for_one_role_leaves_a_shared_template_alone() {
    let dump = recorded("0.8/group-template-ref", "before");
    let one = plan(&dump, &["rbg/demo", "--role", "decode", "--image", "main=app:2"]);
    assert_eq!(waves(&one), "restart demo-decode-2 | restart demo-decode-1 | restart demo-decode-0");
    let patched = edited(dump, DEMO, Some("decode"), &[image("app:2")]);
    let all = spec(edited(patched, DEMO, None, &[image("app:3")]), DEMO);
    assert_eq!(all["roleTemplates"][0]["template"]["spec"]["containers"][0]["image"], "app:3");
    assert_eq!(all["roles"][1]["standalonePattern"]["templateRef"]["patch"]["spec"]["containers"][0]["image"], "app:3");
}

#[test]
fn history_folds_revisions_that_differ_in_strategy_only() {
    let history = on(&recorded("0.8/group-resume-partition", "after"), &["rollout", "history", "rbg/demo"]).json();
    let text = history.to_string();
    assert_eq!(text.matches(r#""revision":"#).count(), 2, "{text}");
    assert!(
        text.contains(r#""revision":3"#) && text.contains("standalonePattern.template.spec.containers[main].image")
    );
}

#[test]
fn undo_restores_the_template_and_not_the_pause() {
    let dump = edited(recorded("0.8/group-resume-partition", "after"), DEMO, None, &[Edit::Undo(None)]);
    let role = spec(dump, DEMO)["roles"][0].take();
    assert_eq!(
        role["standalonePattern"]["template"],
        json!({"spec": {"containers": [{"name": "main", "image": "app:1"}]}})
    );
    assert_eq!((&role["replicas"], &role["rolloutStrategy"]["rollingUpdate"]["paused"]), (&json!(4), &Value::Null));
}

#[test]
fn undo_of_a_shared_template_takes_all_its_roles() {
    let dump = recorded("0.8/group-template-ref", "after");
    on(&dump, &["rollout", "undo", "rbg/demo", "--role", "decode", "--dry-run"]).expect_code(3);
    assert_eq!(waves(&dry_run(&dump, &["rollout", "undo", "rbg/demo"])).matches("restart").count(), 6);
}

#[test]
fn undo_replaces_the_instances_that_the_controller_would_leave() {
    let stranded = dry_run(&recorded("0.8/stateful-roll-back-broken", "before"), &["rollout", "undo", "web"]);
    assert_eq!(writes(&stranded), ["patch RoleInstanceSet/web", "delete RoleInstance/web-2"]);
    assert_eq!((waves(&stranded).as_str(), &stranded["outcome"]), ("recreate web-2", &json!("complete")));
    let ordered = dry_run(&recorded("0.6/stateful-fix-forward-ordered", "before"), &["rollout", "undo", "web"]);
    assert_eq!(writes(&ordered), ["patch InstanceSet/web", "delete Instance/web-2"]);
}

#[test]
fn undo_of_a_stranded_set_does_not_return_to_the_bad_template() {
    let planned = dry_run(&recorded("0.8/stateful-roll-back-broken", "after"), &["rollout", "undo", "web"]);
    assert_eq!(writes(&planned), ["delete RoleInstance/web-2"]);
    assert!(!codes(&planned["assumptions"]).contains(&"undo-revision"));
}

#[test]
fn undo_ends_the_canary_that_it_takes_back() {
    let open = json!({"spec": {"updateStrategy": {"partition": null}}});
    let dump = recorded("0.8/stateless-partition-raise", "before").patch(WEB.0, WEB.1, &open);
    let dump = edited(edited(dump, WEB, None, &[Edit::Canary(3)]), WEB, None, &[Edit::Undo(None)]);
    assert_eq!(spec(dump, WEB)["updateStrategy"], json!({"maxUnavailable": 2}));
}

#[test]
fn a_restart_stays_within_the_budget_and_spares_a_group_that_it_would_recreate() {
    let planned = dry_run(&recorded("0.8/group-leader-worker-image", "before"), &["rollout", "restart", "rbg/demo"]);
    assert_eq!(waves(&planned), "recreate demo-engine-2, recreate demo-engine-1 | recreate demo-engine-0");
    let mut dump = recorded("0.6/group-scale-in", "before");
    dump.object(DEMO.0, DEMO.1)["spec"]["roles"][0]["restartPolicy"] = json!("RecreateRBGOnPodRestart");
    on(&dump, &["rollout", "restart", "rbg/demo", "--dry-run"]).expect_code(3);
    assert_eq!(plan(&dump, &["demo", "--image", "main=app:2"])["reason"]["code"], "group-recreated");
}
