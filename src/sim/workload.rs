//! What a kind must answer to be a target, and the registry of those kinds.

use jiff::Timestamp;
use serde_json::Value;

use super::hold::Holding;
use super::{Loaded, World};
use crate::model::{
    CLAIM, CONFIG_MAP, CONTROLLER_REVISION, Draft, Edit, Explanation, FieldChange, FieldPath, History, Kind, Notice,
    Object, ObjectRef, Operation, Overrides, POD, Problem, Query, Result, SECRET, SERVICE, Schema, SetView, Snapshot,
    Step, Volume, Write, diff,
};

/// All that a controller's answer may depend on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The cluster as it is, before any write.
    pub snapshot: &'a Snapshot,
    pub overrides: &'a Overrides,
    pub registry: &'static Registry,
    /// Nothing for a snapshot file, where every timer has run out.
    pub now: Option<Timestamp>,
}

/// A workload before and after the writes.
#[derive(Debug, Clone, Copy)]
pub struct Change<'a> {
    /// Nothing if it is being created.
    pub live: Option<&'a Object>,
    /// With the kind's defaults. The same as `live` when asking what is still pending.
    pub desired: &'a Object,
    /// The snapshot with every write applied, for those that land on another object.
    pub after: &'a Snapshot,
}

impl<'a> Change<'a> {
    /// Asks what is still pending.
    pub fn none(object: &'a Object, cx: Context<'a>) -> Self {
        Self { live: Some(object), desired: object, after: cx.snapshot }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Owner,
    Set,
    Instance,
}

/// What holds for every object of a kind.
#[derive(Clone, Copy)]
pub struct Layout {
    pub kind: &'static Kind,
    pub tier: Tier,
    /// The object tells which version of the API is meant.
    pub schema: fn(&Object) -> Schema,
    /// Adds what the API server adds on a write.
    pub fill_defaults: fn(&mut Value),
    /// Whether `adopt` can bring members under it.
    pub adopts: bool,
    /// A kind that most namespaces are full of. `get` lists it only by its type, and a bare name means it only
    /// where no other kind has that name.
    pub is_commonplace: bool,
    /// Whether a restart is a rollout of its own controller, begun by an annotation in `spec.template`. Otherwise the
    /// command deletes the pods.
    pub restarts_by_template: bool,
    /// The kind of the requests that its operator runs once each.
    pub operations: Option<&'static Kind>,
    /// The keys in its spec, at any depth, under which there are further counts.
    pub nests: &'static [&'static str],
}

impl Layout {
    pub const fn new(
        kind: &'static Kind,
        tier: Tier,
        schema: fn(&Object) -> Schema,
        fill_defaults: fn(&mut Value),
    ) -> Self {
        Self {
            kind,
            tier,
            schema,
            fill_defaults,
            adopts: false,
            is_commonplace: false,
            restarts_by_template: false,
            operations: None,
            nests: &[],
        }
    }

    #[must_use]
    pub const fn nesting(self, nests: &'static [&'static str]) -> Self {
        Self { nests, ..self }
    }
}

/// A kind that can be a target.
///
/// `part` is an owner's role or component. For an owned set the top of its chain is asked, with the set's
/// [`SetView::role`]; `--direct` asks the set itself.
pub trait Workload: Sync {
    fn layout(&self) -> Layout;

    /// What must be read below and beside `object`; its owners are read for it.
    ///
    /// This is asked again with each answer until it names nothing new. Every round costs a round
    /// trip, so name at once all that follows from `object`. Select pods by label, never all.
    fn queries(&self, object: &Object, cx: Context) -> Vec<Query>;

    /// A view of each set that `live` is, has or should have, against a spec that an owner may be yet to hand down.
    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>>;

    fn observe(&self, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        self.view(object, object, cx)
    }

    /// A set declares itself to the world, and an owner loads its children there.
    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a>;

    fn explain(&self, overrides: &Overrides) -> Result<Explanation>;

