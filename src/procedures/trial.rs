//! The record behind `--undo-on-failure`: which template is on trial, and which one to go back to.
//!
//! "The previous revision" would not do. After one undo that is the bad release, and a rerun would restore it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Procedure, Undo};
use crate::model::stored::Record;
use crate::model::{Action, Draft, History, Intent, Object, Result, SetPlan, SetView, State, Status, Write};
use crate::plan::{Family, Planned, Scope};
use crate::sim::Context;

/// Kept on the root owner, by role or component. The empty name is the object's own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Trials {
    parts: BTreeMap<String, Trial>,
}

impl Record for Trials {
    const NAME: &str = "trial";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Trial {
    /// The revision that the template on trial has followed. After an undo or another release, another one is.
    follows: i64,
    /// The same, unless that one was on trial too.
    restore: i64,
}

impl Trials {
    fn of(root: &Object) -> Result<Self> {
        Ok(Self::read(root.value())?.unwrap_or_default())
    }

    fn in_force(&self, history: &History) -> Option<Trial> {
        self.parts.get(part(history)).copied().filter(|trial| Some(trial.follows) == last(history, false))
    }

    fn store(&self, root: &mut serde_json::Value) {
        if self.parts.is_empty() { Self::erase(root) } else { self.write(root) }
    }
}

fn part(history: &History) -> &str {
    history.role.as_deref().unwrap_or_default()
}

fn last(history: &History, is_current: bool) -> Option<i64> {
    Some(history.revisions.iter().rfind(|revision| revision.current == is_current)?.revision)
}

fn histories(root: &Object, cx: Context) -> Result<Vec<History>> {
    Ok(cx.registry.require(root)?.history(root, None, cx).unwrap_or_default())
}

fn is_of(history: &History, role: Option<&String>) -> bool {
    history.role.is_none() || history.role.as_ref() == role
}

fn changes_template(set: &SetPlan) -> bool {
    set.changes.iter().any(|change| change.effect.is_some_and(|it| it != Action::Create && it != Action::Delete))
}

/// Adds the record to the plan's write, so that a rerun finds it whenever the new template is there.
pub fn record(planned: &mut Planned, cx: Context) -> Result<()> {
    if cx.snapshot.find(&planned.scope.target).is_none() || planned.plan.deletes_target() {
        return Ok(());
    }
    let root = Family::find(&planned.scope.target, cx)?.root;
    let (before, views) = (Trials::of(&root)?, planned.scope.views(cx).unwrap_or_default());
    let mut trials = before.clone();
    for history in histories(&root, cx)? {
        let outdated = || {
            let own = views.iter().filter(|view| is_of(&history, view.role.as_ref()));
            own.flat_map(|view| &view.instances).filter(|instance| !instance.updated)
        };
        let open = before.in_force(&history);
        let follows = if planned.plan.sets.iter().any(|it| is_of(&history, it.role.as_ref()) && changes_template(it)) {
            last(&history, true)
        } else {
            // A release that was begun without the flag, as a canary is before its promotion.
            let is_under_way = outdated().next().is_some() && outdated().all(|instance| instance.serves());
            let is_undo = Undo::is_in_force(&root, history.role.as_deref(), cx)?;
            last(&history, false).filter(|_| is_under_way && !is_undo)
        };
        let trial = follows.map(|follows| Trial { follows, restore: open.map_or(follows, |open| open.restore) });
        trials.parts.extend(trial.map(|trial| (part(&history).to_owned(), trial)));
    }
    if trials == before {
        return Ok(());
    }
    let writes = &mut planned.plan.writes;
    let at_once = writes.len() - planned.stepwise;
    let position = writes[..at_once].iter().position(|write| write.target().same_name(&root.reference()));
    if position.is_none() {
        writes.insert(0, Write::Patch { live: root.clone(), desired: root });
    }
    if let Write::Patch { desired, .. } = &mut writes[position.unwrap_or(0)] {
        let mut value = desired.to_value();
        trials.store(&mut value);
        *desired = Object::from_value(&value)?;
    }
    Ok(())
}

/// The write that ends the trials of a rollout that is done.
pub fn close(status: &Status, cx: Context) -> Result<Vec<Write>> {
    let root = Family::find(&status.target, cx)?.root;
    let (mut trials, mut draft) = (Trials::of(&root)?, Draft::default());
    if status.state == State::Done && !trials.parts.is_empty() {
        let is_done = |part: &String| part.is_empty() || status.sets.iter().any(|it| it.role.as_ref() == Some(part));
        trials.parts.retain(|part, _| !is_done(part));
        trials.store(draft.edit(&root));
    }
    draft.writes()
}

/// The undos that take back what is on trial in a failed rollout's sets.
pub fn undos(status: &Status, cx: Context) -> Result<Vec<Undo>> {
    let root = Family::find(&status.target, cx)?.root;
    let trials = Trials::of(&root)?;
    let due = |history: History| {
        let is_followed = status.sets.iter().any(|view: &SetView| is_of(&history, view.role.as_ref()));
        let restore = trials.in_force(&history).filter(|_| is_followed)?.restore;
        history.revisions.iter().any(|it| it.revision == restore && !it.current).then_some((history.role, restore))
    };
    let due: Vec<_> = histories(&root, cx)?.into_iter().filter_map(due).collect();
    let undo = |part: Option<String>, revision: i64| {
        Undo::new(Intent { target: root.reference(), part, ..Intent::default() }, Some(revision), true)
    };
    // Parts go back in one write where that reaches no other: they may share a template, or wait for each other.
    let revisions: BTreeSet<_> = due.iter().map(|(_, revision)| *revision).collect();
    if let Some(whole) = revisions.first().filter(|_| due.len() > 1 && revisions.len() == 1).map(|it| undo(None, *it)) {
        let is_due = |set: &SetPlan| set.changes.is_empty() || due.iter().any(|(role, _)| *role == set.role);
        if whole.plan(cx, &[]).is_ok_and(|all| all.iter().flat_map(|each| &each.plan.sets).all(is_due)) {
            return Ok(vec![whole]);
        }
    }
    Ok(due.into_iter().map(|(part, revision)| undo(part, revision)).collect())
}

/// The sets of a status, to follow them again.
pub fn scope_of(status: &Status) -> Scope {
    let sets = status.sets.iter().map(|view| view.set.name.clone()).collect();
    Scope { sets: Some(sets), ..Scope::new(status.target.clone(), None) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written() {
        let stored = r#"{"parts":{"decode":{"follows":4,"restore":3}},"version":1}"#;
        let trials = Trials { parts: [("decode".to_owned(), Trial { follows: 4, restore: 3 })].into() };
        assert_eq!(Trials::key(), "kubectl-instance/trial");
        assert_eq!((Trials::decode(stored, "pd").unwrap().0, trials.encode().as_str()), (trials, stored));
    }
}
