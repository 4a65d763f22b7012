//! The fields that every dialect has, and the templates that pods were made from.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Dialect;
use crate::model::diff::{encoded_changes, same_encoded};
use crate::model::value::{items, remove, text, visit_mut};
use crate::model::{
    Action, CONTROLLER_REVISION, Cause, ClaimTemplate, FieldChange, Footprint, IntOrString, Object, Result, Revision,
    Rounding, Selector, Snapshot,
};
use crate::pod::in_place;
use crate::pod::template::replica_count;
use crate::sim::Context;
use crate::sim::history::{self, Stored};
use crate::sim::ordinal::{Rules, UpdateDiff, UpdatePolicy, named_after};

pub const TEMPLATE: &str = "spec.template";

/// A set's spec, with its defaults.
#[derive(Debug, Clone)]
pub struct Spec {
    pub object: Object,
    pub replicas: usize,
    pub start: usize,
    /// `OrderedReady`, as opposed to `Parallel`.
    pub ordered: bool,
    pub strategy: Strategy,
    pub partition: usize,
    pub max_unavailable: Option<IntOrString>,
    /// Whether a scale-in deletes claims. A policy with either half missing or misspelt retains them all.
    pub deletes_claims: bool,
    pub selector: Option<Selector>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Rolling,
    /// `RollingUpdate` without its block, where the pods on the old revision stand in for a partition.
    BareRolling,
    OnDelete,
    /// Neither type. It rolls, but every new pod gets the newest template.
    Untyped,
}

