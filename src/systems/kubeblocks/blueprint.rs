//! What one member is to be: a set's spec under one of its templates, or an Instance's own spec.

use serde_json::{Value, json};

use super::api::annotation;
use super::pod::Surface;
use super::spec::{MemberSpec, NamedTemplate, SetSpec};
use crate::model::value::{entry, items_mut, remove, set, text};
use crate::model::{FieldChange, Quantity, Resources, diff};

/// The fields of a pod spec that a scheduling policy replaces, whether it has them or not.
pub const SCHEDULING: [&str; 6] =
    ["schedulerName", "nodeSelector", "nodeName", "affinity", "tolerations", "topologySpreadConstraints"];

#[derive(Debug)]
pub struct Blueprint {
    pub spec: MemberSpec,
    pub surface: Surface,
    pub resources: Resources,
}

/// A PersistentVolumeClaim, as it is or as it should be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub name: String,
    pub size: Quantity,
}

impl Blueprint {
    pub fn new(spec: MemberSpec) -> Self {
        Self { surface: Surface::of_template(&spec), resources: Resources::of_pod_spec(&spec.template["spec"]), spec }
    }

    /// The claims of the member with this name.
    pub fn claims(&self, set: &str, member: &str) -> impl Iterator<Item = Claim> {
        self.spec.volume_claim_templates.iter().map(move |template| Claim {
            name: claim_name(template, set, member),
            size: Quantity::from_value(&template["spec"]["resources"]["requests"]["storage"]).unwrap_or_default(),
        })
    }

    pub fn template_changes(&self, new: &Self) -> Vec<FieldChange> {
        template_changes(&self.spec.template, &new.spec.template)
    }

    /// Whether both ask for the same pod, and for the same way to get there.
    pub fn same_pod(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        ours.instance_update_strategy_type == theirs.instance_update_strategy_type
            && ours.pod_update_policy == theirs.pod_update_policy
            && ours.pod_upgrade_policy == theirs.pod_upgrade_policy
            && self.template_changes(other).is_empty()
            && same_items(&ours.configs, &theirs.configs)
    }

    /// Whether two Instances with these specs have the same revision. Retention and actions are not in it.
    pub fn same_revision(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        self.same_pod(other)
            && ours.min_ready_seconds == theirs.min_ready_seconds
            && ours.roles == theirs.roles
            && same_items(&ours.volume_claim_templates, &theirs.volume_claim_templates)
    }
}

/// The controller hashes a template, but for the containers' cpu and memory, which it compares as amounts.
pub fn template_changes(old: &Value, new: &Value) -> Vec<FieldChange> {
    let mut changes = diff::encoded_changes("spec.template", old, new);
    changes.retain(|change| {
        let is_amount = change.path.contains("containers[*]") && matches!(change.path.last(), "cpu" | "memory");
        !is_amount || Quantity::from_value(&change.from) != Quantity::from_value(&change.to)
    });
    changes
}

fn same_items(ours: &[Value], theirs: &[Value]) -> bool {
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| diff::same(ours, theirs))
}

pub fn claim_name(claim_template: &Value, set: &str, member: &str) -> String {
    let metadata = &claim_template["metadata"];
    match metadata["annotations"][annotation::CLAIM_PREFIX].as_str().filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => format!("{prefix}-{}", member.strip_prefix(&format!("{set}-")).unwrap_or(member)),
        None => format!("{}-{member}", text(&metadata["name"])),
    }
}

/// The set's spec as the members of one template get it. The empty name is the default template.
pub fn effective(spec: &SetSpec, template: &str) -> MemberSpec {
    let mut member = spec.member.clone();
    if let Some(named) = spec.instances.iter().find(|named| named.name == template) {
        overlay_pod(&mut member.template, named);
        for claim in &named.volume_claim_templates {
            upsert(&mut member.volume_claim_templates, claim, |each| &each["metadata"]["name"]);
        }
    }
    member
}

/// Every container and init container of a pod template.
pub fn containers_mut(template: &mut Value) -> impl Iterator<Item = &mut Value> {
    let spec = template.get_mut("spec").and_then(Value::as_object_mut).into_iter().flatten();
    spec.filter(|(key, _)| matches!(key.as_str(), "containers" | "initContainers"))
        .flat_map(|(_, list)| items_mut(list))
}

pub fn apply_scheduling(template: &mut Value, policy: &Value) {
    for key in SCHEDULING {
        match &policy[key] {
            Value::Null => drop(remove(template, &["spec", key])),
            value => set(template, &["spec", key], value.clone()),
        }
    }
}

fn overlay_pod(template: &mut Value, named: &NamedTemplate) {
    for (map, entries) in [("labels", &named.labels), ("annotations", &named.annotations)] {
        entries.iter().for_each(|(key, value)| set(template, &["metadata", map, key], json!(value)));
    }
    if !named.scheduling_policy.is_null() {
        apply_scheduling(template, &named.scheduling_policy);
    }
    for container in containers_mut(template) {
        if let Some(image) = named.images.get(text(&container["name"])) {
            set(container, &["image"], json!(image));
        }
    }
    if let Some(first) = template.pointer_mut("/spec/containers/0") {
        overlay_first_container(first, named);
    }
}

fn overlay_first_container(container: &mut Value, named: &NamedTemplate) {
    if !named.env.is_empty() {
        let list = entry(container, &["env"]);
        let mut env = list.as_array().cloned().unwrap_or_default();
        named.env.iter().for_each(|variable| upsert(&mut env, variable, |each| &each["name"]));
        *list = Value::Array(env);
    }
    for (bound, resource) in Surface::RESOURCES {
        if let Some(amount) = named.resources[bound].get(resource) {
            set(container, &["resources", bound, resource], amount.clone());
        }
    }
}

fn upsert(list: &mut Vec<Value>, item: &Value, name: fn(&Value) -> &Value) {
    match list.iter_mut().find(|each| name(each) == name(item)) {
        Some(existing) => *existing = item.clone(),
        None => list.push(item.clone()),
    }
}
