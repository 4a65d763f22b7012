//! A KubeBlocks Instance and its one pod.
//!
//! An Instance has no pause, and writes no status while a stranger holds its pod's name. So it is
//! held on `OnDelete`, the pod is labelled, and only then does it tell which revision it wants.

use serde_json::{Value, json};

use super::{DRIFTED, RETENTION};
use crate::model::value::{set, text};
use crate::model::{CLAIM, FieldChange, Kind, Object, POD, Problem, Result, Snapshot, Write};
use crate::pod::AsPod;
use crate::sim::Context;
use crate::systems::adoption::adopter::{Adopter, Offer, Place, PodPlace};
use crate::systems::adoption::blueprint::{Blueprint, is_held};
use crate::systems::adoption::flow::{Flow, dissolve, drop_from_list, ensure, labels, observed, wait, wait_for};
use crate::systems::adoption::journal::Journal;
use crate::systems::adoption::release::strip;
use crate::systems::adoption::steps::Adoption;
use crate::systems::adoption::{EVENT, REVISION_LABEL, pods, source};
use crate::systems::kubeblocks::api::{INSTANCE, instance_keys, is_instance_member};
use crate::systems::kubeblocks::spec::read_spec;

const FINALIZER: &str = "instance.workloads.kubeblocks.io/finalizer";

pub struct Instances;

