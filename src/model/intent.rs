//! What the user asks for.

use std::collections::BTreeMap;

use serde_json::Value;

use super::ObjectRef;

/// A change to one target. With no requests it asks what is still pending.
#[derive(Debug, Clone, Default)]
pub struct Intent {
    pub target: ObjectRef,
    /// The role or component, from `--role` or `--component`.
    pub part: Option<String>,
    /// Applied in order, into one write per object.
    pub requests: Vec<Request>,
    /// Write to the named object even where an owner would undo it.
    pub direct: bool,
    /// Refuse unless this is the count now.
    pub current_replicas: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    /// What `kubectl apply` would do with this manifest.
    Apply(Value),
    /// A JSON merge patch on the target.
    Patch(Value),
    Edit(Edit),
}

/// A change that each controller spells in its own fields.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Edit {
    Replicas(usize),
    /// Takes these instances away, and lowers the count by as many unless one is given.
    Remove {
        instances: Vec<String>,
        replicas: Option<usize>,
    },
    /// `*` names every container, and `COMPONENT/NAME` that of one component of an RBG instance.
    Image {
        container: String,
        image: String,
    },
    /// Lets only this many instances take the template in the draft, and remembers the earlier limit.
    Canary(usize),
    /// Widens a canary to this many instances in all, or ends it.
    Promote(Option<usize>),
    Pause,
    Resume,
    /// Restores the template of a revision; by default the last one that differs.
    Undo(Option<i64>),
    /// Records the live template where the controller keeps no history. `apply` sends it last.
    KeepForUndo,
}

/// What `--controller` and `--assume` say.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// By system, as typed but without a leading `v`: `0.8.0-alpha.5`.
    pub versions: BTreeMap<String, String>,
    pub gates: BTreeMap<String, bool>,
}

impl Overrides {
    /// The system's version as major, minor and, if given, patch.
    pub fn version(&self, system: &str) -> Option<(u32, u32, Option<u32>)> {
        Self::parse_version(self.versions.get(system)?)
    }

    /// Reads `1.0`, `v1.0.2` or `v1.1.0-beta.9`.
    pub fn parse_version(text: &str) -> Option<(u32, u32, Option<u32>)> {
        let release = text.trim_start_matches('v').split(['-', '+']).next()?;
        let mut numbers = release.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??, numbers.next().flatten()))
    }

    pub fn gate(&self, name: &str) -> Option<bool> {
        self.gates.get(name).copied()
    }
}
