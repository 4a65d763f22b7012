//! A runtime's components that run as sets: what it hands down to them, and what a change of it does there.

use serde_json::{Value, json};

use super::{CLASS, RUNTIME, SET, SETS};
use crate::model::value::{items, set, text};
use crate::model::{Action, FieldChange, FieldPath, Notice, Object, Quantity, Reason, Result, diff, name_some};
use crate::pod::template::replica_count;
use crate::sim::{Change, Context, End, Id, Loaded, Reconciler, SetForecast, World};

pub type Part = &'static str;
const MASTER: Part = "master";
pub const WORKER: Part = "worker";
/// In the order in which they are synced.
pub const PARTS: [Part; 2] = [MASTER, WORKER];
pub const RUNTIME_LABEL: &str = "cacheruntime.fluid.io/name";

pub struct Component {
    pub part: Part,
    /// Its set. For a runtime that is a plain manifest, the one that it would have.
    pub live: Option<Object>,
    /// The set once the runtime has done what it can.
    pub desired: Object,
    /// Why the runtime cannot give the set what its spec asks for.
    pub stall: Option<Notice>,
}

impl Component {
    /// Whether the runtime is yet to write the set.
    pub fn is_behind(&self) -> bool {
        self.live.as_ref().is_none_or(|live| !same_spec(live, &self.desired))
    }
}

pub fn set_name(runtime: &Object, part: Part) -> String {
    format!("{}-{part}", runtime.name())
}

/// The components as they are, with nothing changed.
pub fn standing(runtime: &Object, cx: Context) -> Result<Vec<Component>> {
    components(Change::none(runtime, cx), cx)
}

pub fn components(change: Change, cx: Context) -> Result<Vec<Component>> {
    let runtime = change.desired;
    let mut found = Vec::new();
    let mut halt = change.live.map(|live| stuck_in_setup(live, cx)).transpose()?.flatten();
    for part in PARTS {
        let name = set_name(runtime, part);
        let is_wanted = |runtime: &Object| {
            !is_disabled(runtime, part)
                && class_of(runtime, cx).is_none_or(|class| !class.value()["topology"][part].is_null())
        };
        let manifest = change.live.filter(|live| live.is_manifest() && is_wanted(live));
        let stored = cx.snapshot.get(&SET, runtime.namespace(), &name).cloned();
        let live = stored.map(Ok).or_else(|| manifest.map(|manifest| new_set(manifest, part, cx))).transpose()?;
        let (desired, stall) = match (&live, change.live) {
            (Some(live), before) => {
                let written = change.after.get(&SET, runtime.namespace(), &name).unwrap_or(live);
                let synced = hand_down(before.unwrap_or(runtime), runtime, part, written, cx)?;
                match &halt {
                    _ if is_disabled(runtime, part) => (written.clone(), None),
                    Some(halt) if !same_spec(written, &synced) => (written.clone(), Some(halt.clone())),
                    _ => (synced, None),
                }
            }
            (None, _) if !is_wanted(runtime) => continue,
            (None, Some(before)) if is_set_up(before) => {
                halt = Some(never_created(runtime, &name));
                (new_set(runtime, part, cx)?, halt.clone())
            }
            (None, _) => (new_set(&at_creation(runtime, part)?, part, cx)?, None),
        };
        found.push(Component { part, live, desired, stall });
    }
    Ok(found)
}

fn is_set_up(runtime: &Object) -> bool {
    runtime.is_manifest() || !text(&runtime.value()["status"]["setupDuration"]).is_empty()
}

fn same_spec(one: &Object, other: &Object) -> bool {
    diff::same(&one.value()["spec"], &other.value()["spec"])
}

/// Setup needs every master and one worker ready, and nothing is synced before its end.
fn stuck_in_setup(runtime: &Object, cx: Context) -> Result<Option<Notice>> {
    for part in PARTS.into_iter().filter(|_| !is_set_up(runtime)) {
        let Some(set) = cx.snapshot.get(&SET, runtime.namespace(), &set_name(runtime, part)) else { continue };
        let instances = SETS.view_one(set, set, cx)?.instances;
        let broken: Vec<_> = instances.iter().filter(|instance| instance.health.is_broken()).collect();
        if let Some(first) = broken.first().filter(|_| part == MASTER || broken.len() == instances.len()) {
            let message =
                format!("{runtime} syncs nothing until its first setup ends, which waits for pod {}", first.name);
            return Ok(Some(
                Notice::new(Reason::SetupUnfinished, message).with_hint("delete the runtime and create it anew"),
            ));
        }
    }
    Ok(None)
}

