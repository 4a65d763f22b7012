//! What happens to one instance.

use std::sync::Arc;

use serde::Serialize;

use super::{FieldPath, Resources};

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

impl Cause {
    /// Causes are shared, since thousands of steps may have the same ones.
    pub fn list<P: Into<FieldPath>>(paths: impl IntoIterator<Item = P>) -> Arc<[Self]> {
        paths.into_iter().map(|path| Self { path: path.into() }).collect()
    }
}

/// A pod that the step touches. Pods that stay as they are do not appear.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PodStep {
    /// Nothing where the controller will generate the name.
    pub name: Option<String>,
    pub action: Action,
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
    pub causes: Arc<[Cause]>,
    /// The member's role in its database, such as `leader`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Whether the controller calls the switchover action first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub switchover: bool,
    /// Whether the instance is ready when the step begins.
    #[serde(skip)]
    pub was_ready: bool,
    /// Whether the controller closes the readiness gates even for a step that restarts nothing.
    #[serde(skip)]
    pub closes_gates: bool,
    /// What the whole instance holds before the step; for a new one, after it.
    #[serde(skip)]
    pub resources: Resources,
}

impl Step {
    /// A certain step on a ready instance (or a new one) whose only pod has the instance's name.
    pub fn new(set: &str, instance: Option<&str>, action: Action, causes: Arc<[Cause]>) -> Self {
        let instance = instance.map(str::to_owned);
        Self {
            set: set.to_owned(),
            pods: vec![PodStep { name: instance.clone(), action }],
            instance,
            action,
            certain: true,
            causes,
            role: None,
            switchover: false,
            was_ready: action != Action::Create,
            closes_gates: false,
            resources: Resources::default(),
        }
    }

    /// Whether an instance that serves stops doing so.
    pub fn takes_down(&self) -> bool {
        self.was_ready && (self.action.disrupts() || self.closes_gates)
    }
}
