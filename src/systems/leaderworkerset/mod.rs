//! The LeaderWorkerSet as a target. An instance is a group: a leader and its workers.

mod crashes;
mod ending;
mod groups;
mod history;
mod rollout;
mod spec;

use std::collections::BTreeSet;

use serde_json::json;

use crate::model::value::{entry, set};
use crate::model::{
    Action, CLAIM, CONTROLLER_REVISION, Draft, Edit, Explanation, FieldRule, History, InstanceView, Kind, MAX_REPLICAS,
    Notice, Object, Overrides, POD, Problem, Query, Reason, Result, Selector, SetView, Setting, Volume, hint,
    name_some,
};
use crate::pod::template::{no_such_container, set_containers};
use crate::sim::hold::{Controls, Hold, Holding};
use crate::sim::ordinal::ordinal_in;
use crate::sim::{Change, Context, Layout, Loaded, System, Tier, Workload, World, view_of};
use crate::systems::statefulset::STATEFUL_SET;
use rollout::Rollout;
use spec::{GROUP, NAME_LABEL, POD_TEMPLATES, STRATEGY, Spec, TOPOLOGY};

pub const LEADER_WORKER_SET: Kind =
    Kind::new("leaderworkerset.x-k8s.io", "LeaderWorkerSet", "leaderworkersets", &["v1"]).short(&["lws"]);

pub static SYSTEM: System =
    System { name: "lws", versions: &["0.9", "0.10"], gates: &[], workloads: &[&LeaderWorkerSets], other_kinds: &[] };

struct LeaderWorkerSets;

fn controller(overrides: &Overrides) -> String {
    overrides.controller(SYSTEM.name)
}

/// Before 0.9 a status has no `observedGeneration`.
fn is_old_release(live: &Object) -> bool {
    let status = &live.value()["status"];
    !status["hpaPodSelector"].is_null() && status["observedGeneration"].is_null()
}

fn is_paused(spec: &Spec) -> bool {
    Hold::load(spec.object.value(), None, &spec.partition.into()).is_ok_and(|hold| hold.is_paused())
}

impl Workload for LeaderWorkerSets {
    fn layout(&self) -> Layout {
        Layout::new(&LEADER_WORKER_SET, Tier::Set, |_| spec::SCHEMA, spec::fill_defaults).nesting(&[spec::GROUP])
    }

    fn queries(&self, object: &Object, _: Context) -> Vec<Query> {
        let own =
            |kind| Query::labelled(kind, object.namespace(), Selector::default().and_in(NAME_LABEL, [object.name()]));
        let has_claims = !object.value()["spec"][GROUP]["volumeClaimTemplates"].is_null();
        let optional = [STATEFUL_SET, CONTROLLER_REVISION].into_iter().chain(has_claims.then_some(CLAIM));
        optional.map(|kind| own(kind).optional()).chain([own(POD)]).collect()
    }

    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>> {
        let state = Rollout::read(Some(live), desired, false, cx)?;
        // Groups that were only assumed must not make a set from a cluster look finished.
        let found = state.start.found.values().rev().filter(|_| !state.start.are_assumed || live.is_manifest());
        let instances =
            found.map(|it| InstanceView { updated: it.revision == state.wanted && it.has_topology, ..it.view.clone() });
        let sets = cx.snapshot.labelled(&STATEFUL_SET, live.namespace(), NAME_LABEL, live.name()).into_iter();
        let view = view_of(live, controller(cx.overrides), cx);
        Ok(vec![SetView {
            intermediates: sets.map(|set| set.uid().to_owned()).collect(),
            desired: state.spec.replicas,
            budget: state.spec.budget().max(1),
            paused: is_paused(&state.spec),
            lag: view.lag.clone().filter(|_| !is_old_release(live)),
            instances: instances.collect(),
            ..view
        }])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let rollout = Rollout::read(change.live, change.desired, world.seeks_rescues, world.cx)?;
        rollout.declare(world);
        Ok(Box::new(rollout))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let (recreate, topology) = (Action::Recreate.name(), format!("metadata.annotations[{}]", TOPOLOGY[0]));
        let rules = vec![
            FieldRule::new(
                "spec.leaderWorkerTemplate.volumeClaimTemplates",
                "blocked",
                "the leaders' StatefulSet refuses it",
            ),
            FieldRule::new(
                "spec.leaderWorkerTemplate.subGroupPolicy.subGroupSize",
                "blocked",
                "the webhook refuses it",
            ),
            FieldRule::new("spec.leaderWorkerTemplate", recreate, "any other field; leader and workers go together"),
            FieldRule::new("spec.networkConfig", recreate, "any field"),
            FieldRule::new(topology.as_str(), recreate, "without waiting for workers"),
        ];
        let notes = [
            "Groups update from the highest index down to the partition.",
            "With whenDeleted: Delete, the workers' volumes go each time that their group is recreated.",
            "There is no pause field: a pause raises the partition and remembers it.",
        ];
        let (kind, controller) = (LEADER_WORKER_SET.name.to_owned(), controller(overrides));
        Ok(Explanation { kind, controller, rules, notes: notes.map(str::to_owned).into() })
    }

