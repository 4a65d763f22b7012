//! Earlier templates, wherever they are kept, and the choice of one to go back to.

use crate::model::{FieldChange, Object, Problem, Result, Revision, hint};

pub struct Stored<T> {
    pub number: i64,
    pub created: Option<String>,
    pub template: T,
}

impl<T> Stored<T> {
    /// A template that `holder` keeps, such as a ControllerRevision or a ReplicaSet.
    pub fn of(holder: &Object, number: i64, template: T) -> Self {
        Self { number, created: Some(holder.meta().creation_timestamp.clone()).filter(|it| !it.is_empty()), template }
    }

    pub fn map<U>(&self, read: impl FnOnce(&T) -> U) -> Stored<U> {
        Stored { number: self.number, created: self.created.clone(), template: read(&self.template) }
    }
}

/// ControllerRevisions, the oldest first.
pub fn numbered<'a>(revisions: impl Iterator<Item = &'a Object>) -> Vec<Stored<&'a Object>> {
    let stored = |it: &'a Object| Stored::of(it, it.value()["revision"].as_i64().unwrap_or(0), it);
    let mut all: Vec<_> = revisions.map(stored).collect();
    all.sort_by_key(|revision| revision.number);
    all
}

/// What `rollout history` shows. Neighbours with one template become one revision, under the last of their numbers.
pub fn describe<T>(
    stored: &[Stored<T>],
    current: &T,
    same: impl Fn(&T, &T) -> bool,
    changes: impl Fn(&T, &T) -> Vec<FieldChange>,
) -> Vec<Revision> {
    let mut earlier = None;
    let revision = |run: &'_ [Stored<T>], earlier: Option<&T>| Revision {
        revision: run[run.len() - 1].number,
        created: run[0].created.clone(),
        current: same(&run[0].template, current),
        changes: earlier.map(|earlier| changes(earlier, &run[0].template)).unwrap_or_default(),
    };
    stored
        .chunk_by(|a, b| same(&a.template, &b.template))
        .map(|run| revision(run, earlier.replace(&run[0].template)))
        .collect()
}

/// The revision with this number or, without one, the last that `differs` from the spec.
pub fn choose<T>(
    stored: Vec<Stored<T>>,
    number: Option<i64>,
    differs: impl Fn(&T) -> bool,
    (holder, part): (&Object, Option<&str>),
) -> Result<T> {
    let is_meant = |it: &Stored<T>| number.map_or_else(|| differs(&it.template), |number| number == it.number);
    stored.into_iter().rfind(is_meant).map(|it| it.template).ok_or_else(|| {
        let missing = number.map_or("earlier revision".to_owned(), |number| format!("revision {number}"));
        Problem::error(format!("{holder} has no {missing}")).with_hint(hint::on("rollout history", holder).part(part))
    })
}
