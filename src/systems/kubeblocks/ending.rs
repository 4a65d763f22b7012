//! Where a rollout has come to rest, why there, and what has become of each claim.

use std::rc::Rc;

use super::members::{Members, ResolvedSpec, Slot};
use super::replica::{self, Replica, Stall};
use super::rollout::{self, Rollout, SlotState};
use super::rules::Effect;
use super::spec::{Claim, DesiredTemplate, Keep, claim_name};
use crate::model::value::text;
use crate::model::{Alias, CLAIM, Fate, Notice, Quantity, Reason, Snapshot, Volume, hint, name_some};
use crate::pod::template::{is_mounted, lost_claims};
use crate::sim::End;

impl Rollout<'_> {
    /// The members that are left outdated, in the order of their update.
    pub fn remaining(&self) -> Vec<String> {
        self.left_behind().map(|(_, index)| self.members.slots[index].name.clone()).collect()
    }

    pub fn end(&self) -> End {
        let (set, spec) = (self.members.set, &self.members.resolved.spec);
        let first = self.left_behind().next();
        if spec.paused && (first.is_some() || !self.missing.is_empty() || self.gone < self.condemned.len()) {
            return End::Held(
                Notice::new(Reason::Paused, format!("{set} is paused")).with_hint(hint::on("resume", set)),
            );
        }
        if let Some(end) = self.scaling_block() {
            return end;
        }
        match first {
            Some((_, index)) if spec.member.is_on_delete() && !self.members.is_instance_mode() => {
                replica::on_delete(set, &self.members.slots[index].name, &self.remaining())
            }
            Some((position, index)) if position < self.order.window || self.is_stalled(index) => self.update_block(),
            _ => self.endless_recreation().or_else(|| first.map(|_| self.window_hold())).unwrap_or_default(),
        }
    }

    /// Positions, with their slots.
    fn left_behind(&self) -> impl Iterator<Item = (usize, usize)> {
        self.order.slots.iter().copied().enumerate().filter(|&(_, index)| {
            let slot = &self.members.slots[index];
            // With roles, a set never looks at an Instance whose revision it takes for current.
            let is_noticed = slot.is_revised || !(self.members.is_instance_mode() && self.members.has_roles());
            let matters = slot.diff.effect != Effect::Nothing || are_behind(&self.members, slot);
            self.is_stalled(index) || (self.progress[index].is_due && is_noticed && matters)
        })
    }

    /// Whether this Instance holds a spec that it could apply, but will not.
    fn is_stalled(&self, index: usize) -> bool {
        match self.progress[index].state {
            SlotState::Stalled(stall) => stall != Stall::NeverConverges,
            SlotState::Broken | SlotState::Roleless => {
                self.members.slots[index].member.as_ref().is_some_and(|it| it.stall == Some(Stall::Unready))
            }
            _ => false,
        }
    }

    fn scaling_block(&self) -> Option<End> {
        let (members, set) = (&self.members, self.members.set);
        if let Some((slot, name_conflict)) =
            members.slots.iter().find_map(|slot| Some((slot, slot.name_conflict.as_ref()?)))
        {
            return Some(replica::name_taken(set, &slot.name, name_conflict));
        }
        let next = self.missing.first().copied();
        let task = match next {
            Some(index) if self.progress[index].state == SlotState::Returning => {
                format!("{} cannot come back", members.slots[index].name)
            }
            Some(index) => format!("{} cannot be created", members.slots[index].name),
            None => format!("{} cannot be deleted", self.condemned.get(self.gone)?.name),
        };
        let (code, culprit, rule) = match next.filter(|_| !members.resolved.spec.is_parallel()) {
            Some(index) => (Reason::OrderedUnready, index.checked_sub(1)?, "OrderedReady waits for it".to_owned()),
            None => {
                let concurrency = rollout::concurrency(&members.resolved.spec);
                (
                    Reason::ConcurrencyUsed,
                    self.unavailable_slots().next()?,
                    format!("the concurrency of {concurrency} is used up"),
                )
            }
        };
        let message = format!("{task}: {}, and {rule}", self.describe(culprit));
        Some(End::Blocked(Notice::new(code, message).with_hint(self.cure(culprit))))
    }

    fn update_block(&self) -> End {
        let set = self.members.set;
        let at_cursor = self.order.slots.get(self.cursor).copied().filter(|_| self.cursor < self.order.window);
        let in_the_way =
            at_cursor.filter(|&index| self.progress[index].state != SlotState::Serving || self.is_dead_end(index));
        let Some(index) = in_the_way.or_else(|| self.unavailable_slots().next()) else { return self.idler_block() };
        let slot = &self.members.slots[index];
        if let Some(Alias { wanted, reported }) = self.alias(index).filter(|_| !self.members.is_instance_mode()) {
            let message = format!(
                "the node of {} reports {wanted} as {reported}, so KubeBlocks updates neither it nor any member after it",
                slot.name
            );
            return End::Blocked(Notice::new(Reason::SameImage, message).with_hint(hint::restart(set, &slot.name)));
        }
        let holds_goal = !self.progress[index].is_due || !slot.is_revised;
        let (code, why) = match (self.progress[index].state, &slot.diff.relapse) {
            (SlotState::Serving, _) if self.progress[index].is_due => {
                return replica::strict(set, &slot.name, &slot.diff);
            }
            (SlotState::Serving | SlotState::Stalled(Stall::NeverConverges), Some(relapse)) => {
                return End::Blocked(replica::never_converges(&slot.name, relapse));
            }
            (SlotState::Stalled(Stall::OnDelete), _) if holds_goal && slot.goal.spec.is_on_delete() => {
                return replica::on_delete(set, &slot.name, &self.remaining());
            }
            (SlotState::Stalled(Stall::StrictInPlace), _) if holds_goal => return self.strict_instance(slot),
            _ if self.is_stranded(index) => (Reason::Stranded, "its set sends it nothing further".to_owned()),
            _ if in_the_way.is_some() => {
                (Reason::UnreadyMember, "KubeBlocks updates neither it nor any member after it".to_owned())
            }
            _ => (Reason::BudgetUsed, format!("maxUnavailable {} is used up", self.order.budget)),
        };
        End::Blocked(Notice::new(code, format!("{}, so {why}", self.describe(index))).with_hint(self.cure(index)))
    }

    /// A policy that is relaxed on the set never reaches such an Instance.
    fn strict_instance(&self, slot: &Slot) -> End {
        match replica::strict(self.members.set, &slot.name, &slot.diff) {
            End::Blocked(notice) => End::Blocked(notice.with_hint(hint::restart(self.members.set, &slot.name))),
            unknown => unknown,
        }
    }

    /// Nobody is unavailable, so the actions of every pass go to members that never converge.
    fn idler_block(&self) -> End {
        let slots = self.order.slots.iter().map(|&index| &self.members.slots[index]);
        let mut idlers =
            slots.filter_map(|slot| Some(replica::never_converges(&slot.name, slot.diff.relapse.as_ref()?)));
        let roleless = || Notice::new(Reason::UnreadyMember, "a member without a role holds up its tier");
        let stalls = |notice: Notice| Notice {
            message: format!("{}, and the update gets no further", notice.message),
            ..notice
        };
        End::Blocked(idlers.next().map_or_else(roleless, stalls))
    }

    fn endless_recreation(&self) -> Option<End> {
        let spec = &self.members.resolved.spec;
        let reached =
            self.order.slots.iter().take(self.order.window).filter(|_| !spec.paused && !spec.member.is_on_delete());
        reached.map(|&index| &self.members.slots[index]).find_map(|slot| {
            let relapse = slot.diff.relapse.as_ref().filter(|relapse| relapse.recreates)?;
            Some(End::Blocked(replica::never_converges(&slot.name, relapse)))
        })
    }

    fn window_hold(&self) -> End {
        let (set, window) = (self.members.set, self.order.window);
        let total = self.members.slots.len();
        let message = format!(
            "rollingUpdate.replicas lets {window} of {total} update, which leaves {}",
            name_some(self.remaining())
        );
        End::Held(Notice::new(Reason::Window, message).with_hint(hint::on("rollout promote", set)))
    }

    fn unavailable_slots(&self) -> impl Iterator<Item = usize> {
        let is_down = |state: SlotState| !state.is_available() && !state.is_missing();
        self.order.slots.iter().copied().filter(move |&index| is_down(self.progress[index].state))
    }

    fn describe(&self, index: usize) -> String {
        let slot = &self.members.slots[index];
        let ailment = match self.progress[index].state {
            SlotState::Stalled(Stall::OnDelete) => "holds a spec that waits for its pod's deletion".to_owned(),
            SlotState::Stalled(Stall::StrictInPlace) => "holds a spec that StrictInPlace keeps from its pod".to_owned(),
            SlotState::Stalled(Stall::NeverConverges) => "never counts as up to date".to_owned(),
            _ => replica::ailment(slot.member.as_ref()),
        };
        format!("{} {ailment}", slot.name)
    }

    /// Whether the set has a new spec for this Instance, which it will not take in its state.
    fn is_stranded(&self, index: usize) -> bool {
        let slot = &self.members.slots[index];
        let holds_other =
            slot.member.as_ref().and_then(|member| member.held.as_ref()).is_some_and(|held| !held.same_pod(&slot.goal));
        holds_other
            && self.progress[index].is_due
            && matches!(self.progress[index].state, SlotState::Broken | SlotState::Stalled(_))
    }

    /// Deleting an Instance would delete its volumes, so no hint ever leads there.
    fn cure(&self, index: usize) -> String {
        let (set, slot) = (self.members.set, &self.members.slots[index]);
        match self.progress[index].state {
            SlotState::Roleless => format!("check the role probe of {}", slot.name),
            _ if self.is_stranded(index) => {
                format!("this then names the command that frees it: {}", hint::on("rollout status", set))
            }
            _ => hint::restart(set, &slot.name).into(),
        }
    }
}

