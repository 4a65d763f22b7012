//! API objects and their kinds.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Pod, Problem, Result, Selector};

/// A kind, identified by group and name. Versions never take part in a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
    /// The versions that can be read, the preferred one first.
    pub versions: &'static [&'static str],
    pub namespaced: bool,
}

impl Kind {
    /// A namespaced kind without short names.
    pub const fn new(
        group: &'static str,
        name: &'static str,
        plural: &'static str,
        versions: &'static [&'static str],
    ) -> Self {
        Self { group, name, plural, short_names: &[], versions, namespaced: true }
    }

    pub const fn short(mut self, names: &'static [&'static str]) -> Self {
        self.short_names = names;
        self
    }

    pub const fn cluster_scoped(mut self) -> Self {
        self.namespaced = false;
        self
    }

    /// Whether an `apiVersion` and `kind` name this kind.
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        self.name == kind && group_of(api_version) == Some(self.group)
    }

    /// The `apiVersion` of this kind at `version`.
    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.to_owned() } else { format!("{}/{version}", self.group) }
    }

    /// `plural.group`, as RBAC messages and kubectl name it.
    pub fn resource(&self) -> String {
        if self.group.is_empty() { self.plural.to_owned() } else { format!("{}.{}", self.plural, self.group) }
    }
}

/// The group in an `apiVersion`, or nothing if that does not parse.
fn group_of(api_version: &str) -> Option<&str> {
    match api_version.split_once('/') {
        None => Some(""),
        Some((group, version)) => (!version.contains('/')).then_some(group),
    }
}

/// Names the revision that a member was made from.
pub const REVISION_LABEL: &str = "controller-revision-hash";

pub const POD: Kind = Kind::new("", "Pod", "pods", &["v1"]).short(&["po"]);
pub const CLAIM: Kind = Kind::new("", "PersistentVolumeClaim", "persistentvolumeclaims", &["v1"]).short(&["pvc"]);
pub const CONFIG_MAP: Kind = Kind::new("", "ConfigMap", "configmaps", &["v1"]).short(&["cm"]);
pub const SECRET: Kind = Kind::new("", "Secret", "secrets", &["v1"]);
pub const SERVICE: Kind = Kind::new("", "Service", "services", &["v1"]).short(&["svc"]);
pub const EVENT: Kind = Kind::new("", "Event", "events", &["v1"]);
pub const CONTROLLER_REVISION: Kind = Kind::new("apps", "ControllerRevision", "controllerrevisions", &["v1"]);

/// Enough of a kind's schema to catch a misspelt field without a cluster.
///
/// Paths are dotted, with `*` for every item of a list: `spec.roles.*.rolloutStrategy`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Schema {
    /// Every key that the map at a path may hold. Maps that are not listed are not checked.
    pub keys: &'static [(&'static str, &'static [&'static str])],
    /// Where pod templates sit.
    pub pod_templates: &'static [&'static str],
    /// Whether `kubectl apply` merges lists by key, as it does for built-in kinds only.
    pub strategic_merge: bool,
}

/// An API object: its JSON text, whole, with the metadata parsed. Cloning is cheap.
///
/// Text takes a tenth of the memory of a [`Value`], which matters for pods and instances. Read
/// those with [`Object::parse`], and sets and owners with [`Object::value`].
#[derive(Clone)]
pub struct Object(Arc<Inner>);

struct Inner {
    header: Header,
    json: Box<str>,
    value: OnceLock<Value>,
    pod: OnceLock<Arc<Pod>>,
    derived: OnceLock<Arc<dyn Any + Send + Sync>>,
    /// Nothing inside where it has its defaults already.
    defaulted: OnceLock<Option<Object>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with apiVersion, kind and metadata")]
struct Header {
    api_version: String,
    kind: String,
    metadata: Meta,
}

/// The parts of `metadata` that the tool reads. Absent text is empty and absent numbers are 0.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, expecting = "metadata as a map")]
pub struct Meta {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub namespace: String,
    #[serde(deserialize_with = "or_default")]
    pub uid: String,
    #[serde(deserialize_with = "or_default")]
    pub resource_version: String,
    #[serde(deserialize_with = "or_default")]
    pub generation: i64,
    /// RFC 3339 in UTC, so text order is time order.
    #[serde(deserialize_with = "or_default")]
    pub creation_timestamp: String,
    pub deletion_timestamp: Option<String>,
    #[serde(deserialize_with = "text_map")]
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "text_map")]
    pub annotations: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    pub owner_references: Vec<OwnerRef>,
    #[serde(deserialize_with = "or_default")]
    pub finalizers: Vec<String>,
}

pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// In a manifest, a null label or annotation means "remove it".
fn text_map<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Option<String>> = or_default(input)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

/// An entry of `metadata.ownerReferences`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(deserialize_with = "or_default")]
    pub controller: bool,
    #[serde(deserialize_with = "or_default")]
    pub block_owner_deletion: bool,
}

impl OwnerRef {
    /// Nothing for an `apiVersion` that does not parse; such a reference is skipped.
    pub fn group(&self) -> Option<&str> {
        group_of(&self.api_version)
    }

    pub fn is(&self, kind: &Kind) -> bool {
        kind.matches(&self.api_version, &self.kind)
    }
}

impl fmt::Display for OwnerRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

/// Names an object. `uid` and `generation` are absent until the object is in a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: Option<String>,
    pub generation: Option<i64>,
}

impl ObjectRef {
    pub fn group(&self) -> &str {
        group_of(&self.api_version).unwrap_or_default()
    }