#[derive(Deserialize)]
struct Fields {
    spec: SpecFields,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecFields {
    ordinals: Option<OrdinalFields>,
    update_strategy: Option<StrategyFields>,
}

#[derive(Deserialize)]
struct OrdinalFields {
    start: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StrategyFields {
    r#type: Option<String>,
    rolling_update: Option<RollingFields>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingFields {
    partition: Option<u32>,
    max_unavailable: Option<IntOrString>,
}

impl Spec {
    /// Each look at a rollout reads the set, which changes far less often than its pods.
    pub fn of(dialect: &dyn Dialect, set: &Object) -> Result<Self> {
        Result::clone(&set.derived(|set| Self::read(dialect, set.value())))
    }

    pub fn read(dialect: &dyn Dialect, object: &Value) -> Result<Self> {
        let mut filled = object.clone();
        (dialect.layout().fill_defaults)(&mut filled);
        for path in dialect.unknown_pod_fields() {
            let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
            visit_mut(&mut filled, &format!("{TEMPLATE}.spec.{parent}"), &mut |holder| drop(remove(holder, &[key])));
        }
        let object = Object::keeping(filled)?;
        let fields = object.parse::<Fields>()?.spec;
        let StrategyFields { r#type, rolling_update } = fields.update_strategy.unwrap_or_default();
        let strategy = match r#type.as_deref() {
            Some("RollingUpdate") if rolling_update.is_some() => Strategy::Rolling,
            Some("RollingUpdate") => Strategy::BareRolling,
            Some("OnDelete") => Strategy::OnDelete,
            _ => Strategy::Untyped,
        };
        let rolling = rolling_update.unwrap_or_default();
        let spec = &object.value()["spec"];
        let retention = &spec["persistentVolumeClaimRetentionPolicy"];
        Ok(Self {
            replicas: replica_count(&spec["replicas"], &object, "spec.replicas")?.unwrap_or_default(),
            start: fields.ordinals.and_then(|ordinals| ordinals.start).unwrap_or_default() as usize,
            ordered: spec["podManagementPolicy"] != "Parallel",
            strategy,
            partition: rolling.partition.unwrap_or_default() as usize,
            max_unavailable: rolling.max_unavailable,
            deletes_claims: retention["whenScaled"] == "Delete" && is_retention(&retention["whenDeleted"]),
            selector: Selector::from_value(&spec["selector"]),
            object,
        })
    }

    pub fn rules(&self, dialect: &dyn Dialect, live: Option<&Object>, cx: Context) -> Result<Rules> {
        let (ordered, on_delete, partition) = (self.ordered, self.strategy == Strategy::OnDelete, self.partition);
        Ok(Rules { ordered, on_delete, partition, ..dialect.rules(self, live, cx)? })
    }

    pub fn value(&self) -> &Value {
        &self.object.value()["spec"]
    }

    pub fn template(&self) -> &Value {
        &self.value()["template"]
    }

    pub fn rolling_update(&self) -> &Value {
        &self.value()["updateStrategy"]["rollingUpdate"]
    }

    /// A percentage is rounded down, and the result is at least 1.
    pub fn budget(&self, amount: Option<IntOrString>) -> usize {
        amount.map_or(1, |amount| amount.of(self.replicas, Rounding::Down).max(1))
    }

    pub fn pod_name(&self, ordinal: usize) -> String {
        format!("{}-{ordinal}", self.object.name())
    }

    pub fn claim_names<'a>(&'a self, pod: &'a str) -> impl Iterator<Item = String> + 'a {
        let templates = items(&self.value()["volumeClaimTemplates"]).iter();
        templates.map(move |claim| format!("{}-{pod}", text(&claim["metadata"]["name"])))
    }

    /// A pod of this template, with the set's claims.
    pub fn footprint(&self, template: &Value) -> Footprint {
        Footprint::of_template(template, items(&self.value()["volumeClaimTemplates"]).iter().map(ClaimTemplate::new))
    }
}

pub fn is_retention(policy: &Value) -> bool {
    matches!(text(policy), "Retain" | "Delete")
}

/// The revisions of a set, the oldest first. Those without an owner count, since the set will adopt them.
fn stored(set: &Object, snapshot: &Snapshot) -> Vec<Stored<Earlier>> {
    let is_orphan = |revision: &Object| {
        revision.controller().is_none()
            && revision.name().rsplit_once('-').is_some_and(|(maker, _)| maker == set.name())
    };
    let read = |revision: &&Object| {
        let mut template = revision.value()["data"]["spec"]["template"].clone();
        remove(&mut template, &["$patch"]);
        Earlier { name: revision.name().to_owned(), template }
    };
    let orphans = named_after(set, &CONTROLLER_REVISION, snapshot).into_iter().filter(|it| is_orphan(it));
    let own = snapshot.children(set, &CONTROLLER_REVISION).chain(orphans);
    history::numbered(own).iter().map(|it| it.map(read)).filter(|it| !it.template.template.is_null()).collect()
}

/// A ControllerRevision.
pub struct Earlier {
    pub name: String,
    pub template: Value,
}

pub fn revisions(dialect: &dyn Dialect, set: &Object, cx: Context) -> Vec<Revision> {
    let rules = Spec::of(dialect, set).and_then(|spec| spec.rules(dialect, Some(set), cx));
    let policy = rules.map_or(UpdatePolicy::Recreate, |rules| rules.policy);
    let templates: Vec<_> = stored(set, cx.snapshot).iter().map(|it| it.map(|it| it.template.clone())).collect();
    let changes = |old: &Value, new: &Value| template_changes(dialect, policy, old, new);
    history::describe(&templates, &set.value()["spec"]["template"], same_encoded, changes)
}

/// The template of a revision; by default of the last one that differs from the live template.
pub fn earlier_template(set: &Object, number: Option<i64>, cx: Context) -> Result<Earlier> {
    let differs = |earlier: &Earlier| !same_encoded(&earlier.template, &set.value()["spec"]["template"]);
    history::choose(stored(set, cx.snapshot), number, differs, (set, None))
}

/// The differences that make a new revision, each with what it alone does to a pod.
pub fn template_changes(dialect: &dyn Dialect, policy: UpdatePolicy, old: &Value, new: &Value) -> Vec<FieldChange> {
    let table = if policy == UpdatePolicy::Recreate { &[] } else { dialect.in_place_fields() };
    let mut changes = in_place::with_effects(table, encoded_changes(TEMPLATE, old, new));
    // Only an image that replaces another can be patched in.
    let is_one_sided =
        |it: &&mut FieldChange| it.effect == Some(Action::Restart) && [text(&it.from), text(&it.to)].contains(&"");
    changes.iter_mut().filter(is_one_sided).for_each(|change| change.effect = Some(Action::Recreate));
    changes
}

/// Finds the diff of each revision once.
pub struct Diffs<'a> {
    dialect: &'a dyn Dialect,
    policy: UpdatePolicy,
    desired: &'a Value,
    templates: HashMap<String, Value>,
    none_stored: bool,
    /// The revision that holds the desired template, if there is one yet.
    update: Option<String>,
    /// The revision of the last finished rollout.
    current: Option<String>,
    found: HashMap<String, Arc<UpdateDiff>>,
}

impl<'a> Diffs<'a> {
    /// The revision of every pod that is only assumed.
    pub const MANIFEST: &'static str = "manifest";

