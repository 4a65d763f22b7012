//! `get`, `explain` and `rollout history`.

use serde_json::{Value, json};

use crate::support::{Dump, Recording, codes, run};

const EXAMPLES: [&str; 6] =
    ["--snapshot", "examples/pd.yaml", "--snapshot", "examples/db.yaml", "--snapshot", "examples/web.yaml"];

/// The names, without their kinds.
fn listed(source: &[&str], words: &[&str]) -> Vec<String> {
    let names = run(&[&["get", "-o", "name"], source, words].concat()).expect_code(0).stdout;
    names.lines().map(|line| line.split_once('/').unwrap().1.to_owned()).collect()
}

#[test]
fn sets_are_chosen_by_kind_owner_and_role() {
    assert_eq!(listed(&EXAMPLES, &[]), ["db", "pd-decode", "pd-prefill", "pd-router", "web"]);
    assert_eq!(listed(&EXAMPLES, &["sts"]), ["web"]);
    assert_eq!(listed(&EXAMPLES, &["rbg", "--role", "decode"]), ["pd-decode"]);
}

#[test]
fn sets_are_chosen_by_namespace_and_by_an_owners_labels() {
    let labels = json!({"metadata": {"labels": {"team": "shop"}}});
    let group =
        Recording::open("rbg-v0.8/group-image").dump("after.yaml").patch("RoleBasedGroup", "demo", &labels).write();
    let source = ["--snapshot", &group, "--snapshot", "examples/web.yaml"];
    assert_eq!(listed(&source, &["-n", "prod"]), ["web"]);
    assert_eq!(listed(&source, &["-n", "prod", "-A"]).len(), 2);
    assert_eq!(listed(&source, &["-l", "team=shop"]), ["demo-engine"]);
    let nothing = run(&[&["get", "-l", "team=none"], &source[..]].concat()).expect_code(0);
    assert_eq!((nothing.stdout.as_str(), nothing.stderr.as_str()), ("", "No sets found.\n"));
}

#[test]
fn a_selector_cannot_go_with_a_name() {
    run(&[&["get", "web", "-l", "a=b"], &EXAMPLES[..]].concat()).expect_code(2);
}

#[test]
fn unowned_members_come_with_the_repair() {
    let orphan = json!({"metadata": {"ownerReferences": null}});
    let dump = Recording::open("rbg-v0.8/group-image").dump("after.yaml");
    let file = dump.patch("RoleInstance", "demo-engine-1", &orphan).write();
    for target in [&[][..], &["demo"]] {
        let shown = run(&[&["get", "--snapshot", &file], target].concat()).expect_code(0).stdout;
        assert!(
            shown.contains("unowned") && shown.contains("kubectl instance adopt roleinstanceset/demo-engine"),
            "{shown}"
        );
    }
}

#[test]
fn instances_without_a_set_are_pointed_out() {
    let orphan = json!({"metadata": {"ownerReferences": null}});
    let dump = Recording::open("rbg-v0.8/stateful-image-default").dump("after.yaml");
    let warnings = |dump: &Dump| run(&["get", "--snapshot", &dump.write(), "-o", "json"]).json()["warnings"].take();
    let dump = dump.patch("RoleInstance", "web-1", &orphan);
    assert_eq!(codes(&warnings(&dump)), ["unowned-members"]);
    let released = dump.without("RoleInstanceSet", "web");
    assert!(warnings(&released)[0]["message"].as_str().unwrap().ends_with("owns roleinstance/web-1"));
    let shown = run(&["get", "--snapshot", &released.write()]).expect_code(0).stdout;
    assert!(shown.contains("use adopt"), "{shown}");
}

#[test]
fn a_malformed_set_does_not_hide_the_others() {
    let malformed = json!({"spec": {"replicas": "many"}});
    let file = Recording::open("rbg-v0.8/stateful-env").dump("after.yaml");
    let name = file.of_kind("RoleInstanceSet").next().unwrap()["metadata"]["name"].as_str().unwrap().to_owned();
    let file = file.patch("RoleInstanceSet", &name, &malformed).write();
    let shown = run(&["get", "--snapshot", &file, "--snapshot", "examples/web.yaml"]).expect_code(0).stdout;
    assert!(shown.contains("statefulset/web") && shown.contains("is left out"), "{shown}");
}

#[test]
fn a_targets_json_has_each_pod_and_pending_action() {
    let file = Recording::open("statefulset/image-ordered").path("during.yaml");
    let document = run(&["get", "web", "--snapshot", &file, "-o", "json"]).expect_code(0).json();
    assert_eq!(document["state"], "progressing");
    let instances = document["sets"][0]["instances"].as_array().unwrap();
    let first = instances.iter().find(|instance| instance["name"] == "web-0").unwrap();
    assert_eq!((&first["pending"], &first["pods"][0]["name"]), (&json!("recreate"), &json!("web-0")));
}

#[test]
fn every_supported_kind_is_explained() {
    let kinds = run(&["explain", "-o", "json"]).expect_code(0).json();
    for kind in kinds["kinds"].as_array().unwrap() {
        let name = format!("{}.{}", kind["kind"].as_str().unwrap(), kind["group"].as_str().unwrap());
        let document = run(&["explain", &name, "-o", "json"]).expect_code(0).json();
        assert!(document["explanations"][0]["rules"][0].is_object(), "{name}: {document}");
    }
    run(&["explain", "daemonset"]).expect_code(1);
}

#[test]
fn the_controller_flag_picks_among_kinds_of_one_name() {
    let controllers = |words: &[&str]| -> Vec<Value> {
        let document = run(&[&["explain", "instanceset", "-o", "json"], words].concat()).expect_code(0).json();
        document["explanations"].as_array().unwrap().iter().map(|each| each["controller"].clone()).collect()
    };
    assert_eq!(controllers(&[]).len(), 2);
    assert_eq!(controllers(&["--controller", "kubeblocks@1.0"]), ["kubeblocks@1.0"]);
}

#[test]
fn history_can_show_one_revision() {
    let file = Recording::open("statefulset/image-ordered").path("after.yaml");
    let history =
        |revision| run(&["rollout", "history", "web", "--snapshot", &file, "--revision", revision, "-o", "json"]);
    let revisions = history("2").expect_code(0).json()["histories"][0]["revisions"].take();
    assert_eq!((revisions.as_array().unwrap().len(), &revisions[0]["current"]), (1, &json!(true)));
    assert!(history("9").expect_code(1).stderr.contains("has no revision 9"));
}
