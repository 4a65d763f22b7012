//! A whole release against the manifests of the earlier one.

use serde_json::{Value, json};

use crate::support::{Dump, File, Output, Recording, codes, merged, run, volumes, waves};

fn file(objects: &[Value]) -> File {
    File::json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
}

fn plan(before: &[Value], after: &[Value], flags: &[&str]) -> Output {
    run(&[&["plan", "--snapshot", &file(before), "-f", &file(after)], flags].concat())
}

fn document(before: &[Value], after: &[Value]) -> Value {
    plan(before, after, &["-o", "json"]).expect_code(0).json()
}

fn example(name: &str) -> Value {
    Dump::example(name).items.remove(0)
}

fn cluster() -> Value {
    let claim = json!({"name": "data", "spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let component = json!({"name": "main", "componentDef": "x", "replicas": 2, "volumeClaimTemplates": [claim]});
    let spec = json!({"terminationPolicy": "Delete", "componentSpecs": [component]});
    object("Cluster", "store", &json!({"apiVersion": "apps.kubeblocks.io/v1", "spec": spec}))
}

fn object(kind: &str, name: &str, rest: &Value) -> Value {
    merged(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "prod"}}), rest)
}

fn with_pod(workload: &Value, pod: &Value) -> Value {
    merged(workload, &json!({"spec": {"template": {"spec": pod}}}))
}

fn losing_volumes() -> Value {
    merged(&example("web"), &json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}}))
}

#[test]
fn a_policy_in_the_file_takes_effect() {
    let [before, after] = ["before", "after"].map(|side| Dump::case(&format!("policy-in-file/{side}")).items);
    let document = plan(&before, &after, &["--fail-on=outage", "-o", "json"]).expect_code(3).json();
    assert_eq!(document["plans"][0]["impact"]["lowestReady"], 0);
    assert_eq!((&document["others"][0]["judged"], &document["gates"][0]["gate"]), (&json!(true), &json!("outage")));
}

#[test]
fn a_workload_that_is_dropped_renamed_or_moved_is_deleted() {
    let (web, service) = (losing_volumes(), object("Service", "web", &json!({})));
    let changed = |metadata| vec![service.clone(), merged(&web, &json!({"metadata": metadata}))];
    for after in [vec![service.clone()], changed(json!({"name": "new"})), changed(json!({"namespace": "other"}))] {
        let document = document(&[web.clone(), service.clone()], &after);
        let removal = document["plans"].as_array().unwrap().last().unwrap();
        assert_eq!(waves(removal), "delete web-2, delete web-1, delete web-0");
        assert_eq!(volumes(removal), ["deleted pages-web-0", "deleted pages-web-1", "deleted pages-web-2"]);
    }
}

#[test]
fn each_system_has_its_own_default_for_the_volumes_of_a_removal() {
    let fates = |workload| volumes(&document(&[workload, example("api")], &[example("api")])["plans"][1]);
    assert_eq!(fates(example("web"))[0], "retained pages-web-0");
    assert_eq!(fates(example("db"))[0], "deleted data-db-0");
    assert_eq!(fates(cluster()), ["deleted data-store-main-0", "deleted data-store-main-1"]);
    let guarded = merged(&cluster(), &json!({"spec": {"terminationPolicy": "DoNotTerminate"}}));
    assert_eq!(
        document(&[guarded, example("api")], &[example("api")])["plans"][1]["reason"]["code"],
        "deletion-refused"
    );
}

