//! RoleBasedGroup as a target: what must be read, and whether its spec has reached its sets.

use std::collections::BTreeMap;

use serde_json::Value;

use super::api::{ADAPTER, Api, GROUP, GROUP_SET, Operator, POLICY, PROFILE};
use super::edit::Roles;
use super::parts::{Group, Part, sets_of, webhook_read};
use super::role::{Role, RunsAs, set_name};
use super::set::{self, leftovers};
use super::set_spec::{Pattern, SetSpec, Strategy};
use super::template::explain_groups;
use super::workloads::{RoleWorkload, WORKLOADS};
use super::{group_set, history, rollout, schema};
use crate::model::{
    CONTROLLER_REVISION, Draft, Edit, Explanation, FieldPath, History, Kind, Notice, Object, ObjectRef, Overrides, POD,
    Problem, Query, Reason, Result, Selector, SetView, diff,
};
use crate::sim::hold::Holding;
use crate::sim::{Change, Context, Influence, Layout, Loaded, Tier, Workload, World, unobserved};

pub struct Groups;

fn roles<'a>(group: &'a Object, part: Option<&'a str>, cx: Context<'a>) -> Roles<'a> {
    Roles { holder: group, root: &["spec"], groups: vec![group], part, cx }
}

pub fn check_restart(roles: &Roles) -> Result<Vec<Notice>> {
    let chosen = roles.chosen(roles.spec(roles.holder.value()))?;
    if let Some(role) = chosen.iter().find(|role| role.restarts_group()) {
        let refusal = role.refusal("has RecreateRBGOnPodRestart, so one deleted pod recreates the whole group");
        return Err(Problem::refused(refusal.message).with_hint("change its restartPolicy first"));
    }
    let mut warnings = Vec::new();
    for role in chosen.into_iter().filter(|role| role.foreign().is_some()) {
        for set in roles.sets(role)? {
            warnings.extend(roles.cx.registry.require(&set)?.check_restart(&set, None, roles.cx)?);
        }
    }
    Ok(warnings)
}

impl Workload for Groups {
    fn layout(&self) -> Layout {
        Layout::new(&GROUP, Tier::Owner, |group| schema::group(Api::of(group)), schema::fill_group)
            .nesting(schema::NESTS)
    }

    fn queries(&self, object: &Object, cx: Context) -> Vec<Query> {
        queries(object, &object.value()["spec"], &[object.name()], cx)
    }

    fn view(&self, _: &Object, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        views(&Group::unchanged(object, cx)?)
    }

    fn convert(&self, manifest: &Value, live: &Object) -> Result<Option<Value>> {
        schema::convert(manifest, live)
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        rollout::load(Group::new(change.live, change.desired, change.after, world.cx)?, world)
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain_groups(&GROUP, Operator::named_or_newest(overrides)))
    }

    fn edit(&self, object: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        roles(object, part, cx).edit(edit, draft)
    }

    fn influence_of(&self, other: &Object) -> Option<Influence> {
        let target = match other {
            _ if other.is(&POLICY) => Some(other.name()),
            _ if other.is(&ADAPTER) => other.value()["spec"]["scaleTargetRef"]["name"].as_str(),
            _ if other.is(&PROFILE) => None,
            _ => return None,
        };
        Some(Influence { target: target.map(str::to_owned), is_modelled: target.is_some() })
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, _cx: Context) -> Vec<FieldPath> {
        let owner = live.controller().filter(|owner| owner.is(&GROUP_SET));
        let [old, new] = [live, desired].map(|group| &group.value()["spec"]);
        let fields = owner.into_iter().flat_map(|_| group_set::handed_down(Api::of(live)));
        let changes = fields.flat_map(|key| diff::changes(FieldPath::from("spec").field(key), &old[key], &new[key]));
        changes.map(|change| change.path).collect()
    }

    fn hold(&self, object: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        roles(object, part, cx).hold(what, draft)
    }

    fn history(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        history::history(&roles(object, part, cx))
    }

    fn check_restart(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        check_restart(&roles(object, part, cx))
    }
}

fn of_groups(kind: Kind, near: &Object, groups: &[&str]) -> Query {
    let selector = Selector::default().and_in(Api::of(near).group_label, groups.iter().copied());
    Query::labelled(kind, near.namespace(), selector)
}

/// All that belongs to these groups carries their name, except a stateless set's revisions.
pub fn member_reads(near: &Object, groups: &[&str], stateless: bool) -> Vec<Query> {
    let api = Api::of(near);
    let of_stateless = Selector::default().and_exists(api.member_label);
    let mut queries = Vec::from([api.instance, POD].map(|kind| of_groups(kind, near, groups)));
    queries.push(of_groups(CONTROLLER_REVISION, near, groups).optional());
    queries.extend(stateless.then(|| Query::labelled(CONTROLLER_REVISION, near.namespace(), of_stateless).optional()));
    queries
}