fn never_created(runtime: &Object, set: &str) -> Notice {
    let message = format!("the set {set} is missing, and {runtime} creates sets only in its first setup");
    Notice::new(Reason::SetMissing, message)
        .with_hint("disable that component, or delete the runtime and create it anew")
}

/// The controller's own first write leaves out a count of 0, which then defaults to 1.
fn at_creation(runtime: &Object, part: Part) -> Result<Object> {
    let mut value = runtime.to_value();
    set(&mut value, &["spec", part, "replicas"], json!(replicas(runtime.value(), runtime, part)?.max(1)));
    Object::from_value(&value)
}

/// The set that the runtime makes, as far as a plan depends on it.
fn new_set(runtime: &Object, part: Part, cx: Context) -> Result<Object> {
    let name = set_name(runtime, part);
    let labels = json!({RUNTIME_LABEL: runtime.name(), "cacheruntime.fluid.io/component-name": name});
    let of_class = class_of(runtime, cx).map(|class| &class.value()["topology"][part]["template"]["spec"]);
    let pod: Value = match of_class.filter(|pod| pod.is_object()) {
        Some(pod) => pod.clone(),
        None => json!({"containers": [{"name": part, "image": "(the class's image)"}]}),
    };
    let owner =
        json!({"apiVersion": runtime.api_version(), "kind": RUNTIME.name, "name": runtime.name(), "controller": true});
    let set = Object::from_value(&json!({
        "apiVersion": SET.api_version(runtime.version()),
        "kind": SET.name,
        "metadata": {"name": name, "namespace": runtime.namespace(), "ownerReferences": [owner]},
        "spec": {
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
            "updateStrategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"partition": 0, "podUpdatePolicy": "InPlaceIfPossible"},
            },
        },
    }))?;
    hand_down(runtime, runtime, part, &set, cx)
}

/// Each path below a component, and what a change to it does to pods beside scaling.
pub const SYNCED: [(&str, Option<Action>); 4] = [
    ("replicas", None),
    ("runtimeVersion.image", Some(Action::Restart)),
    ("runtimeVersion.imageTag", Some(Action::Restart)),
    ("resources", Some(Action::Recreate)),
];
pub const FIRST_CONTAINER: &str = "/spec/containers/0";

/// The component's spec in a runtime.
pub fn spec_of(runtime: &Object, part: Part) -> &Value {
    &runtime.value()["spec"][part]
}

pub fn is_disabled(runtime: &Object, part: Part) -> bool {
    spec_of(runtime, part)["disabled"] == true
}

pub fn class_of<'a>(runtime: &Object, cx: Context<'a>) -> Option<&'a Object> {
    cx.snapshot.get(&CLASS, "", text(&runtime.value()["spec"]["runtimeClassName"]))
}

pub fn first_container(set: &Value) -> &Value {
    &set["spec"]["template"]["spec"]["containers"][0]
}

pub fn replicas(runtime: &Value, holder: &Object, part: Part) -> Result<usize> {
    Ok(replica_count(&runtime["spec"][part]["replicas"], holder, &format!("spec.{part}.replicas"))?.unwrap_or(1))
}

/// Nothing unless both halves are set.
pub fn image(component: &Value) -> Option<String> {
    let [image, tag] = ["image", "imageTag"].map(|key| text(&component["runtimeVersion"][key]));
    (!image.is_empty() && !tag.is_empty()).then(|| format!("{image}:{tag}"))
}

