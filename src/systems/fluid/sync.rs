//! The three fields that a runtime hands down to each of its sets: the count, an image and resources.

use serde_json::{Value, json};

use super::CLASS;
use super::component::Part;
use crate::model::value::{items, set, text};
use crate::model::{Action, FieldPath, Object, Quantity, Result, diff};
use crate::pod::template::replica_count;
use crate::sim::Context;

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
pub fn merging_base<'a>(runtime: &Object, part: Part, cx: Context<'a>) -> Option<&'a Value> {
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

pub fn memory_quotas(component: &Value) -> impl Iterator<Item = &Value> {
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
