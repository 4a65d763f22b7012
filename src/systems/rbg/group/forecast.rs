//! The forecasts of a group's sets, told in terms of its roles.

use serde_json::{Value, json};

use super::parts::{Group, Part};
use super::role::{Role, TEMPLATE_FIELDS};
use super::rollout::Rollout;
use super::runner::{Course, Runner};
use super::{arrival, notes, webhook};
use crate::model::value::remove;
use crate::model::{Action, FieldChange, FieldPath, Notice, Result, diff};
use crate::sim::{End, SetForecast};
use crate::systems::rbg::set::{SetSpec, describe_change};

pub fn forecast(group: &Group) -> Result<Vec<SetForecast>> {
    let Rollout { runners, objection, halt, recreated, .. } = Rollout::run(group)?;
    let race = notes::scaling_race(runners.iter().map(|runner| &runner.part), group);
    let parts = runners.iter().map(|runner| &runner.part);
    let doubt = webhook::refusal(group, parts).filter(|_| webhook::is_on(group).is_none());
    let doubt = doubt.map(|notice| Notice { message: format!("if it runs, {}", notice.message), ..notice });
    let mut forecasts = Vec::new();
    for runner in runners {
        let is_behind = runner.simulation().is_some_and(|set| set.spec().replicas != runner.own.replicas);
        let is_due = is_behind || (!runner.reached && arrival::difference(&runner.part, group)?.is_some());
        let (part, mut forecast) = of_runner(runner, group);
        if let Some(end) = objection.clone().or(halt.clone().filter(|_| is_due)) {
            forecast.end = end;
        } else if is_behind && forecast.end == End::Finished {
            forecast.end = End::Blocked(notes::held_by_scaling(&part));
        }
        forecast.warnings.extend(race.iter().chain(&doubt).cloned());
        notes::add(&part, group, &mut forecast);
        recreated.into_iter().for_each(|wave| notes::add_recreation(wave, &mut forecast));
        forecasts.push(forecast);
    }
    Ok(forecasts)
}

fn of_runner<'a>(runner: Runner<'a>, group: &Group) -> (Part<'a>, SetForecast) {
    let Runner { part, course, reached, .. } = runner;
    let mut forecast = match course {
        Course::Simulated { simulation, desired } => {
            let mut forecast = SetForecast { changes: role_changes(&part), ..simulation.into_forecast() };
            if let Some(desired) = desired {
                let earlier = as_asked_before(&part, group);
                forecast.changes.extend(earlier.iter().flat_map(|earlier| victim_changes(earlier, &desired)));
                describe_change(earlier.as_ref(), &desired, &mut forecast);
                forecast.end = desired.flaw().unwrap_or(forecast.end);
            }
            forecast
        }
        Course::Scripted { mut forecast, delay, .. } => {
            let waves = std::mem::take(&mut forecast.waves).into_iter().filter(|_| reached);
            forecast.waves = std::iter::repeat_n(Vec::new(), delay).chain(waves).collect();
            forecast.changes = [role_changes(&part), pod_changes(&part, &forecast.changes)].concat();
            *forecast
        }
    };
    forecast.ignored.extend(forecast.changes.iter().filter(|each| is_inert(each)).map(|each| each.path.clone()));
    forecast.assumptions.extend(group.assumptions.iter().cloned());
    (forecast.name, forecast.role) = (part.set_name.clone(), Some(part.role_name.clone()));
    (part, forecast)
}

/// The set as the role asked for it before the change, which the set itself may be behind.
fn as_asked_before(part: &Part, group: &Group) -> Option<SetSpec> {
    let earlier = group.derive(part.before?, Some(part.live.as_ref()?), part.had).ok()?.ok()?;
    group.spec(part, &earlier).ok()
}

fn victim_changes(live: &SetSpec, desired: &SetSpec) -> Vec<FieldChange> {
    let [old, new] = [live, desired].map(|spec| &spec.object.value()["spec"]["scaleStrategy"]);
    diff::changes("spec.scaleStrategy", old, new)
}

/// The changes to a role outside its templates.
fn role_changes(part: &Part) -> Vec<FieldChange> {
    let whole = |from, to, action| {
        vec![FieldChange { path: FieldPath::from("spec.roles").key(&part.role_name), from, to, effect: Some(action) }]
    };
    match (part.before, part.role) {
        (Some(before), Some(role)) => diff::changes("", &settings(before, part.had), &settings(role, part.replicas)),
        (None, Some(_)) => whole(Value::Null, json!({"replicas": part.replicas}), Action::Create),
        (Some(_), None) => whole(json!({"replicas": part.had}), Value::Null, Action::Delete),
        (None, None) => Vec::new(),
    }
}

/// A role without its templates, and with the count and strategy that it has in effect.
fn settings(role: Role, replicas: usize) -> Value {
    let mut fields = role.value.clone();
    TEMPLATE_FIELDS.iter().filter(|&&key| key != "engineRuntimes").for_each(|key| drop(remove(&mut fields, &[key])));
    remove(&mut fields, &["annotations", role.api.pattern_annotation]);
    let strategy = json!({"type": null, "rollingUpdate": role.strategy()});
    json_patch::merge(&mut fields, &json!({"replicas": replicas, "rolloutStrategy": strategy}));
    fields
}

/// The changes to the pod template of a role on another kind of set. `of_set` are a StatefulSet's.
fn pod_changes(part: &Part, of_set: &[FieldChange]) -> Vec<FieldChange> {
    let Some((before, role)) = part.before.zip(part.role) else { return Vec::new() };
    let [old, new] = [before, role].map(|role| role.form().and_then(|form| role.pod_template(&form).ok()));
    let root = role.form().map_or("template", |form| form.template);
    let own = diff::changes(root, &old.unwrap_or_default(), &new.unwrap_or_default());
    if own.is_empty() || !role.is_modelled() {
        return own;
    }
    let renamed = |change: &FieldChange| {
        Some(FieldChange { path: FieldPath::from(root).join(change.path.below("spec.template")?), ..change.clone() })
    };
    of_set.iter().filter_map(renamed).collect()
}

fn is_inert(change: &FieldChange) -> bool {
    change.effect.is_none() && matches!(change.path.first(), "labels" | "annotations" | "servicePorts")
}
