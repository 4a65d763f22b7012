//! Adoption and release as proposals. Each is settled once, so that its members stay pinned to their UIDs.

use std::cell::Cell;

use super::target::Target;
use super::{Procedure, Proposal, Session};
use crate::manifest;
use crate::model::{Kind, Next, Object, ObjectRef, Plan, Problem, Read, Result, Snapshot, Write, name_some};
use crate::plan::{self, Planned, Scope};
use crate::sim::Context;
use crate::systems::REGISTRY;
use crate::systems::adoption::{self, Adoption, Release, Request};

/// How often a patch may leave its object as it was. Conflicts give up sooner.
const MOST_REPEATS: usize = 16;

/// A settled adoption or release, with its plan.
pub struct Handover {
    reads: Vec<Read>,
    planned: Planned,
    trials: Vec<Write>,
    steps: Steps,
    last_patched: Cell<Option<(Object, usize)>>,
}

enum Steps {
    Adopt(Box<Adoption>),
    Release(Box<Release>),
}

impl Handover {
    /// `manifest` is the user's file, as it was read.
    pub async fn adopt(session: &mut Session, mut request: Request, manifest: Option<&Object>) -> Result<Self> {
        let reads = request.reads()?;
        session.load(|cx| with_family(&reads, &request.adopter, cx)).await?;
        request.given = manifest.map(|manifest| applied(manifest, session.cx().snapshot)).transpose()?;
        // What the planner reads follows from the spec, which may have to be derived first.
        let desired = request.settle(session.cx())?.desired().clone();
        let controller = REGISTRY.require(&desired)?;
        session.load(|cx| [with_family(&reads, &request.adopter, cx), controller.reads(&desired, cx)].concat()).await?;
        let cx = session.cx();
        let adoption = request.settle(cx)?;
        let outlook = adoption.outlook(cx)?;
        let target = adoption.desired().reference();
        let mut plan = plan::assemble(target.clone(), outlook.forecasts, outlook.writes, cx);
        adoption.complete(&mut plan, cx)?;
        Ok(Self::new(with_family(&reads, &target, cx), plan, target, Steps::Adopt(Box::new(adoption)), cx))
    }

    /// `heir` names the StatefulSet that gets the members back, and is then what `--wait` follows.
    pub async fn release(session: &mut Session, target: ObjectRef, heir: Option<&str>) -> Result<Self> {
        let reads = Release::reads(&target, heir.is_some())?;
        session.load(|cx| with_family(&reads, &target, cx)).await?;
        let mut release = Release::settle(&target, heir, session.cx())?;
        let reads = Release::reads(&target, release.heir_manifest().is_some())?;
        if heir.is_none() && release.heir_manifest().is_some() {
            session.load(|_| reads.clone()).await?;
            release = Release::settle(&target, heir, session.cx())?;
        }
        let cx = session.cx();
        let mut plan = plan::assemble(target.clone(), Vec::new(), release.rehearse(cx.snapshot)?, cx);
        release.complete(&mut plan);
        let followed =
            release.heir_manifest().map(Object::from_value).transpose()?.map_or(target, |heir| heir.reference());
        Ok(Self::new(reads, plan, followed, Steps::Release(Box::new(release)), cx))
    }

    fn new(reads: Vec<Read>, plan: Plan, followed: ObjectRef, steps: Steps, cx: Context) -> Self {
        // A write to an object that has changed by then presumes steps that a dry run does not make.
        let is_as_read = |write: &&Write| match cx.snapshot.find(&write.target()) {
            Some(read) => read.json() == write.object().json(),
            None => matches!(write, Write::Create(_)),
        };
        let trials = plan.writes.iter().filter(is_as_read).cloned().collect();
        let planned = Planned { stepwise: plan.writes.len(), plan, scope: Scope::new(followed, None) };
        Self { reads, planned, trials, steps, last_patched: Cell::default() }
    }
}

impl Procedure for Handover {
    fn reads(&self, _: Context) -> Vec<Read> {
        self.reads.clone()
    }

    fn next(&self, cx: Context, has_written: bool) -> Result<Next> {
        let next = match &self.steps {
            Steps::Adopt(adoption) => adoption.next(cx, has_written)?,
            Steps::Release(release) => release.next(cx.snapshot)?,
        };
        let Next::Write(Write::Patch { live, .. }) = &next else { return Ok(next) };
        let repeats = self
            .last_patched
            .take()
            .filter(|(last, _)| last.json() == live.json())
            .map_or(0, |(_, repeats)| repeats + 1);
        self.last_patched.set(Some((live.clone(), repeats)));
        if repeats > MOST_REPEATS {
            return Err(Problem::error(format!("the server accepts the change to {live}, but does not store it"))
                .with_hint("see whether an admission webhook sets it back"));
        }
        Ok(next)
    }
}

impl Proposal for Handover {
    fn plan(&self, _: Context, _: &[usize]) -> Result<Vec<Planned>> {
        Ok(vec![self.planned.clone()])
    }

    fn trials(&self) -> &[Write] {
        &self.trials
    }
}

fn with_family(reads: &[Read], adopter: &ObjectRef, cx: Context) -> Vec<Read> {
    let family = cx.snapshot.find(adopter).map(|live| plan::reads(live, cx)).unwrap_or_default();
    reads.iter().cloned().chain(family).collect()
}

/// The adopter as `kubectl apply` would leave it.
fn applied(manifest: &Object, snapshot: &Snapshot) -> Result<Object> {
    let live = snapshot.find(&manifest.reference()).map(adoption::lifted).transpose()?;
    let shape = (REGISTRY.require(manifest)?.layout().shape)(manifest);
    Object::from_value(&manifest::apply(live.as_ref().map(Object::value), manifest.value(), &shape)?.desired)
}

/// The adopter that a target means. It may not exist yet, or no longer.
pub async fn find_adopter(session: &mut Session, target: &Target) -> Result<ObjectRef> {
    let mut target = target.clone();
    let named: Vec<_> = std::mem::take(&mut target.kinds);
    target.kinds = adoption::adopter_kinds().filter(|kind| named.contains(kind)).collect();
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
    let journals: Vec<_> = choices.iter().map(adoption::journal_read).collect::<Result<_>>()?;
    session.load(|_| [target.reads(&namespace), journals.clone()].concat()).await?;
    let snapshot = session.cx().snapshot;
    let is_absent = |choice: &&ObjectRef| snapshot.find(choice).is_none();
    let journalled = choices.iter().filter(is_absent).filter(|choice| adoption::is_journalled(choice, snapshot));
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
            let kinds =
                if target.kinds.is_empty() { adoption::adopter_kinds().collect() } else { target.kinds.clone() };
            let types = kinds.iter().filter_map(|kind| Some(format!("{}/{}", kind.short_names.first()?, target.name)));
            Err(Problem::error(format!(
                "{target} names no set or Instance of KubeBlocks or RBG in namespace {namespace}"
            ))
            .with_hint(format!("to make one, say which kind: {}", name_some(types))))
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
