//! The order of an adoption's writes, the steps that all systems share, and the plan that they give.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::journal::{Encoded, Entry};
use super::steps::{self, Flow, Labels, Upsert, edited, ensure, has_labels, is_below, is_held, lifted, rehearse};
use super::{AdoptRequest, Adopter, Journal, Offer, Phase, PodSlot, Rehearsed, Slot, manifest_of, pods, show_manifest};
use crate::model::value::set;
use crate::model::{
    Action, CLAIM, Kind, MemberFate, MemberPlan, Next, Notice, Object, Outcome, POD, Plan, Problem, Query,
    REVISION_LABEL, Result, Snapshot, Step, Write, diff,
};
use crate::plan::{self, Planned};
use crate::procedures::{Procedure, Settled};
use crate::sim::{self, Change, Context, SetForecast};

/// An adoption that has passed every check.
pub struct Adoption {
    pub adopter: &'static dyn Adopter,
    pub upsert: Upsert,
    pub interim: Object,
    pub slots: Vec<Slot>,
    /// As they were planned on, in the order of their slots.
    pub members: Vec<Object>,
    pub offer: Offer,
    pub(super) journal: Journal,
    encoded: Encoded,
    pub(super) warnings: Vec<Notice>,
    /// The cluster as it was planned on.
    pub before: Snapshot,
    /// Whether the journal is written: an adoption without members is a plain create or update.
    is_journalled: bool,
    /// Positions in `members`, by `kind/name`.
    index: HashMap<String, usize>,
    /// Positions in `slots`, by whether the member is a pod and by its name.
    places: HashMap<(bool, String), usize>,
    rehearsed: Rehearsed,
}

impl Adoption {
    pub(super) fn new(
        adopter: &'static dyn Adopter,
        upsert: Upsert,
        slots: Vec<Slot>,
        members: Vec<Object>,
        offer: Offer,
        earlier: Option<Journal>,
        before: &Snapshot,
    ) -> Self {
        let is_resumed = earlier.as_ref().is_some_and(|journal| journal.phase == Phase::Adopting);
        let mut journal = earlier.unwrap_or_default();
        (journal.phase, journal.dissolved, journal.old_events) = (Phase::Adopting, None, Vec::new());
        if !is_resumed || upsert.before.is_none() {
            journal.derived = false;
            journal.adopter_uid = upsert.before.as_ref().map(|live| live.uid().to_owned()).unwrap_or_default();
        }
        journal.source = offer.source.as_ref().map(record).or(journal.source);
        let places = slots.iter().enumerate().flat_map(|(at, slot)| {
            let pods = slot.pods.iter().map(move |pod| ((true, pod.name.clone()), at));
            pods.chain([((false, slot.name.clone()), at)])
        });
        let mut adoption = Self {
            places: places.collect(),
            adopter,
            interim: upsert.desired.clone(),
            upsert,
            slots,
            is_journalled: is_resumed || !members.is_empty(),
            index: members.iter().enumerate().map(|(position, member)| (member.to_string(), position)).collect(),
            members,
            offer,
            journal,
            encoded: Encoded::default(),
            warnings: Vec::new(),
            before: before.clone(),
            rehearsed: Rehearsed::default(),
        };
        adoption.journal.members = adoption.entries();
        adoption
    }

    /// The adopter as it is to be.
    pub fn desired(&self) -> &Object {
        &self.upsert.desired
    }

    /// Keeps the labels that an earlier run has overwritten.
    fn entries(&self) -> Vec<Entry> {
        let overwritten = self.journal.old_labels();
        let entry = |(member, labels): (&Object, &Labels)| {
            let mut old = member.meta().labels.clone();
            old.retain(|key, old| key != REVISION_LABEL && labels.get(key).is_some_and(|new| new != old));
            old.extend(overwritten.of(member));
            Entry::of(member, old)
        };
        let has_slot =
            |entry: &Entry| self.index.contains_key(&format!("{}/{}", entry.kind.to_lowercase(), entry.name));
        let earlier = self.journal.members.iter().filter(|entry| !entry.labels.is_empty() && !has_slot(entry));
        self.labelled().map(entry).chain(earlier.map(|entry| Entry { uid: String::new(), ..entry.clone() })).collect()
    }

