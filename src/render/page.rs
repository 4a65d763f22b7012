//! What a view shows, and how that is written for a terminal or as Markdown.

use std::io::{self, Write};

use super::grid::{Column, Grid};
use super::text::{Tone, cut, harmless, wrap};
use super::{Format, Screen};
use crate::model::{Notice, redact};

#[derive(Debug, Clone)]
pub enum Block {
    Title(String),
    Table(Grid),
    /// A table that Markdown folds away under this summary.
    Details(String, Grid),
    /// A title and its blocks, which Markdown folds away.
    Folded(String, Vec<Block>),
    /// What a job finds its earlier comment by. No reader sees it.
    Marker,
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
            Self::Title(_) | Self::Folded(..) | Self::Marker => false,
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
            Self::Folded(title, blocks) => lines([vec![Self::Title(title)], blocks].concat(), format, width),
            Self::Marker => Vec::new(),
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
        Format::Markdown => markdown(&blocks),
        _ => lines(blocks, format, screen.width).into_iter().map(|line| line + "\n").collect(),
    };
    out.write_all(text.as_bytes())
}

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST_PAGE: usize = 60_000;
const MOST_ROWS: usize = 60;

/// A page as a pull-request comment. The last block is kept when others must go.
fn markdown(blocks: &[Block]) -> String {
    let mut parts: Vec<_> = blocks.iter().filter(|block| !block.is_empty()).map(block).collect();
    let last = parts.pop().unwrap_or_default();
    let mut length = last.len();
    if let Some(overflow) = parts.iter().position(|part| {
        length += part.len() + 1;
        length > LONGEST_PAGE
    }) {
        parts.truncate(overflow);
        parts.push("**The rest is too long for a comment.** `-o wide` shows all of it.\n".to_owned());
    }
    parts.push(last);
    parts.join("\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Title(title) => format!("### {}\n", prose(title)),
        Block::Table(grid) => table(grid),
        Block::Details(summary, grid) => {
            format!("<details><summary>{summary}</summary>\n\n{}\n</details>\n", table(grid))
        }
        Block::Folded(title, blocks) => {
            // A summary is HTML, in which Markdown's code spans mean nothing.
            let title = harmless(title).replace(|each: char| !each.is_alphanumeric() && !" -.,/()".contains(each), "?");
            let parts: Vec<_> = blocks.iter().filter(|it| !it.is_empty()).map(self::block).collect();
            format!("<details><summary>{title}</summary>\n\n{}\n</details>\n", parts.join("\n"))
        }
        Block::Marker => "<!-- kubectl-instance plan -->\n".to_owned(),
        Block::Yaml(text) => format!("```yaml\n{text}```\n"),
        Block::Remarks(remarks) => match remarks.as_slice() {
            [only] => remark(only),
            _ => remarks.iter().map(|each| format!("- {}", remark(each))).collect(),
        },
    }
}

fn remark(remark: &Remark) -> String {
    let hint = remark.hint.as_ref().map(|hint| if hint.starts_with("kubectl ") { code(hint) } else { prose(hint) });
    let hint = hint.map(|hint| format!("<br>Hint: {hint}")).unwrap_or_default();
    format!("**{}:** {}{hint}\n", capitalised(remark.label), prose(&remark.text))
}

fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |column: &Column| if column.is_numeric { "--:" } else { "---" }.to_owned();
    let mut text = line(grid.columns.iter().map(|column| in_cell(&prose(&column.title))).collect());
    text += &line(grid.columns.iter().map(rule).collect());
    for row in grid.rows.iter().take(MOST_ROWS) {
        let cells = grid.columns.iter().zip(row);
        let cells = cells.map(|(column, cell)| if column.is_literal { code(cell.text()) } else { prose(cell.text()) });
        text += &line(cells.map(|cell| in_cell(&cell)).collect());
    }
    if grid.rows.len() > MOST_ROWS {
        text += &format!("\n{} more rows are not shown.\n", grid.rows.len() - MOST_ROWS);
    }
    text
}

/// A bar ends a cell even inside a code span. Parsers disagree on one after a backslash, so it gives way to `¦`.
fn in_cell(text: &str) -> String {
    text.replace("\\|", "\\¦").replace('|', "\\|")
}

/// Sets as code each word that could be markup, a link or a mention; a backslash would not stop a mention.
fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let is_link = word.contains("://") || word.to_lowercase().contains("www.");
        word == "->"
            || (!is_link && word.chars().all(|each| each.is_alphanumeric() || "-.,:;/()'\"%?=█░…".contains(each)))
    };
    let word = |word: &str| {
        let bare = word.trim_end_matches(|last| matches!(last, ',' | ';') || (last == ')' && !word.contains('(')));
        if is_plain(word) { word.to_owned() } else { code(bare) + &word[bare.len()..] }
    };
    harmless(text).split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// The fence is longer than any run of backticks inside.
fn code(text: &str) -> String {
    let text = harmless(text);
    match text.split(|each| each != '`').map(str::len).max().unwrap_or_default() {
        0 if text.is_empty() => String::new(),
        0 => format!("`{text}`"),
        longest => format!("{fence} {text} {fence}", fence = "`".repeat(longest + 1)),
    }
}

fn capitalised(label: &str) -> String {
    label.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest).unwrap_or_default()
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn markup_links_and_mentions_become_code() {
        assert_eq!(
            prose("ask @team, see <img src=x> [a](b) http://x #1 *b*\n# c"),
            r"ask `@team`, see `<img` `src=x>` `[a](b)` `http://x` `#1` `*b*\n#` c"
        );
    }

    #[test]
    fn nothing_leaves_a_code_span_or_a_cell() {
        assert_eq!(code("a `` b"), "``` a `` b ```");
        assert_eq!(in_cell(&code(r"a|b\|c")), r"`a\|b\¦c`");
    }

    #[test]
    fn a_long_page_is_cut_but_keeps_its_last_block() {
        let remark = |text: &str| Block::Remarks(vec![Remark::new("note", Tone::Plain, text)]);
        let mut blocks = vec![remark(&"x".repeat(1000)); 100];
        blocks.push(remark("the end"));
        let page = markdown(&blocks);
        assert!(page.len() < 65_536 && page.contains("too long") && page.ends_with("the end\n"));
    }
}
