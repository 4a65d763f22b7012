//! What the labels and finalizers of a pod tell an AdvancedStatefulSet.

use serde::Deserialize;
use serde_json::Value;

use crate::model::value::{items, text};
use crate::model::{Meta, Selector};
use crate::systems::statefulset::{Marks, Spec};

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
