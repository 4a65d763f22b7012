//! The InstanceSet, which manages pods or, with `enableInstanceAPI`, Instances.

use std::cmp::Reverse;
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{self, COMPONENT, INSTANCE, SET, label};
use super::edit::{self, SpecLocation};
use super::judge::UpdateDiff;
use super::members::{Members, Slot, identity};
use super::operator::Operator;
use super::parts::role_of;
use super::replica::{self, Replica};
use super::rollout::{self, Rollout};
use super::rules::{self, Effect};
use super::spec::{DesiredTemplate, MemberSpec, MemberStrategy};
use super::{ending, history, names, operate, owner, schema};
use crate::model::value::{remove, set};
use crate::model::{
    Action, CLAIM, CONFIG_MAP, Cause, Causes, Draft, Edit, Explanation, FieldChange, FieldPath, Health, History,
    Notice, Object, Operation, Overrides, POD, Problem, Query, Reason, Result, Segment, Selector, SetView, Step, Write,
    diff, hint, name_some,
};
use crate::pod::AsPod;
use crate::sim::hold::Holding;
use crate::sim::{
    self, Change, Context, Counts, Deletion, End, Id, Layout, Loaded, Member, Reconciler, Rescue, SetForecast, Tier,
    Voters, Workload, World, unobserved, view_of,
};

pub struct InstanceSet;

fn members<'a>(live: Option<&'a Object>, desired: &'a Object, cx: Context) -> Result<Members<'a>> {
    Members::read(live, desired, &Operator::detect(desired, live, cx)?, cx)
}

impl Workload for InstanceSet {
    fn deletion(&self, _: &Object) -> Deletion {
        Deletion::TakesClaims
    }

    fn layout(&self) -> Layout {
        Layout { adopts: true, ..Layout::new(&SET, Tier::Set, |_| schema::SET, schema::fill_set) }
    }

    fn queries(&self, set: &Object, cx: Context) -> Vec<Query> {
        let namespace = set.namespace();
        let members = Selector::of(api::set_keys(set.name()));
        let mut queries = Operator::queries(set, cx.overrides);
        queries.extend(api::template_source(set).map(|name| Query::named(CONFIG_MAP, namespace, &name).optional()));
        if set.value()["spec"]["enableInstanceAPI"] == true {
            queries.push(Query::labelled(INSTANCE, namespace, members.clone()));
        }
        for selector in [members, other_pods(set)] {
            queries.extend([POD, CLAIM].map(|kind| Query::labelled(kind, namespace, selector.clone())));
        }
        queries
    }

    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>> {
        Ok(vec![Rc::new(members(Some(live), desired, cx)?).view(cx)?])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        Ok(Box::new(load(members(change.live, change.desired, world.cx)?, false, None, world)))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let notes =
            ["Members are updated by role priority, then from the highest name down. An unready one is never updated."];
        rules::explain(&SET, &notes, overrides)
    }

    fn edit(&self, set: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        let operator = Operator::detect(set, Some(set), cx)?;
        edit::edit_set(&SpecLocation::whole(set), edit, draft, &operator, cx)
    }

    fn operate(&self, set: &Object, _: Option<&str>, what: &Operation, draft: &mut Draft, cx: Context) -> Result<()> {
        operate::operate_set(set, what, draft, &Operator::detect(set, Some(set), cx)?)
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        if live.controller().is_some_and(|owner| owner.is(&COMPONENT)) {
            owner::reverted_set_fields(live, desired, cx.snapshot.owner(live))
        } else {
            Vec::new()
        }
    }

    fn hold(&self, object: &Object, _: Option<&str>, what: &Holding, draft: &mut Draft, _: Context) -> Result<()> {
        edit::hold(&SpecLocation::whole(object), what, draft)
    }

    fn history(&self, set: &Object, _: Option<&str>, _: Context) -> Result<Vec<History>> {
        Ok(vec![history::history(&SpecLocation::whole(set))?])
    }

