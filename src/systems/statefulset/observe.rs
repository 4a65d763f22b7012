//! What must be read for a set, and how its pods are.

use super::ending::{awaits_hook, is_paused};
use super::revisions::is_observed;
use super::world::{Member, State, World};
use crate::model::value::{count, items};
use crate::model::{
    CLAIM, CONTROLLER_REVISION, Health, InstanceView, Notice, Object, POD, Read, Reason, Selector, SetView,
};
use crate::sim::Context;

const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const NAMES_READ: usize = 50;

pub fn reads(set: &Object) -> Vec<Read> {
    let spec = &set.value()["spec"];
    let labelled = |kind, selector: Option<Selector>| {
        selector.filter(|selector| !selector.is_empty()).map(|selector| Read::labelled(kind, set.namespace(), selector))
    };
    let selector = Selector::from_value(&spec["selector"]);
    // Claims carry the selector's plain labels only.
    let of_claims = Selector::from_value(&serde_json::json!({"matchLabels": spec["selector"]["matchLabels"]}));
    let of_claims = of_claims.filter(|_| !items(&spec["volumeClaimTemplates"]).is_empty());
    // A pod that the selector misses may still hold a name, as after the set was made anew with another selector.
    let (start, replicas) = (count(&spec["ordinals"]["start"]).unwrap_or(0), count(&spec["replicas"]).unwrap_or(1));
    let names: Vec<_> =
        (start..).take(replicas.min(NAMES_READ)).map(|ordinal| format!("{}-{ordinal}", set.name())).collect();
    let lacks_pods = replicas > 0 && count(&set.value()["status"]["replicas"]).unwrap_or(0) == 0;
    let namesakes = lacks_pods.then(|| Selector::default().and_in(POD_NAME_LABEL, names.iter().map(String::as_str)));
    let optional =
        [labelled(CONTROLLER_REVISION, selector.clone()), labelled(CLAIM, of_claims), labelled(POD, namesakes)];
    labelled(POD, selector).into_iter().chain(optional.into_iter().flatten().map(Read::optional)).collect()
}

pub fn view(world: &World, live: &Object, cx: Context) -> SetView {
    let wanted = world.update_order().into_iter().filter_map(|position| world.wanted.get(position));
    let (mut instances, mut unowned) = (Vec::new(), Vec::new());
    for member in world.condemned.iter().rev().chain(wanted) {
        match &member.pod {
            Some((pod, _)) if member.state == State::Taken || !pod.is_controlled_by(live) => {
                // One that is on its way out, as after a deletion of the set, needs no adoption.
                unowned.extend((!pod.is_terminating()).then(|| pod.reference()));
            }
            None if !member.exists() => {}
            _ => instances.push(instance(world, member, cx)),
        }
    }
    SetView {
        set: live.reference(),
        role: world.dialect.part(live),
        owners: cx.snapshot.owner_chain(live).owners.iter().map(Object::reference).collect(),
        controller: world.dialect.controller(cx.overrides),
        desired: world.spec.replicas,
        budget: world.rules.budget,
        min_ready_seconds: world.rules.min_ready_seconds,
        resized_claims: Vec::new(),
        paused: is_paused(world),
        lag: lag(live),
        instances,
        unowned,
    }
}

fn instance(world: &World, member: &Member, cx: Context) -> InstanceView {
    let pod = member.pod.as_ref().map(|(_, pod)| pod);
    let unsettled = member.marks.settling || member.state == State::Hooked;
    let health = pod.map_or(Health::Ready, |pod| match pod.health {
        Health::Ready if unsettled || !pod.is_available(world.rules.min_ready_seconds, cx.now) => Health::Starting,
        health => health,
    });
    let revision = member.revision();
    InstanceView {
        name: member.name.clone(),
        uid: pod.map(|pod| pod.uid.clone()).unwrap_or_default(),
        role: None,
        revision: revision.rsplit_once('-').map_or(revision, |(_, hash)| hash).to_owned(),
        updated: member.pod_is_updated,
        health,
        expected_pods: 1,
        pods: pod.cloned().into_iter().collect(),
        waiting: (member.state == State::Hooked && !member.is_terminating()).then(|| awaits_hook(&member.name)),
        pending: None,
    }
}

fn lag(set: &Object) -> Option<Notice> {
    (!set.is_manifest() && !is_observed(set)).then(|| {
        let message = format!("the controller has not yet seen generation {} of {set}", set.meta().generation);
        Notice::new(Reason::Unobserved, message).with_hint("if this lasts, check that the controller is running")
    })
}
