//! Steps written as straight code: each returns at once if it is done, or else stops with what to do.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::value::{items, remove, set, text};
use crate::model::{Next, Notice, Object, OwnerRef, Problem, Propagation, Reason, Result, Snapshot, Write};

pub type Labels = BTreeMap<String, String>;
pub type Flow<T = ()> = Result<T, Stop>;

pub enum Stop {
    Write(Box<Write>),
    /// With what the controller is expected to do meanwhile, which a rehearsal does in its place.
    Wait(Box<(Notice, Write)>),
    Fail(Problem),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Fail(problem)
    }
}

pub fn next(flow: Flow) -> Result<Next> {
    match flow {
        Ok(()) => Ok(Next::Done),
        Err(Stop::Write(write)) => Ok(Next::Write(*write)),
        Err(Stop::Wait(wait)) => Ok(Next::Wait(wait.0)),
        Err(Stop::Fail(problem)) => Err(problem),
    }
}

/// Runs all steps on a copy of the cluster. Returns our writes and what they leave.
pub fn rehearse(snapshot: &Snapshot, steps: impl Fn(&Snapshot) -> Flow) -> Result<(Vec<Write>, Snapshot)> {
    let (mut writes, mut world, mut step) = (Vec::new(), snapshot.clone(), 0);
    loop {
        let write = match steps(&world) {
            Ok(()) => return Ok((writes, world)),
            Err(Stop::Fail(problem)) => return Err(problem),
            Err(Stop::Wait(wait)) => wait.1,
            Err(Stop::Write(write)) => {
                writes.push((*write).clone());
                *write
            }
        };
        step += 1;
        store(&write, step, &mut world)?;
    }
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
    let dependents: Vec<_> = world.objects().filter(|object| object.is_controlled_by(owner)).cloned().collect();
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
    drop_from_list(object, "ownerReferences", |reference| reference["uid"] == uid);
}

pub fn drop_from_list(object: &mut Value, list: &str, unwanted: impl Fn(&Value) -> bool) {
    let Some(entries) = object.pointer_mut(&format!("/metadata/{list}")).and_then(Value::as_array_mut) else { return };
    entries.retain(|entry| !unwanted(entry));
    if entries.is_empty() {
        remove(object, &["metadata", list]);
    }
}
