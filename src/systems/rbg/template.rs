//! An instance's spec, and what an instance does to its pods when that is overwritten.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::api::{Api, DOMAIN, Operator, TemplatePaths};
use crate::manifest::Type;
use crate::model::value::{items_mut, remove, text};
use crate::model::{
    Action, Explanation, FieldChange, FieldPath, FieldRule, Footprint, Kind, Notice, Object, PodTemplate, Problem,
    Reason, Result, Setting, diff,
};
use crate::pod::template::{replica_count, set_containers};

#[derive(Debug, Default)]
pub struct Template {
    pub components: Vec<Component>,
    /// The other fields: ready policy, restart policy and gates.
    pub policies: Value,
    /// Worked out once, for the steps that ask.
    footprint: OnceLock<Footprint>,
}

#[derive(Debug, Clone)]
pub struct Component {
    pub name: String,
    pub size: usize,
    pub pod: Arc<Value>,
    /// `serviceName`, `labels` and `annotations`.
    pub others: Value,
}

/// How an instance names its pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Single,
    LeaderWorker,
    Components,
}

impl Template {
    /// The server does not check a template, so this does. `path` is where `holder` has it.
    pub fn read(value: &Value, holder: &dyn Display, path: &str) -> Result<Self> {
        let malformed = |field: &str, what: &str| {
            Problem::error(format!("{holder}: {path}.{field} {what}")).with_hint("correct that field")
        };
        let mut policies = value.clone();
        remove(&mut policies, &["$patch"]);
        let mut listed = remove(&mut policies, &["components"]).unwrap_or_default();
        if !listed.is_array() {
            return Err(malformed("components", "must be a list"));
        }
        let mut components: Vec<Component> = Vec::new();
        for (index, mut others) in items_mut(&mut listed).iter_mut().map(Value::take).enumerate() {
            let [name, size, mut pod] =
                ["name", "size", "template"].map(|key| remove(&mut others, &[key]).unwrap_or_default());
            let (name, place) = (text(&name).to_owned(), format!("components[{index}]"));
            if name.is_empty() || components.iter().any(|earlier| earlier.name == name) {
                return Err(malformed(&place, "needs a name of its own"));
            }
            let size = replica_count(&size, holder, &format!("{path}.{place}.size"))?.unwrap_or(0);
            // The server stores a misspelt field here, and the controller drops it.
            Type::POD_TEMPLATE.prune(&mut pod);
            components.push(Component { name, size, pod: pod.into(), others });
        }
        Ok(Self::new(components, policies))
    }

    pub fn new(components: Vec<Component>, policies: Value) -> Self {
        Self { components, policies, footprint: OnceLock::new() }
    }

    /// Whether the controller would take both for one revision.
    pub fn same(&self, other: &Self) -> bool {
        self.same_components(other) && diff::same(&self.policies, &other.policies)
    }

    pub fn same_components(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Component, &Component)| {
            (&a.name, a.size) == (&b.name, b.size)
                && diff::same_encoded(&a.pod, &b.pod)
                && diff::same(&a.others, &b.others)
        };
        self.components.len() == other.components.len() && self.components.iter().zip(&other.components).all(alike)
    }

    /// Whether both have the same components in the same sizes, which an update in place needs.
    pub fn same_shape(&self, other: &Self) -> bool {
        let matched = |own: &Component| other.component(&own.name).is_some_and(|theirs| theirs.size == own.size);
        self.components.len() == other.components.len() && self.components.iter().all(matched)
    }

    fn recreates_on_restart(&self) -> bool {
        let policy = self.policies["restartPolicyConfig"]["type"].as_str().or(self.policies["restartPolicy"].as_str());
        policy == Some("RecreateRoleInstanceOnPodRestart")
    }

    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.name == name)
    }

    pub fn size(&self) -> usize {
        self.components.iter().map(|component| component.size).sum()
    }

    pub fn resources(&self) -> Footprint {
        let pods = |it: &Component| {
            Footprint::of(
                PodTemplate { component: it.name.clone(), value: it.pod.clone(), claims: Vec::new() },
                it.size,
            )
        };
        self.footprint.get_or_init(|| self.components.iter().map(pods).sum()).clone()
    }

    /// Each pod's name, with its component.
    pub fn pods<'a>(&'a self, instance: &'a str, naming: Naming) -> impl Iterator<Item = (String, &'a Component)> {
        self.components.iter().flat_map(move |component| {
            (0..component.size).map(move |id| (naming.pod(instance, &component.name, id), component))
        })
    }

    /// Whether two of its pods would have one name.
    pub fn names_collide(&self, naming: Naming) -> bool {
        self.pods("", naming).map(|(name, _)| name).collect::<BTreeSet<_>>().len() < self.size()
    }
}

