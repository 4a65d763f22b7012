//! The InstanceSet, which manages pods or, with `enableInstanceAPI`, Instances.

mod census;
mod design;

mod forecast;
mod order;
mod rescue;
mod restart;
mod roles;
mod rollout;
mod roster;
mod view;
pub mod volumes;

use serde_json::{Value, json};

use crate::model::value::set;
use crate::model::{
    CLAIM, CONFIG_MAP, Draft, Edit, Explanation, FieldPath, History, Notice, Object, Overrides, POD, Read, Result,
    Selector, SetView,
};
use crate::sim::hold::Holding;
use crate::sim::{Change, Context, Layout, Rescue, SetForecast, Tier, Workload};
use crate::systems::kubeblocks::api::{self, COMPONENT, INSTANCE, SET, label};
use crate::systems::kubeblocks::edit::{self, Place};
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::{explain, owner, packed, shape};

pub use design::stored_assignment;
pub use rescue::replace_pod;
pub use roster::Roster;
pub use view::unobserved;

pub struct InstanceSet;

impl Workload for InstanceSet {
    fn layout(&self) -> Layout {
        Layout { adopts: true, ..Layout::new(&SET, Tier::Set, |_| shape::SET, shape::fill_set) }
    }

    fn reads(&self, set: &Object, cx: Context) -> Vec<Read> {
        let namespace = set.namespace();
        let members = Selector::of(api::set_keys(set.name()));
        let mut reads = Release::reads(set, cx.overrides);
        reads.extend(packed::template_source(set).map(|name| Read::named(CONFIG_MAP, namespace, &name).optional()));
        if set.value()["spec"]["enableInstanceAPI"] == true {
            reads.push(Read::labelled(INSTANCE, namespace, members.clone()));
        }
        for selector in [members, other_pods(set)] {
            reads.extend([POD, CLAIM].map(|kind| Read::labelled(kind, namespace, selector.clone())));
        }
        reads
    }

    fn observe(&self, set: &Object, cx: Context) -> Result<Vec<SetView>> {
        let release = Release::detect(set, Some(set), cx)?;
        let view = Roster::read(Some(set), set, &release, cx)?.view(cx.snapshot)?;
        Ok(vec![SetView { role: owner::role_of(set), ..view }])
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        let release = Release::detect(change.desired, change.live, cx)?;
        let mut forecast = Roster::read(change.live, change.desired, &release, cx)?.forecast(cx.snapshot);
        release.state_assumptions(&mut forecast);
        edit::advise_rescue(&Place::whole(change.desired), &mut forecast);
        Ok(vec![SetForecast { role: owner::role_of(change.desired), ..forecast }])
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let notes =
            ["Members are updated by role priority, then from the highest name down. An unready one is never updated."];
        explain::explain(&SET, &notes, overrides)
    }

    fn edit(&self, set: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        let release = Release::detect(set, Some(set), cx)?;
        edit::edit_set(&Place::whole(set), edit, draft, &release, cx)
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        if live.controller().is_some_and(|owner| owner.is(&COMPONENT)) {
            owner::reverted_set_fields(live, desired, cx.snapshot.owner(live))
        } else {
            Vec::new()
        }
    }

    fn hold(&self, object: &Object, _: Option<&str>, what: &Holding, draft: &mut Draft, _: Context) -> Result<()> {
        edit::hold(&Place::whole(object), what, draft)
    }

    fn history(&self, set: &Object, _: Option<&str>, _: Context) -> Result<Vec<History>> {
        Ok(vec![edit::history(&Place::whole(set))?])
    }

    fn rescues(&self, change: Change, cx: Context) -> Result<Vec<Rescue>> {
        let release = Release::detect(change.desired, change.live, cx)?;
        Roster::read(change.live, change.desired, &release, cx)?.rescues()
    }

    fn check_restart(&self, set: &Object, _: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        let release = Release::detect(set, Some(set), cx)?;
        Roster::read(Some(set), set, &release, cx)?.check_restart()
    }
}

/// Selects the pods of the set's Instances, and foreign ones that may hold a member's name.
fn other_pods(object: &Object) -> Selector {
    let spec = &object.value()["spec"];
    let given = &spec["template"]["metadata"]["labels"];
    let mut labels = spec["selector"]["matchLabels"].as_object().cloned().unwrap_or_default();
    labels.retain(|key, value| given[key] == *value);
    let mut selector =
        json!({"matchExpressions": [{"key": label::SET, "operator": "NotIn", "values": [object.name()]}]});
    let is_blind = labels.is_empty();
    set(&mut selector, &["matchLabels"], Value::Object(labels));
    let selector = Selector::from_value(&selector).unwrap_or_default();
    if is_blind { selector.and_exists(label::INSTANCE) } else { selector }
}
