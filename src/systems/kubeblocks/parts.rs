//! The components of a Cluster, each with the spec that it had and the one that it is to have.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{self, CLUSTER, COMPONENT, SET, label};
use super::catalog::{self, fits};
use crate::model::value::{count, items, named, remove, set, set_default, text};
use crate::model::{Notice, Object, Problem, Reason, Result, Snapshot, name_some};
use crate::pod::template::replica_count;
use crate::sim::{Context, End};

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
    pub before: Option<Rc<Value>>,
    /// Nothing if the part is to go.
    pub wanted: Option<Rc<Value>>,
    /// Whether it stands for a finished rollout, as nothing of it was read.
    pub is_assumed: bool,
    /// Why the Cluster does not hand the wanted spec down, or why that cannot be told.
    pub failure: Option<End>,
    pub warning: Option<Notice>,
    /// Its place in the order in which the topology changes components.
    pub turn: usize,
}

impl Part {
    /// The Component spec that the set was made from, or is first made from.
    pub fn basis(&self) -> &Value {
        let own = self.component.as_ref().map(|component| &component.value()["spec"]);
        own.or(self.before.as_deref()).or(self.wanted.as_deref()).unwrap_or(&Value::Null)
    }

    /// Whether the set has yet to get that spec.
    pub fn is_behind(&self) -> bool {
        self.set
            .as_ref()
            .zip(self.component.as_ref())
            .is_some_and(|(set, component)| !api::has_generation_of(set, component))
    }

