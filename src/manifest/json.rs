//! Cuts a stream of JSON into documents and list items, and drops its indentation.
//!
//! Only brackets and quotes are followed here. Whoever parses a piece finds what else is wrong.

use std::io::BufRead;

use super::source::{Fault, MAX_DEPTH, MAX_OBJECT_BYTES, Piece, Sink, into_text, object_too_large, too_deep};

/// The depth inside a document's `items`.
const IN_ITEMS: usize = 2;

pub fn split(mut input: impl BufRead, sink: Sink) -> Result<(), Fault> {
    let mut splitter = Splitter { line: 1, document_line: 1, ..Splitter::default() };
    loop {
        let bytes = input.fill_buf().map_err(|error| Fault::unreadable(splitter.line, &error))?;
        if bytes.is_empty() {
            return splitter.finish(sink);
        }
        splitter.feed(bytes, sink)?;
        let count = bytes.len();
        input.consume(count);
    }
}

#[derive(Default)]
struct Splitter {
    /// The document so far, ending with the item being read.
    text: Vec<u8>,
    line: usize,
    document_line: usize,
    /// Where in `text`, and at which line, the item being read starts.
    item: Option<(usize, usize)>,
    /// The length of `text` after the last item was cut out.
    settled: usize,
    depth: usize,
    in_items: bool,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    fn feed(&mut self, mut bytes: &[u8], sink: Sink) -> Result<(), Fault> {
        while let Some(at) = self.next_mark(bytes) {
            let (mark, rest) = (bytes[at], &bytes[at + 1..]);
            self.text.extend_from_slice(&bytes[..=at]);
            bytes = rest;
            match mark {
                b'\n' => {
                    self.line += 1;
                    bytes = &rest[rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..];
                }
                b'{' | b'[' => self.open(mark)?,
                _ => self.close(sink)?,
            }
        }
        self.text.extend_from_slice(bytes);
        if self.text.len() - self.settled > MAX_OBJECT_BYTES {
            return Err(object_too_large(self.item.map_or(self.document_line, |(_, line)| line)));
        }
        Ok(())
    }

    /// The place of the next bracket or line break outside a string.
    fn next_mark(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            if self.in_string {
                at += self.rest_of_string(&bytes[at..])?;
            }
            at += bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\n' | b'{' | b'}' | b'[' | b']'))?;
            if bytes[at] != b'"' {
                return Some(at);
            }
            self.in_string = true;
            at += 1;
        }
    }

    /// The length up to and with the closing quote, if that is in `bytes`.
    fn rest_of_string(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            if self.escaped {
                bytes.get(at)?;
                self.escaped = false;
                at += 1;
            }
            at += memchr::memchr2(b'"', b'\\', &bytes[at..])? + 1;
            if bytes[at - 1] == b'"' {
                self.in_string = false;
                return Some(at);
            }
            self.escaped = true;
        }
    }

    fn open(&mut self, bracket: u8) -> Result<(), Fault> {
        let before = self.text.len() - 1;
        match self.depth {
            0 if self.text[..before].trim_ascii().is_empty() => {
                self.text.drain(..before);
                self.document_line = self.line;
            }
            1 => self.in_items = bracket == b'[' && ends_with_items_key(&self.text[..before]),
            IN_ITEMS if self.in_items => self.item = Some((before, self.line)),
            MAX_DEPTH => return Err(too_deep(self.line)),
            _ => {}
        }
        self.depth += 1;
        Ok(())
    }

    fn close(&mut self, sink: Sink) -> Result<(), Fault> {
        self.depth = self.depth.saturating_sub(1);
        match self.depth {
            0 => self.cut_document(sink),
            IN_ITEMS => self.cut_item(sink),
            _ => Ok(()),
        }
    }

    /// What was left open is handed on too, so that its parser names the first fault.
    fn finish(&mut self, sink: Sink) -> Result<(), Fault> {
        self.cut_item(sink)?;
        if self.text.trim_ascii().is_empty() { Ok(()) } else { self.cut_document(sink) }
    }

    fn cut_item(&mut self, sink: Sink) -> Result<(), Fault> {
        let Some((start, line)) = self.item.take() else { return Ok(()) };
        let json = into_text(self.text.split_off(start));
        self.text.extend_from_slice(b"null");
        self.text.resize(self.text.len() + self.line - line, b'\n');
        self.settled = self.text.len();
        sink(Piece { json, line, is_item: true, needs_rewrite: false })
    }

    fn cut_document(&mut self, sink: Sink) -> Result<(), Fault> {
        let json = into_text(std::mem::take(&mut self.text));
        let line = std::mem::replace(&mut self.document_line, self.line);
        self.settled = 0;
        sink(Piece { json, line, is_item: false, needs_rewrite: false })
    }
}

fn ends_with_items_key(text: &[u8]) -> bool {
    let key = text.trim_ascii_end().strip_suffix(b":").map(<[u8]>::trim_ascii_end);
    key.and_then(|key| key.strip_suffix(b"\"items\"")).is_some_and(|before| !before.ends_with(b"\\"))
}