impl Adopter for Instances {
    fn kind(&self) -> &'static Kind {
        &INSTANCE
    }

    fn instance_kind(&self) -> Option<&'static Kind> {
        None
    }

    fn is_named_for(&self, adopter: &str, object: &Object) -> bool {
        object.name() == adopter
    }

    fn counted(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object> {
        members(&POD, adopter, snapshot).filter(|pod| !pod.is_terminating()).cloned().collect()
    }

    fn describe(&self, manifest: &mut Value, offer: &Offer, snapshot: &Snapshot) -> Result<()> {
        super::describe_pods(manifest, offer, snapshot)?;
        for pod in &offer.pods {
            for key in ["hostname", "subdomain"].into_iter().filter(|key| !pod.value()["spec"][key].is_null()) {
                set(manifest, &["spec", "template", "spec", key], pod.value()["spec"][key].clone());
            }
        }
        Ok(())
    }

    fn complete(&self, manifest: &mut Value, _: &Snapshot) {
        super::retain_by_default(manifest);
    }

    fn places(&self, adopter: &Object, _: &Offer, _: Context) -> Result<Vec<Place>> {
        Ok(vec![Place { name: adopter.name().to_owned(), pods: vec![place(adopter)?], ..Place::default() }])
    }

    fn drift(&self, pod: &Object, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>> {
        drift(pod, &adoption.blueprint, adoption, cx)
    }

    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()> {
        super::check_template(&adoption.blueprint.desired)?;
        check(&adoption.blueprint, adoption, cx.snapshot)
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        take(&adoption.blueprint, adoption, cx)
    }

    fn is_rehearsed_in_full(&self) -> bool {
        true
    }

    fn held_by(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object> {
        [POD, CLAIM].iter().flat_map(|kind| members(kind, adopter, snapshot)).cloned().collect()
    }

    fn membership_labels(&self, member: &Object) -> Vec<&'static str> {
        super::membership_labels(member)
    }

    /// Its finalizer deletes the pod that the controller's cache shows, so that must have caught up.
    /// With the status frozen, the one sign of it is the failure to create a pod of that name.
    fn let_go(&self, instance: &Object, journal: &Journal, snapshot: &Snapshot) -> Flow {
        if !instance.is_terminating() {
            ensure(instance, |instance| set(instance, &["spec", RETENTION], source::retain_all()))?;
            members(&POD, instance, snapshot).try_for_each(|pod| strip(pod, instance.uid(), self, journal))?;
            let is_proof = |event: &Object| {
                event.value()["involvedObject"]["uid"] == instance.uid()
                    && is_name_clash(event)
                    && !journal.old_events.contains(&event.meta().resource_version)
            };
            let has_pod = snapshot.get(&POD, instance.namespace(), instance.name()).is_some();
            if has_pod && !snapshot.list(&EVENT, instance.namespace()).any(is_proof) {
                let metadata = json!({"name": instance.uid(), "namespace": instance.namespace()});
                let event = json!({"apiVersion": "v1", "kind": EVENT.name, "metadata": metadata, "involvedObject": {"uid": instance.uid()}, "message": "already exists"});
                let message =
                    format!("waiting for the controller of {instance} to report that its pod is no longer its own");
                return wait(message, Write::Create(Object::from_value(&event)?));
            }
        }
        dissolve(instance)
    }
}

pub fn is_name_clash(event: &Object) -> bool {
    text(&event.value()["message"]).ends_with("already exists")
}

fn members<'a>(
    kind: &Kind,
    instance: &'a Object,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Object> + use<'a> {
    snapshot.list(kind, instance.namespace()).filter(|object| is_instance_member(object, instance.name()))
}

pub(super) fn place(instance: &Object) -> Result<PodPlace> {
    let (name, spec) = (instance.name(), &instance.value()["spec"]);
    let (set, template) = (text(&spec["instanceSetName"]), text(&spec["instanceTemplateName"]));
    let place = super::pod_place(name, &read_spec(instance)?, set, template, labels(instance_keys(name)));
    Ok(PodPlace { subdomain: text(&spec["template"]["spec"]["subdomain"]).to_owned(), ..place })
}

fn wanted_revision(instance: &Object) -> Option<&str> {
    instance.value()["status"]["updateRevision"].as_str().filter(|_| instance.is_observed())
}

/// Whether the pod has the revision that the Instance, which stays as it is, has asked for.
pub(super) fn is_current(pod: &Object, blueprint: &Blueprint) -> bool {
    let wanted = blueprint.before.as_ref().filter(|_| !blueprint.changes_spec()).and_then(wanted_revision);
    wanted.is_some() && wanted == pod.label(REVISION_LABEL)
}

fn drift(pod: &Object, blueprint: &Blueprint, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>> {
    if is_current(pod, blueprint) {
        return Ok(Vec::new());
    }
    let differences = pods::differences(&adoption.template_of(pod), &place(&blueprint.desired)?.template);
    super::in_revision(differences, &blueprint.desired, cx)
}

pub(super) fn check(blueprint: &Blueprint, adoption: &Adoption, snapshot: &Snapshot) -> Result<()> {
    let (instance, place) = (&blueprint.desired, place(&blueprint.desired)?);
    if let Some(claim) =
        members(&CLAIM, instance, snapshot).find(|claim| place.claims.iter().all(|wanted| wanted.name != claim.name()))
    {
        return Err(Problem::refused(format!(
            "{instance} would delete {claim}, which has its labels and matches none of its claim templates"
        ))
        .with_hint("add a claim template for it, or take the label apps.kubeblocks.io/instance-name off the claim"));
    }
    let Some(pod) = adoption.planned(&POD, &place.name).filter(|pod| !is_current(pod, blueprint)) else {
        return Ok(());
    };
    if pod.pod()?.phase == "Pending" {
        return Err(Problem::refused(format!(
            "{pod} is Pending, and an Instance deletes such a pod before it can be given a revision"
        ))
        .with_hint("wait until it runs, or delete it"));
    }
    let claims = place.claims.iter().filter_map(|claim| adoption.planned(&CLAIM, &claim.name));
    for member in claims.chain([pod]) {
        if let Some(owner) = member.meta().owner_references.iter().find(|owner| !owner.controller) {
            return Err(Problem::refused(format!("{member} also belongs to {owner}, which hides it from {instance}"))
                .with_hint("remove that owner reference first"));
        }
    }
    Ok(())
}

/// Gives the pod and its claims to the Instance, which is created if need be.
pub(super) fn take(blueprint: &Blueprint, adoption: &Adoption, cx: Context) -> Flow {
    let (snapshot, place) = (cx.snapshot, place(&blueprint.desired)?);
    let live = blueprint.live(snapshot);
    let Some(pod) = adoption.member(&POD, &place.name, snapshot) else {
        return adoption.enrol_claims(&place, live, snapshot);
    };
    if !live.is_some_and(|live| pod.is_controlled_by(live)) {
        let has_told = |live: &&Object| wanted_revision(live).is_some() && !is_held(live) && !blueprint.changes_spec();
        let live = match live.filter(has_told) {
            Some(live) => live,
            None => show_pod(blueprint, &place, pod, adoption, snapshot)?,
        };
        let planned = adoption.planned(&POD, &place.name).unwrap_or(pod);
        let revision = wanted_revision(live)
            .filter(|_| drift(planned, blueprint, adoption, cx).is_ok_and(|drift| drift.is_empty()));
        adoption.enrol_claims(&place, Some(live), snapshot)?;
        return adoption.enrol_pod(pod, &place.labels, revision.unwrap_or(DRIFTED), Some(live));
    }
    adoption.enrol_claims(&place, live, snapshot)?;
    // Its cache must show the revision before it may update. Releases that do not report it have no such field.
    let revision = pod.label(REVISION_LABEL).unwrap_or_default();
    match live.filter(|live| is_held(live) && live.value()["status"]["currentRevision"] != revision) {
        Some(live) => wait_for(live, "see its pod", |live| set(live, &["status", "currentRevision"], json!(revision))),
        None => Ok(()),
    }
}

/// Lets the Instance see the pod without touching it, and waits for its status.
fn show_pod<'a>(
    blueprint: &Blueprint,
    place: &PodPlace,
    pod: &Object,
    adoption: &Adoption,
    snapshot: &'a Snapshot,
) -> Flow<&'a Object> {
    let on_delete = json!({"instanceUpdateStrategyType": "OnDelete"});
    if blueprint.live(snapshot).is_some() {
        // The controller puts its finalizer back, which shows that it has seen the hold.
        let live = blueprint
            .hold_with(&on_delete, snapshot, |live| drop_from_list(live, "finalizers", |each| each == FINALIZER))?;
        if !live.is_observed()
            && !is_instance_member(pod, live.name())
            && !live.meta().finalizers.iter().any(|each| each == FINALIZER)
        {
            return wait_for(live, "take up its spec", |live| {
                set(live, &["metadata", "finalizers"], json!([FINALIZER]))
            });
        }
    }
    adoption.enrol_claims(place, None, snapshot)?;
    if !is_instance_member(pod, &place.name) {
        adoption.enrol_pod(pod, &place.labels, DRIFTED, None)?;
    }
    let live = blueprint.hold(&on_delete, snapshot)?;
    observed(live, |live| set(live, &["status", "updateRevision"], json!("rehearsed")))?;
    Ok(live)
}
