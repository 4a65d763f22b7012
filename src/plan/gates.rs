//! What stops a plan from being written.

use clap::ValueEnum;

use super::Planned;
use super::warnings::has_outage;
use crate::model::{Action, Fate, Gate, ObjectRef, Outcome, Plan, Problem, Reason, Report, Result, name_some};

/// What is not written unless `--allow` names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Risk {
    /// A volume is deleted or detached, now or later
    VolumeDeletion,
    /// A wave loses a quorum of three or more voters
    QuorumLoss,
    /// A database goes to a lower or another major version
    VersionChange,
    /// The rollout cannot finish
    Blocked,
    /// The controller will refuse the spec
    Rejected,
    /// The effect is not modelled
    Unknown,
    /// An owner or autoscaler would undo the change
    Revert,
    /// A server-side apply takes a field from another manager
    FieldConflict,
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
    Ignored,
    StaleConfig,
    NoRoom,
}

const FAIL_ON: &str = "--fail-on";
const ALLOW: &str = "the lack of --allow";

/// The conditions of `--fail-on` that the report meets. An unknown plan meets them all.
pub fn failed(report: &Report, conditions: &[FailOn]) -> Vec<Gate> {
    let mut gates = Vec::new();
    let mut add = |condition: &FailOn, target: &ObjectRef, why: Option<String>| {
        let (gate, target) = (flag_value(condition), target.clone());
        gates.extend(why.map(|message| Gate { gate, target, message, hint: None, flag: Some(FAIL_ON) }));
    };
    for plan in &report.plans {
        for condition in conditions {
            add(
                condition,
                &plan.target,
                reason_of(plan, Outcome::Unknown, |_| true).or_else(|| trips(plan, *condition)),
            );
        }
    }
    for (other, condition) in report.others.iter().flat_map(|other| conditions.iter().map(move |it| (other, it))) {
        let is_lost = *condition == FailOn::VolumeDeletion && other.is_lost_volume() && other.used_by.is_empty();
        let why =
            (*condition == FailOn::Change || is_lost).then(|| format!("the release would {} it", other.change.name()));
        add(condition, &other.object, why);
    }
    gates
}

/// The risks of a plan that are not allowed.
pub fn unallowed(planned: &Planned, allowed: &[Risk]) -> Vec<Gate> {
    let refused =
        Risk::value_variants().iter().filter(|risk| !allowed.contains(risk) && !planned.plan.writes.is_empty());
    let gate = |risk: &Risk| {
        let (gate, target) = (flag_value(risk), planned.plan.target.clone());
        Some(Gate { gate, target, message: runs(planned, *risk)?, hint: None, flag: Some(ALLOW) })
    };
    refused.filter_map(gate).collect()
}

/// Refuses for the first gate. A hint names every allowance that is missing.
pub fn pass(gates: &[Gate]) -> Result<()> {
    let Some(Gate { gate, target, message, hint, flag }) = gates.first() else { return Ok(()) };
    Err(match *flag {
        Some(FAIL_ON) => Problem::refused(format!("{target} trips {FAIL_ON} {gate}: {message}")),
        Some(_) => {
            let risks = || gates.iter().filter(|other| other.flag == *flag);
            let reasons: Vec<_> = risks().filter(|it| it.target == *target).map(|it| it.message.as_str()).collect();
            let is_missing = |name: &String| risks().any(|it| it.gate == *name);
            let names: Vec<_> = Risk::value_variants().iter().map(flag_value).filter(is_missing).collect();
            Problem::refused(format!("{target} was not changed: {}", reasons.join("; ")))
                .with_hint(format!("to write it all the same, add --allow {}", names.join(",")))
        }
        None => Problem { hint: hint.clone(), ..Problem::refused(message) },
    })
}

/// Whether a person at a terminal is asked first.
pub fn disrupts(plan: &Plan) -> bool {
    plan.outcome == Outcome::Unknown
        || plan.steps().any(|step| step.action.disrupts() || step.takes_down())
        || plan.sets.iter().any(|set| set.failovers > 0)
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
        Risk::VersionChange => warning_of(plan, Reason::VersionChange).filter(|_| plan.outcome != Outcome::Rejected),
        Risk::Revert => warning_of(plan, Reason::Revert),
        Risk::FieldConflict => warning_of(plan, Reason::FieldConflict),
    }
}

fn warning_of(plan: &Plan, code: Reason) -> Option<String> {
    plan.warnings.iter().find(|warning| warning.code == code).map(|warning| warning.message.clone())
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
        FailOn::Ignored => {
            let fields = (!plan.ignored.is_empty()).then(|| format!("no pod gets {}", name_some(&plan.ignored)));
            return fields.or_else(|| warning_of(plan, Reason::UnknownField));
        }
        FailOn::StaleConfig => return warning_of(plan, Reason::StaleConfig),
        FailOn::NoRoom => return warning_of(plan, Reason::NoRoom),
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