    fn check_restart(&self, set: &Object, _: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        Rc::new(members(Some(set), set, cx)?).check_restart(cx)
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

impl Members<'_> {
    pub fn view(self: Rc<Self>, cx: Context) -> Result<SetView> {
        let spec = &self.resolved.spec;
        let placed = self.slots.iter().filter_map(|slot| Some((slot.member.as_ref()?, is_updated(slot))));
        let mut members: Vec<_> = placed.chain(self.surplus.iter().map(|member| (member, true))).collect();
        // Members that were only assumed must not make a set from a cluster look finished.
        members.retain(|_| !self.is_assumed || self.set.is_manifest());
        members.sort_by_key(|&(member, _)| {
            (spec.member.priority(member.role.as_deref()), Reverse(names::sort_key(&member.name)))
        });
        let one_at_a_time = self.has_roles() && spec.member_update_strategy != MemberStrategy::Parallel;
        let name_conflicts = self.slots.iter().filter_map(|slot| slot.name_conflict.as_ref());
        Ok(SetView {
            role: role_of(self.set),
            desired: if spec.is_stopped() { 0 } else { spec.replicas },
            budget: if one_at_a_time { 1 } else { rollout::budget(spec, spec.replicas) },
            min_ready_seconds: spec.member.min_ready_seconds,
            primary: self.primary().filter(|_| self.can_switch_over()).map(|member| member.name.clone()),
            resized_claims: members.iter().flat_map(|(member, _)| member.mounted_claims()).collect(),
            paused: spec.paused || (spec.replicas > 0 && rollout::window(spec, spec.replicas, &self.operator).0 == 0),
            lag: self.live.and_then(unobserved).or_else(|| self.silent_delivery(cx)),
            instances: members.iter().map(|(member, updated)| member.view(*updated)).collect::<Result<_>>()?,
            unowned: self.members().flat_map(Replica::ownerless).chain(name_conflicts).map(Object::reference).collect(),
            ..view_of(self.set, self.operator.name(), cx)
        })
    }

    pub fn primary(&self) -> Option<&Replica> {
        self.members().find(|it| it.role.as_ref().is_some_and(|role| self.resolved.spec.member.is_leader(role)))
    }

    /// Only an OpsRequest asks for a switchover, and that needs a Cluster.
    fn can_switch_over(&self) -> bool {
        self.resolved.spec.member.has_switchover() && self.set.controller().is_some_and(|owner| owner.is(&COMPONENT))
    }

    /// New claims or a new policy reach Instances one by one, and no pod shows how far that has come.
    fn silent_delivery(self: &Rc<Self>, cx: Context) -> Option<Notice> {
        let differs = |slot: &Slot| {
            let held = slot.member.as_ref().and_then(|member| member.held.as_ref());
            slot.is_revised || held.is_some_and(|held| held.spec.retention != slot.goal.spec.retention)
        };
        let is_silent = self.slots.iter().all(|slot| slot.diff.effect == Effect::Nothing);
        if !is_silent || self.is_assumed || !self.slots.iter().any(differs) {
            return None;
        }
        let mut rollout = Rollout::new(self);
        sim::rehearse(&mut rollout, cx).ok()?;
        let mut due = self.slots.iter().zip(&rollout.progress).filter(|(slot, _)| slot.needs_delivery && differs(slot));
        let (slot, _) = due.find(|(_, progress)| !progress.is_due)?;
        Some(Notice::new(Reason::NotArrived, format!("the spec of {} has not reached {}", self.set, slot.name)))
    }
}

fn is_updated(slot: &Slot) -> bool {
    let is_behind =
        |member: &Replica| member.health == Health::Terminating || (member.stall.is_some() && slot.is_revised);
    slot.diff.effect == Effect::Nothing && !slot.member.as_ref().is_some_and(is_behind)
}

/// The fields that decide which names a set wants.
const NAMING: [&str; 7] =
    ["replicas", "offlineInstances", "ordinals", "defaultTemplateOrdinals", "flatInstanceOrdinal", "instances", "stop"];

/// `refusal` is the owner's, if there is one.
pub fn load<'a>(members: Members<'a>, is_owned: bool, refusal: Option<End>, world: &mut World<'a>) -> Rollout<'a> {
    let (mut forecast, refusal) = (members.standing_forecast(), refusal.or_else(|| members.refusal()));
    if refusal.is_some() && !is_owned {
        members.operator.state_assumptions(&mut forecast, &[]);
    }
    let rollout = rollout_of(members, is_owned, &forecast.changes);
    world.declare(forecast);
    world.refuse(refusal);
    rollout
}

pub fn rollout_of<'a>(members: Members<'a>, is_owned: bool, changes: &[FieldChange]) -> Rollout<'a> {
    let mut rollout = Rollout::new(&Rc::new(members));
    (rollout.is_owned, rollout.scaling_causes) = (is_owned, scaling_causes(changes));
    rollout
}

