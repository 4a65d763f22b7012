//! What a component ran before a change that another tool made, from the traces that an unfinished rollout leaves.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::api::label;
use super::child::DesiredChild;
use super::edit::SpecLocation;
use super::history::{Entry, images_in};
use super::ops_request::OpsRequest;
use super::rules::Effect;
use crate::model::value::{items, remove, set, text};
use crate::model::{Action, Health, Object, Result, diff};
use crate::sim::Context;

/// Gives each place of a Cluster its predecessor, if one can be found.
pub fn find(places: &mut [SpecLocation], children: &[DesiredChild], cx: Context) -> Result<()> {
    for place in places.iter_mut().filter(|place| place.object.is(&super::api::CLUSTER)) {
        let live = Entry::live(place);
        let mut found = Vec::new();
        for child in children.iter().filter(|child| child.part.role == place.name()) {
            found.extend(not_handed_down(child, &live));
            found.extend(of_survivor(child, &live, cx)?);
        }
        found.extend(before_request(place, &live, cx));
        place.predecessor = found.into_iter().find(|entry| !entry.is(&live));
    }
    Ok(())
}

/// The Component keeps its version while the Cluster's is refused.
fn not_handed_down(child: &DesiredChild, live: &Entry) -> Option<Entry> {
    let own = &child.part.component.as_ref().filter(|_| child.part.failure.is_some())?.value()["spec"];
    let mut entry = live.clone();
    set(&mut entry.fields, &["componentDef"], own["compDef"].clone());
    set(&mut entry.fields, &["serviceVersion"], own["serviceVersion"].clone());
    Some(entry)
}

/// A pod that serves, and that the rollout has not reached.
fn of_survivor(child: &DesiredChild, live: &Entry, cx: Context) -> Result<Option<Entry>> {
    let Some(object) = &child.part.set else { return Ok(None) };
    let members = child.members(cx)?;
    let is_plain = |name: &str| members.resolved.names.iter().any(|it| it.name == name && it.template.is_empty());
    let outdated = members.slots.iter().filter(|slot| slot.diff.effect > Effect::Act(Action::Patch));
    let survivor = outdated.filter(|slot| is_plain(&slot.name)).find_map(|slot| {
        Some((slot.member.as_ref().filter(|member| member.health == Health::Ready)?.pod.as_ref()?, &slot.diff.causes))
    });
    let Some((pod, causes)) = survivor else { return Ok(None) };
    let (has, template) = (pod.to_value(), &object.value()["spec"]["template"]["spec"]);
    let mut entry = Entry { set_images: images_in(&has["spec"]), ..live.clone() };
    for (field, key) in [("serviceVersion", label::SERVICE_VERSION), ("componentDef", label::DEFINITION)] {
        pod.label(key).into_iter().for_each(|value| set(&mut entry.fields, &[field], json!(value)));
    }
    let (first, is_cause) =
        (&has["spec"]["containers"][0], |field: &str| causes.iter().any(|it| it.path.contains(field)));
    if !diff::same(&first["resources"], &template["containers"][0]["resources"]) && is_cause("resources") {
        set(&mut entry.fields, &["resources"], first["resources"].clone());
    }
    // A variable that the pod alone has may have been injected, unless it is why the pod is outdated.
    let wanted = items(&live.fields["env"]).iter().map(|variable| text(&variable["name"]));
    let given: HashSet<_> = wanted.chain(causes.iter().filter_map(|it| it.path.key_in("env"))).collect();
    let was_given = |variable: &&Value| given.contains(text(&variable["name"]));
    match Vec::from_iter(items(&first["env"]).iter().filter(was_given).cloned()) {
        env if env.is_empty() => drop(remove(&mut entry.fields, &["env"])),
        env => set(&mut entry.fields, &["env"], env.into()),
    }
    for field in ["nodeSelector", "affinity", "topologySpreadConstraints"].into_iter().filter(|it| is_cause(it)) {
        set(&mut entry.fields, &["schedulingPolicy", field], has["spec"][field].clone());
    }
    Ok(Some(entry))
}

/// An OpsRequest notes what it found.
fn before_request(place: &SpecLocation, live: &Entry, cx: Context) -> Option<Entry> {
    let noted = |request: &Object| request.value()["status"]["lastConfiguration"]["components"][place.name()].clone();
    let mut requests = OpsRequest::all(place.object, cx.snapshot).into_iter();
    let last = requests.rfind(|it| matches!(it.kind(), "Upgrade" | "VerticalScaling") && noted(it.0).is_object())?;
    let is_newest = last.0.value()["status"]["clusterGeneration"] == place.object.meta().generation;
    if last.phase() != "Running" && !is_newest {
        return None;
    }
    let (found, mut entry) = (noted(last.0), live.clone());
    if last.kind() == "Upgrade" {
        set(&mut entry.fields, &["componentDef"], found["componentDefinitionName"].clone());
        set(&mut entry.fields, &["serviceVersion"], found["serviceVersion"].clone());
        entry.set_images = Value::Null;
    } else {
        set(&mut entry.fields, &["resources"], json!({"requests": found["requests"], "limits": found["limits"]}));
    }
    Some(entry)
}
