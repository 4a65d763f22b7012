//! An instance's spec: its components, and the names of their pods.

use std::collections::BTreeSet;
use std::fmt::Display;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde::Deserialize;
use serde_json::Value;

use super::api::Api;
use crate::model::value::{items, items_mut, remove, text};
use crate::model::{Object, Problem, Resources, Result, diff};
use crate::pod::template::{replica_count, set_image};

#[derive(Debug, Default)]
pub struct Template {
    pub components: Vec<Component>,
    /// The other fields: ready policy, restart policy and gates.
    pub policies: Value,
}

#[derive(Debug, Clone)]
pub struct Component {
    pub name: String,
    pub size: usize,
    pub pod: Value,
    /// `serviceName`, `labels` and `annotations`.
    pub others: Value,
    /// Of one pod.
    resources: Resources,
}

/// How an instance names its pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Single,
    LeaderWorker,
    Components,
}

impl Template {
    /// The server does not check a template, so this does. `path` is where `holder` has it.
    pub fn read(value: &Value, holder: &dyn Display, path: &str) -> Result<Self> {
        let malformed = |field: &str, what: &str| {
            Problem::error(format!("{holder}: {path}.{field} {what}")).with_hint("correct that field")
        };
        let mut policies = value.clone();
        remove(&mut policies, &["$patch"]);
        let listed = remove(&mut policies, &["components"]).unwrap_or_default();
        if !listed.is_array() {
            return Err(malformed("components", "must be a list"));
        }
        let mut components: Vec<Component> = Vec::new();
        for (index, item) in items(&listed).iter().enumerate() {
            let mut others = item.clone();
            let [name, size, pod] =
                ["name", "size", "template"].map(|key| remove(&mut others, &[key]).unwrap_or_default());
            let (name, place) = (text(&name).to_owned(), format!("components[{index}]"));
            if name.is_empty() || components.iter().any(|earlier| earlier.name == name) {
                return Err(malformed(&place, "needs a name of its own"));
            }
            let size = replica_count(&size, holder, &format!("{path}.{place}.size"))?.unwrap_or(0);
            let pod = known_fields(pod);
            components.push(Component { name, size, resources: Resources::of_pod_spec(&pod["spec"]), pod, others });
        }
        Ok(Self { components, policies })
    }

    /// Whether the controller would take both for one revision.
    pub fn same(&self, other: &Self) -> bool {
        self.same_components(other) && diff::same(&self.policies, &other.policies)
    }

    pub fn same_components(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Component, &Component)| {
            (&a.name, a.size) == (&b.name, b.size)
                && diff::encoded_changes("", &a.pod, &b.pod).is_empty()
                && diff::same(&a.others, &b.others)
        };
        self.components.len() == other.components.len() && self.components.iter().zip(&other.components).all(alike)
    }

    /// Whether both have the same components in the same sizes, which an update in place needs.
    pub fn same_shape(&self, other: &Self) -> bool {
        let matched = |own: &Component| other.component(&own.name).is_some_and(|theirs| theirs.size == own.size);
        self.components.len() == other.components.len() && self.components.iter().all(matched)
    }

    pub fn recreates_on_restart(&self) -> bool {
        let policy = self.policies["restartPolicyConfig"]["type"].as_str().or(self.policies["restartPolicy"].as_str());
        policy == Some("RecreateRoleInstanceOnPodRestart")
    }

    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.name == name)
    }

    pub fn size(&self) -> usize {
        self.components.iter().map(|component| component.size).sum()
    }

    pub fn resources(&self) -> Resources {
        self.components.iter().map(|component| component.resources * component.size).sum()
    }

    /// Each pod's name, with its component.
    pub fn pods<'a>(&'a self, instance: &'a str, naming: Naming) -> impl Iterator<Item = (String, &'a Component)> {
        self.components.iter().flat_map(move |component| {
            (0..component.size).map(move |id| (naming.pod(instance, &component.name, id), component))
        })
    }

    /// Whether two of its pods would have one name.
    pub fn names_collide(&self, naming: Naming) -> bool {
        self.pods("", naming).map(|(name, _)| name).collect::<BTreeSet<_>>().len() < self.size()
    }
}

impl Component {
    pub fn has_labels(&self) -> bool {
        self.pod["metadata"]["labels"].as_object().is_some_and(|labels| !labels.is_empty())
    }
}

impl Naming {
    /// Of a set's new instances, or of an instance.
    pub fn of(object: &Object) -> Self {
        let api = Api::of(object);
        match object.label(api.naming_label).unwrap_or(api.default_naming) {
            "LeaderWorkerSet" => Self::LeaderWorker,
            "Components" => Self::Components,
            _ => Self::Single,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Single => "PodTemplate",
            Self::LeaderWorker => "LeaderWorkerSet",
            Self::Components => "Components",
        }
    }

    fn pod(self, instance: &str, component: &str, id: usize) -> String {
        match self {
            Self::Single => instance.to_owned(),
            Self::LeaderWorker => format!("{instance}-{}", id + usize::from(component == "worker")),
            Self::Components => format!("{instance}-{component}-{id}"),
        }
    }
}

/// The server stores a misspelt field here, and the controller drops it.
fn known_fields(pod: Value) -> Value {
    PodTemplateSpec::deserialize(&pod).and_then(serde_json::to_value).unwrap_or(pod)
}

/// Sets an image in each of a list of components, as [`set_image`] does in one pod template.
pub fn set_images(components: &mut Value, container: &str, image: &str, seen: &mut Vec<String>) -> usize {
    let (only, container) = container.split_once('/').map_or((None, container), |(only, name)| (Some(only), name));
    let meant = items_mut(components).iter_mut().filter(|component| only.is_none_or(|only| component["name"] == only));
    let templates = meant.filter_map(|component| component.get_mut("template"));
    templates.map(|template| set_image(template, container, image, seen)).sum()
}

/// Stored data without what the controller's encoding added.
pub fn tidy(stored: &Value) -> Value {
    let mut tidied = without_blanks(stored);
    // Further down, a `$patch` key is the user's own directive.
    remove(&mut tidied, &["$patch"]);
    tidied
}

fn without_blanks(value: &Value) -> Value {
    let is_blank =
        |key: &str, inner: &Value| matches!(key, "metadata" | "resources") && diff::same(inner, &Value::Null);
    match value {
        Value::Array(list) => list.iter().map(without_blanks).collect(),
        Value::Object(map) => {
            let kept = map.iter().filter(|(key, inner)| !is_blank(key, inner));
            kept.map(|(key, inner)| (key.clone(), without_blanks(inner))).collect()
        }
        _ => value.clone(),
    }
}
