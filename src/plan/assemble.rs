//! Lays the forecasts of a target's sets side by side, as one plan.

use std::collections::BTreeSet;

use serde_json::Value;

use super::impact::Meter;
use super::warnings;
use crate::model::{Fate, FieldPath, Notice, ObjectRef, Outcome, Plan, SetPlan, Step, Wave, Write, diff, stored};
use crate::sim::{Context, End, SetForecast};

pub fn assemble(target: ObjectRef, mut forecasts: Vec<SetForecast>, writes: Vec<Write>, cx: Context) -> Plan {
    for forecast in &mut forecasts {
        forecast.warnings.extend(warnings::lost_quorum(forecast, 2));
    }
    let sets: Vec<_> = forecasts.iter().map(set_plan).collect();
    let mut meter = Meter::new(&forecasts);
    let waves: Vec<_> = side_by_side(&mut forecasts)
        .map(|steps| {
            let (ready, total) = meter.run(&steps);
            Wave { steps, ready, total }
        })
        .collect();
    let worst = sets.iter().rev().max_by_key(|set| severity(set.outcome));
    let (outcome, reason) = match worst.map(|set| (set.outcome, set.reason.clone())) {
        None | Some((Outcome::Unchanged, _)) if writes.iter().any(|write| is_visible(write, cx)) => {
            (Outcome::Ignored, None)
        }
        worst => worst.unwrap_or((Outcome::Unchanged, None)),
    };
    let of_target = |write: &Write| match write {
        Write::Patch { live, desired } if live.reference().same_name(&target) => {
            Some(diff::of_specs(live, &cx.registry.with_defaults(desired).ok()?))
        }
        _ => None,
    };
    let mut plan = Plan {
        spec_changes: writes.iter().find_map(of_target).unwrap_or_default(),
        result: None,
        target,
        outcome,
        reason,
        sets,
        impact: meter.impact(),
        waves,
        remaining: forecasts.iter().flat_map(|set| set.remaining.iter().cloned()).collect(),
        ignored: forecasts
            .iter()
            .flat_map(|set| set.ignored.iter().cloned())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        volumes: forecasts.iter().flat_map(|set| set.volumes.iter().cloned()).collect(),
        assumptions: distinct(forecasts.iter().flat_map(|set| &set.assumptions)),
        warnings: distinct(forecasts.iter().flat_map(|set| &set.warnings)),
        writes,
        members: Vec::new(),
        manifest: None,
    };
    plan.warnings.extend(warnings::of_impact(&plan));
    plan
}

fn set_plan(forecast: &SetForecast) -> SetPlan {
    let mut meter = Meter::new(std::slice::from_ref(forecast));
    for wave in &forecast.waves {
        meter.run(wave);
    }
    let has_work = forecast.waves.iter().any(|wave| !wave.is_empty())
        || forecast.volumes.iter().any(|volume| volume.fate == Fate::Expanded)
        || forecast.failovers + forecast.parameters.len() > 0;
    let (outcome, reason) = match &forecast.end {
        End::Finished if has_work => (Outcome::Complete, None),
        End::Finished if forecast.changes.is_empty() && forecast.ignored.is_empty() && forecast.volumes.is_empty() => {
            (Outcome::Unchanged, None)
        }
        End::Finished => (Outcome::Ignored, None),
        End::Held(reason) => (Outcome::Held, Some(reason)),
        End::Blocked(reason) => (Outcome::Blocked, Some(reason)),
        End::Rejected(reason) => (Outcome::Rejected, Some(reason)),
        End::Unknown(reason) => (Outcome::Unknown, Some(reason)),
    };
    SetPlan {
        name: forecast.name.clone(),
        role: forecast.role.clone(),
        controller: forecast.controller.clone(),
        outcome,
        reason: reason.cloned(),
        impact: meter.impact(),
        changes: forecast.changes.clone(),
        failovers: forecast.failovers,
        parameters: forecast.parameters.clone(),
        footprint: forecast.resources.clone(),
        // Two voters lose their majority in every update, so a gate would tell nobody anything.
        quorum_loss: warnings::lost_quorum(forecast, 3).map(|notice| notice.message),
    }
}

/// Takes the waves out of the forecasts, joining those with the same index.
fn side_by_side(forecasts: &mut [SetForecast]) -> impl Iterator<Item = Vec<Step>> + use<> {
    let mut joined: Vec<Vec<Step>> = Vec::new();
    for forecast in forecasts {
        joined.resize_with(joined.len().max(forecast.waves.len()), Vec::new);
        joined.iter_mut().zip(forecast.waves.drain(..)).for_each(|(wave, steps)| wave.extend(steps));
    }
    joined.into_iter().filter(|wave| !wave.is_empty())
}

/// The plan's outcome is that of the set which matters most.
pub fn severity(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Unchanged => 0,
        Outcome::Ignored => 1,
        Outcome::Complete => 2,
        Outcome::Held => 3,
        Outcome::Blocked => 4,
        Outcome::Unknown => 5,
        Outcome::Rejected => 6,
    }
}

/// Whether a write changes more than bookkeeping, the spelling of a value or the order of a list.
fn is_visible(write: &Write, cx: Context) -> bool {
    let Write::Patch { live, desired } = write else { return true };
    let desired = cx.registry.with_defaults(desired).unwrap_or_else(|_| desired.clone());
    let bookkeeping = |path: &FieldPath| {
        stored::is_record(path)
            || path.matches("metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]")
    };
    let reordered = |from: &Value, to: &Value| match (from.as_array(), to.as_array()) {
        (Some(from), Some(to)) => from.len() == to.len() && from.iter().all(|item| to.contains(item)),
        _ => false,
    };
    diff::changes("", live.value(), desired.value())
        .iter()
        .any(|change| !bookkeeping(&change.path) && !reordered(&change.from, &change.to))
}

fn distinct<'a>(notices: impl Iterator<Item = &'a Notice>) -> Vec<Notice> {
    let mut seen = BTreeSet::new();
    notices.filter(|notice| seen.insert(&notice.message)).cloned().collect()
}
