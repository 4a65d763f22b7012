//! One set under a dialect's controller: its pods in their slots, and the answer at rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::outcome::{
    add_volumes, assumptions, blocked, held, is_paused, returns_old, unmounted, warnings, without_claims,
};
use super::spec::{Diffs, Strategy, template_changes};
use super::{Dialect, Spec};
use crate::model::{Action, Cause, Causes, Health, Object, POD, REVISION_LABEL, Result, Rounding, Write, diff};
use crate::pod::AsPod;
use crate::sim::ordinal::{Ordinals, Rules, Slot, SlotState, Slots, named_after, ordinal_in};
use crate::sim::{Context, Counts, End, Id, Member, Reconciler, Rescue, SetForecast, Steering, World};

const SCALING_FIELDS: [&str; 3] = ["spec.replicas", "spec.ordinals", "spec.reserveOrdinals"];

pub struct Set {
    pub dialect: &'static dyn Dialect,
    pub live: Option<Spec>,
    pub spec: Spec,
    pub slots: Slots,
    /// Whether the pods stand for a finished rollout, as none was read.
    pub is_assumed: bool,
    /// The pods that are already terminating, and that the change keeps from coming back.
    pub leaving: Vec<String>,
    has_started: bool,
}

impl Set {
    pub fn read(dialect: &'static dyn Dialect, live: Option<&Object>, desired: &Object, cx: Context) -> Result<Self> {
        let spec = Spec::of(dialect, desired)?;
        let rules = spec.rules(dialect, live, cx)?;
        let before = live.map(|live| Spec::of(dialect, live)).transpose()?;
        let were_wanted = match &before {
            Some(before) => before.rules(dialect, live, cx)?.ordinals,
            None => Ordinals::default(),
        };
        let has_pods = |set: &Object| {
            named_after(set, &POD, cx.snapshot).iter().any(|pod| ordinal_in(pod.name(), set.name()).is_some())
        };
        let is_assumed =
            live.is_some_and(|live| live.is_manifest() || (cx.snapshot.omits_members_of(live) && !has_pods(live)));
        let mut diffs = Diffs::new(dialect, rules.policy, before.as_ref(), is_assumed, &spec, cx.snapshot);
        let mut members = match before.as_ref().filter(|_| is_assumed) {
            Some(manifest) => imagined(dialect, manifest, &spec, &were_wanted, &mut diffs),
            None => found(dialect, before.as_ref().unwrap_or(&spec), &spec, &mut diffs, cx)?,
        };
        let on_current = members.values().filter(|each| each.keeps_pod() && diffs.is_current(each.revision())).count();
        for member in members.values_mut() {
            member.pod_is_updated = member.diff.is_none();
            member.was_wanted = were_wanted.contains(member.ordinal);
        }
        let mut slots = Slots::default();
        slots.old_diff = diffs.of_current();
        slots.old_resources = diffs.current_template().map(|old| spec.footprint(old)).unwrap_or_default();
        let mut set = Self { dialect, live: before, spec, slots, is_assumed, leaving: Vec::new(), has_started: false };
        set.seat(members, rules, on_current);
        // A terminating pod whose slot was and is wanted is being replaced, which is no step of a plan.
        let is_going = |slot: &Slot| slot.was_wanted && slot.is_terminating();
        for at in 0..set.slots.wanted.len() {
            if is_going(&set.slots.wanted[at]) {
                set.slots.renew(at);
            }
        }
        set.leaving = set.slots.condemned.iter().filter(|slot| is_going(slot)).map(|slot| slot.name.clone()).collect();
        Ok(set)
    }

    fn seat(&mut self, mut members: BTreeMap<usize, Slot>, rules: Rules, on_current: usize) {
        let (dialect, spec) = (self.dialect, self.spec.clone());
        let vacant = |ordinal| Slot { ordinal, name: spec.pod_name(ordinal), ..Slot::default() };
        let slot = |&ordinal| members.remove(&ordinal).unwrap_or_else(|| vacant(ordinal));
        self.slots.wanted = rules.ordinals.as_slice().iter().map(slot).collect();
        self.slots.condemned = members.into_values().filter(|member| member.state != SlotState::Taken).collect();
        (self.slots.rules, self.slots.new_resources) = (rules, spec.footprint(spec.template()));
        self.slots.new_marks = Some(Box::new(move |ordinal, updated| dialect.marks(&spec, None, ordinal, updated)));
        self.choose_revisions(on_current);
    }