impl Reconciler for Rollout<'_> {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        Ok(self.advance(world))
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        self.land()
    }

    fn counts(&self) -> Counts {
        let (desired, existing) = (
            self.members.slots.len(),
            self.members.slots.len() - self.missing.len() + self.condemned.len() - self.gone,
        );
        let (ready, updated) =
            (existing.saturating_sub(self.unavailable), existing.saturating_sub(self.outdated_in_tier.iter().sum()));
        Counts {
            desired,
            existing,
            reported: existing,
            pods: existing,
            ready,
            updated,
            has_two_revisions: updated < existing,
        }
    }

    fn delete(&mut self, causes: &Causes, world: &mut World) {
        self.is_deleted = true;
        self.members.staying().for_each(|member| _ = world.emit(self.departure(member, causes), None));
    }

    fn conclude(&self, id: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let (members, steps) = (&self.members, world.steps(id).collect::<Vec<_>>());
        if self.is_deleted {
            forecast.instances = steps.len();
            let policy = |member: &Replica| {
                member.held.as_ref().map_or(&members.resolved.spec.member, |held| &held.spec).retention
            };
            forecast.volumes =
                members.staying().flat_map(|it| ending::departing_claims(it, policy(it).when_deleted)).collect();
            return Ok(());
        }
        forecast.volumes = ending::fates(self, world.cx.snapshot, &mut forecast.warnings);
        (forecast.remaining, forecast.failovers) = (self.remaining(), self.failovers());
        forecast.end = members.refused_deadline().unwrap_or_else(|| self.end());
        if forecast.end == End::Finished && !steps.is_empty() {
            forecast.end = members.ownerless_block().unwrap_or_default();
        }
        (forecast.unmounted, forecast.voters) = (ending::unmounted(members), voters(members));
        forecast.warnings.extend(removed_leader(members, &steps));
        forecast.warnings.extend(members.relapse_warning(&forecast.end));
        forecast.warnings.extend(members.slipped_gate(self));
        forecast.assumptions.extend(members.guesses());
        // A new registry is no reason for a write, but lands with one that is made for another reason.
        let landed = steps.iter().find(|step| step.action == Action::Restart).map_or(&[][..], |step| &step.causes);
        forecast.ignored.retain(|path| landed.iter().all(|cause| cause.path != *path));
        if !self.is_owned {
            members.operator.state_assumptions(forecast, &steps);
            history::advise_rescue(&SpecLocation::whole(members.set), forecast);
        }
        Ok(())
    }

    fn rescues(&self, _: Context) -> Result<Vec<Rescue>> {
        self.members.rescues()
    }
}

