//! The native StatefulSet, and what its forks share with it.

pub(super) mod adoption;
mod edit;
mod native;
mod outcome;
mod set;
mod spec;

use crate::model::{
    Action, Draft, Edit, Explanation, FieldPath, FieldRule, History, Meta, Notice, Object, Overrides, Query, Result,
    SetView, diff,
};
use crate::pod::in_place;
use crate::sim::hold::Holding;
use crate::sim::ordinal::{Marks, Rules};
use crate::sim::{Change, Context, End, Layout, Loaded, Workload, World};
use set::Set;

pub use edit::removal;
pub use native::{MAX_UNAVAILABLE_GATE, STATEFUL_SET, gate as max_unavailable_gate};
pub use spec::{Spec, TEMPLATE, earlier_template};

pub const STATEFUL_SETS: OrdinalSet = OrdinalSet(&native::Native);

/// The controller of a set whose instances are pods named by ordinal.
#[derive(Clone, Copy)]
pub struct OrdinalSet(pub &'static dyn Dialect);

impl OrdinalSet {
    pub fn view_one(self, live: &Object, desired: &Object, cx: Context) -> Result<SetView> {
        Ok(outcome::view(&Set::read(self.0, Some(live), desired, cx)?, live, cx))
    }
}

impl Workload for OrdinalSet {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn queries(&self, object: &Object, _: Context) -> Vec<Query> {
        outcome::queries(object)
    }

    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>> {
        Ok(vec![self.view_one(live, desired, cx)?])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let mut set = Set::read(self.0, change.live, change.desired, world.cx)?;
        set.declare(world);
        Ok(Box::new(set))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let policies = "podUpdatePolicy is InPlaceIfPossible or InPlaceOnly";
        let mut explanation = Explanation {
            kind: self.layout().kind.name.to_owned(),
            controller: self.0.controller(overrides),
            rules: in_place::rules(self.0.in_place_fields(), TEMPLATE, policies),
            notes: vec![
                "Pods update from the highest ordinal down to the partition, and keep their volumes.".into(),
                "Under OrderedReady one unready pod stops all scaling and updating, even a revert.".into(),
                "A scale-in deletes volumes only with persistentVolumeClaimRetentionPolicy.whenScaled: Delete.".into(),
            ],
        };
        self.0.explain(&mut explanation);
        explanation.rules.push(FieldRule::new(TEMPLATE, Action::Recreate.name(), "any other field of the template"));
        Ok(explanation)
    }

    fn edit(&self, object: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::edit(self.0, object, edit, draft, cx)
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        self.0.reverted_fields(live, desired, cx)
    }

    fn hold(&self, object: &Object, _: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        edit::keep_hold(self.0, object, what, draft, cx)
    }

    fn history(&self, set: &Object, _: Option<&str>, cx: Context) -> Result<Vec<History>> {
        Ok(vec![History {
            target: set.reference(),
            role: self.0.part(set),
            revisions: spec::revisions(self.0, set, cx),
        }])
    }

    fn check_restart(&self, object: &Object, _: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        outcome::check_restart(&Set::read(self.0, Some(object), object, cx)?)
    }
}

/// The provided methods are the original's behaviour.
pub trait Dialect: Sync {
    fn layout(&self) -> Layout;

    /// Such as `kubernetes@1.34`.
    fn controller(&self, overrides: &Overrides) -> String;

    /// How the controller reads the strategy of `spec`.
    fn rules(&self, spec: &Spec, live: Option<&Object>, cx: Context) -> Result<Rules>;

    /// Ends a plan before it begins: the spec is refused, or the change is not modelled.
    fn refusal(&self, live: Option<&Spec>, spec: &Spec, rules: &Rules) -> Option<End>;

    /// The changed fields that the set's owner will set back.
    fn reverted_fields(&self, live: &Object, desired: &Object, _: Context) -> Vec<FieldPath> {
        let changes = live.controller().map(|_| diff::of_specs(live, desired));
        changes.into_iter().flatten().map(|change| change.path).collect()
    }

    /// Adds the rules and notes that only this dialect has.
    fn explain(&self, explanation: &mut Explanation);

    /// The template fields that can change without a new pod.
    fn in_place_fields(&self) -> in_place::Table {
        &[]
    }

    /// The fields of a pod spec that are stored, but are newer than the controller, which does not read them.
    fn unknown_pod_fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether `rollingUpdate.paused` pauses the update. Otherwise a pause borrows the partition.
    fn has_pause_flag(&self) -> bool {
        false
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
