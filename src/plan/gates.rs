//! What stops a plan from being written.

use clap::ValueEnum;

use super::Planned;
use super::warnings::has_outage;
use crate::model::{Action, Fate, Outcome, Plan, Problem, Reason, Result, name_some};

/// What is not written unless `--allow` names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Risk {
    /// A volume is deleted or detached, now or later
    VolumeDeletion,
    /// A wave loses a quorum of three or more voters
    QuorumLoss,
    /// The rollout cannot finish
    Blocked,
    /// The controller will refuse the spec
    Rejected,
    /// The effect is not modelled
    Unknown,
    /// An owner or autoscaler would undo the change
    Revert,
}

/// What `--fail-on` can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FailOn {
    Change,
    Create,
    Delete,
    Recreate,
    Restart,
    Resize,
    Patch,
    VolumeDeletion,
    Outage,
    Blocked,
}

/// Refuses a plan that trips one of the wires. An unknown plan trips them all.
pub fn check_fail_on(plan: &Plan, wires: &[FailOn]) -> Result<()> {
    for &wire in wires {
        if let Some(why) = reason_of(plan, Outcome::Unknown, |_| true).or_else(|| trips(plan, wire)) {
            return Err(Problem::refused(format!("{} trips --fail-on {}: {why}", plan.target, flag_value(&wire))));
        }
    }
    Ok(())
}

/// Refuses a plan with a risk that is not allowed, and names all that are missing.
pub fn check_risks(planned: &Planned, allowed: &[Risk]) -> Result<()> {
    let refused = Risk::value_variants().iter().filter(|risk| !allowed.contains(risk));
    let (names, reasons): (Vec<_>, Vec<_>) =
        refused.filter_map(|&risk| Some((flag_value(&risk), runs(planned, risk)?))).unzip();
    if names.is_empty() || planned.plan.writes.is_empty() {
        return Ok(());
    }
    let message = format!("{} was not changed: {}", planned.plan.target, reasons.join("; "));
    Err(Problem::refused(message).with_hint(format!("to write it all the same, add --allow {}", names.join(","))))
}

/// Whether a person at a terminal is asked first.
pub fn disrupts(plan: &Plan) -> bool {
    plan.outcome == Outcome::Unknown
        || plan.steps().any(|step| step.action.disrupts() || step.takes_down())
        || deleted_volumes(plan).is_some()
}

fn runs(Planned { plan, scope, .. }: &Planned, risk: Risk) -> Option<String> {
    let in_scope = |name: &String| scope.sets.as_ref().is_none_or(|sets| sets.contains(name));
    match risk {
        Risk::VolumeDeletion => deleted_volumes(plan),
        Risk::QuorumLoss => plan.sets.iter().filter(|set| in_scope(&set.name)).find_map(|set| set.quorum_loss.clone()),
        Risk::Blocked => reason_of(plan, Outcome::Blocked, in_scope),
        Risk::Rejected => reason_of(plan, Outcome::Rejected, |_| true),
        Risk::Unknown => reason_of(plan, Outcome::Unknown, in_scope),
        Risk::Revert => {
            plan.warnings.iter().find(|warning| warning.code == Reason::Revert).map(|warning| warning.message.clone())
        }
    }
}

fn trips(plan: &Plan, wire: FailOn) -> Option<String> {
    let action = match wire {
        FailOn::Change => {
            return (plan.outcome != Outcome::Unchanged).then(|| "something changes or is still pending".to_owned());
        }
        FailOn::VolumeDeletion => return deleted_volumes(plan),
        FailOn::Outage => {
            return plan
                .sets
                .iter()
                .find(|set| has_outage(set))
                .map(|set| format!("{} has no ready instance at some point", set.name));
        }
        FailOn::Blocked => {
            return [Outcome::Blocked, Outcome::Rejected]
                .into_iter()
                .find_map(|outcome| reason_of(plan, outcome, |_| true));
        }
        FailOn::Create => Action::Create,
        FailOn::Delete => Action::Delete,
        FailOn::Recreate => Action::Recreate,
        FailOn::Restart => Action::Restart,
        FailOn::Resize => Action::Resize,
        FailOn::Patch => Action::Patch,
    };
    let hit = plan.steps().filter(|step| {
        step.action == action || (action.disrupts() && step.pods.iter().any(|pod| pod.action == action))
    });
    let names: Vec<_> = hit.map(|step| step.instance.as_deref().unwrap_or("a new instance")).collect();
    (!names.is_empty()).then(|| format!("it would {} {}", action.name(), name_some(names)))
}

fn reason_of(plan: &Plan, outcome: Outcome, counts: impl Fn(&String) -> bool) -> Option<String> {
    let set = plan.sets.iter().find(|set| set.outcome == outcome && counts(&set.name))?;
    Some(set.reason.as_ref().map(|reason| reason.message.clone()).unwrap_or_default())
}

fn deleted_volumes(plan: &Plan) -> Option<String> {
    let loss = |(fate, verb, deferred): (Fate, &str, bool)| {
        let lost = plan.volumes.iter().filter(|volume| (volume.fate, volume.deferred) == (fate, deferred));
        let names: Vec<_> = lost.map(|volume| &volume.name).collect();
        let noun = if names.len() == 1 { "volume" } else { "volumes" };
        let when = if deferred { "later " } else { "" };
        (!names.is_empty()).then(|| format!("{when}{verb} the {noun} {}", name_some(names)))
    };
    let kinds =
        [false, true].map(|deferred| [(Fate::Deleted, "delete", deferred), (Fate::Detached, "detach", deferred)]);
    let losses: Vec<_> = kinds.into_iter().flatten().filter_map(loss).collect();
    (!losses.is_empty()).then(|| format!("it would {}", losses.join(" and ")))
}

fn flag_value(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
