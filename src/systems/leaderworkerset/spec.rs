//! The fields of a LeaderWorkerSet, and what its webhook makes of them.

use serde_json::{Value, json};

use crate::model::value::{count, entry, items, remove, set, text};
use crate::model::{
    ClaimTemplate, FieldChange, Footprint, IntOrString, MAX_PODS, MAX_REPLICAS, Notice, Object, PodTemplate, Problem,
    Reason, Result, Rounding, Schema, diff,
};
use crate::pod::template::{is_mounted, replica_count};
use crate::pod::validation::pod_error;
use crate::pod::{defaults, in_place};

pub const NAME_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
pub const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
pub const HASH_LABEL: &str = "leaderworkerset.sigs.k8s.io/template-revision-hash";
/// These reach the leaders' template, and make no revision.
pub const TOPOLOGY: [&str; 2] =
    ["leaderworkerset.sigs.k8s.io/exclusive-topology", "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"];
pub const GROUP: &str = "leaderWorkerTemplate";
pub const STRATEGY: &[&str] = &["rolloutStrategy", "rollingUpdateConfiguration"];
pub const POD_TEMPLATES: [&str; 2] = ["leaderTemplate", "workerTemplate"];
const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";

#[rustfmt::skip]
pub const SCHEMA: Schema = Schema {
    keys: &[
        ("spec", &[GROUP, "networkConfig", "replicas", "rolloutStrategy", "startupPolicy"]),
        ("spec.leaderWorkerTemplate", &[
            "leaderTemplate", RETENTION, "restartPolicy", "size", "subGroupPolicy", "volumeClaimTemplates", "workerTemplate",
        ]),
        ("spec.leaderWorkerTemplate.persistentVolumeClaimRetentionPolicy", &["whenDeleted", "whenScaled"]),
        ("spec.leaderWorkerTemplate.subGroupPolicy", &["subGroupPolicyType", "subGroupSize"]),
        ("spec.networkConfig", &["subdomainPolicy"]),
        ("spec.rolloutStrategy", &["rollingUpdateConfiguration", "type"]),
        ("spec.rolloutStrategy.rollingUpdateConfiguration", &["maxSurge", "maxUnavailable", "partition"]),
    ],
    pod_templates: &["spec.leaderWorkerTemplate.leaderTemplate", "spec.leaderWorkerTemplate.workerTemplate"],
    strategic_merge: false,
};

pub fn fill_defaults(object: &mut Value) {
    let spec = entry(object, &["spec"]);
    defaults::add(spec, "", &json!({"replicas": 1, "startupPolicy": "LeaderCreated"}));
    defaults::add(entry(spec, &["networkConfig"]), "", &json!({"subdomainPolicy": "Shared"}));
    defaults::add(entry(spec, &["rolloutStrategy"]), "", &json!({"type": "RollingUpdate"}));
    defaults::add(entry(spec, STRATEGY), "", &json!({"maxUnavailable": 1, "maxSurge": 0, "partition": 0}));
    let group = entry(spec, &[GROUP]);
    defaults::add(group, "", &json!({"size": 1, "restartPolicy": "RecreateGroupOnPodRestart"}));
    defaults::add(group, "subGroupPolicy", &json!({"subGroupPolicyType": "LeaderWorker"}));
    if group["restartPolicy"] == "Default" {
        set(group, &["restartPolicy"], json!("None"));
    }
    for (template, list) in POD_TEMPLATES.into_iter().flat_map(|it| [(it, "containers"), (it, "initContainers")]) {
        defaults::add(group, &format!("{template}.spec.{list}.*.ports.*"), &json!({"protocol": "TCP"}));
    }
}

/// All that a group is made from, which is what a revision holds.
#[derive(Debug, Clone)]
pub struct Template {
    /// The part of a spec.
    pub value: Value,
    pub size: usize,
    pub footprint: Footprint,
}

