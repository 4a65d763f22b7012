//! A StatefulSet that gives up its pods, or gets them back.

use serde_json::{Value, json};

use super::blueprint::{Blueprint, is_held};
use super::flow::{Flow, disown, dissolve, edited, ensure, labels_in, observed, own, set_label, set_labels, wait_for};
use super::journal::{Journal, Phase, manifest_of};
use super::request::Request;
use super::steps::Adoption;
use super::{REVISION_LABEL, checks};
use crate::model::value::{count, items, set, text};
use crate::model::{CLAIM, Notice, Object, POD, Problem, Result, Selector, Snapshot, diff, hint, name_some, sealed};
use crate::plan::other_writers;
use crate::sim::ordinal::ordinal_in;
use crate::systems::statefulset::STATEFUL_SET;

const RETENTION: [&str; 2] = ["spec", "persistentVolumeClaimRetentionPolicy"];

pub fn retain_all() -> Value {
    json!({"whenDeleted": "Retain", "whenScaled": "Retain"})
}

/// The source as it was before any run of this adoption touched it.
pub fn find(request: &Request, earlier: Option<&Journal>, snapshot: &Snapshot) -> Result<Option<Object>> {
    let is_unfinished = earlier.is_some_and(|journal| journal.phase == Phase::Adopting);
    let recorded =
        earlier.map(Journal::source).transpose()?.flatten().filter(|_| is_unfinished || request.source.is_some());
    let Some(name) = request.source.as_deref().or(recorded.as_ref().map(Object::name)) else { return Ok(None) };
    if let Some(other) = recorded.as_ref().filter(|recorded| is_unfinished && recorded.name() != name) {
        return Err(Problem::refused(format!("{} is in the middle of adopting from {other}", request.adopter))
            .with_hint(hint::plugin("adopt", &request.adopter).flag("--from", other)));
    }
    let namespace = &request.adopter.namespace;
    match (snapshot.get(&STATEFUL_SET, namespace, name), recorded.clone().filter(|recorded| recorded.name() == name)) {
        (Some(live), Some(recorded)) if live.uid() == recorded.uid() => {
            let is_own_change = |live: &Value| diff::same(&live["spec"], &recorded.value()["spec"]);
            let as_it_was = edited(live, |live| {
                set(live, &RETENTION, recorded.value()["spec"][RETENTION[1]].clone());
                // Our own patch need not have been taken up yet.
                if is_own_change(live) {
                    set(live, &["status", "observedGeneration"], live["metadata"]["generation"].clone());
                }
            });
            as_it_was.map(Some)
        }
        (Some(live), _) => Ok(Some(live.clone())),
        (None, Some(recorded)) => Ok(Some(recorded)),
        (None, None) => Err(Problem::error(format!("statefulset/{name} was not found in namespace {namespace}"))
            .with_hint("if its pods still run, leave out --from")),
    }
}

pub fn record(source: &Object) -> Value {
    let mut manifest = manifest_of(source);
    set(&mut manifest, &["metadata", "uid"], json!(source.uid()));
    manifest
}

pub fn first_ordinal(source: &Object) -> usize {
    count(&source.value()["spec"]["ordinals"]["start"]).unwrap_or(0)
}

fn replicas(source: &Object) -> usize {
    count(&source.value()["spec"]["replicas"]).unwrap_or(1)
}

pub fn pods<'a>(source: &'a Object, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Object> {
    snapshot.children(source, &POD)
}

fn living<'a>(source: &Object, snapshot: &'a Snapshot) -> Option<&'a Object> {
    snapshot.find(&source.reference()).filter(|live| live.uid() == source.uid())
}

