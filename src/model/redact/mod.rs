//! Keeps credentials out of all that is printed or stored.
//!
//! A value is one by the name beside it or by its own shape, and in doubt it counts as one.

mod names;
mod spans;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::model::{FieldChange, FieldPath, Segment};

pub const HIDDEN: &str = "(hidden)";
pub const CHANGED: &str = "(hidden, changed)";
/// A shorter credential would also match ordinary words.
const SHORTEST_KNOWN: usize = 4;

/// Like the flag that it comes from, this holds for the whole process.
static ARE_SHOWN: AtomicBool = AtomicBool::new(false);

/// Turns off all hiding in output. Stored records never hold a credential.
pub fn show_secrets() {
    ARE_SHOWN.store(true, Ordering::Relaxed);
}

pub fn are_shown() -> bool {
    ARE_SHOWN.load(Ordering::Relaxed)
}

/// A message or a log, fit to print.
pub fn text(text: &str) -> Cow<'_, str> {
    let found = if are_shown() { Vec::new() } else { spans::find(text) };
    if found.is_empty() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(splice(text, &found, &mut |_| HIDDEN.to_owned()))
}

pub fn serialize_text<S: Serializer>(field: &str, out: S) -> Result<S::Ok, S::Error> {
    text(field).serialize(out)
}

/// The same for what a pod has said, which may repeat a credential of its spec with no name beside it.
pub fn said_by(pod: &Value, said: &str) -> String {
    let known = secrets(&pod["spec"]).into_iter().filter(|secret| secret.len() >= SHORTEST_KNOWN && !are_shown());
    // In this order a credential goes before any that it starts with.
    text(&known.rev().fold(said.to_owned(), |said, secret| said.replace(&secret, HIDDEN))).into_owned()
}

/// Both sides of a change, fit to print.
pub fn sides(change: &FieldChange) -> (Value, Value) {
    let (mut from, mut to) = (Value::clone(&change.from), Value::clone(&change.to));
    if are_shown() {
        return (from, to);
    }
    let mut old = HashSet::new();
    replace_at(&change.path, &mut from, &mut |_, secret| {
        old.insert(secret.to_owned());
        HIDDEN.to_owned()
    });
    replace_at(&change.path, &mut to, &mut |_, secret| {
        if old.is_empty() || old.contains(secret) { HIDDEN } else { CHANGED }.to_owned()
    });
    (from, to)
}

/// The credentials in an object, or in a part of one.
pub fn secrets(value: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    replace(&mut value.clone(), &mut |_, secret| {
        found.insert(secret.to_owned());
        String::new()
    });
    found
}

/// Gets the place of a credential and the credential, and returns the text that stands in for it.
pub type Replacer<'a> = &'a mut dyn FnMut(&str, &str) -> String;

/// Replaces every credential. A place is the same in two versions of an object while the names around it are.
pub fn replace(value: &mut Value, with: Replacer) {
    walk(value, "", Beside::default(), with);
}

/// The same for the value at a path, whose last steps may be all that names it.
fn replace_at(path: &FieldPath, value: &mut Value, with: Replacer) {
    let beside = match path.segments() {
        // Where a name is repeated the path holds an index, which tells nothing.
        [.., Segment::Key(name), Segment::Field(field)] if &**field == "value" => {
            Beside::name(if name.parse::<usize>().is_ok() { "secret" } else { name })
        }
        // The name of a list's item, such as a container's, says nothing of its fields.
        [.., Segment::Key(_)] if value.is_object() => Beside::default(),
        [.., Segment::Key(name)] => Beside::name(name),
        all => {
            let parent = all.iter().rev().skip(1).find(|segment| matches!(segment, Segment::Field(_)));
            Beside::key(parent.map_or("", Segment::name), path.last())
        }
    };
    walk(value, "", beside, with);
}

/// What stands beside a value.
#[derive(Clone, Copy, Default)]
struct Beside<'a> {
    /// The key of the value, or of the list that it is in.
    key: &'a str,
    /// The word that may mark it as a credential.
    name: &'a str,
}

impl<'a> Beside<'a> {
    fn name(name: &'a str) -> Self {
        Self { key: name, name }
    }

    fn key(parent: &str, key: &'a str) -> Self {
        Self { key, name: if names::is_reference(parent, key) { "" } else { key } }
    }
}

