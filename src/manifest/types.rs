//! Kubernetes' own types for metadata and pod templates, read from `types.txt`. With them, misspelt fields and
//! values of the wrong type are found before they can pass for "no change".

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use serde_json::Value;

use crate::model::value::{items, text};
use crate::model::{FieldPath, Problem, Quantity, Result, Schema};

static STRUCTS: LazyLock<HashMap<&str, Struct>> = LazyLock::new(|| {
    let entries = include_str!("types.txt").split("\n\n").filter(|entry| !entry.starts_with('#'));
    let named = entries.filter_map(|entry| entry.split_once('\n'));
    named.map(|(name, words)| (name, Struct { words, fields: OnceLock::new() })).collect()
});

struct Struct {
    words: &'static str,
    /// Read when first asked for, since a plan meets few of the structs.
    fields: OnceLock<Vec<(&'static str, Type)>>,
}

/// Fields of a kind's own maps that have, in every supported system, the type that they have in a pod.
const BORROWED: [(&str, Type); 9] = [
    ("affinity", Type("Affinity")),
    ("env", Type("[EnvVar]")),
    ("imagePullSecrets", Type("[LocalObjectReference]")),
    ("nodeSelector", Type("{text}")),
    ("resources", Type("ResourceRequirements")),
    ("tolerations", Type("[Toleration]")),
    ("topologySpreadConstraints", Type("[TopologySpreadConstraint]")),
    ("volumeMounts", Type("[VolumeMount]")),
    ("volumes", Type("[Volume]")),
];

/// A type in the notation of `types.txt`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Type(&'static str);

pub enum Form {
    Text,
    Integer,
    Boolean,
    Quantity,
    IntegerOrText,
    List(Type),
    Map(Type),
    Struct,
    Any,
}

impl Type {
    pub const POD_TEMPLATE: Self = Self("PodTemplateSpec");

    pub fn form(self) -> Form {
        let inside = |open, close| self.0.strip_prefix(open)?.split_once(close).map(|(inner, _)| Self(inner));
        match self.0 {
            "text" => Form::Text,
            "int" => Form::Integer,
            "bool" => Form::Boolean,
            "quantity" => Form::Quantity,
            "int-or-text" => Form::IntegerOrText,
            name if STRUCTS.contains_key(name) => Form::Struct,
            _ => inside('[', ']').map(Form::List).or_else(|| inside('{', '}').map(Form::Map)).unwrap_or(Form::Any),
        }
    }

    /// The fields of a struct; none for any other type.
    fn fields(self) -> &'static [(&'static str, Self)] {
        let read = |words: &'static str| words.split_ascii_whitespace().map(Self::declared).collect();
        STRUCTS.get(self.0).map_or(&[], |found| found.fields.get_or_init(|| read(found.words)))
    }

    fn field(self, key: &str) -> Option<Self> {
        self.fields().iter().find(|(name, _)| *name == key).map(|(_, of)| *of)
    }

    fn declared(word: &'static str) -> (&'static str, Self) {
        word.split_once(':').map_or((word, Self("text")), |(name, of)| (name, Self(of)))
    }

    /// Drops what decoding into this type would: unknown fields and nulls.
    pub fn prune(self, value: &mut Value) {
        match (self.form(), value) {
            (Form::List(of), Value::Array(list)) => list.iter_mut().for_each(|item| of.prune(item)),
            (Form::Struct, Value::Object(fields)) => fields
                .retain(|key, inner| self.field(key).filter(|_| !inner.is_null()).map(|of| of.prune(inner)).is_some()),
            _ => {}
        }
    }

    /// How a strategic merge pairs the items of this list: by a key, or by value if that is empty.
    pub fn merge_key(self) -> Option<&'static str> {
        Some(self.0.split_once("]=")?.1.trim_end_matches('!'))
    }

    /// Whether a strategic merge drops the keys of an item that the manifest does not have.
    pub fn retains_keys(self) -> bool {
        self.0.ends_with('!')
    }
}

/// A place in an object, and its type where that is one of Kubernetes' own.
#[derive(Clone)]
pub struct Cursor<'a> {
    schema: &'a Schema,
    /// As the user reads it: `spec.roles[decode].replicas`.
    pub path: FieldPath,
    /// As a [`Schema`] writes it: `spec.roles.*.replicas`.
    pattern: String,
    pub of: Option<Type>,
}

impl<'a> Cursor<'a> {
    pub fn root(schema: &'a Schema) -> Self {
        Self { schema, path: FieldPath::default(), pattern: String::new(), of: None }
    }

    pub fn field(&self, key: &str) -> Self {
        let dotted = |base: &str| if base.is_empty() { key.to_owned() } else { format!("{base}.{key}") };
        match self.of.map(|of| (of, of.form())) {
            Some((_, Form::Map(of))) => self.below(self.path.key(key), dotted(&self.pattern), Some(of)),
            known => {
                let field = match known {
                    Some((of, _)) => of.field(key),
                    None => BORROWED
                        .into_iter()
                        .find(|(name, _)| *name == key && self.listed_keys().is_some())
                        .map(|(_, of)| of),
                };
                self.below(self.path.field(key), dotted(&self.pattern), field)
            }
        }
    }

