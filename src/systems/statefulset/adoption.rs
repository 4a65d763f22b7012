//! A StatefulSet that gives up its pods, or gets them back.

use std::ops::Range;

use serde_json::{Value, json};

use super::STATEFUL_SET;
use crate::model::value::{count, items, remove, set, text};
use crate::model::{
    CLAIM, Health, Kind, Notice, Object, POD, Problem, REVISION_LABEL, Result, Selector, SetView, Snapshot, diff, hint,
    name_some, sealed,
};
use crate::plan::other_writers;
use crate::procedures::adoption::steps::{
    Flow, Upsert, disown, dissolve, each, edited, ensure, has_labels, is_held, labels, labels_in, observed, own,
    set_labels, wait_for,
};
use crate::procedures::adoption::{
    AdoptRequest, Adoption, Journal, Phase, Release, Source, manifest_of, not_remade, not_terminating, pods,
};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;

const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";
const RETENTION: [&str; 2] = ["spec", "persistentVolumeClaimRetentionPolicy"];

pub struct StatefulSets;

impl Source for StatefulSets {
    fn kind(&self) -> &'static Kind {
        &STATEFUL_SET
    }

    fn identity_labels(&self) -> &'static [&'static str] {
        &[POD_NAME_LABEL, POD_INDEX_LABEL]
    }

    fn find(&self, request: &AdoptRequest, earlier: Option<&Journal>, snapshot: &Snapshot) -> Result<Option<Object>> {
        let is_unfinished = earlier.is_some_and(|journal| journal.phase == Phase::Adopting);
        let recorded =
            earlier.map(Journal::source).transpose()?.flatten().filter(|_| is_unfinished || request.source.is_some());
        let Some(name) = request.source.as_deref().or(recorded.as_ref().map(Object::name)) else { return Ok(None) };
        if let Some(other) = recorded.as_ref().filter(|recorded| is_unfinished && recorded.name() != name) {
            return Err(Problem::refused(format!("{} is in the middle of adopting from {other}", request.adopter))
                .with_hint(hint::plugin("adopt", &request.adopter).flag("--from", other)));
        }
        let namespace = &request.adopter.namespace;
        match (
            snapshot.get(&STATEFUL_SET, namespace, name),
            recorded.clone().filter(|recorded| recorded.name() == name),
        ) {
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

    fn check(&self, adoption: &Adoption, snapshot: &Snapshot) -> Result<Vec<Notice>> {
        let source = adoption.offer.source.as_ref();
        let is_rival = |set: &&Object| source.is_none_or(|source| source.uid() != set.uid());
        for rival in snapshot.list(&STATEFUL_SET, adoption.desired().namespace()).filter(is_rival) {
            let selector = Selector::from_value(&rival.value()["spec"]["selector"]).unwrap_or_default();
            let wants =
                |pod: &Object| ordinal_in(pod.name(), rival.name()).is_some() && selector.matches(&pod.meta().labels);
            if let Some((pod, _)) = adoption.pods().find(|(pod, _)| wants(pod)) {
                return Err(Problem::refused(format!("{rival} is about to take {pod}"))
                    .with_hint(format!("add --from {rival}")));
            }
        }
        let Some(live) = source.and_then(|source| living(source, snapshot)) else { return Ok(Vec::new()) };
        if adoption.adopter.instance_kind().is_none() {
            let message = format!("the pods of {live} can go to a set, but not to {}", adoption.desired());
            let command = hint::kubectl("instance adopt", live.namespace()).arg(format!("its/{}", live.name()));
            return Err(Problem::refused(message).with_hint(command.flag("--from", live)));
        }
        if live.meta().finalizers.iter().any(|finalizer| finalizer == "orphan") && live.is_terminating() {
            return Ok(Vec::new());
        }
        not_terminating(live)?;
        not_remade(live)?;
        source.iter().try_for_each(|source| at_rest(source, adoption, snapshot))?;
        if adoption.members.is_empty() {
            return Err(Problem::error(format!("{live} has no pod to adopt")));
        }
        Ok(Vec::from_iter(other_writers::delivery_warning(live)))
    }

    /// A journal keeps no credential. The template has come from the adopter; an annotation that held one is left out.
    fn successor(&self, name: &str, release: &Release, earlier: &Journal, cx: Context) -> Result<Value> {
        let mut successor = recreated(name, release, earlier, cx)?;
        if let Some(annotations) = successor.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.retain(|_, value| sealed::marks(text(value)).is_empty());
        }
        match &sealed::marks(&successor.to_string())[..] {
            [] => Ok(successor),
            lost => {
                Err(Problem::refused(format!("the journal has no value for {} of the StatefulSet", name_some(lost)))
                    .with_hint("finish the adoption first, or leave out --to and apply the StatefulSet's own manifest"))
            }
        }
    }

    /// It updates nothing until each pod has its revision.
    fn restore(&self, successor: &Object, pods: &[&Object], snapshot: &Snapshot) -> Flow {
        let upsert = Upsert { before: None, desired: successor.clone() };
        if let Some(survivor) = upsert.live(snapshot).filter(|live| !is_held(live)) {
            return ensure(survivor, |live| set(live, &RETENTION, successor.value()["spec"][RETENTION[1]].clone()));
        }
        let live = upsert.hold(&json!({"updateStrategy": {"type": "OnDelete"}}), snapshot)?;
        observed(live, |live| set(live, &["status", "updateRevision"], json!("rehearsed")))?;
        let status = &live.value()["status"];
        each(snapshot, pods, |pod| {
            let ordinal = ordinal_in(pod.name(), live.name()).unwrap_or_default().to_string();
            let identity = labels([
                (REVISION_LABEL, text(&status["updateRevision"])),
                (POD_NAME_LABEL, pod.name()),
                (POD_INDEX_LABEL, &ordinal),
            ]);
            if pod.is_controlled_by(live) && has_labels(pod, &identity) {
                return Ok(());
            }
            ensure(pod, |pod| {
                set_labels(pod, &identity);
                own(pod, live);
            })
        })?;
        // Its cache must show the revisions before it may update.
        let updated = count(&status["updatedReplicas"]).unwrap_or(0);
        if updated < pods.len() || count(&status["replicas"]).is_some_and(|all| all > updated) {
            return wait_for(live, "count its pods", |live| {
                remove(live, &["status", "replicas"]);
                set(live, &["status", "updatedReplicas"], json!(pods.len()));
            });
        }
        upsert.finish(snapshot).map(drop)
    }
}