impl Template {
    /// `spec` is that of a set or of a revision.
    pub fn of(spec: &Value) -> Self {
        let mut value = json!({GROUP: spec[GROUP], "networkConfig": spec["networkConfig"]});
        [GROUP, "networkConfig"].into_iter().for_each(|key| drop(remove(&mut value, &[key, "$patch"])));
        let (group, size) = (&value[GROUP], count(&value[GROUP]["size"]).unwrap_or(1).clamp(1, MAX_REPLICAS));
        let pods = |index, pods| {
            let claims = items(&group["volumeClaimTemplates"]).iter().map(ClaimTemplate::new).collect();
            let (component, value) = (component(index).to_owned(), pod_template(group, index).clone());
            Footprint::of(PodTemplate { component, value: value.into(), claims }, pods)
        };
        let footprint = [pods(0, 1), pods(1, size - 1)].into_iter().take(size).sum();
        Self { value, size, footprint }
    }

    /// Every difference makes a revision, and nothing changes in place.
    pub fn changes_to(&self, new: &Self) -> Vec<FieldChange> {
        let beside_pods = |it: &Self| {
            let mut value = it.value.clone();
            POD_TEMPLATES.into_iter().for_each(|key| drop(remove(&mut value, &[GROUP, key])));
            value
        };
        let mut changes = diff::changes("spec", &beside_pods(self), &beside_pods(new));
        for key in POD_TEMPLATES {
            let path = format!("spec.{GROUP}.{key}");
            let between = |old, new| diff::encoded_changes(path.as_str(), old, new);
            let [old, new] = [self, new].map(|it| &it.value[GROUP]);
            // Leaders that gain or lose a template of their own are compared with the workers' one.
            let is_one_sided = old[key].is_null() != new[key].is_null();
            let meant = is_one_sided.then(|| between(pod_template(old, 0), pod_template(new, 0)));
            changes.extend(meant.filter(|it| !it.is_empty()).unwrap_or_else(|| between(&old[key], &new[key])));
        }
        in_place::with_effects(&[], changes)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.value == other.value || self.changes_to(other).is_empty()
    }

    /// `when` is `whenDeleted` or `whenScaled`.
    pub fn deletes_claims(&self, when: &str) -> bool {
        self.value[GROUP][RETENTION][when] == "Delete" && self.claim_templates().next().is_some()
    }

    pub fn claim_templates(&self) -> impl Iterator<Item = &str> {
        items(&self.value[GROUP]["volumeClaimTemplates"]).iter().map(|claim| text(&claim["metadata"]["name"]))
    }

    /// Whether the pod with this index in its group mounts the claim of a template.
    pub fn mounts(&self, index: usize, claim: &str) -> bool {
        is_mounted(&pod_template(&self.value[GROUP], index)["spec"], claim, false)
    }

    /// Why the API server refuses the StatefulSet of the pods with this index in their group.
    pub fn pod_error(&self, index: usize) -> Option<String> {
        let mut template = pod_template(&self.value[GROUP], index).clone();
        defaults::fill_pod(entry(&mut template, &["spec"]));
        pod_error(&template, |name| self.claim_templates().any(|claim| claim == name)).filter(|_| index < self.size)
    }

    pub fn recreates_on_restart(&self) -> bool {
        text(&self.value[GROUP]["restartPolicy"]).starts_with("RecreateGroup")
    }
}

/// The leader has index 0.
pub fn component(index: usize) -> &'static str {
    if index == 0 { "leader" } else { "worker" }
}

fn pod_template(group: &Value, index: usize) -> &Value {
    Some(&group["leaderTemplate"]).filter(|own| index == 0 && !own.is_null()).unwrap_or(&group["workerTemplate"])
}

#[derive(Debug, Clone)]
pub struct Spec {
    pub object: Object,
    pub replicas: usize,
    pub partition: usize,
    pub max_unavailable: Option<IntOrString>,
    pub max_surge: Option<IntOrString>,
    pub template: Template,
}

