//! Notices that someone has undone a write.

use serde_json::Value;

use crate::model::value::{items, text};
use crate::model::{FieldChange, FieldPath, Notice, Object, Reason, Segment, Write, diff};
use crate::sim::Context;

/// A patch that the server has stored.
#[derive(Debug, Clone)]
pub struct Landed {
    stored: Object,
    /// Of the fields that it changed.
    paths: Vec<FieldPath>,
}

impl Landed {
    pub fn new(before: &Object, stored: Object) -> Self {
        let paths = diff::of_specs(before, &stored).into_iter().map(|change| change.path).collect();
        Self { stored, paths }
    }

    pub fn is_of(&self, write: &Write) -> bool {
        self.stored.reference().same_name(&write.target())
    }

    /// Names the first later change that takes this one back or leaves it no instance, and who made it.
    pub fn reverted(&self, cx: Context) -> Option<Notice> {
        let now = cx
            .snapshot
            .find(&self.stored.reference())
            .filter(|now| now.meta().generation > self.stored.meta().generation)?;
        let is_routine = |change: &FieldChange| {
            is_respelling(change) || cx.registry.of(now).is_some_and(|controller| controller.completes(now, change))
        };
        let mut theirs = diff::of_specs(&self.stored, now).into_iter().filter(|change| !is_routine(change));
        let undone = theirs.find(|theirs| self.paths.iter().any(|ours| undoes(theirs, ours)))?;
        let who = writer_of(&self.stored, now, &undone.path).unwrap_or("another client");
        let what = match (&*undone.from, &*undone.to) {
            (_, Value::Null) => format!("removed {} from {now}", undone.path),
            (from, to @ Value::Number(_)) if from.is_number() => {
                format!("changed {} of {now} from {from} to {to}", undone.path)
            }
            _ => format!("changed {} of {now}", undone.path),
        };
        let message = format!("{who} {what} after this command's write");
        Some(Notice::new(Reason::Reverted, message).with_hint("make the change in whatever manages that field"))
    }
}

fn undoes(theirs: &FieldChange, ours: &FieldPath) -> bool {
    let field = theirs.path.last();
    let empties =
        (matches!(field, "replicas" | "shards") && *theirs.to == 0) || (field == "stop" && *theirs.to == true);
    ours.starts_with(&theirs.path)
        || (theirs.path.starts_with(ours) && !theirs.from.is_null())
        || (empties && ours.starts_with(&theirs.path.parent()))
}

/// A controller that writes an object back drops or adds zero values, and may sort a list of named items.
fn is_respelling(FieldChange { path, from, to, .. }: &FieldChange) -> bool {
    let is_zero = |value: &Value| value.is_null() || *value == 0 || *value == false;
    let is_sorted = from.is_array()
        && items(from).len() == items(to).len()
        && items(from).iter().all(|item| items(to).contains(item))
        && !path.ends_with("args")
        && !path.ends_with("command");
    (is_zero(from) && is_zero(to) && !path.ends_with("replicas")) || is_sorted
}

/// The manager whose entry has changed since `stored`; among several, the last that holds the field.
fn writer_of<'a>(stored: &Object, now: &'a Object, path: &FieldPath) -> Option<&'a str> {
    let entries = |object| items(&Object::value(object)["metadata"]["managedFields"]);
    let known = items(&stored.value()["metadata"]["managedFields"]);
    let keys = path.segments().iter().take_while(|segment| matches!(segment, Segment::Field(_))).map(Segment::name);
    let holds = |entry: &Value| {
        keys.clone().try_fold(&entry["fieldsV1"], |fields, key| fields.get(format!("f:{key}"))).is_some()
    };
    let earlier = |entry: &Value| {
        known
            .iter()
            .find(|old| ["manager", "operation", "subresource", "time"].iter().all(|key| old[key] == entry[key]))
    };
    // A manager that lost a field keeps its time, and so does one that wrote twice within a second.
    let has_written = |entry: &&Value| {
        let size = |entry: &Value| entry["fieldsV1"].to_string().len();
        entry["subresource"] != "status" && earlier(entry).is_none_or(|old| size(entry) > size(old))
    };
    entries(now).iter().filter(has_written).max_by_key(|entry| (holds(entry), text(&entry["time"])))?["manager"]
        .as_str()
}
