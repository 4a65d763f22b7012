//! The Cluster and the Component. A Component is a Cluster with one part, so one controller serves both.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{self, CLUSTER, COMPONENT, INSTANCE, OPS_REQUEST, SET, TOOL_CONTAINERS, annotation, label};
use super::derive::{self, Catalog, Derivation, first_unmodelled};
use super::members::Members;
use super::operator::Operator;
use super::parts::{self, Part, unmodelled};
use super::rules::{self, is_spelling};
use super::set::InstanceSet;
use super::{edit, history, schema};
use crate::model::value::{count, items, remove, set, text};
use crate::model::{
    Action, CLAIM, Draft, Edit, Explanation, Fate, FieldChange, FieldPath, History, Kind, Notice, Object, Overrides,
    POD, Query, Reason, Result, Selector, SetView, Snapshot, Step, Volume, diff,
};
use crate::sim::hold::Holding;
use crate::sim::{
    Change, Context, Deletion, End, Id, Influence, Layout, Loaded, Reconciler, SetForecast, Tier, Workload, World,
    unobserved,
};

pub struct Owner(pub &'static Kind);

/// The child of every part.
fn children(live: Option<&Object>, owner: &Object, after: &Snapshot, cx: Context) -> Result<Vec<DesiredChild>> {
    let parts = parts::of(live, owner, cx)?;
    let operator = Operator::detect(owner, parts.iter().find_map(|part| part.set.as_ref()), cx)?;
    let child = |part| {
        let sibling = parts.iter().find(|other| other.set.is_some() && parts::Part::is_like(other, part));
        DesiredChild::of(part, sibling, owner, &operator, after)
    };
    parts.iter().map(child).collect()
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
        let places = edit::places(self.owner, self.owner.value(), Some(&child.part.role), &self.children[at..=at]);
        for place in places.unwrap_or_default() {
            edit::name_pause(&place, forecast)?;
            history::advise_rescue(&place, forecast);
        }
        Ok(())
    }
}

