//! Requests, spelt in a set's own fields.

use serde_json::{Value, json};

use super::revisions::same_template;
use super::spec::Strategy;
use super::{Dialect, OrdinalSet, Spec, earlier_template, removal};
use crate::model::value::{self, count, entry, set};
use crate::model::{Draft, Edit, MAX_REPLICAS, Notice, Object, Problem, Reason, Result};
use crate::pod::template::{no_such_container, set_image};
use crate::sim::Context;
use crate::sim::hold::{Hold, Holding};
use crate::sim::ordinal::ordinal_in;

const PARTITION: [&str; 4] = ["spec", "updateStrategy", "rollingUpdate", "partition"];

pub fn edit(dialect: &'static dyn Dialect, live: &Object, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
    let spec = Spec::read(dialect, draft.current(live))?;
    match edit {
        Edit::Replicas(replicas) => set(draft.edit(live), &["spec", "replicas"], json!(replicas)),
        Edit::Remove { instances, replicas } => {
            let removal = removal(dialect, live, draft.current(live), instances, *replicas, cx)?;
            removal.reserve(draft.edit(live));
            set(draft.edit(live), &["spec", "replicas"], json!(removal.replicas));
        }
        Edit::Image { container, image } => {
            let mut seen = Vec::new();
            if set_image(entry(draft.edit(live), &["spec", "template"]), container, image, &mut seen) == 0 {
                return Err(no_such_container(live, container, &seen));
            }
        }
        Edit::Canary(updated) => OrdinalSet(dialect).canary(live, *updated, spec.replicas, draft)?,
        Edit::Promote(updated) => promote(&spec, live, *updated, draft)?,
        Edit::Pause => pause(dialect, &spec, live, draft)?,
        Edit::Resume => match dialect.pause_flag() {
            Some(flag) => drop(value::remove(draft.edit(live), flag)),
            None => change_hold(draft.edit(live), Hold::resume)?,
        },
        Edit::Undo(number) => undo(live, *number, draft, cx)?,
        Edit::KeepForUndo => {}
    }
    Ok(())
}

impl OrdinalSet {
    /// Lets `updated` of `replicas` instances take the newest template.
    pub fn canary(self, live: &Object, updated: usize, replicas: usize, draft: &mut Draft) -> Result<()> {
        check_rolls(&Spec::read(self.0, draft.current(live))?, "a canary")?;
        change_hold(draft.edit(live), |hold| hold.canary(json!(replicas.saturating_sub(updated))))
    }
}

pub fn keep_hold(
    dialect: &'static dyn Dialect,
    live: &Object,
    what: &Holding,
    draft: &mut Draft,
    cx: Context,
) -> Result<()> {
    let mut object = draft.current(live).clone();
    match what {
        Holding::Keep(applied) => {
            let (held, partition) = (hold(live.value())?, |root: &Value| at(root, &PARTITION).clone());
            let rolls = Spec::read(dialect, &object)?.strategy != Strategy::OnDelete;
            if held.holds() && rolls && !applied.changes(partition, held.original()) {
                set(&mut object, &PARTITION, partition(live.value()));
            }
            let is_kept =
                |flag: &&[&str]| at(live.value(), flag) == true && !applied.resumes(|root| at(root, flag).clone());
            dialect
                .pause_flag()
                .filter(is_kept)
                .filter(|_| rolls)
                .into_iter()
                .for_each(|flag| set(&mut object, flag, json!(true)));
        }
        Holding::Fit(count)
            if has_canary(&object)? && (count.before != count.now || hold(live.value())?.is_refitted()) =>
        {
            let spec = Spec { replicas: count.now, ..Spec::read(dialect, &object)? };
            let rules = dialect.rules(&spec, Some(live), cx)?;
            let position = |name: &&str| rules.ordinals.as_slice().binary_search(&ordinal_in(name, live.name())?).ok();
            let updated = (!rules.unordered).then(|| count.updated.iter().filter_map(position).collect());
            change_hold(&mut object, |hold| hold.fit_partition(count, updated, count.now))?;
        }
        Holding::EndCanary if has_canary(&object)? => change_hold(&mut object, Hold::end_canary)?,
        Holding::Fit(_) | Holding::EndCanary => {}
    }
    // The partition goes first, so that a count that comes through an owner finds it in place.
    if object != *draft.current(live) {
        *draft.edit_first(live) = object;
    }
    Ok(())
}

fn at<'v>(root: &'v Value, path: &[&str]) -> &'v Value {
    path.iter().fold(root, |parent, key| &parent[key])
}

fn undo(live: &Object, number: Option<i64>, draft: &mut Draft, cx: Context) -> Result<()> {
    let earlier = earlier_template(live, number, cx)?;
    let object = draft.edit(live);
    if !same_template(&earlier.template, &object["spec"]["template"]) {
        set(object, &["spec", "template"], earlier.template);
    }
    // A canary that is taken back is over. With any other template it still guards the held pods.
    if earlier.is_stable && has_canary(object)? {
        change_hold(object, Hold::end_canary)?;
    }
    Ok(())
}

fn has_canary(object: &Value) -> Result<bool> {
    Ok(hold(object)?.is_canary())
}

pub fn hold(object: &Value) -> Result<Hold> {
    Hold::load(object, None, at(object, &PARTITION))
}

fn change_hold(object: &mut Value, change: impl FnOnce(&mut Hold)) -> Result<()> {
    let mut hold = hold(object)?;
    change(&mut hold);
    match hold.save(object, None)? {
        Value::Null => {
            let block = &PARTITION[..PARTITION.len() - 1];
            if value::remove(object, &PARTITION).is_some() && *entry(object, block) == json!({}) {
                value::remove(object, block);
            }
        }
        partition => set(object, &PARTITION, partition),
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

fn pause(dialect: &dyn Dialect, spec: &Spec, live: &Object, draft: &mut Draft) -> Result<()> {
    check_rolls(spec, "a pause")?;
    let template = if let Some(flag) = dialect.pause_flag() {
        set(draft.edit(live), flag, json!(true));
        "the newest template unless it is below the partition"
    } else {
        // Above any count, so that the pause also covers pods that are added later.
        change_hold(draft.edit(live), |hold| hold.pause(json!(MAX_REPLICAS)))?;
        "the template of the last finished rollout"
    };
    let message = format!("a pause does not stop scaling, and a lost or added pod gets {template}");
    draft.warn(Notice::new(Reason::PauseLimits, message));
    Ok(())
}

fn promote(spec: &Spec, live: &Object, updated: Option<usize>, draft: &mut Draft) -> Result<()> {
    check_rolls(spec, "a promotion")?;
    change_hold(draft.edit(live), |hold| {
        let now = |hold: &Hold| count(hold.unpaused_limit()).unwrap_or_default();
        let partition = updated.map(|updated| spec.replicas.saturating_sub(updated));
        if partition.is_none_or(|partition| partition == 0) {
            hold.promote(json!(0));
        }
        // Raising the partition would roll nothing back, so a promotion only ever widens.
        if let Some(partition) = partition.filter(|&partition| partition < now(hold)) {
            hold.canary(json!(partition));
        }
    })
}
