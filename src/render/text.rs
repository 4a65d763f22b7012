//! Small pieces of text: cleaning, cutting, wrapping and colour, and names and changed fields in few words.

use std::borrow::Cow;

use owo_colors::Style;
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::value::text;
use crate::model::{Action, FieldChange, FieldPath, ObjectRef, Segment, redact};

/// What a colour means. Words always say the same, so nothing is lost without colour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Busy,
    Caution,
    Bad,
}

impl Tone {
    pub fn of(action: Action) -> Self {
        match action {
            Action::Create => Self::Good,
            Action::Patch | Action::Resize | Action::Restart => Self::Busy,
            Action::Recreate => Self::Caution,
            Action::Delete => Self::Bad,
        }
    }

    pub fn paint(self, text: &str) -> String {
        let style = match self {
            _ if text.is_empty() => Style::new(),
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => Style::new().green(),
            Self::Busy => Style::new().cyan(),
            Self::Caution => Style::new().yellow(),
            Self::Bad => Style::new().red().bold(),
        };
        style.style(text).to_string()
    }
}

/// Whether a character could move the cursor, hide text or change its direction.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Spells out each unsafe character, as in `\n` or `\u{1b}`.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let spell = |each: char| if is_unsafe(each) { each.escape_default().to_string() } else { each.to_string() };
    text.chars().map(spell).collect()
}

/// The longest start of `text` that fits in `width` columns, and at least one character.
fn head(text: &str, width: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|&(position, character)| {
        used += character.width().unwrap_or_default().max(1);
        used > width && position > 0
    });
    overflow.map_or(text, |(position, _)| &text[..position])
}

pub fn cut(text: &str, width: usize) -> String {
    if head(text, width).len() == text.len() {
        return text.to_owned();
    }
    format!("{}…", head(text, width.saturating_sub(1)))
}

/// Breaks at a space, else before a dot or slash, else anywhere. Later lines start with `indent`.
pub fn wrap(text: &str, width: usize, indent: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut rest, mut margin) = (text, "");
    loop {
        let room = width.saturating_sub(margin.width());
        let fitting = head(rest, room);
        if fitting.len() == rest.len() {
            lines.push(format!("{margin}{rest}"));
            return lines;
        }
        let last_of = |marks: &[char]| head(rest, room + 1).rfind(marks).filter(|&at| !rest[..at].trim().is_empty());
        let (line, after) = rest.split_at(last_of(&[' ']).or_else(|| last_of(&['.', '/'])).unwrap_or(fitting.len()));
        lines.push(format!("{margin}{}", line.trim_end()));
        (rest, margin) = (after.trim_start(), indent);
    }
}

/// `1 pod`, `2 pods`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A bar that is full only when `part` is the whole, and empty only when it is nothing.
pub fn bar(part: usize, whole: usize, cells: usize) -> String {
    let filled = match part {
        0 => 0,
        _ if part >= whole => cells,
        _ => (part * cells / whole).max(1),
    };
    "█".repeat(filled) + &"░".repeat(cells.saturating_sub(filled))
}

/// `statefulset/web in prod`.
pub fn located(object: &ObjectRef) -> String {
    if object.namespace.is_empty() { object.to_string() } else { format!("{object} in {}", object.namespace) }
}

/// The most names and ranges in one list.
const LISTED: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Rising,
    Falling,
}

/// A name around one of its numbers. It sorts `db-9` before `db-10`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Split<'a> {
    before: &'a str,
    after: &'a str,
    number: Option<u64>,
}

/// Around the last number.
pub fn split_name(name: &str) -> Split<'_> {
    splits(name).last().unwrap_or(Split { before: name, after: "", number: None })
}

fn split_at_first(name: &str) -> Split<'_> {
    splits(name).next().unwrap_or(split_name(name))
}

fn splits(name: &str) -> impl Iterator<Item = Split<'_>> {
    name.match_indices('-').filter_map(|(dash, _)| {
        let (before, rest) = name.split_at(dash + 1);
        let (digits, after) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
        let number = digits.parse().ok().filter(|number: &u64| number.to_string() == digits)?;
        Some(Split { before, after, number: Some(number) })
    })
}

