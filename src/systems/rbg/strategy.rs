//! Pauses and canaries, which a set and a role spell alike.

use serde_json::{Value, json};

use super::set::Pattern;
use crate::model::value::{named, remove, set};
use crate::model::{Amount, Draft, Notice, Object, Problem, Reason, Result};
use crate::sim::hold::{Count, Hold, Holding};

/// The update strategy of one set or role, within the object that is written.
pub struct Controls<'a> {
    pub holder: &'a Object,
    /// A JSON pointer to the spec or the role, and the keys from there to the strategy.
    pub anchor: String,
    pub keys: &'static [&'static str],
    /// The name under which a hold is remembered.
    pub part: Option<&'a str>,
    pub replicas: usize,
    pub pattern: Pattern,
    /// A role on a StatefulSet ignores `paused`, so a pause borrows its partition.
    pub obeys_pause: bool,
    /// False where a webhook may refuse a partition that covers every replica.
    pub may_hold_all: bool,
}

impl Controls<'_> {
    pub fn canary(&self, updated: usize, draft: &mut Draft) -> Result<()> {
        self.change_hold(draft, |hold| hold.canary(json!(self.replicas.saturating_sub(updated))))
    }

    /// A promotion only widens, since a higher partition would roll a stateless set back.
    pub fn promote(&self, updated: Option<usize>, draft: &mut Draft) -> Result<()> {
        self.change_hold(draft, |hold| {
            let kept = |hold: &Hold| self.pattern.partition(Amount::from_value(hold.unpaused_limit()), self.replicas);
            let partition = updated.map(|updated| self.replicas.saturating_sub(updated));
            if partition.unwrap_or(0) == 0 {
                hold.promote(json!(0));
            }
            if let Some(partition) = partition.filter(|&partition| partition < kept(hold)) {
                hold.canary(json!(partition));
            }
        })
    }

    pub fn end_canary(&self, draft: &mut Draft) -> Result<()> {
        self.change_hold(draft, Hold::end_canary)
    }

    pub fn hold(&self, what: &Holding, draft: &mut Draft) -> Result<()> {
        let live = self.holder.value();
        let held = Hold::load(live, self.part, &self.read_in(live, "partition"))?;
        match what {
            Holding::Keep(applied) => {
                if held.holds() && !applied.changes(|root| self.read_in(root, "partition"), held.original()) {
                    self.write("partition", self.read_in(live, "partition"), draft);
                }
                if self.read_in(live, "paused") == true && !applied.resumes(|root| self.read_in(root, "paused")) {
                    self.write("paused", json!(true), draft);
                }
                Ok(())
            }
            Holding::Fit(count) if held.holds() && (count.before != count.now || held.is_refitted()) => {
                self.fit(count, draft)
            }
            Holding::EndCanary if held.is_canary() => self.end_canary(draft),
            Holding::Fit(_) | Holding::EndCanary => Ok(()),
        }
    }

    fn fit(&self, count: &Count, draft: &mut Draft) -> Result<()> {
        let highest = if self.may_hold_all { count.now } else { count.now.saturating_sub(1) };
        let ordinals = count.updated.iter().filter_map(|name| name.rsplit_once('-')?.1.parse().ok());
        let updated = (self.pattern == Pattern::Stateful).then(|| ordinals.collect());
        self.change_hold(draft, |hold| {
            hold.fit_partition(count, updated, highest);
            if hold.is_paused() {
                hold.pause(json!(highest));
            }
        })
    }

    pub fn pause(&self, draft: &mut Draft) -> Result<()> {
        let message = if self.obeys_pause {
            self.write("paused", json!(true), draft);
            "a pause only stops further updates: started ones finish, scaling goes on, and an added or lost instance \
             gets the new template"
        } else if !self.may_hold_all {
            if self.replicas < 2 {
                let message = format!(
                    "RBG's webhook lets no partition hold the only pod of role {}",
                    self.part.unwrap_or_default()
                );
                return Err(Problem::refused(message).with_hint("name another role with --role"));
            }
            self.change_hold(draft, |hold| hold.pause(json!(self.replicas - 1)))?;
            "a role on a StatefulSet is paused by its partition, which RBG's webhook keeps below the count: its highest \
             pod still takes a new template, and scaling goes on"
        } else {
            self.change_hold(draft, |hold| hold.pause(json!(self.replicas)))?;
            "a role on a StatefulSet is paused by its partition: scaling goes on, and an added pod gets the new template"
        };
        draft.warn(Notice::new(Reason::PauseLimits, message));
        Ok(())
    }

    pub fn resume(&self, draft: &mut Draft) -> Result<()> {
        if self.read("paused", draft) == true {
            self.write("paused", Value::Null, draft);
        }
        self.change_hold(draft, Hold::resume)
    }

    fn change_hold(&self, draft: &mut Draft, change: impl FnOnce(&mut Hold)) -> Result<()> {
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
            Some(anchor) if value.is_null() => drop(remove(anchor, &path)),
            Some(anchor) => set(anchor, &path, value),
            None => {}
        }
    }
}
