//! What a command leaves on record in a workload's spec: a pause or canary that borrows a partition or window and must
//! give it back, and half a removal.
//!
//! The *limit* is that field's value, null where it is absent. Load the hold, change it, and write
//! the limit that [`Hold::save`] returns. Every change is idempotent.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::stored::Record;
use crate::model::value::{self, entry, named, remove, set};
use crate::model::{Draft, IntOrString, Object, Problem, Result, Rounding};

/// The holds on one object, by role or component; the empty name is the object's own.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Holds {
    parts: BTreeMap<String, Hold>,
}

impl Record for Holds {
    const NAME: &str = "hold";
}

/// A pause outranks a canary, which outranks the user's own limit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hold {
    original: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    canary: Option<Value>,
    /// A canary has ended at the user's own limit, which a repeated promotion must not lift.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    promoted: bool,
    /// How many instances a canary is meant for, once scaling has made its limit say otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    instances: Option<usize>,
}

/// What a command asks of a hold that it did not name.
pub enum Holding<'a> {
    /// Puts back what a manifest has taken away in passing.
    Keep(&'a Applied<'a>),
    /// Makes a limit mean at a new count what it meant before.
    Fit(Count<'a>),
    EndCanary,
}

pub struct Applied<'a> {
    pub manifest: &'a Value,
    /// The manifest that was applied before it; null if none is on record.
    pub last: Value,
}

impl Applied<'_> {
    /// Whether the manifest itself changes a field. With no last one, `own` is what the user had before the hold.
    pub fn changes(&self, field: impl Fn(&Value) -> Value, own: &Value) -> bool {
        let given = field(self.manifest);
        if self.last.is_null() { !given.is_null() && given != *own && given != 0 } else { given != field(&self.last) }
    }

    /// Whether it ends a pause that a flag holds.
    pub fn resumes(&self, flag: impl Fn(&Value) -> Value) -> bool {
        self.changes(flag, &Value::Bool(false))
    }
}

pub struct Count<'a> {
    /// The count that the limit was written for.
    pub before: usize,
    pub now: usize,
    /// The instances that have the newest template.
    pub updated: Vec<&'a str>,
}

pub fn no_surge(object: impl std::fmt::Display) -> Problem {
    Problem::refused(format!("{object} has no maxSurge: it replaces each pod under its own name"))
        .with_hint("to update more at once, use --max-unavailable")
}

pub fn is_recorded_on(object: &Object) -> bool {
    object.annotation(&Holds::key()).is_some()
}

impl Hold {
    /// The hold in force, given the limit now. If someone has set the limit since, theirs is the original.
    pub fn load(object: &Value, part: Option<&str>, limit: &Value) -> Result<Self> {
        let stored = Holds::read(object)?.and_then(|mut holds| holds.parts.remove(part.unwrap_or_default()));
        let fresh = || Self { original: limit.clone(), ..Self::default() };
        Ok(stored.filter(|hold| hold.limit() == limit).unwrap_or_else(fresh))
    }

    /// The hold that was last recorded, whether or not it is still in force.
    pub fn recorded(object: &Value, part: Option<&str>) -> Option<Self> {
        Holds::read(object).ok()??.parts.remove(part.unwrap_or_default())
    }

