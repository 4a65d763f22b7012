//! Which fields change in place: the one table behind the planner, the changed fields and `explain`.

use serde_json::Value;

use super::api::annotation;
use super::mutable::same_image;
use super::operator::{IGNORE_RESOURCES_GATE, Operator, RESIZE_GATE, Scaling, Window};
use super::spec::{MemberSpec, template_changes};
use crate::model::value::{items, named, remove, set, text, visit_mut};
use crate::model::{Action, Explanation, FieldChange, FieldPath, FieldRule, Kind, Overrides, Quantity, Result, diff};
use crate::pod::in_place;

/// A class of fields that the controller treats alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Image,
    InitImage,
    /// Of an init container that keeps running.
    SidecarImage,
    ToolsImage,
    Registry,
    ResourceList,
    Deadline,
    Metadata,
    RemovedMetadata,
    Restart,
    Config,
    ConfigRestart,
    Tolerations,
    /// A difference that a write cannot or need not show: injected containers, and KubeBlocks' own labels.
    Unwritten,
    Immutable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Nothing,
    Act(Action),
    /// It takes a new pod, which `StrictInPlace` forbids.
    Blocked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    PreferInPlace,
    StrictInPlace,
    ReCreate,
}

struct Rule {
    field: Field,
    paths: &'static str,
    /// Under `PreferInPlace`, with the gates off.
    effect: Effect,
    remark: &'static str,
}

const CLASSES: in_place::Table<Field> = &[
    ("spec.containers[*].image", Field::Image),
    ("spec.initContainers[*].image", Field::InitImage),
    ("spec.containers[*].resources.*.cpu", Field::ResourceList),
    ("spec.containers[*].resources.*.memory", Field::ResourceList),
    ("metadata.labels[*]", Field::Metadata),
    ("metadata.annotations[*]", Field::Metadata),
    ("spec.tolerations", Field::Tolerations),
    ("spec.activeDeadlineSeconds", Field::Deadline),
];

const PATCH: Effect = Effect::Act(Action::Patch);
const RECREATE: Effect = Effect::Act(Action::Recreate);

const fn rule(field: Field, paths: &'static str, effect: Effect, remark: &'static str) -> Rule {
    Rule { field, paths, effect, remark }
}

const RULES: [Rule; 14] = [
    rule(Field::Image, "containers[*].image", Effect::Act(Action::Restart), ""),
    rule(Field::InitImage, "initContainers[*].image", PATCH, ""),
    rule(Field::SidecarImage, "a native sidecar's image", Effect::Act(Action::Restart), "on all pods at once"),
    rule(Field::ToolsImage, "the kubeblocks-tools image alone", Effect::Act(Action::Restart), "under every policy"),
    rule(Field::Registry, "an image's registry or path alone", Effect::Nothing, "lands with the next in-place write"),
    rule(Field::ResourceList, "containers[*].resources: cpu, memory", RECREATE, ""),
    rule(Field::Deadline, "activeDeadlineSeconds", PATCH, "can only be lowered"),
    rule(Field::Metadata, "labels, annotations: added or changed", PATCH, ""),
    rule(Field::RemovedMetadata, "labels, annotations: removed", Effect::Nothing, "they stay on the pod"),
    rule(Field::Restart, "annotations[kubeblocks.io/restart]", RECREATE, ""),
    rule(Field::Config, "configs[*].configHash", PATCH, "after the reconfigure action"),
    rule(Field::ConfigRestart, "configs[*].configHash with restart: true", RECREATE, ""),
    rule(Field::Tolerations, "tolerations", Effect::Nothing, "added by the next in-place write"),
    rule(Field::Immutable, "any other field of the pod template", RECREATE, ""),
];

impl Policy {
    /// Neither policy field has an enum, and an unknown word acts as the default.
    pub fn named(name: &str) -> Self {
        match name {
            "StrictInPlace" => Self::StrictInPlace,
            "ReCreate" => Self::ReCreate,
            _ => Self::PreferInPlace,
        }
    }
}

impl Field {
    /// The class of a change whose path leads through a pod template or an instance template.
    pub fn of_change(change: &FieldChange, operator: &Operator) -> Self {
        let is_registry = || !operator.traits.compares_whole_images && same_image(text(&change.from), text(&change.to));
        match in_place::class_of(CLASSES, &change.path).unwrap_or(Self::Immutable) {
            Self::Image | Self::InitImage if is_registry() => Self::Registry,
            Self::Metadata
                if change.path.contains("annotations") && Self::is_restart_annotation(change.path.last(), operator) =>
            {
                Self::Restart
            }
            Self::Metadata if change.to.is_null() => Self::RemovedMetadata,
            field => field,
        }
    }

    fn is_restart_annotation(key: &str, operator: &Operator) -> bool {
        key == annotation::RESTART
            || (operator.traits.restarts_on_config_annotation && key.starts_with(annotation::CONFIG_RESTART))
    }

    /// Whether the field is hashed into a pod's revision.
    pub fn is_in_revision(self) -> bool {
        matches!(self, Self::Immutable | Self::Restart)
    }

