//! Plain data, with no client, clock or terminal in reach.

mod change_set;
pub mod diff;
mod event;
mod explain;
mod footprint;
pub mod hint;
mod object;
mod path;
mod plan;
mod pod;
mod problem;
mod reason;
pub mod redact;
mod report;
mod request;
mod resources;
pub mod sealed;
mod selector;
mod snapshot;
mod status;
pub mod stored;
pub mod value;

pub use change_set::{Applier, ChangeSet, Draft, Intent, Next, Overrides, Ownership, Propagation, Tool, Write};
pub use diff::FieldChange;
pub use event::Event;
pub use explain::{Explanation, FieldRule, History, Revision};
pub use footprint::{ClaimTemplate, Footprint, PodTemplate};
pub use object::{
    CLAIM, CONFIG_MAP, CONTROLLER_REVISION, EVENT, Kind, Meta, Object, ObjectRef, OwnerRef, POD, REVISION_LABEL,
    SECRET, SERVICE, Schema, or_default,
};
pub use path::{FieldPath, Segment};
pub use plan::{
    Action, Cause, Causes, Fate, Impact, MemberFate, MemberPlan, Outcome, Parameter, ParameterEffect, Plan, PodStep,
    SetPlan, Step, Volume, Wave,
};
pub use pod::{Alias, Exit, Failure, Health, Outlook, Pod, Stage, Startup};
pub use problem::{Problem, ProblemKind, Result, cause_alone};
pub use reason::{Notice, Reason, name_some};
pub use report::{Gate, Other, OtherChange, Report};
pub use request::{Edit, MAX_SURGE, MAX_UNAVAILABLE, Operation, Request, Setting};
pub use resources::{PodResources, Quantity, ResourceList, Totals, is_gpu};
pub use selector::Selector;
pub use snapshot::{Query, Select, Snapshot};
pub use status::{
    Deviation, InstanceView, Log, Observed, OperationView, Progress, SetView, Standing, State, Status, Timing, span,
};
pub use value::{IntOrString, Rounding};

/// The most instances that one set may ask for; a larger count is refused as a mistake.
pub const MAX_REPLICAS: usize = 100_000;
/// The most pods that the workloads of one command may ask for together.
pub const MAX_PODS: usize = 10 * MAX_REPLICAS;
