//! What a controller does with each field.

use std::fmt::Display;

use serde::Serialize;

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
