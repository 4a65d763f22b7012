//! A List as `kubectl get -o yaml` prints it. Nearly every line is a key and a word, which are read here, since the
//! YAML parser would take most of a plan's time for them. It gets every other entry.

use serde_saphyr::granit_parser::{Event, ScalarStyle, StructureStyle};

use super::Writer;
use crate::manifest::source::{Fault, Piece};

const START: &str = "apiVersion: v1\nitems:\n";
/// kubectl puts a longer key on a line of its own.
const LONGEST_KEY: usize = 128;

/// Nothing for any other layout, or for a fault, which the parser then names.
pub fn pieces(text: &str, lines_before: usize) -> Option<Vec<Piece>> {
    if !text.starts_with(START) || memchr::memchr(b'\r', text.as_bytes()).is_some() {
        return None;
    }
    let (writer, pieces, open) = (Writer::new(true), Vec::new(), Vec::new());
    let mut reader = Reader { rest: text, line: lines_before, writer, pieces, open, awaits_block: true };
    while !reader.rest.is_empty() {
        reader.read_entry()?;
    }
    if reader.awaits_block {
        return None;
    }
    reader.close_while(|_| true)?;
    Some(reader.pieces)
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
    writer: Writer,
    pieces: Vec<Piece>,
    /// The outermost first.
    open: Vec<Block>,
    /// Whether the next entry must be the first of a map or list.
    awaits_block: bool,
}

/// In this order one can stand inside another: a list needs no more indentation than its key.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Block {
    indent: usize,
    is_list: bool,
}

impl<'a> Reader<'a> {
    fn read_entry(&mut self) -> Option<()> {
        let line = self.next_line();
        let mut block = Block::of(line);
        let mut entry = &line[block.indent..];
        self.enter(block)?;
        if block.is_list && key_and_value(&entry[2..]).is_some() {
            (block, entry) = (Block { indent: block.indent + 2, is_list: false }, &entry[2..]);
            self.awaits_block = true;
            self.enter(block)?;
        }
        let parts = if block.is_list {
            Some((None, &entry[2..]))
        } else {
            key_and_value(entry).map(|(key, value)| (Some(key), value))
        };
        match parts {
            Some((Some(key), "")) => {
                self.awaits_block = true;
                self.write(&plain(key))
            }
            Some((key, value)) if !self.continues(block) && is_simple(value) => {
                key.map_or(Some(()), |key| self.write(&plain(key)))?;
                self.write_simple(value)
            }
            _ => self.parse_entry(block, entry),
        }
    }

    fn enter(&mut self, block: Block) -> Option<()> {
        if !std::mem::take(&mut self.awaits_block) {
            self.close_while(|open| open > block)?;
            return (self.open.last() == Some(&block)).then_some(());
        }
        if self.open.last() >= Some(&block) {
            return None;
        }
        self.open.push(block);
        self.write(&start(block.is_list))
    }

    fn close_while(&mut self, has_ended: impl Fn(Block) -> bool) -> Option<()> {
        while let Some(block) = self.open.pop_if(|block| has_ended(*block)) {
            self.write(&end(block.is_list))?;
        }
        Some(())
    }

    fn write_simple(&mut self, value: &str) -> Option<()> {
        match value.as_bytes()[0] {
            b'{' | b'[' => self.write(&start(value == "[]")).and_then(|()| self.write(&end(value == "[]"))),
            b'"' | b'\'' => {
                self.write(&Event::Scalar(value[1..value.len() - 1].into(), ScalarStyle::SingleQuoted, 0, None))
            }
            _ => self.write(&plain(value)),
        }
    }

    /// The parser takes it for a whole map or list, whose start and end are left out.
    fn parse_entry(&mut self, block: Block, entry: &str) -> Option<()> {
        if block.indent == 0 || !entry.starts_with(|first: char| first.is_ascii_graphic() && first != '#') {
            return None;
        }
        let (lines_before, mut text) = (self.line - 1, format!("{}{entry}\n", " ".repeat(block.indent)));
        while self.continues(block) {
            text.extend([self.next_line(), "\n"]);
        }
        let (last_line, mut depth, mut fits) = (self.line, 0, true);
        let stopped = super::parse(&text, lines_before, &mut |event, line| {
            let (anchor, change) = match event {
                Event::MappingStart(_, anchor, _) | Event::SequenceStart(_, anchor, _) => (*anchor, 1),
                Event::MappingEnd | Event::SequenceEnd => (0, -1),
                Event::Scalar(_, _, anchor, _) | Event::Alias(anchor) => (*anchor, 0),
                _ => return Ok(()),
            };
            // The parser numbers anchors anew for each entry.
            fits &= anchor == 0 && (depth > 0 || *event == start(block.is_list));
            let is_inside = depth > 0 && depth + change > 0;
            (depth, self.line) = (depth + change, line);
            if fits && is_inside { self.try_write(event) } else { Ok(()) }
        });
        self.line = last_line;
        (fits && matches!(stopped, Ok(None))).then_some(())
    }

