//! InstanceSet and RoleInstanceSet.

mod edit;
mod forecast;
mod history;
mod observe;
mod revisions;
mod roster;
mod spec;

use crate::model::{
    Draft, Edit, Explanation, FieldChange, FieldPath, History, Object, Overrides, Read, Result, SetView, diff,
};
use crate::sim::hold::Holding;
use crate::sim::{Change, Context, Layout, Rescue, SetForecast, Tier, Workload};
use crate::systems::rbg::address::Address;
use crate::systems::rbg::api::{Api, GROUP};
use crate::systems::rbg::release::Release;
use crate::systems::rbg::{explain, shape};

pub use edit::{name_victims, refuse_inner_ordinals};
pub use forecast::{describe_change, rescues_of};
pub use history::{choose_revision, fold, only_canaries_differ};
pub use observe::{leftovers, view};
pub use revisions::{RevisionId, Revisions, short_hash, stored};
pub use roster::{Roster, is_named_after};
pub use spec::{Hook, Limits, Pattern, SetSpec, Steering, Strategy};

pub struct Sets(pub &'static Api);

/// The spec of a set that is looked at by itself.
fn spec_of(set: &Object, cx: Context) -> Result<SetSpec> {
    SetSpec::read(set, Release::detect(Api::of(set), &[set], cx).release, Address::of_set(set))
}

impl Workload for Sets {
    fn layout(&self) -> Layout {
        Layout { adopts: true, ..Layout::new(&self.0.set, Tier::Set, |set| shape::set(Api::of(set)), shape::fill_set) }
    }

    fn reads(&self, object: &Object, cx: Context) -> Vec<Read> {
        observe::reads(object, cx)
    }

    fn observe(&self, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        let spec = spec_of(object, cx)?;
        Ok(vec![view(&spec, &spec, cx)?])
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        Ok(vec![forecast::forecast(change, cx)?])
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain::sets(&self.0.set, Release::presumed(self.0, overrides)))
    }

    fn edit(&self, object: &Object, _part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::edit(object, edit, draft, cx)
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, _cx: Context) -> Vec<FieldPath> {
        const KEPT: [&str; 3] = ["spec.scaleStrategy", "spec.lifecycle", "spec.revisionHistoryLimit"];
        let owner = live.controller().filter(|owner| owner.is(&GROUP));
        let changes = owner.map(|_| diff::of_specs(live, desired));
        let paths = changes.into_iter().flatten().map(|change| change.path);
        paths.filter(|path| !KEPT.iter().any(|kept| path.is_within(kept))).collect()
    }

    /// It strikes the instances that have gone off the list of those to delete.
    fn completes(&self, _object: &Object, change: &FieldChange) -> bool {
        change.path.last() == self.0.victims
    }

    fn hold(&self, object: &Object, _part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::controls(object, &spec_of(&Object::from_value(draft.current(object))?, cx)?).hold(what, draft)
    }

    fn history(&self, object: &Object, _part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        Ok(vec![history::history(&spec_of(object, cx)?, cx)?])
    }

    fn rescues(&self, change: Change, cx: Context) -> Result<Vec<Rescue>> {
        Ok(rescues_of(&forecast::simulate(change, cx)?.0, cx))
    }
}
