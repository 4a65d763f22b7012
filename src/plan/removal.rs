//! What the deletion of a whole workload does.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Planned, Scope, assemble, pending};
use crate::model::value::{items, named, text};
use crate::model::{Action, CLAIM, Cause, Fate, InstanceView, Object, PodStep, Result, SetView, Step, Volume, Write};
use crate::sim::{Context, Deletion, End, SetForecast};

/// The garbage collector takes all instances at once.
pub fn plan(live: &Object, cx: Context) -> Result<Planned> {
    let workload = cx.registry.require(live)?;
    let (deletion, before) = (workload.deletion(live), pending(live, cx)?);
    let forecast = |view: SetView| {
        let known = before.iter().find(|set| set.name == view.set.name).cloned().unwrap_or_default();
        let steps: Vec<_> = view.instances.iter().map(|instance| step(&view, instance, &known)).collect();
        let mut forecast = SetForecast {
            role: view.role.clone(),
            instances: steps.len(),
            ready: steps.iter().filter(|step| step.was_ready).count(),
            pods: steps.iter().map(|step| step.pods.len()).sum(),
            resources: known.resources,
            ..SetForecast::empty(&view.set.name, &view.controller)
        };
        match (&deletion, known.end) {
            (Deletion::Refused(why), _) => forecast.end = End::Blocked(why.clone()),
            (_, End::Unknown(why) | End::Rejected(why)) if steps.is_empty() => forecast.end = End::Unknown(why),
            _ => {
                let volumes =
                    workload.volumes_on_deletion(live, cx).unwrap_or_else(|| volumes(live, &view, &deletion, cx));
                (forecast.waves, forecast.volumes) = (vec![steps], volumes);
            }
        }
        forecast
    };
    let forecasts = workload.observe(live, cx)?.into_iter().map(forecast).collect();
    let plan = assemble(live.reference(), forecasts, vec![Write::delete(live)], cx);
    Ok(Planned { plan, scope: Scope::new(live.reference(), None), stepwise: 0 })
}

fn step(view: &SetView, instance: &InstanceView, set: &SetForecast) -> Step {
    let name = Some(instance.name.as_str()).filter(|name| !name.contains('?'));
    let mut step = Step::new(&view.set.name, name, Action::Delete, Cause::list(["metadata.name"]));
    let pod = |name| PodStep::new(name, Action::Delete);
    if !instance.pods.is_empty() {
        step.pods = instance.pods.iter().map(|it| pod(Some(it.name.clone()))).collect();
    } else if instance.expected_pods > 1 {
        step.pods = vec![pod(None); instance.expected_pods];
    }
    Step { was_ready: instance.serves(), before: set.resources.requests().share(view.instances.len()).into(), ..step }
}

/// The claims of the templates, and any other that the set or a member owns.
fn volumes(live: &Object, view: &SetView, deletion: &Deletion, cx: Context) -> Vec<Volume> {
    let spec = cx.snapshot.find(&view.set).map_or_else(|| spec_of_part(live, view), |set| &set.value()["spec"]);
    let goes = match text(&spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"]) {
        "Delete" => true,
        "Retain" => false,
        _ => *deletion == Deletion::TakesClaims,
    };
    let name = |template: &Value| template["metadata"]["name"].as_str().unwrap_or(text(&template["name"])).to_owned();
    let templates: Vec<_> = items(&spec["volumeClaimTemplates"]).iter().map(name).collect();
    let of_instance =
        |it: &InstanceView| templates.iter().map(|name| format!("{name}-{}", it.name)).collect::<Vec<_>>();
    let mut claims: BTreeMap<_, _> = view.instances.iter().flat_map(of_instance).map(|name| (name, goes)).collect();
    let own: HashSet<_> =
        view.instances.iter().map(|it| it.uid.as_str()).chain(view.set.uid.as_deref()).chain([live.uid()]).collect();
    for claim in cx.snapshot.list(&CLAIM, live.namespace()) {
        if claim.meta().owner_references.iter().any(|owner| own.contains(owner.uid.as_str())) {
            *claims.entry(claim.name().to_owned()).or_insert(goes) |= *deletion == Deletion::KeepsClaims;
        }
    }
    claims
        .into_iter()
        .map(|(name, goes)| Volume::new(name, if goes { Fate::Deleted } else { Fate::Retained }))
        .collect()
}

/// Where an owner's manifest describes a set that the snapshot lacks.
fn spec_of_part<'a>(owner: &'a Object, view: &SetView) -> &'a Value {
    let (spec, role) = (&owner.value()["spec"], view.role.as_deref().unwrap_or_default());
    let listed = spec.as_object().into_iter().flat_map(|fields| fields.values()).find_map(|list| named(list, role));
    let part = listed.or(spec.get(role)).unwrap_or(spec);
    Some(&part["template"]).filter(|template| template.get("volumeClaimTemplates").is_some()).unwrap_or(part)
}
