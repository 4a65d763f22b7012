//! Earlier templates, and the choice of one to go back to.

use serde_json::Value;

use super::revisions::{Stored, same_template, stored, template_changes};
use super::{Dialect, Spec, UpdatePolicy};
use crate::model::{History, Object, Problem, Result, Revision, hint};
use crate::sim::Context;

pub fn history(dialect: &dyn Dialect, set: &Object, cx: Context) -> History {
    let rules = Spec::read(dialect, set.value()).and_then(|spec| dialect.rules(&spec, Some(set), cx));
    let policy = rules.map_or(UpdatePolicy::Recreate, |rules| rules.policy);
    let stored = stored(set, cx.snapshot);
    let earlier = [None].into_iter().chain(stored.iter().map(Some));
    let describe = |(revision, earlier): (&Stored, Option<&Stored>)| Revision {
        revision: revision.number,
        created: Some(revision.created.clone()).filter(|created| !created.is_empty()),
        current: same_template(&revision.template, &set.value()["spec"]["template"]),
        changes: earlier
            .map(|earlier| template_changes(dialect, policy, &earlier.template, &revision.template))
            .unwrap_or_default(),
    };
    History {
        target: set.reference(),
        role: dialect.part(set),
        revisions: stored.iter().zip(earlier).map(describe).collect(),
    }
}

pub struct Earlier {
    pub template: Value,
    /// Whether it is the template of the last finished rollout, which a canary's held pods still run.
    pub is_stable: bool,
}

/// The template of a revision; by default of the last one that differs from the live template.
pub fn earlier_template(set: &Object, number: Option<i64>, cx: Context) -> Result<Earlier> {
    let chosen = stored(set, cx.snapshot).into_iter().rfind(|revision| match number {
        Some(number) => revision.number == number,
        None => !same_template(&revision.template, &set.value()["spec"]["template"]),
    });
    let chosen = chosen.ok_or_else(|| {
        let missing = number.map_or("earlier revision".to_owned(), |number| format!("revision {number}"));
        Problem::error(format!("{set} has no {missing}")).with_hint(hint::on("rollout history", set))
    })?;
    Ok(Earlier { is_stable: set.value()["status"]["currentRevision"] == chosen.name, template: chosen.template })
}