    /// Spells a request in the controller's own fields, on the object where it lasts. Doing so twice changes nothing
    /// more, except for an undo with no revision.
    fn edit(&self, object: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()>;

    /// The same for what only a database's operator does.
    fn operate(&self, object: &Object, _part: Option<&str>, what: &Operation, _: &mut Draft, _: Context) -> Result<()> {
        Err(what.needs_a_cluster(object))
    }

    fn history(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>>;

    /// Looks after the pause or canary of `object`, if it has one.
    fn hold(&self, _: &Object, _part: Option<&str>, _: &Holding, _: &mut Draft, _: Context) -> Result<()> {
        Ok(())
    }

    /// A manifest in another version of the API, as the server would store it. Nothing if that is not modelled.
    fn convert(&self, _manifest: &Value, _live: &Object) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Puts back into a drafted manifest what the controller would write there again anyway.
    fn complete(&self, _live: &Object, _: &mut Draft, _: Context) -> Result<()> {
        Ok(())
    }

    /// The changed fields of `live` that its owner will set back. Most owners write the whole spec.
    fn reverted_fields(&self, live: &Object, desired: &Object, _: Context) -> Vec<FieldPath> {
        let changes = live.controller().map(|_| diff::of_specs(live, desired));
        changes.into_iter().flatten().map(|change| change.path).collect()
    }

    /// Whether the controller itself makes this change to a spec that it was given, as part of carrying it out.
    fn completes(&self, _: &Object, _: &FieldChange) -> bool {
        false
    }

    /// Whether an object of another kind steers workloads of this one.
    fn influence_of(&self, _other: &Object) -> Option<Influence> {
        None
    }

    fn deletion(&self, _: &Object) -> Deletion {
        Deletion::KeepsClaims
    }

    /// What its deletion does to claims, where those are not one for each instance and claim template.
    fn volumes_on_deletion(&self, _: &Object, _: Context) -> Option<Vec<Volume>> {
        None
    }

    /// Refuses if a deleted pod of this object would not come back, and warns of what else a restart changes.
    fn check_restart(&self, _: &Object, _part: Option<&str>, _: Context) -> Result<Vec<Notice>> {
        Ok(Vec::new())
    }
}

#[derive(Debug, Clone)]
pub struct Influence {
    /// The name of the workload; nothing if it may be any.
    pub target: Option<String>,
    /// Whether the controller's model reads that object as the writes leave it.
    pub is_modelled: bool,
}

/// What deleting a workload does. Its own `whenDeleted` outranks the first two.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Deletion {
    KeepsClaims,
    TakesClaims,
    Refused(Notice),
}

/// The write that frees a stranded instance. It never costs a volume.
#[derive(Debug, Clone)]
pub struct Rescue {
    /// What becomes of the instance.
    pub step: Step,
    pub write: Write,
}

/// The name of the system that the built-in kinds belong to.
pub const KUBERNETES: &str = "kubernetes";

/// A project whose controllers are modelled.
pub struct System {
    /// What `--controller` calls it.
    pub name: &'static str,
    /// The release lines that `--controller NAME@VERSION` takes; empty if it takes any.
    pub versions: &'static [&'static str],
    /// What `--assume` may name.
    pub gates: &'static [&'static str],
    /// Owners first, then sets, then instances.
    pub workloads: &'static [&'static dyn Workload],
    /// Other kinds that its controllers read or write.
    pub other_kinds: &'static [Kind],
}

/// The supported systems.
pub struct Registry(pub &'static [&'static System]);

impl Registry {
    pub fn workloads(&self) -> impl Iterator<Item = &'static dyn Workload> + use<> {
        self.0.iter().flat_map(|system| system.workloads.iter().copied())
    }

    pub fn layouts(&self) -> impl Iterator<Item = Layout> + use<> {
        self.workloads().map(Workload::layout)
    }

    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&'static dyn Workload> {
        self.workloads().find(|workload| workload.layout().kind.matches(api_version, kind))
    }

    pub fn of(&self, object: &Object) -> Option<&'static dyn Workload> {
        self.of_kind(object.api_version(), object.kind())
    }

    pub fn require(&self, object: &Object) -> Result<&'static dyn Workload> {
        self.of(object).ok_or_else(|| Problem::error(format!("{object} is not of a supported kind")))
    }

    /// Whether an object of another kind steers any workload.
    pub fn steers(&self, other: &Object) -> bool {
        self.workloads().any(|workload| workload.influence_of(other).is_some())
    }

    /// For a request that an operator runs once, the workload that it is about.
    pub fn operand(&self, request: &Object) -> Option<ObjectRef> {
        let workload =
            self.workloads().find(|it| it.layout().operations.is_some_and(|kind| kind.name == request.kind()))?;
        let (kind, name) = (workload.layout().kind, workload.influence_of(request)?.target?);
        let (api_version, namespace) = (kind.api_version(kind.versions[0]), request.namespace().to_owned());
        Some(ObjectRef { api_version, kind: kind.name.to_owned(), namespace, name, ..ObjectRef::default() })
    }

    /// Any kind that the tool reads or writes.
    pub fn kind(&self, api_version: &str, kind: &str) -> Option<&'static Kind> {
        let others = self.0.iter().flat_map(|system| system.other_kinds);
        let common = [&POD, &CLAIM, &CONFIG_MAP, &SECRET, &SERVICE, &CONTROLLER_REVISION];
        let mut known = self.layouts().map(|layout| layout.kind).chain(others).chain(common);
        known.find(|known| known.matches(api_version, kind))
    }

    /// The object as the API server would store it.
    pub fn with_defaults(&self, object: &Object) -> Result<Object> {
        self.of(object).map_or_else(|| Ok(object.clone()), |it| object.defaulted(it.layout().fill_defaults))
    }

    /// The snapshot as the writes leave it, before any controller has acted.
    pub fn after<'w>(&self, snapshot: &Snapshot, writes: impl IntoIterator<Item = &'w Write>) -> Result<Snapshot> {
        let mut after = snapshot.clone();
        for write in writes {
            match write {
                Write::Create(desired) | Write::Patch { desired, .. } => after.insert(self.with_defaults(desired)?),
                Write::Delete { live, .. } => drop(after.remove(&live.reference())),
            }
        }
        Ok(after)
    }
}
