//! The ways in which a pod parts from its data under any controller.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use crate::model::value::{items, text};
use crate::model::{
    Action, CLAIM, Fate, Health, Notice, Object, POD, Quantity, Reason, SetView, Snapshot, Step, Volume, name_some,
};
use crate::pod::AsPod;
use crate::pod::template::is_mounted;
use crate::sim::{End, SetForecast};

/// Adds the claims that pods lose as they are replaced: now, or once the pods that are left are.
///
/// `later` says whether to list those too.
pub fn add_partings(forecast: &mut SetForecast, namespace: &str, later: bool, snapshot: &Snapshot) {
    let pods = |action| -> HashSet<String> {
        let steps = forecast.waves.iter().flatten().flat_map(|step| &step.pods);
        steps.filter(|pod| pod.action == action).filter_map(|pod| pod.name.clone()).collect()
    };
    let terminating: HashSet<_> =
        snapshot.terminating(&CLAIM, namespace).into_iter().flatten().map(String::as_str).collect();
    if terminating.is_empty() && forecast.unmounted.is_empty() {
        return;
    }
    let (replaced, deleted) = (pods(Action::Recreate), pods(Action::Delete));
    let mut found = BTreeMap::new();
    for (pod, claim) in forecast.unmounted.iter().filter(|(pod, _)| !deleted.contains(pod)) {
        found.extend(
            (later || replaced.contains(pod)).then(|| (claim.clone(), (Fate::Detached, !replaced.contains(pod)))),
        );
    }
    // Only its pod keeps a terminating claim from going.
    let left = forecast.remaining.iter().filter(|_| later && !forecast.changes.is_empty());
    for name in left.chain(&replaced).chain(&deleted) {
        let pod = snapshot.get(&POD, namespace, name).and_then(|pod| pod.pod().ok());
        let claims = pod.iter().flat_map(|pod| &pod.claims).filter(|claim| terminating.contains(claim.as_str()));
        let deferred = !replaced.contains(name) && !deleted.contains(name);
        found.extend(claims.map(|claim| (claim.clone(), (Fate::Deleted, deferred))));
    }
    let condemned: HashSet<_> =
        forecast.volumes.iter().filter(|volume| volume.fate == Fate::Deleted).map(|volume| &volume.name).collect();
    found.retain(|claim, _| !condemned.contains(claim));
    forecast.volumes.retain(|volume| !found.contains_key(&volume.name));
    forecast
        .volumes
        .extend(found.into_iter().map(|(name, (fate, deferred))| Volume { deferred, ..Volume::new(name, fate) }));
}

/// Adds what a change does to the claims that its templates name, and refuses to shrink one.
pub fn judge_templates(live: &Object, desired: &Object, forecasts: &mut [SetForecast], snapshot: &Snapshot) {
    let (mut dropped, mut shrunk) = (BTreeSet::new(), Vec::new());
    pair_up(&live.value()["spec"], &desired.value()["spec"], &mut |old, new| {
        dropped.extend(dropped_claims(old, new));
        shrunk.extend(shrunk_claims(old, new, live.namespace(), snapshot));
    });
    let concerns = |forecast: &SetForecast, field: &str| {
        forecast.changes.iter().flat_map(|it| it.path.segments()).any(|segment| segment.name().starts_with(field))
    };
    let any = forecasts.iter().any(|forecast| concerns(forecast, "volumeClaimTemplates"));
    for forecast in forecasts.iter_mut().filter(|forecast| !any || concerns(forecast, "volumeClaimTemplates")) {
        if let Some(reason) = shrunk.first().filter(|_| !matches!(forecast.end, End::Rejected(_))) {
            (forecast.end, forecast.waves, forecast.volumes) = (End::Rejected(reason.clone()), Vec::new(), Vec::new());
        }
    }
    let first = forecasts.iter().position(|forecast| concerns(forecast, "volume")).unwrap_or_default();
    if let Some(forecast) = forecasts.get_mut(first).filter(|forecast| forecast.instances > 0) {
        let replaces = |step: &Step| {
            step.action == Action::Recreate || (step.action == Action::Delete && forecast.end == End::Finished)
        };
        let deferred = !forecast.waves.iter().flatten().any(replaces);
        forecast
            .volumes
            .extend(dropped.into_iter().map(|name| Volume { deferred, ..Volume::new(name, Fate::Detached) }));
    }
}

