//! InstanceSet and RoleInstanceSet as targets.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::api::{Address, Api, GROUP, Operator};
use super::endings::disregarded;
use super::instance::Instance;
use super::replica::Replica;
use super::set_spec::{Members, Pattern, SetSpec, stored};
use super::simulation::Simulation;
use super::template::{Effect, Template, explain_sets, is_restart_policy, set_in_components, tidy};
use super::{group, schema};
use crate::model::hint::{self, Command};
use crate::model::value::{count, entry, items, set};
use crate::model::{
    Action, CONTROLLER_REVISION, Draft, Edit, Explanation, FieldChange, FieldPath, Health, History, InstanceView,
    Notice, Object, Overrides, POD, Problem, Query, Reason, Result, Revision, Selector, SetView, Step, diff, name_some,
};
use crate::pod::AsPod;
use crate::pod::template::no_such_container;
use crate::sim::history::Stored;
use crate::sim::hold::{Controls, Count, Hold, Holding};
use crate::sim::ordinal::ordinal_in;
use crate::sim::{self, Change, Context, End, Layout, Loaded, SetForecast, Tier, Workload, World, view_of};

pub struct Sets(pub &'static Api);

/// The spec of a set that is looked at by itself.
fn spec_of(set: &Object, cx: Context) -> Result<SetSpec> {
    SetSpec::read(set, Operator::detect(Api::of(set), &[set], cx).operator, Address::of_set(set))
}

impl Workload for Sets {
    fn layout(&self) -> Layout {
        Layout {
            adopts: true,
            nests: schema::NESTS,
            ..Layout::new(&self.0.set, Tier::Set, |set| schema::instance_set(Api::of(set)), schema::fill_set)
        }
    }

    fn queries(&self, object: &Object, cx: Context) -> Vec<Query> {
        queries(object, cx)
    }

    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>> {
        Ok(vec![view(&spec_of(live, cx)?, &spec_of(desired, cx)?, cx)?])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        Simulation::load(change, world)
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain_sets(&self.0.set, Operator::presumed(self.0, overrides)))
    }

    fn edit(&self, object: &Object, _part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        edit_set(object, edit, draft, cx)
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
        change.path.last() == self.0.to_delete
    }

    fn hold(&self, object: &Object, _part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        let spec = spec_of(&Object::from_value(draft.current(object))?, cx)?;
        controls(object, &spec).hold(what, draft, |hold, count| fit(hold, count, spec.pattern, true))
    }

    fn history(&self, object: &Object, _part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        Ok(vec![history(&spec_of(object, cx)?, cx)?])
    }
}

pub fn queries(set: &Object, cx: Context) -> Vec<Query> {
    let (api, namespace) = (Api::of(set), set.namespace());
    let stateless = Pattern::of(set) == Pattern::Stateless;
    let mut queries = Vec::from_iter(Operator::read(api, &[set], cx.overrides));
    if let Some(group) = set.label(api.group_label).filter(|_| set.controller().is_some()) {
        queries.extend(group::member_reads(set, &[group], stateless));
        return queries;
    }
    // Pods carry nothing that names their set, so all that can be done is to leave out those of others.
    let ungrouped = |selector: Selector| match set.label(api.group_label) {
        None => selector.and_absent(api.group_label),
        Some(_) => selector,
    };
    let pods = Selector::of(labels_on_all_pods(set, cx)).and_exists(api.instance_label);
    let is_grouped = items(&set.value()["spec"][api.template]["components"])
        .iter()
        .any(|component| !component["template"]["metadata"]["labels"][api.group_label].is_null());
    queries.push(Query::labelled(POD, namespace, if is_grouped { pods } else { ungrouped(pods) }));
    // An orphan has the UID of an earlier set.
    let members = stateless.then(|| ungrouped(Selector::default().and_exists(api.member_label)));
    for selector in members.into_iter().chain(Selector::from_value(&set.value()["spec"]["selector"])) {
        queries.push(Query::labelled(api.instance, namespace, selector.clone()));
        queries.push(Query::labelled(CONTROLLER_REVISION, namespace, selector).optional());
    }
    queries
}

/// The labels of the selector that every template of the set, past and present, gives to all its pods.
fn labels_on_all_pods<'a>(set: &'a Object, cx: Context<'a>) -> Vec<(&'a str, &'a str)> {
    let (key, spec) = (Api::of(set).template, &set.value()["spec"]);
    let earlier = stored(set, cx.snapshot).into_iter().map(|revision| &revision.template.value()["data"]["spec"]);
    let components: Vec<_> = earlier.chain([spec]).flat_map(|spec| items(&spec[key]["components"])).collect();
    let selected = spec["selector"]["matchLabels"].as_object().into_iter().flatten();
    selected
        .filter(|(key, value)| components.iter().all(|each| each["template"]["metadata"]["labels"][key] == **value))
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .collect()
}

