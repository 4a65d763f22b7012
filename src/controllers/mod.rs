//! What each controller does. Only this folder knows the name of a workload kind.
//!
//! A kind that can be a target implements the three traits here. An owner answers by deriving its
//! sets' specs and asking their controllers.

pub mod adoption;
pub mod autoscaler;
pub mod fluid;
mod forecast;
pub mod gitops;
pub mod hints;
pub mod hold;
pub mod kubeblocks;
pub mod rbg;
mod registry;
mod removal;
pub mod statefulset;
pub mod template;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::{
    Draft, Edit, Explanation, FieldChange, FieldPath, History, Kind, Notice, Object, Overrides, Read, Result, SetView,
    Shape, Snapshot, Write,
};

pub use forecast::{End, SetForecast, Voters};
pub use registry::{System, all, controller_of, controller_of_kind, kind_of, require_controller, systems};

/// All that a controller's answer may depend on.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// The cluster as it is, before any write.
    pub snapshot: &'a Snapshot,
    pub overrides: &'a Overrides,
    /// Nothing for a snapshot file, where every timer has run out.
    pub now: Option<Timestamp>,
}

/// A target before and after the writes.
#[derive(Debug, Clone, Copy)]
pub struct Change<'a> {
    /// Nothing if the target is being created. If it is a plain manifest, it stands for a healthy,
    /// finished rollout whose sets, instances and pods are not in the snapshot.
    pub live: Option<&'a Object>,
    /// With the kind's defaults. The same as `live` when asking what is still pending.
    pub desired: &'a Object,
    /// The snapshot with every write applied, for those that land on another object than the target.
    pub after: &'a Snapshot,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Owner,
    Set,
    Instance,
}

/// Finds a target's members and says how they are.
pub trait Observer {
    fn kind(&self) -> &'static Kind;

    fn tier(&self) -> Tier;

    /// What must be read below and beside `object`; its owners are read for it.
    ///
    /// This is asked again with each answer until it names nothing new. Every round costs a round
    /// trip, so name at once all that follows from `object`. Select pods by label, never all.
    fn reads(&self, object: &Object, cx: Context) -> Vec<Read>;

    /// A view of each set that `object` is, has or should have, under the names in its forecast.
    fn observe(&self, object: &Object, cx: Context) -> Result<Vec<SetView>>;
}

/// Predicts what a change does.
pub trait Planner {
    /// `object` tells which API version is meant.
    fn shape(&self, object: &Object) -> Shape;

    /// Adds what the API server adds on a write.
    fn fill_defaults(&self, object: &mut Value);

    /// A manifest in another version of the API, as the server would store it. Nothing if that is not modelled.
    fn convert(&self, _manifest: &Value, _live: &Object) -> Result<Option<Value>> {
        Ok(None)
    }

    /// What happens to each set. The cost must grow in step with the number of instances.
    ///
    /// Work in flight finishes first and is no step. Broken pods stay broken until they are replaced
    /// or restarted. Only a malformed spec is an error: what is not modelled is [`End::Unknown`].
    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>>;

    fn explain(&self, overrides: &Overrides) -> Result<Explanation>;
}

/// Spells a request in the controller's own fields, on the object where it lasts.
///
/// `part` is an owner's role or component. For an owned set the top of its chain is asked, with the
/// set's [`SetView::role`]; `--direct` asks the set itself.
pub trait Editor {
    /// Edits the draft. Doing so twice changes nothing more, except for an undo with no revision.
    fn edit(&self, object: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()>;

    /// Looks after the pause or canary of `object`, if it has one.
    fn hold(
        &self,
        _object: &Object,
        _part: Option<&str>,
        _what: &hold::Holding,
        _draft: &mut Draft,
        _cx: Context,
    ) -> Result<()> {
        Ok(())
    }

    /// The changed fields of `live` that its owner will set back. Nothing for an unowned object.
    fn reverted_fields(&self, _live: &Object, _desired: &Object, _cx: Context) -> Vec<FieldPath> {
        Vec::new()
    }

    /// Whether the controller itself makes this change to a spec that it was given, as part of carrying it out.
    fn completes(&self, _object: &Object, _change: &FieldChange) -> bool {
        false
    }

    fn history(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>>;

    /// The instances that the controller will never bring to the desired spec by itself, in the order
    /// in which to free them. `rollout undo` does that within the budget, and then asks again.
    fn rescues(&self, _change: Change, _cx: Context) -> Result<Vec<Rescue>> {
        Ok(Vec::new())
    }

    /// Refuses if a deleted pod of this object would not come back, and warns of what else a restart changes.
    fn check_restart(&self, _object: &Object, _part: Option<&str>, _cx: Context) -> Result<Vec<Notice>> {
        Ok(Vec::new())
    }
}

/// The write that frees a stranded instance. It never costs a volume.
#[derive(Debug, Clone)]
pub struct Rescue {
    /// What becomes of the instance.
    pub step: crate::model::Step,
    pub write: Write,
}

pub trait Controller: Observer + Planner + Editor + Sync {}

impl<T: Observer + Planner + Editor + Sync> Controller for T {}
