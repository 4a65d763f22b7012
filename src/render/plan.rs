//! One plan as the blocks of a page, and the sentence that sums up several.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::grid::{Cell, Column, Grid, UNMERGED_SETS, merge_alike};
use super::page::{Block, Remark};
use super::text::{Order, Tone, counted, fold_names, located, short_path, shown_path};
use super::waves::{self, UNCERTAIN};
use super::{Stage, changes, yaml_text};
use crate::model::{
    Action, CLAIM, Fate, FieldChange, Impact, MemberFate, MemberPlan, Notice, Outcome, Plan, Quantity, Reason, Report,
    ResourceList, SetPlan, is_gpu, name_some,
};

/// Among several plans, an assumption is stated once for all, unless it is about one set's pods.
pub fn blocks(plan: &Plan, is_alone: bool, is_wide: bool, width: usize) -> Vec<Block> {
    let waves = if is_wide { waves::every_pod(plan) } else { waves::folded(plan, width) };
    vec![
        manifest(plan),
        Block::Table(members(plan, is_wide)),
        Block::Table(sets(plan, is_wide)),
        Block::Table(fields(plan, is_wide)),
        Block::Details(counted(plan.waves.len(), "wave"), waves),
        Block::Remarks(consequences(plan, is_wide)),
        Block::Remarks(cautions(plan, is_alone, is_wide)),
    ]
}

pub fn title(plan: &Plan) -> String {
    let mut facts = Vec::new();
    for controller in plan.sets.iter().map(|set| set.controller.replace('@', " ")) {
        if !controller.is_empty() && !facts.contains(&controller) {
            facts.push(controller);
        }
    }
    facts.extend(plan.target.generation.map(|generation| format!("generation {generation}")));
    let target = located(&plan.target);
    if facts.is_empty() { target } else { format!("{target} ({})", facts.join(", ")) }
}

/// The set's role, unless another set has the same, as shards do.
pub fn set_title<'a>(set: &'a SetPlan, plan: &Plan) -> &'a str {
    let is_shared = || plan.sets.iter().any(|other| other.role == set.role && other.name != set.name);
    set.role.as_deref().filter(|_| !is_shared()).unwrap_or(&set.name)
}

/// Alike members share a row, unless the table is wide.
fn members(plan: &Plan, is_wide: bool) -> Grid {
    let mut rows: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (position, MemberPlan { object, fate, differences }) in plan.members.iter().enumerate() {
        let fields: Vec<_> = differences.iter().map(|change| short_path(&change.path)).collect();
        let (is_claim, kind) = (CLAIM.name == object.kind, object.kind.to_lowercase());
        rows.entry((is_claim, kind, is_wide.then_some(position), *fate, fields.join(", ")))
            .or_default()
            .push(&object.name);
    }
    let rows = rows.into_iter().map(|((_, kind, _, fate, fields), names)| {
        let (words, tone) = fate_words(fate, &kind);
        vec![kind.into(), fold_names(names, Order::Rising).into(), Cell::new(words, tone), fields.into()]
    });
    let differences = Column::new("IMMUTABLE FIELDS THAT DIFFER").literal().wrapping();
    Grid::new([Column::new("KIND"), Column::new("MEMBER").wrapping(), Column::new("FATE"), differences], rows)
}

fn fate_words(fate: MemberFate, kind: &str) -> (&'static str, Tone) {
    match fate {
        MemberFate::Stays if kind == "pod" || kind.ends_with("instance") => ("stays running", Tone::Plain),
        MemberFate::Stays => ("stays", Tone::Plain),
        MemberFate::Restarted => ("restarted later", Tone::Caution),
        MemberFate::Recreated => ("recreated later", Tone::Bad),
        MemberFate::Outdated => ("stays, outdated", Tone::Caution),
        MemberFate::Blocks => ("blocks", Tone::Bad),
        MemberFate::Dissolved => ("deleted without its pods", Tone::Caution),
        MemberFate::Unknown => ("unknown", Tone::Caution),
    }
}

