//! What a command writes: all of it, and the edits of one target in the making.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::{Notice, Object, ObjectRef, Reason, Result, Write};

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

    /// Every edited object, as it is to be.
    pub fn desired_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.entries.iter_mut().map(|entry| &mut entry.desired)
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