impl Workload for Owner {
    fn influence_of(&self, other: &Object) -> Option<Influence> {
        let is_definition = other.is(&api::DEFINITION) || other.is(&api::VERSION);
        let is_operation = other.is(&api::OPS_REQUEST) && *self.layout().kind == api::CLUSTER;
        let target = other.value()["spec"]["clusterName"].as_str().map(str::to_owned);
        (is_definition || is_operation).then_some(Influence { target, is_modelled: false })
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
            true => Layout::new(self.0, Tier::Owner, |_| schema::CLUSTER, schema::fill_cluster),
            false => Layout::new(self.0, Tier::Owner, |_| schema::COMPONENT, schema::fill_component),
        }
    }

    fn queries(&self, owner: &Object, cx: Context) -> Vec<Query> {
        let (namespace, spec) = (owner.namespace(), &owner.value()["spec"]);
        let shardings = items(&spec["shardings"]).iter();
        let entries = shardings.flat_map(|it| items(&it["shardTemplates"]).iter().chain([&it["template"]]));
        let entries: Vec<_> = entries.chain(items(&spec["componentSpecs"])).chain([spec]).collect();
        let definitions = entries.iter().flat_map(|entry| [&entry["componentDef"], &entry["compDef"]]);
        let mut queries: Vec<_> = definitions.flat_map(|name| derive::Catalog::queries(text(name))).collect();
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
        queries
            .push(Query::labelled(OPS_REQUEST, namespace, Selector::of([(label::CLUSTER, owner.name())])).optional());
        queries
    }

    fn view(&self, _: &Object, owner: &Object, cx: Context) -> Result<Vec<SetView>> {
        let view = |child: &DesiredChild| {
            let view = Rc::new(child.members(cx)?).view(cx)?;
            Ok(SetView {
                role: Some(child.part.role.clone()),
                desired: if child.part.wanted.is_some() { view.desired } else { 0 },
                lag: lag(owner, &child.part).or(view.lag.clone()),
                owners: if view.owners.is_empty() { vec![owner.reference()] } else { view.owners.clone() },
                ..view
            })
        };
        as_they_are(owner, cx)?.iter().map(view).collect()
    }

    fn load<'a>(&self, Change { live, desired, after }: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let editors = live.filter(|live| live.is(&CLUSTER)).map(|live| other_editors(live, world.cx.snapshot));
        let children = children(live, desired, after, world.cx)?;
        let sets = children.iter().map(|child| child.load(world)).collect::<Result<_>>()?;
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

    fn hold(&self, owner: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        let children = as_they_are(owner, cx)?;
        let places = edit::places(owner, draft.current(owner), part, &children).unwrap_or_default();
        places.iter().try_for_each(|place| edit::hold(place, what, draft))
    }

    fn history(&self, owner: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        edit::places(owner, owner.value(), part, &as_they_are(owner, cx)?)?.iter().map(history::history).collect()
    }

    fn check_restart(&self, owner: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        let chosen =
            as_they_are(owner, cx)?.into_iter().filter(|child| part.is_none_or(|part| child.part.role == part));
        Ok(chosen.map(|child| Rc::new(child.members(cx)?).check_restart(cx)).collect::<Result<Vec<_>>>()?.concat())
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

/// The highest level that the newest spec has not reached. The set's own controller is not looked at.
pub fn lag(owner: &Object, part: &Part) -> Option<Notice> {
    if owner.is_manifest() {
        return None;
    }
    let waiting = |message: String| Some(Notice::new(Reason::NotArrived, message));
    if let Some(unobserved) = unobserved(owner) {
        return Some(with_complaint(unobserved, owner));
    }
    if part.wanted.is_none() {
        return waiting(format!("component/{} is yet to be deleted", part.name));
    }
    let Some(component) = &part.component else {
        return waiting(format!("component/{} does not exist yet", part.name));
    };
    if owner.is(&CLUSTER) && !api::has_generation_of(component, owner) {
        return waiting(format!("generation {} of {owner} has not reached {component}", owner.meta().generation));
    }
    // A stopped Component hands nothing down, so its set's stamp may stay behind.
    let is_stopped = |set: &Object| set.value()["spec"]["stop"] == true || set.value()["spec"]["replicas"] == 0;
    let has_arrived = |set: &Object| {
        api::has_generation_of(set, component) || (component.value()["spec"]["stop"] == true && is_stopped(set))
    };
    match &part.set {
        Some(set) if has_arrived(set) => None,
        _ => {
            let message = format!("generation {} of {component} has not reached its set", component.meta().generation);
            waiting(message).map(|notice| with_complaint(notice, component))
        }
    }
}

/// A failed check has no generation, so it may be an earlier spec's. It is quoted and decides nothing.
fn with_complaint(notice: Notice, owner: &Object) -> Notice {
    let is_failed =
        |condition: &&Value| condition["reason"] == "PreCheckFailed" || condition["reason"] == "ApplyResourcesFailed";
    match items(&owner.value()["status"]["conditions"]).iter().find(is_failed) {
        Some(failed) => {
            Notice { message: format!("{}; it reports: {}", notice.message, text(&failed["message"])), ..notice }
        }
        None => notice,
    }
}

/// The OpsRequests and the Rollout that are editing the Cluster too.
fn other_editors(cluster: &Object, snapshot: &Snapshot) -> Vec<Notice> {
    let is_running = |request: &&Object| {
        let request = request.value();
        request["spec"]["clusterName"] == cluster.name()
            && !matches!(text(&request["status"]["phase"]), "Succeed" | "Failed" | "Cancelled" | "Aborted")
    };
    let running = snapshot.list(&OPS_REQUEST, cluster.namespace()).filter(is_running).map(|request| {
        let message = format!("{request} is still editing {cluster}; cancelling it would overwrite later changes");
        Notice::new(Reason::OpsRequestRunning, message).with_hint("wait until it has ended")
    });
    let rollout = cluster.label(label::ROLLOUT).map(|name| {
        Notice::new(Reason::RolloutRunning, format!("rollout/{name} is editing {cluster} too"))
            .with_hint("wait until it has ended")
    });
    running.chain(rollout).collect()
}

pub struct DesiredChild {
    pub part: Part,
    /// The set as it is, or as a manifest stands for it.
    pub live: Option<Object>,
    /// The set as it will be. For a part that goes, the live one.
    pub desired: Object,
    pub operator: Operator,
    /// Whether a stopped set is started.
    is_starting: bool,
    /// For a part that is stopped or being started, the set that runs its wanted spec.
    started: Option<Object>,
    failure: Option<End>,
    assumption: Option<Notice>,
    warnings: Vec<Notice>,
}

impl DesiredChild {
    /// `sibling` is another shard, to make a new one after. `after` has the writes that went straight to a set.
    pub fn of(
        part: &Part,
        sibling: Option<&Part>,
        owner: &Object,
        operator: &Operator,
        after: &Snapshot,
    ) -> Result<Self> {
        let model = if part.set.is_some() { part } else { sibling.unwrap_or(part) };
        let basis = model.basis();
        let catalog = Catalog::of(text(&basis["compDef"]), after);
        let start = match model.set.as_ref().map(|set| after.find(&set.reference()).unwrap_or(set)) {
            Some(set) if part.set.is_some() => set.to_value(),
            Some(set) => blank(&part.name, owner, set.value()["spec"].clone()),
            None => first_set(blank(&part.name, owner, defined_spec(&catalog, &part.role)), basis, &catalog, operator),
        };
        let live = if part.is_assumed { Some(Object::from_value(&start)?) } else { part.set.clone() };
        let was_stopped = basis["stop"] == true;
        let is_starting = was_stopped && part.wanted.as_ref().is_some_and(|wanted| wanted["stop"] != true);
        let race = Some(&start).filter(|_| is_starting).and_then(|set| shrinking_start(set, part));
        let started = part.wanted.as_ref().filter(|wanted| was_stopped || wanted["stop"] == true).map(|wanted| {
            let (mut running, mut derivation) =
                (wanted.clone(), Derivation::new(start.clone(), basis, &catalog, operator));
            remove(&mut running, &["stop"]);
            derivation.run(&running, true);
            Object::from_value(&derivation.set)
        });
        let mut derivation = Derivation::new(start, basis, &catalog, operator);
        if let Some(wanted) = &part.wanted {
            derivation.run(wanted, was_stopped || model.is_behind());
        }
        let field = part
            .before
            .as_ref()
            .zip(part.wanted.as_ref())
            .and_then(|(before, wanted)| first_unmodelled(before, wanted));
        let doubt = part.doubt.clone().or(field.as_deref().map(unmodelled)).or(race);
        Ok(Self {
            part: part.clone(),
            live,
            desired: Object::from_value(&derivation.set)?,
            operator: operator.clone(),
            is_starting,
            started: started.transpose()?,
            failure: derivation.failure.or(doubt.map(End::Unknown)),
            assumption: (model.set.is_none() && catalog.definition.is_none()).then(|| unread_definition(&catalog)),
            warnings: derivation.warnings,
        })
    }

    pub fn members(&self, cx: Context) -> Result<Members<'_>> {
        self.members_of(self.live.as_ref(), &self.desired, cx)
    }

    fn members_of<'a>(&self, live: Option<&'a Object>, desired: &'a Object, cx: Context) -> Result<Members<'a>> {
        let mut members = Members::read(live, desired, &self.operator, cx)?;
        if self.is_starting {
            members.start_before_update();
        }
        Ok(members)
    }

    pub fn load(&self, world: &mut World) -> Result<Id> {
        let change = world.change(self.live.as_ref(), &self.desired);
        let members = self.members_of(change.live, change.desired, world.cx)?;
        let refusal = self.failure.clone().filter(|failure| matches!(failure, End::Rejected(_)));
        let id = world.load_with(change.live, |world| super::set::load(members, true, refusal, world))?;
        if self.failure.is_some() {
            world.doubt(id, |_| true);
        } else if self.assumption.is_some() {
            world.doubt(id, |action| action != Action::Create);
        }
        Ok(id)
    }

    /// Tells the set's forecast in the owner's terms.
    pub fn conclude(&self, forecast: &mut SetForecast, steps: &[&Step], cx: Context) -> Result<()> {
        self.add_losses_at_start(forecast, cx)?;
        self.describe_changes(forecast);
        (forecast.role, forecast.is_unnamed) = (Some(self.part.role.clone()), self.part.is_unnamed);
        self.failure.iter().for_each(|failure| forecast.end = failure.clone());
        forecast.assumptions.extend(self.assumption.clone());
        forecast.warnings.extend(self.warnings.iter().cloned());
        self.operator.state_assumptions(forecast, steps);
        Ok(())
    }

    /// A start brings back the members that ran before the stop, and then removes those that are no longer wanted.
    fn add_losses_at_start(&self, forecast: &mut SetForecast, cx: Context) -> Result<()> {
        let Some(started) = &self.started else { return Ok(()) };
        let spec = &started.value()["spec"];
        let (is_old, is_parallel) = (!self.operator.traits.has_stop, spec["podManagementPolicy"] == "Parallel");
        if !(is_old || is_parallel) || spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Retain" {
            return Ok(());
        }
        let name = started.name();
        let members = Members::read(None, started, &self.operator, cx)?;
        let wanted: HashSet<_> = members.slots.iter().map(|slot| slot.name.as_str()).collect();
        let is_surplus = |claim: &&Object| {
            api::is_set_member(claim, name) && claim.label(label::POD_NAME).is_some_and(|pod| !wanted.contains(pod))
        };
        let claims = cx.snapshot.list(&CLAIM, started.namespace()).filter(is_surplus);
        let mut surplus: Vec<_> = claims.map(|claim| claim.name().to_owned()).collect();
        if self.part.is_assumed {
            let had =
                (0..count(&self.part.basis()["replicas"]).unwrap_or(0)).map(|ordinal| format!("{name}-{ordinal}"));
            let gone: Vec<_> = had.filter(|member| !wanted.contains(member.as_str())).collect();
            let claims = gone.iter().flat_map(|member| members.resolved.desired_template("").claims(name, member));
            surplus.extend(claims.map(|claim| claim.name));
        }
        if !(surplus.is_empty() || is_old && is_parallel) {
            let message =
                "a surplus member loses its volumes if it starts before the new count arrives, as all are taken to";
            forecast.assumptions.push(Notice::new(Reason::StartAndScaleIn, message));
        }
        forecast.volumes.retain(|volume| !surplus.contains(&volume.name));
        let deferred = !self.is_starting;
        forecast
            .volumes
            .extend(surplus.into_iter().map(|name| Volume { deferred, ..Volume::new(name, Fate::Deleted) }));
        Ok(())
    }

    fn list_path(&self) -> &'static str {
        if self.part.shard_template.is_some() { "spec.shardings" } else { "spec.componentSpecs" }
    }

    /// Replaces the set's changes with the owner's, which the user knows. Images have no field there, so they stay.
    fn describe_changes(&self, forecast: &mut SetForecast) {
        let name = |spec: &Option<Value>| json!(spec.as_ref().map(|_| &self.part.name));
        let (Some(before), Some(wanted)) = (&self.part.before, &self.part.wanted) else {
            let (from, to) = (name(&self.part.before), name(&self.part.wanted));
            forecast.changes = Vec::from_iter((from != to).then(|| FieldChange {
                path: self.list_path().into(),
                from,
                to,
                effect: None,
            }));
            return;
        };
        let mut changes = diff::changes("", before, wanted);
        changes.retain(|change| !is_spelling(change) && !is_filled_in(change));
        let mut ignored = Vec::new();
        for change in &mut changes {
            let tail = change.path.below("schedulingPolicy").unwrap_or_else(|| change.path.clone());
            let landed = forecast.changes.iter().find(|landed| landed.path.segments().ends_with(tail.segments()));
            change.effect = landed.and_then(|landed| landed.effect);
            let is_dropped = (wanted["stop"] == true && !change.path.matches("stop"))
                || (landed.is_none() && is_droppable(&change.path));
            if is_dropped || landed.is_some_and(|landed| forecast.ignored.contains(&landed.path)) {
                ignored.push(change.path.clone());
            }
        }
        changes.extend(forecast.changes.drain(..).filter(|change| change.path.ends_with("image")));
        (forecast.changes, forecast.ignored) = (changes, ignored);
    }
}

