//! Interchangeable pods under generated names, which are made and deleted to match a count.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::pool::{self, Pool, Pooled};
use super::{Context, Counts, EventId, Member, SetForecast, World};
use crate::model::{Action, Causes, Footprint, Health, InstanceView, Object, POD, Pod, Result};
use crate::pod::AsPod;

/// The pods of one template, by a number that the controller gives them.
pub type Group = usize;

/// Kubernetes' order of deletion: scheduled, running, ready and the cost; the fuller node; the youngest.
type Rank = (([bool; 3], i32), Reverse<usize>, Reverse<Option<Timestamp>>);

#[derive(Default)]
pub struct Replicas {
    pool: Pool<Replica>,
    /// Terminating or ended, so that no controller counts them.
    uncounted: Vec<Arc<Pod>>,
    /// Whether a pod is on its way out in this wave.
    pub has_terminating: bool,
    /// How many pods the plan has made and deleted.
    pub created: usize,
    pub deleted: usize,
    /// The first pods, in classes that the rank does not tell apart: with, and without, the nodes.
    ties: [Vec<Vec<String>>; 2],
    footprints: HashMap<Group, Footprint>,
}

#[derive(Default)]
struct Replica {
    pod: Option<Arc<Pod>>,
    group: Group,
    in_flight: bool,
    health: Health,
    rank: Rank,
    resources: Footprint,
    event: Option<EventId>,
}

impl Member for Replica {
    fn name(&self) -> Option<&str> {
        self.pod.as_ref().map(|pod| pod.name.as_str())
    }

    fn is_ready(&self) -> bool {
        !self.health.is_broken()
    }

    fn resources(&self) -> Footprint {
        self.resources.clone()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Counted,
    Available,
    Failing,
}

impl Pooled for Replica {
    type Cohort = (Group, Class);
    type Rank = Rank;

    fn places(&self) -> impl Iterator<Item = (Self::Cohort, Rank)> {
        let is_available = self.is_ready() && !self.in_flight;
        let classes =
            [is_available.then_some(Class::Available), (self.health == Health::Failing).then_some(Class::Failing)];
        classes.into_iter().flatten().chain([Class::Counted]).map(|class| ((self.group, class), self.rank))
    }

    fn is_in_flight(&self) -> bool {
        self.in_flight
    }
}

impl Replicas {
    /// The pods that each of `owners` controls are a group.
    pub fn read(owners: &[&Object], min_ready_seconds: u32, cx: Context) -> Result<Self> {
        let (mut own, mut counted, mut on_node) = (Self::default(), Vec::new(), HashMap::<_, usize>::new());
        for (group, owner) in owners.iter().enumerate() {
            for object in cx.snapshot.children(owner, &POD) {
                let (pod, cost) = (object.pod()?, object.annotation("controller.kubernetes.io/pod-deletion-cost"));
                if object.is_terminating() || has_ended(&pod) {
                    own.uncounted.push(pod);
                } else {
                    *on_node.entry(pod.node.clone()).or_default() += 1;
                    counted.push((group, pod, cost.and_then(|it| it.parse().ok()).unwrap_or(0)));
                }
            }
        }
        for (group, pod, cost) in counted {
            let state = [pod.node.is_some(), pod.phase == "Running", pod.serves];
            let rank = ((state, cost), Reverse(on_node[&pod.node]), Reverse(pod.ready_changed.filter(|_| pod.serves)));
            let in_flight = !pod.health.is_broken() && !pod.is_available(min_ready_seconds, cx.now);
            let (health, resources) = (pod.health, pod.resources.clone());
            own.pool.add(Replica { pod: Some(pod), group, in_flight, health, rank, resources, event: None });
        }
        own.ties = [
            pool::ties(own.pool.members(), |it| (it.group, it.rank.0, it.rank.1)),
            pool::ties(own.pool.members(), |it| (it.group, it.rank.0)),
        ];
        own.has_terminating = own.terminating().count() > 0;
        Ok(own)
    }

    /// Adds healthy pods that the snapshot leaves out.
    pub fn assume(&mut self, group: Group, size: usize, template: &Value) {
        let resources = self.footprint(group, template);
        (0..size).for_each(|_| self.pool.add(Replica { group, resources: resources.clone(), ..Replica::default() }));
    }

    fn footprint(&mut self, group: Group, template: &Value) -> Footprint {
        self.footprints.entry(group).or_insert_with(|| Footprint::of_template(template, [])).clone()
    }

