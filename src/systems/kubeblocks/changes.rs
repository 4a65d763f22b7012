//! The changed fields of a set or an Instance, with what each does by itself.

use serde_json::Value;

use super::blueprint::template_changes;
use super::pod::rules::Policy;
use super::pod::{Effect, Field};
use super::release::Release;
use super::spec::MemberSpec;
use crate::model::value::{items, named, remove, set, text, visit_mut};
use crate::model::{FieldChange, FieldPath, Quantity, diff};

#[derive(Debug, Default)]
pub struct Changes {
    pub fields: Vec<FieldChange>,
    /// The paths of those that are accepted and do nothing.
    pub ignored: Vec<FieldPath>,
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
    is_off(&change.from) && is_off(&change.to) && !change.path.is_within("spec.template")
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
    if change.path.is_within("spec.template") {
        let name = change.path.key_in("initContainers");
        let init = name.and_then(|name| named(&spec["template"]["spec"]["initContainers"], name));
        return Some(match Field::of_change(change, release) {
            Field::InitImage if init.is_some_and(|init| init["restartPolicy"] == "Always") => Field::SidecarImage,
            field => field,
        });
    }
    if let Some(name) = change.path.key_in("configs").filter(|_| change.path.matches("spec.configs[*].configHash")) {
        let restarts = named(&spec["configs"], name).is_some_and(|config| config["restart"] == true);
        return Some(if restarts { Field::ConfigRestart } else { Field::Config });
    }
    let overlay = change.path.below("spec.instances[*]")?;
    let path = match overlay.first() {
        "labels" | "annotations" => FieldPath::from("metadata").join(&overlay),
        "env" | "resources" => FieldPath::from("spec.containers[0]").join(&overlay),
        "images" if change.from.is_null() || change.to.is_null() => return Some(Field::Image),
        "images" => "spec.containers[0].image".into(),
        _ => FieldPath::from("spec").join(overlay.below("schedulingPolicy")?),
    };
    let field = Field::of_change(&FieldChange { path, ..change.clone() }, release);
    // An instance template passes on cpu and memory only.
    Some(if overlay.is_within("resources") && field != Field::Resources { Field::Unwritten } else { field })
}

fn does_nothing(change: &FieldChange, spec: &Value) -> bool {
    let path = &change.path;
    if path.contains("volumeClaimTemplates[*]") {
        let shrinks = Quantity::from_value(&change.to) < Quantity::from_value(&change.from);
        return path.ends_with("storageClassName") || (path.ends_with("requests.storage") && shrinks);
    }
    match path.last() {
        _ if !path.matches("spec.*") => false,
        "stop" => spec["enableInstanceAPI"] == true,
        "memberUpdateStrategy" => items(&spec["roles"]).is_empty(),
        "parallelPodManagementConcurrency" => text(&spec["podManagementPolicy"]) != "Parallel",
        _ => false,
    }
}
