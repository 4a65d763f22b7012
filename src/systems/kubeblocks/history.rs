//! The earlier templates, which KubeBlocks does not keep, in an annotation of our own, and the way back to one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{TOOL_CONTAINERS, annotation};
use super::edit::SpecLocation;
use super::spec::containers_mut;
use crate::model::sealed::{self, Vault};
use crate::model::stored::{Record, SEALED};
use crate::model::value::{entry, items, items_mut, remove, set, text};
use crate::model::{Draft, History, Notice, Problem, Reason, Result, diff, hint};
use crate::sim::history::Stored;
use crate::sim::{self, End, SetForecast};

const MAX_REVISIONS: usize = 10;
/// All annotations of an object share 256 KiB, and last-applied takes its part.
const MAX_BYTES: usize = 64 << 10;

/// The fields that make up the pods, in a set, an owner or an instance template. Counts and claims are not restored.
#[rustfmt::skip]
pub const FIELDS: [&str; 10] = [
    "template", "componentDef", "compDef", "serviceVersion", "resources", "env", "labels", "annotations",
    "schedulingPolicy", "images",
];

/// By component; the empty name is the object's own. The one that was in force last comes last.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Templates {
    parts: BTreeMap<String, Vec<Entry>>,
}

impl Record for Templates {
    const NAME: &str = "history";
    const NEWEST_FORMAT: u64 = SEALED;
}

/// A revision keeps its number when it is restored, so a pinned undo can be repeated.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub revision: i64,
    pub fields: Value,
    /// The images on an owner's sets, by container. Null if its version was yet to decide them.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub set_images: Value,
    /// Whether an owner's controller has yet to spell out its version or definition.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_open: bool,
}

impl Entry {
    pub fn live(place: &SpecLocation) -> Self {
        let images = place.sets.first().map(|set| images_of(set.value()));
        Self {
            revision: 0,
            fields: pod_fields(place.fields(place.object.value())),
            set_images: images.unwrap_or_default(),
            is_open: false,
        }
    }

    fn drafted(place: &SpecLocation, draft: &Draft) -> Self {
        let (live, fields) = (Self::live(place), pod_fields(place.drafted(draft)));
        let set = place.sets.first().filter(|_| live.has_version_of(&fields));
        let is_open = fields["serviceVersion"].is_null() != live.fields["serviceVersion"].is_null()
            || fields["componentDef"] != live.fields["componentDef"];
        let set_images = set.map(|set| images_of(draft.current(set))).unwrap_or_default();
        Self { revision: 0, fields, set_images, is_open }
    }

    fn has_version_of(&self, fields: &Value) -> bool {
        ["componentDef", "compDef", "serviceVersion"].iter().all(|field| self.fields[field] == fields[field])
    }

    /// Whether `live` is this entry, as the controller has spelt it out.
    fn became(&self, live: &Self) -> bool {
        let mut spelt = self.fields.clone();
        for field in ["componentDef", "serviceVersion"] {
            if text(&live.fields[field]).starts_with(text(&spelt[field]).trim_start_matches('^')) {
                set(&mut spelt, &[field], live.fields[field].clone());
            }
        }
        self.is_open && diff::same(&spelt, &live.fields)
    }

    pub fn is(&self, other: &Self) -> bool {
        diff::same(&self.fields, &other.fields)
            && (self.set_images == other.set_images || self.set_images.is_null() || other.set_images.is_null())
    }
}

fn pod_fields(spec: &Value) -> Value {
    let pick = |holder: &Value, extra: &[&str]| {
        let present = FIELDS.iter().chain(extra).filter(|field| !holder[field].is_null());
        Value::Object(present.map(|field| ((*field).to_owned(), holder[field].clone())).collect())
    };
    let mut fields = pick(spec, &[]);
    forget_restart(&mut fields);
    if !items(&spec["instances"]).is_empty() {
        set(
            &mut fields,
            &["instances"],
            items(&spec["instances"]).iter().map(|template| pick(template, &["name"])).collect(),
        );
    }
    fields
}

/// A restart is no release, and an undo must not make another.
fn forget_restart(fields: &mut Value) {
    if remove(fields, &["annotations", annotation::RESTART]).is_some() && fields["annotations"] == json!({}) {
        remove(fields, &["annotations"]);
    }
}

fn images_of(set: &Value) -> Value {
    images_in(&set["spec"]["template"]["spec"])
}

