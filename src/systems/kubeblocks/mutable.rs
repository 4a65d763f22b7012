//! The fields that the controller compares between a live pod and its template.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::api::{TOOL_CONTAINERS, annotation};
use super::operator::Operator;
use super::rules::Field;
use super::spec::{MemberSpec, read_spec, read_status};
use crate::model::value::text;
use crate::model::{FieldPath, Object, Quantity, Result};

/// Admission sets this on a pod to which a LimitRange gave defaults.
const LIMIT_RANGER: &str = "kubernetes.io/limit-ranger";

/// A node rounds less CPU than this up, and reports what it made of it.
const SMALLEST_REPORTED_MILLIS: i64 = 10;

#[derive(Debug, Clone, Default)]
pub struct MutableFields {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    config_hashes: BTreeMap<String, String>,
    spec: Spec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    active_deadline_seconds: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    image: String,
    restart_policy: Option<String>,
    resources: Amounts,
}

/// In the order of [`MutableFields::RESOURCES`].
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
struct Amounts([Option<Quantity>; 4]);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub field: Field,
    pub path: FieldPath,
}

impl From<Value> for Amounts {
    /// With no requests at all, the limits are requested.
    fn from(resources: Value) -> Self {
        let has_requests = resources["requests"].as_object().is_some_and(|requests| !requests.is_empty());
        let amount =
            |(bound, name)| Quantity::from_value(&resources[if has_requests { bound } else { "limits" }][name]);
        Self(MutableFields::RESOURCES.map(amount))
    }
}

impl MutableFields {
    /// The resources that can change in place.
    pub const RESOURCES: [(&str, &str); 4] =
        [("requests", "cpu"), ("requests", "memory"), ("limits", "cpu"), ("limits", "memory")];

    pub fn of_template(member: &MemberSpec) -> Self {
        let map = |key: &str| Deserialize::deserialize(&member.template["metadata"][key]).unwrap_or_default();
        let hash = |config: &Value| Some((text(&config["name"]).to_owned(), config["configHash"].as_str()?.to_owned()));
        Self {
            labels: map("labels"),
            annotations: map("annotations"),
            config_hashes: member.configs.iter().filter_map(hash).collect(),
            spec: Spec::deserialize(&member.template["spec"]).unwrap_or_default(),
        }
    }

    pub fn of_pod(pod: &Object) -> Result<Self> {
        let hashes = pod.annotation(annotation::CONFIG_HASH).and_then(|json| serde_json::from_str(json).ok());
        Ok(Self {
            labels: pod.meta().labels.clone(),
            annotations: pod.meta().annotations.clone(),
            config_hashes: hashes.unwrap_or_default(),
            spec: read_spec(pod)?,
        })
    }

