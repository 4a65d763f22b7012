//! The order in which a set updates its members, and the limits on that.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::super::member::Member;
use super::super::release::{Release, Window};
use super::super::spec::{MemberSpec, MemberStrategy, SetSpec};
use super::roster::{Roster, Seat};
use crate::model::{Amount, Rounding};

pub struct Order {
    /// The indices of the seats, in the order of their update.
    pub seats: Vec<usize>,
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
    pub fn of(roster: &Roster) -> Self {
        let (spec, total) = (&roster.design.spec, roster.seats.len());
        let usual_role = usual_role(roster);
        // A member that is yet to start will most likely take the role that most others have.
        let eventual = |seat: &Seat| match &seat.member {
            Some(Member { role: None, health, .. }) if health.is_in_flight() => spec.member.priority(usual_role),
            Some(member) => spec.member.priority(member.role.as_deref()),
            None => spec.member.priority(usual_role),
        };
        // One that has just been replaced keeps its place at the front until its role is known.
        let present =
            |seat: &Seat| seat.member.as_ref().map_or(eventual(seat), |it| spec.member.priority(it.role.as_deref()));
        let mut ranked: Vec<_> =
            roster.seats.iter().enumerate().map(|(index, seat)| (present(seat), Reverse(index))).collect();
        ranked.sort_unstable();
        let priorities: Vec<_> = roster.seats.iter().map(eventual).collect();
        let sizes = tier_sizes(spec, &priorities);
        let (window, per_pass) = window(spec, total, roster.release);
        Self {
            seats: ranked.into_iter().map(|(_, Reverse(index))| index).collect(),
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
        Some(Amount::Count(count)) => count,
        Some(amount @ Amount::Percent(percent)) => match amount.of(replicas, Rounding::Up) {
            all if all == replicas && percent != 100 => replicas.saturating_sub(1),
            some => some,
        },
    };
    wanted.clamp(1, replicas.max(1))
}

/// The number of positions that are updated, and the most actions in one pass.
pub fn window(spec: &SetSpec, total: usize, release: &Release) -> (usize, usize) {
    match (spec.limits().replicas, release.traits.window) {
        (None, _) => (total, total),
        (Some(amount), Window::Positions(rounding)) => (amount.of(total, rounding).min(total), total),
        (Some(amount), Window::PerPass) => match amount.of(total, Rounding::Down) {
            0 => (0, 0),
            cap => (total, cap),
        },
    }
}

fn usual_role<'r>(roster: &'r Roster) -> Option<&'r str> {
    let mut counts = BTreeMap::<_, usize>::new();
    for role in roster.members().filter_map(|member| member.role.as_deref()) {
        *counts.entry(role).or_default() += 1;
    }
    let followers = counts.into_iter().filter(|(role, _)| !roster.design.spec.member.is_leader(role));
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
