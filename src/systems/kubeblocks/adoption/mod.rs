//! Adoption in KubeBlocks, where labels make a member and a member that is not wanted is deleted.

mod set;

use serde_json::{Value, json};

use crate::model::value::{entry, items, remove, set, set_default, text};
use crate::model::{
    CLAIM, EVENT, FieldChange, Kind, Object, POD, Problem, Quantity, REVISION_LABEL, Result, Snapshot, Write,
};
use crate::pod::AsPod;
use crate::procedures::adoption::steps::{
    Flow, Labels, Upsert, dissolve, ensure, is_held, labels, observed, retain, wait, wait_for,
};
use crate::procedures::adoption::{Adopter, Adoption, ClaimSlot, Offer, Parting, PodSlot, Slot, pods};
use crate::sim::Context;
use crate::systems::kubeblocks::api::{INSTANCE, instance_keys, is_instance_member, label};
use crate::systems::kubeblocks::operator::Operator;
use crate::systems::kubeblocks::rules::Field;
use crate::systems::kubeblocks::spec::{MemberSpec, claim_name, read_spec};
use crate::systems::statefulset::adoption::retain_all;

pub const ADOPTERS: [&dyn Adopter; 2] = [&set::Sets, &Instances];

const FINALIZER: &str = "instance.workloads.kubeblocks.io/finalizer";
const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";
const TEMPLATE_LABEL: &str = "apps.kubeblocks.io/instance-template";
const CLAIM_TEMPLATE_LABEL: &str = "apps.kubeblocks.io/vct-name";
/// The revision of a pod that differs from its template. With none at all it could pass for current.
const DRIFTED: &str = "drifted";

/// `keys` make a member of whatever holds the pod; `template` names the set's instance template.
fn pod_slot(name: &str, spec: &MemberSpec, set: &str, template: &str, keys: Labels) -> PodSlot {
    let mut common = keys;
    common.extend(labels([(label::POD_NAME, name)]));
    let mut slot = PodSlot { name: name.to_owned(), template: spec.template.clone(), ..PodSlot::default() };
    slot.labels.clone_from(&common);
    slot.labels.extend(labels([(TEMPLATE_LABEL, template)]));
    for claim in &spec.volume_claim_templates {
        let (volume, name) = (text(&claim["metadata"]["name"]), claim_name(claim, set, name));
        pods::put_volume(&mut slot.template, json!({"name": volume, "persistentVolumeClaim": {"claimName": name}}));
        let mut own = common.clone();
        own.extend(labels([(CLAIM_TEMPLATE_LABEL, volume)]));
        slot.claims.push(ClaimSlot { name, volume: volume.to_owned(), labels: own });
    }
    slot
}

/// Keeps the differences that the pod's revision covers.
fn in_revision(mut differences: Vec<FieldChange>, adopter: &Object, cx: Context) -> Result<Vec<FieldChange>> {
    let operator = Operator::detect(adopter, None, cx)?;
    differences.retain(|change| Field::of_change(change, &operator).is_in_revision());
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
        let size = |spec: &&Value| Quantity::from_value(&spec["resources"]["requests"]["storage"]);
        let mut spec = pods.iter().filter_map(own_claim).min_by_key(size)?.as_object().cloned().unwrap_or_default();
        let kept = ["accessModes", "resources", "storageClassName", "volumeMode"];
        spec.retain(|key, value| kept.contains(&key.as_str()) && !value.is_null());
        Some(json!({"metadata": {"name": volume}, "spec": spec}))
    };
    volumes.iter().filter_map(template).collect()
}

/// KubeBlocks deletes volumes unless it is told otherwise.
fn retain_by_default(manifest: &mut Value) {
    for (event, policy) in retain_all().as_object().into_iter().flatten() {
        set_default(manifest, &["spec", RETENTION, event], policy.clone());
    }
}

fn check_template(adopter: &Object) -> Result<()> {
    let key = label::MANAGED_BY;
    if adopter.value()["spec"]["template"]["metadata"]["labels"][key].as_str().is_some_and(|it| it != "kubeblocks") {
        let message = format!("the template of {adopter} sets {key}, by which KubeBlocks knows its members");
        return Err(Problem::refused(message).with_hint("remove that label from the template and the selector"));
    }
    Ok(())
}

