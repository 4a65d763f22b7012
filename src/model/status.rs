//! What sets look like now, and how far a rollout has come.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Action, Health, Notice, ObjectRef, Pod, Stage};

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetView {
    pub set: ObjectRef,
    /// The part of its owner that the set runs: an RBG role or a component.
    pub role: Option<String>,
    /// The owners above the set, the nearest first.
    pub owners: Vec<ObjectRef>,
    /// The UIDs of the objects between the set and its pods, whose events may explain a wait.
    #[serde(skip)]
    pub intermediates: Vec<String>,
    /// Such as `rbg@0.8`.
    pub controller: String,
    /// The number of instances that the spec asks for, at the top of the chain.
    pub desired: usize,
    /// How many instances an update may take down at once; at least 1.
    #[serde(skip)]
    pub budget: usize,
    #[serde(skip)]
    pub min_ready_seconds: u32,
    /// The claims whose size the controller keeps as the spec has it.
    #[serde(skip)]
    pub resized_claims: Vec<String>,
    pub paused: bool,
    /// Why the newest spec has not been taken up yet, by an owner or by the set's own controller.
    pub lag: Option<Notice>,
    /// The members that exist, in the order in which the controller would update them.
    pub instances: Vec<InstanceView>,
    /// Instances and pods that hold a member's place without being owned.
    pub unowned: Vec<ObjectRef>,
    /// The requests to its operator that concern it, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationView>,
    /// The instance that has the leading role, if its operator can move that.
    #[serde(skip)]
    pub primary: Option<String>,
    /// What must still happen beside the pods, such as a lifecycle action.
    #[serde(skip)]
    pub awaits: Option<Notice>,
    #[serde(skip)]
    pub is_stopped: bool,
    #[serde(skip)]
    pub warnings: Vec<Notice>,
}

#[derive(Debug, Clone, Serialize)]
pub struct OperationView {
    pub request: ObjectRef,
    pub r#type: String,
    /// Both in the operator's own words.
    pub phase: String,
    pub progress: String,
    #[serde(skip)]
    pub standing: Standing,
    /// What it is waited for with, or why it failed.
    #[serde(skip)]
    pub notice: Option<Notice>,
}

/// What an operation means for the verdict on its workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It has yet to make its change.
    Due,
    Running,
    /// It runs, and nothing shows how far it has come.
    Slow,
    /// It runs, and touches no pod.
    Beside,
    /// It runs, and its change has been taken back.
    Abandoned,
    Succeeded,
    Failed,
    /// It did not succeed, and the workload has moved on.
    FailedEarlier,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceView {
    pub name: String,
    /// Of the Instance object, or of the pod where the controller makes none.
    #[serde(skip)]
    pub uid: String,
    /// The member's role in its database, such as `leader`.
    pub role: Option<String>,
    /// A short hash.
    pub revision: String,
    /// Of the database, where its operator labels pods with that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Whether the instance has been given the set's newest template.
    pub updated: bool,
    /// `Ready` only if its controller counts it available, has applied the instance's own spec to
    /// every pod, and all those pods are its own and ready.
    pub health: Health,
    pub expected_pods: usize,
    pub pods: Vec<Arc<Pod>>,
    /// What it waits for beside its pods, such as a lifecycle hook or a finalizer.
    pub waiting: Option<Notice>,
    /// What is still planned for it. The planner fills this in.
    pub pending: Option<Action>,
}

impl SetView {
    /// The role's name, or else the set's.
    pub fn title(&self) -> &str {
        self.role.as_deref().unwrap_or(&self.set.name)
    }

    pub fn ready(&self) -> usize {
        self.instances.iter().filter(|instance| instance.health == Health::Ready).count()
    }

    pub fn updated(&self) -> usize {
        self.instances.iter().filter(|instance| instance.updated).count()
    }
}

