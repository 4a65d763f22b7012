//! Makes a plan end where a set waits for a pod that cannot come.

use std::collections::HashSet;

use super::Case;
use super::lanes::Lane;
use super::replay::{Door, Fared, Refused, replay};
use crate::model::{Action, Fate, Notice, Outcome, Plan, Step, name_some};
use crate::plan::assemble::severity;

pub struct Stall {
    pub set: usize,
    pub outcome: Outcome,
    pub reason: Notice,
    /// The waves and positions of the steps that never happen.
    pub unreached: HashSet<(usize, usize)>,
}

/// The steps of a stalled lane that leave no trace. With `is_created`, the refused pods exist and never start.
pub fn unreached<R>(lane: &Lane, fared: &Fared<R>, stall: &Refused<R>, is_created: bool) -> HashSet<(usize, usize)> {
    let is_reached = |at: usize| {
        let (each, is_made) = (&lane.moves[at], is_created && lane.moves[at].wave == lane.moves[stall.at].wave);
        let acts = |outside: usize| outside < each.coming.len() || !each.leaving.is_empty() || !each.staying.is_empty();
        fared.outside.get(at).is_some_and(|&outside| outside == 0 || acts(outside) || is_made)
    };
    (0..lane.moves.len()).filter(|&at| !is_reached(at)).map(|at| (lane.moves[at].wave, lane.moves[at].step)).collect()
}

/// Completes "...; ".
pub fn damage<R>(lane: &Lane, fared: &Fared<R>, case: &Case) -> String {
    let (plan, all) = (case.plans[lane.plan], case.set(lane).impact.instances);
    let waiting = lane.moves.iter().zip(&fared.outside).filter(|(each, outside)| each.takes_down && **outside > 0);
    let down: Vec<_> = waiting.filter_map(|(it, _)| plan.waves[it.wave].steps[it.step].instance.as_ref()).collect();
    match down.len() {
        0 if fared.ready >= lane.ready => "nothing is down by then".to_owned(),
        0 => format!("by then it is down to {}/{all} ready", fared.ready),
        1 => format!("by then {} is down, with {}/{all} ready", down[0], fared.ready),
        _ => format!("by then {} are down, with {}/{all} ready", name_some(down), fared.ready),
    }
}

/// A setting under which a stalled lane gets through `door`, which nothing has passed yet. Completes "there is room ...".
pub fn way_out<D: Door>(at: usize, fared: &Fared<D::Refusal>, mut door: D, case: &Case) -> Option<String> {
    let lane = &case.lanes.all[at];
    if lane.moves.iter().all(|each| each.leaving.is_empty() && each.staying.is_empty()) {
        let fitting = case.set(lane).impact.instances + fared.outside.iter().filter(|outside| **outside == 0).count();
        return (fitting > case.set(lane).impact.instances).then(|| format!("for {fitting} replicas"));
    }
    let mut lanes = case.lanes.all.clone();
    lanes[at] = lane.without_surge(&case.lanes.pods)?;
    let fits = replay(&lanes, &case.lanes.pods, &mut door).lanes[at].stall.is_none();
    fits.then(|| "with no surge: add --max-surge 0 --max-unavailable 1".to_owned())
}

pub fn stop(plan: &mut Plan, stalls: Vec<Stall>) {
    let mut unreached = HashSet::new();
    for Stall { set, outcome, reason, unreached: own } in stalls {
        if severity(outcome) > severity(plan.outcome) {
            (plan.outcome, plan.reason) = (outcome, Some(reason.clone()));
        }
        if severity(outcome) > severity(plan.sets[set].outcome) {
            (plan.sets[set].outcome, plan.sets[set].reason) = (outcome, Some(reason));
        }
        unreached.extend(own);
    }
    if !unreached.is_empty() {
        cut(plan, &unreached);
    }
}

/// The lowest ready counts and the volumes at stake stay, since the write commits to them once the obstacle goes.
fn cut(plan: &mut Plan, unreached: &HashSet<(usize, usize)>) {
    let (mut left, mut missing, mut surplus) = (Vec::<Step>::new(), 0, 0);
    for (number, wave) in plan.waves.iter_mut().enumerate() {
        let steps = std::mem::take(&mut wave.steps).into_iter().enumerate();
        let (dropped, kept): (Vec<_>, Vec<_>) = steps.partition(|(at, _)| unreached.contains(&(number, *at)));
        let count = |action| dropped.iter().filter(|(_, step)| step.action == action).count();
        missing += count(Action::Create);
        wave.total = (wave.total + surplus).saturating_sub(missing);
        surplus += count(Action::Delete);
        wave.steps = kept.into_iter().map(|(_, step)| step).collect();
        left.extend(dropped.into_iter().map(|(_, step)| step));
    }
    plan.waves.retain(|wave| !wave.steps.is_empty());
    plan.impact.instances_after = (plan.impact.instances_after + surplus).saturating_sub(missing);
    for set in &mut plan.sets {
        let count = |action| left.iter().filter(|step| (&step.set, step.action) == (&set.name, action)).count();
        let after = &mut set.impact.instances_after;
        *after = (*after + count(Action::Delete)).saturating_sub(count(Action::Create));
    }
    let names =
        |test: fn(Action) -> bool| left.iter().filter(move |it| test(it.action)).filter_map(|it| it.instance.as_ref());
    let (unborn, spared): (HashSet<_>, HashSet<_>) =
        (names(|it| it == Action::Create).collect(), names(|it| it != Action::Create).collect());
    // A claim's name ends in its instance's.
    let is_of = |names: &HashSet<&String>, claim: &str| {
        claim.match_indices('-').any(|(at, _)| names.contains(&claim[at + 1..].to_owned()))
    };
    plan.volumes.retain(|volume| volume.fate == Fate::Created || volume.is_lost() || !is_of(&spared, &volume.name));
    plan.volumes.retain(|volume| volume.fate != Fate::Created || !is_of(&unborn, &volume.name));
    plan.volumes.iter_mut().for_each(|volume| volume.deferred |= volume.is_lost() && is_of(&spared, &volume.name));
    let mut outdated: Vec<_> = spared.difference(&unborn).map(|name| (*name).clone()).collect();
    outdated.retain(|name| !plan.remaining.contains(name));
    outdated.sort();
    plan.remaining.extend(outdated);
}