/// Many names in few words: `db-{0..2}`. Sorts them and joins neighbours into ranges, of which the first few are listed.
pub fn fold_names<'a>(names: impl IntoIterator<Item = &'a str>, order: Order) -> String {
    let by_last = ranges(names.into_iter().map(|name| (split_name(name), 1)).collect(), order);
    // The sets of a set of groups differ in an earlier number: `pd-{0..9}-decode-0`.
    let by_first = ranges(by_last.iter().map(|(text, count)| (split_at_first(text), *count)).collect(), order);
    let folded = if by_first.len() < by_last.len() { by_first } else { by_last };
    let listed: Vec<_> = folded.iter().take(LISTED).map(|(text, _)| text.as_str()).collect();
    match folded.iter().skip(LISTED).map(|(_, count)| count).sum::<usize>() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// Each entry, in and out, comes with the number of names that it stands for.
fn ranges(mut entries: Vec<(Split, usize)>, order: Order) -> Vec<(String, usize)> {
    entries.sort_unstable();
    entries.dedup();
    if order == Order::Falling {
        entries.reverse();
    }
    let runs = entries.chunk_by(|(one, _), (next, _)| {
        let are_neighbours = one.number.zip(next.number).is_some_and(|(one, next)| one.abs_diff(next) == 1);
        are_neighbours && (one.before, one.after) == (next.before, next.after)
    });
    let range = |run: &[(Split, usize)]| {
        let ((first, _), (last, _)) = run.first().zip(run.last())?;
        let numbers = match first.number.zip(last.number) {
            Some((first, last)) if first != last => format!("{{{first}..{last}}}"),
            Some((only, _)) => only.to_string(),
            None => String::new(),
        };
        Some((format!("{}{numbers}{}", first.before, first.after), run.iter().map(|(_, count)| count).sum()))
    };
    runs.filter_map(range).collect()
}

/// Leaves out the steps that every path to a pod has: `spec.template.spec.containers[db].image` is `db.image`.
pub fn short_path(path: &FieldPath) -> String {
    let steps: Vec<_> = path.segments().chunk_by(|_, next| matches!(next, Segment::Key(_))).collect();
    let shortened = steps.iter().enumerate().flat_map(|(index, &step)| {
        let Some(next) = steps.get(index + 1) else { return step.to_vec() };
        let is_wrapper = |name: &str| {
            name == "template" || (name.ends_with("Template") && name != "leaderTemplate") || name.ends_with("Pattern")
        };
        let leads_on = next[0].name() != "metadata" && index + 2 < steps.len();
        match step {
            [Segment::Field(name)] if matches!(&**name, "spec" | "metadata") || (is_wrapper(name) && leads_on) => {
                Vec::new()
            }
            [list, Segment::Key(name)] if list.name() == "containers" => vec![Segment::Field(name.clone())],
            _ => step.to_vec(),
        }
    });
    shortened.collect::<FieldPath>().to_string()
}

pub fn shown_path(change: &FieldChange, is_wide: bool) -> String {
    if is_wide { change.path.to_string() } else { short_path(&change.path) }
}

/// `old -> new`, without credentials.
pub fn transition(change: &FieldChange, is_wide: bool) -> String {
    let (from, to) = redact::sides(change);
    between(&from, &to, is_wide)
}

/// The same, for values that have lost their credentials already.
pub fn between(from: &Value, to: &Value, is_wide: bool) -> String {
    let (from, to) = (describe(from), describe(to));
    let longest = if is_wide { 190 } else { 60 };
    // A long start that both share would push the difference out of sight.
    let shared = from.chars().zip(to.chars()).take_while(|(old, new)| old == new).count();
    let is_long = from.chars().count().max(to.chars().count()) > longest;
    let skipped = if is_long && shared > longest / 2 { shared - longest / 4 } else { 0 };
    let shorten = |side: &str| {
        let rest: String = side.chars().skip(skipped).collect();
        cut(&if skipped > 0 { format!("…{rest}") } else { rest }, longest)
    };
    format!("{} -> {}", shorten(&from), shorten(&to))
}

fn describe(value: &Value) -> String {
    let is_variable = value.as_object().is_some_and(|fields| fields.len() == 2 && fields.contains_key("name"));
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        Value::Object(_) if is_variable && value["value"].is_string() => describe(&value["value"]),
        Value::Object(_) if is_variable && value["valueFrom"]["secretKeyRef"].is_object() => {
            let source = &value["valueFrom"]["secretKeyRef"];
            format!("key {} of secret/{}", text(&source["key"]), text(&source["name"]))
        }
        _ => flow(value),
    }
}

