//! What must be read for a set, and how its members are.

use std::collections::HashMap;

use super::revisions::stored;
use super::roster::Roster;
use super::spec::{Pattern, SetSpec};
use crate::model::value::items;
use crate::model::{CONTROLLER_REVISION, Health, InstanceView, Object, POD, Read, Result, Selector, SetView};
use crate::pod::AsPod;
use crate::sim::Context;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::group;
use crate::systems::rbg::instance::Instance;
use crate::systems::rbg::release::Release;
use crate::systems::rbg::simulation::{Member, Simulation};

pub fn reads(set: &Object, cx: Context) -> Vec<Read> {
    let (api, namespace) = (Api::of(set), set.namespace());
    let stateless = Pattern::of(set) == Pattern::Stateless;
    let mut reads = Vec::from_iter(Release::read(api, &[set], cx.overrides));
    if let Some(group) = set.label(api.group_label).filter(|_| set.controller().is_some()) {
        reads.extend(group::member_reads(set, &[group], stateless));
        return reads;
    }
    // Pods carry nothing that names their set, so all that can be done is to leave out those of others.
    let ungrouped = |selector: Selector| match set.label(api.group_label) {
        None => selector.and_absent(api.group_label),
        Some(_) => selector,
    };
    let pods = Selector::of(labels_on_all_pods(set, cx)).and_exists(api.instance_label);
    let is_grouped = items(&set.value()["spec"][api.template]["components"])
        .iter()
        .any(|component| !component["template"]["metadata"]["labels"][api.group_label].is_null());
    reads.push(Read::labelled(POD, namespace, if is_grouped { pods } else { ungrouped(pods) }));
    // An orphan has the UID of an earlier set.
    let members = stateless.then(|| ungrouped(Selector::default().and_exists(api.member_label)));
    for selector in members.into_iter().chain(Selector::from_value(&set.value()["spec"]["selector"])) {
        reads.push(Read::labelled(api.instance, namespace, selector.clone()));
        reads.push(Read::labelled(CONTROLLER_REVISION, namespace, selector).optional());
    }
    reads
}

/// The labels of the selector that every template of the set, past and present, gives to all its pods.
fn labels_on_all_pods<'a>(set: &'a Object, cx: Context<'a>) -> Vec<(&'a str, &'a str)> {
    let (key, spec) = (Api::of(set).template, &set.value()["spec"]);
    let earlier = stored(set, cx.snapshot).into_iter().map(|(_, revision)| &revision.value()["data"]["spec"]);
    let components: Vec<_> = earlier.chain([spec]).flat_map(|spec| items(&spec[key]["components"])).collect();
    let selected = spec["selector"]["matchLabels"].as_object().into_iter().flatten();
    selected
        .filter(|(key, value)| components.iter().all(|each| each["template"]["metadata"]["labels"][key] == **value))
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .collect()
}

/// How the members of `live` stand against `desired`, which an owner may be yet to hand down.
pub fn view(live: &SetSpec, desired: &SetSpec, cx: Context) -> Result<SetView> {
    let (set, roster) = (&live.object, Roster::read(live, cx.snapshot)?);
    let mut simulation = Simulation::of_roster(live.clone(), &roster, cx)?;
    simulation.adopt(desired.clone());
    let mut found: HashMap<_, _> = roster.instances.iter().map(|instance| (instance.object.name(), instance)).collect();
    let mut instances = Vec::new();
    for member in simulation.members() {
        instances.push(match member.name.as_deref().and_then(|name| found.remove(name)) {
            Some(instance) => member_view(instance, member, &simulation, cx),
            None => presumed(member, &simulation),
        });
    }
    let terminating = roster.instances.iter().filter(|instance| instance.object.is_terminating());
    instances.extend(terminating.map(|instance| instance.view(false)));
    for (name, pods) in &roster.leftovers {
        instances.push(leftovers(name, pods)?);
    }
    Ok(SetView {
        set: set.reference(),
        role: set.label(live.release.api.role_label).map(str::to_owned),
        owners: cx.snapshot.owner_chain(set).owners.iter().map(Object::reference).collect(),
        controller: live.release.name.to_owned(),
        desired: desired.replicas,
        budget: desired.limits().unavailable.max(1),
        min_ready_seconds: desired.min_ready_seconds,
        resized_claims: Vec::new(),
        paused: desired.is_paused(),
        lag: group::unobserved(set),
        instances,
        unowned: roster.unowned,
    })
}

fn member_view(instance: &Instance, member: &Member, simulation: &Simulation, cx: Context) -> InstanceView {
    let mut view = instance.view(simulation.is_updated(member));
    let held = simulation.waiting(member);
    let seasoned = view.pods.iter().all(|pod| pod.is_available(simulation.spec().min_ready_seconds, cx.now));
    if held.is_some() || !seasoned {
        view.health = view.health.max(Health::Starting);
    }
    view.waiting = held.or(view.waiting);
    view
}

fn presumed(member: &Member, simulation: &Simulation) -> InstanceView {
    let name = member.name.clone().unwrap_or_else(|| format!("{}-?????", simulation.spec().name()));
    let updated = simulation.is_updated(member);
    InstanceView { updated, expected_pods: member.template.size(), ..podless(name, Health::Ready) }
}

/// An instance that is gone but for its pods, which still hold their nodes.
pub fn leftovers<'a>(name: &str, pods: impl IntoIterator<Item = &'a Object>) -> Result<InstanceView> {
    let pods = pods.into_iter().map(Object::pod).collect::<Result<Vec<_>>>()?;
    Ok(InstanceView { expected_pods: pods.len(), pods, ..podless(name.to_owned(), Health::Terminating) })
}

fn podless(name: String, health: Health) -> InstanceView {
    InstanceView {
        name,
        uid: String::new(),
        role: None,
        revision: String::new(),
        updated: false,
        health,
        expected_pods: 0,
        pods: Vec::new(),
        waiting: None,
        pending: None,
    }
}
