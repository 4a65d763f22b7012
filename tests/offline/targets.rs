//! Naming a target, and the errors for naming it badly.

use serde_json::json;

use crate::support::{Dump, File, Recording, merged, read_yaml, run};

const WEB: [&str; 2] = ["--snapshot", "examples/web.yaml"];

#[test]
fn every_spelling_finds_the_same_object() {
    for words in
        ["web", "sts/web", "sts web", "StatefulSet/web", "statefulsets.apps/web", "statefulset.v1.apps/web", ""]
    {
        let args: Vec<_> = ["plan", "-o", "json"].into_iter().chain(WEB).chain(words.split_whitespace()).collect();
        let plan = run(&args).expect_code(0).plan();
        assert_eq!((&plan["target"]["name"], &plan["outcome"]), (&json!("web"), &json!("unchanged")), "{words}");
    }
}

#[test]
fn bad_input_names_the_cause_and_gives_the_exit_code() {
    let cases: [(&[&str], i32, &str); 12] = [
        (&["plan", "ds/web"], 1, "\"ds\" is not a supported kind"),
        (&["plan", "sts/api"], 1, "sts/api is not in the snapshot"),
        (&["plan", "web", "-n", "test"], 1, "it is in prod"),
        (&["plan", "web", "--role", "decode"], 1, "decode"),
        (&["plan", "web", "--image", "db=postgres"], 1, "its containers are: web"),
        (&["plan", "web", "--patch", "{\"spec\":"], 1, "--patch"),
        (&["plan", "web", "--patch", "{\"metadata\":{\"name\":\"api\"}}"], 1, "identity"),
        (&["plan", "web", "--replicas", "-1"], 2, "a whole number from 0"),
        (&["plan", "sts/web", "api"], 2, "TYPE/NAME"),
        (&["plan", "web", "--controller", "kubeblocks@0.9"], 2, "not supported"),
        (&["scale", "web", "--replicas", "1"], 2, "a snapshot cannot be written to"),
        (&["apply", "web", "--dry-run"], 2, "nothing to apply"),
    ];
    for (args, code, message) in cases {
        let output = run(&[args, &WEB].concat()).expect_code(code);
        assert!(output.stderr.contains(message) && output.stdout.is_empty(), "{args:?}: {output:#?}");
    }
}

#[test]
fn an_ambiguous_name_lists_the_choices() {
    let twin = merged(&read_yaml("examples/db.yaml"), &json!({"metadata": {"name": "web"}}));
    let snapshot = Dump { items: vec![read_yaml("examples/web.yaml"), twin] }.write();
    let stderr = run(&["plan", "web", "--snapshot", &snapshot]).expect_code(1).stderr;
    assert!(
        stderr.contains("statefulset.apps/web") && stderr.contains("instanceset.workloads.kubeblocks.io/web"),
        "{stderr}"
    );
}

#[test]
fn a_file_of_mixed_kinds_plans_its_workloads_and_shows_no_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: opensesame}\n---\n";
    let file = File::new(secret.to_owned() + &std::fs::read_to_string("examples/web.yaml").unwrap());
    let earlier = File::new(std::fs::read_to_string(&*file).unwrap().replace("opensesame", "opensesame2"));
    for format in ["table", "wide", "json", "yaml", "markdown"] {
        let output = run(&["plan", "-f", &file, "--snapshot", &earlier, "-o", format]).expect_code(0);
        assert!(!output.stdout.contains("b3BlbnNlc2Ft"), "its base64 is shown");
        assert!(output.stdout.contains("login") && output.stdout.contains("web"), "{output:#?}");
        assert!(!(output.stdout + &output.stderr).contains("opensesame"));
    }
}

#[test]
fn a_manifest_planned_against_itself_writes_nothing() {
    for example in ["pd", "db", "cache", "web"].map(|name| format!("examples/{name}.yaml")) {
        let plan = run(&["plan", "--snapshot", &example, "-f", &example, "-o", "json"]).expect_code(0).plan();
        assert_eq!((&plan["outcome"], &plan["writes"]), (&json!("unchanged"), &json!([])), "{example}");
    }
}

#[test]
fn a_target_that_does_not_exist_is_planned_as_a_creation() {
    let plan =
        run(&["plan", "-f", "examples/web.yaml", "--snapshot", "examples/db.yaml", "-o", "json"]).expect_code(0).plan();
    assert_eq!(plan["writes"][0]["verb"], "create");
    assert_eq!(plan["waves"][2]["steps"][0]["instance"], "web-2");
    assert_eq!(plan["volumes"][0], json!({"name": "pages-web-0", "fate": "created"}));
}

#[test]
fn a_change_to_an_owned_set_goes_to_its_owner_unless_direct() {
    let before = Recording::open("rbg-v0.8/group-image").path("before.yaml");
    let ask =
        |args: &[&str]| run(&[args, &["ris/demo-engine", "--snapshot", &before, "--dry-run", "-o", "json"]].concat());
    for args in [&["scale", "--replicas", "1"][..], &["apply", "--patch", r#"{"spec":{"replicas":1}}"#]] {
        let plan = ask(args).expect_code(0).plan();
        assert_eq!(plan["writes"][0]["object"]["kind"], "RoleBasedGroup", "{args:?}");
        assert_eq!(plan["waves"][0]["steps"].as_array().unwrap().len(), 2, "{args:?}");
    }
    assert!(ask(&["scale", "--replicas", "1", "--direct"]).expect_code(3).stderr.contains("--allow revert"));
    let direct = ask(&["scale", "--replicas", "1", "--direct", "--allow", "revert"]).expect_code(0).plan();
    assert_eq!(direct["writes"][0]["object"]["kind"], "RoleInstanceSet");
}

#[test]
fn an_owner_is_matched_by_uid_and_never_by_version() {
    let written_to = |patch| {
        let mut dump = Recording::open("rbg-v0.8/group-image").dump("before.yaml");
        let owner = &mut dump.object("RoleInstanceSet", "demo-engine")["metadata"]["ownerReferences"][0];
        *owner = merged(owner, &patch);
        let plan =
            run(&["plan", "ris/demo-engine", "--replicas", "1", "--snapshot", &dump.write(), "-o", "json"]).plan();
        plan["writes"][0]["object"]["kind"].clone()
    };
    assert_eq!(written_to(json!({"apiVersion": "workloads.x-k8s.io/v1alpha1"})), "RoleBasedGroup");
    assert_eq!(written_to(json!({"uid": "an-earlier-group"})), "RoleInstanceSet");
}
