//! A set's controller at work on its members.

use std::collections::BTreeSet;

use super::api::{Address, Api, Operator};
use super::endings;
use super::replica::{Phase, Replica, Set, Surprise};
use super::set::{describe_change, set_refusal};
use super::set_spec::{Members, Pattern, Revisions, SetSpec};
use super::stateful::Stateful;
use super::stateless::Stateless;
use super::template::labels_lost;
use crate::model::{Action, Cause, Causes, Notice, Object, Reason, Result, Write, diff};
use crate::sim::ordinal::ordinal_in;
use crate::sim::{
    Change, Context, Counts, End, Id, Loaded, Member, Reconciler, Rescue, SetForecast, Steering, World, pool,
};

/// One of the two patterns.
pub trait Engine {
    /// Does what one reconcile does, and says whether that was anything.
    fn pass(&mut self, set: &mut Set, world: &mut World) -> bool;

    /// Lets the work in flight finish, and says whether there was any.
    fn finish_wave(&mut self, set: &Set) -> bool;

    fn counts(&self, set: &Set) -> Counts;

    /// In the order in which they would be updated.
    fn members(&self) -> Vec<&Replica>;

    fn drain(&mut self) -> Vec<Replica>;

    /// Asked at rest.
    fn ending(&self, set: &Set) -> End;

    /// Asked at rest: the outdated members that only a deletion brings to the newest template.
    fn stranded(&self, _world: &Set) -> Vec<&Replica> {
        Vec::new()
    }
}

pub struct Simulation {
    set: Set,
    engine: Box<dyn Engine>,
    /// Members that do not fit the pattern.
    misfits: Vec<Replica>,
    taken: BTreeSet<usize>,
    /// Members among which the controller picks freely.
    ties: Vec<Vec<String>>,
    /// The spec before the change, if the set is changed directly.
    live: Option<SetSpec>,
    /// The set as it was at the start, until the world has been told.
    before: SetForecast,
}

impl Simulation {
    /// Hands the members to the engine of the spec's pattern.
    fn seat(&mut self, mut members: Vec<Replica>) {
        let (set, spec) = (&self.set, &self.set.spec);
        members.iter_mut().for_each(|member| member.is_updated = member.revision == Some(set.update));
        let slot = |member: &Replica| ordinal_in(member.name.as_deref()?, spec.name());
        let fits = |member: &Replica| {
            member.pattern == spec.pattern && (spec.pattern == Pattern::Stateless || slot(member).is_some())
        };
        let (mut members, misfits): (Vec<_>, Vec<_>) = members.into_iter().partition(fits);
        // Among equals the controller picks freely; it has been seen to take those of an unfinished rollout first.
        members.sort_by_key(|member| member.revision == Some(set.current));
        self.misfits = misfits;
        self.engine = match spec.pattern {
            Pattern::Stateless => Box::new(Stateless::new(members, set)),
            Pattern::Stateful => {
                let seated = members.into_iter().filter_map(|member| Some((slot(&member)?, member)));
                Box::new(Stateful::new(seated, &self.taken))
            }
        };
        // Marked members go in no order at all.
        let alike = |member: &Replica| (member.is_updated, member.mark.is_none().then(|| member.rank()));
        self.ties =
            if spec.pattern == Pattern::Stateless { pool::ties(self.engine.members(), alike) } else { Vec::new() };
    }

    fn drain(&mut self) -> Vec<Replica> {
        let mut members = self.engine.drain();
        members.append(&mut self.misfits);
        members
    }

    /// The set is given a new spec.
    pub fn adopt(&mut self, spec: SetSpec) {
        let mut members = self.drain();
        let named = &self.set.spec.to_delete;
        for spared in members.iter_mut().filter(|each| each.name.as_ref().is_some_and(|name| named.contains(name))) {
            spared.mark = None;
        }
        self.set.adopt(spec);
        self.seat(members);
    }

    /// The controller finds them by the set's selector, which those made without one may not match.
    fn delete_misfits(&mut self, world: &mut World) {
        if self.misfits.is_empty() || !self.spec().operator.deletes_misfits {
            return;
        }
        let Some(selector) = self.spec().selector() else { return };
        for misfit in self.misfits.extract_if(.., |misfit| selector.matches(misfit.labels())) {
            self.set.surprises.insert(Surprise::PatternChanged);
            self.set.delete(world, &misfit, Cause::list([self.set.spec.pattern_path()]));
        }
    }

