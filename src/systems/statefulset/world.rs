//! A set's places and the pods in them, once the work in flight has finished.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::revisions::{Gap, Gaps};
use super::spec::Strategy;
use super::{Dialect, Marks, Rules, Spec};
use crate::model::{Action, Cause, Health, Object, POD, Pod, Resources, Result, Step};
use crate::pod::AsPod;
use crate::sim::Context;
use crate::sim::ordinal::{Ordinals, ordinal_in};

pub const REVISION_LABEL: &str = "controller-revision-hash";

pub struct World {
    pub dialect: &'static dyn Dialect,
    pub live: Option<Spec>,
    pub spec: Spec,
    pub rules: Rules,
    /// One for each wanted ordinal, ascending.
    pub wanted: Vec<Member>,
    /// The pods at other ordinals, ascending.
    pub condemned: Vec<Member>,
    /// What a pod made from the last finished rollout's template lacks.
    pub old_gap: Option<Arc<Gap>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    Available,
    /// Unready until it is replaced or restarted.
    Broken,
    /// Unavailable until a lifecycle hook lets it go.
    Hooked,
    /// Failed or Succeeded, so the controller replaces it.
    Ended,
    #[default]
    Missing,
    /// A pod that the set cannot own has the name.
    Taken,
}

#[derive(Debug, Clone, Default)]
pub struct Member {
    pub ordinal: usize,
    pub name: String,
    /// The pod that has the name now.
    pub pod: Option<(Object, Arc<Pod>)>,
    /// Whether that pod has the desired template, whatever is to replace it.
    pub pod_is_updated: bool,
    pub state: State,
    /// Nothing once it has the desired template.
    pub gap: Option<Arc<Gap>>,
    /// Whether a new pod in this place gets the old template.
    pub returns_old: bool,
    /// Whether the live spec has this place.
    pub was_wanted: bool,
    pub marks: Marks,
    pub resources: Resources,
}

impl Member {
    pub fn exists(&self) -> bool {
        !matches!(self.state, State::Missing | State::Taken)
    }

    pub fn is_terminating(&self) -> bool {
        self.pod.as_ref().is_some_and(|(object, _)| object.is_terminating())
    }

    /// Whether it counts as available only because it is assumed to become ready.
    pub fn is_starting(&self) -> bool {
        self.state == State::Available && self.pod.as_ref().is_some_and(|(_, pod)| pod.health == Health::Starting)
    }

    pub fn revision(&self) -> &str {
        self.pod.as_ref().and_then(|(object, _)| object.label(REVISION_LABEL)).unwrap_or_default()
    }

    fn keeps_pod(&self) -> bool {
        matches!(self.state, State::Available | State::Broken | State::Hooked) && !self.is_terminating()
    }
}

impl World {
    pub fn new(dialect: &'static dyn Dialect, live: Option<&Object>, desired: &Object, cx: Context) -> Result<Self> {
        let spec = Spec::read(dialect, desired.value())?;
        let rules = dialect.rules(&spec, live, cx)?;
        let before = live.map(|live| Spec::read(dialect, live.value())).transpose()?;
        let were_wanted = match &before {
            Some(before) => dialect.rules(before, live, cx)?.ordinals,
            None => Ordinals::default(),
        };
        let mut gaps = Gaps::new(dialect, rules.policy, before.as_ref(), &spec, cx.snapshot);
        let mut members = match before.as_ref().filter(|before| before.object.is_manifest()) {
            Some(manifest) => imagined(dialect, manifest, &spec, &were_wanted, &mut gaps),
            None => found(dialect, before.as_ref().unwrap_or(&spec), &spec, &mut gaps, cx)?,
        };
        let on_current = members.values().filter(|each| each.keeps_pod() && gaps.is_current(each.revision())).count();
        let old_gap = gaps.of_current();
        for member in members.values_mut() {
            member.pod_is_updated = member.gap.is_none();
            member.was_wanted = were_wanted.contains(member.ordinal);
        }
        let vacant = |ordinal| Member { ordinal, name: spec.pod_name(ordinal), ..Member::default() };
        let place = |&ordinal| members.remove(&ordinal).unwrap_or_else(|| vacant(ordinal));
        let wanted = rules.ordinals.as_slice().iter().map(place).collect();
        let condemned = members.into_values().filter(|member| member.state != State::Taken).collect();
        let mut world = Self { dialect, live: before, spec, rules, wanted, condemned, old_gap };
        world.choose_revisions(on_current);
        world.finish_replacements();
        Ok(world)
    }

    /// Puts a new pod in a wanted place.
    pub fn renew(&mut self, position: usize) {
        let Some(member) = self.wanted.get_mut(position) else { return };
        member.gap = self.old_gap.clone().filter(|_| member.returns_old);
        member.marks = self.dialect.marks(&self.spec, None, member.ordinal, member.gap.is_none());
        member.state = if member.marks.hooked { State::Hooked } else { State::Available };
    }

