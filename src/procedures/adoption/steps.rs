//! Steps written as straight code: each returns at once if it is done, or else stops with what to do.

use std::collections::{BTreeMap, HashSet};
use std::panic::Location;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::stored::Record;
use crate::model::value::{entry, items, remove, set, text};
use crate::model::{Next, Notice, Object, OwnerRef, Problem, Propagation, Reason, Result, Snapshot, Write, diff};

pub type Labels = BTreeMap<String, String>;
pub type Flow<T = ()> = Result<T, Stop>;

pub enum Stop {
    Write(Box<Write>),
    /// With what the controller is expected to do meanwhile, which a rehearsal does in its slot.
    Wait(Box<(Notice, Write)>),
    Fail(Problem),
    /// A loop over members, and the next stop of each with its position.
    Each(&'static Location<'static>, Vec<(usize, Stop)>),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Fail(problem)
    }
}

pub fn next(flow: Flow) -> Result<Next> {
    match flow {
        Ok(()) => Ok(Next::Done),
        Err(Stop::Write(write)) => Ok(Next::from(*write)),
        Err(Stop::Wait(wait)) => Ok(Next::Wait(wait.0)),
        Err(Stop::Fail(problem)) => Err(problem),
        Err(Stop::Each(_, stops)) => {
            let mut stops = stops.into_iter().map(|(_, stop)| stop);
            let first = match stops.next() {
                Some(Stop::Write(write)) => *write,
                other => return next(other.map_or(Ok(()), Err)),
            };
            let more = stops.map_while(|stop| if let Stop::Write(write) = stop { Some(*write) } else { None });
            // Members may share an object, such as a revision.
            let mut written = HashSet::new();
            Ok(Next::Write(
                [first].into_iter().chain(more).filter(|it| written.insert(it.object().to_string())).collect(),
            ))
        }
    }
}

/// Takes the steps of members that do not depend on each other.
///
/// A rehearsal moves all members at once, and a cluster a few at a time.
#[track_caller]
pub fn each<T>(snapshot: &Snapshot, members: impl IntoIterator<Item = T>, step: impl Fn(T) -> Flow) -> Flow {
    let members = Vec::from_iter(members);
    let at_once = if snapshot.is_rehearsal { usize::MAX } else { Next::batch_size(members.len()) };
    let stops = members.into_iter().enumerate().filter_map(|(at, member)| Some((at, step(member).err()?)));
    let stops: Vec<_> = stops.take(at_once).collect();
    if stops.is_empty() { Ok(()) } else { Err(Stop::Each(Location::caller(), stops)) }
}

/// Runs all steps on a copy of the cluster. Returns our writes and what they leave.
pub fn rehearse(snapshot: &Snapshot, steps: impl Fn(&Snapshot) -> Flow) -> Result<(Vec<Write>, Snapshot)> {
    let (mut writes, mut world, mut step) = (Vec::new(), snapshot.clone(), 0);
    let (mut stage, mut last_loop) = (0, None);
    world.is_rehearsal = true;
    while let Err(stop) = steps(&world) {
        let this_loop = if let Stop::Each(place, _) = &stop { Some(*place) } else { None };
        stage += usize::from(std::mem::replace(&mut last_loop, this_loop) != this_loop);
        let (mut stops, mut written) = (vec![(0, stop)], HashSet::new());
        while let Some((member, stop)) = stops.pop() {
            let (write, is_ours) = match stop {
                Stop::Fail(problem) => return Err(problem),
                Stop::Wait(wait) => (wait.1, false),
                Stop::Write(write) => (*write, true),
                Stop::Each(_, more) => {
                    stops.extend(more.into_iter().rev());
                    continue;
                }
            };
            // Members may share an object, such as a revision.
            if written.insert(write.object().to_string()) {
                step += 1;
                store(&write, step, &mut world)?;
                writes.extend(is_ours.then_some(((stage, member), write)));
            }
        }
    }
    // In a cluster, a member is finished before the next, or before the next batch.
    writes.sort_by_key(|(turn, _)| *turn);
    Ok((writes.into_iter().map(|(_, write)| write).collect(), world))
}

