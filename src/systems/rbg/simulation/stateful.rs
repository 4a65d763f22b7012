//! The stateful pattern: members by ordinal.

use std::collections::{BTreeMap, BTreeSet};

use super::member::Member;
use super::world::{Surprise, World};
use super::{Counts, Engine, endings};
use crate::sim::End;
use crate::systems::rbg::set::Limits;

/// The indexes do not depend on the count or the partition, which a group changes from wave to wave.
#[derive(Debug, Default)]
pub struct Stateful {
    members: BTreeMap<usize, Member>,
    outdated: BTreeSet<usize>,
    unready: BTreeSet<usize>,
    /// The ordinals below `extent` that have no member and can get one.
    vacant: BTreeSet<usize>,
    extent: usize,
    /// Ordinals whose name a stranger has. They count as unready.
    taken: BTreeSet<usize>,
    started: Vec<usize>,
    /// Whether this wave has taken a ready member down.
    has_taken_ready: bool,
}

impl Stateful {
    pub fn new(members: impl IntoIterator<Item = (usize, Member)>, taken: &BTreeSet<usize>, world: &World) -> Self {
        let mut set = Self { taken: taken.clone(), ..Self::default() };
        members.into_iter().for_each(|(ordinal, member)| set.put(ordinal, member, world));
        set
    }

    fn put(&mut self, ordinal: usize, member: Member, world: &World) {
        if !world.is_updated(&member) {
            self.outdated.insert(ordinal);
        }
        if !member.is_ready() {
            self.unready.insert(ordinal);
        }
        if member.in_flight {
            self.started.push(ordinal);
        }
        self.vacant.remove(&ordinal);
        self.members.insert(ordinal, member);
    }

    fn take(&mut self, ordinal: usize) -> Option<Member> {
        let member = self.members.remove(&ordinal)?;
        self.outdated.remove(&ordinal);
        self.unready.remove(&ordinal);
        if ordinal < self.extent {
            self.vacant.insert(ordinal);
        }
        Some(member)
    }

    fn extend_to(&mut self, end: usize) {
        for ordinal in (self.extent..end).filter(|ordinal| !self.members.contains_key(ordinal)) {
            if self.taken.contains(&ordinal) { &mut self.unready } else { &mut self.vacant }.insert(ordinal);
        }
        self.extent = self.extent.max(end);
    }

    fn is_rolling(world: &World) -> bool {
        !world.spec.is_paused() && (world.current != world.update || !world.spec.release.tracks_rollout)
    }

    /// Whether every ordinal from the partition up to the count is there, updated and ready.
    fn is_rolled_out(&self, limits: Limits) -> bool {
        let none = |index: &BTreeSet<usize>| index.range(limits.partition..limits.replicas).next().is_none();
        none(&self.outdated) && none(&self.unready) && none(&self.vacant)
    }

    /// The first ordinal that the set does not want.
    fn end(&self, world: &World, limits: Limits) -> usize {
        let Limits { replicas, unavailable, surge, partition } = limits;
        if surge == 0 || world.current == world.update {
            return replicas;
        }
        let existing = self.members.range(replicas..replicas + surge).filter(|(_, member)| world.is_updated(member));
        if world.spec.is_paused() {
            return replicas + existing.count();
        }
        let serving = self.outdated.range(partition..replicas).filter(|ordinal| !self.unready.contains(ordinal));
        let needed = serving.take(unavailable + surge).count().saturating_sub(unavailable);
        replicas + if self.is_rolled_out(limits) { needed } else { needed.max(existing.count()) }
    }

    fn create(&mut self, ordinal: usize, world: &mut World, limits: Limits) {
        let revision = if ordinal < limits.partition { world.current } else { world.update };
        let causes = if ordinal < limits.replicas { world.replicas_cause() } else { world.strategy_cause("maxSurge") };
        if world.spec.is_paused() && revision == world.update && !self.outdated.is_empty() {
            world.surprises.insert(Surprise::CreatedWhilePaused);
        }
        let member = world.create(Some(ordinal), revision, causes);
        self.put(ordinal, member, world);
    }

    /// The lowest ordinal below `end` that is missing or unready, where an ordered set stops.
    fn first_gap(&self, end: usize) -> Option<usize> {
        [&self.vacant, &self.unready]
            .into_iter()
            .filter_map(|index| index.first().copied())
            .min()
            .filter(|&gap| gap < end)
    }

    /// The highest surplus member, and whether an ordered set stops at it.
    fn next_surplus(&self, world: &World, end: usize) -> Option<(usize, bool)> {
        let (&ordinal, member) = self.members.range(end..).next_back()?;
        let stops = if world.spec.release.scale_in_stops_at_ready {
            member.is_ready()
        } else {
            !member.is_ready() && self.unready.first() != Some(&ordinal)
        };
        Some((ordinal, stops && world.spec.ordered))
    }

    fn update(&mut self, world: &mut World, limits: Limits, end: usize) -> bool {
        let surging = self.members.range(limits.replicas..end);
        let mut budget =
            limits.unavailable + surging.filter(|(_, each)| each.is_ready() && world.is_updated(each)).count();
        let mut down = self.unready.len() - self.unready.range(limits.replicas..).count();
        let timer = world.spec.release.unreadiness_timer;
        let mut changed = false;
        while let Some(&ordinal) = self.outdated.range(limits.partition..end).next_back() {
            let Some(member) = self.members.get(&ordinal) else { break };
            let (is_surge, was_ready) = (ordinal >= limits.replicas, member.is_ready());
            if down >= budget && !is_surge {
                if was_ready || (timer && (member.broken.is_empty() || (world.shares_timer && self.has_taken_ready))) {
                    break;
                }
                world.surprises.extend(timer.then_some(Surprise::FreedByTimer));
            }
            self.update_one(ordinal, world, limits);
            let is_down = self.members.get(&ordinal).is_none_or(|member| !member.is_ready());
            down += usize::from(was_ready && is_down && !is_surge);
            self.has_taken_ready |= was_ready && is_down;
            // A surge ordinal that is updated in place still shows as ready, and so widens the budget.
            budget += usize::from(was_ready && is_surge && self.members.contains_key(&ordinal));
            changed = true;
        }
        changed
    }

