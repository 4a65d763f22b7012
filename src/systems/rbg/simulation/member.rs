//! One instance in a simulation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::log::StepId;
use crate::model::{Cause, FieldPath, Object};
use crate::systems::rbg::api::{Api, DELETION_COST, GANG_ANNOTATION};
use crate::systems::rbg::instance::Instance;
use crate::systems::rbg::set::{Hook, Pattern, RevisionId, Revisions, SetSpec};
use crate::systems::rbg::template::{Naming, Template};

pub type Causes = std::sync::Arc<[Cause]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Normal,
    PreparingUpdate,
    Updating,
    Updated,
    PreparingDelete,
}

/// The order in which a stateless set gives up or updates its members, the first lowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    reported: usize,
    ready: bool,
    available: bool,
    cost: i32,
    created: Reverse<i64>,
}

#[derive(Debug, Clone)]
pub struct Member {
    /// Nothing where the controller generates it.
    pub name: Option<String>,
    /// The pattern of the set when it made this member.
    pub pattern: Pattern,
    /// Nothing if its label names no stored revision.
    pub revision: Option<RevisionId>,
    /// Its own spec.
    pub template: Rc<Template>,
    pub has_identity_labels: bool,
    pub naming: Naming,
    pub gang: bool,
    /// Whether a container has restarted that no update in place accounts for.
    pub has_crashed: bool,
    /// Started in this wave, and not finished.
    pub in_flight: bool,
    /// The components that stay unready until they are restarted or replaced.
    pub broken: Vec<String>,
    pub phase: Phase,
    /// The controller has put the marks of the update hook back on it.
    pub rehooked: bool,
    /// Why it is to be deleted, if it is marked or named as a victim.
    pub mark: Option<Causes>,
    /// Its latest step.
    pub step: Option<StepId>,
    /// Where its labels are: on itself or, if it is new, on its set.
    labelled: Object,
    reported: usize,
    cost: i32,
    created: i64,
}

impl Phase {
    pub fn of(instance: &Object) -> Self {
        match instance.label(Api::of(instance).lifecycle_label) {
            Some("PreparingUpdate") => Self::PreparingUpdate,
            Some("Updating") => Self::Updating,
            Some("Updated") => Self::Updated,
            Some("PreparingDelete") => Self::PreparingDelete,
            _ => Self::Normal,
        }
    }
}

impl Member {
    /// A member that exists, once its work in flight has finished.
    pub fn existing(instance: &Instance, revisions: &Revisions) -> Self {
        let object = &instance.object;
        let api = Api::of(object);
        let settled = instance.broken.is_empty();
        Self {
            name: Some(object.name().to_owned()),
            pattern: if object.label(api.member_label).is_some() { Pattern::Stateless } else { Pattern::Stateful },
            revision: revisions.labelled(instance.revision()),
            template: instance.template.clone(),
            has_identity_labels: instance.has_identity_labels,
            naming: Naming::of(object),
            has_crashed: instance.has_crashed,
            gang: object.annotation(GANG_ANNOTATION) == Some("true"),
            in_flight: false,
            broken: instance.broken.clone(),
            phase: Phase::of(object),
            rehooked: false,
            mark: object
                .label(api.delete_label)
                .map(|_| Cause::list([FieldPath::from("metadata.labels").key(api.delete_label)])),
            step: None,
            labelled: object.clone(),
            reported: if settled { instance.template.components.len() } else { instance.reported },
            cost: object.annotation(DELETION_COST).and_then(deletion_cost).unwrap_or(0),
            created: object.meta().creation_timestamp.parse().map_or(0, Timestamp::as_second),
        }
    }

    /// A ready member as `spec` makes it. `created` orders it among the others.
    pub fn made(spec: &SetSpec, ordinal: Option<usize>, revision: (RevisionId, &Rc<Template>), created: i64) -> Self {
        Self {
            name: ordinal.map(|ordinal| format!("{}-{ordinal}", spec.name())),
            pattern: spec.pattern,
            revision: Some(revision.0),
            template: revision.1.clone(),
            has_identity_labels: ordinal.is_some() && !spec.release.api.is_v1alpha1(),
            naming: Naming::of(&spec.object),
            gang: spec.is_gang(),
            has_crashed: false,
            in_flight: false,
            broken: Vec::new(),
            phase: Phase::Normal,
            rehooked: false,
            mark: None,
            step: None,
            labelled: spec.object.clone(),
            reported: revision.1.components.len(),
            cost: 0,
            created,
        }
    }

    pub fn landed(self) -> Self {
        Self { in_flight: false, ..self }
    }

    pub fn is_ready(&self) -> bool {
        !self.in_flight && self.broken.is_empty()
    }

    pub fn is_available(&self) -> bool {
        self.is_ready() && self.phase == Phase::Normal
    }

    pub fn rank(&self) -> Rank {
        let (ready, available) = (self.is_ready(), self.is_available());
        Rank { reported: self.reported, ready, available, cost: self.cost, created: Reverse(self.created) }
    }

    /// Each label and finalizer of `hook`, and whether this member has it.
    pub fn hook_marks<'a>(&'a self, hook: Option<&'a Hook>) -> impl Iterator<Item = (&'a str, bool)> {
        let meta = self.labelled.meta();
        let is_own = self.name.as_deref() == Some(self.labelled.name());
        let finalizers = if is_own { meta.finalizers.as_slice() } else { &[] };
        hook.into_iter().flat_map(move |hook| hook.marks(&meta.labels, finalizers))
    }

    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.labelled.meta().labels
    }

    pub fn is_held_by(&self, hook: Option<&Hook>) -> bool {
        self.hook_marks(hook).any(|(_, has)| has)
    }

    /// For a sentence.
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("an instance")
    }
}

/// A sign or a leading zero makes a cost count as none.
fn deletion_cost(text: &str) -> Option<i32> {
    text.parse().ok().filter(|_| !text.starts_with(['+', '0']))
}
