//! History, undo and restart.

use serde_json::json;

use super::{lab_with, replaced, run, spec, tags, terminating, uids, web, with_claims, words};
use crate::harness::{stateful_set, wait_until};
use crate::support::waves;

#[test]
fn an_undo_frees_the_pod_that_a_revert_would_strand() {
    let Some(lab) = lab_with(&with_claims(3, "Delete")) else { return };
    let (pods, claims) = (uids(&lab, "Pod"), uids(&lab, "PersistentVolumeClaim"));
    let stuck = run(&lab, "apply web --image app=app:broken --wait --progress-deadline 1s").expect_code(4);
    assert!(
        stuck.stderr.contains("web-2 cannot pull app:broken") && stuck.stderr.contains("rollout undo"),
        "{stuck:?}"
    );

    let revert = run(&lab, "plan web --image app=app:1 -o json").plan();
    assert_eq!(revert["outcome"], "blocked");
    assert!(revert["reason"]["message"].as_str().unwrap().contains("web-2"));
    assert_eq!(waves(&run(&lab, "rollout undo web --dry-run -o json").plan()), "recreate web-2");

    run(&lab, "rollout undo web --wait").expect_code(0);
    assert_eq!((tags(&lab).as_str(), replaced(&lab, &pods)), ("1 1 1", vec!["web-2".to_owned()]));
    assert_eq!(uids(&lab, "PersistentVolumeClaim"), claims);
}

#[test]
fn an_undo_of_a_large_set_frees_its_broken_pods_and_no_others() {
    let Some(lab) = lab_with(&stateful_set("web", 1)) else { return };
    run(&lab, "apply web --image app=app:2 --replicas 101 --wait").expect_code(0);
    lab.kubelet.hold();
    let broken = ["web-10", "web-20", "web-30"];
    broken.iter().for_each(|pod| lab.kubelet.crash_loop(pod));
    wait_until("three broken pods", || lab.get("StatefulSet", "web")["status"]["readyReplicas"] == 98);
    let undo = run(&lab, "rollout undo web").expect_code(0);
    assert_eq!(terminating(&lab), broken);
    assert_eq!(undo.stderr.matches("deleted pod/").count(), 3, "{undo:?}");
}

#[test]
fn an_undo_after_a_canary_restores_the_template_and_can_be_retried() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    run(&lab, "apply web --image app=app:2 --canary 1 --wait").expect_code(0);
    run(&lab, "pause web").expect_code(0);
    run(&lab, "resume web").expect_code(0);
    assert!(run(&lab, "rollout undo web --wait").expect_code(0).stdout.contains("revision 1 is restored"));
    run(&lab, "rollout undo web --to-revision 1 --wait").expect_code(0);
    assert_eq!(tags(&lab), "1 1");
    assert_eq!(spec(&lab)["updateStrategy"]["rollingUpdate"]["partition"], 0);
}

#[test]
fn history_lists_what_each_revision_changed() {
    let Some(lab) = lab_with(&stateful_set("web", 1)) else { return };
    run(&lab, "rollout undo web").expect_code(1);
    run(&lab, "apply web --image app=app:2 --wait").expect_code(0);
    run(&lab, "apply web --image app=app:3 --wait").expect_code(0);
    let history = run(&lab, "rollout history web").expect_code(0).stdout;
    assert!(history.contains("app:1 -> app:2") && history.contains("3 (current)"), "{history}");
    run(&lab, "rollout undo web --to-revision 9").expect_code(1);
    run(&lab, "rollout undo web --to-revision 1 --wait").expect_code(0);
    assert_eq!(tags(&lab), "1");
}

#[test]
fn a_restart_takes_one_pod_at_a_time_and_keeps_the_volumes() {
    let Some(lab) = lab_with(&with_claims(2, "Delete")) else { return };
    let (pods, claims) = (uids(&lab, "Pod"), uids(&lab, "PersistentVolumeClaim"));
    lab.kubelet.hold();
    let mut restart = lab.spawn(&words("rollout restart web --wait"));
    restart.wait_for_text("may be unavailable");
    assert_eq!(terminating(&lab), ["web-1"]);
    lab.kubelet.step("web-1");
    wait_until("a new pod", || uids(&lab, "Pod").get("web-1").is_some_and(|uid| *uid != pods["web-1"]));
    assert!(terminating(&lab).is_empty());
    lab.kubelet.release();
    restart.finish().expect_code(0);
    assert_eq!(replaced(&lab, &pods), ["web-0", "web-1"]);
    assert_eq!(uids(&lab, "PersistentVolumeClaim"), claims);
}

#[test]
fn an_interrupted_restart_resumes() {
    let Some(lab) = lab_with(&web(3, &json!({"podManagementPolicy": "Parallel"}))) else { return };
    lab.kubelet.hold();
    let mut restart = lab.spawn(&words("rollout restart web"));
    restart.wait_for_text("may be unavailable");
    restart.interrupt();
    assert!(restart.finish().expect_code(7).stderr.contains("deleted pod/web-2"));

    let old = uids(&lab, "Pod");
    lab.kubelet.release();
    wait_until("a new pod", || uids(&lab, "Pod").get("web-2").is_some_and(|uid| *uid != old["web-2"]));
    let halfway = uids(&lab, "Pod");
    run(&lab, "rollout restart web --wait").expect_code(0);
    assert_eq!(replaced(&lab, &halfway), ["web-0", "web-1"]);
}

#[test]
fn the_hint_of_a_stall_ends_it() {
    let Some(lab) = lab_with(&stateful_set("web", 3)) else { return };
    lab.kubelet.make_unready("web-1");
    run(&lab, "apply web --image app=app:2").expect_code(3);
    let stuck = run(&lab, "apply web --image app=app:2 --allow blocked --wait").expect_code(4);
    let hint = stuck.stderr.lines().rev().find_map(|line| line.strip_prefix("hint: kubectl instance ")).unwrap();
    run(&lab, hint).expect_code(0);
    run(&lab, "rollout status web").expect_code(0);
    assert_eq!(tags(&lab), "2 2 2");
}