    pub fn count(&self, group: Group) -> usize {
        self.pool.count((group, Class::Counted))
    }

    pub fn available(&self, group: Group) -> usize {
        self.pool.count((group, Class::Available))
    }

    pub fn terminating(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.uncounted.iter().filter(|pod| pod.health == Health::Terminating)
    }

    pub fn ended(&self) -> Option<&Arc<Pod>> {
        self.uncounted.iter().find(|pod| has_ended(pod))
    }

    /// Brings a group to `size`. Where all its pods are failing, so will one more of the same template.
    pub fn scale(&mut self, group: Group, size: usize, template: &Value, causes: &Causes, world: &mut World) {
        let has = self.count(group);
        let condemned: Vec<_> = self.pool.ranked((group, Class::Counted)).take(has.saturating_sub(size)).collect();
        for pod in condemned.into_iter().filter_map(|id| self.pool.take(id)) {
            self.has_terminating |= world.emit(pod.step(Action::Delete, causes), pod.event).is_some();
            self.deleted += 1;
        }
        let fails = has > 0 && self.pool.count((group, Class::Failing)) == has;
        let health = if fails { Health::Failing } else { Health::Ready };
        let resources = self.footprint(group, template);
        for _ in has..size {
            let pod = Replica { group, in_flight: true, health, resources: resources.clone(), ..Replica::default() };
            self.pool.add(Replica { event: world.emit(pod.step(Action::Create, causes), None), ..pod });
            self.created += 1;
        }
    }

    pub fn finish_wave(&mut self) -> bool {
        // Having been ready for the shortest time, a new pod is the first of its cost to go.
        let land = |pod: &mut Replica| {
            (pod.in_flight, pod.rank.0.0, pod.rank.1) = (false, [true, true, pod.is_ready()], Reverse(usize::MAX));
        };
        self.pool.finish_wave(land) | std::mem::take(&mut self.has_terminating)
    }

    pub fn forecast(&self, name: &str, controller: String) -> SetForecast {
        SetForecast {
            terminating: self.terminating().count(),
            ..SetForecast::of(name, controller, self.pool.members())
        }
    }

    /// Which node is fuller is known only until the first pods have come or gone.
    pub fn ties(&self, is_one_move: bool) -> Vec<Vec<String>> {
        self.ties[usize::from(!is_one_move)].clone()
    }

    /// `groups` is their number, and `new` the one that has the desired template.
    pub fn counts(&self, desired: usize, groups: usize, new: Option<Group>) -> Counts {
        let (existing, updated) = (self.pool.members().len(), new.map_or(0, |new| self.count(new)));
        let (ready, has_two_revisions) = ((0..groups).map(|group| self.available(group)).sum(), updated < existing);
        Counts { desired, existing, reported: existing, pods: existing, ready, updated, has_two_revisions }
    }

    /// The pods that exist already and pass a test of their group and health.
    pub fn names(&self, test: impl Fn(Group, Health) -> bool) -> Vec<String> {
        let picked = self.pool.members().filter(|it| test(it.group, it.health));
        picked.filter_map(|it| it.name().map(str::to_owned)).collect()
    }

    /// The pods of `set` in the order of their deletion, each group with whether it is updated.
    pub fn views(
        &self,
        set: &Object,
        groups: impl Iterator<Item = (Group, bool)>,
        seconds: u32,
        cx: Context,
    ) -> Vec<InstanceView> {
        let ranked = |(group, updated)| self.pool.ranked((group, Class::Counted)).map(move |id| (id, updated));
        let counted = groups.flat_map(ranked).map(|(id, updated)| (self.pool.get(id).pod.as_ref(), updated));
        let view = |(pod, updated): (Option<&Arc<Pod>>, bool)| {
            let name = pod.map_or_else(|| format!("{}-?????", set.name()), |pod| pod.name.clone());
            let object = cx.snapshot.get(&POD, set.namespace(), &name);
            let revision = object.and_then(|pod| pod.label("pod-template-hash")).unwrap_or_default().to_owned();
            InstanceView { updated, revision, ..InstanceView::of_pod(&name, pod, seconds, cx.now) }
        };
        // Pods that were only assumed must not make a set from a cluster look finished.
        let counted = counted.filter(|(pod, _)| pod.is_some() || set.is_manifest());
        counted.chain(self.terminating().map(|pod| (Some(pod), false))).map(view).collect()
    }
}

fn has_ended(pod: &Pod) -> bool {
    matches!(pod.phase.as_str(), "Failed" | "Succeeded")
}
