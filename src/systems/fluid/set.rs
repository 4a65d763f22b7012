//! Where Fluid's AdvancedStatefulSet differs from a StatefulSet.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::component::{Part, WORKER};
use super::{NAME, RUNTIME, SET, marks, sync};
use crate::model::value::{count, items, set_default, text, visit_mut};
use crate::model::{
    Action, Amount, Explanation, FieldPath, FieldRule, Meta, Notice, Object, Overrides, Problem, Reason, Result, Shape,
};
use crate::sim::ordinal::Ordinals;
use crate::sim::{Context, End, Layout, Tier};
use crate::systems::statefulset::{Dialect, InPlace, Marks, Rules, Spec, TEMPLATE, UpdatePolicy, Walk};

const IN_PLACE: &[InPlace] = &[
    InPlace { path: "spec.template.metadata", action: Action::Patch },
    InPlace { path: "spec.template.spec.containers[*].image", action: Action::Restart },
];
/// These reach new pods or claims at most.
const INERT: &[&str] = &["spec.serviceName", "spec.volumeClaimTemplates", "spec.volumeClaimUpdateStrategy"];
const HOOK: &[&str] = &["finalizersHandler", "labelsHandler", "markPodNotReady"];
const KEYS: &[(&str, &[&str])] = &[
    (
        "spec",
        &[
            "lifecycle",
            "ordinals",
            "persistentVolumeClaimRetentionPolicy",
            "podManagementPolicy",
            "replicas",
            "reserveOrdinals",
            "revisionHistoryLimit",
            "scaleStrategy",
            "selector",
            "serviceName",
            "template",
            "updateStrategy",
            "volumeClaimTemplates",
            "volumeClaimUpdateStrategy",
        ],
    ),
    ("spec.lifecycle", &["inPlaceUpdate", "preDelete", "preNormal"]),
    ("spec.lifecycle.inPlaceUpdate", HOOK),
    ("spec.lifecycle.preDelete", HOOK),
    ("spec.lifecycle.preNormal", HOOK),
    ("spec.ordinals", &["start"]),
    ("spec.persistentVolumeClaimRetentionPolicy", &["whenDeleted", "whenScaled"]),
    ("spec.scaleStrategy", &["maxUnavailable"]),
    ("spec.selector", &["matchExpressions", "matchLabels"]),
    ("spec.updateStrategy", &["rollingUpdate", "type"]),
    (
        "spec.updateStrategy.rollingUpdate",
        &[
            "inPlaceUpdateStrategy",
            "maxUnavailable",
            "minReadySeconds",
            "partition",
            "paused",
            "podUpdatePolicy",
            "unorderedUpdate",
        ],
    ),
    ("spec.updateStrategy.rollingUpdate.inPlaceUpdateStrategy", &["gracePeriodSeconds"]),
    ("spec.updateStrategy.rollingUpdate.unorderedUpdate", &["priorityStrategy"]),
    ("spec.updateStrategy.rollingUpdate.unorderedUpdate.priorityStrategy", &["orderPriority", "weightPriority"]),
];

pub struct Advanced;

impl Dialect for Advanced {
    fn layout(&self) -> Layout {
        let shape = |_: &Object| Shape { keys: KEYS, pod_templates: &[TEMPLATE], strategic_merge: false };
        Layout::new(&SET, Tier::Set, shape, fill_defaults)
    }

    fn controller(&self, _overrides: &Overrides) -> String {
        NAME.to_owned()
    }

    fn rules(&self, spec: &Spec, _live: Option<&Object>, _cx: Context) -> Result<Rules> {
        let rolling = spec.rolling_update();
        let reserved = reserved(&spec.value()["reserveOrdinals"]);
        let void = || {
            Notice::new(Reason::ReserveListVoid, "one entry of spec.reserveOrdinals is malformed, so all are ignored")
                .with_hint("write each as a number, or as a range such as \"1-3\"")
        };
        Ok(Rules {
            warnings: reserved.is_none().then(void).into_iter().collect(),
            ordinals: Ordinals::new(spec.start, spec.replicas, reserved.unwrap_or_default()),
            walk: Walk::BrokenInTurn,
            budget: spec.budget(spec.max_unavailable),
            min_ready_seconds: count(&rolling["minReadySeconds"]).and_then(|n| n.try_into().ok()).unwrap_or_default(),
            paused: rolling["paused"] == true,
            policy: match text(&rolling["podUpdatePolicy"]) {
                "InPlaceIfPossible" => UpdatePolicy::InPlaceIfPossible,
                "InPlaceOnly" => UpdatePolicy::InPlaceOnly,
                _ => UpdatePolicy::Recreate,
            },
            unordered: rolling["unorderedUpdate"].is_object(),
            creation_budget: creation_budget(spec)?,
            inert: INERT,
            assumptions: Vec::new(),
        })
    }

