//! What becomes of the claims.

use super::Spec;
use super::world::{Member, World};
use crate::model::{Action, CLAIM, Fate, Notice, Object, POD, Reason, Volume, name_some};
use crate::pod::template::{is_mounted, lost_claims};
use crate::sim::{Context, SetForecast};

/// The pods that are already terminating, and that this change keeps from coming back.
pub fn leaving_now(world: &World) -> Vec<String> {
    let leaving = world.condemned.iter().filter(|member| member.was_wanted && member.is_terminating());
    leaving.map(|member| member.name.clone()).collect()
}

/// Lists the claims of the pods that come and go in `forecast`, and of those `leaving` already.
pub fn add(world: &World, leaving: &[String], forecast: &mut SetForecast, cx: Context) {
    let spec = &world.spec;
    let claim = |name: &str| cx.snapshot.get(&CLAIM, spec.object.namespace(), name);
    let pods = |action| {
        let steps = forecast.waves.iter().flatten().filter(move |step| step.action == action);
        steps.filter_map(|step| step.instance.as_ref())
    };
    let (mut volumes, mut reused) = (Vec::new(), Vec::new());
    for name in pods(Action::Create).flat_map(|pod| spec.claim_names(pod)) {
        if claim(&name).is_some_and(outlives_its_pod) {
            reused.push(name);
        } else {
            volumes.push(Volume::new(name, Fate::Created));
        }
    }
    let departure = |name: String| {
        let goes = spec.deletes_claims && !claim(&name).is_some_and(|claim| has_other_controller(claim, &spec.object));
        Volume::new(name, if goes { Fate::Deleted } else { Fate::Retained })
    };
    volumes.extend(pods(Action::Delete).chain(leaving).flat_map(|pod| spec.claim_names(pod)).map(departure));
    let held_up = world.condemned.iter().flat_map(|member| spec.claim_names(&member.name));
    volumes.extend(held_up.map(departure).filter(Volume::is_lost).map(Volume::later));
    forecast.volumes = volumes;
    if !reused.is_empty() {
        let message = format!("new pods get existing volumes, with their data: {}", name_some(reused));
        forecast.warnings.push(Notice::new(Reason::VolumeReused, message));
    }
}

/// Each pod with a claim of its own that its successor would not mount.
pub fn unmounted(world: &World) -> Vec<(String, String)> {
    let mounted = |spec: &Spec| -> Vec<String> {
        let is_used = |prefix: &String| is_mounted(&spec.template()["spec"], prefix.trim_end_matches('-'), false);
        spec.claim_names("").filter(is_used).collect()
    };
    let (kept, had) = (mounted(&world.spec), world.live.as_ref().map(mounted).unwrap_or_default());
    let lost = |member: &Member| {
        let is_lost = |claim: &str| {
            claim
                .strip_suffix(&member.name)
                .is_some_and(|prefix| prefix.ends_with('-') && !kept.iter().any(|it| it == prefix))
        };
        let claims = match &member.pod {
            Some((pod, _)) => lost_claims(pod, is_lost),
            None => had.iter().map(|prefix| format!("{prefix}{}", member.name)).filter(|it| is_lost(it)).collect(),
        };
        claims.into_iter().map(|claim| (member.name.clone(), claim)).collect::<Vec<_>>()
    };
    world.wanted.iter().filter(|member| member.exists()).flat_map(lost).collect()
}

/// A claim that an earlier pod owns is collected before the new pod is made.
fn outlives_its_pod(claim: &Object) -> bool {
    !claim.is_terminating() && !claim.meta().owner_references.iter().any(|owner| owner.is(&POD))
}

fn has_other_controller(claim: &Object, set: &Object) -> bool {
    claim.controller().is_some_and(|owner| !owner.is(&POD) && owner.uid != set.uid())
}
