//! KubeBlocks' kinds, labels and annotations, and what it stores compressed.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::spec::NamedTemplate;
use crate::model::value::text;
use crate::model::{Kind, Object, Selector, Snapshot};

const WORKLOADS: &str = "workloads.kubeblocks.io";
const APPS: &str = "apps.kubeblocks.io";
const CONFIGS: &str = "parameters.kubeblocks.io";

// `v1alpha1` is read only to tell the user that 0.9 is not supported.
pub const SET: Kind = Kind::new(WORKLOADS, "InstanceSet", "instancesets", &["v1", "v1alpha1"]).short(&["its"]);
pub const INSTANCE: Kind = Kind::new(WORKLOADS, "Instance", "instances", &["v1"]).short(&["inst"]);
pub const CLUSTER: Kind = Kind::new(APPS, "Cluster", "clusters", &["v1", "v1alpha1"]);
pub const COMPONENT: Kind = Kind::new(APPS, "Component", "components", &["v1", "v1alpha1"]).short(&["cmp"]);
pub const DEFINITION: Kind = Kind::new(APPS, "ComponentDefinition", "componentdefinitions", &["v1"]).cluster_scoped();
pub const VERSION: Kind = Kind::new(APPS, "ComponentVersion", "componentversions", &["v1"]).cluster_scoped();
pub const TOPOLOGIES: Kind = Kind::new(APPS, "ClusterDefinition", "clusterdefinitions", &["v1"]).cluster_scoped();
pub const SHARDING: Kind = Kind::new(APPS, "ShardingDefinition", "shardingdefinitions", &["v1"]).cluster_scoped();
pub const OPS_REQUEST: Kind =
    Kind::new("operations.kubeblocks.io", "OpsRequest", "opsrequests", &["v1alpha1"]).short(&["ops"]);
/// That of 0.9, which some add-ons' examples still are.
pub const OLD_OPS_REQUEST: Kind = Kind::new(APPS, "OpsRequest", "opsrequests", &["v1alpha1"]);
pub const PARAMETERS: Kind =
    Kind::new(CONFIGS, "ParametersDefinition", "parametersdefinitions", &["v1alpha1"]).cluster_scoped();
pub const RENDERER: Kind =
    Kind::new(CONFIGS, "ParamConfigRenderer", "paramconfigrenderers", &["v1alpha1"]).cluster_scoped();
pub const COMPONENT_PARAMETER: Kind = Kind::new(CONFIGS, "ComponentParameter", "componentparameters", &["v1alpha1"]);

pub mod label {
    pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
    pub const SET_KIND: &str = "workloads.kubeblocks.io/managed-by";
    pub const SET: &str = "workloads.kubeblocks.io/instance";
    pub const INSTANCE: &str = "apps.kubeblocks.io/instance-name";
    pub const POD_NAME: &str = "apps.kubeblocks.io/pod-name";
    pub const REVISION: &str = crate::model::REVISION_LABEL;
    pub const ROLE: &str = "kubeblocks.io/role";
    pub const CLUSTER: &str = "app.kubernetes.io/instance";
    pub const COMPONENT: &str = "apps.kubeblocks.io/component-name";
    pub const SHARDING: &str = "apps.kubeblocks.io/sharding-name";
    pub const SHARD_TEMPLATE: &str = "apps.kubeblocks.io/shard-template";
    pub const SERVICE_VERSION: &str = "apps.kubeblocks.io/service-version";
    pub const DEFINITION: &str = "app.kubernetes.io/component";
    pub const RELEASE_PHASE: &str = "apps.kubeblocks.io/release-phase";
    pub const ROLLOUT: &str = "apps.kubeblocks.io/rollout-name";
}

pub mod annotation {
    pub const API_VERSION: &str = "kubeblocks.io/crd-api-version";
    /// The parent's generation when it last wrote the child.
    pub const GENERATION: &str = "kubeblocks.io/generation";
    pub const INSTANCE_REVISION: &str = "workloads.kubeblocks.io/instance-revision-hash";
    pub const RESTART: &str = "kubeblocks.io/restart";
    pub const CONFIG_RESTART: &str = "config.kubeblocks.io/restart";
    pub const CONFIG_HASH: &str = "config.kubeblocks.io/config-hash";
    pub const CLAIM_PREFIX: &str = "apps.kubeblocks.io/pvc-name-prefix";
    pub const TEMPLATE_REF: &str = "kubeblocks.io/template-ref";
    pub const NODE_SELECTOR_ONCE: &str = "workloads.kubeblocks.io/node-selector-once";
    pub const REPLICAS_STATUS: &str = "apps.kubeblocks.io/replicas-status";
    pub const POST_PROVISION_DONE: &str = "kubeblocks.io/post-provision-done";
    pub const PLACEMENT: &str = "apps.kubeblocks.io/multi-cluster-placement";
}