impl Members<'_> {
    fn staying(&self) -> impl Iterator<Item = &Replica> {
        self.members().filter(|member| member.health != Health::Terminating)
    }

    /// The forecast as far as it does not depend on the rollout.
    pub fn standing_forecast(&self) -> SetForecast {
        let staying = self.surplus.iter().filter(|member| member.health != Health::Terminating);
        let members = self.slots.iter().filter_map(|slot| slot.member.as_ref()).chain(staying);
        let between = |live: &Object| {
            rules::between(&live.value()["spec"], &self.set.value()["spec"], &self.resolved.spec.member, &self.operator)
        };
        let changes = self.live.map(between).unwrap_or_default();
        let mut forecast = SetForecast::of(self.set.name(), self.operator.name(), members);
        (forecast.role, forecast.changes, forecast.ignored) = (role_of(self.set), changes.fields, changes.ignored);
        self.live.filter(|_| self.is_assumed).into_iter().for_each(|live| forecast.assume_members(live));
        forecast
    }

    pub fn refusal(&self) -> Option<End> {
        let spec = &self.resolved.spec;
        if let Some(refusal) = &self.resolved.refusal {
            return Some(refusal.clone());
        }
        if self.earlier.as_ref().is_some_and(|it| it.spec.instance_mode != spec.instance_mode)
            && self.members().next().is_some()
        {
            let message =
                "changing enableInstanceAPI migrates nothing: the running pods would block their successors for ever";
            return Some(End::Rejected(
                Notice::new(Reason::ModeChange, message).with_hint("leave enableInstanceAPI as it is"),
            ));
        }
        let is_untyped = spec.instance_update_strategy.is_some_and(|strategy| strategy.r#type.is_none());
        let writes = self.slots.iter().any(|slot| slot.member.is_none() || slot.needs_delivery);
        (spec.instance_mode && is_untyped && writes && !spec.paused).then(|| {
            let notice = Notice::new(
                Reason::StrategyWithoutType,
                "an instanceUpdateStrategy without a type makes every write to an Instance fail",
            )
            .with_hint("add type: RollingUpdate");
            // Deletions may land before the first write that fails.
            if self.surplus.is_empty() { End::Rejected(notice) } else { End::Unknown(notice) }
        })
    }

    fn refused_deadline(&self) -> Option<End> {
        let slot = self.slots.iter().filter(|_| !self.resolved.spec.paused).find(|slot| {
            let is_in_place = matches!(slot.diff.effect, Effect::Act(action) if action != Action::Recreate);
            is_in_place && slot.member.as_ref().is_some_and(|member| member.state.refuses_write(&slot.goal))
        })?;
        let message = format!("the API server refuses to raise or remove activeDeadlineSeconds of {}", slot.name);
        Some(End::Rejected(Notice::new(Reason::DeadlineRaised, message).with_hint(hint::restart(self.set, &slot.name))))
    }

    /// The controller never takes such members over, and loses sight of them in the middle of a rollout.
    fn ownerless_block(&self) -> Option<End> {
        let is_replaced = |slot: &Slot| {
            self.operator.traits.replaces_ownerless_pods && matches!(slot.diff.effect, Effect::Act(Action::Recreate))
        };
        let members = self.slots.iter().filter(|slot| !is_replaced(slot)).filter_map(|slot| slot.member.as_ref());
        let names = name_some(members.flat_map(Replica::ownerless).map(ToString::to_string));
        let message = format!("{} does not own {names}, so the controller misses what happens there", self.set);
        (!names.is_empty())
            .then(|| End::Blocked(Notice::new(Reason::UnownedMembers, message).with_hint(hint::on("adopt", self.set))))
    }

    fn relapse_warning(&self, end: &End) -> Option<Notice> {
        let warning = self
            .slots
            .iter()
            .find_map(|slot| Some(replica::never_converges(&slot.name, slot.diff.relapse.as_ref()?)))?;
        (!matches!(end, End::Blocked(reason) if reason.code == warning.code)).then_some(warning)
    }

    fn slipped_gate(&self, rollout: &Rollout) -> Option<Notice> {
        let restarted = self
            .slots
            .iter()
            .zip(&rollout.progress)
            .filter(|(slot, progress)| slot.diff.slips_gate && !progress.is_due);
        let message = "KubeBlocks does not wait out a restart for a sidecar's image or a new registry alone, so maxUnavailable may not hold";
        (restarted.count() > 1).then(|| {
            Notice::new(Reason::BudgetBypassed, message)
                .with_hint("change a container's tag or a variable in the same write")
        })
    }

    fn guesses(&self) -> Option<Notice> {
        let guessed: Vec<_> =
            self.slots.iter().filter(|slot| !slot.diff.certain).map(|slot| slot.name.as_str()).collect();
        (!guessed.is_empty()).then(|| replica::guessed_revision(&guessed))
    }
}

