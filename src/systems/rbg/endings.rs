//! Why a set comes to rest with work left, and what a user would not expect of it.

use serde_json::json;

use super::replica::{Phase, Replica, Set, Surprise};
use super::set_spec::{Pattern, SetSpec};
use crate::model::{FieldPath, IntOrString, Notice, Reason, hint, name_some};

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

pub fn stranded(spec: &SetSpec, members: &[&Replica]) -> Notice {
    let message = format!(
        "{} will not update {}: its template is that of its last finished rollout, so it sees no rollout",
        spec.title(),
        names(members)
    );
    Notice::new(Reason::Stranded, message).with_hint(spec.address.command("rollout undo"))
}

pub fn ordered_unready(set: &Set, member: &Replica) -> Notice {
    let message = format!("{} is not ready, and an ordered set does nothing more until it is", member.title());
    Notice::new(Reason::OrderedUnready, message).with_hint(repair(set, member))
}

pub fn ordered_scale_in(set: &Set, member: &Replica) -> Notice {
    let (spec, name) = (&set.spec, member.title());
    if !spec.operator.scale_in_stops_at_ready {
        let message = format!("{name} is to go but is not ready, and an ordered set waits for it to recover");
        return Notice::new(Reason::OrderedUnready, message).with_hint(delete(spec, member));
    }
    let message = format!(
        "{name} stays: an ordered set of {} never deletes a ready instance, and updates none while one is left over",
        spec.operator.name
    );
    let hint = match spec.address.role {
        Some(_) => format!("set the role's {} to Recreate, which makes it parallel", spec.address.strategy("type")),
        None => {
            spec.address.command("apply").flag("--patch", r#"{"spec":{"updateStrategy":{"type":"Recreate"}}}"#).into()
        }
    };
    Notice::new(Reason::OrderedScaleIn, message).with_hint(hint)
}

pub fn budget_used_up(set: &Set, down: &[&Replica]) -> Notice {
    let (spec, budget) = (&set.spec, set.spec.limits().unavailable);
    match down.first() {
        Some(first) => {
            let message = format!("maxUnavailable {budget} of {} is used up by {}", spec.title(), names(down));
            Notice::new(Reason::BudgetUsed, message).with_hint(repair(set, first))
        }
        None => Notice::new(Reason::NoBudget, format!("{} may take no ready instance down", spec.title()))
            .with_hint(format!("raise {} or maxSurge above 0", spec.address.strategy("maxUnavailable"))),
    }
}

pub fn surge_stays(set: &Set, down: &[&Replica]) -> Notice {
    let message = format!("{} keeps its surge instances until {} is ready", set.spec.title(), names(down));
    Notice { hint: down.first().map(|first| repair(set, first)), ..Notice::new(Reason::SurgeStays, message) }
}

pub fn scale_limit(set: &Set, down: &[&Replica]) -> Notice {
    let holders = if down.is_empty() { "is 0".to_owned() } else { format!("is used up by {}", names(down)) };
    let message = format!("{} creates no instance: scaleStrategy.maxUnavailable {holders}", set.spec.title());
    let raise = || "raise spec.scaleStrategy.maxUnavailable".to_owned();
    Notice::new(Reason::ConcurrencyUsed, message).with_hint(down.first().map_or_else(raise, |first| repair(set, first)))
}

pub fn hook(spec: &SetSpec, member: &Replica) -> Notice {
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

pub fn left_behind(spec: &SetSpec, members: &[Replica]) -> Notice {
    let names = name_some(members.iter().map(Replica::title));
    let message =
        format!("{} leaves {names} running and no longer counts them: they do not fit its pattern", spec.title());
    Notice { hint: members.first().map(|first| delete(spec, first)), ..Notice::new(Reason::LeftBehind, message) }
}

/// What gets an unready member out of the way.
fn repair(set: &Set, member: &Replica) -> String {
    let spec = &set.spec;
    let on_trial = member.is_updated && set.current != set.update;
    if on_trial {
        spec.address.command("rollout undo").into()
    } else if member.is_updated || spec.pattern == Pattern::Stateless {
        spec.address.command("rollout restart").flag("--instance", member.title()).into()
    } else {
        delete(spec, member)
    }
}

fn delete(spec: &SetSpec, member: &Replica) -> String {
    let kind = spec.operator.api.instance.resource();
    format!("delete it: {}", hint::kubectl("delete", spec.object.namespace()).arg(format!("{kind}/{}", member.title())))
}

fn names(members: &[&Replica]) -> String {
    name_some(members.iter().map(|member| member.title()))
}

pub fn of_surprise(surprise: Surprise, spec: &SetSpec) -> Option<Notice> {
    let (title, update_type) = (spec.title(), spec.strategy.update_type());
    Some(match surprise {
        Surprise::RecreatedDespiteType if update_type.starts_with("InPlace") => Notice::new(
            Reason::NotInPlace,
            format!("{update_type} does not prevent it: pods of {title} are recreated, as only images and metadata change in place"),
        ),
        Surprise::RecreatedDespiteType => return None,
        Surprise::LabelsWiped if !spec.operator.replaces_unlabelled => return None,
        Surprise::LabelsWiped => Notice::new(
            Reason::LabelsWiped,
            format!("the update leaves a pod template of {title} without labels, which wipes all labels off its pods"),
        )
        .with_hint("give each pod template a label"),
        Surprise::FreedByTimer => Notice::new(
            Reason::UnreadinessTimer,
            format!("{title} updates an unready instance after seeing it so for 10 s, and nothing wakes it when they are over"),
        )
        .with_hint(wake(spec)),
        Surprise::SurgeWithReplacement => Notice::new(
            Reason::SurgeRace,
            format!("{title} may drop its surge before its last new pod is ready, since its instances are replaced"),
        ),
        Surprise::CreatedWhilePaused => {
            Notice::new(Reason::HoldPassed, format!("{title} is paused, yet its new instances get the new template"))
        }
        Surprise::CreatedFromOldTemplate => {
            let first = spec.pattern == Pattern::Stateful && !spec.operator.tracks_rollout;
            let which = if first { "the first template that it ever had" } else { "its earlier template" };
            Notice::new(Reason::OldTemplate, format!("because of its partition, {title} creates instances from {which}"))
        }
        Surprise::RolledBack => Notice::new(
            Reason::PartitionRollsBack,
            format!("{title} is stateless, so its partition moves updated instances back to the earlier template"),
        ),
        Surprise::PatternChanged => Notice::new(
            Reason::PatternChanged,
            format!("{title} deletes all instances that do not fit its pattern at once, outside any budget"),
        ),
    })
}

/// Any write to a set makes its controller look again.
fn wake(spec: &SetSpec) -> String {
    let (set, mark) = (&spec.object, spec.object.meta().generation.to_string());
    let patch = json!({"metadata": {"annotations": {"wake": mark}}});
    format!("if it does not move: {}", hint::on("apply", set).flag("--patch", patch))
}

/// The settings that this controller accepts and does not obey, by path.
pub fn disregarded(spec: &SetSpec) -> Vec<(FieldPath, Notice)> {
    let (operator, address, update_type) = (spec.operator, &spec.address, spec.strategy.update_type());
    let stateful = spec.pattern == Pattern::Stateful;
    let surges = !matches!(spec.strategy.max_surge, None | Some(IntOrString::Count(0) | IntOrString::Percent(0)));
    let hooks = spec.lifecycle.pre_delete.is_some() || spec.lifecycle.in_place_update.is_some();
    let known_types = ["", "InPlaceIfPossible", "InPlaceOnly", operator.api.recreate];
    let settings = [
        (stateful && surges && !operator.stateful_surge, address.strategy("maxSurge"), "does not surge".to_owned()),
        (
            stateful && update_type == operator.api.recreate && !operator.stateful_recreate,
            address.strategy("type"),
            format!("updates in place even under {update_type}"),
        ),
        (!known_types.contains(&update_type), address.strategy("type"), format!("does not know {update_type:?}")),
        (stateful && hooks, "spec.lifecycle".into(), "runs no hooks".to_owned()),
        (
            stateful && !spec.to_delete.is_empty(),
            FieldPath::from("spec.scaleStrategy").field(operator.api.to_delete),
            format!("removes its highest ordinals, not {}", name_some(&spec.to_delete)),
        ),
        (
            stateful && spec.scale_limit.is_some(),
            "spec.scaleStrategy.maxUnavailable".into(),
            "has no such limit".into(),
        ),
    ];
    let pattern = if stateful { "stateful" } else { "stateless" };
    let describe = |(_, path, fact): (bool, FieldPath, String)| {
        let notice =
            Notice::new(Reason::SettingIgnored, format!("{path}: a {pattern} set of {} {fact}", operator.name));
        (path, notice)
    };
    settings.into_iter().filter(|setting| setting.0).map(describe).collect()
}
