//! The native StatefulSet, and the machinery that its forks share.

mod dialect;
mod edit;
mod ending;
mod explain;
mod forecast;
mod history;
mod native;
mod observe;
mod pass;
mod recovery;
mod removal;
mod revisions;
mod spec;
mod volumes;
mod world;

use crate::model::{Draft, Edit, Explanation, FieldPath, History, Notice, Object, Overrides, Read, Result, SetView};
use crate::sim::hold::Holding;
use crate::sim::{Change, Context, Layout, Rescue, SetForecast, System, Workload};
use world::World;

pub use dialect::{Dialect, InPlace, Marks, Rules, UpdatePolicy, Walk};
pub use history::earlier_template;
pub use native::STATEFUL_SET;
pub use removal::removal;
pub use spec::{Spec, TEMPLATE};

pub static SYSTEM: System = System {
    name: "kubernetes",
    versions: &[],
    gates: &[native::MAX_UNAVAILABLE_GATE],
    workloads: &[&CONTROLLER],
    other_kinds: &[],
};

pub static CONTROLLER: OrdinalSet = OrdinalSet(&native::Native);

/// The controller of a set whose instances are pods named by ordinal.
#[derive(Clone, Copy)]
pub struct OrdinalSet(pub &'static dyn Dialect);

impl OrdinalSet {
    /// How the pods of `live` stand against `desired`, a spec that an owner is yet to hand down.
    pub fn view(self, live: &Object, desired: &Object, cx: Context) -> Result<SetView> {
        Ok(observe::view(&World::new(self.0, Some(live), desired, cx)?, live, cx))
    }
}

impl Workload for OrdinalSet {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn reads(&self, object: &Object, _cx: Context) -> Vec<Read> {
        observe::reads(object)
    }

    fn observe(&self, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        Ok(vec![self.view(object, object, cx)?])
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        Ok(vec![forecast::forecast(World::new(self.0, change.live, change.desired, cx)?, cx)])
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain::explain(self.0, overrides))
    }

    fn edit(&self, object: &Object, _part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::edit(self.0, object, edit, draft, cx)
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        self.0.reverted_fields(live, desired, cx)
    }

    fn hold(&self, object: &Object, _part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::keep_hold(self.0, object, what, draft, cx)
    }

    fn history(&self, object: &Object, _part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        Ok(vec![history::history(self.0, object, cx)])
    }

    fn rescues(&self, change: Change, cx: Context) -> Result<Vec<Rescue>> {
        Ok(recovery::rescues(World::new(self.0, change.live, change.desired, cx)?))
    }

    fn check_restart(&self, object: &Object, _part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        recovery::check_restart(&World::new(self.0, Some(object), object, cx)?)
    }
}
