//! The keys and defaults of each kind, and a v1alpha1 group as the conversion webhook stores it.

use serde_json::{Value, json};

use super::api::{Api, GROUP_SET, V1ALPHA1, V1ALPHA2};
use super::role::WORKLOAD_ANNOTATION;
use crate::model::value::{entry, items, items_mut, remove, set, set_default, text, visit_mut};
use crate::model::{Object, Problem, Result, Schema, diff};

/// Where a count or a size may be, below that of a set of groups, a role or a set.
pub const NESTS: &[&str] = &[
    "groupTemplate",
    "template",
    "spec",
    "roles",
    "leaderWorkerPattern",
    "leaderWorkerSet",
    "customComponentsPattern",
    "instanceTemplate",
    "roleInstanceTemplate",
    "components",
];

const HOOK: &[&str] = &["finalizersHandler", "labelsHandler", "markPodNotReady"];
const STRATEGY: &[&str] = &["inPlaceUpdateStrategy", "maxSurge", "maxUnavailable", "partition", "paused", "type"];
const RESTART: &[&str] = &["baseDelaySeconds", "maxDelaySeconds", "type"];
const INSTANCE_1: &[&str] = &["components", "podGroupPolicy", "readinessGates", "readyPolicy", "restartPolicy"];
const INSTANCE_2: &[&str] = &["components", "readinessGates", "readyPolicy", "restartPolicy", "restartPolicyConfig"];
const COMPONENT_1: &[&str] = &["name", "serviceName", "size", "template"];
const COMPONENT_2: &[&str] = &["annotations", "labels", "name", "serviceName", "size", "template"];

#[rustfmt::skip]
const SET_1: &[&str] = &[
    "instanceTemplate", "lifecycle", "minReadySeconds", "replicas", "revisionHistoryLimit", "scaleStrategy",
    "selector", "updateStrategy",
];
#[rustfmt::skip]
const SET_2: &[&str] = &[
    "lifecycle", "minReadySeconds", "podManagementPolicy", "replicas", "revisionHistoryLimit", "roleInstanceTemplate",
    "scaleStrategy", "selector", "updateStrategy",
];
#[rustfmt::skip]
const ROLE_1: &[&str] = &[
    "annotations", "components", "dependencies", "engineRuntimes", "labels", "leaderWorkerSet", "minReadySeconds",
    "name", "replicas", "restartPolicy", "rolloutStrategy", "scalingAdapter", "servicePorts", "template",
    "templatePatch", "templateRef", "workload",
];
#[rustfmt::skip]
const ROLE_2: &[&str] = &[
    "annotations", "customComponentsPattern", "dependencies", "engineRuntimes", "labels", "leaderWorkerPattern",
    "minReadySeconds", "name", "podManagementPolicy", "replicas", "rolloutStrategy", "scalingAdapter", "servicePorts",
    "standalonePattern",
];
#[rustfmt::skip]
const LEADER_WORKER_2: &[&str] = &[
    "leaderTemplatePatch", "restartPolicy", "restartPolicyConfig", "sharedServiceSelection", "size", "template",
    "templateRef", "workerTemplatePatch",
];

macro_rules! set_shape {
    ($spec:expr, $template:literal, $to_delete:literal, $instance:expr, $component:expr) => {
        Schema {
            keys: &[
                ("spec", $spec),
                (concat!("spec.", $template), $instance),
                (concat!("spec.", $template, ".components.*"), $component),
                ("spec.updateStrategy", STRATEGY),
                ("spec.scaleStrategy", &["maxUnavailable", $to_delete]),
                ("spec.lifecycle", &["inPlaceUpdate", "preDelete"]),
                ("spec.lifecycle.inPlaceUpdate", HOOK),
                ("spec.lifecycle.preDelete", HOOK),
            ],
            pod_templates: &[concat!("spec.", $template, ".components.*.template")],
            strategic_merge: false,
        }
    };
}

