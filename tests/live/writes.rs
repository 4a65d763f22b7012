//! Guarded writes, against the real API server.

use kubectl_instance::cluster::{Guard, Permission, Written};
use kubectl_instance::model::{CONFIG_MAP, Kind, Object, Result, Write};
use serde_json::{Value, json};

use crate::harness::{Fault, Lab, Seen, User, block_on, stateful_set};
use crate::mirror::connect;
use crate::support::merged;

const SET: Kind = Kind::new("apps", "StatefulSet", "statefulsets", &["v1"]);
/// No controller writes to these.
const DATASET: Kind = Kind::new("data.fluid.io", "Dataset", "datasets", &["v1alpha1"]);

fn dataset(lab: &Lab) -> Value {
    let spec = json!({"roles": [{"name": "a", "size": 1}, {"name": "b", "size": 1}]});
    let metadata = json!({"name": "one", "namespace": lab.namespace});
    json!({"apiVersion": "data.fluid.io/v1alpha1", "kind": "Dataset", "metadata": metadata, "spec": spec})
}

fn object(value: &Value) -> Object {
    Object::from_value(value).unwrap()
}

fn patch(live: &Value, change: &Value) -> Write {
    Write::Patch { live: object(live), desired: object(&merged(live, change)) }
}

fn send(user: &User, kind: &Kind, write: &Write, guard: Guard) -> Result<Written> {
    block_on(connect(user).write(kind, write, guard, false))
}

fn conflicts(user: &User, write: &Write, guard: Guard) -> bool {
    matches!(send(user, &DATASET, write, guard).unwrap(), Written::Conflict)
}