pub fn images_in(pod: &Value) -> Value {
    let containers = items(&pod["containers"]).iter().chain(items(&pod["initContainers"]));
    let own = containers.filter(|container| !TOOL_CONTAINERS.contains(&text(&container["name"])));
    Value::Object(own.map(|container| (text(&container["name"]).to_owned(), container["image"].clone())).collect())
}

/// The recorded revisions, with the live one last.
pub fn revisions(place: &SpecLocation) -> Result<Vec<Entry>> {
    let mut entries = recorded(place)?;
    let live = Entry::live(place);
    if let Some(found) = place.predecessor.clone().filter(|_| entries.last().is_none_or(|last| !last.is(&live))) {
        bring_last(&mut entries, found);
    }
    bring_last(&mut entries, live);
    Ok(entries)
}

/// Whether another tool has changed the template since the last recorded one, perhaps more than once.
fn has_gap(place: &SpecLocation) -> Result<bool> {
    Ok(place.predecessor.is_none() && recorded(place)?.last().is_some_and(|last| !last.is(&Entry::live(place))))
}

fn recorded(place: &SpecLocation) -> Result<Vec<Entry>> {
    let stored = Templates::read(place.object.value())?.and_then(|mut record| record.parts.remove(place.name()));
    let (mut entries, live) = (stored.unwrap_or_default(), Entry::live(place));
    let vault = Vault::of(&live.fields);
    for entry in &mut entries {
        vault.open(&mut entry.fields);
        forget_restart(&mut entry.fields);
    }
    if let Some(last) = entries.pop_if(|last| last.became(&live)) {
        // It may turn out to be a revision that is known already.
        let known = entries.iter().position(|known| known.is(&live)).map(|position| entries.remove(position));
        entries.push(Entry { revision: known.unwrap_or(last).revision, ..live });
    }
    Ok(entries)
}

fn bring_last(entries: &mut Vec<Entry>, entry: Entry) {
    let next = entries.iter().map(|known| known.revision).max().unwrap_or(0).saturating_add(1);
    let known = entries.iter().rposition(|known| known.is(&entry)).map(|position| entries.remove(position));
    entries.push(Entry { revision: known.map_or(next, |known| known.revision), ..entry });
}

pub fn has_record(place: &SpecLocation) -> bool {
    revisions(place).is_ok_and(|entries| entries.len() > 1)
}

pub fn is_changing(place: &SpecLocation, draft: &Draft) -> bool {
    !Entry::live(place).is(&Entry::drafted(place, draft))
}

pub fn history(place: &SpecLocation) -> Result<History> {
    let changes = |old: &Entry, new: &Entry| {
        let mut changes = diff::changes(if place.part.is_some() { "" } else { "spec" }, &old.fields, &new.fields);
        if !old.set_images.is_null() && !new.set_images.is_null() {
            changes.extend(diff::changes("images", &old.set_images, &new.set_images));
        }
        changes
    };
    let stored = stored(place)?;
    let same = |one: &Entry, other: &Entry| one.revision == other.revision;
    let revisions = stored.last().map(|live| sim::history::describe(&stored, &live.template, same, changes));
    Ok(History { target: place.object.reference(), role: place.part.clone(), revisions: revisions.unwrap_or_default() })
}

pub fn stored(place: &SpecLocation) -> Result<Vec<Stored<Entry>>> {
    Ok(revisions(place)?
        .into_iter()
        .map(|entry| Stored { number: entry.revision, created: None, template: entry })
        .collect())
}

/// Records the live template and the drafted one, if they differ. Any write clears the record of credentials.
pub fn keep(place: &SpecLocation, draft: &mut Draft) -> Result<()> {
    let is_new = place.object.is_manifest() || place.fields(place.object.value()).is_null();
    if is_new {
        return Ok(());
    }
    let (mut entries, drafted) = (recorded(place)?, Entry::drafted(place, draft));
    if is_changing(place, draft) {
        entries = revisions(place)?;
        bring_last(&mut entries, drafted.clone());
    } else if entries.is_empty() || draft.current(place.object) == place.object.value() {
        return Ok(());
    }
    let vault = Vault::of(&drafted.fields);
    entries.iter_mut().for_each(|entry| vault.seal(&mut entry.fields));
    store(place, entries, draft)
}