fn manifest(plan: &Plan) -> Block {
    let text = plan.manifest.as_ref().and_then(|manifest| yaml_text(manifest).ok());
    let text = text.map(|text| format!("# Made from the running members. Commit this manifest.\n{text}"));
    Block::Yaml(text.unwrap_or_default())
}

/// What the waves do to one set.
#[derive(Default)]
struct Work {
    steps: BTreeMap<Action, usize>,
    pods: usize,
    waves: usize,
    last_wave: Option<usize>,
}

fn sets(plan: &Plan, is_wide: bool) -> Grid {
    let by_role = plan.sets.iter().all(|set| set_title(set, plan) != set.name);
    let columns = [
        Column::new(if by_role { "ROLE" } else { "SET" }).wrapping(),
        Column::new("INSTANCES"),
        Column::new("ACTION").wrapping(),
        Column::new("PODS").numeric().optional(),
        Column::new("WAVES").numeric().optional(),
        Column::new("LOWEST READY"),
        Column::new("GPUS DOWN").numeric().optional(),
        Column::new("CPU DOWN").numeric().optional(),
        Column::new("MEMORY DOWN").numeric().optional(),
    ];
    let mut work = work_by_set(plan);
    let rows: Vec<_> =
        plan.sets.iter().map(|set| set_row(set, plan, &work.remove(set.name.as_str()).unwrap_or_default())).collect();
    Grid::new(columns, if is_wide || rows.len() <= UNMERGED_SETS { rows } else { merge_alike(&rows) })
}

fn work_by_set(plan: &Plan) -> HashMap<&str, Work> {
    let mut all: HashMap<_, Work> = HashMap::new();
    for (index, wave) in plan.waves.iter().enumerate() {
        for step in &wave.steps {
            let work = all.entry(step.set.as_str()).or_default();
            *work.steps.entry(step.action).or_default() += 1;
            work.pods += step.pods.len();
            work.waves += usize::from(work.last_wave.replace(index) != Some(index));
        }
    }
    all
}

fn set_row(set: &SetPlan, plan: &Plan, work: &Work) -> Vec<Cell> {
    let (impact, down) = (&set.impact, set.impact.peak_down);
    let instances = match (impact.instances, impact.instances_after) {
        (before, after) if before == after => before.to_string(),
        (before, after) => format!("{before} -> {after}"),
    };
    let mut row = vec![set_title(set, plan).into(), instances.into(), action(set, plan, work)];
    if set.outcome == Outcome::Unknown {
        row.extend(["?", "?", "?"].map(Cell::from));
        return row;
    }
    let is_outage = impact.lowest_ready == 0 && impact.ready > 0;
    let lowest = format!("{}/{}", impact.lowest_ready, impact.instances);
    let unless_zero = |is_zero: bool, text: String| Cell::from(if is_zero { "-" } else { &text });
    row.extend([
        work.pods.to_string().into(),
        unless_zero(work.waves == 0, work.waves.to_string()),
        Cell::new(if impact.instances == 0 { "-" } else { &lowest }, if is_outage { Tone::Bad } else { Tone::Plain }),
        unless_zero(down.gpus == 0, down.gpus.to_string()),
        unless_zero(down.cpu_millis == 0, cores(down.cpu_millis)),
        unless_zero(down.memory_bytes == 0, memory(down.memory_bytes)),
    ]);
    row
}

