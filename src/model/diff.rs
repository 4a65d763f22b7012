//! Differences between two specs, as a controller sees them after reading both into Go types.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};

use super::value::{items, named};
use super::{Action, Quantity};

/// One field that differs. List items with a name are written `containers[db]`, others `args[0]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    pub path: String,
    /// Null where the field is absent.
    pub from: Value,
    pub to: Value,
    /// What this field alone does to a pod, where it does anything.
    pub effect: Option<Action>,
}

/// Whether two values mean the same: equal quantities, and no regard to nulls, empty maps and lists.
pub fn same(old: &Value, new: &Value) -> bool {
    old == new || changes("", old, new).is_empty()
}

/// Every difference in meaning, with paths below `prefix`. The order of a list counts.
pub fn changes(prefix: &str, old: &Value, new: &Value) -> Vec<FieldChange> {
    let mut found = Vec::new();
    compare(prefix, Place::default(), old, new, &mut found);
    found
}

/// Whether `path` is the field `outer` or lies below it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The keys of the value being compared, and of its parent.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    key: &'a str,
    parent: &'a str,
}

impl Place<'_> {
    fn holds_quantity(self) -> bool {
        matches!(self.parent, "requests" | "limits" | "overhead") || matches!(self.key, "sizeLimit" | "divisor")
    }

    /// Keys here are the user's own, so an empty value is not an absent one.
    fn is_free_form(key: &str) -> bool {
        matches!(key, "labels" | "annotations" | "nodeSelector" | "matchLabels")
    }

    /// Go leaves out these zero values, while it keeps those of pointer fields.
    fn omits(self, value: &Value) -> bool {
        const PLAIN_FLAGS: [&str; 8] =
            ["readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty", "isExclusive"];
        const PLAIN_NUMBERS: [&str; 6] = [
            "hostPort",
            "initialDelaySeconds",
            "timeoutSeconds",
            "periodSeconds",
            "successThreshold",
            "failureThreshold",
        ];
        match value {
            Value::Null => true,
            _ if Self::is_free_form(self.parent) => false,
            Value::Bool(flag) => !flag && PLAIN_FLAGS.contains(&self.key),
            Value::Number(number) => number.as_u64() == Some(0) && PLAIN_NUMBERS.contains(&self.key),
            Value::String(text) => text.is_empty() && self.key != "storageClassName",
            Value::Array(list) => list.is_empty(),
            Value::Object(map) => map.iter().all(|(key, inner)| Place { key, parent: self.key }.omits(inner)),
        }
    }
}

fn compare(path: &str, place: Place, old: &Value, new: &Value, found: &mut Vec<FieldChange>) {
    let equal_quantities = || Quantity::from_value(old).is_some_and(|old| Some(old) == Quantity::from_value(new));
    if old == new || (place.omits(old) && place.omits(new)) || (place.holds_quantity() && equal_quantities()) {
        return;
    }
    let empty = Map::new();
    match (old, new) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys = [old, new].into_iter().flat_map(|side| side.as_object().unwrap_or(&empty).keys());
            for key in keys.collect::<BTreeSet<_>>() {
                let inner = match path {
                    "" => key.clone(),
                    _ if Place::is_free_form(place.key) || key.contains('.') => format!("{path}[{key}]"),
                    _ => format!("{path}.{key}"),
                };
                compare(&inner, Place { key, parent: place.key }, &old[key], &new[key], found);
            }
        }
        (Value::Array(_) | Value::Null, Value::Array(_) | Value::Null) => compare_lists(path, place, old, new, found),
        _ => found.push(change(path, old, new)),
    }
}

fn compare_lists(path: &str, place: Place, old: &Value, new: &Value, found: &mut Vec<FieldChange>) {
    let item = Place { key: "", parent: place.key };
    let (Some(old_names), Some(new_names)) = (unique_names(old), unique_names(new)) else {
        if items(old).len() == items(new).len() && items(old).iter().chain(items(new)).all(Value::is_object) {
            for (index, (old, new)) in items(old).iter().zip(items(new)).enumerate() {
                compare(&format!("{path}[{index}]"), item, old, new, found);
            }
        } else {
            found.push(change(path, old, new));
        }
        return;
    };
    let added = new_names.iter().filter(|name| !old_names.contains(name));
    for name in old_names.iter().chain(added) {
        let inner = format!("{path}[{name}]");
        match (named(old, name), named(new, name)) {
            (Some(old), Some(new)) if place.key != "env" => compare(&inner, item, old, new, found),
            (Some(old), Some(new)) if same(old, new) => {}
            (old, new) => found.push(change(&inner, old.unwrap_or(&Value::Null), new.unwrap_or(&Value::Null))),
        }
    }
    let kept = |names: &[&str], others: &[&str]| -> Value {
        names.iter().filter(|name| others.contains(name)).copied().collect()
    };
    let (old_order, new_order) = (kept(&old_names, &new_names), kept(&new_names, &old_names));
    if old_order != new_order {
        found.push(change(path, &old_order, &new_order));
    }
}

fn unique_names(list: &Value) -> Option<Vec<&str>> {
    let names: Vec<_> = items(list).iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(names)
}

fn change(path: &str, old: &Value, new: &Value) -> FieldChange {
    FieldChange { path: path.to_owned(), from: old.clone(), to: new.clone(), effect: None }
}
