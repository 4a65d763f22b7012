//! How far a rollout has come.

use serde::Serialize;

use super::{Action, Notice, ObjectRef, Pod, SetView, Stage};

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

/// An instance that met another fate than the planned one. No action means "untouched".
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Deviation {
    pub instance: String,
    pub planned: Option<Action>,
    pub actual: Option<Action>,
}