/// How the members of `live` stand against `desired`, which an owner may be yet to hand down.
pub fn view(live: &SetSpec, desired: &SetSpec, cx: Context) -> Result<SetView> {
    let (set, members) = (&live.object, Members::read(live, cx.snapshot)?);
    let mut simulation = Simulation::of_members(live.clone(), &members, cx)?;
    simulation.adopt(desired.clone());
    let mut found: HashMap<_, _> =
        members.instances.iter().map(|instance| (instance.object.name(), instance)).collect();
    let mut instances = Vec::new();
    for member in simulation.members() {
        instances.push(match member.name.as_deref().and_then(|name| found.remove(name)) {
            Some(instance) => member_view(instance, member, &simulation, cx),
            None => presumed(member, &simulation),
        });
    }
    let terminating = members.instances.iter().filter(|instance| instance.object.is_terminating());
    instances.extend(terminating.map(|instance| instance.view(false)));
    for (name, pods) in &members.leftovers {
        instances.push(leftovers(name, pods)?);
    }
    Ok(SetView {
        role: set.label(live.operator.api.role_label).map(str::to_owned),

        desired: desired.replicas,
        budget: desired.limits().unavailable.max(1),
        min_ready_seconds: desired.min_ready_seconds,

        paused: desired.is_paused(),

        instances,
        unowned: members.unowned,
        ..view_of(set, live.operator.name, cx)
    })
}

fn member_view(instance: &Instance, member: &Replica, simulation: &Simulation, cx: Context) -> InstanceView {
    let mut view = instance.view(member.is_updated);
    let held = simulation.waiting(member);
    let seasoned = view.pods.iter().all(|pod| pod.is_available(simulation.spec().min_ready_seconds, cx.now));
    if held.is_some() || !seasoned {
        view.health = view.health.max(Health::Starting);
    }
    view.waiting = held.or(view.waiting);
    view
}

fn presumed(member: &Replica, simulation: &Simulation) -> InstanceView {
    let name = member.name.clone().unwrap_or_else(|| format!("{}-?????", simulation.spec().name()));
    let updated = member.is_updated;
    InstanceView { updated, expected_pods: member.template.size(), name, ..InstanceView::default() }
}

/// An instance that is gone but for its pods, which still hold their nodes.
pub fn leftovers<'a>(name: &str, pods: impl IntoIterator<Item = &'a Object>) -> Result<InstanceView> {
    let pods = pods.into_iter().map(Object::pod).collect::<Result<Vec<_>>>()?;
    Ok(InstanceView {
        expected_pods: pods.len(),
        pods,
        name: name.to_owned(),
        health: Health::Terminating,
        ..InstanceView::default()
    })
}

pub fn set_refusal(live: Option<&SetSpec>, desired: &SetSpec, cx: Context) -> Option<End> {
    let set = &desired.object;
    let reselected = live.is_some_and(|live| {
        [live, desired].iter().all(|spec| spec.pattern == Pattern::Stateful) && live.selector() != desired.selector()
    });

    if let Some(mismatch) = Operator::mismatch(set, cx.overrides) {
        Some(End::Unknown(mismatch))
    } else if reselected && desired.invalidity().is_none() {
        Some(End::not_modelled(format!("a new spec.selector, with which {set} may lose sight of its instances,")))
    } else {
        desired.invalidity()
    }
}

/// Adds the changes of template and pattern to those in `forecast`, and says which have no effect.
pub fn describe_change(live: Option<&SetSpec>, desired: &SetSpec, steps: &[&Step], forecast: &mut SetForecast) {
    if let Some(live) = live {
        let mut changes = Effect::between(&live.template, &desired.template, &desired.address.templates).changes;
        if desired.always_replaces() {
            changes.iter_mut().for_each(|change| change.effect = Some(Action::Recreate));
        }
        let mut causes = steps.iter().flat_map(|step| step.causes.iter());
        if !desired.always_replaces() && causes.any(|cause| is_restart_policy(&cause.path)) {
            let policies = changes.iter_mut().filter(|change| is_restart_policy(&change.path));
            policies.for_each(|change| change.effect = Some(Action::Recreate));
        }
        forecast.ignored.extend(changes.iter().filter(|each| each.effect.is_none()).map(|each| each.path.clone()));
        forecast.changes.extend(changes);
        if live.pattern != desired.pattern {
            let [from, to] = [live, desired].map(|spec| Value::from(format!("{:?}", spec.pattern)));
            forecast.changes.push(FieldChange::new(desired.pattern_path(), from, to, Some(Action::Delete)));
        }
    }
    let updates = steps.iter().any(|step| matches!(step.action, Action::Restart | Action::Recreate));
    for (path, notice) in disregarded(desired) {
        let changed = forecast.changes.iter().any(|change| change.path.starts_with(&path));
        forecast.warnings.extend((changed || updates).then_some(notice));
        forecast.ignored.extend(changed.then_some(path));
    }
}

