//! The set of one part of a Cluster: as it is, and as the Cluster's spec and its requests are to make it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{self, DEFINITION, SET, annotation, label};
use super::catalog::{self, Catalog};
use super::derive::{Derivation, first_unmodelled, users_own};
use super::members::Members;
use super::operator::Operator;
use super::ops_request::OpsRequest;
use super::parameters::{ConfigChange, Configs};
use super::parts::{Part, unmodelled};
use super::rounds::{Round, Rounds, Turn, Turns, members_between};
use super::rules::is_spelling;
use super::upgrade::defined_fields;
use crate::model::value::{count, items, named, remove, set, text};
use crate::model::{
    Action, CLAIM, Fate, FieldChange, FieldPath, Notice, Object, Parameter, Quantity, Reason, Result, Snapshot, Step,
    Volume, diff, name_some,
};
use crate::sim::{Context, End, Id, SetForecast, World};

pub struct DesiredChild {
    pub part: Part,
    /// The set as it is, or as a manifest stands for it.
    pub live: Option<Object>,
    /// The set as it will first be. For a part that goes, the live one.
    pub desired: Object,
    /// The specs that it gets after that, each with its turn and whether it is certain to come by itself.
    later: Vec<(Object, Turn, bool)>,
    /// The Component spec that it ends with.
    last: Option<Rc<Value>>,
    parameters: Vec<Parameter>,
    switchovers: Vec<FieldChange>,
    pub operator: Operator,
    /// Whether a stopped set is started.
    is_starting: bool,
    /// For a part that is stopped or being started, the set that runs its wanted spec.
    started: Option<Object>,
    failure: Option<End>,
    /// Whether its definition was needed and not read.
    is_guessed: bool,
    pub assumptions: Vec<Notice>,
    pub warnings: Vec<Notice>,
}

impl DesiredChild {
    /// `sibling` is another shard, to make a new one after. `after` has the writes that went straight to a set.
    pub fn of(
        part: &Part,
        sibling: Option<&Part>,
        owner: &Object,
        operator: &Operator,
        [snapshot, after]: [&Snapshot; 2],
    ) -> Result<Self> {
        let model = if part.set.is_some() { part } else { sibling.unwrap_or(part) };
        let basis = model.basis();
        let catalog = Catalog::of(text(&basis["compDef"]), after);
        let start = match model.set.as_ref().map(|set| after.find(&set.reference()).unwrap_or(set)) {
            Some(set) if part.set.is_some() => set.to_value(),
            Some(set) => blank(&part.name, owner, set.value()["spec"].clone()),
            None => first_set(
                blank(&part.name, owner, defined_spec(&catalog, &part.role, operator)),
                basis,
                operator,
                after,
            ),
        };
        let live = if part.is_assumed { Some(Object::from_value(&start)?) } else { part.set.clone() };
        let was_stopped = basis["stop"] == true;
        let is_starting = was_stopped && part.wanted.as_ref().is_some_and(|wanted| wanted["stop"] != true);
        let race = Some(&start).filter(|_| is_starting).and_then(|set| shrinking_start(set, part));
        let started = part.wanted.as_ref().filter(|wanted| was_stopped || wanted["stop"] == true).map(|wanted| {
            let mut running = Value::clone(wanted);
            remove(&mut running, &["stop"]);
            Object::from_value(&Derivation::of(start.clone(), [basis, &running], true, operator, after).set)
        });
        let is_guessed = model.set.is_none() && catalog.definition.is_none();
        let mut child = Self {
            part: part.clone(),
            live,
            desired: Object::keeping(start)?,
            later: Vec::new(),
            last: part.wanted.clone(),
            parameters: Vec::new(),
            switchovers: Vec::new(),
            operator: operator.clone(),
            is_starting,
            started: started.transpose()?,
            failure: None,
            is_guessed,
            assumptions: Vec::from_iter(is_guessed.then(|| unread_definition(&catalog))),
            warnings: Vec::new(),
        };
        child.derive(basis, part, was_stopped || model.is_behind(), 0, after)?;
        race.into_iter().for_each(|race| child.fail(End::Unknown(race)));
        let definitions =
            [snapshot, after].map(|side| side.get(&DEFINITION, "", &catalog.name).map(|it| &it.value()["spec"]));
        if matches!(definitions, [Some(old), Some(new)] if !diff::same(old, new)) && child.live.is_some() {
            child.fail(End::Unknown(unmodelled(&format!("componentdefinition/{} itself", catalog.name))));
        }
        Ok(child)
    }

