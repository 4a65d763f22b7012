//! What a command asks for, the edits of one target in the making, and all its writes.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Notice, Object, ObjectRef, Reason, Request, Result, diff, stored};

/// A change to one target. With no requests it asks what is still pending.
#[derive(Debug, Clone, Default)]
pub struct Intent {
    pub target: ObjectRef,
    /// The role or component, from `--role` or `--component`.
    pub part: Option<String>,
    /// Applied in order, into one write per object.
    pub requests: Vec<Request>,
    /// Write to the named object even where an owner would undo it.
    pub direct: bool,
    /// Refuse unless this is the count now.
    pub current_replicas: Option<usize>,
    /// The writes to objects that the target uses, which go before its own.
    pub beside: Vec<Write>,
    /// The names of the operations that the command brings for it, new or not.
    pub operations: Vec<String>,
    /// The other tool that will apply its manifest.
    pub applier: Option<Applier>,
    /// Why the effect of the command on it is not known.
    pub unknown: Option<Notice>,
}

impl Intent {
    pub fn manifest(&self) -> Option<&Object> {
        match self.requests.first()? {
            Request::Apply(manifest) => Some(manifest),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// Client-side apply, as kubectl and Argo CD do by default
    Kubectl,
    /// Server-side apply
    ServerSide,
    /// Helm 3, or Helm 4 on a release that it applies on the server
    Helm,
}

#[derive(Debug, Clone)]
pub struct Applier {
    pub tool: Tool,
    /// Its name in `managedFields`.
    pub manager: String,
    /// The manifest of the earlier release.
    pub last: Option<Object>,
    /// Whether this command makes the write in that tool's name.
    pub is_own: bool,
}

/// The server-side apply that follows a write, so that `manager` has the fields of the manifest.
#[derive(Debug, Clone)]
pub struct Ownership {
    pub manager: String,
    pub manifest: Object,
}

/// What `--controller` and `--assume` say.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// By system, as typed but without a leading `v`: `0.8.0-alpha.5`.
    pub versions: BTreeMap<String, String>,
    pub gates: BTreeMap<String, bool>,
}

impl Overrides {
    /// The system's version as major, minor and, if given, patch.
    pub fn version(&self, system: &str) -> Option<(u32, u32, Option<u32>)> {
        Self::parse_version(self.versions.get(system)?)
    }

    /// Reads `1.0`, `v1.0.2` or `v1.1.0-beta.9`.
    pub fn parse_version(text: &str) -> Option<(u32, u32, Option<u32>)> {
        let release = text.trim_start_matches('v').split(['-', '+']).next()?;
        let mut numbers = release.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??, numbers.next().flatten()))
    }

    /// Such as `kubernetes@1.34`, or the name alone where the version is not known.
    pub fn controller(&self, system: &str) -> String {
        self.version(system).map_or(system.to_owned(), |(major, minor, _)| format!("{system}@{major}.{minor}"))
    }

    pub fn gate(&self, name: &str) -> Option<bool> {
        self.gates.get(name).copied()
    }
}

/// One request. A patch or delete holds the object that was planned on, which guards it.
#[derive(Debug, Clone)]
pub enum Write {
    Create(Object),
    /// Sends the difference between the two.
    Patch {
        live: Object,
        desired: Object,
    },
    Delete {
        live: Object,
        propagation: Propagation,
    },
}

/// What becomes of a deleted object's dependents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Write {
    pub fn delete(live: &Object) -> Self {
        Self::Delete { live: live.clone(), propagation: Propagation::Background }
    }

    /// As RBAC names it.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
        }
    }

    /// The object that is written: as it was read, or as it will be created.
    pub fn object(&self) -> &Object {
        match self {
            Self::Create(object) | Self::Patch { live: object, .. } | Self::Delete { live: object, .. } => object,
        }
    }

    /// Whether it changes nothing but this tool's own records.
    pub fn is_bookkeeping(&self) -> bool {
        let Self::Patch { live, desired } = self else { return false };

        diff::changes("", live.value(), desired.value()).iter().all(|change| stored::is_record(&change.path))
    }

    pub fn target(&self) -> ObjectRef {
        self.object().reference()
    }
}