    pub fn step(&self, member: &Member, action: Action, causes: Arc<[Cause]>) -> Step {
        let step = Step::new(self.spec.object.name(), Some(&member.name), action, causes);
        Step { was_ready: member.state == State::Available, resources: member.resources, ..step }
    }

    pub fn members(&self) -> impl DoubleEndedIterator<Item = &Member> {
        self.wanted.iter().chain(&self.condemned)
    }

    /// A claim of the spec that a pod does not mount, as after the set was made anew over it.
    pub fn missing_claim(&self, member: &Member) -> Option<String> {
        let (_, pod) = member.pod.as_ref().filter(|_| member.keeps_pod())?;
        self.spec.claim_names(&member.name).find(|claim| !pod.claims.contains(claim))
    }

    /// The wanted positions in the order in which an update would take them.
    pub fn update_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = self.wanted.iter().enumerate().rev().collect();
        if self.wanted.iter().any(|member| self.missing_claim(member).is_some()) {
            // The controller makes no pod above the first of these.
            order.reverse();
        } else if self.rules.unordered {
            order.sort_by_key(|(_, member)| std::cmp::Reverse(member.marks.rank));
        }
        order.into_iter().map(|(position, _)| position).collect()
    }

    /// Decides which template a new pod gets in each place, and gives it to those about to be made.
    fn choose_revisions(&mut self, mut on_current: usize) {
        let spec = &self.spec;
        let mut old = self.wanted.iter().filter(|member| member.keeps_pod() && member.gap.is_some()).count();
        let fresh = Resources::of_pod_spec(&spec.template()["spec"]);
        for (position, member) in self.wanted.iter_mut().enumerate() {
            let is_old = usize::from(member.keeps_pod() && member.gap.is_some());
            member.returns_old = match spec.strategy {
                Strategy::Rolling if self.rules.unordered => old - is_old < spec.partition,
                Strategy::Rolling => position < spec.partition,
                // The count falls with each pod that an update takes, so it only ever protects a vacant place.
                Strategy::BareRolling => !member.exists() && position < on_current,
                Strategy::OnDelete | Strategy::Untyped => false,
            };
            if !member.keeps_pod() {
                member.gap = self.old_gap.clone().filter(|_| member.returns_old);
                old += usize::from(member.gap.is_some());
                on_current += usize::from(member.returns_old && spec.ordered);
            }
            if !member.exists() {
                member.resources = fresh;
            }
        }
    }

    /// A terminating pod whose place was and is wanted is being replaced, which is no step of a plan.
    fn finish_replacements(&mut self) {
        let replaced = |member: &Member| member.was_wanted && member.is_terminating() && member.state != State::Taken;
        let positions: Vec<_> =
            (0..).zip(&self.wanted).filter(|(_, member)| replaced(member)).map(|(at, _)| at).collect();
        positions.into_iter().for_each(|position| self.renew(position));
    }
}

/// The pods whose names belong to the set. The controller adopts those that match and have no owner.
fn found(
    dialect: &dyn Dialect,
    live: &Spec,
    spec: &Spec,
    gaps: &mut Gaps,
    cx: Context,
) -> Result<BTreeMap<usize, Member>> {
    let set = &live.object;
    let mut members = BTreeMap::new();
    for object in cx.snapshot.list(&POD, set.namespace()) {
        let Some(ordinal) = ordinal_in(object.name(), set.name()) else { continue };
        let pod = object.pod()?;
        let matches = live.selector.as_ref().is_some_and(|selector| selector.matches(&object.meta().labels));
        let gap = gaps.of(object.label(REVISION_LABEL).unwrap_or_default());
        let marks = dialect.marks(spec, Some(object.meta()), ordinal, gap.is_none());
        let state = match pod.health {
            Health::Terminating => State::Missing,
            _ if !matches || object.controller().is_some() && !object.is_controlled_by(set) => State::Taken,
            _ if matches!(pod.phase.as_str(), "Failed" | "Succeeded") => State::Ended,
            Health::Unready | Health::Failing => State::Broken,
            _ if marks.hooked => State::Hooked,
            Health::Ready | Health::Starting => State::Available,
        };
        let (name, resources) = (object.name().to_owned(), pod.resources);
        let pod = Some((object.clone(), pod));
        members.insert(ordinal, Member { ordinal, name, pod, state, gap, marks, resources, ..Member::default() });
    }
    Ok(members)
}

/// The healthy pods that a plain manifest stands for.
fn imagined(
    dialect: &dyn Dialect,
    manifest: &Spec,
    spec: &Spec,
    ordinals: &Ordinals,
    gaps: &mut Gaps,
) -> BTreeMap<usize, Member> {
    let gap = gaps.of(Gaps::MANIFEST);
    let resources = Resources::of_pod_spec(&manifest.template()["spec"]);
    let member = |ordinal| Member {
        ordinal,
        name: manifest.pod_name(ordinal),
        state: State::Available,
        marks: dialect.marks(spec, None, ordinal, gap.is_none()),
        gap: gap.clone(),
        resources,
        ..Member::default()
    };
    ordinals.as_slice().iter().map(|&ordinal| (ordinal, member(ordinal))).collect()
}