    /// Whether the owner's spec asks anything new of it.
    pub fn has_news(&self) -> bool {
        self.part.before.as_ref().zip(self.part.wanted.as_ref()).is_none_or(|(before, wanted)| is_news(before, wanted))
    }

    /// A refusal outranks a doubt.
    pub fn fail(&mut self, failure: End) {
        if self.failure.is_none() || matches!((&self.failure, &failure), (Some(End::Unknown(_)), End::Rejected(_))) {
            self.failure = Some(failure);
        }
    }

    /// Goes on to the spec that `part` has once the request with this number has made its change.
    pub fn go_on(&mut self, part: &Part, number: usize, after: &Snapshot) -> Result<()> {
        let Some(basis) = std::mem::replace(&mut self.last, part.wanted.clone()) else { return Ok(()) };
        let part = Part { before: Some(basis.clone()), ..part.clone() };
        self.derive(&basis, &part, basis["stop"] == true, number, after)
    }

    fn derive(&mut self, basis: &Value, part: &Part, is_behind: bool, number: usize, after: &Snapshot) -> Result<()> {
        let Some(wanted) = &part.wanted else { return Ok(()) };
        let (newest, operator) = (self.newest().clone(), self.operator.clone());
        let start = newest.value();
        let Derivation { set: mut next, failure, warnings, earlier, catalog, .. } =
            Derivation::of(start.clone(), [basis, wanted], is_behind, &operator, after);
        let doubt = part.before.as_ref().and_then(|before| first_unmodelled(before, wanted));
        let failures = [part.failure.clone(), failure, doubt.map(|field| End::Unknown(unmodelled(&field)))];
        failures.into_iter().flatten().for_each(|failure| self.fail(failure));
        self.warnings.extend(warnings.into_iter().chain(part.warning.clone()));
        let is_asked =
            |before: &Value| ["serviceVersion", "instances"].iter().any(|field| before[field] != wanted[field]);
        if part.before.as_deref().is_some_and(is_asked) {
            // The volumes have the version that the set last got, which a refused one has not replaced.
            let mut ran = basis.clone();
            if let Some(version) = start["metadata"]["annotations"].get(label::SERVICE_VERSION) {
                set(&mut ran, &["serviceVersion"], version.clone());
            }
            self.warnings.extend(version_changes(&part.role, &ran, wanted, after));
        }

        let namespace = self.desired.namespace().to_owned();
        let configs = Configs { part, namespace: &namespace, catalog: &catalog, operator: &operator };
        let runs = self.live.is_some() && wanted["stop"] != true && basis["stop"] != true;
        let changes =
            if runs { configs.render_again(basis, wanted, &earlier, &mut self.assumptions) } else { Vec::new() };
        if runs && is_news(basis, wanted) {
            self.warnings.extend(configs.respell_reloader(&mut next, basis, wanted));
        }
        // What comes late races with the work that the Component's own write has begun.
        let is_busy = ["template", "replicas"].iter().any(|field| next["spec"][field] != start["spec"][field]);
        let (late, prompt): (Vec<_>, Vec<_>) = changes.iter().partition(|it| (it.is_late && is_busy) || !it.is_certain);
        prompt.iter().for_each(|change| change.hand_down(&mut next, &stamp(number), &operator));
        self.push(&next, (number, part.turn, false), true)?;
        let restarting: Vec<_> = late.into_iter().filter(|change| change.restarts).collect();
        if !restarting.is_empty() {
            restarting.iter().for_each(|change| change.hand_down(&mut next, &stamp(number), &operator));
            self.push(&next, (number, part.turn, true), false)?;
            self.warnings.push(second_round(&part.role, &restarting));
        }
        self.parameters.extend(changes.into_iter().flat_map(|change| change.parameters));
        Ok(())
    }

