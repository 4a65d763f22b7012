//! The Deployment controller at work: it sizes ReplicaSets, and they keep their pods.

use std::cmp::Reverse;

use serde_json::Value;

use super::{REPLICA_SET, annotated, refusal, template_changes, template_of};
use crate::model::value::count;
use crate::model::{
    Cause, Causes, IntOrString, Notice, Object, Reason, Result, Rounding, SetView, diff, hint, name_some,
};
use crate::pod::template::{min_ready_seconds, replica_count};
use crate::sim::replicas::{Group, Replicas};
use crate::sim::{Context, Counts, End, Id, KUBERNETES, Reconciler, SetForecast, Steering, World, view_of};

/// Under `Recreate`, a wait for the progress deadline that is longer than this many seconds counts as a stall.
const SHORT_WAIT: usize = 60;

pub struct Rollout {
    live: Option<Object>,
    desired: Object,
    replicas: usize,
    /// `maxSurge` and `maxUnavailable`.
    limits: [Option<IntOrString>; 2],
    /// The oldest first.
    sets: Vec<ReplicaSet>,
    /// The set with the desired template.
    new: Option<Group>,
    pods: Replicas,
    is_assumed: bool,
    /// How many passes have made or deleted pods.
    moves: usize,
    has_moved_in_wave: bool,
}

struct ReplicaSet {
    template: Value,
    size: usize,
    /// The Deployment's count, without and with its surge, when the set was last scaled.
    scaled_for: (usize, usize),
}

impl Rollout {
    pub fn read(live: Option<&Object>, desired: &Object, cx: Context) -> Result<Self> {
        let mut found: Vec<_> = cx.snapshot.claimed(live.unwrap_or(desired), &REPLICA_SET).collect();
        found.sort_by_key(|set| (&set.meta().creation_timestamp, set.name()));
        let assumed = live.filter(|live| found.is_empty() && cx.snapshot.omits_members_of(live));
        let (mut sets, mut pods) = (Vec::new(), Replicas::read(&found, min_ready_seconds(desired), cx)?);
        for set in found.into_iter().chain(assumed) {
            let size = replica_count(&set.value()["spec"]["replicas"], set, "spec.replicas")?.unwrap_or(1);
            let scaled_for = ["desired-replicas", "max-replicas"].map(|key| annotated(set, key).unwrap_or(size)).into();
            sets.push(ReplicaSet { template: template_of(set), size, scaled_for });
        }
        assumed.inspect(|_| pods.assume(0, sets[0].size, &sets[0].template));
        let (live, desired, is_assumed) = (live.cloned(), desired.clone(), assumed.is_some());
        let (replicas, limits, new, moves, has_moved_in_wave) = Default::default();
        let mut own = Self { live, desired, replicas, limits, sets, new, pods, is_assumed, moves, has_moved_in_wave };
        own.take_spec().map(|()| own)
    }

    fn take_spec(&mut self) -> Result<()> {
        let (spec, template) = (&self.desired.value()["spec"], template_of(&self.desired));
        self.replicas = replica_count(&spec["replicas"], &self.desired, "spec.replicas")?.unwrap_or(1);
        self.limits =
            ["maxSurge", "maxUnavailable"].map(|it| IntOrString::from_value(&spec["strategy"]["rollingUpdate"][it]));
        self.new = self.sets.iter().position(|set| diff::same_semantic(&set.template, &template));
        Ok(())
    }

    pub fn declare(&self, world: &mut World) {
        let desired = &self.desired;
        let mut forecast = self.pods.forecast(desired.name(), world.cx.overrides.controller(KUBERNETES));
        if let Some(live) = &self.live {
            forecast.changes = diff::of_specs_beside("template", live, desired);
            forecast.changes.extend(template_changes(&template_of(live), &template_of(desired)));
            self.is_assumed.then(|| forecast.assume_members(live));
        }
        world.declare(forecast);
        world.refuse(refusal(self.live.as_ref(), desired, self.limits).map(End::Rejected));
        let has_run = self.live.as_ref().is_some_and(|live| live.value()["status"]["replicas"].as_u64() > Some(0));
        if has_run && self.sets.is_empty() && !world.cx.snapshot.covers(&REPLICA_SET) {
            let notice = Notice::new(Reason::NotRead, format!("the ReplicaSets of {desired} were not read"));
            world.refuse(End::Unknown(notice.with_hint("let this user read replicasets, or add them to the snapshot")));
        }
    }

    pub fn view(&self, live: &Object, cx: Context) -> SetView {
        let groups = self.old().map(|old| (old, false)).chain(self.new.map(|new| (new, true)));
        SetView {
            intermediates: cx.snapshot.claimed(live, &REPLICA_SET).map(|set| set.uid().to_owned()).collect(),
            desired: self.replicas,
            budget: if self.recreates() { self.replicas } else { self.surge_and_budget().1 }.max(1),
            min_ready_seconds: min_ready_seconds(&self.desired),
            paused: self.spec()["paused"] == true,
            instances: self.pods.views(live, groups, min_ready_seconds(&self.desired), cx),
            ..view_of(live, cx.overrides.controller(KUBERNETES), cx)
        }
    }

