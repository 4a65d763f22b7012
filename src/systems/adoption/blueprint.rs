//! Writes an object's spec once, and holds its controller still while members change hands.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::flow::{Flow, create, edited, ensure};
use crate::model::stored::Record;
use crate::model::value::{remove, set};
use crate::model::{Object, Problem, Result, Snapshot, diff};

/// Spec fields that were borrowed, as they are to be afterwards. Null stands for an absent field.
///
/// It is written with the borrowed values, so whoever finds the object can give them back.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Borrowed {
    spec: Map<String, Value>,
}

impl Record for Borrowed {
    const NAME: &str = "handover";
}

pub fn is_held(object: &Object) -> bool {
    object.annotation(&Borrowed::key()).is_some()
}

/// The object as it is meant, without what an unfinished adoption or release has borrowed.
pub fn lifted(object: &Object) -> Result<Object> {
    let Some(borrowed) = Borrowed::read(object.value())? else { return Ok(object.clone()) };
    edited(object, |object| {
        Borrowed::erase(object);
        set_fields(object, &borrowed.spec);
    })
}

fn hold(object: &mut Value, fields: &Value) {
    let fields = fields.as_object().cloned().unwrap_or_default();
    let spec = fields.keys().map(|key| (key.clone(), object["spec"][key].clone())).collect();
    Borrowed { spec }.write(object);
    set_fields(object, &fields);
}

fn set_fields(object: &mut Value, fields: &Map<String, Value>) {
    for (key, value) in fields {
        match value {
            Value::Null => drop(remove(object, &["spec", key])),
            _ => set(object, &["spec", key], value.clone()),
        }
    }
}

/// An object as it was planned on, and as it is to be.
#[derive(Debug, Clone)]
pub struct Blueprint {
    /// Nothing if it is to be created.
    pub before: Option<Object>,
    pub desired: Object,
}

impl Blueprint {
    pub fn unchanged(live: &Object) -> Result<Self> {
        Ok(Self { before: Some(live.clone()), desired: lifted(live)? })
    }

    pub fn changes_spec(&self) -> bool {
        let same = |before: Object| diff::same(&before.value()["spec"], &self.desired.value()["spec"]);
        !self.before.as_ref().is_some_and(|before| lifted(before).is_ok_and(same))
    }

    pub fn live<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Object> {
        snapshot.find(&self.desired.reference())
    }

    /// Writes the object with `fields` of its spec borrowed, unless it is held already.
    pub fn hold<'a>(&self, fields: &Value, snapshot: &'a Snapshot) -> Flow<&'a Object> {
        self.hold_with(fields, snapshot, |_| {})
    }

    /// The same; `also` joins the write that starts the hold.
    pub fn hold_with<'a>(&self, fields: &Value, snapshot: &'a Snapshot, also: fn(&mut Value)) -> Flow<&'a Object> {
        let Some(live) = self.same_object(snapshot)? else {
            return create(edited(&self.desired, |new| hold(new, fields))?);
        };
        if !is_held(live) || self.is_unwritten(live) {
            let mut held = self.written_over(live)?;
            hold(&mut held, fields);
            also(&mut held);
            ensure(live, |object| *object = held)?;
        }
        self.check_undisturbed(live, fields)?;
        Ok(live)
    }

    /// Leaves the object as it is to be.
    pub fn finish<'a>(&self, snapshot: &'a Snapshot) -> Flow<&'a Object> {
        let Some(live) = self.same_object(snapshot)? else { return create(self.desired.clone()) };
        let finished = self.written_over(live)?;
        ensure(live, |object| *object = finished)?;
        Ok(live)
    }

    fn same_object<'a>(&self, snapshot: &'a Snapshot) -> Result<Option<&'a Object>> {
        let live = self.live(snapshot);
        let was_replaced =
            self.before.as_ref().is_some_and(|before| live.is_none_or(|live| live.uid() != before.uid()));
        if was_replaced || live.is_some_and(Object::is_terminating) {
            return Err(Problem::error(format!("{} was deleted while this command ran", self.desired)));
        }
        Ok(live)
    }

    fn is_unwritten(&self, live: &Object) -> bool {
        let generation = |object: &Object| object.meta().generation;
        self.before.as_ref().is_some_and(|before| generation(before) == generation(live))
            && Self { before: Some(live.clone()), desired: self.desired.clone() }.changes_spec()
    }

    /// The live object without a hold, and with what this command changes in it.
    fn written_over(&self, live: &Object) -> Result<Value> {
        let mut object = lifted(live)?.to_value();
        let Some(before) = &self.before else { return Ok(object) };
        if before.meta().generation != live.meta().generation {
            return Ok(object);
        }
        if self.is_unwritten(live) {
            set(&mut object, &["spec"], self.desired.value()["spec"].clone());
        }
        let (before, desired) = (lifted(before)?, self.desired.meta());
        let maps = [
            ("labels", &before.meta().labels, &desired.labels),
            ("annotations", &before.meta().annotations, &desired.annotations),
        ];
        for (map, old, new) in maps {
            for key in old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)) {
                match new.get(key) {
                    Some(value) => set(&mut object, &["metadata", map, key], json!(value)),
                    None => drop(remove(&mut object, &["metadata", map, key])),
                }
            }
        }
        Ok(object)
    }

    /// Names and revisions were judged by the desired spec, and are safe only under the hold.
    fn check_undisturbed(&self, live: &Object, fields: &Value) -> Result<()> {
        let held = edited(&self.desired, |desired| hold(desired, fields))?;
        let changes = diff::of_specs(&held, live);
        // A field that appears may be a default of the server's; an item of a list is not.
        let Some(change) = changes.iter().find(|change| !change.from.is_null() || change.path.ends_with("[*]")) else {
            return Ok(());
        };
        let message = format!("{} of {live} was changed by someone else while it was held still", change.path);
        Err(Problem::error(message)
            .with_hint(format!("set it back to {}, and run the same command again", change.from)))
    }
}
