//! Warnings that hold for every system.

use super::{Family, other_writers};
use crate::manifest;
use crate::model::{
    Action, Draft, Notice, Object, Plan, Reason, Result, Select, SetPlan, Snapshot, Step, Write, diff, name_some,
};
use crate::sim::{Context, SetForecast};

/// Checks each written object for misspelt fields, and for whatever would undo the write.
pub fn check_writes(writes: &[Write], family: &Family, draft: &mut Draft, cx: Context) -> Result<()> {
    for write in writes {
        match write {
            Write::Create(desired) => check_fields(None, desired, draft, cx)?,
            Write::Patch { live, desired } => {
                check_fields(Some(live), desired, draft, cx)?;
                let desired = cx.registry.with_defaults(desired)?;
                if !diff::same(&live.value()["spec"], &desired.value()["spec"]) {
                    check_owners(live, &desired, family, draft, cx);
                    check_autoscalers(live, &desired, draft, cx);
                }
            }
            Write::Delete { .. } => {}
        }
    }
    Ok(())
}

fn check_fields(live: Option<&Object>, desired: &Object, draft: &mut Draft, cx: Context) -> Result<()> {
    let Some(controller) = cx.registry.of(desired) else { return Ok(()) };
    let (shape, schema) = ((controller.layout().schema)(desired), cx.snapshot.schema(controller.layout().kind));
    manifest::check_types(desired.value(), &shape)?;
    // What the server has stored it knows, even if this release does not.
    let stored = live
        .filter(|live| !live.is_manifest())
        .map(|live| manifest::unknown_fields(live.value(), &shape, schema))
        .unwrap_or_default();
    for field in manifest::unknown_fields(desired.value(), &shape, schema) {
        if stored.iter().all(|known| known.path != field.path) {
            let hint =
                field.suggestion.map_or("correct or remove it".to_owned(), |meant| format!("did you mean {meant}?"));
            draft.warn(
                Notice::new(Reason::UnknownField, format!("{desired} has no field {}", field.path)).with_hint(hint),
            );
        }
    }
    Ok(())
}

fn check_owners(live: &Object, desired: &Object, family: &Family, draft: &mut Draft, cx: Context) {
    let reverted =
        cx.registry.of(live).map(|controller| controller.reverted_fields(live, desired, cx)).unwrap_or_default();
    if let Some(owner) = live.controller().filter(|_| !reverted.is_empty()) {
        let top = cx.snapshot.owner_chain(live).owners.last().map_or(owner.to_string(), Object::to_string);
        let message =
            format!("{owner} will set {} of {live} back, perhaps after instances are disrupted", name_some(reverted));
        draft.warn_of_revert(message, format!("make the change on {top}"));
    } else if let Some(owner) = family.foreign_owner.as_ref().filter(|_| live.controller().is_some()) {
        let message = format!(
            "{} is controlled by {owner}, which is not modelled or could not be read, and may undo this change",
            family.root
        );
        draft.warn_of_revert(message, format!("make the change on {owner}"));
    }
    if let Some(warning) = [&family.root, live].into_iter().find_map(other_writers::delivery_warning) {
        draft.warn(warning);
    }
}

fn check_autoscalers(live: &Object, desired: &Object, draft: &mut Draft, cx: Context) {
    let replicas = &desired.value()["spec"]["replicas"];
    if *replicas != live.value()["spec"]["replicas"]
        && let Some(scaler) = other_writers::active_autoscaler(live, replicas, cx.snapshot)
    {
        draft.warn_of_revert(
            format!("{scaler} sets the count of {live} and will change it again"),
            format!("change the bounds of {scaler}"),
        );
    }
}

/// What the plan had to do without.
pub fn unread(snapshot: &Snapshot) -> Option<Notice> {
    let mut kinds: Vec<_> = snapshot
        .unreadable()
        .iter()
        .filter(|(query, _)| query.select != Select::Schema)
        .map(|(query, _)| query.kind.resource())
        .collect();
    kinds.sort();
    kinds.dedup();
    (!kinds.is_empty()).then(|| {
        Notice::new(
            Reason::NotRead,
            format!("these could not be read, and are taken to be absent: {}", kinds.join(", ")),
        )
    })
}

/// Whether a set that is serving, and is meant to, has no ready instance at some moment.
pub fn has_outage(set: &SetPlan) -> bool {
    set.impact.ready > 0 && set.impact.lowest_ready == 0
}

/// What a plan's impact calls for.
pub fn of_impact(plan: &Plan) -> Vec<Notice> {
    // Shards, and the groups of a set of groups, share a role.
    let is_unique = |role: &String| plan.sets.iter().filter(|set| set.role.as_ref() == Some(role)).count() == 1;
    let title = |set: &SetPlan| set.role.clone().filter(is_unique).unwrap_or_else(|| set.name.clone());
    let outage = |set: &SetPlan| match set.impact.instances_after {
        0 => Notice::new(Reason::Outage, format!("{} is left with no instance", title(set))),
        _ => Notice::new(Reason::Outage, format!("{} has no ready instance for a while", title(set))),
    };
    let mut warnings: Vec<_> = plan.sets.iter().filter(|set| has_outage(set)).map(outage).collect();
    let rolling = |wave: &crate::model::Wave| -> Vec<_> {
        let rolls = |set: &&SetPlan| wave.steps.iter().any(|step| step.set == set.name && step.takes_down());
        plan.sets
            .iter()
            .filter(rolls)
            .filter(|set| set.impact.lowest_ready < set.impact.instances_after)
            .map(title)
            .collect()
    };
    if let Some(mut together) = plan.waves.iter().map(rolling).find(|sets| sets.len() > 1) {
        let last = together.pop().unwrap_or_default();
        let impact = &plan.impact;
        let loss = match impact.peak_down.gpus {
            0 => format!("{} of {} instances", impact.ready - impact.lowest_ready, impact.ready),
            gpus => format!("{gpus} of {} GPUs", impact.resources.gpus),
        };
        warnings.push(Notice::new(
            Reason::RollTogether,
            format!("{} and {last} roll together: {loss} are down at the peak", name_some(together)),
        ));
    }
    warnings
}

/// The first wave that leaves no majority of at least `fewest` voters.
pub fn lost_quorum(set: &SetForecast, fewest: usize) -> Option<Notice> {
    let (mut total, mut up) = (set.voters.names.len(), set.voters.up);
    for (number, wave) in (1..).zip(set.waves.iter().filter(|_| total >= fewest).collect::<Vec<_>>()) {
        let votes = |step: &&Step| step.instance.as_ref().is_some_and(|name| set.voters.names.contains(name));
        let hit = || wave.iter().filter(|step| step.action.disrupts()).filter(votes);
        let down: Vec<_> = hit().filter(|step| step.was_ready).filter_map(|step| step.instance.as_ref()).collect();
        let left = up.saturating_sub(down.len());
        if !down.is_empty() && total >= fewest && left * 2 <= total {
            let message = format!(
                "wave {number} takes down {} and loses quorum: {left} of {total} voters are left",
                name_some(down)
            );
            return Some(Notice::new(Reason::QuorumLost, message));
        }
        let deleted = hit().filter(|step| step.action == Action::Delete).count();
        (total, up) = (total.saturating_sub(deleted), left + hit().count() - deleted);
    }
    None
}
