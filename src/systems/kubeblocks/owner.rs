//! The Cluster and the Component. A Component is a Cluster with one part, so one controller serves both.

use std::rc::Rc;

use super::api::{self, CLUSTER, COMPONENT, INSTANCE, OPS_REQUEST, SET, TOOL_CONTAINERS, label};
use super::catalog::{self, Catalog};
use super::child::DesiredChild;
use super::derive::users_own;
use super::operator::Operator;
use super::ops_request::OpsRequest;
use super::parameters::{Configs, spelt_out_reloader};
use super::parts::{self, Part};
use super::rounds::Turns;
use super::rules::{self, is_spelling};
use super::set::InstanceSet;
use super::{edit, history, operate, predecessor, progress, schema};
use crate::model::value::{items, set, text};
use crate::model::{
    CLAIM, Draft, Edit, Explanation, FieldChange, FieldPath, History, Kind, Notice, Object, Operation, Overrides, POD,
    Query, Reason, Result, Selector, SetView, Snapshot, Standing, diff,
};
use crate::sim::hold::Holding;
use crate::sim::{
    Change, Context, Deletion, End, Id, Influence, Layout, Loaded, Reconciler, SetForecast, Tier, Workload, World,
};

pub struct Owner(pub &'static Kind);

/// The child of every part, once the owner is `desired` and its requests have run, one after another.
fn children(live: Option<&Object>, desired: &Object, after: &Snapshot, cx: Context) -> Result<Vec<DesiredChild>> {
    let mut parts = parts::of(live, desired, after, cx)?;
    let operator = Operator::detect(desired, parts.iter().find_map(|part| part.set.as_ref()), cx)?;
    let make = |parts: &[Part]| -> Result<Vec<_>> {
        let child = |part| {
            let sibling = parts.iter().find(|other| other.set.is_some() && Part::is_like(other, part));
            DesiredChild::of(part, sibling, desired, &operator, [cx.snapshot, after])
        };
        parts.iter().map(child).collect()
    };
    let mut children = make(&parts)?;
    let requests = if desired.is(&CLUSTER) { OpsRequest::all(desired, after) } else { Vec::new() };
    // A manifest in a snapshot stands for a request that has run.
    let is_new = |request: OpsRequest| cx.snapshot.find(&request.0.reference()).is_none();
    let is_queued = requests.iter().any(|it| !it.has_ended() && it.is_stored() && !it.touches_no_pod());
    let (mut cluster, mut number) = (desired.clone(), usize::from(children.iter().any(DesiredChild::has_news)));
    let is_changed = number > 0;
    let holdup = live.and_then(|live| {
        let views = requests.iter().filter(|it| it.is_stored()).map(|it| it.view(live, &parts, false, cx));
        views.into_iter().find(|view| view.standing == Standing::Abandoned)?.notice
    });
    for request in requests.into_iter().filter(|it| it.is_due() && (is_new(*it) || it.is_stored())) {
        let mut changed = cluster.to_value();
        let early = request.refusal_in(&phase(live)).filter(|_| !is_queued && !is_changed && number == 0);
        let queued = holdup.clone().filter(|_| request.spec()["force"] != true && !request.touches_no_pod());
        let hindrance = early.map(End::Rejected).or(queued.map(End::Blocked));
        let applied = request.apply(&mut changed, &parts).and_then(|()| hindrance.map_or(Ok(()), Err));
        let concerned = |child: &&mut DesiredChild| request.concerns(&child.part, &parts);
        match applied {
            // KubeBlocks will say so itself.
            Err(End::Rejected(_)) if !is_new(request) => {}
            Err(failure) => children.iter_mut().filter(concerned).for_each(|child| child.fail(failure.clone())),
            Ok(()) if request.touches_no_pod() => {
                let message = format!("{} is of the type {}, which touches no pod", request.0, request.kind());
                children
                    .iter_mut()
                    .for_each(|child| child.assumptions.push(Notice::new(Reason::NoPodTouched, &message)));
            }
            Ok(()) => {
                let changed = Object::keeping(changed)?;
                let next = cx.registry.with_defaults(&changed)?;
                let next_parts = parts::of(live, &next, after, cx)?;
                if number == 0 {
                    children = make(&next_parts)?;
                }
                let is_alike = next_parts.iter().map(Part::identity).eq(children.iter().map(|it| it.part.identity()));
                let race = request.refusal_in("Updating").filter(|_| is_changed && is_new(request));
                for (position, child) in children.iter_mut().enumerate() {
                    match next_parts.get(position).filter(|_| is_alike) {
                        Some(part) if number > 0 => child.go_on(part, number, after)?,
                        Some(_) => {}
                        None => child.fail(End::not_modelled("a new number of shards behind another change")),
                    }
                    child.carry_out(request, number, after, cx)?;
                    child.warnings.extend(race.clone());
                }
                (cluster, parts, number) = (changed, next_parts, number + 1);
            }
        }
    }
    Ok(children)
}

/// A plain manifest stands for a Cluster at rest.
fn phase(cluster: Option<&Object>) -> String {
    let Some(cluster) = cluster.map(Object::value) else { return "Creating".to_owned() };
    let templates = items(&cluster["spec"]["shardings"]).iter().map(|sharding| &sharding["template"]);
    let is_stopped = items(&cluster["spec"]["componentSpecs"]).iter().chain(templates).all(|it| it["stop"] == true);
    cluster["status"]["phase"].as_str().unwrap_or(if is_stopped { "Stopped" } else { "Running" }).to_owned()
}

fn as_they_are(owner: &Object, cx: Context) -> Result<Vec<DesiredChild>> {
    children(cx.snapshot.find(&owner.reference()), owner, cx.snapshot, cx)
}

/// It writes each set once, when the sets are loaded, and deletes those that it no longer wants.
struct Components<'a> {
    owner: &'a Object,
    children: Vec<DesiredChild>,
    sets: Vec<Id>,
    editors: Vec<Notice>,
    has_deleted: bool,
}

