//! The stateless pattern: members by rank, under generated names.

use std::cmp::Ordering;

use super::member::{Causes, Member, Phase};
use super::pool::{Age, MemberId, Pool};
use super::world::{Surprise, World};
use super::{Counts, Engine, endings};
use crate::model::{Cause, FieldPath, Rounding};
use crate::sim::End;
use crate::systems::rbg::set::RevisionId;

#[derive(Debug, Default)]
pub struct Stateless {
    pool: Pool,
    /// Why members were deleted, for the steps that replace them.
    vacated: Vec<Causes>,
}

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
    pub fn new(members: impl IntoIterator<Item = Member>, world: &World) -> Self {
        let victim = Cause::list([FieldPath::from("spec.scaleStrategy").field(world.spec.release.api.victims)]);
        let mut set = Self::default();
        for mut member in members {
            if member.name.as_ref().is_some_and(|name| world.spec.victims.contains(name)) {
                member.mark = Some(victim.clone());
            }
            if !member.in_flight {
                Self::leave_update(&mut member, world);
            }
            set.pool.add(member, world);
        }
        set
    }

    /// After an update in place, a member waits to be given all the marks of the hook.
    fn leave_update(member: &mut Member, world: &World) {
        let hook = world.spec.lifecycle.in_place_update.as_ref();
        let has_all = member.hook_marks(hook).all(|(_, has)| has);
        member.phase = match member.phase {
            Phase::Updating if has_all || member.is_held_by(hook) => Phase::Normal,
            Phase::Updated if has_all => Phase::Normal,
            Phase::Updating => Phase::Updated,
            other => other,
        };
    }

    fn goal(&self, world: &World) -> Goal {
        let (pool, limits) = (&self.pool, world.spec.limits());
        let [replicas, partition, unavailable] = [limits.replicas, limits.partition, limits.unavailable].map(signed);
        let mut too_old = signed(pool.active(Age::Old)) - partition;
        let mut too_new = signed(pool.active(Age::New)) - (replicas - partition);
        if world.current == world.update {
            (too_old, too_new) = (too_old.max(0), too_new.min(0));
        }
        let marked = signed(pool.marked().len());
        let for_marked = (signed(pool.down()) + marked - unavailable).clamp(0, marked);
        let for_update = if too_old.signum() * too_new.signum() < 0 { too_old.abs().min(too_new.abs()) } else { 0 };
        let allowed = if world.spec.is_paused() { 0 } else { signed(limits.surge) };
        let surge = for_marked.max(for_update).min(allowed);
        let old_surge = if for_marked >= for_update {
            (for_marked - signed(pool.marked_new())).clamp(0, surge)
        } else if too_old < 0 {
            surge
        } else {
            0
        };
        Goal {
            gap: replicas + surge - signed(pool.len()),
            old_gap: partition + old_surge - signed(pool.all(Age::Old)),
            to_move: if too_old.abs() <= too_new.abs() { too_old } else { -too_new },
            budget: unavailable + signed(pool.len()) - replicas,
        }
    }

    /// Takes back the unmarked members that were about to go, as far as the count needs them.
    fn reprieve(&mut self, world: &World) -> bool {
        let hooks = [&world.spec.lifecycle.pre_delete, &world.spec.lifecycle.in_place_update];
        if hooks.into_iter().flatten().any(|hook| hook.mark_pod_not_ready) {
            return false;
        }
        let staying = self.pool.len() - self.pool.marked().len() - self.pool.leaving().count();
        let unmarked = self.pool.leaving().filter(|(_, member)| member.mark.is_none());
        let spared: Vec<_> = unmarked.take(world.spec.replicas.saturating_sub(staying)).map(|(id, _)| id).collect();
        spared.iter().for_each(|&id| self.pool.change(id, world, |member| member.phase = Phase::Normal));
        !spared.is_empty()
    }

    fn grow(&mut self, world: &mut World, goal: &Goal) -> bool {
        let limit = world.spec.scale_limit.map_or(usize::MAX, |limit| limit.of(world.spec.replicas, Rounding::Up));
        let count = at_least_none(goal.gap).min(limit.saturating_sub(self.pool.down()));
        for made in 0..count {
            let revision = if made < at_least_none(goal.old_gap) { world.current } else { world.update };
            if world.spec.is_paused() && revision == world.update && self.pool.all(Age::Old) > 0 {
                world.surprises.insert(Surprise::CreatedWhilePaused);
            }
            let is_surge = self.pool.len() >= world.spec.replicas;
            let plain = || if is_surge { world.strategy_cause("maxSurge") } else { world.replicas_cause() };
            let causes = self.vacated.pop().unwrap_or_else(plain);
            let member = world.create(None, revision, causes);
            self.pool.add(member, world);
        }
        count > 0
    }

    fn remove_released(&mut self, world: &mut World) -> bool {
        let hook = world.spec.lifecycle.pre_delete.as_ref();
        let released: Vec<_> =
            self.pool.leaving().filter(|(_, each)| !each.is_held_by(hook)).map(|(id, _)| id).collect();
        self.remove(&released, world)
    }

    /// The first of `candidates` that may go now: any unavailable one, and ready ones within the budget.
    fn affordable(&self, candidates: impl Iterator<Item = MemberId>, goal: &Goal) -> Vec<MemberId> {
        let mut allowance = goal.budget - signed(self.pool.down());
        let affordable = candidates.filter(|&id| {
            let costs = self.pool.get(id).is_available();
            allowance -= isize::from(costs);
            !costs || allowance >= 0
        });
        affordable.collect()
    }

    fn remove_marked(&mut self, world: &mut World, goal: &Goal) -> bool {
        let most = self.pool.unavailable(None) + at_least_none(goal.budget);
        let victims = self.affordable(self.pool.marked().take(most), goal);
        self.remove(&victims, world)
    }

    fn shrink(&mut self, world: &mut World, goal: &Goal) -> bool {
        if self.pool.marked().len() > 0 || self.pool.leaving().next().is_some() {
            return false;
        }
        let surplus = at_least_none(-goal.gap);
        let old = at_least_none(-goal.old_gap).min(surplus);
        let chosen = self.pool.ranked(Age::Old).take(old).chain(self.pool.ranked(Age::New).take(surplus - old));
        let victims = self.affordable(chosen, goal);
        self.remove(&victims, world)
    }

    fn remove(&mut self, victims: &[MemberId], world: &mut World) -> bool {
        for &id in victims {
            if self.pool.get(id).is_held_by(world.spec.lifecycle.pre_delete.as_ref()) {
                self.pool.change(id, world, |member| member.phase = Phase::PreparingDelete);
            } else if let Some(member) = self.pool.take(id, world) {
                let was_surge = world.log.wave() > 0 && world.spec.limits().surge > 0;
                let plain = || if was_surge { world.strategy_cause("maxSurge") } else { world.replicas_cause() };
                let causes = member.mark.clone().unwrap_or_else(plain);
                self.vacated.extend(member.mark.clone());
                world.delete(&member, causes);
            }
        }
        !victims.is_empty()
    }

    fn update(&mut self, world: &mut World, goal: &Goal) -> bool {
        let (from, to, revision) = match goal.to_move.cmp(&0) {
            _ if world.spec.is_paused() => return false,
            Ordering::Equal => return false,
            Ordering::Greater => (Age::Old, Age::New, world.update),
            Ordering::Less => (Age::New, Age::Old, world.current),
        };
        let budget = at_least_none(goal.budget);
        let room = budget.saturating_sub(self.pool.unavailable(Some(to))).min(goal.to_move.unsigned_abs());
        let mut down = self.pool.unavailable(None);
        let chosen = self.pool.in_update_order(from).take(room).take_while(|&id| {
            let costs = self.pool.get(id).is_available();
            down += usize::from(costs);
            !costs || down <= budget
        });
        let mut changed = false;
        for id in chosen.collect::<Vec<_>>() {
            let Some(mut member) = self.pool.take(id, world) else { continue };
            changed |= Self::update_one(&mut member, revision, world);
            self.pool.put(id, member, world);
        }
        world.surprises.extend((changed && to == Age::Old).then_some(Surprise::RolledBack));
        changed
    }

    fn update_one(member: &mut Member, revision: RevisionId, world: &mut World) -> bool {
        let transition = world.transition(member, revision);
        if transition.replaces {
            let unmarked = member.mark.is_none();
            member.mark.get_or_insert_with(|| transition.causes.clone());
            return unmarked;
        }
        let held = member.rehooked || member.is_held_by(world.spec.lifecycle.in_place_update.as_ref());
        match member.phase {
            Phase::PreparingUpdate if held => return false,
            Phase::Normal if held => member.phase = Phase::PreparingUpdate,
            Phase::Updated => {
                member.phase = Phase::PreparingUpdate;
                member.rehooked = true;
            }
            _ => {
                world.overwrite(member, revision, &transition);
                member.phase = Phase::Updating;
                if !member.in_flight {
                    Self::leave_update(member, world);
                }
            }
        }
        true
    }
}

