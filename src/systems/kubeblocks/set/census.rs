//! Finds a set's members in a snapshot.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::json;

use super::design::Design;
use crate::model::value::{remove, set};
use crate::model::{CLAIM, Object, POD, Result};
use crate::sim::Context;
use crate::systems::kubeblocks::api::{self, INSTANCE, label};
use crate::systems::kubeblocks::blueprint::Blueprint;
use crate::systems::kubeblocks::member::{Member, claims_by_member};
use crate::systems::kubeblocks::packed;
use crate::systems::kubeblocks::pod::{Judge, PodState};
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::spec::{MemberSpec, is_observed, read_spec};

/// The members of `set`, whose spec is `design`, by name.
pub fn take(
    set: &Object,
    design: &Design,
    judge: &mut Judge,
    release: &Release,
    cx: Context,
) -> Result<BTreeMap<String, Member>> {
    let is_instance = design.spec.instance_mode;
    let mut members = if is_instance { instances(set, judge, release, cx)? } else { pods(set, design, release, cx)? };
    let claims = cx.snapshot.list(&CLAIM, set.namespace()).filter_map(|claim| {
        let member = claim.label(if is_instance { label::INSTANCE } else { label::POD_NAME })?;
        let belongs =
            if is_instance { api::is_instance_member(claim, member) } else { api::is_set_member(claim, set.name()) };
        (belongs && members.contains_key(member)).then_some((member, claim))
    });
    let mut claims = claims_by_member(claims)?;
    // A dump without claims must not make a scale-in look harmless.
    let were_left_out = claims.is_empty() && !cx.snapshot.covers(&CLAIM);
    for member in members.values_mut() {
        let blueprint = member.held.as_ref().or(design.blueprint_of(&member.name)).unwrap_or(design.blueprint(""));
        let expected = || blueprint.claims(set.name(), &member.name).collect();
        member.claims =
            if were_left_out { expected() } else { claims.remove(member.name.as_str()).unwrap_or_default() };
    }
    Ok(members)
}

/// The healthy members that a finished rollout of `design` has.
pub fn assume(set: &str, design: &Design) -> BTreeMap<String, Member> {
    let slots = design.slots.iter().filter(|_| !design.spec.is_stopped());
    let member = |name, template| Member::assumed(name, set, design.blueprint(template), design.spec.instance_mode);
    slots.map(|slot| (slot.name.clone(), member(&slot.name, &slot.template))).collect()
}

fn pods(set: &Object, design: &Design, release: &Release, cx: Context) -> Result<BTreeMap<String, Member>> {
    let status = &set.value()["status"];
    let published = ["updateRevisions", "deferredUpdatedRevisions"].map(|map| packed::revisions(&status[map]));
    let is_observed = is_observed(set);
    let member = |pod: &Object| {
        let revisions: Vec<_> = published.iter().filter_map(|map| map.get(pod.name())).map(String::as_str).collect();
        let blueprint = design.blueprint_of(pod.name()).filter(|_| is_observed && !revisions.is_empty());
        let state = PodState::read(pod, blueprint.map(|blueprint| (blueprint, revisions.as_slice())), release)?;
        Ok((pod.name().to_owned(), Member::of_pod(pod, state, &design.spec.member, cx)?))
    };
    cx.snapshot.list(&POD, set.namespace()).filter(|pod| api::is_set_member(pod, set.name())).map(member).collect()
}

fn instances(set: &Object, judge: &mut Judge, release: &Release, cx: Context) -> Result<BTreeMap<String, Member>> {
    let mut blueprints = HashMap::new();
    let member = |instance: &Object| {
        let spec = without_identity(read_spec(instance)?, set.name(), instance.name());
        let held = blueprints.entry(spec).or_insert_with_key(|spec| Rc::new(Blueprint::new(spec.clone())));
        let mut member = Member::of_instance(instance, held, release, cx)?;
        member.follow_own_spec(judge)?;
        Ok((instance.name().to_owned(), member))
    };
    cx.snapshot
        .list(&INSTANCE, set.namespace())
        .filter(|each| api::is_set_member(each, set.name()))
        .map(member)
        .collect()
}

/// The fields that a set writes into each Instance's template.
pub fn identity(set: &str, instance: &str) -> [(&'static str, String); 2] {
    [("hostname", instance.to_owned()), ("subdomain", format!("{set}-headless"))]
}

/// Makes an Instance's spec comparable with its set's: the identity goes, unless it is wrong or missing.
fn without_identity(mut spec: MemberSpec, set_name: &str, instance: &str) -> MemberSpec {
    for (field, expected) in identity(set_name, instance) {
        if remove(&mut spec.template, &["spec", field]).is_none_or(|value| value != expected) {
            set(&mut spec.template, &["spec", field], json!("(another)"));
        }
    }
    spec
}