#[test]
fn a_patch_holds_only_its_guards_and_the_change() {
    let Some(lab) = Lab::start() else { return };
    let (live, proxy) = (lab.create(&dataset(&lab)), lab.proxy());
    let roles = json!([{"name": "a", "size": 1}, {"name": "b", "size": 2}]);
    let change = json!({"spec": {"roles": roles}, "status": {"a": 1}, "metadata": {"managedFields": null}});
    assert!(!conflicts(&proxy, &patch(&live, &change), Guard::Version));
    let expected = json!([
        {"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]},
        {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]},
        {"op": "test", "path": "/spec/roles/1/name", "value": "b"},
        {"op": "replace", "path": "/spec/roles/1/size", "value": 2},
    ]);
    assert_eq!(proxy.log()[0].body.parse::<Value>().unwrap(), expected);
    assert!(lab.get("Dataset", "one")["metadata"]["managedFields"].to_string().contains(r#""instance-plugin""#));
}

#[test]
fn the_generation_guard_minds_the_spec_and_the_written_metadata_but_not_the_status() {
    let Some(lab) = Lab::start() else { return };
    let live = lab.create(&dataset(&lab));
    let label = |key: &str| json!({"metadata": {"labels": {key: "x"}}});
    lab.patch("Dataset", "one/status", &json!({"status": {"a": 1}}));
    assert!(conflicts(&lab, &patch(&live, &label("a/b")), Guard::Version));
    assert!(conflicts(&lab, &Write::delete(&object(&live)), Guard::Version));
    assert!(!conflicts(&lab, &patch(&live, &label("a/b")), Guard::Generation));
    assert!(conflicts(&lab, &patch(&live, &label("c")), Guard::Generation), "it would drop the first label");
    assert!(!conflicts(&lab, &patch(&live, &json!({"spec": {"x": 1}})), Guard::Generation));
    assert!(conflicts(&lab, &patch(&live, &json!({"spec": {"y": 1}})), Guard::Generation));
}

#[test]
fn an_object_that_is_gone_replaced_or_already_there_is_a_conflict() {
    let Some(lab) = Lab::start() else { return };
    let live = lab.create(&dataset(&lab));
    assert!(conflicts(&lab, &Write::Create(object(&dataset(&lab))), Guard::Version));
    lab.delete("Dataset", "one");
    for is_replaced in [false, true] {
        let standing = is_replaced.then(|| lab.create(&dataset(&lab)));
        for guard in [Guard::Version, Guard::Generation] {
            assert!(conflicts(&lab, &patch(&live, &json!({"spec": {"x": 1}})), guard));
            assert!(conflicts(&lab, &Write::delete(&object(&live)), guard));
        }
        assert_eq!(lab.find("Dataset", "one"), standing);
    }
}

#[test]
fn a_refusal_and_a_warning_come_in_the_servers_words() {
    let Some(lab) = Lab::start() else { return };
    let live = lab.create(&stateful_set("web", 0));
    let refusal = |change| send(&lab, &SET, &patch(&live, &change), Guard::Generation).unwrap_err().message;
    assert!(refusal(json!({"spec": {"replicas": -1}})).contains("must be greater than or equal to 0"));
    let misspelt = refusal(json!({"spec": {"replica": 1}}));
    assert!(misspelt.ends_with(&format!(r#"{}: unknown field "spec.replica""#, lab.namespace)), "{misspelt}");

    let cluster = connect(&lab);
    let dated = json!({"spec": {"template": {"spec": {"nodeSelector": {"beta.kubernetes.io/os": "linux"}}}}});
    block_on(cluster.write(&SET, &patch(&live, &dated), Guard::Generation, false)).unwrap();
    assert!(cluster.take_warnings()[0].ends_with(r#"use "kubernetes.io/os" instead"#));
    assert!(cluster.take_warnings().is_empty());
}

#[test]
fn a_dry_run_stores_nothing() {
    let Some(lab) = Lab::start() else { return };
    let live = lab.create(&dataset(&lab));
    let other = object(&merged(&dataset(&lab), &json!({"metadata": {"name": "two"}})));
    for write in [patch(&live, &json!({"spec": {"x": 1}})), Write::delete(&object(&live)), Write::Create(other)] {
        let written = block_on(connect(&lab).write(&DATASET, &write, Guard::Version, true)).unwrap();
        assert!(!matches!(written, Written::Conflict));
    }
    assert_eq!(lab.list("Dataset"), [live]);
}

#[test]
fn each_write_happens_once_whatever_is_lost() {
    for fault in [Fault::LoseReply, Fault::LoseRequest, Fault::Status(500)] {
        let Some(lab) = Lab::start() else { return };
        let proxy = lab.proxy();
        // Without `get`, the check after a lost reply must list.
        let verbs = ["list", "create", "patch", "delete"];
        let user = lab.user(&json!([{"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": verbs}]));
        let write = |write: Write| {
            proxy.inject_once(fault, Seen::is_write);
            send(&proxy.serving(&user), &SET, &write, Guard::Generation).unwrap()
        };
        let new = merged(&stateful_set("web", 0), &json!({"metadata": {"namespace": lab.namespace}}));
        let Written::Stored(live) = write(Write::Create(object(&new))) else { panic!("{fault:?}") };
        // The server respells the quantity and adds defaults.
        let container = json!({"name": "other", "image": "app:2", "resources": {"limits": {"cpu": 0.5}}});
        let change = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
        let Written::Stored(live) = write(patch(live.value(), &change)) else { panic!("{fault:?}") };
        assert_eq!(live.meta().generation, 2);
        assert!(matches!(write(Write::delete(&live)), Written::Deleted));
        assert_eq!((proxy.stored_writes(), lab.find("StatefulSet", "web")), (3, None));
    }
}

#[test]
fn another_writers_change_is_not_taken_for_ours() {
    let Some(lab) = Lab::start() else { return };
    let (live, proxy) = (lab.create(&dataset(&lab)), lab.proxy());
    lab.patch("Dataset", "one", &json!({"spec": {"x": 2}}));
    proxy.inject_once(Fault::LoseRequest, Seen::is_write);
    assert!(conflicts(&proxy, &patch(&live, &json!({"spec": {"x": 1}})), Guard::Version));
}

#[test]
fn missing_rights_are_those_that_the_role_lacks() {
    let Some(lab) = Lab::start() else { return };
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["one"], "verbs": ["patch"]});
    let namespace = Some(lab.namespace.clone());
    let right =
        |verb, name: &str| Permission { verb, kind: CONFIG_MAP, namespace: namespace.clone(), name: Some(name.into()) };
    let rights = [right("patch", "two"), right("patch", "one"), right("get", "one"), right("get", "one")];
    let missing = block_on(connect(&lab.user(&json!([rule]))).missing_permissions(&rights)).unwrap();
    assert_eq!(missing, [right("get", "one"), right("patch", "two")]);
}
