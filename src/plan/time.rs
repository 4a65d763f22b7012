//! How long steps take, going by how long today's pods took to become ready.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::model::{Action, Health, InstanceView, Plan, Pod, SetView, Stage, Startup, Step};

/// What a controller and a kubelet add to each step, in seconds as are all times here.
const TURN: u64 = 1;
/// A `Ready` condition that is late waits for the kubelet's round of 10 s. How long today's pods waited was chance.
const HALF_ROUND: u64 = 5;

/// The pace of each set, by name. It outlasts the pods that it was learnt from.
#[derive(Debug, Clone, Default)]
pub struct Paces(HashMap<String, Pace>);

#[derive(Debug, Clone, Default)]
struct Pace {
    /// From new pods to a ready instance.
    create: Option<u64>,
    /// The part of that in which their node was setting up other instances' pods.
    queue: u64,
    /// The part of that in which its first pod was ready already.
    trail: u64,
    /// From a start of the main container to a ready instance.
    load: Option<u64>,
    /// From there to the `Ready` condition, which a controller does not wait for, and the verdict does.
    lag: u64,
    /// Whether its controller writes that condition ahead of the kubelet.
    is_readied: bool,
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
        let arrivals = Arrivals::of(views);
        for view in views {
            let pace = self.0.entry(view.set.name.clone()).or_default();
            let typical =
                |of: &dyn Fn(&InstanceView) -> Option<u64>| median(view.instances.iter().filter_map(of).collect());
            pace.create = typical(&creation).or(pace.create);
            pace.queue = typical(&|it| arrivals.queue(it)).unwrap_or(pace.queue);
            let trail = |it: &InstanceView| Some(creation(it)?.saturating_sub(it.pods.first()?.startup?.whole));
            pace.trail = typical(&trail).unwrap_or(pace.trail);
            pace.load = typical(&|it| slowest(it, |start| start.load)).or(pace.load);
            pace.lag = typical(&|it| slowest(it, |start| if start.lag > TURN { HALF_ROUND } else { start.lag }))
                .unwrap_or(pace.lag);
            pace.stop = typical(&|it| it.pods.iter().map(|pod| pod.stop_seconds).max()).unwrap_or(pace.stop);
            pace.min_ready = view.min_ready_seconds.into();
            if let Some(InstanceView { pods, .. }) = view.instances.iter().find(|it| !it.pods.is_empty()) {
                pace.is_readied = pods.iter().any(|pod| pod.readied.is_some());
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
        // Where nothing loads and no pod is known to linger, there is nothing to go by.
        let has_evidence = |step: &Step| {
            self.0.get(&step.set).is_some_and(|pace| match step.action {
                Action::Create | Action::Recreate => true,
                Action::Restart => pace.loads_again(step) || pace.stop > 0 || pace.min_ready > 0,
                Action::Delete => pace.stop > 0,
                Action::Patch | Action::Resize => false,
            })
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
            let is_alone = starts_one(&wave.steps);
            for step in &mut wave.steps {
                let lag = self.0.get(&step.set).map_or(0, |pace| pace.lag);
                step.seconds = match step.action {
                    Action::Delete if starts && later > 0 => Some(0),
                    Action::Delete => self.seconds(step, is_alone),
                    _ if later > 0 => self.seconds(step, is_alone).map(|seconds| self.until_next(step, seconds)),
                    _ => self.seconds(step, is_alone).map(|seconds| seconds.saturating_add(lag)),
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
            // By set, its slowest deletion, and how long its other steps hold up the next.
            let mut slowest = HashMap::<&str, (u64, Option<u64>)>::new();
            let start = |set| free.get(set).copied().unwrap_or(if index == 0 { 0 } else { wave_end });
            let is_alone = starts_one(steps.iter().copied());
            for step in steps {
                let (seconds, (deletion, other)) =
                    (self.seconds(step, is_alone)?, slowest.entry(&step.set).or_default());
                let mut ended = start(step.set.as_str()).saturating_add(seconds);
                if step.action == Action::Delete {
                    *deletion = seconds.max(*deletion);
                } else {
                    *other = Some(self.until_next(step, seconds)).max(*other);
                    ended = ended.saturating_add(self.0.get(&step.set)?.lag);
                }
                end = end.max(ended);
            }
            // A set that has made new pods does not wait for the old ones to go.
            let done = |(set, (deletion, other)): (_, (_, Option<u64>))| {
                (set, start(set).saturating_add(other.unwrap_or(deletion)))
            };
            let next: HashMap<_, _> = slowest.into_iter().map(done).collect();
            wave_end = next.values().copied().max().unwrap_or(wave_end);
            free = next;
        }
        Some(end)
    }

    /// How much of a step's `seconds` passes before the next can begin.
    fn until_next(&self, step: &Step, seconds: u64) -> u64 {
        match (self.0.get(&step.set), step.overlap) {
            (Some(pace), Some(overlap)) => {
                seconds.saturating_sub(pace.trail).max(seconds.div_ceil(overlap.max(1) as u64))
            }
            (Some(pace), None) if step.must_settle && pace.is_readied => {
                let settling = if pace.lag > 0 { pace.lag } else { Pod::SETTLING };
                seconds.saturating_add(settling.saturating_sub(pace.min_ready))
            }
            _ => seconds,
        }
    }

    fn seconds(&self, step: &Step, is_alone: bool) -> Option<u64> {
        let pace = self.0.get(&step.set)?;
        let create = pace.create.map(|all| all.saturating_sub(if is_alone { pace.queue } else { 0 }));
        let parts = match step.action {
            Action::Patch | Action::Resize => [TURN, 0, if step.closes_gates { pace.min_ready } else { 0 }],
            Action::Delete => [TURN, pace.stop, 0],
            Action::Create => [0, create?, pace.min_ready],
            Action::Recreate => [TURN + pace.stop, create?, pace.min_ready],
            Action::Restart => [TURN + pace.stop, pace.restart(step)?, pace.min_ready],
        };
        Some(parts.into_iter().fold(0, u64::saturating_add))
    }
}

impl Pace {
    /// A pod's readiness tells how long its main container loads, and nothing of another that has a probe.
    fn restart(&self, step: &Step) -> Option<u64> {
        if self.loads_again(step) {
            return self.load;
        }
        let is_probed = restarted(step).iter().any(|name| self.probed.iter().any(|probed| probed == name));
        self.load.filter(|_| !is_probed).map(|_| TURN)
    }

    fn loads_again(&self, step: &Step) -> bool {
        let names = restarted(step);
        let restarts = |container: &String| names.contains(&container.as_str());
        names.is_empty() || self.main.iter().any(restarts) || self.probed.iter().all(restarts)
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

/// How many pods each node got in each second.
struct Arrivals<'a>(HashMap<(&'a str, i64), u64>);

impl<'a> Arrivals<'a> {
    fn of(views: &'a [SetView]) -> Self {
        let mut counts = HashMap::new();
        let pods = views.iter().flat_map(|view| &view.instances).flat_map(|instance| &instance.pods);
        pods.filter_map(|pod| arrival(pod)).for_each(|place| *counts.entry(place).or_default() += 1);
        Self(counts)
    }

    /// A node takes about a second for each pod's sandbox, so pods that came together started late.
    fn queue(&self, instance: &InstanceView) -> Option<u64> {
        let pod = instance.pods.first()?;
        let ((node, placed), start) = (arrival(pod)?, pod.startup?);
        let together: u64 = (placed - 1..=placed + 1).filter_map(|second| self.0.get(&(node, second))).sum();
        let others = together.saturating_sub(instance.pods.len() as u64);
        Some(others.min(start.whole.saturating_sub(start.load + TURN)))
    }
}

fn arrival(pod: &Pod) -> Option<(&str, i64)> {
    Some((pod.node.as_deref()?, pod.startup?.placed()))
}

fn starts_one<'a>(steps: impl IntoIterator<Item = &'a Step>) -> bool {
    steps.into_iter().filter(|step| matches!(step.action, Action::Create | Action::Recreate)).count() == 1
}

/// The containers that a step's causes name.
fn restarted(step: &Step) -> Vec<&str> {
    let lists = ["containers", "initContainers"];
    step.causes.iter().filter_map(|cause| lists.iter().find_map(|list| cause.path.key_in(list))).collect()
}

fn slowest(instance: &InstanceView, of: fn(&Startup) -> u64) -> Option<u64> {
    instance.pods.iter().map(|pod| pod.startup.as_ref().map(of)).reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b)))?
}

/// The time during which any of its pods was starting: some start together, and some wait for others.
fn creation(instance: &InstanceView) -> Option<u64> {
    let spans = instance.pods.iter().map(|pod| pod.startup.map(|it| (it.placed(), it.ready)));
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
