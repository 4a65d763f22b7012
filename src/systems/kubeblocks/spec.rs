//! The specs of an InstanceSet and an Instance, and what one member is to be under them.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::annotation;
use super::mutable::MutableFields;
use super::names::Ordinals;
use crate::model::value::{entry, items_mut, remove, set, text};
use crate::model::{ClaimTemplate, FieldChange, Footprint, IntOrString, Object, Quantity, Result, diff};
use crate::pod::template::replica_count;

/// What a set says about its members as a group.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SetSpec {
    #[serde(skip)]
    pub replicas: usize,
    #[serde(rename = "enableInstanceAPI")]
    pub instance_mode: bool,
    pub instances: Vec<NamedTemplate>,
    #[serde(alias = "defaultTemplateOrdinals")]
    pub ordinals: Ordinals,
    pub flat_instance_ordinal: bool,
    pub offline_instances: Vec<String>,
    pub paused: bool,
    pub stop: bool,
    pub pod_management_policy: String,
    pub parallel_pod_management_concurrency: Option<IntOrString>,
    pub instance_update_strategy: Option<Strategy>,
    pub member_update_strategy: MemberStrategy,
    #[serde(skip)]
    pub member: MemberSpec,
}

/// What a set says about each member, and hands down to an Instance.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberSpec {
    pub template: Value,
    pub volume_claim_templates: Vec<Value>,
    pub min_ready_seconds: u32,
    pub instance_update_strategy_type: Option<StrategyType>,
    pub pod_update_policy: String,
    pub pod_upgrade_policy: String,
    pub roles: Vec<Role>,
    pub configs: Vec<Value>,
    #[serde(rename = "persistentVolumeClaimRetentionPolicy")]
    pub retention: Retention,
    #[serde(alias = "membershipReconfiguration")]
    pub lifecycle_actions: Value,
}

/// An entry of `spec.instances`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NamedTemplate {
    pub name: String,
    pub replicas: Option<usize>,
    pub ordinals: Ordinals,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub env: Vec<Value>,
    pub resources: Value,
    pub images: BTreeMap<String, String>,
    pub scheduling_policy: Value,
    pub volume_claim_templates: Vec<Value>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    pub r#type: Option<StrategyType>,
    pub rolling_update: Limits,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    pub replicas: Option<IntOrString>,
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StrategyType {
    RollingUpdate,
    OnDelete,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum MemberStrategy {
    #[default]
    Serial,
    Parallel,
    BestEffortParallel,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Role {
    pub name: String,
    pub update_priority: i64,
    pub participates_in_quorum: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retention {
    pub when_scaled: Keep,
    pub when_deleted: Keep,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum Keep {
    #[default]
    Delete,
    Retain,
}

impl SetSpec {
    pub fn read(set: &Object) -> Result<Self> {
        let replicas = replica_count(&set.value()["spec"]["replicas"], set, "spec.replicas")?.unwrap_or(1);
        let spec: Self = read_spec(set)?;
        let strategy_type = spec.instance_update_strategy.and_then(|strategy| strategy.r#type);
        let member = MemberSpec { instance_update_strategy_type: strategy_type, ..read_spec(set)? };
        Ok(Self { replicas, member, ..spec })
    }

    pub fn is_parallel(&self) -> bool {
        self.pod_management_policy == "Parallel"
    }

    /// In instance mode `stop` is accepted and does nothing.
    pub fn is_stopped(&self) -> bool {
        self.stop && !self.instance_mode
    }

    /// The window and budget as written. `OnDelete` has neither.
    pub fn limits(&self) -> Limits {
        let rolling = self.instance_update_strategy.filter(|_| !self.member.is_on_delete());
        rolling.unwrap_or_default().rolling_update
    }
}

impl MemberSpec {
    pub fn is_on_delete(&self) -> bool {
        self.instance_update_strategy_type == Some(StrategyType::OnDelete)
    }

    pub fn has_switchover(&self) -> bool {
        !self.lifecycle_actions["switchover"].is_null()
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.name.eq_ignore_ascii_case(name))
    }

    /// No role, like an undeclared one, has priority 0.
    pub fn priority(&self, role: Option<&str>) -> i64 {
        role.and_then(|name| self.role(name)).map_or(0, |role| role.update_priority)
    }

    /// Whether this role is updated after every other one.
    pub fn is_leader(&self, name: &str) -> bool {
        let outranks_all =
            |role: &Role| self.roles.iter().all(|other| other == role || other.update_priority < role.update_priority);
        self.roles.len() > 1 && self.role(name).is_some_and(outranks_all)
    }
}

/// An object's `spec`. As for the API server, a null is an absent field.
pub fn read_spec<T: DeserializeOwned + Default>(object: &Object) -> Result<T> {
    #[derive(Deserialize)]
    struct Envelope<T> {
        #[serde(default)]
        spec: T,
    }
    let parse = |object: &Object| object.parse::<Envelope<T>>().map(|envelope| envelope.spec);
    parse(object).or_else(|_| {
        let mut value = object.to_value();
        drop_nulls(&mut value);
        parse(&Object::from_value(&value)?)
    })
}

pub fn read_status<T: DeserializeOwned + Default>(object: &Object) -> Result<T> {
    #[derive(Deserialize)]
    struct Envelope<T> {
        status: Option<T>,
    }
    Ok(object.parse::<Envelope<T>>()?.status.unwrap_or_default())
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, inner| !inner.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(list) => list.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The fields of a pod spec that a scheduling policy replaces, whether it has them or not.
pub const SCHEDULING: [&str; 6] =
    ["schedulerName", "nodeSelector", "nodeName", "affinity", "tolerations", "topologySpreadConstraints"];

#[derive(Debug)]
pub struct DesiredTemplate {
    pub spec: MemberSpec,
    pub mutable: MutableFields,
    pub resources: Footprint,
}

/// A PersistentVolumeClaim, as it is or as it should be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub name: String,
    pub size: Quantity,
}

impl DesiredTemplate {
    pub fn new(spec: MemberSpec) -> Self {
        let claim = |template: &Value| {
            let prefix = template["metadata"]["annotations"][annotation::CLAIM_PREFIX].as_str();
            ClaimTemplate {
                prefix: prefix.filter(|it| !it.is_empty()).map(str::to_owned),
                ..ClaimTemplate::new(template)
            }
        };
        Self {
            mutable: MutableFields::of_template(&spec),
            resources: Footprint::of_template(&spec.template, spec.volume_claim_templates.iter().map(claim)),
            spec,
        }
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
            && !diff::any_encoded("spec.template", &ours.template, &theirs.template, |change| is_hashed(&change))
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

pub fn template_changes(old: &Value, new: &Value) -> Vec<FieldChange> {
    diff::encoded_changes("spec.template", old, new).into_iter().filter(is_hashed).collect()
}

/// The controller hashes a template, but for the containers' cpu and memory, which it compares as amounts.
fn is_hashed(change: &FieldChange) -> bool {
    let is_amount = matches!(change.path.last(), "cpu" | "memory") && change.path.contains("containers[*]");
    !is_amount || Quantity::from_value(&change.from) != Quantity::from_value(&change.to)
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

fn apply_scheduling(template: &mut Value, policy: &Value) {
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
    for (bound, resource) in MutableFields::RESOURCES {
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