fn membership_labels(member: &Object) -> Vec<&'static str> {
    let manager = (member.label(label::MANAGED_BY) == Some("kubeblocks")).then_some(label::MANAGED_BY);
    [label::SET_KIND, label::SET, label::INSTANCE].into_iter().chain(manager).collect()
}

/// An Instance has no pause, and writes no status while a stranger holds its pod's name. So it is
/// held on `OnDelete`, the pod is labelled, and only then does it tell which revision it wants.
struct Instances;

impl Adopter for Instances {
    fn kind(&self) -> &'static Kind {
        &INSTANCE
    }

    fn is_named_for(&self, adopter: &str, object: &Object) -> bool {
        object.name() == adopter
    }

    fn counted(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object> {
        members(&POD, adopter, snapshot).filter(|pod| !pod.is_terminating()).cloned().collect()
    }

    fn describe(&self, manifest: &mut Value, offer: &Offer, snapshot: &Snapshot) -> Result<()> {
        describe_pods(manifest, offer, snapshot)?;
        for pod in &offer.pods {
            for key in ["hostname", "subdomain"].into_iter().filter(|key| !pod.value()["spec"][key].is_null()) {
                set(manifest, &["spec", "template", "spec", key], pod.value()["spec"][key].clone());
            }
        }
        Ok(())
    }

    fn complete(&self, manifest: &mut Value, _: &Snapshot) {
        retain_by_default(manifest);
    }

    fn slots(&self, adopter: &Object, _: &Offer, _: Context) -> Result<Vec<Slot>> {
        Ok(vec![Slot { name: adopter.name().to_owned(), pods: vec![slot(adopter)?], ..Slot::default() }])
    }

    fn drift(&self, pod: &Object, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>> {
        drift(pod, &adoption.upsert, adoption, cx)
    }

    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()> {
        check_template(adoption.desired())?;
        check(&adoption.upsert, adoption, cx.snapshot)
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        take(&adoption.upsert, adoption, cx)
    }

    fn is_rehearsed_in_full(&self) -> bool {
        true
    }

    fn held_by(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object> {
        [POD, CLAIM].iter().flat_map(|kind| members(kind, adopter, snapshot)).cloned().collect()
    }

    fn membership_labels(&self, member: &Object) -> Vec<&'static str> {
        membership_labels(member)
    }

    /// Its finalizer deletes the pod that the controller's cache shows, so that must have caught up.
    /// With the status frozen, the one sign of it is the failure to create a pod of that name.
    fn let_go(&self, instance: &Object, look: &Parting) -> Flow {
        let snapshot = look.snapshot;
        if !instance.is_terminating() {
            ensure(instance, |instance| set(instance, &["spec", RETENTION], retain_all()))?;
            members(&POD, instance, snapshot).try_for_each(|pod| look.strip(pod, instance.uid(), self))?;
            let has_pod = snapshot.get(&POD, instance.namespace(), instance.name()).is_some();
            if has_pod && !look.has_clashed(instance) {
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

fn members<'a>(kind: &Kind, instance: &'a Object, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Object> {
    super::api::instance_members(kind, instance.namespace(), instance.name(), snapshot).into_iter()
}

fn slot(instance: &Object) -> Result<PodSlot> {
    let (name, spec) = (instance.name(), &instance.value()["spec"]);
    let (set, template) = (text(&spec["instanceSetName"]), text(&spec["instanceTemplateName"]));
    let slot = pod_slot(name, &read_spec(instance)?, set, template, labels(instance_keys(name)));
    Ok(PodSlot { subdomain: text(&spec["template"]["spec"]["subdomain"]).to_owned(), ..slot })
}

fn wanted_revision(instance: &Object) -> Option<&str> {
    instance.value()["status"]["updateRevision"].as_str().filter(|_| instance.is_observed())
}

/// Whether the pod has the revision that the Instance, which stays as it is, has asked for.
fn is_current(pod: &Object, upsert: &Upsert) -> bool {
    let wanted = upsert.before.as_ref().filter(|_| !upsert.changes_spec()).and_then(wanted_revision);
    wanted.is_some() && wanted == pod.label(REVISION_LABEL)
}

fn drift(pod: &Object, upsert: &Upsert, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>> {
    if is_current(pod, upsert) {
        return Ok(Vec::new());
    }
    let differences = pods::differences(&adoption.template_of(pod), &slot(&upsert.desired)?.template);
    in_revision(differences, &upsert.desired, cx)
}

fn check(upsert: &Upsert, adoption: &Adoption, snapshot: &Snapshot) -> Result<()> {
    let (instance, slot) = (&upsert.desired, slot(&upsert.desired)?);
    if let Some(claim) =
        members(&CLAIM, instance, snapshot).find(|claim| slot.claims.iter().all(|wanted| wanted.name != claim.name()))
    {
        let message =
            format!("{instance} would delete {claim}, which has its labels and matches none of its claim templates");
        let hint = "add a claim template for it, or take the label apps.kubeblocks.io/instance-name off the claim";
        return Err(Problem::refused(message).with_hint(hint));
    }
    let Some(pod) = adoption.planned(&POD, &slot.name).filter(|pod| !is_current(pod, upsert)) else {
        return Ok(());
    };
    if pod.pod()?.phase == "Pending" {
        let message = format!("{pod} is Pending, and an Instance deletes such a pod before it can be given a revision");
        return Err(Problem::refused(message).with_hint("wait until it runs, or delete it"));
    }
    let claims = slot.claims.iter().filter_map(|claim| adoption.planned(&CLAIM, &claim.name));
    for member in claims.chain([pod]) {
        if let Some(owner) = member.meta().owner_references.iter().find(|owner| !owner.controller) {
            return Err(Problem::refused(format!("{member} also belongs to {owner}, which hides it from {instance}"))
                .with_hint("remove that owner reference first"));
        }
    }
    Ok(())
}

/// Gives the pod and its claims to the Instance, which is created if need be.
fn take(upsert: &Upsert, adoption: &Adoption, cx: Context) -> Flow {
    let (snapshot, slot) = (cx.snapshot, slot(&upsert.desired)?);
    let live = upsert.live(snapshot);
    let Some(pod) = adoption.member(&POD, &slot.name, snapshot) else {
        return adoption.enrol_claims(&slot, live, snapshot);
    };
    if !live.is_some_and(|live| pod.is_controlled_by(live)) {
        let has_told = |live: &&Object| wanted_revision(live).is_some() && !is_held(live) && !upsert.changes_spec();
        let live = match live.filter(has_told) {
            Some(live) => live,
            None => show_pod(upsert, &slot, pod, adoption, snapshot)?,
        };
        let planned = adoption.planned(&POD, &slot.name).unwrap_or(pod);
        let revision =
            wanted_revision(live).filter(|_| drift(planned, upsert, adoption, cx).is_ok_and(|drift| drift.is_empty()));
        adoption.enrol_claims(&slot, Some(live), snapshot)?;
        return adoption.enrol_pod(pod, &slot.labels, revision.unwrap_or(DRIFTED), Some(live));
    }
    adoption.enrol_claims(&slot, live, snapshot)?;
    // Its cache must show the revision before it may update. Releases that do not report it have no such field.
    let revision = pod.label(REVISION_LABEL).unwrap_or_default();
    match live.filter(|live| is_held(live) && live.value()["status"]["currentRevision"] != revision) {
        Some(live) => wait_for(live, "see its pod", |live| set(live, &["status", "currentRevision"], json!(revision))),
        None => Ok(()),
    }
}

/// Lets the Instance see the pod without touching it, and waits for its status.
fn show_pod<'a>(
    upsert: &Upsert,
    slot: &PodSlot,
    pod: &Object,
    adoption: &Adoption,
    snapshot: &'a Snapshot,
) -> Flow<&'a Object> {
    let on_delete = json!({"instanceUpdateStrategyType": "OnDelete"});
    if upsert.live(snapshot).is_some() {
        // The controller puts its finalizer back, which shows that it has seen the hold.
        let live = upsert.hold_with(&on_delete, snapshot, |live| {
            retain(entry(live, &["metadata"]), "finalizers", |it| it != FINALIZER)
        })?;
        if !live.is_observed()
            && !is_instance_member(pod, live.name())
            && !live.meta().finalizers.iter().any(|each| each == FINALIZER)
        {
            return wait_for(live, "take up its spec", |live| {
                set(live, &["metadata", "finalizers"], json!([FINALIZER]))
            });
        }
    }
    adoption.enrol_claims(slot, None, snapshot)?;
    if !is_instance_member(pod, &slot.name) {
        adoption.enrol_pod(pod, &slot.labels, DRIFTED, None)?;
    }
    let live = upsert.hold(&on_delete, snapshot)?;
    observed(live, |live| set(live, &["status", "updateRevision"], json!("rehearsed")))?;
    Ok(live)
}
