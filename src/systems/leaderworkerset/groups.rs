//! The groups of a LeaderWorkerSet as a snapshot has them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::crashes::Crashes;
use super::spec::{GROUP, GROUP_LABEL, HASH_LABEL, NAME_LABEL, Spec, TOPOLOGY, Template};
use crate::model::value::count;
use crate::model::{CONTROLLER_REVISION, Health, InstanceView, Object, POD, Pod, REVISION_LABEL, Result};
use crate::pod::AsPod;
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::statefulset::STATEFUL_SET;

/// A place in [`Groups::templates`].
pub type Revision = usize;

pub struct Groups {
    /// Every template that is met. Nothing where the revision that holds it was not read.
    pub templates: Vec<Option<Template>>,
    /// The StatefulSet of the leaders, which the controller steers.
    pub leaders: Option<Leaders>,
    pub found: BTreeMap<usize, Found>,
    /// Whether the snapshot leaves the groups out, so that they stand for healthy ones.
    pub are_assumed: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Leaders {
    pub replicas: usize,
    pub partition: usize,
    /// `spec.replicas` of the LeaderWorkerSet when this was last written.
    pub asked: usize,
    /// What a new leader gets from the partition up, and below it.
    pub update: Revision,
    pub current: Revision,
}

#[derive(Clone)]
pub struct Found {
    pub revision: Revision,
    /// Whether its leader has the set's topology annotations.
    pub has_topology: bool,
    /// Nothing while it is gone or going.
    pub leader: Option<Health>,
    pub view: InstanceView,
}

impl Groups {
    pub fn read(live: Option<&Object>, desired: &Spec, cx: Context) -> Result<Self> {
        let mut own = Self { templates: Vec::new(), leaders: None, found: BTreeMap::new(), are_assumed: false };
        let Some(live) = live else { return Ok(own) };
        let (spec, set) = (Spec::read(live)?, cx.snapshot.children(live, &STATEFUL_SET).next());
        let newest = own.place(&spec.template);
        if set.is_none() && cx.snapshot.omits_members_of(live) {
            return Ok(own.assume(&spec, desired, newest));
        }
        let mut hashes = HashMap::new();
        for revision in cx.snapshot.children(live, &CONTROLLER_REVISION) {
            let template = Template::of(&revision.value()["data"]["spec"]);
            hashes.insert(revision.label(HASH_LABEL).unwrap_or_default(), own.place(&template));
        }
        if let Some(hash) = set.and_then(|set| set.label(HASH_LABEL)).filter(|_| live.is_observed()) {
            hashes.entry(hash).or_insert(newest);
        }
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for pod in cx.snapshot.labelled(&POD, live.namespace(), NAME_LABEL, live.name()) {
            let index = pod.label(GROUP_LABEL).and_then(|index| index.parse().ok());
            index
                .or(ordinal_in(pod.name(), live.name()))
                .into_iter()
                .for_each(|it| members.entry(it).or_default().push(pod));
        }
        let mut revision_of = |object: &Object| {
            let hash = object.label(HASH_LABEL).unwrap_or_default();
            hashes.get(hash).copied().unwrap_or_else(|| {
                own.templates.push(None);
                own.templates.len() - 1
            })
        };
        let (mut current, crashes) = (None, Crashes::of(live, cx.snapshot));
        for (index, pods) in members {
            let name = format!("{}-{index}", live.name());
            let leader = pods.iter().copied().find(|pod| pod.name() == name);
            let revision = revision_of(leader.unwrap_or(pods[0]));
            let of_set = set.and_then(|set| set.value()["status"]["currentRevision"].as_str());
            current = current.or(leader.filter(|it| it.label(REVISION_LABEL) == of_set).map(|_| revision));
            let has_topology = leader.is_none_or(|pod| has_topology(pod, desired));
            // An outdated group comes back with another template, which may cure it.
            let has_ended = revision == newest && leader.is_some_and(|leader| crashes.have_ended(leader));
            let view = view(name, leader, &pods, &spec, &crashes, has_ended, cx)?;
            let leader = leader.filter(|pod| !pod.is_terminating()).and(view.pods.first()).map(|pod| pod.health);
            own.found.insert(index, Found { revision, has_topology, leader, view });
        }
        own.leaders = set.map(|set| {
            let (spec, update) = (&set.value()["spec"], revision_of(set));
            let replicas = count(&spec["replicas"]).unwrap_or(1).min(2 * crate::model::MAX_REPLICAS);
            let asked = set.annotation("leaderworkerset.sigs.k8s.io/replicas").and_then(|it| it.parse().ok());
            let partition = count(&spec["updateStrategy"]["rollingUpdate"]["partition"]).unwrap_or(0);
            Leaders {
                replicas,
                partition,
                asked: asked.unwrap_or(replicas),
                update,
                current: current.unwrap_or(update),
            }
        });
        if own.found.is_empty() && own.leaders.is_some() && cx.snapshot.omits_members_of(live) {
            return Ok(own.assume(&spec, desired, newest));
        }
        Ok(own)
    }