/// A v1alpha1 group's spec at `$root`, below the maps in `$above`.
macro_rules! group_shape_1 {
    ($root:literal $(, $above:expr)*) => {
        Schema {
            keys: &[
                $($above,)*
                ($root, &["coordination", "podGroupPolicy", "roleTemplates", "roles"]),
                (concat!($root, ".coordination.*"), &["name", "roles", "strategy"]),
                (concat!($root, ".coordination.*.strategy"), &["rollingUpdate", "scaling"]),
                (concat!($root, ".coordination.*.strategy.rollingUpdate"), &["maxSkew", "maxUnavailable", "partition"]),
                (concat!($root, ".coordination.*.strategy.scaling"), &["maxSkew", "progression"]),
                (concat!($root, ".roleTemplates.*"), &["name", "template"]),
                (concat!($root, ".roles.*"), ROLE_1),
                (concat!($root, ".roles.*.components.*"), COMPONENT_1),
                (concat!($root, ".roles.*.leaderWorkerSet"), &["patchLeaderTemplate", "patchWorkerTemplate", "size"]),
                (concat!($root, ".roles.*.rolloutStrategy"), &["rollingUpdate", "type"]),
                (concat!($root, ".roles.*.rolloutStrategy.rollingUpdate"), STRATEGY),
                (concat!($root, ".roles.*.scalingAdapter"), &["enable"]),
                (concat!($root, ".roles.*.workload"), &["apiVersion", "kind"]),
            ],
            pod_templates: &[
                concat!($root, ".roleTemplates.*.template"),
                concat!($root, ".roles.*.template"),
                concat!($root, ".roles.*.templatePatch"),
                concat!($root, ".roles.*.leaderWorkerSet.patchLeaderTemplate"),
                concat!($root, ".roles.*.leaderWorkerSet.patchWorkerTemplate"),
                concat!($root, ".roles.*.components.*.template"),
            ],
            strategic_merge: false,
        }
    };
}

macro_rules! group_shape_2 {
    ($root:literal $(, $above:expr)*) => {
        Schema {
            keys: &[
                $($above,)*
                ($root, &["roleTemplates", "roles"]),
                (concat!($root, ".roleTemplates.*"), &["name", "template"]),
                (concat!($root, ".roles.*"), ROLE_2),
                (concat!($root, ".roles.*.standalonePattern"), &["template", "templateRef"]),
                (concat!($root, ".roles.*.standalonePattern.templateRef"), &["name", "patch"]),
                (concat!($root, ".roles.*.leaderWorkerPattern"), LEADER_WORKER_2),
                (concat!($root, ".roles.*.leaderWorkerPattern.templateRef"), &["name", "patch"]),
                (concat!($root, ".roles.*.leaderWorkerPattern.restartPolicyConfig"), RESTART),
                (concat!($root, ".roles.*.customComponentsPattern"), &["components", "restartPolicy", "restartPolicyConfig"]),
                (concat!($root, ".roles.*.customComponentsPattern.components.*"), COMPONENT_2),
                (concat!($root, ".roles.*.customComponentsPattern.restartPolicyConfig"), RESTART),
                (concat!($root, ".roles.*.rolloutStrategy"), &["rollingUpdate", "type"]),
                (concat!($root, ".roles.*.rolloutStrategy.rollingUpdate"), STRATEGY),
                (concat!($root, ".roles.*.scalingAdapter"), &["enable", "labels"]),
            ],
            pod_templates: &[
                concat!($root, ".roleTemplates.*.template"),
                concat!($root, ".roles.*.standalonePattern.template"),
                concat!($root, ".roles.*.standalonePattern.templateRef.patch"),
                concat!($root, ".roles.*.leaderWorkerPattern.template"),
                concat!($root, ".roles.*.leaderWorkerPattern.templateRef.patch"),
                concat!($root, ".roles.*.leaderWorkerPattern.leaderTemplatePatch"),
                concat!($root, ".roles.*.leaderWorkerPattern.workerTemplatePatch"),
                concat!($root, ".roles.*.customComponentsPattern.components.*.template"),
            ],
            strategic_merge: false,
        }
    };
}

pub fn instance(api: &Api) -> Schema {
    let keys: &[_] = if api.is_v1alpha1() {
        &[("spec", INSTANCE_1), ("spec.components.*", COMPONENT_1)]
    } else {
        &[("spec", INSTANCE_2), ("spec.components.*", COMPONENT_2)]
    };
    Schema { keys, pod_templates: &["spec.components.*.template"], strategic_merge: false }
}

pub fn instance_set(api: &Api) -> Schema {
    if api.is_v1alpha1() {
        set_shape!(SET_1, "instanceTemplate", "instanceToDelete", INSTANCE_1, COMPONENT_1)
    } else {
        set_shape!(SET_2, "roleInstanceTemplate", "roleInstanceToDelete", INSTANCE_2, COMPONENT_2)
    }
}

