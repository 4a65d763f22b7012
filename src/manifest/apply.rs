//! What a client-side `kubectl apply` stores.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::types::{Cursor, Type, about};
use crate::model::value::{items, remove, set, set_default, text};
use crate::model::{FieldPath, Problem, Result, Schema};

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
    /// Each field that a server-side apply takes from another manager, with that one's name.
    pub conflicts: Vec<(FieldPath, String)>,
}

/// Merges `manifest` into `live`, and removes what the last apply set and this one does not.
///
/// A `live` that is itself a plain manifest counts as its own last apply.
pub fn apply(live: Option<&Value>, manifest: &Value, schema: &Schema) -> Result<Applied> {
    apply_with(live, manifest.clone(), schema, false)
}

/// With `folds_twins` it has kubectl's fault too, by which items that share a merge key are taken for one.
pub fn apply_with(live: Option<&Value>, mut manifest: Value, schema: &Schema, folds_twins: bool) -> Result<Applied> {
    let live = live.unwrap_or(&Value::Null);
    if let Some(namespace) = live["metadata"].get("namespace") {
        set_default(&mut manifest, &["metadata", "namespace"], namespace.clone());
    }
    annotate(&mut manifest);
    three_way(last_applied(live)?, &without_server_set(manifest), live, schema, folds_twins)
}

/// `last` is null where it is not known.
pub fn three_way(last: Value, manifest: &Value, live: &Value, schema: &Schema, folds_twins: bool) -> Result<Applied> {
    let (last, mut merge) =
        (without_server_set(last), Merge { strategic: schema.strategic_merge, folds_twins, kept: Vec::new() });
    let desired = merge.value(&Cursor::root(schema), &last, manifest, live).map_err(|it| about(manifest, it))?;
    merge.kept.retain(|path| last.is_null() && path.is_within("spec"));
    Ok(Applied { desired, kept: merge.kept, conflicts: Vec::new() })
}

