//! Compares what happens with what was planned.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Action, Deviation, InstanceView, Plan, Progress, Reason, SetView, State, Status};

/// A plan, and the instances as they were when it was written.
#[derive(Debug, Clone)]
pub struct Tracker {
    before: BTreeMap<String, InstanceView>,
    /// What the plan does to each named instance, all its steps together.
    planned: BTreeMap<String, Option<Action>>,
    /// The actions that may fall on other instances than the plan names.
    uncertain: BTreeSet<Action>,
    waves: usize,
    reached: usize,
    /// The cluster shows nothing of such a round until it begins, so the waves that seem left are too few.
    has_second_round: bool,
}

impl Tracker {
    pub fn new(plan: &Plan, before: Vec<SetView>) -> Self {
        let steps = plan.steps().map(|step| (step.instance.clone(), step.action, step.certain));
        let has_second_round = plan.warnings.iter().any(|warning| warning.code == Reason::ConfigRendered);
        Self { has_second_round, ..Self::of_steps(steps, plan.waves.len(), before) }
    }

    /// Each step is an instance, its action, and whether it is certain to be that instance.
    pub fn of_steps(
        steps: impl Iterator<Item = (Option<String>, Action, bool)>,
        waves: usize,
        before: Vec<SetView>,
    ) -> Self {
        let mut planned = BTreeMap::new();
        let mut uncertain = BTreeSet::new();
        for (instance, action, certain) in steps.filter(|(_, action, _)| *action != Action::Patch) {
            uncertain.extend((!certain || instance.is_none()).then_some(action));
            if let Some(name) = instance {
                let so_far = planned.entry(name).or_insert(None);
                *so_far = followed_by(*so_far, action);
            }
        }
        let before = before
            .into_iter()
            .flat_map(|view| view.instances)
            .map(|instance| (instance.name.clone(), instance))
            .collect();
        Self { before, planned, uncertain, waves, reached: 0, has_second_round: false }
    }

    pub fn progress(&mut self, status: &Status, waves_left: usize, steps_seen: usize) -> Progress {
        let ended = matches!(status.state, State::Done | State::Held);
        // A failing pod empties the forecast without bringing the end any nearer.
        if ended
            || !status
                .sets
                .iter()
                .flat_map(|set| &set.instances)
                .any(|instance| instance.updated && instance.health.is_broken())
        {
            let most = if self.has_second_round && !ended { steps_seen } else { self.waves };
            self.reached = self.reached.max(self.waves.saturating_sub(waves_left).min(most));
        }
        Progress { wave: self.reached, waves: self.waves, deviations: self.deviations(status, ended) }
    }

    /// Before the end, only what is already worse than planned counts.
    fn deviations(&self, status: &Status, ended: bool) -> Vec<Deviation> {
        let now: BTreeMap<_, _> =
            status.sets.iter().flat_map(|set| &set.instances).map(|instance| (&instance.name, instance)).collect();
        let names: BTreeSet<_> = self.before.keys().chain(now.keys().copied()).collect();
        let deviation = |name: &String| {
            let (before, now) = (self.before.get(name), now.get(name).copied());
            let (planned, actual) = (self.planned.get(name).copied().flatten(), fate(before, now));
            let was_in_flight = before.is_some_and(|instance| instance.health.is_in_flight());
            let excused = [planned, actual].iter().flatten().all(|action| self.uncertain.contains(action));
            let certain_already = actual > planned && before.is_some() && now.is_some();
            (planned != actual && !was_in_flight && !excused && (ended || certain_already)).then(|| Deviation {
                instance: name.clone(),
                planned,
                actual,
            })
        };
        names.into_iter().filter_map(deviation).collect()
    }
}

fn followed_by(first: Option<Action>, then: Action) -> Option<Action> {
    match (first, then) {
        (Some(Action::Create), Action::Delete) => None,
        (Some(Action::Create), _) => first,
        (Some(Action::Delete), Action::Create) => Some(Action::Recreate),
        _ => first.max(Some(then)),
    }
}

pub(super) fn fate(before: Option<&InstanceView>, now: Option<&InstanceView>) -> Option<Action> {
    let (before, now) = match (before, now) {
        (Some(before), Some(now)) => (before, now),
        (Some(_), None) => return Some(Action::Delete),
        (None, now) => return now.map(|_| Action::Create),
    };
    let pod_fates = before.pods.iter().filter_map(|old| match now.pods.iter().find(|new| new.uid == old.uid) {
        None if now.pods.iter().any(|new| new.name == old.name) => Some(Action::Recreate),
        Some(new) if new.images != old.images => Some(Action::Restart),
        Some(new) if new.resources != old.resources => Some(Action::Resize),
        _ => None,
    });
    pod_fates.chain((before.uid != now.uid).then_some(Action::Recreate)).max()
}