/// What the API server does with a write.
fn store(write: &Write, step: usize, world: &mut Snapshot) -> Result<()> {
    let stored = match write {
        Write::Create(new) => edited(new, |new| {
            set(new, &["metadata", "uid"], json!(format!("rehearsed-{step}")));
            set(new, &["metadata", "generation"], json!(1));
        }),
        Write::Patch { live, desired } if live.json() == desired.json() => {
            return Err(Problem::error(format!("{live} is in a state from which no step leads on")));
        }
        Write::Patch { live, desired } => edited(desired, |new| {
            let bump = i64::from(new["spec"] != live.value()["spec"]);
            set(new, &["metadata", "generation"], json!(live.meta().generation.saturating_add(bump)));
        }),
        Write::Delete { live, .. } if live.is_terminating() || live.meta().finalizers.is_empty() => {
            return orphan_dependents(live, world);
        }
        Write::Delete { live, .. } => edited(live, |old| set(old, &["metadata", "deletionTimestamp"], json!("now"))),
    };
    world.insert(stored?);
    Ok(())
}

/// Nothing here is ever deleted with its dependents.
fn orphan_dependents(owner: &Object, world: &mut Snapshot) -> Result<()> {
    world.remove(&owner.reference());
    let dependents: Vec<_> = world.all_children(owner).cloned().collect();
    for dependent in dependents {
        world.insert(edited(&dependent, |dependent| disown(dependent, owner.uid()))?);
    }
    Ok(())
}

pub fn edited(object: &Object, edit: impl FnOnce(&mut Value)) -> Result<Object> {
    let mut value = object.value().clone();
    edit(&mut value);
    Object::from_value(&value)
}

pub fn create<T>(object: Object) -> Flow<T> {
    Err(Stop::Write(Box::new(Write::Create(object))))
}

/// Patches the object, unless the edit changes nothing.
pub fn ensure(live: &Object, edit: impl FnOnce(&mut Value)) -> Flow {
    let mut desired = live.value().clone();
    edit(&mut desired);
    if desired == *live.value() {
        return Ok(());
    }
    Err(Stop::Write(Box::new(Write::Patch { live: live.clone(), desired: Object::from_value(&desired)? })))
}

pub fn wait<T>(message: String, expected: Write) -> Flow<T> {
    Err(Stop::Wait(Box::new((Notice::new(Reason::Handover, message), expected))))
}

/// Waits for a controller to do `what`, which would change the object as `outcome` does.
pub fn wait_for<T>(live: &Object, what: &str, outcome: impl FnOnce(&mut Value)) -> Flow<T> {
    let expected = Write::Patch { live: live.clone(), desired: edited(live, outcome)? };
    wait(format!("waiting for the controller of {live} to {what}"), expected)
}

/// Waits until the controller has seen the spec. `outcome` adds what else it then writes into the status.
pub fn observed(live: &Object, outcome: impl FnOnce(&mut Value)) -> Flow {
    if live.is_observed() {
        return Ok(());
    }
    wait_for(live, "take up its spec", |object| {
        set(object, &["status", "observedGeneration"], json!(live.meta().generation));
        outcome(object);
    })
}

/// Deletes the object without its dependents, and waits until it is gone.
pub fn dissolve(live: &Object) -> Flow {
    let delete = Write::Delete { live: live.clone(), propagation: Propagation::Orphan };
    if !live.is_terminating() {
        return Err(Stop::Write(Box::new(delete)));
    }
    wait(format!("waiting for {live} to go; its finalizers are: {}", live.meta().finalizers.join(", ")), delete)
}

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn labels_in(map: &Value) -> Labels {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}

pub fn has_labels(object: &Object, labels: &Labels) -> bool {
    labels.iter().all(|(key, value)| object.label(key) == Some(value))
}

pub fn set_label(object: &mut Value, key: &str, value: &str) {
    set(object, &["metadata", "labels", key], json!(value));
}

pub fn set_labels(object: &mut Value, labels: &Labels) {
    labels.iter().for_each(|(key, value)| set_label(object, key, value));
}

