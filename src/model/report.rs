//! All that a command says about a change: its plans, the objects beside their targets, and what stopped it.

use serde::Serialize;

use super::{CLAIM, FieldChange, Notice, ObjectRef, Plan};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    pub plans: Vec<Plan>,
    pub others: Vec<Other>,
    pub gates: Vec<Gate>,
    /// What concerns no single plan.
    pub warnings: Vec<Notice>,
}

/// A changed object that is no target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Other {
    pub object: ObjectRef,
    pub change: OtherChange,
    /// Whether the plans show what it does to pods.
    pub judged: bool,
    pub used_by: Vec<ObjectRef>,
    /// The keys of a ConfigMap or Secret that change. Never their values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// Of a ConfigMap alone.
    #[serde(skip)]
    pub changes: Vec<FieldChange>,
}

impl Other {
    pub fn is_lost_volume(&self) -> bool {
        self.change == OtherChange::Delete && CLAIM.matches(&self.object.api_version, &self.object.kind)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OtherChange {
    Create,
    Update,
    Delete,
}

impl OtherChange {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// A gate or precondition that stops the command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Gate {
    /// As `--fail-on` or `--allow` spells it, or `expect` or `missing-object`.
    pub gate: String,
    pub target: ObjectRef,
    #[serde(serialize_with = "super::redact::serialize_text")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The flag that names it, where `message` is only the reason.
    #[serde(skip)]
    pub flag: Option<&'static str>,
}