    pub fn new(
        dialect: &'a dyn Dialect,
        policy: UpdatePolicy,
        live: Option<&Spec>,
        is_assumed: bool,
        desired: &'a Spec,
        snapshot: &Snapshot,
    ) -> Self {
        let set = &live.unwrap_or(desired).object;

        let stored: Vec<_> = stored(set, snapshot).into_iter().filter(|_| !is_assumed).map(|it| it.template).collect();
        let none_stored = stored.is_empty();
        let status = if is_assumed {
            &json!({"updateRevision": Self::MANIFEST, "currentRevision": Self::MANIFEST})
        } else {
            &set.value()["status"]
        };
        // The status names the live template's revision only once the controller has seen that template.
        // A stored revision speaks for itself: a quantity in another notation changes no generation.
        let is_unread = |name: &&str| stored.iter().all(|each| each.name != *name);
        let named = status["updateRevision"].as_str().filter(|_| none_stored || set.is_observed()).filter(is_unread);
        let of_live = named.zip(live).map(|(name, live)| (name.to_owned(), live.template().clone()));
        let known: Vec<_> = stored.into_iter().map(|each| (each.name, each.template)).chain(of_live).collect();
        let update = known.iter().rfind(|(_, template)| same_encoded(template, desired.template()));
        let update = update.map(|(name, _)| name.clone());
        let templates: HashMap<_, _> = known.into_iter().collect();
        let current = status["currentRevision"].as_str().filter(|name| none_stored || templates.contains_key(*name));
        let current = current.map(str::to_owned);
        Self {
            dialect,
            policy,
            desired: desired.template(),
            templates,
            none_stored,
            update,
            current,
            found: HashMap::new(),
        }
    }

    /// Nothing for the desired revision.
    pub fn of(&mut self, revision: &str) -> Option<Arc<UpdateDiff>> {
        if self.update.as_deref() == Some(revision) {
            return None;
        }
        if !self.found.contains_key(revision) {
            self.found.insert(revision.to_owned(), Arc::new(self.measure(self.templates.get(revision))));
        }
        self.found.get(revision).cloned()
    }

    pub fn of_template(&self, template: &Value) -> Option<Arc<UpdateDiff>> {
        (!same_encoded(template, self.desired)).then(|| Arc::new(self.measure(Some(template))))
    }

    pub fn of_current(&mut self) -> Option<Arc<UpdateDiff>> {
        self.of(&self.current.clone()?)
    }

    pub fn current_template(&self) -> Option<&Value> {
        self.templates.get(self.current.as_ref()?)
    }

    pub fn is_current(&self, revision: &str) -> bool {
        self.current.as_deref() == Some(revision)
    }

    fn measure(&self, template: Option<&Value>) -> UpdateDiff {
        let Some(template) = template else {
            return UpdateDiff {
                action: Action::Recreate,
                causes: Cause::list([TEMPLATE]),
                certain: !self.none_stored,
            };
        };
        let changes = template_changes(self.dialect, self.policy, template, self.desired);
        let mildest = if self.policy == UpdatePolicy::Recreate { Action::Recreate } else { Action::Patch };
        let action = changes.iter().filter_map(|change| change.effect).max().unwrap_or(mildest);
        let decisive = changes.into_iter().filter(|change| change.effect == Some(action)).map(|change| change.path);
        let causes = Some(Cause::list(decisive)).filter(|causes| !causes.is_empty());
        UpdateDiff { action, causes: causes.unwrap_or_else(|| Cause::list(["status.updateRevision"])), certain: true }
    }
}
