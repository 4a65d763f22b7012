//! Two controllers at work: one moves the count and the partition of the leaders' StatefulSet, the other replaces
//! leaders. Workers come and go with their leader.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::{Groups, Leaders, Revision};
use super::spec::{Spec, TOPOLOGY, Template, component};
use super::{controller, ending};
use crate::model::{
    Action, Cause, Causes, FieldPath, Footprint, Health, IntOrString, Object, PodStep, Result, Rounding, Step,
};
use crate::sim::{Context, Counts, EventId, Id, Member, Reconciler, Rescue, SetForecast, Steering, World};
use crate::systems::statefulset::{STATEFUL_SET, max_unavailable_gate};

pub struct Rollout {
    pub live: Option<Object>,
    pub spec: Spec,
    /// As the snapshot has them.
    pub start: Groups,
    /// The revision of `spec`.
    pub wanted: Revision,
    /// Whether the StatefulSet has a budget, and the ground for saying so.
    pub gate: (bool, Option<&'static str>),
    pub leaders: Option<Leaders>,
    pub groups: BTreeMap<usize, Group>,
    /// Each group as it was when it was deleted or recreated.
    pub gone: Vec<(Group, Action)>,
    /// The indexes of groups, by what the controllers ask of them.
    index: Index,
    /// By revision, the health of the leader and of the group that it has been seen to give.
    failing: BTreeMap<Revision, (Health, Health)>,
    causes: BTreeMap<Revision, Causes>,
    has_moved: bool,
}

#[derive(Default)]
struct Index {
    /// Not both ready and of the wanted revision.
    unfinished: BTreeSet<usize>,
    unready: BTreeSet<usize>,
    unready_leaders: BTreeSet<usize>,
    /// The StatefulSet would replace its leader.
    outdated: BTreeSet<usize>,
    in_flight: Vec<usize>,
    of_wanted: usize,
    pods: usize,
}

#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub revision: Revision,
    pub has_topology: bool,
    pub size: usize,
    /// What these will be once the work in flight has finished.
    pub leader: Health,
    pub health: Health,
    in_flight: bool,
    footprint: Footprint,
    event: Option<EventId>,
}

impl Group {
    /// The leader is 0.
    pub fn pod(&self, index: usize) -> String {
        if index == 0 { self.name.clone() } else { format!("{}-{index}", self.name) }
    }

    fn is_up(&self) -> bool {
        self.is_ready() && !self.in_flight
    }
}

impl Member for Group {
    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn is_ready(&self) -> bool {
        !self.health.is_broken()
    }

    fn resources(&self) -> Footprint {
        self.footprint.clone()
    }

    fn pod_count(&self) -> usize {
        self.size
    }

    fn step(&self, action: Action, causes: &Causes) -> Step {
        let pod = |index| PodStep { name: Some(self.pod(index)), action, component: component(index).to_owned() };
        Step { pods: (0..self.size).map(pod).collect(), ..self.bare_step(action, causes) }
    }
}

impl Rollout {
    pub fn read(live: Option<&Object>, desired: &Object, seeks_rescues: bool, cx: Context) -> Result<Self> {
        let spec = Spec::read(desired)?;
        let mut start = Groups::read(live, &spec, cx)?;
        let set = live.and_then(|live| cx.snapshot.children(live, &STATEFUL_SET).next());
        let (wanted, leaders, gate) =
            (start.place(&spec.template), start.leaders, max_unavailable_gate(set, cx.overrides));
        let (groups, gone, index, failing, causes, has_moved) = Default::default();
        let live = live.cloned();
        let mut own =
            Self { live, spec, start, wanted, gate, leaders, groups, gone, index, failing, causes, has_moved };
        own.take_groups(seeks_rescues);
        Ok(own)
    }

    /// What is in flight finishes first: a group that is going comes back, if the StatefulSet still wants it.
    fn take_groups(&mut self, seeks_rescues: bool) {
        let mut sound = BTreeSet::new();
        for found in self.start.found.values() {
            if found.view.health == Health::Failing {
                self.failing.insert(found.revision, (found.leader.unwrap_or(Health::Failing), Health::Failing));
            } else {
                sound.extend(found.leader.map(|_| found.revision));
            }
        }
        self.failing.retain(|revision, _| !sound.contains(revision));
        for (at, found) in self.start.found.clone() {
            let group = match (found.leader, self.leaders) {
                (Some(leader), _) => {
                    let is_given_up =
                        |health| seeks_rescues && health == Health::Starting && found.revision != self.wanted;
                    let settled = |health| if is_given_up(health) { Health::Unready } else { health };
                    let held = found.view.pods.iter().map(|pod| pod.resources.clone());
                    let is_whole = found.view.pods.len() == found.view.expected_pods;
                    let new = self.new_group(at, found.revision);
                    Group {
                        has_topology: found.has_topology,
                        size: found.view.expected_pods.clamp(1, crate::model::MAX_REPLICAS),
                        leader: settled(leader),
                        health: settled(found.view.health).max(settled(leader)),
                        footprint: if is_whole { held.sum() } else { new.footprint.clone() },
                        ..new
                    }
                }
                (None, Some(set)) if at < set.replicas => {
                    self.new_group(at, if at < set.partition { set.current } else { set.update })
                }
                (None, _) => {
                    let leaving = self.new_group(at, found.revision);
                    self.gone.push((leaving, Action::Delete));
                    continue;
                }
            };
            self.put(at, Some(Group { in_flight: false, ..group }));
        }
    }

