//! When an RBG rollout is done, and why it is not.

use kubectl_instance::model::Edit;
use serde_json::{Value, json};

use crate::rbg_support::{edited, group, manifests, on, recorded, role, status};
use crate::support::{Dump, merged};

const DEMO: (&str, &str) = ("RoleBasedGroup", "demo");

fn verdict(dump: &Dump, target: &str) -> String {
    let status = status(dump, target);
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    format!("{} {}", word(&status["state"]), word(&status["reason"]["code"])).trim().to_owned()
}

#[test]
fn a_group_is_not_done_until_its_change_has_reached_the_sets() {
    let image = Edit::image("main", "app:2");
    for name in ["0.8/group-image", "0.6/group-scale-in-recreate"] {
        assert_eq!(verdict(&recorded(name, "before"), "rbg/demo"), "done");
        for edit in [image.clone(), Edit::Replicas(5), Edit::Pause] {
            let dump = edited(recorded(name, "before"), DEMO, None, &[edit]);
            assert_eq!(verdict(&dump, "rbg/demo"), "progressing not-arrived");
            assert_eq!(verdict(&dump, "demo-engine"), "progressing not-arrived");
        }
    }
}

#[test]
fn a_count_on_the_adapter_must_reach_the_set_too() {
    for name in ["0.8/group-adapter-replicas", "0.6/group-adapter-replicas"] {
        let dump = edited(recorded(name, "before"), DEMO, None, &[Edit::Replicas(4)]);
        assert_eq!(verdict(&dump, "rbg/demo"), "progressing not-arrived");
    }
}

#[test]
fn an_unobserved_generation_or_an_empty_status_is_in_progress() {
    for patch in [json!({"metadata": {"generation": 9}}), json!({"status": null})] {
        let dump = recorded("0.8/stateful-image-default", "after").patch("RoleInstanceSet", "web", &patch);
        assert_eq!(verdict(&dump, "web"), "progressing unobserved");
    }
}

#[test]
fn pods_that_are_still_terminating_keep_a_scale_in_open() {
    assert_eq!(verdict(&recorded("0.8/stateful-scale-in-parallel", "during"), "web"), "progressing terminating");
    let mut dump = recorded("0.8/group-replace-role", "after");
    let during = recorded("0.8/group-replace-role", "during");
    dump.items.extend(during.of_kind("Pod").filter(|pod| pod["metadata"]["name"] == "demo-prefill-0").cloned());
    assert_eq!(verdict(&dump, "rbg/demo"), "progressing terminating");
}

#[test]
fn the_pods_of_a_group_that_is_gone_keep_its_set_of_groups_open() {
    let spec = json!({"roles": null, "replicas": 0, "groupTemplate": {"spec": {"roles": [role("a", 1, &json!({}))]}}});
    let during = recorded("0.8/group-replace-role", "during").object("Pod", "demo-prefill-0").take();
    let metadata = json!({"uid": "all", "namespace": during["metadata"]["namespace"]});
    let holder = merged(&group(&[]), &json!({"kind": "RoleBasedGroupSet", "metadata": metadata, "spec": spec}));
    let pod = merged(&during, &json!({"metadata": {"labels": {"rbg.workloads.x-k8s.io/group-name": "demo-0"}}}));
    assert_eq!(verdict(&manifests([holder.clone()]), "rbgs/demo"), "done");
    assert_eq!(verdict(&manifests([holder, pod]), "rbgs/demo"), "progressing terminating");
}

#[test]
fn a_fix_that_waits_for_the_unreadiness_timer_says_so() {
    let fix = Edit::image("main", "app:3");
    let dump = edited(recorded("0.8/stateful-fix-forward", "before"), ("RoleInstanceSet", "web"), None, &[fix]);
    let seen = dump.patch("RoleInstanceSet", "web", &json!({"status": {"updateRevision": "web-fixed"}}));
    assert_eq!(verdict(&seen, "web"), "progressing unreadiness-timer");
}

#[test]
fn a_moment_with_all_ready_between_two_restarts_is_not_the_end() {
    let dump = recorded("0.8/stateful-partition-lower", "before");
    let open = json!({"spec": {"updateStrategy": {"partition": 0}}});
    assert_eq!(verdict(&dump, "web"), "held partition");
    assert_eq!(verdict(&dump.patch("RoleInstanceSet", "web", &open), "web"), "progressing pending");
}

#[test]
fn a_broken_role_does_not_hold_up_the_wait_for_another() {
    let mut dump = recorded("0.8/group-scale", "after");
    let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    dump.object("Pod", "demo-decode-0")["status"]["containerStatuses"][0]["state"] = waiting;
    assert_eq!(verdict(&dump, "rbg/demo"), "stuck crash-loop");
    on(&dump, &["rollout", "status", "rbg/demo", "--role", "prefill", "--watch=false"]).expect_code(0);
}

#[test]
fn a_set_that_counts_what_it_does_not_own_is_not_done() {
    for (kind, name) in [("RoleInstance", "web-1"), ("Pod", "web-1-main-0")] {
        let orphaned = json!({"metadata": {"ownerReferences": null}});
        let status = status(&recorded("0.8/stateful-image-default", "after").patch(kind, name, &orphaned), "ris/web");
        assert_eq!(status["state"], "stuck", "{status}");
        assert!(status["reason"]["hint"].as_str().unwrap().starts_with("kubectl instance adopt"));
    }
}

#[test]
fn each_known_deadlock_names_its_instance_and_the_way_out() {
    let cases = [
        ("0.8/stateful-canary-undo", "stranded", "web-3, web-2", "rollout undo roleinstanceset/web"),
        ("0.6/stateful-scale-in-ordered", "ordered-scale-in", "web-3", r#""type":"Recreate""#),
        ("0.8/stateful-unready-blocks", "budget-used", "web-1", "kubectl delete"),
        ("0.8/stateful-scale-in-ordered-unready-victims", "ordered-unready", "web-3", "kubectl delete"),
        ("0.8/stateless-hook-pre-delete", "lifecycle-hook", "preDelete", "hold"),
        ("0.8/stateless-hook-unset-label", "lifecycle-hook", "web-2cl6h", "hold"),
        ("0.8/stateless-scale-out-unready", "concurrency-used", "web-", "rollout restart"),
        ("0.8/stateless-unavailable-zero", "no-budget", "web", "maxUnavailable"),
    ];
    for (name, code, culprit, way_out) in cases {
        let output = on(&recorded(name, "after"), &["rollout", "status", "web", "--watch=false"]).expect_code(4);
        let reason = &output.json()["reason"];
        assert_eq!(reason["code"], code, "{name}");
        assert!(reason["message"].as_str().unwrap().contains(culprit), "{reason}");
        assert!(reason["hint"].as_str().unwrap().contains(way_out), "{reason}");
    }
}
