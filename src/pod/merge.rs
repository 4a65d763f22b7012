//! A strategic merge patch on a pod template, as roles use for leaders, workers and shared templates.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::model::value::items;

/// The field that identifies the items of a list. A list without one is replaced whole.
fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "resourceClaims"
        | "schedulingGates" => Some("name"),
        "ports" => Some("containerPort"),
        "volumeMounts" => Some("mountPath"),
        "volumeDevices" => Some("devicePath"),
        "hostAliases" => Some("ip"),
        "topologySpreadConstraints" => Some("topologyKey"),
        _ => None,
    }
}

pub fn strategic_merge(base: Value, patch: &Value) -> Value {
    let Some(entries) = patch.as_object() else { return base };
    let mut merged = match base {
        Value::Object(fields) if patch.get("$patch").is_none() => fields,
        _ => Map::new(),
    };
    if patch["$patch"] == "delete" {
        return Value::Object(merged);
    }
    for (key, value) in entries.iter().filter(|(key, _)| !key.starts_with('$')) {
        let old = merged.remove(key).unwrap_or_default();
        let new = match (value, merge_key(key)) {
            (Value::Null, _) => continue,
            (Value::Object(_), _) => strategic_merge(old, value),
            (Value::Array(list), Some(id)) => merge_lists(items(&old), list, id),
            _ => value.clone(),
        };
        merged.insert(key.clone(), new);
    }
    Value::Object(merged)
}

/// The patch's items keep its order, and an item that it adds goes before those that it does not name.
fn merge_lists(base: &[Value], patch: &[Value], id: &str) -> Value {
    let replaces = patch.iter().any(|item| item["$patch"] == "replace");
    let base = if replaces { &[] } else { base };
    let named: HashSet<_> = patch.iter().map(|item| &item[id]).collect();
    let places: HashMap<_, _> = base.iter().enumerate().rev().map(|(place, item)| (&item[id], place)).collect();
    let mut untouched = base.iter().enumerate().filter(|(_, item)| !named.contains(&item[id])).peekable();
    let mut merged = Vec::new();
    for item in patch.iter().filter(|item| item.get("$patch").is_none()) {
        let place = places.get(&item[id]).copied();
        while let Some((_, earlier)) = untouched.next_if(|&(index, _)| Some(index) < place) {
            merged.push(earlier.clone());
        }
        merged.push(strategic_merge(place.and_then(|place| base.get(place)).cloned().unwrap_or_default(), item));
    }
    merged.into_iter().chain(untouched.map(|(_, item)| item.clone())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_merge_by_key_and_new_ones_come_first() {
        let base = json!({"env": [{"name": "A"}, {"name": "B", "value": "1"}], "args": ["x"], "tty": true});
        let patch = json!({"env": [{"name": "N"}, {"name": "B", "value": "2"}], "args": ["y"], "tty": null});
        let env = json!([{"name": "N"}, {"name": "A"}, {"name": "B", "value": "2"}]);
        assert_eq!(strategic_merge(base, &patch), json!({"env": env, "args": ["y"]}));
    }

    #[test]
    fn directives_delete_an_item_or_replace_a_list() {
        let base = json!({"env": [{"name": "A"}, {"name": "B"}]});
        let merged = |items: Value| strategic_merge(base.clone(), &json!({"env": items}))["env"].take();
        assert_eq!(merged(json!([{"name": "A", "$patch": "delete"}])), json!([{"name": "B"}]));
        assert_eq!(merged(json!([{"$patch": "replace"}, {"name": "C"}])), json!([{"name": "C"}]));
    }
}