impl Component {
    pub fn has_labels(&self) -> bool {
        self.pod["metadata"]["labels"].as_object().is_some_and(|labels| !labels.is_empty())
    }
}

impl Naming {
    /// Of a set's new instances, or of an instance.
    pub fn of(object: &Object) -> Self {
        let api = Api::of(object);
        match object.label(api.naming_label).unwrap_or(api.default_naming) {
            "LeaderWorkerSet" => Self::LeaderWorker,
            "Components" => Self::Components,
            _ => Self::Single,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Single => "PodTemplate",
            Self::LeaderWorker => "LeaderWorkerSet",
            Self::Components => "Components",
        }
    }

    fn pod(self, instance: &str, component: &str, id: usize) -> String {
        match self {
            Self::Single => instance.to_owned(),
            Self::LeaderWorker => format!("{instance}-{}", id + usize::from(component == "worker")),
            Self::Components => format!("{instance}-{component}-{id}"),
        }
    }
}

/// Sets an image in each of a list of components, as [`set_image`] does in one pod template.
pub fn set_in_components(components: &mut Value, container: &str, setting: &Setting, seen: &mut Vec<String>) -> usize {
    let (only, container) = container.split_once('/').map_or((None, container), |(only, name)| (Some(only), name));
    let meant = items_mut(components).iter_mut().filter(|component| only.is_none_or(|only| component["name"] == only));
    let templates = meant.filter_map(|component| component.get_mut("template"));
    templates.map(|template| set_containers(template, container, setting, seen)).sum()
}

/// Stored data without what the controller's encoding added.
pub fn tidy(stored: &Value) -> Value {
    let mut tidied = without_blanks(stored);
    // Further down, a `$patch` key is the user's own directive.
    remove(&mut tidied, &["$patch"]);
    tidied
}

fn without_blanks(value: &Value) -> Value {
    let is_blank =
        |key: &str, inner: &Value| matches!(key, "metadata" | "resources") && diff::same(inner, &Value::Null);
    match value {
        Value::Array(list) => list.iter().map(without_blanks).collect(),
        Value::Object(map) => {
            let kept = map.iter().filter(|(key, inner)| !is_blank(key, inner));
            kept.map(|(key, inner)| (key.clone(), without_blanks(inner))).collect()
        }
        _ => value.clone(),
    }
}

/// The fields of a pod template that change in place. Any other replaces the pod.
pub const IN_PLACE: [(&str, Action); 3] = [
    ("spec.containers[*].image", Action::Restart),
    ("metadata.labels[*]", Action::Patch),
    ("metadata.annotations[*]", Action::Patch),
];

/// The one field beside the pod template that replaces a component's pods.
const SERVICE_NAME: &str = "serviceName";

#[derive(Debug, Default)]
pub struct Effect {
    /// What happens to the pods of each component that both templates have, where anything does.
    pub actions: BTreeMap<String, Action>,
    pub changes: Vec<FieldChange>,
}

