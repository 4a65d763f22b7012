//! How long a rollout may stand still, and a pod keep failing, before it is stuck.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;

use super::{Paces, evidence};
use crate::model::{Event, Health, InstanceView, Outlook, Pod, Reason, SetView, Stage};

/// Nothing tells a slow load or pull from one that never ends, so both get at least this long.
const SLOW_WORK: i64 = 3600;
/// Controllers and kubelets need this long for a step on a busy day, whatever the deadline.
const SHORTEST_STANDSTILL: i64 = 15;
/// The pod that comes after this many with the same name and revision is no progress.
const MOST_LIVES: usize = 3;
/// In a snapshot, which has no deadline, a warning must have been repeated for this long.
const REPEATED: i64 = 5;

pub struct Patience {
    /// In seconds, as are all times here.
    deadline: i64,
    is_watching: bool,
    now: i64,
    /// Since when each pod, by UID, has been failing.
    failing: HashMap<String, i64>,
    /// When each milestone was first seen. Coming back to one, as a crash loop does, is no progress.
    milestones: HashMap<u64, i64>,
    /// The UIDs of the pods that have had each name and revision.
    lives: HashMap<u64, HashSet<String>>,
    /// The last milestone, or the last moment at which a wait had a reason.
    moved: i64,
    pub paces: Paces,
}

impl Patience {
    /// For one look, which gives a failing pod no time.
    pub fn one_look(deadline: Duration) -> Self {
        let deadline = i64::try_from(deadline.as_secs()).unwrap_or(i64::MAX);
        let (failing, milestones, lives, paces) = Default::default();
        Self { deadline, is_watching: false, now: 0, failing, milestones, lives, moved: 0, paces }
    }

    pub fn watching(deadline: Duration) -> Self {
        Self { is_watching: true, ..Self::one_look(deadline) }
    }

    pub fn is_watching(&self) -> bool {
        self.is_watching
    }

    /// Takes in one look. `is_slow` says that something beside the pods is known to be at work.
    pub fn note(&mut self, generation: i64, sets: &[SetView], events: &[Event], is_slow: bool, now: Option<Timestamp>) {
        let Some(now) = now.filter(|_| self.is_watching) else { return };
        self.now = now.as_second();
        self.paces.learn(sets);
        self.reach(generation);
        let pulling: HashSet<_> =
            events.iter().filter(|event| event.reason == Event::PULLING).map(|event| &event.uid).collect();
        let stranded: HashSet<_> = evidence::stranded(sets).map(|pod| &pod.uid).collect();
        let mut is_excused = is_slow;
        for set in sets {
            self.reach((&set.set.name, set.set.generation, set.instances.len(), set.lag.is_some()));
            for instance in &set.instances {
                let waiting = instance.waiting.as_ref().map(|waiting| waiting.code);
                self.reach((
                    &instance.name,
                    &instance.revision,
                    instance.updated,
                    instance.health == Health::Ready,
                    waiting,
                ));
                for pod in &instance.pods {
                    is_excused |=
                        self.note_pod(set, instance, pod, pulling.contains(&pod.uid)) && !stranded.contains(&pod.uid);
                }
            }
        }
        if is_excused {
            self.moved = self.now;
        }
    }

    /// Returns whether the pod has a reason to keep the rollout waiting.
    fn note_pod(&mut self, set: &SetView, instance: &InstanceView, pod: &Pod, has_pulled: bool) -> bool {
        // A crash loop runs now and then, so only readiness resets a pod's clock.
        if pod.health == Health::Failing || pod.exit.is_some() || pod.refused_resize.is_some() {
            self.failing.entry(pod.uid.clone()).or_insert(self.now);
        } else if pod.health == Health::Ready {
            self.failing.remove(&pod.uid);
        }
        let lives = self.lives.entry(hash((&pod.name, &instance.revision, &pod.images))).or_default();
        if !lives.contains(&pod.uid) {
            lives.insert(pod.uid.clone());
        }
        if lives.len() > MOST_LIVES {
            return false;
        }
        let reached = self.reach((&pod.uid, &pod.images, pod.stage, &pod.unready_container));
        let allowance = i64::try_from(pod.allowance).unwrap_or(i64::MAX);
        let slow = allowance.saturating_add(self.deadline.max(SLOW_WORK));
        let second = |time: Option<Timestamp>| time.map_or(reached, Timestamp::as_second);
        let (since, seconds) = match pod.stage {
            _ if pod.failure.as_ref().is_some_and(|failure| failure.outlook != Outlook::Open) => return false,
            _ if pod.health == Health::Unready => return false,
            Stage::Scheduling => return false,
            Stage::Terminating => (second(pod.due_gone), 0),
            Stage::Loading => (second(pod.moved), slow),
            Stage::Creating | Stage::Restarting if has_pulled => (reached, slow),
            Stage::Creating | Stage::Restarting => (reached, allowance),
            Stage::Running => (second(pod.ready_changed), i64::from(set.min_ready_seconds)),
        };
        self.now < since.saturating_add(seconds)
    }

    fn reach(&mut self, milestone: impl Hash) -> i64 {
        *self.milestones.entry(hash(milestone)).or_insert_with(|| {
            self.moved = self.now;
            self.now
        })
    }

    /// Whether a failing pod has had its time.
    pub fn has_run_out_for(&self, pod: &Pod, has_clock: bool) -> bool {
        match pod.failure.as_ref().or(pod.refused_resize.as_ref()) {
            Some(failure) if failure.outlook == Outlook::Hopeless => true,
            // A snapshot's timers have run out, but for the moment that a new volume takes.
            Some(failure) if failure.outlook == Outlook::Open => !has_clock && failure.code != Reason::Unschedulable,
            Some(_) if !self.is_watching => true,
            Some(_) => self.failing.get(&pod.uid).is_some_and(|since| self.now - since >= self.deadline),
            None => false,
        }
    }

    /// For how many seconds nothing has moved, and nothing has had a reason not to.
    pub fn standstill(&self) -> i64 {
        self.now - self.moved
    }

    /// `is_broken` says that a pod is known to be in the way, so that no controller needs time.
    pub fn has_run_out(&self, is_broken: bool) -> bool {
        self.is_watching
            && self.standstill() >= if is_broken { self.deadline } else { self.deadline.max(SHORTEST_STANDSTILL) }
    }

    /// For how many seconds a warning must have been repeated for one look to go by it.
    pub fn proof_by_warning(&self, has_clock: bool) -> Option<i64> {
        (!self.is_watching).then_some(if has_clock { self.deadline.max(REPEATED) } else { REPEATED })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
