//! The templates that pods were made from, and how far each is from the desired one.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Dialect, Spec, TEMPLATE, UpdatePolicy};
use crate::model::diff::encoded_changes;
use crate::model::value::{remove, text};
use crate::model::{Action, CONTROLLER_REVISION, Cause, FieldChange, Object, Snapshot};

/// A ControllerRevision.
#[derive(Debug, Clone)]
pub struct Stored {
    pub name: String,
    pub number: i64,
    pub created: String,
    pub template: Value,
}

/// The revisions of a set, the oldest first. Those without an owner count, since the set will adopt them.
pub fn stored(set: &Object, snapshot: &Snapshot) -> Vec<Stored> {
    let is_orphan = |revision: &Object| {
        let maker = revision.name().rsplit_once('-').map(|(set, _)| set);
        revision.controller().is_none() && maker == Some(set.name())
    };
    let read = |revision: &Object| {
        let mut value = revision.to_value();
        let mut template = remove(&mut value, &["data", "spec", "template"])?;
        remove(&mut template, &["$patch"]);
        let (name, created) = (revision.name().to_owned(), revision.meta().creation_timestamp.clone());
        Some(Stored { name, number: value["revision"].as_i64()?, created, template })
    };
    let all = snapshot.list(&CONTROLLER_REVISION, set.namespace());
    let mut found: Vec<_> = all.filter(|each| each.is_controlled_by(set) || is_orphan(each)).filter_map(read).collect();
    found.sort_by_key(|revision| revision.number);
    found
}

/// The differences that make a new revision, each with what it alone does to a pod.
pub fn template_changes(dialect: &dyn Dialect, policy: UpdatePolicy, old: &Value, new: &Value) -> Vec<FieldChange> {
    let mut changes = encoded_changes(TEMPLATE, old, new);
    for change in &mut changes {
        let rule = dialect.in_place_fields().iter().find(|rule| change.path.is_within(rule.path));
        let replaces_value = !text(&change.from).is_empty() && !text(&change.to).is_empty();
        let in_place = rule.filter(|rule| rule.action == Action::Patch || replaces_value);
        let allowed = in_place.filter(|_| policy != UpdatePolicy::Recreate);
        change.effect = Some(allowed.map_or(Action::Recreate, |rule| rule.action));
    }
    changes
}

pub fn same_template(old: &Value, new: &Value) -> bool {
    old == new || encoded_changes("", old, new).is_empty()
}

/// What it takes to bring a pod to the desired template.
#[derive(Debug)]
pub struct Gap {
    pub action: Action,
    pub causes: Arc<[Cause]>,
    /// False where the pod's revision could not be read.
    pub certain: bool,
}

/// Finds the gap of each revision once.
pub struct Gaps<'a> {
    dialect: &'a dyn Dialect,
    policy: UpdatePolicy,
    desired: &'a Value,
    templates: HashMap<String, Value>,
    none_stored: bool,
    /// The revision that holds the desired template, if there is one yet.
    update: Option<String>,
    /// The revision of the last finished rollout.
    current: Option<String>,
    found: HashMap<String, Arc<Gap>>,
}

impl<'a> Gaps<'a> {
    /// The revision of every pod that a plain manifest stands for.
    pub const MANIFEST: &'static str = "manifest";

    pub fn new(
        dialect: &'a dyn Dialect,
        policy: UpdatePolicy,
        live: Option<&Spec>,
        desired: &'a Spec,
        snapshot: &Snapshot,
    ) -> Self {
        let set = &live.unwrap_or(desired).object;
        let is_manifest = live.is_some() && set.is_manifest();
        let stored = if is_manifest { Vec::new() } else { stored(set, snapshot) };
        let none_stored = stored.is_empty();
        let status = if is_manifest {
            &json!({"updateRevision": Self::MANIFEST, "currentRevision": Self::MANIFEST})
        } else {
            &set.value()["status"]
        };
        // The status names the live template's revision only once the controller has seen that template.
        // A stored revision speaks for itself: a quantity in another notation changes no generation.
        let is_unread = |name: &&str| stored.iter().all(|each| each.name != *name);
        let named = status["updateRevision"].as_str().filter(|_| none_stored || is_observed(set)).filter(is_unread);
        let of_live = named.zip(live).map(|(name, live)| (name.to_owned(), live.template().clone()));
        let known: Vec<_> = stored.into_iter().map(|each| (each.name, each.template)).chain(of_live).collect();
        let update = known.iter().rfind(|(_, template)| same_template(template, desired.template()));
        let update = update.map(|(name, _)| name.clone());
        let templates: HashMap<_, _> = known.into_iter().collect();
        let current = status["currentRevision"].as_str().filter(|name| none_stored || templates.contains_key(*name));
        let current = current.map(str::to_owned);
        Self {
            dialect,
            policy,
            desired: desired.template(),
            templates,
            none_stored,
            update,
            current,
            found: HashMap::new(),
        }
    }

    /// Nothing for the desired revision.
    pub fn of(&mut self, revision: &str) -> Option<Arc<Gap>> {
        if self.update.as_deref() == Some(revision) {
            return None;
        }
        if !self.found.contains_key(revision) {
            self.found.insert(revision.to_owned(), Arc::new(self.measure(revision)));
        }
        self.found.get(revision).cloned()
    }

    pub fn of_current(&mut self) -> Option<Arc<Gap>> {
        self.of(&self.current.clone()?)
    }

    pub fn is_current(&self, revision: &str) -> bool {
        self.current.as_deref() == Some(revision)
    }

    fn measure(&self, revision: &str) -> Gap {
        let Some(template) = self.templates.get(revision) else {
            return Gap { action: Action::Recreate, causes: Cause::list([TEMPLATE]), certain: !self.none_stored };
        };
        let changes = template_changes(self.dialect, self.policy, template, self.desired);
        let mildest = if self.policy == UpdatePolicy::Recreate { Action::Recreate } else { Action::Patch };
        let action = changes.iter().filter_map(|change| change.effect).max().unwrap_or(mildest);
        let decisive = changes.into_iter().filter(|change| change.effect == Some(action)).map(|change| change.path);
        let causes = Some(Cause::list(decisive)).filter(|causes| !causes.is_empty());
        Gap { action, causes: causes.unwrap_or_else(|| Cause::list(["status.updateRevision"])), certain: true }
    }
}

/// Whether the status is about the newest spec.
pub fn is_observed(set: &Object) -> bool {
    set.value()["status"]["observedGeneration"].as_i64().is_some_and(|seen| seen >= set.meta().generation)
}