pub fn check(adoption: &Adoption, snapshot: &Snapshot) -> Result<Vec<Notice>> {
    let source = adoption.offer.source.as_ref();
    let is_rival = |set: &&Object| source.is_none_or(|source| source.uid() != set.uid());
    for rival in snapshot.list(&STATEFUL_SET, adoption.blueprint.desired.namespace()).filter(is_rival) {
        let selector = Selector::from_value(&rival.value()["spec"]["selector"]).unwrap_or_default();
        let wants =
            |pod: &Object| ordinal_in(pod.name(), rival.name()).is_some() && selector.matches(&pod.meta().labels);
        if let Some((pod, _)) = adoption.pods().find(|(pod, _)| wants(pod)) {
            return Err(
                Problem::refused(format!("{rival} is about to take {pod}")).with_hint(format!("add --from {rival}"))
            );
        }
    }
    let Some(live) = source.and_then(|source| living(source, snapshot)) else { return Ok(Vec::new()) };
    if adoption.adopter.instance_kind().is_none() {
        return Err(Problem::refused(format!(
            "the pods of {live} can go to a set, but not to {}",
            adoption.blueprint.desired
        ))
        .with_hint(
            hint::kubectl("instance adopt", live.namespace()).arg(format!("its/{}", live.name())).flag("--from", live),
        ));
    }
    if live.meta().finalizers.iter().any(|finalizer| finalizer == "orphan") && live.is_terminating() {
        return Ok(Vec::new());
    }
    checks::not_terminating(live)?;
    checks::not_remade(live)?;
    source.iter().try_for_each(|source| at_rest(source, adoption, snapshot))?;
    if adoption.members.is_empty() {
        return Err(Problem::error(format!("{live} has no pod to adopt")));
    }
    Ok(Vec::from_iter(other_writers::delivery_warning(live)))
}

fn at_rest(source: &Object, adoption: &Adoption, snapshot: &Snapshot) -> Result<()> {
    let revision = source.value()["status"]["updateRevision"].as_str();
    let wanted = first_ordinal(source)..first_ordinal(source).saturating_add(replicas(source));
    let is_wanted =
        |pod: &Object| ordinal_in(pod.name(), source.name()).is_some_and(|ordinal| wanted.contains(&ordinal));
    // A StatefulSet that was made again during an adoption cannot have the pods that are taken already.
    let is_taken = |(pod, _): &(&Object, _)| is_wanted(pod) && !pod.is_controlled_by(source);
    let taken = adoption.pods().filter(is_taken).count();
    let why = if let Some(pod) = pods(source, snapshot).find(|pod| pod.label(REVISION_LABEL) != revision) {
        format!("is in the middle of a rollout: {pod} has another revision")
    } else if pods(source, snapshot).count() + taken != wanted.len() || !pods(source, snapshot).all(is_wanted) {
        format!(
            "is in the middle of scaling: it has {} pods and wants {}",
            pods(source, snapshot).count(),
            wanted.len()
        )
    } else if !source.is_observed() {
        "has a change that its controller has not taken up yet".to_owned()
    } else {
        return Ok(());
    };
    Err(Problem::refused(format!("{source} {why}")).with_hint(hint::on("rollout status", source)))
}

/// Deletes the source, and leaves its pods and claims without a reference to it.
pub fn retire(adoption: &Adoption, snapshot: &Snapshot) -> Flow {
    let Some(source) = &adoption.offer.source else { return Ok(()) };
    let is_source = |object: &&Object| object.meta().owner_references.iter().any(|owner| owner.uid == source.uid());
    let Some(live) = living(source, snapshot) else {
        // The collector may have missed a reference, and would delete the object for it.
        let mut missed = [POD, CLAIM].iter().flat_map(|kind| snapshot.list(kind, source.namespace())).filter(is_source);
        return missed.try_for_each(|object| ensure(object, |object| disown(object, source.uid())));
    };
    if !live.is_terminating() {
        // With nothing to own, its controller cannot put a reference back behind the collector.
        ensure(live, |live| set(live, &RETENTION, retain_all()))?;
        observed(live, |_| {})?;
        let claims = adoption
            .members
            .iter()
            .filter(|member| member.is(&CLAIM))
            .filter_map(|claim| snapshot.find(&claim.reference()));
        if let Some(claim) = claims.into_iter().find(is_source) {
            return wait_for(claim, "let go of it", |claim| disown(claim, source.uid()));
        }
        let is_known = |pod: &Object| adoption.member(&POD, pod.name(), snapshot).is_some();
        let is_same = ["replicas", "template"]
            .iter()
            .all(|key| diff::same(&live.value()["spec"][key], &source.value()["spec"][key]));
        if !is_same || !pods(live, snapshot).all(is_known) {
            return Err(Problem::error(format!("{live} or its pods changed while this command ran")).into());
        }
    }
    dissolve(live)
}

