//! Turns a stream of YAML into JSON text, one document or list item at a time.

mod dump;
mod writer;

use std::io::{BufRead, Read};
use std::ops::Range;

use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span};

use super::source::{Fault, MAX_OBJECT_BYTES, Sink, into_text, object_too_large, too_deep};
use writer::Writer;

pub use writer::json_number;

/// Each respelling parses its document again; this bounds the text that is parsed so in one stream.
const REPARSED_BYTES: usize = 16 << 20;
const LOOK_AHEAD_BYTES: usize = 4 << 10;

/// With `cut_items`, the entries of a document's `items` are pieces of their own.
pub fn split(input: impl BufRead, cut_items: bool, sink: Sink) -> Result<(), Fault> {
    let mut documents = Documents::new(input);
    let mut writer = Writer::new(cut_items);
    let mut reparsed = 0;
    while let Some((mut text, lines_before)) = documents.read()? {
        if let Some(pieces) = cut_items.then(|| dump::pieces(&text, lines_before)).flatten() {
            drop(text);
            pieces.into_iter().try_for_each(&mut *sink)?;
            continue;
        }
        let mut handed_on = 0;
        loop {
            let mut seen = 0;
            let mut once = |piece| {
                seen += 1;
                if seen > handed_on { sink(piece) } else { Ok(()) }
            };
            writer.start_document();
            let stopped = parse(&text, lines_before, &mut |event, line| writer.write(event, line, &mut once));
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

/// Hands on the events of a document with their lines, to its end, or up to a line that must be respelt first.
fn parse(
    text: &str,
    lines_before: usize,
    take: &mut dyn FnMut(&Event, usize) -> Result<(), Fault>,
) -> Result<Option<(usize, Respelling)>, Fault> {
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
        take(&event, line)?;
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
        // The first document of a dump is all of it.
        let expected = if lines_before == 0 { self.input.fill_buf().map_or(0, <[u8]>::len) } else { 0 };
        let (mut text, mut checked) = (Vec::with_capacity(expected), 0);
        while self.append_lines(&mut text)? {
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

    /// Takes at once the next whole lines, as far as none needs a closer look.
    fn append_ordinary_lines(&mut self, text: &mut Vec<u8>) -> std::io::Result<()> {
        let buffer = self.input.fill_buf()?;
        let ahead = &buffer[..buffer.len().min(LOOK_AHEAD_BYTES)];
        let ahead = &ahead[..memchr::memchr(b'\r', ahead).unwrap_or(ahead.len())];
        let end = memchr::memmem::find(ahead, b"\n---").or_else(|| memchr::memrchr(b'\n', ahead));
        let lines = &ahead[..end.map_or(0, |end| end + 1)];
        if !lines.starts_with(b"---") && !has_control_character(lines) {
            self.lines_read += memchr::memchr_iter(b'\n', lines).count();
            text.extend_from_slice(lines);
            let length = lines.len();
            self.input.consume(length);
        }
        Ok(())
    }

    /// Whether the document had another line.
    fn append_lines(&mut self, text: &mut Vec<u8>) -> Result<bool, Fault> {
        self.append_ordinary_lines(text).map_err(|error| Fault::unreadable(self.lines_read + 1, &error))?;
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