/// What the rollout does to claims. `warnings` gets what is surprising about that.
pub fn fates(rollout: &Rollout, snapshot: &Snapshot, warnings: &mut Vec<Notice>) -> Vec<Volume> {
    let members = &rollout.members;
    let (spec, set) = (&members.resolved.spec, members.set);
    let mut volumes = Vec::new();
    let mut reused = Vec::new();
    for (slot, progress) in members.slots.iter().zip(&rollout.progress) {
        let exists =
            |claim: &Claim| snapshot.get(&CLAIM, set.namespace(), &claim.name).is_some_and(|it| !it.is_terminating());
        match &slot.member {
            None if progress.was_created => {
                let was_stopped = members.is_assumed && members.earlier.as_ref().is_some_and(|it| it.spec.is_stopped());
                let (old, new): (Vec<_>, Vec<_>) =
                    slot.goal.claims(set.name(), &slot.name).partition(|it| was_stopped || exists(it));
                let was_wanted =
                    |earlier: &Rc<ResolvedSpec>| earlier.names.is_empty() || earlier.template_of(&slot.name).is_some();
                if !members.earlier.as_ref().is_some_and(was_wanted) {
                    reused.extend(old.into_iter().map(|claim| claim.name));
                }
                volumes.extend(new.into_iter().map(|claim| Volume::new(claim.name, Fate::Created)));
            }
            Some(member @ Replica { held: Some(held), .. }) => {
                let now = claim_changes(member, if progress.is_due { held } else { &slot.goal }, set.name(), snapshot);
                let in_the_end = claim_changes(member, &slot.goal, set.name(), snapshot).into_iter();
                volumes.extend(in_the_end.filter(|it| it.is_lost() && !now.contains(it)).map(Volume::later));
                volumes.extend(now);
            }
            Some(member) if !spec.paused => volumes.extend(claim_changes(member, &slot.goal, set.name(), snapshot)),
            _ => {}
        }
    }
    if !reused.is_empty() {
        warnings.push(Notice::new(
            Reason::VolumeReused,
            format!("the new pods start on the data in {}", name_some(reused)),
        ));
    }
    for (position, member) in rollout.condemned.iter().enumerate() {
        let policy = member.held.as_ref().map_or(spec.member.retention, |held| held.spec.retention).when_scaled;
        let fates = departing_claims(member, if spec.is_stopped() { Keep::Retain } else { policy });
        match position < rollout.gone {
            true => volumes.extend(fates),
            false => volumes.extend(fates.filter(Volume::is_lost).map(Volume::later)),
        }
    }
    warnings.extend(undelivered_retention(rollout));
    volumes
}