    /// One whose revision was not read is taken to look like the wanted one.
    pub fn template(&self, revision: Revision) -> &Template {
        self.start.templates[revision].as_ref().unwrap_or(&self.spec.template)
    }

    fn new_group(&self, at: usize, revision: Revision) -> Group {
        let (template, (leader, health)) =
            (self.template(revision), self.failing.get(&revision).copied().unwrap_or_default());
        let (name, size, footprint) =
            (format!("{}-{at}", self.spec.object.name()), template.size, template.footprint.clone());
        Group { name, revision, has_topology: true, size, leader, health, in_flight: true, footprint, event: None }
    }

    pub fn is_outdated(&self, group: &Group) -> bool {
        group.revision != self.wanted || !group.has_topology
    }

    fn put(&mut self, at: usize, group: Option<Group>) -> Option<Group> {
        let old = self.groups.remove(&at);
        let tests = group.as_ref().map_or([false; 4], |it| {
            let is_finished = it.is_up() && it.revision == self.wanted;
            [!is_finished, !it.is_up(), it.in_flight || it.leader.is_broken(), self.is_outdated(it)]
        });
        let Index { unfinished, unready, unready_leaders, outdated, in_flight, of_wanted, pods } = &mut self.index;
        for (set, holds) in [unfinished, unready, unready_leaders, outdated].into_iter().zip(tests) {
            let _ = if holds { set.insert(at) } else { set.remove(&at) };
        }
        let weigh =
            |it: &Option<Group>| it.as_ref().map_or((0, 0), |it| (usize::from(it.revision == self.wanted), it.size));
        *of_wanted = *of_wanted + weigh(&group).0 - weigh(&old).0;
        *pods = *pods + weigh(&group).1 - weigh(&old).1;
        in_flight.extend(group.as_ref().filter(|it| it.in_flight).map(|_| at));
        self.groups.extend(group.map(|group| (at, group)));
        old
    }

    /// The indexes below `end` that have no group.
    fn gaps(&self, end: usize) -> Vec<usize> {
        let is_full = self.groups.len() - self.groups.range(end..).count() == end;
        (0..if is_full { 0 } else { end }).filter(|at| !self.groups.contains_key(at)).collect()
    }

    /// What the LeaderWorkerSet's controller writes to the StatefulSet.
    fn steering(&self) -> Leaders {
        let (wanted, count, surge, budget) = (self.wanted, self.spec.replicas, self.spec.surge(), self.spec.budget());
        let with_surge =
            |unfinished: usize| count + if unfinished > surge { surge } else { unfinished.saturating_sub(budget) };
        let unfinished =
            || self.index.unfinished.len() - self.index.unfinished.range(count..).count() + self.gaps(count).len();
        let (partition, replicas) = match self.leaders {
            None => (0, count),
            Some(set) if set.update != wanted && set.replicas < count => (set.replicas, count),
            Some(set) if set.update != wanted => (count, with_surge(count)),
            Some(set) if set.replicas < count || (set.partition == 0 && set.replicas == count) => {
                (set.partition, count)
            }
            Some(set) if set.asked != count => (set.partition.min(count + surge), with_surge(unfinished())),
            Some(set) => {
                (self.window(set.replicas, budget + set.replicas - count).min(set.partition), with_surge(unfinished()))
            }
        };
        let current = self.leaders.map_or(wanted, |set| set.current);
        Leaders { replicas, partition: partition.max(self.spec.partition), asked: count, update: wanted, current }
    }

    /// The lower end of the groups that may update: so many below the finished ones at the top, less one for each
    /// unready group further down, unless an update there costs nothing.
    fn window(&self, replicas: usize, width: usize) -> usize {
        let gaps = self.gaps(replicas);
        let top = self.index.unfinished.range(..replicas).next_back().max(gaps.last()).map_or(0, |at| at + 1);
        let lowest = top.saturating_sub(width);
        let narrowed = lowest + self.index.unready.range(..lowest).count() + gaps.partition_point(|at| *at < lowest);
        let is_free = |at: &usize| self.groups.get(at).is_none_or(|it| !it.is_up() || it.revision == self.wanted);
        (lowest..(narrowed + 1).min(replicas)).rev().take_while(is_free).last().unwrap_or(narrowed)
    }

    /// The leaders that the StatefulSet replaces now. It knows nothing of workers.
    fn due(&self, set: Leaders) -> Vec<usize> {
        let range = set.partition.min(set.replicas)..set.replicas;
        let outdated = self.index.outdated.range(range.clone()).rev().copied().filter(|at| !self.groups[at].in_flight);
        if self.gate.0 {
            let budget = (self.spec.budget() + self.spec.surge()).max(1);
            return outdated.take(budget.saturating_sub(self.index.unready_leaders.len())).collect();
        }
        let in_the_way = self.index.unready_leaders.range(range).next_back();
        outdated.take(1).filter(|at| in_the_way <= Some(at)).collect()
    }

