//! Estimates, the clock of a wait, and the closing timeline.

use jiff::Timestamp;

use super::grid::{Cell, Column, Grid};
use super::page::Remark;
use super::text::Tone;
use crate::model::{Impact, Observed, Timing, span};

/// No more exact than an estimate can be.
pub fn about(seconds: u64) -> String {
    let unit = match seconds {
        0..60 => 1,
        60..600 => 10,
        _ => 60,
    };
    span(seconds.saturating_add(unit / 2) / unit * unit)
}

pub fn estimate(impact: &Impact) -> Option<Remark> {
    let seconds = impact.seconds?;
    let longest = impact.seconds_with_grace.filter(|longest| longest - seconds > (seconds / 3).max(5));
    let longest = longest.map(|it| format!("; {} if pods use up their grace period", about(it))).unwrap_or_default();
    Some(Remark::new("estimated time", Tone::Strong, format!("about {}{longest}", about(seconds))))
}

/// `1m5s elapsed, about 2m left`
pub fn clock(timing: &Timing) -> String {
    let left = timing.remaining.map(|seconds| format!(", about {} left", about(seconds))).unwrap_or_default();
    format!("{} elapsed{left}", span(timing.elapsed()))
}

/// A line about a wait. Its stamp is in UTC, as the cluster's own times are.
pub fn timed(text: &str, timing: &Timing, is_stamped: bool) -> String {
    let stamp = if is_stamped { timing.now.strftime("%H:%M:%SZ ").to_string() } else { String::new() };
    format!("{stamp}{text} ({})", clock(timing))
}

const MOST_STEPS: usize = 12;

/// A row for each step. Of many, the unfinished and the slowest are shown, with the first and the last.
pub fn timeline(timing: &Timing, is_wide: bool, width: usize) -> Grid {
    let offset = |time: Timestamp| time.duration_since(timing.began).as_secs_f64().max(0.0);
    let end = |step: &Observed| offset(step.finished.unwrap_or(timing.now));
    let took = |step: &Observed| end(step) - offset(step.started);
    let mut shown: Vec<_> = timing.steps.iter().enumerate().collect();
    if !is_wide && shown.len() > MOST_STEPS {
        let is_kept = |at: usize, step: &Observed| at == 0 || at + 1 == timing.steps.len() || step.finished.is_none();
        shown.sort_by_key(|(at, step)| (!is_kept(*at, step), -took(step) as i64));
        shown.truncate(MOST_STEPS - 1);
        shown.sort_by_key(|(at, _)| *at);
    }
    let cells = (width / 3).min(30);
    let scale = cells as f64 / timing.steps.iter().map(end).fold(1.0, f64::max);
    let row = |(_, step): &(usize, &Observed)| {
        let from = ((offset(step.started) * scale).round() as usize).min(cells - 1);
        let to = ((end(step) * scale).round() as usize).clamp(from + 1, cells);
        let lasted = span(took(step).round() as u64);
        vec![
            (&step.instance).into(),
            Cell::new(step.action.name(), Tone::of(step.action)),
            format!("+{}", span(offset(step.started).round() as u64)).into(),
            if step.finished.is_some() { lasted.into() } else { Cell::new("unfinished", Tone::Caution) },
            Cell::new("░".repeat(from) + &"█".repeat(to - from) + &"░".repeat(cells - to), Tone::Faint),
        ]
    };
    let hidden = timing.steps.len() - shown.len();
    let rows = shown.iter().map(row).chain((hidden > 0).then(|| vec![Cell::more(hidden)]));
    let columns = [
        Column::new("INSTANCE").wrapping(),
        Column::new("STEP"),
        Column::new("BEGAN").numeric(),
        Column::new("TOOK").numeric(),
        Column::new("TIMELINE").optional(),
    ];
    Grid::new(columns, rows)
}
