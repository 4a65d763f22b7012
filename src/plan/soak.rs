//! Whether a rollout that has ended stays up.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Health, Log, Notice, Pod, Reason, SetView, State, Status, hint, span};

pub struct Soak {
    length: Duration,
    since: Timestamp,
    /// By set, its generation and count when it was last at rest.
    specs: HashMap<String, (Option<i64>, usize)>,
    /// Each pod that served then, with its set.
    pods: Vec<(String, Arc<Pod>)>,
    revisions: HashSet<String>,
}

impl Soak {
    /// `status` is `done` or `held`.
    pub fn begin(length: Duration, status: &Status, now: Timestamp) -> Self {
        let (specs, pods, revisions) = Default::default();
        let mut soak = Self { length, since: now, specs, pods, revisions };
        soak.rest(status, now);
        soak
    }

    pub fn left(&self, now: Timestamp) -> Duration {
        self.length.saturating_sub(now.duration_since(self.since).try_into().unwrap_or_default())
    }

    pub fn notice(&self) -> Notice {
        let message = format!("waiting for every pod to stay up for {}", span(self.length.as_secs()));
        Notice::new(Reason::Soaking, message)
    }

    /// Makes the status `stuck` if a pod has not stayed up.
    pub fn judge(&mut self, status: &mut Status, now: Timestamp) {
        let present: HashMap<_, _> = status.sets.iter().flat_map(pods).map(|pod| (&pod.uid, pod)).collect();
        let kept: HashSet<_> = status
            .sets
            .iter()
            .filter(|set| self.specs.get(&set.set.name) == Some(&(set.set.generation, set.desired)))
            .map(|set| &set.set.name)
            .collect();
        let fall = |(set, was): &(String, Arc<Pod>)| {
            let is = present.get(&was.uid).copied();
            Some((was.clone(), is, fall(was, is.map(|pod| &**pod), !kept.contains(set))?))
        };
        // A pod that its controller takes down with a crashed one has no cause of its own.
        let falls = self.pods.iter().filter_map(fall);
        let Some((was, is, what)) = falls.min_by_key(|(_, is, _)| is.is_none_or(|pod| pod.exit.is_none())) else {
            if matches!(status.state, State::Done | State::Held) {
                self.rest(status, now);
            }
            return;
        };
        let held = span(self.length.saturating_sub(self.left(now)).as_secs());
        let message = format!("pod {} {what}, {held} into --stable-for {}", was.name, span(self.length.as_secs()));
        let events = hint::kubectl("events", &status.target.namespace).flag("--for", format!("pod/{}", was.name));
        let log = is.and_then(|pod| Log::wanted_of(pod));
        (status.state, status.log) = (State::Stuck, log);
        status.reason = Some(Notice::new(Reason::Unstable, message).with_hint(events));
    }

    /// Another template has to stay up for the whole time.
    fn rest(&mut self, status: &Status, now: Timestamp) {
        for instance in status.sets.iter().flat_map(|set| &set.instances) {
            if !self.revisions.contains(&instance.revision) {
                self.revisions.insert(instance.revision.clone());
                self.since = now;
            }
        }
        self.specs = status.sets.iter().map(|it| (it.set.name.clone(), (it.set.generation, it.desired))).collect();
        let serving = |set| pods(set).filter(|pod| pod.serves).map(move |pod| (set.set.name.clone(), pod.clone()));
        self.pods = status.sets.iter().flat_map(serving).collect();
    }
}

fn pods(set: &SetView) -> impl Iterator<Item = &Arc<Pod>> {
    set.instances.iter().flat_map(|instance| &instance.pods)
}

/// Completes "pod NAME ...". After a change of its set's spec, as by an autoscaler, a pod may go or be updated.
fn fall(was: &Pod, is: Option<&Pod>, is_respecified: bool) -> Option<String> {
    let Some(is) = is.filter(|pod| pod.health != Health::Terminating) else {
        return (!is_respecified).then(|| "was deleted".to_owned());
    };
    match &is.exit {
        Some(exit) => Some(format!("lost its container {} ({})", exit.container, exit.how)),
        None if is_respecified && (is.images != was.images || is.health == Health::Starting) => None,
        None if is.restarts > was.restarts => Some("restarted a container".to_owned()),
        None if !is.serves => Some(is.ailment().to_owned()),
        None => (is.serving_since != was.serving_since).then(|| "lost its readiness for a moment".to_owned()),
    }
}
