//! RoleBasedGroupSet, which overwrites the roles of all its groups at once.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::api::{Api, GROUP, GROUP_SET, Operator};
use super::edit::Roles;
use super::parts::Group;
use super::template::explain_groups;
use super::{group, history, rollout, schema};
use crate::model::value::{items, remove, set};
use crate::model::{
    Draft, Edit, Explanation, History, Notice, Object, Overrides, POD, Problem, Query, Reason, Result, Selector,
    SetView, diff,
};
use crate::pod::template::replica_count;
use crate::sim::hold::Holding;
use crate::sim::ordinal::ordinal_in;
use crate::sim::{Change, Context, Layout, Loaded, OneStep, Tier, Workload, World};

/// The most groups that one set may ask for; more are refused as a mistake.
const MAX_GROUPS: usize = 1000;

pub struct GroupSets;

/// One group before and after the change. One that goes is left with no roles.
struct Child {
    live: Option<Object>,
    desired: Object,
}

/// The fields of the template that reach the groups. Shared templates are not among them.
pub fn handed_down(api: &Api) -> &'static [&'static str] {
    if api.is_v1alpha1() { &["roles", "coordination", "podGroupPolicy"] } else { &["roles"] }
}

fn template(holder: &Object) -> &Value {
    Api::of(holder).group_template.iter().fold(holder.value(), |parent, key| &parent[key])
}

fn replicas(holder: &Object) -> Result<usize> {
    match replica_count(&holder.value()["spec"]["replicas"], holder, "spec.replicas")?.unwrap_or(1) {
        count if count <= MAX_GROUPS => Ok(count),
        count => Err(Problem::error(format!("{holder} asks for {count} groups"))
            .with_hint(format!("ask for at most {MAX_GROUPS}"))),
    }
}

/// The group `name` as `holder` wants it, starting from the one that exists.
fn group_for(holder: &Object, name: &str, existing: Option<&Object>, wanted: bool) -> Result<Object> {
    let metadata = json!({"name": name, "namespace": holder.namespace()});
    let fresh = || json!({"apiVersion": holder.api_version(), "kind": GROUP.name, "metadata": metadata});
    let mut group = existing.map_or_else(fresh, Object::to_value);
    for key in handed_down(Api::of(holder)) {
        match &template(holder)[key] {
            value if wanted && !value.is_null() => set(&mut group, &["spec", key], value.clone()),
            _ => drop(remove(&mut group, &["spec", key])),
        }
    }
    schema::fill_group(&mut group);
    Object::from_value(&group)
}

fn children(change: Change, cx: Context) -> Result<Vec<Child>> {
    let name = |index| format!("{}-{index}", change.desired.name());
    let mut existing: Vec<_> =
        change.live.iter().flat_map(|live| cx.snapshot.children(live, &GROUP)).cloned().collect();

    if let Some(live) = change.live.filter(|live| existing.is_empty() && cx.snapshot.omits_members_of(live)) {
        existing =
            (0..replicas(live)?).map(|index| group_for(live, &name(index), None, true)).collect::<Result<_>>()?;
    }
    let mut children = Vec::new();
    for name in (0..replicas(change.desired)?).map(name) {
        let live = existing.iter().position(|group| group.name() == name).map(|place| existing.remove(place));
        children.push(Child { desired: group_for(change.desired, &name, live.as_ref(), true)?, live });
    }
    for live in existing {
        children.push(Child { desired: group_for(change.desired, live.name(), Some(&live), false)?, live: Some(live) });
    }
    for name in departed(change.desired, cx) {
        if children.iter().all(|child| child.desired.name() != name) {
            children.push(Child { desired: group_for(change.desired, name, None, false)?, live: None });
        }
    }
    Ok(children)
}

/// The groups of `holder` that are gone but for their pods.
fn departed<'a>(holder: &Object, cx: Context<'a>) -> BTreeSet<&'a str> {
    let (label, namespace) = (Api::of(holder).group_label, holder.namespace());
    let groups =
        cx.snapshot.labelled_like(&POD, namespace, label, holder.name()).into_iter().filter_map(|pod| pod.label(label));
    let is_gone = |name: &&str| cx.snapshot.get(&GROUP, namespace, name).is_none();
    groups.filter(|name| ordinal_in(name, holder.name()).is_some()).filter(is_gone).collect()
}

