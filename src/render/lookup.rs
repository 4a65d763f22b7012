//! What `explain` and `rollout history` show: the effect of each field, and what changed in each revision.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::grid::{Cell, Column, Grid};
use super::page::{Block, Remark};
use super::text::{Tone, located, shown_path, transition};
use super::{Format, Screen, VERSION, page_or_document, versioned};
use crate::model::{Action, Explanation, FieldChange, FieldRule, History, Kind, Revision};

pub fn explanations(out: &mut dyn Write, all: &[Explanation], format: Format, screen: Screen) -> io::Result<()> {
    let page = || all.iter().flat_map(explanation_blocks).collect();
    page_or_document(out, format, screen, page, versioned("explanations", all))
}

/// The supported kinds.
pub fn kinds(out: &mut dyn Write, kinds: &[&Kind], format: Format, screen: Screen) -> io::Result<()> {
    let page = || {
        let row = |kind: &&Kind| [kind.name, &kind.short_names.join(", "), kind.group].map(Cell::from).to_vec();
        vec![Block::Table(Grid::new(["KIND", "SHORT NAMES", "GROUP"].map(Column::new), kinds.iter().map(row)))]
    };
    let entry = |kind: &&Kind| json!({"kind": kind.name, "shortNames": kind.short_names, "group": kind.group});
    let document = json!({"version": VERSION, "kinds": kinds.iter().map(entry).collect::<Value>()});
    page_or_document(out, format, screen, page, document)
}

fn explanation_blocks(explanation: &Explanation) -> [Block; 3] {
    let columns = [Column::new("FIELD").literal().wrapping(), Column::new("EFFECT"), Column::new("WHEN").wrapping()];
    [
        Block::Title(format!("{} ({})", explanation.kind, explanation.controller.replace('@', " "))),
        Block::Table(Grid::new(columns, explanation.rules.iter().map(rule_row))),
        Block::Remarks(explanation.notes.iter().map(|note| Remark::new("note", Tone::Strong, note)).collect()),
    ]
}

fn rule_row(rule: &FieldRule) -> Vec<Cell> {
    let tone = Action::ALL.into_iter().find(|action| action.name() == rule.effect).map_or(Tone::Plain, Tone::of);
    vec![(&rule.field).into(), Cell::new(rule.effect, tone), rule.when.as_deref().unwrap_or_default().into()]
}

const MOST_CHANGES: usize = 8;

pub fn histories(out: &mut dyn Write, histories: &[History], format: Format, screen: Screen) -> io::Result<()> {
    let page = || histories.iter().flat_map(|history| history_blocks(history, format == Format::Wide)).collect();
    page_or_document(out, format, screen, page, versioned("histories", histories))
}

fn history_blocks(history: &History, is_wide: bool) -> [Block; 2] {
    let role = history.role.as_ref().map(|role| format!(" ({role})")).unwrap_or_default();
    let title = Block::Title(located(&history.target) + &role);
    if history.revisions.is_empty() {
        return [title, Block::Remarks(vec![Remark::new("note", Tone::Strong, "no revision is on record")])];
    }
    let columns = [Column::new("REVISION"), Column::new("CREATED").optional(), Column::new("CHANGES").wrapping()];
    let rows =
        history.revisions.iter().enumerate().flat_map(|(index, revision)| revision_rows(revision, index == 0, is_wide));
    [title, Block::Table(Grid::new(columns, rows))]
}

/// One row for each change, with the revision named in the first.
fn revision_rows(revision: &Revision, is_oldest: bool, is_wide: bool) -> Vec<Vec<Cell>> {
    let describe =
        |change: &FieldChange| Cell::from(format!("{}: {}", shown_path(change, is_wide), transition(change, is_wide)));
    let shown = if is_wide { revision.changes.len() } else { MOST_CHANGES };
    let mut changes: Vec<_> = revision.changes.iter().take(shown).map(describe).collect();
    match revision.changes.len() {
        0 => changes.push(Cell::new(if is_oldest { "(the oldest on record)" } else { "(none)" }, Tone::Faint)),
        all if all > shown => changes.push(Cell::more(all - shown)),
        _ => {}
    }
    let number = match revision.current {
        true => Cell::new(format!("{} (current)", revision.revision), Tone::Good),
        false => revision.revision.to_string().into(),
    };
    let mut naming = Some((number, Cell::from(revision.created.as_deref().unwrap_or_default())));
    let row = |change| {
        let (number, created) = naming.take().unwrap_or_default();
        vec![number, created, change]
    };
    changes.into_iter().map(row).collect()
}
