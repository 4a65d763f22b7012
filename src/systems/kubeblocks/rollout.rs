//! A set's controller at work. Counters and cursors keep the cost of a pass to that of its actions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::api::INSTANCE;
use super::members::{Members, Slot};
use super::operator::{Operator, Window};
use super::replica::{Replica, Stall};
use super::rules::Effect;
use super::set::leads;
use super::spec::{MemberSpec, MemberStrategy, SetSpec};
use crate::model::{Action, Alias, Causes, Footprint, Health, IntOrString, Rounding, Step};
use crate::pod::AsPod;
use crate::sim::{Member, World};

/// How a wanted member is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotState {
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
    pub state: SlotState,
    /// Whether the walk has yet to act on the member.
    pub is_due: bool,
    pub was_created: bool,
    /// Whether an update has deleted its pod, and no new one has come yet.
    awaits_pod: bool,
}

pub struct Rollout<'r> {
    pub members: Rc<Members<'r>>,
    /// Whether a Component runs the set.
    pub is_owned: bool,
    pub is_deleted: bool,
    pub order: Order,
    /// For each slot.
    pub progress: Vec<Progress>,

    /// The slots without a member.
    pub missing: BTreeSet<usize>,
    /// The surplus members that are not on their way out already.
    pub condemned: Vec<Replica>,
    /// How many of those are gone.
    pub gone: usize,
    /// The first position of the order that the walk has not finished with.
    pub cursor: usize,
    /// The members before the cursor that use up an action in every pass.
    idlers: usize,
    pub unavailable: usize,
    /// How many of the condemned are terminating in this wave.
    leaving: usize,
    busy: Vec<usize>,
    /// Whether this wave has made a member that the set did not have.
    has_newcomer: bool,
    /// What the last pass has started.
    started: Vec<Step>,
    has_steps: bool,
    /// Whether this wave, and whether an earlier one, has had a switchover or taken the leader down.
    moves_roles: bool,
    roles_have_moved: bool,
    /// The positions of the outdated Pending pods that the controller replaces out of turn.
    pending: BTreeSet<usize>,
    /// The first position that holds its tier open.
    open: usize,
    pub outdated_in_tier: Vec<usize>,
    pub scaling_causes: Causes,
    /// How many members steps have taken down, and whether the leader was among them.
    disrupted: usize,
    has_hit_leader: bool,
    /// Whether the controller may never get this spec by itself.
    is_doubtful: bool,
}