    /// Equal for two references just where [`Self::same_name`] holds. It has the group, since two systems have kinds of one name.
    pub fn key(&self) -> [String; 4] {
        [self.group(), &self.kind, &self.namespace, &self.name].map(str::to_owned)
    }

    /// Whether both name the same place in the API, whichever object is there.
    pub fn same_name(&self, other: &Self) -> bool {
        (self.group(), &self.kind, &self.namespace, &self.name)
            == (other.group(), &other.kind, &other.namespace, &other.name)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

impl Object {
    /// Takes JSON text as it is, so pass it without indentation.
    pub fn from_json(json: impl Into<Box<str>>) -> serde_json::Result<Self> {
        let json = json.into();
        let header = serde_json::from_str(&json)?;
        Ok(Self(Arc::new(Inner {
            header,
            json,
            value: OnceLock::new(),
            pod: OnceLock::new(),
            derived: OnceLock::new(),
            defaulted: OnceLock::new(),
        })))
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        Self::from_json(value.to_string()).map_err(|error| {
            let name = value["metadata"]["name"].as_str().unwrap_or("the object");
            Problem::error(format!("{name} is not a valid object: {}", without_position(&error)))
        })
    }

    /// The same, for an object whose [`Object::value`] will be read.
    pub fn keeping(value: Value) -> Result<Self> {
        let object = Self::from_value(&value)?;
        object.0.value.get_or_init(|| value);
        Ok(object)
    }

    pub fn api_version(&self) -> &str {
        &self.0.header.api_version
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version()).unwrap_or_default()
    }

    pub fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        &self.0.header.kind
    }

    pub fn is(&self, kind: &Kind) -> bool {
        kind.matches(self.api_version(), self.kind())
    }

    pub fn meta(&self) -> &Meta {
        &self.0.header.metadata
    }

    pub fn name(&self) -> &str {
        &self.meta().name
    }

    pub fn namespace(&self) -> &str {
        &self.meta().namespace
    }

    pub fn uid(&self) -> &str {
        &self.meta().uid
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta().labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta().annotations.get(key).map(String::as_str)
    }

    pub fn is_terminating(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    /// Whether this never was in a cluster. In a snapshot it stands for a healthy, finished rollout.
    pub fn is_manifest(&self) -> bool {
        self.uid().is_empty()
    }

    /// Whether its status is about its newest spec.
    pub fn is_observed(&self) -> bool {
        !self.is_manifest()
            && self.value()["status"]["observedGeneration"].as_i64().unwrap_or(0) >= self.meta().generation
    }

    /// The reference with `controller: true`.
    pub fn controller(&self) -> Option<&OwnerRef> {
        self.meta().owner_references.iter().find(|owner| owner.controller && owner.group().is_some())
    }

    /// Its `spec.selector`, if that is well-formed and does not select everything.
    pub fn selector(&self) -> Option<Selector> {
        Selector::from_value(&self.value()["spec"]["selector"]).filter(|selector| !selector.is_empty())
    }

    pub fn is_controlled_by(&self, owner: &Object) -> bool {
        self.controller().is_some_and(|reference| {
            reference.uid == owner.uid() && reference.kind == owner.kind() && reference.group() == Some(owner.group())
        })
    }

    pub fn reference(&self) -> ObjectRef {
        let stored = !self.is_manifest();
        ObjectRef {
            api_version: self.api_version().to_owned(),
            kind: self.kind().to_owned(),
            namespace: self.namespace().to_owned(),
            name: self.name().to_owned(),
            uid: stored.then(|| self.uid().to_owned()),
            generation: (stored && self.meta().generation > 0).then_some(self.meta().generation),
        }
    }

    pub fn json(&self) -> &str {
        &self.0.json
    }

    /// The whole object, parsed once and kept.
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| self.to_value())
    }

    /// A copy of the whole object, which is not kept.
    pub fn to_value(&self) -> Value {
        self.0.value.get().cloned().unwrap_or_else(|| serde_json::from_str(self.json()).unwrap_or_default())
    }

    /// Reads the fields that `T` names and skips the rest. The error names the object and field.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(self.json()).map_err(|error| {
            let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(self.json()));
            let path = traced.err().map(|error| error.path().to_string()).unwrap_or_default();
            Problem::error(format!("{self}: {path}: {}", without_position(&error))).with_hint("correct that field")
        })
    }

    /// What is costly to work out of it. The first type that is asked for is kept.
    pub fn derived<T: Any + Send + Sync>(&self, derive: impl Fn(&Self) -> T) -> Arc<T> {
        let kept = self.0.derived.get_or_init(|| Arc::new(derive(self))).clone();
        kept.downcast().unwrap_or_else(|_| Arc::new(derive(self)))
    }

    /// With the defaults of its kind. Calls `fill` only the first time.
    pub fn defaulted(&self, fill: fn(&mut Value)) -> Result<Self> {
        if self.0.defaulted.get().is_none() {
            let mut value = self.value().clone();
            fill(&mut value);
            let filled = (value != *self.value()).then(|| Self::keeping(value)).transpose()?;
            self.0.defaulted.get_or_init(|| filled);
        }
        Ok(self.0.defaulted.get().and_then(Option::as_ref).unwrap_or(self).clone())
    }

    /// Calls `read` only the first time.
    pub fn kept_pod(&self, read: fn(&Self) -> Result<Pod>) -> Result<Arc<Pod>> {
        if let Some(pod) = self.0.pod.get() {
            return Ok(pod.clone());
        }
        let pod = Arc::new(read(self)?);
        Ok(self.0.pod.get_or_init(|| pod).clone())
    }
}

/// A position in our own copy of the text would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).to_owned()
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.kind().to_lowercase(), self.name())
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
