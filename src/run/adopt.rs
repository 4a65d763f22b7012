//! Finds an adopter, and reads what an adoption or a release is settled on.

use super::Session;
use super::target::Target;
use crate::model::{Kind, ObjectRef, Problem, Result, name_some};
use crate::plan;
use crate::procedures::adoption::{AdoptRequest, Adoption, Journal, Release};
use crate::sim::Context;
use crate::systems::{ADOPTERS, REGISTRY};

pub async fn settle_adoption(session: &mut Session, request: &AdoptRequest) -> Result<Adoption> {
    // The reads fail only for the adopter's kind, so they do so now or never.
    request.queries(session.cx())?;
    let queries = |cx: Context| request.queries(cx).unwrap_or_default();
    session.load(queries).await?;
    // What the planner reads follows from the spec, which may have to be derived first.
    let mut adoption = request.settle(session.cx())?;
    let workload = REGISTRY.require(adoption.desired())?;
    if session.load(|cx| [queries(cx), workload.queries(adoption.desired(), cx)].concat()).await? {
        adoption = request.settle(session.cx())?;
    }
    adoption.rehearse(request, session.cx())
}

pub async fn settle_release(session: &mut Session, target: &ObjectRef, successor: Option<&str>) -> Result<Release> {
    let queries = Release::queries(&ADOPTERS, target, successor.is_some())?;
    let family = |cx: Context| cx.snapshot.find(target).map(|live| plan::queries(live, cx)).unwrap_or_default();
    session.load(|cx| [queries.clone(), family(cx)].concat()).await?;
    let mut release = Release::settle(&ADOPTERS, target, successor, session.cx())?;
    // A release that is resumed has its successor from the journal.
    if successor.is_none() && release.has_successor() {
        let queries = Release::queries(&ADOPTERS, target, true)?;
        session.load(|_| queries.clone()).await?;
        release = Release::settle(&ADOPTERS, target, successor, session.cx())?;
    }
    release.rehearse(session.cx())
}

/// The adopter that a target means. It may not exist yet, or no longer.
pub async fn find_adopter(session: &mut Session, target: &Target) -> Result<ObjectRef> {
    let mut target = target.clone();
    let adopter_kinds = || REGISTRY.layouts().filter(|layout| layout.adopts).map(|layout| layout.kind);
    target.kinds.retain(|kind| adopter_kinds().any(|adopter| adopter == *kind));
    let namespace = session.namespace().to_owned();
    let reference = |kind: &Kind| ObjectRef {
        api_version: kind.api_version(kind.versions.first().copied().unwrap_or_default()),
        kind: kind.name.to_owned(),
        namespace: namespace.clone(),
        name: target.name.clone(),
        ..ObjectRef::default()
    };
    let choices: Vec<_> = target.kinds.iter().map(|kind| reference(kind)).collect();
    if let [only] = &choices[..] {
        return Ok(only.clone());
    }
    let journals: Vec<_> = choices.iter().map(Journal::to_read).collect();
    session.load(|_| [target.queries(&namespace), journals.clone()].concat()).await?;
    let snapshot = session.cx().snapshot;
    let is_absent = |choice: &&ObjectRef| snapshot.find(choice).is_none();
    let journalled =
        choices.iter().filter(is_absent).filter(|choice| snapshot.selected(&Journal::to_read(choice)).next().is_some());
    if let Some(live) = target.resolve(snapshot, Some(&namespace))? {
        return Ok(ObjectRef { uid: None, generation: None, ..live.reference() });
    }
    let mut possible: Vec<_> = journalled.cloned().collect();
    if possible.len() != 1
        && choices.iter().all(|choice| Some(&choice.kind) == choices.first().map(|first| &first.kind))
    {
        possible = served(session, &target).await?.into_iter().map(reference).collect();
    }
    match &possible[..] {
        [only] => Ok(only.clone()),
        _ => {
            let kinds = if target.kinds.is_empty() { adopter_kinds().collect() } else { target.kinds.clone() };
            let types = kinds.iter().filter_map(|kind| Some(format!("{}/{}", kind.short_names.first()?, target.name)));
            let message = format!("{target} names no set or Instance of KubeBlocks or RBG in namespace {namespace}");
            Err(Problem::error(message).with_hint(format!("to make one, say which kind: {}", name_some(types))))
        }
    }
}

/// Two systems have an InstanceSet and an Instance. Without a cluster, the snapshot's objects tell which is meant.
async fn served(session: &Session, target: &Target) -> Result<Vec<&'static Kind>> {
    let mut kinds = Vec::new();
    for &kind in &target.kinds {
        let is_there = match session.cluster() {
            Ok(cluster) => !cluster.served_versions(kind).await?.is_empty(),
            Err(_) => session.cx().snapshot.objects().any(|object| object.group() == kind.group),
        };
        kinds.extend(is_there.then_some(kind));
    }
    Ok(if kinds.is_empty() && !session.is_live() { target.kinds.iter().copied().take(1).collect() } else { kinds })
}
