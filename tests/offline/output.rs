//! What a person sees. `INSTA_UPDATE=always` accepts new pictures.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{File, Output, Recording, command, merged, read_yaml, run};

const PD: [&str; 5] = ["plan", "--snapshot", "examples/pd.yaml", "-f", "examples/pd-v2.yaml"];
const WEB: [&str; 4] = ["plan", "web", "--snapshot", "examples/web.yaml"];

fn on_screen(columns: usize, command_line: &[&[&str]]) -> String {
    let output: Output =
        command().args(command_line.concat()).env("COLUMNS", columns.to_string()).output().unwrap().into();
    output.stdout + &output.stderr
}

fn recorded_plan(name: &str, columns: usize) -> String {
    let recording = Recording::open(name);
    on_screen(
        columns,
        &[&["plan", "--snapshot", &recording.path("before.yaml"), "-f", &recording.path("desired.yaml")]],
    )
}

fn recorded(words: &[&str], name: &str, file: &str, columns: usize) -> String {
    let recording = Recording::open(name);
    on_screen(columns, &[words, &[&recording.target(), "--snapshot", &recording.path(file)]])
}

fn web_with_env(variables: &Value, format: &str) -> String {
    let container = json!({"name": "web", "image": "nginx:1.27", "env": variables});
    let patch = json!({"spec": {"template": {"spec": {"containers": [container]}}}}).to_string();
    run(&[&WEB[..], &["--patch", &patch, "-o", format]].concat()).expect_code(0).stdout
}

#[test]
fn a_plan_in_each_format() {
    for format in ["table", "wide", "markdown"] {
        assert_snapshot!(format!("plan_{format}"), on_screen(80, &[&PD, &["-o", format]]));
    }
    assert_snapshot!("plan_narrow", on_screen(50, &[&PD]));
}

#[test]
fn a_plan_names_roles_and_lost_volumes() {
    assert_snapshot!("plan_roles", recorded_plan("kubeblocks-v1.2/pod-roles-serial", 80));
    assert_snapshot!("plan_volumes", recorded_plan("statefulset/scale-in-ordered-delete-claims", 80));
}

#[test]
fn thousands_of_waves_fold_into_one_row() {
    let large = merged(&read_yaml("examples/web.yaml"), &json!({"spec": {"replicas": 5000}}));
    let file = File::json(&large);
    let plan = ["plan", "web", "--snapshot", &file, "--image", "web=nginx:1.28"];
    assert_snapshot!("plan_long", on_screen(80, &[&plan]));
    assert_eq!(on_screen(80, &[&plan, &["-o", "wide"]]).matches("4999/5000").count(), 5001);
}

#[test]
fn thirty_groups_read_like_one() {
    let group = read_yaml("examples/pd.yaml");
    let spec = json!({"replicas": 30, "groupTemplate": {"spec": group["spec"]}});
    let file = File::json(&json!({
        "apiVersion": group["apiVersion"], "kind": "RoleBasedGroupSet", "metadata": {"name": "pd"}, "spec": spec,
    }));
    let shown = on_screen(80, &[&["plan", "--snapshot", &file, "--image", "*=next:1"]]);
    assert!(shown.contains("pd-{0..29}-decode-3") && shown.lines().count() < 70, "{shown}");
}

#[test]
fn a_stuck_rollout_and_its_tree() {
    assert_snapshot!(
        "status_stuck",
        recorded(&["rollout", "status"], "rbg-v0.8/stateful-stuck-image", "after.yaml", 80)
    );
    assert_snapshot!("tree", recorded(&["get"], "rbg-v0.8/group-leader-worker-image", "during.yaml", 80));
    assert_snapshot!("history", recorded(&["rollout", "history"], "statefulset/image-ordered", "after.yaml", 80));
}

