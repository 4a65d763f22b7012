//! The dialect of Kubernetes itself.

use serde_json::{Value, json};

use super::spec::{Strategy, is_retention};
use super::{Dialect, Spec, TEMPLATE};
use crate::model::value::{entry, text, visit_mut};
use crate::model::{Explanation, FieldRule, IntOrString, Kind, Notice, Object, Overrides, Reason, Result, Schema};
use crate::pod::defaults;
use crate::pod::template::min_ready_seconds;
use crate::sim::ordinal::{Ordinals, Rules, UpdateOrder};
use crate::sim::{self, Context, End, KUBERNETES, Layout, Tier};

pub const STATEFUL_SET: Kind = Kind::new("apps", "StatefulSet", "statefulsets", &["v1"]).short(&["sts"]);
pub const MAX_UNAVAILABLE_GATE: &str = "MaxUnavailableStatefulSet";

const MAX_UNAVAILABLE: &str = "spec.updateStrategy.rollingUpdate.maxUnavailable";
const IMMUTABLE: [&str; 4] =
    ["spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"];
const KEYS: &[(&str, &[&str])] = &[
    (
        "spec",
        &[
            "minReadySeconds",
            "ordinals",
            "persistentVolumeClaimRetentionPolicy",
            "podManagementPolicy",
            "replicas",
            "revisionHistoryLimit",
            "selector",
            "serviceName",
            "template",
            "updateStrategy",
            "volumeClaimTemplates",
        ],
    ),
    ("spec.ordinals", &["start"]),
    ("spec.persistentVolumeClaimRetentionPolicy", &["whenDeleted", "whenScaled"]),
    ("spec.selector", &["matchExpressions", "matchLabels"]),
    ("spec.updateStrategy", &["rollingUpdate", "type"]),
    ("spec.updateStrategy.rollingUpdate", &["maxUnavailable", "partition"]),
];

pub struct Native;

impl Dialect for Native {
    fn layout(&self) -> Layout {
        let schema = |_: &Object| Schema { keys: KEYS, pod_templates: &[TEMPLATE], strategic_merge: true };
        Layout::new(&STATEFUL_SET, Tier::Set, schema, fill_defaults)
    }

    fn controller(&self, overrides: &Overrides) -> String {
        overrides.controller(KUBERNETES)
    }

    fn rules(&self, spec: &Spec, live: Option<&Object>, cx: Context) -> Result<Rules> {
        let (gate, ground) = gate(live, cx.overrides);
        let asked = spec.budget(spec.max_unavailable);
        let frees_broken =
            !spec.ordered && cx.overrides.version(KUBERNETES).is_some_and(|version| version >= (1, 37, None));
        let mut rules = Rules {
            ordinals: Ordinals::new(spec.start, spec.replicas, Vec::new()),
            order: match (gate, frees_broken) {
                (false, _) => UpdateOrder::OneByOne,
                (true, false) => UpdateOrder::Budget,
                (true, true) => UpdateOrder::BrokenFirst,
            },
            budget: if gate { asked } else { 1 },
            min_ready_seconds: min_ready_seconds(&spec.object),
            inert: if gate { &["spec.paused"] } else { &["spec.paused", MAX_UNAVAILABLE] },
            ..Rules::default()
        };
        // With one pod at a time and in order, both algorithms do the same.
        if let Some(ground) = ground.filter(|_| asked > 1 || !spec.ordered) {
            let message = format!("the gate {MAX_UNAVAILABLE_GATE} is {}: {ground}", if gate { "on" } else { "off" });
            let hint = format!("if it is not, pass --assume {MAX_UNAVAILABLE_GATE}={}", !gate);
            rules.assumptions.push(Notice::new(Reason::FeatureGate, message).with_hint(hint));
        }
        if !gate && asked > 1 {
            let message = format!("without the gate {MAX_UNAVAILABLE_GATE} the server drops maxUnavailable");
            rules.warnings.push(Notice::new(Reason::FieldDropped, message + ", and pods go one at a time"));
        }
        Ok(rules)
    }

    fn refusal(&self, live: Option<&Spec>, spec: &Spec, rules: &Rules) -> Option<End> {
        sim::refusal(live.map(|live| &live.object), &spec.object, &IMMUTABLE, &checks(spec, rules)).map(End::Rejected)
    }

