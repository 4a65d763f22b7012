//! The server's word on a new pod, by a dry run.

use serde_json::{Map, Value, json};

use super::admission::{Fault, mentions};
use super::lanes::Lane;
use super::shape::Shape;
use super::sources::Trial;
use super::{Case, Findings};
use crate::model::value::{self, items, named, text};
use crate::model::{MAX_REPLICAS, Object, PodTemplate, Reason};

/// Refusals that say nothing of the pod that a controller makes later. Quota is judged last, so all else has passed,
/// and the old pod still holds its share. The others are about objects that are yet to be made, or judged apart.
const PASSING: [&str; 6] = [
    "exceeded quota",
    "status unknown for quota",
    "error looking up service account",
    "no PriorityClass with name",
    "RuntimeClass \"",
    "namespaces \"",
];

pub fn refusal(shape: &Shape, lane: &Lane, authored: &Value, case: &Case, found: &mut Findings) -> Option<Fault> {
    let words = match case.sources.trial(|| new_pod(shape, lane, authored, case))? {
        Trial::Refused(words) if !PASSING.iter().any(|passing| words.contains(passing)) => words,
        Trial::NotMade(why) => {
            found.unchecked.insert(format!("admission of new pods ({why})"));
            return None;
        }
        _ => return None,
    };
    let fault = |code| Fault::new(code, format!("is refused in a dry run: {words}"));
    if words.contains("violates PodSecurity") {
        return Some(fault(Reason::PodRefused));
    }
    // A pod that was read has been through the webhooks already, and may not pass them twice.
    shape.template.as_ref()?;
    // A policy may treat people unlike controllers. Then it refuses a copy of a running pod too, and in the same words.
    let control = shape.sibling.as_ref().and_then(|pod| {
        let running = pod.to_value();
        case.sources.trial(|| assemble(&running["metadata"], running["spec"].clone(), shape, lane, case))
    });
    let doubt = (control == Some(&Trial::Refused(words.clone())))
        .then(|| "that holds for this user alone, who could not make today's pods either".to_owned());
    Some(fault(Reason::PodRefused).unless(doubt))
}

fn new_pod(shape: &Shape, lane: &Lane, authored: &Value, case: &Case) -> Option<Object> {
    let Some(template) = &shape.template else {
        return assemble(&shape.sibling.as_ref()?.to_value()["metadata"], shape.spec.clone(), shape, lane, case);
    };
    let mut spec = template.value["spec"].clone();
    let mut volumes = items(&spec["volumes"]).to_vec();
    volumes.retain(|volume| !shape.has_claim_template(text(&volume["name"])));
    let claim = |name: &String| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    volumes.extend(template.claims.iter().map(|it| claim(&it.name)));
    let mut volumes = Value::from(volumes);
    for name in shape.containers().flat_map(|it| items(&it["volumeMounts"])).map(|mount| text(&mount["name"])) {
        if named(&volumes, name).is_none() && !mentions(authored, "volumeMounts", name) {
            volumes.as_array_mut()?.push(json!({"name": name, "emptyDir": {}}));
        }
    }
    value::set(&mut spec, &["volumes"], volumes);
    let mut annotations = of_controller(shape, template);
    annotations.extend(template.value["metadata"]["annotations"].as_object().cloned().unwrap_or_default());
    assemble(&json!({"labels": shape.labels, "annotations": annotations}), spec, shape, lane, case)
}

/// A controller's labels call its own webhook, which needs the annotations under the same prefix.
fn of_controller(shape: &Shape, template: &PodTemplate) -> Map<String, Value> {
    let prefix = |key: &str| key.split_once('/').map(|(prefix, _)| prefix.to_owned());
    let added = shape.labels.keys().filter(|key| template.value["metadata"]["labels"].get(key).is_none());
    let prefixes: Vec<_> = added.filter_map(|key| prefix(key)).collect();
    let annotations = shape.sibling.iter().flat_map(|pod| &pod.meta().annotations);
    let own = annotations.filter(|(key, _)| prefix(key).is_some_and(|it| prefixes.contains(&it)));
    own.map(|(key, value)| (key.clone(), json!(value))).collect()
}

/// It has an owner, since policies often refuse a pod without one.
fn assemble(metadata: &Value, mut spec: Value, shape: &Shape, lane: &Lane, case: &Case) -> Option<Object> {
    let target = &case.plans[lane.plan].target;
    let [api_version, kind, name, uid] = match shape.sibling.as_ref().and_then(Object::controller) {
        Some(owner) => [&owner.api_version, &owner.kind, &owner.name, &owner.uid],
        None => [&target.api_version, &target.kind, &target.name, target.uid.as_ref().unwrap_or(&target.name)],
    };
    if metadata.get("uid").is_some() {
        for added in ["nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers"] {
            value::remove(&mut spec, &[added]);
        }
    }
    // A webhook may read the ordinal from the name, which must be free all the same.
    let stem = shape.sibling.as_ref().and_then(|pod| pod.name().rsplit_once('-'));
    let stem = stem.filter(|(_, ordinal)| ordinal.parse::<usize>().is_ok());
    let metadata = json!({
        "name": stem.map(|(stem, _)| format!("{stem}-{MAX_REPLICAS}")),
        "generateName": format!("{}-", case.set(lane).name),
        "namespace": shape.namespace,
        "labels": metadata["labels"],
        "annotations": metadata["annotations"],
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}],
    });
    Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).ok()
}
