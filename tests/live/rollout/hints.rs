//! Hints run as they are printed: on the same cluster, in the same namespace, as the same user.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{lab_with, tags};
use crate::harness::{Lab, Running, stateful_set};
use crate::support::{self, File, Output};

/// Pastes a line into a shell that has kubectl and this plugin, but no kubeconfig.
fn paste(lab: &Lab, line: &str) -> Output {
    let programs = [support::command(), lab.kubectl_command(&[])];
    let folders = programs.iter().map(|program| Path::new(program.get_program()).parent().unwrap());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).env("PATH", std::env::join_paths(folders).unwrap()).env("KUBECONFIG", "/dev/null");
    Running::start(shell.env("KUBECACHEDIR", env!("CARGO_TARGET_TMPDIR")).env("COLUMNS", "1000"), "").finish()
}

#[test]
fn hints_lead_on_from_one_another() {
    let Some(lab) = lab_with(&stateful_set("web", 3)) else { return };
    // The current context leads nowhere, and the right one has no namespace and a name that needs quotes.
    let mut config = lab.config.clone();
    config["contexts"] = json!([{"name": "it's staging", "context": {"cluster": "lab", "user": "lab"}}]);
    config["current-context"] = json!("");
    let file = File::json(&config);
    let flags = format!(
        r#"--kubeconfig {} --context "it's staging" --as me --as-group system:masters -n {}"#,
        &*file, lab.namespace
    );
    let follow = |command: &str, code: i32| {
        let first =
            paste(&lab, &format!("kubectl instance {command} {flags} --token {}", lab.token())).expect_code(code);
        let printed = first.stdout + &first.stderr;
        let hint =
            printed.lines().rev().find_map(|line| Some(&line[line.find("hint: ").and(line.find("kubectl "))?..]));
        let hint = hint.unwrap_or_else(|| panic!("no command in {printed}"));
        assert!(hint.contains("--as me") && !printed.contains(lab.token()), "{printed}");
        paste(&lab, hint).expect_code(0)
    };
    assert!(follow("get nothing", 1).stdout.contains("web"));
    assert!(follow("rollout undo web --to-revision 9", 1).stdout.contains("(current)"));
    follow("apply web --image app=app:broken --wait --progress-deadline 1s", 4);
    lab.wait_until_rolled_out("web");
    follow("apply web --image app=app:2 --canary 1 --wait", 0);
    lab.wait_until_rolled_out("web");
    paste(&lab, &format!("kubectl instance pause web {flags}")).expect_code(0);
    follow("apply web --image app=app:3 --wait", 6);
    lab.wait_until_rolled_out("web");
    follow("scale web --remove web-0", 3);
    lab.wait_until_rolled_out("web");
    lab.kubelet.make_unready("web-0");
    assert!(follow("rollout status web --progress-deadline 1s", 4).stdout.contains("web-0"));
    assert_eq!(tags(&lab), "3 3 3");
}