    fn spec(&self) -> &Value {
        &self.desired.value()["spec"]
    }

    fn recreates(&self) -> bool {
        self.spec()["strategy"]["type"] == "Recreate"
    }

    fn surge_and_budget(&self) -> (usize, usize) {
        let of = |at: usize, rounding| self.limits[at].map_or(0, |limit| limit.of(self.replicas, rounding));
        let (surge, budget) = (of(0, Rounding::Up), of(1, Rounding::Down));
        (surge, budget.max(usize::from(surge == 0)).min(self.replicas))
    }

    fn old(&self) -> impl Iterator<Item = Group> + use<> {
        let new = self.new;
        (0..self.sets.len()).filter(move |&set| Some(set) != new)
    }

    fn total(&self) -> usize {
        self.sets.iter().map(|set| set.size).sum()
    }

    fn resize(&mut self, set: Group, size: usize) {
        self.sets[set].scaled_for = (self.replicas, self.replicas + self.surge_and_budget().0);
        self.sets[set].size = size;
    }

    fn new_set(&mut self) -> Group {
        *self.new.get_or_insert_with(|| {
            self.sets.push(ReplicaSet { template: template_of(&self.desired), size: 0, scaled_for: (0, 0) });
            self.sets.len() - 1
        })
    }

    /// An active set that was sized for another count.
    fn unscaled(&self) -> Option<&ReplicaSet> {
        self.sets.iter().find(|set| set.size > 0 && set.scaled_for.0 != self.replicas)
    }

    /// A new count goes to whichever sets are active, even old ones.
    fn scale(&mut self) {
        let mut active: Vec<_> = (0..self.sets.len()).filter(|&set| self.sets[set].size > 0).collect();
        let sizes = |new: Group| [self.sets[new].size, self.sets[new].scaled_for.0, self.pods.available(new)];
        if active.len() < 2 {
            let only = active.pop().or(self.new).or(self.sets.len().checked_sub(1));
            only.into_iter().for_each(|set| self.resize(set, self.replicas));
        } else if self.new.map(sizes) == Some([self.replicas; 3]) {
            self.old().for_each(|set| self.resize(set, 0));
        } else if !self.recreates() {
            let allowed = if self.replicas == 0 { 0 } else { self.replicas + self.surge_and_budget().0 };
            let mut left = allowed.cast_signed() - self.total().cast_signed();
            let grows = left > 0;
            grows.then(|| active.reverse());
            active.sort_by_key(|&set| Reverse(self.sets[set].size));
            for &set in &active {
                let ReplicaSet { size, scaled_for: (_, most), .. } = self.sets[set];
                let fair = ((2 * size * allowed + most) / (2 * most).max(1)).cast_signed() - size.cast_signed();
                let bounded = if grows { fair.min(left) } else { fair.max(left) };
                let share = if left == 0 { 0 } else { bounded };
                left -= share;
                self.resize(set, size.saturating_add_signed(share));
            }
            self.resize(active[0], self.sets[active[0]].size.saturating_add_signed(left));
        }
    }

    fn roll(&mut self) {
        let ((surge, budget), new) = (self.surge_and_budget(), self.new_set());
        let size = (self.sets[new].size + (self.replicas + surge).saturating_sub(self.total())).min(self.replicas);
        if size != self.sets[new].size {
            return self.resize(new, size);
        }
        let needed = self.replicas - budget;
        let mut room = self.total().saturating_sub(needed + size.saturating_sub(self.pods.available(new)));
        let mut spare = if room == 0 { 0 } else { self.counts().ready.saturating_sub(needed) };
        for set in self.old() {
            let unavailable = self.sets[set].size.saturating_sub(self.pods.available(set)).min(room);
            (room, self.sets[set].size) = (room - unavailable, self.sets[set].size - unavailable);
        }
        for set in self.old() {
            let going = self.sets[set].size.min(spare);
            (spare, self.sets[set].size) = (spare - going, self.sets[set].size - going);
        }
    }

    fn recreate(&mut self) {
        if self.old().any(|set| self.sets[set].size > 0) {
            self.old().for_each(|set| self.resize(set, 0));
        } else if !self.pods.has_terminating && self.sleeps_for().is_none() {
            let new = self.new_set();
            self.resize(new, self.replicas);
        }
    }

    /// An ended pod keeps the controller from noticing that the last old one has gone. Any edit wakes it.
    fn sleeps_for(&self) -> Option<&str> {
        let has_waited = self.moves > 0 || self.pods.terminating().next().is_some();
        let is_edited =
            self.live.as_ref().is_none_or(|live| !diff::same(&live.value()["spec"], &self.desired.value()["spec"]));
        let is_idle = self.recreates() && self.total() == 0 && self.replicas > 0 && (has_waited || !is_edited);
        let is_long = count(&self.spec()["progressDeadlineSeconds"]) > Some(SHORT_WAIT);
        self.pods.ended().filter(|_| is_idle && is_long).map(|pod| pod.name.as_str())
    }