impl Effect {
    pub fn between(from: &Template, to: &Template, paths: &TemplatePaths) -> Self {
        let mut effect = Self::default();
        let by_component: BTreeMap<_, _> = (to.components.iter())
            .filter_map(|new| Some((&new.name, diff::encoded_changes("", &from.component(&new.name)?.pod, &new.pod))))
            .collect();
        let reshaped = !from.same_shape(to);
        let of_each: Vec<HashSet<_>> = by_component.values().map(HashSet::from_iter).collect();
        let mut listed = HashSet::new();
        for (name, changes) in &by_component {
            // A group's own labels change along with a size, and say nothing more.
            for change in changes.iter().filter(|change| !(reshaped && change.path.last().contains(DOMAIN))) {
                let everywhere = of_each.iter().all(|others| others.contains(change));
                let path = paths.pod(name, everywhere).join(&change.path);
                let change = FieldChange { path, effect: Some(action_for(&change.path)), ..change.clone() };
                effect.worsen(name, &change);
                effect.changes.extend(listed.insert(change.clone()).then_some(change));
            }
        }
        for new in &to.components {
            match from.component(&new.name) {
                Some(old) => effect.compare_components(old, new, paths),
                None => effect.reshape(paths.component(&new.name), Value::Null, json!({"size": new.size})),
            }
        }
        for old in from.components.iter().filter(|old| to.component(&old.name).is_none()) {
            effect.reshape(paths.component(&old.name), json!({"size": old.size}), Value::Null);
        }
        let policies = diff::changes("", &from.policies, &to.policies).into_iter();
        effect
            .changes
            .extend(policies.map(|change| FieldChange { path: paths.instance().join(&change.path), ..change }));
        effect
    }

    /// An update that leaves a component without labels wipes even the revision off its pods, which
    /// are then replaced or lost. Returns those components. `had_more` says that `from` had identity labels.
    pub fn wipe_labels(
        &mut self,
        from: &Template,
        had_more: bool,
        to: &Template,
        paths: &TemplatePaths,
        operator: &Operator,
    ) -> Vec<String> {
        let had_labels = |new: &&Component| had_more || from.component(&new.name).is_some_and(Component::has_labels);
        let unlabelled = to.components.iter().filter(|new| new.size > 0 && !new.has_labels()).filter(had_labels);
        let kept = unlabelled.filter(|new| self.actions.get(&new.name) != Some(&Action::Recreate));
        let wiped: Vec<_> = kept.map(|new| new.name.clone()).collect();
        for name in &wiped {
            if operator.replaces_unlabelled {
                self.add(name, replacing(paths.pod(name, false).join("metadata.labels"), Value::Null, Value::Null));
            } else if self.actions.get(name) == Some(&Action::Patch) {
                self.actions.remove(name);
            }
        }
        wiped
    }

    /// Under gang scheduling, replacing one pod replaces all. `annotated` is how v1alpha2 asks for that.
    pub fn spread_to_gang(&mut self, to: &Template, annotated: bool) {
        if (annotated || !to.policies["podGroupPolicy"].is_null()) && self.worst(to) == Some(Action::Recreate) {
            self.actions = to.components.iter().map(|component| (component.name.clone(), Action::Recreate)).collect();
        }
    }

    /// A policy that is turned on takes an earlier restart for a new one, unless the update restarts the container too.
    pub fn enforce_restart_policy(&mut self, from: &Template, to: &Template) {
        if !from.recreates_on_restart() && to.recreates_on_restart() && self.worst(to) < Some(Action::Restart) {
            self.actions = to.components.iter().map(|component| (component.name.clone(), Action::Recreate)).collect();
            let policies = self.changes.iter_mut().filter(|change| is_restart_policy(&change.path));
            policies.for_each(|change| change.effect = Some(Action::Recreate));
        }
    }

    /// The most disruptive action on any pod of `to`.
    pub fn worst(&self, to: &Template) -> Option<Action> {
        let running = to.components.iter().filter(|component| component.size > 0);
        running.filter_map(|component| self.actions.get(&component.name)).copied().max()
    }

    /// The fields that lead to `action` by themselves.
    pub fn causes(&self, action: Action) -> impl Iterator<Item = &FieldPath> {
        self.changes.iter().filter(move |change| change.effect == Some(action)).map(|change| &change.path)
    }

    fn compare_components(&mut self, old: &Component, new: &Component, paths: &TemplatePaths) {
        if old.size != new.size {
            let (path, leader) = match *paths {
                TemplatePaths::LeaderWorker { size, .. } => (size.into(), 1),
                _ => (paths.component(&new.name).field("size"), 0),
            };
            self.reshape(path, json!(old.size + leader), json!(new.size + leader));
        }
        for change in diff::changes("", &old.others, &new.others) {
            let effect = change.path.matches(SERVICE_NAME).then_some(Action::Recreate);
            self.add(&new.name, FieldChange { path: paths.component(&new.name).join(&change.path), effect, ..change });
        }
    }

