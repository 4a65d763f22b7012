//! Finds misspelt fields, and values of the wrong type, before they can pass for "no change".

use serde_json::Value;

use super::types::{Form, Place};
use crate::model::value::{items, text};
use crate::model::{FieldPath, Problem, Quantity, Result, Shape};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// A field that the API server would refuse or drop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnknownField {
    pub path: FieldPath,
    /// The known key beside it that is spelt most alike.
    pub suggestion: Option<String>,
}

/// The fields of `object` that are not in its `schema`.
///
/// Where there is no schema, or it leaves a map open, Kubernetes' own types and the shape decide.
pub fn unknown_fields(object: &Value, shape: &Shape, schema: Option<&Value>) -> Vec<UnknownField> {
    let mut found = Vec::new();
    find_unknown(object, &Place::root(shape), schema.unwrap_or(&Value::Null), &mut found);
    found
}

fn find_unknown(value: &Value, place: &Place, schema: &Value, found: &mut Vec<UnknownField>) {
    for (index, item) in items(value).iter().enumerate() {
        find_unknown(item, &place.item(index, item), &schema["items"], found);
    }
    let Some(entries) = value.as_object() else { return };
    let known = known_keys(place, schema);
    for (key, inner) in entries {
        let inner_place = place.field(key);
        match (&known, place.path.segments().is_empty().then_some(key.as_str())) {
            (_, Some("status")) => {}
            // A template that is a strategic merge patch may hold directives.
            _ if key.starts_with('$') => {}
            (_, Some("metadata")) => find_unknown(inner, &inner_place, &Value::Null, found),
            (Some(known), _) if !known.contains(&key.as_str()) => {
                found.push(UnknownField { path: inner_place.path, suggestion: most_alike(key, known) });
            }
            _ => {
                let inner_schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                find_unknown(inner, &inner_place, inner_schema, found);
            }
        }
    }
}

/// Nothing where any key is allowed, or where that is not known.
fn known_keys<'a>(place: &Place, schema: &'a Value) -> Option<Vec<&'a str>> {
    let mut keys: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true || !schema["additionalProperties"].is_null();
    if place.path.segments().is_empty() {
        keys.extend(TOP_LEVEL);
    } else if keys.is_empty() || is_open {
        match place.of.filter(|of| matches!(of.form(), Form::Struct)) {
            Some(of) => of.fields().for_each(|(name, _)| keys.push(name)),
            None => keys.extend(place.listed_keys()?),
        }
    }
    Some(keys)
}

fn most_alike(key: &str, known: &[&str]) -> Option<String> {
    let key = Some(key).filter(|key| key.len() <= 64)?.to_lowercase();
    let distances = known.iter().map(|name| (strsim::osa_distance(&key, &name.to_lowercase()), name));
    distances.min().filter(|(distance, _)| *distance <= key.len().div_ceil(3)).map(|(_, name)| (*name).to_owned())
}

/// Refuses the first value that does not fit the type that Kubernetes gives its field.
pub fn check_types(object: &Value, shape: &Shape) -> Result<()> {
    check(object, &Place::root(shape)).map_err(|problem| {
        let name = format!("{}/{}", text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]));
        Problem { message: format!("{name}: {}", problem.message), ..problem }
    })
}

fn check(value: &Value, place: &Place) -> Result<()> {
    if let Some(expected) = place.of.filter(|_| !value.is_null()).and_then(|of| unmet(&of.form(), value)) {
        return Err(wrong_type(value, place, expected));
    }
    for (index, item) in items(value).iter().enumerate() {
        check(item, &place.item(index, item))?;
    }
    value.as_object().into_iter().flatten().try_for_each(|(key, inner)| check(inner, &place.field(key)))
}

/// What `form` asks for, if `value` is not that.
fn unmet(form: &Form, value: &Value) -> Option<&'static str> {
    let (is_met, expected) = match form {
        Form::Text => (value.is_string(), "a string"),
        Form::Integer => (value.is_i64(), "a whole number"),
        Form::Boolean => (value.is_boolean(), "true or false"),
        Form::Quantity => (Quantity::from_value(value).is_some(), "a quantity such as 500m or 2Gi"),
        Form::IntegerOrText => (value.is_i64() || value.is_string(), "a whole number or a string"),
        Form::List(_) => (value.is_array(), "a list"),
        Form::Map(_) | Form::Struct => (value.is_object(), "a map"),
        Form::Any => return None,
    };
    (!is_met).then_some(expected)
}

/// Of the values only a quantity is shown: any other could be a password.
fn wrong_type(value: &Value, place: &Place, expected: &str) -> Problem {
    let form = place.of.map(|of| of.form());
    let found = match value {
        Value::String(_) if matches!(form, Some(Form::Quantity)) => &value.to_string(),
        Value::String(_) => "a string",
        Value::Number(_) => "a number",
        Value::Bool(_) => "a boolean",
        Value::Array(_) => "a list",
        Value::Object(_) | Value::Null => "a map",
    };
    let hint = match (form, value) {
        (Some(Form::Text), Value::Number(_)) => "put the value in quotes",
        (Some(Form::Text), Value::Bool(_)) => {
            "put the value in quotes: YAML reads yes, no, on, off, y and n as booleans"
        }
        (Some(Form::Integer | Form::Boolean), Value::String(_)) => "write the value without quotes",
        _ => "correct that field",
    };
    Problem::error(format!("{} must be {expected}, not {found}", place.path)).with_hint(hint)
}