    /// Whether the next line belongs to the entry that was last read.
    fn continues(&self, block: Block) -> bool {
        let next = Block::of(self.rest);
        let start = &self.rest[next.indent..];
        !self.rest.is_empty() && (next > block || start.starts_with('\n') || (next == block && start.starts_with(':')))
    }

    fn next_line(&mut self) -> &'a str {
        let end = memchr::memchr(b'\n', self.rest.as_bytes()).unwrap_or(self.rest.len());
        let line = &self.rest[..end];
        (self.rest, self.line) = (self.rest.get(end + 1..).unwrap_or_default(), self.line + 1);
        line
    }

    fn write(&mut self, event: &Event) -> Option<()> {
        self.try_write(event).ok()
    }

    fn try_write(&mut self, event: &Event) -> Result<(), Fault> {
        self.writer.write(event, self.line, &mut |piece| {
            self.pieces.push(piece);
            Ok(())
        })
    }
}

impl Block {
    /// That of the first line.
    fn of(text: &str) -> Self {
        let indent = text.bytes().take_while(|byte| *byte == b' ').count();
        Self { indent, is_list: text[indent..].starts_with("- ") }
    }
}

/// The value is empty where a map or list follows.
fn key_and_value(entry: &str) -> Option<(&str, &str)> {
    let space = entry.bytes().position(|byte| byte == b' ').unwrap_or(entry.len());
    let key = entry[..space].strip_suffix(':').filter(|key| key.len() <= LONGEST_KEY && is_word(key))?;
    Some((key, entry.get(space + 1..).unwrap_or_default()))
}

/// Whether it is empty, or a scalar that means its own text.
fn is_simple(value: &str) -> bool {
    match value.as_bytes() {
        b"{}" | b"[]" => true,
        [first @ (b'"' | b'\''), text @ .., last] if first == last => {
            text.iter().all(|byte| matches!(byte, b' '..=b'~') && byte != first && *byte != b'\\')
        }
        _ => is_word(value),
    }
}

/// A plain scalar without a space, so that no comment or key can start in it.
fn is_word(text: &str) -> bool {
    let starts_well = match text.as_bytes() {
        [b'-', _, ..] | [b'/', ..] | b"." => true,
        other => other.first().is_some_and(u8::is_ascii_alphanumeric),
    };
    starts_well && !text.ends_with(':') && text.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic())
}

fn plain(text: &str) -> Event<'_> {
    Event::Scalar(text.into(), ScalarStyle::Plain, 0, None)
}

fn start(is_list: bool) -> Event<'static> {
    let make = if is_list { Event::SequenceStart } else { Event::MappingStart };
    make(StructureStyle::Block, 0, None)
}

fn end(is_list: bool) -> Event<'static> {
    if is_list { Event::SequenceEnd } else { Event::MappingEnd }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_kubectl_prints_is_read_here() {
        let long = "k".repeat(LONGEST_KEY + 1);
        let text = format!(
            "{START}- a: |\n    x\n\n  b: two\n    lines\n  c:\n  - - 'it''s'\n  - --flag\n  - \"é\\t\"\n  \
            ? {long}\n  : .: {{}}\n  \"on\":\n  - []\n  k:{{\"a\":1}}: '1'\nkind: List\n"
        );
        let item = format!(
            r#"{{"a":"x\n","b":"two lines","c":[["it's"],"--flag","é\t"],"{long}":{{".":{{}}}},"on":[[]],"k:{{\"a\":1}}":"1"}}"#
        );
        let read: Vec<_> = pieces(&text, 10).unwrap().into_iter().map(|piece| (piece.line, piece.json)).collect();
        assert_eq!(read, [(13, item), (11, r#"{"apiVersion":"v1","items":[null],"kind":"List"}"#.to_owned())]);
    }
}
