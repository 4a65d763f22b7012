//! Hands written fields back, so that the next server-side apply of the object's own tool meets no conflict.

use serde_json::{Value, json};

use crate::model::Object;
use crate::model::value::items;

pub const FIELD_MANAGER: &str = "instance-plugin";

/// A patch after which each applier has what it had `before`, and this tool has nothing. Nothing if no tool applies it.
pub fn hand_back(before: &Object, stored: &Object) -> Option<Value> {
    let entries = |object| items(&Object::value(object)["metadata"]["managedFields"]);
    let applies = |entry: &&Value| entry["operation"] == "Apply" && entry["subresource"].is_null();
    let is_ours = |entry: &Value| entry["manager"] == FIELD_MANAGER;
    let now = items(&stored.value()["metadata"]["managedFields"]);
    // An owner takes its fields by force.
    if before.controller().is_some() || !entries(before).iter().any(|it| applies(&it)) || !now.iter().any(is_ours) {
        return None;
    }
    let path = |at: usize, field: &str| format!("/metadata/managedFields/{at}{field}");
    let test =
        |at: usize, field: &str| json!({"op": "test", "path": path(at, &format!("/{field}")), "value": now[at][field]});
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": before.uid()})];
    for (at, entry) in now.iter().enumerate().rev() {
        let earlier = entries(before).iter().filter(applies).find(|old| old["manager"] == entry["manager"]);
        if is_ours(entry) {
            operations.extend([test(at, "manager"), json!({"op": "remove", "path": path(at, "")})]);
        } else if let Some(earlier) = earlier.filter(|old| applies(&entry) && old["time"] == entry["time"]) {
            operations.extend([test(at, "fieldsV1"), json!({"op": "replace", "path": path(at, ""), "value": earlier})]);
        }
    }
    Some(operations.into())
}