fn store(place: &SpecLocation, mut entries: Vec<Entry>, draft: &mut Draft) -> Result<()> {
    let mut record = Templates::read(draft.current(place.object))?.unwrap_or_default();
    record.parts.remove(place.name());
    let room = MAX_BYTES.saturating_sub(record.encode().len());
    let fits = |entries: &[Entry]| entries.len() <= MAX_REVISIONS && json!(entries).to_string().len() <= room;
    while entries.len() > 2 && !fits(&entries) {
        entries.remove(0);
    }
    if fits(&entries) {
        record.parts.insert(place.name().to_owned(), entries);
    } else {
        draft.warn(Notice::new(
            Reason::UndoUnavailable,
            format!("the template of {} is too large to keep for an undo", place.title()),
        ));
    }
    if record.parts.is_empty() {
        Templates::erase(draft.edit(place.object));
    } else {
        record.write(draft.edit(place.object));
    }
    Ok(())
}

/// An undo to the current revision writes nothing but its rescues. A planned change has no number yet.
pub fn advise_rescue(place: &SpecLocation, forecast: &mut SetForecast) {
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

pub fn restore(place: &SpecLocation, revision: Option<i64>, draft: &mut Draft) -> Result<()> {
    let entries = stored(place)?;
    let current = entries.last().map(|live| live.number).filter(|_| entries.len() > 1);
    let chosen = sim::history::choose(
        entries,
        revision,
        |it| current.is_some_and(|live| live != it.revision),
        (place.object, place.part.as_deref()),
    );
    let mut wanted = chosen.map_err(|problem| if current.is_some() { problem } else { not_recorded(place) })?;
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
    let restarted = spec["annotations"].get(annotation::RESTART).cloned();
    restore_fields(spec, &wanted.fields);
    restarted.into_iter().for_each(|stamp| set(spec, &["annotations", annotation::RESTART], stamp));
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

fn not_recorded(place: &SpecLocation) -> Problem {
    Problem::error(format!("{} has no record of an earlier template: KubeBlocks keeps no history", place.title()))
        .with_hint("only this plugin's apply makes that record; apply the earlier manifest instead")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Object, Write};

    fn with_image(image: &str) -> Value {
        json!({"spec": {"containers": [{"name": "db", "image": image}]}})
    }

    fn written(live: &Object, edit: impl Fn(&SpecLocation, &mut Draft)) -> Object {
        let mut draft = Draft::default();
        edit(&SpecLocation::whole(live), &mut draft);
        match draft.writes().unwrap().pop() {
            Some(Write::Patch { desired, .. }) => desired,
            _ => live.clone(),
        }
    }

    fn applied(live: &Object, image: &str) -> Object {
        written(live, |place, draft| {
            set(place.edit(draft).unwrap(), &["template"], with_image(image));
            keep(place, draft).unwrap();
        })
    }

    fn first() -> Object {
        let (metadata, spec) = (json!({"name": "db", "uid": "1"}), json!({"template": with_image("1")}));
        let set = json!({"apiVersion": "a/v1", "kind": "InstanceSet", "metadata": metadata, "spec": spec});
        Object::from_value(&set).unwrap()
    }

    #[test]
    fn the_stored_format_stays_as_it_is() {
        let entry = |n| format!(r#"{{"fields":{{"template":{}}},"revision":{n}}}"#, with_image(&format!("{n}")));
        let expected: Value =
            serde_json::from_str(&format!(r#"{{"parts":{{"":[{},{}]}},"version":1}}"#, entry(1), entry(2))).unwrap();
        let set = applied(&first(), "2");
        assert_eq!(
            serde_json::from_str::<Value>(set.annotation("kubectl-instance/history").unwrap()).unwrap(),
            expected
        );
    }

    #[test]
    fn a_pinned_undo_can_be_repeated_and_an_unpinned_one_goes_back_and_forth() {
        let undo = |live: &Object, revision| written(live, |place, draft| restore(place, revision, draft).unwrap());
        let undone = undo(&applied(&first(), "2"), None);
        assert_eq!(undone.value()["spec"]["template"], with_image("1"));
        assert_eq!(undo(&undone, Some(1)).value(), undone.value());
        assert_eq!(undo(&undone, None).value()["spec"]["template"], with_image("2"));
    }

    #[test]
    fn the_record_is_bounded_in_count_and_size() {
        let count = |set: &Object| revisions(&SpecLocation::whole(set)).unwrap().len();
        let after =
            |padding: usize| (2..30).fold(first(), |set, n| applied(&set, &format!("{n}{}", "x".repeat(padding))));
        assert_eq!(count(&after(0)), MAX_REVISIONS);
        assert_eq!(count(&after(20 << 10)), 3);
        assert_eq!(after(40 << 10).annotation("kubectl-instance/history"), None);
    }
}