    pub fn spec(&self) -> &SetSpec {
        &self.set.spec
    }

    /// In the order in which they would be updated.
    pub fn members(&self) -> Vec<&Replica> {
        self.engine.members().into_iter().chain(&self.misfits).collect()
    }

    /// What holds a member beside its pods.
    pub fn waiting(&self, member: &Replica) -> Option<Notice> {
        let spec = self.spec();
        if spec.pattern == Pattern::Stateless {
            return (!matches!(member.phase, Phase::Normal | Phase::Updating)).then(|| endings::hook(spec, member));
        }
        let outdated_and_broken = !member.is_ready() && !member.is_updated && self.set.current != self.set.update;
        (outdated_and_broken && spec.operator.unreadiness_timer && !spec.ordered && !spec.is_paused())
            .then(|| endings::of_surprise(Surprise::FreedByTimer, spec))?
    }
}

impl Reconciler for Simulation {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        self.delete_misfits(world);
        Ok(self.engine.pass(&mut self.set, world))
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        self.engine.finish_wave(&self.set)
    }

    fn counts(&self) -> Counts {
        let (set, counts) = (&self.set, self.engine.counts(&self.set));
        let pods = counts.existing * set.spec.template.size();
        Counts { desired: set.spec.replicas, pods, has_two_revisions: set.current != set.update, ..counts }
    }

    fn update(&mut self, desired: &Object, _: &mut World) -> Result<()> {
        self.adopt(SetSpec::read(desired, self.spec().operator, self.spec().address.clone())?);
        Ok(())
    }

    fn steer(&mut self, steering: Steering, _: Context) -> Result<bool> {
        let spec = &mut self.set.spec;
        let changed = spec.steering() != steering;
        spec.replicas = steering.replicas;
        (spec.strategy.partition, spec.strategy.max_unavailable) = (steering.partition, steering.max_unavailable);
        Ok(changed)
    }

    /// It starts afresh unless it is steered to 0.
    fn delete(&mut self, causes: &Causes, world: &mut World) {
        self.drain().iter().for_each(|member| self.set.delete(world, member, causes.clone()));
        self.set.current = self.set.update;
        self.seat(Vec::new());
    }

    fn conclude(&self, id: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let (set, spec) = (&self.set, self.spec());
        forecast.end = match self.engine.ending(set) {
            _ if set.surprises.contains(&Surprise::LabelsWiped) && !spec.operator.replaces_unlabelled => {
                End::Blocked(labels_lost(spec.operator))
            }
            End::Finished if !self.misfits.is_empty() => End::Blocked(endings::left_behind(spec, &self.misfits)),
            end => end,
        };
        let outdated = self.engine.members().into_iter().filter(|member| !member.is_updated);
        forecast.remaining = outdated.filter_map(|member| member.name.clone()).collect();
        forecast.remaining.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        forecast.warnings = set.surprises.iter().filter_map(|&surprise| endings::of_surprise(surprise, spec)).collect();
        forecast.ties.clone_from(&self.ties);
        if spec.address.role.is_none() {
            describe_change(self.live.as_ref(), spec, &world.steps(id).collect::<Vec<_>>(), forecast);
        }
        Ok(())
    }

    /// Deleting an instance of a stateful set has it made anew. RBG instances have no volumes to lose.
    fn rescues(&self, cx: Context) -> Result<Vec<Rescue>> {
        let (spec, mut set) = (self.spec(), Set::new(self.spec().clone(), self.set.revisions.clone()));
        let rescue = |member: &Replica| {
            let instance = cx.snapshot.get(&spec.operator.api.instance, spec.object.namespace(), member.name()?)?;
            let causes = set.diff(member, set.update).causes.clone();
            let mut step = member.step(Action::Delete, &causes);
            step.succeed_by(set.presume(ordinal_in(instance.name(), spec.name())).step(Action::Create, &causes));
            Some(Rescue { step, write: Write::delete(instance) })
        };
        Ok(self.engine.stranded(&self.set).into_iter().filter_map(rescue).collect())
    }
}

impl Simulation {
    /// A set that exists. A manifest, or a set that was saved without its instances, is taken as healthy.
    pub fn of(live: SetSpec, cx: Context) -> Result<Self> {
        let members = Members::read(&live, cx.snapshot)?;
        Self::of_members(live, &members, cx)
    }

