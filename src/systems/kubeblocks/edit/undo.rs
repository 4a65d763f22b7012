//! Restores a recorded template.

use serde_json::Value;

use super::Place;
use super::history::{Entry, FIELDS, has_gap, keep, pod_fields, revisions};
use crate::model::value::{entry, items, items_mut, remove, set, text};
use crate::model::{Draft, Notice, Problem, Reason, Result, diff, hint, name_some, sealed};
use crate::sim::{End, SetForecast};
use crate::systems::kubeblocks::blueprint::containers_mut;

/// An undo to the current revision writes nothing but its rescues. A planned change has no number yet.
pub fn advise_rescue(place: &Place, forecast: &mut SetForecast) {
    if let End::Blocked(reason) = &mut forecast.end
        && reason.code == Reason::Stranded
        && forecast.changes.is_empty()
        && let Some(current) = revisions(place).ok().and_then(|mut entries| entries.pop())
    {
        let undo = hint::on("rollout undo", place.object).part(place.part.as_deref());
        reason.hint =
            Some(format!("to give it the current template: {}", undo.flag("--to-revision", current.revision)));
    }
}

pub fn restore(place: &Place, revision: Option<i64>, draft: &mut Draft) -> Result<()> {
    let entries = revisions(place)?;
    let wanted = match revision {
        Some(number) => entries.iter().find(|entry| entry.revision == number),
        None => entries.iter().nth_back(1),
    };
    let mut wanted = wanted.ok_or_else(|| not_recorded(place, revision, &entries))?.clone();
    if revision.is_none() && has_gap(place)? {
        let message = format!(
            "another tool has changed {} since revision {} was recorded, so an undo could skip releases",
            place.title(),
            wanted.revision
        );
        let history = hint::on("rollout history", place.object).part(place.part.as_deref());
        return Err(Problem::refused(message).with_hint(format!("give --to-revision one of: {history}")));
    }
    let live = Entry::live(place);
    sealed::complete(&mut wanted.fields, &live.fields, place.title())?.into_iter().for_each(|it| draft.warn(it));
    if wanted.is(&live) {
        return Ok(());
    }
    let spec = place.edit(draft)?;
    restore_fields(spec, &wanted.fields);
    for template in spec.get_mut("instances").map(items_mut).unwrap_or_default() {
        if let Some(earlier) =
            items(&wanted.fields["instances"]).iter().find(|earlier| earlier["name"] == template["name"])
        {
            restore_fields(template, earlier);
        }
    }
    if !diff::same(&pod_fields(spec), &wanted.fields) {
        draft.warn(Notice::new(
            Reason::UndoPartial,
            "an undo neither adds nor removes instance templates, since that deletes instances",
        ));
    }
    // Another version brings its own images.
    for object in place.sets.iter().filter(|_| live.has_version_of(&wanted.fields)) {
        for container in containers_mut(entry(draft.edit(object), &["spec", "template"])) {
            if let Some(image) = wanted.set_images.get(text(&container["name"])) {
                set(container, &["image"], image.clone());
            }
        }
    }
    keep(place, draft)
}

fn restore_fields(holder: &mut Value, earlier: &Value) {
    for field in FIELDS {
        match earlier.get(field) {
            Some(value) => set(holder, &[field], value.clone()),
            None => drop(remove(holder, &[field])),
        }
    }
}

fn not_recorded(place: &Place, revision: Option<i64>, entries: &[Entry]) -> Problem {
    match revision.filter(|_| entries.len() > 1) {
        Some(number) => Problem::error(format!("{} has no revision {number}", place.title()))
            .with_hint(format!("it has: {}", name_some(entries.iter().rev().map(|entry| entry.revision.to_string())))),
        None => Problem::error(format!(
            "{} has no record of an earlier template: KubeBlocks keeps no history",
            place.title()
        ))
        .with_hint("only this plugin's apply makes that record; apply the earlier manifest instead"),
    }
}
