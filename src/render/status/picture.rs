//! A target's status as a page.

use crate::model::{Action, Deviation, Health, InstanceView, Log, SetView, State, Status};
use crate::render::grid::{Cell, Column, Grid, UNMERGED_SETS, merge_alike};
use crate::render::instances::{self, set_title};
use crate::render::page::{Block, Remark};
use crate::render::text::{Tone, bar, cut, located};

const MOST_ROWS: usize = 20;
const LONGEST_LOG_LINE: usize = 180;
const MOST_DEVIATIONS: usize = 10;

pub fn blocks(status: &Status, is_wide: bool, width: usize) -> Vec<Block> {
    let mut remarks = remarks(status, is_wide);
    if let Some(reason) = status.reason.as_ref().filter(|_| status.state != State::Stuck) {
        let (word, tone) = state_word(status.state);
        remarks.push(Remark::of(word, tone, reason));
    }
    vec![
        Block::Title(headline(status)),
        Block::Table(sets(status, is_wide, width)),
        Block::Table(instances::table(status, (!is_wide).then_some(MOST_ROWS))),
        Block::Remarks(remarks),
        Block::Remarks(status.log.iter().filter(|log| !log.lines.is_empty()).map(log).collect()),
    ]
}

fn log(log: &Log) -> Remark {
    let run = if log.previous { "previous run of " } else { "" };
    let lines: String = log.lines.iter().map(|line| format!("\n| {}", cut(line, LONGEST_LOG_LINE))).collect();
    Remark::new("log", Tone::Plain, format!("{run}container {} of {}{lines}", log.container, log.pod))
}

pub fn headline(status: &Status) -> String {
    let wave = wave(status).map(|wave| format!(", {wave}")).unwrap_or_default();
    format!("{} is {}{wave}", located(&status.target), state_word(status.state).0)
}

pub fn wave(status: &Status) -> Option<String> {
    let progress = status.progress.as_ref().filter(|progress| progress.wave > 0 && status.state != State::Done)?;
    Some(format!("wave {} of {}", progress.wave, progress.waves))
}

pub fn state_word(state: State) -> (&'static str, Tone) {
    match state {
        State::Done => ("done", Tone::Good),
        State::Held => ("held", Tone::Caution),
        State::Unknown => ("unknown", Tone::Caution),
        State::Progressing => ("progressing", Tone::Busy),
        State::Stuck => ("stuck", Tone::Bad),
    }
}

/// The instances that are updated and ready, and the number that a full bar stands for.
pub fn finished(set: &SetView) -> (usize, usize) {
    let is_finished =
        |instance: &&InstanceView| instance.updated && instance.pending.is_none() && instance.health == Health::Ready;
    (set.instances.iter().filter(is_finished).count(), set.desired.max(set.instances.len()))
}

pub fn counts(set: &SetView) -> String {
    let paused = if set.paused { ", paused" } else { "" };
    format!("{}/{desired} updated, {}/{desired} ready{paused}", set.updated(), set.ready(), desired = set.desired)
}

fn sets(status: &Status, is_wide: bool, width: usize) -> Grid {
    let columns = [Column::new("SET").wrapping(), Column::new("PROGRESS").optional(), Column::new("INSTANCES")];
    let rows: Vec<_> = status.sets.iter().map(|set| set_row(set, status, width)).collect();
    Grid::new(columns, if is_wide || rows.len() <= UNMERGED_SETS { rows } else { merge_alike(&rows) }).without_header()
}

fn set_row(set: &SetView, status: &Status, width: usize) -> Vec<Cell> {
    let (finished, all) = finished(set);
    let tone = if finished == all { Tone::Good } else { Tone::Busy };
    vec![set_title(set, status).into(), Cell::new(bar(finished, all, (width / 4).min(20)), tone), counts(set).into()]
}

/// Deviations from the plan, and warnings.
pub fn remarks(status: &Status, is_wide: bool) -> Vec<Remark> {
    let deviations = status.progress.as_ref().map_or(&[][..], |progress| &progress.deviations);
    let shown = if is_wide { deviations.len() } else { MOST_DEVIATIONS };
    let mut texts: Vec<_> = deviations.iter().take(shown).map(deviation).collect();
    texts.extend((deviations.len() > shown).then(|| format!("{} more instances", deviations.len() - shown)));
    let deviations = texts.iter().map(|text| Remark::new("not as planned", Tone::Caution, text));
    deviations.chain(status.warnings_beside_reason().map(Remark::warning)).collect()
}

fn deviation(deviation: &Deviation) -> String {
    let name = |action: Option<Action>| action.map_or("no change", Action::name);
    format!("{}: planned {}, saw {}", deviation.instance, name(deviation.planned), name(deviation.actual))
}