#[test]
fn a_target_a_flag_or_a_mark_keeps_a_dropped_workload() {
    let kept = merged(&losing_volumes(), &json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    for (web, flag) in [(losing_volumes(), "api"), (losing_volumes(), "--prune=false"), (kept, "--prune")] {
        plan(&[web, example("api")], &[example("api")], &[flag, "--fail-on=change"]).expect_code(0);
    }
}

#[test]
fn definitions_beside_the_earlier_release_are_not_removed() {
    let definition =
        json!({"apiVersion": "apps.kubeblocks.io/v1", "kind": "ComponentDefinition", "metadata": {"name": "y"}});
    plan(&[cluster(), definition], &[cluster()], &["--fail-on=change"]).expect_code(0);
}

#[test]
fn a_dropped_claim_is_a_lost_volume() {
    let claim = object("PersistentVolumeClaim", "files", &json!({}));
    let user = with_pod(
        &example("api"),
        &json!({"volumes": [{"name": "f", "persistentVolumeClaim": {"claimName": "files"}}]}),
    );
    for before in [user, example("api")] {
        plan(&[before, claim.clone()], &[example("api")], &["--fail-on=volume-deletion"]).expect_code(3);
    }
}

#[test]
fn config_is_stale_only_where_a_changed_key_is_read_and_no_pod_starts_again() {
    let config = |a| object("ConfigMap", "cfg", &json!({"data": {"a": a, "b": "1"}}));
    let reading = |key, image| {
        let variable = json!({"name": "V", "valueFrom": {"configMapKeyRef": {"name": "cfg", "key": key}}});
        with_pod(&example("api"), &json!({"containers": [{"name": "api", "image": image, "env": [variable]}]}))
    };
    for (key, image, code) in [("a", "api:1", 3), ("b", "api:1", 0), ("a", "api:2", 0)] {
        let (before, after) = ([config("1"), reading(key, "api:1")], [config("2"), reading(key, image)]);
        plan(&before, &after, &["--fail-on=stale-config"]).expect_code(code);
    }
}

#[test]
fn a_checksum_that_restarts_nothing_leaves_one_role_stale() {
    let release = |sum: &str| {
        let mut group = example("pd");
        let template = &mut group["spec"]["roles"][0]["standalonePattern"]["template"];
        template["metadata"]["annotations"] = json!({"checksum/config": sum});
        template["spec"]["containers"][0]["envFrom"] = json!([{"secretRef": {"name": "cfg"}}]);
        [group, object("Secret", "cfg", &json!({"stringData": {"a": sum}}))]
    };
    let warnings = document(&release("1"), &release("2"))["plans"][0]["warnings"].take();
    assert_eq!(codes(&warnings), ["outage", "stale-config"]);
    assert_eq!(warnings[1]["hint"], "kubectl instance rollout restart rolebasedgroup/pd -n prod --role router");
}

#[test]
fn another_kind_is_listed_as_not_judged_and_is_a_change() {
    let service = |port| object("Service", "web", &json!({"spec": {"ports": [{"port": port}]}}));
    let (before, after) = ([example("web"), service(80)], [example("web"), service(81)]);
    let comment = plan(&before, &after, &["--fail-on=change", "-o", "markdown"]).expect_code(3).stdout;
    assert!(comment.starts_with("**Plan:** no pod is touched; 1 changed object not judged."), "{comment}");
    assert!(comment.contains("| service/web | update | not judged |") && comment.contains("Stopped by"), "{comment}");
}

#[test]
fn the_worst_of_many_workloads_comes_first_in_a_comment() {
    let named = |number: usize, image| {
        let pod = json!({"containers": [{"name": "api", "image": image}]});
        merged(&with_pod(&example("api"), &pod), &json!({"metadata": {"name": format!("api-{number}")}}))
    };
    let [before, after] = [("api:1", 3), ("api:2", 0)].map(|(image, replicas)| {
        let spec = json!({"replicas": replicas, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}});
        (0..120).map(|it| named(it, image)).chain([merged(&example("web"), &json!({"spec": spec}))]).collect::<Vec<_>>()
    });
    let comment = plan(&before, &after, &["-o", "markdown"]).expect_code(0).stdout;
    assert_eq!(comment.lines().nth(4), Some("| statefulset/web | delete 3 | 0/3 | 3 volumes lost, outage |"));
    assert!(comment.len() < 65_536 && comment.ends_with("<!-- kubectl-instance plan -->\n"));
}

