//! `managedFields`: who set which field, and what a server-side apply stores.

use serde_json::{Map, Value, json};

use super::types::Cursor;
use crate::model::value::{items, text};
use crate::model::{FieldPath, Quantity, Schema};

/// The entries of the object itself, without those of its status or scale.
pub fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    items(&live["metadata"]["managedFields"]).iter().filter(|entry| entry["subresource"].is_null())
}

/// The manager whose server-side apply set the most.
pub fn main_applier(live: &Value) -> Option<&str> {
    let applies = entries(live).filter(|entry| entry["operation"] == "Apply");
    applies.max_by_key(|entry| entry["fieldsV1"].to_string().len()).map(|entry| text(&entry["manager"]))
}

/// The fields that a manager has, as a manifest whose keys are right. Only its plain values are too.
pub fn owned_by(live: &Value, manager: &str) -> Option<Value> {
    entries(live).find(|entry| entry["manager"] == manager).map(|entry| project(&entry["fieldsV1"], live))
}

fn project(fields: &Value, live: &Value) -> Value {
    match live {
        Value::Object(map) if !is_leaf(fields) => {
            let own = |(key, value): (&String, _)| Some((key.clone(), project(fields.get(format!("f:{key}"))?, value)));
            Value::Object(map.iter().filter_map(own).collect())
        }
        Value::Array(list) if !is_leaf(fields) => {
            list.iter().filter_map(|item| Some(project(of_item(fields, item)?, item))).collect()
        }
        Value::Object(_) | Value::Array(_) => json!(true),
        _ => live.clone(),
    }
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_none_or(Map::is_empty)
}

/// The entry of a list's item, which goes by its keys or by its value.
fn of_item<'a>(fields: &'a Value, item: &Value) -> Option<&'a Value> {
    let is_meant = |name: &str| match (name.get(..2), serde_json::from_str::<Value>(name.get(2..).unwrap_or_default()))
    {
        (Some("k:"), Ok(Value::Object(keys))) => keys.iter().all(|(key, value)| key_of(item, key) == *value),
        (Some("v:"), Ok(value)) => value == *item,
        _ => false,
    };
    fields.as_object()?.iter().find(|(name, _)| is_meant(name)).map(|(_, inner)| inner)
}

/// The protocol of a port is the one key with a default.
fn key_of(item: &Value, key: &str) -> Value {
    item.get(key).cloned().unwrap_or_else(|| if key == "protocol" { json!("TCP") } else { Value::Null })
}

/// Who has a field: the applying manager, and each other one with its name.
#[derive(Clone)]
struct Owners<'a> {
    own: Option<&'a Value>,
    others: Vec<(&'a str, &'a Value)>,
}

impl<'a> Owners<'a> {
    fn below(&self, step: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let others = self.others.iter().filter_map(|&(name, fields)| Some((name, step(fields)?))).collect();
        Self { own: self.own.and_then(step), others }
    }

    fn all(&self) -> impl Iterator<Item = &'a Value> {
        self.own.into_iter().chain(self.others.iter().map(|&(_, fields)| fields))
    }

    /// The fields that identify the items of a list, of which a set has none. Nothing for an atomic list.
    fn list_keys(&self) -> Option<Vec<String>> {
        let name = self.all().filter_map(Value::as_object).flat_map(Map::keys).find(|name| *name != ".")?;
        let keys = name.strip_prefix("k:").and_then(|keys| serde_json::from_str::<Map<_, _>>(keys).ok());
        Some(keys.unwrap_or_default().into_iter().map(|(key, _)| key).collect())
    }
}

/// The object after `manager` has applied `manifest`, and each changed field that another manager has, with its name.
pub fn apply(live: &Value, manifest: &Value, manager: &str, schema: &Schema) -> (Value, Vec<(FieldPath, String)>) {
    let is_own = |entry: &&Value| entry["manager"] == manager && entry["operation"] == "Apply";
    let all = || items(&live["metadata"]["managedFields"]).iter();
    let others = all().filter(|it| !is_own(it)).map(|entry| (text(&entry["manager"]), &entry["fieldsV1"])).collect();
    let owners = Owners { own: all().find(is_own).map(|entry| &entry["fieldsV1"]), others };
    let mut conflicts = Vec::new();
    (merge(&Cursor::root(schema), &owners, live, manifest, &mut conflicts), conflicts)
}

