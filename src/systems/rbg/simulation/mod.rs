//! Runs a set's controller on its members, wave by wave.
//!
//! A wave is all that passes start until one changes nothing. Then its work finishes. Every pass
//! costs only as much as it changes, so a rollout of one instance at a time stays linear.

mod endings;
mod log;
mod member;
mod pool;
mod start;
mod stateful;
mod stateless;
mod ties;
mod warnings;
mod world;

use std::collections::BTreeSet;

use crate::model::{Cause, Notice, Reason, Step};
use crate::sim::ordinal::ordinal_in;
use crate::sim::{End, SetForecast};
use crate::systems::rbg::effect::labels_lost;
use crate::systems::rbg::set::{Pattern, SetSpec, Steering};
use member::Phase;
use stateful::Stateful;
use stateless::Stateless;
use world::{Surprise, World};

pub use member::Member;
pub use warnings::disregarded;

/// One of the two patterns.
trait Engine {
    /// Does what one reconcile does, and says whether that was anything.
    fn pass(&mut self, world: &mut World) -> bool;

    /// Lets the work in flight finish, and says whether there was any.
    fn finish_wave(&mut self, world: &World) -> bool;

    fn counts(&self, world: &World) -> Counts;

    /// In the order in which they would be updated.
    fn members(&self) -> Vec<&Member>;

    fn drain(&mut self) -> Vec<Member>;

    /// Asked at rest.
    fn ending(&self, world: &World) -> End;

    /// Asked at rest: the outdated members that only a deletion brings to the newest template.
    fn stranded(&self, _world: &World) -> Vec<&Member> {
        Vec::new()
    }
}

/// What a set's status says.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub existing: usize,
    /// `status.replicas`.
    pub reported: usize,
    pub ready: usize,
    /// Started, whether ready or not.
    pub updated: usize,
}

pub struct Simulation {
    world: World,
    engine: Box<dyn Engine>,
    /// Members that do not fit the pattern.
    misfits: Vec<Member>,
    taken: BTreeSet<usize>,
    /// Members among which the controller picks freely.
    ties: Vec<Vec<String>>,
    /// Passes left before the set is taken to be going in circles.
    fuel: usize,
    /// The set as it was at the start.
    before: SetForecast,
}

impl Simulation {
    /// Hands the members to the engine of the spec's pattern.
    fn seat(&mut self, members: Vec<Member>) {
        const PASSES_PER_MEMBER: usize = 20;
        let (world, spec) = (&self.world, &self.world.spec);
        self.fuel = PASSES_PER_MEMBER * (members.len() + spec.replicas + 10);
        let slot = |member: &Member| ordinal_in(member.name.as_deref()?, spec.name());
        let fits = |member: &Member| {
            member.pattern == spec.pattern && (spec.pattern == Pattern::Stateless || slot(member).is_some())
        };
        let (mut members, misfits): (Vec<_>, Vec<_>) = members.into_iter().partition(fits);
        // Among equals the controller picks freely; it has been seen to take those of an unfinished rollout first.
        members.sort_by_key(|member| member.revision == Some(world.current));
        self.misfits = misfits;
        self.engine = match spec.pattern {
            Pattern::Stateless => Box::new(Stateless::new(members, world)),
            Pattern::Stateful => {
                let seated = members.into_iter().filter_map(|member| Some((slot(&member)?, member)));
                Box::new(Stateful::new(seated, &self.taken, world))
            }
        };
        self.ties =
            if spec.pattern == Pattern::Stateless { ties::find(self.engine.members(), world) } else { Vec::new() };
    }

    fn drain(&mut self) -> Vec<Member> {
        let mut members = self.engine.drain();
        members.append(&mut self.misfits);
        members
    }

    /// The set is given a new spec.
    pub fn adopt(&mut self, spec: SetSpec) {
        let mut members = self.drain();
        let named = &self.world.spec.victims;
        for spared in members.iter_mut().filter(|each| each.name.as_ref().is_some_and(|name| named.contains(name))) {
            spared.mark = None;
        }
        self.world.adopt(spec);
        self.seat(members);
    }

    /// Another stateful set is reconciled whenever this one moves.
    pub fn share_timer(&mut self) {
        self.world.shares_timer = true;
    }

    /// Says whether that changes anything.
    pub fn steer(&mut self, steering: Steering) -> bool {
        let spec = &mut self.world.spec;
        let changed = spec.steering() != steering;
        spec.replicas = steering.replicas;
        (spec.strategy.partition, spec.strategy.max_unavailable) = (steering.partition, steering.max_unavailable);
        changed
    }

