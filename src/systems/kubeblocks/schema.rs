//! The fields and defaults of each kind, over all supported releases.

use serde_json::{Value, json};

use crate::model::Schema;
use crate::model::value::{remove, set_default, visit_mut};

type Keys = &'static [&'static str];

const STRATEGY: Keys = &["type", "rollingUpdate"];
const LIMITS: Keys = &["replicas", "maxUnavailable"];
const RETENTION: Keys = &["whenDeleted", "whenScaled"];
const ORDINALS: Keys = &["discrete", "ranges"];
const ROLE: Keys = &["name", "updatePriority", "participatesInQuorum", "isExclusive"];
const RESOURCES: Keys = &["requests", "limits", "claims"];
const CLAIM: Keys = &["name", "labels", "annotations", "persistentVolumeClaimName", "spec"];

#[rustfmt::skip]
const SET_SPEC: Keys = &[
    "configs", "defaultTemplateOrdinals", "disableDefaultHeadlessService", "enableInstanceAPI", "flatInstanceOrdinal",
    "instanceAssistantObjects", "instanceUpdateStrategy", "instances", "lifecycleActions", "memberUpdateStrategy",
    "membershipReconfiguration", "minReadySeconds", "offlineInstances", "ordinals", "parallelPodManagementConcurrency",
    "paused", "persistentVolumeClaimRetentionPolicy", "podManagementPolicy", "podUpdatePolicy", "podUpgradePolicy",
    "replicas", "roles", "selector", "stop", "template", "templateVars", "volumeClaimTemplates",
];

#[rustfmt::skip]
const SET_TEMPLATE: Keys = &[
    "annotations", "env", "images", "labels", "name", "ordinals", "replicas", "resources", "schedulingPolicy",
    "volumeClaimTemplates",
];

#[rustfmt::skip]
const INSTANCE_SPEC: Keys = &[
    "configs", "instanceAssistantObjects", "instanceSetName", "instanceTemplateName", "instanceUpdateStrategyType",
    "lifecycleActions", "minReadySeconds", "persistentVolumeClaimRetentionPolicy", "podUpdatePolicy",
    "podUpgradePolicy", "roles", "scaledDown", "selector", "template", "volumeClaimTemplates",
];

#[rustfmt::skip]
const CLUSTER_SPEC: Keys = &[
    "backup", "clusterDef", "componentSpecs", "restore", "runtimeClassName", "schedulingPolicy", "services",
    "shardings", "terminationPolicy", "topology",
];

#[rustfmt::skip]
const CLUSTER_ENTRY: Keys = &[
    "annotations", "componentDef", "configs", "disableExporter", "enableInstanceAPI", "env", "flatInstanceOrdinal",
    "instanceUpdateStrategy", "instances", "issuer", "labels", "name", "network", "offlineInstances", "ordinals",
    "parallelPodManagementConcurrency", "persistentVolumeClaimRetentionPolicy", "podUpdatePolicy", "podUpgradePolicy",
    "replicas", "resources", "schedulingPolicy", "serviceAccountName", "serviceRefs", "serviceVersion", "services",
    "stop", "systemAccounts", "tls", "volumeClaimTemplates", "volumes",
];

#[rustfmt::skip]
const COMPONENT_SPEC: Keys = &[
    "annotations", "compDef", "configs", "customActions", "disableExporter", "enableInstanceAPI", "env",
    "flatInstanceOrdinal", "instanceUpdateStrategy", "instances", "labels", "network", "offlineInstances", "ordinals",
    "parallelPodManagementConcurrency", "persistentVolumeClaimRetentionPolicy", "podUpdatePolicy", "podUpgradePolicy",
    "replicas", "resources", "runtimeClassName", "schedulingPolicy", "serviceAccountName", "serviceRefs",
    "serviceVersion", "services", "sidecars", "stop", "systemAccounts", "terminationPolicy", "tlsConfig",
    "volumeClaimTemplates", "volumes",
];

#[rustfmt::skip]
const COMPONENT_TEMPLATE: Keys = &[
    "annotations", "canary", "compDef", "env", "labels", "name", "ordinals", "replicas", "resources",
    "schedulingPolicy", "serviceVersion", "volumeClaimTemplates",
];

