//! Tables, live display, log lines, JSON and Markdown.
//!
//! A view turns model values into a page of blocks, which is written for a terminal or as Markdown.
//! Text from objects is made harmless there, and cleared of credentials, so views pass it on as it is.

mod canvas;
mod changes;
mod document;
mod explain;
mod grid;
mod history;
mod instances;
mod listing;
mod markdown;
mod names;
mod page;
mod plan;
mod screen;
mod status;
mod text;

use std::io::{self, Write};

pub use document::{json, yaml};
pub use explain::{explanations, kinds};
pub use history::histories;
pub use listing::{ListFormat, ListWatcher, Listing};
pub use plan::{Stage, plans};
pub use screen::Screen;
pub use status::Reporter;

use crate::model::{Notice, Problem, redact};
use page::{Block, Remark};
use text::Tone;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Markdown,
}

/// Makes and writes only the one that the format asks for.
fn page_or_document<D: serde::Serialize>(
    out: &mut dyn Write,
    format: Format,
    screen: Screen,
    page: impl FnOnce() -> Vec<Block>,
    document: impl FnOnce() -> D,
) -> io::Result<()> {
    match format {
        Format::Json => json(out, &document()),
        Format::Yaml => yaml(out, &document()),
        Format::Table | Format::Wide | Format::Markdown => page::write(out, page(), format, screen),
    }
}

/// For standard error, whose width it fits.
pub fn problem(out: &mut dyn Write, problem: &Problem) -> io::Result<()> {
    let error = Remark::new("error", Tone::Bad, &problem.message).with_hint(problem.hint.as_deref());
    error.write(out, screen::width_of_stderr())
}

/// For standard error, whose width it fits.
pub fn warning(out: &mut dyn Write, notice: &Notice) -> io::Result<()> {
    Remark::warning(notice).write(out, screen::width_of_stderr())
}

/// A plain sentence for standard error, whose width it fits.
pub fn note(out: &mut dyn Write, text: &str) -> io::Result<()> {
    text::wrap(&text::harmless(&redact::text(text)), screen::width_of_stderr(), "  ")
        .iter()
        .try_for_each(|line| writeln!(out, "{line}"))
}
