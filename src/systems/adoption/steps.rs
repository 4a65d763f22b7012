//! The order of an adoption's writes, and the steps that all systems share.

use std::collections::HashMap;

use serde_json::Value;

use super::adopter::{Adopter, Offer, Place, PodPlace};
use super::blueprint::{Blueprint, is_held};
use super::flow::{self, Flow, Labels, ensure, has_labels};
use super::journal::{Entry, Journal, Phase};
use super::{REVISION_LABEL, pods, source};
use crate::model::{CLAIM, Kind, Next, Notice, Object, POD, Problem, Result, Snapshot};
use crate::sim::Context;

/// An adoption that has passed every check.
pub struct Adoption {
    pub(super) adopter: &'static dyn Adopter,
    pub(super) blueprint: Blueprint,
    pub(super) interim: Object,
    pub(super) places: Vec<Place>,
    /// As they were planned on, in the order of their places.
    pub(super) members: Vec<Object>,
    pub(super) offer: Offer,
    pub(super) journal: Journal,
    pub(super) warnings: Vec<Notice>,
    /// The cluster as it was planned on.
    pub(super) before: Snapshot,
    /// Whether the journal is written: an adoption without members is a plain create or update.
    is_journalled: bool,
    /// Positions in `members`, by `kind/name`.
    index: HashMap<String, usize>,
}

impl Adoption {
    pub(super) fn new(
        adopter: &'static dyn Adopter,
        blueprint: Blueprint,
        places: Vec<Place>,
        members: Vec<Object>,
        offer: Offer,
        earlier: Option<Journal>,
        before: &Snapshot,
    ) -> Self {
        let is_resumed = earlier.as_ref().is_some_and(|journal| journal.phase == Phase::Adopting);
        let mut journal = earlier.unwrap_or_else(|| Journal::new(Phase::Adopting));
        (journal.phase, journal.dissolved, journal.old_events) = (Phase::Adopting, None, Vec::new());
        if !is_resumed || blueprint.before.is_none() {
            journal.derived = false;
            journal.adopter_uid = blueprint.before.as_ref().map(|live| live.uid().to_owned()).unwrap_or_default();
        }
        journal.source = offer.source.as_ref().map(source::record).or(journal.source);
        let mut adoption = Self {
            adopter,
            interim: blueprint.desired.clone(),
            blueprint,
            places,
            is_journalled: is_resumed || !members.is_empty(),
            index: members.iter().enumerate().map(|(position, member)| (member.to_string(), position)).collect(),
            members,
            offer,
            journal,
            warnings: Vec::new(),
            before: before.clone(),
        };
        adoption.journal.members = adoption.entries();
        adoption
    }

    /// Keeps the labels that an earlier run has overwritten.
    fn entries(&self) -> Vec<Entry> {
        let entry = |(member, labels): (&Object, &Labels)| {
            let overwritten = member
                .meta()
                .labels
                .iter()
                .filter(|(key, old)| *key != REVISION_LABEL && labels.get(*key).is_some_and(|new| new != *old));
            let mut old: Labels = overwritten.map(|(key, value)| (key.clone(), value.clone())).collect();
            old.extend(self.journal.entry(member).map(|known| known.labels.clone()).unwrap_or_default());
            Entry::of(member, old)
        };
        let is_placed =
            |entry: &Entry| self.index.contains_key(&format!("{}/{}", entry.kind.to_lowercase(), entry.name));
        let earlier = self.journal.members.iter().filter(|entry| !entry.labels.is_empty() && !is_placed(entry));
        self.placed().map(entry).chain(earlier.map(|entry| Entry { uid: String::new(), ..entry.clone() })).collect()
    }

    /// Each member, with the labels that it gets.
    pub(super) fn placed(&self) -> impl Iterator<Item = (&Object, &Labels)> {
        self.places.iter().flat_map(|place| {
            let instance = self.adopter.instance_kind().map(|kind| (kind, &place.name, &place.labels));
            let below = place.pods.iter().flat_map(|pod| {
                let claims = pod.claims.iter().map(|claim| (&CLAIM, &claim.name, &claim.labels));
                [(&POD, &pod.name, &pod.labels)].into_iter().chain(claims)
            });
            instance
                .into_iter()
                .chain(below)
                .filter_map(|(kind, name, labels)| Some((self.planned(kind, name)?, labels)))
        })
    }

    pub fn next(&self, cx: Context, has_written: bool) -> Result<Next> {
        // The server may store the one write of a plain update otherwise than it was sent.
        if has_written && !self.is_journalled {
            return Ok(Next::Done);
        }
        flow::next(self.steps(cx))
    }