impl Engine for Stateless {
    fn pass(&mut self, world: &mut World) -> bool {
        let goal = self.goal(world);
        let changed = self.reprieve(world)
            || self.grow(world, &goal)
            || self.remove_released(world)
            || self.remove_marked(world, &goal)
            || self.shrink(world, &goal)
            || self.update(world, &goal);
        if self.pool.all(Age::Old) == 0 && !changed {
            world.current = world.update;
        }
        changed
    }

    fn finish_wave(&mut self, world: &World) -> bool {
        let started = self.pool.take_started();
        for &id in &started {
            self.pool.change(id, world, |member| {
                member.in_flight = false;
                Self::leave_update(member, world);
            });
        }
        !started.is_empty()
    }

    fn counts(&self, _world: &World) -> Counts {
        let existing = self.pool.len();
        Counts { existing, reported: existing, ready: self.pool.ready(), updated: self.pool.all(Age::New) }
    }

    fn members(&self) -> Vec<&Member> {
        let active = self.pool.in_update_order(Age::Old).chain(self.pool.in_update_order(Age::New));
        active.map(|id| self.pool.get(id)).chain(self.pool.leaving().map(|(_, member)| member)).collect()
    }

    fn drain(&mut self) -> Vec<Member> {
        std::mem::take(&mut self.pool).into_members()
    }

    fn ending(&self, world: &World) -> End {
        let (spec, goal, members) = (&world.spec, self.goal(world), self.members());
        let down: Vec<_> = members.iter().copied().filter(|member| !member.is_available()).collect();
        let outdated = self.pool.all(Age::Old);
        let wants_to_move = goal.to_move != 0 && !spec.is_paused();
        if let Some(hooked) = down.iter().find(|member| member.phase != Phase::Normal) {
            End::Blocked(endings::hook(spec, hooked))
        } else if goal.gap > 0 {
            End::Blocked(endings::scale_limit(world, &down))
        } else if goal.gap < 0 || self.pool.marked().len() > 0 || wants_to_move {
            End::Blocked(endings::budget_used_up(world, &down))
        } else if outdated == 0 {
            End::Finished
        } else if spec.is_paused() {
            End::Held(endings::paused(spec, outdated))
        } else {
            End::Held(endings::partition(spec, outdated))
        }
    }
}
