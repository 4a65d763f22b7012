//! The fields that every dialect has.

use serde::Deserialize;
use serde_json::Value;

use super::Dialect;
use crate::model::value::{items, remove, text, visit_mut};
use crate::model::{Amount, Object, Result, Rounding, Selector};
use crate::pod::template::replica_count;

pub const TEMPLATE: &str = "spec.template";

/// A set's spec, with its defaults.
#[derive(Debug, Clone)]
pub struct Spec {
    pub object: Object,
    pub replicas: usize,
    pub start: usize,
    /// `OrderedReady`, as opposed to `Parallel`.
    pub ordered: bool,
    pub strategy: Strategy,
    pub partition: usize,
    pub max_unavailable: Option<Amount>,
    /// Whether a scale-in deletes claims. A policy with either half missing or misspelt retains them all.
    pub deletes_claims: bool,
    pub selector: Option<Selector>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Rolling,
    /// `RollingUpdate` without its block, where the pods on the old revision stand in for a partition.
    BareRolling,
    OnDelete,
    /// Neither type. It rolls, but every new pod gets the newest template.
    Untyped,
}

#[derive(Deserialize)]
struct Fields {
    spec: SpecFields,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecFields {
    ordinals: Option<OrdinalFields>,
    update_strategy: Option<StrategyFields>,
}

#[derive(Deserialize)]
struct OrdinalFields {
    start: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StrategyFields {
    r#type: Option<String>,
    rolling_update: Option<RollingFields>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingFields {
    partition: Option<u32>,
    max_unavailable: Option<Amount>,
}

impl Spec {
    pub fn read(dialect: &dyn Dialect, object: &Value) -> Result<Self> {
        let mut filled = object.clone();
        (dialect.layout().fill_defaults)(&mut filled);
        for path in dialect.unknown_pod_fields() {
            let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
            visit_mut(&mut filled, &format!("{TEMPLATE}.spec.{parent}"), &mut |holder| drop(remove(holder, &[key])));
        }
        let object = Object::from_value(&filled)?;
        let fields = object.parse::<Fields>()?.spec;
        let StrategyFields { r#type, rolling_update } = fields.update_strategy.unwrap_or_default();
        let strategy = match r#type.as_deref() {
            Some("RollingUpdate") if rolling_update.is_some() => Strategy::Rolling,
            Some("RollingUpdate") => Strategy::BareRolling,
            Some("OnDelete") => Strategy::OnDelete,
            _ => Strategy::Untyped,
        };
        let rolling = rolling_update.unwrap_or_default();
        let spec = &filled["spec"];
        let retention = &spec["persistentVolumeClaimRetentionPolicy"];
        Ok(Self {
            replicas: replica_count(&spec["replicas"], &object, "spec.replicas")?.unwrap_or_default(),
            start: fields.ordinals.and_then(|ordinals| ordinals.start).unwrap_or_default() as usize,
            ordered: spec["podManagementPolicy"] != "Parallel",
            strategy,
            partition: rolling.partition.unwrap_or_default() as usize,
            max_unavailable: rolling.max_unavailable,
            deletes_claims: retention["whenScaled"] == "Delete" && is_retention(&retention["whenDeleted"]),
            selector: Selector::from_value(&spec["selector"]),
            object,
        })
    }

    pub fn value(&self) -> &Value {
        &self.object.value()["spec"]
    }

    pub fn template(&self) -> &Value {
        &self.value()["template"]
    }

    pub fn rolling_update(&self) -> &Value {
        &self.value()["updateStrategy"]["rollingUpdate"]
    }

    /// A percentage is rounded down, and the result is at least 1.
    pub fn budget(&self, amount: Option<Amount>) -> usize {
        amount.map_or(1, |amount| amount.of(self.replicas, Rounding::Down).max(1))
    }

    pub fn pod_name(&self, ordinal: usize) -> String {
        format!("{}-{ordinal}", self.object.name())
    }

    pub fn claim_names<'a>(&'a self, pod: &'a str) -> impl Iterator<Item = String> + 'a {
        let templates = items(&self.value()["volumeClaimTemplates"]).iter();
        templates.map(move |claim| format!("{}-{pod}", text(&claim["metadata"]["name"])))
    }

    /// Why no controller can run this spec.
    pub fn flaw(&self) -> Option<&'static str> {
        let labels = serde_json::from_value(self.template()["metadata"]["labels"].clone()).unwrap_or_default();
        match self.selector.as_ref().filter(|selector| !selector.is_empty()) {
            None => Some("spec.selector is missing, empty or malformed"),
            Some(selector) if !selector.matches(&labels) => Some("spec.selector does not match the template's labels"),
            Some(_) if items(&self.template()["spec"]["containers"]).is_empty() => {
                Some("the template has no container")
            }
            Some(_) => None,
        }
    }
}

pub fn is_retention(policy: &Value) -> bool {
    matches!(text(policy), "Retain" | "Delete")
}
