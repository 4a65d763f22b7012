//! What must be read for a target.

use super::other_writers;
use crate::model::{CLAIM, Intent, Object, Read, Request};
use crate::sim::{Context, Tier};

/// All that follows from what is in the snapshot so far. Ask again until nothing is new.
pub fn reads(object: &Object, cx: Context) -> Vec<Read> {
    let object = cx.snapshot.find(&object.reference()).unwrap_or(object);
    let owners = cx.snapshot.owner_chain(object).owners;
    let mut reads = Vec::new();
    for (height, member) in [object].into_iter().chain(&owners).enumerate() {
        let Some(controller) = cx.registry.of(member) else { break };
        reads.push(Read {
            optional: height > 0,
            ..Read::named(*controller.layout().kind, member.namespace(), member.name())
        });
        if let Some((owner, kind)) =
            member.controller().and_then(|owner| Some((owner, cx.registry.kind(&owner.api_version, &owner.kind)?)))
        {
            reads.push(Read::named(*kind, member.namespace(), &owner.name).optional());
        }
        if height == 0 || cx.registry.of(object).is_some_and(|own| own.layout().tier != Tier::Instance) {
            reads.extend(controller.reads(member, cx));
        }
    }
    let named = super::volumes::named_claims(&object.value()["spec"]);
    reads.extend(named.into_iter().map(|name| Read::named(CLAIM, object.namespace(), name).optional()));
    reads
}

/// The same for a change, whose manifest may name things that the live object does not.
pub fn reads_for(intent: &Intent, cx: Context) -> Vec<Read> {
    let manifests = intent.requests.iter().filter_map(|request| match request {
        Request::Apply(manifest) => Object::from_value(manifest).ok(),
        _ => None,
    });
    let mut all: Vec<_> = cx.snapshot.find(&intent.target).map(|live| reads(live, cx)).unwrap_or_default();
    for manifest in manifests {
        all.extend(reads(&manifest, cx));
        all.extend(cx.registry.of(&manifest).into_iter().flat_map(|controller| controller.reads(&manifest, cx)));
    }
    if !intent.requests.is_empty() {
        all.extend(other_writers::autoscaler_reads(&intent.target.namespace));
    }
    all
}