    /// Records the hold, or erases it if none is left, and returns the limit to write.
    pub fn save(&self, object: &mut Value, part: Option<&str>) -> Result<Value> {
        let mut holds = Holds::read(object)?.unwrap_or_default();
        let part = part.unwrap_or_default();
        if self.is_paused() || self.canary.is_some() || self.promoted {
            holds.parts.insert(part.to_owned(), self.clone());
        } else {
            holds.parts.remove(part);
        }
        if holds.parts.is_empty() {
            Holds::erase(object);
        } else {
            holds.write(object);
        }
        Ok(self.limit().clone())
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    pub fn is_canary(&self) -> bool {
        self.canary.is_some()
    }

    /// The user's own limit.
    pub fn original(&self) -> &Value {
        &self.original
    }

    /// The limit that a resume would bring back.
    pub fn unpaused_limit(&self) -> &Value {
        self.canary.as_ref().unwrap_or(&self.original)
    }

    /// `closed` is a limit that lets nothing update.
    pub fn pause(&mut self, closed: Value) {
        self.pause = Some(closed);
    }

    pub fn resume(&mut self) {
        self.pause = None;
    }

    /// Starts or widens a canary. Under a pause it takes effect at the resume.
    pub fn canary(&mut self, limit: Value) {
        self.canary = Some(limit);
        (self.promoted, self.instances) = (false, None);
    }

    /// Keeps a canary at its size. `updated` has the positions of the updated instances, where a partition goes by those.
    pub fn fit_partition(&mut self, count: &Count, updated: Option<BTreeSet<usize>>, highest: usize) {
        let Some(partition) = self.canary.as_ref().and_then(value::count) else { return };
        let wanted = self.instances.unwrap_or(count.before.saturating_sub(partition));
        let mut partition = count.now.saturating_sub(wanted);
        // An updated instance below the partition keeps its template, so one fewer may update above it.
        let updated = updated.unwrap_or_default();
        let mut below = updated.range(..partition).count();
        while partition < count.now && below + count.now - partition > wanted {
            below += usize::from(updated.contains(&partition));
            partition += 1;
        }
        let partition = partition.min(highest);
        self.canary = Some(partition.into());
        self.instances = (count.now.saturating_sub(partition) != wanted).then_some(wanted);
    }

    /// Goes on from another limit of the user's own. `within` puts the old limit of a pause or canary into it.
    pub fn rebase(&mut self, original: Value, within: impl Fn(&Value, &Value) -> Value) {
        for limit in [&mut self.pause, &mut self.canary].into_iter().flatten() {
            *limit = within(&original, limit);
        }
        self.original = original;
    }

    pub fn end_canary(&mut self) {
        if self.is_canary() {
            self.promote(Value::from(0));
        }
    }

    /// Whether a pause or a canary is in force.
    pub fn holds(&self) -> bool {
        self.is_paused() || self.is_canary()
    }

    /// Ends a canary. Without one it lifts the user's own limit to `open`, which holds nothing back.
    pub fn promote(&mut self, open: Value) {
        let restricts = !self.original.is_null() && self.original != open;
        self.instances = None;
        if self.canary.take().is_some() {
            self.promoted = restricts;
        } else if restricts && !self.promoted {
            self.original = open;
        }
    }

    fn limit(&self) -> &Value {
        self.pause.as_ref().unwrap_or(self.unpaused_limit())
    }
}

/// The partition and the pause flag of one set or role, within the object that is written.
pub struct Controls<'a> {
    pub holder: &'a Object,
    /// A JSON pointer to the spec or the role, and the keys from there to the strategy.
    pub anchor: String,
    pub keys: &'static [&'static str],
    /// The name under which a hold is remembered.
    pub part: Option<&'a str>,
    pub replicas: usize,
    /// How many of so many instances a partition keeps on the earlier template.
    pub kept_by: fn(Option<IntOrString>, usize) -> usize,
}

