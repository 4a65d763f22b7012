//! The specs of an InstanceSet and an Instance.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ordinals::Ordinals;
use crate::model::{Amount, Object, Result};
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
    pub parallel_pod_management_concurrency: Option<Amount>,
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
    pub replicas: Option<Amount>,
    pub max_unavailable: Option<Amount>,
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

/// Whether the object's controller has seen its present spec.
pub fn is_observed(object: &Object) -> bool {
    object.value()["status"]["observedGeneration"] == object.meta().generation
}
