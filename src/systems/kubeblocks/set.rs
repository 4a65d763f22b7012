//! The InstanceSet, which manages pods or, with `enableInstanceAPI`, Instances.

use std::cmp::Reverse;
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{self, COMPONENT, INSTANCE, SET, label};
use super::edit::{self, Place};
use super::judge::Verdict;
use super::members::{Roster, Seat, identity};
use super::parts::role_of;
use super::release::Release;
use super::replica::{self, Replica};
use super::rollout::{self, Rollout};
use super::rules::{self, Effect};
use super::spec::{Blueprint, MemberSpec, MemberStrategy};
use super::{ending, history, names, owner, shape};
use crate::model::value::{remove, set};
use crate::model::{
    Action, CLAIM, CONFIG_MAP, Cause, Causes, Draft, Edit, Explanation, FieldChange, FieldPath, Health, History,
    Notice, Object, Overrides, POD, Problem, Read, Reason, Result, Segment, Selector, SetView, Step, Write, diff, hint,
    name_some,
};
use crate::pod::AsPod;
use crate::sim::hold::Holding;
use crate::sim::{
    self, Change, Context, Counts, End, Id, Layout, Loaded, Member, Reconciler, Rescue, SetForecast, Tier, Voters,
    Workload, World, unobserved, view_of,
};

pub struct InstanceSet;

fn roster<'a>(live: Option<&'a Object>, desired: &'a Object, cx: Context) -> Result<Roster<'a>> {
    Roster::read(live, desired, &Release::detect(desired, live, cx)?, cx)
}

impl Workload for InstanceSet {
    fn layout(&self) -> Layout {
        Layout { adopts: true, ..Layout::new(&SET, Tier::Set, |_| shape::SET, shape::fill_set) }
    }

    fn reads(&self, set: &Object, cx: Context) -> Vec<Read> {
        let namespace = set.namespace();
        let members = Selector::of(api::set_keys(set.name()));
        let mut reads = Release::reads(set, cx.overrides);
        reads.extend(api::template_source(set).map(|name| Read::named(CONFIG_MAP, namespace, &name).optional()));
        if set.value()["spec"]["enableInstanceAPI"] == true {
            reads.push(Read::labelled(INSTANCE, namespace, members.clone()));
        }
        for selector in [members, other_pods(set)] {
            reads.extend([POD, CLAIM].map(|kind| Read::labelled(kind, namespace, selector.clone())));
        }
        reads
    }

    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>> {
        Ok(vec![Rc::new(roster(Some(live), desired, cx)?).view(cx)?])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        load(roster(change.live, change.desired, world.cx)?, false, None, world)
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let notes =
            ["Members are updated by role priority, then from the highest name down. An unready one is never updated."];
        rules::explain(&SET, &notes, overrides)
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
        Ok(vec![history::history(&Place::whole(set))?])
    }