fn child_group<'a>(change: Change<'a>, holder: &Object, cx: Context<'a>) -> Result<Group<'a>> {
    Ok(Group { target: holder.reference(), ..Group::new(change.live, change.desired, change.after, cx)? })
}

fn roles<'a>(holder: &'a Object, part: Option<&'a str>, cx: Context<'a>) -> Roles<'a> {
    let mut groups: Vec<_> = cx.snapshot.children(holder, &GROUP).collect();
    groups.sort_by_key(|group| ordinal_in(group.name(), holder.name()));
    Roles { holder, root: Api::of(holder).group_template, groups, part, cx }
}

/// The views of one group, which may not have been given the template yet.
fn views(holder: &Object, group: &Group) -> Result<Vec<SetView>> {
    let roles = |group: &Object| -> Vec<Value> {
        let mut roles = items(&group.value()["spec"]["roles"]).to_vec();
        roles.sort_by_key(|role| role["name"].to_string());
        roles
    };
    let has_arrived = diff::same(&group.live.map(roles).unwrap_or_default().into(), &roles(group.desired).into());
    let message = format!("waiting for the template of {holder} to reach {}", group.desired);
    let lag = (!has_arrived).then(|| Notice::new(Reason::NotArrived, message));
    let mut views = group::views(group)?;
    for view in &mut views {
        view.lag = lag.clone().or(view.lag.take());
        view.owners = vec![group.desired.reference(), holder.reference()];
    }
    Ok(views)
}

impl Workload for GroupSets {
    fn layout(&self) -> Layout {
        Layout::new(&GROUP_SET, Tier::Owner, |set| schema::group_set(Api::of(set)), schema::fill_group_set)
            .nesting(schema::NESTS)
    }

    fn queries(&self, object: &Object, cx: Context) -> Vec<Query> {
        let wanted = (0..replicas(object).unwrap_or(0).max(1)).map(|index| format!("{}-{index}", object.name()));
        let names: Vec<_> =
            cx.snapshot.children(object, &GROUP).map(|group| group.name().to_owned()).chain(wanted).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let mut queries = group::queries(object, template(object), &names, cx);
        // Nothing names the groups that are gone, and their pods may still be terminating.
        let of_any_group = Selector::default().and_exists(Api::of(object).group_label);
        queries.retain(|query| query.kind != POD);
        queries.push(Query::labelled(POD, object.namespace(), of_any_group));
        queries.push(Query::all(GROUP, object.namespace()));
        queries
    }

    fn view(&self, _: &Object, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        let mut all = Vec::new();
        for Child { live, desired } in children(Change::none(object, cx), cx)? {
            let change = Change { live: live.as_ref(), desired: &desired, after: cx.snapshot };
            all.extend(views(object, &child_group(change, object, cx)?)?);
        }
        Ok(all)
    }

    fn convert(&self, manifest: &Value, live: &Object) -> Result<Option<Value>> {
        schema::convert(manifest, live)
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        for child in children(change, world.cx)? {
            let group = child_group(world.change(child.live.as_ref(), &child.desired), change.desired, world.cx)?;
            world.load_with(group.live, |world| rollout::load(group, world))?;
        }
        Ok(Box::new(OneStep::default()))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let mut explanation = explain_groups(&GROUP_SET, Operator::named_or_newest(overrides));
        explanation.notes.push("All groups get a change at once: there is no budget across them.".to_owned());
        Ok(explanation)
    }

    fn edit(&self, object: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        match (edit, part) {
            (Edit::Replicas(groups), None) => set(draft.edit(object), &["spec", "replicas"], json!(groups)),
            _ => roles(object, part, cx).edit(edit, draft)?,
        }
        Ok(())
    }

    fn hold(&self, object: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        roles(object, part, cx).hold(what, draft)
    }

    fn history(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        history::history(&roles(object, part, cx))
    }

    fn check_restart(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        group::check_restart(&roles(object, part, cx))
    }
}