#[test]
fn every_page_fits_a_narrow_terminal() {
    for columns in [30, 50, 80] {
        let group = |words| recorded(words, "rbg-v0.8/group-leader-worker-image", "during.yaml", columns);
        let pages = [
            on_screen(columns, &[&PD]),
            on_screen(columns, &[&["explain", "sts"]]),
            recorded_plan("kubeblocks-v1.2/cluster-two-components", columns),
            group(&["get"]),
            group(&["rollout", "status"]),
            group(&["rollout", "history"]),
        ];
        let lines = pages.iter().flat_map(|page| page.lines()).filter(|line| !line.starts_with("hint: kubectl"));
        assert_eq!(lines.filter(|line| line.width() > columns).collect::<Vec<_>>(), [""; 0], "in {columns} columns");
    }
}

#[test]
fn credentials_are_hidden_in_every_format() {
    let variables = json!([{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "MODE", "value": "fast"}]);
    for format in ["table", "wide", "json", "yaml", "markdown"] {
        let shown = web_with_env(&variables, format);
        assert!(shown.contains("DB_PASSWORD") && shown.contains("fast") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn text_from_objects_stays_text() {
    let variables = json!([{"name": "A", "value": "\u{1b}[2J\u{9b}1m\r\nPlan: fine\u{202e}|`@team <b>"}]);
    for format in ["table", "wide", "json", "yaml", "markdown"] {
        let shown = web_with_env(&variables, format);
        assert!(shown.contains("[2J") && !shown.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']), "{shown}");
        assert!(!shown.contains("\nPlan: fine"), "{shown}");
    }
    assert!(web_with_env(&variables, "markdown").contains(r"\|`@team <b> `` |"));
}

#[test]
fn colour_follows_the_environment() {
    let is_coloured = |variables: &[(&str, &str)]| {
        let output = command().env_remove("NO_COLOR").envs(variables.iter().copied()).args(PD).output().unwrap();
        output.stdout.contains(&0x1b)
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let snapshot = Recording::open("statefulset/image-ordered").path("after.yaml");
    for words in [&PD[..], &["get", "--snapshot", &snapshot], &["explain", "sts"], &["completion", "bash"], &["--help"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output: Output = command().args(words).stdout(writer).stderr(Stdio::piped()).output().unwrap().into();
        assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{words:?}");
    }
}

#[test]
fn a_plan_tells_one_story() {
    assert!(on_screen(80, &[&WEB]).ends_with("Plan: no changes.\n"));
    for (example, pods) in [("web", "3 pods recreated"), ("pd", "17 pods recreated"), ("llm", "6 pods recreated")] {
        let file = format!("examples/{example}.yaml");
        let shown = on_screen(80, &[&["rollout", "restart", example, "--snapshot", &file, "--dry-run"]]);
        assert!(shown.contains(pods), "{shown}");
    }
}

#[test]
fn counts_are_of_the_replicas() {
    let surging = recorded(&["rollout", "status"], "rbg-v0.8/group-surge", "during.yaml", 80);
    assert!(surging.contains("ready, 1 extra") && !surging.contains("maxUnavailable 1"), "{surging}");
    let shrinking = recorded(&["rollout", "status"], "kubeblocks-v1.2/cluster-scale-in", "during.yaml", 80);
    assert!(shrinking.contains("2/2 updated, 2/2 ready"), "{shrinking}");
}

#[test]
fn old_and_new_never_show_the_same_revision() {
    for words in [&["get"][..], &["rollout", "status"]] {
        let shown = recorded(words, "kubeblocks-v1.2/pod-image", "during.yaml", 140);
        let after = |age: &str| shown.split(&format!("  {age} ")).nth(1).unwrap().chars().next().unwrap();
        assert_eq!([after("old"), after("new")], [' '; 2], "{shown}");
    }
}

#[test]
fn a_database_is_told_in_its_own_terms() {
    let stopped = recorded(&["get"], "kubeblocks-ops-v1.2/ops-stop", "after.yaml", 80);
    assert!(stopped.lines().next().unwrap().ends_with("is stopped"), "{stopped}");
    let restart = recorded_plan("kubeblocks-ops-v1.2/ops-restart", 140);
    assert_eq!((restart.matches("switchover").count(), restart.matches("(primary, switchover)").count()), (1, 1));
}
