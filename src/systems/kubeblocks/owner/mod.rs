//! The Cluster and the Component. A Component is a Cluster with one part, so one controller serves both.

mod arrival;
mod catalog;
mod derive;
mod images;
mod parts;
mod prospect;

use crate::model::value::{items, text};
use crate::model::{
    CLAIM, Draft, Edit, Explanation, FieldChange, FieldPath, History, Kind, Notice, Object, Overrides, POD, Read,
    Result, Selector, SetView, diff,
};
use crate::sim::hold::Holding;
use crate::sim::{Change, Context, Layout, Rescue, SetForecast, Tier, Workload};
use crate::systems::kubeblocks::api::{self, CLUSTER, COMPONENT, INSTANCE, OPS_REQUEST, SET, TOOL_CONTAINERS, label};
use crate::systems::kubeblocks::changes::is_spelling;
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::set::InstanceSet;
use crate::systems::kubeblocks::{edit, explain, shape};

pub use parts::role_of;
pub use prospect::Prospect;

pub struct Owner(pub &'static Kind);

/// Calls `ask` with the prospect of every part.
fn with_prospects<T>(change: Change, cx: Context, ask: impl FnOnce(&[Prospect]) -> Result<T>) -> Result<T> {
    let parts = parts::of(change.live, change.desired, cx)?;
    let release = Release::detect(change.desired, parts.iter().find_map(|part| part.set.as_ref()), cx)?;
    let prospect = |part| {
        let sibling = parts.iter().find(|other| other.set.is_some() && parts::Part::is_like(other, part));
        Prospect::of(part, sibling, change.desired, &release, change.after)
    };
    ask(&parts.iter().map(prospect).collect::<Result<Vec<_>>>()?)
}

fn as_it_is<'a>(owner: &'a Object, cx: Context<'a>) -> Change<'a> {
    Change { live: cx.snapshot.find(&owner.reference()), desired: owner, after: cx.snapshot }
}

impl Workload for Owner {
    fn layout(&self) -> Layout {
        match *self.0 == CLUSTER {
            true => Layout::new(self.0, Tier::Owner, |_| shape::CLUSTER, shape::fill_cluster),
            false => Layout::new(self.0, Tier::Owner, |_| shape::COMPONENT, shape::fill_component),
        }
    }

    fn reads(&self, owner: &Object, cx: Context) -> Vec<Read> {
        let (namespace, spec) = (owner.namespace(), &owner.value()["spec"]);
        let shardings = items(&spec["shardings"]).iter();
        let entries = shardings.flat_map(|it| items(&it["shardTemplates"]).iter().chain([&it["template"]]));
        let entries: Vec<_> = entries.chain(items(&spec["componentSpecs"])).chain([spec]).collect();
        let definitions = entries.iter().flat_map(|entry| [&entry["componentDef"], &entry["compDef"]]);
        let mut reads: Vec<_> = definitions.flat_map(|name| catalog::Catalog::reads(text(name))).collect();
        reads.extend(Release::reads(owner, cx.overrides));
        if owner.is(&COMPONENT) {
            reads.push(Read::named(SET, namespace, owner.name()));
            let set = cx.snapshot.get(&SET, namespace, owner.name());
            reads.extend(set.into_iter().flat_map(|set| InstanceSet.reads(set, cx)));
            return reads;
        }
        let has_instances = entries.iter().any(|entry| entry["enableInstanceAPI"] == true);
        let kinds = [COMPONENT, SET, POD, CLAIM].into_iter().chain(has_instances.then_some(INSTANCE));
        reads.extend(kinds.map(|kind| Read::labelled(kind, namespace, api::cluster_selector(owner.name()))));
        reads.push(Read::labelled(OPS_REQUEST, namespace, Selector::of([(label::CLUSTER, owner.name())])).optional());
        reads
    }

    fn observe(&self, owner: &Object, cx: Context) -> Result<Vec<SetView>> {
        let view = |prospect: &Prospect| {
            let view = prospect.roster(cx)?.view(cx.snapshot)?;
            Ok(SetView {
                role: Some(prospect.part.role.clone()),
                desired: if prospect.part.wanted.is_some() { view.desired } else { 0 },
                lag: arrival::lag(owner, prospect.part).or(view.lag.clone()),
                owners: if view.owners.is_empty() { vec![owner.reference()] } else { view.owners.clone() },
                ..view
            })
        };
        with_prospects(as_it_is(owner, cx), cx, |prospects| prospects.iter().map(view).collect())
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        let editors =
            change.live.filter(|live| live.is(&CLUSTER)).map(|live| arrival::other_editors(live, cx.snapshot));
        with_prospects(change, cx, |prospects| {
            let places = edit::places(change.desired, change.desired.value(), None, prospects)?;
            let forecast = |prospect: &Prospect| {
                let mut forecast = prospect.forecast(cx)?;
                forecast.warnings.extend(editors.iter().flatten().cloned());
                if let Some(place) = places.iter().find(|place| place.name() == prospect.part.role) {
                    edit::name_pause(place, &mut forecast)?;
                    edit::advise_rescue(place, &mut forecast);
                }
                Ok(forecast)
            };
            prospects.iter().map(forecast).collect()
        })
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let notes = [
            "The fields are those of the set's pod template. serviceVersion sets its images; resources, env, labels, \
             annotations and schedulingPolicy go to the fields of the same name.",
            "A Cluster without a serviceVersion is upgraded to the latest one.",
        ];
        explain::explain(self.0, &notes, overrides)
    }

    fn edit(&self, owner: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        with_prospects(as_it_is(owner, cx), cx, |prospects| edit::edit_owner(owner, part, prospects, edit, draft, cx))
    }

    /// A Cluster overwrites all of its Component's spec, at a time that cannot be told.
    fn reverted_fields(&self, live: &Object, desired: &Object, _: Context) -> Vec<FieldPath> {
        let is_owned = live.controller().is_some_and(|owner| owner.is(&CLUSTER));
        changed_fields(live, desired).filter(|_| is_owned).collect()
    }

    /// It resolves a prefix, a pattern or a topology, and writes the result into the spec.
    fn completes(&self, owner: &Object, change: &FieldChange) -> bool {
        let (from, to) = (text(&change.from), text(&change.to));
        let has_topology = !text(&owner.value()["spec"]["clusterDef"]).is_empty();
        let is_resolved = !to.is_empty() && (to.starts_with(from) || from.contains(['^', '$', '*', '\\', '[', '+']));
        match change.path.last() {
            "componentDef" | "compDef" | "shardingDef" => is_resolved || has_topology,
            "serviceVersion" | "topology" => is_resolved,
            _ => {
                has_topology
                    && change.from.is_null()
                    && ["spec.componentSpecs[*]", "spec.shardings[*]"].iter().any(|it| change.path.matches(it))
            }
        }
    }

    fn hold(&self, object: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        with_prospects(as_it_is(object, cx), cx, |prospects| {
            let places = edit::places(object, draft.current(object), part, prospects).unwrap_or_default();
            places.iter().try_for_each(|place| edit::hold(place, what, draft))
        })
    }

    fn history(&self, owner: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        with_prospects(as_it_is(owner, cx), cx, |prospects| {
            edit::places(owner, owner.value(), part, prospects)?.iter().map(edit::history).collect()
        })
    }

    fn rescues(&self, change: Change, cx: Context) -> Result<Vec<Rescue>> {
        with_prospects(change, cx, |prospects| {
            let staying = prospects.iter().filter(|prospect| prospect.part.wanted.is_some());
            Ok(staying.map(|prospect| prospect.roster(cx)?.rescues()).collect::<Result<Vec<_>>>()?.concat())
        })
    }

    fn check_restart(&self, owner: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        with_prospects(as_it_is(owner, cx), cx, |prospects| {
            let chosen = prospects.iter().filter(|prospect| part.is_none_or(|part| prospect.part.role == part));
            Ok(chosen.map(|prospect| prospect.roster(cx)?.check_restart()).collect::<Result<Vec<_>>>()?.concat())
        })
    }
}

fn changed_fields(live: &Object, desired: &Object) -> impl Iterator<Item = FieldPath> {
    let changes = diff::of_specs(live, desired);
    changes.into_iter().filter(|change| !is_spelling(change)).map(|change| change.path)
}

/// The changes to a set that its Component takes back on its next pass.
pub fn reverted_set_fields(live: &Object, desired: &Object, component: Option<&Object>) -> Vec<FieldPath> {
    let survives = |path: &FieldPath| {
        let is_own_image = |list| {
            path.matches(&format!("spec.template.spec.{list}[*].image"))
                && !TOOL_CONTAINERS.contains(&path.parent().last())
        };
        let is_extra =
            component.is_none_or(|component| component.value()["spec"]["annotations"][path.last()].is_null());
        path.matches("spec.podManagementPolicy")
            || ["containers", "initContainers"].into_iter().any(is_own_image)
            || (path.matches("spec.template.metadata.annotations[*]") && is_extra)
    };
    changed_fields(live, desired).filter(|path| !survives(path)).collect()
}