/// Makes `owner` the object's controller.
pub fn own(object: &mut Value, owner: &Object) {
    let reference = OwnerRef {
        api_version: owner.api_version().to_owned(),
        kind: owner.kind().to_owned(),
        name: owner.name().to_owned(),
        uid: owner.uid().to_owned(),
        controller: true,
        block_owner_deletion: true,
    };
    let references = items(&object["metadata"]["ownerReferences"]);
    if !references.iter().any(|known| known["uid"] == owner.uid() && known["controller"] == true) {
        let others = references.iter().filter(|known| known["uid"] != owner.uid()).cloned();
        let all = others.chain([json!(reference)]).collect();
        set(object, &["metadata", "ownerReferences"], all);
    }
}

pub fn disown(object: &mut Value, uid: &str) {
    retain(entry(object, &["metadata"]), "ownerReferences", |reference| reference["uid"] != uid);
}

/// Whether `owner` is anywhere in the object's chain of owners.
pub fn is_below(object: &Object, owner: &Object, snapshot: &Snapshot) -> bool {
    snapshot.owner_chain(object).owners.iter().any(|known| known.uid() == owner.uid())
}

/// Filters a list, which goes once it is empty.
pub fn retain(parent: &mut Value, list: &str, keep: impl Fn(&Value) -> bool) {
    let Some(entries) = parent.get_mut(list).and_then(Value::as_array_mut) else { return };
    entries.retain(keep);
    if entries.is_empty() {
        remove(parent, &[list]);
    }
}

/// Spec fields that were borrowed, as they are to be afterwards. Null stands for an absent field.
///
/// It is written with the borrowed values, so whoever finds the object can give them back.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Borrowed {
    spec: Map<String, Value>,
}

impl Record for Borrowed {
    const NAME: &str = "handover";
}

pub fn is_held(object: &Object) -> bool {
    object.annotation(&Borrowed::key()).is_some()
}

/// The object as it is meant, without what an unfinished adoption or release has borrowed.
pub fn lifted(object: &Object) -> Result<Object> {
    let Some(borrowed) = Borrowed::read(object.value())? else { return Ok(object.clone()) };
    edited(object, |object| {
        Borrowed::erase(object);
        set_fields(object, &borrowed.spec);
    })
}

fn hold(object: &mut Value, fields: &Value) {
    let fields = fields.as_object().cloned().unwrap_or_default();
    let spec = fields.keys().map(|key| (key.clone(), object["spec"][key].clone())).collect();
    Borrowed { spec }.write(object);
    set_fields(object, &fields);
}

/// Null removes a field of the spec.
pub fn set_fields(object: &mut Value, fields: &Map<String, Value>) {
    for (key, value) in fields {
        match value {
            Value::Null => drop(remove(object, &["spec", key])),
            _ => set(object, &["spec", key], value.clone()),
        }
    }
}

/// An object as it was planned on, and as it is to be.
#[derive(Debug, Clone)]
pub struct Upsert {
    /// Nothing if it is to be created.
    pub before: Option<Object>,
    pub desired: Object,
}

impl Upsert {
    pub fn unchanged(live: &Object) -> Result<Self> {
        Ok(Self { before: Some(live.clone()), desired: lifted(live)? })
    }

    pub fn changes_spec(&self) -> bool {
        let same = |before: Object| diff::same(&before.value()["spec"], &self.desired.value()["spec"]);
        !self.before.as_ref().is_some_and(|before| lifted(before).is_ok_and(same))
    }

    pub fn live<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Object> {
        snapshot.find(&self.desired.reference())
    }

