//! The stage of a pass that walks the update order.

use super::{Rollout, Standing};
use crate::model::{Action, Alias, Health, Step};
use crate::pod::AsPod;
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::pod::Effect;

impl Rollout<'_> {
    /// An outdated Pending pod goes first, whatever the limits, the gate and the policy say.
    pub(super) fn replace_pending(&mut self) -> bool {
        let Some(position) = self.pending.pop_first() else { return false };
        let index = self.order.seats[position];
        self.settle(position);
        self.push_update(index, Action::Recreate);
        if self.roster.seats[index].member.as_ref().is_some_and(Member::is_unscheduled) {
            self.lose_pod(index);
        } else {
            self.progress[index].standing = Standing::Busy { loses_pod: true };
            self.busy.push(index);
        }
        true
    }

    pub(super) fn walk(&mut self) -> bool {
        while self.cursor < self.order.window && self.is_passed(self.order.seats[self.cursor]) {
            self.idlers += usize::from(self.is_outdated(self.order.seats[self.cursor]));
            self.cursor += 1;
        }
        let limit = self.order.budget.saturating_sub(self.unavailable).min(self.quota()).min(self.order.per_pass);
        let mut left = limit.saturating_sub(self.idlers);
        let mut acted = false;
        // A member that was just made has no role yet, so it comes first in the order, and fails the gate.
        let awaits_role = self.has_newcomer && self.roster.has_roles();
        for position in self.cursor..self.order.window {
            let index = self.order.seats[position];
            if awaits_role && self.priority(index) > 0 {
                break;
            }
            if left == 0 || self.progress[index].standing != Standing::Serving || self.is_dead_end(index) {
                break;
            }
            left -= usize::from(self.progress[index].is_due || self.is_outdated(index));
            if self.progress[index].is_due {
                self.update(position);
                acted = true;
            }
        }
        acted
    }

    fn priority(&self, index: usize) -> i64 {
        let role = self.roster.seats[index].member.as_ref().and_then(|member| member.role.as_deref());
        self.roster.design.spec.member.priority(role)
    }

    /// The number of outdated members in the first tier that is not done.
    fn quota(&mut self) -> usize {
        if !self.roster.has_roles() {
            return usize::MAX;
        }
        let is_done = |seat: usize| self.progress[seat].standing == Standing::Serving && !self.is_outdated(seat);
        let open = (self.open..self.order.seats.len()).find(|&position| !is_done(self.order.seats[position]));
        self.open = open.unwrap_or(self.order.seats.len());
        open.map_or(0, |position| self.outdated_in_tier[self.order.tiers[position]])
    }

    fn update(&mut self, position: usize) {
        let index = self.order.seats[position];
        let seat = &self.roster.seats[index];
        self.settle(position);
        let Some(member) = seat.occupant() else { return };
        let standing = match member.reaction(&seat.verdict, &seat.goal.spec) {
            Ok(None) => Standing::Serving,
            Err(stall) => Standing::Stalled(stall),
            Ok(Some(action)) => {
                self.push_update(index, action);
                let loses_pod = action == Action::Recreate && !self.roster.is_instance_mode();
                let is_awaited = action.disrupts() && !seat.verdict.slips_gate;
                if is_awaited { Standing::Busy { loses_pod } } else { self.standing_after_update(index) }
            }
        };
        if matches!(standing, Standing::Busy { .. }) {
            self.busy.push(index);
        }
        self.unavailable += usize::from(standing != Standing::Serving);
        self.progress[index].standing = standing;
    }

    /// Notes that the member at this position has had its turn.
    fn settle(&mut self, position: usize) {
        let index = self.order.seats[position];
        let was_outdated = self.is_outdated(index);
        self.progress[index].is_due = false;
        self.outdated_in_tier[self.order.tiers[position]] -= usize::from(was_outdated && !self.is_outdated(index));
    }

    fn push_update(&mut self, index: usize, action: Action) {
        let seat = &self.roster.seats[index];
        let (Some(member), verdict) = (seat.occupant(), &seat.verdict) else { return };
        let step = member.step(self.roster.set.name(), action, verdict.causes.clone());
        self.wave.push(Step {
            certain: verdict.certain && !verdict.slips_gate,
            switchover: verdict.switchover && !member.is_pending,
            ..step
        });
    }

    /// As the controller counts it.
    pub(super) fn is_outdated(&self, index: usize) -> bool {
        let (seat, is_due) = (&self.roster.seats[index], self.progress[index].is_due);
        if self.roster.is_instance_mode() {
            is_due && seat.is_revised
        } else {
            is_due || seat.verdict.relapse.is_some()
        }
    }

    fn is_passed(&self, index: usize) -> bool {
        self.progress[index].standing == Standing::Serving && !self.progress[index].is_due && !self.is_dead_end(index)
    }

    /// The gate compares the image that the node reports with the spec's, and may never find them equal.
    pub(super) fn alias(&self, index: usize) -> Option<Alias> {
        let member = self.roster.seats[index].member.as_ref()?;
        member.pod.as_ref()?.pod().ok()?.alias.clone().filter(|_| member.health == Health::Ready)
    }

    /// Whether the walk of a pod-mode set never gets past this pod, although it is ready.
    pub(super) fn is_dead_end(&self, index: usize) -> bool {
        let verdict = &self.roster.seats[index].verdict;
        let never_ends = !self.progress[index].is_due && verdict.relapse.as_ref().is_some_and(|it| it.recreates);
        let is_refused = self.progress[index].is_due && verdict.effect == Effect::Blocked;
        !self.roster.is_instance_mode() && (is_refused || never_ends || self.alias(index).is_some())
    }
}
