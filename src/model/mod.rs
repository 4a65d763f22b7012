//! Plain data, with no client, clock or terminal in reach.

mod amount;
pub mod diff;
mod draft;
mod event;
mod explain;
pub mod hint;
mod history;
mod intent;
mod kind;
mod member;
mod object;
mod path;
mod plan;
mod pod;
mod problem;
mod quantity;
mod read;
mod reason;
pub mod redact;
mod resources;
pub mod sealed;
mod selector;
mod snapshot;
mod status;
mod step;
pub mod stored;
pub mod value;
mod view;
mod write;

pub use amount::{Amount, Rounding};
pub use diff::FieldChange;
pub use draft::{ChangeSet, Draft};
pub use event::Event;
pub use explain::{Explanation, FieldRule};
pub use history::{History, Revision};
pub use intent::{Edit, Intent, Overrides, Request};
pub use kind::{CLAIM, CONFIG_MAP, CONTROLLER_REVISION, EVENT, Kind, POD, SERVICE, Shape};
pub use member::{MemberFate, MemberPlan};
pub use object::{Meta, Object, ObjectRef, OwnerRef};
pub use path::{FieldPath, Segment};
pub use plan::{Fate, Impact, Outcome, Plan, SetPlan, Volume, Wave};
pub use pod::{Alias, Health, Outlook, Pod, Stage, Trouble};
pub use problem::{Problem, ProblemKind, Result, cause_alone};
pub use quantity::Quantity;
pub use read::{Read, Select};
pub use reason::{Notice, Reason, name_some};
pub use resources::Resources;
pub use selector::Selector;
pub use snapshot::{OwnerChain, Snapshot};
pub use status::{Deviation, Log, Progress, State, Status};
pub use step::{Action, Cause, PodStep, Step};
pub use view::{InstanceView, SetView};
pub use write::{Next, Propagation, Write};

/// The most instances that one set may ask for; a larger count is refused as a mistake.
pub const MAX_REPLICAS: usize = 100_000;
