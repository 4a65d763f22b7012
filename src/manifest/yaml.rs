//! Turns a stream of YAML into JSON text, one document or list item at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Number;
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, Tag};

use super::source::{
    Fault, MAX_ALIAS_BYTES_IN_FILE, MAX_ALIAS_BYTES_IN_OBJECT, MAX_DEPTH, MAX_OBJECT_BYTES, Piece, Sink, into_text,
    object_too_large, too_deep, too_many_aliases,
};

/// Each respelling parses its document again; this bounds the text that is parsed so in one stream.
const REPARSED_BYTES: usize = 16 << 20;
/// From this length, half of a List takes longer to parse than a thread to start.
const LONG_LIST_BYTES: usize = 32 << 10;

/// With `cut_items`, the entries of a document's `items` are pieces of their own.
pub fn split(input: impl BufRead, cut_items: bool, sink: Sink) -> Result<(), Fault> {
    let mut documents = Documents::new(input);
    let mut writer = Writer::new(cut_items);
    let mut reparsed = 0;
    while let Some((mut text, lines_before)) = documents.read()? {
        if let Some(pieces) =
            (cut_items && text.len() >= LONG_LIST_BYTES).then(|| in_halves(&text, lines_before)).flatten()
        {
            drop(text);
            pieces.into_iter().try_for_each(&mut *sink)?;
            continue;
        }
        let mut handed_on = 0;
        loop {
            let mut seen = 0;
            let stopped = write(&text, lines_before, &mut writer, &mut |piece| {
                seen += 1;
                if seen > handed_on { sink(piece) } else { Ok(()) }
            });
            let Some((line, respelling)) = stopped? else { break };
            reparsed += text.len();
            if reparsed > REPARSED_BYTES {
                return Err(Fault::syntax(line, "YAML", "a -, : or # here needs quotes or a space beside it"));
            }
            text.replace_range(respelling.range, &respelling.text);
            handed_on = seen.max(handed_on);
        }
    }
    Ok(())
}

/// The pieces of a List as kubectl lays it out, parsed on two threads. Nothing unless each half is sound by itself.
fn in_halves(text: &str, lines_before: usize) -> Option<Vec<Piece>> {
    let middle = text.len() / 2;
    let dash = middle + memchr::memmem::find(&text.as_bytes()[middle..], b"\n- ")? + 1;
    let dash_line = lines_before + memchr::memchr_iter(b'\n', &text.as_bytes()[..dash]).count() + 1;
    let pieces_of = |half: &str, lines_before| {
        let (mut writer, mut pieces) = (Writer::new(true), Vec::new());
        let stopped = write(half, lines_before, &mut writer, &mut |piece| {
            pieces.push(piece);
            Ok(())
        });
        // What anchors copy is limited for a whole file.
        (matches!(stopped, Ok(None)) && writer.copied_in_file == 0).then_some(pieces)
    };
    let (mut first, mut second) = std::thread::scope(|scope| {
        let second = || pieces_of(&["items:\n", &text[dash..]].concat(), dash_line.checked_sub(2)?);
        let second = std::thread::Builder::new().spawn_scoped(scope, second).ok()?;
        pieces_of(&text[..=dash], lines_before).zip(second.join().ok()?)
    })?;
    // The first half ends with the bare dash, which is an empty item if the cut is really between two items.
    let (head, empty, tail) = (first.pop()?, first.pop()?, second.pop()?);
    let json = [head.json.strip_suffix("null]}")?, tail.json.strip_prefix(r#"{"items":["#)?].concat();
    first.extend(second);
    first.push(Piece { json, needs_rewrite: true, ..head });
    (empty.line == dash_line).then_some(first)
}

/// Writes a document to its end, or up to a line that must be respelt first.
fn write(
    text: &str,
    lines_before: usize,
    writer: &mut Writer,
    sink: Sink,
) -> Result<Option<(usize, Respelling)>, Fault> {
    writer.start_document();
    let mut options = Options::default();
    options.set_emit_comments(false);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = match event {
            Ok(parsed) => parsed,
            Err(error) => {
                let line = lines_before + error.marker().line();
                let respelling = respell_error(text, &error).ok_or_else(|| scan_fault(&error, line))?;
                return Ok(Some((line, respelling)));
            }
        };
        let line = lines_before + span.start.line();
        if let Event::Scalar(plain, ScalarStyle::Plain, ..) = &event
            && let Some(respelling) = respell_plain_scalar(text, plain, span)
        {
            return Ok(Some((line, respelling)));
        }
        if event == Event::DocumentEnd {
            break;
        }
        writer.write(&event, line, sink)?;
    }
    Ok(None)
}

fn scan_fault(error: &ScanError, line: usize) -> Fault {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(line),
        // The parser's own message would quote it.
        ErrorKind::UnexpectedCharacter { .. } => {
            Fault::syntax(line, "YAML", "a character here is only allowed in quotes")
        }
        _ => Fault::syntax(line, "YAML", &error.info()),
    }
}

/// Cuts a stream at every line that starts with `---`, as kubectl does before it parses anything.
struct Documents<R> {
    input: R,
    lines_read: usize,
    ended: bool,
}