    /// Puts the pods as they are by now under another spec.
    fn reseat(&mut self, spec: Spec, cx: Context) -> Result<()> {
        let rules = spec.rules(self.dialect, self.live.as_ref().map(|live| &live.object), cx)?;
        let mut diffs = Diffs::new(self.dialect, rules.policy, self.live.as_ref(), self.is_assumed, &spec, cx.snapshot);
        let (of_last, of_current) = (diffs.of_template(self.spec.template()), diffs.of_current());
        let mut members = self.slots.drain();
        for member in members.values_mut() {
            member.diff = match &member.diff {
                None => of_last.clone(),
                Some(diff) if self.slots.old_diff.as_ref().is_some_and(|old| Arc::ptr_eq(old, diff)) => {
                    of_current.clone()
                }
                Some(_) => diffs.of(member.revision()),
            };
            member.pod.take_if(|(pod, _)| pod.is_terminating());
        }
        (self.spec, self.slots.old_diff) = (spec, of_current);
        self.seat(members, rules, 0);
        self.slots.enqueue();
        Ok(())
    }

    /// Tells the world all that is known before the first wave.
    pub fn declare(&mut self, world: &mut World) {
        let (set, rules) = (&self.spec.object, &self.slots.rules);
        let existing = self.slots.all().filter(|slot| slot.exists());
        let mut forecast = SetForecast::of(set.name(), self.dialect.controller(world.cx.overrides), existing);
        (forecast.role, forecast.unmounted) = (self.dialect.part(set), unmounted(self));
        if let Some(live) = &self.live {
            forecast.changes = diff::of_specs_beside("template", &live.object, set);
            forecast.changes.extend(template_changes(
                self.dialect,
                rules.policy,
                live.template(),
                self.spec.template(),
            ));
            self.is_assumed.then(|| forecast.assume_members(&live.object));
        }
        let among = |fields: &[&str]| -> Vec<_> {
            let paths = forecast.changes.iter().map(|change| change.path.clone());
            paths.filter(|path| fields.iter().any(|field| path.is_within(field))).collect()
        };
        let (scaling, ignored) = (among(&SCALING_FIELDS), among(rules.inert));
        let refusal = self.dialect.refusal(self.live.as_ref(), &self.spec, rules).or_else(|| without_claims(self));
        if refusal.is_none() {
            forecast.ignored = ignored;
            forecast.assumptions.extend(assumptions(self));
        }
        world.refuse(refusal);
        world.declare(forecast);
        self.slots.scaling = if scaling.is_empty() { Cause::list(["spec.replicas"]) } else { Cause::list(scaling) };
        // A pod that runs but never passes its probe looks like one that is loading.
        let is_hopeless = |slot: &&mut Slot| world.seeks_rescues && slot.diff.is_some() && slot.is_starting();
        self.slots.wanted.iter_mut().filter(is_hopeless).for_each(|slot| slot.state = SlotState::Broken);
        self.slots.enqueue();
    }

    /// A claim of the spec that a pod does not mount, as after the set was made anew over it.
    pub fn missing_claim(&self, member: &Slot) -> Option<String> {
        let (_, pod) = member.pod.as_ref().filter(|_| member.keeps_pod())?;
        self.spec.claim_names(&member.name).find(|claim| !pod.claims.contains(claim))
    }

    /// Decides which template a new pod gets in each place, and gives it to those about to be made.
    fn choose_revisions(&mut self, mut on_current: usize) {
        let spec = &self.spec;
        let mut old = self.slots.wanted.iter().filter(|member| member.keeps_pod() && member.diff.is_some()).count();
        for (position, member) in self.slots.wanted.iter_mut().enumerate() {
            let is_old = usize::from(member.keeps_pod() && member.diff.is_some());
            member.returns_old = match spec.strategy {
                Strategy::Rolling if self.slots.rules.unordered => old - is_old < spec.partition,
                Strategy::Rolling => position < spec.partition,
                // The count falls with each pod that an update takes, so it only ever protects a vacant place.
                Strategy::BareRolling => !member.exists() && position < on_current,
                Strategy::OnDelete | Strategy::Untyped => false,
            };
            if !member.keeps_pod() {
                member.diff = self.slots.old_diff.clone().filter(|_| member.returns_old);
                old += usize::from(member.diff.is_some());
                on_current += usize::from(member.returns_old && spec.ordered);
            }
        }
    }
}