fn scaling_causes(changes: &[FieldChange]) -> Causes {
    let names_members = |change: &&FieldChange| {
        let field = change.path.segments().get(1).map_or("", Segment::name);
        NAMING.contains(&field) && change.effect.is_none()
    };
    let paths: Vec<_> = changes.iter().filter(names_members).map(|change| &change.path).collect();
    if paths.is_empty() { Cause::list(["spec.replicas"]) } else { Cause::list(paths) }
}

pub fn leads(spec: &MemberSpec, step: &Step) -> bool {
    step.role.as_ref().is_some_and(|role| spec.is_leader(role))
}

/// A set that is stopped or emptied is meant to lose its leader, and its quorum too.
fn removed_leader(members: &Members, steps: &[&Step]) -> Option<Notice> {
    members.slots.first()?;
    let is_sudden = |step: &&&Step| step.action == Action::Delete && !step.switchover;
    let step = steps.iter().filter(is_sudden).find(|step| leads(&members.resolved.spec.member, step))?;
    let message = format!("{} is deleted, and it is the {}", step.instance.as_ref()?, step.role.as_ref()?);
    Some(
        Notice::new(Reason::LeaderRemoved, message).with_hint("switch over first, or pick another with scale --remove"),
    )
}

pub fn voters(members: &Members) -> Voters {
    let spec = &members.resolved.spec.member;
    let votes = |member: &&Replica| match &member.role {
        Some(role) => spec.role(role).is_some_and(|role| role.participates_in_quorum),
        // A broken or starting member reports no role, but most likely still counts towards the majority.
        None if member.health != Health::Ready => spec.roles.iter().any(|role| role.participates_in_quorum),
        None => members.has_roles() && spec.roles.iter().all(|role| role.participates_in_quorum),
    };
    let voters = || members.members().filter(|_| !members.slots.is_empty()).filter(votes);
    let up = voters().filter(|member| !member.health.is_broken()).count();
    Voters { names: voters().map(|member| member.name.clone()).collect(), up }
}

impl Members<'_> {
    /// An Instance brings its pod back whatever its set does.
    pub fn check_restart(self: Rc<Self>, cx: Context) -> Result<Vec<Notice>> {
        let mut warnings = if self.is_instance_mode() { Vec::new() } else { self.check_return()? };
        let takes_new_spec = |slot: &&Slot| match slot.member.as_ref() {
            Some(member) if member.held.is_some() => member.stall.is_some(),
            _ => slot.diff.effect != Effect::Nothing,
        };
        let outdated = name_some(self.slots.iter().filter(takes_new_spec).map(|slot| &slot.name));
        if !outdated.is_empty() {
            warnings.push(Notice::new(
                Reason::RestartUpdates,
                format!("a restart also gives {outdated} the newer template"),
            ));
        }
        let mut rollout = Rollout::new(&self);
        sim::rehearse(&mut rollout, cx)?;
        if matches!(rollout.end(), End::Blocked(_)) && !rollout.remaining().is_empty() {
            let message = format!(
                "a restart may free the blocked update of {}, which then goes on",
                name_some(rollout.remaining())
            );
            warnings.push(Notice::new(Reason::RestartUnblocks, message));
        }
        if self.resolved.spec.member.has_switchover() && !self.can_switch_over() {
            let message = format!("a restart deletes the pods of {} without calling the switchover action", self.set);
            warnings.push(Notice::new(Reason::NoSwitchover, message));
        }
        Ok(warnings)
    }

    fn check_return(&self) -> Result<Vec<Notice>> {
        let (set, spec) = (self.set, &self.resolved.spec);
        if spec.paused {
            let message = format!("{set} is paused, so a deleted pod would not come back");
            return Err(Problem::refused(message).with_hint(hint::on("resume", set)));
        }
        if let Some(End::Rejected(reason)) = self.refusal() {
            let message = format!("a deleted pod of {set} would not come back: {}", reason.message);
            return Err(Problem { hint: reason.hint, ..Problem::refused(message) });
        }
        let is_broken = |slot: &Slot| slot.member.as_ref().is_some_and(|member| member.health.is_broken());
        let mut pairs = self.slots.iter().zip(self.slots.iter().skip(1)).filter(|_| !spec.is_parallel());
        let warning = |(slot, next): (&Slot, &Slot)| {
            Notice::new(Reason::OrderedUnready, format!("{} comes back only once {} is ready", next.name, slot.name))
        };
        Ok(pairs.find(|(slot, _)| is_broken(slot)).map(warning).into_iter().collect())
    }
}