/// `child` once the runtime, which was `live` and is to be `desired`, has patched it.
pub fn hand_down(live: &Object, desired: &Object, part: Part, child: &Object, cx: Context) -> Result<Object> {
    let (before, component) = (spec_of(live, part), spec_of(desired, part));
    let mut synced = child.to_value();
    set(&mut synced, &["spec", "replicas"], json!(replicas(desired.value(), desired, part)?));
    let resources = match merging_base(live, part, cx) {
        None => component["resources"].clone(),
        Some(_) if diff::same(&before["resources"], &component["resources"]) => {
            first_container(child.value())["resources"].clone()
        }
        Some(base) => overlay(base, &component["resources"]),
    };
    if let Some(container) = synced.pointer_mut(&format!("/spec/template{FIRST_CONTAINER}")) {
        if let Some(image) = image(component) {
            set(container, &["image"], json!(image));
        }
        if !diff::same(&container["resources"], &resources) {
            set(container, &["resources"], if resources.is_null() { json!({}) } else { resources });
        }
    }
    Object::from_value(&synced)
}

/// The changed fields of a set that the runtime will set back.
pub fn reverted_fields(runtime: &Object, part: Part, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
    let changes = |old: &Object, new: &Object| diff::of_specs(old, new);
    let Some(synced) = hand_down(runtime, runtime, part, desired, cx).ok().filter(|_| !is_disabled(runtime, part))
    else {
        return Vec::new();
    };
    let undone = changes(desired, &synced);
    let is_undone = |path: &FieldPath| undone.iter().any(|change| change.path == *path);
    changes(live, desired).into_iter().map(|change| change.path).filter(is_undone).collect()
}

/// The resources that a later release lays the runtime's over, if the live set shows that one is running.
///
/// The release that is modelled replaces them whole. Later ones keep the class's and add memory tiers.
fn merging_base<'a>(runtime: &Object, part: Part, cx: Context<'a>) -> Option<&'a Value> {
    let child = cx.snapshot.get(&super::SET, runtime.namespace(), &super::component::set_name(runtime, part))?;
    let (component, held) = (spec_of(runtime, part), &first_container(child.value())["resources"]);
    let of_class = class_of(runtime, cx).map(|class| &class.value()["topology"][part]["template"]);
    let base = of_class.map_or(held, |template| &template["spec"]["containers"][0]["resources"]);
    let bytes = |value: &Value| Quantity::from_value(value).unwrap_or_default().units();
    let quota = memory_quotas(component).map(bytes).fold(0, i64::saturating_add);
    let explained = diff::changes("", &overlay(base, &component["resources"]), held).iter().all(|change| {
        quota > 0 && change.path.ends_with("memory") && bytes(&change.from).saturating_add(quota) == bytes(&change.to)
    });
    (explained && !diff::same(&component["resources"], held)).then_some(base)
}

fn memory_quotas(component: &Value) -> impl Iterator<Item = &Value> {
    items(&component["tieredStore"]["levels"]).iter().filter_map(|level| {
        let in_memory = Some(&level["emptyDir"]).filter(|tier| tier["medium"] == "Memory");
        in_memory.or(level.get("processMemory"))?.get("quota")
    })
}

fn overlay(base: &Value, resources: &Value) -> Value {
    let mut merged = base.clone();
    if resources.is_object() {
        json_patch::merge(&mut merged, resources);
    }
    merged
}

/// It syncs each set once, so all that is left for it is to tell the result in its own fields.
struct Runtime<'a> {
    change: Change<'a>,
    components: Vec<(Id, Component)>,
}

pub fn load<'a>(change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
    let cx = world.cx;
    let load = |component: Component| {
        let id = world.load(component.live.as_ref(), &component.desired)?;
        if component.live.is_none() && component.stall.is_some() {
            world.defer(id);
        }
        Ok((id, component))
    };
    Ok(Box::new(Runtime { change, components: components(change, cx)?.into_iter().map(load).collect::<Result<_>>()? }))
}

impl Reconciler for Runtime<'_> {
    fn conclude(&self, set: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let Self { change, components } = self;
        let Some((_, component)) = components.iter().find(|(id, _)| *id == set) else { return Ok(()) };
        let is_last = components.last().is_some_and(|(last, _)| *last == set);
        forecast.role = Some(component.part.to_owned());
        if let Some(before) = change.live {
            describe_changes(component, before, *change, forecast);
            compare_releases(component, before, change.desired, forecast, world.cx);
            let in_component =
                |path: &FieldPath| components.iter().any(|(_, it)| path.is_within(&format!("spec.{}", it.part)));
            let paths = diff::of_specs(before, change.desired).into_iter().map(|change| change.path);
            forecast.ignored.extend(paths.filter(|path| is_last && !in_component(path)));
        }
        forecast.warnings.extend(lacking_in_class(*change, world.cx).filter(|_| is_last));
        component.stall.iter().for_each(|stall| forecast.end = End::Blocked(stall.clone()));
        Ok(())
    }
}