impl Reconciler for Components<'_> {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        if !std::mem::replace(&mut self.has_deleted, true) {
            let unwanted = self.children.iter().zip(&self.sets).filter(|(it, _)| it.part.wanted.is_none());
            unwanted.for_each(|(child, &set)| world.delete(set, child.list_path()));
        }
        Ok(false)
    }

    fn conclude(&self, set: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let Some(at) = self.sets.iter().position(|&id| id == set) else { return Ok(()) };
        let child = &self.children[at];
        child.conclude(forecast, &world.steps(set).collect::<Vec<_>>(), world.cx)?;
        forecast.warnings.extend(self.editors.iter().cloned());
        let places = edit::places(self.owner, self.owner.value(), Some(&child.part.role), [&child.part]);
        for place in places.unwrap_or_default() {
            edit::name_pause(&place, forecast)?;
            history::advise_rescue(&place, forecast);
        }
        Ok(())
    }
}

impl Workload for Owner {
    fn influence_of(&self, other: &Object) -> Option<Influence> {
        let definitions =
            [api::DEFINITION, api::VERSION, api::TOPOLOGIES, api::SHARDING, api::PARAMETERS, api::RENDERER];
        let is_operation = (other.is(&OPS_REQUEST) || other.is(&api::OLD_OPS_REQUEST)) && *self.0 == CLUSTER;
        let target = is_operation.then(|| OpsRequest(other).cluster_name().to_owned());
        (is_operation || definitions.iter().any(|kind| other.is(kind)))
            .then_some(Influence { target, is_modelled: true })
    }

    fn deletion(&self, owner: &Object) -> Deletion {
        if owner.value()["spec"]["terminationPolicy"] != "DoNotTerminate" {
            return Deletion::TakesClaims;
        }
        let message = format!("{owner} has the terminationPolicy DoNotTerminate, so it stays, marked for deletion");
        Deletion::Refused(Notice::new(Reason::DeletionRefused, message).with_hint("keep it in the release"))
    }

    fn layout(&self) -> Layout {
        match *self.0 == CLUSTER {
            true => Layout {
                operations: Some(&OPS_REQUEST),
                nests: &["componentSpecs", "shardings", "template"],
                ..Layout::new(self.0, Tier::Owner, |_| schema::CLUSTER, schema::fill_cluster)
            },
            false => Layout::new(self.0, Tier::Owner, |_| schema::COMPONENT, schema::fill_component),
        }
    }