impl InstanceView {
    /// An instance that is one pod. Without the pod, it is a healthy one that a manifest stands for.
    pub fn of_pod(name: &str, pod: Option<&Arc<Pod>>, min_ready_seconds: u32, now: Option<Timestamp>) -> Self {
        let health = pod.map_or(Health::Ready, |pod| match pod.health {
            Health::Ready if !pod.is_available(min_ready_seconds, now) => Health::Starting,
            health => health,
        });
        let (uid, pods) = (pod.map(|pod| pod.uid.clone()).unwrap_or_default(), Vec::from_iter(pod.cloned()));
        Self { name: name.to_owned(), uid, health, expected_pods: 1, pods, ..Self::default() }
    }

    /// Whether it takes traffic now. One that its controller does not yet count as ready may well do so.
    pub fn serves(&self) -> bool {
        let is_whole = self.pods.len() >= self.expected_pods.max(1) && self.pods.iter().all(|pod| pod.serves);
        self.health == Health::Ready || (is_whole && self.health != Health::Terminating)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Done,
    /// At rest with work left: pause, partition, window or OnDelete.
    Held,
    /// A part is not modelled, and all the others are at rest.
    Unknown,
    Progressing,
    Stuck,
}

/// The one view behind the live display, log lines, JSON lines and `get`.
#[derive(Debug, Clone)]
pub struct Status {
    pub target: ObjectRef,
    pub state: State,
    /// Present unless the state is `done`.
    pub reason: Option<Notice>,
    /// The end of the log of the container that a stuck rollout waits for.
    pub log: Option<Log>,
    pub sets: Vec<SetView>,
    /// Why outdated instances are waiting, by set name: the budget or gate that is used up.
    pub waiting: Vec<(String, Notice)>,
    /// Present when a plan is being followed.
    pub progress: Option<Progress>,
    /// Present while a rollout is watched.
    pub timing: Option<Timing>,
    pub warnings: Vec<Notice>,
}

impl Status {
    /// The reason for being stuck is shown as an error, and need not be a warning too.
    pub fn warnings_beside_reason(&self) -> impl Iterator<Item = &Notice> {
        self.warnings.iter().filter(|warning| self.state != State::Stuck || self.reason.as_ref() != Some(warning))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Log {
    pub pod: String,
    pub container: String,
    /// Whether it is that of the run before the current one.
    pub previous: bool,
    /// Empty until it has been read.
    pub lines: Vec<String>,
}

impl Log {
    /// The log that may say why this pod is not ready, if a container has run that could have written one.
    pub fn wanted_of(pod: &Pod) -> Option<Self> {
        let running = pod.unready_container.as_ref().filter(|_| matches!(pod.stage, Stage::Loading | Stage::Running));
        let (container, previous) = match &pod.exit {
            Some(exit) => (&exit.container, exit.is_previous),
            None => (running?, false),
        };
        Some(Self { pod: pod.name.clone(), container: container.clone(), previous, lines: Vec::new() })
    }
}

/// A rollout beside its plan.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// The wave in progress, from 1; 0 before the first.
    pub wave: usize,
    pub waves: usize,
    pub deviations: Vec<Deviation>,
}

/// A wait, by this machine's clock.
#[derive(Debug, Clone, Default)]
pub struct Timing {
    pub began: Timestamp,
    pub now: Timestamp,
    /// The estimated seconds to the end.
    pub remaining: Option<u64>,
    pub steps: Vec<Observed>,
}

impl Timing {
    pub fn elapsed(&self) -> u64 {
        self.now.duration_since(self.began).as_secs().try_into().unwrap_or(0)
    }
}

/// Seconds as `--timeout` takes them: `45s`, `2m`, `1h5m3s`.
pub fn span(seconds: u64) -> String {
    let parts = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')].into_iter();
    let parts = parts.filter(|(count, unit)| *count > 0 || (seconds, *unit) == (0, 's'));
    parts.map(|(count, unit)| format!("{count}{unit}")).collect()
}

/// What was seen to happen to an instance, with the times at which that was seen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Observed {
    pub instance: String,
    pub action: Action,
    pub started: Timestamp,
    /// Nothing until it is ready, or gone.
    pub finished: Option<Timestamp>,
}

/// An instance that met another fate than the planned one. No action means "untouched".
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Deviation {
    pub instance: String,
    pub planned: Option<Action>,
    pub actual: Option<Action>,
}
