//! The fate of each claim.

use std::rc::Rc;

use super::design::Design;
use super::rollout::Rollout;
use super::roster::{Roster, Seat};
use crate::model::value::text;
use crate::model::{CLAIM, Fate, Notice, Reason, Snapshot, Volume, name_some};
use crate::pod::template::{is_mounted, lost_claims};
use crate::systems::kubeblocks::blueprint::{Blueprint, Claim, claim_name};
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::spec::Keep;

/// What the rollout does to claims. `warnings` gets what is surprising about that.
pub fn fates(rollout: &Rollout, snapshot: &Snapshot, warnings: &mut Vec<Notice>) -> Vec<Volume> {
    let roster = rollout.roster;
    let (spec, set) = (&roster.design.spec, roster.set);
    let mut volumes = Vec::new();
    let mut reused = Vec::new();
    for (seat, progress) in roster.seats.iter().zip(&rollout.progress) {
        let exists =
            |claim: &Claim| snapshot.get(&CLAIM, set.namespace(), &claim.name).is_some_and(|it| !it.is_terminating());
        match &seat.member {
            None if progress.was_created => {
                let was_stopped = roster.is_assumed && roster.earlier.as_ref().is_some_and(|it| it.spec.is_stopped());
                let (old, new): (Vec<_>, Vec<_>) =
                    seat.goal.claims(set.name(), &seat.name).partition(|it| was_stopped || exists(it));
                let was_wanted =
                    |earlier: &Rc<Design>| earlier.slots.is_empty() || earlier.blueprint_of(&seat.name).is_some();
                if !roster.earlier.as_ref().is_some_and(was_wanted) {
                    reused.extend(old.into_iter().map(|claim| claim.name));
                }
                volumes.extend(new.into_iter().map(|claim| Volume::new(claim.name, Fate::Created)));
            }
            Some(member @ Member { held: Some(held), .. }) => {
                let now = changes(member, if progress.is_due { held } else { &seat.goal }, set.name(), snapshot);
                let in_the_end = changes(member, &seat.goal, set.name(), snapshot).into_iter();
                volumes.extend(in_the_end.filter(|it| it.is_lost() && !now.contains(it)).map(Volume::later));
                volumes.extend(now);
            }
            Some(member) if !spec.paused => volumes.extend(changes(member, &seat.goal, set.name(), snapshot)),
            _ => {}
        }
    }
    if !reused.is_empty() {
        warnings.push(Notice::new(
            Reason::VolumeReused,
            format!("the new pods start on the data in {}", name_some(reused)),
        ));
    }
    for (position, member) in rollout.doomed.iter().enumerate() {
        let policy = member.held.as_ref().map_or(spec.member.retention, |held| held.spec.retention).when_scaled;
        let fates = departure(member, if spec.is_stopped() { Keep::Retain } else { policy });
        match position < rollout.gone {
            true => volumes.extend(fates),
            false => volumes.extend(fates.filter(Volume::is_lost).map(Volume::later)),
        }
    }
    warnings.extend(undelivered_retention(rollout));
    volumes
}

pub fn departure(member: &Member, policy: Keep) -> impl Iterator<Item = Volume> {
    let fate = if policy == Keep::Retain { Fate::Retained } else { Fate::Deleted };
    member.claims.iter().map(move |claim| Volume::new(claim.name.clone(), fate))
}

/// What `goal` does to the claims of a member that stays. Only an Instance deletes those without a template.
pub fn changes(member: &Member, goal: &Blueprint, set: &str, snapshot: &Snapshot) -> Vec<Volume> {
    let wanted: Vec<_> = goal.claims(set, &member.name).collect();
    let namespace = member.object.as_ref().map(|object| object.namespace()).unwrap_or_default();
    let fate = |claim: &Claim| match member.claims.iter().find(|has| has.name == claim.name) {
        None => snapshot.get(&CLAIM, namespace, &claim.name).is_none().then_some(Fate::Created),
        Some(has) => (claim.size > has.size).then_some(Fate::Expanded),
    };
    let is_dropped = |has: &&Claim| member.held.is_some() && wanted.iter().all(|claim| claim.name != has.name);
    let dropped = member.claims.iter().filter(is_dropped).map(|has| (has, Fate::Deleted));
    let changed = wanted.iter().filter_map(|claim| Some((claim, fate(claim)?)));
    changed.chain(dropped).map(|(claim, fate)| Volume::new(claim.name.clone(), fate)).collect()
}

/// Each pod with a claim of its own that its successor would not mount.
pub fn unmounted(roster: &Roster) -> Vec<(String, String)> {
    let set = roster.set.name();
    let mounted = |blueprint: &Blueprint, member: &str| -> Vec<String> {
        let (spec, templates) = (&blueprint.spec.template["spec"], &blueprint.spec.volume_claim_templates);
        // A set that stands for a Cluster whose definition was not read shows no mount.
        let is_known = spec["containers"][0]["image"].is_string();
        let used = templates.iter().filter(|it| !is_known || is_mounted(spec, text(&it["metadata"]["name"]), false));
        used.map(|template| claim_name(template, set, member)).collect()
    };
    let lost = |seat: &Seat| {
        let (member, kept) = (seat.member.as_ref()?, mounted(&seat.goal, &seat.name));
        let is_lost =
            |claim: &str| !kept.iter().any(|it| it == claim) && member.claims.iter().any(|own| own.name == claim);
        let earlier = || Some(mounted(roster.earlier.as_ref()?.blueprint_of(&seat.name)?, &seat.name));
        let claims = match &member.pod {
            Some(pod) => lost_claims(pod, is_lost),
            None => earlier()?.into_iter().filter(|claim| is_lost(claim)).collect(),
        };
        Some(claims.into_iter().map(|claim| (seat.name.clone(), claim)).collect::<Vec<_>>())
    };
    roster.seats.iter().filter_map(lost).flatten().collect()
}

/// Whether an Instance's claims would change if it were given its goal.
pub fn are_behind(roster: &Roster, seat: &Seat) -> bool {
    let Some(held) = seat.member.as_ref().and_then(|member| member.held.as_ref()) else { return false };
    !held.claims(roster.set.name(), &seat.name).eq(seat.goal.claims(roster.set.name(), &seat.name))
}

/// An Instance goes by its own policy, which arrives only with an update.
fn undelivered_retention(rollout: &Rollout) -> Option<Notice> {
    let roster = rollout.roster;
    let wanted = roster.design.spec.member.retention;
    let unreached = roster.seats.iter().zip(&rollout.progress).filter(|(_, progress)| progress.is_due);
    let members = unreached.filter_map(|(seat, _)| seat.member.as_ref()).chain(rollout.doomed.iter().copied());
    let behind = members.filter(|member| member.held.as_ref().is_some_and(|held| held.spec.retention != wanted));
    let names = name_some(behind.map(|member| &member.name));
    let message = format!("the set's retention policy does not reach {names}: an Instance goes by its own");
    let hint = "patch persistentVolumeClaimRetentionPolicy on each Instance before it is removed";
    (!names.is_empty()).then(|| Notice::new(Reason::RetentionNotDelivered, message).with_hint(hint))
}