impl<'a> Controls<'a> {
    /// Those of an object's own spec.
    pub fn of(holder: &'a Object, keys: &'static [&'static str], replicas: usize) -> Self {
        let kept_by =
            |partition: Option<IntOrString>, replicas| partition.map_or(0, |it| it.of(replicas, Rounding::Down));
        Self { holder, anchor: "/spec".to_owned(), keys, part: None, replicas, kept_by }
    }

    pub fn canary(&self, updated: usize, draft: &mut Draft) -> Result<()> {
        self.change_hold(draft, |hold| hold.canary(json!(self.replicas.saturating_sub(updated))))
    }

    /// A promotion only widens: a higher partition would roll nothing back, or roll a stateless set back.
    pub fn promote(&self, updated: Option<usize>, draft: &mut Draft) -> Result<()> {
        self.change_hold(draft, |hold| {
            let kept = |hold: &Hold| (self.kept_by)(IntOrString::from_value(hold.unpaused_limit()), self.replicas);
            let partition = updated.map(|updated| self.replicas.saturating_sub(updated));
            if partition.unwrap_or(0) == 0 {
                hold.promote(json!(0));
            }
            if let Some(partition) = partition.filter(|&partition| partition < kept(hold)) {
                hold.canary(json!(partition));
            }
        })
    }

    pub fn resume(&self, draft: &mut Draft) -> Result<()> {
        if self.read("paused", draft) == true {
            self.write("paused", Value::Null, draft);
        }
        self.change_hold(draft, Hold::resume)
    }

    pub fn change_hold(&self, draft: &mut Draft, change: impl FnOnce(&mut Hold)) -> Result<()> {
        let before = self.read("partition", draft);
        // The server fills in a role's partition, and 0 is no limit worth remembering.
        let limit = if before.is_null() && self.part.is_some() { json!(0) } else { before };
        let mut hold = Hold::load(draft.current(self.holder), self.part, &limit)?;
        change(&mut hold);
        let partition = hold.save(draft.edit(self.holder), self.part)?;
        if partition != limit {
            self.write("partition", partition, draft);
        }
        Ok(())
    }

    fn read(&self, field: &str, draft: &Draft) -> Value {
        self.read_in(draft.current(self.holder), field)
    }

    /// A role may stand elsewhere in the list of another version of the holder.
    fn read_in(&self, holder: &Value, field: &str) -> Value {
        let anchor = match self.part.zip(self.anchor.rsplit_once('/')) {
            Some((role, (list, _))) => holder.pointer(list).and_then(|roles| named(roles, role)),
            None => holder.pointer(&self.anchor),
        };
        self.keys.iter().fold(anchor.unwrap_or_default(), |parent, key| &parent[key])[field].clone()
    }

    /// Null removes the field.
    fn write(&self, field: &str, value: Value, draft: &mut Draft) {
        let path = [self.keys, &[field]].concat();
        match draft.edit(self.holder).pointer_mut(&self.anchor) {
            Some(anchor) if value.is_null() => {
                // A block that was made for a partition goes with it.
                let had_partition = remove(anchor, &path).is_some() && field == "partition";
                if had_partition && *entry(anchor, self.keys) == json!({}) {
                    remove(anchor, self.keys);
                }
            }
            Some(anchor) => set(anchor, &path, value),
            None => {}
        }
    }

    pub fn set_budget(&self, field: &str, amount: IntOrString, draft: &mut Draft) {
        self.write(field, amount.into(), draft);
    }

    pub fn set_paused(&self, draft: &mut Draft) {
        self.write("paused", json!(true), draft);
    }

    pub fn end_canary(&self, draft: &mut Draft) -> Result<()> {
        let held = Hold::load(draft.current(self.holder), self.part, &self.read("partition", draft))?;
        if held.is_canary() { self.change_hold(draft, Hold::end_canary) } else { Ok(()) }
    }

    /// `fit` makes a hold mean at a new count what it meant before.
    pub fn hold(&self, what: &Holding, draft: &mut Draft, fit: impl FnOnce(&mut Hold, &Count)) -> Result<()> {
        let live = self.holder.value();
        let held = Hold::load(live, self.part, &self.read_in(live, "partition"))?;
        match what {
            Holding::Keep(applied) => {
                if held.holds() && !applied.changes(|root| self.read_in(root, "partition"), held.original()) {
                    self.write("partition", self.read_in(live, "partition"), draft);
                }
                if self.read_in(live, "paused") == true && !applied.resumes(|root| self.read_in(root, "paused")) {
                    self.set_paused(draft);
                }
                Ok(())
            }
            Holding::Fit(count) if held.holds() && (count.before != count.now || held.instances.is_some()) => {
                self.change_hold(draft, |hold| fit(hold, count))
            }
            Holding::Fit(_) => Ok(()),
            Holding::EndCanary => self.end_canary(draft),
        }
    }
}

/// Left on the set by the first write, so that a rerun still lowers the count, and only once.
#[derive(Serialize, Deserialize)]
pub struct HalfRemoved {
    pub instances: Vec<String>,
    pub replicas: usize,
    /// The owner's, before its count was lowered.
    pub generation: i64,
}

impl Record for HalfRemoved {
    const NAME: &str = "removal";
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Makes the change twice, and returns the limit.
    fn change(object: &mut Value, edit: impl Fn(&mut Hold)) -> Value {
        let mut once = || {
            let mut hold = Hold::load(object, None, &object["limit"]).unwrap();
            edit(&mut hold);
            object["limit"] = hold.save(object, None).unwrap();
            object.clone()
        };
        assert_eq!(once(), once());
        object["limit"].clone()
    }

    #[test]
    fn a_pause_and_a_canary_end_in_either_order() {
        let mut object = json!({});
        assert_eq!(change(&mut object, |hold| hold.canary(json!(4))), 4);
        assert_eq!(change(&mut object, |hold| hold.pause(json!(9))), 9);
        let mut other = object.clone();
        assert_eq!(change(&mut object, Hold::resume), 4);
        assert_eq!(change(&mut object, |hold| hold.promote(json!(0))), Value::Null);
        assert_eq!(change(&mut other, |hold| hold.promote(json!(0))), 9);
        assert_eq!(change(&mut other, Hold::resume), Value::Null);
        assert!(Holds::read(&object).unwrap().is_none() && Holds::read(&other).unwrap().is_none());
    }

    #[test]
    fn a_promotion_lifts_the_users_limit_only_where_there_was_no_canary() {
        let mut object = json!({"limit": 2});
        assert_eq!(change(&mut object.clone(), |hold| hold.promote(json!(0))), 0);
        change(&mut object, |hold| hold.canary(json!(4)));
        assert_eq!(change(&mut object, |hold| hold.promote(json!(0))), 2);
    }

    #[test]
    fn the_stored_text_keeps_its_format() {
        let mut object = json!({"limit": 1});
        change(&mut object, |hold| hold.canary(json!(4)));
        change(&mut object, |hold| hold.pause(json!(9)));
        let stored = &object["metadata"]["annotations"]["kubectl-instance/hold"];
        assert_eq!(stored, r#"{"parts":{"":{"canary":4,"original":1,"pause":9}},"version":1}"#);
    }

    #[test]
    fn a_limit_set_by_hand_outlasts_a_resume() {
        let mut object = json!({"limit": 1});
        change(&mut object, |hold| hold.pause(json!(9)));
        object["limit"] = json!(3);
        assert_eq!(change(&mut object, Hold::resume), 3);
    }
}
