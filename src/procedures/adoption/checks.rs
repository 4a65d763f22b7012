//! What is refused whatever the system.

use serde_json::Value;

use super::adopt::Adoption;
use super::pods::{self, claim_name};
use super::steps::{Labels, labels_in};
use super::survey::AdoptRequest;
use super::{ClaimSlot, DISRUPTION_BUDGET, NETWORK_POLICY, Offer, PodSlot, SERVICE, Slot, Source};
use crate::model::value::{items, text};
use crate::model::{
    CLAIM, Notice, Object, ObjectRef, OwnerRef, POD, Problem, Reason, Result, Selector, Snapshot, hint, name_some,
};
use crate::plan::other_writers;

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

pub fn available(
    member: &Object,
    offer: &Offer,
    adopter: &ObjectRef,
    source: &dyn Source,
    snapshot: &Snapshot,
) -> Result<()> {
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
    let release = hint::kubectl("instance release", member.namespace()).arg(owner);
    let hint = match owner.is(source.kind()) {
        true => format!("to take all pods of that {}, add --from {owner}", source.kind().name),
        false => format!("have it let go first, as with: {release}"),
    };
    Err(Problem::refused(format!("{member} is controlled by {owner}")).with_hint(hint))
}

pub fn named_claims(request: &AdoptRequest, slots: &[Slot], snapshot: &Snapshot) -> Result<()> {
    let wanted = || slots.iter().flat_map(|slot| &slot.pods).flat_map(|pod| &pod.claims);
    let named = request.named.iter().filter(|(kinds, _)| kinds.contains(&&CLAIM));
    let mut found = named.filter_map(|(_, name)| snapshot.get(&CLAIM, &request.adopter.namespace, name));
    let Some(claim) = found.find(|claim| wanted().all(|wanted| wanted.name != claim.name())) else { return Ok(()) };
    Err(Problem::refused(format!("{} has no claim template that gives the name of {claim}", request.adopter))
        .with_hint("a claim cannot be renamed; it must be called TEMPLATE-POD"))
}

pub fn members(adoption: &Adoption, source: &dyn Source, snapshot: &Snapshot) -> Result<Vec<Notice>> {
    let desired = adoption.desired();
    if let Some(owner) = desired.controller().filter(|_| adoption.upsert.changes_spec()) {
        return Err(Problem::refused(format!("{desired} belongs to {owner}, which would undo a change to its spec"))
            .with_hint("adopt without -f, and make the change with apply"));
    }
    let offer = Offer {
        instances: adoption.members.iter().filter(|member| !member.is(&POD) && !member.is(&CLAIM)).cloned().collect(),
        pods: Vec::new(),
        source: adoption.offer.source.clone(),
    };
    let selectors = Selectors::read(desired.namespace(), snapshot);
    for (member, labels) in adoption.labelled() {
        available(member, &offer, &desired.reference(), source, snapshot)?;
        let mut after = member.meta().labels.clone();
        after.extend(labels.clone());
        selectors.keep(member, &after, "")?;
    }
    let mut doubt = None;
    for (pod, slot) in adoption.pods() {
        doubt = doubt.or(selectors.keep_replacement(pod, slot, source)?);
        let renamed = |claim: &ClaimSlot| claim_name(pod, &claim.volume).filter(|name| *name != claim.name);
        if let Some((name, claim)) = slot.claims.iter().find_map(|claim| Some((renamed(claim)?, claim))) {
            let message = format!(
                "{pod} keeps its volume {} in the claim {name}; made again by {desired}, it would start on an empty {}",
                claim.volume, claim.name
            );
            let hint = "a claim cannot be renamed: name the claim template after it";
            return Err(Problem::refused(message).with_hint(hint));
        }
        if adoption.journal.derived && adoption.upsert.before.is_none() {
            let differences = pods::spec_differences(&adoption.template_of(pod), &slot.template);
            if !differences.is_empty() {
                return Err(pods::no_one_spec(desired, pod, &differences));
            }
        }
    }
    Ok(changed_subdomain(adoption).into_iter().chain(doubt).chain(unread(snapshot)).collect())
}

fn changed_subdomain(adoption: &Adoption) -> Option<Notice> {
    let subdomain = |pod: &Object| text(&pod.value()["spec"]["subdomain"]).to_owned();
    let (pod, slot) =
        adoption.pods().find(|(pod, slot)| !subdomain(pod).is_empty() && subdomain(pod) != slot.subdomain)?;
    let (old, new) = (subdomain(pod), if slot.subdomain.is_empty() { "none" } else { &slot.subdomain });
    let message = format!(
        "{pod} has the subdomain {old}, which cannot change; a pod that is made again gets {new}, and so another DNS name"
    );
    let hint = format!("keep service/{old} as long as an adopted pod runs");
    Some(Notice::new(Reason::Subdomain, message).with_hint(hint))
}

