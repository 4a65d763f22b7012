//! Earlier templates, and what changed in each.

use std::io::{self, Write};

use serde::Serialize;

use super::changes::{short_path, transition};
use super::grid::{Cell, Column, Grid};
use super::page::{Block, Remark};
use super::text::{Tone, located};
use super::{Format, Screen, document, page_or_document};
use crate::model::{FieldChange, History, Revision};

const MOST_CHANGES: usize = 8;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    histories: &'a [History],
}

pub fn histories(out: &mut dyn Write, histories: &[History], format: Format, screen: Screen) -> io::Result<()> {
    let page = || histories.iter().flat_map(|history| blocks(history, format == Format::Wide)).collect();
    let document = || Document { version: document::VERSION, histories };
    page_or_document(out, format, screen, page, document)
}

fn blocks(history: &History, is_wide: bool) -> [Block; 2] {
    let role = history.role.as_ref().map(|role| format!(" ({role})")).unwrap_or_default();
    let title = Block::Title(located(&history.target) + &role);
    if history.revisions.is_empty() {
        return [title, Block::Remarks(vec![Remark::new("note", Tone::Strong, "no revision is on record")])];
    }
    let columns = [Column::new("REVISION"), Column::new("CREATED").optional(), Column::new("CHANGES").wrapping()];
    let rows = history.revisions.iter().enumerate().flat_map(|(index, revision)| rows(revision, index == 0, is_wide));
    [title, Block::Table(Grid::new(columns, rows))]
}

/// One row for each change, with the revision named in the first.
fn rows(revision: &Revision, is_oldest: bool, is_wide: bool) -> Vec<Vec<Cell>> {
    let describe = |change: &FieldChange| {
        let path = if is_wide { change.path.to_string() } else { short_path(&change.path) };
        Cell::from(format!("{path}: {}", transition(change, is_wide)))
    };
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
