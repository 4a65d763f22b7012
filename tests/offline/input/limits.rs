//! Input past a limit is refused, and input within one is not.

use kubectl_instance::manifest;
use serde_json::json;

use super::{HEAD, read, refusal};
use crate::support::{File, run};

const MIB: usize = 1 << 20;

fn nested(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

fn json_with(value: &str) -> String {
    format!(r#"{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "a"}}, "a": {value}}}"#)
}

#[test]
fn nesting_ends_at_a_hundred_levels() {
    let forms: [fn(usize) -> String; 3] = [
        |depth| json_with(&nested(depth)),
        |depth| format!("{HEAD}a: {}", nested(depth)),
        |depth| format!("{HEAD}a:\n{}x", "- ".repeat(depth)),
    ];
    for form in forms {
        assert_eq!(read(form(99)).unwrap().len(), 1);
        for depth in [100, 100_000] {
            assert!(refusal(form(depth)).contains("deeper than the limit"));
        }
    }
    let through_alias = format!("{HEAD}a: &a {}\nb: {}", nested(90), nested(90).replace("[]", "[*a]"));
    assert!(refusal(through_alias).contains("deeper than the limit"));
}

#[test]
fn aliases_cannot_multiply_a_file() {
    for (first, next) in [("[x, x]", "[*, *, *, *]"), ("{k: v}", "{<<: [*, *, *, *]}")] {
        let level = |level: usize| format!("a{}: &a{0} {}\n", level + 1, next.replace('*', &format!("*a{level}")));
        let bomb = format!("{HEAD}a0: &a0 {first}\n{}", (0..40).map(level).collect::<String>());
        assert!(refusal(bomb).contains("aliases expand past the limit"));
    }
}

#[test]
fn thousands_of_objects_may_share_an_anchor() {
    let item = |spec: &str| format!("- {{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {spec}}}\n");
    let first = item(&format!("&spec {{a: {}}}", "x".repeat(2000)));
    let list = format!("apiVersion: v1\nkind: List\nitems:\n{first}{}", item("*spec").repeat(2500));
    assert_eq!(read(list).unwrap().len(), 2501);
}

#[test]
fn an_object_ends_at_16_mib() {
    let text = format!("\"{}\"", "x".repeat(17 * MIB));
    for content in [json_with(&text), format!("{HEAD}a: {text}")] {
        assert!(refusal(content).contains("an object is larger than the limit of 16 MiB"));
    }
}

#[test]
fn a_file_past_the_limit_is_not_read() {
    let file = File::new("");
    let grow = |size: usize| std::fs::File::create(&*file).unwrap().set_len(size as u64).unwrap();
    grow(64 * MIB + 1);
    assert!(manifest::read(&[(*file).into()], false).unwrap_err().message.ends_with("limit of 64 MiB"));
    grow(1024 * MIB + 1);
    let problem = manifest::read_snapshot(&[(*file).into()], "", &|_| false).unwrap_err();
    assert!(problem.message.ends_with("limit of 1024 MiB"));
}

#[test]
fn one_command_takes_a_million_pods_and_no_more() {
    let group = crate::support::read_yaml("examples/pd.yaml");
    let mut role = group["spec"]["roles"][0].clone();
    role["replicas"] = 100_000.into();
    let object = |kind: &str, name: String, spec| json!({"apiVersion": group["apiVersion"], "kind": kind, "metadata": {"name": name}, "spec": spec});
    let spec = json!({"replicas": 1000, "groupTemplate": {"spec": {"roles": [role]}}});
    let nested = File::json(&object("RoleBasedGroupSet", "pd".into(), spec));
    let groups = (0..11).map(|number| object("RoleBasedGroup", format!("pd-{number}"), json!({"roles": [role]})));
    let many = File::json(&json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(groups)}));
    for (file, words) in [
        (&nested, &["plan", "pd", "--image=*=next:1"][..]),
        (&nested, &["get", "pd"]),
        (&nested, &["rollout", "restart", "pd", "--dry-run"]),
        (&many, &["plan", "-f", &many]),
        (&many, &["get"]),
    ] {
        let refused = run(&[words, &["--snapshot", file]].concat()).expect_code(1);
        assert!(refused.stderr.contains("more than 1000000, the limit of one command"), "{words:?}: {refused:?}");
    }
}
