//! How long steps take, going by how long today's pods took to become ready.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::model::{Action, Health, InstanceView, Plan, Pod, SetView, Stage, Startup, Step};

/// What a controller and a kubelet add to each step, in seconds as are all times here.
const TURN: u64 = 1;

/// The pace of each set, by name. It outlasts the pods that it was learnt from.
#[derive(Debug, Clone, Default)]
pub struct Paces(HashMap<String, Pace>);

#[derive(Debug, Clone, Default)]
struct Pace {
    /// From new pods to a ready instance.
    create: Option<u64>,
    /// From a start of the main container to a ready instance.
    load: Option<u64>,
    /// From there to the `Ready` condition, which a controller does not wait for, and the verdict does.
    lag: u64,
    /// How long pods are known to take to stop, and how long they may.
    stop: u64,
    grace: u64,
    min_ready: u64,
    main: Vec<String>,
    probed: Vec<String>,
}

impl Paces {
    pub fn of(views: &[SetView]) -> Self {
        let mut paces = Self::default();
        paces.learn(views);
        paces
    }

    pub fn learn(&mut self, views: &[SetView]) {
        for view in views {
            let pace = self.0.entry(view.set.name.clone()).or_default();
            let typical = |of: fn(&InstanceView) -> Option<u64>| median(view.instances.iter().filter_map(of).collect());
            pace.create = typical(creation).or(pace.create);
            pace.load = typical(|it| slowest(it, |start| start.load)).or(pace.load);
            pace.lag = typical(|it| slowest(it, |start| start.lag)).unwrap_or(pace.lag);
            pace.stop = typical(|it| it.pods.iter().map(|pod| pod.stop_seconds).max()).unwrap_or(pace.stop);
            pace.min_ready = view.min_ready_seconds.into();
            if let Some(InstanceView { pods, .. }) = view.instances.iter().find(|it| !it.pods.is_empty()) {
                pace.grace = pods.iter().map(|pod| pod.grace_seconds).max().unwrap_or_default();
                pace.main = pods.iter().map(|pod| pod.main_container.clone()).collect();
                pace.probed = pods.iter().flat_map(|pod| pod.probed.iter().cloned()).collect();
            }
        }
    }

    /// Gives the plan and each of its steps their seconds.
    pub fn estimate(mut self, plan: &mut Plan) {
        for set in &plan.sets {
            let change = set.changes.iter().find(|change| change.path.last() == "minReadySeconds");
            if let Some((pace, change)) = self.0.get_mut(&set.name).zip(change) {
                pace.min_ready = change.to.as_u64().unwrap_or(0);
            }
        }
        let whole = |paces: &Self, set: Option<&str>| {
            let of_set = |step: &&Step| set.is_none_or(|set| step.set == set);
            let waves = plan.waves.iter().map(|wave| wave.steps.iter().filter(of_set).collect());
            paces.run(waves, HashMap::new())
        };
        // Where no pod starts and none is known to linger, there is nothing to go by.
        let has_evidence = |step: &Step| match step.action {
            Action::Create | Action::Restart | Action::Recreate => true,
            Action::Delete => self.0.get(&step.set).is_some_and(|pace| pace.stop > 0),
            Action::Patch | Action::Resize => false,
        };
        // A rollout that cannot finish, or is not modelled, has no duration.
        let ends = plan.sets.iter().all(|set| set.outcome.comes_to_rest());
        if !ends || !plan.steps().any(has_evidence) {
            return;
        }
        let mut slow = self.clone();
        slow.0.values_mut().for_each(|pace| pace.stop = pace.grace.max(pace.stop));
        let (all, longest) = (whole(&self, None), whole(&slow, None));
        (plan.impact.seconds, plan.impact.seconds_with_grace) = (all, longest);
        let mut by_set = HashMap::<_, Vec<Vec<&Step>>>::new();
        for wave in &plan.waves {
            for steps in wave.steps.chunk_by(|one, next| one.set == next.set) {
                by_set.entry(steps[0].set.as_str()).or_default().push(steps.iter().collect());
            }
        }
        for set in &mut plan.sets {
            let waves = by_set.remove(set.name.as_str());
            set.impact.seconds = waves.and_then(|waves| self.run(waves.into_iter(), HashMap::new()));
        }
        for (later, wave) in plan.waves.iter_mut().rev().enumerate() {
            let starts = wave.steps.iter().any(|step| step.action != Action::Delete);
            for step in &mut wave.steps {
                let lag = self.0.get(&step.set).filter(|_| later == 0).map_or(0, |pace| pace.lag);
                step.seconds = match step.action {
                    Action::Delete if starts && later > 0 => Some(0),
                    Action::Delete => self.seconds(step),
                    _ => self.seconds(step).map(|seconds| seconds.saturating_add(lag)),
                };
            }
        }
    }

    /// What is left of a rollout: the work in flight, and then `waves`. Nothing once a pod is far behind its pace.
    pub fn remaining(&self, views: &[SetView], waves: Vec<Vec<&Step>>, now: Timestamp) -> Option<u64> {
        let mut busy = HashMap::new();
        for view in views {
            let pace = self.0.get(&view.set.name)?;
            let is_surplus = view.instances.len() > view.desired;
            for instance in view.instances.iter().filter(|it| it.health != Health::Ready && it.pending.is_none()) {
                let left = busy.entry(view.set.name.as_str()).or_insert(0);
                *left = pace.left(instance, is_surplus, now.as_second())?.max(*left);
            }
        }
        self.run(waves.into_iter(), busy).filter(|seconds| *seconds > 0)
    }