    /// Writes the object with `fields` of its spec borrowed, unless it is held already.
    pub fn hold<'a>(&self, fields: &Value, snapshot: &'a Snapshot) -> Flow<&'a Object> {
        self.hold_with(fields, snapshot, |_| {})
    }

    /// An owner would undo the hold, and what its object wants already needs none.
    pub fn hold_unless_owned<'a>(&self, fields: &Value, snapshot: &'a Snapshot) -> Flow<&'a Object> {
        self.live(snapshot).filter(|live| live.controller().is_some()).map_or_else(|| self.hold(fields, snapshot), Ok)
    }

    /// As [`Self::hold`]; `also` joins the write that starts the hold.
    pub fn hold_with<'a>(&self, fields: &Value, snapshot: &'a Snapshot, also: fn(&mut Value)) -> Flow<&'a Object> {
        let Some(live) = self.same_object(snapshot)? else {
            return create(edited(&self.desired, |new| hold(new, fields))?);
        };
        if !is_held(live) || self.is_unwritten(live) {
            let mut held = self.written_over(live)?;
            hold(&mut held, fields);
            also(&mut held);
            ensure(live, |object| *object = held)?;
        }
        self.check_undisturbed(live, fields)?;
        Ok(live)
    }

    /// Leaves the object as it is to be.
    pub fn finish<'a>(&self, snapshot: &'a Snapshot) -> Flow<&'a Object> {
        let Some(live) = self.same_object(snapshot)? else { return create(self.desired.clone()) };
        let finished = self.written_over(live)?;
        ensure(live, |object| *object = finished)?;
        Ok(live)
    }

    fn same_object<'a>(&self, snapshot: &'a Snapshot) -> Result<Option<&'a Object>> {
        let live = self.live(snapshot);
        let was_replaced =
            self.before.as_ref().is_some_and(|before| live.is_none_or(|live| live.uid() != before.uid()));
        if was_replaced || live.is_some_and(Object::is_terminating) {
            return Err(Problem::error(format!("{} was deleted while this command ran", self.desired)));
        }
        Ok(live)
    }

    fn is_unwritten(&self, live: &Object) -> bool {
        let generation = |object: &Object| object.meta().generation;
        self.before.as_ref().is_some_and(|before| generation(before) == generation(live))
            && Self { before: Some(live.clone()), desired: self.desired.clone() }.changes_spec()
    }

    /// The live object without a hold, and with what this command changes in it.
    fn written_over(&self, live: &Object) -> Result<Value> {
        let mut object = lifted(live)?.to_value();
        let Some(before) = &self.before else { return Ok(object) };
        if before.meta().generation != live.meta().generation {
            return Ok(object);
        }
        if self.is_unwritten(live) {
            set(&mut object, &["spec"], self.desired.value()["spec"].clone());
        }
        let (before, desired) = (lifted(before)?, self.desired.meta());
        let maps = [
            ("labels", &before.meta().labels, &desired.labels),
            ("annotations", &before.meta().annotations, &desired.annotations),
        ];
        for (map, old, new) in maps {
            for key in old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)) {
                match new.get(key) {
                    Some(value) => set(&mut object, &["metadata", map, key], json!(value)),
                    None => drop(remove(&mut object, &["metadata", map, key])),
                }
            }
        }
        Ok(object)
    }

    /// Names and revisions were judged by the desired spec, and are safe only under the hold.
    fn check_undisturbed(&self, live: &Object, fields: &Value) -> Result<()> {
        let held = edited(&self.desired, |desired| hold(desired, fields))?;
        let changes = diff::of_specs(&held, live);
        // A field that appears may be a default of the server's; an item of a list is not.
        let Some(change) = changes.iter().find(|change| !change.from.is_null() || change.path.ends_with("[*]")) else {
            return Ok(());
        };
        let message = format!("{} of {live} was changed by someone else while it was held still", change.path);
        Err(Problem::error(message)
            .with_hint(format!("set it back to {}, and run the same command again", change.from)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Members from `done` on have a write to make, but for one that waits.
    fn batch(members: usize, done: usize, waiting: usize) -> Vec<String> {
        let step = |at: usize| {
            let pod =
                Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": at.to_string()}}))?;
            match at {
                _ if at < done => Ok(()),
                _ if at == waiting => wait(String::new(), Write::Create(pod)),
                _ => create(pod),
            }
        };
        match next(each(&Snapshot::default(), 0..members, step)).unwrap() {
            Next::Write(writes) => writes.iter().map(|write| write.object().name().to_owned()).collect(),
            other => vec![if matches!(other, Next::Done) { "done" } else { "wait" }.to_owned()],
        }
    }

    #[test]
    fn many_members_move_in_batches_that_end_at_a_wait() {
        assert_eq!(batch(100, 5, 50), ["5"]);
        assert_eq!(batch(300, 5, 50), ["5", "6", "7"]);
        assert_eq!(batch(300, 5, 6), ["5"]);
        assert_eq!(batch(300, 5, 5), ["wait"]);
        assert_eq!(batch(300, 300, 5), ["done"]);
    }
}
