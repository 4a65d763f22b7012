//! Writes the events of YAML as JSON text, with the meaning that kubectl gives them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Number;
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, ScalarStyle, Tag};

use crate::manifest::source::{
    Fault, MAX_ALIAS_BYTES_IN_FILE, MAX_ALIAS_BYTES_IN_OBJECT, MAX_DEPTH, MAX_OBJECT_BYTES, Piece, Sink, into_text,
    object_too_large, too_deep, too_many_aliases,
};

/// An alias copies the text of its anchor, and `<<` copies that text's entries to where it stands.
/// Of two equal keys the later wins when the JSON is parsed, which is kubectl's rule for both.
#[derive(Default)]
pub struct Writer {
    cut_items: bool,
    json: Vec<u8>,
    line: usize,
    /// The maps and lists that have not ended, the outermost first.
    open: Vec<Collection>,
    anchors: HashMap<usize, Vec<u8>>,
    copied_in_object: usize,
    copied_in_file: usize,
    needs_rewrite: bool,
}

/// Where a value starts in the JSON and in the source, and its anchor or 0.
#[derive(Clone, Copy)]
struct Start {
    offset: usize,
    line: usize,
    anchor: usize,
}

struct Collection {
    start: Start,
    next: Next,
    /// Where the latest key is in the JSON, with its quotes.
    key: Range<usize>,
}

/// What a collection takes next.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Item,
    Key,
    Value,
    /// The value of `<<`.
    Merge,
}

impl Writer {
    pub fn new(cut_items: bool) -> Self {
        Self { cut_items, ..Self::default() }
    }

    pub fn start_document(&mut self) {
        *self = Self { copied_in_file: self.copied_in_file, ..Self::new(self.cut_items) };
    }

    pub fn write(&mut self, event: &Event, line: usize, sink: Sink) -> Result<(), Fault> {
        self.line = line;
        if self.json.len() > MAX_OBJECT_BYTES {
            return Err(object_too_large(line));
        }
        match event {
            Event::Scalar(text, style, anchor, tag) => self.scalar(text, *style, *anchor, tag.as_deref(), sink),
            Event::Alias(anchor) => self.alias(*anchor, sink),
            Event::MappingStart(_, anchor, _) => self.begin(b'{', Next::Key, *anchor),
            Event::SequenceStart(_, anchor, _) => self.begin(b'[', Next::Item, *anchor),
            Event::MappingEnd => self.end(b'}', sink),
            Event::SequenceEnd => self.end(b']', sink),
            _ => Ok(()),
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
        sink: Sink,
    ) -> Result<(), Fault> {
        let type_name = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
        let scalar = match &type_name {
            Some(name) => Scalar::tagged(text, name).ok_or_else(|| self.invalid("a value does not fit its tag"))?,
            None if style == ScalarStyle::Plain => Scalar::plain(text),
            None => Scalar::Text(text.into()),
        };
        if self.next() != Some(Next::Key) {
            let start = self.start_value(anchor);
            scalar.write(&mut self.json).ok_or_else(|| self.invalid("JSON has no infinity and no NaN"))?;
            return self.end_value(start, sink);
        }
        if anchor != 0 {
            let mut json = Vec::new();
            scalar.write(&mut json);
            self.anchors.insert(anchor, json);
        }
        if text == "<<" && type_name.map_or(style == ScalarStyle::Plain, |name| name == "merge") {
            self.expect(Next::Merge);
            return Ok(());
        }
        self.key(scalar)
    }

    fn key(&mut self, scalar: Scalar) -> Result<(), Fault> {
        let key = scalar.into_key().ok_or_else(|| self.invalid("a key is null"))?;
        self.separate();
        let start = self.json.len();
        Scalar::Text(key).write(&mut self.json);
        if let Some(map) = self.open.last_mut() {
            // Keys in rising order, as in any dump, cannot repeat.
            let earlier = std::mem::replace(&mut map.key, start..self.json.len());
            self.needs_rewrite |= self.json.get(earlier) >= self.json.get(start..);
            map.next = Next::Value;
        }
        self.json.push(b':');
        Ok(())
    }

    fn alias(&mut self, anchor: usize, sink: Sink) -> Result<(), Fault> {
        let json = self.anchors.get(&anchor).cloned().ok_or_else(|| self.invalid("an anchor contains itself"))?;
        self.count_copy(json.len())?;
        self.needs_rewrite = true;
        if self.next() != Some(Next::Key) {
            let start = self.start_value(0);
            self.json.extend(json);
            return self.end_value(start, sink);
        }
        match serde_json::from_slice::<String>(&json) {
            Ok(text) => self.key(Scalar::Text(text.into())),
            Err(_) if matches!(json.first(), Some(b'{' | b'[')) => Err(self.invalid("a key is a map or a list")),
            Err(_) => self.key(Scalar::plain(&into_text(json))),
        }
    }

    fn begin(&mut self, bracket: u8, next: Next, anchor: usize) -> Result<(), Fault> {
        if self.next() == Some(Next::Key) {
            let hint = "if this is a template, such as a Helm chart, render it first";
            return Err(Fault::new(self.line, "a key is a map or a list", hint));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(self.line));
        }
        let start = self.start_value(anchor);
        self.json.push(bracket);
        self.open.push(Collection { start, next, key: 0..0 });
        Ok(())
    }

