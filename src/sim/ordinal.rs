//! Pods by ordinal, as the StatefulSet controller and its forks roll them.
//!
//! A wave costs what it touches: the slots that need work are kept in order, never searched for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Counts, Member, World};
use crate::model::{
    Action, Cause, Causes, FieldPath, Footprint, Health, Kind, Notice, Object, Pod, REVISION_LABEL, Snapshot, Step,
};

/// In ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ordinals(Vec<usize>);

impl Ordinals {
    /// The first `count` ordinals from `start` that are not reserved.
    pub fn new(start: usize, count: usize, mut reserved: Vec<RangeInclusive<usize>>) -> Self {
        reserved.sort_by_key(|range| *range.start());
        let (mut wanted, mut next) = (Vec::with_capacity(count), start);
        for range in reserved {
            wanted.extend((next..*range.start()).take(count - wanted.len()));
            next = next.max(range.end().saturating_add(1));
        }
        wanted.extend((next..usize::MAX).take(count - wanted.len()));
        Self(wanted)
    }

    pub fn contains(&self, ordinal: usize) -> bool {
        self.0.binary_search(&ordinal).is_ok()
    }

    pub fn as_slice(&self) -> &[usize] {
        &self.0
    }
}

/// The number in a name of the form `<set>-<digits>`.
pub fn ordinal_in(name: &str, set: &str) -> Option<usize> {
    let digits = name.strip_prefix(set)?.strip_prefix('-')?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

/// The objects whose names are the set's and a suffix.
pub fn named_after<'a>(set: &Object, kind: &Kind, snapshot: &'a Snapshot) -> Vec<&'a Object> {
    snapshot.prefixed(kind, set.namespace(), &format!("{}-", set.name()))
}

/// A strategy as one controller, with its gates, reads it.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub ordinals: Ordinals,
    /// `OrderedReady`, as opposed to `Parallel`.
    pub ordered: bool,
    pub on_delete: bool,
    pub partition: usize,
    pub order: UpdateOrder,
    /// At least 1.
    pub budget: usize,
    pub min_ready_seconds: u32,
    pub paused: bool,
    pub policy: UpdatePolicy,
    /// The partition counts the pods that stay old, whichever they are, and [`Marks::rank`] orders the rest.
    pub unordered: bool,
    /// How many unavailable pods, counted from the lowest, stop a parallel creation.
    pub creation_budget: Option<usize>,
    /// Paths of fields that have no effect.
    pub inert: &'static [&'static str],
    pub assumptions: Vec<Notice>,
    pub warnings: Vec<Notice>,
}

/// How the update step spends its budget as it goes down the outdated pods.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum UpdateOrder {
    /// One pod at a time, once every higher pod is available.
    #[default]
    OneByOne,
    /// The next pod goes while fewer than the budget are unavailable.
    Budget,
    /// The same, but a pod that is already unavailable goes in its turn even if the budget is used up.
    BrokenInTurn,
    /// The same, and such pods go first.
    BrokenFirst,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum UpdatePolicy {
    #[default]
    Recreate,
    InPlaceIfPossible,
    InPlaceOnly,
}

/// What a pod's metadata tells its controller.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    /// The greater goes first in an unordered update.
    pub rank: (i64, i64),
    /// The label that asks for this pod to be replaced.
    pub replace: Option<&'static str>,
    /// A hook holds its deletion.
    pub holds_deletion: bool,
    /// A hook holds its update in place.
    pub holds_update: bool,
    /// Any update in place closes a readiness gate for a moment.
    pub closes_gate: bool,
    /// After an update in place, a hook keeps it unavailable.
    pub held_after_update: bool,
    /// It stays unavailable until a hook lets it go.
    pub hooked: bool,
    /// It is unavailable until the controller has finished with it.
    pub settling: bool,
}
/// What it takes to bring a pod to the desired template.
#[derive(Debug)]
pub struct UpdateDiff {
    pub action: Action,
    pub causes: Causes,
    /// False where the pod's revision could not be read.
    pub certain: bool,
}
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SlotState {
    Available,
    /// Unready until it is replaced or restarted.
    Broken,
    /// Unavailable until a lifecycle hook lets it go.
    Hooked,
    /// Failed or Succeeded, so the controller replaces it.
    Ended,
    #[default]
    Missing,
    /// A pod that the set cannot own has the name.
    Taken,
}

