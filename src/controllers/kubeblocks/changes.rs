//! The changed fields of a set or an Instance, with what each does by itself.

use serde_json::Value;

use super::blueprint::template_changes;
use super::pod::rules::Policy;
use super::pod::{Effect, Field};
use super::release::Release;
use super::spec::MemberSpec;
use crate::model::value::{items, named, remove, set, text, visit_mut};
use crate::model::{FieldChange, Quantity, diff};

#[derive(Debug, Default)]
pub struct Changes {
    pub fields: Vec<FieldChange>,
    /// The paths of those that are accepted and do nothing.
    pub ignored: Vec<String>,
}

/// `old` and `new` are specs, and `member` is read from the new one.
pub fn between(old: &Value, new: &Value, member: &MemberSpec, release: &Release) -> Changes {
    let mut changes =
        Changes { fields: diff::changes("spec", &comparable(old), &comparable(new)), ignored: Vec::new() };
    changes.fields.extend(template_changes(&old["template"], &new["template"]));
    changes.fields.retain(|change| !is_spelling(change));
    for change in &mut changes.fields {
        let effect = field_of(change, new, release).map(|field| {
            let is_image = matches!(field, Field::Image | Field::InitImage | Field::SidecarImage);
            field.effect(
                Policy::named(if is_image { &member.pod_upgrade_policy } else { &member.pod_update_policy }),
                release,
            )
        });
        change.effect = effect.and_then(Effect::action);
        if effect == Some(Effect::Nothing) || does_nothing(change, new) {
            changes.ignored.push(change.path.clone());
        }
    }
    changes
}

/// Whether a flag only changes between absent and false.
pub fn is_spelling(change: &FieldChange) -> bool {
    let is_off = |value: &Value| value.is_null() || *value == false;
    is_off(&change.from) && is_off(&change.to) && !change.path.starts_with("spec.template.")
}

/// Claim templates get a `name`, so that they are matched by it and not by position.
fn comparable(spec: &Value) -> Value {
    let mut spec = spec.clone();
    remove(&mut spec, &["template"]);
    for path in ["volumeClaimTemplates.*", "instances.*.volumeClaimTemplates.*"] {
        visit_mut(&mut spec, path, &mut |claim| {
            let name = claim["metadata"]["name"].clone();
            set(claim, &["name"], name);
        });
    }
    spec
}

/// The class of a change that reaches pods.
fn field_of(change: &FieldChange, spec: &Value, release: &Release) -> Option<Field> {
    if change.path.starts_with("spec.template.") {
        let name = change.path.split_once(".initContainers[").and_then(|(_, rest)| rest.split_once(']'));
        let init = name.and_then(|(name, _)| named(&spec["template"]["spec"]["initContainers"], name));
        return Some(match Field::of_change(change, release) {
            Field::InitImage if init.is_some_and(|init| init["restartPolicy"] == "Always") => Field::SidecarImage,
            field => field,
        });
    }
    if let Some(name) = change.path.strip_prefix("spec.configs[").and_then(|rest| rest.strip_suffix("].configHash")) {
        let restarts = named(&spec["configs"], name).is_some_and(|config| config["restart"] == true);
        return Some(if restarts { Field::ConfigRestart } else { Field::Config });
    }
    let overlay = change.path.strip_prefix("spec.instances[")?.split_once("].")?.1;
    let path = match overlay.split(['.', '[']).next()? {
        "labels" | "annotations" => format!("metadata.{overlay}"),
        "env" | "resources" => format!("spec.containers[0].{overlay}"),
        "images" if change.from.is_null() || change.to.is_null() => return Some(Field::Image),
        "images" => "spec.containers[0].image".to_owned(),
        "schedulingPolicy" => overlay.replacen("schedulingPolicy", "spec", 1),
        _ => return None,
    };
    let field = Field::of_change(&FieldChange { path, ..change.clone() }, release);
    // An instance template passes on cpu and memory only.
    Some(if overlay.starts_with("resources") && field != Field::Resources { Field::Unwritten } else { field })
}

fn does_nothing(change: &FieldChange, spec: &Value) -> bool {
    let path = change.path.as_str();
    if path.contains("volumeClaimTemplates[") {
        let shrinks = Quantity::from_value(&change.to) < Quantity::from_value(&change.from);
        return path.ends_with(".storageClassName") || (path.ends_with(".requests.storage") && shrinks);
    }
    match path {
        "spec.stop" => spec["enableInstanceAPI"] == true,
        "spec.memberUpdateStrategy" => items(&spec["roles"]).is_empty(),
        "spec.parallelPodManagementConcurrency" => text(&spec["podManagementPolicy"]) != "Parallel",
        _ => false,
    }
}
