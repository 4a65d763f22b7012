//! Whether a group's spec has reached its sets.

use super::parts::{Group, Part};
use crate::model::{Notice, Object, Reason, Result, diff};
use crate::systems::rbg::set::{SetSpec, Strategy};
use crate::systems::statefulset::STATEFUL_SET;

/// Says so if an object's controller has not seen its newest spec.
pub fn unobserved(object: &Object) -> Option<Notice> {
    let generation = object.meta().generation;
    let observed = object.value()["status"]["observedGeneration"].as_i64().unwrap_or(0);
    (observed < generation).then(|| {
        Notice::new(Reason::Unobserved, format!("the controller has not yet seen generation {generation} of {object}"))
    })
}

/// A group's status proves nothing, so this compares each set with what its role asks for.
pub fn lag(part: &Part, group: &Group) -> Result<Option<Notice>> {
    let behind = difference(part, group)?.map(|what| {
        Notice::new(Reason::NotArrived, format!("{} has yet to {what} of role {}", group.desired, part.role_name))
    });
    // RBG 0.6 writes no observedGeneration on a group.
    Ok(behind.or_else(|| unobserved(group.desired).filter(|_| !group.release.api.is_v1alpha1())))
}

/// What the group still has to do to the set, for a sentence.
pub fn difference(part: &Part, group: &Group) -> Result<Option<&'static str>> {
    let (live, desired) = match (&part.live, &part.desired) {
        (Some(live), Some(desired)) => (live, desired),
        (None, Some(_)) => return Ok(Some("create the set")),
        (Some(_), None) if part.role.is_none() => return Ok(Some("delete the set")),
        _ => return Ok(None),
    };
    let same_field = |name: &str| diff::same(&live.value()["spec"][name], &desired.value()["spec"][name]);
    let (same_template, same_strategy) = if live.is(&STATEFUL_SET) {
        (same_field("template"), true)
    } else {
        let (live, desired) = (group.spec(part, live)?, group.spec(part, desired)?);
        let steered = group.steers(&part.role_name);
        let same_template = live.template.same(&desired.template) && live.pattern == desired.pattern;
        (
            same_template,
            live.ordered == desired.ordered && own_strategy(live, steered) == own_strategy(desired, steered),
        )
    };
    let checks = [
        (same_template, "hand down the template"),
        (same_field("replicas"), "hand down the count"),
        (same_strategy, "hand down the strategy"),
    ];
    Ok(checks.into_iter().find(|(same, _)| !same).map(|(_, what)| what))
}

/// The part of a set's strategy that no rule rewrites.
fn own_strategy(spec: SetSpec, steered: bool) -> Strategy {
    let strategy = Strategy { paused: Some(spec.is_paused()), ..spec.strategy };
    if steered { Strategy { partition: None, max_unavailable: None, ..strategy } } else { strategy }
}