#[test]
fn expect_lets_only_the_approved_change_pass() {
    let [before, after] = ["pd", "pd-v2"].map(|name| [example(name)]);
    let approved = File::json(&document(&before, &after));
    plan(&before, &after, &["--expect", &approved]).expect_code(0);
    let other = [serde_json::from_str(&after[0].to_string().replace("sglang:v2", "sglang:v3")).unwrap()];
    for (release, difference) in [(&other, "not approved: "), (&before, "missing: ")] {
        assert!(plan(&before, release, &["--expect", &approved]).expect_code(3).stderr.contains(difference));
    }
}

#[test]
fn expect_refuses_a_step_that_the_cluster_has_added() {
    let dump = Recording::open("statefulset/scale-in-ordered-delete-claims").dump("before.yaml");
    let mut approved = dump.run(&["plan", "web", "--replicas=2"]).json();
    approved["plans"][0]["waves"].as_array_mut().unwrap().pop();
    let refused = dump.run(&["plan", "web", "--replicas=2", "--expect", &File::json(&approved)]).expect_code(3);
    assert!(refused.stderr.contains("added: 1 more to delete in web"), "{refused:?}");
}

#[test]
fn a_file_that_is_no_plan_and_the_base_of_another_release_are_errors() {
    let web = [example("web")];
    for (flag, given, cause) in [
        ("--expect", File::new("Plan: no changes."), ":1: this is not one JSON document"),
        ("--expect", File::json(&web[0]), "is not a plan"),
        ("--base", file(&[example("db")]), "shares no object with -f"),
    ] {
        let output = plan(&web, &web, &[flag, &given]).expect_code(1);
        assert!(output.stderr.contains(cause) && output.stdout.is_empty(), "{output:?}");
    }
}

#[test]
fn a_dump_that_hides_what_helm_set_is_unknown_until_the_base_is_given() {
    let marks = json!({"annotations": {"meta.helm.sh/release-name": "web"}, "managedFields": null});
    let dump = Recording::open("statefulset/scale-in-ordered-delete-claims").dump("before.yaml");
    let dump = dump.patch("StatefulSet", "web", &json!({"metadata": marks}));
    let base = dump.manifest("StatefulSet");
    let (next, base) = (File::json(&merged(&base, &json!({"spec": {"replicas": null}}))), File::json(&base));
    assert_eq!(dump.run(&["plan", "-f", &next]).plan()["reason"]["code"], "applied-unknown");
    assert_eq!(volumes(&dump.run(&["plan", "-f", &next, "--base", &base]).plan()).len(), 4);
}

#[test]
fn a_change_that_is_written_to_an_adapter_is_awaited_there() {
    let dump = Recording::open("rbg-v0.8/group-adapter-replicas").dump("before.yaml");
    let approved = File::json(&dump.run(&["plan", "rbg/demo", "--role=engine", "--replicas=5"]).json());
    let output = dump.run(&["rollout", "status", "--expect", &approved]).expect_code(5);
    assert!(output.stderr.contains("rolebasedgroupscalingadapter/demo-engine is as before"), "{output:?}");
}

#[test]
fn a_config_map_shows_its_lines_without_credentials() {
    let config = |size, word| {
        let file = format!("size: {size}\ndb:\n  password: {word}\n  url: postgres://app:{word}@db/app\n");
        [example("api"), object("ConfigMap", "cfg", &json!({"data": {"app.yaml": file, "API_TOKEN": word}}))]
    };
    for format in ["table", "wide", "markdown"] {
        let shown = plan(&config(1, "hunter2"), &config(2, "hunter3"), &["-o", format]).expect_code(0).stdout;
        assert!(shown.contains("size: 1 -> size: 2") && !shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn a_namesake_in_another_api_group_does_not_hide_a_removal() {
    let namesake = merged(&example("db"), &json!({"apiVersion": "example.test/v1"}));
    plan(&[example("api"), example("db")], &[example("api"), namesake], &["--fail-on=volume-deletion"]).expect_code(3);
}
