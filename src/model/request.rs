//! What a command may ask of a workload, in words that hold for every system.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::IntOrString;
use super::Object;
use super::value::{entry, items, named, remove, set};

#[derive(Debug, Clone)]
pub enum Request {
    /// What `kubectl apply` would do with this manifest.
    Apply(Object),
    /// A JSON merge patch on the target.
    Patch(Value),
    Edit(Edit),
    /// An edit of this role or component alone.
    EditOf(String, Edit),
    Operate(Operation),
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
    /// Lets the claims of removed instances stay.
    KeepVolumes,
    /// `*` names every container, and `COMPONENT/NAME` that of one component of an RBG instance.
    Container(String, Setting),
    /// `maxUnavailable` or `maxSurge`.
    Budget(&'static str, IntOrString),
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

pub const MAX_UNAVAILABLE: &str = "maxUnavailable";
pub const MAX_SURGE: &str = "maxSurge";

impl Edit {
    pub fn image(container: &str, image: &str) -> Self {
        Self::Container(container.to_owned(), Setting::Image(image.to_owned()))
    }
}

/// One field of a container.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    Image(String),
    /// A variable and its value; nothing removes it.
    Env(String, Option<String>),
    /// `requests` or `limits`, a resource and its quantity.
    Resource(&'static str, String, String),
}

impl Setting {
    /// `holder` is a container, or anything that spells these fields as one does.
    pub fn apply(&self, holder: &mut Value) {
        match self {
            Self::Image(image) => set(holder, &["image"], json!(image)),
            Self::Resource(bound, name, amount) => set(holder, &["resources", bound, name], json!(amount)),
            Self::Env(name, value) => {
                let mut env = items(&holder["env"]).to_vec();
                let place = env.iter().position(|it| it["name"] == *name).unwrap_or(env.len());
                // Of two variables with one name the last would win.
                env.retain(|it| it["name"] != *name);
                env.splice(place..place, value.iter().map(|value| json!({"name": name, "value": value})));
                if env.is_empty() { drop(remove(holder, &["env"])) } else { *entry(holder, &["env"]) = env.into() }
            }
        }
    }

    pub fn is_given_in(&self, holder: &Value) -> bool {
        match self {
            Self::Image(_) => !holder["image"].is_null(),
            Self::Resource(bound, name, _) => !holder["resources"][bound][name].is_null(),
            Self::Env(name, _) => named(&holder["env"], name).is_some(),
        }
    }
}

/// What only the operator of a database can be asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation {
    ServiceVersion(String),
    /// A new size for one claim template, or for the only one.
    Storage {
        claim: Option<String>,
        size: String,
    },
    Shards(usize),
    Stop,
    Start,
    /// Moves the primary role from one instance to another. Either is found if it is left out.
    Switchover {
        from: Option<String>,
        to: Option<String>,
    },
    /// Has the operator itself restart these sets.
    Restart {
        sets: Vec<String>,
        at: Timestamp,
    },
}

impl Operation {
    pub fn needs_a_cluster(&self, target: impl std::fmt::Display) -> super::Problem {
        super::Problem::usage(format!("{} is for a KubeBlocks Cluster, not for {target}", self.name()))
            .with_hint("use --image, --replicas, --patch or -f")
    }

    /// As a user asks for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ServiceVersion(_) => "--service-version",
            Self::Storage { .. } => "--storage",
            Self::Shards(_) => "--shards",
            Self::Stop => "stop",
            Self::Start => "start",
            Self::Switchover { .. } => "switchover",
            Self::Restart { .. } => "rollout restart",
        }
    }
}

impl From<IntOrString> for Value {
    fn from(amount: IntOrString) -> Self {
        match amount {
            IntOrString::Count(count) => count.into(),
            IntOrString::Percent(_) => amount.to_string().into(),
        }
    }
}
