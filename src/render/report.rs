//! A whole change on one page: the verdict first, then the workloads from the worst down.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use serde::Serialize;

use super::grid::{Cell, Column, Grid};
use super::page::{Block, Remark};
use super::plan::{assumption, blocks, closing, few, outcome_word, title};
use super::text::{Tone, counted, located};
use super::{Format, Screen, VERSION, changes, page_or_document};
use crate::model::{Action, Gate, Other, OtherChange, Outcome, Plan, Reason, Report, name_some};

/// What follows the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Preview,
    DryRun,
    BeforeWrite,
}

pub fn report(out: &mut dyn Write, report: &Report, format: Format, stage: Stage, screen: Screen) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        #[serde(flatten)]
        report: &'a Report,
    }
    let width = if format == Format::Markdown { Screen::UNLIMITED } else { screen.width };
    page_or_document(out, format, screen, || page(report, format, stage, width), Document { version: VERSION, report })
}

fn page(report: &Report, format: Format, stage: Stage, width: usize) -> Vec<Block> {
    let (is_wide, is_comment) = (format == Format::Wide, format == Format::Markdown);
    let verdict = Block::Remarks(vec![closing(report, stage, width)]);
    let top = [verdict.clone(), Block::Remarks(few(report.gates.iter().map(gate), is_wide))];
    let end = if is_comment { Block::Marker } else { verdict };
    if let [only] = &report.plans[..] {
        let own = [Block::Title(title(only))].into_iter().chain(blocks(only, true, is_wide, width));
        return top.into_iter().filter(|_| is_comment).chain(own).chain(beside(report, is_wide)).chain([end]).collect();
    }
    let (mut changed, unchanged): (Vec<_>, Vec<_>) =
        report.plans.iter().partition(|it| it.outcome != Outcome::Unchanged);
    changed.sort_by_key(|plan| Reverse(harm(plan)));
    let unchanged = Some(name_some(unchanged.iter().map(|plan| &plan.target))).filter(|names| !names.is_empty());
    let assumed =
        report.plans.iter().flat_map(|plan| &plan.assumptions).filter(|it| it.code != Reason::TerminatingPods);
    let mut page = Vec::from(top);
    page.push(Block::Table(summary(&changed)));
    page.push(Block::Remarks(Vec::from_iter(unchanged.map(|names| Remark::new("unchanged", Tone::Faint, names)))));
    page.extend(beside(report, is_wide));
    page.push(Block::Remarks(few(assumed.map(assumption), is_wide)));
    let is_worth_showing = |plan: &&Plan| plan.outcome == Outcome::Unchanged && (is_wide || !plan.warnings.is_empty());
    let shown = changed.into_iter().chain(report.plans.iter().filter(is_worth_showing));
    page.extend(shown.map(|plan| Block::Folded(title(plan), blocks(plan, false, is_wide, width))));
    page.push(end);
    page
}

fn gate(gate: &Gate) -> Remark {
    let text = match gate.flag {
        Some(flag) => format!("{flag} {} at {}: {}", gate.gate, gate.target, gate.message),
        None => gate.message.clone(),
    };
    Remark::new("stopped by", Tone::Bad, text)
}

fn has_warning(plan: &Plan, code: Reason) -> bool {
    plan.warnings.iter().any(|warning| warning.code == code)
}

/// Orders plans by what a reviewer must not miss.
fn harm(plan: &Plan) -> impl Ord + use<> {
    (
        plan.volumes.iter().filter(|volume| volume.is_lost()).count(),
        [Reason::Outage, Reason::QuorumLost].map(|code| has_warning(plan, code)),
        matches!(plan.outcome, Outcome::Blocked | Outcome::Rejected | Outcome::Unknown),
        plan.steps().filter(|step| step.takes_down()).count(),
        plan.warnings.len(),
        plan.steps().count(),
    )
}

fn summary(plans: &[&Plan]) -> Grid {
    let is_spread = plans.iter().map(|plan| &plan.target.namespace).collect::<HashSet<_>>().len() > 1;
    let row = |plan: &&Plan| {
        let mut counts = BTreeMap::<Action, usize>::new();
        plan.steps().for_each(|step| *counts.entry(step.action).or_default() += 1);
        let actions: Vec<_> = counts.iter().rev().map(|(action, count)| format!("{} {count}", action.name())).collect();
        let lost = plan.volumes.iter().filter(|volume| volume.is_lost()).count();
        let codes =
            [(Reason::Outage, "outage"), (Reason::QuorumLost, "quorum lost"), (Reason::StaleConfig, "stale config")];
        let mut risks = Vec::from_iter(plan.deletes_target().then(|| "removed".to_owned()));
        risks.extend((lost > 0).then(|| format!("{} lost", counted(lost, "volume"))));
        risks.extend(codes.into_iter().filter(|(code, _)| has_warning(plan, *code)).map(|(_, words)| words.to_owned()));
        risks.extend(outcome_word(plan.outcome).filter(|_| plan.reason.is_some()).map(|(word, _)| word.to_owned()));
        let lowest = match (plan.outcome, plan.impact.instances) {
            (Outcome::Unknown, _) => "?".to_owned(),
            (_, 0) => "-".to_owned(),
            (_, instances) => format!("{}/{instances}", plan.impact.lowest_ready),
        };
        vec![
            if is_spread { located(&plan.target) } else { plan.target.to_string() }.into(),
            match counts.keys().next_back() {
                Some(&worst) => Cell::new(actions.join(", "), Tone::of(worst)),
                None => Cell::new(if plan.outcome == Outcome::Unknown { "?" } else { "none" }, Tone::Faint),
            },
            lowest.into(),
            Cell::new(risks.join(", "), Tone::Bad),
        ]
    };
    let columns = ["WORKLOAD", "ACTION", "LOWEST READY", "RISK"].map(|title| Column::new(title).wrapping());
    Grid::new(columns, plans.iter().map(row))
}

/// The objects that are no targets, and what was not looked at.
fn beside(report: &Report, is_wide: bool) -> Vec<Block> {
    let mut others: Vec<_> = report.others.iter().collect();
    others.sort_by_key(|other| (!other.is_lost_volume(), other.change != OtherChange::Delete, !other.judged));
    let row = |other: &&Other| {
        let tone = if other.change == OtherChange::Delete { Tone::Bad } else { Tone::Plain };
        let effect = match other.judged {
            _ if other.is_lost_volume() => Cell::new("volume lost", Tone::Bad),
            true => format!("planned for {}", name_some(&other.used_by)).into(),
            false => Cell::new("not judged", Tone::Caution),
        };
        vec![
            other.object.to_string().into(),
            Cell::new(other.change.name(), tone),
            name_some(&other.keys).into(),
            effect,
        ]
    };
    let columns = ["OBJECT", "CHANGE", "KEYS", "EFFECT"].map(|title| Column::new(title).wrapping());
    let lines = others.iter().flat_map(|other| other.changes.iter().map(move |change| (other, change)));
    let lines = lines.flat_map(|(other, change)| {
        let place = format!("{} {}", other.object, change.path.last());
        changes::rows(change, is_wide).into_iter().map(move |row| vec![place.clone().into(), row.into()])
    });
    let lines = Grid::new([Column::new("KEY").literal(), Column::new("CHANGE").literal().wrapping()], lines);
    vec![
        Block::Table(Grid::new(columns, others.iter().map(row))),
        Block::Details("Changes in ConfigMaps".to_owned(), lines.without_header()),
        Block::Remarks(report.warnings.iter().map(Remark::warning).collect()),
    ]
}