pub fn group(api: &Api) -> Schema {
    if api.is_v1alpha1() { group_shape_1!("spec") } else { group_shape_2!("spec") }
}

pub fn group_set(api: &Api) -> Schema {
    if api.is_v1alpha1() {
        group_shape_1!("spec.template", ("spec", &["replicas", "template"]))
    } else {
        group_shape_2!(
            "spec.groupTemplate.spec",
            ("spec", &["groupTemplate", "replicas"]),
            ("spec.groupTemplate", &["annotations", "labels", "spec"])
        )
    }
}

/// Gives each map that exists at `path` the values that it lacks.
fn fill(root: &mut Value, path: &str, defaults: &Value) {
    visit_mut(root, path, &mut |map| {
        for (key, value) in defaults.as_object().into_iter().flatten().filter(|_| map.is_object()).collect::<Vec<_>>() {
            set_default(map, &[key], value.clone());
        }
    });
}

fn restart_delays() -> Value {
    json!({"baseDelaySeconds": 30, "maxDelaySeconds": 600})
}

pub fn fill_instance(object: &mut Value) {
    fill(object, "spec", &json!({"readyPolicy": "AllPodReady"}));
    fill(object, "spec.restartPolicyConfig", &restart_delays());
}

pub fn fill_set(object: &mut Value) {
    if !Api::named(text(&object["apiVersion"])).is_v1alpha1() {
        fill(object, "spec", &json!({"podManagementPolicy": "Parallel", "revisionHistoryLimit": 10}));
    }
}

pub fn fill_group_set(object: &mut Value) {
    fill(object, "spec", &json!({"replicas": 1}));
    let api = Api::named(text(&object["apiVersion"]));
    visit_mut(object, &api.group_template.join("."), &mut |spec| fill_group_spec(api, spec));
}

pub fn fill_group(object: &mut Value) {
    let api = Api::named(text(&object["apiVersion"]));
    visit_mut(object, "spec", &mut |spec| fill_group_spec(api, spec));
}

fn fill_group_spec(api: &Api, spec: &mut Value) {
    let tcp = json!({"protocol": "TCP"});
    fill(spec, "roles.*", &json!({"replicas": 1, "minReadySeconds": 0}));
    fill(spec, "roles.*.rolloutStrategy", &json!({"type": "RollingUpdate"}));
    fill(spec, "roles.*.rolloutStrategy.rollingUpdate", &json!({"maxUnavailable": 1, "maxSurge": 0, "partition": 0}));
    fill(spec, "roles.*.scalingAdapter", &json!({"enable": false}));
    fill(spec, "roles.*.servicePorts.*", &tcp);
    fill(spec, "roles.*.engineRuntimes.*.containers.*.ports.*", &tcp);
    // Components and patches have no schema, so their ports get no default.
    for holder in ["roleTemplates.*", "roles.*", "roles.*.standalonePattern", "roles.*.leaderWorkerPattern"] {
        for list in ["containers", "initContainers"] {
            fill(spec, &format!("{holder}.template.spec.{list}.*.ports.*"), &tcp);
        }
    }
    if api.is_v1alpha1() {
        fill(spec, "roles.*", &json!({"workload": {}}));
        fill(spec, "roles.*.workload", &json!({"apiVersion": "apps/v1", "kind": "StatefulSet"}));
        fill(spec, "roles.*.leaderWorkerSet", &json!({"size": 1}));
        fill(spec, "coordination.*.strategy.scaling", &json!({"progression": "OrderScheduled"}));
        fill(spec, "podGroupPolicy.kubeScheduling", &json!({"scheduleTimeoutSeconds": 60}));
    } else {
        fill(spec, "roles.*", &json!({"podManagementPolicy": "Parallel"}));
        fill(spec, "roles.*.leaderWorkerPattern", &json!({"size": 1}));
        fill(spec, "roles.*.leaderWorkerPattern.restartPolicyConfig", &restart_delays());
        fill(spec, "roles.*.customComponentsPattern.restartPolicyConfig", &restart_delays());
    }
}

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
        fill_group_set(&mut object);
        (V1ALPHA1.group_template, V1ALPHA2.group_template)
    } else {
        fill_group(&mut object);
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
