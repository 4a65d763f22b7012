//! Why a controller comes to rest, in words.

use super::edit::hold;
use super::pass::Obstacle;
use super::spec::Strategy;
use super::world::{Member, State, World};
use crate::model::{Notice, Reason, hint, name_some};
use crate::sim::End;

/// `remaining` names the outdated pods.
pub fn end(world: &World, obstacle: Option<&Obstacle>, remaining: &[String]) -> End {
    match obstacle {
        Some(obstacle) => End::Blocked(blocked(world, obstacle)),
        None if remaining.is_empty() => End::Finished,
        None => End::Held(held(world, remaining)),
    }
}

/// Whether the update is paused, by the set's own flag or by a borrowed partition.
pub fn is_paused(world: &World) -> bool {
    world.rules.paused || hold(world.spec.object.value()).is_ok_and(|hold| hold.is_paused())
}

/// The controller tries to add a missing claim to a running pod, is refused, and gets no further.
pub fn without_claims(world: &World) -> Option<End> {
    let (member, claim) = world.wanted.iter().find_map(|member| Some((member, world.missing_claim(member)?)))?;
    let message =
        format!("pod {} does not mount {claim}, and the controller fails at it: no pod can gain a volume", member.name);
    Some(End::Blocked(
        Notice::new(Reason::StorageMismatch, message).with_hint(hint::on("rollout restart", &world.spec.object)),
    ))
}

pub fn awaits_hook(name: &str) -> Notice {
    Notice::new(Reason::LifecycleHook, format!("pod {name} waits for a lifecycle hook"))
        .with_hint("whatever serves spec.lifecycle must change the hook's labels or finalizers on that pod")
}

fn held(world: &World, remaining: &[String]) -> Notice {
    let (set, pods) = (&world.spec.object, name_some(remaining));
    let (code, why, verb) = if world.spec.strategy == Strategy::OnDelete {
        (Reason::OnDelete, "the strategy is OnDelete".to_owned(), "rollout restart")
    } else if is_paused(world) {
        (Reason::Paused, "the update is paused".to_owned(), "resume")
    } else {
        (Reason::Partition, format!("the partition is {}", world.spec.partition), "rollout promote")
    };
    let message = format!("{why}, so {} of {} stay outdated: {pods}", remaining.len(), world.spec.replicas);
    Notice::new(code, message).with_hint(hint::on(verb, set))
}

fn blocked(world: &World, obstacle: &Obstacle) -> Notice {
    let set = &world.spec.object;
    let (member, code, consequence) = match obstacle {
        Obstacle::InPlaceOnly(member) => return in_place_only(world, member),
        Obstacle::Waits(member) | Obstacle::Budget(member) if member.state == State::Hooked => {
            return awaits_hook(&member.name);
        }
        Obstacle::Waits(member) if member.state == State::Taken => {
            let message = format!("pod {} does not belong to {set}, which cannot create its own", member.name);
            let hint = match member.pod.as_ref().and_then(|(pod, _)| pod.controller()) {
                Some(owner) => format!("have {owner} release it"),
                None => {
                    format!("to have it made anew: {}", hint::kubectl("delete pod", set.namespace()).arg(&member.name))
                }
            };
            return Notice::new(Reason::NameTaken, message).with_hint(hint);
        }
        Obstacle::Waits(member) if world.spec.ordered => {
            (member, Reason::OrderedUnready, "OrderedReady waits for it".to_owned())
        }
        Obstacle::Waits(member) => (member, Reason::UnreadyMember, "the controller waits for it".to_owned()),
        Obstacle::Budget(member) => {
            (member, Reason::BudgetUsed, format!("maxUnavailable {} is used up", world.rules.budget))
        }
    };
    let pod = member.pod.as_ref().map(|(_, pod)| pod);
    let (trouble, state) = (pod.and_then(|pod| pod.trouble.as_ref()), pod.map_or("is not ready", |pod| pod.ailment()));
    let describe = || hint::kubectl("describe pod", set.namespace()).arg(&member.name).into();
    let hint = match (trouble, &member.gap) {
        _ if !world.rules.ordinals.contains(member.ordinal) => {
            format!("it is to go anyway: {}", hint::kubectl("delete pod", set.namespace()).arg(&member.name))
        }
        // A new pod would fail in the same way.
        (Some(_), None) => world.old_gap.as_ref().map_or_else(describe, |_| hint::on("rollout undo", set).into()),
        _ => hint::restart(set, &member.name).into(),
    };
    Notice::new(code, format!("pod {} {state}, and {consequence}", member.name)).with_hint(hint)
}

fn in_place_only(world: &World, member: &Member) -> Notice {
    let fields = name_some(member.gap.iter().flat_map(|gap| gap.causes.iter()).map(|cause| &cause.path));
    let message = format!("pod {} cannot take {fields} in place, and the policy is InPlaceOnly", member.name);
    let hint =
        format!("set podUpdatePolicy to InPlaceIfPossible, or run: {}", hint::on("rollout undo", &world.spec.object));
    Notice::new(Reason::StrictInPlace, message).with_hint(hint)
}