impl<R: BufRead> Documents<R> {
    pub fn new(input: R) -> Self {
        Self { input, lines_read: 0, ended: false }
    }

    /// The next document's text, and how many lines come before it.
    pub fn read(&mut self) -> Result<Option<(String, usize)>, Fault> {
        if self.ended {
            return Ok(None);
        }
        let lines_before = self.lines_read;
        let (mut text, mut checked) = (Vec::new(), 0);
        while self.append_line(&mut text)? {
            // A List may be long, but a stretch this long without the start of an object never ends well.
            if text.len() - checked > MAX_OBJECT_BYTES {
                if memchr::memmem::find(&text[checked..], b"metadata").is_none() {
                    return Err(object_too_large(lines_before + 1));
                }
                checked = text.len();
            }
        }
        if text.last().is_some_and(|last| *last != b'\n') {
            text.push(b'\n');
        }
        Ok(Some((into_text(text), lines_before)))
    }

    /// Whether the document had another line.
    fn append_line(&mut self, text: &mut Vec<u8>) -> Result<bool, Fault> {
        let start = text.len();
        self.lines_read += 1;
        let read = self.input.by_ref().take(MAX_OBJECT_BYTES as u64 + 1).read_until(b'\n', text);
        self.ended = read.map_err(|error| Fault::unreadable(self.lines_read, &error))? == 0;
        let line = &text[start..];
        if has_control_character(line) {
            let hint = "save the file as UTF-8, or as UTF-16 with a byte order mark";
            return Err(Fault::new(self.lines_read, "not valid YAML: control characters are not allowed", hint));
        }
        if line.len() > MAX_OBJECT_BYTES {
            return Err(object_too_large(self.lines_read));
        }
        if memchr::memchr_iter(b'\r', line).any(|at| line[at..].starts_with(b"\r---")) {
            let message = "lines end in a lone CR, so kubectl would skip every document but the first";
            return Err(Fault::new(self.lines_read, message, "save the file with LF or CRLF line ends"));
        }
        match line.strip_prefix(b"---").map(<[u8]>::trim_ascii) {
            None => return Ok(!self.ended),
            Some([] | [b'#', ..]) => text.truncate(start),
            Some(_) => {
                return Err(Fault::syntax(self.lines_read, "YAML", "only a comment may follow the separator ---"));
            }
        }
        Ok(false)
    }
}

/// It has no early exit, so that the compiler can test many bytes at once.
fn has_control_character(line: &[u8]) -> bool {
    line.iter().fold(false, |found, byte| found | (byte.is_ascii_control() & !matches!(byte, b'\t' | b'\n' | b'\r')))
}

/// A change to what kubectl reads and YAML 1.2 refuses or reads otherwise. It keeps the lines, and the meaning to kubectl.
struct Respelling {
    pub range: Range<usize>,
    pub text: String,
}

/// For `[cat, -]`, `"text"# comment` and `"it\'s"`.
fn respell_error(document: &str, error: &ScanError) -> Option<Respelling> {
    let at = error.marker().byte_offset()?;
    let (range, text) = match error.kind() {
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => (at..at + 1, "'-'"),
        ErrorKind::CommentNotSeparated => (at..at, " "),
        ErrorKind::UnknownQuotedScalarEscape => {
            let backslash = at + escaped_apostrophe(document.get(at..)?)?;
            (backslash..backslash + 1, "")
        }
        _ => return None,
    };
    document.get(range.clone()).map(|_| Respelling { range, text: text.to_owned() })
}

/// For `[echo, done:]`, where the colon is a part of the text.
fn respell_plain_scalar(document: &str, text: &str, span: Span) -> Option<Respelling> {
    let Range { start, end } = span.byte_range()?;
    let is_cut_short = matches!(document.as_bytes().get(end..)?, [b':', b',' | b']' | b'}', ..]);
    (is_cut_short && !text.is_empty() && document.get(start..end)? == text)
        .then(|| Respelling { range: start..end + 1, text: format!("'{}:'", text.replace('\'', "''")) })
}

/// The place of the first `\'` in the quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (at, b'\\') if bytes.next()?.1 == b'\'' => return Some(at),
            _ => {}
        }
    }
}

/// Writes the YAML parser's events as JSON text.
///
/// An alias copies the text of its anchor, and `<<` copies that text's entries to where it stands.
/// Of two equal keys the later wins when the JSON is parsed, which is kubectl's rule for both.
#[derive(Default)]
struct Writer {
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

    fn start_document(&mut self) {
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
            Self::Text(text) => serde_json::to_writer(json, text),
        }
        .ok()
    }
}

/// Go writes a whole float without a fraction, so `3.0` reaches the server as `3`.
pub fn json_number(number: f64) -> Option<Number> {
    number.to_string().parse::<i64>().ok().map(Number::from).or_else(|| Number::from_f64(number))
}

fn number(text: &str) -> Option<Scalar<'static>> {
    let is_numeric = |byte: u8| byte.is_ascii_hexdigit() || b"+-._xXoO".contains(&byte);
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) || !text.bytes().all(is_numeric)
    {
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
