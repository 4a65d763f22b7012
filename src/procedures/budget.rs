//! The one check before the tool itself takes an instance down.

use std::collections::BTreeSet;
use std::ops::Deref;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::stored::Record;
use crate::model::{Action, Draft, Health, InstanceView, Next, Notice, Object, Reason, Result, SetView, Step, Write};
use crate::plan::diagnosis;
use crate::sim::{Context, SetForecast};

/// A claim whose pod still runs after this many seconds was left by a command that has died.
const CLAIM_LASTS: i64 = 30;
/// So many instances are deleted well within that time.
const MOST_CLAIMED: usize = 100;

/// The pods of a set that some command is about to delete. Of two commands that write it at once, one must look again.
#[derive(Debug, Serialize, Deserialize)]
struct Taking {
    /// Their UIDs.
    pods: BTreeSet<String>,
    /// In Unix seconds.
    at: i64,
}

impl Record for Taking {
    const NAME: &str = "taking";
}

/// One set, as a command that deletes its pods must see it.
pub struct Budget<'a> {
    pub view: &'a SetView,
    /// The budget of the plan that was shown. A later, larger one does not count.
    pub shown_budget: usize,
    /// Whether the command has already replaced an instance, so that it must become available before it counts.
    pub is_replaced: &'a dyn Fn(&InstanceView) -> bool,
    pub cx: Context<'a>,
}

impl Budget<'_> {
    /// Why this instance may not be taken down now. Only one that does not serve is free of the budget.
    pub fn reason_to_wait(&self, instance: &InstanceView) -> Result<Option<Notice>> {
        Ok((instance.serves() && self.room_for(&[instance])? == 0).then(|| diagnosis::budget_used(self.view)))
    }

    /// How many of these instances, from the first on, may be down together with those that are down already.
    fn room_for(&self, instances: &[&InstanceView]) -> Result<usize> {
        let claimed = claimed(self.view, self.cx)?;
        let is_up = |other: &InstanceView| {
            let is_available = other.health == Health::Ready || (other.serves() && !(self.is_replaced)(other));
            is_available && other.pods.iter().all(|pod| !claimed.contains(&pod.uid))
        };
        let mut up = self.view.instances.iter().filter(|other| is_up(other)).count();
        let fits = |(earlier, instance): &(usize, &&InstanceView)| {
            up += usize::from(!is_up(instance));
            self.view.desired.saturating_sub(up) + earlier < self.view.budget.min(self.shown_budget)
        };
        Ok(instances.iter().enumerate().take_while(fits).count())
    }

    /// The next move towards the first of these deletions: to wait, to claim their instances, or to delete.
    ///
    /// `own_work` gives what the set's controller is doing, for which it spends the same budget. That costs a
    /// simulation, so it is asked last.
    pub fn take_down<'w>(
        &self,
        queue: &[(&InstanceView, &Object)],
        own_work: impl Fn() -> Result<Option<&'w SetForecast>>,
    ) -> Result<Next> {
        let delete = |count| Next::Write(queue.iter().take(count).map(|(_, pod)| Write::delete(pod)).collect());
        let instances: Vec<_> = queue.iter().take(MOST_CLAIMED).map(|(instance, _)| *instance).collect();
        let free = instances.iter().take_while(|instance| !instance.serves()).count();
        let Some(set) = self.cx.snapshot.find(&self.view.set).filter(|_| free == 0) else {
            return Ok(delete(free.max(1)));
        };
        let fitting = &instances[..self.room_for(&instances)?];
        let no_room = || fitting.is_empty().then(|| diagnosis::budget_used(self.view));
        if let Some(why) = self.view.lag.clone().or_else(no_room) {
            return Ok(Next::Wait(why));
        }
        if own_work()?.is_some_and(|set| set.waves.iter().flatten().any(Step::takes_down)) {
            let message = format!("waiting for the rollout of {} to end", self.view.title());
            return Ok(Next::Wait(Notice::new(Reason::Pending, message)));
        }
        let mut pods = claimed(self.view, self.cx)?;
        let ours =
            fitting.iter().take_while(|instance| instance.pods.iter().all(|pod| pods.contains(&pod.uid))).count();
        if ours > 0 {
            return Ok(delete(ours));
        }
        pods.extend(fitting.iter().flat_map(|instance| &instance.pods).map(|pod| pod.uid.clone()));
        let mut draft = Draft::default();
        Taking { pods, at: seconds(self.cx) }.write(draft.edit(set));
        Ok(draft.writes()?.pop().map_or(Next::Done, Next::from))
    }
}