    fn objection(&self, live: Option<&Spec>, spec: &Spec, _rules: &Rules) -> Option<End> {
        let crashes = spec.value()["replicas"].is_null().then_some("without spec.replicas the controller crashes");
        if let Some(flaw) = crashes.or_else(|| spec.flaw()) {
            return Some(End::Rejected(Notice::new(
                Reason::InvalidSpec,
                format!("the spec is stored unchecked, but {flaw}"),
            )));
        }
        let live = live.filter(|live| live.replicas > 0)?;
        let gains_claim = spec.claim_names("").any(|claim| live.claim_names("").all(|known| known != claim));
        let what = if spec.selector != live.selector {
            "a new spec.selector"
        } else if gains_claim {
            "a new entry of spec.volumeClaimTemplates"
        } else {
            return None;
        };
        Some(End::Unknown(Notice::new(
            Reason::FieldNotModelled,
            format!("what {what} does to running pods is not modelled"),
        )))
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        let owner = cx.snapshot.owner(live).zip(part_of(live));
        owner.map(|(runtime, part)| sync::reverted_fields(runtime, part, live, desired, cx)).unwrap_or_default()
    }

    fn explain(&self, explanation: &mut Explanation) {
        let when = Some("it reaches new pods and claims at most".to_owned());
        let inert = |field: &&str| FieldRule { field: (*field).to_owned(), effect: "ignored", when: when.clone() };
        explanation.rules.extend(INERT.iter().map(inert));
        explanation.notes.extend([
            "Resources never change in place, on any version of Kubernetes.".to_owned(),
            "Under InPlaceOnly a field that needs a new pod blocks the update, with no Event.".to_owned(),
            "An unready pod uses the budget until its own turn comes.".to_owned(),
        ]);
    }

    fn in_place_fields(&self) -> &'static [InPlace] {
        IN_PLACE
    }

    /// It is built with the types of Kubernetes 1.29.
    fn unknown_pod_fields(&self) -> &'static [&'static str] {
        &[
            "resources",
            "hostnameOverride",
            "resourceClaims.*.resourceClaimName",
            "resourceClaims.*.resourceClaimTemplateName",
            "securityContext.appArmorProfile",
            "securityContext.seLinuxChangePolicy",
            "securityContext.supplementalGroupsPolicy",
            "containers.*.securityContext.appArmorProfile",
            "containers.*.volumeMounts.*.recursiveReadOnly",
            "initContainers.*.securityContext.appArmorProfile",
            "initContainers.*.volumeMounts.*.recursiveReadOnly",
        ]
    }

    fn pause_flag(&self) -> Option<&'static [&'static str]> {
        Some(&["spec", "updateStrategy", "rollingUpdate", "paused"])
    }

    fn reserve_field(&self) -> Option<&'static str> {
        Some("reserveOrdinals")
    }

    fn marks(&self, spec: &Spec, pod: Option<&Meta>, ordinal: usize, updated: bool) -> Marks {
        marks::read(spec, pod, ordinal, updated)
    }

    fn part(&self, set: &Object) -> Option<String> {
        part_of(set).map(str::to_owned)
    }

    fn loss(&self, set: &Object, action: Action) -> Option<Notice> {
        let message = match action {
            Action::Delete => "removed workers are not drained: their cached data must be loaded again from the store",
            Action::Recreate => "recreated workers lose the data cached in memory and in emptyDir tiers",
            Action::Restart => "restarted workers lose the data cached in process memory",
            _ => return None,
        };
        (part_of(set) == Some(WORKER)).then(|| Notice::new(Reason::CacheLoss, message))
    }
}

fn part_of(set: &Object) -> Option<Part> {
    let runtime = set.controller().filter(|owner| owner.is(&RUNTIME))?;
    let suffix = set.name().strip_prefix(&runtime.name)?.strip_prefix('-')?;
    super::component::PARTS.into_iter().find(|part| *part == suffix)
}

/// Nothing if any entry is malformed.
fn reserved(list: &Value) -> Option<Vec<RangeInclusive<usize>>> {
    let range = |entry: &Value| match entry {
        Value::String(range) => {
            let (first, last) = range.split_once('-')?;
            Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
        }
        number => count(number).map(|ordinal| ordinal..=ordinal),
    };
    items(list).iter().filter(|entry| entry.as_i64().is_none_or(|number| number >= 0)).map(range).collect()
}

fn creation_budget(spec: &Spec) -> Result<Option<usize>> {
    let field = &spec.value()["scaleStrategy"]["maxUnavailable"];
    match Amount::from_value(field) {
        None if field.is_null() => Ok(None),
        None => Err(Problem::error(format!("{}: spec.scaleStrategy.maxUnavailable is {field}", spec.object))
            .with_hint("give a count from 0, or a percentage such as \"25%\"")),
        amount => Ok(Some(spec.budget(amount))),
    }
}

fn fill_defaults(object: &mut Value) {
    visit_mut(object, "spec.updateStrategy.rollingUpdate", &mut |block| set_default(block, &["partition"], json!(0)));
}