    fn end(&mut self, bracket: u8, sink: Sink) -> Result<(), Fault> {
        self.json.push(bracket);
        self.open.pop().map_or(Ok(()), |ended| self.end_value(ended.start, sink))
    }

    fn start_value(&mut self, anchor: usize) -> Start {
        if self.next() == Some(Next::Item) {
            self.separate();
        }
        Start { offset: self.json.len(), line: self.line, anchor }
    }

    fn end_value(&mut self, start: Start, sink: Sink) -> Result<(), Fault> {
        if start.anchor != 0 {
            self.count_copy(self.json.len() - start.offset)?;
            self.anchors.insert(start.anchor, self.json[start.offset..].to_vec());
        }
        match self.next() {
            None => return sink(self.cut(start, false)),
            Some(Next::Item) if self.is_in_items() => {
                sink(self.cut(start, true))?;
                self.json.extend_from_slice(b"null");
            }
            Some(Next::Item) => {}
            Some(Next::Merge) => self.merge(start)?,
            Some(Next::Key | Next::Value) => self.expect(Next::Key),
        }
        Ok(())
    }

    /// Puts the entries of the map, or maps, at `start` in its place. The first of several maps wins.
    fn merge(&mut self, start: Start) -> Result<(), Fault> {
        let source = into_text(self.json.split_off(start.offset));
        self.count_copy(source.len())?;
        let listed: Option<Vec<&RawValue>> = serde_json::from_str(&source).ok();
        let maps = listed.map_or_else(|| vec![source.as_str()], |maps| maps.into_iter().map(RawValue::get).collect());
        for map in maps.into_iter().rev() {
            let entries = map.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            let entries = entries.ok_or_else(|| self.invalid("<< takes a map or a list of maps"))?;
            if !entries.is_empty() {
                self.separate();
                self.json.extend_from_slice(entries.as_bytes());
            }
        }
        self.needs_rewrite = true;
        self.expect(Next::Key);
        Ok(())
    }

    fn cut(&mut self, start: Start, is_item: bool) -> Piece {
        self.copied_in_object = 0;
        let needs_rewrite = std::mem::take(&mut self.needs_rewrite);
        Piece { json: into_text(self.json.split_off(start.offset)), line: start.line, is_item, needs_rewrite }
    }

    fn is_in_items(&self) -> bool {
        let [document, _] = self.open.as_slice() else { return false };
        self.cut_items && document.next == Next::Value && self.json.get(document.key.clone()) == Some(b"\"items\"")
    }

