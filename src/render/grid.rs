//! Tables that fit the screen.

use std::collections::HashMap;

use comfy_table::{CellAlignment, Table, presets};
use unicode_width::UnicodeWidthStr;

use super::text::{Order, Tone, cut, fold_names, harmless, wrap};

const GAP: u16 = 2;
const LONGEST_CELL: usize = 400;
/// A wrapped column gets no narrower than this until the optional ones have gone.
const COMFORTABLE: usize = 26;
const NARROWEST: usize = 14;
/// Past this many sets, those with the same figures share a row.
pub const UNMERGED_SETS: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Column {
    pub title: String,
    pub is_numeric: bool,
    /// Holds paths or values, which Markdown sets as code.
    pub is_literal: bool,
    need: Need,
    wraps: bool,
}

/// Where there is no room, the column least needed is left out; among equals, the last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Spare,
    Optional,
    #[default]
    Essential,
}

impl Column {
    pub fn new(title: &str) -> Self {
        Self { title: harmless(title).into_owned(), ..Self::default() }
    }

    pub fn numeric(self) -> Self {
        Self { is_numeric: true, ..self }
    }

    pub fn literal(self) -> Self {
        Self { is_literal: true, ..self }
    }

    pub fn optional(self) -> Self {
        Self { need: Need::Optional, ..self }
    }

    pub fn spare(self) -> Self {
        Self { need: Need::Spare, ..self }
    }

    /// Broken at spaces where there is no room.
    pub fn wrapping(self) -> Self {
        Self { wraps: true, ..self }
    }
}

