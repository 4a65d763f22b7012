//! What an adoption or a release will do, for the plan.

use serde_json::json;

use super::blueprint::lifted;
use super::flow::{edited, rehearse};
use super::journal::manifest_of;
use super::release::Release;
use super::steps::Adoption;
use crate::model::value::set;
use crate::model::{
    Action, CLAIM, MemberFate, MemberPlan, Notice, Object, Outcome, POD, Plan, Reason, Result, Snapshot, Write, diff,
    hint, redact,
};
use crate::sim::{self, Change, Context, SetForecast};

/// The rehearsed writes, and what the controller does after the last.
pub struct Outlook {
    pub writes: Vec<Write>,
    pub forecasts: Vec<SetForecast>,
}

impl Adoption {
    /// The adopter as it is to be.
    pub fn desired(&self) -> &Object {
        &self.blueprint.desired
    }

    pub fn outlook(&self, cx: Context) -> Result<Outlook> {
        let (writes, world) = rehearse(cx.snapshot, |snapshot| self.steps(Context { snapshot, ..cx }))?;
        let (controller, before) = (cx.registry.require(self.desired())?, self.blueprint.before.as_ref());
        let defaulted = |object: &Object| edited(object, |object| (controller.layout().fill_defaults)(object));
        let Some(after) = self.blueprint.live(&world).filter(|_| !self.members.is_empty()) else {
            let change = Change { live: before, desired: &defaulted(self.desired())?, after: &world };
            return Ok(Outlook { forecasts: sim::forecast(change, cx)?, writes });
        };
        let (taken, world) = self.once_taken(after, &world, cx.snapshot)?;
        let taken = defaulted(&taken)?;
        let mut desired = taken.clone();
        if self.interim.json() != self.desired().json() {
            desired = defaulted(&with_spec_of(&taken, self.desired())?)?;
        }
        let change = Change { live: Some(&taken), desired: &desired, after: &world };
        let mut forecasts = sim::forecast(change, Context { snapshot: &world, ..cx })?;
        if let (Some(before), Some(forecast)) = (before, forecasts.first_mut()) {
            let unlisted = diff::changes("spec", &lifted(before)?.value()["spec"], &desired.value()["spec"]);
            let unlisted: Vec<_> = unlisted
                .into_iter()
                .filter(|change| forecast.changes.iter().all(|known| known.path != change.path))
                .collect();
            forecast.changes.extend(unlisted);
        }
        Ok(Outlook { writes, forecasts })
    }

    /// The adopter and the cluster once the members are taken, before the desired spec follows the interim one.
    fn once_taken(&self, rehearsed: &Object, world: &Snapshot, before: &Snapshot) -> Result<(Object, Snapshot)> {
        if self.blueprint.before.is_none() && !self.adopter.is_rehearsed_in_full() {
            // A plain manifest stands for a finished rollout, provided that no member is in sight.
            let mut world = before.clone();
            for kind in self.adopter.instance_kind().into_iter().chain([&POD]) {
                before.list(kind, self.interim.namespace()).for_each(|member| drop(world.remove(&member.reference())));
            }
            world.insert(self.interim.clone());
            return Ok((self.interim.clone(), world));
        }
        let mut taken = edited(rehearsed, |taken| {
            set(taken, &["status", "observedGeneration"], json!(rehearsed.meta().generation))
        })?;
        if self.interim.json() != self.desired().json() {
            taken = with_spec_of(&taken, &self.interim)?;
        }
        let mut world = world.clone();
        world.insert(taken.clone());
        Ok((taken, world))
    }

    /// Adds the members, the derived manifest and the warnings to the plan made from the outlook.
    pub fn complete(&self, plan: &mut Plan, cx: Context) -> Result<()> {
        for member in &self.members {
            let (instance, is_claim) = (self.place_of(member).map(|place| place.name.as_str()), member.is(&CLAIM));
            let differences = if is_claim { Vec::new() } else { self.adopter.drift(member, self, cx)? };
            let fate =
                instance.filter(|_| !is_claim).map_or(MemberFate::Stays, |instance| fate(member, instance, plan));
            plan.members.push(MemberPlan { object: member.reference(), fate, differences });
        }
        if !plan.writes.is_empty()
            && matches!(plan.outcome, Outcome::Unchanged | Outcome::Ignored)
            && !self.members.is_empty()
        {
            plan.outcome = Outcome::Complete;
        }
        plan.warnings.splice(0..0, self.warnings.clone());
        if self.is_derived() {
            show_manifest(manifest_of(self.desired()), plan);
        }
        Ok(())
    }

    fn is_derived(&self) -> bool {
        self.journal.derived && !self.members.is_empty()
    }
}

/// A manifest with placeholders could be applied by mistake, so it is shown whole or not at all.
fn show_manifest(manifest: serde_json::Value, plan: &mut Plan) {
    if redact::are_shown() || redact::secrets(&manifest).is_empty() {
        plan.manifest = Some(manifest);
    } else {
        let notice = Notice::new(Reason::ManifestHidden, "the manifest holds a credential, so it is not shown");
        plan.warnings.push(notice.with_hint("to see it, add --show-secrets"));
    }
}

fn with_spec_of(object: &Object, other: &Object) -> Result<Object> {
    edited(object, |object| set(object, &["spec"], other.value()["spec"].clone()))
}

fn fate(member: &Object, instance: &str, plan: &Plan) -> MemberFate {
    let steps = plan.steps().filter(|step| step.instance.as_deref() == Some(instance));
    let of_pod = |step: &crate::model::Step| {
        step.pods.iter().find(|pod| pod.name.as_deref() == Some(member.name())).map(|pod| pod.action)
    };
    let action = steps.filter_map(|step| if member.is(&POD) { of_pod(step) } else { Some(step.action) }).max();
    let is_left = plan.remaining.iter().any(|name| name == instance);
    match (action, plan.outcome) {
        (Some(Action::Recreate | Action::Delete), _) => MemberFate::Recreated,
        (Some(Action::Restart), _) => MemberFate::Restarted,
        (_, Outcome::Unknown) => MemberFate::Unknown,
        (_, Outcome::Blocked | Outcome::Rejected) if is_left => MemberFate::Blocks,
        _ if is_left => MemberFate::Outdated,
        _ => MemberFate::Stays,
    }
}

impl Release {
    /// Adds the members and the StatefulSet that gets them to a plan without sets.
    pub fn complete(&self, plan: &mut Plan) {
        let fate = |member: &Object| if self.dissolves(member) { MemberFate::Dissolved } else { MemberFate::Stays };
        let member =
            |member: &Object| MemberPlan { object: member.reference(), fate: fate(member), differences: Vec::new() };
        if plan.writes.is_empty() {
            return;
        }
        plan.outcome = Outcome::Complete;
        plan.members = self.members.iter().map(member).collect();
        plan.warnings.extend(self.warnings.clone());
        if let Some(heir) = self.heir_manifest() {
            show_manifest(heir.clone(), plan);
        } else {
            let message = format!("{} is deleted, and nothing replaces a member that is lost afterwards", self.target);
            plan.warnings.push(
                Notice::new(Reason::Unmanaged, message)
                    .with_hint(format!("to take them back: {}", hint::plugin("adopt", &self.target))),
            );
        }
    }
}