    /// What tells the desired template from the newest old one; for a step that only scales, the count.
    fn causes(&self, scales: bool) -> Causes {
        let rolled = self.old().filter(|&set| self.pods.count(set) > 0).last();
        let old = rolled.map(|set| self.sets[set].template.clone()).or(self.live.as_ref().map(template_of));
        let changes = old.filter(|_| !scales).map(|old| template_changes(&old, &template_of(&self.desired)));
        let changes = changes.filter(|changes| !changes.is_empty());
        changes.map_or_else(|| Cause::list(["spec.replicas"]), |all| Cause::list(all.into_iter().map(|it| it.path)))
    }
}

impl Reconciler for Rollout {
    fn reconcile(&mut self, world: &mut World) -> Result<bool> {
        let sizes = |own: &Self| own.sets.iter().map(|set| (set.size, set.scaled_for)).collect::<Vec<_>>();
        let (before, scales) = (sizes(self), self.spec()["paused"] == true || self.unscaled().is_some());
        match (scales, self.recreates()) {
            (true, _) => self.scale(),
            (false, true) => self.recreate(),
            (false, false) => self.roll(),
        }
        if self.sets.iter().enumerate().all(|(at, set)| self.pods.count(at) == set.size) {
            // What was in flight beforehand is no step, and so takes no wave of its own.
            return Ok(sizes(self) != before || (!self.has_moved_in_wave && self.pods.finish_wave()));
        }
        let causes = self.causes(scales);
        self.sets.iter().enumerate().for_each(|(at, set)| self.pods.scale(at, set.size, &set.template, &causes, world));
        (self.moves, self.has_moved_in_wave) = (self.moves + 1, true);
        Ok(true)
    }

    fn finish_wave(&mut self, _: &World) -> bool {
        self.has_moved_in_wave = false;
        self.pods.finish_wave()
    }

    fn counts(&self) -> Counts {
        self.pods.counts(self.replicas, self.sets.len(), self.new)
    }

    fn update(&mut self, desired: &Object, world: &mut World) -> Result<()> {
        self.desired = desired.clone();
        self.take_spec()?;
        (self.moves == 0).then(|| self.declare(world));
        Ok(())
    }

    /// A budget that is given alone replaces the whole block, so the surge has its default again.
    fn steer(&mut self, steering: Steering, _: Context) -> Result<bool> {
        let before = (self.replicas, self.limits);
        self.replicas = steering.replicas;
        steering
            .max_unavailable
            .into_iter()
            .for_each(|budget| self.limits = [Some(IntOrString::Percent(25)), Some(budget)]);
        Ok(before != (self.replicas, self.limits))
    }

    fn delete(&mut self, causes: &Causes, world: &mut World) {
        self.replicas = 0;
        for (at, set) in self.sets.iter_mut().enumerate() {
            set.size = 0;
            self.pods.scale(at, 0, &set.template, causes, world);
        }
    }

    fn conclude(&self, _: Id, forecast: &mut SetForecast, _: &World) -> Result<()> {
        let (object, counts) = (&self.desired, self.counts());
        forecast.remaining = self.pods.names(|set, _| Some(set) != self.new);
        forecast.ties = self.pods.ties(self.moves < 2);
        let blocked = |code, why: String, hint: hint::Command| End::Blocked(Notice::new(code, why).with_hint(hint));
        forecast.end = if [counts.existing, counts.updated] == [self.replicas; 2] && self.unscaled().is_none() {
            End::Finished
        } else if self.spec()["paused"] == true {
            let message = format!("{object} is paused, with {} of {} pods updated", counts.updated, self.replicas);
            End::Held(Notice::new(Reason::Paused, message).with_hint(hint::on("resume", object)))
        } else if let Some(set) = self.unscaled() {
            let message = format!("under Recreate, a new count stops {object} while two ReplicaSets have pods");
            blocked(Reason::CountDiffers, message, hint::on("scale", object).flag("--replicas", set.scaled_for.0))
        } else if let Some(pod) = self.sleeps_for() {
            let message = format!("pod {pod} has ended, so Recreate makes no pod until the progress deadline is over");
            blocked(Reason::PodFailed, message, hint::kubectl("delete pod", object.namespace()).arg(pod))
        } else {
            let broken = name_some(self.pods.names(|set, health| health.is_broken() && Some(set) == self.new));
            let message = format!("the budget of {object} is used up by {broken}");
            blocked(Reason::BudgetUsed, message, hint::on("rollout undo", object))
        };
        if !self.recreates() && self.pods.created.min(self.pods.deleted) > 1 {
            let most = forecast.instances + forecast.terminating + self.pods.created;
            let message =
                format!("old pods of {object} exit within their wave; if not, up to {most} pods exist at once");
            forecast.assumptions.push(Notice::new(Reason::TerminatingPods, message));
        }
        Ok(())
    }
}
