//! The stateless pattern: members by rank, under generated names.

use std::cmp::Ordering;

use super::endings;
use super::replica::{Phase, Rank, Replica, Set, Surprise};
use super::set_spec::RevisionId;
use super::simulation::Engine;
use crate::model::{Cause, Causes, FieldPath, Rounding};
use crate::sim::pool::{MemberId, Pool, Pooled};
use crate::sim::{Counts, End, Member, World};

#[derive(Default)]
pub struct Stateless {
    pool: Pool<Replica>,
    /// Why members were deleted, for the steps that replace them.
    vacated: Vec<Causes>,
}

/// Whether a member is at the set's newest revision.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    New,
    Old,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cohort {
    All(Age),
    /// Those that are not about to go.
    Active(Age),
    Preparing(Age),
    Unavailable(Age),
    /// By whether they are available.
    Marked(bool, Age),
    /// Those in `PreparingDelete`.
    Leaving,
    Unready,
    /// The unavailable members that count against a deletion: the unmarked, and those about to go.
    Down,
}

impl Pooled for Replica {
    type Cohort = Cohort;
    type Rank = Option<Rank>;

    fn places(&self) -> impl Iterator<Item = (Cohort, Option<Rank>)> {
        let age = if self.is_updated { Age::New } else { Age::Old };
        let (available, leaving) = (self.is_available(), self.phase == Phase::PreparingDelete);
        let marked = self.mark.is_some() && !leaving;
        [
            Some((Cohort::All(age), None)),
            Some(if leaving { (Cohort::Leaving, None) } else { (Cohort::Active(age), Some(self.rank())) }),
            (self.phase == Phase::PreparingUpdate).then(|| (Cohort::Preparing(age), Some(self.rank()))),
            (!available).then_some((Cohort::Unavailable(age), None)),
            marked.then_some((Cohort::Marked(available, age), None)),
            (!self.is_ready()).then_some((Cohort::Unready, None)),
            (!available && !marked).then_some((Cohort::Down, None)),
        ]
        .into_iter()
        .flatten()
    }

    fn is_in_flight(&self) -> bool {
        self.in_flight
    }
}

/// Unavailable ones first, then the new revision.
const MARKED: [Cohort; 4] = [
    Cohort::Marked(false, Age::New),
    Cohort::Marked(false, Age::Old),
    Cohort::Marked(true, Age::New),
    Cohort::Marked(true, Age::Old),
];

/// What a pass works towards.
struct Goal {
    /// How many members to add or, if negative, to remove.
    gap: isize,
    /// The same for the old revision alone.
    old_gap: isize,
    /// How many to move to the new revision or, if negative, back to the old one.
    to_move: isize,
    /// How many members may be unavailable.
    budget: isize,
}

fn signed(count: usize) -> isize {
    isize::try_from(count).unwrap_or(isize::MAX)
}

fn at_least_none(count: isize) -> usize {
    usize::try_from(count).unwrap_or(0)
}

impl Stateless {
    pub fn new(members: impl IntoIterator<Item = Replica>, set: &Set) -> Self {
        let named_cause = Cause::list([FieldPath::from("spec.scaleStrategy").field(set.spec.operator.api.to_delete)]);
        let mut engine = Self::default();
        for mut member in members {
            if member.name.as_ref().is_some_and(|name| set.spec.to_delete.contains(name)) {
                member.mark = Some(named_cause.clone());
            }
            if !member.in_flight {
                Self::leave_update(&mut member, set);
            }
            engine.pool.add(member);
        }
        engine
    }

    /// After an update in place, a member waits to be given all the marks of the hook.
    fn leave_update(member: &mut Replica, set: &Set) {
        let hook = set.spec.lifecycle.in_place_update.as_ref();
        let has_all = member.hook_marks(hook).all(|(_, has)| has);
        member.phase = match member.phase {
            Phase::Updating if has_all || member.is_held_by(hook) => Phase::Normal,
            Phase::Updated if has_all => Phase::Normal,
            Phase::Updating => Phase::Updated,
            other => other,
        };
    }

