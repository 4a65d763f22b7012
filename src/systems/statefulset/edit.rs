//! Requests, spelt in a set's own fields.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::spec::Strategy;
use super::{Dialect, OrdinalSet, Spec, earlier_template};
use crate::model::diff::same_encoded;
use crate::model::value::{items, set};
use crate::model::{
    Draft, Edit, MAX_REPLICAS, MAX_SURGE, Notice, Object, POD, Problem, Reason, Result, hint, name_some,
};
use crate::pod::template::set_own_containers;
use crate::sim::Context;
use crate::sim::hold::{Controls, Holding, no_surge};
use crate::sim::ordinal::ordinal_in;

pub fn controls(live: &Object, replicas: usize) -> Controls<'_> {
    Controls::of(live, &["updateStrategy", "rollingUpdate"], replicas)
}

pub fn edit(dialect: &'static dyn Dialect, live: &Object, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
    let spec = Spec::read(dialect, draft.current(live))?;
    let controls = controls(live, spec.replicas);
    match edit {
        Edit::Replicas(replicas) => set(draft.edit(live), &["spec", "replicas"], json!(replicas)),
        Edit::Remove { instances, replicas } => {
            let removal = removal(dialect, live, draft.current(live), instances, *replicas, cx)?;
            removal.reserve(draft.edit(live));
            set(draft.edit(live), &["spec", "replicas"], json!(removal.replicas));
        }
        Edit::KeepVolumes => {
            set(draft.edit(live), &["spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"], json!("Retain"));
        }
        Edit::Container(name, setting) => set_own_containers(live, name, setting, draft)?,
        Edit::Budget(MAX_SURGE, _) => return Err(no_surge(live)),
        Edit::Budget(field, amount) => {
            check_rolls(&spec, field).map(|()| controls.set_budget(field, *amount, draft))?
        }
        Edit::Canary(updated) => OrdinalSet(dialect).canary(live, *updated, spec.replicas, draft)?,
        Edit::Promote(updated) => check_rolls(&spec, "a promotion").and_then(|()| controls.promote(*updated, draft))?,
        Edit::Pause => check_rolls(&spec, "a pause").and_then(|()| pause(dialect, &controls, draft))?,
        Edit::Resume => controls.resume(draft)?,
        Edit::Undo(number) => {
            let earlier = earlier_template(live, *number, cx)?;
            if !same_encoded(&earlier.template, &draft.current(live)["spec"]["template"]) {
                set(draft.edit(live), &["spec", "template"], earlier.template);
            }
            // A canary that is taken back is over. With any other template it still guards the held pods.
            if live.value()["status"]["currentRevision"] == earlier.name {
                controls.end_canary(draft)?;
            }
        }
        Edit::KeepForUndo => {}
    }
    Ok(())
}

impl OrdinalSet {
    /// Lets `updated` of `replicas` instances take the newest template.
    pub fn canary(self, live: &Object, updated: usize, replicas: usize, draft: &mut Draft) -> Result<()> {
        check_rolls(&Spec::read(self.0, draft.current(live))?, "a canary")?;
        controls(live, replicas).canary(updated, draft)
    }
}

pub fn keep_hold(
    dialect: &'static dyn Dialect,
    live: &Object,
    what: &Holding,
    draft: &mut Draft,
    cx: Context,
) -> Result<()> {
    let before = draft.current(live).clone();
    let spec = Spec::read(dialect, &before)?;
    let replicas = match what {
        Holding::Keep(_) if spec.strategy == Strategy::OnDelete => return Ok(()),
        Holding::Fit(count) => count.now,
        _ => spec.replicas,
    };
    let rules = Spec { replicas, ..spec }.rules(dialect, Some(live), cx)?;
    controls(live, replicas).hold(what, draft, |hold, count| {
        let position = |name: &&str| rules.ordinals.as_slice().binary_search(&ordinal_in(name, live.name())?).ok();
        let updated = (!rules.unordered).then(|| count.updated.iter().filter_map(position).collect());
        hold.fit_partition(count, updated, count.now);
    })?;
    // The partition goes first, so that a count that comes through an owner finds it in place.
    if before != *draft.current(live) {
        draft.edit_first(live);
    }
    Ok(())
}