    fn queries(&self, owner: &Object, cx: Context) -> Vec<Query> {
        let (namespace, spec) = (owner.namespace(), &owner.value()["spec"]);
        let shardings = items(&spec["shardings"]).iter();
        let entries = shardings.flat_map(|it| items(&it["shardTemplates"]).iter().chain([&it["template"]]));
        let entries: Vec<_> = entries.chain(items(&spec["componentSpecs"])).chain([spec]).collect();
        let mut queries = definition_queries(owner, cx);
        queries.extend(Operator::queries(owner, cx.overrides));
        if owner.is(&COMPONENT) {
            queries.push(Query::named(SET, namespace, owner.name()));
            let set = cx.snapshot.get(&SET, namespace, owner.name());
            queries.extend(set.into_iter().flat_map(|set| InstanceSet.queries(set, cx)));
            return queries;
        }
        let has_instances = entries.iter().any(|entry| entry["enableInstanceAPI"] == true);
        let kinds = [COMPONENT, SET, POD, CLAIM].into_iter().chain(has_instances.then_some(INSTANCE));
        queries.extend(kinds.map(|kind| Query::labelled(kind, namespace, api::cluster_selector(owner.name()))));
        // A request gets its Cluster's label only once the controller has seen it.
        queries.push(Query::all(OPS_REQUEST, namespace).optional());
        let defines_configs = |pattern: &String| !items(Catalog::of(pattern, cx.snapshot).field("configs")).is_empty();
        if parts::definitions(owner, cx.snapshot).iter().any(defines_configs) {
            queries.push(
                Query::labelled(api::COMPONENT_PARAMETER, namespace, api::cluster_selector(owner.name())).optional(),
            );
        }
        queries
    }

    fn view(&self, _: &Object, owner: &Object, cx: Context) -> Result<Vec<SetView>> {
        let children = as_they_are(owner, cx)?;
        let parts: Vec<_> = children.iter().map(|child| child.part.clone()).collect();
        let mut requests = if owner.is(&CLUSTER) { OpsRequest::all(owner, cx.snapshot) } else { Vec::new() };
        requests.retain(|request| request.is_stored());
        let last = requests.iter().rposition(|request| !request.touches_no_pod());
        let standings = requests.iter().enumerate().map(|(at, it)| (*it, it.view(owner, &parts, Some(at) == last, cx)));
        let standings: Vec<_> = standings.collect();
        let view = |child: &DesiredChild| {
            let (part, view) = (&child.part, Rc::new(child.members(cx)?).view(cx)?);
            let operations = standings.iter().filter(|(request, _)| request.concerns(part, &parts));
            let operations: Vec<_> = operations.map(|(_, view)| view.clone()).collect();
            let is_at_work = operations.iter().any(|it| matches!(it.standing, Standing::Running | Standing::Abandoned));
            let due = operations
                .iter()
                .find(|it| it.standing == Standing::Due && !is_at_work)
                .and_then(|it| it.notice.clone());
            Ok(SetView {
                role: Some(part.role.clone()),
                desired: if part.wanted.is_some() { view.desired } else { 0 },
                lag: due.or_else(|| progress::lag(owner, part, cx.snapshot)).or(view.lag.clone()),
                awaits: progress::awaited(owner, part, cx.snapshot),
                warnings: Vec::from_iter(progress::failed_parameters(part, cx.snapshot)),
                is_stopped: part.wanted.as_ref().is_some_and(|wanted| wanted["stop"] == true),
                owners: if view.owners.is_empty() { vec![owner.reference()] } else { view.owners.clone() },
                operations,
                ..view
            })
        };
        children.iter().map(view).collect()
    }