/// For groups that all have `spec`: one, or those of a set of groups.
pub fn queries(holder: &Object, spec: &Value, groups: &[&str], cx: Context) -> Vec<Query> {
    let (api, namespace) = (Api::of(holder), holder.namespace());
    let any = |test: fn(Role) -> bool| Role::all(api, spec).any(test);
    let mut queries = member_reads(holder, groups, any(|role| role.pattern() == Pattern::Stateless));
    queries.push(of_groups(api.set, holder, groups));
    for workload in Role::all(api, spec).filter_map(Role::foreign) {
        // Without the right to read them, such a role is unknown.
        queries.extend(
            [workload.kind].into_iter().chain(workload.below).map(|kind| of_groups(*kind, holder, groups).optional()),
        );
    }
    queries.extend(any(|role| role.has_adapter()).then(|| of_groups(ADAPTER, holder, groups)));
    queries.extend(any(|role| !role.value["engineRuntimes"].is_null()).then(|| Query::all(PROFILE, "").optional()));
    let policies = match groups {
        [name] => Query::named(POLICY, namespace, name),
        _ => Query::all(POLICY, namespace),
    };
    queries.extend((!api.is_v1alpha1()).then(|| policies.optional()));
    queries.extend((!api.is_v1alpha1()).then(webhook_read));
    let live = groups.iter().filter_map(|name| cx.snapshot.get(&GROUP, namespace, name));
    let sets: Vec<_> = live.flat_map(|group| sets_of(group, cx.snapshot)).collect();
    let names_its_own = |set: &&&Object| WORKLOADS.iter().any(|it| it.has_workers && set.is(it.kind));
    for (set, workload) in sets.iter().filter(names_its_own).filter_map(|set| Some((set, cx.registry.of(set)?))) {
        queries.extend(workload.queries(set, cx).into_iter().filter(|query| query.kind != POD));
    }
    queries.extend(Operator::read(api, &sets, cx.overrides).filter(|_| !sets.is_empty()));
    queries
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
    if !live.is(&group.operator.api.set) {
        return Ok(group.cx.registry.require(live)?.view(live, desired, group.cx)?.pop().unwrap_or_default());
    }
    let (live, mut desired) = (group.spec(part, live)?, group.spec(part, desired)?);
    if group.steers(&part.role_name) {
        desired.strategy.max_unavailable = live.strategy.max_unavailable;
    }
    set::view(&live, &desired, group.cx)
}

/// A set that is not there, or is of a kind that is not read.
fn absent(role: Option<Role>, name: &str, group: &Group) -> SetView {
    let api = group.operator.api;
    let (api_version, kind) = match role.map(Role::workload) {
        Some(RunsAs::Pods(RoleWorkload { kind, .. })) => (kind.api_version(kind.versions[0]), kind.name),
        Some(RunsAs::Other(kind)) => (String::new(), kind),
        _ => (api.set.api_version(api.version), api.set.name),
    };
    let (kind, name, namespace) = (kind.to_owned(), name.to_owned(), group.desired.namespace().to_owned());
    let set = ObjectRef { api_version, kind, namespace, name, uid: None, generation: None };
    SetView { set, controller: group.operator.name.to_owned(), budget: 1, ..SetView::default() }
}

/// The roles that are gone, sets and all, while their pods are still terminating.
fn departing(group: &Group, parts: &[Part]) -> Result<Vec<SetView>> {
    let (api, name) = (group.operator.api, group.desired.name());
    let mut roles = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for pod in group.cx.snapshot.labelled(&POD, group.desired.namespace(), api.group_label, name) {
        let is_gone = |role: &&str| pod.controller().is_some() && parts.iter().all(|part| part.role_name != *role);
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

/// A group's status proves nothing, so this compares each set with what its role asks for.
pub fn lag(part: &Part, group: &Group) -> Result<Option<Notice>> {
    let behind = difference(part, group)?.map(|what| {
        Notice::new(Reason::NotArrived, format!("waiting for the controller to {what} of role {}", part.role_name))
    });
    // RBG 0.6 writes no observedGeneration on a group.
    Ok(behind.or_else(|| unobserved(group.desired).filter(|_| !group.operator.api.is_v1alpha1())))
}

/// What the group still has to do to the set, for a sentence.
pub fn difference(part: &Part, group: &Group) -> Result<Option<&'static str>> {
    let (live, desired) = match (&part.live, &part.desired) {
        (Some(live), Some(desired)) => (live, desired),
        (None, Some(_)) => return Ok(Some("create the set")),
        (Some(_), None) if part.role.is_none() => return Ok(Some("delete the set")),
        _ => return Ok(None),
    };
    let same_field = |name: &str| diff::same(&live.value()["spec"][name], &desired.value()["spec"][name]);
    let (same_template, same_strategy) = if !live.is(&group.operator.api.set) {
        let [template, strategy] = part.role.and_then(Role::foreign).map(|it| it.fields).unwrap_or_default();
        (same_field(template), same_field(strategy) || group.steers(&part.role_name))
    } else {
        let (live, desired) = (group.spec(part, live)?, group.spec(part, desired)?);
        let steered = group.steers(&part.role_name);
        let same_template = live.template.same(&desired.template) && live.pattern == desired.pattern;
        (
            same_template,
            live.ordered == desired.ordered && own_strategy(live, steered) == own_strategy(desired, steered),
        )
    };
    let checks = [
        (same_template, "update the template"),
        (same_field("replicas") || keeps_surge(part, live), "update the replicas"),
        (same_strategy, "update the strategy"),
    ];
    Ok(checks.into_iter().find(|(same, _)| !same).map(|(_, what)| what))
}

/// The surge that a group adds to a set ends with the last old pod but one, so a partition keeps some of it.
fn keeps_surge(part: &Part, set: &Object) -> bool {
    let Some(role) = part.role.filter(|role| role.is_partitioned() && !role.has_foreign_workers()) else {
        return false;
    };
    let (status, held) = (&set.value()["status"], role.limit("partition", part.replicas).min(part.replicas));
    let extra = role.limit("maxSurge", part.replicas).min(held.saturating_sub(1));
    status["currentRevision"] != status["updateRevision"] && set.value()["spec"]["replicas"] == part.replicas + extra
}

/// The part of a set's strategy that no rule rewrites.
fn own_strategy(spec: SetSpec, steered: bool) -> Strategy {
    let strategy = Strategy { paused: Some(spec.is_paused()), ..spec.strategy };
    if steered { Strategy { partition: None, max_unavailable: None, ..strategy } } else { strategy }
}