pub fn retain_all() -> Value {
    json!({"whenDeleted": "Retain", "whenScaled": "Retain"})
}

pub fn first_ordinal(source: &Object) -> usize {
    count(&source.value()["spec"]["ordinals"]["start"]).unwrap_or(0)
}

fn ordinals(source: &Object, replicas: usize) -> Range<usize> {
    first_ordinal(source)..first_ordinal(source).saturating_add(replicas)
}

/// The first of these fields of the spec in which the two differ.
fn differing<'k>(one: &Object, other: &Object, keys: &[&'k str]) -> Option<&'k str> {
    keys.iter().copied().find(|key| !diff::same(&one.value()["spec"][key], &other.value()["spec"][key]))
}

fn living<'a>(source: &Object, snapshot: &'a Snapshot) -> Option<&'a Object> {
    snapshot.find(&source.reference()).filter(|live| live.uid() == source.uid())
}

fn at_rest(source: &Object, adoption: &Adoption, snapshot: &Snapshot) -> Result<()> {
    let revision = source.value()["status"]["updateRevision"].as_str();
    let wanted = ordinals(source, count(&source.value()["spec"]["replicas"]).unwrap_or(1));
    let pods = || snapshot.children(source, &POD);
    let is_wanted =
        |pod: &Object| ordinal_in(pod.name(), source.name()).is_some_and(|ordinal| wanted.contains(&ordinal));
    // A StatefulSet that was made again during an adoption cannot have the pods that are taken already.
    let is_taken = |(pod, _): &(&Object, _)| is_wanted(pod) && !pod.is_controlled_by(source);
    let taken = adoption.pods().filter(is_taken).count();
    let why = if let Some(pod) = pods().find(|pod| pod.label(REVISION_LABEL) != revision) {
        format!("is in the middle of a rollout: {pod} has another revision")
    } else if pods().count() + taken != wanted.len() || !pods().all(is_wanted) {
        format!("is in the middle of scaling: it has {} pods and wants {}", pods().count(), wanted.len())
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
        let missed = [POD, CLAIM].iter().flat_map(|kind| snapshot.list(kind, source.namespace())).filter(is_source);
        return each(snapshot, missed, |object| ensure(object, |object| disown(object, source.uid())));
    };
    if !live.is_terminating() {
        // With nothing to own, its controller cannot put a reference back behind the collector.
        ensure(live, |live| set(live, &RETENTION, retain_all()))?;
        observed(live, |_| {})?;
        let claims = adoption.members.iter().filter(|member| member.is(&CLAIM));
        if let Some(claim) = claims.filter_map(|claim| snapshot.find(&claim.reference())).find(is_source) {
            return wait_for(claim, "let go of it", |claim| disown(claim, source.uid()));
        }
        let is_known = |pod: &Object| adoption.member(&POD, pod.name(), snapshot).is_some();
        if differing(live, source, &["replicas", "template"]).is_some() || !snapshot.children(live, &POD).all(is_known)
        {
            return Err(Problem::error(format!("{live} or its pods changed while this command ran")).into());
        }
    }
    dissolve(live)
}

