//! The table of the fields that change.

use super::set_title;
use crate::model::{Action, FieldChange, Plan};
use crate::render::changes::{short_path, transition};
use crate::render::grid::{Cell, Column, Grid, merge_alike};
use crate::render::text::Tone;

const MOST_ROWS: usize = 40;

pub fn table(plan: &Plan, is_wide: bool) -> Grid {
    let changes = plan.sets.iter().flat_map(|set| {
        let title = if plan.sets.len() > 1 { set_title(set, plan) } else { "" };
        set.changes.iter().map(move |change| (title, change))
    });
    let mut rows: Vec<_> = changes
        .map(|(title, change)| {
            let path = if is_wide { change.path.to_string() } else { short_path(&change.path) };
            vec![title.into(), path.into(), transition(change, is_wide).into(), effect(change, plan, is_wide)]
        })
        .collect();
    if !is_wide {
        rows = merge_alike(&rows);
    }
    if !is_wide && rows.len() > MOST_ROWS {
        let hidden = rows.split_off(MOST_ROWS - 1).len();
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

fn effect(change: &FieldChange, plan: &Plan, is_wide: bool) -> Cell {
    match change.effect {
        Some(Action::Recreate) => Cell::new("forces recreate", Tone::Caution),
        Some(action) if is_wide => Cell::new(action.name(), Tone::of(action)),
        None if plan.ignored.contains(&change.path) => Cell::new("ignored", Tone::Caution),
        _ => Cell::default(),
    }
}