    fn marked(&self) -> impl Iterator<Item = MemberId> {
        MARKED.into_iter().flat_map(|cohort| self.pool.ranked(cohort))
    }

    fn marked_count(&self) -> usize {
        MARKED.into_iter().map(|cohort| self.pool.count(cohort)).sum()
    }

    fn unavailable(&self) -> usize {
        self.pool.count(Cohort::Unavailable(Age::New)) + self.pool.count(Cohort::Unavailable(Age::Old))
    }

    fn leaving(&self) -> impl Iterator<Item = (MemberId, &Replica)> {
        self.pool.ranked(Cohort::Leaving).map(|id| (id, self.pool.get(id)))
    }

    fn in_update_order(&self, age: Age) -> impl Iterator<Item = MemberId> {
        let others =
            self.pool.ranked(Cohort::Active(age)).filter(|&id| self.pool.get(id).phase != Phase::PreparingUpdate);
        self.pool.ranked(Cohort::Preparing(age)).chain(others)
    }

    fn goal(&self, set: &Set) -> Goal {
        let (pool, limits) = (&self.pool, set.spec.limits());
        let [replicas, partition, unavailable] = [limits.replicas, limits.partition, limits.unavailable].map(signed);
        let mut too_old = signed(pool.count(Cohort::Active(Age::Old))) - partition;
        let mut too_new = signed(pool.count(Cohort::Active(Age::New))) - (replicas - partition);
        if set.current == set.update {
            (too_old, too_new) = (too_old.max(0), too_new.min(0));
        }
        let marked = signed(self.marked_count());
        let for_marked = (signed(pool.count(Cohort::Down)) + marked - unavailable).clamp(0, marked);
        let for_update = if too_old.signum() * too_new.signum() < 0 { too_old.abs().min(too_new.abs()) } else { 0 };
        let allowed = if set.spec.is_paused() { 0 } else { signed(limits.surge) };
        let surge = for_marked.max(for_update).min(allowed);
        let old_surge = if for_marked >= for_update {
            (for_marked
                - signed(pool.count(Cohort::Marked(false, Age::New)) + pool.count(Cohort::Marked(true, Age::New))))
            .clamp(0, surge)
        } else if too_old < 0 {
            surge
        } else {
            0
        };
        Goal {
            gap: replicas + surge - signed(pool.members().len()),
            old_gap: partition + old_surge - signed(pool.count(Cohort::All(Age::Old))),
            to_move: if too_old.abs() <= too_new.abs() { too_old } else { -too_new },
            budget: unavailable + signed(pool.members().len()) - replicas,
        }
    }

    /// Takes back the unmarked members that were about to go, as far as the count needs them.
    fn reprieve(&mut self, set: &Set) -> bool {
        let hooks = [&set.spec.lifecycle.pre_delete, &set.spec.lifecycle.in_place_update];
        if hooks.into_iter().flatten().any(|hook| hook.mark_pod_not_ready) {
            return false;
        }
        let staying = self.pool.members().len() - self.marked_count() - self.leaving().count();
        let unmarked = self.leaving().filter(|(_, member)| member.mark.is_none());
        let spared: Vec<_> = unmarked.take(set.spec.replicas.saturating_sub(staying)).map(|(id, _)| id).collect();
        spared.iter().for_each(|&id| _ = self.pool.change(id, |member| member.phase = Phase::Normal));
        !spared.is_empty()
    }