impl Spec {
    pub fn read(object: &Object) -> Result<Self> {
        let spec = &object.value()["spec"];
        let replicas = replica_count(&spec["replicas"], object, "spec.replicas")?.unwrap_or(1);
        let size = replica_count(&spec[GROUP]["size"], object, "spec.leaderWorkerTemplate.size")?.unwrap_or(1);
        if replicas * size > MAX_PODS {
            return Err(Problem::error(format!("{object} asks for {} pods", replicas * size))
                .with_hint(format!("give it at most {MAX_PODS}")));
        }
        let strategy = &spec[STRATEGY[0]][STRATEGY[1]];
        let [max_unavailable, max_surge] =
            ["maxUnavailable", "maxSurge"].map(|it| IntOrString::from_value(&strategy[it]));
        let (partition, template) = (count(&strategy["partition"]).unwrap_or(0), Template::of(spec));
        Ok(Self { object: object.clone(), replicas, partition, max_unavailable, max_surge, template })
    }

    pub fn budget(&self) -> usize {
        self.max_unavailable.map_or(1, |it| it.of(self.replicas, Rounding::Down))
    }

    pub fn surge(&self) -> usize {
        self.max_surge.map_or(0, |it| it.of(self.replicas, Rounding::Up)).min(self.replicas)
    }

    /// Why the webhook refuses it, or the leaders' StatefulSet does what follows from it.
    pub fn refusal(&self, live: Option<&Template>) -> Option<Notice> {
        let (spec, group) = (&self.object.value()["spec"], &self.template.value[GROUP]);
        let subgroup = |group: &Value| count(&group["subGroupPolicy"]["subGroupSize"]);
        let (size, limits) = (self.template.size, [self.max_unavailable, self.max_surge]);
        let is_uneven = |part: usize| {
            let counts_leader = group["subGroupPolicy"]["subGroupPolicyType"] != "LeaderExcluded";
            part == 0 || part > size || !((size - 1) % part == 0 || (counts_leader && size % part == 0))
        };
        let lacks_container = |index| items(&pod_template(group, index)["spec"]["containers"]).is_empty();
        let checks = [
            (group["size"] == 0, "size must be at least 1"),
            (lacks_container(0) || group["workerTemplate"].is_null(), "a template has no container"),
            (spec["rolloutStrategy"]["type"] != "RollingUpdate", "rolloutStrategy.type must be RollingUpdate"),
            (limits.contains(&None), "maxSurge and maxUnavailable must be counts or percentages"),
            (count(&spec[STRATEGY[0]][STRATEGY[1]]["partition"]).is_none(), "partition must be a count"),
            (limits.iter().any(|it| matches!(it, Some(IntOrString::Percent(101..)))), "a budget is above 100%"),
            (self.replicas > 0 && self.budget() + self.surge() == 0, "maxSurge and maxUnavailable both come to 0"),
            (subgroup(group).is_some_and(is_uneven), "subGroupSize must divide size or size - 1"),
            (live.is_some_and(|it| subgroup(&it.value[GROUP]) != subgroup(group)), "subGroupSize cannot change"),
        ];
        if let Some((_, why)) = checks.into_iter().find(|(fails, _)| *fails) {
            return Some(Notice::new(Reason::InvalidSpec, format!("the API server refuses the spec: {why}")));
        }
        // The controller hands down no other field of a claim.
        let claims = |group: &Value| -> Value {
            let fields = |claim: &Value| {
                let spec =
                    ["accessModes", "storageClassName", "resources"].map(|key| (key, claim["spec"][key].clone()));
                json!([claim["metadata"]["name"], Value::from_iter(spec), claim["spec"]["volumeMode"] == "Block"])
            };
            items(&group["volumeClaimTemplates"]).iter().map(fields).collect()
        };
        live.filter(|live| !diff::same(&claims(&live.value[GROUP]), &claims(group))).map(|_| {
            let message = "the leaders' StatefulSet refuses a change to volumeClaimTemplates, which stops scaling too";
            Notice::new(Reason::ImmutableField, message).with_hint("keep the templates, and expand each claim itself")
        })
    }
}
