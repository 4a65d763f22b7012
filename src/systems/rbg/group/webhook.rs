//! What the validating webhook of RBG 0.8 refuses. Its chart turns it on.

use super::parts::{Group, Part, adapter};
use crate::model::{Amount, Notice, Object, Read, Reason, Rounding, diff};
use crate::systems::rbg::api::{GROUP, WEBHOOK, WEBHOOK_GATE, WEBHOOK_NAME};

pub fn read() -> Read {
    Read::named(WEBHOOK, "", WEBHOOK_NAME).optional()
}

/// Whether it runs; nothing where that cannot be told. A plain manifest stands for a cluster with the chart.
pub fn is_on(group: &Group) -> Option<bool> {
    let snapshot = group.cx.snapshot;
    match group.cx.overrides.gate(WEBHOOK_GATE) {
        _ if !group.release.has_webhook => Some(false),
        Some(given) => Some(given),
        None if snapshot.get(&WEBHOOK, "", WEBHOOK_NAME).is_some() => Some(true),
        None if snapshot.covers(&WEBHOOK) => Some(false),
        None => (!snapshot.covers(&GROUP) && group.live.is_none_or(Object::is_manifest)).then_some(true),
    }
}

/// Why it would refuse this change, if it runs. It checks every role, also one that stays as it is.
pub fn refusal<'a>(group: &Group, parts: impl Iterator<Item = &'a Part<'a>> + Clone) -> Option<Notice> {
    let is_written = group.live.is_none_or(|live| !diff::same(&live.value()["spec"], &group.desired.value()["spec"]))
        || parts.clone().any(|part| part.had != part.replicas);
    let (problem, hint) =
        parts.filter(|_| is_written).find_map(|part| count(part, group).or_else(|| strategy(part)))?;
    Some(Notice::new(Reason::WebhookRefuses, problem).with_hint(hint))
}

fn strategy(part: &Part) -> Option<(String, String)> {
    let (role, replicas) = (part.role.filter(|_| part.replicas > 0)?, part.replicas);
    let (name, strategy) = (role.name(), role.strategy());
    let unavailable = Amount::from_value(&strategy["maxUnavailable"])?;
    if unavailable.of(replicas, Rounding::Down) == 0 && role.limit("maxSurge", replicas) == 0 {
        let problem = format!(
            "RBG's webhook refuses role {name}: maxUnavailable {unavailable} of {replicas} comes to 0, as maxSurge does"
        );
        return Some((problem, "give maxUnavailable or maxSurge as a number above 0".to_owned()));
    }
    let partition = role.limit("partition", replicas);
    let problem =
        format!("RBG's webhook refuses role {name}: its partition {partition} covers all {replicas} replicas");
    (partition >= replicas).then(|| (problem, "let at least one instance update, or use pause".to_owned()))
}

fn count(part: &Part, group: &Group) -> Option<(String, String)> {
    let role = part.role?;
    let (asked, adapter) = (&role.value["replicas"], adapter(group.desired, role, group.after)?);
    let kept = &adapter.value()["spec"]["replicas"];
    (part.before?.value["replicas"] != *asked && !kept.is_null() && kept != asked).then(|| {
        let problem =
            format!("RBG's webhook refuses {asked} replicas for role {} while {adapter} has {kept}", role.name());
        (problem, format!("give the role replicas: {kept} in this change, and use scale for another count"))
    })
}