/// Whether the source made this pod, and no image has been changed in place since.
fn is_as_made(pod: &Object, source: &Object) -> bool {
    let images = |spec: &Value| items(&spec["containers"]).iter().map(|each| each["image"].clone()).collect::<Vec<_>>();
    pod.value()["metadata"]["generateName"] == format!("{}-", source.name())
        && images(&pod.value()["spec"]) == images(&source.value()["spec"]["template"]["spec"])
}

fn claim_templates(set: &Object) -> Vec<&str> {
    items(&set.value()["spec"]["volumeClaimTemplates"]).iter().map(|claim| text(&claim["metadata"]["name"])).collect()
}

/// The original StatefulSet, with the count and the template that its pods have now.
fn recreated(name: &str, release: &Release, earlier: &Journal, cx: Context) -> Result<Value> {
    let refuse = |why: String| {
        Problem::refused(format!("the members of {} cannot go to statefulset/{name}: {why}", release.target))
            .with_hint("put that right first, or leave out --to")
    };
    let source = earlier
        .source()?
        .filter(|source| source.name() == name)
        .ok_or_else(|| refuse("no journal says that they came from it".to_owned()))?;
    match cx.snapshot.find(&source.reference()) {
        Some(survivor) if survivor.uid() == source.uid() && !survivor.is_terminating() => {
            return Ok(manifest_of(&source));
        }
        // It was made again while an adoption was unfinished, and takes the pods as they come free.
        Some(remade) if earlier.phase == Phase::Adopting && !remade.is_terminating() => {
            return match differing(remade, &source, &["replicas", "template", "volumeClaimTemplates"]) {
                Some(key) => Err(refuse(format!("it was made again with another {key}"))),
                None if !remade.is_observed() => Err(refuse("its controller has yet to see it".to_owned())),
                None => Ok(manifest_of(remade)),
            };
        }
        Some(_) => return Err(refuse("there is one of that name".to_owned())),
        None => {}
    }
    // An unfinished adoption is simply undone.
    let Some(live) = cx.snapshot.find(&release.target).filter(|live| !is_held(live)) else {
        return match release.pods().find(|pod| !is_as_made(pod, &source)) {
            Some(pod) => Err(refuse(format!("{pod} has changed since, and an adoption is unfinished"))),
            None => Ok(manifest_of(&source)),
        };
    };
    let wanted = ordinals(&source, release.pods().count());
    if let Some(pod) =
        release.pods().find(|pod| !ordinal_in(pod.name(), name).is_some_and(|ordinal| wanted.contains(&ordinal)))
    {
        return Err(refuse(format!("it would delete or ignore {pod}")));
    }
    if claim_templates(live) != claim_templates(&source) {
        return Err(refuse("the claim templates have changed since".to_owned()));
    }
    let views = cx.registry.require(live)?.observe(live, cx)?;
    let instances = views.iter().flat_map(|view| &view.instances);
    let unsettled: Vec<_> =
        instances.filter(|it| !it.updated || it.health != Health::Ready).map(|it| &it.name).collect();
    let not_yet = |why| {
        refuse(why).with_hint(format!("let it finish first; see what is left: {}", hint::on("rollout status", live)))
    };
    if !unsettled.is_empty() {
        return Err(not_yet(format!("a rollout is unfinished at {}", name_some(unsettled))));
    }
    let has_work =
        |view: &SetView| view.lag.is_some() || view.instances.len() != view.desired || !view.unowned.is_empty();
    if views.iter().any(has_work) {
        return Err(not_yet("the set has a change or an adoption left to finish".to_owned()));
    }
    let mut template =
        release.adopter.pod_template(live).ok_or_else(|| refuse("the pods do not share one template".to_owned()))?;
    let mut successor = manifest_of(&source);
    set(&mut successor, &["spec", "replicas"], json!(wanted.len()));
    // The adopter may have needed another value, but the selector cannot change.
    set_labels(&mut template, &labels_in(&source.value()["spec"]["selector"]["matchLabels"]));
    if !pods::differences(&source.value()["spec"]["template"], &template).is_empty() {
        set(&mut successor, &["spec", "template"], template);
    }
    Ok(successor)
}
