//! What each API version calls things, how releases differ, and how a user names a set.

use serde_json::Value;

use crate::model::hint::{self, Command};
use crate::model::{FieldPath, Kind, Notice, Object, ObjectRef, Overrides, Query, Reason};
use crate::sim::Context;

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
    /// The key of the instances to delete, below `spec.scaleStrategy`.
    pub to_delete: &'static str,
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
    to_delete: "instanceToDelete",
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
    to_delete: "roleInstanceToDelete",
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

#[derive(Debug)]
pub struct Operator {
    pub name: &'static str,
    pub api: &'static Api,
    /// A stateful set surges, and its budget defaults to 10% and is rounded like a stateless set's.
    pub stateful_surge: bool,
    /// `podManagementPolicy` makes a stateful set parallel; otherwise the update type `Recreate` does.
    pub management_policy: bool,
    /// An ordered scale-in ends at the first ready instance; otherwise at an unready one.
    pub scale_in_stops_at_ready: bool,
    /// A stateful set advances `currentRevision`, and updates only while that differs from `updateRevision`.
    pub tracks_rollout: bool,
    /// An unready instance is updated outside the budget only after 10 s.
    pub unreadiness_timer: bool,
    /// A stateful set obeys the update type that asks for new instances.
    pub stateful_recreate: bool,
    /// A stateless set updates in place unless told to recreate; otherwise only under `InPlaceIfPossible`.
    pub stateless_in_place: bool,
    /// Owned instances that do not fit the set's pattern are deleted; otherwise they stay, uncounted.
    pub deletes_misfits: bool,
    /// A pod whose labels were wiped is replaced; otherwise its instance is stuck.
    pub replaces_unlabelled: bool,
    /// A scaling adapter's count wins over a changed role's.
    pub adapter_overrides: bool,
    /// Under `maxSkew` the slowest role may always move by one.
    pub skew_always_steps: bool,
    /// A group writes `restartPolicyConfig`, and can give workers a service name.
    pub restart_config: bool,
    /// A group refuses a role whose maxUnavailable, rounded down, and maxSurge are 0; otherwise it rounds up.
    pub rounds_budget_down: bool,
    /// An instance is recreated for a container that has restarted, if its restart policy says so.
    pub obeys_restart_policy: bool,
    /// A scaling adapter writes its count back over a changed role's.
    pub adapter_reverts: bool,
    /// Its chart installs a validating webhook for groups.
    pub has_webhook: bool,
}

static V0_6: Operator = Operator {
    name: "rbg@0.6",
    api: &V1ALPHA1,
    stateful_surge: false,
    management_policy: false,
    scale_in_stops_at_ready: true,
    tracks_rollout: false,
    unreadiness_timer: false,
    stateful_recreate: false,
    stateless_in_place: false,
    deletes_misfits: false,
    replaces_unlabelled: false,
    adapter_overrides: false,
    skew_always_steps: false,
    restart_config: false,
    rounds_budget_down: false,
    obeys_restart_policy: false,
    adapter_reverts: false,
    has_webhook: false,
};

static V0_7: Operator = Operator {
    name: "rbg@0.7",
    api: &V1ALPHA2,
    stateful_surge: true,
    management_policy: true,
    scale_in_stops_at_ready: false,
    tracks_rollout: true,
    unreadiness_timer: true,
    deletes_misfits: true,
    replaces_unlabelled: true,
    rounds_budget_down: true,
    obeys_restart_policy: true,
    adapter_reverts: true,
    ..V0_6
};

static V0_8: Operator = Operator {
    name: "rbg@0.8",
    stateful_recreate: true,
    stateless_in_place: true,
    adapter_overrides: true,
    skew_always_steps: true,
    restart_config: true,
    rounds_budget_down: false,
    adapter_reverts: false,
    has_webhook: true,
    ..V0_7
};

/// A release, and what taking it rests on.
pub struct Detected {
    pub operator: &'static Operator,
    pub assumptions: Vec<Notice>,
}

