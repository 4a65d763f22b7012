//! The stage of a pass that creates and deletes members.

use super::super::order;
use super::{Rollout, Standing};
use crate::model::{Action, Step};
use crate::systems::kubeblocks::api::INSTANCE;

impl Rollout<'_> {
    /// Returns whether the members have the wanted names, counting this pass's writes as done.
    /// Nothing if a write fails, which drops all later ones.
    pub(super) fn scale(&mut self) -> Option<bool> {
        let spec = &self.roster.design.spec;
        let mut room = if spec.is_parallel() { order::concurrency(spec).saturating_sub(self.unavailable) } else { 1 };
        while let Some(&seat) = self.missing.first().filter(|_| room > 0) {
            let predecessor = seat.checked_sub(1).map(|before| self.progress[before].standing);
            if !spec.is_parallel() && predecessor.is_some_and(|standing| !standing.is_available()) {
                break;
            }
            self.create(seat)?;
            room -= 1;
        }
        let left = self.doomed.len() - self.gone;
        let deletions = left.min(if spec.is_parallel() { room } else { 1 });
        while self.leaving < deletions {
            let member = self.doomed[self.gone + self.leaving];
            self.wave.push(member.step(self.roster.set.name(), Action::Delete, self.scaling_causes.clone()));
            self.leaving += 1;
        }
        while self.leaving > 0 && self.doomed[self.gone].is_unscheduled() {
            (self.gone, self.leaving) = (self.gone + 1, self.leaving - 1);
        }
        Some(self.missing.is_empty() && deletions == left)
    }

    fn create(&mut self, index: usize) -> Option<()> {
        let seat = &self.roster.seats[index];
        let progress = &mut self.progress[index];
        match &seat.usurper {
            Some(usurper) if usurper.is(&INSTANCE) || !self.roster.is_instance_mode() => return None,
            // The Instance is made, and never gets its pod.
            Some(_) => progress.standing = Standing::Broken,
            None => {
                if progress.standing == Standing::Absent {
                    let step = Step::new(
                        self.roster.set.name(),
                        Some(&seat.name),
                        Action::Create,
                        self.scaling_causes.clone(),
                    );
                    self.wave.push(Step { resources: seat.goal.resources, ..step });
                    (progress.was_created, self.has_newcomer) = (true, true);
                }
                progress.standing = Standing::Busy { loses_pod: false };
                self.busy.push(index);
            }
        }
        self.missing.remove(&index);
        self.unavailable += 1;
        Some(())
    }
}
