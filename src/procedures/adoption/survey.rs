//! Settles an adoption: who the members are, which spec wins, and whether every member has a slot in it.

use std::collections::HashSet;

use serde_json::json;

use super::steps::{Upsert, edited, has_labels, is_below, lifted};
use super::{Adopter, Adopters, Adoption, Journal, Offer, Phase, Slot, checks};
use crate::manifest;
use crate::model::value::{count, set};
use crate::model::{
    CLAIM, Kind, Notice, Object, ObjectRef, POD, Problem, Query, Reason, Result, Selector, hint, name_some,
};
use crate::plan::{self, other_writers};
use crate::sim::Context;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Policy {
    /// The members must exist, and what they are wins over a given spec
    #[default]
    Adopt,
    /// The given spec wins; members that are missing are created
    AdoptOrCreate,
}

pub struct AdoptRequest {
    pub adopters: &'static Adopters,
    pub adopter: ObjectRef,
    /// The user's file, as it was read.
    pub manifest: Option<Object>,
    pub policy: Policy,
    pub read_only: bool,
    /// The name of a [`Source`](super::Source).
    pub source: Option<String>,
    /// Each with the kinds that its type may mean.
    pub named: Vec<(Vec<&'static Kind>, String)>,
    pub selector: Option<Selector>,
}

impl AdoptRequest {
    pub fn queries(&self, cx: Context) -> Result<Vec<Query>> {
        let (mut queries, kind) = (self.adopters.queries(&self.adopter)?, self.adopters.source.kind());
        queries.extend(self.source.iter().map(|name| Query::named(*kind, &self.adopter.namespace, name)));
        queries.extend(cx.snapshot.find(&self.adopter).into_iter().flat_map(|live| plan::queries(live, cx)));
        Ok(queries)
    }

    pub fn settle(&self, cx: Context) -> Result<Adoption> {
        let (adopter, target) = (self.adopters.of(&self.adopter)?, &self.adopter);
        let (live, given) = (cx.snapshot.find(target), self.applied(cx)?);
        let is_given_back = |journal: &Journal| journal.phase == Phase::Released && journal.successor.is_some();
        let earlier = Journal::load(target, cx.snapshot)?.filter(|it| it.is_about(live) && !is_given_back(it));
        if earlier.as_ref().is_some_and(|journal| journal.phase == Phase::Releasing) {
            let message = format!("a release of {target} is unfinished");
            return Err(Problem::refused(message).with_hint(hint::plugin("release", target)));
        }
        live.map_or(Ok(()), checks::not_terminating)?;
        let survey = Survey { request: self, adopter, live, given, earlier, cx };
        let mut warnings = Vec::new();
        let offer = survey.offer()?;
        let desired = survey.desired(&offer, &mut warnings)?;
        let (desired, slots) = survey.make_room(desired, &offer, &mut warnings)?;
        survey.check_complete(&desired, &slots)?;
        checks::named_claims(self, &slots, cx.snapshot)?;
        let members = survey.members(&desired, &slots, &offer, &mut warnings)?;
        let upsert = Upsert { before: live.cloned(), desired: survey.made_safe(desired, &members)? };
        let mut adoption = Adoption::new(adopter, upsert, slots, members, offer, survey.earlier, cx.snapshot);
        adoption.journal.derived |= live.is_none() && self.policy == Policy::Adopt;
        adoption.interim = adopter.interim(&adoption)?;
        warnings.extend(checks::members(&adoption, self.adopters.source, cx.snapshot)?);
        warnings.extend(self.adopters.source.check(&adoption, cx.snapshot)?);
        adopter.check(&adoption, cx)?;
        adoption.warnings = warnings;
        Ok(adoption)
    }

    /// The adopter as `kubectl apply` would leave it.
    fn applied(&self, cx: Context) -> Result<Option<Object>> {
        let Some(manifest) = &self.manifest else { return Ok(None) };
        let live = cx.snapshot.find(&self.adopter).map(lifted).transpose()?;
        let shape = (cx.registry.require(manifest)?.layout().schema)(manifest);
        let applied = manifest::apply(live.as_ref().map(Object::value), manifest.value(), &shape)?;
        Object::from_value(&applied.desired).map(Some)
    }

    fn picks_members(&self) -> bool {
        self.source.is_some() || !self.named.is_empty() || self.selector.is_some()
    }

    fn needs_every_member(&self) -> bool {
        self.policy == Policy::Adopt || self.read_only
    }

