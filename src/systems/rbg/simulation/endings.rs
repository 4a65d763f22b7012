//! Why a set comes to rest with work left, and what to do about it.

use super::member::{Member, Phase};
use super::world::World;
use crate::model::{Notice, Reason, hint, name_some};
use crate::systems::rbg::set::{Pattern, SetSpec};

pub fn paused(spec: &SetSpec, outdated: usize) -> Notice {
    let message = format!("{} is paused, with {outdated} of {} instances outdated", spec.title(), spec.replicas);
    Notice::new(Reason::Paused, message).with_hint(spec.address.command("rollout resume"))
}

pub fn partition(spec: &SetSpec, outdated: usize) -> Notice {
    let (title, replicas) = (spec.title(), spec.replicas);
    let (partition, updated) = (spec.limits().partition, replicas.saturating_sub(outdated));
    let message = format!("partition {partition} lets {updated} of {replicas} instances of {title} update");
    Notice::new(Reason::Partition, message).with_hint(spec.address.command("rollout promote"))
}

pub fn name_taken(spec: &SetSpec, ordinal: usize) -> Notice {
    let message = format!("{}-{ordinal} cannot be created: an instance that is no member has that name", spec.name());
    Notice::new(Reason::NameTaken, message).with_hint(hint::on("adopt", &spec.object))
}

pub fn stranded(spec: &SetSpec, members: &[&Member]) -> Notice {
    let message = format!(
        "{} will not update {}: its template is that of its last finished rollout, so it sees no rollout",
        spec.title(),
        names(members)
    );
    Notice::new(Reason::Stranded, message).with_hint(spec.address.command("rollout undo"))
}

pub fn ordered_unready(world: &World, member: &Member) -> Notice {
    let message = format!("{} is not ready, and an ordered set does nothing more until it is", member.title());
    Notice::new(Reason::OrderedUnready, message).with_hint(repair(world, member))
}

pub fn ordered_scale_in(world: &World, member: &Member) -> Notice {
    let (spec, name) = (&world.spec, member.title());
    if !spec.release.scale_in_stops_at_ready {
        let message = format!("{name} is to go but is not ready, and an ordered set waits for it to recover");
        return Notice::new(Reason::OrderedUnready, message).with_hint(delete(spec, member));
    }
    let message = format!(
        "{name} stays: an ordered set of {} never deletes a ready instance, and updates none while one is left over",
        spec.release.name
    );
    let hint = match spec.address.role {
        Some(_) => format!("set the role's {} to Recreate, which makes it parallel", spec.address.strategy("type")),
        None => {
            spec.address.command("apply").flag("--patch", r#"{"spec":{"updateStrategy":{"type":"Recreate"}}}"#).into()
        }
    };
    Notice::new(Reason::OrderedScaleIn, message).with_hint(hint)
}

pub fn budget_used_up(world: &World, down: &[&Member]) -> Notice {
    let (spec, budget) = (&world.spec, world.spec.limits().unavailable);
    match down.first() {
        Some(first) => {
            let message = format!("maxUnavailable {budget} of {} is used up by {}", spec.title(), names(down));
            Notice::new(Reason::BudgetUsed, message).with_hint(repair(world, first))
        }
        None => Notice::new(Reason::NoBudget, format!("{} may take no ready instance down", spec.title()))
            .with_hint(format!("raise {} or maxSurge above 0", spec.address.strategy("maxUnavailable"))),
    }
}

pub fn surge_stays(world: &World, down: &[&Member]) -> Notice {
    let message = format!("{} keeps its surge instances until {} is ready", world.spec.title(), names(down));
    Notice { hint: down.first().map(|first| repair(world, first)), ..Notice::new(Reason::SurgeStays, message) }
}

pub fn scale_limit(world: &World, down: &[&Member]) -> Notice {
    let holders = if down.is_empty() { "is 0".to_owned() } else { format!("is used up by {}", names(down)) };
    let message = format!("{} creates no instance: scaleStrategy.maxUnavailable {holders}", world.spec.title());
    let raise = || "raise spec.scaleStrategy.maxUnavailable".to_owned();
    Notice::new(Reason::ConcurrencyUsed, message)
        .with_hint(down.first().map_or_else(raise, |first| repair(world, first)))
}

pub fn hook(spec: &SetSpec, member: &Member) -> Notice {
    let (name, hook) = match member.phase {
        Phase::PreparingDelete => ("preDelete", &spec.lifecycle.pre_delete),
        _ => ("inPlaceUpdate", &spec.lifecycle.in_place_update),
    };
    let (instance, marks) = (member.title(), name_some(member.hook_marks(hook.as_ref()).map(|(mark, _)| mark)));
    let hint = match member.phase {
        Phase::Updated => format!("give {instance} the hook's labels and finalizers: {marks}"),
        _ => format!("when it may go on, remove from {instance} the hook's labels and finalizers: {marks}"),
    };
    Notice::new(Reason::LifecycleHook, format!("{instance} is held by the {name} hook, as {:?}", member.phase))
        .with_hint(hint)
}

pub fn restless(spec: &SetSpec) -> Notice {
    Notice::new(Reason::NoRest, format!("by its controller's rules, {} never comes to rest", spec.title()))
}

pub fn left_behind(spec: &SetSpec, members: &[Member]) -> Notice {
    let names = name_some(members.iter().map(Member::title));
    let message =
        format!("{} leaves {names} running and no longer counts them: they do not fit its pattern", spec.title());
    Notice { hint: members.first().map(|first| delete(spec, first)), ..Notice::new(Reason::LeftBehind, message) }
}

/// What gets an unready member out of the way.
fn repair(world: &World, member: &Member) -> String {
    let spec = &world.spec;
    let on_trial = world.is_updated(member) && world.current != world.update;
    if on_trial {
        spec.address.command("rollout undo").into()
    } else if world.is_updated(member) || spec.pattern == Pattern::Stateless {
        spec.address.command("rollout restart").flag("--instance", member.title()).into()
    } else {
        delete(spec, member)
    }
}

fn delete(spec: &SetSpec, member: &Member) -> String {
    let kind = spec.release.api.instance.resource();
    format!("delete it: {}", hint::kubectl("delete", spec.object.namespace()).arg(format!("{kind}/{}", member.title())))
}

fn names(members: &[&Member]) -> String {
    name_some(members.iter().map(|member| member.title()))
}