    fn grow(&mut self, set: &mut Set, world: &mut World, goal: &Goal) -> bool {
        let limit = set.spec.scale_limit.map_or(usize::MAX, |limit| limit.of(set.spec.replicas, Rounding::Up));
        let count = at_least_none(goal.gap).min(limit.saturating_sub(self.pool.count(Cohort::Down)));
        for made in 0..count {
            let revision = if made < at_least_none(goal.old_gap) { set.current } else { set.update };
            if set.spec.is_paused() && revision == set.update && self.pool.count(Cohort::All(Age::Old)) > 0 {
                set.surprises.insert(Surprise::CreatedWhilePaused);
            }
            let is_surge = self.pool.members().len() >= set.spec.replicas;
            let plain = || if is_surge { set.strategy_cause("maxSurge") } else { set.replicas_cause() };
            let causes = self.vacated.pop().unwrap_or_else(plain);
            let member = set.create(world, None, revision, causes);
            self.pool.add(member);
        }
        count > 0
    }

    fn remove_released(&mut self, set: &mut Set, world: &mut World) -> bool {
        let hook = set.spec.lifecycle.pre_delete.as_ref();
        let released: Vec<_> = self.leaving().filter(|(_, each)| !each.is_held_by(hook)).map(|(id, _)| id).collect();
        self.remove(&released, set, world)
    }

    /// The first of `candidates` that may go now: any unavailable one, and ready ones within the budget.
    fn affordable(&self, candidates: impl Iterator<Item = MemberId>, goal: &Goal) -> Vec<MemberId> {
        let mut allowance = goal.budget - signed(self.pool.count(Cohort::Down));
        let affordable = candidates.filter(|&id| {
            let costs = self.pool.get(id).is_available();
            allowance -= isize::from(costs);
            !costs || allowance >= 0
        });
        affordable.collect()
    }

    fn remove_marked(&mut self, set: &mut Set, world: &mut World, goal: &Goal) -> bool {
        let most = self.unavailable() + at_least_none(goal.budget);
        let to_delete = self.affordable(self.marked().take(most), goal);
        self.remove(&to_delete, set, world)
    }

    fn shrink(&mut self, set: &mut Set, world: &mut World, goal: &Goal) -> bool {
        if self.marked_count() > 0 || self.leaving().next().is_some() {
            return false;
        }
        let surplus = at_least_none(-goal.gap);
        let old = at_least_none(-goal.old_gap).min(surplus);
        let chosen = self
            .pool
            .ranked(Cohort::Active(Age::Old))
            .take(old)
            .chain(self.pool.ranked(Cohort::Active(Age::New)).take(surplus - old));
        let to_delete = self.affordable(chosen, goal);
        self.remove(&to_delete, set, world)
    }

    fn remove(&mut self, to_delete: &[MemberId], set: &mut Set, world: &mut World) -> bool {
        for &id in to_delete {
            if self.pool.get(id).is_held_by(set.spec.lifecycle.pre_delete.as_ref()) {
                self.pool.change(id, |member| member.phase = Phase::PreparingDelete);
            } else if let Some(member) = self.pool.take(id) {
                let was_surge = world.wave() > 0 && set.spec.limits().surge > 0;
                let plain = || if was_surge { set.strategy_cause("maxSurge") } else { set.replicas_cause() };
                let causes = member.mark.clone().unwrap_or_else(plain);
                self.vacated.extend(member.mark.clone());
                set.delete(world, &member, causes);
            }
        }
        !to_delete.is_empty()
    }

    fn update(&mut self, set: &mut Set, world: &mut World, goal: &Goal) -> bool {
        let (from, to, revision) = match goal.to_move.cmp(&0) {
            _ if set.spec.is_paused() => return false,
            Ordering::Equal => return false,
            Ordering::Greater => (Age::Old, Age::New, set.update),
            Ordering::Less => (Age::New, Age::Old, set.current),
        };
        let budget = at_least_none(goal.budget);
        let room = budget.saturating_sub(self.pool.count(Cohort::Unavailable(to))).min(goal.to_move.unsigned_abs());
        let mut down = self.unavailable();
        let chosen = self.in_update_order(from).take(room).take_while(|&id| {
            let costs = self.pool.get(id).is_available();
            down += usize::from(costs);
            !costs || down <= budget
        });
        let (chosen, mut changed) = (chosen.collect::<Vec<_>>(), false);
        // The first ready pod of a surge frees an unready member, which may end the surge before the next is ready.
        if world.wave() > 0 && set.spec.limits().surge > 1 && chosen.iter().any(|&id| !self.pool.get(id).is_available())
        {
            world.race();
        }
        for id in chosen {
            changed |= self.pool.change(id, |member| Self::update_one(member, revision, set, world)) == Some(true);
        }
        set.surprises.extend((changed && to == Age::Old).then_some(Surprise::RolledBack));
        changed
    }

