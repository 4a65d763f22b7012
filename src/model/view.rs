//! What a set looks like now.

use std::sync::Arc;

use serde::Serialize;

use super::{Action, Health, Notice, ObjectRef, Pod};

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetView {
    pub set: ObjectRef,
    /// The part of its owner that the set runs: an RBG role or a component.
    pub role: Option<String>,
    /// The owners above the set, the nearest first.
    pub owners: Vec<ObjectRef>,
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
}

#[derive(Debug, Clone, Serialize)]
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
    /// Whether it takes traffic now. One that its controller does not yet count as ready may well do so.
    pub fn serves(&self) -> bool {
        let is_whole = self.pods.len() >= self.expected_pods.max(1) && self.pods.iter().all(|pod| pod.serves);
        self.health == Health::Ready || (is_whole && self.health != Health::Terminating)
    }
}
