//! Tables, live display, log lines, JSON and Markdown.
//!
//! A view turns model values into a page of blocks, which is written for a terminal or as Markdown.
//! Text from objects is made harmless there, and cleared of credentials, so views pass it on as it is.

mod changes;
mod grid;
mod listing;
mod live;
mod lookup;
mod page;
mod plan;
mod report;
mod status;
mod text;
mod time;
mod waves;

use std::collections::BTreeMap;
use std::env;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use serde_json::Value;

use crate::model::{Notice, Problem, redact};
use page::{Block, Remark};
use text::{Tone, is_unsafe};

pub use listing::{ListFormat, ListWatcher, Listing};
pub use lookup::{explanations, histories, kinds};
pub use report::{Stage, report};
pub use status::{Reporter, result};
pub use time::timed;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Markdown,
}

/// Writes the one that the format asks for.
fn page_or_document(
    out: &mut dyn Write,
    format: Format,
    screen: Screen,
    page: impl FnOnce() -> Vec<Block>,
    document: impl Serialize,
) -> io::Result<()> {
    match format {
        Format::Json => json(out, &document),
        Format::Yaml => out.write_all(yaml_text(&document)?.as_bytes()),
        Format::Table | Format::Wide | Format::Markdown => page::write(out, page(), format, screen),
    }
}

/// For standard error, whose width it fits.
pub fn problem(out: &mut dyn Write, problem: &Problem) -> io::Result<()> {
    let error = Remark::new("error", Tone::Bad, &problem.message).with_hint(problem.hint.as_deref());
    error.write(out, width_of_stderr())
}

/// For standard error, whose width it fits.
pub fn warning(out: &mut dyn Write, notice: &Notice) -> io::Result<()> {
    Remark::warning(notice).write(out, width_of_stderr())
}

/// A plain sentence for standard error, whose width it fits.
pub fn note(out: &mut dyn Write, text: &str) -> io::Result<()> {
    let lines = text::wrap(&text::harmless(&redact::text(text)), width_of_stderr(), "  ");
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Screen {
    /// In columns.
    pub width: usize,
    /// Whether lines can be drawn again in place.
    pub is_terminal: bool,
}

impl Screen {
    /// The width of a pipe or file, where a broken line would get in the way of `grep`.
    pub const UNLIMITED: usize = usize::MAX;
    const NARROWEST: usize = 20;

    /// `COLUMNS` outranks the terminal's own size.
    pub fn of_stdout() -> Self {
        let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
        let width = asked.or(size_of_stdout().map(|(columns, _)| columns)).unwrap_or(Self::UNLIMITED);
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { width: width.max(Self::NARROWEST), is_terminal: io::stdout().is_terminal() && !is_dumb }
    }
}

/// The terminal's columns and rows at this moment.
fn size_of_stdout() -> Option<(usize, usize)> {
    terminal_size::terminal_size_of(io::stdout()).map(|(columns, rows)| (columns.0.into(), rows.0.into()))
}

fn width_of_stderr() -> usize {
    let size = terminal_size::terminal_size_of(io::stderr());
    size.map_or(Screen::UNLIMITED, |(columns, _)| usize::from(columns.0).max(Screen::NARROWEST))
}

/// The `version` of every document. Within one, fields are added and never changed.
const VERSION: u32 = 1;

fn versioned<'a, T: Serialize>(key: &'a str, items: &'a [T]) -> impl Serialize {
    #[derive(Serialize)]
    struct Versioned<M> {
        version: u32,
        #[serde(flatten)]
        body: M,
    }
    Versioned { version: VERSION, body: BTreeMap::from([(key, items)]) }
}

fn json(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", escape_unsafe(serde_json::to_string_pretty(document)?))
}

fn json_line(document: &impl Serialize) -> io::Result<String> {
    Ok(escape_unsafe(serde_json::to_string(document)?))
}

/// JSON lets a string hold C1 controls and direction marks as they are; a terminal would obey them.
fn escape_unsafe(json: String) -> String {
    let is_raw = |character| character != '\n' && is_unsafe(character);
    // Of ASCII, serde leaves only DEL unescaped.
    if (json.is_ascii() && !json.contains('\x7f')) || !json.contains(is_raw) {
        return json;
    }
    json.chars().map(|each| if is_raw(each) { format!("\\u{:04x}", u32::from(each)) } else { each.into() }).collect()
}

/// Block YAML with sorted keys, as kubectl prints it.
///
/// Anything but a simple word is quoted as in JSON, so YAML 1.1 and 1.2 read the same value, and
/// unsafe characters are escaped, which YAML libraries leave as they are.
fn yaml_text(document: &impl Serialize) -> io::Result<String> {
    let mut text = String::new();
    push_block(&mut text, &serde_json::to_value(document)?, 0);
    Ok(text)
}

/// Continues the current line, and indents those after it.
fn push_block(text: &mut String, value: &Value, indent: usize) {
    let margin = |index| " ".repeat(if index == 0 { 0 } else { indent });
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, field)) in fields.iter().enumerate() {
                text.push_str(&format!("{}{}:", margin(index), scalar(&key.as_str().into())));
                let inner = if field.is_array() { indent } else { indent + 2 };
                text.push_str(&if is_block(field) { format!("\n{:inner$}", "") } else { " ".to_owned() });
                push_block(text, field, inner);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                text.push_str(&format!("{}- ", margin(index)));
                push_block(text, item, indent + 2);
            }
        }
        _ => text.push_str(&(scalar(value) + "\n")),
    }
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) if is_simple_word(text) => text.clone(),
        _ => escape_unsafe(value.to_string()),
    }
}

fn is_simple_word(text: &str) -> bool {
    const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with(':')
        && text.chars().all(|each| each.is_ascii_alphanumeric() || "-_./:@".contains(each))
        && !RESERVED.iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_formats_read_back_the_same_and_hold_nothing_unsafe() {
        let texts = ["yes", "N", "0644", "1e3", "~", "", "a: b", "a:", "- x", "<<", "a\nb", "\u{9b}2J\u{202e}\u{7f}"];
        let document = json!({"on": texts, "nested": [[1, [2]], {"a": {"b": []}, "c": {}}, null], "image": "db:v1"});
        let mut as_json = Vec::new();
        json(&mut as_json, &document).unwrap();
        let (as_json, as_yaml) = (String::from_utf8(as_json).unwrap(), yaml_text(&document).unwrap());
        assert_eq!(serde_json::from_str::<Value>(&as_json).unwrap(), document);
        assert_eq!(serde_saphyr::from_str::<Value>(&as_yaml).unwrap(), document);
        assert!(!(as_json + &as_yaml).replace('\n', "").contains(is_unsafe));
    }
}