    /// Takes what a request does beside its change to the Cluster's spec.
    pub fn carry_out(&mut self, request: OpsRequest, number: usize, after: &Snapshot, cx: Context) -> Result<()> {
        let (part, operator, Some(spec)) = (self.part.clone(), self.operator.clone(), self.last.clone()) else {
            return Ok(());
        };
        let (catalog, namespace) = (Catalog::of(text(&spec["compDef"]), after), self.desired.namespace().to_owned());
        let configs = Configs { part: &part, namespace: &namespace, catalog: &catalog, operator: &operator };
        for asked in request.asks("Reconfiguring", &part) {
            match configs.reconfigure(items(&asked["parameters"]), &spec, &mut self.warnings) {
                Ok(changes) => {
                    let mut set = self.newest().to_value();
                    changes.iter().for_each(|change| change.hand_down(&mut set, &stamp(number), &operator));
                    self.push(&set, (number, part.turn, false), true)?;
                    self.warnings.extend(changes.iter().filter_map(ConfigChange::needless_restart));
                    self.parameters.extend(changes.into_iter().flat_map(|change| change.parameters));
                }
                Err(failure) => self.fail(failure),
            }
        }
        for claim in request.asks("VolumeExpansion", &part).flat_map(|asked| items(&asked["volumeClaimTemplates"])) {
            if let Some(size) = self
                .size_of(text(&claim["name"]), cx)
                .filter(|it| Quantity::from_value(it) > Quantity::from_value(&claim["storage"]))
            {
                self.fail(request.refused(&format!(
                    "the volume {} cannot shrink from {}",
                    text(&claim["name"]),
                    text(&size)
                )));
            }
        }
        let is_shard = part.shard_template.is_some();
        for asked in
            request.asks("Switchover", &part).filter(|it| !is_shard || part.has_member(text(&it["instanceName"])))
        {
            let switchover = switchover(&self.members(cx)?, asked, self.is_guessed);
            match switchover {
                Ok(change) => self.switchovers.extend(change),
                Err(why) => self.fail(request.refused(&why)),
            }
        }
        Ok(())
    }

    /// The capacity of a claim template's claims, or else what it asks for.
    fn size_of(&self, template: &str, cx: Context) -> Option<Value> {
        let is_own = |claim: &&Object| claim.name().starts_with(&format!("{template}-{}-", self.part.name));
        let claims = cx.snapshot.list(&CLAIM, self.desired.namespace()).filter(is_own);
        let capacity = claims
            .filter_map(|claim| claim.value()["status"]["capacity"].get("storage"))
            .max_by_key(|it| Quantity::from_value(it));
        let asked = || {
            named(&self.part.before.as_ref()?["volumeClaimTemplates"], template)?
                .pointer("/spec/resources/requests/storage")
        };
        capacity.or_else(asked).cloned()
    }

    fn newest(&self) -> &Object {
        self.later.last().map_or(&self.desired, |(set, ..)| set)
    }