/// Names the changes in the runtime's own fields, beside those written to the set itself.
fn describe_changes(component: &Component, before: &Object, change: Change, forecast: &mut SetForecast) {
    let part = component.part;
    let (old, new) = (spec_of(before, part), spec_of(change.desired, part));
    let written = component.live.as_ref().and_then(|live| Some((live, change.after.find(&live.reference())?)));
    let direct = written.map(|(live, written)| diff::of_specs(live, written));
    let of_set = std::mem::take(&mut forecast.changes);
    let effect_on = |suffix: &str| of_set.iter().filter(|each| each.path.contains(suffix)).find_map(|each| each.effect);
    for mut field in diff::changes("", old, new) {
        let is_image = field.path.is_within("runtimeVersion");
        let is_synced = SYNCED.iter().any(|(path, _)| field.path.is_within(path));
        if !is_synced || is_disabled(change.desired, part) || (is_image && image(new).is_none()) {
            forecast.ignored.push(FieldPath::from("spec").field(part).join(&field.path));
        } else if !field.path.matches("replicas") {
            field.effect = effect_on(if is_image { "[*].image" } else { "[*].resources" });
        }
        forecast.changes.push(field);
    }
    let is_direct = |field: &FieldChange| direct.iter().flatten().any(|direct| direct.path == field.path);
    forecast.changes.extend(of_set.into_iter().filter(is_direct));
}

/// Says where a later release of Fluid resolves the changed values in another way.
fn compare_releases(component: &Component, before: &Object, runtime: &Object, forecast: &mut SetForecast, cx: Context) {
    let part = component.part;
    let (old, new) = (spec_of(before, part), spec_of(runtime, part));
    let tiers_change = !memory_quotas(old).eq(memory_quotas(new));
    let mut assume =
        |message: &str| forecast.assumptions.push(Notice::new(Reason::FluidRelease, format!("{part}: {message}")));
    if is_set_up(before) && merging_base(before, part, cx).is_some() {
        let message = format!(
            "{} holds other resources than spec.{part}.resources, as in a later Fluid that merges them with the class's",
            component.desired
        );
        forecast.warnings.push(Notice::new(Reason::FluidRelease, message));
        if tiers_change {
            let message = format!("whether this release of Fluid rolls pods for spec.{part}.tieredStore is not known");
            forecast.end = End::Unknown(Notice::new(Reason::FieldNotModelled, message));
        }
    } else if tiers_change {
        assume("a memory tier's quota reaches no pod; a later Fluid adds it to the pods' memory and recreates them");
    } else if diff::changes("", &old["resources"], &new["resources"]).iter().any(|change| change.to.is_null()) {
        assume("resources that the runtime omits are dropped; a later Fluid takes them from the class");
    }
    let names_half = |version: &Value| text(&version["image"]).is_empty() != text(&version["imageTag"]).is_empty();
    if names_half(&new["runtimeVersion"]) && !diff::same(&old["runtimeVersion"], &new["runtimeVersion"]) {
        let message =
            format!("spec.{part}.runtimeVersion is synced only with both image and imageTag, except in a later Fluid");
        forecast.warnings.push(Notice::new(Reason::ImageIncomplete, message).with_hint("set both fields"));
    }
}

fn lacking_in_class(change: Change, cx: Context) -> Option<Notice> {
    let runtime = change.desired;
    let class = class_of(runtime, cx)?;
    let lacks = |part: &&'static str| class.value()["topology"][*part].is_null() && !is_disabled(runtime, part);
    let lacking = name_some(PARTS.into_iter().chain(["client"]).filter(lacks));
    (!lacking.is_empty()).then(|| {
        Notice::new(
            Reason::ComponentNotInClass,
            format!("{class} has no {lacking}, which can crash Fluid's controller"),
        )
        .with_hint("set disabled: true on each such component")
    })
}
