//! The plan: the one value behind every output format.

use std::collections::HashMap;
use std::sync::Arc;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::{FieldChange, FieldPath, Footprint, Notice, ObjectRef, Propagation, Quantity, ResourceList, Totals, Write};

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

impl Outcome {
    /// Whether the rollout is known to reach its end or its hold.
    pub fn comes_to_rest(self) -> bool {
        !matches!(self, Self::Blocked | Self::Rejected | Self::Unknown)
    }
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
    /// What changes in the target's own spec, by which its arrival is known.
    pub spec_changes: Vec<FieldChange>,
    /// How the rollout ended, if it was followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<serde_json::Value>,
    /// What an adoption or a release hands over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberPlan>,
    /// The manifest that was derived from those members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<serde_json::Value>,
}

impl Plan {
    /// Whether the target goes, with its instances.
    pub fn deletes_target(&self) -> bool {
        matches!(&self.writes[..], [Write::Delete { live, propagation: Propagation::Background }] if live.reference() == self.target)
            && self.members.is_empty()
    }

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
    /// How often the leading role of a database is expected to move.
    #[serde(skip_serializing_if = "is_zero")]
    pub failovers: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    /// How a wave loses a quorum of three or more voters.
    #[serde(skip)]
    pub quorum_loss: Option<String>,
    /// Its pods before the change.
    #[serde(skip)]
    pub footprint: Footprint,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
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
    /// The estimated duration. Nothing where the cluster gives no evidence.
    pub seconds: Option<u64>,
    /// The same, if every pod takes its whole grace period to stop.
    #[serde(skip)]
    pub seconds_with_grace: Option<u64>,
    /// What all instances hold before the change.
    pub resources: Totals,
    /// The most of each resource that is out of service at once.
    pub peak_down: Totals,
    /// The most of each resource that is requested beyond today's.
    pub peak_extra: ResourceList,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// A setting of a database that changes. Its values are among the set's changes.
#[derive(Debug, Clone, Serialize)]
pub struct Parameter {
    pub name: String,
    pub effect: ParameterEffect,
    #[serde(skip)]
    pub change: FieldChange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ParameterEffect {
    Reload,
    Restart,
}

impl Parameter {
    pub fn new(name: &str, from: Option<&str>, to: Option<&str>, effect: ParameterEffect) -> Self {
        let action = (effect == ParameterEffect::Restart).then_some(Action::Recreate);
        let change = FieldChange::new(FieldPath::from("parameters").key(name), from.into(), to.into(), action);
        Self { name: name.to_owned(), effect, change }
    }

    pub fn restarts(&self) -> bool {
        self.effect == ParameterEffect::Restart
    }
}

/// Everything that the controllers start before any of it has finished.
#[derive(Debug, Clone)]
pub struct Wave {
    pub steps: Vec<Step>,
    /// Instances that serve while the wave runs, over all sets.
    pub ready: usize,
    /// Instances that exist while the wave runs, over all sets.
    pub total: usize,
}

impl Wave {
    /// The estimate for its slowest step.
    pub fn seconds(&self) -> Option<u64> {
        self.steps.iter().try_fold(0, |most, step| Some(step.seconds?.max(most)))
    }
}

impl Serialize for Wave {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct("Wave", 4)?;
        fields.serialize_field("steps", &self.steps)?;
        fields.serialize_field("ready", &self.ready)?;
        fields.serialize_field("total", &self.total)?;
        fields.serialize_field("seconds", &self.seconds())?;
        fields.end()
    }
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
    /// What it is expanded to.
    #[serde(skip)]
    pub size: Quantity,
}

impl Volume {
    pub fn new(name: String, fate: Fate) -> Self {
        Self { name, fate, deferred: false, size: Quantity::default() }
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

/// From the mildest to the most disruptive, so an instance's action is the `max` of its pods'.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Same pods, no restart: labels, annotations or another mutable field change.
    Patch,
    /// Same pods, new resources.
    Resize,
    Create,
    /// Same pods, and a container restarts in place.
    Restart,
    /// Same name, but the Instance object or a pod is replaced.
    Recreate,
    Delete,
}

impl Action {
    pub const ALL: [Self; 6] = [Self::Create, Self::Delete, Self::Recreate, Self::Restart, Self::Resize, Self::Patch];

    pub fn name(self) -> &'static str {
        match self {
            Self::Patch => "patch",
            Self::Resize => "resize",
            Self::Create => "create",
            Self::Restart => "restart",
            Self::Recreate => "recreate",
            Self::Delete => "delete",
        }
    }