    /// Whether the switchover action is called before this field is changed in place.
    pub fn needs_switchover(self) -> bool {
        matches!(self, Self::Image | Self::InitImage | Self::SidecarImage | Self::Deadline)
    }

    pub fn effect(self, policy: Policy, operator: &Operator) -> Effect {
        let listed = RULES.iter().find(|rule| rule.field == self).map_or(Effect::Nothing, |rule| rule.effect);
        let preferred = match (self, operator.scaling) {
            (Self::ResourceList, Scaling::Resize) => Effect::Act(Action::Resize),
            (Self::ResourceList, Scaling::Ignore) => Effect::Nothing,
            _ => listed,
        };
        match (policy, preferred) {
            (Policy::StrictInPlace, RECREATE) => Effect::Blocked,
            (Policy::ReCreate, Effect::Act(_)) if self != Self::ToolsImage => RECREATE,
            (Policy::ReCreate, _) if self == Self::Unwritten => RECREATE,
            _ => preferred,
        }
    }
}

impl Effect {
    pub fn action(self) -> Option<Action> {
        match self {
            Self::Nothing => None,
            Self::Act(action) => Some(action),
            Self::Blocked => Some(Action::Recreate),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Nothing => "ignored",
            Self::Act(action) => action.name(),
            Self::Blocked => "blocked",
        }
    }
}

/// The table under `PreferInPlace`, with what the other policies and the gates change.
fn field_rules(operator: &Operator) -> Vec<FieldRule> {
    let applies = |rule: &&Rule| rule.field != Field::Registry || !operator.traits.compares_whole_images;
    let describe = |rule: &Rule| {
        let effect = rule.field.effect(Policy::PreferInPlace, operator);
        let under = |policy| {
            let other = rule.field.effect(policy, operator);
            (other != effect).then(|| format!("{} under {policy:?}", other.name()))
        };
        let remark = match rule.field {
            Field::ResourceList => format!("resize with {RESIZE_GATE}; ignored with {IGNORE_RESOURCES_GATE}"),
            Field::Restart if operator.traits.restarts_on_config_annotation => {
                format!("also {}*", annotation::CONFIG_RESTART)
            }
            _ => rule.remark.to_owned(),
        };
        let parts =
            [Some(remark).filter(|remark| !remark.is_empty()), under(Policy::StrictInPlace), under(Policy::ReCreate)];
        let when = parts.into_iter().flatten().reduce(|all, part| format!("{all}; {part}"));
        FieldRule { field: rule.paths.to_owned(), effect: effect.name(), when }
    };
    RULES.iter().filter(applies).map(describe).collect()
}

#[derive(Debug, Default)]
pub struct Changes {
    pub fields: Vec<FieldChange>,
    /// The paths of those that are accepted and do nothing.
    pub ignored: Vec<FieldPath>,
}

/// `old` and `new` are specs, and `member` is read from the new one.
pub fn between(old: &Value, new: &Value, member: &MemberSpec, operator: &Operator) -> Changes {
    let mut changes =
        Changes { fields: diff::changes("spec", &comparable(old), &comparable(new)), ignored: Vec::new() };
    changes.fields.extend(template_changes(&old["template"], &new["template"]));
    changes.fields.retain(|change| !is_spelling(change));
    for change in &mut changes.fields {
        let effect = field_of(change, new, operator).map(|field| {
            let is_image = matches!(field, Field::Image | Field::InitImage | Field::SidecarImage);
            field.effect(
                Policy::named(if is_image { &member.pod_upgrade_policy } else { &member.pod_update_policy }),
                operator,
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
fn field_of(change: &FieldChange, spec: &Value, operator: &Operator) -> Option<Field> {
    if change.path.is_within("spec.template") {
        let name = change.path.key_in("initContainers");
        let init = name.and_then(|name| named(&spec["template"]["spec"]["initContainers"], name));
        return Some(match Field::of_change(change, operator) {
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
    let field = Field::of_change(&FieldChange { path, ..change.clone() }, operator);
    // An instance template passes on cpu and memory only.
    Some(if overlay.is_within("resources") && field != Field::ResourceList { Field::Unwritten } else { field })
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

const POLICIES: &str = "The effects are those under PreferInPlace. podUpgradePolicy governs when a container's \
    name or image changes, and podUpdatePolicy otherwise.";
const CLAIMS: &str = "A new claim template makes a claim, which a pod mounts when it is next recreated. \
    A removed one keeps its claims, but with enableInstanceAPI they are deleted.";

/// `notes` are the kind's own.
pub fn explain(kind: &Kind, notes: &[&str], overrides: &Overrides) -> Result<Explanation> {
    let operator = Operator::from_overrides(overrides)?;
    let common = [POLICIES, CLAIMS];
    let per_pass = (operator.traits.window == Window::PerPass)
        .then_some("rollingUpdate.replicas only slows an update down in this release, unless it is 0.");
    Ok(Explanation {
        kind: kind.name.to_owned(),
        controller: operator.name(),
        rules: field_rules(&operator),
        notes: notes.iter().copied().chain(common).chain(per_pass).map(str::to_owned).collect(),
    })
}