    /// Each set goes at its own pace, but one that has sat out a wave was waiting for it. `free` says when each set
    /// can begin.
    fn run<'a>(&self, waves: impl Iterator<Item = Vec<&'a Step>>, mut free: HashMap<&'a str, u64>) -> Option<u64> {
        let mut wave_end = free.values().copied().max().unwrap_or(0);
        let mut end = wave_end;
        for (index, steps) in waves.enumerate() {
            // By set, its slowest deletion and its slowest other step.
            let mut slowest = HashMap::<&str, (u64, Option<u64>)>::new();
            for step in steps {
                let (seconds, (deletion, other)) = (self.seconds(step)?, slowest.entry(&step.set).or_default());
                match step.action {
                    Action::Delete => *deletion = seconds.max(*deletion),
                    _ => *other = Some(seconds).max(*other),
                }
            }
            let start = |set| free.get(set).copied().unwrap_or(if index == 0 { 0 } else { wave_end });
            let mut next = HashMap::new();
            for (set, (deletion, other)) in slowest {
                // A set that has made new pods does not wait for the old ones to go.
                next.insert(set, start(set).saturating_add(other.unwrap_or(deletion)));
                let lag = self.0.get(set).map_or(0, |pace| pace.lag);
                end = end.max(start(set).saturating_add(deletion.max(other.map_or(0, |it| it.saturating_add(lag)))));
            }
            wave_end = next.values().copied().max().unwrap_or(wave_end);
            free = next;
        }
        Some(end)
    }

    fn seconds(&self, step: &Step) -> Option<u64> {
        let pace = self.0.get(&step.set)?;
        let parts = match step.action {
            Action::Patch | Action::Resize => [TURN, 0, if step.closes_gates { pace.min_ready } else { 0 }],
            Action::Delete => [TURN, pace.stop, 0],
            Action::Create => [0, pace.create?, pace.min_ready],
            Action::Recreate => [TURN + pace.stop, pace.create?, pace.min_ready],
            Action::Restart => [TURN + pace.stop, pace.restart(step)?, pace.min_ready],
        };
        Some(parts.into_iter().fold(0, u64::saturating_add))
    }
}

impl Pace {
    /// A pod's readiness tells how long its main container loads, and nothing of another that has a probe.
    fn restart(&self, step: &Step) -> Option<u64> {
        let lists = ["containers", "initContainers"];
        let names = step.causes.iter().filter_map(|cause| lists.iter().find_map(|list| cause.path.key_in(list)));
        let names: Vec<_> = names.collect();
        let restarts = |container: &String| names.contains(&container.as_str());
        if names.is_empty() || self.main.iter().any(restarts) || self.probed.iter().all(restarts) {
            self.load
        } else {
            self.load.filter(|_| !self.probed.iter().any(restarts)).map(|_| TURN)
        }
    }

    fn left(&self, instance: &InstanceView, is_surplus: bool, now: i64) -> Option<u64> {
        let age = |since: Option<Timestamp>| since.map_or(0, |it| u64::try_from(now - it.as_second()).unwrap_or(0));
        let rest = |expected: u64, age: u64| {
            (age <= expected.saturating_mul(2).saturating_add(10)).then(|| expected.saturating_sub(age).max(TURN))
        };
        let of_pod = |pod: &Pod| {
            let starting = match pod.stage {
                _ if pod.health.is_broken() => return None,
                Stage::Terminating => {
                    let due = pod.due_gone.map_or(0, |due| u64::try_from(due.as_second() - now).unwrap_or(0));
                    let stopping = self.stop.saturating_sub(self.grace.saturating_sub(due)).max(TURN);
                    if is_surplus {
                        return Some(stopping);
                    }
                    stopping.saturating_add(self.create?)
                }
                Stage::Scheduling | Stage::Creating => rest(self.create?, age(pod.moved))?.max(self.load?),
                Stage::Restarting => self.load?.saturating_add(TURN),
                Stage::Loading => rest(self.load?, age(pod.moved))?,
                Stage::Running if pod.serves => return Some(self.min_ready.saturating_sub(age(pod.ready_changed))),
                Stage::Running => TURN,
            };
            Some(starting.saturating_add(self.min_ready))
        };
        let missing = match instance.pods.len() < instance.expected_pods && !is_surplus {
            true => self.create?.saturating_add(self.min_ready),
            false => 0,
        };
        instance.pods.iter().try_fold(missing, |most, pod| Some(of_pod(pod)?.max(most)))
    }
}

fn slowest(instance: &InstanceView, of: fn(&Startup) -> u64) -> Option<u64> {
    instance.pods.iter().map(|pod| pod.startup.as_ref().map(of)).reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b)))?
}

/// The time during which any of its pods was starting: some start together, and some wait for others.
fn creation(instance: &InstanceView) -> Option<u64> {
    let spans = instance.pods.iter().map(|pod| pod.startup.map(|it| (it.ready - it.whole.cast_signed(), it.ready)));
    let mut spans: Vec<_> = spans.collect::<Option<_>>()?;
    spans.sort_unstable();
    let (mut total, mut reached) = (0, spans.first()?.0);
    for (from, to) in spans {
        total += (to - from.max(reached)).max(0);
        reached = reached.max(to);
    }
    u64::try_from(total).ok()
}

/// The lower one, since a pod that once lost its readiness looks slow, and nothing makes one look fast.
fn median(mut all: Vec<u64>) -> Option<u64> {
    let middle = all.len().checked_sub(1)? / 2;
    Some(*all.select_nth_unstable(middle).1)
}