pub fn controls<'a>(live: &'a Object, spec: &SetSpec) -> Controls<'a> {
    Controls { kept_by: spec.pattern.kept_by(), ..Controls::of(live, &["updateStrategy"], spec.replicas) }
}

fn edit_set(live: &Object, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
    let spec = spec_of(&Object::from_value(draft.current(live))?, cx)?;
    let controls = controls(live, &spec);
    match edit {
        Edit::Replicas(replicas) => set(draft.edit(live), &["spec", "replicas"], json!(replicas)),
        Edit::Remove { instances, replicas } => {
            let command = spec.address.command("rollout restart");
            let left = match spec.pattern {
                Pattern::Stateful => refuse_inner_ordinals(live, spec.replicas, instances, *replicas, command)?,
                Pattern::Stateless => spec.replicas.saturating_sub(name_condemned(live, instances, draft, cx)?),
            };
            set(draft.edit(live), &["spec", "replicas"], json!(replicas.unwrap_or(left)));
        }
        Edit::Container(container, setting) => {
            let mut seen = Vec::new();
            let components = entry(draft.edit(live), &["spec", spec.operator.api.template, "components"]);
            if set_in_components(components, container, setting, &mut seen) == 0 {
                return Err(no_such_container(live, container, &seen));
            }
        }
        Edit::Budget(field, amount) => controls.set_budget(field, *amount, draft),
        Edit::Canary(updated) => controls.canary(*updated, draft)?,
        Edit::Promote(updated) => controls.promote(*updated, draft)?,
        Edit::Pause => pause_by_flag(&controls, draft),
        Edit::Resume => controls.resume(draft)?,
        Edit::Undo(number) => undo(live, *number, &controls, draft, cx)?,
        Edit::KeepForUndo | Edit::KeepVolumes => {}
    }
    Ok(())
}

fn undo(live: &Object, number: Option<i64>, controls: &Controls, draft: &mut Draft, cx: Context) -> Result<()> {
    let spec = spec_of(live, cx)?;

    // The template has been put back already; another step back would return to the abandoned one.
    if number.is_none() && sim::forecast(Change::none(live, cx), cx)?.iter().any(SetForecast::is_stranded) {
        return Ok(());
    }
    let key = spec.operator.api.template;
    let differs = |revision: &&Object| {
        Template::read(&revision.value()["data"]["spec"][key], revision, "").is_ok_and(|old| !old.same(&spec.template))
    };
    let revision = sim::history::choose(stored(live, cx.snapshot), number, differs, (live, None))?;
    if differs(&revision) {
        set(draft.edit(live), &["spec", key], tidy(&revision.value()["data"]["spec"][key]));
        if only_canaries_differ(&spec, spec_of(&Object::from_value(draft.current(live))?, cx)?, cx)? {
            controls.end_canary(draft)?;
        }
    }
    Ok(())
}

/// Adds members of a stateless set to those that it is to delete, and returns how many were not among them yet.
pub fn name_condemned(live: &Object, instances: &[String], draft: &mut Draft, cx: Context) -> Result<usize> {
    let api = Api::of(live);
    let mut to_delete = items(&draft.current(live)["spec"]["scaleStrategy"][api.to_delete]).to_vec();
    let before = to_delete.len();
    for name in instances {
        let member = cx.snapshot.get(&api.instance, live.namespace(), name).filter(|each| each.is_controlled_by(live));
        if !member.ok_or_else(|| no_such_instance(live, name))?.is_terminating() && !to_delete.contains(&json!(name)) {
            to_delete.push(json!(name));
        }
    }
    let added = to_delete.len() - before;
    if added > 0 {
        set(draft.edit_first(live), &["spec", "scaleStrategy", api.to_delete], Value::Array(to_delete));
    }
    Ok(added)
}