fn check_rolls(spec: &Spec, what: &str) -> Result<()> {
    if spec.strategy != Strategy::OnDelete {
        return Ok(());
    }
    let set = &spec.object;
    let message =
        format!("{set} has the strategy OnDelete, so it updates no pod by itself and {what} has nothing to act on");
    Err(Problem::refused(message).with_hint("to update one pod, use rollout restart with --instance"))
}

fn pause(dialect: &dyn Dialect, controls: &Controls, draft: &mut Draft) -> Result<()> {
    let template = if dialect.has_pause_flag() {
        controls.set_paused(draft);
        "the newest template unless it is below the partition"
    } else {
        // Above any count, so that the pause also covers pods that are added later.
        controls.change_hold(draft, |hold| hold.pause(json!(MAX_REPLICAS)))?;
        "the template of the last finished rollout"
    };
    let message = format!("a pause does not stop scaling, and a lost or added pod gets {template}");
    draft.warn(Notice::new(Reason::PauseLimits, message));
    Ok(())
}

/// How a set gets rid of named instances.
pub struct Removal {
    pub replicas: usize,
    /// The field to extend, and the ordinals that a lower count alone would not remove.
    reserved: Option<(&'static str, Vec<usize>)>,
}

impl Removal {
    pub fn reserves(&self) -> bool {
        self.reserved.is_some()
    }

    pub fn reserve(&self, object: &mut Value) {
        if let Some((field, ordinals)) = &self.reserved {
            let all =
                items(&object["spec"][field]).iter().cloned().chain(ordinals.iter().map(|ordinal| json!(ordinal)));
            set(object, &["spec", field], all.collect::<Vec<_>>().into());
        }
    }
}

/// `current` is `live` with the edits so far.
pub fn removal(
    dialect: &dyn Dialect,
    live: &Object,
    current: &Value,
    instances: &[String],
    replicas: Option<usize>,
    cx: Context,
) -> Result<Removal> {
    let wanted = |object: &Value| Ok(dialect.rules(&Spec::read(dialect, object)?, Some(live), cx)?.ordinals);
    let (before, now) = (wanted(live.value())?, wanted(current)?);
    let mut going = BTreeSet::new();
    for name in instances {
        let exists =
            |ordinal: &usize| before.contains(*ordinal) || cx.snapshot.get(&POD, live.namespace(), name).is_some();
        let ordinal = ordinal_in(name, live.name()).filter(exists).ok_or_else(|| {
            Problem::error(format!("{live} has no instance named {name:?}")).with_hint(hint::on("get", live))
        })?;
        going.extend(now.contains(ordinal).then_some(ordinal));
    }
    let replicas = replicas.unwrap_or(now.as_slice().len() - going.len());
    let kept = now.as_slice().iter().filter(|ordinal| !going.contains(ordinal));
    let highest_kept = replicas.checked_sub(1).map(|last| kept.copied().nth(last).unwrap_or(usize::MAX));
    let inner: Vec<_> = going.iter().copied().filter(|&ordinal| Some(ordinal) < highest_kept).collect();
    if inner.is_empty() {
        return Ok(Removal { replicas, reserved: None });
    }
    let names = name_some(inner.iter().map(|ordinal| format!("{}-{ordinal}", live.name())));
    let Some(field) = dialect.reserve_field() else {
        let first = inner.first().map(|ordinal| format!("{}-{ordinal}", live.name())).unwrap_or_default();
        let hint = format!("to replace it instead, run: {}", hint::restart(live, &first));
        return Err(
            Problem::refused(format!("{live} can only remove its highest ordinals, not {names}")).with_hint(hint)
        );
    };
    let removal = Removal { replicas, reserved: Some((field, inner)) };
    let mut after = current.clone();
    removal.reserve(&mut after);
    if wanted(&after)? == now {
        let message = format!("{live} ignores spec.{field}, since one entry is malformed, so it would keep {names}");
        return Err(Problem::refused(message).with_hint("correct that entry first"));
    }
    Ok(removal)
}
