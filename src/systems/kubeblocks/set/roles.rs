//! What a rollout means for a database's leader and quorum.

use super::roster::Roster;
use crate::model::{Action, Health, Notice, Reason, Step};
use crate::sim::Voters;
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::spec::MemberSpec;

/// Once a switchover has run or the leader has been down, roles may have moved, and the order with them.
pub fn mark_estimates(roster: &Roster, waves: &mut [Vec<Step>]) {
    let spec = &roster.design.spec.member;
    let is_unknown = |role: &Option<String>| roster.is_assumed && role.is_none();
    let mut may_have_moved = false;
    for wave in waves.iter_mut().filter(|_| roster.has_roles()) {
        for step in wave.iter_mut().filter(|step| !matches!(step.action, Action::Create | Action::Delete)) {
            step.certain &= !may_have_moved && !is_unknown(&step.role);
        }
        may_have_moved |= wave.iter().any(|step| step.switchover || (step.action.disrupts() && leads(spec, step)));
    }
}

fn leads(spec: &MemberSpec, step: &Step) -> bool {
    step.role.as_ref().is_some_and(|role| spec.is_leader(role))
}

/// A set that is stopped or emptied is meant to lose its leader, and its quorum too.
pub fn removed_leader(roster: &Roster, waves: &[Vec<Step>]) -> Option<Notice> {
    roster.seats.first()?;
    let step =
        waves.iter().flatten().find(|step| step.action == Action::Delete && leads(&roster.design.spec.member, step))?;
    let message = format!("{} is deleted, and it is the {}", step.instance.as_ref()?, step.role.as_ref()?);
    Some(
        Notice::new(Reason::LeaderRemoved, message).with_hint("switch over first, or pick another with scale --remove"),
    )
}

pub fn voters(roster: &Roster) -> Voters {
    let spec = &roster.design.spec.member;
    let votes = |member: &&Member| match &member.role {
        Some(role) => spec.role(role).is_some_and(|role| role.participates_in_quorum),
        // A broken or starting member reports no role, but most likely still counts towards the majority.
        None if member.health != Health::Ready => spec.roles.iter().any(|role| role.participates_in_quorum),
        None => roster.has_roles() && spec.roles.iter().all(|role| role.participates_in_quorum),
    };
    let voters = || roster.members().filter(|_| !roster.seats.is_empty()).filter(votes);
    let up = voters().filter(|member| !member.health.is_broken()).count();
    Voters { names: voters().map(|member| member.name.clone()).collect(), up }
}
