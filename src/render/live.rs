//! The display that a terminal shows while a rollout runs.

use std::io;

use anstream::{AutoStream, ColorChoice};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use unicode_width::UnicodeWidthStr;

use super::page::{self, Block, Remark};
use super::status::{counts, finished, headline, instance_table, remarks, set_title, state_word};
use super::text::{Tone, counted, cut, harmless};
use super::time::clock;
use super::{Format, Screen, size_of_stdout};
use crate::model::{SetView, State, Status};

/// Progress bars above a block of text. It draws on standard output itself, and is wiped when dropped.
///
/// No bar may tick by itself: its thread would deadlock with a caller that holds the lock of standard output.
pub struct Canvas {
    display: MultiProgress,
    /// The terminal's echo of Ctrl-C moves the cursor down, so the top line is left behind: it is kept blank.
    _margin: ProgressBar,
    text: ProgressBar,
}

impl Canvas {
    pub fn new() -> Self {
        let display = MultiProgress::with_draw_target(ProgressDrawTarget::stdout_with_hz(10));
        let margin = display.add(ProgressBar::no_length().with_style(style(" ")));
        let text = display.add(ProgressBar::no_length().with_style(style("{msg}")));
        margin.tick();
        Self { display, _margin: margin, text }
    }

    /// The columns and rows to draw in. They are asked anew, since a window may be resized.
    pub fn size(screen: Screen) -> (usize, usize) {
        let (columns, rows) = size_of_stdout().unwrap_or((80, 24));
        (columns.min(screen.width), rows.saturating_sub(2).max(1))
    }

    fn add_bar(&self) -> ProgressBar {
        self.display.insert_before(&self.text, ProgressBar::no_length().with_style(style("")))
    }

    fn remove_bar(&self, bar: &ProgressBar) {
        self.display.remove(bar);
    }

    /// Lines that scroll off the top could not be wiped, so those that do not fit are left out.
    pub fn show(&self, mut lines: Vec<String>, screen: Screen) {
        let (_, rows) = Self::size(screen);
        if lines.len() > rows {
            let hidden = lines.split_off(rows - 1).len();
            lines.push(Tone::Faint.paint(&format!("… {}", counted(hidden, "more line"))));
        }
        self.text.set_message(with_allowed_colour(&lines.join("\n")));
        self.text.force_draw();
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        // There is nowhere left to report a terminal that has gone.
        let _ = self.display.clear();
        self.display.set_draw_target(ProgressDrawTarget::hidden());
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// What is drawn here does not pass through the stream that strips colour.
fn with_allowed_colour(text: &str) -> String {
    match AutoStream::choice(&io::stdout()) {
        ColorChoice::Never => anstream::adapter::strip_str(text).to_string(),
        _ => text.to_owned(),
    }
}

pub struct Live {
    /// Dropped first, so that no bar is drawn again as it goes.
    canvas: Canvas,
    heading: ProgressBar,
    bars: Vec<ProgressBar>,
}

impl Live {
    pub fn new() -> Self {
        let canvas = Canvas::new();
        let heading = canvas.add_bar().with_style(style("{msg}"));
        Self { canvas, heading, bars: Vec::new() }
    }

    pub fn show(&mut self, statuses: &[Status], screen: Screen) {
        let (width, rows) = Canvas::size(screen);
        // The rollout that ends last, or whose end is not known.
        let open = statuses.iter().filter(|status| status.state == State::Progressing);
        let timing = open.filter_map(|it| it.timing.as_ref()).max_by_key(|it| it.remaining.unwrap_or(u64::MAX));
        let clock = cut(&timing.map(clock).unwrap_or_default(), width);
        let heading = cut(&harmless(&heading(statuses)), width);
        let gap = if heading.width() + clock.width() + 2 <= width { "  " } else { "\n" };
        self.heading.set_message(with_allowed_colour(&format!("{}{gap}{clock}", Tone::Strong.paint(&heading))));
        self.show_bars(statuses, width, rows / 3);
        let mut lines = vec![" ".to_owned()];
        lines.extend(details(statuses, width, rows.saturating_sub(self.bars.len() + 3)));
        self.canvas.show(lines, screen);
    }

    fn show_bars(&mut self, statuses: &[Status], width: usize, most: usize) {
        let mut sets: Vec<_> = statuses.iter().flat_map(|status| titled_sets(status, statuses.len() > 1)).collect();
        if sets.len() > most {
            sets.sort_by_cached_key(|(_, set)| matches!(finished(set), (finished, all) if finished == all));
            sets.truncate(most);
        }
        self.bars.split_off(sets.len().min(self.bars.len())).iter().for_each(|bar| self.canvas.remove_bar(bar));
        while self.bars.len() < sets.len() {
            self.bars.push(self.canvas.add_bar());
        }
        let title_width = sets.iter().map(|(title, _)| title.width()).max().unwrap_or_default().min(width / 3);
        let counts_width = sets.iter().map(|(_, set)| counts(set).len()).max().unwrap_or_default();
        let cells = width.saturating_sub(title_width + counts_width + 4).clamp(4, 20);
        let template = format!("{{prefix:{title_width}}}  {{bar:{cells}.cyan}}  {{wide_msg}}");
        for (bar, (title, set)) in self.bars.iter().zip(sets) {
            let (finished, all) = finished(set);
            bar.set_style(style(&template).progress_chars("█░"));
            bar.update(|state| {
                state.set_len(all as u64);
                state.set_pos(finished as u64);
            });
            bar.set_prefix(cut(&title, title_width));
            bar.set_message(counts(set));
        }
    }
}

fn heading(statuses: &[Status]) -> String {
    let done = statuses.iter().filter(|status| status.state == State::Done).count();
    match statuses {
        [only] => headline(only),
        _ => format!("{done} of {} targets are done", statuses.len()),
    }
}

fn titled_sets(status: &Status, names_target: bool) -> impl Iterator<Item = (String, &SetView)> {
    status.sets.iter().map(move |set| {
        let title = if names_target { &set.set.name } else { set_title(set, status) };
        (harmless(title).into_owned(), set)
    })
}

/// The unfinished targets share `room` lines. The reason is kept when the table must give way.
fn details(statuses: &[Status], width: usize, room: usize) -> Vec<String> {
    let unfinished: Vec<_> = statuses.iter().filter(|status| status.state != State::Done).collect();
    let share = (room / unfinished.len().max(1)).max(5);
    let pages = unfinished.iter().map(|status| {
        let (word, tone) = state_word(status.state);
        let reason = status.reason.iter().map(|reason| Remark::new(word, tone, &reason.message));
        let remarks = reason.chain(remarks(status, false)).map(|remark| remark.with_hint(None)).collect();
        let mut below = page::lines(vec![Block::Remarks(remarks)], Format::Table, width);
        below.truncate(share / 2);
        let height = share.saturating_sub(below.len() + 1);
        let table = instance_table(status, Some(height.saturating_sub(1)));
        let mut lines = page::lines(vec![Block::Table(table)], Format::Table, width);
        lines.truncate(height);
        lines.extend([String::new()].into_iter().chain(below));
        lines
    });
    let mut lines = pages.collect::<Vec<_>>().join(&String::new());
    lines.truncate(room);
    lines
}
