//! KubeBlocks, where labels make a member and a member that is not wanted is deleted.

mod instance;
mod instance_mode;
mod service;
mod set;

use serde_json::{Value, json};

use crate::model::value::{items, remove, set, set_default, text};
use crate::model::{CLAIM, FieldChange, Object, Problem, Quantity, Result, Snapshot};
use crate::sim::Context;
use crate::systems::adoption::adopter::{Adopter, ClaimPlace, Offer, PodPlace};
use crate::systems::adoption::flow::{Labels, labels};
use crate::systems::adoption::{pods, source};
use crate::systems::kubeblocks::api::label;
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::rules::Field;
use crate::systems::kubeblocks::spec::{MemberSpec, claim_name};

pub use instance::is_name_clash;

pub const ADOPTERS: [&dyn Adopter; 2] = [&set::Sets, &instance::Instances];

const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";
const TEMPLATE_LABEL: &str = "apps.kubeblocks.io/instance-template";
const CLAIM_TEMPLATE_LABEL: &str = "apps.kubeblocks.io/vct-name";
/// The revision of a pod that differs from its template. With none at all it could pass for current.
const DRIFTED: &str = "drifted";

/// `keys` make a member of whatever holds the pod; `template` names the set's instance template.
fn pod_place(name: &str, spec: &MemberSpec, set: &str, template: &str, keys: Labels) -> PodPlace {
    let mut common = keys;
    common.extend(labels([(label::POD_NAME, name)]));
    let mut place = PodPlace {
        name: name.to_owned(),
        template: spec.template.clone(),
        labels: common.clone(),
        ..PodPlace::default()
    };
    place.labels.extend(labels([(TEMPLATE_LABEL, template)]));
    for claim in &spec.volume_claim_templates {
        let (volume, name) = (text(&claim["metadata"]["name"]), claim_name(claim, set, name));
        pods::put_volume(&mut place.template, json!({"name": volume, "persistentVolumeClaim": {"claimName": name}}));
        let mut own = common.clone();
        own.extend(labels([(CLAIM_TEMPLATE_LABEL, volume)]));
        place.claims.push(ClaimPlace { name, volume: volume.to_owned(), labels: own });
    }
    place
}

/// Keeps the differences that the pod's revision covers.
fn in_revision(mut differences: Vec<FieldChange>, adopter: &Object, cx: Context) -> Result<Vec<FieldChange>> {
    let release = Release::detect(adopter, None, cx)?;
    differences.retain(|change| Field::of_change(change, &release).is_in_revision());
    Ok(differences)
}

/// Writes the template, the claim templates and a selector that describe the offered pods.
fn describe_pods(manifest: &mut Value, offer: &Offer, snapshot: &Snapshot) -> Result<()> {
    let claims = match &offer.source {
        Some(source) => items(&source.value()["spec"]["volumeClaimTemplates"]).iter().map(without_status).collect(),
        None => claim_templates(&offer.pods, snapshot),
    };
    let names: Vec<_> = claims.iter().map(|claim| text(&claim["metadata"]["name"])).collect();
    let mut template = pods::common_template(&offer.pods.iter().collect::<Vec<_>>(), &names, offer)?;
    remove(&mut template, &["metadata", "labels", label::MANAGED_BY]);
    let mut selector = offer.selector(&template);
    selector.remove(label::MANAGED_BY);
    set_default(manifest, &["spec", "selector"], json!({"matchLabels": selector}));
    set(manifest, &["spec", "template"], template);
    remove(manifest, &["spec", "volumeClaimTemplates"]);
    if !claims.is_empty() {
        set(manifest, &["spec", "volumeClaimTemplates"], Value::Array(claims));
    }
    Ok(())
}

fn without_status(claim: &Value) -> Value {
    json!({"metadata": claim["metadata"], "spec": claim["spec"]})
}

/// A template for each volume whose claim is named after its pod, from the smallest claim so that none grows.
fn claim_templates(pods: &[Object], snapshot: &Snapshot) -> Vec<Value> {
    let volumes = pods.first().map(|pod| items(&pod.value()["spec"]["volumes"])).unwrap_or_default();
    let template = |volume: &Value| {
        let volume = text(&volume["name"]);
        let own_claim = |pod: &Object| {
            let name = pods::claim_name(pod, volume).filter(|name| *name == format!("{volume}-{}", pod.name()))?;
            snapshot.get(&CLAIM, pod.namespace(), name).map(|claim| &claim.value()["spec"])
        };
        let smallest = pods
            .iter()
            .filter_map(own_claim)
            .min_by_key(|spec| Quantity::from_value(&spec["resources"]["requests"]["storage"]))?;
        let kept = ["accessModes", "resources", "storageClassName", "volumeMode"]
            .into_iter()
            .filter(|key| !smallest[key].is_null());
        let spec: serde_json::Map<_, _> = kept.map(|key| (key.to_owned(), smallest[key].clone())).collect();
        Some(json!({"metadata": {"name": volume}, "spec": spec}))
    };
    volumes.iter().filter_map(template).collect()
}

/// KubeBlocks deletes volumes unless it is told otherwise.
fn retain_by_default(manifest: &mut Value) {
    for (event, policy) in source::retain_all().as_object().into_iter().flatten() {
        set_default(manifest, &["spec", RETENTION, event], policy.clone());
    }
}

fn check_template(adopter: &Object) -> Result<()> {
    let manager = adopter.value()["spec"]["template"]["metadata"]["labels"][label::MANAGED_BY].as_str();
    if manager.is_some_and(|manager| manager != "kubeblocks") {
        return Err(Problem::refused(format!(
            "the template of {adopter} sets {}, by which KubeBlocks knows its members",
            label::MANAGED_BY
        ))
        .with_hint("remove that label from the template and the selector"));
    }
    Ok(())
}

fn membership_labels(member: &Object) -> Vec<&'static str> {
    let manager = (member.label(label::MANAGED_BY) == Some("kubeblocks")).then_some(label::MANAGED_BY);
    [label::SET_KIND, label::SET, label::INSTANCE].into_iter().chain(manager).collect()
}
