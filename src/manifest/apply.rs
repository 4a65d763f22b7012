//! What a client-side `kubectl apply` stores.

use serde_json::{Value, json};

use super::merge::Merge;
use super::types::Place;
use crate::model::value::{remove, set, set_default, text};
use crate::model::{FieldPath, Problem, Result, Shape};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const ANNOTATION: [&str; 3] = ["metadata", "annotations", LAST_APPLIED];

/// What the server sets, whatever a manifest says.
const SERVER_SET: [&[&str]; 9] = [
    &["status"],
    &["metadata", "creationTimestamp"],
    &["metadata", "deletionGracePeriodSeconds"],
    &["metadata", "deletionTimestamp"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "resourceVersion"],
    &["metadata", "selfLink"],
    &["metadata", "uid"],
];

#[derive(Debug, Clone)]
pub struct Applied {
    /// The object after the apply, before the kind's defaults.
    pub desired: Value,
    /// The spec's fields that the manifest lacks but that stay, for want of a last-applied annotation.
    pub kept: Vec<FieldPath>,
}

/// Merges `manifest` into `live`, and removes what the last apply set and this one does not.
///
/// A `live` that is itself a plain manifest counts as its own last apply.
pub fn apply(live: Option<&Value>, manifest: &Value, shape: &Shape) -> Result<Applied> {
    let live = live.unwrap_or(&Value::Null);
    let last = without_server_set(last_applied(live)?);
    let mut manifest = manifest.clone();
    if let Some(namespace) = live["metadata"].get("namespace") {
        set_default(&mut manifest, &["metadata", "namespace"], namespace.clone());
    }
    annotate(&mut manifest);
    let manifest = without_server_set(manifest);

    let mut merge = Merge { strategic: shape.strategic_merge, kept: Vec::new() };
    let desired = merge.value(&Place::root(shape), &last, &manifest, live);
    let desired =
        desired.map_err(|problem| Problem { message: format!("{}: {problem}", name(&manifest)), ..problem })?;
    merge.kept.retain(|path| last.is_null() && path.is_within("spec"));
    Ok(Applied { desired, kept: merge.kept })
}

/// Null if none is on record.
pub fn last_applied(live: &Value) -> Result<Value> {
    if text(&live["metadata"]["uid"]).is_empty() {
        return Ok(live.clone());
    }
    match text(&live["metadata"]["annotations"][LAST_APPLIED]) {
        "" => Ok(Value::Null),
        recorded => serde_json::from_str(recorded).ok().filter(Value::is_object).ok_or_else(|| {
            Problem::error(format!("{}: the annotation {LAST_APPLIED} is not a JSON object", name(live)))
                .with_hint("remove the annotation, or replace it with kubectl apply set-last-applied")
        }),
    }
}

/// Leaves the map of annotations, even if empty, as kubectl does in its record.
pub fn forget_last_applied(object: &mut Value) {
    remove(object, &ANNOTATION);
    set_default(object, &["metadata", "annotations"], json!({}));
}

/// Records the manifest in its own annotation, byte for byte as Go's JSON encoder writes it.
fn annotate(manifest: &mut Value) {
    forget_last_applied(manifest);
    let mut recorded = manifest.to_string();
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        recorded = recorded.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    set(manifest, &ANNOTATION, json!(recorded + "\n"));
}

fn without_server_set(mut object: Value) -> Value {
    for path in SERVER_SET {
        remove(&mut object, path);
    }
    object
}

fn name(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]))
}
