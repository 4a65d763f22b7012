//! The files that a command line names, the limits on them, and what a reader yields: pieces of JSON text, or a fault.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::model::{Problem, Result};

const MIB: usize = 1 << 20;

// How much input is too much. `docs/input.md` lists the same numbers.
pub const MAX_MANIFEST_BYTES: usize = 64 * MIB;
pub const MAX_SNAPSHOT_BYTES: usize = 1024 * MIB;
/// The API server takes 3 MiB; the rest is room for indentation and comments.
pub const MAX_OBJECT_BYTES: usize = 16 * MIB;
/// Below the 128 levels that `serde_json` reads.
pub const MAX_DEPTH: usize = 100;
pub const MAX_ALIAS_BYTES_IN_OBJECT: usize = 4 * MIB;
pub const MAX_ALIAS_BYTES_IN_FILE: usize = 32 * MIB;

fn in_mebibytes(bytes: usize) -> String {
    format!("{} MiB", bytes / MIB)
}

pub fn object_too_large(line: usize) -> Fault {
    let message = format!("an object is larger than the limit of {}", in_mebibytes(MAX_OBJECT_BYTES));
    Fault::new(line, message, "check that this is a file of Kubernetes objects")
}

pub fn too_deep(line: usize) -> Fault {
    let message = format!("maps and lists are nested deeper than the limit of {MAX_DEPTH} levels");
    Fault::new(line, message, "check that this is a file of Kubernetes objects")
}

pub fn too_many_aliases(line: usize) -> Fault {
    let (object, file) = (in_mebibytes(MAX_ALIAS_BYTES_IN_OBJECT), in_mebibytes(MAX_ALIAS_BYTES_IN_FILE));
    let message = format!("aliases expand past the limit of {object} in an object or {file} in a file");
    Fault::new(line, message, "use fewer aliases, above all inside anchors")
}

#[derive(Debug, PartialEq)]
pub enum Source {
    StandardInput,
    File(PathBuf),
}

/// The sources that `paths` stand for, with each folder's files in the order of their names.
pub fn expand(paths: &[PathBuf], recursive: bool) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        let text = path.to_string_lossy();
        if text == "-" {
            if sources.contains(&Source::StandardInput) {
                return Err(Problem::usage("standard input is named twice").with_hint("give - only once"));
            }
            sources.push(Source::StandardInput);
        } else if text.starts_with("http://") || text.starts_with("https://") {
            return Err(Problem::error(format!("{text} is a URL, and only files are read"))
                .with_hint("download it first, or pipe it in and give - as the file"));
        } else if path.is_dir() {
            let before = sources.len();
            add_folder(path, recursive, &mut sources)?;
            if sources.len() == before {
                let hint = if recursive { "name another folder" } else { "add -R to read the folders inside it" };
                return Err(Problem::error(format!("{text} holds no .yaml, .yml or .json file")).with_hint(hint));
            }
        } else {
            sources.push(Source::File(path.clone()));
        }
    }
    Ok(sources)
}

/// Links to folders are not followed, so a loop of links ends.
fn add_folder(folder: &Path, recursive: bool, sources: &mut Vec<Source>) -> Result<()> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = listed.map_err(|error| unreadable(folder.display(), &error))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if recursive {
                add_folder(&path, recursive, sources)?;
            }
        } else if [".yaml", ".yml", ".json"].iter().any(|ending| path.to_string_lossy().ends_with(ending)) {
            sources.push(Source::File(path));
        }
    }
    Ok(())
}

impl Source {
    /// Its text as UTF-8 without a byte order mark, and its size in bytes or 0. Reading fails after `limit` bytes.
    pub fn open(&self, limit: usize) -> Result<(impl Read + Send + use<>, usize)> {
        let (bytes, size): (Box<dyn Read + Send>, _) = match self {
            Self::StandardInput => (Box::new(io::stdin()), 0),
            Self::File(path) => {
                let file = File::open(path).map_err(|error| unreadable(self, &error))?;
                let size = file.metadata().map_or(0, |metadata| metadata.len());
                (Box::new(file), size)
            }
        };
        if size > limit as u64 {
            return Err(Problem::error(format!("{self}: {}", too_large(limit)))
                .with_hint("split it, or leave out the objects of other workloads"));
        }
        let limited = Limited { bytes, limit, read: 0 };
        Ok((DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(limited), size as usize))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::StandardInput => out.write_str("standard input"),
            Self::File(path) => path.display().fmt(out),
        }
    }
}

/// Fails at the limit, where `Read::take` would pass off a part as the whole.
struct Limited<R> {
    bytes: R,
    limit: usize,
    read: usize,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.read += count;
        if self.read > self.limit { Err(io::Error::other(too_large(self.limit))) } else { Ok(count) }
    }
}

fn too_large(limit: usize) -> String {
    format!("the file is larger than the limit of {}", in_mebibytes(limit))
}

fn unreadable(name: impl fmt::Display, error: &io::Error) -> Problem {
    Problem::error(format!("cannot read {name}: {error}")).with_hint("check the path and its permissions")
}

/// A document, or an item of one, as JSON text that is not yet checked.
#[derive(Debug)]
pub struct Piece {
    pub json: String,
    /// Where it starts. The text has either the line breaks of its source or none.
    pub line: usize,
    /// Whether it was cut out of the `items` of the next document, where it left a null.
    pub is_item: bool,
    /// Whether it must be parsed and written anew, to drop repeated keys and to check its depth.
    pub needs_rewrite: bool,
}

/// Takes each piece as it is read. An error stops the reader.
pub type Sink<'a> = &'a mut dyn FnMut(Piece) -> Result<(), Fault>;

/// A problem at a line of a source. It never quotes a value, which could be a Secret's.
#[derive(Debug)]
pub struct Fault {
    line: usize,
    message: String,
    hint: &'static str,
    pub is_syntax: bool,
}

impl Fault {
    pub fn new(line: usize, message: impl Into<String>, hint: &'static str) -> Self {
        Self { line, message: message.into(), hint, is_syntax: false }
    }

    pub fn syntax(line: usize, format: &str, cause: &str) -> Self {
        let fault = Self::new(line, format!("not valid {format}: {cause}"), "correct the text at or before that line");
        Self { is_syntax: true, ..fault }
    }

    pub fn unreadable(line: usize, error: &io::Error) -> Self {
        Self::new(line, error.to_string(), "check the file, or the command that writes it")
    }

    pub fn in_source(self, source: impl std::fmt::Display) -> Problem {
        Problem::error(format!("{source}:{}: {}", self.line, self.message)).with_hint(self.hint)
    }
}

/// Like kubectl, puts U+FFFD for what is not UTF-8.
pub fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
