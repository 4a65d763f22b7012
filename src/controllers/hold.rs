//! Pauses and canaries that borrow a partition or window, and must give it back.
//!
//! The *limit* is that field's value, null where it is absent. Load the hold, change it, and write
//! the limit that [`Hold::save`] returns. Every change is idempotent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Result;
use crate::model::stored::Record;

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
        self.promoted = false;
    }

    /// Ends a canary. Without one it lifts the user's own limit to `open`, which holds nothing back.
    pub fn promote(&mut self, open: Value) {
        let restricts = !self.original.is_null() && self.original != open;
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
