//! What a user would not expect of a set.

use serde_json::json;

use super::world::Surprise;
use crate::model::{Amount, FieldPath, Notice, Reason, hint, name_some};
use crate::systems::rbg::set::{Pattern, SetSpec};

pub fn of_surprise(surprise: Surprise, spec: &SetSpec) -> Option<Notice> {
    let (title, update_type) = (spec.title(), spec.strategy.update_type());
    Some(match surprise {
        Surprise::RecreatedDespiteType if update_type.starts_with("InPlace") => Notice::new(
            Reason::NotInPlace,
            format!("{update_type} does not prevent it: pods of {title} are recreated, as only images and metadata change in place"),
        ),
        Surprise::RecreatedDespiteType => return None,
        Surprise::LabelsWiped if !spec.release.replaces_unlabelled => return None,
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
            let first = spec.pattern == Pattern::Stateful && !spec.release.tracks_rollout;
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
    let (release, address, update_type) = (spec.release, &spec.address, spec.strategy.update_type());
    let stateful = spec.pattern == Pattern::Stateful;
    let surges = !matches!(spec.strategy.max_surge, None | Some(Amount::Count(0) | Amount::Percent(0)));
    let hooks = spec.lifecycle.pre_delete.is_some() || spec.lifecycle.in_place_update.is_some();
    let known_types = ["", "InPlaceIfPossible", "InPlaceOnly", release.api.recreate];
    let settings = [
        (stateful && surges && !release.stateful_surge, address.strategy("maxSurge"), "does not surge".to_owned()),
        (
            stateful && update_type == release.api.recreate && !release.stateful_recreate,
            address.strategy("type"),
            format!("updates in place even under {update_type}"),
        ),
        (!known_types.contains(&update_type), address.strategy("type"), format!("does not know {update_type:?}")),
        (stateful && hooks, "spec.lifecycle".into(), "runs no hooks".to_owned()),
        (
            stateful && !spec.victims.is_empty(),
            FieldPath::from("spec.scaleStrategy").field(release.api.victims),
            format!("removes its highest ordinals, not {}", name_some(&spec.victims)),
        ),
        (
            stateful && spec.scale_limit.is_some(),
            "spec.scaleStrategy.maxUnavailable".into(),
            "has no such limit".into(),
        ),
    ];
    let pattern = if stateful { "stateful" } else { "stateless" };
    let describe = |(_, path, fact): (bool, FieldPath, String)| {
        let notice = Notice::new(Reason::SettingIgnored, format!("{path}: a {pattern} set of {} {fact}", release.name));
        (path, notice)
    };
    settings.into_iter().filter(|setting| setting.0).map(describe).collect()
}
