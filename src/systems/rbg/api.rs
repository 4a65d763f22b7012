//! What each API version calls things.

use crate::model::{Kind, Object};

pub const DOMAIN: &str = "workloads.x-k8s.io";
const BOTH: &[&str] = &["v1alpha2", "v1alpha1"];

pub const GROUP_SET: Kind = Kind::new(DOMAIN, "RoleBasedGroupSet", "rolebasedgroupsets", BOTH).short(&["rbgs"]);
pub const GROUP: Kind = Kind::new(DOMAIN, "RoleBasedGroup", "rolebasedgroups", BOTH).short(&["rbg"]);
pub const ADAPTER: Kind =
    Kind::new(DOMAIN, "RoleBasedGroupScalingAdapter", "rolebasedgroupscalingadapters", BOTH).short(&["rbgsa"]);
pub const POLICY: Kind =
    Kind::new(DOMAIN, "CoordinatedPolicy", "coordinatedpolicies", &["v1alpha2"]).short(&["cpolicy"]);
pub const PROFILE: Kind =
    Kind::new(DOMAIN, "ClusterEngineRuntimeProfile", "clusterengineruntimeprofiles", BOTH).cluster_scoped();
pub const WEBHOOK: Kind = Kind::new(
    "admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    &["v1"],
)
.cluster_scoped();
pub const WEBHOOK_NAME: &str = "rbgs-validating-webhook-configuration";
/// What `--assume` calls it.
pub const WEBHOOK_GATE: &str = "RBGWebhook";

pub const REVISION_LABEL: &str = "controller-revision-hash";
pub const DELETION_COST: &str = "controller.kubernetes.io/instance-deletion-cost";
pub const GANG_ANNOTATION: &str = "rbg.workloads.x-k8s.io/role-instance-gang-scheduling";

/// A stateful v1alpha2 instance is created with these in its pod templates, and loses them at its first update.
pub const IDENTITY_LABELS: [&str; 2] =
    ["statefulset.kubernetes.io/pod-name", "rbg.workloads.x-k8s.io/role-instance-index"];

#[derive(Debug)]
pub struct Api {
    pub version: &'static str,
    pub set: Kind,
    pub instance: Kind,
    /// The key of a set's template, below `spec`.
    pub template: &'static str,
    /// The key of the named victims, below `spec.scaleStrategy`.
    pub victims: &'static str,
    /// The update type that asks for new instances.
    pub recreate: &'static str,
    pub ready_condition: &'static str,
    pub pattern_annotation: &'static str,
    pub naming_label: &'static str,
    /// How pods are named without that label.
    pub default_naming: &'static str,
    /// On a stateless member, with its set's UID.
    pub member_label: &'static str,
    pub delete_label: &'static str,
    pub lifecycle_label: &'static str,
    /// On a pod, with its instance's name.
    pub instance_label: &'static str,
    pub group_label: &'static str,
    pub role_label: &'static str,
    pub size_label: &'static str,
    /// Where a RoleBasedGroupSet holds the spec of its groups.
    pub group_template: &'static [&'static str],
}

pub static V1ALPHA1: Api = Api {
    version: "v1alpha1",
    set: Kind::new(DOMAIN, "InstanceSet", "instancesets", &["v1alpha1"]).short(&["is"]),
    instance: Kind::new(DOMAIN, "Instance", "instances", &["v1alpha1"]).short(&["ins"]),
    template: "instanceTemplate",
    victims: "instanceToDelete",
    recreate: "Recreate",
    ready_condition: "InstanceReady",
    pattern_annotation: "instance.rolebasedgroup.workloads.x-k8s.io/pattern",
    naming_label: "role.rolebasedgroup.workloads.x-k8s.io/template-type",
    default_naming: "PodTemplate",
    member_label: "instanceset.workloads.x-k8s.io/owner-uid",
    delete_label: "instanceset.workloads.x-k8s.io/specified-delete",
    lifecycle_label: "lifecycle.workloads.x-k8s.io/state",
    instance_label: "instance.workloads.x-k8s.io/instance-name",
    group_label: "rolebasedgroup.workloads.x-k8s.io/name",
    role_label: "rolebasedgroup.workloads.x-k8s.io/role",
    size_label: "component.rolebasedgroup.workloads.x-k8s.io/size",
    group_template: &["spec", "template"],
};

pub static V1ALPHA2: Api = Api {
    version: "v1alpha2",
    set: Kind::new(DOMAIN, "RoleInstanceSet", "roleinstancesets", &["v1alpha2"]).short(&["ris"]),
    instance: Kind::new(DOMAIN, "RoleInstance", "roleinstances", &["v1alpha2"]).short(&["rins"]),
    template: "roleInstanceTemplate",
    victims: "roleInstanceToDelete",
    recreate: "RecreatePod",
    ready_condition: "RoleInstanceReady",
    pattern_annotation: "rbg.workloads.x-k8s.io/role-instance-pattern",
    naming_label: "rbg.workloads.x-k8s.io/role-type",
    default_naming: "Components",
    member_label: "rbg.workloads.x-k8s.io/role-instance-owner",
    delete_label: "rbg.workloads.x-k8s.io/role-instance-delete",
    lifecycle_label: "rbg.workloads.x-k8s.io/role-instance-lifecycle-state",
    instance_label: "rbg.workloads.x-k8s.io/role-instance-name",
    group_label: "rbg.workloads.x-k8s.io/group-name",
    role_label: "rbg.workloads.x-k8s.io/role-name",
    size_label: "rbg.workloads.x-k8s.io/component-size",
    group_template: &["spec", "groupTemplate", "spec"],
};

impl Api {
    pub fn of(object: &Object) -> &'static Self {
        Self::named(object.api_version())
    }

    pub fn named(api_version: &str) -> &'static Self {
        if api_version.ends_with(V1ALPHA1.version) { &V1ALPHA1 } else { &V1ALPHA2 }
    }

    pub fn is_v1alpha1(&self) -> bool {
        self.version == V1ALPHA1.version
    }
}