    pub fn of_members(live: SetSpec, members: &Members, cx: Context) -> Result<Self> {
        if !Self::is_presumed(&live, members, cx) {
            let revisions = Revisions::read(&live, members, cx.snapshot)?;
            let staying = members.instances.iter().filter(|instance| !instance.object.is_terminating());
            let replicas = staying.map(|instance| Replica::existing(instance, &revisions)).collect();
            let inferred = revisions.inferred.then(|| {
                let message = format!("no revision of {} was read, so its instances' specs stand in", live.name());
                Notice::new(Reason::RevisionGuessed, message)
            });
            return Ok(Self::start(Set::new(live, revisions), replicas, members.taken.clone(), inferred));
        }

        let set = Set::new(live, Revisions::default());
        let stateful = set.spec.pattern == Pattern::Stateful;
        let members = (0..set.spec.replicas).map(|ordinal| set.presume(stateful.then_some(ordinal))).collect();
        let mut simulation = Self::start(set, members, BTreeSet::new(), None);
        simulation.before.assume_members(&simulation.set.spec.object);
        Ok(simulation)
    }

    /// A set that is about to be created.
    fn of_new(spec: SetSpec, cx: Context) -> Result<Self> {
        let members = Members::read(&spec, cx.snapshot)?;
        let set = Set::new(spec, Revisions::default());
        // Equal templates give equal revisions, so the orphans of a set that is made again keep their pods.
        let orphans = members.instances.iter().map(|instance| {
            let mut orphan = Replica::existing(instance, &set.revisions);
            orphan.revision = instance.template.same_components(&set.spec.template).then_some(set.update);
            orphan
        });
        let replicas = orphans.collect();
        Ok(Self::start(set, replicas, members.taken, None))
    }

    fn is_presumed(live: &SetSpec, members: &Members, cx: Context) -> bool {
        let has_members = !members.instances.is_empty() || !members.leftovers.is_empty();
        live.object.is_manifest() || (!has_members && cx.snapshot.omits_members_of(&live.object))
    }

    fn start(set: Set, members: Vec<Replica>, taken: BTreeSet<usize>, assumptions: Option<Notice>) -> Self {
        let spec = &set.spec;
        let role = spec.address.role.clone().or(spec.object.label(spec.operator.api.role_label).map(str::to_owned));
        let before = SetForecast {
            role,
            assumptions: Vec::from_iter(assumptions),
            ..SetForecast::of(spec.name(), spec.operator.name, &members)
        };
        let (engine, misfits, ties) = (Box::new(Stateless::default()), Vec::new(), Vec::new());
        let mut simulation = Self { set, engine, misfits, taken, ties, live: None, before };
        simulation.seat(members);
        simulation
    }

    /// A role's set as it is, or as it will be created. `shares_timer` says that another stateful set moves beside it.
    pub fn load_role<'a>(spec: SetSpec, exists: bool, shares_timer: bool, world: &mut World<'a>) -> Loaded<'a> {
        let mut simulation = if exists { Self::of(spec, world.cx)? } else { Self::of_new(spec, world.cx)? };
        simulation.set.shares_timer = shares_timer && exists;
        world.declare(std::mem::take(&mut simulation.before));
        Ok(Box::new(simulation))
    }

    /// A set that is changed directly.
    pub fn load<'a>(change: Change, world: &mut World<'a>) -> Loaded<'a> {
        let (cx, sets) = (world.cx, Vec::from_iter(change.live.into_iter().chain([change.desired])));
        let detected = Operator::detect(Api::of(change.desired), &sets, cx);
        let read = |set| SetSpec::read(set, detected.operator, Address::of_set(set));
        let (live, desired) = (change.live.map(read).transpose()?, read(change.desired)?);
        let mut simulation =
            live.clone().map_or_else(|| Self::of_new(desired.clone(), cx), |live| Self::of(live, cx))?;
        let mut forecast = std::mem::take(&mut simulation.before);
        forecast.assumptions.extend(detected.assumptions);
        if let Some(live) = &live {
            forecast.changes = diff::of_specs_beside(live.operator.api.template, &live.object, change.desired);
        }
        match set_refusal(live.as_ref(), &desired, cx) {
            Some(refusal) => {
                describe_change(live.as_ref(), &desired, &[], &mut forecast);
                world.refuse(refusal);
            }
            None => simulation.adopt(desired),
        }
        world.declare(forecast);
        Ok(Box::new(Self { live, ..simulation }))
    }
}