/// The Cluster's controller writes the full name of a definition back into the spec.
fn is_filled_in(change: &FieldChange) -> bool {
    change.path.ends_with("compDef") && text(&change.from).starts_with(text(&change.to).trim_start_matches('^'))
}

fn is_droppable(path: &FieldPath) -> bool {
    path.is_within("annotations") || path.ends_with("maxUnavailable")
}

/// A Parallel set starts all its old members at once, and only then learns that some are to go with their volumes.
fn shrinking_start(set: &Value, part: &Part) -> Option<Notice> {
    let (had, wanted) =
        (count(&set["spec"]["replicas"]).max(count(&part.basis()["replicas"])), &part.wanted.as_ref()?["replicas"]);
    let message = "a start together with a scale-in may or may not delete the volumes of the surplus instances";
    (set["spec"]["podManagementPolicy"] == "Parallel" && had > count(wanted))
        .then(|| Notice::new(Reason::StartAndScaleIn, message).with_hint("start it first, then scale it"))
}

/// Fills a set that has only the definition's fields. A stopped one has run before.
fn first_set(set: Value, spec: &Value, catalog: &Catalog, operator: &Operator) -> Value {
    let mut running = spec.clone();
    remove(&mut running, &["stop"]);
    let mut started = Derivation::new(set, &Value::Null, catalog, operator);
    started.run(&running, true);
    let mut last = Derivation::new(started.set, &running, catalog, operator);
    last.run(spec, false);
    last.set
}

