//! How a pod is doing: whether it serves, whether it runs the wanted spec, and whether it is failing.

use jiff::Timestamp;
use serde::Serialize;

use super::{Footprint, Reason};

/// The state of a pod or an instance, from best to worst; an instance has the worst of its pods'.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    #[default]
    Ready,
    /// Being created or restarted, or loading. A plan assumes that it becomes ready. It may serve meanwhile.
    Starting,
    /// Being deleted. A plan assumes that it goes.
    Terminating,
    /// Was ready and is no longer. A plan assumes that it stays so until it is replaced or restarted.
    Unready,
    /// Cannot pull, run or be scheduled. A plan treats it as unready.
    Failing,
}

impl Health {
    /// Whether the node will end this state by itself.
    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::Starting | Self::Terminating)
    }

    /// Whether waiting is not expected to help.
    pub fn is_broken(self) -> bool {
        matches!(self, Self::Unready | Self::Failing)
    }
}

/// How far the node has come with a pod. A step to another stage is progress.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Scheduling,
    /// It has a node, and a container that has yet to start.
    Creating,
    /// Its spec has changed in place, and a container has yet to follow.
    Restarting,
    /// Its containers or init containers run, and have yet to become ready.
    Loading,
    Running,
    Terminating,
}

/// Why a pod is failing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub code: Reason,
    /// Kubernetes' own word, such as `ImagePullBackOff`.
    pub reason: String,
    /// Completes "pod NAME ...".
    #[serde(serialize_with = "super::redact::serialize_text")]
    pub message: String,
    #[serde(skip)]
    pub outlook: Outlook,
}

/// Whether a failure may pass by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// An attempt is under way, and may succeed.
    Open,
    Poor,
    /// A rule says that it cannot.
    Hopeless,
}

/// The last end of a container that nobody asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exit {
    pub container: String,
    /// Such as `Error, exit code 1`.
    pub how: String,
    pub restarts: u32,
    /// Whether a newer run has begun, so that the log of the end is the previous one.
    pub is_previous: bool,
}

/// A container whose image the node reports under another name than the spec has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alias {
    pub wanted: String,
    pub reported: String,
}

/// How long a pod took to become ready, in seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Startup {
    /// When it did, in Unix time.
    pub ready: i64,
    /// From the moment that it had a node.
    pub whole: u64,
    /// From the start of its main container.
    pub load: u64,
    /// How much later its `Ready` condition followed.
    pub lag: u64,
}

impl Startup {
    /// When it got its node, in Unix time.
    pub fn placed(&self) -> i64 {
        self.ready - self.whole.cast_signed()
    }
}

/// What the tool needs of a pod beside its metadata.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pod {
    pub name: String,
    #[serde(skip)]
    pub uid: String,
    pub node: Option<String>,
    #[serde(skip)]
    pub phase: String,
    pub health: Health,
    #[serde(rename = "trouble")]
    pub failure: Option<Failure>,
    pub restarts: u32,
    /// Whether it takes traffic now, whatever its spec and health. Budgets go by this.
    #[serde(skip)]
    pub serves: bool,
    /// Whether its node has stopped answering.
    #[serde(skip)]
    pub is_cut_off: bool,
    #[serde(skip)]
    pub stage: Stage,
    /// The seconds that its own spec and the kubelet's back-off grant its stage.
    #[serde(skip)]
    pub allowance: u64,
    /// What it lacks to serve. Completes "pod NAME ...".
    #[serde(skip)]
    pub lack: Option<String>,
    /// The first container that is not ready.
    #[serde(skip)]
    pub unready_container: Option<String>,
    #[serde(skip)]
    pub exit: Option<Exit>,
    #[serde(skip)]
    pub alias: Option<Alias>,
    /// Why the node does not carry out a resize. The pod serves on as it was.
    #[serde(skip)]
    pub refused_resize: Option<Failure>,
    /// When the `Ready` condition last changed.
    #[serde(skip)]
    pub ready_changed: Option<Timestamp>,
    /// When its containers last became ready, or a gate that is not its controller's last opened.
    #[serde(skip)]
    pub serving_since: Option<Timestamp>,
    /// When its controller opened the gate of its instance, and wrote `Ready` ahead of the kubelet.
    #[serde(skip)]
    pub readied: Option<Timestamp>,
    /// Nothing where its status no longer tells.
    #[serde(skip)]
    pub startup: Option<Startup>,
    /// How long it is known to take to stop, and how long it may.
    #[serde(skip)]
    pub stop_seconds: u64,
    #[serde(skip)]
    pub grace_seconds: u64,
    #[serde(skip)]
    pub main_container: String,
    /// The containers and sidecars that have a probe to pass.
    #[serde(skip)]
    pub probed: Vec<String>,
    /// When it was created or a container last started.
    #[serde(skip)]
    pub moved: Option<Timestamp>,
    /// When its grace period ends, if it is terminating.
    #[serde(skip)]
    pub due_gone: Option<Timestamp>,
    /// The image of each container and sidecar in the spec, in order.
    #[serde(skip)]
    pub images: Vec<String>,
    /// The claims that it mounts.
    #[serde(skip)]
    pub claims: Vec<String>,
    #[serde(skip)]
    pub resources: Footprint,
    #[serde(skip)]
    pub finalizers: Vec<String>,
}

impl Pod {
    /// The kubelet's round of 10 s, and some slack.
    pub const SETTLING: u64 = 12;

    /// Whether the kubelet has yet to write `Ready` itself. On its next round it first takes that back for a moment.
    pub fn is_settling(&self, now: Option<Timestamp>) -> bool {
        let unconfirmed = self.readied.filter(|_| self.ready_changed <= self.readied);
        // The cluster's clock may be ahead of ours.
        now.zip(unconfirmed).is_some_and(|(now, since)| now.as_second().abs_diff(since.as_second()) < Self::SETTLING)
    }

    /// Whether it has been ready for `seconds`. Without a clock every timer has run out.
    pub fn is_available(&self, seconds: u32, now: Option<Timestamp>) -> bool {
        let waited = |(now, since): (Timestamp, Timestamp)| now.as_second() - since.as_second() >= i64::from(seconds);
        self.health == Health::Ready && (seconds == 0 || now.zip(self.ready_changed).is_none_or(waited))
    }

    /// Completes "pod NAME ..." for one that is not well.
    pub fn ailment(&self) -> &str {
        let failure = self.failure.as_ref().or(self.refused_resize.as_ref());
        failure.map(|failure| &failure.message).or(self.lack.as_ref()).map_or("is not ready", String::as_str)
    }
}