    fn update_one(member: &mut Replica, revision: RevisionId, set: &mut Set, world: &mut World) -> bool {
        let diff = set.diff(member, revision);
        if diff.replaces {
            let unmarked = member.mark.is_none();
            member.mark.get_or_insert_with(|| diff.causes.clone());
            return unmarked;
        }
        let held = member.rehooked || member.is_held_by(set.spec.lifecycle.in_place_update.as_ref());
        match member.phase {
            Phase::PreparingUpdate if held => return false,
            Phase::Normal if held => member.phase = Phase::PreparingUpdate,
            Phase::Updated => {
                member.phase = Phase::PreparingUpdate;
                member.rehooked = true;
            }
            _ => {
                set.overwrite(world, member, revision, &diff);
                member.phase = Phase::Updating;
                if !member.in_flight {
                    Self::leave_update(member, set);
                }
            }
        }
        true
    }
}

impl Engine for Stateless {
    fn pass(&mut self, set: &mut Set, world: &mut World) -> bool {
        let goal = self.goal(set);
        let changed = self.reprieve(set)
            || self.grow(set, world, &goal)
            || self.remove_released(set, world)
            || self.remove_marked(set, world, &goal)
            || self.shrink(set, world, &goal)
            || self.update(set, world, &goal);
        if self.pool.count(Cohort::All(Age::Old)) == 0 && !changed {
            set.current = set.update;
        }
        changed
    }

    fn finish_wave(&mut self, set: &Set) -> bool {
        self.pool.finish_wave(|member| {
            member.in_flight = false;
            Self::leave_update(member, set);
        })
    }

    fn counts(&self, _world: &Set) -> Counts {
        let existing = self.pool.members().len();
        Counts {
            existing,
            reported: existing,
            ready: existing - self.pool.count(Cohort::Unready),
            updated: self.pool.count(Cohort::All(Age::New)),
            ..Counts::default()
        }
    }

    fn members(&self) -> Vec<&Replica> {
        let active = self.in_update_order(Age::Old).chain(self.in_update_order(Age::New));
        active.map(|id| self.pool.get(id)).chain(self.leaving().map(|(_, member)| member)).collect()
    }

    fn drain(&mut self) -> Vec<Replica> {
        self.pool.drain()
    }

    fn ending(&self, set: &Set) -> End {
        let (spec, goal, members) = (&set.spec, self.goal(set), self.members());
        let down: Vec<_> = members.iter().copied().filter(|member| !member.is_available()).collect();
        let outdated = self.pool.count(Cohort::All(Age::Old));
        let wants_to_move = goal.to_move != 0 && !spec.is_paused();
        if let Some(hooked) = down.iter().find(|member| member.phase != Phase::Normal) {
            End::Blocked(endings::hook(spec, hooked))
        } else if goal.gap > 0 {
            End::Blocked(endings::scale_limit(set, &down))
        } else if goal.gap < 0 || self.marked_count() > 0 || wants_to_move {
            End::Blocked(endings::budget_used_up(set, &down))
        } else if outdated == 0 {
            End::Finished
        } else if spec.is_paused() {
            End::Held(endings::paused(spec, outdated))
        } else {
            End::Held(endings::partition(spec, outdated))
        }
    }
}