/// A set that is in no cluster yet.
fn blank(name: &str, owner: &Object, spec: Value) -> Value {
    let api_version = SET.api_version("v1");
    let metadata =
        json!({"name": name, "namespace": owner.namespace(), "annotations": {annotation::API_VERSION: api_version}});
    json!({"apiVersion": api_version, "kind": SET.name, "metadata": metadata, "spec": spec})
}

/// The part of a set's spec that comes from the definition.
fn defined_spec(catalog: &Catalog, role: &str) -> Value {
    let Some(definition) = catalog.definition else {
        return json!({"template": {"spec": {"containers": [{"name": role}]}}});
    };
    let mut spec = json!({
        "template": {"metadata": {"labels": {label::COMPONENT: role}}, "spec": definition["runtime"]},
        "memberUpdateStrategy": definition["updateStrategy"],
    });
    for field in ["roles", "minReadySeconds", "podManagementPolicy", "podUpdatePolicy", "podUpgradePolicy"] {
        set(&mut spec, &[field], definition[field].clone());
    }
    spec
}

fn unread_definition(catalog: &Catalog) -> Notice {
    let message = format!(
        "componentdefinition/{} was not read, so it is taken to have no roles and the default policies",
        catalog.name
    );
    Notice::new(Reason::DefinitionAssumed, message)
}
