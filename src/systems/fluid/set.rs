//! Where Fluid's AdvancedStatefulSet differs from a StatefulSet.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::{Value, json};

use super::component::{self, Part, WORKER};
use super::{NAME, RUNTIME, SET};
use crate::model::value::{count, items, set_default, text, visit_mut};
use crate::model::{
    Action, Explanation, FieldPath, FieldRule, IntOrString, Meta, Notice, Object, Overrides, Problem, Reason, Result,
    Schema, Selector,
};
use crate::pod::in_place;
use crate::pod::template::validation_error;
use crate::sim::ordinal::{Marks, Ordinals, Rules, UpdateOrder, UpdatePolicy};
use crate::sim::{Context, End, Layout, Tier};
use crate::systems::statefulset::{Dialect, Spec, TEMPLATE};

const IN_PLACE: in_place::Table = &[("metadata", Action::Patch), ("spec.containers[*].image", Action::Restart)];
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
        let schema = |_: &Object| Schema { keys: KEYS, pod_templates: &[TEMPLATE], strategic_merge: false };
        Layout::new(&SET, Tier::Set, schema, fill_defaults)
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
            order: UpdateOrder::BrokenInTurn,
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
            ..Rules::default()
        })
    }

    fn refusal(&self, live: Option<&Spec>, spec: &Spec, _rules: &Rules) -> Option<End> {
        let crashes = spec.value()["replicas"].is_null().then_some("without spec.replicas the controller crashes");
        if let Some(invalid) = crashes.or_else(|| validation_error(spec.value())) {
            return Some(End::Rejected(Notice::new(
                Reason::InvalidSpec,
                format!("the spec is stored unchecked, but {invalid}"),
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
        Some(End::not_modelled(format!("what {what} does to running pods")))
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        let owner = cx.snapshot.owner(live).zip(part_of(live));
        owner.map(|(runtime, part)| component::reverted_fields(runtime, part, live, desired, cx)).unwrap_or_default()
    }

    fn explain(&self, explanation: &mut Explanation) {
        let inert = |field: &&str| FieldRule::new(field, "ignored", "it reaches new pods and claims at most");
        explanation.rules.extend(INERT.iter().map(inert));
        explanation.notes.extend([
            "Resources never change in place, on any version of Kubernetes.".to_owned(),
            "Under InPlaceOnly a field that needs a new pod blocks the update, with no Event.".to_owned(),
            "An unready pod uses the budget until its own turn comes.".to_owned(),
        ]);
    }

    fn in_place_fields(&self) -> in_place::Table {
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

    fn has_pause_flag(&self) -> bool {
        true
    }

    fn reserve_field(&self) -> Option<&'static str> {
        Some("reserveOrdinals")
    }

    fn marks(&self, spec: &Spec, pod: Option<&Meta>, ordinal: usize, updated: bool) -> Marks {
        read(spec, pod, ordinal, updated)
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
    match IntOrString::from_value(field) {
        None if field.is_null() => Ok(None),
        None => Err(Problem::error(format!("{}: spec.scaleStrategy.maxUnavailable is {field}", spec.object))
            .with_hint("give a count from 0, or a percentage such as \"25%\"")),
        amount => Ok(Some(spec.budget(amount))),
    }
}

fn fill_defaults(object: &mut Value) {
    visit_mut(object, "spec.updateStrategy.rollingUpdate", &mut |block| set_default(block, &["partition"], json!(0)));
}

const STATE: &str = "lifecycle.workload.fluid.io/state";
const SPECIFIED_DELETE: &str = "workload.fluid.io/specified-delete";
const GRACE: &str = "workload.fluid.io/inplace-update-grace";

/// Without `pod`, the marks of one that is made from `spec`.
pub fn read(spec: &Spec, pod: Option<&Meta>, ordinal: usize, updated: bool) -> Marks {
    let pod = match pod {
        Some(pod) => pod,
        None => &new_pod(spec, ordinal),
    };
    let lifecycle = &spec.value()["lifecycle"];
    let carries_any = |hook: &str| handlers(&lifecycle[hook], pod).any(|carried| carried);
    let lacks_any = |hook: &str| handlers(&lifecycle[hook], pod).any(|carried| !carried);
    let state = pod.labels.get(STATE).map_or("Normal", String::as_str);
    Marks {
        rank: rank(&spec.rolling_update()["unorderedUpdate"]["priorityStrategy"], pod),
        replace: pod.labels.contains_key(SPECIFIED_DELETE).then_some(SPECIFIED_DELETE),
        holds_deletion: carries_any("preDelete"),
        holds_update: carries_any("inPlaceUpdate"),
        closes_gate: items(&spec.template()["spec"]["readinessGates"])
            .iter()
            .any(|gate| gate["conditionType"] == "InPlaceUpdateReady"),
        held_after_update: lacks_any("inPlaceUpdate"),
        hooked: match state {
            "PreparingNormal" => lacks_any("preNormal"),
            "PreparingDelete" => true,
            "PreparingUpdate" if !updated => true,
            "PreparingUpdate" | "Updating" | "Updated" => lacks_any("inPlaceUpdate"),
            _ => false,
        },
        settling: state != "Normal" || pod.annotations.contains_key(GRACE),
    }
}

fn new_pod(spec: &Spec, ordinal: usize) -> Meta {
    let mut pod = Meta::deserialize(&spec.template()["metadata"]).unwrap_or_default();
    pod.labels.insert("statefulset.kubernetes.io/pod-name".into(), spec.pod_name(ordinal));
    pod.labels.insert("apps.kubernetes.io/pod-index".into(), ordinal.to_string());
    pod.labels.insert(STATE.into(), "PreparingNormal".into());
    pod
}

/// For each label and finalizer of a hook, whether the pod has it.
fn handlers<'a>(hook: &'a Value, pod: &'a Meta) -> impl Iterator<Item = bool> + 'a {
    let labels = hook["labelsHandler"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| pod.labels.get(key).map_or("", String::as_str) == text(value));
    labels.chain(items(&hook["finalizersHandler"]).iter().map(|name| pod.finalizers.iter().any(|own| name == own)))
}

fn rank(strategy: &Value, pod: &Meta) -> (i64, i64) {
    let weighted = items(&strategy["weightPriority"]);
    if !weighted.is_empty() {
        let matches =
            |term: &&Value| Selector::from_value(&term["matchSelector"]).is_some_and(|s| s.matches(&pod.labels));
        let weights = weighted.iter().filter(matches).filter_map(|term| term["weight"].as_i64());
        return (weights.fold(0, i64::saturating_add), 0);
    }
    let keys = items(&strategy["orderPriority"]).iter().map(|term| text(&term["orderedKey"]));
    match (1..).zip(keys).find_map(|(position, key)| Some((position, pod.labels.get(key)?))) {
        Some((position, value)) => {
            let digits = value.rsplit(|character: char| !character.is_ascii_digit()).next();
            (-position, digits.and_then(|digits| digits.parse().ok()).unwrap_or_default())
        }
        None => (0, 0),
    }
}
