//! What a set looks like now.

use std::cmp::Reverse;
use std::sync::Arc;

use super::order;
use super::rollout::Rollout;
use super::roster::{Roster, Seat};
use crate::model::{Health, Notice, Object, Reason, Result, SetView, Snapshot};
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::names;
use crate::systems::kubeblocks::pod::Effect;
use crate::systems::kubeblocks::spec::{MemberStrategy, is_observed};

impl Roster<'_> {
    pub fn view(&self, snapshot: &Snapshot) -> Result<SetView> {
        let spec = &self.design.spec;
        let seated = self.seats.iter().filter_map(|seat| Some((seat.member.as_ref()?, is_updated(seat))));
        let mut members: Vec<_> = seated.chain(self.surplus.iter().map(|member| (member, true))).collect();
        // Members that were only assumed must not make a set from a cluster look finished.
        members.retain(|_| !self.is_assumed || self.set.is_manifest());
        members.sort_by_key(|&(member, _)| {
            (spec.member.priority(member.role.as_deref()), Reverse(names::sort_key(&member.name)))
        });
        let one_at_a_time = self.has_roles() && spec.member_update_strategy != MemberStrategy::Parallel;
        let usurpers = self.seats.iter().filter_map(|seat| seat.usurper.as_ref());
        Ok(SetView {
            set: self.set.reference(),
            role: None,
            owners: snapshot.owner_chain(self.set).owners.iter().map(Object::reference).collect(),
            controller: self.release.name(),
            desired: if spec.is_stopped() { 0 } else { spec.replicas },
            budget: if one_at_a_time { 1 } else { order::budget(spec, spec.replicas) },
            min_ready_seconds: spec.member.min_ready_seconds,
            resized_claims: members.iter().flat_map(|(member, _)| member.mounted_claims()).collect(),
            paused: spec.paused || (spec.replicas > 0 && order::window(spec, spec.replicas, self.release).0 == 0),
            lag: self
                .live
                .filter(|live| !live.is_manifest() && !is_observed(live))
                .map(unobserved)
                .or_else(|| self.silent_delivery()),
            instances: members.iter().map(|(member, updated)| member.view(*updated)).collect::<Result<_>>()?,
            unowned: self.members().flat_map(Member::ownerless).chain(usurpers).map(Object::reference).collect(),
        })
    }

    /// New claims or a new policy reach Instances one by one, and no pod shows how far that has come.
    fn silent_delivery(&self) -> Option<Notice> {
        let differs = |seat: &Seat| {
            let held = seat.member.as_ref().and_then(|member| member.held.as_ref());
            seat.is_revised || held.is_some_and(|held| held.spec.retention != seat.goal.spec.retention)
        };
        let is_silent = self.seats.iter().all(|seat| seat.verdict.effect == Effect::Nothing);
        if !is_silent || self.is_assumed || !self.seats.iter().any(differs) {
            return None;
        }
        let rollout = Rollout::run(self, Arc::default());
        let mut due = self.seats.iter().zip(&rollout.progress).filter(|(seat, _)| seat.needs_delivery && differs(seat));
        let (seat, _) = due.find(|(_, progress)| !progress.is_due)?;
        Some(Notice::new(Reason::NotArrived, format!("the spec of {} has not reached {}", self.set, seat.name)))
    }
}

pub fn unobserved(object: &Object) -> Notice {
    let message = format!("the controller has not yet taken up generation {} of {object}", object.meta().generation);
    Notice::new(Reason::Unobserved, message)
}

fn is_updated(seat: &Seat) -> bool {
    let is_behind =
        |member: &Member| member.health == Health::Terminating || (member.stall.is_some() && seat.is_revised);
    seat.verdict.effect == Effect::Nothing && !seat.member.as_ref().is_some_and(is_behind)
}