fn merge(
    at: &Cursor,
    owners: &Owners,
    live: &Value,
    wanted: &Value,
    conflicts: &mut Vec<(FieldPath, String)>,
) -> Value {
    // An empty entry means a whole value. A map that was applied empty has one too, and may have gained defaults.
    let is_atomic = owners.all().next().is_some() && owners.all().all(is_leaf) && *wanted != json!({});
    match (live, wanted, owners.list_keys()) {
        (Value::Object(map), Value::Object(given), _) if !is_atomic => {
            let mut merged = Map::new();
            for key in map.keys().chain(given.keys().filter(|key| !map.contains_key(*key))) {
                let owners = owners.below(|fields| fields.get(format!("f:{key}")));
                let value = match given.get(key).filter(|value| !value.is_null()) {
                    Some(value) => Some(merge(&at.field(key), &owners, &live[key], value, conflicts)),
                    None => left_over(&owners, &live[key]),
                };
                merged.extend(value.filter(|value| !value.is_null()).map(|value| (key.clone(), value)));
            }
            Value::Object(merged)
        }
        (Value::Array(list), Value::Array(given), Some(keys)) => {
            let same = |one: &Value, other: &Value| match &keys[..] {
                [] => one == other,
                keys => keys.iter().all(|key| key_of(one, key) == key_of(other, key)),
            };
            let places: Vec<_> = given.iter().map(|item| list.iter().position(|old| same(old, item))).collect();
            let of = |item: &Value| owners.below(|fields| of_item(fields, item));
            let foreign = list.iter().enumerate().filter(|(place, _)| !places.contains(&Some(*place)));
            let mut foreign = foreign.filter_map(|(place, item)| Some((place, left_over(&of(item), item)?))).peekable();
            let mut merged = Vec::new();
            for (index, item) in given.iter().enumerate() {
                // What others added stays ahead of the next item that both lists have.
                let next = places[index..].iter().flatten().next().copied().unwrap_or(usize::MAX);
                merged.extend(std::iter::from_fn(|| foreign.next_if(|(place, _)| *place < next)).map(|(_, it)| it));
                let old = places[index].map_or(&Value::Null, |place| &list[place]);
                merged.push(merge(&at.item(index, item), &of(old), old, item, conflicts));
            }
            merged.into_iter().chain(foreign.map(|(_, item)| item)).collect()
        }
        _ => {
            let is_same =
                live == wanted || Quantity::from_value(live).is_some_and(|it| Some(it) == Quantity::from_value(wanted));
            let rival = owners.others.first().filter(|_| !is_same && !live.is_null());
            conflicts.extend(rival.map(|(name, _)| (at.path.clone(), (*name).to_owned())));
            super::apply::without_nulls(wanted)
        }
    }
}

/// What stays of a value that the manifest lacks: all if the manager never set it, and else what others have set too.
fn left_over(owners: &Owners, live: &Value) -> Option<Value> {
    if owners.own.is_none() {
        return Some(live.clone());
    }
    owners.others.first()?;
    Some(match live {
        Value::Object(map) => {
            let below = |key: &str| owners.below(|fields| fields.get(format!("f:{key}")));
            let kept = |(key, value): (&String, _)| match key.as_str() {
                "name" => Some((key.clone(), Value::clone(value))),
                _ => Some((key.clone(), left_over(&below(key), value)?)),
            };
            Value::Object(map.iter().filter_map(kept).collect())
        }
        Value::Array(list) => {
            list.iter().filter_map(|item| left_over(&owners.below(|fields| of_item(fields, item)), item)).collect()
        }
        _ => live.clone(),
    })
}
