//! The plan: the one value behind every output format.

use serde::Serialize;

use super::{FieldChange, FieldPath, MemberPlan, Notice, ObjectRef, Resources, Step, Write};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Unchanged,
    Complete,
    /// Accepted, but it reaches no pod.
    Ignored,
    Held,
    Blocked,
    /// The controller will refuse the spec.
    Rejected,
    Unknown,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub target: ObjectRef,
    pub outcome: Outcome,
    /// Present for `held`, `blocked`, `rejected` and `unknown`.
    pub reason: Option<Notice>,
    pub sets: Vec<SetPlan>,
    /// All sets together.
    pub impact: Impact,
    pub waves: Vec<Wave>,
    /// The instances left outdated.
    pub remaining: Vec<String>,
    /// The changed fields that have no effect.
    pub ignored: Vec<FieldPath>,
    pub volumes: Vec<Volume>,
    pub assumptions: Vec<Notice>,
    pub warnings: Vec<Notice>,
    pub writes: Vec<Write>,
    /// What an adoption or a release hands over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberPlan>,
    /// The manifest that was derived from those members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<serde_json::Value>,
}

impl Plan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.waves.iter().flat_map(|wave| &wave.steps)
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetPlan {
    pub name: String,
    /// The part of its owner that the set runs: an RBG role or a component.
    pub role: Option<String>,
    /// Such as `kubeblocks@1.2`.
    pub controller: String,
    pub outcome: Outcome,
    pub reason: Option<Notice>,
    pub impact: Impact,
    pub changes: Vec<FieldChange>,
    /// How a wave loses a quorum of three or more voters.
    #[serde(skip)]
    pub quorum_loss: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    /// Before the change.
    pub instances: usize,
    pub instances_after: usize,
    /// Before the change.
    pub pods: usize,
    /// Before the change.
    pub ready: usize,
    pub lowest_ready: usize,
    /// What all instances hold before the change.
    pub resources: Resources,
    /// The most of each resource that is out of service at once.
    pub peak_down: Resources,
}

/// Everything that the controllers start before any of it has finished.
#[derive(Debug, Clone, Serialize)]
pub struct Wave {
    pub steps: Vec<Step>,
    /// Instances that serve while the wave runs, over all sets.
    pub ready: usize,
    /// Instances that exist while the wave runs, over all sets.
    pub total: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Created,
    Deleted,
    /// It stays although its instance goes.
    Retained,
    Expanded,
    /// It stays, and its pod no longer mounts it.
    Detached,
}

/// A claim that the change concerns. Those that merely stay with their instance are not listed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Volume {
    pub name: String,
    pub fate: Fate,
    /// Whether that fate comes only once a pause, stop or stall ends.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
}

impl Volume {
    pub fn new(name: String, fate: Fate) -> Self {
        Self { name, fate, deferred: false }
    }

    #[must_use]
    pub fn later(self) -> Self {
        Self { deferred: true, ..self }
    }

    /// Whether a pod parts from its data.
    pub fn is_lost(&self) -> bool {
        matches!(self.fate, Fate::Deleted | Fate::Detached)
    }
}