impl SlotState {
    fn of(slot: &Slot) -> Self {
        let Some(member) = &slot.member else { return Self::Absent };
        match (member.health, member.stall) {
            (Health::Terminating, _) => Self::Returning,
            (health, _) if health.is_broken() || slot.name_conflict.is_some() => Self::Broken,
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
    pub fn new(members: &Rc<Members<'r>>) -> Self {
        let start = |slot: &Slot| Progress {
            state: SlotState::of(slot),
            is_due: slot.needs_delivery || slot.diff.effect != Effect::Nothing && !members.is_instance_mode(),
            was_created: false,
            awaits_pod: false,
        };
        let progress: Vec<_> = members.slots.iter().map(start).collect();
        let is_down = |each: &&Progress| !each.state.is_missing() && !each.state.is_available();
        let mut rollout = Self {
            members: members.clone(),
            is_owned: false,
            is_deleted: false,
            order: Order::of(members),
            missing: (0..progress.len()).filter(|&slot| progress[slot].state.is_missing()).collect(),
            unavailable: progress.iter().filter(is_down).count(),
            outdated_in_tier: vec![0; progress.len().max(4)],
            progress,

            condemned: members.surplus.iter().filter(|member| member.health != Health::Terminating).cloned().collect(),
            gone: 0,
            cursor: 0,
            idlers: 0,
            leaving: 0,
            busy: Vec::new(),
            has_newcomer: false,
            started: Vec::new(),
            has_steps: false,
            moves_roles: false,
            roles_have_moved: false,
            pending: BTreeSet::new(),
            open: 0,
            scaling_causes: Causes::default(),
            disrupted: 0,
            has_hit_leader: false,
            is_doubtful: false,
        };
        let anywhere = members.operator.traits.replaces_pending_anywhere;
        for (position, &slot) in rollout.order.slots.iter().enumerate() {
            let is_outdated = rollout.is_outdated(slot);
            rollout.outdated_in_tier[rollout.order.tiers[position]] += usize::from(is_outdated);
            let is_pending =
                !members.is_instance_mode() && members.slots[slot].member.as_ref().is_some_and(|it| it.is_pending);
            if is_outdated
                && is_pending
                && rollout.progress[slot].is_due
                && (anywhere || position < rollout.order.window)
            {
                rollout.pending.insert(position);
            }
        }
        rollout
    }

    pub fn advance(&mut self, world: &mut World) -> bool {
        // The return of a pod is no step, and so takes no wave of its own.
        let acted =
            !self.members.resolved.spec.paused && !self.is_deleted && (self.pass() || (!self.has_steps && self.land()));
        self.started.drain(..).for_each(|step| _ = world.emit(step, None));
        acted
    }

    pub fn is_idle(&self) -> bool {
        self.busy.is_empty() && self.leaving == 0 && !self.has_steps
    }

    /// How often the leading role moves to another member. It is taken to go to one that has had its turn.
    pub fn failovers(&self) -> usize {
        let (members, spec) = (&self.members, &self.members.resolved.spec.member);
        let has_heir = members.slots.len() > usize::from(self.gone == 0) && members.members().nth(1).is_some();
        let is_unseen = members.members().all(|member| member.role.is_none())
            && spec.roles.iter().any(|role| spec.is_leader(&role.name))
            && self.disrupted >= members.members().count();
        usize::from(has_heir && (self.has_hit_leader || is_unseen))
    }

    /// Starts anew from the roles that an earlier rollout of the same set has left.
    pub fn follow(&mut self, earlier: &Self, is_certain: bool) {
        let mut roles: BTreeMap<_, _> = earlier.members.members().map(|it| (&it.name, it.role.clone())).collect();
        let is_leader =
            |role: &Option<String>| role.as_ref().is_some_and(|it| earlier.members.resolved.spec.member.is_leader(it));
        let leader = roles.iter().find(|(_, role)| is_leader(role)).map(|(name, role)| (*name, role.clone()));
        if let Some((name, role)) = leader.filter(|_| earlier.has_hit_leader) {
            let heir = earlier.members.slots.iter().map(|slot| &slot.name).find(|other| *other != name);
            let swapped = heir.and_then(|heir| roles.insert(heir, role.clone())).unwrap_or(role);
            roles.insert(name, swapped);
        }
        if let Some(Members { slots, surplus, .. }) = Rc::get_mut(&mut self.members) {
            for member in slots.iter_mut().filter_map(|slot| slot.member.as_mut()).chain(surplus) {
                member.role = roles.get(&member.name).cloned().flatten();
            }
        }
        let (roles_have_moved, scaling_causes) = (earlier.roles_have_moved, self.scaling_causes.clone());
        *self = Self {
            is_owned: true,
            is_doubtful: !is_certain,
            roles_have_moved,
            scaling_causes,
            ..Self::new(&self.members)
        };
    }

    fn start(&mut self, mut step: Step) {
        step.is_primary = leads(&self.members.resolved.spec.member, &step);
        let hits_leader = step.action.disrupts() && step.is_primary;
        self.moves_roles |= step.switchover || hits_leader;
        self.has_hit_leader |= hits_leader;
        self.disrupted += usize::from(step.action.disrupts());
        step.certain &= !self.is_doubtful;
        self.has_steps = true;
        self.started.push(step);
    }

    /// A Component asks a departing member to hand its role over first.
    pub fn departure(&self, member: &Replica, causes: &Causes) -> Step {
        let switchover =
            self.is_owned && self.members.resolved.spec.member.has_switchover() && !self.members.slots.is_empty();
        Step { switchover, ..member.step(Action::Delete, causes) }
    }

    /// One reconcile. Returns whether it did anything.
    fn pass(&mut self) -> bool {
        let (missing, deleted) = (self.missing.len(), self.gone + self.leaving);
        let Some(names_match) = self.scale() else { return false };
        let scaled = missing != self.missing.len() || deleted != self.gone + self.leaving;
        let walks = self.members.is_instance_mode() || !self.members.resolved.spec.member.is_on_delete();
        let updated = names_match && walks && (self.replace_pending() || self.walk());
        scaled || updated
    }

    /// Lets the work in flight finish. Returns whether there was any.
    pub fn land(&mut self) -> bool {
        let had_work = !self.busy.is_empty() || self.leaving > 0;
        (self.has_newcomer, self.has_steps) = (false, false);
        self.roles_have_moved |= self.moves_roles;
        self.gone += std::mem::take(&mut self.leaving);
        for index in std::mem::take(&mut self.busy) {
            if self.progress[index].state == (SlotState::Busy { loses_pod: true }) {
                self.lose_pod(index);
            } else {
                self.progress[index].state = self.state_after_update(index);
                self.unavailable -= usize::from(self.progress[index].state == SlotState::Serving);
            }
        }

        had_work
    }

    fn lose_pod(&mut self, index: usize) {
        self.progress[index].state = SlotState::Returning;
        self.missing.insert(index);
        self.unavailable -= 1;
    }

    fn state_after_update(&self, index: usize) -> SlotState {
        let relapses = self.members.is_instance_mode() && self.members.slots[index].diff.relapse.is_some();
        if relapses { SlotState::Stalled(Stall::NeverConverges) } else { SlotState::Serving }
    }
}

impl Rollout<'_> {
    /// Returns whether the members have the wanted names, counting this pass's writes as done.
    /// Nothing if a write fails, which drops all later ones.
    pub fn scale(&mut self) -> Option<bool> {
        let resolved = self.members.resolved.clone();
        let spec = &resolved.spec;
        let mut room = if spec.is_parallel() { concurrency(spec).saturating_sub(self.unavailable) } else { 1 };
        while let Some(&slot) = self.missing.first().filter(|_| room > 0) {
            let predecessor = slot.checked_sub(1).map(|before| self.progress[before].state);
            if !spec.is_parallel() && predecessor.is_some_and(|state| !state.is_available()) {
                break;
            }
            self.create(slot)?;
            room -= 1;
        }
        let left = self.condemned.len() - self.gone;
        let deletions = left.min(if spec.is_parallel() { room } else { 1 });
        while self.leaving < deletions {
            self.start(self.departure(&self.condemned[self.gone + self.leaving], &self.scaling_causes));
            self.leaving += 1;
        }
        while self.leaving > 0 && self.condemned[self.gone].is_unscheduled() {
            (self.gone, self.leaving) = (self.gone + 1, self.leaving - 1);
        }
        Some(self.missing.is_empty() && deletions == left)
    }

    fn create(&mut self, index: usize) -> Option<()> {
        let slot = &self.members.slots[index];
        let progress = &mut self.progress[index];
        match &slot.name_conflict {
            Some(name_conflict) if name_conflict.is(&INSTANCE) || !self.members.is_instance_mode() => return None,
            // The Instance is made, and never gets its pod.
            Some(_) => progress.state = SlotState::Broken,
            None => {
                let step = Step::new("", Some(&slot.name), Action::Create, self.scaling_causes.clone());
                let is_new = progress.state == SlotState::Absent;
                self.started.extend(
                    (is_new || std::mem::take(&mut progress.awaits_pod))
                        .then_some(Step { after: slot.goal.resources.clone(), ..step }),
                );
                progress.was_created |= is_new;
                (self.has_newcomer, self.has_steps) = (self.has_newcomer || is_new, self.has_steps || is_new);
                progress.state = SlotState::Busy { loses_pod: false };
                self.busy.push(index);
            }
        }
        self.missing.remove(&index);
        self.unavailable += 1;
        Some(())
    }
}

impl Rollout<'_> {
    /// An outdated Pending pod goes first, whatever the limits, the gate and the policy say.
    fn replace_pending(&mut self) -> bool {
        let Some(position) = self.pending.pop_first() else { return false };
        let index = self.order.slots[position];
        self.settle(position);
        self.push_update(index, Action::Recreate);
        if self.members.slots[index].member.as_ref().is_some_and(Replica::is_unscheduled) {
            self.lose_pod(index);
        } else {
            self.progress[index].state = SlotState::Busy { loses_pod: true };
            self.busy.push(index);
        }
        true
    }

