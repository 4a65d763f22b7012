//! The kinds that tests use, and schemaless definitions of those that are not built in.

use serde_json::{Value, json};

const BUILT_IN: [(&str, &[&str]); 5] = [
    ("v1", &["Pod", "PersistentVolumeClaim", "ConfigMap", "Event", "Service", "ServiceAccount"]),
    ("apps/v1", &["StatefulSet", "ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet"]),
    ("storage.k8s.io/v1", &["StorageClass"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]),
];

/// RBG's groups are served at one version only, since nothing here could convert them.
const CUSTOM: [(&str, &[&str]); 9] = [
    ("leaderworkerset.x-k8s.io/v1", &["LeaderWorkerSet"]),
    ("workloads.kubeblocks.io/v1", &["InstanceSet", "Instance"]),
    (
        "apps.kubeblocks.io/v1",
        &["Cluster", "Component", "ClusterDefinition", "ComponentDefinition", "ComponentVersion", "ShardingDefinition"],
    ),
    ("operations.kubeblocks.io/v1alpha1", &["OpsRequest"]),
    (
        "parameters.kubeblocks.io/v1alpha1",
        &["ComponentParameter", "Parameter", "ParametersDefinition", "ParamConfigRenderer"],
    ),
    ("workloads.x-k8s.io/v1alpha1", &["InstanceSet", "Instance"]),
    (
        "workloads.x-k8s.io/v1alpha2",
        &[
            "RoleBasedGroupSet",
            "RoleBasedGroup",
            "RoleBasedGroupScalingAdapter",
            "CoordinatedPolicy",
            "RoleInstanceSet",
            "RoleInstance",
        ],
    ),
    ("workload.fluid.io/v1alpha1", &["AdvancedStatefulSet"]),
    ("data.fluid.io/v1alpha1", &["CacheRuntime", "CacheRuntimeClass", "Dataset"]),
];

const CLUSTER_SCOPED: [&str; 10] = [
    "ClusterDefinition",
    "ShardingDefinition",
    "ParametersDefinition",
    "ParamConfigRenderer",
    "StorageClass",
    "ComponentDefinition",
    "ComponentVersion",
    "CacheRuntimeClass",
    "ClusterRole",
    "ClusterRoleBinding",
];

#[derive(Clone, Copy)]
pub struct Resource<'a> {
    api_version: &'a str,
    kind: &'a str,
}

impl<'a> Resource<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self { api_version: object["apiVersion"].as_str().unwrap(), kind: object["kind"].as_str().unwrap() }
    }

    /// `Kind`, or `Kind.group` where two groups have it.
    #[track_caller]
    pub fn named(name: &str) -> Self {
        let is_meant = |known: &Self| name == known.kind || name == format!("{}.{}", known.kind, known.group());
        let found: Vec<_> = resources(&BUILT_IN).chain(resources(&CUSTOM)).filter(is_meant).collect();
        assert_eq!(found.len(), 1, "{name} must name exactly one kind");
        found[0]
    }

    pub fn custom() -> impl Iterator<Item = Self> {
        resources(&CUSTOM)
    }

    pub fn is_namespaced(self) -> bool {
        !CLUSTER_SCOPED.contains(&self.kind)
    }

    pub fn collection(self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = if self.is_namespaced() { format!("namespaces/{namespace}/") } else { String::new() };
        format!("/{root}/{}/{scope}{}", self.api_version, self.plural())
    }

    pub fn definition(self) -> Value {
        let version = json!({
            "name": self.api_version.rsplit('/').next(),
            "served": true,
            "storage": true,
            // As in RBG 0.8, so that the server warns on every request for these.
            "deprecated": self.api_version == "workloads.x-k8s.io/v1alpha1",
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        });
        json!({
            "metadata": {"name": format!("{}.{}", self.plural(), self.group())},
            "spec": {
                "group": self.group(),
                "scope": if self.is_namespaced() { "Namespaced" } else { "Cluster" },
                "names": {"kind": self.kind, "plural": self.plural()},
                "versions": [version],
            },
        })
    }

    fn group(self) -> &'a str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    fn plural(self) -> String {
        let singular = self.kind.to_lowercase();
        match singular.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with('s') => format!("{singular}es"),
            None => format!("{singular}s"),
        }
    }
}

fn resources<'a>(table: &'a [(&'a str, &'a [&'a str])]) -> impl Iterator<Item = Resource<'a>> {
    table.iter().flat_map(|&(api_version, kinds)| kinds.iter().map(move |kind| Resource { api_version, kind }))
}
