//! A v1alpha1 group or set of groups as the conversion webhook stores it.

use serde_json::{Value, json};

use super::api::{GROUP_SET, V1ALPHA1, V1ALPHA2};
use super::group::WORKLOAD_ANNOTATION;
use super::shape;
use crate::model::value::{entry, items, items_mut, remove, set, text};
use crate::model::{Object, Problem, Result, diff};

/// The fields that v1alpha2 keeps as text in an annotation.
const PRESERVED: [(&str, &str); 2] = [
    ("podGroupPolicy", "conversion.workloads.x-k8s.io/v1alpha1-pod-group-policy"),
    ("coordination", "conversion.workloads.x-k8s.io/v1alpha1-coordination"),
];

/// Nothing unless `manifest` is v1alpha1 and `live` is v1alpha2.
pub fn convert(manifest: &Value, live: &Object) -> Result<Option<Value>> {
    if !text(&manifest["apiVersion"]).ends_with(V1ALPHA1.version) || live.version() != V1ALPHA2.version {
        return Ok(None);
    }
    let mut object = manifest.clone();
    let (from, to): (&[&str], &[&str]) = if live.is(&GROUP_SET) {
        shape::fill_group_set(&mut object);
        (V1ALPHA1.group_template, V1ALPHA2.group_template)
    } else {
        shape::fill_group(&mut object);
        (&["spec"], &["spec"])
    };
    let mut spec = remove(&mut object, from).unwrap_or_default();
    for (field, annotation) in PRESERVED {
        let stored = live.annotation(annotation).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        if !diff::same(&remove(&mut spec, &[field]).unwrap_or_default(), &stored) {
            return Err(Problem::error(format!(
                "{live} is served as v1alpha2, where a change of {field} is another object's"
            ))
            .with_hint("convert the manifest to v1alpha2, or make that change with kubectl apply"));
        }
    }
    items_mut(entry(&mut spec, &["roles"])).iter_mut().for_each(convert_role);
    set(&mut object, to, spec);
    set(&mut object, &["apiVersion"], json!(live.api_version()));
    Ok(Some(object))
}

fn convert_role(role: &mut Value) {
    let [workload, policy, template, reference, patch, leader_worker, components] =
        ["workload", "restartPolicy", "template", "templateRef", "templatePatch", "leaderWorkerSet", "components"]
            .map(|key| remove(role, &[key]).unwrap_or_default());
    let kind = format!("{}/{}", text(&workload["apiVersion"]), text(&workload["kind"]));
    set(role, &["annotations", WORKLOAD_ANNOTATION], json!(kind));
    let mut pattern = json!({});
    let mut give = |path: &[&str], value: &Value| {
        if !value.is_null() {
            set(&mut pattern, path, value.clone());
        }
    };
    let name = match (leader_worker.is_null(), items(&components).is_empty()) {
        (false, _) => "leaderWorkerPattern",
        (true, false) => "customComponentsPattern",
        (true, true) => "standalonePattern",
    };
    if name != "standalonePattern" {
        give(&["restartPolicyConfig"], &json!({}));
        give(&["restartPolicyConfig", "type"], &policy);
    }
    if name == "customComponentsPattern" {
        give(&["components"], &components);
    } else if !template.is_null() {
        give(&["template"], &template);
    } else {
        give(&["templateRef"], &reference);
        give(&["templateRef", "patch"], &patch);
    }
    give(&["size"], &leader_worker["size"]);
    give(&["leaderTemplatePatch"], &leader_worker["patchLeaderTemplate"]);
    give(&["workerTemplatePatch"], &leader_worker["patchWorkerTemplate"]);
    set(role, &[name], pattern);
}
