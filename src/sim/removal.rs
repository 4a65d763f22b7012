//! A removal of named instances that takes two writes: their names to the set, and then the count to its owner.

use serde::{Deserialize, Serialize};

use crate::model::stored::Record;

/// Left on the set by the first write, so that a rerun still lowers the count, and only once.
#[derive(Serialize, Deserialize)]
pub struct HalfRemoved {
    pub instances: Vec<String>,
    pub replicas: usize,
    /// The owner's, before its count was lowered.
    pub generation: i64,
}

impl Record for HalfRemoved {
    const NAME: &str = "removal";
}
