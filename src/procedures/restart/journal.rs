//! The record of the open restarts, by which a rerun spares the pods that were replaced.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::stored::Record;
use crate::model::{Draft, InstanceView, Notice, Object, POD, Reason, Result, SetView, hint};
use crate::sim::Context;

/// A restart that began this many seconds ago, and has no pod left to replace, is over.
pub const REMEMBERED: i64 = 3600;

/// The open restarts, kept on the first set of each.
#[derive(Debug, Serialize, Deserialize)]
struct Journals {
    #[serde(flatten)]
    first: Journal,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    others: Vec<Journal>,
}

impl Record for Journals {
    const NAME: &str = "restart";
}

/// Which pods one restart replaces.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub sets: Vec<String>,
    /// Empty for all.
    pub instances: Vec<String>,
    /// When the youngest pod was created. Every earlier pod is old.
    pub created_before: String,
    /// The UIDs of the old pods that were created in that very second.
    pub also: BTreeSet<String>,
    /// Of the sets, when it began. After any change of a spec the same command means a new restart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generations: Vec<i64>,
    /// In Unix seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began: Option<i64>,
}

impl Journal {
    pub fn all_of(holder: &Object) -> Result<Vec<Self>> {
        Ok(Journals::read(holder.value())?.into_iter().flat_map(|it| [it.first].into_iter().chain(it.others)).collect())
    }

    pub fn store(mut all: Vec<Self>, holder: &Object, draft: &mut Draft) {
        match all.is_empty() {
            true => Journals::erase(draft.edit(holder)),
            false => Journals { first: all.remove(0), others: all }.write(draft.edit(holder)),
        }
    }

    fn is_old(&self, pod: &Object) -> bool {
        pod.meta().creation_timestamp < self.created_before || self.also.contains(pod.uid())
    }

    pub fn asks_the_same(&self, other: &Self) -> bool {
        (&self.sets, &self.instances) == (&other.sets, &other.instances)
    }

    pub fn covers(&self, instance: &InstanceView) -> bool {
        self.instances.is_empty() || self.instances.contains(&instance.name)
    }

    pub fn old_pods<'a>(&self, view: &SetView, instance: &InstanceView, cx: Context<'a>) -> Vec<&'a Object> {
        let pods = instance.pods.iter().filter_map(|pod| cx.snapshot.get(&POD, &view.set.namespace, &pod.name));
        pods.filter(|pod| self.is_old(pod) && !pod.is_terminating()).collect()
    }

    /// How many instances of `views` it has yet to restart.
    pub fn left(&self, views: &[SetView], cx: Context) -> usize {
        let own = views.iter().filter(|view| self.sets.contains(&view.set.name));
        let all = own.flat_map(|view| view.instances.iter().map(move |instance| (view, instance)));
        all.filter(|(view, instance)| self.covers(instance) && !self.old_pods(view, instance, cx).is_empty()).count()
    }
}

/// A warning for each restart of these sets that has instances left.
pub fn open_restarts(views: &[SetView], cx: Context) -> Vec<Notice> {
    let holders = views.iter().filter_map(|view| cx.snapshot.find(&view.set));
    let holders = holders.filter(|set| set.annotation(&Journals::key()).is_some());
    let warn = |holder: &Object, journal: Journal| {
        let left = journal.left(views, cx);
        let view = views.iter().find(|view| view.set.name == holder.name()).filter(|_| left > 0)?;
        let target = view.owners.last().filter(|_| journal.sets.len() > 1).unwrap_or(&view.set);
        let command = hint::plugin("rollout restart", target);
        let command = journal.instances.iter().fold(command, |command, name| command.flag("--instance", name));
        let message = format!("a restart of {target} is open, with {left} left to restart");
        Some(Notice::new(Reason::RestartOpen, message).with_hint(format!("unless it is running, finish it: {command}")))
    };
    let journals = |holder| Journal::all_of(holder).unwrap_or_default().into_iter().map(move |it| (holder, it));
    holders.flat_map(journals).filter_map(|(holder, journal)| warn(holder, journal)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written() {
        let stored =
            r#"{"also":["u1"],"createdBefore":"2026-01-02T03:04:05Z","instances":[],"sets":["db"],"version":1}"#;
        let journals = Journals::decode(stored, "db").unwrap().0;
        assert_eq!(Journals::key(), "kubectl-instance/restart");
        assert_eq!(journals.first.sets, ["db"]);
        assert_eq!(journals.encode(), stored);
    }
}