    fn assume(mut self, spec: &Spec, desired: &Spec, revision: Revision) -> Self {
        let Spec { replicas, partition, .. } = *spec;
        self.leaders = Some(Leaders { replicas, partition, asked: replicas, update: revision, current: revision });
        for index in 0..replicas {
            let name = format!("{}-{index}", spec.object.name());
            let view = InstanceView { name, expected_pods: spec.template.size, ..InstanceView::default() };
            let has_topology = has_topology(&spec.object, desired);
            self.found.insert(index, Found { revision, has_topology, leader: Some(Health::Ready), view });
        }
        Self { are_assumed: true, ..self }
    }

    /// The revision that has this template, added if there is none.
    pub fn place(&mut self, template: &Template) -> Revision {
        self.templates.iter().position(|known| known.as_ref().is_some_and(|it| it.is(template))).unwrap_or_else(|| {
            self.templates.push(Some(template.clone()));
            self.templates.len() - 1
        })
    }
}

fn has_topology(object: &Object, desired: &Spec) -> bool {
    let has_subgroups = !desired.template.value[GROUP]["subGroupPolicy"].is_null();
    let is_same = |key: &&str| object.annotation(key).unwrap_or("") == desired.object.annotation(key).unwrap_or("");
    TOPOLOGY.iter().take(1 + usize::from(has_subgroups)).all(is_same)
}

fn view(
    name: String,
    leader: Option<&Object>,
    members: &[&Object],
    spec: &Spec,
    crashes: &Crashes,
    has_ended: bool,
    cx: Context,
) -> Result<InstanceView> {
    let mut pods: Vec<Arc<Pod>> =
        members.iter().map(|pod| Ok(crashes.judge(&name, has_ended, pod.pod()?))).collect::<Result<_>>()?;
    pods.sort_by_key(|pod| pod.name.len());
    let head = leader.unwrap_or(members[0]);
    let workers = cx.snapshot.get(&STATEFUL_SET, head.namespace(), &name).filter(|set| set.is_controlled_by(head));
    let size = head.annotation("leaderworkerset.sigs.k8s.io/size").and_then(|size| size.parse().ok());
    let size = workers.and_then(|set| count(&set.value()["spec"]["replicas"])).map(|it| it.saturating_add(1)).or(size);
    let expected_pods = size.unwrap_or(spec.template.size);
    // The workers of an earlier leader may still be ready, until they are collected.
    let is_left_over = |pod: &&Object| pod.name() != name && workers.is_none_or(|set| !pod.is_controlled_by(set));
    let is_condemned = spec.template.recreates_on_restart() && pods.iter().any(|pod| pod.restarts > 0);
    let least = match () {
        () if leader.is_none() || members.iter().any(is_left_over) => Health::Terminating,
        () if pods.len() < expected_pods || is_condemned => Health::Starting,
        () => Health::Ready,
    };
    let worst = pods.iter().map(|pod| pod.health).fold(least, Health::max);
    Ok(InstanceView {
        uid: head.uid().to_owned(),
        revision: head.label(HASH_LABEL).unwrap_or_default().to_owned(),
        // Whatever ails its workers goes with the leader.
        health: if !has_ended && leader.is_none_or(Object::is_terminating) { Health::Terminating } else { worst },
        name,
        expected_pods,
        pods,
        ..InstanceView::default()
    })
}
