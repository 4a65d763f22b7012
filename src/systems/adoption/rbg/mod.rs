//! RBG, where an owner reference makes a member and its revision label is believed.
//!
//! A pod with an unknown revision is replaced at once, or crashes the controller's pass. So pods are
//! only taken under a template that describes them, and the desired one follows as an ordinary update.

mod instance;
mod orphans;
mod set;

use serde_json::{Value, json};

use crate::model::value::{items, named_mut, set, text};
use crate::model::{CONTROLLER_REVISION, FieldChange, Object, POD, Problem, Result, Snapshot, hint, name_some};
use crate::pod::AsPod;
use crate::systems::adoption::adopter::{Adopter, PodPlace};
use crate::systems::adoption::flow::{Flow, labels, observed};
use crate::systems::adoption::steps::Adoption;
use crate::systems::adoption::{REVISION_LABEL, pods};
use crate::systems::rbg::api::{Api, V1ALPHA1, V1ALPHA2};
use crate::systems::rbg::set_spec::short_hash;
use crate::systems::rbg::template::{Naming, Template};

pub const ADOPTERS: [&dyn Adopter; 4] =
    [&set::Sets(&V1ALPHA2), &set::Sets(&V1ALPHA1), &instance::Instances(&V1ALPHA2), &instance::Instances(&V1ALPHA1)];

/// The labels with a pod's component and its number in that.
fn component_labels(api: &Api) -> [&'static str; 2] {
    match api.is_v1alpha1() {
        true => ["instance.workloads.x-k8s.io/component-name", "instance.workloads.x-k8s.io/component-id"],
        false => ["rbg.workloads.x-k8s.io/component-name", "rbg.workloads.x-k8s.io/component-id"],
    }
}

/// The pods of the instance `name`, whose `spec` is held by a set or by the instance itself.
fn pod_places(name: &str, spec: &Value, holder: &Object) -> Result<Vec<PodPlace>> {
    let (api, template) = (Api::of(holder), Template::read(spec, holder, "spec")?);
    let [component_label, id_label] = component_labels(api);
    let ids = template.components.iter().flat_map(|component| 0..component.size);
    let places = template.pods(name, Naming::of(holder)).zip(ids).map(|((pod, component), id)| PodPlace {
        name: pod,
        template: component.pod.clone(),
        subdomain: text(&component.others["serviceName"]).to_owned(),
        labels: labels([(api.instance_label, name), (component_label, &component.name), (id_label, &id.to_string())]),
        claims: Vec::new(),
    });
    Ok(places.collect())
}

/// Only a container's image and the metadata change in place.
fn immutable(mut differences: Vec<FieldChange>) -> Vec<FieldChange> {
    differences.retain(|change| change.path.is_within("spec") && !change.path.matches("spec.containers[*].image"));
    differences
}

/// Changes each component in `spec` to describe the pods that it is to take.
fn bend_components<'a>(
    spec: &mut Value,
    pods: impl Iterator<Item = (&'a Object, &'a PodPlace)>,
    api: &Api,
    adoption: &Adoption,
) {
    let mut bent = Vec::new();
    for (pod, place) in pods {
        let name = place.labels.get(component_labels(api)[0]).map_or("", String::as_str);
        let Some(component) = spec.get_mut("components").and_then(|components| named_mut(components, name)) else {
            continue;
        };
        let mut template = component["template"].clone();
        if !bent.contains(&name) {
            bent.push(name);
            if !immutable(pods::differences(&adoption.template_of(pod), &template)).is_empty() {
                template = pods::common_template(&[pod], &[], &adoption.offer).unwrap_or_default();
            }
            pods::bend_to(&mut template, pod);
            set(component, &["template"], template);
        }
    }
}

fn wanted_revision(instance: &Object) -> &str {
    short_hash(text(&instance.value()["status"]["updateRevision"]))
}

/// `spec` is that of the pod's instance while the pod is taken; `instance` is that object, if it exists.
fn check_pod(
    pod: &Object,
    place: &PodPlace,
    spec: &Value,
    instance: Option<&Object>,
    adoption: &Adoption,
) -> Result<()> {
    if instance.is_some_and(|instance| pod.is_controlled_by(instance)) {
        return Ok(());
    }
    let (adopter, state) = (&adoption.blueprint.desired, pod.pod()?);
    let restarts_all = [&spec["restartPolicy"], &spec["restartPolicyConfig"]]
        .iter()
        .any(|policy| policy.to_string().contains("Recreate"));
    if matches!(state.phase.as_str(), "Failed" | "Succeeded") || (restarts_all && state.restarts > 0) {
        return Err(Problem::refused(format!(
            "{pod} has ended or restarted, for which {adopter} would replace it and perhaps its siblings"
        ))
        .with_hint("delete that pod first"));
    }
    let is_current = instance.is_some_and(|instance| pod.label(REVISION_LABEL) == Some(wanted_revision(instance)));
    let differences =
        if is_current { Vec::new() } else { pods::differences(&adoption.template_of(pod), &place.template) };
    if differences.is_empty() {
        return Ok(());
    }
    let paths = name_some(differences.iter().map(|change| &change.path));
    Err(Problem::refused(format!("{pod} differs in {paths} from what {adopter} runs; RBG would replace it at once, outside any budget, or fail on its revision"))
        .with_hint(format!("make the template agree with the pod, or have it replaced: {}", hint::kubectl("delete", pod.namespace()).arg(pod))))
}

fn take_pods(instance: &Object, places: &[PodPlace], adoption: &Adoption, snapshot: &Snapshot) -> Flow {
    for place in places {
        let Some(pod) = adoption.member(&POD, &place.name, snapshot).filter(|pod| !pod.is_controlled_by(instance))
        else {
            continue;
        };
        observed(instance, |instance| set(instance, &["status", "updateRevision"], json!("rehearsed")))?;
        take_revision(
            text(&instance.value()["status"]["updateRevision"]),
            instance,
            &Default::default(),
            adoption,
            snapshot,
        )?;
        adoption.enrol_pod(pod, &place.labels, wanted_revision(instance), Some(instance))?;
    }
    Ok(())
}

/// A controller reuses an orphaned revision without owning it, and then cannot update from it in place.
fn take_revision(
    name: &str,
    owner: &Object,
    labels: &super::flow::Labels,
    adoption: &Adoption,
    snapshot: &Snapshot,
) -> Flow {
    let orphan =
        snapshot.get(&CONTROLLER_REVISION, owner.namespace(), name).filter(|revision| revision.controller().is_none());
    orphan.map_or(Ok(()), |revision| adoption.enrol(revision, labels, Some(owner)))
}

/// RBG has no claim templates, so a pod that it makes would come without its own volumes.
fn check_volumes(adoption: &Adoption) -> Result<()> {
    adoption.offer.source.iter().try_for_each(refuse_claims)
}

fn refuse_claims(source: &Object) -> Result<()> {
    if items(&source.value()["spec"]["volumeClaimTemplates"]).is_empty() {
        return Ok(());
    }
    Err(Problem::refused(format!(
        "{source} has claim templates, which RBG lacks: a pod that it makes again would lose its volumes"
    ))
    .with_hint("adopt the pods into a KubeBlocks InstanceSet instead"))
}
