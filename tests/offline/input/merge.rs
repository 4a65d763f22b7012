//! What an apply keeps and removes.

use kubectl_instance::manifest::{LAST_APPLIED, apply};
use kubectl_instance::model::{FieldPath, Schema};
use serde_json::{Value, json};

use super::SHAPE;
use crate::support::merged;

const STRATEGIC: Schema = Schema { strategic_merge: true, ..SHAPE };

fn manifest(spec: &Value) -> Value {
    json!({"kind": "Set", "metadata": {"name": "a"}, "spec": spec})
}

fn stored(object: &Value) -> Value {
    merged(object, &json!({"metadata": {"uid": "u", "generation": 4}, "status": {"ready": 1}}))
}

fn with_containers(containers: &Value) -> Value {
    manifest(&json!({"template": {"spec": {"containers": containers}}}))
}

#[test]
fn only_what_the_last_apply_set_is_removed() {
    let first = apply(None, &manifest(&json!({"replicas": 4, "paused": true})), &SHAPE).unwrap().desired;
    let live = merged(&stored(&first), &json!({"spec": {"foreign": 1}}));
    let applied = apply(Some(&live), &manifest(&json!({"paused": false})), &SHAPE).unwrap();
    assert_eq!(applied.desired["spec"], json!({"paused": false, "foreign": 1}));
    assert!(applied.kept.is_empty());
}

#[test]
fn without_a_last_apply_fields_stay_and_are_named() {
    let live = stored(&with_containers(&json!([{"name": "a", "image": "1", "tty": true}, {"name": "b"}])));
    let wanted = with_containers(&json!([{"name": "a", "image": "2"}]));
    let applied = apply(Some(&live), &wanted, &STRATEGIC).unwrap();
    let expected = with_containers(&json!([{"name": "a", "image": "2", "tty": true}, {"name": "b"}]));
    assert_eq!(applied.desired["spec"], expected["spec"]);
    assert_eq!(
        applied.kept,
        ["spec.template.spec.containers[b]", "spec.template.spec.containers[a].tty"].map(FieldPath::from)
    );
    assert_eq!(
        apply(Some(&live), &wanted, &SHAPE).unwrap().desired["spec"],
        wanted["spec"],
        "a custom list is replaced"
    );
}

#[test]
fn a_plain_manifest_is_its_own_last_apply() {
    let applied = apply(Some(&manifest(&json!({"a": 1, "b": 2}))), &manifest(&json!({"a": 1})), &SHAPE).unwrap();
    assert_eq!((&applied.desired["spec"], applied.kept.len()), (&json!({"a": 1}), 0));
}

#[test]
fn what_the_server_set_stays_the_servers() {
    let saved = merged(
        &manifest(&json!({})),
        &json!({"metadata": {"uid": "old", "resourceVersion": "1"}, "status": {"ready": 9}}),
    );
    let mut live = stored(&apply(None, &saved, &SHAPE).unwrap().desired);
    for next in [saved, manifest(&json!({}))] {
        live = apply(Some(&live), &next, &SHAPE).unwrap().desired;
        assert_eq!((&live["metadata"]["uid"], &live["metadata"]["resourceVersion"]), (&json!("u"), &Value::Null));
        assert_eq!(live["status"], json!({"ready": 1}));
    }
}

#[test]
fn a_damaged_annotation_and_an_item_without_its_key_are_errors() {
    let live = stored(&with_containers(&json!([{"name": "a"}])));
    let nameless = apply(Some(&live), &with_containers(&json!([{"image": "1"}])), &STRATEGIC).unwrap_err();
    assert_eq!(nameless.message, "set/a: spec.template.spec.containers[0] has no name");
    let damaged = merged(&live, &json!({"metadata": {"annotations": {LAST_APPLIED: "{"}}}));
    assert!(apply(Some(&damaged), &live, &SHAPE).unwrap_err().message.ends_with("is not a JSON object"));
}
