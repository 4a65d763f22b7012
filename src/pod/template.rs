//! Pod templates, which every system has.

use serde_json::Value;

use super::AsPod;
use crate::model::value::{entry, items, items_mut, text};
use crate::model::{Draft, MAX_REPLICAS, Object, Problem, Result, Selector, Setting};

/// The annotation by which `kubectl rollout restart` makes a new template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Sets a field of the containers and init containers called `container`, or of all for `*`.
///
/// Returns how many there were, and adds the name of every container to `seen`.
pub fn set_containers(pod_template: &mut Value, container: &str, setting: &Setting, seen: &mut Vec<String>) -> usize {
    let mut matched = 0;
    for list in ["/spec/containers", "/spec/initContainers"] {
        for each in pod_template.pointer_mut(list).map(items_mut).unwrap_or_default() {
            let name = text(&each["name"]).to_owned();
            if container == "*" || name == container {
                setting.apply(each);
                matched += 1;
            }
            if !seen.contains(&name) {
                seen.push(name);
            }
        }
    }
    matched
}

/// The same in the `spec.template` of an object.
pub fn set_own_containers(object: &Object, container: &str, setting: &Setting, draft: &mut Draft) -> Result<()> {
    let mut seen = Vec::new();
    match set_containers(entry(draft.edit(object), &["spec", "template"]), container, setting, &mut seen) {
        0 => Err(no_such_container(object, container, &seen)),
        _ => Ok(()),
    }
}

/// Why no controller can run the selector and the template of this spec.
pub fn validation_error(spec: &Value) -> Option<&'static str> {
    let labels = serde_json::from_value(spec["template"]["metadata"]["labels"].clone()).unwrap_or_default();
    match Selector::from_value(&spec["selector"]).filter(|selector| !selector.is_empty()) {
        None => Some("spec.selector is missing, empty or malformed"),
        Some(selector) if !selector.matches(&labels) => Some("spec.selector does not match the template's labels"),
        Some(_) if items(&spec["template"]["spec"]["containers"]).is_empty() => Some("the template has no container"),
        Some(_) => None,
    }
}

/// Whether a container of a pod spec uses a volume; with `to_write`, for more than reading.
pub fn is_mounted(pod_spec: &Value, volume: &str, to_write: bool) -> bool {
    let containers = items(&pod_spec["containers"]).iter().chain(items(&pod_spec["initContainers"]));
    let mut mounts =
        containers.flat_map(|each| items(&each["volumeMounts"]).iter().chain(items(&each["volumeDevices"])));
    mounts.any(|mount| mount["name"] == volume && !(to_write && mount["readOnly"] == true))
}

/// The claims that a pod uses, of those that `is_lost` picks.
pub fn lost_claims(pod: &Object, is_lost: impl Fn(&str) -> bool) -> Vec<String> {
    let mut claims = pod.pod().map(|pod| pod.claims.clone()).unwrap_or_default();
    claims.retain(|claim| {
        let uses = |volume: &Value| {
            volume["persistentVolumeClaim"]["claimName"] == **claim
                && is_mounted(&pod.value()["spec"], text(&volume["name"]), false)
        };
        is_lost(claim) && items(&pod.value()["spec"]["volumes"]).iter().any(uses)
    });
    claims
}

/// The error for a name that matched nothing in `holder`.
pub fn no_such_container(holder: impl std::fmt::Display, container: &str, seen: &[String]) -> Problem {
    Problem::error(format!("{holder} has no container named {container:?}"))
        .with_hint(format!("its containers are: {}", seen.join(", ")))
}

/// Reads a count of instances or pods at `path` of `holder`. Nothing if the field is absent.
pub fn replica_count(value: &Value, holder: impl std::fmt::Display, path: &str) -> Result<Option<usize>> {
    match crate::model::value::count(value) {
        Some(count) if count <= MAX_REPLICAS => Ok(Some(count)),
        None if value.is_null() => Ok(None),
        _ => Err(Problem::error(format!("{holder}: {path} is {value}"))
            .with_hint(format!("give a whole number from 0 to {MAX_REPLICAS}"))),
    }
}

pub fn min_ready_seconds(set: &Object) -> u32 {
    set.value()["spec"]["minReadySeconds"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0)
}