/// The claims that a spec names outright, and that are therefore found by no label.
pub fn named_claims(spec: &Value) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    pair_up(spec, spec, &mut |holder, _| found.extend(items(&holder["volumes"]).iter().filter_map(claim_of)));
    found
}

/// Visits each map of `old` beside the one in its place in `new`.
fn pair_up<'a>(old: &'a Value, new: &'a Value, visit: &mut dyn FnMut(&'a Value, &'a Value)) {
    match (old, new) {
        (Value::Object(fields), Value::Object(_)) => {
            visit(old, new);
            let may_hold_volumes = |(key, _): &(&String, _)| !key.ends_with("ontainers") && *key != "env";
            fields.iter().filter(may_hold_volumes).for_each(|(key, field)| pair_up(field, &new[key], visit));
        }
        (Value::Array(old), Value::Array(new)) => {
            let by_name: BTreeMap<_, _> = new.iter().map(|item| (text(&item["name"]), item)).collect();
            for item in old {
                by_name.get(text(&item["name"])).into_iter().for_each(|other| pair_up(item, other, visit));
            }
        }
        _ => {}
    }
}

fn claim_of(volume: &Value) -> Option<&str> {
    volume["persistentVolumeClaim"]["claimName"].as_str()
}

/// A claim that is only read holds no data of the pod's own.
fn dropped_claims(old: &Value, new: &Value) -> Vec<String> {
    let is_written = |spec: &Value, volume: &Value| {
        volume["persistentVolumeClaim"]["readOnly"] != true
            && (spec["containers"].is_null() || is_mounted(spec, text(&volume["name"]), true))
    };
    let is_kept = |claim: &&str| {
        let keeps = |volume: &Value| new["containers"].is_null() || is_mounted(new, text(&volume["name"]), false);
        items(&new["volumes"]).iter().any(|volume| claim_of(volume) == Some(claim) && keeps(volume))
    };
    let written = items(&old["volumes"]).iter().filter(|volume| is_written(old, volume)).filter_map(claim_of);
    written.filter(|claim| !is_kept(claim)).map(str::to_owned).collect()
}

/// A size may go back as long as no claim has grown past it, as after an expansion that was refused.
fn shrunk_claims(old: &Value, new: &Value, namespace: &str, snapshot: &Snapshot) -> Option<Notice> {
    let name = |template: &Value| template["name"].as_str().unwrap_or(text(&template["metadata"]["name"])).to_owned();
    let size = |holder: &Value| holder["spec"]["resources"]["requests"]["storage"].clone();
    items(&old["volumeClaimTemplates"]).iter().find_map(|before| {
        let after = items(&new["volumeClaimTemplates"]).iter().find(|after| name(after) == name(before))?;
        let (had, asked) = (Quantity::from_value(&size(before))?, Quantity::from_value(&size(after))?);
        let prefix = format!("{}-", name(before));
        let claims = (asked < had).then(|| snapshot.prefixed(&CLAIM, namespace, &prefix)).into_iter().flatten();
        let largest = claims.filter_map(|claim| Quantity::from_value(&size(claim.value()))).max().unwrap_or(had);
        let spelt = |holder| size(holder).to_string().replace('"', "");
        let message = format!("the volume {} cannot shrink from {} to {}", name(before), spelt(before), spelt(after));
        (asked < had && asked < largest).then(|| {
            Notice::new(Reason::ClaimShrinks, message).with_hint(format!("keep its size at {}", spelt(before)))
        })
    })
}

/// A warning for the claims that are being deleted, which only the pods that mount them hold back.
pub fn terminating_claims(view: &SetView, snapshot: &Snapshot) -> Option<Notice> {
    let pods =
        view.instances.iter().flat_map(|instance| &instance.pods).filter(|pod| pod.health != Health::Terminating);
    let is_terminating =
        |name: &&String| snapshot.get(&CLAIM, &view.set.namespace, name).is_some_and(Object::is_terminating);
    let names = name_some(pods.flat_map(|pod| &pod.claims).filter(is_terminating).collect::<BTreeSet<_>>());
    let message = format!("these volumes of {} are being deleted, and go with their pods: {names}", view.title());
    (!names.is_empty())
        .then(|| Notice::new(Reason::ClaimTerminating, message).with_hint("copy their data before any restart"))
}
