//! What `explain` and `rollout history` show.

use std::fmt::Display;

use serde::Serialize;

use super::{FieldChange, ObjectRef};

#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    pub kind: String,
    pub controller: String,
    /// Made from the table that the planner reads. The last rule covers every other field.
    pub rules: Vec<FieldRule>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FieldRule {
    pub field: String,
    /// An action's name, or `ignored` or `blocked`.
    pub effect: &'static str,
    /// The policy or gate that it depends on, or another remark.
    pub when: Option<String>,
}

impl FieldRule {
    /// `when` may be empty.
    pub fn new(field: impl Display, effect: &'static str, when: &str) -> Self {
        Self { field: field.to_string(), effect, when: (!when.is_empty()).then(|| when.to_owned()) }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct History {
    pub target: ObjectRef,
    pub role: Option<String>,
    /// The oldest first. Revisions that differ only in strategy are folded into one.
    pub revisions: Vec<Revision>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Revision {
    /// What `rollout undo --to-revision` takes.
    pub revision: i64,
    pub created: Option<String>,
    /// Whether the spec holds this template now.
    pub current: bool,
    /// Against the revision before it.
    pub changes: Vec<FieldChange>,
}