impl Serialize for Write {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct("Write", 2)?;
        fields.serialize_field("verb", self.verb())?;
        fields.serialize_field("object", &self.target())?;
        fields.end()
    }
}

/// What a command of several steps does next. It follows from the snapshot alone, so a rerun resumes.
#[derive(Debug, Clone)]
pub enum Next {
    /// At least one. They do not depend on each other, and are made with no look in between.
    Write(Vec<Write>),
    /// Look again when something has changed.
    Wait(Notice),
    Done,
}

impl Next {
    /// How many of so many members are written at once. Each look costs as much as there are members, so the number of
    /// looks must not grow with them.
    pub fn batch_size(members: usize) -> usize {
        members.div_ceil(100).max(1)
    }
}

impl From<Write> for Next {
    fn from(write: Write) -> Self {
        Self::Write(vec![write])
    }
}

/// Every write of a command, of any kind. An object that several targets touch has one.
#[derive(Debug, Clone, Default)]
pub struct ChangeSet(HashMap<String, Write>);

impl ChangeSet {
    pub fn insert(&mut self, write: Write) {
        self.0.insert(Self::key(write.object()), write);
    }

    pub fn get(&self, object: &Object) -> Option<&Write> {
        self.0.get(&Self::key(object))
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.0.values()
    }

    /// The object as the writes leave it.
    fn desired<'a>(&'a self, live: &'a Object) -> &'a Object {
        match self.get(live) {
            Some(Write::Create(desired) | Write::Patch { desired, .. }) => desired,
            _ => live,
        }
    }

    fn key(object: &Object) -> String {
        format!("{}/{}/{object}", object.group(), object.namespace())
    }
}

/// Edits in the making. However many touch an object, they become one write.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    earlier: Rc<ChangeSet>,
    entries: Vec<Entry>,
    pub warnings: Vec<Notice>,
    /// The names of the running operations that do what was asked, and are followed in place of a write.
    pub operations: Vec<String>,
}

#[derive(Debug, Clone)]
struct Entry {
    name: ObjectRef,
    live: Option<Object>,
    desired: Value,
}

impl Draft {
    /// Edits that start from what the command's other targets have written.
    pub fn after(earlier: Rc<ChangeSet>) -> Self {
        Self { earlier, ..Self::default() }
    }

    /// The object as it will be written. Objects are written in the order of their first edit.
    pub fn edit(&mut self, live: &Object) -> &mut Value {
        let name = live.reference();
        let position = self.entries.iter().position(|entry| entry.name.same_name(&name)).unwrap_or_else(|| {
            self.entries.push(Entry { name, live: Some(live.clone()), desired: self.earlier.desired(live).to_value() });
            self.entries.len() - 1
        });
        &mut self.entries[position].desired
    }

    /// The same, for an object that must be written before the others.
    pub fn edit_first(&mut self, live: &Object) -> &mut Value {
        self.edit(live);
        let name = live.reference();
        self.entries.sort_by_key(|entry| !entry.name.same_name(&name));
        self.edit(live)
    }

    /// Adds an object that does not exist yet.
    pub fn create(&mut self, object: &Object) {
        self.entries.push(Entry { name: object.reference(), live: None, desired: object.to_value() });
    }

    /// The object with the edits so far.
    pub fn current<'a>(&'a self, live: &'a Object) -> &'a Value {
        let name = live.reference();
        self.entries
            .iter()
            .find(|entry| entry.name.same_name(&name))
            .map_or_else(|| self.earlier.desired(live).value(), |entry| &entry.desired)
    }

    pub fn warn(&mut self, warning: Notice) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Notes that something will undo this draft, which then needs `--allow revert`.
    pub fn warn_of_revert(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.warn(Notice::new(Reason::Revert, message).with_hint(hint));
    }

    /// One write for each object that differs from the live one.
    pub fn writes(&self) -> Result<Vec<Write>> {
        let changed =
            self.entries.iter().filter(|entry| entry.live.as_ref().is_none_or(|live| *live.value() != entry.desired));
        let write = |entry: &Entry| {
            let desired = Object::from_value(&entry.desired)?;
            Ok(match entry.live.clone() {
                Some(live) => Write::Patch { live, desired },
                None => Write::Create(desired),
            })
        };
        changed.map(write).collect()
    }
}