    fn count_copy(&mut self, bytes: usize) -> Result<(), Fault> {
        self.copied_in_object += bytes;
        self.copied_in_file += bytes;
        if self.copied_in_object > MAX_ALIAS_BYTES_IN_OBJECT || self.copied_in_file > MAX_ALIAS_BYTES_IN_FILE {
            return Err(too_many_aliases(self.line));
        }
        Ok(())
    }

    fn separate(&mut self) {
        if !matches!(self.json.last(), Some(b'{' | b'[')) {
            self.json.push(b',');
        }
    }

    fn next(&self) -> Option<Next> {
        self.open.last().map(|collection| collection.next)
    }

    fn expect(&mut self, next: Next) {
        if let Some(collection) = self.open.last_mut() {
            collection.next = next;
        }
    }

    fn invalid(&self, cause: &str) -> Fault {
        Fault::new(self.line, cause, "correct it, or put it in quotes if it is text")
    }
}

/// What a YAML scalar means to kubectl, which reads YAML 1.1 with Go's numbers.
#[derive(Debug, PartialEq)]
enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    /// A scalar without quotes or a tag.
    pub fn plain(text: &'a str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or(Self::Text(text.into())),
        }
    }

    /// A scalar with the tag `!!name`. Nothing if its text is not of that type.
    fn tagged(text: &'a str, name: &str) -> Option<Self> {
        match (name, Self::plain(text)) {
            ("null", found @ Self::Null)
            | ("bool", found @ Self::Bool(_))
            | ("int", found @ Self::Integer(_))
            | ("float", found @ (Self::Integer(_) | Self::Float(_))) => Some(found),
            ("null" | "bool" | "int" | "float", _) => None,
            ("binary", _) => Some(Self::Text(into_text(STANDARD.decode(text.replace('\n', "")).ok()?).into())),
            _ => Some(Self::Text(text.into())),
        }
    }

    /// As the key of a JSON map. A null cannot be one.
    fn into_key(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Null => None,
            Self::Bool(flag) => Some(flag.to_string().into()),
            Self::Integer(number) => Some(number.to_string().into()),
            Self::Float(number) => Some(float_key(number as f32).into()),
            Self::Text(text) => Some(text),
        }
    }

    /// Appends it as JSON, which has no infinity and no NaN.
    pub fn write(&self, json: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Null => serde_json::to_writer(json, &()),
            Self::Bool(flag) => serde_json::to_writer(json, flag),
            Self::Integer(number) => serde_json::to_writer(json, number),
            Self::Float(number) => serde_json::to_writer(json, &json_number(*number)?),
            Self::Text(text) if needs_escape(text) => serde_json::to_writer(json, text),
            Self::Text(text) => {
                json.push(b'"');
                json.extend_from_slice(text.as_bytes());
                json.push(b'"');
                Ok(())
            }
        }
        .ok()
    }
}

/// It has no early exit, so that the compiler can test many bytes at once.
fn needs_escape(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

/// Go writes a whole float without a fraction, so `3.0` reaches the server as `3`.
pub fn json_number(number: f64) -> Option<Number> {
    number.to_string().parse::<i64>().ok().map(Number::from).or_else(|| Number::from_f64(number))
}

fn number(text: &str) -> Option<Scalar<'static>> {
    let is_numeric = |byte: u8| byte.is_ascii_hexdigit() || b"+-._xXoO".contains(&byte);
    if !text.starts_with(|first: char| matches!(first, '0'..='9' | '+' | '-' | '.')) || !text.bytes().all(is_numeric) {
        return None;
    }
    let between_digits = |(at, _)| {
        text[..at].ends_with(|c: char| c.is_ascii_digit()) && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    if text.starts_with('.') && !text.match_indices('_').all(between_digits) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let size = i128::from_str_radix(digits, radix).ok()?;
    match i64::try_from(if text.starts_with('-') { -size } else { size }) {
        Ok(number) => Some(Scalar::Integer(number)),
        Err(_) => u64::try_from(size).ok().filter(|_| text == unsigned).map(|number| Scalar::Float(number as f64)),
    }
}

/// Go's shortest `%g`.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
