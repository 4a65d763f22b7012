//! Where a fork of the StatefulSet controller differs from the original.

use super::Spec;
use crate::model::{Action, Explanation, FieldPath, Meta, Notice, Object, Overrides, Result};
use crate::sim::ordinal::Ordinals;
use crate::sim::{Context, End, Layout};

/// The provided methods are the original's behaviour.
pub trait Dialect: Sync {
    fn layout(&self) -> Layout;

    /// Such as `kubernetes@1.34`.
    fn controller(&self, overrides: &Overrides) -> String;

    /// How the controller reads the strategy of `spec`.
    fn rules(&self, spec: &Spec, live: Option<&Object>, cx: Context) -> Result<Rules>;

    /// Ends a plan before it begins: the spec is refused, or the change is not modelled.
    fn objection(&self, live: Option<&Spec>, spec: &Spec, rules: &Rules) -> Option<End>;

    /// The changed fields that the set's owner will set back.
    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath>;

    /// Adds the rules and notes that only this dialect has.
    fn explain(&self, explanation: &mut Explanation);

    /// The template fields that can change without a new pod.
    fn in_place_fields(&self) -> &'static [InPlace] {
        &[]
    }

    /// The fields of a pod spec that are stored, but are newer than the controller, which does not read them.
    fn unknown_pod_fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// The keys down to a flag that pauses the update. Without one, a pause borrows the partition.
    fn pause_flag(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// The field of the spec that lists ordinals to skip.
    fn reserve_field(&self) -> Option<&'static str> {
        None
    }

    /// What the labels and finalizers of a pod mean; without `pod`, of one that is made from `spec`.
    fn marks(&self, _spec: &Spec, _pod: Option<&Meta>, _ordinal: usize, _updated: bool) -> Marks {
        Marks::default()
    }

    /// The part of its owner that the set runs.
    fn part(&self, _set: &Object) -> Option<String> {
        None
    }

    /// What is lost when the set's pods meet `action`, beside their service.
    fn loss(&self, _set: &Object, _action: Action) -> Option<Notice> {
        None
    }
}

/// A template field that changes in place. `[*]` in the path is any name, and fields below it count.
pub struct InPlace {
    pub path: &'static str,
    pub action: Action,
}

/// A strategy as one controller, with its gates, reads it.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub ordinals: Ordinals,
    pub walk: Walk,
    /// At least 1.
    pub budget: usize,
    pub min_ready_seconds: u32,
    pub paused: bool,
    pub policy: UpdatePolicy,
    /// The partition counts the pods that stay old, whichever they are, and [`Marks::rank`] orders the rest.
    pub unordered: bool,
    /// How many unavailable pods, counted from the lowest, stop a parallel creation.
    pub creation_budget: Option<usize>,
    /// Paths of fields that have no effect.
    pub inert: &'static [&'static str],
    pub assumptions: Vec<Notice>,
    pub warnings: Vec<Notice>,
}

/// How the update step spends its budget as it goes down the outdated pods.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Walk {
    /// One pod at a time, once every higher pod is available.
    #[default]
    OneByOne,
    /// The next pod goes while fewer than the budget are unavailable.
    Budget,
    /// The same, but a pod that is already unavailable goes in its turn even if the budget is used up.
    BrokenInTurn,
    /// The same, and such pods go first.
    BrokenFirst,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum UpdatePolicy {
    #[default]
    Recreate,
    InPlaceIfPossible,
    InPlaceOnly,
}

/// What a pod's metadata tells its controller.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    /// The greater goes first in an unordered update.
    pub rank: (i64, i64),
    /// The label that asks for this pod to be replaced.
    pub replace: Option<&'static str>,
    /// A hook holds its deletion.
    pub holds_deletion: bool,
    /// A hook holds its update in place.
    pub holds_update: bool,
    /// Any update in place closes a readiness gate for a moment.
    pub closes_gate: bool,
    /// After an update in place, a hook keeps it unavailable.
    pub held_after_update: bool,
    /// It stays unavailable until a hook lets it go.
    pub hooked: bool,
    /// It is unavailable until the controller has finished with it.
    pub settling: bool,
}