/// Sets in which an instance is available only once its `Ready` will stay.
///
/// Otherwise the next would be down when the kubelet takes this one out of its Services for a moment.
pub struct Settled(Vec<SetView>);

impl Settled {
    pub fn new(mut views: Vec<SetView>, now: Option<Timestamp>) -> Self {
        let instances = views.iter_mut().flat_map(|view| &mut view.instances);
        for instance in instances.filter(|instance| instance.pods.iter().any(|pod| pod.is_settling(now))) {
            instance.health = instance.health.max(Health::Starting);
        }
        Self(views)
    }
}

impl Deref for Settled {
    type Target = [SetView];

    fn deref(&self) -> &[SetView] {
        &self.0
    }
}

fn taking(view: &SetView, cx: Context) -> Result<Option<Taking>> {
    cx.snapshot.find(&view.set).map_or(Ok(None), |set| Taking::read(set.value()))
}

fn claimed(view: &SetView, cx: Context) -> Result<BTreeSet<String>> {
    let Some(taking) = taking(view, cx)?.filter(|taking| seconds(cx) - taking.at < CLAIM_LASTS) else {
        return Ok(BTreeSet::new());
    };
    let pods = view.instances.iter().flat_map(|instance| &instance.pods);
    let running = pods.filter(|pod| pod.health != Health::Terminating && taking.pods.contains(&pod.uid));
    Ok(running.map(|pod| pod.uid.clone()).collect())
}

/// Takes the record of claims off a set, unless another command still needs it.
pub fn tidy(view: &SetView, set: &Object, draft: &mut Draft, cx: Context) -> Result<()> {
    if taking(view, cx)?.is_some() && claimed(view, cx)?.is_empty() {
        Taking::erase(draft.edit(set));
    }
    Ok(())
}

/// Why a change should not start a rollout yet: a restart took an instance less than `patience` seconds ago.
///
/// A controller may not count that instance against its own budget.
pub fn restart_in_flight(view: &SetView, patience: i64, cx: Context) -> Result<Option<Notice>> {
    let is_recent = taking(view, cx)?.is_some_and(|taking| seconds(cx) - taking.at < patience);
    let is_replacing = view.instances.len() < view.desired || view.instances.iter().any(|it| it.health.is_in_flight());
    let message = format!("waiting for the instance that a restart of {} is replacing", view.title());
    Ok(((is_recent && is_replacing) || !claimed(view, cx)?.is_empty())
        .then(|| Notice::new(Reason::RestartOpen, message)))
}

pub fn seconds(cx: Context) -> i64 {
    cx.now.map_or(0, Timestamp::as_second)
}

/// Cuts steps into waves, the broken instances first. Also returns those for which there is no room.
pub fn within_budget(view: &SetView, steps: Vec<Step>) -> (Vec<Vec<Step>>, Vec<Step>) {
    let (mut healthy, mut first): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.was_ready);
    let broken = view.instances.iter().filter(|instance| instance.health.is_broken()).count();
    let room_at_first = view.budget.saturating_sub(broken).min(healthy.len());
    let room = view.budget.saturating_sub(broken.saturating_sub(first.len()));
    first.extend(healthy.drain(..room_at_first));
    let mut waves = Vec::from_iter((!first.is_empty()).then_some(first));
    if room == 0 {
        return (waves, healthy);
    }
    waves.extend(healthy.chunks(room).map(<[Step]>::to_vec));
    (waves, Vec::new())
}

/// Whether the controller has more to do than to patch or make pods.
pub fn is_rolling(forecast: &SetForecast) -> bool {
    forecast.waves.iter().flatten().any(|step| step.action != Action::Patch)
}
