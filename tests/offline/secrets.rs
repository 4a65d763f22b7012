//! No output and no record shows a credential.

use kubectl_instance::model::{Edit, Request};
use serde_json::{Value, json};

use crate::support::{Dump, Recording, codes, merged, run};

const SET: &str = "InstanceSet";
const HISTORY: &str = "kubectl-instance/history";

fn plan_case(case: &str, flags: &[&str]) -> String {
    let [before, after] = ["before", "after"].map(|file| format!("tests/cases/{case}/{file}.yaml"));
    let output = run(&[&["plan", "--snapshot", &before, "-f", &after], flags].concat()).expect_code(0);
    output.stdout + &output.stderr
}

#[test]
fn no_format_shows_a_credential_unless_asked_to() {
    for case in ["credentials", "credentials-fluid"] {
        for format in ["table", "wide", "json", "yaml", "markdown"] {
            let shown = plan_case(case, &["-o", format]);
            assert!(!shown.contains("OLD") && !shown.contains("NEW") && shown.contains("changed)"), "{shown}");
        }
    }
    let shown: Value = serde_json::from_str(&plan_case("credentials", &["-o", "json", "--show-secrets"])).unwrap();
    for field in ["sets", "specChanges"] {
        assert_eq!(shown["plans"][0][field].to_string().matches("NEW").count(), 18);
    }
}

#[test]
fn a_manifest_with_a_credential_is_shown_whole_or_not_at_all() {
    let mut dump = Dump { items: serde_saphyr::from_multiple(include_str!("../../examples/store.yaml")).unwrap() };
    for item in &mut dump.items {
        for list in ["/spec/containers/0", "/spec/template/spec/containers/0"] {
            item.pointer_mut(list).into_iter().for_each(|container| container["args"] = json!(["--password=hunter2"]));
        }
    }
    let adopt = ["adopt", "its/store", "--from", "sts/store", "--dry-run"];
    let hidden = dump.run(&adopt).expect_code(0);
    assert!(hidden.plan()["manifest"].is_null() && !hidden.stdout.contains("hunter2"));
    assert!(codes(&hidden.plan()["warnings"]).contains(&"manifest-hidden"));
    assert!(dump.run(&[&adopt[..], &["--show-secrets"]].concat()).plan()["manifest"].to_string().contains("hunter2"));
}

fn release(dump: &Dump, image: &str, password: Option<&str>) -> Dump {
    let env = Value::from_iter(password.map(|password| json!({"name": "DB_PASSWORD", "value": password})));
    let containers = json!([{"name": "db", "image": image, "env": env}]);
    dump.applied(&merged(&dump.manifest(SET), &json!({"spec": {"template": {"spec": {"containers": containers}}}})))
}

fn first_release() -> Dump {
    release(&Recording::open("kubeblocks-v1.2/pod-image").dump("before.yaml"), "db:2", Some("first-pw"))
}

fn record(dump: &Dump) -> String {
    dump.of_kind(SET).next().unwrap()["metadata"]["annotations"][HISTORY].as_str().unwrap().to_owned()
}

fn container(dump: &Dump) -> Value {
    dump.spec(SET)["template"]["spec"]["containers"][0].take()
}

#[test]
fn the_history_keeps_no_credential_and_an_undo_still_has_it() {
    let second = release(&first_release(), "db:3", Some("first-pw"));
    assert!(!record(&second).contains("first-pw"));
    assert_eq!(container(&second.edited(SET, Edit::Undo(None))), container(&first_release()));
}

#[test]
fn an_undo_never_writes_a_placeholder() {
    let undo =
        |image, password| release(&first_release(), image, password).changed(SET, &[Request::Edit(Edit::Undo(None))]);
    let rotated = container(&undo("db:3", Some("second-pw")).unwrap());
    assert_eq!((&rotated["image"], &rotated["env"][0]["value"]), (&json!("db:2"), &json!("second-pw")));
    for refused in [undo("db:3", None), undo("db:2", Some("second-pw"))] {
        assert!(refused.unwrap_err().message.contains("DB_PASSWORD"));
    }
}

#[test]
fn a_history_of_format_1_is_read_whole_and_cleared_by_the_next_write() {
    let mut dump = release(&first_release(), "db:3", None);
    let entry = |dump: &Dump, number| json!({"revision": number, "fields": {"template": dump.spec(SET)["template"]}});
    let old = json!({"version": 1, "parts": {"": [entry(&first_release(), 1), entry(&dump, 2)]}});
    dump.object(SET, "db")["metadata"]["annotations"][HISTORY] = json!(old.to_string());
    assert_eq!(container(&dump.edited(SET, Edit::Undo(None))), container(&first_release()));
    assert!(!record(&release(&dump, "db:4", None)).contains("first-pw"));
}