impl Members<'_> {
    /// In ascending order, since an ordered set brings a pod back only after its predecessor.
    pub fn rescues(&self) -> Result<Vec<Rescue>> {
        if self.resolved.spec.paused && !self.is_instance_mode() {
            return Ok(Vec::new());
        }
        self.slots.iter().filter_map(|slot| self.rescue(slot).transpose()).collect()
    }

    fn rescue(&self, slot: &Slot) -> Result<Option<Rescue>> {
        let Some(member) = slot.member.as_ref().filter(|member| member.health != Health::Terminating) else {
            return Ok(None);
        };
        let holds_other = member.held.as_ref().is_some_and(|held| !held.same_pod(&slot.goal));
        match &member.object {
            Some(instance) if holds_other && (member.stall.is_some() || is_down(member)) => {
                let action = match slot.diff.effect {
                    Effect::Nothing => Action::Patch,
                    Effect::Act(action) if !is_down(member) => action,
                    _ => Action::Recreate,
                };
                let causes =
                    if slot.diff.causes.is_empty() { Cause::list(["spec.template"]) } else { slot.diff.causes.clone() };
                let desired = with_spec(instance, &slot.goal, self.set.name())?;
                let write = Write::Patch { live: instance.clone(), desired };
                Ok(Some(Rescue { step: member.step(action, &causes), write }))
            }
            _ => Ok(replace_pod(member, &slot.diff).filter(|_| !holds_other)),
        }
    }
}

/// Deletes a pod that does not serve and is behind its spec, since no controller updates such a pod.
pub fn replace_pod(member: &Replica, diff: &UpdateDiff) -> Option<Rescue> {
    let is_behind = diff.effect > Effect::Act(Action::Patch) || (member.is_pending && diff.effect != Effect::Nothing);
    let pod = member.pod.as_ref().filter(|_| is_behind && is_down(member))?;
    Some(Rescue { step: member.step(Action::Recreate, &diff.causes), write: Write::delete(pod) })
}

/// A pod that is still starting counts too: on a bad template it may never become ready.
fn is_down(member: &Replica) -> bool {
    let pod = member.pod.as_ref().and_then(|pod| pod.pod().ok());
    pod.is_some_and(|pod| !matches!(pod.health, Health::Ready | Health::Terminating))
}

/// The Instance with all of `goal` that concerns its pod. Its claim templates stay: losing one loses a volume.
fn with_spec(instance: &Object, goal: &DesiredTemplate, set_name: &str) -> Result<Object> {
    let (mut value, spec) = (instance.to_value(), &goal.spec);
    let fields = [
        ("template", spec.template.clone()),
        ("configs", json!(spec.configs)),
        ("podUpdatePolicy", json!(spec.pod_update_policy)),
        ("podUpgradePolicy", json!(spec.pod_upgrade_policy)),
        ("instanceUpdateStrategyType", json!(spec.instance_update_strategy_type)),
    ];
    for (field, wanted) in fields {
        if diff::same(&wanted, &Value::Null) {
            remove(&mut value, &["spec", field]);
        } else {
            set(&mut value, &["spec", field], wanted);
        }
    }
    for (field, name) in identity(set_name, instance.name()) {
        set(&mut value, &["spec", "template", "spec", field], json!(name));
    }
    Object::from_value(&value)
}