    /// An item is called by its name, or else by its index.
    pub fn item(&self, index: usize, item: &serde_json::Value) -> Self {
        let label = item["name"].as_str().map_or_else(|| index.to_string(), str::to_owned);
        let of = match self.of.map(Type::form) {
            Some(Form::List(of)) => Some(of),
            _ => None,
        };
        self.below(self.path.key(label), format!("{}.*", self.pattern), of)
    }

    /// The keys that the kind's schema lists for the map here.
    fn listed_keys(&self) -> Option<&'static [&'static str]> {
        self.schema.keys.iter().find(|(pattern, _)| *pattern == self.pattern).map(|(_, keys)| *keys)
    }

    fn below(&self, path: FieldPath, pattern: String, of: Option<Type>) -> Self {
        let of = match pattern.as_str() {
            "metadata" => Some(Type("ObjectMeta")),
            "spec.selector" => Some(Type("LabelSelector")),
            pattern if pattern.ends_with(".volumeClaimTemplates.*.metadata") => Some(Type("ObjectMeta")),
            pattern if pattern.ends_with(".volumeClaimTemplates.*.spec") => Some(Type("PersistentVolumeClaimSpec")),
            pattern if self.schema.pod_templates.contains(&pattern) => Some(Type::POD_TEMPLATE),
            _ => of,
        };
        Self { schema: self.schema, path, pattern, of }
    }
}

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// A field that the API server would refuse or drop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnknownField {
    pub path: FieldPath,
    /// The known key beside it that is spelt most alike.
    pub suggestion: Option<String>,
}

/// The fields of `object` that are not in the server's `open_api`.
///
/// Where there is none, or it leaves a map open, Kubernetes' own types and `schema` decide.
pub fn unknown_fields(object: &Value, schema: &Schema, open_api: Option<&Value>) -> Vec<UnknownField> {
    let mut found = Vec::new();
    find_unknown(object, &Cursor::root(schema), open_api.unwrap_or(&Value::Null), &mut found);
    found
}

fn find_unknown(value: &Value, cursor: &Cursor, open_api: &Value, found: &mut Vec<UnknownField>) {
    for (index, item) in items(value).iter().enumerate() {
        find_unknown(item, &cursor.item(index, item), &open_api["items"], found);
    }
    let Some(entries) = value.as_object() else { return };
    let known = known_keys(cursor, open_api);
    for (key, inner) in entries {
        let inner_cursor = cursor.field(key);
        match (&known, cursor.path.segments().is_empty().then_some(key.as_str())) {
            (_, Some("status")) => {}
            // A template that is a strategic merge patch may hold directives.
            _ if key.starts_with('$') => {}
            (_, Some("metadata")) => find_unknown(inner, &inner_cursor, &Value::Null, found),
            (Some(known), _) if !known.contains(&key.as_str()) => {
                found.push(UnknownField { path: inner_cursor.path, suggestion: most_alike(key, known) });
            }
            _ => {
                let inner_api = open_api["properties"].get(key).unwrap_or(&open_api["additionalProperties"]);
                find_unknown(inner, &inner_cursor, inner_api, found);
            }
        }
    }
}

/// Nothing where any key is allowed, or where that is not known.
fn known_keys<'a>(cursor: &Cursor, open_api: &'a Value) -> Option<Vec<&'a str>> {
    let mut keys: Vec<_> =
        open_api["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
    let is_open =
        open_api["x-kubernetes-preserve-unknown-fields"] == true || !open_api["additionalProperties"].is_null();
    if cursor.path.segments().is_empty() {
        keys.extend(TOP_LEVEL);
    } else if keys.is_empty() || is_open {
        match cursor.of.filter(|of| matches!(of.form(), Form::Struct)) {
            Some(of) => keys.extend(of.fields().iter().map(|(name, _)| *name)),
            None => keys.extend(cursor.listed_keys()?),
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
pub fn check_types(object: &Value, schema: &Schema) -> Result<()> {
    check(object, &Cursor::root(schema)).map_err(|problem| about(object, problem))
}

/// Puts the name of the object before the message.
pub fn about(object: &Value, problem: Problem) -> Problem {
    let (kind, name) = (text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]));
    Problem { message: format!("{kind}/{name}: {problem}"), ..problem }
}

fn check(value: &Value, cursor: &Cursor) -> Result<()> {
    if let Some(expected) = cursor.of.filter(|_| !value.is_null()).and_then(|of| unmet(&of.form(), value)) {
        return Err(wrong_type(value, cursor, expected));
    }
    for (index, item) in items(value).iter().enumerate() {
        check(item, &cursor.item(index, item))?;
    }
    value.as_object().into_iter().flatten().try_for_each(|(key, inner)| check(inner, &cursor.field(key)))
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
fn wrong_type(value: &Value, cursor: &Cursor, expected: &str) -> Problem {
    let form = cursor.of.map(|of| of.form());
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
    Problem::error(format!("{} must be {expected}, not {found}", cursor.path)).with_hint(hint)
}
