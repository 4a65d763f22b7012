//! What is refused whatever the system.

use super::adopter::{Offer, Place};
use super::journal::{Journal, Phase};
use super::pods::{self, claim_name};
use super::request::Request;
use super::selectors::{self, Selectors};
use super::steps::Adoption;
use crate::model::value::text;
use crate::model::{CLAIM, Notice, Object, ObjectRef, OwnerRef, POD, Problem, Reason, Result, Snapshot, hint};
use crate::plan::other_writers;
use crate::systems::statefulset::STATEFUL_SET;

pub fn adopter(target: &ObjectRef, live: Option<&Object>, earlier: Option<&Journal>) -> Result<()> {
    if earlier.is_some_and(|journal| journal.phase == Phase::Releasing) {
        return Err(
            Problem::refused(format!("a release of {target} is unfinished")).with_hint(hint::plugin("release", target))
        );
    }
    live.map_or(Ok(()), not_terminating)
}

pub fn not_terminating(object: &Object) -> Result<()> {
    if object.is_terminating() {
        return Err(Problem::refused(format!("{object} is being deleted, which cannot be undone"))
            .with_hint("run the command again once it is gone"));
    }
    Ok(())
}

/// Refuses to delete an object that something would make again.
pub fn not_remade(object: &Object) -> Result<()> {
    let maker = object.controller().map(ToString::to_string).or_else(|| other_writers::delivery_tool(object));
    let Some(maker) = maker else { return Ok(()) };
    Err(Problem::refused(format!("{object} belongs to {maker}, which would make it again and take the members back"))
        .with_hint("detach it from that first, without deleting it"))
}

/// A spec is derived only from members that can be had.
pub fn offer(offer: &Offer, adopter: &ObjectRef, snapshot: &Snapshot) -> Result<()> {
    offer.all().try_for_each(|member| available(member, offer, adopter, snapshot))
}

fn available(member: &Object, offer: &Offer, adopter: &ObjectRef, snapshot: &Snapshot) -> Result<()> {
    not_terminating(member)?;
    if let Some(pod) = member.meta().owner_references.iter().find(|owner| owner.is(&POD) && member.is(&CLAIM)) {
        return Err(Problem::refused(format!("{member} belongs to {pod}, and is deleted with it"))
            .with_hint("remove that owner reference first"));
    }
    let is_friend = |object: &Object| {
        object.reference().same_name(adopter) || offer.instances.iter().any(|instance| instance.uid() == object.uid())
    };
    let is_source = |owner: &OwnerRef| offer.source.as_ref().is_some_and(|source| source.uid() == owner.uid);
    let Some(owner) = member.controller().filter(|owner| !is_source(owner)) else { return Ok(()) };
    if snapshot.owner_chain(member).owners.iter().any(is_friend) {
        return Ok(());
    }
    let hint = match owner.is(&STATEFUL_SET) {
        true => format!("to take all pods of that StatefulSet, add --from {owner}"),
        false => format!(
            "have it let go first, as with: {}",
            hint::kubectl("instance release", member.namespace()).arg(owner)
        ),
    };
    Err(Problem::refused(format!("{member} is controlled by {owner}")).with_hint(hint))
}

pub fn named_claims(request: &Request, places: &[Place], snapshot: &Snapshot) -> Result<()> {
    let wanted = || places.iter().flat_map(|place| &place.pods).flat_map(|pod| &pod.claims);
    let named = request.named.iter().filter(|(kinds, _)| kinds.contains(&CLAIM));
    let mut found = named.filter_map(|(_, name)| snapshot.get(&CLAIM, &request.adopter.namespace, name));
    let Some(claim) = found.find(|claim| wanted().all(|wanted| wanted.name != claim.name())) else { return Ok(()) };
    Err(Problem::refused(format!("{} has no claim template that gives the name of {claim}", request.adopter))
        .with_hint("a claim cannot be renamed; it must be called TEMPLATE-POD"))
}

pub fn members(adoption: &Adoption, snapshot: &Snapshot) -> Result<Vec<Notice>> {
    let desired = &adoption.blueprint.desired;
    if let Some(owner) = desired.controller().filter(|_| adoption.blueprint.changes_spec()) {
        return Err(Problem::refused(format!("{desired} belongs to {owner}, which would undo a change to its spec"))
            .with_hint("adopt without -f, and make the change with apply"));
    }
    let offer = Offer {
        instances: adoption.members.iter().filter(|member| !member.is(&POD) && !member.is(&CLAIM)).cloned().collect(),
        pods: Vec::new(),
        source: adoption.offer.source.clone(),
    };
    let selectors = Selectors::read(desired.namespace(), snapshot);
    for (member, labels) in adoption.placed() {
        available(member, &offer, &desired.reference(), snapshot)?;
        let mut after = member.meta().labels.clone();
        after.extend(labels.clone());
        selectors.keep(member, &after, "")?;
    }
    let mut doubt = None;
    for (pod, place) in adoption.pods() {
        doubt = doubt.or(selectors.keep_successor(pod, place)?);
        let renamed = place
            .claims
            .iter()
            .find_map(|claim| Some((claim_name(pod, &claim.volume).filter(|name| *name != claim.name)?, claim)));
        if let Some((name, claim)) = renamed {
            let message = format!(
                "{pod} keeps its volume {} in the claim {name}; made again by {desired}, it would start on an empty {}",
                claim.volume, claim.name
            );
            return Err(
                Problem::refused(message).with_hint("a claim cannot be renamed: name the claim template after it")
            );
        }
        if adoption.journal.derived && adoption.blueprint.before.is_none() {
            let differences = pods::spec_differences(&adoption.template_of(pod), &place.template);
            if !differences.is_empty() {
                return Err(pods::no_one_spec(desired, pod, &differences));
            }
        }
    }
    Ok(changed_subdomain(adoption).into_iter().chain(doubt).chain(selectors::unread(snapshot)).collect())
}

fn changed_subdomain(adoption: &Adoption) -> Option<Notice> {
    let subdomain = |pod: &Object| text(&pod.value()["spec"]["subdomain"]).to_owned();
    let (pod, place) =
        adoption.pods().find(|(pod, place)| !subdomain(pod).is_empty() && subdomain(pod) != place.subdomain)?;
    let (old, new) = (subdomain(pod), if place.subdomain.is_empty() { "none" } else { &place.subdomain });
    let message = format!(
        "{pod} has the subdomain {old}, which cannot change; a pod that is made again gets {new}, and so another DNS name"
    );
    Some(
        Notice::new(Reason::Subdomain, message).with_hint(format!("keep service/{old} as long as an adopted pod runs")),
    )
}