/// A stateful set only drops its highest ordinals. Returns the count without the named ones.
pub fn refuse_inner_ordinals(
    live: &Object,
    replicas: usize,
    instances: &[String],
    asked: Option<usize>,
    restart: Command,
) -> Result<usize> {
    let had = replicas.max(count(&live.value()["spec"]["replicas"]).unwrap_or(0));
    let slot = |name: &String| {
        ordinal_in(name, live.name()).filter(|&slot| slot < had).ok_or_else(|| no_such_instance(live, name))
    };
    let going = instances.iter().map(slot).collect::<Result<BTreeSet<_>>>()?;
    let left = replicas - going.range(..replicas).count();
    let inner: Vec<_> = going.range(..asked.unwrap_or(left)).map(|slot| format!("{}-{slot}", live.name())).collect();
    match inner.first() {
        None => Ok(left),
        Some(first) => Err(Problem::refused(format!(
            "{live} is stateful: it would keep {} and drop its highest ordinals instead",
            name_some(&inner)
        ))
        .with_hint(format!("to replace an instance, run: {}", restart.flag("--instance", first)))),
    }
}

fn no_such_instance(set: &Object, name: &str) -> Problem {
    Problem::error(format!("{set} has no instance named {name:?}")).with_hint(hint::on("get", set))
}

/// `may_hold_all` is false where a webhook may refuse a partition that covers every replica.
pub fn fit(hold: &mut Hold, count: &Count, pattern: Pattern, may_hold_all: bool) {
    let highest = if may_hold_all { count.now } else { count.now.saturating_sub(1) };
    let ordinals = count.updated.iter().filter_map(|name| name.rsplit_once('-')?.1.parse().ok());
    hold.fit_partition(count, (pattern == Pattern::Stateful).then(|| ordinals.collect()), highest);
    if hold.is_paused() {
        hold.pause(json!(highest));
    }
}

pub fn pause_by_flag(controls: &Controls, draft: &mut Draft) {
    controls.set_paused(draft);
    let message = "a pause only stops further updates: started ones finish, scaling goes on, and an added or lost \
                   instance gets the new template";
    draft.warn(Notice::new(Reason::PauseLimits, message));
}

/// A role on a StatefulSet ignores `paused`.
pub fn pause_by_partition(controls: &Controls, may_hold_all: bool, draft: &mut Draft) -> Result<()> {
    if !may_hold_all && controls.replicas < 2 {
        let message =
            format!("RBG's webhook lets no partition hold the only pod of role {}", controls.part.unwrap_or_default());
        return Err(Problem::refused(message).with_hint("name another role with --role"));
    }
    let message = if may_hold_all {
        "a role on a StatefulSet is paused by its partition: scaling goes on, and an added pod gets the new template"
    } else {
        "a role on a StatefulSet is paused by its partition, which RBG's webhook keeps below the count: its highest \
         pod still takes a new template, and scaling goes on"
    };
    draft.warn(Notice::new(Reason::PauseLimits, message));
    controls.change_hold(draft, |hold| hold.pause(json!(controls.replicas - usize::from(!may_hold_all))))
}

pub fn history(spec: &SetSpec, cx: Context) -> Result<History> {
    let query = |Stored { template: revision, number, .. }: Stored<&Object>| {
        let template =
            Template::read(&revision.value()["data"]["spec"][spec.operator.api.template], revision, "data.spec")?;
        Ok(Stored::of(revision, number, template))
    };
    let all = stored(&spec.object, cx.snapshot).into_iter().map(query).collect::<Result<Vec<_>>>()?;
    Ok(History {
        target: spec.object.reference(),
        role: None,
        revisions: describe_history(&all, &spec.template, &spec.address),
    })
}

pub fn describe_history(stored: &[Stored<Template>], current: &Template, address: &Address) -> Vec<Revision> {
    sim::history::describe(stored, current, Template::same, |old, new| {
        Effect::between(old, new, &address.templates).changes
    })
}

/// Whether each member runs either the template that is given up or the one that is restored.
///
/// Only then is a canary over. Otherwise it still guards members against a template they never ran.
pub fn only_canaries_differ(live: &SetSpec, restored: SetSpec, cx: Context) -> Result<bool> {
    let mut simulation = Simulation::of(live.clone(), cx)?;
    let canaries = simulation.members().into_iter().filter(|member| member.is_updated).count();
    simulation.adopt(restored);
    let members = simulation.members();
    Ok(canaries + members.iter().filter(|member| member.is_updated).count() == members.len())
}
