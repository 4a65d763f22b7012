//! What both patterns share: the spec, its revisions, and the ways to change a member.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::log::Log;
use super::member::{Causes, Member};
use crate::model::{Action, Cause};
use crate::systems::rbg::effect::Effect;
use crate::systems::rbg::set::{RevisionId, Revisions, SetSpec};
use crate::systems::rbg::template::Template;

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
pub struct Transition {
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
type TransitionKey = (*const Template, Option<RevisionId>, [bool; 3], RevisionId);

#[derive(Debug)]
pub struct World {
    pub spec: SetSpec,
    pub revisions: Revisions,
    pub current: RevisionId,
    pub update: RevisionId,
    pub log: Log,
    pub surprises: BTreeSet<Surprise>,
    /// The controller forgets how long an instance has been unready whenever it looks at another stateful set.
    pub shares_timer: bool,
    /// Each entry keeps its key's template alive.
    transitions: HashMap<TransitionKey, (Rc<Template>, Rc<Transition>)>,
}

impl World {
    pub fn new(spec: SetSpec, mut revisions: Revisions) -> Self {
        let update = revisions.intern(&spec.template);
        let current = revisions.current.unwrap_or(update);
        let (log, surprises, transitions) = Default::default();
        Self { spec, revisions, current, update, log, surprises, shares_timer: false, transitions }
    }

    pub fn adopt(&mut self, spec: SetSpec) {
        self.update = self.revisions.intern(&spec.template);
        self.spec = spec;
        self.transitions.clear();
    }

    pub fn is_updated(&self, member: &Member) -> bool {
        member.revision == Some(self.update)
    }

    pub fn replicas_cause(&self) -> Causes {
        Cause::list([self.spec.address.replicas()])
    }

    pub fn strategy_cause(&self, field: &str) -> Causes {
        Cause::list([self.spec.address.strategy(field)])
    }

    /// A member that is ready from the start, with no step.
    pub fn presume(&self, ordinal: Option<usize>) -> Member {
        Member::made(&self.spec, ordinal, (self.update, self.revisions.template(self.update)), 0)
    }

    pub fn create(&mut self, ordinal: Option<usize>, revision: RevisionId, causes: Causes) -> Member {
        let created = FUTURE.saturating_add_unsigned(self.log.wave() as u64);
        let mut member = Member::made(&self.spec, ordinal, (revision, self.revisions.template(revision)), created);
        member.in_flight = true;
        self.log.create(self.spec.name(), &mut member, causes);
        if revision != self.update {
            self.surprises.insert(Surprise::CreatedFromOldTemplate);
        }
        member
    }

    pub fn delete(&mut self, member: &Member, causes: Causes) {
        self.log.delete(self.spec.name(), member, causes);
    }

    pub fn transition(&mut self, member: &Member, goal: RevisionId) -> Rc<Transition> {
        let key = (
            Rc::as_ptr(&member.template),
            member.revision,
            [member.has_identity_labels, member.gang, member.has_crashed],
            goal,
        );
        if let Some((_, known)) = self.transitions.get(&key) {
            return known.clone();
        }
        let transition = Rc::new(self.work_out(member, goal));
        if !self.spec.always_replaces() && (transition.replaces || transition.worst == Some(Action::Recreate)) {
            self.surprises.insert(Surprise::RecreatedDespiteType);
        }
        self.transitions.insert(key, (member.template.clone(), transition.clone()));
        transition
    }

    /// Overwrites the member's spec. Unless a container must start, that is finished at once.
    pub fn overwrite(&mut self, member: &mut Member, goal: RevisionId, transition: &Transition) {
        if let Some(action) = transition.worst {
            self.log.update(self.spec.name(), member, &transition.actions, transition.causes.clone());
            member.in_flight |= action.disrupts();
        }
        member.broken.retain(|component| !transition.actions.get(component).is_some_and(|action| action.disrupts()));
        self.surprises.extend((!transition.wiped.is_empty()).then_some(Surprise::LabelsWiped));
        if !self.spec.release.replaces_unlabelled {
            member.broken.extend(transition.wiped.iter().cloned());
        }
        member.template = self.revisions.template(goal).clone();
        member.revision = Some(goal);
        member.has_identity_labels = false;
        member.has_crashed &= transition.worst != Some(Action::Recreate);
    }

    fn work_out(&self, member: &Member, goal: RevisionId) -> Transition {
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
            return Transition { replaces: true, causes, actions: BTreeMap::new(), worst: None, wiped: Vec::new() };
        }
        let mut effect = Effect::between(&member.template, to, paths);
        let wiped = effect.wipe_labels(&member.template, member.has_identity_labels, to, paths, self.spec.release);
        effect.spread_to_gang(to, member.gang);
        if member.has_crashed && self.spec.release.obeys_restart_policy {
            effect.enforce_restart_policy(&member.template, to);
        }
        let worst = effect.worst(to);
        let causes = Cause::list(worst.into_iter().flat_map(|action| effect.causes(action)));
        Transition { replaces: false, causes, actions: effect.actions, worst, wiped }
    }
}