/// Like JSON, but with spaces to break at and without quotes around keys.
fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key != "name");
            let fields: Vec<_> = fields.iter().map(|(key, field)| format!("{key}: {}", flow(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_are_spelt_out() {
        assert_eq!(harmless("a\u{1b}[2J\r\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
    }

    #[test]
    fn cutting_counts_columns() {
        assert_eq!(cut("数据库集群", 7), "数据库…");
        assert_eq!(cut("exact", 5), "exact");
    }

    #[test]
    fn wrapping_prefers_spaces_and_loses_nothing() {
        assert_eq!(wrap("one two three", 7, "  "), ["one two", "  three"]);
        assert_eq!(wrap("spec.template", 10, ""), ["spec", ".template"]);
        assert_eq!(wrap("abcdefghij", 4, " "), ["abcd", " efg", " hij"]);
        assert_eq!(wrap("数据", 1, "  "), ["数", "  据"]);
    }

    #[test]
    fn a_bar_shows_one_missing_and_one_present() {
        assert_eq!(bar(4999, 5000, 4), "███░");
        assert_eq!(bar(1, 5000, 4), "█░░░");
        assert_eq!(bar(0, 0, 2), "░░");
    }

    #[test]
    fn neighbours_become_ranges_in_numeric_order() {
        let names = ["db-10", "db-9", "db-8", "db-0", "db-x", "db-01"];
        assert_eq!(fold_names(names, Order::Rising), "db-0, db-{8..10}, db-01, db-x");
        assert_eq!(fold_names(["db-0", "db-1", "db-2"], Order::Falling), "db-{2..0}");
    }

    #[test]
    fn a_number_in_the_middle_is_folded_too() {
        let names = ["pd-0-decode-0", "pd-0-decode-1", "pd-1-decode-0", "pd-1-decode-1", "pd-0-router", "pd-1-router"];
        assert_eq!(fold_names(names, Order::Rising), "pd-{0..1}-decode-{0..1}, pd-{0..1}-router");
    }

    #[test]
    fn the_rest_is_counted_in_names() {
        let names = ["a", "b", "c", "d", "e", "f-0", "f-1", "f-2"];
        assert_eq!(fold_names(names, Order::Rising), "a, b, c, d, e and 3 more");
    }

    use serde_json::json;

    #[test]
    fn paths_keep_what_tells_them_apart() {
        for (path, short) in [
            ("spec.template.spec.containers[db].env[MODE]", "db.env[MODE]"),
            ("spec.template.spec.containers[side]", "containers[side]"),
            ("spec.template.spec.initContainers[db].image", "initContainers[db].image"),
            ("spec.template.metadata.labels[a.spec.io/b]", "template.labels[a.spec.io/b]"),
            ("spec.replicas", "replicas"),
        ] {
            assert_eq!(short_path(&path.into()), short);
        }
    }

    #[test]
    fn a_difference_at_the_end_of_long_values_is_visible() {
        let image = |tag| json!(format!("{}:{tag}", "registry/".repeat(30)));
        let shown = transition(&FieldChange::new("image".into(), image(1), image(2), None), false);
        assert_eq!(shown, "…stry/registry/:1 -> …stry/registry/:2");
    }
}