/// Harmless text of bounded length.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl Cell {
    pub fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: cut(&harmless(text.as_ref()), LONGEST_CELL), tone }
    }

    /// Stands for rows that were left out.
    pub fn more(count: usize) -> Self {
        Self::new(format!("… {count} more in -o wide"), Tone::Faint)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn is_blank(&self) -> bool {
        matches!(self.text(), "" | "-")
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, Tone::Plain)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Grid {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    has_header: bool,
}

impl Grid {
    /// Columns in which every cell is empty or `-` are left out.
    pub fn new(columns: impl Into<Vec<Column>>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let mut grid = Self { columns: columns.into(), rows: rows.into_iter().collect(), has_header: true };
        grid.rows.iter_mut().for_each(|row| row.resize(grid.columns.len(), Cell::default()));
        for index in (0..grid.columns.len()).rev() {
            if grid.cells(index).all(Cell::is_blank) {
                grid.remove_column(index);
            }
        }
        grid
    }

    /// For rows that explain themselves. Markdown keeps the header, since its tables need one.
    pub fn without_header(self) -> Self {
        Self { has_header: false, ..self }
    }

    pub fn fits(&self, width: usize) -> bool {
        total(&self.natural_widths()) <= width
    }

    /// Makes room by wrapping a little, dropping optional columns, wrapping more, and last a paragraph for each row.
    pub fn lines(mut self, width: usize) -> Vec<String> {
        let wrapped_a_little = |grid: &Self| grid.squeezed_widths(width, COMFORTABLE, &[' ']);
        while let Some((index, column)) = self.columns.iter().enumerate().rev().min_by_key(|(_, column)| column.need)
            && column.need < Need::Essential
            && wrapped_a_little(&self).is_none()
        {
            self.remove_column(index);
        }
        // Without titles to repeat, paragraphs read better than narrow columns.
        let wrapped_more = || self.squeezed_widths(width, NARROWEST, &[' ', '.', '/']).filter(|_| self.has_header);
        match wrapped_a_little(&self).or_else(wrapped_more) {
            Some(widths) => self.aligned(&widths),
            None => self.rows.iter().flat_map(|row| self.paragraph(row, width)).collect(),
        }
    }

    fn cells(&self, index: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().filter_map(move |row| row.get(index))
    }

    fn remove_column(&mut self, index: usize) {
        self.columns.remove(index);
        self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
    }

    fn widths(&self, measure: impl Fn(&Column, &str) -> usize) -> Vec<usize> {
        let widest = |(index, column): (usize, &Column)| {
            let title = if self.has_header { column.title.width() } else { 0 };
            self.cells(index).map(|cell| measure(column, &cell.text)).fold(title, usize::max)
        };
        self.columns.iter().enumerate().map(widest).collect()
    }

    fn natural_widths(&self) -> Vec<usize> {
        self.widths(|_, text| text.width())
    }

    /// Narrows the widest wrapping columns, but not below `readable` or the longest text between two `breaks`.
    fn squeezed_widths(&self, width: usize, readable: usize, breaks: &[char]) -> Option<Vec<usize>> {
        let longest_piece = |text: &str| text.split(breaks).map(str::width).fold(readable, usize::max);
        let least = self.widths(|column, text| if column.wraps { longest_piece(text) } else { text.width() });
        let mut widths = self.natural_widths();
        while total(&widths) > width {
            *widths.iter_mut().zip(&least).filter(|(now, least)| **now > **least).map(|(now, _)| now).max()? -= 1;
        }
        Some(widths)
    }

    fn aligned(&self, widths: &[usize]) -> Vec<String> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        if self.has_header {
            table.add_row(self.columns.iter().map(|column| Tone::Strong.paint(&column.title)));
        }
        for row in &self.rows {
            table.add_row(row.iter().zip(widths).map(|(cell, &width)| {
                let lines =
                    if cell.text.width() > width { wrap(&cell.text, width, "") } else { vec![cell.text.clone()] };
                lines.iter().map(|line| cell.tone.paint(line)).collect::<Vec<_>>().join("\n")
            }));
        }
        for (drawn, column) in table.column_iter_mut().zip(&self.columns) {
            drawn.set_padding((0, GAP));
            drawn.set_cell_alignment(if column.is_numeric { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.lines().map(|line| line.trim_end().to_owned()).collect()
    }

    /// The first cell, and after it the others, each with its title. A cell is broken only if it must be.
    fn paragraph(&self, row: &[Cell], width: usize) -> Vec<String> {
        let filled = self.columns.iter().zip(row).enumerate().filter(|(_, (_, cell))| !cell.is_blank());
        let (mut lines, mut used) = (Vec::<String>::new(), 0);
        for (index, (column, cell)) in filled {
            let needs_title = self.has_header && (index > 0 || column.is_numeric);
            let text =
                if needs_title { format!("{}: {}", column.title.to_lowercase(), cell.text) } else { cell.text.clone() };
            if let Some(line) = lines.last_mut().filter(|_| used + 2 + text.width() <= width) {
                line.push_str(&format!("  {}", cell.tone.paint(&text)));
                used += 2 + text.width();
                continue;
            }
            let margin = if lines.is_empty() { "" } else { "  " };
            for line in wrap(&format!("{margin}{text}"), width, "    ") {
                used = line.width();
                lines.push(cell.tone.paint(&line));
            }
        }
        lines
    }
}

/// Rows that differ only in the name in their first cell become one.
pub fn merge_alike(rows: &[Vec<Cell>]) -> Vec<Vec<Cell>> {
    let mut positions = HashMap::new();
    let mut groups: Vec<(Vec<&str>, &[Cell])> = Vec::new();
    for (name, rest) in rows.iter().filter_map(|row| row.split_first()) {
        let position = *positions.entry(rest).or_insert_with(|| {
            groups.push((Vec::new(), rest));
            groups.len() - 1
        });
        groups[position].0.push(name.text());
    }
    let row = |(names, rest): (Vec<&str>, &[Cell])| [&[fold_names(names, Order::Rising).into()], rest].concat();
    groups.into_iter().map(row).collect()
}

fn total(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + usize::from(GAP) * widths.len().saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(width: usize) -> Vec<String> {
        let columns =
            [Column::new("NAME"), Column::new("ROLE"), Column::new("STATE").wrapping(), Column::new("NODE").optional()];
        let row = ["db-0", "-", "waiting for the budget", "node-1"].map(Cell::from).to_vec();
        let lines = Grid::new(columns, [row]).lines(width);
        lines.iter().map(|line| anstream::adapter::strip_str(line).to_string()).collect()
    }

    #[test]
    fn a_table_gives_way_step_by_step() {
        assert_eq!(drawn(80), ["NAME  STATE                   NODE", "db-0  waiting for the budget  node-1"]);
        assert_eq!(drawn(30), ["NAME  STATE", "db-0  waiting for the budget"]);
        assert_eq!(drawn(24), ["NAME  STATE", "db-0  waiting for the", "      budget"]);
        assert_eq!(drawn(18), ["db-0", "  state: waiting", "    for the budget"]);
    }
}
