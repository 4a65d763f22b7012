//! What a view shows, and how that is written for a terminal.

use std::io::{self, Write};

use super::grid::Grid;
use super::text::{Tone, cut, harmless, wrap};
use super::{Format, Screen, markdown};
use crate::model::{Notice, redact};

#[derive(Debug, Clone)]
pub enum Block {
    Title(String),
    Table(Grid),
    /// A table that Markdown folds away under this summary.
    Details(String, Grid),
    Remarks(Vec<Remark>),
    /// Harmless already, and never wrapped.
    Yaml(String),
}

/// A labelled sentence, such as `warning: ...`, with the next step below it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remark {
    pub label: &'static str,
    pub text: String,
    pub hint: Option<String>,
    tone: Tone,
}

impl Block {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Title(_) => false,
            Self::Table(grid) | Self::Details(_, grid) => grid.rows.is_empty(),
            Self::Remarks(remarks) => remarks.is_empty(),
            Self::Yaml(text) => text.is_empty(),
        }
    }

    fn lines(self, format: Format, width: usize) -> Vec<String> {
        match self {
            Self::Title(title) => {
                wrap(&harmless(&title), width, "  ").iter().map(|line| Tone::Strong.paint(line)).collect()
            }
            // As in kubectl, a wide table may run past the edge.
            Self::Table(grid) | Self::Details(_, grid) if format == Format::Wide => grid.lines(Screen::UNLIMITED),
            Self::Table(grid) | Self::Details(_, grid) => grid.lines(width),
            Self::Yaml(text) => text.lines().map(str::to_owned).collect(),
            Self::Remarks(remarks) => remarks.iter().flat_map(|remark| remark.lines(width)).collect(),
        }
    }
}

impl Remark {
    const LONGEST: usize = 2000;

    pub fn new(label: &'static str, tone: Tone, text: impl AsRef<str>) -> Self {
        Self { label, text: cut(&redact::text(text.as_ref().trim_end()), Self::LONGEST), hint: None, tone }
    }

    pub fn of(label: &'static str, tone: Tone, notice: &Notice) -> Self {
        Self::new(label, tone, &notice.message).with_hint(notice.hint.as_deref())
    }

    pub fn warning(notice: &Notice) -> Self {
        Self::of("warning", Tone::Caution, notice)
    }

    pub fn with_hint(self, hint: Option<&str>) -> Self {
        Self { hint: hint.map(|hint| cut(hint, Self::LONGEST)), ..self }
    }

    pub fn write(&self, out: &mut dyn Write, width: usize) -> io::Result<()> {
        self.lines(width).iter().try_for_each(|line| writeln!(out, "{line}"))
    }

    pub fn lines(&self, width: usize) -> Vec<String> {
        let mut lines = labelled(self.label, self.tone, &self.text, width);
        lines.extend(self.hint.iter().flat_map(|hint| hint_lines(hint, width)));
        lines
    }
}

/// A command can be copied as it stands: it is broken only between plain words, with a backslash.
fn hint_lines(hint: &str, width: usize) -> Vec<String> {
    let lines = labelled("hint", Tone::Busy, hint, width);
    let start = if hint.starts_with("kubectl ") { Some(0) } else { hint.find(": kubectl ").map(|colon| colon + 2) };
    let Some((prose, command)) = start.filter(|_| lines.len() > 1).map(|start| hint.split_at(start)) else {
        return lines;
    };
    let can_break = !command.contains(['\'', '"', '\n']) && command.split(' ').all(|word| word.len() + 4 <= width);
    let room = if can_break { width - 2 } else { Screen::UNLIMITED };
    let (before, mut broken) = match prose.trim_end() {
        "" => (Vec::new(), labelled("hint", Tone::Busy, command, room)),
        prose => (labelled("hint", Tone::Busy, prose, width), wrap(&format!("  {}", harmless(command)), room, "  ")),
    };
    broken.iter_mut().rev().skip(1).filter(|_| can_break).for_each(|line| line.push_str(" \\"));
    [before, broken].concat()
}

/// Every line after the first is indented, so no text can pass for a remark of its own.
fn labelled(label: &str, tone: Tone, text: &str, width: usize) -> Vec<String> {
    let label = format!("{label}:");
    let starts = std::iter::once(label.as_str()).chain(std::iter::repeat(" "));
    let parts = starts.zip(text.split('\n')).map(|(start, part)| format!("{start} {}", harmless(part)));
    let mut lines: Vec<_> = parts.flat_map(|part| wrap(&part, width, "  ")).collect();
    if let Some(first) = lines.first_mut() {
        *first = first.replacen(&label, &tone.paint(&label), 1);
    }
    lines
}

/// The blocks that are not empty, with a blank line between them.
pub fn lines(blocks: Vec<Block>, format: Format, width: usize) -> Vec<String> {
    let blocks: Vec<_> =
        blocks.into_iter().filter(|block| !block.is_empty()).map(|block| block.lines(format, width)).collect();
    blocks.join(&String::new())
}

pub fn write(out: &mut dyn Write, blocks: Vec<Block>, format: Format, screen: Screen) -> io::Result<()> {
    let text = match format {
        Format::Markdown => markdown::page(&blocks),
        _ => lines(blocks, format, screen.width).into_iter().map(|line| line + "\n").collect(),
    };
    out.write_all(text.as_bytes())
}
