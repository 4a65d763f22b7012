//! The sentences below a plan's tables.

use std::collections::HashSet;

use super::set_title;
use super::waves::UNCERTAIN;
use crate::model::{Fate, Impact, Notice, Outcome, Plan, SetPlan, name_some};
use crate::render::changes::short_path;
use crate::render::grid::Cell;
use crate::render::names::{self, Order};
use crate::render::page::Remark;
use crate::render::text::Tone;

/// What the change costs, and where it is written.
pub fn consequences(plan: &Plan, is_wide: bool) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if plan.steps().any(|step| !step.certain) {
        let text = format!("for steps marked {UNCERTAIN}, the controller may pick other instances or another order");
        remarks.push(Remark::new("uncertain", Tone::Strong, text));
    }
    remarks.extend(peak(plan.impact));
    for (fate, deferred, label, tone) in [
        (Fate::Deleted, false, "volumes deleted", Tone::Bad),
        (Fate::Deleted, true, "volumes deleted later", Tone::Bad),
        (Fate::Detached, false, "volumes detached", Tone::Bad),
        (Fate::Detached, true, "volumes detached later", Tone::Bad),
        (Fate::Retained, false, "volumes retained", Tone::Strong),
        (Fate::Expanded, false, "volumes expanded", Tone::Strong),
        (Fate::Created, false, "volumes created", Tone::Strong),
    ] {
        let alike = plan.volumes.iter().filter(|volume| (volume.fate, volume.deferred) == (fate, deferred));
        remarks.extend(listed(label, tone, &alike.map(|volume| volume.name.as_str()).collect::<Vec<_>>(), is_wide));
    }
    let remaining: Vec<_> = plan.remaining.iter().map(String::as_str).collect();
    remarks.extend(listed("left outdated", Tone::Caution, &remaining, is_wide));
    if !plan.ignored.is_empty() {
        let fields = name_some(plan.ignored.iter().map(|path| short_path(path)));
        remarks.push(Remark::new("reaches no pod", Tone::Caution, fields));
    }
    remarks.extend(writes(plan, is_wide));
    remarks
}

/// What was assumed, what to beware of, and why the rollout stops short.
pub fn cautions(plan: &Plan, is_wide: bool) -> Vec<Remark> {
    let mut remarks: Vec<_> = plan.assumptions.iter().map(assumption).collect();
    remarks.extend(few(plan.warnings.iter().map(Remark::warning), is_wide));
    let own = outcome_word(plan.outcome).zip(plan.reason.as_ref());
    remarks.extend(own.map(|((word, tone), reason)| Remark::of(word, tone, reason)));
    let of_set = |set: &SetPlan| {
        let ((word, tone), reason) = outcome_word(set.outcome).zip(set.reason.as_ref())?;
        let title = set_title(set, plan);
        let prefix = if reason.message.contains(title) { String::new() } else { format!("{title}: ") };
        Some(Remark::new(word, tone, prefix + &reason.message).with_hint(reason.hint.as_deref()))
    };
    remarks.extend(few(plan.sets.iter().filter(|set| set.reason != plan.reason).filter_map(of_set), is_wide));
    remarks
}

/// Many sets may say much the same. Each remark is made once, and unless `is_wide` only the first are.
fn few(remarks: impl Iterator<Item = Remark>, is_wide: bool) -> Vec<Remark> {
    const MOST: usize = 20;
    let mut seen = HashSet::new();
    let mut distinct: Vec<_> = remarks.filter(|remark| seen.insert(remark.text.clone())).collect();
    if !is_wide && let Some(first_hidden) = distinct.get(MOST) {
        let more = Remark::new(first_hidden.label, Tone::Faint, Cell::more(distinct.len() - MOST).text());
        distinct.splice(MOST.., [more]);
    }
    distinct
}

/// The hint shares the line, since an assumption is rarely something to act on.
fn assumption(notice: &Notice) -> Remark {
    let hint = notice.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    Remark::new("assumed", Tone::Faint, format!("{}{hint}", notice.message))
}

/// Nothing for an outcome that needs no mention.
pub fn outcome_word(outcome: Outcome) -> Option<(&'static str, Tone)> {
    match outcome {
        Outcome::Unchanged | Outcome::Complete => None,
        Outcome::Ignored => Some(("ignored", Tone::Caution)),
        Outcome::Held => Some(("held", Tone::Caution)),
        Outcome::Blocked => Some(("blocked", Tone::Bad)),
        Outcome::Rejected => Some(("rejected", Tone::Bad)),
        Outcome::Unknown => Some(("unknown", Tone::Bad)),
    }
}

fn listed(label: &'static str, tone: Tone, names: &[&str], is_wide: bool) -> Vec<Remark> {
    const PER_REMARK: usize = 6;
    match names {
        [] => Vec::new(),
        _ if is_wide || names.len() <= PER_REMARK => {
            names.chunks(PER_REMARK).map(|some| Remark::new(label, tone, some.join(", "))).collect()
        }
        _ => vec![Remark::new(label, tone, names::fold(names.iter().copied(), Order::Rising))],
    }
}

fn writes(plan: &Plan, is_wide: bool) -> Option<Remark> {
    let writes = plan.writes.iter().map(|write| format!("{} {}", write.verb(), write.object()));
    let text = if is_wide { writes.collect::<Vec<_>>().join(", ") } else { name_some(writes) };
    (!text.is_empty()).then(|| Remark::new("writes", Tone::Strong, text))
}

fn peak(impact: Impact) -> Option<Remark> {
    let (down, all) = (impact.peak_down, impact.resources);
    let parts = [
        (down.gpus > 0).then(|| format!("{} of {} GPUs", down.gpus, all.gpus)),
        (down.cpu_millis > 0).then(|| format!("{} of {} CPUs", cores(down.cpu_millis), cores(all.cpu_millis))),
        (down.memory_bytes > 0)
            .then(|| format!("{} of {} memory", memory(down.memory_bytes), memory(all.memory_bytes))),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| Remark::new("down at the peak", Tone::Strong, parts.join(", ")))
}

pub fn cores(millis: i64) -> String {
    (millis as f64 / 1000.0).to_string()
}

/// In the largest binary unit, to one decimal.
pub fn memory(bytes: i64) -> String {
    let units = [("Ti", 1_i64 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
    let (unit, size) = units.into_iter().find(|(_, size)| bytes >= *size).unwrap_or(("", 1));
    format!("{}{unit}", (bytes as f64 / size as f64 * 10.0).round() / 10.0)
}