    pub fn walk(&mut self) -> bool {
        while self.cursor < self.order.window && self.is_passed(self.order.slots[self.cursor]) {
            self.idlers += usize::from(self.is_outdated(self.order.slots[self.cursor]));
            self.cursor += 1;
        }
        let limit = self.order.budget.saturating_sub(self.unavailable).min(self.quota()).min(self.order.per_pass);
        let mut left = limit.saturating_sub(self.idlers);
        let mut acted = false;
        // A member that was just made has no role yet, so it comes first in the order, and fails the gate.
        let awaits_role = self.has_newcomer && self.members.has_roles();
        for position in self.cursor..self.order.window {
            let index = self.order.slots[position];
            if awaits_role && self.priority(index) > 0 {
                break;
            }
            if left == 0 || self.progress[index].state != SlotState::Serving || self.is_dead_end(index) {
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
        let role = self.members.slots[index].member.as_ref().and_then(|member| member.role.as_deref());
        self.members.resolved.spec.member.priority(role)
    }

    /// The number of outdated members in the first tier that is not done.
    fn quota(&mut self) -> usize {
        if !self.members.has_roles() {
            return usize::MAX;
        }
        let is_done = |slot: usize| self.progress[slot].state == SlotState::Serving && !self.is_outdated(slot);
        let open = (self.open..self.order.slots.len()).find(|&position| !is_done(self.order.slots[position]));
        self.open = open.unwrap_or(self.order.slots.len());
        open.map_or(0, |position| self.outdated_in_tier[self.order.tiers[position]])
    }

    fn update(&mut self, position: usize) {
        let (index, members) = (self.order.slots[position], self.members.clone());
        let slot = &members.slots[index];
        self.settle(position);
        let Some(member) = slot.occupant() else { return };
        let state = match member.reaction(&slot.diff, &slot.goal.spec) {
            Ok(None) => SlotState::Serving,
            Err(stall) => SlotState::Stalled(stall),
            Ok(Some(action)) => {
                self.push_update(index, action);
                let loses_pod = action == Action::Recreate && !self.members.is_instance_mode();
                let is_awaited = action.disrupts() && !slot.diff.slips_gate;
                if is_awaited { SlotState::Busy { loses_pod } } else { self.state_after_update(index) }
            }
        };
        if matches!(state, SlotState::Busy { .. }) {
            self.busy.push(index);
        }
        self.unavailable += usize::from(state != SlotState::Serving);
        self.progress[index].state = state;
    }

    /// Notes that the member at this position has had its turn.
    fn settle(&mut self, position: usize) {
        let index = self.order.slots[position];
        let was_outdated = self.is_outdated(index);
        self.progress[index].is_due = false;
        self.outdated_in_tier[self.order.tiers[position]] -= usize::from(was_outdated && !self.is_outdated(index));
    }

    fn push_update(&mut self, index: usize, action: Action) {
        let slot = &self.members.slots[index];
        let (Some(member), diff) = (slot.occupant(), &slot.diff) else { return };
        // The creation that follows makes the deletion of a pod a `recreate`.
        let loses_pod = action == Action::Recreate && !self.members.is_instance_mode();
        self.progress[index].awaits_pod = loses_pod;
        // Once roles may have moved, the order may have too.
        let is_estimate =
            self.members.has_roles() && (self.roles_have_moved || (self.members.is_assumed && member.role.is_none()));
        self.start(Step {
            certain: diff.certain && !diff.slips_gate && !is_estimate,
            switchover: diff.switchover && !member.is_pending,
            after: if loses_pod { Footprint::default() } else { slot.goal.resources.clone() },
            ..member.step(if loses_pod { Action::Delete } else { action }, &diff.causes)
        });
    }

    /// As the controller counts it.
    pub fn is_outdated(&self, index: usize) -> bool {
        let (slot, is_due) = (&self.members.slots[index], self.progress[index].is_due);
        if self.members.is_instance_mode() { is_due && slot.is_revised } else { is_due || slot.diff.relapse.is_some() }
    }

    fn is_passed(&self, index: usize) -> bool {
        self.progress[index].state == SlotState::Serving && !self.progress[index].is_due && !self.is_dead_end(index)
    }

    /// The gate compares the image that the node reports with the spec's, and may never find them equal.
    pub fn alias(&self, index: usize) -> Option<Alias> {
        let member = self.members.slots[index].member.as_ref()?;
        member.pod.as_ref()?.pod().ok()?.alias.clone().filter(|_| member.health == Health::Ready)
    }

    /// Whether the walk of a pod-mode set never gets past this pod, although it is ready.
    pub fn is_dead_end(&self, index: usize) -> bool {
        let diff = &self.members.slots[index].diff;
        let never_ends = !self.progress[index].is_due && diff.relapse.as_ref().is_some_and(|it| it.recreates);
        let is_refused = self.progress[index].is_due && diff.effect == Effect::Blocked;
        !self.members.is_instance_mode() && (is_refused || never_ends || self.alias(index).is_some())
    }
}

pub struct Order {
    /// The indices of the slots, in the order of their update.
    pub slots: Vec<usize>,
    /// The tier at each position. A tier starts when those before it are done.
    pub tiers: Vec<usize>,
    /// How many positions are updated at all.
    pub window: usize,
    /// The most actions in one pass.
    pub per_pass: usize,
    /// How many members may be unavailable.
    pub budget: usize,
}

impl Order {
    pub fn of(members: &Members) -> Self {
        let (spec, total) = (&members.resolved.spec, members.slots.len());
        let usual_role = usual_role(members);
        // A member that is yet to start will most likely take the role that most others have.
        let eventual = |slot: &Slot| match &slot.member {
            Some(Replica { role: None, health, .. }) if health.is_in_flight() => spec.member.priority(usual_role),
            Some(member) => spec.member.priority(member.role.as_deref()),
            None => spec.member.priority(usual_role),
        };
        // One that has just been replaced keeps its place at the front until its role is known.
        let present =
            |slot: &Slot| slot.member.as_ref().map_or(eventual(slot), |it| spec.member.priority(it.role.as_deref()));
        let mut ranked: Vec<_> =
            members.slots.iter().enumerate().map(|(index, slot)| (present(slot), Reverse(index))).collect();
        ranked.sort_unstable();
        let priorities: Vec<_> = members.slots.iter().map(eventual).collect();
        let sizes = tier_sizes(spec, &priorities);
        let (window, per_pass) = window(spec, total, &members.operator);
        Self {
            slots: ranked.into_iter().map(|(_, Reverse(index))| index).collect(),
            tiers: sizes.into_iter().enumerate().flat_map(|(tier, size)| std::iter::repeat_n(tier, size)).collect(),
            window,
            per_pass,
            budget: budget(spec, total),
        }
    }
}

/// `maxUnavailable` for this many members.
pub fn budget(spec: &SetSpec, total: usize) -> usize {
    spec.limits().max_unavailable.map_or(1, |amount| amount.of(total, Rounding::Down).max(1))
}

/// How many members a Parallel set creates and deletes at once.
pub fn concurrency(spec: &SetSpec) -> usize {
    let replicas = spec.replicas;
    let wanted = match spec.parallel_pod_management_concurrency {
        None => replicas,
        Some(IntOrString::Count(count)) => count,
        Some(amount @ IntOrString::Percent(percent)) => match amount.of(replicas, Rounding::Up) {
            all if all == replicas && percent != 100 => replicas.saturating_sub(1),
            some => some,
        },
    };
    wanted.clamp(1, replicas.max(1))
}

/// The number of positions that are updated, and the most actions in one pass.
pub fn window(spec: &SetSpec, total: usize, operator: &Operator) -> (usize, usize) {
    match (spec.limits().replicas, operator.traits.window) {
        (None, _) => (total, total),
        (Some(amount), Window::Positions(rounding)) => (amount.of(total, rounding).min(total), total),
        (Some(amount), Window::PerPass) => match amount.of(total, Rounding::Down) {
            0 => (0, 0),
            cap => (total, cap),
        },
    }
}

fn usual_role<'r>(members: &'r Members) -> Option<&'r str> {
    let mut counts = BTreeMap::<_, usize>::new();
    for role in members.members().filter_map(|member| member.role.as_deref()) {
        *counts.entry(role).or_default() += 1;
    }
    let followers = counts.into_iter().filter(|(role, _)| !members.resolved.spec.member.is_leader(role));
    followers.max_by_key(|(_, count)| *count).map(|(role, _)| role)
}

fn tier_sizes(spec: &SetSpec, priorities: &[i64]) -> Vec<usize> {
    match spec.member_update_strategy {
        _ if spec.member.roles.is_empty() => vec![priorities.len()],
        MemberStrategy::Serial => vec![1; priorities.len()],
        MemberStrategy::Parallel => vec![priorities.len()],
        MemberStrategy::BestEffortParallel => best_effort_sizes(&spec.member, priorities),
    }
}

/// Those without a vote, then the followers in two halves, then the leader.
fn best_effort_sizes(spec: &MemberSpec, priorities: &[i64]) -> Vec<usize> {
    let voters = spec.roles.iter().filter(|role| role.participates_in_quorum);
    let Some(lowest_voter) = voters.map(|role| role.update_priority).min() else { return vec![priorities.len()] };
    let highest = spec.roles.iter().map(|role| role.update_priority).max().unwrap_or_default();
    let bystanders = priorities.iter().filter(|priority| **priority < lowest_voter).count();
    let followers = priorities.iter().filter(|priority| (lowest_voter..highest).contains(priority)).count();
    vec![bystanders, followers / 2, followers - followers / 2, priorities.len() - bystanders - followers]
}
