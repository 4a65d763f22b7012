//! Budgets, holds and retries, with a second command or a second writer in the way.

use std::process::Command;

use serde_json::{Value, json};

use super::{lab_with, replaced, run, spec, tags, terminating, uids, web, words};
use crate::harness::{Lab, Running, stateful_set, wait_until};
use crate::support::{File, codes, merged};

fn parallel(replicas: usize) -> Value {
    web(replicas, &json!({"podManagementPolicy": "Parallel"}))
}

/// A restart that has deleted its first pod, which the held kubelet does not let go.
fn begun_restart(lab: &Lab, flags: &str) -> Running {
    lab.kubelet.hold();
    let mut restart = lab.spawn(&words(&format!("rollout restart web {flags}")));
    restart.wait_for_text("deleted pod/");
    restart
}

#[test]
fn pods_that_serve_but_are_not_yet_available_count_against_the_budget() {
    let Some(lab) = Lab::start() else { return };
    lab.create(&merged(&parallel(3), &json!({"spec": {"minReadySeconds": 3600}})));
    wait_until("three ready pods", || lab.get("StatefulSet", "web")["status"]["readyReplicas"] == 3);
    let pods = uids(&lab, "Pod");
    let mut restart = lab.spawn(&words("rollout restart web"));
    restart.wait_for_text("may be unavailable");
    wait_until("three ready pods again", || {
        replaced(&lab, &pods).len() == 1 && lab.get("StatefulSet", "web")["status"]["readyReplicas"] == 3
    });
    assert_eq!((replaced(&lab, &pods), terminating(&lab)), (vec!["web-2".to_owned()], Vec::new()));
}

#[test]
fn two_restarts_share_one_budget_and_each_does_all_of_its_work() {
    let Some(lab) = lab_with(&parallel(3)) else { return };
    let pods = uids(&lab, "Pod");
    let first = begun_restart(&lab, "--instance=web-1,web-2 --wait");
    let mut second = lab.spawn(&words("rollout restart web --instance=web-0 --wait"));
    second.wait_for_text("may be unavailable");
    assert_eq!(terminating(&lab), ["web-2"]);
    assert_eq!(codes(&run(&lab, "get -o json").json()["warnings"]), ["restart-open"; 2]);
    lab.kubelet.release();
    [first, second].into_iter().for_each(|restart| drop(restart.finish().expect_code(0)));
    assert_eq!(replaced(&lab, &pods).len(), 3);
}

#[test]
fn a_restart_after_a_cancelled_one_and_a_release_is_a_new_one() {
    let Some(lab) = lab_with(&parallel(3)) else { return };
    drop(begun_restart(&lab, "--wait"));
    lab.kubelet.release();
    run(&lab, "apply web --image app=app:2 --wait").expect_code(0);
    let pods = uids(&lab, "Pod");
    run(&lab, "rollout restart web --wait").expect_code(0);
    assert_eq!(replaced(&lab, &pods).len(), 3);
    assert!(!lab.get("StatefulSet", "web")["metadata"]["annotations"].to_string().contains("kubectl-instance/"));
}

#[test]
fn an_apply_waits_for_the_instance_that_a_restart_has_down() {
    let Some(lab) = lab_with(&parallel(3)) else { return };
    let restart = begun_restart(&lab, "--instance=web-0 --wait");
    let mut apply = lab.spawn(&words("apply web --image app=app:2 --wait"));
    apply.wait_for_text("that a restart of web is replacing");
    assert_eq!((terminating(&lab), tags(&lab).as_str()), (vec!["web-0".to_owned()], "1 1 1"));
    lab.kubelet.release();
    [restart, apply].into_iter().for_each(|command| drop(command.finish().expect_code(0)));
    assert_eq!(tags(&lab), "2 2 2");
}

#[test]
fn a_cancelled_undo_is_finished_by_its_rerun_however_late() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    run(&lab, "apply web --image app=app:2 --wait").expect_code(0);
    lab.kubelet.hold();
    lab.spawn(&words("rollout undo web --wait")).wait_for_text("progressing");
    run(&lab, "rollout undo web").expect_code(0);
    run(&lab, "scale web --replicas 3").expect_code(0);
    lab.kubelet.release();
    lab.wait_until_rolled_out("web");
    run(&lab, "rollout undo web --wait").expect_code(0);
    assert_eq!(tags(&lab), "1 1 1");
    run(&lab, "rollout undo web --wait").expect_code(0);
    assert_eq!(tags(&lab), "2 2 2");
}

#[test]
fn a_canary_outlasts_a_manifest_and_a_scale_out() {
    let Some(lab) = Lab::start() else { return };
    let manifest = |tag: u32| {
        let mut set = web(3, &json!({"updateStrategy": {"rollingUpdate": {"partition": 0}}}));
        set["spec"]["template"]["spec"]["containers"][0]["image"] = json!(format!("app:{tag}"));
        File::json(&set)
    };
    for (tag, flags, expected) in [(1, "", "1 1 1"), (2, " --canary=1", "1 1 2"), (3, "", "1 1 3")] {
        let file = manifest(tag);
        run(&lab, &format!("apply -f {} --wait --until=held{flags}", &*file)).expect_code(0);
        assert_eq!(tags(&lab), expected);
    }
    for (command, expected) in
        [("scale web --replicas=6", "1 1 3 1 1 1"), ("rollout promote web --canary=3", "1 1 3 1 3 3")]
    {
        run(&lab, &format!("{command} --wait --until=held")).expect_code(0);
        assert_eq!(tags(&lab), expected);
    }
    run(&lab, "rollout promote web --wait").expect_code(0);
    assert_eq!(tags(&lab), "3 3 3 3 3 3");
}