    /// Each member, with the labels that it gets.
    pub fn labelled(&self) -> impl Iterator<Item = (&Object, &Labels)> {
        self.slots.iter().flat_map(|slot| {
            let instance = self.adopter.instance_kind().map(|kind| (kind, &slot.name, &slot.labels));
            let below = slot.pods.iter().flat_map(|pod| {
                let claims = pod.claims.iter().map(|claim| (&CLAIM, &claim.name, &claim.labels));
                [(&POD, &pod.name, &pod.labels)].into_iter().chain(claims)
            });
            let wanted = instance.into_iter().chain(below);
            wanted.filter_map(|(kind, name, labels)| Some((self.planned(kind, name)?, labels)))
        })
    }

    fn steps(&self, cx: Context) -> Flow {
        let target = self.desired().reference();
        if self.is_pending(cx.snapshot) {
            self.encoded.save(&target, cx.snapshot)?;
            self.adopter.take(self, cx)?;
        }
        let live = self.upsert.finish(cx.snapshot)?;
        if !self.is_journalled {
            return Ok(());
        }
        let finished = Journal { adopter_uid: live.uid().to_owned(), ..self.journal.finished(Phase::Adopted) };
        finished.encoded(&target)?.save(&target, cx.snapshot)
    }

    /// Whether the adopter is held, or some member is not yet its own.
    fn is_pending(&self, snapshot: &Snapshot) -> bool {
        let Some(live) = self.upsert.live(snapshot) else { return !self.members.is_empty() };
        let is_taken = |(planned, labels): (&Object, &Labels)| {
            let Some(member) = still(planned, snapshot) else { return true };
            let instance_is_held = snapshot.owner(member).is_some_and(is_held);
            if member.is(&CLAIM) {
                has_labels(member, labels)
            } else {
                is_below(member, live, snapshot) && !instance_is_held
            }
        };
        (is_held(live) && self.is_journalled) || !self.labelled().all(is_taken)
    }

    /// A member as it was planned on.
    pub fn planned(&self, kind: &Kind, name: &str) -> Option<&Object> {
        let position = self.index.get(&format!("{}/{name}", kind.name.to_lowercase()))?;
        self.members.get(*position)
    }

