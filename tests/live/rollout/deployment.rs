//! Against the real Deployment and ReplicaSet controllers.

use serde_json::{Value, json};

use super::{replaced, run, tags, uids};
use crate::harness::{Lab, deployment, stateful_set};
use crate::support::{File, merged};

fn lab_with(manifest: &Value) -> Option<Lab> {
    let lab = Lab::start()?;
    lab.run(&["apply", "-f", &File::json(manifest), "--wait"]).expect_code(0);
    Some(lab)
}

#[test]
fn a_bad_release_is_stuck_and_an_undo_heals_it() {
    let Some(lab) = lab_with(&deployment("web", 3)) else { return };
    run(&lab, "apply web --image=app=app:2 --wait").expect_code(0);
    assert_eq!(tags(&lab), "2 2 2");
    let good = uids(&lab, "Pod");
    let stuck = run(&lab, "apply web --image=app=app:broken --wait --progress-deadline=2s").expect_code(4);
    assert!((stuck.stdout + &stuck.stderr).contains("rollout undo deployment/web"));
    run(&lab, "rollout undo web --wait").expect_code(0);
    assert_eq!(uids(&lab, "Pod"), good);
}

#[test]
fn a_second_undo_finishes_the_first() {
    let Some(lab) = lab_with(&deployment("web", 2)) else { return };
    run(&lab, "apply web --image=app=app:2 --wait").expect_code(0);
    lab.kubelet.hold();
    run(&lab, "rollout undo web").expect_code(0);
    run(&lab, "rollout undo web").expect_code(0);
    lab.kubelet.release();
    run(&lab, "rollout status web").expect_code(0);
    assert_eq!(tags(&lab), "1 1");
}

#[test]
fn a_pause_outlasts_a_manifest_and_refuses_a_restart() {
    let Some(lab) = lab_with(&deployment("web", 2)) else { return };
    let before = uids(&lab, "Pod");
    run(&lab, "pause web").expect_code(0);
    let next = File::new(deployment("web", 2).to_string().replace("app:1", "app:2"));
    lab.run(&["apply", "-f", &next, "--wait"]).expect_code(6);
    run(&lab, "rollout restart web").expect_code(3);
    assert_eq!(uids(&lab, "Pod"), before);
    run(&lab, "resume web --wait").expect_code(0);
    assert_eq!(tags(&lab), "2 2");
}

#[test]
fn a_restart_replaces_each_pod_once_though_it_is_run_twice() {
    let Some(lab) = lab_with(&deployment("web", 2)) else { return };
    let before = uids(&lab, "Pod");
    lab.kubelet.hold();
    run(&lab, "rollout restart web").expect_code(0);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    run(&lab, "rollout restart web").expect_code(0);
    lab.kubelet.release();
    run(&lab, "rollout status web").expect_code(0);
    assert_eq!((replaced(&lab, &before).len(), lab.list("ReplicaSet").len()), (2, 2));
}

#[test]
fn a_manifest_changes_the_strategy_as_kubectl_does() {
    let limits = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 2}}}});
    let Some(lab) = lab_with(&merged(&deployment("web", 1), &limits)) else { return };
    for strategy in [json!({"type": "RollingUpdate"}), json!({"type": "Recreate"}), limits["spec"]["strategy"].clone()]
    {
        let file = File::json(&merged(&deployment("web", 1), &json!({"spec": {"strategy": strategy}})));
        let theirs = lab.kubectl(&["apply", "-f", &file, "--dry-run=server", "-o", "json"]).expect_code(0).json();
        lab.run(&["apply", "-f", &file]).expect_code(0);
        assert_eq!(lab.get("Deployment", "web")["spec"], theirs["spec"]);
    }
}

#[test]
fn a_bare_name_and_a_bare_get_prefer_other_kinds() {
    let Some(lab) = lab_with(&deployment("api", 1)) else { return };
    lab.create(&deployment("web", 0));
    lab.deploy(&stateful_set("web", 1));
    let kind = |name| lab.run(&["plan", name, "-o", "json"]).expect_code(0).plan()["target"]["kind"].clone();
    assert_eq!([kind("web"), kind("api")], ["StatefulSet", "Deployment"]);
    assert!(!run(&lab, "get").expect_code(0).stdout.contains("api"));
    assert!(run(&lab, "get deploy").expect_code(0).stdout.contains("api"));
}
