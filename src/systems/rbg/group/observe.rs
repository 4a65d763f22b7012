//! What must be read for a group, and how its sets are.

use std::collections::BTreeMap;

use serde_json::Value;

use super::arrival::lag;
use super::parts::{Group, Part, sets_of};
use super::role::{Role, RunsAs, set_name};
use crate::model::{CONTROLLER_REVISION, Kind, Object, ObjectRef, POD, Read, Result, Selector, SetView};
use crate::sim::Context;
use crate::systems::rbg::api::{ADAPTER, Api, GROUP, POLICY, PROFILE};
use crate::systems::rbg::release::Release;
use crate::systems::rbg::set::{self, Pattern, leftovers};
use crate::systems::statefulset::{self, STATEFUL_SET};

fn of_groups(kind: Kind, near: &Object, groups: &[&str]) -> Read {
    let selector = Selector::default().and_in(Api::of(near).group_label, groups.iter().copied());
    Read::labelled(kind, near.namespace(), selector)
}

/// All that belongs to these groups carries their name, except a stateless set's revisions.
pub fn member_reads(near: &Object, groups: &[&str], stateless: bool) -> Vec<Read> {
    let api = Api::of(near);
    let of_stateless = Selector::default().and_exists(api.member_label);
    let mut reads = Vec::from([api.instance, POD].map(|kind| of_groups(kind, near, groups)));
    reads.push(of_groups(CONTROLLER_REVISION, near, groups).optional());
    reads.extend(stateless.then(|| Read::labelled(CONTROLLER_REVISION, near.namespace(), of_stateless).optional()));
    reads
}

/// For groups that all have `spec`: one, or those of a set of groups.
pub fn reads(holder: &Object, spec: &Value, groups: &[&str], cx: Context) -> Vec<Read> {
    let (api, namespace) = (Api::of(holder), holder.namespace());
    let any = |test: fn(Role) -> bool| Role::all(api, spec).any(test);
    let mut reads = member_reads(holder, groups, any(|role| role.pattern() == Pattern::Stateless));
    reads.push(of_groups(api.set, holder, groups));
    reads.extend(any(|role| role.workload() == RunsAs::StatefulSet).then(|| of_groups(STATEFUL_SET, holder, groups)));
    reads.extend(any(|role| role.has_adapter()).then(|| of_groups(ADAPTER, holder, groups)));
    reads.extend(any(|role| !role.value["engineRuntimes"].is_null()).then(|| Read::all(PROFILE, "").optional()));
    let policies = match groups {
        [name] => Read::named(POLICY, namespace, name),
        _ => Read::all(POLICY, namespace),
    };
    reads.extend((!api.is_v1alpha1()).then(|| policies.optional()));
    reads.extend((!api.is_v1alpha1()).then(super::webhook::read));
    let live = groups.iter().filter_map(|name| cx.snapshot.get(&GROUP, namespace, name));
    let sets: Vec<_> = live.flat_map(|group| sets_of(group, cx.snapshot)).collect();
    reads.extend(Release::read(api, &sets, cx.overrides).filter(|_| !sets.is_empty()));
    reads
}

pub fn views(group: &Group) -> Result<Vec<SetView>> {
    let above = group.cx.snapshot.owner_chain(group.desired).owners;
    let owners: Vec<_> = [group.desired].into_iter().chain(&above).map(Object::reference).collect();
    let parts = group.parts()?;
    let mut views = Vec::new();
    for part in &parts {
        let view = set_view(part, group)?;
        let lag = lag(part, group)?.or(view.lag);
        views.push(SetView { role: Some(part.role_name.clone()), desired: part.replicas, lag, ..view });
    }
    views.extend(departing(group, &parts)?);
    Ok(views.into_iter().map(|view| SetView { owners: owners.clone(), ..view }).collect())
}

fn set_view(part: &Part, group: &Group) -> Result<SetView> {
    let Some(live) = &part.live else { return Ok(absent(part.role.or(part.before), &part.set_name, group)) };
    let desired = part.desired.as_ref().unwrap_or(live);
    if live.is(&STATEFUL_SET) {
        return statefulset::CONTROLLER.view(live, desired, group.cx);
    }
    let (live, mut desired) = (group.spec(part, live)?, group.spec(part, desired)?);
    if group.steers(&part.role_name) {
        desired.strategy.max_unavailable = live.strategy.max_unavailable;
    }
    set::view(&live, &desired, group.cx)
}

/// A set that is not there, or is of a kind that is not read.
fn absent(role: Option<Role>, name: &str, group: &Group) -> SetView {
    let api = group.release.api;
    let (api_version, kind) = match role.map(Role::workload) {
        Some(RunsAs::StatefulSet) => ("apps/v1".to_owned(), STATEFUL_SET.name),
        Some(RunsAs::Other(kind @ "Deployment")) => ("apps/v1".to_owned(), kind),
        Some(RunsAs::Other(kind)) => ("leaderworkerset.x-k8s.io/v1".to_owned(), kind),
        _ => (api.set.api_version(api.version), api.set.name),
    };
    let (kind, name, namespace) = (kind.to_owned(), name.to_owned(), group.desired.namespace().to_owned());
    let set = ObjectRef { api_version, kind, namespace, name, uid: None, generation: None };
    SetView { set, controller: group.release.name.to_owned(), budget: 1, ..SetView::default() }
}

/// The roles that are gone, sets and all, while their pods are still terminating.
fn departing(group: &Group, parts: &[Part]) -> Result<Vec<SetView>> {
    let (api, name) = (group.release.api, group.desired.name());
    let mut roles = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for pod in group.cx.snapshot.list(&POD, group.desired.namespace()) {
        let is_managed = pod.label(api.group_label) == Some(name) && pod.controller().is_some();
        let is_gone = |role: &&str| is_managed && parts.iter().all(|part| part.role_name != *role);
        if let Some(role) = pod.label(api.role_label).filter(is_gone) {
            let instance = pod.label(api.instance_label).unwrap_or(pod.name());
            roles.entry(role).or_default().entry(instance).or_default().push(pod);
        }
    }
    let view = |(role, instances): (&str, BTreeMap<&str, Vec<&Object>>)| {
        let instances = instances.into_iter().map(|(name, pods)| leftovers(name, pods)).collect::<Result<_>>()?;
        Ok(SetView { role: Some(role.to_owned()), instances, ..absent(None, &set_name(name, role), group) })
    };
    roles.into_iter().map(view).collect()
}