    fn update_one(&mut self, ordinal: usize, world: &mut World, limits: Limits) {
        let Some(mut member) = self.take(ordinal) else { return };
        let transition = world.transition(&member, world.update);
        if transition.replaces {
            world.surprises.extend((limits.surge > 0).then_some(Surprise::SurgeWithReplacement));
            world.delete(&member, transition.causes.clone());
        } else {
            world.overwrite(&mut member, world.update, &transition);
            self.put(ordinal, member, world);
        }
    }

    fn broken(&self) -> impl Iterator<Item = &Member> {
        self.unready.iter().filter_map(|ordinal| self.members.get(ordinal))
    }
}

impl Engine for Stateful {
    fn pass(&mut self, world: &mut World) -> bool {
        let limits = world.spec.limits();
        self.extend_to(limits.replicas);
        let end = self.end(world, limits);
        self.extend_to(end);
        let mut changed = false;
        if let Some(gap) = self.first_gap(end).filter(|_| world.spec.ordered) {
            let is_vacant = self.vacant.contains(&gap);
            if is_vacant {
                self.create(gap, world, limits);
            }
            return is_vacant;
        }
        while let Some(&ordinal) = self.vacant.range(..end).next() {
            self.create(ordinal, world, limits);
            changed = true;
        }
        while let Some((ordinal, stops)) = self.next_surplus(world, end) {
            let Some(member) = (!stops).then(|| self.take(ordinal)).flatten() else { return changed };
            let was_surge = member.step.is_some() && limits.surge > 0;
            world.delete(&member, if was_surge { world.strategy_cause("maxSurge") } else { world.replicas_cause() });
            changed = true;
        }
        if Self::is_rolling(world) {
            changed |= self.update(world, limits, end);
            if world.spec.release.tracks_rollout && limits.partition == 0 && self.is_rolled_out(limits) {
                world.current = world.update;
            }
        }
        changed
    }

    fn finish_wave(&mut self, world: &World) -> bool {
        self.has_taken_ready = false;
        let started = std::mem::take(&mut self.started);
        for &ordinal in &started {
            if let Some(member) = self.take(ordinal) {
                self.put(ordinal, member.landed(), world);
            }
        }
        !started.is_empty()
    }

    fn counts(&self, world: &World) -> Counts {
        let replicas = world.spec.replicas;
        let existing = self.members.len();
        let unready = self.unready.len() - self.taken.iter().filter(|ordinal| self.unready.contains(ordinal)).count();
        // The status counts the ordinals that the set wants and has not created.
        let missing = replicas - (existing - self.members.range(replicas..).count());
        Counts {
            existing,
            reported: existing + missing,
            ready: existing - unready,
            updated: existing - self.outdated.len() + missing,
        }
    }

    fn members(&self) -> Vec<&Member> {
        self.members.values().rev().collect()
    }

    fn drain(&mut self) -> Vec<Member> {
        std::mem::take(&mut self.members).into_values().rev().collect()
    }

    fn ending(&self, world: &World) -> End {
        let (spec, limits) = (&world.spec, world.spec.limits());
        let end = self.end(world, limits);
        let targets: Vec<_> =
            self.outdated.range(limits.partition..end).rev().map(|each| &self.members[each]).collect();
        let surplus = self.next_surplus(world, end).and_then(|(ordinal, _)| self.members.get(&ordinal));
        let wants_more = surplus.is_some() || self.vacant.range(..end).next().is_some();
        let in_the_way = self.first_gap(end).filter(|_| spec.ordered).and_then(|gap| self.members.get(&gap));
        if let Some(ordinal) = self.taken.range(..end).next() {
            End::Blocked(endings::name_taken(spec, *ordinal))
        } else if !targets.is_empty() && !spec.is_paused() && !Self::is_rolling(world) {
            End::Blocked(endings::stranded(spec, &targets))
        } else if let Some(member) = in_the_way.filter(|_| wants_more || (!targets.is_empty() && !spec.is_paused())) {
            End::Blocked(endings::ordered_unready(world, member))
        } else if let Some(member) = surplus {
            End::Blocked(endings::ordered_scale_in(world, member))
        } else if !targets.is_empty() && !spec.is_paused() {
            End::Blocked(endings::budget_used_up(world, &self.broken().collect::<Vec<_>>()))
        } else if spec.is_paused() && !self.outdated.is_empty() {
            End::Held(endings::paused(spec, self.outdated.len()))
        } else if self.members.range(limits.replicas..).next().is_some() && !spec.is_paused() {
            End::Blocked(endings::surge_stays(world, &self.broken().collect::<Vec<_>>()))
        } else if self.outdated.is_empty() {
            End::Finished
        } else {
            End::Held(endings::partition(spec, self.outdated.len()))
        }
    }

    fn stranded(&self, world: &World) -> Vec<&Member> {
        let limits = world.spec.limits();
        let targets = self.outdated.range(limits.partition..limits.replicas).rev().map(|each| &self.members[each]);
        let (broken, serving): (Vec<_>, Vec<_>) = targets.partition(|member| !member.is_ready());
        match (world.spec.is_paused(), Self::is_rolling(world)) {
            (true, _) => Vec::new(),
            (false, true) => broken,
            (false, false) => broken.into_iter().chain(serving).collect(),
        }
    }
}