    pub fn causes(&mut self, group: &Group) -> Causes {
        if group.revision == self.wanted {
            return Cause::list([FieldPath::from("metadata.annotations").key(TOPOLOGY[0])]);
        }
        let (old, new) = (&self.start.templates[group.revision], &self.spec.template);
        let of = || match old {
            Some(old) => Cause::list(old.changes_to(new).into_iter().map(|change| change.path)),
            None => Cause::list(["spec.leaderWorkerTemplate"]),
        };
        self.causes.entry(group.revision).or_insert_with(of).clone()
    }

    fn remove(&mut self, at: usize, action: Action, causes: &Causes, world: &mut World) {
        if let Some(group) = self.put(at, None) {
            world.emit(group.step(Action::Delete, causes), group.event);
            self.gone.push((group, action));
        }
    }

    fn create(&mut self, at: usize, revision: Revision, causes: &Causes, world: &mut World) {
        let group = self.new_group(at, revision);
        self.put(at, Some(Group { event: world.emit(group.step(Action::Create, causes), None), ..group }));
    }

    pub fn declare(&self, world: &mut World) {
        let mut forecast =
            SetForecast::of(self.spec.object.name(), controller(world.cx.overrides), self.groups.values());
        ending::describe_change(self, &mut forecast);
        world.declare(forecast);
        world.refuse(ending::refusal(self, world.cx));
    }
}

impl Reconciler for Rollout {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        let (set, before) = (self.steering(), self.leaders);
        self.leaders = Some(set);
        let fields = |it: Leaders| (it.replicas, it.partition, it.asked, it.update);
        let is_steered = before.map(fields) != Some(fields(set));
        let (missing, surplus) = (self.gaps(set.replicas), self.groups.range(set.replicas..).map(|(at, _)| *at));
        let (surplus, count): (Vec<_>, _) = (surplus.rev().collect(), self.spec.replicas);
        let had = self.start.leaders.map_or(0, |set| set.asked);
        let cause = |at: usize| match at < count.max(had) {
            true => Cause::list(["spec.replicas"]),
            false => Cause::list(["spec.rolloutStrategy.rollingUpdateConfiguration.maxSurge"]),
        };
        for &at in &missing {
            self.create(at, if at < set.partition { set.current } else { set.update }, &cause(at), world);
        }
        surplus.iter().for_each(|&at| self.remove(at, Action::Delete, &cause(at), world));
        let due = self.due(set);
        for &at in &due {
            let causes = self.causes(&self.groups[&at].clone());
            self.remove(at, Action::Recreate, &causes, world);
            self.create(at, set.update, &causes, world);
        }
        let has_moved = missing.len() + surplus.len() + due.len() > 0;
        self.has_moved |= has_moved;
        Ok(is_steered || has_moved)
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        let in_flight = std::mem::take(&mut self.index.in_flight);
        for &at in &in_flight {
            let finished = self.groups.get(&at).map(|group| Group { in_flight: false, ..group.clone() });
            self.put(at, finished);
        }
        !in_flight.is_empty()
    }

    fn counts(&self) -> Counts {
        let existing = self.groups.len();
        Counts {
            desired: self.spec.replicas,
            existing,
            reported: existing,
            pods: self.index.pods,
            ready: existing - self.index.unready.len(),
            updated: self.index.of_wanted,
            has_two_revisions: self.index.of_wanted < existing,
        }
    }

    fn update(&mut self, desired: &Object, world: &mut World) -> Result<()> {
        if self.has_moved {
            world.refuse(crate::sim::End::not_modelled("a spec that arrives in the middle of a plan"));
            return Ok(());
        }
        *self = Self::read(self.live.as_ref(), desired, world.seeks_rescues, world.cx)?;
        self.declare(world);
        Ok(())
    }

    fn steer(&mut self, steering: Steering, _: Context) -> Result<bool> {
        let fields = |spec: &Spec| (spec.replicas, spec.partition, spec.max_unavailable);
        let (before, spec) = (fields(&self.spec), &mut self.spec);
        spec.replicas = steering.replicas;
        spec.partition =
            steering.partition.map_or(spec.partition, |it: IntOrString| it.of(spec.replicas, Rounding::Up));
        spec.max_unavailable = steering.max_unavailable.or(spec.max_unavailable);
        Ok(before != fields(spec))
    }

    fn delete(&mut self, causes: &Causes, world: &mut World) {
        self.spec.replicas = 0;
        self.leaders = None;
        self.groups.clone().into_keys().rev().for_each(|at| self.remove(at, Action::Delete, causes, world));
    }

    fn conclude(&self, set: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        ending::conclude(self, &world.steps(set).collect::<Vec<_>>(), forecast, world.cx);
        Ok(())
    }

    fn rescues(&self, cx: Context) -> Result<Vec<Rescue>> {
        Ok(ending::rescues(self, cx))
    }
}
