//! The components of a Cluster, each with the spec that it had and the one that it is to have.

use std::collections::BTreeMap;

use serde_json::Value;

use super::api::{self, CLUSTER, COMPONENT, SET, label};
use crate::model::value::{items, named, remove, set, set_default, text};
use crate::model::{Notice, Object, Problem, Reason, Result, diff};
use crate::pod::template::replica_count;
use crate::sim::Context;

/// The CRD's own bound.
const MAX_SHARDS: usize = 2048;

/// One Component and its set, whether they exist, are yet to be made or are to go.
#[derive(Debug, Clone, Default)]
pub struct Part {
    /// The component's name in the Cluster, or its sharding's.
    pub role: String,
    /// Of the Component and of the set.
    pub name: String,
    /// Whether the name is a stand-in for a shard's random one.
    pub is_unnamed: bool,
    /// For a shard, its shard template; empty for the default one.
    pub shard_template: Option<String>,
    pub component: Option<Object>,
    pub set: Option<Object>,
    /// The Component spec that the live owner asks for.
    pub before: Option<Value>,
    /// Nothing if the part is to go.
    pub wanted: Option<Value>,
    /// Whether it stands for a finished rollout, as nothing of it was read.
    pub is_assumed: bool,
    /// A change above the Component whose effect is not modelled.
    pub doubt: Option<Notice>,
}

impl Part {
    /// The Component spec that the set was made from, or is first made from.
    pub fn basis(&self) -> &Value {
        let own = self.component.as_ref().map(|component| &component.value()["spec"]);
        own.or(self.before.as_ref()).or(self.wanted.as_ref()).unwrap_or(&Value::Null)
    }

    /// Whether the set has yet to get that spec.
    pub fn is_behind(&self) -> bool {
        self.set
            .as_ref()
            .zip(self.component.as_ref())
            .is_some_and(|(set, component)| !api::has_generation_of(set, component))
    }

    /// Whether both are shards of one template.
    pub fn is_like(&self, other: &Self) -> bool {
        self.shard_template.is_some() && (&self.role, &self.shard_template) == (&other.role, &other.shard_template)
    }
}

/// What a Cluster asks for: one component, or some alike shards.
struct Request {
    role: String,
    shard_template: Option<String>,
    count: usize,
    spec: Value,
}

impl Request {
    fn covers(&self, part: &Part) -> bool {
        self.role == part.role && self.shard_template == part.shard_template
    }

    fn new_part(&self, cluster: &str, number: usize) -> Part {
        let name = match self.shard_template.as_deref() {
            None => format!("{cluster}-{}", self.role),
            Some(template) => format!("{cluster}-{}-<{template}{number}>", self.role),
        };
        let (role, shard_template) = (self.role.clone(), self.shard_template.clone());
        Part { role, name, is_unnamed: shard_template.is_some(), shard_template, ..Part::default() }
    }
}

/// The component or sharding that a Component or a set belongs to.
pub fn role_of(object: &Object) -> Option<String> {
    object.label(label::SHARDING).or(object.label(label::COMPONENT)).map(str::to_owned)
}

pub fn of(live: Option<&Object>, desired: &Object, cx: Context) -> Result<Vec<Part>> {
    if desired.is(&CLUSTER) { of_cluster(live, desired, cx) } else { Ok(vec![of_component(live, desired, cx)]) }
}

fn of_component(live: Option<&Object>, desired: &Object, cx: Context) -> Part {
    let set = cx.snapshot.get(&SET, desired.namespace(), desired.name()).cloned();
    Part {
        role: role_of(desired).unwrap_or_else(|| desired.name().to_owned()),
        name: desired.name().to_owned(),
        is_assumed: set.is_none() && live.is_some_and(|live| cx.snapshot.omits_members_of(live)),
        component: live.filter(|live| !live.is_manifest()).cloned(),
        before: live.map(|live| live.value()["spec"].clone()),
        wanted: Some(desired.value()["spec"].clone()),
        set,
        ..Part::default()
    }
}

fn of_cluster(live: Option<&Object>, desired: &Object, cx: Context) -> Result<Vec<Part>> {
    let earlier = live.map(requests).transpose()?.unwrap_or_default();
    let mut unclaimed = existing(desired, cx);
    if unclaimed.is_empty() && live.is_some_and(|live| cx.snapshot.omits_members_of(live)) {
        let assumed = |request: &Request, number| Part { is_assumed: true, ..request.new_part(desired.name(), number) };
        unclaimed = earlier
            .iter()
            .flat_map(|request| (1..=request.count).map(move |number| assumed(request, number)))
            .collect();
    }
    for part in &mut unclaimed {
        part.before = earlier.iter().find(|request| request.covers(part)).map(|request| request.spec.clone());
    }
    let mut parts = Vec::new();
    for request in requests(desired)? {
        let offline = named(&desired.value()["spec"]["shardings"], &request.role)
            .map(|it| items(&it["offline"]))
            .unwrap_or_default();
        let stays = |part: &mut Part| request.covers(part) && !offline.iter().any(|name| *name == part.name);
        // Shrinking drops the last names.
        let mut claimed: Vec<_> = unclaimed.extract_if(.., stays).take(request.count).collect();
        claimed.extend((claimed.len() + 1..=request.count).map(|number| request.new_part(desired.name(), number)));
        parts.extend(claimed.into_iter().map(|part| Part { wanted: Some(request.spec.clone()), ..part }));
    }
    parts.append(&mut unclaimed);
    if parts.is_empty() && desired.is_manifest() && !text(&desired.value()["spec"]["clusterDef"]).is_empty() {
        let message = format!("{desired} has only the components of its topology, which is not modelled");
        return Err(Problem::error(message).with_hint("list them in spec.componentSpecs"));
    }
    if let Some(live) = live {
        parts.iter_mut().for_each(|part| reconsider(part, live, desired));
    }
    Ok(parts)
}

