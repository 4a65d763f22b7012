//! One instance in a simulation, and the ways to change it that both patterns share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::api::{Api, DELETION_COST, GANG_ANNOTATION};
use super::instance::Instance;
use super::set_spec::{Hook, Pattern, RevisionId, Revisions, SetSpec};
use super::template::{Effect, Naming, Template};
use crate::model::{Action, Cause, Causes, FieldPath, Footprint, Object, PodStep, Step};
use crate::sim::{EventId, Member, World};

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
pub struct Replica {
    /// Nothing where the controller generates it.
    pub name: Option<String>,
    /// The pattern of the set when it made this member.
    pub pattern: Pattern,
    /// Nothing if its label names no stored revision.
    pub revision: Option<RevisionId>,
    /// Its own spec.
    pub template: Arc<Template>,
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
    /// Why it is to be deleted, if it is marked or named.
    pub mark: Option<Causes>,
    /// Its latest step.
    pub step: Option<EventId>,
    /// Whether it is at the set's newest revision.
    pub is_updated: bool,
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

impl Replica {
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
            is_updated: false,
            labelled: object.clone(),
            reported: if settled { instance.template.components.len() } else { instance.reported },
            cost: object.annotation(DELETION_COST).and_then(deletion_cost).unwrap_or(0),
            created: object.meta().creation_timestamp.parse().map_or(0, Timestamp::as_second),
        }
    }

    /// A ready member as `spec` makes it. `created` orders it among the others.
    pub fn made(spec: &SetSpec, ordinal: Option<usize>, revision: (RevisionId, &Arc<Template>), created: i64) -> Self {
        Self {
            name: ordinal.map(|ordinal| format!("{}-{ordinal}", spec.name())),
            pattern: spec.pattern,
            revision: Some(revision.0),
            template: revision.1.clone(),
            has_identity_labels: ordinal.is_some() && !spec.operator.api.is_v1alpha1(),
            naming: Naming::of(&spec.object),
            gang: spec.is_gang(),
            has_crashed: false,
            in_flight: false,
            broken: Vec::new(),
            phase: Phase::Normal,
            rehooked: false,
            mark: None,
            step: None,
            is_updated: true,
            labelled: spec.object.clone(),
            reported: revision.1.components.len(),
            cost: 0,
            created,
        }
    }

    pub fn landed(self) -> Self {
        Self { in_flight: false, ..self }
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

    /// A step that touches the pods of the components for which `on` has an action.
    fn step_on(&self, action: Action, causes: &Causes, on: impl Fn(&str) -> Option<Action>) -> Step {
        let name = self.name.as_deref();
        let pods = self.template.pods(name.unwrap_or_default(), self.naming);
        let touched = pods.filter_map(|(pod, component)| {
            Some(PodStep { name: name.and(Some(pod)), action: on(&component.name)?, component: component.name.clone() })
        });
        Step { pods: touched.collect(), closes_gates: true, ..self.bare_step(action, causes) }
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

impl Member for Replica {
    fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn is_ready(&self) -> bool {
        !self.in_flight && self.broken.is_empty()
    }

    fn resources(&self) -> Footprint {
        self.template.resources()
    }

    fn pod_count(&self) -> usize {
        self.template.size()
    }

    fn step(&self, action: Action, causes: &Causes) -> Step {
        self.step_on(action, causes, |_| Some(action))
    }
}

/// Later than any real creation time.
const FUTURE: i64 = 1 << 40;

/// Something that happened and deserves a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Surprise {
    RecreatedDespiteType,
    LabelsWiped,
    FreedByTimer,
    SurgeWithReplacement,
    CreatedWhilePaused,
    CreatedFromOldTemplate,
    RolledBack,
    PatternChanged,
}

/// How a member gets from its spec to a revision.
#[derive(Debug)]
pub struct UpdateDiff {
    /// The instance itself is replaced.
    pub replaces: bool,
    pub causes: Causes,
    /// Otherwise, what happens to each component's pods.
    actions: BTreeMap<String, Action>,
    worst: Option<Action>,
    /// The components whose pods lose all their labels.
    wiped: Vec<String>,
}

/// The member's template, its revision, whether it has identity labels and is a gang and has crashed, and the goal.
type DiffKey = (*const Template, Option<RevisionId>, [bool; 3], RevisionId);

#[derive(Debug)]
pub struct Set {
    pub spec: SetSpec,
    pub revisions: Revisions,
    pub current: RevisionId,
    pub update: RevisionId,

    pub surprises: BTreeSet<Surprise>,
    /// The controller forgets how long an instance has been unready whenever it looks at another stateful set.
    pub shares_timer: bool,
    /// Each entry keeps its key's template alive.
    diffs: HashMap<DiffKey, (Arc<Template>, Rc<UpdateDiff>)>,
}

impl Set {
    pub fn new(spec: SetSpec, mut revisions: Revisions) -> Self {
        let update = revisions.intern(&spec.template);
        let current = revisions.current.unwrap_or(update);
        let (surprises, diffs) = Default::default();
        Self { spec, revisions, current, update, surprises, shares_timer: false, diffs }
    }

    pub fn adopt(&mut self, spec: SetSpec) {
        self.update = self.revisions.intern(&spec.template);
        self.spec = spec;
        self.diffs.clear();
    }

    pub fn replicas_cause(&self) -> Causes {
        Cause::list([self.spec.address.replicas()])
    }

    pub fn strategy_cause(&self, field: &str) -> Causes {
        Cause::list([self.spec.address.strategy(field)])
    }

    /// A member that is ready from the start, with no step.
    pub fn presume(&self, ordinal: Option<usize>) -> Replica {
        Replica::made(&self.spec, ordinal, (self.update, self.revisions.template(self.update)), 0)
    }

    pub fn create(
        &mut self,
        world: &mut World,
        ordinal: Option<usize>,
        revision: RevisionId,
        causes: Causes,
    ) -> Replica {
        let created = FUTURE.saturating_add_unsigned(world.wave() as u64);
        let mut member = Replica::made(&self.spec, ordinal, (revision, self.revisions.template(revision)), created);
        (member.in_flight, member.is_updated) = (true, revision == self.update);
        member.step = world.emit(member.step(Action::Create, &causes), None);
        if revision != self.update {
            self.surprises.insert(Surprise::CreatedFromOldTemplate);
        }
        member
    }

    pub fn delete(&self, world: &mut World, member: &Replica, causes: Causes) {
        world.emit(member.step(Action::Delete, &causes), member.step);
    }

    pub fn diff(&mut self, member: &Replica, goal: RevisionId) -> Rc<UpdateDiff> {
        let key = (
            Arc::as_ptr(&member.template),
            member.revision,
            [member.has_identity_labels, member.gang, member.has_crashed],
            goal,
        );
        if let Some((_, known)) = self.diffs.get(&key) {
            return known.clone();
        }
        let diff = Rc::new(self.work_out(member, goal));
        if !self.spec.always_replaces() && (diff.replaces || diff.worst == Some(Action::Recreate)) {
            self.surprises.insert(Surprise::RecreatedDespiteType);
        }
        self.diffs.insert(key, (member.template.clone(), diff.clone()));
        diff
    }

    /// Overwrites the member's spec. Unless a container must start, that is finished at once.
    pub fn overwrite(&mut self, world: &mut World, member: &mut Replica, goal: RevisionId, diff: &UpdateDiff) {
        if let Some(action) = diff.worst {
            let step = member.step_on(action, &diff.causes, |component| diff.actions.get(component).copied());
            member.step = world.emit(Step { after: self.revisions.template(goal).resources(), ..step }, member.step);
            member.in_flight |= action.disrupts();
        }
        member.broken.retain(|component| !diff.actions.get(component).is_some_and(|action| action.disrupts()));
        self.surprises.extend((!diff.wiped.is_empty()).then_some(Surprise::LabelsWiped));
        if !self.spec.operator.replaces_unlabelled {
            member.broken.extend(diff.wiped.iter().cloned());
        }
        member.template = self.revisions.template(goal).clone();
        (member.revision, member.is_updated) = (Some(goal), goal == self.update);
        member.has_identity_labels = false;
        member.has_crashed &= diff.worst != Some(Action::Recreate);
    }

    fn work_out(&self, member: &Replica, goal: RevisionId) -> UpdateDiff {
        let (to, paths) = (self.revisions.template(goal), &self.spec.address.templates);
        let stored = member.revision.map(|revision| self.revisions.template(revision));
        if self.spec.always_replaces() || !stored.is_some_and(|from| from.same_shape(to)) {
            let effect = Effect::between(stored.unwrap_or(&member.template), to, paths);
            let changed = effect.changes.iter().filter(|change| stored.is_some() || change.effect.is_some());
            let reason = match stored {
                None => Some("metadata.labels[controller-revision-hash]".into()),
                Some(from) => from.same_shape(to).then(|| self.spec.address.strategy("type")),
            };
            let causes = Cause::list(changed.map(|change| change.path.clone()).chain(reason));
            return UpdateDiff { replaces: true, causes, actions: BTreeMap::new(), worst: None, wiped: Vec::new() };
        }
        let mut effect = Effect::between(&member.template, to, paths);
        let wiped = effect.wipe_labels(&member.template, member.has_identity_labels, to, paths, self.spec.operator);
        effect.spread_to_gang(to, member.gang);
        if member.has_crashed && self.spec.operator.obeys_restart_policy {
            effect.enforce_restart_policy(&member.template, to);
        }
        let worst = effect.worst(to);
        let causes = Cause::list(worst.into_iter().flat_map(|action| effect.causes(action)));
        UpdateDiff { replaces: false, causes, actions: effect.actions, worst, wiped }
    }
}
