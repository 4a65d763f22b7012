//! Soaks, undos on failure, and the times of a wait.

use kubectl_instance::model::value::{items, text};
use serde_json::json;

use super::{lab_with, run, tags, web, words};
use crate::harness::{Lab, deployment, stateful_set};

const SOAKING: &str = "to stay up for";
const GUARDED: &str = "--wait --undo-on-failure --progress-deadline 1s";

fn image(lab: &Lab, kind: &str) -> String {
    text(&lab.get(kind, "web")["spec"]["template"]["spec"]["containers"][0]["image"]).to_owned()
}

#[test]
fn a_soak_fails_when_a_pod_crashes_goes_or_loses_its_readiness() {
    type Mishap = fn(&Lab);
    let mishaps: [Mishap; 3] = [
        |lab| lab.kubelet.crash_loop("web-0"),
        |lab| lab.delete("Pod", "web-0"),
        |lab| lab.kubelet.make_unready("web-0"),
    ];
    for mishap in mishaps {
        let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
        run(&lab, "rollout status web --stable-for 1s").expect_code(0);
        let mut soak = lab.spawn(&words("rollout status web --stable-for 1h -o json"));
        soak.wait_for_text(SOAKING);
        mishap(&lab);
        let output = soak.finish().expect_code(4);
        assert!(output.stdout.contains(r#""code":"unstable""#) && output.stderr.contains("pod web-0"), "{output:?}");
    }
}

#[test]
fn a_scale_in_does_not_fail_a_soak() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    let mut soak = lab.spawn(&words("rollout status web --stable-for 4s"));
    soak.wait_for_text(SOAKING);
    lab.patch("StatefulSet", "web", &json!({"spec": {"replicas": 1}}));
    soak.finish().expect_code(0);
}

#[test]
fn a_canary_that_fails_its_soak_undoes_itself() {
    let Some(lab) = lab_with(&stateful_set("web", 3)) else { return };
    let mut apply =
        lab.spawn(&words(&format!("apply web --image app=app:2 --canary 1 --stable-for 1h {GUARDED} -o json")));
    apply.wait_for_text(SOAKING);
    lab.kubelet.crash_loop("web-2");
    let result = apply.finish().expect_code(4).plan()["result"].take();
    assert_eq!([&result["reason"]["code"], &result["undo"]["result"]["state"]], ["unstable", "done"]);
    assert_eq!(tags(&lab), "1 1 1");
    run(&lab, "apply web --image app=app:3 --wait").expect_code(0);
}

#[test]
fn a_promotion_that_fails_goes_back_to_before_the_canary() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    run(&lab, "apply web --image app=app:2 --canary 1 --wait").expect_code(0);
    let mut promote = lab.spawn(&words(&format!("rollout promote web --stable-for 1h {GUARDED}")));
    promote.wait_for_text(SOAKING);
    lab.kubelet.crash_loop("web-0");
    promote.finish().expect_code(4);
    assert_eq!(tags(&lab), "1 1");
}

#[test]
fn a_rerun_ends_on_the_good_release_wherever_the_first_run_was_cut() {
    for (kind, set) in [("StatefulSet", stateful_set("web", 2)), ("Deployment", deployment("web", 2))] {
        let Some(lab) = Lab::start() else { return };
        lab.create(&set);
        run(&lab, "rollout status web").expect_code(0);
        let release = format!("apply web --image app=app:crash {GUARDED}");
        for cut_at in [None, Some("patched "), Some("undoing the change")] {
            let mut first = lab.spawn(&words(&release));
            if let Some(text) = cut_at {
                first.wait_for_text(text);
                first.interrupt();
            }
            first.finish();
            let output = run(&lab, &format!("{release} --allow blocked")).expect_code(4);
            assert!(output.stderr.contains("failed, and was undone"), "{kind} {cut_at:?} {output:?}");
            assert_eq!((image(&lab, kind).as_str(), tags(&lab).as_str()), ("app:1", "1 1"));
        }
    }
}

#[test]
fn a_failure_with_nothing_on_trial_never_restores_the_previous_revision() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    run(&lab, &format!("apply web --image app=app:crash {GUARDED}")).expect_code(4);
    let fails_in_place = |image_now: &str| {
        lab.kubelet.crash_loop("web-1");
        let output = run(&lab, &format!("apply web --image app={image_now} {GUARDED} --allow blocked")).expect_code(4);
        assert!(output.stderr.contains("is not undone"), "{output:?}");
        assert_eq!(image(&lab, "StatefulSet"), image_now);
        lab.kubelet.heal("web-1");
    };
    fails_in_place("app:1");
    // A release that has ended well is no longer on trial.
    run(&lab, &format!("apply web --image app=app:2 {GUARDED}")).expect_code(0);
    fails_in_place("app:2");
}

#[test]
fn an_undo_on_failure_passes_the_gates() {
    let Some(lab) = lab_with(&stateful_set("web", 1)) else { return };
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    lab.create(
        &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}),
    );
    let app = json!({"name": "app", "image": "app:crash", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let patch = json!({"spec": {"template": {"spec": {"containers": [app], "volumes": [volume]}}}});
    let document = run(&lab, &format!("apply web --patch {patch} {GUARDED} -o json")).expect_code(4).json();
    assert_eq!(document["gates"][0]["gate"], "volume-deletion");
    assert_eq!(image(&lab, "StatefulSet"), "app:crash");
}

#[test]
fn lines_are_stamped_and_come_once_and_each_step_is_timed() {
    let Some(lab) = lab_with(&web(2, &json!({"minReadySeconds": 2}))) else { return };
    for command in ["apply web --image app=app:2", "rollout restart web"] {
        let output = run(&lab, &format!("{command} --wait -o json")).expect_code(0);
        let lines: Vec<_> = output.stderr.lines().filter(|line| line.contains(" elapsed")).collect();
        let said: Vec<_> = lines.iter().map(|line| line[10..].rsplit_once(" (").unwrap().0).collect();
        assert!(lines.iter().all(|line| &line[8..10] == "Z ") && lines.iter().any(|line| line.ends_with("s left)")));
        assert!(said.windows(2).all(|pair| pair[0] != pair[1]) && output.stderr.contains("TIMELINE"), "{output:?}");
        let plan = output.plan();
        let steps = items(&plan["result"]["steps"]);
        let seen: Vec<_> = steps.iter().map(|step| [text(&step["instance"]), text(&step["action"])]).collect();
        assert_eq!(seen, [["web-1", "recreate"], ["web-0", "recreate"]], "{command}");
        assert!(text(&steps[0]["started"]) < text(&steps[0]["finished"]));
        assert!(text(&steps[0]["started"]) < text(&steps[1]["started"]));
    }
}