    pub(super) fn steps(&self, cx: Context) -> Flow {
        let (kind, target) = (self.adopter.kind(), self.blueprint.desired.reference());
        if self.is_pending(cx.snapshot) {
            self.journal.save(kind, &target, cx.snapshot)?;
            self.adopter.take(self, cx)?;
        }
        let live = self.blueprint.finish(cx.snapshot)?;
        if !self.is_journalled {
            return Ok(());
        }
        let finished = Journal { adopter_uid: live.uid().to_owned(), ..self.journal.finished(Phase::Adopted) };
        finished.save(kind, &target, cx.snapshot)
    }

    /// Whether the adopter is held, or some member is not yet its own.
    fn is_pending(&self, snapshot: &Snapshot) -> bool {
        let Some(live) = self.blueprint.live(snapshot) else { return !self.members.is_empty() };
        let is_own =
            |member: &Object| snapshot.owner_chain(member).owners.iter().any(|owner| owner.uid() == live.uid());
        let is_taken = |(planned, labels): (&Object, &Labels)| {
            let Some(member) = still(planned, snapshot) else { return true };
            let instance_is_held = snapshot.owner(member).is_some_and(is_held);
            if member.is(&CLAIM) { has_labels(member, labels) } else { is_own(member) && !instance_is_held }
        };
        (is_held(live) && self.is_journalled) || !self.placed().all(is_taken)
    }

    /// A member as it was planned on.
    pub(super) fn planned(&self, kind: &Kind, name: &str) -> Option<&Object> {
        let position = self.index.get(&format!("{}/{name}", kind.name.to_lowercase()))?;
        self.members.get(*position)
    }

    /// A member as it is now. One that has gone meanwhile is left to the adopter to create.
    pub(super) fn member<'a>(&self, kind: &Kind, name: &str, snapshot: &'a Snapshot) -> Option<&'a Object> {
        still(self.planned(kind, name)?, snapshot)
    }

    /// The pods among the members, each with its place.
    pub(super) fn pods(&self) -> impl Iterator<Item = (&Object, &PodPlace)> {
        let places = self.places.iter().flat_map(|place| &place.pods);
        places.filter_map(|place| Some((self.planned(&POD, &place.name)?, place)))
    }

    /// The place of an Instance, or of the pod with this name.
    pub(super) fn place_of(&self, member: &Object) -> Option<&Place> {
        let is_pod = member.is(&POD);
        self.places.iter().find(|place| {
            if is_pod { place.pods.iter().any(|pod| pod.name == member.name()) } else { place.name == member.name() }
        })
    }

    pub(super) fn template_of(&self, pod: &Object) -> Value {
        pods::template_of(pod, self.offer.source.as_ref())
    }

    /// One patch with the labels and, where it exists already, the owner.
    pub(super) fn enrol(&self, member: &Object, labels: &Labels, owner: Option<&Object>) -> Flow {
        if has_labels(member, labels) && owner.is_none_or(|owner| member.is_controlled_by(owner)) {
            return Ok(());
        }
        let is_expected = |uid: &str| owner.into_iter().chain(&self.offer.source).any(|known| known.uid() == uid);
        if let Some(other) = member.controller().filter(|other| !is_expected(&other.uid)) {
            return Err(Problem::error(format!("{other} took {member} while this command ran")).into());
        }
        ensure(member, |member| {
            flow::set_labels(member, labels);
            self.offer.source.iter().for_each(|source| flow::disown(member, source.uid()));
            owner.iter().for_each(|owner| flow::own(member, owner));
        })
    }

    pub(super) fn enrol_claims(&self, pod: &PodPlace, owner: Option<&Object>, snapshot: &Snapshot) -> Flow {
        let mut claims =
            pod.claims.iter().filter_map(|claim| Some((self.member(&CLAIM, &claim.name, snapshot)?, &claim.labels)));
        claims.try_for_each(|(claim, labels)| self.enrol(claim, labels, owner))
    }

    /// The same for a pod, whose revision goes into that patch.
    pub(super) fn enrol_pod(&self, pod: &Object, labels: &Labels, revision: &str, owner: Option<&Object>) -> Flow {
        let mut labels = labels.clone();
        labels.insert(REVISION_LABEL.to_owned(), revision.to_owned());
        self.enrol(pod, &labels, owner)
    }
}

fn still<'a>(planned: &Object, snapshot: &'a Snapshot) -> Option<&'a Object> {
    snapshot.find(&planned.reference()).filter(|now| now.uid() == planned.uid() && !now.is_terminating())
}