/// An action is counted unless it is the same for every instance.
fn action(set: &SetPlan, plan: &Plan, work: &Work) -> Cell {
    let describe = |(&action, &count): (&Action, &usize)| match action {
        Action::Create | Action::Delete => format!("{} {count}", action.name()),
        _ if work.steps.len() > 1 || count != set.impact.instances => format!("{} {count}", action.name()),
        Action::Restart | Action::Resize => format!("{} in place", action.name()),
        Action::Patch | Action::Recreate => action.name().to_owned(),
    };
    let mut parts: Vec<_> = work.steps.iter().rev().map(describe).collect();
    if parts.is_empty() && set.outcome == Outcome::Complete {
        let word = if set.failovers > 0 {
            "switchover"
        } else if set.parameters.is_empty() {
            "expand"
        } else {
            "reload"
        };
        parts.push(word.to_owned());
    }
    let mut tone = work.steps.keys().next_back().map_or(Tone::Faint, |&worst| Tone::of(worst));
    // A pause or a new strategy reaches no pod either, and yet has its effect.
    let is_worth_a_word = set.outcome != Outcome::Ignored || !plan.ignored.is_empty();
    if let Some((word, end_tone)) = outcome_word(set.outcome).filter(|_| is_worth_a_word) {
        parts.push(if parts.is_empty() { word.to_owned() } else { format!("then {word}") });
        tone = end_tone;
    }
    Cell::new(if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }, tone)
}

const MOST_FIELDS: usize = 40;

fn fields(plan: &Plan, is_wide: bool) -> Grid {
    let mut rows = Vec::new();
    for set in &plan.sets {
        let title = if plan.sets.len() > 1 { set_title(set, plan) } else { "" };
        for change in &set.changes {
            let row = |values: String| {
                vec![
                    title.into(),
                    shown_path(change, is_wide).into(),
                    values.into(),
                    effect(change, set, plan, is_wide),
                ]
            };
            rows.extend(changes::rows(change, is_wide).into_iter().map(row));
        }
    }
    if !is_wide {
        rows = merge_alike(&rows);
    }
    if !is_wide && rows.len() > MOST_FIELDS {
        let hidden = rows.split_off(MOST_FIELDS - 1).len();
        rows.push(vec![Cell::default(), Cell::more(hidden)]);
    }
    let columns = [
        Column::new("SET").wrapping(),
        Column::new("FIELD").literal(),
        Column::new("CHANGE").literal().wrapping(),
        Column::new("EFFECT"),
    ];
    Grid::new(columns, rows).without_header()
}

fn effect(change: &FieldChange, set: &SetPlan, plan: &Plan, is_wide: bool) -> Cell {
    let parameter = set.parameters.iter().find(|parameter| parameter.change.path == change.path);
    match change.effect {
        Some(_) if parameter.is_some() => Cell::new("needs a restart", Tone::Caution),
        None if parameter.is_some() => Cell::new("reloads", Tone::Plain),
        Some(Action::Recreate) => Cell::new("forces recreate", Tone::Caution),
        Some(action) if is_wide => Cell::new(action.name(), Tone::of(action)),
        None if plan.ignored.contains(&change.path) => Cell::new("ignored", Tone::Caution),
        _ => Cell::default(),
    }
}

/// What the change costs, and where it is written.
fn consequences(plan: &Plan, is_wide: bool) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if plan.steps().any(|step| !step.certain) {
        let text = format!("for steps marked {UNCERTAIN}, the controller may pick other instances or another order");
        remarks.push(Remark::new("uncertain", Tone::Strong, text));
    }
    remarks.extend(peak(&plan.impact));
    remarks.extend(extra(&plan.impact.peak_extra));
    remarks.extend(super::time::estimate(&plan.impact));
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
        let fields = name_some(plan.ignored.iter().map(short_path));
        remarks.push(Remark::new("reaches no pod", Tone::Caution, fields));
    }
    remarks.extend(writes(plan, is_wide));
    remarks
}

