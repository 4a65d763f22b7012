//! How much is out of service, wave by wave.

use crate::model::{Action, Impact, ResourceList, Step};
use crate::sim::SetForecast;

/// Follows some sets through their waves.
pub struct Meter {
    impact: Impact,
    ready: usize,
    /// Pods that were terminating beforehand. They are still there in the first wave.
    terminating: usize,
    /// What has stopped serving since the start. Surge and repairs make it negative.
    down: ResourceList,
    peak_down: ResourceList,
}

impl Meter {
    pub fn new(sets: &[SetForecast]) -> Self {
        let sum = |field: fn(&SetForecast) -> usize| sets.iter().map(field).sum();
        let (instances, ready) = (sum(|set| set.instances), sum(|set| set.ready));
        let mut resources = ResourceList::new();
        sets.iter().for_each(|set| resources += set.resources.requests());
        let impact = Impact {
            instances,
            instances_after: instances,
            pods: sum(|set| set.pods),
            ready,
            lowest_ready: sum(|set| set.fewest_ready.unwrap_or(set.ready)),
            resources: resources.totals(),
            ..Impact::default()
        };
        let (down, peak_down) = Default::default();
        Self { impact, ready, terminating: sum(|set| set.terminating), down, peak_down }
    }

    /// Runs a wave, and returns how many instances serve and how many exist meanwhile.
    pub fn run(&mut self, wave: &[Step]) -> (usize, usize) {
        for step in wave.iter().filter(|step| step.takes_down()) {
            self.ready = self.ready.saturating_sub(1);
            self.down += step.before.requests();
        }
        let count = |action| wave.iter().filter(|step| step.action == action).count();
        let during = (self.ready, self.impact.instances_after + count(Action::Create));
        self.impact.instances_after = during.1.saturating_sub(count(Action::Delete));
        self.impact.lowest_ready = self.impact.lowest_ready.min(self.ready);
        self.peak_down.raise_to(&self.down);
        for step in wave.iter().filter(|step| step.ends_ready()) {
            self.ready += 1;
            self.down -= if step.action == Action::Create { &step.after } else { &step.before }.requests();
        }
        (during.0, during.1 + std::mem::take(&mut self.terminating))
    }

    pub fn impact(&self) -> Impact {
        Impact { peak_down: self.peak_down.totals(), ..self.impact.clone() }
    }
}
