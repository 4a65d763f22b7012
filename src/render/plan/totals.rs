//! The closing line, which sums up all plans.

use std::collections::HashSet;

use super::Stage;
use super::remarks::outcome_word;
use crate::model::{Action, Fate, Outcome, Plan};
use crate::render::page::Remark;
use crate::render::text::{Tone, counted};

pub fn closing(plans: &[Plan], stage: Stage, width: usize) -> Remark {
    let mut clauses = vec![pods(plans)];
    for (fate, word) in [(Fate::Deleted, "deleted"), (Fate::Detached, "detached")] {
        let lost: Vec<_> = plans.iter().flat_map(|plan| &plan.volumes).filter(|volume| volume.fate == fate).collect();
        let when = if lost.iter().all(|volume| volume.deferred) { " later" } else { "" };
        clauses.extend((!lost.is_empty()).then(|| format!("{} {word}{when}", counted(lost.len(), "volume"))));
    }
    for outcome in [Outcome::Held, Outcome::Blocked, Outcome::Rejected, Outcome::Unknown] {
        let count = plans.iter().filter(|plan| plan.outcome == outcome).count();
        if let Some((word, _)) = outcome_word(outcome).filter(|_| count > 0) {
            clauses.push(match plans.len() {
                1 => format!("the rollout is {word}"),
                all => format!("{count} of {all} targets {word}"),
            });
        }
    }
    clauses.retain(|clause| !clause.is_empty());
    let summary = clauses.join("; ") + ".";
    let ending = match stage {
        Stage::Preview => "Nothing was changed.",
        Stage::DryRun => "Dry run. Nothing was changed.",
        Stage::BeforeWrite => "",
    };
    let separator = if "Plan: ".len() + summary.len() + ending.len() < width { ' ' } else { '\n' };
    Remark::new("Plan", Tone::Strong, format!("{summary}{separator}{ending}"))
}

/// Says nothing of untouched pods where a plan is unknown.
fn pods(plans: &[Plan]) -> String {
    let is_known = plans.iter().all(|plan| plan.outcome != Outcome::Unknown);
    let pods = || plans.iter().flat_map(Plan::steps).flat_map(|step| &step.pods);
    let by_action = Action::ALL.map(|action| (pods().filter(|pod| pod.action == action).count(), done(action)));
    let mut counts: Vec<_> = by_action.into_iter().filter(|(count, _)| *count > 0).collect();
    if counts.is_empty() {
        let is_idle = plans.iter().all(|plan| plan.outcome == Outcome::Unchanged && plan.writes.is_empty());
        return match (is_known, is_idle) {
            (false, _) => String::new(),
            (true, true) => "no changes".to_owned(),
            (true, false) => "no pod is touched".to_owned(),
        };
    }
    let untouched: usize = plans.iter().map(untouched_pods).sum();
    counts.extend((is_known && untouched > 0).then_some((untouched, "untouched")));
    let parts = counts.iter().enumerate().map(|(index, &(count, word))| match index {
        0 => format!("{} {word}", counted(count, "pod")),
        _ => format!("{count} {word}"),
    });
    parts.collect::<Vec<_>>().join(", ")
}

/// A pod may be touched twice, or be made and removed again within the plan.
fn untouched_pods(plan: &Plan) -> usize {
    let mut seen = HashSet::new();
    let pods = plan.steps().flat_map(|step| &step.pods);
    let first_touches = pods.filter(|pod| pod.name.as_ref().is_none_or(|name| seen.insert(name)));
    plan.impact.pods.saturating_sub(first_touches.filter(|pod| pod.action != Action::Create).count())
}

fn done(action: Action) -> &'static str {
    match action {
        Action::Patch => "patched",
        Action::Resize => "resized",
        Action::Create => "created",
        Action::Restart => "restarted",
        Action::Recreate => "recreated",
        Action::Delete => "deleted",
    }
}