pub fn departing_claims(member: &Replica, policy: Keep) -> impl Iterator<Item = Volume> {
    let fate = if policy == Keep::Retain { Fate::Retained } else { Fate::Deleted };
    member.claims.iter().map(move |claim| Volume::new(claim.name.clone(), fate))
}

/// What `goal` does to the claims of a member that stays. Only an Instance deletes those without a template.
pub fn claim_changes(member: &Replica, goal: &DesiredTemplate, set: &str, snapshot: &Snapshot) -> Vec<Volume> {
    let wanted: Vec<_> = goal.claims(set, &member.name).collect();
    let namespace = member.object.as_ref().map(|object| object.namespace()).unwrap_or_default();
    let fate = |claim: &Claim| match member.claims.iter().find(|has| has.name == claim.name) {
        None => snapshot.get(&CLAIM, namespace, &claim.name).is_none().then_some(Fate::Created),
        Some(has) => (claim.size > has.size).then_some(Fate::Expanded),
    };
    let is_dropped = |has: &&Claim| member.held.is_some() && wanted.iter().all(|claim| claim.name != has.name);
    let dropped = member.claims.iter().filter(is_dropped).map(|has| (has, Fate::Deleted));
    let changed = wanted.iter().filter_map(|claim| Some((claim, fate(claim)?)));
    let size = |claim: &Claim, fate| if fate == Fate::Expanded { claim.size } else { Quantity::default() };
    let volume =
        |(claim, fate): (&Claim, _)| Volume { size: size(claim, fate), ..Volume::new(claim.name.clone(), fate) };
    changed.chain(dropped).map(volume).collect()
}

