//! What is seen to happen to each instance, and when.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::progress::fate;
use crate::model::{Action, Health, InstanceView, Observed, SetView};

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// Nothing before the first look, which is then taken for the start.
    instances: Option<BTreeMap<String, Track>>,
}

#[derive(Debug, Clone, Default)]
struct Track {
    /// As it was before its present step.
    rested: Option<InstanceView>,
    /// When it stopped being ready. That may come before anything shows which step it is.
    left: Option<Timestamp>,
    steps: Vec<Observed>,
}

impl Timeline {
    pub fn from(before: &[SetView]) -> Self {
        let track = |it: &InstanceView| (it.name.clone(), Track { rested: Some(it.clone()), ..Track::default() });
        Self { instances: Some(before.iter().flat_map(|set| &set.instances).map(track).collect()) }
    }

    pub fn observe(&mut self, sets: &[SetView], time: Timestamp) {
        let Some(tracks) = &mut self.instances else { return *self = Self::from(sets) };
        let now: HashMap<_, _> = sets.iter().flat_map(|set| &set.instances).map(|it| (&it.name, it)).collect();
        for name in now.keys() {
            if !tracks.contains_key(*name) {
                tracks.insert((*name).clone(), Track::default());
            }
        }
        tracks.iter_mut().for_each(|(name, track)| track.observe(name, now.get(name).copied(), time));
    }

    /// What is left of `planned` steps that were to take so many `seconds`. The clock counts only within the steps
    /// under way, so that a run ahead of its estimate, or behind it, does not carry the difference to its end.
    pub fn remaining(&self, seconds: u64, planned: usize, elapsed: u64) -> u64 {
        let after = |count: usize| seconds.saturating_mul(planned.saturating_sub(count) as u64) / planned.max(1) as u64;
        // An instance that has gone may yet come back.
        let finished = self.observed().filter(|step| step.finished.is_some() && step.action != Action::Delete).count();
        seconds.saturating_sub(elapsed).clamp(after(self.observed().count()), after(finished))
    }

    /// In the order in which they began.
    pub fn steps(&self) -> Vec<Observed> {
        let mut steps: Vec<_> = self.observed().cloned().collect();
        steps.sort_by_key(|step| step.started);
        steps
    }

    fn observed(&self) -> impl Iterator<Item = &Observed> {
        self.instances.iter().flat_map(BTreeMap::values).flat_map(|track| &track.steps)
    }
}

impl Track {
    fn observe(&mut self, name: &str, now: Option<&InstanceView>, time: Timestamp) {
        let is_over = now.is_none_or(|it| it.health == Health::Ready);
        let started = self.left.unwrap_or(time);
        self.left = (!is_over).then_some(started);
        let leaves = now.filter(|it| it.health == Health::Terminating).map(|_| Action::Delete);
        let is_patched = self.rested.as_ref().zip(now).is_some_and(|(old, new)| old.revision != new.revision);
        let Some(action) = fate(self.rested.as_ref(), now).or(leaves).or(is_patched.then_some(Action::Patch)) else {
            return;
        };
        let finished = is_over.then_some(time);
        match self.steps.last_mut() {
            // A name that comes back was recreated.
            Some(last) if last.action == Action::Delete && action != Action::Delete => {
                (last.action, last.finished) = (Action::Recreate, finished);
            }
            Some(last) if last.finished.is_none() => {
                let is_return = action == Action::Create;
                (last.action, last.finished) =
                    (if is_return { last.action } else { last.action.max(action) }, finished);
            }
            _ => self.steps.push(Observed { instance: name.to_owned(), action, started, finished }),
        }
        if is_over {
            self.rested = now.cloned();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_goes_by_the_steps_left() {
        let set = |states: [(&str, Health); 4]| {
            let instance = |(position, (uid, health)): (usize, (&str, _))| InstanceView {
                name: position.to_string(),
                uid: uid.to_owned(),
                health,
                ..InstanceView::default()
            };
            [SetView { instances: states.into_iter().enumerate().map(instance).collect(), ..SetView::default() }]
        };
        let (old, new) = (("old", Health::Ready), ("new", Health::Ready));
        let mut timeline = Timeline::from(&set([old; 4]));
        timeline.observe(&set([new, new, ("new", Health::Starting), old]), Timestamp::default());
        assert_eq!([20, 250, 900].map(|elapsed| timeline.remaining(400, 4, elapsed)), [200, 150, 100]);
        let mut between = set([new, new, new, old]);
        between[0].instances.pop();
        timeline.observe(&between, Timestamp::default());
        assert_eq!(timeline.remaining(400, 4, 20), 100);
    }
}