    fn load<'a>(&self, Change { live, desired, after }: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let editors = live.filter(|live| live.is(&CLUSTER)).map(|live| other_editors(live, world.cx.snapshot));
        let children = children(live, desired, after, world.cx)?;
        let turns = Turns::default();
        let sets = children.iter().map(|child| child.load(&turns, world)).collect::<Result<_>>()?;
        Ok(Box::new(Components {
            owner: desired,
            children,
            sets,
            editors: editors.unwrap_or_default(),
            has_deleted: false,
        }))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let notes = [
            "The fields are those of the set's pod template. serviceVersion sets its images; resources, env, labels, \
             annotations and schedulingPolicy go to the fields of the same name.",
            "A Cluster without a serviceVersion is upgraded to the latest one.",
        ];
        rules::explain(self.0, &notes, overrides)
    }

    fn edit(&self, owner: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::edit_owner(owner, part, &as_they_are(owner, cx)?, edit, draft, cx)
    }

    fn operate(
        &self,
        owner: &Object,
        part: Option<&str>,
        what: &Operation,
        draft: &mut Draft,
        cx: Context,
    ) -> Result<()> {
        operate::operate(owner, part, &as_they_are(owner, cx)?, what, draft, cx)
    }

    /// A manifest drops what the controller wrote into the spec. Where that would only come back, it stays.
    fn complete(&self, live: &Object, draft: &mut Draft, cx: Context) -> Result<()> {
        let drafted = Object::from_value(draft.current(live))?;
        let parts = parts::of(Some(live), &drafted, cx.snapshot, cx).unwrap_or_default();
        for place in edit::places(live, drafted.value(), None, [])? {
            let own = parts.iter().find(|part| part.role == place.name() && part.failure.is_none());
            let Some(wanted) = own.and_then(|part| part.wanted.as_ref()) else { continue };
            let (had, fields) = (place.fields(live.value()), place.edit(draft)?);
            let mut kept = vec!["ordinals", "resources"];
            kept.retain(|field| diff::same(&had[field], &fields[field]));
            kept.extend(
                (had["flatInstanceOrdinal"] == false && fields["flatInstanceOrdinal"].is_null())
                    .then_some("flatInstanceOrdinal"),
            );
            if had["componentDef"] == wanted["compDef"] && had["serviceVersion"] == wanted["serviceVersion"] {
                kept.extend(["componentDef", "serviceVersion"]);
            }
            kept.extend(diff::same(&users_own(had)["configs"], &fields["configs"]).then_some("configs"));
            kept.into_iter()
                .filter(|field| !had[field].is_null())
                .for_each(|field| set(fields, &[field], had[field].clone()));
        }
        let topology = &live.value()["spec"]["topology"];
        let is_default = catalog::topology(&drafted.value()["spec"], cx.snapshot)
            .is_ok_and(|it| it.is_none_or(|it| it["name"] == *topology));
        if drafted.value()["spec"]["topology"].is_null() && topology.is_string() && is_default {
            set(draft.edit(live), &["spec", "topology"], topology.clone());
        }
        Ok(())
    }

    /// A Cluster overwrites all of its Component's spec, at a time that cannot be told.
    fn reverted_fields(&self, live: &Object, desired: &Object, _: Context) -> Vec<FieldPath> {
        let is_owned = live.controller().is_some_and(|owner| owner.is(&CLUSTER));
        if is_owned { changed_fields(live, desired).collect() } else { Vec::new() }
    }

    /// It resolves a prefix, a pattern or a topology, and writes the result into the spec.
    fn completes(&self, owner: &Object, change: &FieldChange) -> bool {
        let (from, to) = (text(&change.from), text(&change.to));
        let has_topology = !text(&owner.value()["spec"]["clusterDef"]).is_empty();
        let is_resolved = !to.is_empty() && (to.starts_with(from) || from.contains(['^', '$', '*', '\\', '[', '+']));
        match change.path.last() {
            "componentDef" | "compDef" | "shardingDef" => is_resolved || has_topology,
            "serviceVersion" | "topology" => is_resolved,
            _ if change.path.contains("configs") => true,
            _ => {
                has_topology
                    && change.from.is_null()
                    && ["spec.componentSpecs[*]", "spec.shardings[*]"].iter().any(|it| change.path.matches(it))
            }
        }
    }

    fn hold(&self, owner: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        let parts = parts::of(cx.snapshot.find(&owner.reference()), owner, cx.snapshot, cx)?;
        let places = edit::places(owner, draft.current(owner), part, &parts).unwrap_or_default();
        places.iter().try_for_each(|place| edit::hold(place, what, draft))
    }

    fn history(&self, owner: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        let children = as_they_are(owner, cx)?;
        let mut places = edit::places(owner, owner.value(), part, children.iter().map(|it| &it.part))?;
        predecessor::find(&mut places, &children, cx)?;
        places.iter().map(history::history).collect()
    }

    fn check_restart(&self, owner: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        let chosen =
            as_they_are(owner, cx)?.into_iter().filter(|child| part.is_none_or(|part| child.part.role == part));
        Ok(chosen.map(|child| Rc::new(child.members(cx)?).check_restart(cx)).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The definitions that an owner and its requests lead to, and what says how a change alters their configs.
fn definition_queries(owner: &Object, cx: Context) -> Vec<Query> {
    let (spec, mut changed) = (&owner.value()["spec"], owner.to_value());
    let stored = cx.snapshot.find(&owner.reference()).unwrap_or(owner);
    let parts = parts::of(Some(stored), stored, cx.snapshot, cx).unwrap_or_default();
    let due: Vec<_> = OpsRequest::all(owner, cx.snapshot).into_iter().filter(|it| it.is_due()).collect();
    due.iter().for_each(|request| _ = request.apply(&mut changed, &parts));
    let changed = Object::from_value(&changed).unwrap_or_else(|_| owner.clone());
    let patterns = [stored, owner, &changed].map(|each| parts::definitions(each, cx.snapshot));
    let running = parts.iter().filter_map(|part| part.component.as_ref()?.value()["spec"]["compDef"].as_str());
    let running: Vec<_> = running.collect();
    let is_resolved =
        |pattern: &str| running.contains(&pattern) || (stored.is_observed() && patterns[0].contains(pattern));
    let all = patterns.iter().flatten().map(String::as_str).chain(running.iter().copied());
    let mut queries: Vec<_> = all.flat_map(|it| Catalog::queries(it, is_resolved(it), cx.snapshot)).collect();
    let topologies = spec["clusterDef"].as_str().filter(|name| !name.is_empty());
    queries.extend(topologies.map(|name| Query::named(api::TOPOLOGIES, "", name).optional()));
    if items(&spec["shardings"]).iter().any(|it| topologies.is_some() || it["shardingDef"].is_string()) {
        queries.push(Query::everywhere(api::SHARDING, Selector::default()).optional());
    }
    for part in parts::of(Some(stored), &changed, cx.snapshot, cx).unwrap_or_default() {
        let Some((before, wanted)) = part.before.as_ref().zip(part.wanted.as_ref()) else { continue };
        let inputs = ["resources", "replicas", "tlsConfig", "volumeClaimTemplates", "serviceVersion", "compDef"];
        let is_reconfigured = due.iter().any(|request| request.asks("Reconfiguring", &part).next().is_some());
        let may_respell = part.set.as_ref().is_some_and(|set| spelt_out_reloader(set.value()).is_some());
        if is_reconfigured || may_respell || inputs.iter().any(|field| !diff::same(&before[field], &wanted[field])) {
            for catalog in [before, wanted].map(|spec| Catalog::of(text(&spec["compDef"]), cx.snapshot)) {
                queries.extend(Configs::queries(&catalog, owner.namespace(), &part.name, is_reconfigured));
            }
        }
    }
    queries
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

/// The OpsRequests and the Rollout that are editing the Cluster too.
fn other_editors(cluster: &Object, snapshot: &Snapshot) -> Vec<Notice> {
    let is_running = |request: &OpsRequest| !request.has_ended() && !request.touches_no_pod() && request.is_stored();
    let running = OpsRequest::all(cluster, snapshot).into_iter().filter(is_running).map(|OpsRequest(request)| {
        let message = format!("{request} is still editing {cluster}; cancelling it would overwrite later changes");
        Notice::new(Reason::OpsRequestRunning, message).with_hint("wait until it has ended")
    });
    let rollout = cluster.label(label::ROLLOUT).map(|name| {
        Notice::new(Reason::RolloutRunning, format!("rollout/{name} is editing {cluster} too"))
            .with_hint("wait until it has ended")
    });
    running.chain(rollout).collect()
}
