//! Objects as a command means to leave them.

use serde_json::Value;

use super::{Notice, Object, ObjectRef, Reason, Result, Write};

/// Edits in the making. However many touch an object, they become one write.
#[derive(Debug, Clone, Default)]
pub struct Draft {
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
    /// The object as it will be written. Objects are written in the order of their first edit.
    pub fn edit(&mut self, live: &Object) -> &mut Value {
        let name = live.reference();
        let position = self.entries.iter().position(|entry| entry.name.same_name(&name)).unwrap_or_else(|| {
            self.entries.push(Entry { name, live: Some(live.clone()), desired: live.to_value() });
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
            .map_or_else(|| live.value(), |entry| &entry.desired)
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