#[derive(Debug, Clone, Default)]
pub struct Slot {
    pub ordinal: usize,
    pub name: String,
    /// The pod that has the name now.
    pub pod: Option<(Object, Arc<Pod>)>,
    /// Whether that pod has the desired template, whatever is to replace it.
    pub pod_is_updated: bool,
    pub state: SlotState,
    /// Nothing once it has the desired template.
    pub diff: Option<Arc<UpdateDiff>>,
    /// Whether a new pod in this place gets the old template.
    pub returns_old: bool,
    /// Whether the live spec has this place.
    pub was_wanted: bool,
    pub marks: Marks,
    pub resources: Footprint,
}

impl Slot {
    pub fn exists(&self) -> bool {
        !matches!(self.state, SlotState::Missing | SlotState::Taken)
    }

    pub fn is_terminating(&self) -> bool {
        self.pod.as_ref().is_some_and(|(object, _)| object.is_terminating())
    }

    /// Whether it counts as available only because it is assumed to become ready.
    pub fn is_starting(&self) -> bool {
        self.state == SlotState::Available && self.pod.as_ref().is_some_and(|(_, pod)| pod.health == Health::Starting)
    }

    pub fn revision(&self) -> &str {
        self.pod.as_ref().and_then(|(object, _)| object.label(REVISION_LABEL)).unwrap_or_default()
    }

    pub fn keeps_pod(&self) -> bool {
        matches!(self.state, SlotState::Available | SlotState::Broken | SlotState::Hooked) && !self.is_terminating()
    }
}
/// What keeps the controller from its next step.
#[derive(Debug, Clone)]
pub enum Obstacle {
    /// The controller waits for this pod.
    Waits(Slot),
    /// This pod and the other unavailable ones use up the budget.
    Budget(Slot),
    /// This pod cannot change in place, and may not be replaced.
    InPlaceOnly(Slot),
}

/// Breaks where the pass ends early, with the obstacle unless it only waits for its own wave.
type Flow = ControlFlow<Option<Obstacle>>;

/// A set's slots and the pods in them, once the work in flight has finished. The queues hold positions in `wanted`.
#[derive(Default)]
pub struct Slots {
    pub rules: Rules,
    /// One for each wanted ordinal, ascending.
    pub wanted: Vec<Slot>,
    /// The pods at other ordinals, ascending.
    pub condemned: Vec<Slot>,
    /// What a pod made from the last finished rollout's template lacks.
    pub old_diff: Option<Arc<UpdateDiff>>,
    /// The marks of a new pod with an ordinal, by whether it is updated.
    pub new_marks: Option<Box<dyn Fn(usize, bool) -> Marks>>,
    /// What a pod of the desired template holds.
    pub new_resources: Footprint,
    /// The same for the last finished rollout's template, if that is on record.
    pub old_resources: Footprint,
    /// Why pods come and go.
    pub scaling: Causes,
    /// What ended the last pass.
    obstacle: Option<Obstacle>,
    is_queued: bool,
    wave: Vec<Step>,
    /// A pass goes as far as it can, so a wave has one.
    has_acted: bool,
    /// Slots that need a new pod.
    vacant: BTreeSet<usize>,
    /// Pods that are unavailable and stay so.
    down: BTreeSet<usize>,
    /// Pods that are unavailable until this wave ends.
    busy: BTreeSet<usize>,
    /// Outdated pods within the partition, the next first.
    queue: VecDeque<usize>,
    /// How many pods are outdated, also below the partition.
    outdated: usize,
    /// Pods that are marked for replacement, the next first.
    marked: VecDeque<usize>,
    /// A parallel scale-in takes one pass.
    scaled_in: bool,
}

impl Member for Slot {
    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn is_ready(&self) -> bool {
        self.state == SlotState::Available
    }

    fn resources(&self) -> Footprint {
        self.resources.clone()
    }
}

impl Slots {
    pub fn reconcile(&mut self, world: &mut World) -> bool {
        if self.has_acted {
            return false;
        }
        self.enqueue();
        self.obstacle = self.pass().break_value().flatten();
        self.has_acted = !self.wave.is_empty();
        self.wave.drain(..).for_each(|step| _ = world.emit(step, None));
        self.has_acted
    }