/// The containers that run KubeBlocks' own tools image.
pub const TOOL_CONTAINERS: [&str; 5] =
    ["kbagent", "kbagent-worker", "init-kbagent", "config-manager", "install-config-manager-tool"];

/// The labels that make a pod, claim or Instance a member of the set with this name.
pub fn set_keys(set: &str) -> [(&'static str, &str); 3] {
    [(label::MANAGED_BY, "kubeblocks"), (label::SET_KIND, "InstanceSet"), (label::SET, set)]
}

/// The labels that make a pod or claim a member of the Instance with this name.
pub fn instance_keys(instance: &str) -> [(&'static str, &str); 2] {
    [(label::MANAGED_BY, "kubeblocks"), (label::INSTANCE, instance)]
}

/// Selects everything below a Cluster.
pub fn cluster_selector(cluster: &str) -> Selector {
    Selector::of([(label::MANAGED_BY, "kubeblocks"), (label::CLUSTER, cluster)])
}

/// The pods, claims or Instances of the set with this name.
pub fn set_members<'a>(kind: &Kind, namespace: &str, set: &str, snapshot: &'a Snapshot) -> Vec<&'a Object> {
    let mut members = snapshot.labelled(kind, namespace, label::SET, set);
    members.retain(|object| is_set_member(object, set));
    members
}

/// The pods or claims of the Instance with this name.
pub fn instance_members<'a>(kind: &Kind, namespace: &str, instance: &str, snapshot: &'a Snapshot) -> Vec<&'a Object> {
    let mut members = snapshot.labelled(kind, namespace, label::INSTANCE, instance);
    members.retain(|object| is_instance_member(object, instance));
    members
}

pub fn is_set_member(object: &Object, set: &str) -> bool {
    is_member(object, &set_keys(set), &SET, set)
}

pub fn is_instance_member(object: &Object, instance: &str) -> bool {
    is_member(object, &instance_keys(instance), &INSTANCE, instance)
}

/// Membership goes by labels. An owner reference may be missing, and its UID is never compared.
fn is_member(object: &Object, keys: &[(&str, &str)], kind: &Kind, parent: &str) -> bool {
    let owners = &object.meta().owner_references;
    keys.iter().rev().all(|(key, value)| object.label(key) == Some(value))
        && (owners.is_empty() || owners.iter().any(|owner| owner.is(kind) && owner.name == parent))
}

/// Whether `child` was last written from the present generation of `parent`.
pub fn has_generation_of(child: &Object, parent: &Object) -> bool {
    child.annotation(annotation::GENERATION).and_then(|text| text.parse().ok()) == Some(parent.meta().generation)
}

/// Several times the revision map of the largest set.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

/// A map from member name to revision. It is empty if it cannot be read.
pub fn revisions(map: &Value) -> BTreeMap<String, String> {
    match map["zstd"].as_str() {
        Some(packed) => unpack(packed),
        None => Deserialize::deserialize(map).ok(),
    }
    .unwrap_or_default()
}

/// The name of the ConfigMap that holds more of the set's templates.
pub fn template_source(set: &Object) -> Option<String> {
    serde_json::from_str::<BTreeMap<String, String>>(set.annotation(annotation::TEMPLATE_REF)?).ok()?.remove(set.name())
}

/// Nothing if they cannot be decoded.
pub fn templates(config_map: &Object) -> Option<Vec<NamedTemplate>> {
    unpack(text(&config_map.value()["binaryData"]["instances"]))
}

fn unpack<T: DeserializeOwned>(packed: &str) -> Option<T> {
    let frame = base64::engine::general_purpose::STANDARD.decode(packed).ok()?;
    let mut json = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(frame.as_slice()).ok()?;
    decoder.take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