    /// Whether a running instance stops serving.
    pub fn disrupts(self) -> bool {
        self >= Self::Restart
    }
}

/// The field behind an action, such as `spec.template.spec.containers[db].env[MODE]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub path: FieldPath,
}

/// Shared, since thousands of steps may have the same ones.
pub type Causes = Arc<[Cause]>;

impl Cause {
    pub fn list<P: Into<FieldPath>>(paths: impl IntoIterator<Item = P>) -> Causes {
        paths.into_iter().map(|path| Self { path: path.into() }).collect()
    }
}

/// A pod that the step touches. Pods that stay as they are do not appear.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PodStep {
    /// Nothing where the controller will generate the name.
    pub name: Option<String>,
    pub action: Action,
    /// Which of its instance's templates it has, if there are several.
    #[serde(skip)]
    pub component: String,
}

impl PodStep {
    pub fn new(name: Option<String>, action: Action) -> Self {
        Self { name, action, component: String::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub set: String,
    /// Nothing where the controller will generate the name.
    pub instance: Option<String>,
    pub action: Action,
    /// False where the controller picks freely or roles may move.
    pub certain: bool,
    pub pods: Vec<PodStep>,
    pub causes: Causes,
    /// The member's role in its database, such as `leader`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Whether the controller calls the switchover action first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub switchover: bool,
    /// Whether the instance has the leading role, without which that action moves nothing.
    #[serde(skip)]
    pub is_primary: bool,
    /// How long it is estimated to hold up its wave.
    #[serde(skip)]
    pub seconds: Option<u64>,
    /// How many such steps may be under way, where the next waits for this instance's first pod alone.
    #[serde(skip)]
    pub overlap: Option<usize>,
    /// Whether the instance is ready when the step begins.
    #[serde(skip)]
    pub was_ready: bool,
    /// Whether the controller closes the readiness gates even for a step that restarts nothing.
    #[serde(skip)]
    pub closes_gates: bool,
    /// Whether the next step waits until this one's `Ready` will stay, as no controller does.
    #[serde(skip)]
    pub must_settle: bool,
    /// What the whole instance holds before the step, and after it.
    #[serde(skip)]
    pub before: Footprint,
    #[serde(skip)]
    pub after: Footprint,
}

impl Step {
    /// A certain step on a ready instance (or a new one) whose only pod has the instance's name.
    pub fn new(set: &str, instance: Option<&str>, action: Action, causes: Causes) -> Self {
        let instance = instance.map(str::to_owned);
        Self {
            set: set.to_owned(),
            pods: vec![PodStep::new(instance.clone(), action)],
            instance,
            action,
            certain: true,
            causes,
            role: None,
            switchover: false,
            is_primary: false,
            seconds: None,
            overlap: None,
            was_ready: action != Action::Create,
            closes_gates: false,
            must_settle: false,
            before: Footprint::default(),
            after: Footprint::default(),
        }
    }

    /// Makes a deletion a `recreate`. A pod whose name comes back is recreated; the others are deleted or created.
    pub fn succeed_by(&mut self, creation: Self) {
        (self.action, self.after) = (Action::Recreate, creation.after);
        let deleted: HashMap<_, _> = self.pods.iter().enumerate().map(|(at, pod)| (pod.name.clone(), at)).collect();
        for pod in creation.pods {
            match deleted.get(&pod.name) {
                Some(&at) => self.pods[at] = PodStep { action: Action::Recreate, ..pod },
                None => self.pods.push(pod),
            }
        }
    }

    pub fn moves_primary(&self) -> bool {
        self.switchover && self.is_primary
    }

    /// Whether the instance becomes ready as the step ends.
    pub fn ends_ready(&self) -> bool {
        match self.action {
            Action::Create | Action::Restart | Action::Recreate => true,
            Action::Patch | Action::Resize => self.takes_down(),
            Action::Delete => false,
        }
    }

    /// Whether an instance that serves stops doing so.
    pub fn takes_down(&self) -> bool {
        self.was_ready && (self.action.disrupts() || self.closes_gates)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MemberFate {
    Stays,
    /// A container restarts in the rollout that follows.
    Restarted,
    /// It is replaced in the rollout that follows.
    Recreated,
    /// It stays as it is while a pause, partition, window or OnDelete holds its update.
    Outdated,
    /// It stays as it is, and the rollout cannot finish.
    Blocks,
    /// An Instance object that is deleted while its pods go on running.
    Dissolved,
    Unknown,
}

#[derive(Debug, Clone, Serialize)]
pub struct MemberPlan {
    pub object: ObjectRef,
    pub fate: MemberFate,
    /// The fields that differ from the template and cannot change on a running pod.
    pub differences: Vec<FieldChange>,
}
