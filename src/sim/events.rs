//! The one stream of events in a world, kept as a recorder would see it.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Action, Causes, Footprint, Step};

/// An instance of any controller, as far as events and counts go.
pub trait Member {
    /// Nothing where the controller generates it.
    fn name(&self) -> Option<&str>;

    fn is_ready(&self) -> bool;

    /// What all its pods hold.
    fn resources(&self) -> Footprint;

    fn pod_count(&self) -> usize {
        1
    }

    fn step(&self, action: Action, causes: &Causes) -> Step {
        self.bare_step(action, causes)
    }

    /// A certain step on its only pod, which has its name. The world fills in the set.
    fn bare_step(&self, action: Action, causes: &Causes) -> Step {
        let held_unless = |absent| if action == absent { Footprint::default() } else { self.resources() };
        Step {
            was_ready: action != Action::Create && self.is_ready(),
            before: held_unless(Action::Create),
            after: held_unless(Action::Delete),
            ..Step::new("", self.name(), action, causes.clone())
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct EventId(usize);

pub(super) struct Event {
    pub wave: usize,
    pub step: Step,
}

#[derive(Default)]
pub(super) struct Events {
    /// An event that was undone within its wave leaves a hole.
    stream: Vec<Option<Event>>,
    pub wave: usize,
}

/// One set's share of the stream.
#[derive(Default)]
pub(super) struct Track {
    own: Vec<EventId>,
    /// By name, the deletions that no creation has followed.
    deleted: HashMap<String, EventId>,
}

impl Events {
    /// A member has one event in a wave, so `earlier` is its last. Creating a deleted name makes that a `recreate`.
    pub fn add(&mut self, track: &mut Track, mut step: Step, earlier: Option<EventId>) -> Option<EventId> {
        let name = step.instance.clone();
        let predecessor =
            name.as_ref().filter(|_| step.action == Action::Create).and_then(|it| track.deleted.remove(it));
        if let Some(deletion) = predecessor.and_then(|id| self.stream[id.0].as_mut()) {
            deletion.step.succeed_by(step);
            return predecessor;
        }
        match earlier.and_then(|id| self.stream[id.0].take_if(|event| event.wave == self.wave)).map(|event| event.step)
        {
            Some(earlier) if earlier.action == Action::Create && step.action == Action::Delete => return None,
            Some(earlier) if earlier.action == Action::Create || earlier.action >= step.action => {
                step = Step { after: step.after, ..earlier };
            }
            Some(earlier) => (step.was_ready, step.before) = (earlier.was_ready, earlier.before),
            None => {}
        }
        let id = EventId(self.stream.len());
        track.deleted.extend(name.filter(|_| step.action == Action::Delete).map(|name| (name, id)));
        track.own.push(id);
        self.stream.push(Some(Event { wave: self.wave, step }));
        Some(id)
    }

    pub fn of<'a>(&'a self, track: &'a Track) -> impl DoubleEndedIterator<Item = &'a Event> + Clone {
        track.own.iter().filter_map(|id| self.stream[id.0].as_ref())
    }

    /// Takes a set's events out, by wave.
    pub fn take_waves(&mut self, track: &Track) -> Vec<Vec<Step>> {
        let mut waves = Vec::new();
        for Event { wave, step } in track.own.iter().filter_map(|id| self.stream[id.0].take()) {
            waves.resize_with(wave + 1, Vec::new);
            waves[wave].push(step);
        }
        waves
    }
}

/// Which of several equals meets which fate is open, unless they all meet the same.
pub(super) fn mark_ties(waves: &mut [Vec<Step>], ties: &[Vec<String>]) {
    let mut fates = HashMap::new();
    for (wave, steps) in waves.iter().enumerate().rev().filter(|_| !ties.is_empty()) {
        fates.extend(steps.iter().filter_map(|step| Some((step.instance.clone()?, (wave, step.action)))));
    }
    let differ = |names: &&Vec<String>| names.windows(2).any(|pair| fates.get(&pair[0]) != fates.get(&pair[1]));
    let open: BTreeSet<_> = ties.iter().filter(differ).flatten().collect();
    for step in waves.iter_mut().flatten() {
        step.certain &= step.instance.as_ref().is_none_or(|name| !open.contains(name));
    }
}