    /// What the first request adds to an unchanged Cluster is part of the first round.
    fn push(&mut self, set: &Value, turn: Turn, is_certain: bool) -> Result<()> {
        if turn.0 == 0 && !turn.2 && self.later.is_empty() {
            self.desired = Object::from_value(set)?;
        } else if set != self.newest().value() {
            self.later.push((Object::from_value(set)?, turn, is_certain));
        }
        Ok(())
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

    pub fn load(&self, turns: &Turns, world: &mut World) -> Result<Id> {
        let change = world.change(self.live.as_ref(), &self.desired);
        let members = self.members_of(change.live, change.desired, world.cx)?;
        let refusal = self.failure.clone().filter(|failure| matches!(failure, End::Rejected(_)));
        let (mut later, mut last) = (Vec::new(), self.desired.clone());
        for (set, turn, is_certain) in self.later.iter().filter(|_| refusal.is_none()) {
            let sets = world.change(Some(&as_manifest(&last)?), &as_manifest(set)?);
            let members = members_between(sets, &members, world.cx)?;
            let changes = members.standing_forecast().changes;
            later.push(Round {
                rollout: super::set::rollout_of(members, true, &changes),
                turn: *turn,
                is_certain: *is_certain,
            });
            last = set.clone();
        }
        // A part that has its spec already waits for no other.
        let is_free = refusal.is_some()
            || (self.live.is_some() && self.part.wanted.as_ref().is_none_or(|it| !is_news(self.part.basis(), it)));
        let id = world.load_with(change.live, |world| {
            let rollout = super::set::load(members, true, refusal, world);
            let first = Round { rollout, turn: (0, self.part.turn, false), is_certain: true };
            Ok(Box::new(Rounds::new([first].into_iter().chain(later).collect(), is_free, turns)))
        })?;
        if self.failure.is_some() {
            world.doubt(id, |_| true);
        } else if self.is_guessed {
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
        if !matches!(forecast.end, End::Rejected(_)) {
            forecast.changes.extend(self.switchovers.iter().cloned());
            forecast.failovers += self.switchovers.len();
            forecast.changes.extend(self.parameters.iter().map(|parameter| parameter.change.clone()));
            forecast.parameters.clone_from(&self.parameters);
        }
        forecast.assumptions.extend(self.assumptions.iter().cloned());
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

    pub fn list_path(&self) -> &'static str {
        if self.part.shard_template.is_some() { "spec.shardings" } else { "spec.componentSpecs" }
    }

    /// Replaces the set's changes with the owner's, which the user knows. Images have no field there, so they stay.
    fn describe_changes(&self, forecast: &mut SetForecast) {
        let name = |spec: &Option<Rc<Value>>| json!(spec.as_ref().map(|_| &self.part.name));
        let (Some(before), Some(wanted)) = (&self.part.before, &self.last) else {
            let (from, to) = (name(&self.part.before), name(&self.last));
            forecast.changes =
                Vec::from_iter((from != to).then(|| FieldChange::new(self.list_path().into(), from, to, None)));
            return;
        };
        let mut changes = diff::changes("", &users_own(before), &users_own(wanted));
        changes.retain(|change| !is_spelling(change));
        let (mut ignored, mut by_tail) = (Vec::new(), HashMap::new());
        for landed in &forecast.changes {
            let path = landed.path.segments();
            for start in 0..=path.len() {
                by_tail.entry(&path[start..]).or_insert(landed);
            }
        }
        let unheeded: HashSet<_> = forecast.ignored.iter().collect();
        for change in &mut changes {
            let tail = change.path.below("schedulingPolicy").unwrap_or_else(|| change.path.clone());
            let landed = by_tail.get(tail.segments());
            change.effect = landed.and_then(|landed| landed.effect);
            let is_dropped = (wanted["stop"] == true && !change.path.matches("stop"))
                || (landed.is_none() && is_droppable(&change.path));
            if is_dropped || landed.is_some_and(|landed| unheeded.contains(&landed.path)) {
                ignored.push(change.path.clone());
            }
        }
        let is_agent = |change: &FieldChange| api::TOOL_CONTAINERS.contains(&change.path.parent().last());
        changes.extend(forecast.changes.drain(..).filter(|change| change.path.ends_with("image") && !is_agent(change)));
        (forecast.changes, forecast.ignored) = (changes, ignored);
    }
}

fn is_news(old: &Value, new: &Value) -> bool {
    diff::any("", &users_own(old), &users_own(new), |change| !is_spelling(&change))
}

fn as_manifest(set: &Object) -> Result<Object> {
    let mut value = set.to_value();
    remove(&mut value, &["metadata", "uid"]);
    Object::from_value(&value)
}

fn stamp(number: usize) -> String {
    format!("(new{})", "er".repeat(number))
}

/// Of the component, and of each instance template that has a version of its own.
fn version_changes(part: &str, old: &Value, new: &Value, snapshot: &Snapshot) -> Vec<Notice> {
    let own = |spec: &Value, name: &str| {
        let template = named(&spec["instances"], name).filter(|it| !text(&it["serviceVersion"]).is_empty());
        json!({"compDef": spec["compDef"], "serviceVersion": template.unwrap_or(spec)["serviceVersion"]})
    };
    let templates =
        items(&new["instances"]).iter().map(|it| text(&it["name"])).filter(|it| named(&old["instances"], it).is_some());
    let change = |name| catalog::version_change(part, &own(old, name), &own(new, name), snapshot);
    [""].into_iter().chain(templates).filter_map(change).collect()
}

fn second_round(part: &str, changes: &[&ConfigChange]) -> Notice {
    let parameters = changes.iter().flat_map(|change| &change.parameters).filter(|it| it.restarts());
    let what = match name_some(parameters.map(|parameter| &parameter.name)) {
        names if names.is_empty() => {
            format!("{} may come out otherwise", name_some(changes.iter().map(|it| &it.config)))
        }
        names => format!("{names} changes with it"),
    };
    let message = format!(
        "the config of {part} is rendered again and {what}, which takes a second round of restarts; \
         a pod that is replaced after the new config has arrived is spared its second"
    );
    Notice::new(Reason::ConfigRendered, message)
}

/// The move of the primary role, as a change. A switchover of another member moves nothing.
fn switchover(members: &Members, asked: &Value, is_guessed: bool) -> Result<Option<FieldChange>, String> {
    let (from, to, spec) =
        (text(&asked["instanceName"]), asked["candidateName"].as_str(), &members.resolved.spec.member);
    if !spec.has_switchover() && !is_guessed {
        return Err(format!("the definition of {} has no switchover action", members.set.name()));
    }
    let find =
        |name: &str| members.members().find(|it| it.name == name).ok_or(format!("there is no instance {name:?}"));
    let (giver, _) = (find(from)?, to.filter(|to| !to.is_empty()).map(find).transpose()?);
    let moves =
        giver.role.as_ref().is_none_or(|role| spec.is_leader(role)) && to != Some(from) && members.slots.len() > 1;
    let to = json!(to.filter(|to| !to.is_empty()).unwrap_or("(another instance)"));
    Ok(moves.then(|| FieldChange::new(giver.role.as_deref().unwrap_or("primary").into(), json!(from), to, None)))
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
fn first_set(set: Value, spec: &Value, operator: &Operator, snapshot: &Snapshot) -> Value {
    let mut running = spec.clone();
    remove(&mut running, &["stop"]);
    let started = Derivation::of(set, [&Value::Null, &running], true, operator, snapshot).set;
    Derivation::of(started, [&running, spec], false, operator, snapshot).set
}

/// A set that is in no cluster yet.
fn blank(name: &str, owner: &Object, spec: Value) -> Value {
    let api_version = SET.api_version("v1");
    let metadata =
        json!({"name": name, "namespace": owner.namespace(), "annotations": {annotation::API_VERSION: api_version}});
    json!({"apiVersion": api_version, "kind": SET.name, "metadata": metadata, "spec": spec})
}

/// The part of a set's spec that comes from the definition.
fn defined_spec(catalog: &Catalog, role: &str, operator: &Operator) -> Value {
    let Some(definition) = catalog.definition else {
        return json!({"template": {"spec": {"containers": [{"name": role}]}}});
    };
    let mut spec = defined_fields(definition, operator);
    let labels = json!({label::COMPONENT: role, label::DEFINITION: catalog.name});
    set(&mut spec, &["template"], json!({"metadata": {"labels": labels}, "spec": definition["runtime"]}));
    spec
}

fn unread_definition(catalog: &Catalog) -> Notice {
    let message = format!(
        "componentdefinition/{} was not read, so it is taken to have no roles and the default policies",
        catalog.name
    );
    Notice::new(Reason::DefinitionAssumed, message)
}
