//! What deleting a set's pods would run into.

use std::sync::Arc;

use super::rollout::Rollout;
use super::roster::{Roster, Seat};
use crate::model::{Notice, Problem, Reason, Result, hint, name_some};
use crate::sim::End;
use crate::systems::kubeblocks::pod::Effect;

impl Roster<'_> {
    /// An Instance brings its pod back whatever its set does.
    pub fn check_restart(&self) -> Result<Vec<Notice>> {
        let mut warnings = if self.is_instance_mode() { Vec::new() } else { self.check_return()? };
        let takes_new_spec = |seat: &&Seat| match seat.member.as_ref() {
            Some(member) if member.held.is_some() => member.stall.is_some(),
            _ => seat.verdict.effect != Effect::Nothing,
        };
        let outdated = name_some(self.seats.iter().filter(takes_new_spec).map(|seat| &seat.name));
        if !outdated.is_empty() {
            warnings.push(Notice::new(
                Reason::RestartUpdates,
                format!("a restart also gives {outdated} the newer template"),
            ));
        }
        let rollout = Rollout::run(self, Arc::default());
        if matches!(rollout.end(), End::Blocked(_)) && !rollout.remaining().is_empty() {
            let message = format!(
                "a restart may free the blocked update of {}, which then goes on",
                name_some(rollout.remaining())
            );
            warnings.push(Notice::new(Reason::RestartUnblocks, message));
        }
        if self.design.spec.member.has_switchover() {
            let message = format!("a restart deletes the pods of {} without calling the switchover action", self.set);
            warnings.push(Notice::new(Reason::NoSwitchover, message));
        }
        Ok(warnings)
    }

    fn check_return(&self) -> Result<Vec<Notice>> {
        let (set, spec) = (self.set, &self.design.spec);
        if spec.paused {
            let message = format!("{set} is paused, so a deleted pod would not come back");
            return Err(Problem::refused(message).with_hint(hint::on("resume", set)));
        }
        if let Some(End::Rejected(reason)) = self.refusal() {
            let message = format!("a deleted pod of {set} would not come back: {}", reason.message);
            return Err(Problem { hint: reason.hint, ..Problem::refused(message) });
        }
        let is_broken = |seat: &Seat| seat.member.as_ref().is_some_and(|member| member.health.is_broken());
        let mut pairs = self.seats.iter().zip(self.seats.iter().skip(1)).filter(|_| !spec.is_parallel());
        let warning = |(seat, next): (&Seat, &Seat)| {
            Notice::new(Reason::OrderedUnready, format!("{} comes back only once {} is ready", next.name, seat.name))
        };
        Ok(pairs.find(|(seat, _)| is_broken(seat)).map(warning).into_iter().collect())
    }
}
