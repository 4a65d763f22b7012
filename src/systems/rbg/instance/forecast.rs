//! The forecast for an instance that is changed directly.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Instance, read};
use crate::model::{Action, Cause, Notice, PodStep, Reason, Result, Step};
use crate::sim::{Change, Context, End, SetForecast};
use crate::systems::rbg::address::TemplatePaths;
use crate::systems::rbg::api::{Api, GANG_ANNOTATION};
use crate::systems::rbg::effect::{Effect, labels_lost};
use crate::systems::rbg::release::Release;
use crate::systems::rbg::template::{Naming, Template};

pub fn forecast(change: Change, cx: Context) -> Result<SetForecast> {
    let release = Release::presumed(Api::of(change.desired), cx.overrides);
    let (live, desired) = (change.live.map(|live| read(live, cx)).transpose()?, read(change.desired, cx)?);
    let mut forecast = SetForecast {
        name: change.desired.name().to_owned(),
        controller: release.name.to_owned(),
        ..Default::default()
    };
    let mut effect = Effect::default();
    if let Some(live) = &live {
        let paths = TemplatePaths::Components("spec".into());
        effect = Effect::between(&live.template, &desired.template, &paths);
        let wipe = || effect.wipe_labels(&live.template, live.has_identity_labels, &desired.template, &paths, release);
        let wiped = (!desired.has_identity_labels).then(wipe).unwrap_or_default();
        if !wiped.is_empty() && !release.replaces_unlabelled {
            forecast.end = End::Blocked(labels_lost(release));
        }
        effect.spread_to_gang(&desired.template, change.desired.annotation(GANG_ANNOTATION) == Some("true"));
        (forecast.instances, forecast.ready) = (1, usize::from(live.broken.is_empty()));
        (forecast.pods, forecast.resources) = (live.template.size(), live.template.resources());
    }
    match Release::mismatch(change.desired, cx.overrides) {
        Some(mismatch) => forecast.end = End::Unknown(mismatch),
        None => forecast.waves.extend(step(live.as_ref(), &desired, &effect).map(|step| vec![step])),
    }
    if let Some(set) = change.desired.controller().filter(|_| !effect.changes.is_empty()) {
        let message = format!("this is outside the budget of {set}, and lasts until that next updates the instance");
        forecast.warnings.push(Notice::new(Reason::InstanceEdited, message));
    }
    forecast.ignored =
        effect.changes.iter().filter(|each| each.effect.is_none()).map(|each| each.path.clone()).collect();
    forecast.changes = effect.changes;
    Ok(forecast)
}

/// What becomes of each pod. An instance by itself adds and removes pods, where a set would replace it.
fn step(live: Option<&Instance>, desired: &Instance, effect: &Effect) -> Option<Step> {
    let (name, naming) = (desired.object.name(), Naming::of(&desired.object));
    let none = Rc::new(Template::default());
    let before = live.map_or(&none, |live| &live.template);
    let mut old: BTreeMap<_, _> = before.pods(name, naming).collect();
    let mut pods = Vec::new();
    for (pod, component) in desired.template.pods(name, naming) {
        let action = match old.remove(&pod) {
            None => Some(Action::Create),
            Some(was) if was.name != component.name => Some(Action::Recreate),
            Some(_) => effect.actions.get(&component.name).copied(),
        };
        pods.extend(action.map(|action| PodStep { name: Some(pod), action }));
    }
    pods.extend(old.into_keys().map(|pod| PodStep { name: Some(pod), action: Action::Delete }));
    let action = match pods.iter().map(|pod| pod.action).max()? {
        Action::Create | Action::Delete if live.is_some() => Action::Recreate,
        worst => worst,
    };
    let causes = if live.is_some() { Cause::list(effect.causes(action)) } else { Cause::list(["spec.components"]) };
    Some(Step {
        closes_gates: true,
        pods,
        was_ready: live.is_some_and(|live| live.broken.is_empty()),
        resources: live.unwrap_or(desired).template.resources(),
        ..Step::new(name, Some(name), action, causes)
    })
}