    /// The set is deleted because of the field at `cause`. It starts afresh unless it is steered to 0.
    pub fn clear(&mut self, cause: &str) {
        let causes = Cause::list([cause]);
        self.drain().iter().for_each(|member| self.world.delete(member, causes.clone()));
        self.world.current = self.world.update;
        self.seat(Vec::new());
    }

    /// Runs passes until one changes nothing, and says whether any did.
    pub fn settle(&mut self) -> bool {
        let mut changed = false;
        self.delete_misfits();
        while self.fuel > 0 && self.engine.pass(&mut self.world) {
            self.fuel -= 1;
            changed = true;
        }
        changed
    }

    /// The controller finds them by the set's selector, which those made without one may not match.
    fn delete_misfits(&mut self) {
        if self.misfits.is_empty() || !self.spec().release.deletes_misfits {
            return;
        }
        let Some(selector) = self.spec().selector() else { return };
        for misfit in self.misfits.extract_if(.., |misfit| selector.matches(misfit.labels())) {
            self.world.surprises.insert(Surprise::PatternChanged);
            self.world.delete(&misfit, Cause::list([self.world.spec.pattern_path()]));
        }
    }

    /// Lets the wave finish, and says whether anything was in it.
    pub fn finish_wave(&mut self) -> bool {
        let any = self.engine.finish_wave(&self.world) | self.world.log.current_steps().next().is_some();
        self.world.log.next_wave();
        any
    }

    pub fn run(&mut self) {
        while self.settle() | self.finish_wave() {}
    }

    pub fn spec(&self) -> &SetSpec {
        &self.world.spec
    }

    pub fn counts(&self) -> Counts {
        self.engine.counts(&self.world)
    }

    pub fn has_two_revisions(&self) -> bool {
        self.world.current != self.world.update
    }

    pub fn is_disrupting(&self) -> bool {
        self.world.log.current_steps().any(|step| step.action.disrupts())
    }

    /// In the order in which they would be updated.
    pub fn members(&self) -> Vec<&Member> {
        self.engine.members().into_iter().chain(&self.misfits).collect()
    }

    pub fn is_updated(&self, member: &Member) -> bool {
        self.world.is_updated(member)
    }

    /// What holds a member beside its pods.
    pub fn waiting(&self, member: &Member) -> Option<Notice> {
        let spec = self.spec();
        if spec.pattern == Pattern::Stateless {
            return (!matches!(member.phase, Phase::Normal | Phase::Updating)).then(|| endings::hook(spec, member));
        }
        let outdated_and_broken = !member.is_ready() && !self.is_updated(member) && self.has_two_revisions();
        (outdated_and_broken && spec.release.unreadiness_timer && !spec.ordered && !spec.is_paused())
            .then(|| warnings::of_surprise(Surprise::FreedByTimer, spec))?
    }

    /// At rest: whether it has outdated members and sees no rollout.
    pub fn is_stranded(&self) -> bool {
        matches!(self.engine.ending(&self.world), End::Blocked(notice) if notice.code == Reason::Stranded)
    }

    /// At rest: for each member that only a deletion brings to the newest template, that step.
    pub fn rescues(&self) -> Vec<Step> {
        let mut world = World::new(self.spec().clone(), self.world.revisions.clone());
        for member in self.engine.stranded(&self.world) {
            let causes = world.transition(member, world.update).causes.clone();
            world.delete(member, causes.clone());
            let slot = member.name.as_deref().and_then(|name| ordinal_in(name, world.spec.name()));
            world.create(slot, world.update, causes);
        }
        world.log.into_waves().into_iter().flatten().collect()
    }

    pub fn into_forecast(self) -> SetForecast {
        let (world, spec) = (&self.world, &self.world.spec);
        let end = if self.fuel == 0 {
            End::Unknown(endings::restless(spec))
        } else if world.surprises.contains(&Surprise::LabelsWiped) && !spec.release.replaces_unlabelled {
            End::Blocked(labels_lost(spec.release))
        } else {
            match self.engine.ending(world) {
                End::Finished if !self.misfits.is_empty() => End::Blocked(endings::left_behind(spec, &self.misfits)),
                end => end,
            }
        };
        let outdated = self.engine.members().into_iter().filter(|member| !world.is_updated(member));
        let mut forecast = SetForecast {
            name: spec.name().to_owned(),
            role: spec.address.role.clone(),
            controller: spec.release.name.to_owned(),
            end,
            remaining: outdated.filter_map(|member| member.name.clone()).collect(),
            warnings: world.surprises.iter().filter_map(|&surprise| warnings::of_surprise(surprise, spec)).collect(),
            ..self.before
        };
        forecast.remaining.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        forecast.waves = if self.fuel == 0 { Vec::new() } else { self.world.log.into_waves() };
        ties::mark(&mut forecast.waves, &self.ties);
        forecast
    }
}
