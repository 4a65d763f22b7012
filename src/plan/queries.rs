//! What must be read for a target.

use super::other_writers;
use crate::model::{CLAIM, Intent, Object, Query, Request};
use crate::sim::{Context, Tier};

/// All that follows from what is in the snapshot so far. Ask again until nothing is new.
pub fn queries(object: &Object, cx: Context) -> Vec<Query> {
    let object = cx.snapshot.find(&object.reference()).unwrap_or(object);
    let owners = cx.snapshot.owner_chain(object).owners;
    let mut queries = Vec::new();
    for (height, member) in [object].into_iter().chain(&owners).enumerate() {
        let Some(controller) = cx.registry.of(member) else { break };
        queries.push(Query {
            optional: height > 0,
            ..Query::named(*controller.layout().kind, member.namespace(), member.name())
        });
        if let Some((owner, kind)) =
            member.controller().and_then(|owner| Some((owner, cx.registry.kind(&owner.api_version, &owner.kind)?)))
        {
            queries.push(Query::named(*kind, member.namespace(), &owner.name).optional());
        }
        if height == 0 || cx.registry.of(object).is_some_and(|own| own.layout().tier != Tier::Instance) {
            queries.extend(controller.queries(member, cx));
        }
    }
    let named = super::volumes::named_claims(&object.value()["spec"]);
    queries.extend(named.into_iter().map(|name| Query::named(CLAIM, object.namespace(), name).optional()));
    queries
}

/// The same for a change, whose manifest may name things that the live object does not.
pub fn reads_for(intent: &Intent, cx: Context) -> Vec<Query> {
    let manifests = intent.requests.iter().filter_map(|request| match request {
        Request::Apply(manifest) => Some(manifest),
        _ => None,
    });
    let mut all: Vec<_> = cx.snapshot.find(&intent.target).map(|live| queries(live, cx)).unwrap_or_default();
    for manifest in manifests {
        all.extend(queries(manifest, cx));
        all.extend(cx.registry.of(manifest).into_iter().flat_map(|controller| controller.queries(manifest, cx)));
    }
    if !intent.requests.is_empty() {
        all.extend(reads_for_draft(intent, cx).unwrap_or_default());
        all.extend(other_writers::autoscaler_reads(&intent.target.namespace));
    }
    all
}

/// Under an operator, what must be read depends on the spec that the edits lead to.
fn reads_for_draft(intent: &Intent, cx: Context) -> Option<Vec<Query>> {
    let root = super::Family::find(&intent.target, cx).ok()?.root;
    let controller = cx.registry.of(&root).filter(|it| it.layout().operations.is_some())?;
    Some(controller.queries(super::route::route(intent, &Default::default(), cx).ok()?.desired(), cx))
}
