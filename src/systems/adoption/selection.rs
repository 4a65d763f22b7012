//! Who the members of an adoption are.

use std::collections::HashSet;

use super::adopter::{Offer, Place};
use super::flow::has_labels;
use super::journal::Journal;
use super::source;
use super::survey::Survey;
use crate::model::{CLAIM, Kind, Notice, Object, POD, Problem, Reason, Result};

impl Survey<'_> {
    /// Whether the object hangs below the adopter already.
    pub(super) fn is_inside(&self, object: &Object) -> bool {
        let owns =
            |live: &Object| self.cx.snapshot.owner_chain(object).owners.iter().any(|owner| owner.uid() == live.uid());
        self.live.is_some_and(owns)
    }

    pub(super) fn offer(&self) -> Result<Offer> {
        let (request, snapshot) = (self.request, self.cx.snapshot);
        let source = source::find(request, self.earlier.as_ref(), snapshot)?;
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

    pub(super) fn add(&self, offer: &mut Offer, objects: Vec<Object>) {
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
            source.into_iter().flat_map(|source| source::pods(source, self.cx.snapshot)).cloned().collect();
        for (kinds, name) in &request.named {
            let can_hold = |kind: &&Kind| [POD, CLAIM].contains(kind) || self.adopter.instance_kind() == Some(kind);
            let Some(kind) = kinds.iter().find(can_hold) else {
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
        Ok(views
            .iter()
            .flat_map(|view| &view.unowned)
            .filter_map(|member| self.cx.snapshot.find(member))
            .cloned()
            .collect())
    }

    /// All that holds a place and is not yet the adopter's own, with what an unfinished run has taken.
    pub(super) fn members(
        &self,
        desired: &Object,
        places: &[Place],
        offer: &Offer,
        warnings: &mut Vec<Notice>,
    ) -> Result<Vec<Object>> {
        let offered: HashSet<_> = offer.all().map(Object::name).collect();
        let journalled =
            self.unfinished().into_iter().flat_map(Journal::in_progress).map(|entry| &*entry.uid).collect();
        let mut members = Vec::new();
        for place in places {
            let holders = self.holders(desired, place, &journalled);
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

    fn holders(&self, desired: &Object, place: &Place, journalled: &HashSet<&str>) -> Vec<&Object> {
        let is_loose = |object: &Object, owner: Option<&Object>| {
            let was_taken = journalled.contains(object.uid()) && !object.is_terminating();
            was_taken || !owner.is_some_and(|owner| object.is_controlled_by(owner))
        };
        let instance = self.instance(desired, place);
        let owner = if self.adopter.has_instances(desired) { instance } else { self.live };
        let mut holders = Vec::from_iter(instance.filter(|instance| is_loose(instance, self.live)));
        for wanted in &place.pods {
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
}