    fn check_restart(&self, set: &Object, _: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        Rc::new(roster(Some(set), set, cx)?).check_restart(cx)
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

impl Roster<'_> {
    pub fn view(self: Rc<Self>, cx: Context) -> Result<SetView> {
        let spec = &self.design.spec;
        let seated = self.seats.iter().filter_map(|seat| Some((seat.member.as_ref()?, is_updated(seat))));
        let mut members: Vec<_> = seated.chain(self.surplus.iter().map(|member| (member, true))).collect();
        // Members that were only assumed must not make a set from a cluster look finished.
        members.retain(|_| !self.is_assumed || self.set.is_manifest());
        members.sort_by_key(|&(member, _)| {
            (spec.member.priority(member.role.as_deref()), Reverse(names::sort_key(&member.name)))
        });
        let one_at_a_time = self.has_roles() && spec.member_update_strategy != MemberStrategy::Parallel;
        let usurpers = self.seats.iter().filter_map(|seat| seat.usurper.as_ref());
        Ok(SetView {
            role: role_of(self.set),
            desired: if spec.is_stopped() { 0 } else { spec.replicas },
            budget: if one_at_a_time { 1 } else { rollout::budget(spec, spec.replicas) },
            min_ready_seconds: spec.member.min_ready_seconds,
            resized_claims: members.iter().flat_map(|(member, _)| member.mounted_claims()).collect(),
            paused: spec.paused || (spec.replicas > 0 && rollout::window(spec, spec.replicas, &self.release).0 == 0),
            lag: self.live.and_then(unobserved).or_else(|| self.silent_delivery(cx)),
            instances: members.iter().map(|(member, updated)| member.view(*updated)).collect::<Result<_>>()?,
            unowned: self.members().flat_map(Replica::ownerless).chain(usurpers).map(Object::reference).collect(),
            ..view_of(self.set, self.release.name(), cx)
        })
    }

    /// New claims or a new policy reach Instances one by one, and no pod shows how far that has come.
    fn silent_delivery(self: &Rc<Self>, cx: Context) -> Option<Notice> {
        let differs = |seat: &Seat| {
            let held = seat.member.as_ref().and_then(|member| member.held.as_ref());
            seat.is_revised || held.is_some_and(|held| held.spec.retention != seat.goal.spec.retention)
        };
        let is_silent = self.seats.iter().all(|seat| seat.verdict.effect == Effect::Nothing);
        if !is_silent || self.is_assumed || !self.seats.iter().any(differs) {
            return None;
        }
        let mut rollout = Rollout::new(self);
        sim::rehearse(&mut rollout, cx).ok()?;
        let mut due = self.seats.iter().zip(&rollout.progress).filter(|(seat, _)| seat.needs_delivery && differs(seat));
        let (seat, _) = due.find(|(_, progress)| !progress.is_due)?;
        Some(Notice::new(Reason::NotArrived, format!("the spec of {} has not reached {}", self.set, seat.name)))
    }
}

fn is_updated(seat: &Seat) -> bool {
    let is_behind =
        |member: &Replica| member.health == Health::Terminating || (member.stall.is_some() && seat.is_revised);
    seat.verdict.effect == Effect::Nothing && !seat.member.as_ref().is_some_and(is_behind)
}

/// The fields that decide which names a set wants.
const NAMING: [&str; 7] =
    ["replicas", "offlineInstances", "ordinals", "defaultTemplateOrdinals", "flatInstanceOrdinal", "instances", "stop"];

/// `refusal` is the owner's, if there is one.
pub fn load<'a>(roster: Roster<'a>, is_owned: bool, refusal: Option<End>, world: &mut World<'a>) -> Loaded<'a> {
    let (mut forecast, refusal) = (roster.standing_forecast(), refusal.or_else(|| roster.refusal()));
    if refusal.is_some() && !is_owned {
        roster.release.state_assumptions(&mut forecast, &[]);
    }
    let mut rollout = Rollout::new(&Rc::new(roster));
    (rollout.is_owned, rollout.scaling_causes) = (is_owned, scaling_causes(&forecast.changes));
    world.declare(forecast);
    world.refuse(refusal);
    Ok(Box::new(rollout))
}

impl Reconciler for Rollout<'_> {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        Ok(self.advance(world))
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        self.land()
    }

    fn counts(&self) -> Counts {
        let (desired, existing) =
            (self.roster.seats.len(), self.roster.seats.len() - self.missing.len() + self.doomed.len() - self.gone);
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
        self.roster.staying().for_each(|member| _ = world.emit(self.departure(member, causes), None));
    }

    fn conclude(&self, id: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let (roster, steps) = (&self.roster, world.steps(id).collect::<Vec<_>>());
        if self.is_deleted {
            forecast.instances = steps.len();
            let policy =
                |member: &Replica| member.held.as_ref().map_or(&roster.design.spec.member, |held| &held.spec).retention;
            forecast.volumes =
                roster.staying().flat_map(|it| ending::departing_claims(it, policy(it).when_deleted)).collect();
            return Ok(());
        }
        forecast.volumes = ending::fates(self, world.cx.snapshot, &mut forecast.warnings);
        forecast.remaining = self.remaining();
        forecast.end = roster.refused_deadline().unwrap_or_else(|| self.end());
        if forecast.end == End::Finished && !steps.is_empty() {
            forecast.end = roster.ownerless_block().unwrap_or_default();
        }
        (forecast.unmounted, forecast.voters) = (ending::unmounted(roster), voters(roster));
        forecast.warnings.extend(removed_leader(roster, &steps));
        forecast.warnings.extend(roster.relapse_warning(&forecast.end));
        forecast.warnings.extend(roster.slipped_gate(self));
        forecast.assumptions.extend(roster.guesses());
        // A new registry is no reason for a write, but lands with one that is made for another reason.
        let landed = steps.iter().find(|step| step.action == Action::Restart).map_or(&[][..], |step| &step.causes);
        forecast.ignored.retain(|path| landed.iter().all(|cause| cause.path != *path));
        if !self.is_owned {
            roster.release.state_assumptions(forecast, &steps);
            history::advise_rescue(&Place::whole(roster.set), forecast);
        }
        Ok(())
    }

    fn rescues(&self, _: Context) -> Result<Vec<Rescue>> {
        self.roster.rescues()
    }
}