/// What was assumed, what to beware of, and why the rollout stops short.
fn cautions(plan: &Plan, is_alone: bool, is_wide: bool) -> Vec<Remark> {
    let own = plan.assumptions.iter().filter(|it| is_alone || it.code == Reason::TerminatingPods);
    let mut remarks: Vec<_> = own.map(assumption).collect();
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
pub fn few(remarks: impl Iterator<Item = Remark>, is_wide: bool) -> Vec<Remark> {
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
pub fn assumption(notice: &Notice) -> Remark {
    let hint = notice.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    let label = if notice.code == Reason::NotChecked { "not checked" } else { "assumed" };
    Remark::new(label, Tone::Faint, format!("{}{hint}", notice.message))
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
        _ => vec![Remark::new(label, tone, fold_names(names.iter().copied(), Order::Rising))],
    }
}

fn writes(plan: &Plan, is_wide: bool) -> Option<Remark> {
    let writes = plan.writes.iter().map(|write| format!("{} {}", write.verb(), write.object()));
    let text = if is_wide { writes.collect::<Vec<_>>().join(", ") } else { name_some(writes) };
    (!text.is_empty()).then(|| Remark::new("writes", Tone::Strong, text))
}

fn peak(impact: &Impact) -> Option<Remark> {
    let (down, all) = (impact.peak_down, impact.resources);
    // In a second round, what is down has its new size.
    let share = |down: i64, all: i64, spell: fn(i64) -> String, unit: &str| match down {
        ..=0 => None,
        _ if down > all => Some(format!("{} {unit}", spell(down))),
        _ => Some(format!("{} of {} {unit}", spell(down), spell(all))),
    };
    let parts = [
        share(down.gpus, all.gpus, |count| count.to_string(), "GPUs"),
        share(down.cpu_millis, all.cpu_millis, cores, "CPUs"),
        share(down.memory_bytes, all.memory_bytes, memory, "memory"),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| Remark::new("down at the peak", Tone::Strong, parts.join(", ")))
}

/// Devices come first, since they are the scarcest.
fn extra(resources: &ResourceList) -> Option<Remark> {
    let is_one_make = resources.iter().filter(|(name, _)| is_gpu(name)).count() == 1;
    let words = |(name, amount): (&str, Quantity)| {
        let plural = if amount == Quantity::ONE { "" } else { "s" };
        match name {
            "cpu" => format!("{} more CPU{plural}", cores(amount.millis())),
            _ if is_gpu(name) && is_one_make => format!("{} more GPU{plural}", amount.of(name)),
            _ if name.contains('/') => format!("{} more {name}", amount.of(name)),
            _ => format!("{} more {name}", memory(amount.units())),
        }
    };
    let (devices, others): (Vec<_>, Vec<_>) = resources.iter().partition(|(name, _)| name.contains('/'));
    let parts: Vec<_> = devices.into_iter().chain(others).map(words).collect();
    (!parts.is_empty()).then(|| Remark::new("needs", Tone::Strong, format!("{} at the peak", parts.join(", "))))
}

fn cores(millis: i64) -> String {
    (millis as f64 / 1000.0).to_string()
}

/// In the largest binary unit, to one decimal.
fn memory(bytes: i64) -> String {
    let units = [("Ti", 1_i64 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
    let (unit, size) = units.into_iter().find(|(_, size)| bytes >= *size).unwrap_or(("", 1));
    format!("{}{unit}", (bytes as f64 / size as f64 * 10.0).round() / 10.0)
}

const NO_CHANGES: &str = "no changes";

pub fn closing(Report { plans, others, warnings, .. }: &Report, stage: Stage, width: usize) -> Remark {
    let is_unread = warnings.iter().any(|warning| warning.code == Reason::NotRead);
    let mut clauses = vec![pods(plans, others.is_empty() && !is_unread)];
    let failovers: usize = plans.iter().flat_map(|plan| &plan.sets).map(|set| set.failovers).sum();
    clauses.extend((failovers > 0).then(|| counted(failovers, "failover")));
    let removed = plans.iter().filter(|plan| plan.deletes_target()).count();
    clauses.extend((removed > 0).then(|| format!("{} removed", counted(removed, "workload"))));
    for (fate, word) in [(Fate::Deleted, "deleted"), (Fate::Detached, "detached"), (Fate::Expanded, "expanded")] {
        let lost: Vec<_> = plans.iter().flat_map(|plan| &plan.volumes).filter(|volume| volume.fate == fate).collect();
        let when = if lost.iter().all(|volume| volume.deferred) { " later" } else { "" };
        clauses.extend((!lost.is_empty()).then(|| format!("{} {word}{when}", counted(lost.len(), "volume"))));
    }
    for outcome in [Outcome::Held, Outcome::Blocked, Outcome::Rejected, Outcome::Unknown] {
        let count = plans.iter().filter(|plan| plan.outcome == outcome).count();
        if let Some((word, _)) = outcome_word(outcome).filter(|_| count > 0) {
            clauses.push(match plans.len() {
                1 => format!("the rollout is {word}"),
                all => format!("{count} of {all} targets {word}"),
            });
        }
    }
    let claims = others.iter().filter(|other| other.is_lost_volume() && other.used_by.is_empty()).count();
    clauses.extend((claims > 0).then(|| format!("{} deleted", counted(claims, "unused volume"))));
    let is_stale = |plan: &&Plan| plan.warnings.iter().any(|warning| warning.code == Reason::StaleConfig);
    let (stale, unjudged) = (plans.iter().filter(is_stale).count(), others.iter().filter(|it| !it.judged).count());
    clauses.extend((stale > 0).then(|| format!("stale config in {}", counted(stale, "workload"))));
    clauses.extend((unjudged > 0).then(|| format!("{} not judged", counted(unjudged, "changed object"))));
    clauses.retain(|clause| !clause.is_empty());
    let summary = clauses.join("; ") + ".";
    let ending = match stage {
        _ if clauses == [NO_CHANGES] => "",
        Stage::Preview => "Nothing was changed.",
        Stage::DryRun => "Dry run. Nothing was changed.",
        Stage::BeforeWrite => "",
    };
    let separator = if "Plan: ".len() + summary.len() + ending.len() < width { ' ' } else { '\n' };
    Remark::new("Plan", Tone::Strong, format!("{summary}{separator}{ending}"))
}

/// Says nothing of untouched pods where a plan is unknown.
fn pods(plans: &[Plan], is_all: bool) -> String {
    let is_known = plans.iter().all(|plan| plan.outcome != Outcome::Unknown);
    let pods = || plans.iter().flat_map(Plan::steps).flat_map(|step| &step.pods);
    let by_action = Action::ALL.map(|action| (pods().filter(|pod| pod.action == action).count(), done(action)));
    let mut counts: Vec<_> = by_action.into_iter().filter(|(count, _)| *count > 0).collect();
    if counts.is_empty() {
        let is_idle = is_all && plans.iter().all(|plan| plan.outcome == Outcome::Unchanged && plan.writes.is_empty());
        return match (is_known, is_idle) {
            (false, _) => String::new(),
            (true, true) => NO_CHANGES.to_owned(),
            (true, false) => "no pod is touched".to_owned(),
        };
    }
    let untouched: usize = plans.iter().map(untouched_pods).sum();
    counts.extend((is_known && untouched > 0).then_some((untouched, "untouched")));
    let parts = counts.iter().enumerate().map(|(index, &(count, word))| match index {
        0 => format!("{} {word}", counted(count, "pod")),
        _ => format!("{count} {word}"),
    });
    parts.collect::<Vec<_>>().join(", ")
}

/// A pod may be touched twice, or be made and removed again within the plan.
fn untouched_pods(plan: &Plan) -> usize {
    let mut seen = HashSet::new();
    let pods = plan.steps().flat_map(|step| &step.pods);
    let first_touches = pods.filter(|pod| pod.name.as_ref().is_none_or(|name| seen.insert(name)));
    plan.impact.pods.saturating_sub(first_touches.filter(|pod| pod.action != Action::Create).count())
}

fn done(action: Action) -> &'static str {
    match action {
        Action::Patch => "patched",
        Action::Resize => "resized",
        Action::Create => "created",
        Action::Restart => "restarted",
        Action::Recreate => "recreated",
        Action::Delete => "deleted",
    }
}
