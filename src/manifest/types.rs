//! Kubernetes' own types for metadata and pod templates, read from `types.txt`.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::model::{FieldPath, Shape};

static FIELDS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let entries = include_str!("types.txt").split("\n\n").filter(|entry| !entry.starts_with('#'));
    entries.filter_map(|entry| entry.split_once('\n')).collect()
});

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
    pub fn form(self) -> Form {
        let inside = |open, close| self.0.strip_prefix(open)?.split_once(close).map(|(inner, _)| Self(inner));
        match self.0 {
            "text" => Form::Text,
            "int" => Form::Integer,
            "bool" => Form::Boolean,
            "quantity" => Form::Quantity,
            "int-or-text" => Form::IntegerOrText,
            name if FIELDS.contains_key(name) => Form::Struct,
            _ => inside('[', ']').map(Form::List).or_else(|| inside('{', '}').map(Form::Map)).unwrap_or(Form::Any),
        }
    }

    /// The fields of a struct; none for any other type.
    pub fn fields(self) -> impl Iterator<Item = (&'static str, Self)> {
        let words = FIELDS.get(self.0).into_iter().flat_map(|fields| fields.split_ascii_whitespace());
        words.map(|word| word.split_once(':').map_or((word, Self("text")), |(name, of)| (name, Self(of))))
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
pub struct Place<'a> {
    shape: &'a Shape,
    /// As the user reads it: `spec.roles[decode].replicas`.
    pub path: FieldPath,
    /// As a [`Shape`] writes it: `spec.roles.*.replicas`.
    pattern: String,
    pub of: Option<Type>,
}

impl<'a> Place<'a> {
    pub fn root(shape: &'a Shape) -> Self {
        Self { shape, path: FieldPath::default(), pattern: String::new(), of: None }
    }

    pub fn field(&self, key: &str) -> Self {
        let dotted = |base: &str| if base.is_empty() { key.to_owned() } else { format!("{base}.{key}") };
        match self.of.map(|of| (of, of.form())) {
            Some((_, Form::Map(of))) => self.below(self.path.key(key), dotted(&self.pattern), Some(of)),
            known => {
                let field = match known {
                    Some((of, _)) => of.fields().find(|(name, _)| *name == key),
                    None => BORROWED.into_iter().find(|(name, _)| *name == key && self.listed_keys().is_some()),
                };
                self.below(self.path.field(key), dotted(&self.pattern), field.map(|(_, of)| of))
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

    /// The keys that the kind's shape lists for the map here.
    pub fn listed_keys(&self) -> Option<&'static [&'static str]> {
        self.shape.keys.iter().find(|(pattern, _)| *pattern == self.pattern).map(|(_, keys)| *keys)
    }

    fn below(&self, path: FieldPath, pattern: String, of: Option<Type>) -> Self {
        let of = match pattern.as_str() {
            "metadata" => Some(Type("ObjectMeta")),
            "spec.selector" => Some(Type("LabelSelector")),
            pattern if pattern.ends_with(".volumeClaimTemplates.*.metadata") => Some(Type("ObjectMeta")),
            pattern if pattern.ends_with(".volumeClaimTemplates.*.spec") => Some(Type("PersistentVolumeClaimSpec")),
            pattern if self.shape.pod_templates.contains(&pattern) => Some(Type("PodTemplateSpec")),
            _ => of,
        };
        Self { shape: self.shape, path, pattern, of }
    }
}
