//! Roles that RBG's own sets do not run.

use serde_json::json;

use super::parts::{Group, Part};
use super::role::RunsAs;
use crate::model::value::set;
use crate::model::{Action, Cause, Notice, Object, Reason, Result, Step};
use crate::sim::{Change, End, SetForecast, Workload};
use crate::systems::statefulset::{self, STATEFUL_SET};

pub fn script(part: &Part, group: &Group) -> Result<SetForecast> {
    if let Some(set) = part.desired.as_ref().or(part.live.as_ref()).filter(|set| set.is(&STATEFUL_SET)) {
        return of_stateful_set(set, part, group);
    }
    let end = match part.role.or(part.before).map(|role| role.workload()) {
        Some(RunsAs::Other(kind)) => {
            let message = format!("role {} runs as a {kind}, which is not modelled", part.role_name);
            End::Unknown(Notice::new(Reason::KindNotModelled, message))
        }
        _ => End::Finished,
    };
    Ok(SetForecast { controller: group.release.name.to_owned(), end, ..SetForecast::default() })
}

fn of_stateful_set(subject: &Object, part: &Part, group: &Group) -> Result<SetForecast> {
    let (name, replicas) = (&part.role_name, part.replicas);
    let limit = |field| part.role.map_or(0, |role| role.limit(field, replicas));
    let by_rules = group.rules.iter().filter_map(|rule| rule.partition(name, replicas));
    let partition = by_rules.fold(limit("partition"), usize::max);
    let mut desired = subject.to_value();
    set(&mut desired, &["spec", "replicas"], json!(replicas));
    set(&mut desired, &["spec", "updateStrategy", "rollingUpdate", "partition"], json!(partition));
    let change = Change { live: part.live.as_ref(), desired: &Object::from_value(&desired)?, after: group.after };
    let mut forecast = statefulset::CONTROLLER.forecast(change, group.cx)?.pop().unwrap_or_default();
    let has = |action| forecast.waves.iter().flatten().any(|step| step.action == action);
    let (rolls, grows) = (has(Action::Recreate), has(Action::Create));
    if group.rules.iter().any(|rule| (rolls && rule.skews(name)) || (grows && rule.scales(name))) {
        give_up(&mut forecast, format!("maxSkew is not modelled for role {name}, which runs as a StatefulSet"));
    } else if rolls && limit("maxSurge") > 0 && !group.steers(name) && is_plain_rollout(&forecast, replicas) {
        add_surge(&mut forecast, limit("maxSurge"));
    } else if rolls && limit("maxSurge") > 0 {
        let message =
            format!("maxSurge of role {name}, a StatefulSet, is modelled only for a whole rollout of ready pods");
        give_up(&mut forecast, message);
    }
    Ok(forecast)
}

fn give_up(forecast: &mut SetForecast, message: String) {
    forecast.waves.iter_mut().flatten().for_each(|step| step.certain = false);
    forecast.end = End::Unknown(Notice::new(Reason::FieldNotModelled, message));
}

/// Whether every pod is ready, and is recreated in a wave of its own.
fn is_plain_rollout(forecast: &SetForecast, replicas: usize) -> bool {
    let is_plain = |wave: &Vec<Step>| matches!(&wave[..], [step] if step.action == Action::Recreate);
    [forecast.instances, forecast.ready, forecast.waves.len()] == [replicas; 3] && forecast.waves.iter().all(is_plain)
}

/// A StatefulSet cannot surge, so the group raises its count, and lowers it as the old pods run out.
fn add_surge(forecast: &mut SetForecast, surge: usize) {
    let (replicas, causes) = (forecast.instances, Cause::list(["rolloutStrategy.rollingUpdate.maxSurge"]));
    let resources = forecast.waves.iter().flatten().next().map(|step| step.resources).unwrap_or_default();
    let step = |extra: usize, action| {
        let name = format!("{}-{}", forecast.name, replicas + extra);
        Step { resources, ..Step::new(&forecast.name, Some(&name), action, causes.clone()) }
    };
    let extras = |old: usize| surge.min(old.saturating_sub(1));
    for (done, wave) in forecast.waves.iter_mut().enumerate().skip(1) {
        let old = replicas - done;
        wave.extend((extras(old)..extras(old + 1)).map(|extra| step(extra, Action::Delete)));
    }
    forecast.waves.insert(0, (0..extras(replicas)).map(|extra| step(extra, Action::Create)).collect());
    forecast.waves.retain(|wave| !wave.is_empty());
}
