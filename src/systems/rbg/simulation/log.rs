//! The waves of one set, written as the recorder would see them.

use std::collections::{BTreeMap, HashMap};

use super::member::{Causes, Member};
use crate::model::{Action, PodStep, Step};

#[derive(Debug, Clone, Copy)]
pub struct StepId {
    wave: usize,
    index: usize,
}

#[derive(Debug, Default)]
pub struct Log {
    /// A step that was undone within its wave leaves a hole.
    waves: Vec<Vec<Option<Step>>>,
    wave: usize,
    deleted: HashMap<String, StepId>,
}

impl Log {
    pub fn wave(&self) -> usize {
        self.wave
    }

    pub fn next_wave(&mut self) {
        self.wave += 1;
    }

    pub fn current_steps(&self) -> impl Iterator<Item = &Step> {
        self.waves.get(self.wave).into_iter().flatten().flatten()
    }

    /// Creating a name that was deleted makes that deletion a `recreate`.
    pub fn create(&mut self, set: &str, member: &mut Member, causes: Causes) {
        let mut step = step(set, member, Action::Create, causes, |_| Some(Action::Create));
        step.was_ready = false;
        let predecessor = member.name.as_ref().and_then(|name| self.deleted.remove(name));
        match predecessor.and_then(|id| self.slot(id)?.as_mut()) {
            Some(deletion) => {
                deletion.action = Action::Recreate;
                deletion.pods = replaced_pods(std::mem::take(&mut deletion.pods), step.pods);
                member.step = predecessor;
            }
            None => member.step = Some(self.push(step)),
        }
    }

    pub fn delete(&mut self, set: &str, member: &Member, causes: Causes) {
        let mut step = step(set, member, Action::Delete, causes, |_| Some(Action::Delete));
        if let Some(earlier) = self.take_current(member) {
            if earlier.action == Action::Create {
                return;
            }
            (step.was_ready, step.resources) = (earlier.was_ready, earlier.resources);
        }
        let id = self.push(step);
        self.deleted.extend(member.name.clone().map(|name| (name, id)));
    }

    /// `actions` are by component.
    pub fn update(&mut self, set: &str, member: &mut Member, actions: &BTreeMap<String, Action>, causes: Causes) {
        let mut step = step(set, member, Action::Patch, causes, |component| actions.get(component).copied());
        step.action = step.pods.iter().map(|pod| pod.action).max().unwrap_or(Action::Patch);
        let step = match self.take_current(member) {
            Some(earlier) if earlier.action == Action::Create || earlier.action >= step.action => earlier,
            Some(earlier) => Step { was_ready: earlier.was_ready, ..step },
            None => step,
        };
        member.step = Some(self.push(step));
    }

    pub fn into_waves(self) -> Vec<Vec<Step>> {
        self.waves.into_iter().map(|wave| wave.into_iter().flatten().collect()).collect()
    }

    /// A member has at most one step in a wave.
    fn take_current(&mut self, member: &Member) -> Option<Step> {
        let id = member.step.filter(|id| id.wave == self.wave)?;
        self.slot(id)?.take()
    }

    fn slot(&mut self, id: StepId) -> Option<&mut Option<Step>> {
        self.waves.get_mut(id.wave)?.get_mut(id.index)
    }

    fn push(&mut self, step: Step) -> StepId {
        self.waves.resize_with(self.wave + 1, Vec::new);
        let steps = &mut self.waves[self.wave];
        steps.push(Some(step));
        StepId { wave: self.wave, index: steps.len() - 1 }
    }
}

fn step(set: &str, member: &Member, action: Action, causes: Causes, on: impl Fn(&str) -> Option<Action>) -> Step {
    let name = member.name.as_deref();
    let pods = member.template.pods(name.unwrap_or_default(), member.naming);
    let touched =
        pods.filter_map(|(pod, component)| Some(PodStep { name: name.and(Some(pod)), action: on(&component.name)? }));
    Step {
        pods: touched.collect(),
        was_ready: member.is_ready(),
        closes_gates: true,
        resources: member.template.resources(),
        ..Step::new(set, name, action, causes)
    }
}

/// A pod whose name comes back is recreated; the others are deleted or created.
fn replaced_pods(mut deleted: Vec<PodStep>, created: Vec<PodStep>) -> Vec<PodStep> {
    let places: HashMap<_, _> = deleted.iter().enumerate().map(|(place, pod)| (pod.name.clone(), place)).collect();
    for pod in created {
        match places.get(&pod.name) {
            Some(&place) => deleted[place].action = Action::Recreate,
            None => deleted.push(pod),
        }
    }
    deleted
}