fn walk(value: &mut Value, place: &str, beside: Beside, with: Replacer) {
    match value {
        Value::Object(fields) => {
            let own = ["name", "key"].iter().find_map(|key| fields.get(*key)?.as_str()).map(str::to_owned);
            for (key, field) in fields {
                let inner = match key.as_str() {
                    "value" | "data" => Beside::name(own.as_deref().unwrap_or(beside.name)),
                    "key" if beside.key.is_empty() => Beside::default(),
                    key => Beside::key(beside.key, key),
                };
                walk(field, &format!("{place}.{key}"), inner, with);
            }
        }
        Value::Array(items) if items.iter().all(Value::is_string) && !names::marks(beside.name, "x") => {
            walk_words(items, place, beside.key == "args", with);
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let label = item["name"].as_str().map_or_else(|| index.to_string(), str::to_owned);
                walk(item, &format!("{place}[{label}]"), beside, with);
            }
        }
        Value::String(text) if names::marks(beside.name, text) => *text = with(place, text),
        Value::String(text) => {
            if let Some(safe) = walk_json(text, place, with) {
                *text = safe;
            }
            let safe = splice(text, &spans::find(text), &mut labelled(text, place, with));
            *text = safe;
        }
        Value::Number(number) if names::marks(beside.name, &number.to_string()) => {
            *value = json!(with(place, &number.to_string()));
        }
        _ => {}
    }
}

/// An annotation may hold a whole template. The text keeps its layout, so that it can be restored as it was.
fn walk_json(text: &str, place: &str, with: Replacer) -> Option<String> {
    let mut parsed: Value = text.starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())??;
    let mut safe = text.to_owned();
    walk(&mut parsed, place, Beside::name("json"), &mut |place, secret| {
        let spelt = json!(secret).to_string();
        if safe.contains(&spelt) {
            safe = safe.replace(&spelt, &format!("\"{}\"", with(place, &spelt[1..spelt.len() - 1])));
        }
        String::new()
    });
    Some(safe)
}

/// A flag and its value may be two words of a command.
fn walk_words(words: &mut [Value], place: &str, lacks_program: bool, with: Replacer) {
    let start = if lacks_program { spans::ANY_PROGRAM } else { "" };
    let line = words.iter().fold(start.to_owned(), |line, word| line + " " + super::value::text(word));
    let found = spans::find(&line);
    let (mut label, mut begins) = (labelled(&line, place, with), start.len() + 1);
    for word in words {
        let ends = begins + super::value::text(word).len();
        let first = found.partition_point(|span| span.end <= begins);
        let within = found[first..].iter().take_while(|span| span.start < ends);
        // A value that is a word of its own may have spaces in it.
        let own = |span: &Range<usize>| match span.start <= begins || is_flag(&line[begins..span.start]) {
            true => span.start.saturating_sub(begins)..ends - begins,
            false => span.start - begins..span.end.min(ends) - begins,
        };
        // A word may be a script or a file of its own, with lines that mean nothing in the command's.
        let own = spans::merged(within.map(own).chain(spans::find(&line[begins..ends])).collect());
        *word = json!(splice(&line[begins..ends], &own, &mut |span| label(span.start + begins..span.end + begins)));
        begins = ends + 1;
    }
}

/// Such as `--password=`.
fn is_flag(text: &str) -> bool {
    text.starts_with('-') && text.find(['=', ' ']) == Some(text.len() - 1)
}

/// Tells the credentials of one text apart by the word before each.
fn labelled<'a>(text: &'a str, place: &'a str, with: Replacer<'a>) -> impl FnMut(Range<usize>) -> String + 'a {
    let (mut seen, mut last_end) = (Vec::new(), 0);
    move |span| {
        let before = &text[last_end.min(span.start)..span.start];
        let word =
            before.rsplit(|each: char| !each.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
        let earlier = seen.iter().filter(|known| **known == word).count();
        seen.push(word);
        last_end = span.end;
        with(&format!("{place} {word} {earlier}"), &text[span])
    }
}

fn splice(text: &str, spans: &[Range<usize>], with: &mut dyn FnMut(Range<usize>) -> String) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for span in spans {
        spliced += &text[copied..span.start];
        spliced += &with(span.clone());
        copied = span.end;
    }
    spliced + &text[copied..]
}