    /// A member as it is now. One that has gone meanwhile is left to the adopter to create.
    pub fn member<'a>(&self, kind: &Kind, name: &str, snapshot: &'a Snapshot) -> Option<&'a Object> {
        still(self.planned(kind, name)?, snapshot)
    }

    /// The pods among the members, each with its slot.
    pub fn pods(&self) -> impl Iterator<Item = (&Object, &PodSlot)> {
        let slots = self.slots.iter().flat_map(|slot| &slot.pods);
        slots.filter_map(|slot| Some((self.planned(&POD, &slot.name)?, slot)))
    }

    /// The slot of an Instance, or of the pod with this name.
    pub fn slot_of(&self, member: &Object) -> Option<&Slot> {
        self.slots.get(*self.places.get(&(member.is(&POD), member.name().to_owned()))?)
    }

    pub fn template_of(&self, pod: &Object) -> Value {
        pods::template_of(pod, self.offer.source.as_ref())
    }

    /// One patch with the labels and, where it exists already, the owner.
    pub fn enrol(&self, member: &Object, labels: &Labels, owner: Option<&Object>) -> Flow {
        if has_labels(member, labels) && owner.is_none_or(|owner| member.is_controlled_by(owner)) {
            return Ok(());
        }
        let is_expected = |uid: &str| owner.into_iter().chain(&self.offer.source).any(|known| known.uid() == uid);
        if let Some(other) = member.controller().filter(|other| !is_expected(&other.uid)) {
            return Err(Problem::error(format!("{other} took {member} while this command ran")).into());
        }
        ensure(member, |member| {
            steps::set_labels(member, labels);
            self.offer.source.iter().for_each(|source| steps::disown(member, source.uid()));
            owner.iter().for_each(|owner| steps::own(member, owner));
        })
    }

    pub fn enrol_claims(&self, pod: &PodSlot, owner: Option<&Object>, snapshot: &Snapshot) -> Flow {
        let mut claims =
            pod.claims.iter().filter_map(|claim| Some((self.member(&CLAIM, &claim.name, snapshot)?, &claim.labels)));
        claims.try_for_each(|(claim, labels)| self.enrol(claim, labels, owner))
    }

    /// The same for a pod, whose revision goes into that patch.
    pub fn enrol_pod(&self, pod: &Object, labels: &Labels, revision: &str, owner: Option<&Object>) -> Flow {
        let mut labels = labels.clone();
        labels.insert(REVISION_LABEL.to_owned(), revision.to_owned());
        self.enrol(pod, &labels, owner)
    }

    /// Runs every step on a copy of the cluster, and keeps the plan.
    pub fn rehearse(mut self, request: &AdoptRequest, cx: Context) -> Result<Self> {
        let target = self.desired().reference();
        self.encoded = self.journal.encoded(&target)?;
        let (writes, world) = rehearse(cx.snapshot, |snapshot| self.steps(Context { snapshot, ..cx }))?;
        let mut plan = plan::assemble(target.clone(), self.forecasts(&world, cx)?, writes, cx);
        self.complete(&mut plan, cx)?;
        self.rehearsed = Rehearsed::new(request.queries(cx)?, plan, target, cx.snapshot);
        Ok(self)
    }

    /// What the controller does after the last write, which left `world`.
    fn forecasts(&self, world: &Snapshot, cx: Context) -> Result<Vec<SetForecast>> {
        let before = self.upsert.before.as_ref();
        let defaulted = |object: &Object| cx.registry.with_defaults(object);
        let Some(after) = self.upsert.live(world).filter(|_| !self.members.is_empty()) else {
            return sim::forecast(Change { live: before, desired: &defaulted(self.desired())?, after: world }, cx);
        };
        let (taken, world) = self.once_taken(after, world, cx.snapshot)?;
        let taken = defaulted(&taken)?;
        let mut desired = taken.clone();
        if self.interim.json() != self.desired().json() {
            desired = defaulted(&with_spec_of(&taken, self.desired())?)?;
        }
        let change = Change { live: Some(&taken), desired: &desired, after: &world };
        let mut forecasts = sim::forecast(change, Context { snapshot: &world, ..cx })?;
        if let (Some(before), Some(forecast)) = (before, forecasts.first_mut()) {
            let mut unlisted = diff::changes("spec", &lifted(before)?.value()["spec"], &desired.value()["spec"]);
            unlisted.retain(|change| forecast.changes.iter().all(|known| known.path != change.path));
            forecast.changes.extend(unlisted);
        }
        Ok(forecasts)
    }

    /// The adopter and the cluster once the members are taken, before the desired spec follows the interim one.
    fn once_taken(&self, rehearsed: &Object, world: &Snapshot, before: &Snapshot) -> Result<(Object, Snapshot)> {
        if self.upsert.before.is_none() && !self.adopter.is_rehearsed_in_full() {
            // A plain manifest stands for a finished rollout, provided that no member is in sight.
            let mut world = before.clone();
            for kind in self.adopter.instance_kind().into_iter().chain([&POD]) {
                before.list(kind, self.interim.namespace()).for_each(|member| drop(world.remove(&member.reference())));
            }
            world.insert(self.interim.clone());
            return Ok((self.interim.clone(), world));
        }
        let mut taken = edited(rehearsed, |taken| {
            set(taken, &["status", "observedGeneration"], json!(rehearsed.meta().generation))
        })?;
        if self.interim.json() != self.desired().json() {
            taken = with_spec_of(&taken, &self.interim)?;
        }
        let mut world = world.clone();
        world.insert(taken.clone());
        Ok((taken, world))
    }

    /// Adds the members, the derived manifest and the warnings to the plan.
    fn complete(&self, plan: &mut Plan, cx: Context) -> Result<()> {
        let mut steps: HashMap<_, Vec<_>> = HashMap::new();
        plan.steps().for_each(|step| steps.entry(step.instance.as_deref()).or_default().push(step));
        let (left, mut members) = (plan.remaining.iter().collect::<HashSet<_>>(), Vec::new());
        for member in &self.members {
            let (slot, is_claim) = (self.slot_of(member), member.is(&CLAIM));
            let differences = if is_claim { Vec::new() } else { self.adopter.drift(member, self, cx)? };
            let fate = slot.filter(|_| !is_claim).map_or(MemberFate::Stays, |Slot { name, .. }| {
                let steps = steps.get(&Some(name.as_str())).map_or(&[][..], Vec::as_slice);
                fate(member, steps, left.contains(name), plan.outcome)
            });
            members.push(MemberPlan { object: member.reference(), fate, differences });
        }
        plan.members = members;
        let takes_members = !self.members.is_empty();
        if takes_members && !plan.writes.is_empty() && matches!(plan.outcome, Outcome::Unchanged | Outcome::Ignored) {
            plan.outcome = Outcome::Complete;
        }
        plan.warnings.splice(0..0, self.warnings.clone());
        if takes_members && self.journal.derived {
            show_manifest(manifest_of(self.desired()), plan);
        }
        Ok(())
    }
}