/// Each pod with a claim of its own that its successor would not mount.
pub fn unmounted(members: &Members) -> Vec<(String, String)> {
    let set = members.set.name();
    let mounted = |desired_template: &DesiredTemplate, member: &str| -> Vec<String> {
        let (spec, templates) =
            (&desired_template.spec.template["spec"], &desired_template.spec.volume_claim_templates);
        // A set that stands for a Cluster whose definition was not read shows no mount.
        let is_known = spec["containers"][0]["image"].is_string();
        let used = templates.iter().filter(|it| !is_known || is_mounted(spec, text(&it["metadata"]["name"]), false));
        used.map(|template| claim_name(template, set, member)).collect()
    };
    let lost = |slot: &Slot| {
        let (member, kept) = (slot.member.as_ref()?, mounted(&slot.goal, &slot.name));
        let is_lost =
            |claim: &str| !kept.iter().any(|it| it == claim) && member.claims.iter().any(|own| own.name == claim);
        let earlier = || Some(mounted(members.earlier.as_ref()?.template_of(&slot.name)?, &slot.name));
        let claims = match &member.pod {
            Some(pod) => lost_claims(pod, is_lost),
            None => earlier()?.into_iter().filter(|claim| is_lost(claim)).collect(),
        };
        Some(claims.into_iter().map(|claim| (slot.name.clone(), claim)).collect::<Vec<_>>())
    };
    members.slots.iter().filter_map(lost).flatten().collect()
}

/// Whether an Instance's claims would change if it were given its goal.
fn are_behind(members: &Members, slot: &Slot) -> bool {
    let Some(held) = slot.member.as_ref().and_then(|member| member.held.as_ref()) else { return false };
    !held.claims(members.set.name(), &slot.name).eq(slot.goal.claims(members.set.name(), &slot.name))
}

/// An Instance goes by its own policy, which arrives only with an update.
fn undelivered_retention(rollout: &Rollout) -> Option<Notice> {
    let members = &rollout.members;
    let wanted = members.resolved.spec.member.retention;
    let unreached = members.slots.iter().zip(&rollout.progress).filter(|(_, progress)| progress.is_due);
    let members = unreached.filter_map(|(slot, _)| slot.member.as_ref()).chain(&rollout.condemned);
    let behind = members.filter(|member| member.held.as_ref().is_some_and(|held| held.spec.retention != wanted));
    let names = name_some(behind.map(|member| &member.name));
    let message = format!("the set's retention policy does not reach {names}: an Instance goes by its own");
    let hint = "patch persistentVolumeClaimRetentionPolicy on each Instance before it is removed";
    (!names.is_empty()).then(|| Notice::new(Reason::RetentionNotDelivered, message).with_hint(hint))
}