impl Reconciler for Set {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        let acted = self.slots.reconcile(world);
        self.has_started |= acted;
        Ok(acted)
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        self.slots.finish_wave()
    }

    fn counts(&self) -> Counts {
        self.slots.counts()
    }

    fn update(&mut self, desired: &Object, world: &mut World) -> Result<()> {
        if self.has_started {
            return self.reseat(Spec::of(self.dialect, desired)?, world.cx);
        }
        *self = Self::read(self.dialect, self.live.as_ref().map(|live| &live.object), desired, world.cx)?;
        self.declare(world);
        Ok(())
    }

    fn steer(&mut self, steering: Steering, cx: Context) -> Result<bool> {
        let replicas = steering.replicas;
        let partition = steering.partition.map_or(self.spec.partition, |it| it.of(replicas, Rounding::Up));
        if (replicas, partition) == (self.spec.replicas, self.spec.partition) {
            return Ok(false);
        }
        steering.cause.into_iter().for_each(|cause| self.slots.scaling = Cause::list([cause]));
        if partition == self.spec.partition && self.slots.shrink_to(replicas) {
            self.spec.replicas = replicas;
            return Ok(true);
        }
        if replicas == self.spec.replicas && self.slots.move_partition(partition) {
            self.spec.partition = partition;
            return Ok(true);
        }
        self.reseat(Spec { replicas, partition, ..self.spec.clone() }, cx).map(|()| true)
    }

    fn delete(&mut self, causes: &Causes, world: &mut World) {
        for slot in self.slots.drain().values().filter(|slot| slot.exists()) {
            world.emit(slot.step(Action::Delete, causes), None);
        }
        self.slots.enqueue();
    }

    fn conclude(&self, id: Id, forecast: &mut SetForecast, world: &World) -> Result<()> {
        let outdated = self.slots.wanted.iter().filter(|slot| slot.exists() && slot.diff.is_some());
        forecast.remaining = outdated.map(|slot| slot.name.clone()).collect();
        forecast.end = match self.slots.obstacle() {
            Some(obstacle) => End::Blocked(blocked(self, &obstacle)),
            None if forecast.remaining.is_empty() => End::Finished,
            None => End::Held(held(self, &forecast.remaining)),
        };
        let steps: Vec<_> = world.steps(id).collect();
        forecast.warnings = warnings(self, &steps);
        add_volumes(self, &steps, forecast, world.cx);
        Ok(())
    }

    /// The broken pods that the controller leaves outdated, though new ones would get the desired template.
    fn rescues(&self, _: Context) -> Result<Vec<Rescue>> {
        let is_stranded =
            |slot: &&Slot| slot.state == SlotState::Broken && !returns_old(self, slot) && !is_paused(self);
        let rescue = |slot: &Slot| {
            Some(Rescue {
                step: slot.step(Action::Recreate, &slot.diff.as_ref()?.causes),
                write: Write::delete(&slot.pod.as_ref()?.0),
            })
        };
        Ok(self.slots.wanted.iter().filter(is_stranded).filter_map(rescue).collect())
    }
}

/// The pods whose names belong to the set. The controller adopts those that match and have no owner.
fn found(
    dialect: &dyn Dialect,
    live: &Spec,
    spec: &Spec,
    diffs: &mut Diffs,
    cx: Context,
) -> Result<BTreeMap<usize, Slot>> {
    let set = &live.object;
    let mut members = BTreeMap::new();
    for object in named_after(set, &POD, cx.snapshot) {
        let Some(ordinal) = ordinal_in(object.name(), set.name()) else { continue };
        let pod = object.pod()?;
        let matches = live.selector.as_ref().is_some_and(|selector| selector.matches(&object.meta().labels));
        let diff = diffs.of(object.label(REVISION_LABEL).unwrap_or_default());
        let marks = dialect.marks(spec, Some(object.meta()), ordinal, diff.is_none());
        let state = match pod.health {
            Health::Terminating => SlotState::Missing,
            _ if !matches || object.controller().is_some() && !object.is_controlled_by(set) => SlotState::Taken,
            _ if matches!(pod.phase.as_str(), "Failed" | "Succeeded") => SlotState::Ended,
            Health::Unready | Health::Failing => SlotState::Broken,
            _ if marks.hooked => SlotState::Hooked,
            Health::Ready | Health::Starting => SlotState::Available,
        };
        let (name, resources) = (object.name().to_owned(), pod.resources.clone());
        let pod = Some((object.clone(), pod));
        members.insert(ordinal, Slot { ordinal, name, pod, state, diff, marks, resources, ..Slot::default() });
    }
    Ok(members)
}

/// The healthy pods that a plain manifest stands for.
fn imagined(
    dialect: &dyn Dialect,
    manifest: &Spec,
    spec: &Spec,
    ordinals: &Ordinals,
    diffs: &mut Diffs,
) -> BTreeMap<usize, Slot> {
    let diff = diffs.of(Diffs::MANIFEST);
    let resources = manifest.footprint(manifest.template());
    let member = |ordinal| Slot {
        ordinal,
        name: manifest.pod_name(ordinal),
        state: SlotState::Available,
        marks: dialect.marks(spec, None, ordinal, diff.is_none()),
        diff: diff.clone(),
        resources: resources.clone(),
        ..Slot::default()
    };
    ordinals.as_slice().iter().map(|&ordinal| (ordinal, member(ordinal))).collect()
}
