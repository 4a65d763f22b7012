//! The Instances between a set and its pods.

use serde_json::{Map, Value, json};

use super::service::service_name;
use super::{RETENTION, TEMPLATE_LABEL, instance};
use crate::model::value::{entry, remove, set, text};
use crate::model::{Object, POD, Result, diff};
use crate::sim::Context;
use crate::systems::adoption::adopter::{Place, PodPlace};
use crate::systems::adoption::blueprint::{Blueprint, is_held, lifted};
use crate::systems::adoption::flow::{Flow, edited, labels_in, own, set_labels};
use crate::systems::adoption::pods;
use crate::systems::adoption::steps::Adoption;
use crate::systems::kubeblocks::api::{INSTANCE, annotation};
use crate::systems::kubeblocks::spec::{SetSpec, effective};

/// What a set hands down to an Instance as it is.
const HANDED_DOWN: [&str; 8] = [
    "selector",
    "minReadySeconds",
    "roles",
    "volumeClaimTemplates",
    "lifecycleActions",
    "configs",
    "podUpdatePolicy",
    "podUpgradePolicy",
];

pub fn without_identity(mut template: Value) -> Value {
    remove(&mut template, &["spec", "hostname"]);
    remove(&mut template, &["spec", "subdomain"]);
    template
}

pub fn describe_instances(manifest: &mut Value, instances: &[Object]) -> Result<()> {
    let shared = |instance: &Object| {
        let spec = &instance.value()["spec"];
        let mut fields: Map<_, _> = HANDED_DOWN.iter().map(|key| ((*key).to_owned(), spec[key].clone())).collect();
        fields.insert("template".to_owned(), without_identity(spec["template"].clone()));
        Value::Object(fields)
    };
    let Some((first, others)) = instances.split_first() else { return Ok(()) };
    let spec = shared(first);
    for other in others {
        let differences = diff::changes("spec", &spec, &shared(other));
        if !differences.is_empty() {
            return Err(pods::no_one_spec(first, other, &differences));
        }
    }
    for (key, value) in spec.as_object().into_iter().flatten() {
        match value {
            Value::Null => drop(remove(manifest, &["spec", key])),
            _ => set(manifest, &["spec", key], value.clone()),
        }
    }
    set(manifest, &["spec", "enableInstanceAPI"], json!(true));
    Ok(())
}

pub fn take_instance(place: &Place, pod: &PodPlace, adoption: &Adoption, set: &Object, cx: Context) -> Flow {
    if let Some(instance) = adoption.member(&INSTANCE, &place.name, cx.snapshot) {
        adoption.enrol(instance, &place.labels, Some(set))?;
    }
    let live = cx.snapshot.get(&INSTANCE, set.namespace(), &place.name);
    let is_done = |pod: &Object| live.is_some_and(|live| pod.is_controlled_by(live) && !is_held(live));
    if adoption.member(&POD, &place.name, cx.snapshot).is_none_or(is_done) {
        live.iter()
            .filter(|live| is_held(live))
            .try_for_each(|live| Blueprint::unchanged(live)?.finish(cx.snapshot).map(drop))?;
        return adoption.enrol_claims(pod, live, cx.snapshot);
    }
    let blueprint = instance_for(place, adoption, set, cx)?;
    instance::take(&blueprint, adoption, cx)?;
    blueprint.finish(cx.snapshot).map(drop)
}

/// An Instance that describes the pod as it is. The set then brings it up to date within its budget.
pub fn instance_for(place: &Place, adoption: &Adoption, set: &Object, cx: Context) -> Result<Blueprint> {
    let before = adoption.before.get(&INSTANCE, set.namespace(), &place.name);
    let unchanged = before.map(Blueprint::unchanged).transpose()?;
    let base = before.map_or_else(|| new_instance(place, &adoption.blueprint.desired, set), lifted)?;
    let Some(pod) = adoption.planned(&POD, &place.name) else {
        return Ok(Blueprint { before: before.cloned(), desired: base });
    };
    let found = adoption.template_of(pod);
    let wanted = instance::place(&base)?;
    let differences = pods::differences(&found, &wanted.template);
    if let Some(unchanged) =
        unchanged.filter(|unchanged| differences.is_empty() || instance::is_current(pod, unchanged))
    {
        return Ok(unchanged);
    }
    let is_drifted = !super::in_revision(differences, set, cx)?.is_empty();
    let desired = edited(&base, |instance| {
        let mut template = instance["spec"]["template"].take();
        if is_drifted {
            // A claim template that the pod does not have comes with the set's spec.
            let is_mounted = |claim: &Value| pods::claim_name(pod, text(&claim["metadata"]["name"])).is_some();
            pods::retain(entry(instance, &["spec"]), "volumeClaimTemplates", is_mounted);
            let identity = ["hostname", "subdomain"].map(|key| (key, template["spec"][key].clone()));
            template = found.clone();
            identity.into_iter().for_each(|(key, value)| self::set(&mut template, &["spec", key], value));
        }
        pods::bend_to(&mut template, pod);
        self::set(instance, &["spec", "template"], template);
        remove(instance, &["metadata", "annotations", annotation::INSTANCE_REVISION]);
    })?;
    Ok(Blueprint { before: before.cloned(), desired })
}

/// What the set would create, without the settings under which an Instance might touch its pod.
fn new_instance(place: &Place, desired: &Object, set: &Object) -> Result<Object> {
    let template_name = place.labels.get(TEMPLATE_LABEL).map_or("", String::as_str);
    let member = effective(&SetSpec::read(desired)?, template_name);
    let metadata = json!({"name": place.name, "namespace": set.namespace()});
    let mut instance = json!({"apiVersion": INSTANCE.api_version("v1"), "kind": INSTANCE.name, "metadata": metadata});
    set_labels(&mut instance, &labels_in(&member.template["metadata"]["labels"]));
    set_labels(&mut instance, &place.labels);
    own(&mut instance, set);
    let from_set =
        ["selector", "minReadySeconds", "roles", RETENTION].map(|key| (key, desired.value()["spec"][key].clone()));
    let own_fields = [
        ("template", member.template),
        ("volumeClaimTemplates", json!(member.volume_claim_templates)),
        ("instanceSetName", json!(set.name())),
        ("instanceTemplateName", json!(Some(template_name).filter(|name| !name.is_empty()))),
    ];
    for (key, value) in from_set.into_iter().chain(own_fields).filter(|(_, value)| !value.is_null()) {
        self::set(&mut instance, &["spec", key], value);
    }
    self::set(&mut instance, &["spec", "template", "spec", "hostname"], json!(place.name));
    self::set(&mut instance, &["spec", "template", "spec", "subdomain"], json!(service_name(set.name())));
    Object::from_value(&instance)
}