/// The source again, for `replicas` pods that follow `template`.
pub fn heir(source: &Object, template: Option<Value>, replicas: usize) -> Value {
    let mut heir = manifest_of(source);
    set(&mut heir, &["spec", "replicas"], json!(replicas));
    if let Some(mut template) = template {
        // The adopter may have needed another value, but the selector cannot change.
        set_labels(&mut template, &labels_in(&source.value()["spec"]["selector"]["matchLabels"]));
        if !super::pods::differences(&source.value()["spec"]["template"], &template).is_empty() {
            set(&mut heir, &["spec", "template"], template);
        }
    }
    heir
}

/// A journal keeps no credential. The template has come from the adopter; an annotation that held one is left out.
pub fn unseal(heir: &mut Value) -> Result<()> {
    if let Some(annotations) = heir.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|_, value| sealed::marks(text(value)).is_empty());
    }
    match &sealed::marks(&heir.to_string())[..] {
        [] => Ok(()),
        lost => Err(Problem::refused(format!("the journal has no value for {} of the StatefulSet", name_some(lost)))
            .with_hint("finish the adoption first, or leave out --to and apply the StatefulSet's own manifest")),
    }
}

/// Whether the source made this pod, and no image has been changed in place since.
pub fn is_as_made(pod: &Object, source: &Object) -> bool {
    let images = |spec: &Value| items(&spec["containers"]).iter().map(|each| each["image"].clone()).collect::<Vec<_>>();
    pod.value()["metadata"]["generateName"] == format!("{}-", source.name())
        && images(&pod.value()["spec"]) == images(&source.value()["spec"]["template"]["spec"])
}

pub fn claim_templates(set: &Object) -> Vec<&str> {
    items(&set.value()["spec"]["volumeClaimTemplates"]).iter().map(|claim| text(&claim["metadata"]["name"])).collect()
}

/// Makes the StatefulSet over pods that have no owner. It updates nothing until each has its revision.
pub fn restore(heir: &Object, pods: &[&Object], snapshot: &Snapshot) -> Flow {
    let blueprint = Blueprint { before: None, desired: heir.clone() };
    if let Some(survivor) = blueprint.live(snapshot).filter(|live| !is_held(live)) {
        return ensure(survivor, |live| set(live, &RETENTION, heir.value()["spec"][RETENTION[1]].clone()));
    }
    let live = blueprint.hold(&json!({"updateStrategy": {"type": "OnDelete"}}), snapshot)?;
    observed(live, |live| set(live, &["status", "updateRevision"], json!("rehearsed")))?;
    let status = &live.value()["status"];
    for pod in pods {
        let ordinal = ordinal_in(pod.name(), live.name()).unwrap_or_default().to_string();
        let identity = [
            (REVISION_LABEL, text(&status["updateRevision"])),
            ("statefulset.kubernetes.io/pod-name", pod.name()),
            ("apps.kubernetes.io/pod-index", &ordinal),
        ];
        ensure(pod, |pod| {
            identity.iter().for_each(|(key, value)| set_label(pod, key, value));
            own(pod, live);
        })?;
    }
    // Its cache must show the revisions before it may update.
    let updated = count(&status["updatedReplicas"]).unwrap_or(0);
    if updated < pods.len() || count(&status["replicas"]).is_some_and(|all| all > updated) {
        return wait_for(live, "count its pods", |live| {
            set(
                live,
                &["status"],
                json!({"updatedReplicas": pods.len(), "updateRevision": status["updateRevision"], "observedGeneration": status["observedGeneration"]}),
            )
        });
    }
    blueprint.finish(snapshot).map(drop)
}