/// Null if none is on record.
pub fn last_applied(live: &Value) -> Result<Value> {
    if text(&live["metadata"]["uid"]).is_empty() {
        return Ok(live.clone());
    }
    match text(&live["metadata"]["annotations"][LAST_APPLIED]) {
        "" => Ok(Value::Null),
        recorded => serde_json::from_str(recorded).ok().filter(Value::is_object).ok_or_else(|| {
            about(live, Problem::error(format!("the annotation {LAST_APPLIED} is not a JSON object")))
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

pub fn without_server_set(mut object: Value) -> Value {
    for path in SERVER_SET {
        remove(&mut object, path);
    }
    object
}

/// The three-way merge of the last apply, a manifest and the live object.
struct Merge {
    /// Whether lists that have a merge key are merged item by item. Any other list is replaced.
    pub strategic: bool,
    folds_twins: bool,
    /// The paths of the live fields that neither the manifest nor the last apply has.
    pub kept: Vec<FieldPath>,
}

/// An item's merge key as JSON, and how many items before it have the same.
type Identity = (String, usize);

impl Merge {
    pub fn value(&mut self, cursor: &Cursor, last: &Value, wanted: &Value, live: &Value) -> Result<Value> {
        let merge_key = cursor.of.and_then(Type::merge_key).filter(|_| self.strategic && live.is_array());
        match (wanted, merge_key) {
            (Value::Object(wanted), _) => self.map(cursor, last, wanted, live),
            (Value::Array(wanted), Some(key)) => self.list(cursor, key, items(last), wanted, items(live)),
            _ => Ok(without_nulls(wanted)),
        }
    }

    fn map(&mut self, cursor: &Cursor, last: &Value, wanted: &Map<String, Value>, live: &Value) -> Result<Value> {
        let mut merged = Map::new();
        // A strategy keeps only the keys that the manifest gives it, so that its type can change.
        let is_union = self.strategic && cursor.path == FieldPath::from("spec.strategy") && !wanted.is_empty();
        for (key, value) in live.as_object().into_iter().flatten().filter(|_| !is_union) {
            if !wanted.contains_key(key) && last.get(key).is_none() {
                self.kept.push(cursor.field(key).path);
                merged.insert(key.clone(), value.clone());
            }
        }
        for (key, value) in wanted {
            if !value.is_null() {
                merged.insert(key.clone(), self.value(&cursor.field(key), &last[key], value, &live[key])?);
            } else if !self.strategic && last.get(key) == Some(value) {
                // A JSON merge patch carries a null only the first time.
                merged.extend(live.get(key).map(|kept| (key.clone(), kept.clone())));
            }
        }
        Ok(Value::Object(merged))
    }

    fn list(&mut self, cursor: &Cursor, key: &str, last: &[Value], wanted: &[Value], live: &[Value]) -> Result<Value> {
        if let Some(index) = wanted.iter().position(|item| !key.is_empty() && item[key].is_null()) {
            return Err(Problem::error(format!("{}[{index}] has no {key}", cursor.path)).with_hint("add that field"));
        }
        let index_of = |list| identities(list, key).into_iter().zip(0..).collect::<HashMap<_, usize>>();
        let (in_last, in_wanted, in_live) = (index_of(last), index_of(wanted), index_of(live));

        let mut foreign = Vec::new();
        for (index, (identity, item)) in identities(live, key).iter().zip(live).enumerate() {
            if !in_wanted.contains_key(identity) && !in_last.contains_key(identity) {
                self.kept.push(cursor.item(index, item).path);
                foreign.push((index, item.clone()));
            }
        }
        let mut foreign = foreign.into_iter().peekable();
        let mut removed = in_live.keys().filter(|item| in_last.contains_key(item) && !in_wanted.contains_key(item));
        let mut merged = Vec::new();
        for (index, (identity, item)) in identities(wanted, key).iter().zip(wanted).enumerate() {
            let position = in_live.get(identity).copied();
            // What others added stays ahead of the manifest's items that it was ahead of. The server puts
            // a new item first, except that for each removed item it counts one new item as last.
            let rank = position.or_else(|| removed.next().map(|_| live.len()));
            while let Some((_, ahead)) = foreign.next_if(|(at, _)| Some(*at) < rank) {
                merged.push(ahead);
            }
            let last_item = in_last.get(identity).and_then(|at| last.get(*at)).unwrap_or(&Value::Null);
            let mut live_item = position.and_then(|at| live.get(at)).cloned().unwrap_or_default();
            if let Some(entries) = live_item.as_object_mut().filter(|_| cursor.of.is_some_and(Type::retains_keys)) {
                entries.retain(|key, _| item.get(key).is_some());
            }
            let own = self.value(&cursor.item(index, item), last_item, item, &live_item)?;
            // A patch names an item by its key alone: a twin is never added, and a change to one lands on the first.
            let is_twin = self.folds_twins && identity.1 > 0 && !key.is_empty() && own != live_item;
            match is_twin.then(|| merged.iter_mut().find(|first: &&mut Value| first[key] == item[key])).flatten() {
                Some(_) if position.is_none() => {}
                Some(first) => {
                    let changed = own.as_object().into_iter().flatten().filter(|(field, it)| live_item[field] != **it);
                    changed.for_each(|(field, value)| set(first, &[field], value.clone()));
                    merged.push(live_item);
                }
                None => merged.push(own),
            }
        }
        merged.extend(foreign.map(|(_, item)| item));
        // The removal of a twin takes the first along.
        let gone = in_last.keys().filter(|it| self.folds_twins && it.1 > 0 && !in_wanted.contains_key(*it));
        let gone: HashSet<_> = gone.map(|(name, _)| name).collect();
        merged.retain(|item| gone.is_empty() || !gone.contains(&item[key].to_string()));
        Ok(Value::Array(merged))
    }
}

fn identities(list: &[Value], key: &str) -> Vec<Identity> {
    let mut seen = HashMap::new();
    let identify = |item: &Value| {
        let name = item.get(key).unwrap_or(item).to_string();
        let count = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        (name, count)
    };
    list.iter().map(identify).collect()
}

/// The server stores no null field.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(list) => list.iter().map(without_nulls).collect(),
        Value::Object(map) => {
            let present = map.iter().filter(|(_, inner)| !inner.is_null());
            present.map(|(key, inner)| (key.clone(), without_nulls(inner))).collect()
        }
        _ => value.clone(),
    }
}
