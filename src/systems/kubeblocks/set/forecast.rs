//! Puts together the forecast for one set.

use std::sync::Arc;

use super::rollout::Rollout;
use super::roster::{Roster, Seat};
use super::{roles, volumes};
use crate::model::{
    Action, Cause, FieldChange, FieldPath, Health, Notice, Object, Reason, Segment, Snapshot, Step, hint, name_some,
};
use crate::sim::{End, SetForecast};
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::pod::Effect;
use crate::systems::kubeblocks::{changes, hints};

/// The fields that decide which names a set wants.
const NAMING: [&str; 7] =
    ["replicas", "offlineInstances", "ordinals", "defaultTemplateOrdinals", "flatInstanceOrdinal", "instances", "stop"];

impl Roster<'_> {
    pub fn forecast(&self, snapshot: &Snapshot) -> SetForecast {
        let mut forecast = self.standing_forecast();
        if let Some(end) = self.refusal() {
            return SetForecast { end, ..forecast };
        }
        let mut rollout = Rollout::run(self, scaling_causes(&forecast.changes));
        forecast.volumes = volumes::fates(&rollout, snapshot, &mut forecast.warnings);
        forecast.remaining = rollout.remaining();
        forecast.end = self.refused_deadline().unwrap_or_else(|| rollout.end());
        forecast.waves = std::mem::take(&mut rollout.waves);
        if forecast.end == End::Finished && !forecast.waves.is_empty() {
            forecast.end = self.ownerless_block().unwrap_or_default();
        }
        forecast.unmounted = volumes::unmounted(self);
        forecast.voters = roles::voters(self);
        roles::mark_estimates(self, &mut forecast.waves);
        forecast.warnings.extend(roles::removed_leader(self, &forecast.waves));
        forecast.warnings.extend(self.relapse_warning(&forecast.end));
        forecast.warnings.extend(self.slipped_gate(&rollout));
        forecast.assumptions.extend(self.guesses());
        let landed: Vec<_> = self.landed_images(&forecast.waves);
        forecast.ignored.retain(|path| !landed.contains(path));
        forecast
    }

    /// All members go at once when the set itself is deleted.
    pub fn deletion_forecast(&self, cause: &str) -> SetForecast {
        let causes = Cause::list([cause]);
        let members = || self.members().filter(|member| member.health != Health::Terminating);
        let wave: Vec<_> =
            members().map(|member| member.step(self.set.name(), Action::Delete, causes.clone())).collect();
        let policy =
            |member: &Member| member.held.as_ref().map_or(&self.design.spec.member, |held| &held.spec).retention;
        let standing = self.standing_forecast();
        SetForecast {
            instances: wave.len(),
            waves: Vec::from_iter((!wave.is_empty()).then_some(wave)),
            volumes: members().flat_map(|member| volumes::departure(member, policy(member).when_deleted)).collect(),
            ..standing
        }
    }

    /// The forecast as far as it does not depend on the rollout.
    pub fn standing_forecast(&self) -> SetForecast {
        let staying = self.surplus.iter().filter(|member| member.health != Health::Terminating);
        let members: Vec<_> = self.seats.iter().filter_map(|seat| seat.member.as_ref()).chain(staying).collect();
        let between = |live: &Object| {
            changes::between(&live.value()["spec"], &self.set.value()["spec"], &self.design.spec.member, self.release)
        };
        let changes = self.live.map(between).unwrap_or_default();
        let mut assumptions = Vec::new();
        if self.is_assumed && self.live.is_some_and(|live| !live.is_manifest()) {
            let message =
                format!("the snapshot has no members of {}, so they are taken to be healthy and current", self.set);
            assumptions.push(Notice::new(Reason::MembersAssumed, message));
        }
        SetForecast {
            name: self.set.name().to_owned(),
            controller: self.release.name(),
            instances: members.len(),
            ready: members.iter().filter(|member| !member.health.is_broken()).count(),
            pods: members.len(),
            resources: members.iter().map(|member| member.resources).sum(),
            changes: changes.fields,
            ignored: changes.ignored,
            assumptions,
            ..SetForecast::default()
        }
    }

    pub fn refusal(&self) -> Option<End> {
        let spec = &self.design.spec;
        if let Some(refusal) = &self.design.refusal {
            return Some(refusal.clone());
        }
        if self.earlier.as_ref().is_some_and(|it| it.spec.instance_mode != spec.instance_mode)
            && self.members().next().is_some()
        {
            let message =
                "changing enableInstanceAPI migrates nothing: the running pods would block their successors for ever";
            return Some(End::Rejected(
                Notice::new(Reason::ModeChange, message).with_hint("leave enableInstanceAPI as it is"),
            ));
        }
        let is_untyped = spec.instance_update_strategy.is_some_and(|strategy| strategy.r#type.is_none());
        let writes = self.seats.iter().any(|seat| seat.member.is_none() || seat.needs_delivery);
        (spec.instance_mode && is_untyped && writes && !spec.paused).then(|| {
            let notice = Notice::new(
                Reason::StrategyWithoutType,
                "an instanceUpdateStrategy without a type makes every write to an Instance fail",
            )
            .with_hint("add type: RollingUpdate");
            // Deletions may land before the first write that fails.
            if self.surplus.is_empty() { End::Rejected(notice) } else { End::Unknown(notice) }
        })
    }

    fn refused_deadline(&self) -> Option<End> {
        let seat = self.seats.iter().filter(|_| !self.design.spec.paused).find(|seat| {
            let is_in_place = matches!(seat.verdict.effect, Effect::Act(action) if action != Action::Recreate);
            is_in_place && seat.member.as_ref().is_some_and(|member| member.state.refuses_write(&seat.goal))
        })?;
        let message = format!("the API server refuses to raise or remove activeDeadlineSeconds of {}", seat.name);
        Some(End::Rejected(Notice::new(Reason::DeadlineRaised, message).with_hint(hint::restart(self.set, &seat.name))))
    }

    /// The controller never takes such members over, and loses sight of them in the middle of a rollout.
    fn ownerless_block(&self) -> Option<End> {
        let is_replaced = |seat: &Seat| {
            self.release.traits.replaces_ownerless_pods && matches!(seat.verdict.effect, Effect::Act(Action::Recreate))
        };
        let members = self.seats.iter().filter(|seat| !is_replaced(seat)).filter_map(|seat| seat.member.as_ref());
        let names = name_some(members.flat_map(Member::ownerless).map(ToString::to_string));
        let message = format!("{} does not own {names}, so the controller misses what happens there", self.set);
        (!names.is_empty())
            .then(|| End::Blocked(Notice::new(Reason::UnownedMembers, message).with_hint(hint::on("adopt", self.set))))
    }

    fn relapse_warning(&self, end: &End) -> Option<Notice> {
        let warning = self
            .seats
            .iter()
            .find_map(|seat| Some(hints::never_converges(&seat.name, seat.verdict.relapse.as_ref()?)))?;
        (!matches!(end, End::Blocked(reason) if reason.code == warning.code)).then_some(warning)
    }

    fn slipped_gate(&self, rollout: &Rollout) -> Option<Notice> {
        let restarted = self
            .seats
            .iter()
            .zip(&rollout.progress)
            .filter(|(seat, progress)| seat.verdict.slips_gate && !progress.is_due);
        let message = "KubeBlocks does not wait out a restart for a sidecar's image or a new registry alone, so maxUnavailable may not hold";
        (restarted.count() > 1).then(|| {
            Notice::new(Reason::BudgetBypassed, message)
                .with_hint("change a container's tag or a variable in the same write")
        })
    }

    fn guesses(&self) -> Option<Notice> {
        let guessed: Vec<_> =
            self.seats.iter().filter(|seat| !seat.verdict.certain).map(|seat| seat.name.as_str()).collect();
        (!guessed.is_empty()).then(|| hints::guessed_revision(&guessed))
    }

    /// A new registry is no reason for a write, but lands with one that is made for another reason.
    fn landed_images(&self, waves: &[Vec<Step>]) -> Vec<FieldPath> {
        let first = waves.iter().flatten().find(|step| step.action == Action::Restart);
        first.into_iter().flat_map(|step| step.causes.iter()).map(|cause| cause.path.clone()).collect()
    }
}

fn scaling_causes(changes: &[FieldChange]) -> Arc<[Cause]> {
    let names_members = |change: &&FieldChange| {
        let field = change.path.segments().get(1).map_or("", Segment::name);
        NAMING.contains(&field) && change.effect.is_none()
    };
    let paths: Vec<_> = changes.iter().filter(names_members).map(|change| &change.path).collect();
    if paths.is_empty() { Cause::list(["spec.replicas"]) } else { Cause::list(paths) }
}