fn still<'a>(planned: &Object, snapshot: &'a Snapshot) -> Option<&'a Object> {
    snapshot.find(&planned.reference()).filter(|now| now.uid() == planned.uid() && !now.is_terminating())
}

impl Procedure for Adoption {
    fn queries(&self, _: Context) -> Vec<Query> {
        self.rehearsed.queries.clone()
    }

    fn plan(&self, _: Context, _: &[usize]) -> Result<Vec<Planned>> {
        Ok(self.rehearsed.planned.clone())
    }

    fn trials(&self) -> &[Write] {
        &self.rehearsed.trials
    }

    fn next(&self, cx: Context, _: &Settled, has_written: bool) -> Result<Next> {
        // The server may store the one write of a plain update otherwise than it was sent.
        if has_written && !self.is_journalled {
            return Ok(Next::Done);
        }
        steps::next(self.steps(cx))
    }
}

/// The source as the journal keeps it.
fn record(source: &Object) -> Value {
    let mut manifest = manifest_of(source);
    set(&mut manifest, &["metadata", "uid"], json!(source.uid()));
    manifest
}

fn with_spec_of(object: &Object, other: &Object) -> Result<Object> {
    edited(object, |object| set(object, &["spec"], other.value()["spec"].clone()))
}

/// `steps` are those of the member's instance, and `is_left` says whether that stays outdated.
fn fate(member: &Object, steps: &[&Step], is_left: bool, outcome: Outcome) -> MemberFate {
    let of_pod =
        |step: &Step| step.pods.iter().find(|pod| pod.name.as_deref() == Some(member.name())).map(|pod| pod.action);
    let action = steps.iter().filter_map(|step| if member.is(&POD) { of_pod(step) } else { Some(step.action) }).max();
    match (action, outcome) {
        (Some(Action::Recreate | Action::Delete), _) => MemberFate::Recreated,
        (Some(Action::Restart), _) => MemberFate::Restarted,
        (_, Outcome::Unknown) => MemberFate::Unknown,
        (_, Outcome::Blocked | Outcome::Rejected) if is_left => MemberFate::Blocks,
        _ if is_left => MemberFate::Outdated,
        _ => MemberFate::Stays,
    }
}