#[test]
fn each_target_keeps_its_precondition() {
    let Some(lab) = lab_with(&stateful_set("first", 2)) else { return };
    lab.deploy(&stateful_set("web", 2));
    let (proxy, api) = (lab.proxy(), lab.api.clone());
    let path = format!("/apis/apps/v1/namespaces/{}/statefulsets/web", lab.namespace);
    proxy.inject(move |request| {
        if request.is_write() && request.url.contains("/first") {
            api.call("PATCH", &path, &json!({"spec": {"replicas": 5}}));
        }
        None
    });
    let output = proxy.run(&words("scale sts/first sts/web --current-replicas 2 --replicas 3")).expect_code(7);
    assert!(output.stderr.contains("has 5 replicas, not 2"), "{output:?}");
    assert_eq!(spec(&lab)["replicas"], 5);
}

#[test]
fn a_refusal_by_the_server_gives_the_cause_alone() {
    let Some(lab) = lab_with(&stateful_set("web", 1)) else { return };
    let container = json!({"name": "app", "image": "app:1", "args": ["unmarked"], "stdin": true, "lifecycle": {"preStop": {"sleep": {"seconds": "soon"}}}});
    for container in [container, json!({"name": "app", "image": "app:1", "args": ["unmarked"], "imagePolicy": "x"})] {
        let patch = json!({"spec": {"template": {"spec": {"containers": [container]}}}}).to_string();
        let refused = lab.run(&["apply", "web", "--patch", &patch]).expect_code(1);
        assert!(!refused.stderr.contains("unmarked") && refused.stderr.len() < 900, "{}", refused.stderr);
    }
}

/// Runs a line of shell on a terminal, at which `typist` types. `$PLUGIN` is the binary.
fn at_a_terminal(lab: &Lab, line: &str, typist: &str) -> Running {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"{{ {typist}; }} | script --quiet --return --command "$0" /dev/null"#), line]);
    shell.env("PLUGIN", lab.command(&[]).get_program()).env("KUBECONFIG", &*lab.kubeconfig).env("NO_COLOR", "1");
    Running::start(&mut shell, "")
}

#[test]
fn a_piped_manifest_is_asked_about_at_the_terminal() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    let file = File::json(&stateful_set("web", 1));
    let declined =
        at_a_terminal(&lab, &format!("cat {} | $PLUGIN apply -f -", &*file), "echo n").finish().expect_code(3);
    assert!(declined.stdout.contains("Go on?"), "{declined:?}");
    assert_eq!(spec(&lab)["replicas"], 2);
}

#[test]
fn a_change_while_the_question_is_open_brings_a_new_plan() {
    let Some(lab) = lab_with(&stateful_set("web", 2)) else { return };
    let (pods, cue) = (uids(&lab, "Pod"), File::new(""));
    let typist = format!("while [ -e {0} ] && [ ! -s {0} ]; do sleep 0.1; done; echo y; sleep 1; echo n", &*cue);
    let mut restart = at_a_terminal(&lab, "$PLUGIN rollout restart web", &typist);
    restart.wait_for_text("Go on?");
    run(&lab, "scale web --replicas 3 --wait").expect_code(0);
    std::fs::write(&*cue, "now").unwrap();
    assert!(restart.finish().expect_code(3).stdout.contains("this is the new plan"));
    assert!(replaced(&lab, &pods).is_empty());
}

#[test]
fn a_pod_whose_status_never_rests_is_restarted_once() {
    let Some(lab) = lab_with(&stateful_set("web", 1)) else { return };
    let (proxy, api) = (lab.proxy(), lab.api.clone());
    let set = format!("/apis/apps/v1/namespaces/{}/statefulsets/web", lab.namespace);
    let pod = format!("/api/v1/namespaces/{}/pods/web-0", lab.namespace);
    proxy.inject(move |request| {
        for path in [&set, &pod].into_iter().filter(|_| request.is_write()) {
            api.try_call("PATCH", path, &json!({"metadata": {"labels": {"tick": request.number.to_string()}}})).ok();
        }
        None
    });
    proxy.run(&words("rollout restart web --instance web-0")).expect_code(0);
    assert_eq!(proxy.count(|request| request.method == "DELETE" && request.status == Some(200)), 1);
}

#[test]
fn a_change_that_another_writer_takes_back_is_not_done() {
    let with_args =
        |arg: &str| json!({"template": {"spec": {"containers": [{"name": "app", "image": "app:1", "args": [arg]}]}}});
    for theirs in [with_args("old"), json!({"replicas": 0})] {
        let Some(lab) = lab_with(&web(2, &with_args("old"))) else { return };
        lab.kubelet.hold();
        let mut ours =
            lab.spawn(&["apply", "web", "--wait", "--patch", &json!({"spec": with_args("new")}).to_string()]);
        ours.wait_for_text("progressing");
        let patch = json!({"spec": theirs}).to_string();
        lab.kubectl(&["patch", "sts/web", "--type=merge", "--field-manager=meddler", "-p", &patch]).expect_code(0);
        assert!(ours.finish().expect_code(4).stderr.contains("meddler"));
    }
}