    fn explain(&self, explanation: &mut Explanation) {
        explanation.rules.extend(IMMUTABLE.map(|field| FieldRule::new(field, "blocked", "the API server refuses it")));
        explanation.rules.push(FieldRule::new(
            MAX_UNAVAILABLE,
            "ignored",
            &format!("unless {MAX_UNAVAILABLE_GATE} is on"),
        ));
        explanation.notes.push("Spelling out a default in the template is no change.".into());
        explanation.notes.push("There is no pause field: a pause raises the partition and remembers it.".into());
    }
}

/// The gate's value, and the ground for it unless the user gave it.
pub fn gate(live: Option<&Object>, overrides: &Overrides) -> (bool, Option<&'static str>) {
    if let Some(given) = overrides.gate(MAX_UNAVAILABLE_GATE) {
        return (given, None);
    }
    // The server fills the field in while the gate is on, and drops it while it is off.
    let stored = live.filter(|live| !live.is_manifest());
    let block = stored.and_then(|live| live.value().pointer("/spec/updateStrategy/rollingUpdate")?.as_object());
    match (block.map(|block| block.contains_key("maxUnavailable")), overrides.version(KUBERNETES)) {
        (Some(true), _) => (true, Some("the server has kept maxUnavailable")),
        (Some(false), _) => (false, Some("the server has not filled in maxUnavailable")),
        (None, Some(version)) => (is_on_by_default(version), Some("that is this version's default")),
        (None, None) => (false, Some("nothing shows its value, and that is the default up to 1.34")),
    }
}

fn is_on_by_default(version: (u32, u32, Option<u32>)) -> bool {
    matches!(version, (1, 35, Some(0..=3))) || version >= (1, 37, None)
}

fn checks(spec: &Spec, rules: &Rules) -> [(bool, &'static str); 5] {
    let retention = &spec.value()["persistentVolumeClaimRetentionPolicy"];
    let bad_retention = !is_retention(&retention["whenScaled"]) || !is_retention(&retention["whenDeleted"]);
    let bad_budget = matches!(spec.max_unavailable, Some(IntOrString::Count(0) | IntOrString::Percent(0 | 101..)));
    [
        (spec.strategy == Strategy::Untyped, "updateStrategy.type must be RollingUpdate or OnDelete"),
        (
            spec.strategy == Strategy::OnDelete && !spec.rolling_update().is_null(),
            "with OnDelete, updateStrategy.rollingUpdate must be removed (set it to null)",
        ),
        (
            !matches!(text(&spec.value()["podManagementPolicy"]), "OrderedReady" | "Parallel"),
            "podManagementPolicy must be OrderedReady or Parallel",
        ),
        (bad_retention, "a retention policy must be Retain or Delete"),
        (rules.order != UpdateOrder::OneByOne && bad_budget, "maxUnavailable must be above 0 and at most 100%"),
    ]
}

fn fill_defaults(object: &mut Value) {
    let spec = entry(object, &["spec"]);
    defaults::add(spec, "", &json!({"replicas": 1, "podManagementPolicy": "OrderedReady", "revisionHistoryLimit": 10}));
    let retention = entry(spec, &["persistentVolumeClaimRetentionPolicy"]);
    defaults::add(retention, "", &json!({"whenDeleted": "Retain", "whenScaled": "Retain"}));
    let strategy = entry(spec, &["updateStrategy"]);
    if text(&strategy["type"]).is_empty() {
        defaults::add(strategy, "", &json!({"type": "RollingUpdate", "rollingUpdate": {}}));
    }
    if strategy["type"] == "RollingUpdate" {
        defaults::add(strategy, "rollingUpdate", &json!({"partition": 0}));
    }
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {}});
    defaults::add(spec, "volumeClaimTemplates.*", &claim);
    defaults::add(spec, "volumeClaimTemplates.*.spec", &json!({"volumeMode": "Filesystem"}));
    defaults::add(spec, "volumeClaimTemplates.*.status", &json!({"phase": "Pending"}));
    visit_mut(spec, "template.spec", &mut defaults::fill_pod);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strategy_with_a_type_gets_no_block() {
        let mut object = json!({"spec": {"updateStrategy": {"type": "RollingUpdate"}}});
        fill_defaults(&mut object);
        assert_eq!(object["spec"]["updateStrategy"], json!({"type": "RollingUpdate"}));
    }
}