impl Operator {
    /// The release that `--controller` names, if it serves `api`; else the newest that does.
    pub fn presumed(api: &Api, overrides: &Overrides) -> &'static Self {
        match Self::named(overrides) {
            _ if api.is_v1alpha1() => &V0_6,
            Some(named) if !named.api.is_v1alpha1() => named,
            _ => &V0_8,
        }
    }

    pub fn named_or_newest(overrides: &Overrides) -> &'static Self {
        Self::named(overrides).unwrap_or(&V0_8)
    }

    /// `sets` are those of the target that exist.
    pub fn detect(api: &Api, sets: &[&Object], cx: Context) -> Detected {
        let by_schema = || {
            let fields = &cx.snapshot.schema(&api.instance)?["properties"]["spec"]["properties"];
            Some(if fields["restartPolicyConfig"].is_null() { &V0_7 } else { &V0_8 })
        };
        let known = Self::told(api, sets, cx.overrides).or_else(by_schema);
        let operator = known.unwrap_or(&V0_8);
        let assumed = known.is_none().then(|| {
            Notice::new(Reason::VersionAssumed, "nothing that was read tells RBG 0.7 from 0.8, so 0.8 is assumed")
                .with_hint("for the older release, pass --controller rbg@0.7")
        });
        Detected { operator, assumptions: assumed.into_iter().collect() }
    }

    /// The schema, if only that can tell.
    pub fn read(api: &Api, sets: &[&Object], overrides: &Overrides) -> Option<Query> {
        Self::told(api, sets, overrides).is_none().then(|| Query::schema(api.instance))
    }

    /// Says so if `--controller` names a release that does not run `object` as it is written.
    pub fn mismatch(object: &Object, overrides: &Overrides) -> Option<Notice> {
        let named = Self::named(overrides).filter(|named| named.api.version != Api::of(object).version)?;
        let message = format!("{object} is {}, and {} runs {}", object.version(), named.name, named.api.version);
        Some(Notice::new(Reason::VersionMismatch, message).with_hint("correct --controller, or convert the manifest"))
    }

    fn named(overrides: &Overrides) -> Option<&'static Self> {
        Some(match overrides.version("rbg")? {
            (0, ..=6, _) => &V0_6,
            (0, 7, _) => &V0_7,
            _ => &V0_8,
        })
    }

    fn told(api: &Api, sets: &[&Object], overrides: &Overrides) -> Option<&'static Self> {
        if api.is_v1alpha1() || Self::named(overrides).is_some() {
            return Some(Self::presumed(api, overrides));
        }
        let has = |set: &Object, key: &str| set.value()["spec"][api.template][key] != Value::Null;
        if sets.iter().any(|set| has(set, "restartPolicyConfig")) {
            return Some(&V0_8);
        }
        // A 0.8 group rewrites this field in all its sets.
        sets.iter().any(|set| set.label(api.group_label).is_some() && has(set, "restartPolicy")).then_some(&V0_7)
    }
}

#[derive(Debug, Clone)]
pub struct Address {
    /// The top of the owner chain.
    pub target: ObjectRef,
    pub role: Option<String>,
    pub templates: TemplatePaths,
}

/// Where an instance's pod templates are written.
#[derive(Debug, Clone)]
pub enum TemplatePaths {
    /// In the list `components` below this path.
    Components(FieldPath),
    Single(&'static str),
    LeaderWorker {
        template: &'static str,
        leader: &'static str,
        worker: &'static str,
        size: &'static str,
    },
}

impl Address {
    pub fn of_set(set: &Object) -> Self {
        let templates = TemplatePaths::Components(FieldPath::from("spec").field(Api::of(set).template));
        Self { target: set.reference(), role: None, templates }
    }

    pub fn command(&self, verb: &str) -> Command {
        hint::plugin(verb, &self.target).part(self.role.as_deref())
    }

    pub fn replicas(&self) -> &'static str {
        if self.role.is_some() { "replicas" } else { "spec.replicas" }
    }

    /// The path of a field of the update strategy.
    pub fn strategy(&self, field: &str) -> FieldPath {
        FieldPath::from(if self.role.is_some() { "rolloutStrategy.rollingUpdate" } else { "spec.updateStrategy" })
            .field(field)
    }
}

impl TemplatePaths {
    /// The fields of the instance as a whole, such as its restart policy.
    pub fn instance(&self) -> FieldPath {
        match self {
            Self::Components(root) => root.clone(),
            Self::Single(template) | Self::LeaderWorker { template, .. } => FieldPath::from(*template).parent(),
        }
    }

    pub fn component(&self, name: &str) -> FieldPath {
        self.instance().field("components").key(name)
    }

    /// A component's pod template. `everywhere` says that the field in question changes alike in every component.
    pub fn pod(&self, component: &str, everywhere: bool) -> FieldPath {
        match *self {
            Self::Components(_) => self.component(component).field("template"),
            Self::Single(template) => template.into(),
            Self::LeaderWorker { template, .. } if everywhere => template.into(),
            Self::LeaderWorker { leader, .. } if component == "leader" => leader.into(),
            Self::LeaderWorker { worker, .. } => worker.into(),
        }
    }
}
