//! What an instance does to its pods when its spec is overwritten.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::address::TemplatePaths;
use super::api::DOMAIN;
use super::release::Release;
use super::template::{Component, Template};
use crate::model::{Action, FieldChange, FieldPath, Notice, Reason, diff};

/// The fields of a pod template that change in place. Any other replaces the pod.
pub const IN_PLACE: [(&str, Action); 3] = [
    ("spec.containers[*].image", Action::Restart),
    ("metadata.labels[*]", Action::Patch),
    ("metadata.annotations[*]", Action::Patch),
];

/// The one field beside the pod template that replaces a component's pods.
pub const SERVICE_NAME: &str = "serviceName";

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
        for (name, changes) in &by_component {
            // A group's own labels change along with a size, and say nothing more.
            for change in changes.iter().filter(|change| !(reshaped && change.path.last().contains(DOMAIN))) {
                let everywhere = by_component.values().all(|others| others.contains(change));
                let path = paths.pod(name, everywhere).join(&change.path);
                effect.add(name, FieldChange { path, effect: Some(action_for(&change.path)), ..change.clone() });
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
        release: &Release,
    ) -> Vec<String> {
        let had_labels = |new: &&Component| had_more || from.component(&new.name).is_some_and(Component::has_labels);
        let unlabelled = to.components.iter().filter(|new| new.size > 0 && !new.has_labels()).filter(had_labels);
        let kept = unlabelled.filter(|new| self.actions.get(&new.name) != Some(&Action::Recreate));
        let wiped: Vec<_> = kept.map(|new| new.name.clone()).collect();
        for name in &wiped {
            if release.replaces_unlabelled {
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

    fn add(&mut self, component: &str, change: FieldChange) {
        if let Some(action) = change.effect {
            let worst = self.actions.entry(component.to_owned()).or_insert(action);
            *worst = action.max(*worst);
        }
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }
}

/// What a release that does not replace a pod without labels comes to.
pub fn labels_lost(release: &Release) -> Notice {
    let message = format!("this wipes all labels off the pods, and {} leaves such pods unready for good", release.name);
    Notice::new(Reason::LabelsWiped, message).with_hint("give each pod template a label")
}

fn replacing(path: FieldPath, from: Value, to: Value) -> FieldChange {
    FieldChange { path, from, to, effect: Some(Action::Recreate) }
}

fn action_for(path: &FieldPath) -> Action {
    let rule = IN_PLACE.iter().find(|(field, _)| path.matches(field));
    rule.map_or(Action::Recreate, |&(_, action)| action)
}

pub fn is_restart_policy(path: &FieldPath) -> bool {
    path.contains("restartPolicy") || path.contains("restartPolicyConfig")
}
