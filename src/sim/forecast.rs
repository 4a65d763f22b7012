//! A controller's answer about one set.

use std::collections::HashSet;

use crate::model::{FieldChange, FieldPath, Notice, Object, Reason, Resources, Step, Volume};

/// Where the controller comes to rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum End {
    /// No work is left.
    #[default]
    Finished,
    /// Work is left because the spec says so: pause, partition, window or OnDelete.
    Held(Notice),
    /// Work is left and the controller cannot do it. The notice names the instance in the way.
    Blocked(Notice),
    /// The API server or the controller refuses the spec.
    Rejected(Notice),
    /// The notice names the field or kind that is not modelled.
    Unknown(Notice),
}

impl End {
    pub fn being_deleted(object: &Object) -> Self {
        Self::Blocked(Notice::new(
            Reason::BeingDeleted,
            format!("{object} is being deleted, so its controller makes no change"),
        ))
    }
}

#[derive(Debug, Clone, Default)]
pub struct SetForecast {
    pub name: String,
    pub role: Option<String>,
    /// Such as `rbg@0.8`.
    pub controller: String,
    /// Instances before the first wave, once the work in flight has finished.
    pub instances: usize,
    /// How many of those are ready.
    pub ready: usize,
    /// The pods of those instances.
    pub pods: usize,
    /// What those instances hold.
    pub resources: Resources,
    /// The fields that change, with paths from the set's root or, for an owner, from the role's.
    pub changes: Vec<FieldChange>,
    /// Waves with the same index in the sets of one target run together, so one may be empty.
    pub waves: Vec<Vec<Step>>,
    pub end: End,
    /// The instances left outdated.
    pub remaining: Vec<String>,
    /// The changed fields that have no effect.
    pub ignored: Vec<FieldPath>,
    pub volumes: Vec<Volume>,
    /// Each pod with a claim of its own that its successor would not mount.
    pub unmounted: Vec<(String, String)>,
    pub voters: Voters,
    pub assumptions: Vec<Notice>,
    pub warnings: Vec<Notice>,
}

/// The members of a database that take part in its quorum.
#[derive(Debug, Clone, Default)]
pub struct Voters {
    pub names: HashSet<String>,
    /// How many of them are up before the first wave.
    pub up: usize,
}