    fn reshape(&mut self, path: FieldPath, from: Value, to: Value) {
        self.changes.push(replacing(path, from, to));
    }

    fn worsen(&mut self, component: &str, change: &FieldChange) {
        if let Some(action) = change.effect {
            let worst = self.actions.entry(component.to_owned()).or_insert(action);
            *worst = action.max(*worst);
        }
    }

    fn add(&mut self, component: &str, change: FieldChange) {
        self.worsen(component, &change);
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }
}

/// What a release that does not replace a pod without labels comes to.
pub fn labels_lost(operator: &Operator) -> Notice {
    let message =
        format!("this wipes all labels off the pods, and {} leaves such pods unready for good", operator.name);
    Notice::new(Reason::LabelsWiped, message).with_hint("give each pod template a label")
}

fn replacing(path: FieldPath, from: Value, to: Value) -> FieldChange {
    FieldChange::new(path, from, to, Some(Action::Recreate))
}

fn action_for(path: &FieldPath) -> Action {
    let rule = IN_PLACE.iter().find(|(field, _)| path.matches(field));
    rule.map_or(Action::Recreate, |&(_, action)| action)
}

pub fn is_restart_policy(path: &FieldPath) -> bool {
    path.contains("restartPolicy") || path.contains("restartPolicyConfig")
}

/// What holds for a lone instance, a set and a role alike.
pub fn explain_pods(kind: &Kind, operator: &Operator) -> Explanation {
    let rule = |field: &str, effect, when: Option<&str>| FieldRule {
        field: field.to_owned(),
        effect,
        when: when.map(str::to_owned),
    };
    let recreate = Action::Recreate.name();
    let mut rules: Vec<_> = IN_PLACE.iter().map(|(field, action)| rule(field, action.name(), None)).collect();
    let wiped = if operator.replaces_unlabelled { recreate } else { "blocked" };
    rules.extend([
        rule("metadata.labels", wiped, Some("the update leaves the pod template without labels")),
        rule("readyPolicy, readinessGates, restart policy", "ignored", Some("a revision rolls, and touches no pod")),
        rule("components[*].name, components[*].size", recreate, Some("a set replaces the whole instance")),
        rule(&format!("components[*].{SERVICE_NAME}"), recreate, None),
        rule("any other field of a pod template", recreate, Some("only the pods of that component")),
    ]);
    let notes =
        vec!["An instance changes all its pods at once. Under gang scheduling, replacing one replaces all.".to_owned()];
    Explanation { kind: kind.name.to_owned(), controller: operator.name.to_owned(), rules, notes }
}

/// Adds what the update type does.
pub fn explain_sets(kind: &Kind, operator: &Operator) -> Explanation {
    let recreate = operator.api.recreate;
    let stateful = if operator.stateful_recreate {
        format!("A stateful set with the update type {recreate} replaces its instances on any change.")
    } else {
        format!("A stateful set updates in place even with the update type {recreate}.")
    };
    let stateless = if operator.stateless_in_place {
        format!("A stateless set with the update type {recreate} replaces its instances, under new names.")
    } else {
        "A stateless set replaces its instances, under new names, unless the update type is InPlaceIfPossible.".into()
    };
    let mut explanation = explain_pods(kind, operator);
    let never = "No update type keeps a pod from being recreated, not even InPlaceOnly.".to_owned();
    explanation.notes.extend([never, stateful, stateless]);
    explanation
}

/// Adds what a group does with its roles.
pub fn explain_groups(kind: &Kind, operator: &Operator) -> Explanation {
    let mut explanation = explain_sets(kind, operator);
    explanation.notes.extend(
        [
            "A role's update type defaults to InPlaceIfPossible. Its labels and annotations roll nothing.",
            "Roles roll together. Removing or renaming one deletes all its instances at once.",
            "A role that runs as a StatefulSet recreates its pods on any change.",
        ]
        .map(str::to_owned),
    );
    explanation
}
