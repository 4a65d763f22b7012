//! What a user would not expect of a group.

use super::coordination::{Rule, holder};
use super::parts::{Group, Part, adapter};
use super::role::{Role, RunsAs};
use crate::model::value::{count, items, text};
use crate::model::{Action, Notice, Reason, diff, hint};
use crate::sim::hold::Hold;
use crate::sim::{End, SetForecast};
use crate::systems::rbg::api::PROFILE;

pub fn add(part: &Part, group: &Group, forecast: &mut SetForecast) {
    let name = &part.role_name;
    let has = |action| forecast.waves.iter().flatten().any(|step| step.action == action);
    let (deletes, rolls) = (has(Action::Delete), has(Action::Restart) || has(Action::Recreate));
    let Some(role) = part.role else {
        let message =
            format!("the set of role {name} is no longer asked for, so all its instances are deleted at once");
        return forecast.warnings.extend(deletes.then(|| Notice::new(Reason::RoleRemoved, message)));
    };
    if group.is_presumed() && group.live.is_some_and(|live| !live.is_manifest()) {
        let message = format!("the snapshot has no sets of {}, so they are taken as healthy", group.desired);
        forecast.assumptions.push(Notice::new(Reason::MembersAssumed, message));
    }
    if let Some(rule) = group.rules.iter().find(|rule| rolls && rule.skews(name) && !forecast.changes.is_empty()) {
        let message =
            format!("maxSkew of rule {} does not bound the first wave: each role starts its full budget", rule.name);
        forecast.warnings.push(Notice::new(Reason::SkewFirstWave, message));
    }
    forecast.warnings.extend(role.missing_patch().filter(|_| part.refusal.is_none()));
    if group.rules.iter().any(|rule| rule.awaits_scheduling(name)) {
        let creations = forecast.waves.iter_mut().flatten().filter(|step| step.action == Action::Create);
        creations.for_each(|step| step.certain = false);
    }
    add_hold(part, role, group, forecast);
    add_adapter(part, role, group, forecast);
    add_unread_profile(part, role, group, forecast);
}

/// A partition that a rule has set cannot be promoted away.
fn add_hold(part: &Part, role: Role, group: &Group, forecast: &mut SetForecast) {
    let (name, replicas, outdated) = (&part.role_name, part.replicas, forecast.remaining.len());
    let End::Held(notice) = &mut forecast.end else { return };
    if role.workload() == RunsAs::Instances && notice.code == Reason::Paused {
        return;
    }
    let by_skew = |rule: &&Rule| rule.skews(name) && outdated > role.limit("partition", replicas);
    if let Some(rule) = group.rules.iter().find(|rule| rule.partition(name, replicas) >= Some(outdated)) {
        let updated = replicas.saturating_sub(outdated);
        let message =
            format!("the partition of rule {} lets {updated} of {replicas} instances of {name} update", rule.name);
        let hint = holder(group.desired, group.after).map(|place| format!("lower that partition in {place}"));
        *notice = Notice { hint, ..Notice::new(Reason::CoordinationPartition, message) };
    } else if let Some(rule) = group.rules.iter().find(by_skew) {
        let message = format!("maxSkew of rule {} keeps {name} in step with a role that does not move on", rule.name);
        *notice = Notice::new(Reason::CoordinationSkew, message).with_hint(hint::plugin("get", &group.target));
    } else if role.workload() == RunsAs::StatefulSet {
        let is_paused = Hold::recorded(group.desired.value(), Some(name)).is_some_and(|hold| hold.is_paused());
        let verb = if is_paused || outdated == replicas { "rollout resume" } else { "rollout promote" };
        notice.hint = Some(group.address(name, None).command(verb).into());
    }
}

fn add_adapter(part: &Part, role: Role, group: &Group, forecast: &mut SetForecast) {
    let Some(asked) = count(&role.value["replicas"]) else { return };
    let is_new_count = part.before.is_some_and(|before| before.value["replicas"] != asked);
    if !is_new_count || !role.has_adapter() {
        return;
    }
    let (name, replicas) = (&part.role_name, part.replicas);
    let hint =
        format!("if the count is meant: {}", group.address(name, None).command("scale").flag("--replicas", asked));
    if asked != replicas {
        forecast.ignored.push("replicas".into());
        let notice = if group.release.adapter_reverts {
            let message =
                format!("the scaling adapter sets {name} back to {replicas} replicas, perhaps after its set has acted");
            Notice::new(Reason::Revert, message)
        } else {
            let refusal = if group.is_presumed() { ", and RBG's webhook refuses another count" } else { "" };
            Notice::new(
                Reason::AdapterOverrides,
                format!("the scaling adapter keeps {name} at {replicas} replicas{refusal}"),
            )
        };
        forecast
            .warnings
            .push(notice.with_hint(format!("give the role replicas: {replicas}; its adapter decides the count")));
    } else if let Some(adapter) =
        adapter(group.desired, role, group.after).filter(|it| it.value()["spec"]["replicas"] != asked)
    {
        forecast
            .warnings
            .push(Notice::new(Reason::AdapterStale, format!("{adapter} keeps its old count")).with_hint(hint));
    }
}

fn add_unread_profile(part: &Part, role: Role, group: &Group, forecast: &mut SetForecast) {
    let runtimes = &role.value["engineRuntimes"];
    let mut profiles = items(runtimes).iter().map(|runtime| text(&runtime["profileName"]));
    let Some(unread) = profiles.find(|name| group.after.get(&PROFILE, "", name).is_none()) else { return };
    let notice =
        |so| Notice::new(Reason::ProfileNotRead, format!("the engine runtime profile {unread} was not read, {so}"));
    if part.before.is_some_and(|before| !diff::same(&before.value["engineRuntimes"], runtimes)) {
        forecast.end = End::Unknown(notice("and engineRuntimes changes"));
    } else {
        forecast.assumptions.push(notice("and is taken as unchanged"));
    }
}

/// Seen on a live controller, the group is recreated several times over, in no fixed order.
pub fn add_recreation(wave: usize, forecast: &mut SetForecast) {
    let message = "RecreateRBGOnPodRestart turns this into deleting and recreating every set, perhaps more than once";
    forecast.waves.iter_mut().skip(wave).flatten().for_each(|step| step.certain = false);
    forecast.end =
        End::Unknown(Notice::new(Reason::GroupRecreated, message).with_hint("change that restartPolicy first"));
}

pub fn held_by_scaling(part: &Part) -> Notice {
    let message = format!("role {} is scaled in step with others, and one of them is not ready", part.role_name);
    Notice::new(Reason::ScalingSkew, message)
}

/// From 0.7 on the steps are reckoned from the sets' status, which lags.
pub fn scaling_race<'a>(parts: impl Iterator<Item = &'a Part<'a>>, group: &Group) -> Option<Notice> {
    let in_steps = |part: &&Part| group.rules.iter().any(|rule| rule.scales(&part.role_name));
    let growing = parts.filter(in_steps).filter(|part| part.live.is_some() && part.had < part.replicas);
    let message =
        "when two coordinated roles grow, the group can set one back for a moment, and delete its new instances";
    (!group.release.api.is_v1alpha1() && growing.count() > 1).then(|| Notice::new(Reason::ScalingRace, message))
}