    /// Whether it has an instance of this name, as far as its set says or its spec implies.
    pub fn has_member(&self, name: &str) -> bool {
        let status = self.set.as_ref().map_or(&Value::Null, |set| &set.value()["status"]);
        let known = api::revisions(&status["updateRevisions"]);
        if known.is_empty() {
            name.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with('-'))
        } else {
            known.contains_key(name)
        }
    }

    /// Spells out the definition and the version on both sides.
    fn resolve(&mut self, snapshot: &Snapshot, after: &Snapshot) {
        let own = self.component.as_ref().map_or(&Value::Null, |component| &component.value()["spec"]);
        let named = |spec: &Value| [spec["compDef"].clone(), spec["serviceVersion"].clone()];
        let is_same = self.before.as_deref().map(named) == self.wanted.as_deref().map(named);
        if let Some(before) = self.before.as_mut().map(Rc::make_mut)
            && catalog::resolve(before, own, snapshot).is_err()
            && let Some(wanted) = self.wanted.as_mut().filter(|_| is_same && own.is_null() && self.is_assumed)
        {
            // A plain manifest stands for a Cluster that runs, though its add-on may have dropped that version since.
            return set(Rc::make_mut(wanted), &["compDef"], before["compDef"].clone());
        }
        let running = self.before.as_deref().filter(|_| own.is_null()).unwrap_or(own);
        match self.wanted.as_mut().map(|wanted| catalog::resolve(Rc::make_mut(wanted), running, after)) {
            Some(Err(failure)) => self.failure = Some(failure),
            resolved => self.warning = resolved.and_then(Result::ok).flatten(),
        }
    }

    pub fn identity(&self) -> (&str, bool) {
        (&self.name, self.wanted.is_some())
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
    refusal: Option<Notice>,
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

/// `after` has the definitions that `desired` goes by.
pub fn of(live: Option<&Object>, desired: &Object, after: &Snapshot, cx: Context) -> Result<Vec<Part>> {
    let is_cluster = desired.is(&CLUSTER);
    let mut parts =
        if is_cluster { of_cluster(live, desired, after, cx)? } else { vec![of_component(live, desired, cx)] };
    parts.iter_mut().for_each(|part| part.resolve(cx.snapshot, after));
    Ok(parts)
}

/// The patterns of the definitions that an owner's spec leads to.
pub fn definitions(owner: &Object, snapshot: &Snapshot) -> BTreeSet<String> {
    let specs = match owner.is(&CLUSTER) {
        true => requests(owner, snapshot).unwrap_or_default().into_iter().map(|request| request.spec).collect(),
        false => vec![owner.value()["spec"].clone()],
    };
    specs.iter().map(|spec| text(&spec["compDef"]).to_owned()).collect()
}

fn of_component(live: Option<&Object>, desired: &Object, cx: Context) -> Part {
    let set = cx.snapshot.get(&SET, desired.namespace(), desired.name()).cloned();
    Part {
        role: role_of(desired).unwrap_or_else(|| desired.name().to_owned()),
        name: desired.name().to_owned(),
        is_assumed: set.is_none() && live.is_some_and(|live| cx.snapshot.omits_members_of(live)),
        component: live.filter(|live| !live.is_manifest()).cloned(),
        before: live.map(|live| live.value()["spec"].clone().into()),
        wanted: Some(desired.value()["spec"].clone().into()),
        set,
        ..Part::default()
    }
}

fn of_cluster(live: Option<&Object>, desired: &Object, after: &Snapshot, cx: Context) -> Result<Vec<Part>> {
    let earlier = live.map(|live| requests(live, cx.snapshot)).transpose()?.unwrap_or_default();
    let mut unclaimed = existing(desired, cx);
    if unclaimed.is_empty() && live.is_some_and(|live| cx.snapshot.omits_members_of(live)) {
        let assumed = |request: &Request, number| Part { is_assumed: true, ..request.new_part(desired.name(), number) };
        unclaimed = earlier
            .iter()
            .flat_map(|request| (1..=request.count).map(move |number| assumed(request, number)))
            .collect();
    }
    for part in &mut unclaimed {
        part.before = earlier.iter().find(|request| request.covers(part)).map(|request| request.spec.clone().into());
    }
    let mut parts = Vec::new();
    let topology = catalog::topology(&desired.value()["spec"], after);
    for request in requests(desired, after)? {
        let offline = named(&desired.value()["spec"]["shardings"], &request.role)
            .map(|it| items(&it["offline"]))
            .unwrap_or_default();
        let stays = |part: &mut Part| request.covers(part) && !offline.iter().any(|name| *name == part.name);
        // Shrinking drops the last names.
        let mut claimed: Vec<_> = unclaimed.extract_if(.., stays).take(request.count).collect();
        claimed.extend((claimed.len() + 1..=request.count).map(|number| request.new_part(desired.name(), number)));
        let failure = request.refusal.or(topology.clone().err()).map(End::Rejected);
        let wanting = |part| Part { wanted: Some(request.spec.clone().into()), failure: failure.clone(), ..part };
        parts.extend(claimed.into_iter().map(wanting));
    }
    parts.append(&mut unclaimed);
    if parts.is_empty() && desired.is_manifest() && !text(&desired.value()["spec"]["clusterDef"]).is_empty() {
        let message = format!("{desired} has only the components of its topology, whose definition was not read");
        return Err(Problem::error(message).with_hint("add the add-on's rendered chart to the snapshot"));
    }
    for part in &mut parts {
        let topology = topology.clone().ok().flatten();
        live.into_iter().for_each(|live| reconsider(part, live, desired, topology.is_some()));
        let order = if part.component.is_some() || part.is_assumed { "update" } else { "provision" };
        let has_it = |names: &Value| text(names).split(',').any(|name| name.trim() == part.role);
        part.turn = topology.and_then(|it| items(&it["orders"][order]).iter().position(has_it)).unwrap_or_default();
    }
    Ok(parts)
}

/// Corrects a part for what the Cluster as a whole does.
fn reconsider(part: &mut Part, live: &Object, desired: &Object, has_topology: bool) {
    let (old, new) = (&live.value()["spec"], &desired.value()["spec"]);
    // A Cluster rewrites its Components only when it has changed itself.
    if let Some(component) = part.component.as_ref().filter(|it| old == new && api::has_generation_of(it, live)) {
        let own = || Some(component.value()["spec"].clone());
        (part.before, part.wanted) = (own().map(Rc::new), part.wanted.as_ref().and_then(|_| own()).map(Rc::new));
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
    let changed = ["clusterDef", "topology"].into_iter().find(|key| !new[key].is_null() && old[key] != new[key]);
    let field = match (sharding(old), sharding(new)) {
        (Some(old), Some(new)) if old.1 != new.1 || !fits(text(&new.0), text(&old.0)) => {
            Some("shardingDef or shardIDs")
        }
        // The topology adds back a component that the spec leaves out.
        _ if part.wanted.is_none()
            && part.shard_template.is_none()
            && part.before.is_some()
            && !has_topology
            && !text(&new["clusterDef"]).is_empty() =>
        {
            Some("the components of a topology")
        }
        _ => changed,
    };
    part.failure = part.failure.take().or(field.map(unmodelled).map(End::Unknown));
}

pub fn unmodelled(field: &str) -> Notice {
    Notice::new(Reason::FieldNotModelled, format!("what a change to {field} does to the pods is not modelled"))
}

/// In the order of their names.
fn existing(cluster: &Object, cx: Context) -> Vec<Part> {
    let selector = api::cluster_selector(cluster.name());
    let mut parts = BTreeMap::<&str, Part>::new();
    let objects = [COMPONENT, SET]
        .into_iter()
        .flat_map(|kind| cx.snapshot.labelled(&kind, cluster.namespace(), label::CLUSTER, cluster.name()));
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

fn requests(cluster: &Object, snapshot: &Snapshot) -> Result<Vec<Request>> {
    let spec = &cluster.value()["spec"];
    let topology = catalog::topology(spec, snapshot).ok().flatten().unwrap_or(&Value::Null);
    let request = |role: &Value, shard_template: Option<&str>, count, entry: &Value, pattern: &Value| Request {
        role: text(role).to_owned(),
        shard_template: shard_template.map(str::to_owned),
        count,
        spec: component_spec(entry, pattern, spec),
        refusal: None,
    };
    let is_for = |defined: &Value, entry: &Value| {
        defined["name"] == entry["name"]
            || (defined["template"] == true && fits(text(&defined["name"]), text(&entry["name"])))
    };
    let (listed, defined) = (items(&spec["componentSpecs"]), items(&topology["components"]));
    let mut requests = Vec::new();
    for entry in listed {
        let own = defined.iter().find(|defined| is_for(defined, entry));
        let refusal = (own.is_none() && topology.is_object()).then(|| {
            Notice::new(
                Reason::NoSuchDefinition,
                format!("the topology {} has no component {}", topology["name"], entry["name"]),
            )
            .with_hint(format!("it has: {}", name_some(defined.iter().map(|it| text(&it["name"])))))
        });
        requests.push(Request {
            refusal,
            ..request(&entry["name"], None, 1, entry, own.map_or(&Value::Null, |it| &it["compDef"]))
        });
    }
    // The controller adds the topology's other components, with no replicas.
    for added in defined.iter().filter(|it| it["template"] != true && !listed.iter().any(|entry| is_for(it, entry))) {
        requests.push(request(&added["name"], None, 1, &json!({"replicas": 0}), &added["compDef"]));
    }
    for sharding in items(&spec["shardings"]) {
        let of_topology = || named(&topology["shardings"], text(&sharding["name"]))?["shardingDef"].as_str();
        let definition =
            sharding["shardingDef"].as_str().or_else(of_topology).and_then(|it| catalog::sharding(it, snapshot));
        let definition = definition.unwrap_or(&Value::Null);
        let request = |role, shard_template, count, entry: &Value| Request {
            refusal: beyond_limit(sharding, &definition["shardsLimit"]),
            ..request(role, shard_template, count, entry, &definition["template"]["compDef"])
        };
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

fn beyond_limit(sharding: &Value, limit: &Value) -> Option<Notice> {
    let (shards, least, most) = (count(&sharding["shards"])?, count(&limit["minShards"])?, count(&limit["maxShards"])?);
    let message = format!("the sharding {} allows {least} to {most} shards, not {shards}", text(&sharding["name"]));
    (!(least..=most).contains(&shards)).then(|| Notice::new(Reason::ReplicasLimit, message))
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

/// `pattern` is the definition that a topology or a sharding gives.
fn component_spec(entry: &Value, pattern: &Value, cluster: &Value) -> Value {
    let mut spec = entry.clone();
    remove(&mut spec, &["name"]);
    let definition = remove(&mut spec, &["componentDef"]).filter(|it| !text(it).is_empty());
    set(&mut spec, &["compDef"], definition.unwrap_or_else(|| pattern.clone()));
    let issuer = remove(&mut spec, &["issuer"]);
    if remove(&mut spec, &["tls"]).is_some_and(|is_on| is_on == true) {
        set(&mut spec, &["tlsConfig"], json!({"enable": true, "issuer": issuer}));
    }
    for inherited in ["schedulingPolicy", "runtimeClassName", "terminationPolicy"] {
        set_default(&mut spec, &[inherited], cluster[inherited].clone());
    }
    spec
}