    pub fn finish_wave(&mut self) -> bool {
        self.busy.clear();
        std::mem::take(&mut self.has_acted)
    }

    /// Valid after [`Slots::enqueue`].
    pub fn counts(&self) -> Counts {
        let existing = self.wanted.len() - self.vacant.len() + self.condemned.len();
        let (desired, ready) = (self.wanted.len(), existing - self.down.len() - self.busy.len());
        let (updated, has_two_revisions) = (existing.saturating_sub(self.outdated), self.old_diff.is_some());
        Counts { desired, existing, reported: existing, pods: existing, ready, updated, has_two_revisions }
    }

    /// At rest: what keeps the controller from its next step.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.obstacle.clone().or_else(|| self.all().find(|slot| slot.state == SlotState::Hooked).map(hooked))
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Slot> {
        self.wanted.iter().chain(&self.condemned)
    }

    /// The wanted positions in the order in which an update would take them.
    pub fn update_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.wanted.len()).rev().collect();
        if self.rules.unordered {
            order.sort_by_key(|&at| Reverse(self.wanted[at].marks.rank));
        }
        order
    }

    /// Puts a new pod in a wanted slot.
    pub fn renew(&mut self, at: usize) {
        let slot = &mut self.wanted[at];
        slot.diff = self.old_diff.clone().filter(|_| slot.returns_old);
        slot.resources = if slot.diff.is_some() { &self.old_resources } else { &self.new_resources }.clone();
        slot.marks = self.new_marks.as_ref().map(|marks| marks(slot.ordinal, slot.diff.is_none())).unwrap_or_default();
        slot.state = if slot.marks.hooked { SlotState::Hooked } else { SlotState::Available };
    }

    /// Lowers the count without a search, if the pods that go are all updated and available.
    pub fn shrink_to(&mut self, count: usize) -> bool {
        let is_plain = |surplus: &[Slot]| surplus.iter().all(|slot| slot.is_ready() && slot.diff.is_none());
        let shrinks = self.busy.range(count..).next().is_none() && self.wanted.get(count..).is_some_and(is_plain);
        if shrinks {
            self.condemned.splice(0..0, self.wanted.drain(count..));
            self.scaled_in = false;
        }
        shrinks
    }

    /// Moves a partition that goes by ordinal, without seating all slots anew. A pod that is on its way below it comes back old.
    pub fn move_partition(&mut self, partition: usize) -> bool {
        let passed = partition.min(self.rules.partition)..partition.max(self.rules.partition);
        let is_plain =
            self.is_queued && self.vacant.is_empty() && self.down.is_empty() && passed.end <= self.wanted.len();
        if !is_plain || self.rules.unordered || self.rules.on_delete {
            return false;
        }
        while self.queue.pop_back_if(|at| *at < partition).is_some() {}
        for at in passed.rev() {
            self.wanted[at].returns_old = at < partition;
            if at < partition && self.wanted[at].diff.is_none() && self.busy.contains(&at) {
                self.renew(at);
                self.outdated += usize::from(self.wanted[at].diff.is_some());
            } else if at >= partition && self.wanted[at].diff.is_some() {
                self.queue.push_back(at);
            }
        }
        self.rules.partition = partition;
        true
    }

    /// Takes out all slots by ordinal, to be seated under other rules.
    pub fn drain(&mut self) -> BTreeMap<usize, Slot> {
        (self.is_queued, self.scaled_in) = (false, false);
        self.wanted.drain(..).chain(self.condemned.drain(..)).map(|slot| (slot.ordinal, slot)).collect()
    }

    pub fn enqueue(&mut self) {
        if std::mem::replace(&mut self.is_queued, true) {
            return;
        }
        self.condemned.retain(Slot::exists);
        let wanted = &self.wanted;
        let positions = |test: fn(&Slot) -> bool| (0..wanted.len()).filter(move |&at| test(&wanted[at]));
        self.vacant =
            positions(|slot| matches!(slot.state, SlotState::Missing | SlotState::Ended | SlotState::Taken)).collect();
        self.down = positions(|slot| matches!(slot.state, SlotState::Broken | SlotState::Hooked)).collect();
        self.outdated = positions(|slot| slot.diff.is_some() && slot.exists()).count();
        self.marked = positions(|slot| slot.marks.replace.is_some() && slot.exists()).collect();
        self.marked.make_contiguous().sort_by_key(|&at| (wanted[at].is_ready(), Reverse(at)));
        let mut queue: Vec<_> = self.update_order().into_iter().filter(|&at| wanted[at].diff.is_some()).collect();
        if self.rules.unordered {
            queue.truncate(queue.len().saturating_sub(self.rules.partition));
        } else {
            queue.retain(|&at| at >= self.rules.partition);
        }
        if self.rules.order == UpdateOrder::BrokenFirst {
            queue.sort_by_key(|&at| wanted[at].state != SlotState::Broken);
        }
        self.queue = queue.into();
    }

    fn pass(&mut self) -> Flow {
        let updates = !self.rules.on_delete && !self.rules.paused;
        if self.rules.ordered {
            self.scale_in_order(updates)?;
        } else {
            self.scale_in_parallel()?;
        }
        if updates {
            self.replace_marked()?;
            self.update()?;
        }
        let starved = self.down.first().filter(|_| !self.vacant.is_empty());
        Break(starved.map(|&at| Obstacle::Waits(self.member(at).clone())))
    }

    fn scale_in_order(&mut self, updates: bool) -> Flow {
        let first_down = self.down.first().copied();
        if let Some(at) = self.vacant.first().copied().filter(|&at| first_down.is_none_or(|down| at < down)) {
            self.fill(at)?;
            return Break(None);
        }
        if let Some(down) = first_down {
            let to_update = updates && !(self.queue.is_empty() && self.marked.is_empty());
            let has_work = to_update || !self.vacant.is_empty() || !self.condemned.is_empty();
            return Break(has_work.then(|| Obstacle::Waits(self.member(down).clone())));
        }
        let Some((top, rest)) = self.condemned.split_last() else { return Continue(()) };
        // An unavailable pod goes only if it is the lowest unavailable one.
        let is_down = |member: &&Slot| member.state != SlotState::Available;
        if let Some(lower) = is_down(&top).then(|| rest.iter().find(is_down)).flatten() {
            return Break(Some(Obstacle::Waits(lower.clone())));
        }
        if top.marks.holds_deletion {
            return Break(Some(hooked(top)));
        }
        self.wave.push(top.step(Action::Delete, &self.scaling));
        self.condemned.pop();
        Break(None)
    }

    fn scale_in_parallel(&mut self) -> Flow {
        let limit = if self.vacant.is_empty() { 0 } else { self.rules.creation_budget.unwrap_or(usize::MAX) };
        let reached = self.vacant.union(&self.down).take(limit);
        for at in reached.filter(|at| self.vacant.contains(at)).copied().collect::<Vec<_>>() {
            self.fill(at)?;
        }
        if !std::mem::replace(&mut self.scaled_in, true) {
            for member in std::mem::take(&mut self.condemned) {
                if member.marks.holds_deletion {
                    self.condemned.push(Slot { state: SlotState::Hooked, ..member });
                } else {
                    self.wave.push(member.step(Action::Delete, &self.scaling));
                }
            }
        }
        Continue(())
    }

    fn fill(&mut self, at: usize) -> Flow {
        let member = self.member(at);
        let step = match member.state {
            SlotState::Taken => return Break(Some(Obstacle::Waits(member.clone()))),
            SlotState::Ended => member.step(Action::Recreate, &Cause::list(["status.phase"])),
            _ => member.step(Action::Create, &self.scaling),
        };
        self.vacant.remove(&at);
        self.replace(at, step);
        Continue(())
    }

    fn replace_marked(&mut self) -> Flow {
        while let Some(&at) = self.marked.front() {
            let member = self.member(at);
            if let Some(label) = member.marks.replace {
                self.afford(at)?;
                if member.marks.holds_deletion {
                    return Break(Some(hooked(member)));
                }
                let causes = Cause::list([FieldPath::from("metadata.labels").key(label)]);
                self.replace(at, member.step(Action::Recreate, &causes));
            }
            self.marked.pop_front();
        }
        Continue(())
    }

    fn update(&mut self) -> Flow {
        while let Some(&at) = self.queue.front() {
            if self.member(at).diff.is_some() {
                if self.busy.contains(&at) || self.vacant.contains(&at) {
                    return Break(None);
                }
                if self.rules.order == UpdateOrder::OneByOne {
                    self.await_higher(at)?;
                } else {
                    self.afford(at)?;
                }
                self.update_one(at)?;
                self.outdated = self.outdated.saturating_sub(usize::from(self.member(at).diff.is_none()));
            }
            self.queue.pop_front();
        }
        Continue(())
    }

    fn update_one(&mut self, at: usize) -> Flow {
        let member = self.member(at);
        let Some(diff) = member.diff.clone() else { return Continue(()) };
        let replaces = diff.action == Action::Recreate;
        if replaces && self.rules.policy == UpdatePolicy::InPlaceOnly {
            return Break(Some(Obstacle::InPlaceOnly(member.clone())));
        }
        let held = if replaces { member.marks.holds_deletion } else { member.marks.holds_update };
        // Each gate opens again within a moment, so the budget bounds how many of a wave are closed at once.
        let closes_gates = member.marks.closes_gate && self.wave.len() + self.down.len() < self.rules.budget;
        let in_known_order = self.rules.order != UpdateOrder::BrokenFirst || member.state == SlotState::Available;
        let step = Step {
            certain: diff.certain && in_known_order,
            closes_gates,
            after: self.new_resources.clone(),
            ..member.step(diff.action, &diff.causes)
        };
        let unscheduled = member.pod.as_ref().is_some_and(|(_, pod)| pod.node.is_none());
        let Some(member) = self.wanted.get_mut(at) else { return Continue(()) };
        if held {
            member.state = SlotState::Hooked;
            self.down.insert(at);
        } else if replaces {
            member.returns_old = false;
            self.replace(at, step);
        } else {
            (member.diff, member.resources) = (None, step.after.clone());
            // A new image helps a pod that cannot run, but not one that has no node.
            let stays_broken = member.state == SlotState::Broken && (diff.action == Action::Patch || unscheduled);
            if member.marks.held_after_update {
                member.state = SlotState::Hooked;
            } else if !stays_broken {
                member.state = SlotState::Available;
            }
            self.begin(at, step);
        }
        Continue(())
    }

    fn await_higher(&self, at: usize) -> Flow {
        if self.busy.last().max(self.vacant.last()).is_some_and(|&higher| higher > at) {
            return Break(None);
        }
        match self.down.last().filter(|&&higher| higher > at) {
            Some(&higher) => Break(Some(Obstacle::Waits(self.member(higher).clone()))),
            None => Continue(()),
        }
    }

    fn afford(&self, at: usize) -> Flow {
        let unavailable = self.vacant.len() + self.down.len() + self.busy.len();
        let is_free = self.rules.order != UpdateOrder::Budget && self.down.contains(&at);
        if is_free || unavailable < self.rules.budget {
            return Continue(());
        }
        Break(self.down.last().map(|&down| Obstacle::Budget(self.member(down).clone())))
    }

    fn replace(&mut self, at: usize, step: Step) {
        self.renew(at);
        self.begin(at, Step { after: self.member(at).resources(), ..step });
    }

    /// Starts a step on a pod whose state is already the one that it will end in.
    fn begin(&mut self, at: usize, step: Step) {
        if self.member(at).state == SlotState::Available {
            self.down.remove(&at);
            // A patch waits for nothing on the node.
            self.busy.extend((step.action != Action::Patch).then_some(at));
        } else {
            self.down.insert(at);
        }
        self.wave.push(step);
    }

    fn member(&self, at: usize) -> &Slot {
        &self.wanted[at]
    }
}

fn hooked(member: &Slot) -> Obstacle {
    Obstacle::Waits(Slot { state: SlotState::Hooked, ..member.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_ranges_may_overlap_and_be_huge() {
        let wanted = Ordinals::new(2, 4, vec![4..=2_000_000_000, 0..=2, 5..=6]);
        assert_eq!(wanted.as_slice(), [3, 2_000_000_001, 2_000_000_002, 2_000_000_003]);
    }

    #[test]
    fn only_digits_after_the_sets_name_are_an_ordinal() {
        let found = ["web-10", "web-a-1", "web-+1", "web-", "webs-1"].map(|name| ordinal_in(name, "web"));
        assert_eq!(found, [Some(10), None, None, None, None]);
    }
}
