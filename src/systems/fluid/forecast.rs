//! What a change to a runtime does to its sets, and which of its fields reach nothing.

use serde_json::Value;

use super::component::{Component, PARTS, components, is_set_up};
use super::sync::{self, SYNCED, spec_of};
use super::{NAME, SETS};
use crate::model::value::text;
use crate::model::{FieldChange, FieldPath, Notice, Object, Reason, Result, diff, name_some};
use crate::sim::{Change, Context, End, SetForecast, Workload};

pub fn forecast(change: Change, cx: Context) -> Result<Vec<SetForecast>> {
    let components = components(change, cx)?;
    let mut forecasts = components.iter().map(|each| of_component(each, change, cx)).collect::<Result<Vec<_>>>()?;
    let Some(last) = forecasts.last_mut() else { return Ok(forecasts) };
    if let Some(live) = change.live {
        let in_component =
            |path: &FieldPath| components.iter().any(|each| path.is_within(&format!("spec.{}", each.part)));
        let changes = diff::of_specs(live, change.desired);
        last.ignored.extend(changes.into_iter().map(|change| change.path).filter(|path| !in_component(path)));
    }
    last.warnings.extend(lacking_in_class(change, cx));
    Ok(forecasts)
}

fn of_component(component: &Component, change: Change, cx: Context) -> Result<SetForecast> {
    let Component { part, live, desired, stall } = component;
    let mut forecast = match (live, stall) {
        (None, Some(_)) => {
            SetForecast { name: desired.name().to_owned(), controller: NAME.to_owned(), ..SetForecast::default() }
        }
        _ => SETS.forecast(Change { live: live.as_ref(), desired, after: change.after }, cx)?.pop().unwrap_or_default(),
    };
    forecast.role = Some((*part).to_owned());
    if let Some(before) = change.live {
        describe_changes(component, before, change, &mut forecast);
        compare_releases(component, before, change.desired, &mut forecast, cx);
    }
    if let Some(stall) = stall {
        forecast.end = End::Blocked(stall.clone());
    }
    Ok(forecast)
}

/// Names the changes in the runtime's own fields, beside those written to the set itself.
fn describe_changes(component: &Component, before: &Object, change: Change, forecast: &mut SetForecast) {
    let part = component.part;
    let (old, new) = (spec_of(before, part), spec_of(change.desired, part));
    let written = component.live.as_ref().and_then(|live| Some((live, change.after.find(&live.reference())?)));
    let direct = written.map(|(live, written)| diff::of_specs(live, written));
    let of_set = std::mem::take(&mut forecast.changes);
    let effect_on = |suffix: &str| of_set.iter().filter(|each| each.path.contains(suffix)).find_map(|each| each.effect);
    for mut field in diff::changes("", old, new) {
        let is_image = field.path.is_within("runtimeVersion");
        let is_synced = SYNCED.iter().any(|(path, _)| field.path.is_within(path));
        if !is_synced || sync::is_disabled(change.desired, part) || (is_image && sync::image(new).is_none()) {
            forecast.ignored.push(FieldPath::from("spec").field(part).join(&field.path));
        } else if !field.path.matches("replicas") {
            field.effect = effect_on(if is_image { "[*].image" } else { "[*].resources" });
        }
        forecast.changes.push(field);
    }
    let is_direct = |field: &FieldChange| direct.iter().flatten().any(|direct| direct.path == field.path);
    forecast.changes.extend(of_set.into_iter().filter(is_direct));
}

/// Says where a later release of Fluid resolves the changed values in another way.
fn compare_releases(component: &Component, before: &Object, runtime: &Object, forecast: &mut SetForecast, cx: Context) {
    let part = component.part;
    let (old, new) = (spec_of(before, part), spec_of(runtime, part));
    let tiers_change = !sync::memory_quotas(old).eq(sync::memory_quotas(new));
    let mut assume =
        |message: &str| forecast.assumptions.push(Notice::new(Reason::FluidRelease, format!("{part}: {message}")));
    if is_set_up(before) && sync::merging_base(before, part, cx).is_some() {
        let message = format!(
            "{} holds other resources than spec.{part}.resources, as in a later Fluid that merges them with the class's",
            component.desired
        );
        forecast.warnings.push(Notice::new(Reason::FluidRelease, message));
        if tiers_change {
            let message = format!("whether this release of Fluid rolls pods for spec.{part}.tieredStore is not known");
            forecast.end = End::Unknown(Notice::new(Reason::FieldNotModelled, message));
        }
    } else if tiers_change {
        assume("a memory tier's quota reaches no pod; a later Fluid adds it to the pods' memory and recreates them");
    } else if diff::changes("", &old["resources"], &new["resources"]).iter().any(|change| change.to.is_null()) {
        assume("resources that the runtime omits are dropped; a later Fluid takes them from the class");
    }
    let names_half = |version: &Value| text(&version["image"]).is_empty() != text(&version["imageTag"]).is_empty();
    if names_half(&new["runtimeVersion"]) && !diff::same(&old["runtimeVersion"], &new["runtimeVersion"]) {
        let message =
            format!("spec.{part}.runtimeVersion is synced only with both image and imageTag, except in a later Fluid");
        forecast.warnings.push(Notice::new(Reason::ImageIncomplete, message).with_hint("set both fields"));
    }
}

fn lacking_in_class(change: Change, cx: Context) -> Option<Notice> {
    let runtime = change.desired;
    let class = sync::class_of(runtime, cx)?;
    let lacks = |part: &&'static str| class.value()["topology"][*part].is_null() && !sync::is_disabled(runtime, part);
    let lacking = name_some(PARTS.into_iter().chain(["client"]).filter(lacks));
    (!lacking.is_empty()).then(|| {
        Notice::new(
            Reason::ComponentNotInClass,
            format!("{class} has no {lacking}, which can crash Fluid's controller"),
        )
        .with_hint("set disabled: true on each such component")
    })
}
