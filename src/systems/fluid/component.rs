//! A runtime's components that run as sets, and whether a change can reach them.

use serde_json::{Value, json};

use super::sync::{self, class_of, is_disabled};
use super::{RUNTIME, SET, SETS};
use crate::model::value::{set, text};
use crate::model::{Notice, Object, Reason, Result, diff};
use crate::sim::{Change, Context};

pub type Part = &'static str;
pub const MASTER: Part = "master";
pub const WORKER: Part = "worker";
/// In the order in which they are synced.
pub const PARTS: [Part; 2] = [MASTER, WORKER];
pub const RUNTIME_LABEL: &str = "cacheruntime.fluid.io/name";

pub struct Component {
    pub part: Part,
    /// Its set. For a runtime that is a plain manifest, the one that it would have.
    pub live: Option<Object>,
    /// The set once the runtime has done what it can.
    pub desired: Object,
    /// Why the runtime cannot give the set what its spec asks for.
    pub stall: Option<Notice>,
}

impl Component {
    /// Whether the runtime is yet to write the set.
    pub fn is_behind(&self) -> bool {
        self.live.as_ref().is_none_or(|live| !same_spec(live, &self.desired))
    }
}

pub fn set_name(runtime: &Object, part: Part) -> String {
    format!("{}-{part}", runtime.name())
}

/// The components as they are, with nothing changed.
pub fn standing(runtime: &Object, cx: Context) -> Result<Vec<Component>> {
    components(Change { live: Some(runtime), desired: runtime, after: cx.snapshot }, cx)
}

pub fn components(change: Change, cx: Context) -> Result<Vec<Component>> {
    let runtime = change.desired;
    let mut found = Vec::new();
    let mut halt = change.live.map(|live| stuck_in_setup(live, cx)).transpose()?.flatten();
    for part in PARTS {
        let name = set_name(runtime, part);
        let is_wanted = |runtime: &Object| {
            !is_disabled(runtime, part)
                && class_of(runtime, cx).is_none_or(|class| !class.value()["topology"][part].is_null())
        };
        let manifest = change.live.filter(|live| live.is_manifest() && is_wanted(live));
        let stored = cx.snapshot.get(&SET, runtime.namespace(), &name).cloned();
        let live = stored.map(Ok).or_else(|| manifest.map(|manifest| new_set(manifest, part, cx))).transpose()?;
        let (desired, stall) = match (&live, change.live) {
            (Some(live), before) => {
                let written = change.after.get(&SET, runtime.namespace(), &name).unwrap_or(live);
                let synced = sync::hand_down(before.unwrap_or(runtime), runtime, part, written, cx)?;
                match &halt {
                    _ if is_disabled(runtime, part) => (written.clone(), None),
                    Some(halt) if !same_spec(written, &synced) => (written.clone(), Some(halt.clone())),
                    _ => (synced, None),
                }
            }
            (None, _) if !is_wanted(runtime) => continue,
            (None, Some(before)) if is_set_up(before) => {
                halt = Some(never_created(runtime, &name));
                (new_set(runtime, part, cx)?, halt.clone())
            }
            (None, _) => (new_set(&at_creation(runtime, part)?, part, cx)?, None),
        };
        found.push(Component { part, live, desired, stall });
    }
    Ok(found)
}

pub fn is_set_up(runtime: &Object) -> bool {
    runtime.is_manifest() || !text(&runtime.value()["status"]["setupDuration"]).is_empty()
}

fn same_spec(one: &Object, other: &Object) -> bool {
    diff::same(&one.value()["spec"], &other.value()["spec"])
}

/// Setup needs every master and one worker ready, and nothing is synced before its end.
fn stuck_in_setup(runtime: &Object, cx: Context) -> Result<Option<Notice>> {
    for part in PARTS.into_iter().filter(|_| !is_set_up(runtime)) {
        let Some(set) = cx.snapshot.get(&SET, runtime.namespace(), &set_name(runtime, part)) else { continue };
        let instances = SETS.view(set, set, cx)?.instances;
        let broken: Vec<_> = instances.iter().filter(|instance| instance.health.is_broken()).collect();
        if let Some(first) = broken.first().filter(|_| part == MASTER || broken.len() == instances.len()) {
            let message =
                format!("{runtime} syncs nothing until its first setup ends, which waits for pod {}", first.name);
            return Ok(Some(
                Notice::new(Reason::SetupUnfinished, message).with_hint("delete the runtime and create it anew"),
            ));
        }
    }
    Ok(None)
}

fn never_created(runtime: &Object, set: &str) -> Notice {
    let message = format!("the set {set} is missing, and {runtime} creates sets only in its first setup");
    Notice::new(Reason::SetMissing, message)
        .with_hint("disable that component, or delete the runtime and create it anew")
}

/// The controller's own first write leaves out a count of 0, which then defaults to 1.
fn at_creation(runtime: &Object, part: Part) -> Result<Object> {
    let mut value = runtime.to_value();
    set(&mut value, &["spec", part, "replicas"], json!(sync::replicas(runtime.value(), runtime, part)?.max(1)));
    Object::from_value(&value)
}

/// The set that the runtime makes, as far as a plan depends on it.
fn new_set(runtime: &Object, part: Part, cx: Context) -> Result<Object> {
    let name = set_name(runtime, part);
    let labels = json!({RUNTIME_LABEL: runtime.name(), "cacheruntime.fluid.io/component-name": name});
    let of_class = class_of(runtime, cx).map(|class| &class.value()["topology"][part]["template"]["spec"]);
    let pod: Value = match of_class.filter(|pod| pod.is_object()) {
        Some(pod) => pod.clone(),
        None => json!({"containers": [{"name": part, "image": "(the class's image)"}]}),
    };
    let owner =
        json!({"apiVersion": runtime.api_version(), "kind": RUNTIME.name, "name": runtime.name(), "controller": true});
    let set = Object::from_value(&json!({
        "apiVersion": SET.api_version(runtime.version()),
        "kind": SET.name,
        "metadata": {"name": name, "namespace": runtime.namespace(), "ownerReferences": [owner]},
        "spec": {
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
            "updateStrategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"partition": 0, "podUpdatePolicy": "InPlaceIfPossible"},
            },
        },
    }))?;
    sync::hand_down(runtime, runtime, part, &set, cx)
}