    /// Whether `pod`, whose fields these are, reports amounts that differ from those in its spec.
    pub fn is_resizing(&self, pod: &Object) -> Result<bool> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Status {
            container_statuses: Vec<Container>,
        }
        // Only a change to its spec raises a pod's generation, where the server keeps one.
        if pod.meta().generation == 1 {
            return Ok(false);
        }
        let is_behind = |running: &Container| {
            let wanted = find(&self.spec.containers, &running.name).map(|wanted| wanted.resources).unwrap_or_default();
            let mut amounts = wanted.0.into_iter().zip(running.resources.0).filter_map(|(wanted, has)| wanted.zip(has));
            amounts.any(|(wanted, has)| wanted != has && wanted.millis() >= SMALLEST_REPORTED_MILLIS)
        };
        Ok(read_status::<Status>(pod)?.container_statuses.iter().any(is_behind))
    }

    /// The pod that this template gives, once the API server has requested what is only limited.
    pub fn admitted(&self) -> Self {
        let mut pod = self.clone();
        for Amounts([cpu, memory, cpu_limit, memory_limit]) in pod.spec.containers.iter_mut().map(|c| &mut c.resources)
        {
            (*cpu, *memory) = (cpu.or(*cpu_limit), memory.or(*memory_limit));
        }
        pod
    }

    /// Adds the containers that `pod` has beyond its own template: admission will inject them again.
    pub fn inject_like(&mut self, pod: &Self, template: &Self) {
        let injected = |has: &[Container], asked: &[Container]| -> Vec<_> {
            has.iter().filter(|each| find(asked, &each.name).is_none()).cloned().collect()
        };
        self.spec.containers.extend(injected(&pod.spec.containers, &template.spec.containers));
        self.spec.init_containers.extend(injected(&pod.spec.init_containers, &template.spec.init_containers));
    }

    /// Takes from `pod` each amount that is unset here, as a LimitRange or an in-place write would leave it.
    pub fn keep_amounts_of(&mut self, pod: &Self) {
        for container in &mut self.spec.containers {
            let had = find(&pod.spec.containers, &container.name).map(|had| had.resources).unwrap_or_default();
            container.resources.0.iter_mut().zip(had.0).for_each(|(amount, had)| *amount = amount.or(had));
        }
    }

    pub fn has_limit_range_defaults(&self) -> bool {
        self.annotations.contains_key(LIMIT_RANGER)
    }

    /// Whether the API server will refuse the deadline that `wanted` gives this pod.
    pub fn refuses_deadline_of(&self, wanted: &Self) -> bool {
        let wanted = wanted.spec.active_deadline_seconds;
        self.spec.active_deadline_seconds.is_some_and(|now| wanted.is_none_or(|wanted| wanted > now))
    }

    /// Whether the containers have the wanted images, but for their registries.
    pub fn runs_images_of(&self, wanted: &Self) -> bool {
        let runs = |wanted: &Container| {
            find(&self.spec.containers, &wanted.name).is_some_and(|has| same_image(&has.image, &wanted.image))
        };
        wanted.spec.containers.iter().all(runs)
    }

    /// Whether the upgrade policy governs: the containers differ in number, name or image.
    pub fn is_upgraded_by(&self, wanted: &Self, operator: &Operator) -> bool {
        let differ = |has: &[Container], wanted: &[Container]| {
            let matches = |wanted: &Container| {
                find(has, &wanted.name).is_some_and(|has| !is_new_image(&has.image, &wanted.image, operator))
            };
            has.len() != wanted.len() || !wanted.iter().all(matches)
        };
        differ(&self.spec.containers, &wanted.spec.containers)
            || differ(&self.spec.init_containers, &wanted.spec.init_containers)
    }

    /// How this pod differs from the template `wanted`, whose spec has `configs`.
    pub fn differences(&self, wanted: &Self, configs: &[Value], operator: &Operator) -> Vec<Difference> {
        let mut found = Vec::new();
        let mut note = |field, path| found.push(Difference { field, path });
        for key in unmet(&self.labels, &wanted.labels) {
            note(Field::Metadata, FieldPath::from("spec.template.metadata.labels").key(key));
        }
        for key in unmet(&self.annotations, &wanted.annotations) {
            note(Field::Metadata, FieldPath::from("spec.template.metadata.annotations").key(key));
        }
        for name in unmet(&self.config_hashes, &wanted.config_hashes) {
            let restarts = configs.iter().any(|config| config["name"] == *name && config["restart"] == true);
            note(
                if restarts { Field::ConfigRestart } else { Field::Config },
                FieldPath::from("spec.configs").key(name).field("configHash"),
            );
        }
        if self.spec.active_deadline_seconds != wanted.spec.active_deadline_seconds {
            note(Field::Deadline, "spec.template.spec.activeDeadlineSeconds".into());
        }
        let (has, wanted) = (&self.spec, &wanted.spec);
        compare_containers(&has.containers, &wanted.containers, Field::Image, operator, &mut found);
        compare_containers(&has.init_containers, &wanted.init_containers, Field::InitImage, operator, &mut found);
        found
    }
}

fn unmet<'a>(has: &BTreeMap<String, String>, wanted: &'a BTreeMap<String, String>) -> impl Iterator<Item = &'a String> {
    wanted.iter().filter(|(key, value)| has.get(*key) != Some(value)).map(|(key, _)| key)
}

fn find<'a>(containers: &'a [Container], name: &str) -> Option<&'a Container> {
    containers.iter().find(|container| container.name == name)
}

/// `image` is the class of a new image in this list, which also tells the two lists apart.
fn compare_containers(
    has: &[Container],
    wanted: &[Container],
    image: Field,
    operator: &Operator,
    found: &mut Vec<Difference>,
) {
    let list = if image == Field::Image { "containers" } else { "initContainers" };
    let mut note = |field, name: &str, rest: &str| {
        found.push(Difference { field, path: FieldPath::from("spec.template.spec").field(list).key(name).join(rest) });
    };
    for has in has {
        let Some(wanted) = find(wanted, &has.name) else {
            note(Field::Unwritten, &has.name, "");
            continue;
        };
        let is_sidecar = image == Field::InitImage && has.restart_policy.as_deref() == Some("Always");
        if is_new_image(&has.image, &wanted.image, operator) {
            let image = if is_sidecar { Field::SidecarImage } else { image };
            let is_tool =
                TOOL_CONTAINERS.contains(&has.name.as_str()) && is_tools(&has.image) && is_tools(&wanted.image);
            note(if is_tool { Field::ToolsImage } else { image }, &has.name, "image");
        } else if has.image != wanted.image && (image == Field::Image || is_sidecar) {
            note(Field::Registry, &has.name, "image");
        }
        let amounts = MutableFields::RESOURCES.iter().zip(has.resources.0.into_iter().zip(wanted.resources.0));
        for ((bound, name), (now, then)) in amounts.filter(|_| image == Field::Image) {
            if now.unwrap_or_default() != then.unwrap_or_default() {
                note(Field::ResourceList, &has.name, &format!("resources.{bound}.{name}"));
            }
        }
    }
}

fn is_new_image(has: &str, wanted: &str, operator: &Operator) -> bool {
    if operator.traits.compares_whole_images { has != wanted } else { !same_image(has, wanted) }
}

/// Whether two images differ in registry or path at most.
pub fn same_image(one: &str, other: &str) -> bool {
    last_segment(one) == last_segment(other)
}

fn last_segment(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

fn is_tools(image: &str) -> bool {
    last_segment(image).split([':', '@']).next() == Some("kubeblocks-tools")
}