/// Corrects a part for what the Cluster as a whole does.
fn reconsider(part: &mut Part, live: &Object, desired: &Object) {
    let (old, new) = (&live.value()["spec"], &desired.value()["spec"]);
    // A Cluster rewrites its Components only when it has changed itself.
    if let Some(component) = part.component.as_ref().filter(|it| old == new && api::has_generation_of(it, live)) {
        let own = || Some(component.value()["spec"].clone());
        (part.before, part.wanted) = (own(), part.wanted.as_ref().and_then(|_| own()));
    }
    let sharding = |spec: &Value| {
        let sharding = named(&spec["shardings"], &part.role)?;
        let takeovers =
            items(&sharding["shardTemplates"]).iter().map(|it| [it["shardIDs"].clone(), it["shardingDef"].clone()]);
        Some((
            sharding["shardingDef"].clone(),
            takeovers.filter(|it| it.iter().any(|it| !it.is_null())).collect::<Vec<_>>(),
        ))
    };
    let changed = ["clusterDef", "topology"].into_iter().find(|key| !diff::same(&old[key], &new[key]));
    let field = match (sharding(old), sharding(new)) {
        (Some(old), Some(new)) if old != new => Some("shardingDef or shardIDs"),
        // The topology adds back a component that the spec leaves out.
        _ if part.wanted.is_none()
            && part.shard_template.is_none()
            && part.before.is_some()
            && !text(&new["clusterDef"]).is_empty() =>
        {
            Some("the components of a topology")
        }
        _ => changed,
    };
    part.doubt = field.map(unmodelled);
}

pub fn unmodelled(field: &str) -> Notice {
    Notice::new(Reason::FieldNotModelled, format!("what a change to {field} does to the pods is not modelled"))
}

/// In the order of their names.
fn existing(cluster: &Object, cx: Context) -> Vec<Part> {
    let selector = api::cluster_selector(cluster.name());
    let mut parts = BTreeMap::<&str, Part>::new();
    let objects = [COMPONENT, SET].into_iter().flat_map(|kind| cx.snapshot.list(&kind, cluster.namespace()));
    let is_part =
        |object: &&Object| object.is(&COMPONENT) || object.controller().is_some_and(|owner| owner.is(&COMPONENT));
    for object in objects.filter(|object| selector.matches(&object.meta().labels)).filter(is_part) {
        let Some(role) = role_of(object) else { continue };
        let shard_template =
            object.label(label::SHARDING).map(|_| object.label(label::SHARD_TEMPLATE).unwrap_or_default().to_owned());
        let part = parts.entry(object.name()).or_insert_with(|| Part {
            role,
            name: object.name().to_owned(),
            shard_template,
            ..Part::default()
        });
        *(if object.is(&SET) { &mut part.set } else { &mut part.component }) = Some(object.clone());
    }
    parts.into_values().collect()
}

fn requests(cluster: &Object) -> Result<Vec<Request>> {
    let spec = &cluster.value()["spec"];
    let request = |role: &Value, shard_template: Option<&str>, count, entry: &Value| Request {
        role: text(role).to_owned(),
        shard_template: shard_template.map(str::to_owned),
        count,
        spec: component_spec(entry, spec),
    };
    let mut requests: Vec<_> =
        items(&spec["componentSpecs"]).iter().map(|entry| request(&entry["name"], None, 1, entry)).collect();
    for sharding in items(&spec["shardings"]) {
        let count = |holder: &Value| {
            replica_count(&holder["shards"], cluster, "spec.shardings[].shards").map(Option::unwrap_or_default)
        };
        let too_many = |what: &str| {
            Problem::error(format!("{cluster}: sharding {} asks for {what}", sharding["name"]))
                .with_hint("correct its shards")
        };
        let mut left = Some(count(sharding)?)
            .filter(|shards| *shards <= MAX_SHARDS)
            .ok_or_else(|| too_many("more than 2048 shards"))?;
        for template in items(&sharding["shardTemplates"]) {
            left = left
                .checked_sub(count(template)?)
                .ok_or_else(|| too_many("more shards in its templates than in all"))?;
            let entry = with_shard_template(&sharding["template"], template);
            requests.push(request(&sharding["name"], Some(text(&template["name"])), count(template)?, &entry));
        }
        requests.push(request(&sharding["name"], Some(""), left, &sharding["template"]));
    }
    Ok(requests)
}

/// A shard template replaces whole fields.
fn with_shard_template(base: &Value, template: &Value) -> Value {
    let mut entry = base.clone();
    let fields = template.as_object().into_iter().flatten();
    for (key, value) in fields.filter(|(key, value)| !value.is_null() && !key.starts_with("shard")) {
        set(&mut entry, &[if key == "compDef" { "componentDef" } else { key }], value.clone());
    }
    entry
}

fn component_spec(entry: &Value, cluster: &Value) -> Value {
    let mut spec = entry.clone();
    remove(&mut spec, &["name"]);
    let definition = remove(&mut spec, &["componentDef"]).unwrap_or_default();
    set(&mut spec, &["compDef"], definition);
    for inherited in ["schedulingPolicy", "runtimeClassName"] {
        set_default(&mut spec, &[inherited], cluster[inherited].clone());
    }
    spec
}