    fn edit(&self, object: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        let spec = Spec::read(&Object::from_value(draft.current(object))?)?;
        let controls = Controls::of(object, STRATEGY, spec.replicas);
        match edit {
            Edit::Replicas(replicas) => set(draft.edit(object), &["spec", "replicas"], json!(replicas)),
            Edit::Remove { instances, replicas } => {
                let left = without(&spec, instances, *replicas, cx)?;
                set(draft.edit(object), &["spec", "replicas"], json!(left));
            }
            Edit::KeepVolumes if ["whenScaled", "whenDeleted"].iter().any(|it| spec.template.deletes_claims(it)) => {
                let message = format!("a new retention policy recreates every group of {object}, under the old one");
                return Err(Problem::refused(message).with_hint("plan that change by itself first"));
            }
            Edit::KeepVolumes => {}
            Edit::Container(name, setting) => set_in_templates(object, name, setting, draft)?,
            Edit::Budget(field, amount) => controls.set_budget(field, *amount, draft),
            Edit::Canary(updated) => controls.canary(*updated, draft)?,
            Edit::Promote(updated) => controls.promote(*updated, draft)?,
            Edit::Pause => {
                // Above any count, so that the pause also covers groups that are added later.
                controls.change_hold(draft, |hold| hold.pause(json!(MAX_REPLICAS)))?;
                let message =
                    "a pause does not stop scaling or a surge, and a lost or added group gets the old template";
                draft.warn(Notice::new(Reason::PauseLimits, message));
            }
            Edit::Resume => controls.resume(draft)?,
            Edit::Undo(number) => history::undo(object, *number, draft, cx)?,
            Edit::KeepForUndo => history::keep(object, draft, cx)?,
        }
        Ok(())
    }

    fn history(&self, object: &Object, _: Option<&str>, cx: Context) -> Result<Vec<History>> {
        Ok(vec![history::history(object, cx)?])
    }

    fn hold(&self, object: &Object, _: Option<&str>, what: &Holding, draft: &mut Draft, _: Context) -> Result<()> {
        let replicas = Spec::read(&Object::from_value(draft.current(object))?)?.replicas;
        Controls::of(object, STRATEGY, replicas).hold(what, draft, |hold, count| {
            let updated = count.updated.iter().filter_map(|name| ordinal_in(name, object.name()));
            hold.fit_partition(count, Some(updated.filter(|index| *index < count.now).collect()), count.now);
        })
    }

    fn volumes_on_deletion(&self, object: &Object, cx: Context) -> Option<Vec<Volume>> {
        Rollout::read(Some(object), object, false, cx).ok().as_ref().map(ending::volumes_on_deletion)
    }

    fn check_restart(&self, object: &Object, _: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        let state = Rollout::read(Some(object), object, false, cx)?;
        if let Some(group) = state.groups.values().find(|group| ending::loses_claims(&state, group)) {
            let message = format!("under whenDeleted: Delete, a restart of {object} deletes its workers' volumes");
            let command = hint::kubectl("delete pod", object.namespace()).arg(&group.name);
            return Err(Problem::refused(message).with_hint(format!("if that is meant, delete each leader: {command}")));
        }
        let set = state.leaders.filter(|set| set.current != set.update);
        let warn = |code, consequence: &str, is_below: bool| {
            let returns_other = |(index, group): &(&usize, &rollout::Group)| {
                set.is_some_and(|set| {
                    (**index < set.partition) == is_below && (group.revision == set.update) == is_below
                })
            };
            let names = name_some(state.groups.iter().filter(returns_other).map(|(_, group)| &group.name));
            (!names.is_empty()).then(|| Notice::new(code, format!("{consequence}: {names}")))
        };
        let warnings = [
            warn(Reason::RestartUpdates, "these come back with the newest template", false),
            warn(Reason::RestartReverts, "these are below the partition, and come back with the old template", true),
        ];
        Ok(warnings.into_iter().flatten().collect())
    }
}

/// `leader/NAME` and `worker/NAME` pick one template. Leaders that share the workers' then get a copy of it.
fn set_in_templates(object: &Object, name: &str, setting: &Setting, draft: &mut Draft) -> Result<()> {
    let (only, container) = name.split_once('/').map_or((None, name), |(only, container)| (Some(only), container));
    let (group, mut seen, mut matched) = (entry(draft.edit(object), &["spec", GROUP]), Vec::new(), 0);
    if only.is_some() && group["leaderTemplate"].is_null() {
        let shared = group["workerTemplate"].clone();
        set(group, &["leaderTemplate"], shared);
    }
    for key in POD_TEMPLATES.into_iter().filter(|key| only.is_none() || key.strip_suffix("Template") == only) {
        matched += group.get_mut(key).map_or(0, |template| set_containers(template, container, setting, &mut seen));
    }
    match matched {
        0 if seen.is_empty() => Err(no_such_container(object, name, &["leader/NAME".into(), "worker/NAME".into()])),
        0 => Err(no_such_container(object, name, &seen)),
        _ => Ok(()),
    }
}

/// The count without these groups, which must be the highest.
fn without(spec: &Spec, names: &[String], asked: Option<usize>, cx: Context) -> Result<usize> {
    let (object, mut going) = (&spec.object, BTreeSet::new());
    for name in names {
        let exists =
            |index: &usize| *index < spec.replicas || cx.snapshot.get(&POD, object.namespace(), name).is_some();
        let index = ordinal_in(name, object.name()).filter(exists).ok_or_else(|| {
            Problem::error(format!("{object} has no instance named {name:?}")).with_hint(hint::on("get", object))
        })?;
        going.extend((index < spec.replicas).then_some(index));
    }
    let left = asked.unwrap_or(spec.replicas - going.len());
    match going.first().filter(|lowest| **lowest < left).map(|lowest| format!("{}-{lowest}", object.name())) {
        Some(name) => Err(Problem::refused(format!("{object} can only remove its highest groups, not {name}"))
            .with_hint(format!("to replace it instead, run: {}", hint::restart(object, &name)))),
        None => Ok(left),
    }
}