    /// Whether a given spec wins over the cluster.
    fn wins(&self) -> bool {
        self.manifest.is_some() && self.policy == Policy::AdoptOrCreate
    }
}

struct Survey<'a> {
    request: &'a AdoptRequest,
    adopter: &'static dyn Adopter,
    live: Option<&'a Object>,
    given: Option<Object>,
    earlier: Option<Journal>,
    cx: Context<'a>,
}

impl Survey<'_> {
    fn unfinished(&self) -> Option<&Journal> {
        self.earlier.as_ref().filter(|journal| journal.phase == Phase::Adopting)
    }

    fn get(&self, kind: &Kind, name: &str) -> Option<&Object> {
        self.cx.snapshot.get(kind, &self.request.adopter.namespace, name)
    }

    fn instance(&self, desired: &Object, slot: &Slot) -> Option<&Object> {
        self.get(self.adopter.instance_kind().filter(|_| self.adopter.has_instances(desired))?, &slot.name)
    }

    fn missing(&self, what: &str) -> Problem {
        let (target, namespace) = (&self.request.adopter, &self.request.adopter.namespace);
        let hint = match self.request.read_only {
            true => "--read-only creates nothing; check the namespace and the names",
            false => "check the namespace and the names; --policy adopt-or-create creates what is missing",
        };
        let message = format!("a member of {target} is missing: {what} was not found in namespace {namespace}");
        Problem::error(message).with_hint(hint)
    }

    /// Whether the object hangs below the adopter already.
    fn is_inside(&self, object: &Object) -> bool {
        self.live.is_some_and(|live| is_below(object, live, self.cx.snapshot))
    }

    fn offer(&self) -> Result<Offer> {
        let (request, snapshot) = (self.request, self.cx.snapshot);
        let source = request.adopters.source.find(request, self.earlier.as_ref(), snapshot)?;
        let mut objects = if request.picks_members() { self.picked(source.as_ref())? } else { self.obvious()? };
        // A pod shares its labels and its name with its Instance, which speaks for it.
        let is_instance = |object: &&Object| self.adopter.instance_kind().is_some_and(|kind| object.is(kind));
        objects
            .iter_mut()
            .for_each(|object| *object = snapshot.owner(object).filter(is_instance).unwrap_or(object).clone());
        objects.retain(|object| !self.is_inside(object) && !object.is(&CLAIM));
        let journalled = self.unfinished().into_iter().flat_map(Journal::in_progress);
        objects.extend(journalled.filter_map(|entry| entry.namesake(&request.adopter.namespace, snapshot)).cloned());
        let mut offer = Offer { source, ..Offer::default() };
        self.add(&mut offer, objects);
        Ok(offer)
    }

    fn add(&self, offer: &mut Offer, objects: Vec<Object>) {
        let mut seen: HashSet<_> = offer.all().map(Object::to_string).collect();
        for object in objects.into_iter().filter(|object| seen.insert(object.to_string())) {
            if object.is(&POD) {
                offer.pods.push(object);
            } else if self.adopter.instance_kind().is_some_and(|kind| object.is(kind)) {
                offer.instances.push(object);
            }
        }
    }

    fn candidates(&self) -> impl Iterator<Item = &Object> {
        let kinds = self.adopter.instance_kind().into_iter().chain([&POD]);
        kinds.flat_map(|kind| self.cx.snapshot.list(kind, &self.request.adopter.namespace))
    }

    /// The members that the flags name.
    fn picked(&self, source: Option<&Object>) -> Result<Vec<Object>> {
        let request = self.request;
        let mut picked: Vec<_> =
            source.into_iter().flat_map(|source| self.cx.snapshot.children(source, &POD)).cloned().collect();
        for (kinds, name) in &request.named {
            let can_hold = |kind: &&Kind| [POD, CLAIM].contains(kind) || self.adopter.instance_kind() == Some(kind);
            let Some(kind) = kinds.iter().copied().find(can_hold) else {
                let kind = kinds.first().map_or("", |kind| kind.name).to_lowercase();
                return Err(Problem::refused(format!("{kind}/{name} cannot be a member of {}", request.adopter))
                    .with_hint("name a pod, a claim or an Instance of the adopter's own system"));
            };
            match self.get(kind, name) {
                Some(member) => picked.push(member.clone()),
                None if request.needs_every_member() => {
                    return Err(self.missing(&format!("{}/{name}", kind.name.to_lowercase())));
                }
                None => {}
            }
        }
        if let Some(selector) = &request.selector {
            let selected: Vec<_> =
                self.candidates().filter(|object| selector.matches(&object.meta().labels)).cloned().collect();
            if selected.is_empty() && request.needs_every_member() {
                return Err(self.missing(&format!("a pod or Instance with {selector}")));
            }
            picked.extend(selected);
        }
        Ok(picked)
    }

    /// Without flags: what `get` shows as unowned, or what is named after a new adopter.
    fn obvious(&self) -> Result<Vec<Object>> {
        let Some(live) = self.live else {
            let is_obvious = |object: &&Object| self.adopter.is_named_for(&self.request.adopter.name, object);
            return Ok(self.candidates().filter(is_obvious).cloned().collect());
        };
        let views = self.cx.registry.require(live)?.observe(live, self.cx)?;
        let unowned = views.iter().flat_map(|view| &view.unowned);
        Ok(unowned.filter_map(|member| self.cx.snapshot.find(member)).cloned().collect())
    }

    /// All that holds a slot and is not yet the adopter's own, with what an unfinished run has taken.
    fn members(
        &self,
        desired: &Object,
        slots: &[Slot],
        offer: &Offer,
        warnings: &mut Vec<Notice>,
    ) -> Result<Vec<Object>> {
        let offered: HashSet<_> = offer.all().map(Object::name).collect();
        let journalled =
            self.unfinished().into_iter().flat_map(Journal::in_progress).map(|entry| &*entry.uid).collect();
        let mut members = Vec::new();
        for slot in slots {
            let holders = self.holders(desired, slot, &journalled);
            let running = || holders.iter().filter(|holder| !holder.is(&CLAIM));
            let is_chosen = !self.request.picks_members() || running().any(|holder| offered.contains(holder.name()));
            let Some(other) = running().next().filter(|_| !is_chosen) else {
                members.extend(holders.into_iter().cloned());
                continue;
            };
            let message =
                format!("{other} holds a place of {desired} but was not chosen, which holds up its controller");
            let hint = "choose it too, or leave out --member and -l to take all";
            if self.live.is_none() {
                return Err(Problem::refused(message).with_hint(hint));
            }
            warnings.push(Notice::new(Reason::UnownedMembers, message).with_hint(hint));
        }
        Ok(members)
    }

    fn holders(&self, desired: &Object, slot: &Slot, journalled: &HashSet<&str>) -> Vec<&Object> {
        let is_loose = |object: &Object, owner: Option<&Object>| {
            let was_taken = journalled.contains(object.uid()) && !object.is_terminating();
            was_taken || !owner.is_some_and(|owner| object.is_controlled_by(owner))
        };
        let instance = self.instance(desired, slot);
        let owner = if self.adopter.has_instances(desired) { instance } else { self.live };
        let mut holders = Vec::from_iter(instance.filter(|instance| is_loose(instance, self.live)));
        for wanted in &slot.pods {
            let pod = self.get(&POD, &wanted.name).filter(|pod| is_loose(pod, owner));
            holders.extend(pod);
            for wanted in &wanted.claims {
                // A retained claim has the labels and no owner, and needs nothing.
                let is_due =
                    |claim: &&Object| !has_labels(claim, &wanted.labels) || (pod.is_some() && is_loose(claim, owner));
                holders.extend(self.get(&CLAIM, &wanted.name).filter(is_due));
            }
        }
        holders
    }

    fn desired(&self, offer: &Offer, warnings: &mut Vec<Notice>) -> Result<Object> {
        let target = &self.request.adopter;
        let defaulted = |given| self.cx.registry.with_defaults(given);
        match (self.given.as_ref().map(defaulted).transpose()?, self.live, self.request.policy) {
            (Some(given), _, Policy::AdoptOrCreate) => Ok(given),
            (given, Some(live), _) => {
                if given.is_some_and(|desired| Upsert { before: Some(live.clone()), desired }.changes_spec()) {
                    let message = format!("{live} keeps its spec, which differs from the manifest");
                    let hint = "to write the manifest, add --policy adopt-or-create";
                    warnings.push(Notice::new(Reason::LiveStateWins, message).with_hint(hint));
                }
                lifted(live)
            }
            (None, None, Policy::AdoptOrCreate) => {
                Err(Problem::usage(format!("{target} does not exist, and adopt-or-create needs its spec"))
                    .with_hint("give it with -f FILE, or derive it from the members with --policy adopt"))
            }
            (_, None, Policy::Adopt) => self.derived(offer),
        }
    }

    fn derived(&self, offer: &Offer) -> Result<Object> {
        let target = &self.request.adopter;
        if offer.all().next().is_none() {
            return Err(self.missing(&format!("a pod or Instance named after {target}")));
        }
        // A spec is derived only from members that can be had.
        let source = self.request.adopters.source;
        offer.all().try_for_each(|member| checks::available(member, offer, target, source, self.cx.snapshot))?;
        let metadata = json!({"name": target.name, "namespace": target.namespace});
        let empty = || json!({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata});
        let mut manifest = self.given.as_ref().map_or_else(empty, Object::to_value);
        self.adopter.describe(&mut manifest, offer, self.cx.snapshot)?;
        Object::from_value(&manifest)
    }

    /// Adds the safe defaults, to a spec that is written anyway or that is about to get volumes.
    fn made_safe(&self, desired: Object, members: &[Object]) -> Result<Object> {
        let is_written = self.live.is_none() || self.request.wins();
        if desired.controller().is_none() && (is_written || members.iter().any(|member| member.is(&CLAIM))) {
            return edited(&desired, |manifest| self.adopter.complete(manifest, self.cx.snapshot));
        }
        Ok(desired)
    }

    /// Raises the count where that alone gives every member a slot; otherwise the controller would delete one.
    fn make_room(&self, desired: Object, offer: &Offer, warnings: &mut Vec<Notice>) -> Result<(Object, Vec<Slot>)> {
        let (mut offer, mut counted) = (offer.clone(), self.adopter.counted(&desired, self.cx.snapshot));
        counted.retain(|object| !self.is_inside(object));
        self.add(&mut offer, counted);
        let slots = self.adopter.slots(&desired, &offer, self.cx)?;
        let astray = misfits(&offer, &slots);
        if astray.is_empty() {
            return Ok((desired, slots));
        }
        let may_grow =
            !self.request.wins() && desired.controller().is_none() && other_writers::delivery_tool(&desired).is_none();
        if may_grow && let Some(replicas) = count(&desired.value()["spec"]["replicas"]) {
            let more = replicas + astray.len();
            let grown = edited(&desired, |grown| set(grown, &["spec", "replicas"], json!(more)))?;
            if let Ok(slots) = self.adopter.slots(&grown, &offer, self.cx)
                && misfits(&offer, &slots).is_empty()
            {
                let message =
                    format!("{desired} grows from {replicas} to {more} replicas, so that no member is deleted");
                let hint =
                    format!("to shrink it afterwards: {}", hint::on("scale", &desired).flag("--replicas", replicas));
                warnings.push(Notice::new(Reason::ReplicasRaised, message).with_hint(hint));
                return Ok((grown, slots));
            }
        }
        let astray = name_some(astray.iter().map(ToString::to_string));
        let message = format!("{desired} has no place for {astray}, and its controller deletes such a member");
        let hint = "a member cannot be renamed: the adopter's name and replicas must give the names that they have";
        Err(Problem::refused(message).with_hint(hint))
    }

    /// A repair takes what it finds, since the adopter is making the rest already.
    fn check_complete(&self, desired: &Object, slots: &[Slot]) -> Result<()> {
        let request = self.request;
        let bare = slots.iter().filter(|slot| self.instance(desired, slot).is_none());
        let pods = bare.flat_map(|slot| &slot.pods).map(|pod| &pod.name);
        let missing: Vec<_> = pods.filter(|name| self.get(&POD, name).is_none()).collect();
        let has_some = missing.len() < slots.iter().map(|slot| slot.pods.len()).sum();
        let is_repair = self.given.is_none() && !request.read_only && has_some;
        let goes_on = self.live.is_some() && (is_repair || self.unfinished().is_some());
        if missing.is_empty() || !request.needs_every_member() || goes_on {
            return Ok(());
        }
        Err(self.missing(&name_some(missing)))
    }
}

fn misfits<'a>(offer: &'a Offer, slots: &[Slot]) -> Vec<&'a Object> {
    let instances: HashSet<_> = slots.iter().map(|slot| slot.name.as_str()).collect();
    let pods: HashSet<_> = slots.iter().flat_map(|slot| &slot.pods).map(|pod| pod.name.as_str()).collect();
    let has_slot = |object: &Object| if object.is(&POD) { &pods } else { &instances }.contains(object.name());
    offer.all().filter(|object| !has_slot(object)).collect()
}
