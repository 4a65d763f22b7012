//! Earlier templates. The controller deletes its revisions when a rollout ends, so they are kept in our own record.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::spec::{GROUP, Template};
use crate::model::sealed::{self, Vault};
use crate::model::stored::{Record, SEALED};
use crate::model::value::{remove, set};
use crate::model::{CONTROLLER_REVISION, Draft, History, Notice, Object, Problem, Reason, Result, hint};
use crate::sim::Context;
use crate::sim::history::{self, Stored};

const MOST_REVISIONS: usize = 5;
/// All annotations of an object share 256 KiB, and last-applied takes its part.
const MAX_BYTES: usize = 64 << 10;
/// What an undo restores. Claims, their retention and subgroups stay as they are today.
const FIELDS: [&[&str]; 5] = [
    &[GROUP, "leaderTemplate"],
    &[GROUP, "workerTemplate"],
    &[GROUP, "size"],
    &[GROUP, "restartPolicy"],
    &["networkConfig", "subdomainPolicy"],
];

/// Each with its number, which it keeps when it is restored. The one that was in force last comes last.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Templates {
    revisions: Vec<(i64, Value)>,
}

impl Record for Templates {
    const NAME: &str = "templates";
    const NEWEST_FORMAT: u64 = SEALED;
}

fn copy(from: &Value, to: &mut Value) {
    for path in FIELDS {
        match path.iter().fold(from, |parent, key| &parent[key]) {
            Value::Null => drop(remove(to, path)),
            value => set(to, path, value.clone()),
        }
    }
}

fn restorable(spec: &Value) -> Value {
    let mut fields = Value::Object(serde_json::Map::new());
    copy(spec, &mut fields);
    fields
}

fn same(one: &Value, other: &Value) -> bool {
    Template::of(one).is(&Template::of(other))
}

impl Templates {
    /// The record, the revisions of an unfinished rollout, and last the live template. Also whether another tool has
    /// changed that with no trace, perhaps more than once.
    fn of(object: &Object, cx: Context) -> Result<(Self, bool)> {
        let (mut all, live) = (Self::read(object.value())?.unwrap_or_default(), restorable(&object.value()["spec"]));
        let vault = Vault::of(&live);
        all.revisions.iter_mut().for_each(|(_, fields)| vault.open(fields));
        let kept = history::numbered(cx.snapshot.children(object, &CONTROLLER_REVISION));
        let is_foreign = all.revisions.last().is_none_or(|(_, last)| !same(last, &live));
        let has_gap = is_foreign && !all.revisions.is_empty() && kept.len() < 2;
        for revision in kept.iter().filter(|_| is_foreign) {
            all.bring_last(restorable(&revision.template.value()["data"]["spec"]));
        }
        all.bring_last(live);
        Ok((all, has_gap))
    }

    fn bring_last(&mut self, fields: Value) {
        let next = self.revisions.iter().map(|(number, _)| *number).max().unwrap_or(0).saturating_add(1);
        let known = self.revisions.iter().position(|(_, known)| same(known, &fields));
        let number = known.map_or(next, |position| self.revisions.remove(position).0);
        self.revisions.push((number, fields));
    }

    fn stored(self) -> Vec<Stored<Value>> {
        self.revisions.into_iter().map(|(number, template)| Stored { number, created: None, template }).collect()
    }
}

pub fn history(object: &Object, cx: Context) -> Result<History> {
    let (stored, live) = (Templates::of(object, cx)?.0.stored(), restorable(&object.value()["spec"]));
    let revisions =
        history::describe(&stored, &live, same, |old, new| Template::of(old).changes_to(&Template::of(new)));
    Ok(History { target: object.reference(), role: None, revisions })
}

/// Records the live template and the drafted one, if they differ.
pub fn keep(object: &Object, draft: &mut Draft, cx: Context) -> Result<()> {
    let drafted = restorable(&cx.registry.with_defaults(&Object::from_value(draft.current(object))?)?.value()["spec"]);
    if object.is_manifest() || same(&drafted, &restorable(&object.value()["spec"])) {
        return Ok(());
    }
    let (mut all, vault) = (Templates::of(object, cx)?.0, Vault::of(&drafted));
    all.bring_last(drafted);
    all.revisions.iter_mut().for_each(|(_, fields)| vault.seal(fields));
    while all.revisions.len() > MOST_REVISIONS || all.encode().len() > MAX_BYTES {
        all.revisions.remove(0);
    }
    if all.revisions.len() > 1 {
        all.write(draft.edit(object));
    } else {
        Templates::erase(draft.edit(object));
        let message = format!("the template of {object} is too large to keep for an undo");
        draft.warn(Notice::new(Reason::UndoUnavailable, message));
    }
    Ok(())
}

pub fn undo(object: &Object, number: Option<i64>, draft: &mut Draft, cx: Context) -> Result<()> {
    let ((all, has_gap), live) = (Templates::of(object, cx)?, restorable(&object.value()["spec"]));
    if has_gap && number.is_none() {
        let message = format!("another tool has changed {object}, so the template that it had before is not known");
        return Err(Problem::refused(message)
            .with_hint(format!("pick one for --to-revision: {}", hint::on("rollout history", object))));
    }
    let mut earlier = history::choose(all.stored(), number, |it| !same(it, &live), (object, None))?;
    sealed::complete(&mut earlier, &live, object)?.into_iter().for_each(|warning| draft.warn(warning));
    if !same(&earlier, &live) {
        copy(&earlier, &mut draft.edit(object)["spec"]);
    }
    keep(object, draft, cx)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn format_1_is_read_and_written() {
        let stored = r#"{"revisions":[[2,{"leaderWorkerTemplate":{"size":4}}]],"version":1}"#;
        let record = Templates { revisions: vec![(2, json!({GROUP: {"size": 4}}))] };
        assert_eq!(Templates::key(), "kubectl-instance/templates");
        assert_eq!((record.encode().as_str(), Templates::decode(stored, "llm").unwrap().0), (stored, record));
    }
}
