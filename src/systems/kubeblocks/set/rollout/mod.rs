//! Steps a set's controller through its passes, wave by wave.
//!
//! A wave is what the passes start until one of them finds nothing to do. Counters and cursors keep
//! the cost of a pass to that of its actions.

mod ending;
mod scaling;
mod walk;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::super::member::{Member, Stall};
use super::super::pod::Effect;
use super::order::Order;
use super::roster::{Roster, Seat};
use crate::model::{Action, Cause, Health, Step};

/// How a wanted member is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Absent,
    /// Its pod was deleted for an update, so its return is no step of its own.
    Returning,
    /// In this wave, after which it is `Absent` or not as the flag says.
    Busy {
        loses_pod: bool,
    },
    Serving,
    /// Available, but the walk waits for its role.
    Roleless,
    Broken,
    /// An Instance that leaves its pod behind its spec, which makes it unavailable to its set.
    Stalled(Stall),
}

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub standing: Standing,
    /// Whether the walk has yet to act on the member.
    pub is_due: bool,
    pub was_created: bool,
}

pub struct Rollout<'r> {
    pub roster: &'r Roster<'r>,
    order: Order,
    /// For each seat.
    pub progress: Vec<Progress>,
    pub waves: Vec<Vec<Step>>,
    /// The seats without a member.
    missing: BTreeSet<usize>,
    /// The surplus members that are not on their way out already.
    pub doomed: Vec<&'r Member>,
    /// How many of those are gone.
    pub gone: usize,
    /// The first position of the order that the walk has not finished with.
    cursor: usize,
    /// The members before the cursor that use up an action in every pass.
    idlers: usize,
    unavailable: usize,
    /// How many of the doomed are terminating in this wave.
    leaving: usize,
    busy: Vec<usize>,
    /// Whether this wave has made a member that the set did not have.
    has_newcomer: bool,
    wave: Vec<Step>,
    /// The positions of the outdated Pending pods that the controller replaces out of turn.
    pending: BTreeSet<usize>,
    /// The first position that holds its tier open.
    open: usize,
    outdated_in_tier: Vec<usize>,
    scaling_causes: Arc<[Cause]>,
}

impl Standing {
    fn of(seat: &Seat) -> Self {
        let Some(member) = &seat.member else { return Self::Absent };
        match (member.health, member.stall) {
            (Health::Terminating, _) => Self::Returning,
            (health, _) if health.is_broken() || seat.usurper.is_some() => Self::Broken,
            _ if member.lacks_role => Self::Roleless,
            (_, Some(stall)) => Self::Stalled(stall),
            (_, None) => Self::Serving,
        }
    }

    pub fn is_missing(self) -> bool {
        matches!(self, Self::Absent | Self::Returning)
    }

    pub fn is_available(self) -> bool {
        matches!(self, Self::Serving | Self::Roleless)
    }
}

impl<'r> Rollout<'r> {
    /// Runs until the controller comes to rest.
    pub fn run(roster: &'r Roster<'r>, scaling_causes: Arc<[Cause]>) -> Self {
        let mut rollout = Self::new(roster, scaling_causes);
        let mut is_moving = !roster.design.spec.paused;
        while is_moving {
            while rollout.pass() {}
            is_moving = rollout.finish_wave();
        }
        rollout.mark_lost_pods();
        rollout
    }

    fn new(roster: &'r Roster<'r>, scaling_causes: Arc<[Cause]>) -> Self {
        let start = |seat: &Seat| Progress {
            standing: Standing::of(seat),
            is_due: seat.needs_delivery || seat.verdict.effect != Effect::Nothing && !roster.is_instance_mode(),
            was_created: false,
        };
        let progress: Vec<_> = roster.seats.iter().map(start).collect();
        let is_down = |each: &&Progress| !each.standing.is_missing() && !each.standing.is_available();
        let mut rollout = Self {
            roster,
            order: Order::of(roster),
            missing: (0..progress.len()).filter(|&seat| progress[seat].standing.is_missing()).collect(),
            unavailable: progress.iter().filter(is_down).count(),
            outdated_in_tier: vec![0; progress.len().max(4)],
            progress,
            waves: Vec::new(),
            doomed: roster.surplus.iter().filter(|member| member.health != Health::Terminating).collect(),
            gone: 0,
            cursor: 0,
            idlers: 0,
            leaving: 0,
            busy: Vec::new(),
            has_newcomer: false,
            wave: Vec::new(),
            pending: BTreeSet::new(),
            open: 0,
            scaling_causes,
        };
        let anywhere = roster.release.traits.replaces_pending_anywhere;
        for (position, &seat) in rollout.order.seats.iter().enumerate() {
            let is_outdated = rollout.is_outdated(seat);
            rollout.outdated_in_tier[rollout.order.tiers[position]] += usize::from(is_outdated);
            let is_pending =
                !roster.is_instance_mode() && roster.seats[seat].member.as_ref().is_some_and(|it| it.is_pending);
            if is_outdated
                && is_pending
                && rollout.progress[seat].is_due
                && (anywhere || position < rollout.order.window)
            {
                rollout.pending.insert(position);
            }
        }
        rollout
    }

    /// One reconcile. Returns whether it did anything.
    fn pass(&mut self) -> bool {
        let (missing, deleted) = (self.missing.len(), self.gone + self.leaving);
        let Some(names_match) = self.scale() else { return false };
        let scaled = missing != self.missing.len() || deleted != self.gone + self.leaving;
        let walks = self.roster.is_instance_mode() || !self.roster.design.spec.member.is_on_delete();
        let updated = names_match && walks && (self.replace_pending() || self.walk());
        scaled || updated
    }

    /// Lets the work in flight finish. Returns whether there was any.
    fn finish_wave(&mut self) -> bool {
        let had_work = !self.busy.is_empty() || self.leaving > 0;
        self.has_newcomer = false;
        self.gone += std::mem::take(&mut self.leaving);
        for index in std::mem::take(&mut self.busy) {
            if self.progress[index].standing == (Standing::Busy { loses_pod: true }) {
                self.lose_pod(index);
            } else {
                self.progress[index].standing = self.standing_after_update(index);
                self.unavailable -= usize::from(self.progress[index].standing == Standing::Serving);
            }
        }
        if !self.wave.is_empty() {
            self.waves.push(std::mem::take(&mut self.wave));
        }
        had_work
    }

    fn lose_pod(&mut self, index: usize) {
        self.progress[index].standing = Standing::Returning;
        self.missing.insert(index);
        self.unavailable -= 1;
    }

    /// A pod that was deleted for an update and cannot come back was, in the end, just deleted.
    fn mark_lost_pods(&mut self) {
        let lost: BTreeSet<_> = self.missing.iter().map(|&seat| Some(self.roster.seats[seat].name.as_str())).collect();
        for step in self.waves.iter_mut().flatten().filter(|step| lost.contains(&step.instance.as_deref())) {
            step.action = Action::Delete;
            step.pods.iter_mut().for_each(|pod| pod.action = Action::Delete);
        }
    }

    fn standing_after_update(&self, index: usize) -> Standing {
        let relapses = self.roster.is_instance_mode() && self.roster.seats[index].verdict.relapse.is_some();
        if relapses { Standing::Stalled(Stall::NeverConverges) } else { Standing::Serving }
    }
}