impl Roster<'_> {
    fn staying(&self) -> impl Iterator<Item = &Replica> {
        self.members().filter(|member| member.health != Health::Terminating)
    }

    /// The forecast as far as it does not depend on the rollout.
    fn standing_forecast(&self) -> SetForecast {
        let staying = self.surplus.iter().filter(|member| member.health != Health::Terminating);
        let members = self.seats.iter().filter_map(|seat| seat.member.as_ref()).chain(staying);
        let between = |live: &Object| {
            rules::between(&live.value()["spec"], &self.set.value()["spec"], &self.design.spec.member, &self.release)
        };
        let changes = self.live.map(between).unwrap_or_default();
        let mut forecast = SetForecast::of(self.set.name(), self.release.name(), members);
        (forecast.role, forecast.changes, forecast.ignored) = (role_of(self.set), changes.fields, changes.ignored);
        self.live.filter(|_| self.is_assumed).into_iter().for_each(|live| forecast.assume_members(live));
        forecast
    }

    pub fn refusal(&self) -> Option<End> {
        let spec = &self.design.spec;
        if let Some(refusal) = &self.design.refusal {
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
        let writes = self.seats.iter().any(|seat| seat.member.is_none() || seat.needs_delivery);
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
        let seat = self.seats.iter().filter(|_| !self.design.spec.paused).find(|seat| {
            let is_in_place = matches!(seat.verdict.effect, Effect::Act(action) if action != Action::Recreate);
            is_in_place && seat.member.as_ref().is_some_and(|member| member.state.refuses_write(&seat.goal))
        })?;
        let message = format!("the API server refuses to raise or remove activeDeadlineSeconds of {}", seat.name);
        Some(End::Rejected(Notice::new(Reason::DeadlineRaised, message).with_hint(hint::restart(self.set, &seat.name))))
    }

    /// The controller never takes such members over, and loses sight of them in the middle of a rollout.
    fn ownerless_block(&self) -> Option<End> {
        let is_replaced = |seat: &Seat| {
            self.release.traits.replaces_ownerless_pods && matches!(seat.verdict.effect, Effect::Act(Action::Recreate))
        };
        let members = self.seats.iter().filter(|seat| !is_replaced(seat)).filter_map(|seat| seat.member.as_ref());
        let names = name_some(members.flat_map(Replica::ownerless).map(ToString::to_string));
        let message = format!("{} does not own {names}, so the controller misses what happens there", self.set);
        (!names.is_empty())
            .then(|| End::Blocked(Notice::new(Reason::UnownedMembers, message).with_hint(hint::on("adopt", self.set))))
    }

    fn relapse_warning(&self, end: &End) -> Option<Notice> {
        let warning = self
            .seats
            .iter()
            .find_map(|seat| Some(replica::never_converges(&seat.name, seat.verdict.relapse.as_ref()?)))?;
        (!matches!(end, End::Blocked(reason) if reason.code == warning.code)).then_some(warning)
    }

    fn slipped_gate(&self, rollout: &Rollout) -> Option<Notice> {
        let restarted = self
            .seats
            .iter()
            .zip(&rollout.progress)
            .filter(|(seat, progress)| seat.verdict.slips_gate && !progress.is_due);
        let message = "KubeBlocks does not wait out a restart for a sidecar's image or a new registry alone, so maxUnavailable may not hold";
        (restarted.count() > 1).then(|| {
            Notice::new(Reason::BudgetBypassed, message)
                .with_hint("change a container's tag or a variable in the same write")
        })
    }

    fn guesses(&self) -> Option<Notice> {
        let guessed: Vec<_> =
            self.seats.iter().filter(|seat| !seat.verdict.certain).map(|seat| seat.name.as_str()).collect();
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
pub fn removed_leader(roster: &Roster, steps: &[&Step]) -> Option<Notice> {
    roster.seats.first()?;
    let step = steps.iter().find(|step| step.action == Action::Delete && leads(&roster.design.spec.member, step))?;
    let message = format!("{} is deleted, and it is the {}", step.instance.as_ref()?, step.role.as_ref()?);
    Some(
        Notice::new(Reason::LeaderRemoved, message).with_hint("switch over first, or pick another with scale --remove"),
    )
}

pub fn voters(roster: &Roster) -> Voters {
    let spec = &roster.design.spec.member;
    let votes = |member: &&Replica| match &member.role {
        Some(role) => spec.role(role).is_some_and(|role| role.participates_in_quorum),
        // A broken or starting member reports no role, but most likely still counts towards the majority.
        None if member.health != Health::Ready => spec.roles.iter().any(|role| role.participates_in_quorum),
        None => roster.has_roles() && spec.roles.iter().all(|role| role.participates_in_quorum),
    };
    let voters = || roster.members().filter(|_| !roster.seats.is_empty()).filter(votes);
    let up = voters().filter(|member| !member.health.is_broken()).count();
    Voters { names: voters().map(|member| member.name.clone()).collect(), up }
}

impl Roster<'_> {
    /// An Instance brings its pod back whatever its set does.
    pub fn check_restart(self: Rc<Self>, cx: Context) -> Result<Vec<Notice>> {
        let mut warnings = if self.is_instance_mode() { Vec::new() } else { self.check_return()? };
        let takes_new_spec = |seat: &&Seat| match seat.member.as_ref() {
            Some(member) if member.held.is_some() => member.stall.is_some(),
            _ => seat.verdict.effect != Effect::Nothing,
        };
        let outdated = name_some(self.seats.iter().filter(takes_new_spec).map(|seat| &seat.name));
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
        if self.design.spec.member.has_switchover() {
            let message = format!("a restart deletes the pods of {} without calling the switchover action", self.set);
            warnings.push(Notice::new(Reason::NoSwitchover, message));
        }
        Ok(warnings)
    }

    fn check_return(&self) -> Result<Vec<Notice>> {
        let (set, spec) = (self.set, &self.design.spec);
        if spec.paused {
            let message = format!("{set} is paused, so a deleted pod would not come back");
            return Err(Problem::refused(message).with_hint(hint::on("resume", set)));
        }
        if let Some(End::Rejected(reason)) = self.refusal() {
            let message = format!("a deleted pod of {set} would not come back: {}", reason.message);
            return Err(Problem { hint: reason.hint, ..Problem::refused(message) });
        }
        let is_broken = |seat: &Seat| seat.member.as_ref().is_some_and(|member| member.health.is_broken());
        let mut pairs = self.seats.iter().zip(self.seats.iter().skip(1)).filter(|_| !spec.is_parallel());
        let warning = |(seat, next): (&Seat, &Seat)| {
            Notice::new(Reason::OrderedUnready, format!("{} comes back only once {} is ready", next.name, seat.name))
        };
        Ok(pairs.find(|(seat, _)| is_broken(seat)).map(warning).into_iter().collect())
    }
}

impl Roster<'_> {
    /// In ascending order, since an ordered set brings a pod back only after its predecessor.
    pub fn rescues(&self) -> Result<Vec<Rescue>> {
        if self.design.spec.paused && !self.is_instance_mode() {
            return Ok(Vec::new());
        }
        self.seats.iter().filter_map(|seat| self.rescue(seat).transpose()).collect()
    }

    fn rescue(&self, seat: &Seat) -> Result<Option<Rescue>> {
        let Some(member) = seat.member.as_ref().filter(|member| member.health != Health::Terminating) else {
            return Ok(None);
        };
        let holds_other = member.held.as_ref().is_some_and(|held| !held.same_pod(&seat.goal));
        match &member.object {
            Some(instance) if holds_other && (member.stall.is_some() || is_down(member)) => {
                let action = match seat.verdict.effect {
                    Effect::Nothing => Action::Patch,
                    Effect::Act(action) if !is_down(member) => action,
                    _ => Action::Recreate,
                };
                let causes = if seat.verdict.causes.is_empty() {
                    Cause::list(["spec.template"])
                } else {
                    seat.verdict.causes.clone()
                };
                let desired = with_spec(instance, &seat.goal, self.set.name())?;
                let write = Write::Patch { live: instance.clone(), desired };
                Ok(Some(Rescue { step: member.step(action, &causes), write }))
            }
            _ => Ok(replace_pod(member, &seat.verdict).filter(|_| !holds_other)),
        }
    }
}

/// Deletes a pod that does not serve and is behind its spec, since no controller updates such a pod.
pub fn replace_pod(member: &Replica, verdict: &Verdict) -> Option<Rescue> {
    let is_behind =
        verdict.effect > Effect::Act(Action::Patch) || (member.is_pending && verdict.effect != Effect::Nothing);
    let pod = member.pod.as_ref().filter(|_| is_behind && is_down(member))?;
    Some(Rescue { step: member.step(Action::Recreate, &verdict.causes), write: Write::delete(pod) })
}

/// A pod that is still starting counts too: on a bad template it may never become ready.
fn is_down(member: &Replica) -> bool {
    let pod = member.pod.as_ref().and_then(|pod| pod.pod().ok());
    pod.is_some_and(|pod| !matches!(pod.health, Health::Ready | Health::Terminating))
}

/// The Instance with all of `goal` that concerns its pod. Its claim templates stay: losing one loses a volume.
fn with_spec(instance: &Object, goal: &Blueprint, set_name: &str) -> Result<Object> {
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