pub const SET: Schema = Schema {
    keys: &[
        ("spec", SET_SPEC),
        ("spec.instances.*", SET_TEMPLATE),
        ("spec.instances.*.ordinals", ORDINALS),
        ("spec.instances.*.resources", RESOURCES),
        ("spec.ordinals", ORDINALS),
        ("spec.instanceUpdateStrategy", STRATEGY),
        ("spec.instanceUpdateStrategy.rollingUpdate", LIMITS),
        ("spec.persistentVolumeClaimRetentionPolicy", RETENTION),
        ("spec.roles.*", ROLE),
    ],
    pod_templates: &["spec.template"],
    strategic_merge: false,
};

pub const INSTANCE: Schema = Schema {
    keys: &[("spec", INSTANCE_SPEC), ("spec.persistentVolumeClaimRetentionPolicy", RETENTION), ("spec.roles.*", ROLE)],
    ..SET
};

/// The schema of an owner that has a component's fields at each of the given paths.
macro_rules! owner_shape {
    ([$($own:expr),*], $($base:literal),+) => {
        Schema {
            keys: &[$($own,)* $(
                (concat!($base, ".instances.*"), COMPONENT_TEMPLATE),
                (concat!($base, ".instances.*.resources"), RESOURCES),
                (concat!($base, ".instanceUpdateStrategy"), STRATEGY),
                (concat!($base, ".instanceUpdateStrategy.rollingUpdate"), LIMITS),
                (concat!($base, ".ordinals"), ORDINALS),
                (concat!($base, ".persistentVolumeClaimRetentionPolicy"), RETENTION),
                (concat!($base, ".resources"), RESOURCES),
                (concat!($base, ".volumeClaimTemplates.*"), CLAIM),
            )+],
            pod_templates: &[],
            strategic_merge: false,
        }
    };
}

pub const COMPONENT: Schema = owner_shape!([("spec", COMPONENT_SPEC)], "spec");

pub const CLUSTER: Schema = owner_shape!(
    [
        ("spec", CLUSTER_SPEC),
        ("spec.componentSpecs.*", CLUSTER_ENTRY),
        ("spec.shardings.*", &["name", "offline", "shardTemplates", "shardingDef", "shards", "template"]),
        ("spec.shardings.*.template", CLUSTER_ENTRY)
    ],
    "spec.componentSpecs.*",
    "spec.shardings.*.template"
);

// Only the defaults that every release has are filled in, since the result may be written.

pub fn fill_set(set: &mut Value) {
    fill(set, "spec", "replicas", json!(1));
    fill(set, "spec.instances.*", "replicas", json!(1));
    fill_instance(set);
}

pub fn fill_instance(instance: &mut Value) {
    fill(instance, "spec", "minReadySeconds", json!(0));
    fill(instance, "spec.roles.*", "updatePriority", json!(0));
    fill(instance, "spec.roles.*", "participatesInQuorum", json!(false));
    // 1.1 and later default this field and 1.0 lacks it, so only its absence suits them all.
    visit_mut(instance, "spec.roles.*", &mut |role| {
        if role["isExclusive"] == false {
            remove(role, &["isExclusive"]);
        }
    });
    for list in ["containers", "initContainers"] {
        fill(instance, &format!("spec.template.spec.{list}.*.ports.*"), "protocol", json!("TCP"));
        for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
            fill(instance, &format!("spec.template.spec.{list}.*.{probe}.grpc"), "service", json!(""));
        }
    }
}

pub fn fill_cluster(cluster: &mut Value) {
    fill_entry(cluster, "spec.componentSpecs.*");
    fill_entry(cluster, "spec.shardings.*.template");
    fill(cluster, "spec.shardings.*.shardTemplates.*", "replicas", json!(1));
}

pub fn fill_component(component: &mut Value) {
    fill_entry(component, "spec");
    fill(component, "spec", "terminationPolicy", json!("Delete"));
}

fn fill_entry(owner: &mut Value, base: &str) {
    fill(owner, base, "replicas", json!(1));
    fill(owner, base, "podUpdatePolicy", json!("PreferInPlace"));
    fill(owner, &format!("{base}.instances.*"), "replicas", json!(1));
}

fn fill(root: &mut Value, path: &str, key: &str, default: Value) {
    visit_mut(root, path, &mut |parent| {
        if parent.is_object() {
            set_default(parent, &[key], default.clone());
        }
    });
}