/// The Services, disruption budgets and network policies of a namespace, with each selector of pods in them.
pub struct Selectors<'a>(Vec<(&'a Object, Selector)>);

impl<'a> Selectors<'a> {
    pub fn read(namespace: &str, snapshot: &'a Snapshot) -> Self {
        let services = snapshot.list(&SERVICE, namespace);
        let mut all: Vec<_> =
            services.map(|it| (it, Selector::of(labels_in(&it.value()["spec"]["selector"])))).collect();
        for object in [DISRUPTION_BUDGET, NETWORK_POLICY].iter().flat_map(|kind| snapshot.list(kind, namespace)) {
            let spec = &object.value()["spec"];
            let rules = items(&spec["ingress"]).iter().chain(items(&spec["egress"]));
            let peers = rules.flat_map(|rule| items(&rule["from"]).iter().chain(items(&rule["to"])));
            let given = [&spec["selector"], &spec["podSelector"]].into_iter().chain(peers.map(|it| &it["podSelector"]));
            all.extend(given.filter_map(Selector::from_value).map(|selector| (object, selector)));
        }
        all.retain(|(_, selector)| !selector.is_empty());
        Self(all)
    }

    /// Refuses labels with which a member would no longer be selected. `when` completes the sentence.
    pub fn keep(&self, member: &Object, after: &Labels, when: &str) -> Result<()> {
        let before = &member.meta().labels;
        let drops =
            |(_, selector): &&(_, Selector)| member.is(&POD) && selector.matches(before) && !selector.matches(after);
        let Some((object, selector)) = self.0.iter().find(drops) else { return Ok(()) };
        let is_needed = |key: &&String| {
            let mut without = before.clone();
            without.remove(*key);
            after.get(*key) != before.get(*key) && !selector.matches(&without)
        };
        Err(Problem::refused(format!("{member} would drop out of {object}, which selects {selector}{when}"))
            .with_hint(format!("first make that selector do without: {}", name_some(before.keys().filter(is_needed)))))
    }

    /// Refuses a slot whose later pods would lack a label that selects this one, or that it reads.
    ///
    /// A label of unknown origin may be set again at run time, as a database's role is, and only gets a warning.
    fn keep_replacement(&self, pod: &Object, slot: &PodSlot, source: &dyn Source) -> Result<Option<Notice>> {
        let mut given = labels_in(&slot.template["metadata"]["labels"]);
        given.extend(slot.labels.clone());
        let mut replacement = pod.meta().labels.clone();
        replacement.retain(|key, _| !source.identity_labels().contains(&key.as_str()));
        replacement.extend(given.clone());
        self.keep(pod, &replacement, ", once it is made again")?;
        let doubt = self.keep(pod, &given, ", unless its successor gets its labels again").err();
        let is_lost = |key: &&str| pod.label(key).is_some() && !replacement.contains_key(*key);
        if let Some(key) = labels_read(&slot.template["spec"]).into_iter().find(is_lost) {
            let message = format!("{pod} reads its label {key}, which it would lack once it is made again");
            return Err(Problem::refused(message)
                .with_hint("first have it take that value from another label, or from its name"));
        }
        Ok(doubt.map(|it| Notice::new(Reason::Service, it.message).with_hint("select by labels of the template")))
    }
}

/// The labels that a pod's variables and files get through the downward API.
fn labels_read(value: &Value) -> Vec<&str> {
    let own = text(&value["fieldRef"]["fieldPath"]).strip_prefix("metadata.labels[");
    let inner = items(value).iter().chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    own.map(|key| key.trim_matches([']', '\'', '"'])).into_iter().chain(inner.flat_map(labels_read)).collect()
}

/// Says which of those kinds could not be checked.
fn unread(snapshot: &Snapshot) -> Option<Notice> {
    let unread =
        snapshot.unreadable().iter().filter(|(query, _)| [DISRUPTION_BUDGET, NETWORK_POLICY].contains(&query.kind));
    let kinds = name_some(unread.map(|(query, _)| query.kind.resource()));
    let message = format!("{kinds} could not be read, so it is not checked that they still select the pods");
    (!kinds.is_empty()).then(|| Notice::new(Reason::NotRead, message))
}
