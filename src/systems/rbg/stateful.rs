//! The stateful pattern: members by ordinal.

use std::collections::{BTreeMap, BTreeSet};

use super::endings;
use super::replica::{Replica, Set, Surprise};
use super::set_spec::Limits;
use super::simulation::Engine;
use crate::sim::{Counts, End, Member, World};

/// The indexes do not depend on the count or the partition, which a group changes from wave to wave.
#[derive(Debug, Default)]
pub struct Stateful {
    members: BTreeMap<usize, Replica>,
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
    pub fn new(members: impl IntoIterator<Item = (usize, Replica)>, taken: &BTreeSet<usize>) -> Self {
        let mut engine = Self { taken: taken.clone(), ..Self::default() };
        members.into_iter().for_each(|(ordinal, member)| engine.put(ordinal, member));
        engine
    }

    fn put(&mut self, ordinal: usize, member: Replica) {
        if !member.is_updated {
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

    fn take(&mut self, ordinal: usize) -> Option<Replica> {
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

    fn is_rolling(set: &Set) -> bool {
        !set.spec.is_paused() && (set.current != set.update || !set.spec.operator.tracks_rollout)
    }

    /// Whether every ordinal from the partition up to the count is there, updated and ready.
    fn is_rolled_out(&self, limits: Limits) -> bool {
        let none = |index: &BTreeSet<usize>| index.range(limits.partition..limits.replicas).next().is_none();
        none(&self.outdated) && none(&self.unready) && none(&self.vacant)
    }

    /// The first ordinal that the set does not want.
    fn end(&self, set: &Set, limits: Limits) -> usize {
        let Limits { replicas, unavailable, surge, partition } = limits;
        if surge == 0 || set.current == set.update {
            return replicas;
        }
        let existing = self.members.range(replicas..replicas + surge).filter(|(_, member)| member.is_updated);
        if set.spec.is_paused() {
            return replicas + existing.count();
        }
        let serving = self.outdated.range(partition..replicas).filter(|ordinal| !self.unready.contains(ordinal));
        let needed = serving.take(unavailable + surge).count().saturating_sub(unavailable);
        replicas + if self.is_rolled_out(limits) { needed } else { needed.max(existing.count()) }
    }

    fn create(&mut self, ordinal: usize, set: &mut Set, world: &mut World, limits: Limits) {
        let revision = if ordinal < limits.partition { set.current } else { set.update };
        let causes = if ordinal < limits.replicas { set.replicas_cause() } else { set.strategy_cause("maxSurge") };
        if set.spec.is_paused() && revision == set.update && !self.outdated.is_empty() {
            set.surprises.insert(Surprise::CreatedWhilePaused);
        }
        let member = set.create(world, Some(ordinal), revision, causes);
        self.put(ordinal, member);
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
    fn next_surplus(&self, set: &Set, end: usize) -> Option<(usize, bool)> {
        let (&ordinal, member) = self.members.range(end..).next_back()?;
        let stops = if set.spec.operator.scale_in_stops_at_ready {
            member.is_ready()
        } else {
            !member.is_ready() && self.unready.first() != Some(&ordinal)
        };
        Some((ordinal, stops && set.spec.ordered))
    }

    fn update(&mut self, set: &mut Set, world: &mut World, limits: Limits, end: usize) -> bool {
        let surging = self.members.range(limits.replicas..end);
        let mut budget = limits.unavailable + surging.filter(|(_, each)| each.is_ready() && each.is_updated).count();
        let mut down = self.unready.len() - self.unready.range(limits.replicas..).count();
        let timer = set.spec.operator.unreadiness_timer;
        let mut changed = false;
        while let Some(&ordinal) = self.outdated.range(limits.partition..end).next_back() {
            let Some(member) = self.members.get(&ordinal) else { break };
            let (is_surge, was_ready) = (ordinal >= limits.replicas, member.is_ready());
            if down >= budget && !is_surge {
                if was_ready || (timer && (member.broken.is_empty() || (set.shares_timer && self.has_taken_ready))) {
                    break;
                }
                if timer {
                    set.surprises.insert(Surprise::FreedByTimer);
                    world.race();
                }
            }
            self.update_one(ordinal, set, world, limits);
            let is_down = self.members.get(&ordinal).is_none_or(|member| !member.is_ready());
            down += usize::from(was_ready && is_down && !is_surge);
            self.has_taken_ready |= was_ready && is_down;
            // A surge ordinal that is updated in place may still show as ready, and so widen the budget.
            if was_ready && is_surge && self.members.contains_key(&ordinal) {
                budget += 1;
                world.race();
            }
            changed = true;
        }
        changed
    }

    fn update_one(&mut self, ordinal: usize, set: &mut Set, world: &mut World, limits: Limits) {
        let Some(mut member) = self.take(ordinal) else { return };
        let diff = set.diff(&member, set.update);
        if diff.replaces {
            set.surprises.extend((limits.surge > 0).then_some(Surprise::SurgeWithReplacement));
            set.delete(world, &member, diff.causes.clone());
        } else {
            set.overwrite(world, &mut member, set.update, &diff);
            self.put(ordinal, member);
        }
    }

    fn broken(&self) -> impl Iterator<Item = &Replica> {
        self.unready.iter().filter_map(|ordinal| self.members.get(ordinal))
    }
}

impl Engine for Stateful {
    fn pass(&mut self, set: &mut Set, world: &mut World) -> bool {
        let limits = set.spec.limits();
        self.extend_to(limits.replicas);
        let end = self.end(set, limits);
        self.extend_to(end);
        let mut changed = false;
        if let Some(gap) = self.first_gap(end).filter(|_| set.spec.ordered) {
            let is_vacant = self.vacant.contains(&gap);
            if is_vacant {
                self.create(gap, set, world, limits);
            }
            return is_vacant;
        }
        while let Some(&ordinal) = self.vacant.range(..end).next() {
            self.create(ordinal, set, world, limits);
            changed = true;
        }
        while let Some((ordinal, stops)) = self.next_surplus(set, end) {
            let Some(member) = (!stops).then(|| self.take(ordinal)).flatten() else { return changed };
            let was_surge = member.step.is_some() && limits.surge > 0;
            set.delete(world, &member, if was_surge { set.strategy_cause("maxSurge") } else { set.replicas_cause() });
            changed = true;
        }
        if Self::is_rolling(set) {
            changed |= self.update(set, world, limits, end);
            if set.spec.operator.tracks_rollout && limits.partition == 0 && self.is_rolled_out(limits) {
                set.current = set.update;
            }
        }
        changed
    }

    fn finish_wave(&mut self, _: &Set) -> bool {
        self.has_taken_ready = false;
        let started = std::mem::take(&mut self.started);
        for &ordinal in &started {
            if let Some(member) = self.take(ordinal) {
                self.put(ordinal, member.landed());
            }
        }
        !started.is_empty()
    }

    fn counts(&self, set: &Set) -> Counts {
        let replicas = set.spec.replicas;
        let existing = self.members.len();
        let unready = self.unready.len() - self.taken.iter().filter(|ordinal| self.unready.contains(ordinal)).count();
        // The status counts the ordinals that the set wants and has not created.
        let missing = replicas - (existing - self.members.range(replicas..).count());
        Counts {
            existing,
            reported: existing + missing,
            ready: existing - unready,
            updated: existing - self.outdated.len() + missing,
            ..Counts::default()
        }
    }

    fn members(&self) -> Vec<&Replica> {
        self.members.values().rev().collect()
    }

    fn drain(&mut self) -> Vec<Replica> {
        std::mem::take(&mut self.members).into_values().rev().collect()
    }

    fn ending(&self, set: &Set) -> End {
        let (spec, limits) = (&set.spec, set.spec.limits());
        let end = self.end(set, limits);
        let targets: Vec<_> =
            self.outdated.range(limits.partition..end).rev().map(|each| &self.members[each]).collect();
        let surplus = self.next_surplus(set, end).and_then(|(ordinal, _)| self.members.get(&ordinal));
        let wants_more = surplus.is_some() || self.vacant.range(..end).next().is_some();
        let in_the_way = self.first_gap(end).filter(|_| spec.ordered).and_then(|gap| self.members.get(&gap));
        if let Some(ordinal) = self.taken.range(..end).next() {
            End::Blocked(endings::name_taken(spec, *ordinal))
        } else if !targets.is_empty() && !spec.is_paused() && !Self::is_rolling(set) {
            End::Blocked(endings::stranded(spec, &targets))
        } else if let Some(member) = in_the_way.filter(|_| wants_more || (!targets.is_empty() && !spec.is_paused())) {
            End::Blocked(endings::ordered_unready(set, member))
        } else if let Some(member) = surplus {
            End::Blocked(endings::ordered_scale_in(set, member))
        } else if !targets.is_empty() && !spec.is_paused() {
            End::Blocked(endings::budget_used_up(set, &self.broken().collect::<Vec<_>>()))
        } else if spec.is_paused() && !self.outdated.is_empty() {
            End::Held(endings::paused(spec, self.outdated.len()))
        } else if self.members.range(limits.replicas..).next().is_some() && !spec.is_paused() {
            End::Blocked(endings::surge_stays(set, &self.broken().collect::<Vec<_>>()))
        } else if self.outdated.is_empty() {
            End::Finished
        } else {
            End::Held(endings::partition(spec, self.outdated.len()))
        }
    }

    fn stranded(&self, set: &Set) -> Vec<&Replica> {
        let limits = set.spec.limits();
        let targets = self.outdated.range(limits.partition..limits.replicas).rev().map(|each| &self.members[each]);
        let (broken, serving): (Vec<_>, Vec<_>) = targets.partition(|member| !member.is_ready());
        match (set.spec.is_paused(), Self::is_rolling(set)) {
            (true, _) => Vec::new(),
            (false, true) => broken,
            (false, false) => broken.into_iter().chain(serving).collect(),
        }
    }
}
