//! What a Component writes into its set.
//!
//! Much of a set comes from the definition and from KubeBlocks' agent, so the live set is edited and
//! never built anew. The pod template changes only where the Component does.

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::images;
use super::parts::unmodelled;
use crate::model::value::{count, items, named, remove, set, set_default, text, visit_mut};
use crate::model::{Notice, Reason, diff};
use crate::sim::End;
use crate::systems::kubeblocks::api::{annotation, label};
use crate::systems::kubeblocks::blueprint::{SCHEDULING, containers_mut};
use crate::systems::kubeblocks::changes::is_spelling;
use crate::systems::kubeblocks::release::Release;

/// Handed down as they are.
const COPIED: [&str; 5] = ["replicas", "offlineInstances", "ordinals", "flatInstanceOrdinal", "enableInstanceAPI"];

/// The other fields of a Component whose effect is known. The last two have none on pods.
#[rustfmt::skip]
const MODELLED: [&str; 18] = [
    "annotations", "compDef", "env", "instanceUpdateStrategy", "instances", "labels",
    "parallelPodManagementConcurrency", "persistentVolumeClaimRetentionPolicy", "podUpdatePolicy", "podUpgradePolicy",
    "resources", "runtimeClassName", "schedulingPolicy", "serviceVersion", "stop", "volumeClaimTemplates",
    "services", "terminationPolicy",
];

pub struct Derivation<'a> {
    /// The whole set.
    pub set: Value,
    /// The Component spec that the set was made from.
    basis: &'a Value,
    wanted: &'a Value,
    /// Whether the set may not even have the basis yet.
    is_behind: bool,
    catalog: &'a Catalog<'a>,
    release: &'a Release,
    /// The worst outcome met so far, where the set cannot be derived in full.
    pub trouble: Option<End>,
    pub warnings: Vec<Notice>,
}

/// The first changed field whose effect is not known.
pub fn first_unmodelled(before: &Value, wanted: &Value) -> Option<String> {
    let changes = diff::changes("", before, wanted).into_iter().filter(|change| !is_spelling(change));
    let mut fields = changes.map(|change| change.path.first().to_owned());
    fields.find(|field| !COPIED.contains(&field.as_str()) && !MODELLED.contains(&field.as_str()))
}

impl<'a> Derivation<'a> {
    pub fn new(set: Value, basis: &'a Value, catalog: &'a Catalog<'a>, release: &'a Release) -> Self {
        Self { set, basis, wanted: basis, is_behind: false, catalog, release, trouble: None, warnings: Vec::new() }
    }

    /// Brings the set from the basis to `wanted`.
    pub fn run(&mut self, wanted: &'a Value, is_behind: bool) {
        (self.wanted, self.is_behind) = (wanted, is_behind);
        self.check_replicas();
        if self.wanted["stop"] == true {
            return self.stop();
        }
        ["stop", "paused"].into_iter().for_each(|field| self.put(&[field], &Value::Null));
        COPIED.into_iter().for_each(|field| self.put(&[field], &self.wanted[field]));
        self.limits();
        self.policies();
        self.metadata();
        self.scheduling();
        self.env();
        self.resources();
        self.version();
        if self.is_due("volumeClaimTemplates") {
            self.put(&["volumeClaimTemplates"], &self.claims(self.wanted));
        }
        if self.is_due("instances") || self.is_due("serviceVersion") {
            let templates: Value =
                items(&self.wanted["instances"]).iter().map(|template| self.template(template)).collect();
            self.put(&["instances"], &templates);
        }
    }

    fn note(&mut self, trouble: End) {
        if self.trouble.is_none() || matches!(trouble, End::Rejected(_)) {
            self.trouble = Some(trouble);
        }
    }

    fn is_changed(&self, field: &str) -> bool {
        !diff::same(&self.basis[field], &self.wanted[field])
    }

    fn is_due(&self, field: &str) -> bool {
        self.is_behind || self.is_changed(field)
    }

    /// Writes a field of the set's spec, unless it already means the same.
    fn put(&mut self, path: &[&str], value: &Value) {
        let path = [&["spec"], path].concat();
        let now = path.iter().fold(&self.set, |parent, key| &parent[key]);
        if diff::changes("", now, value).iter().all(is_spelling) {
            return;
        }
        if value.is_null() {
            remove(&mut self.set, &path);
        } else {
            set(&mut self.set, &path, value.clone());
        }
    }

    fn check_replicas(&mut self) {
        let Some(replicas) = count(&self.wanted["replicas"]) else { return };
        let limit = self.catalog.definition.map_or(&Value::Null, |definition| &definition["replicasLimit"]);
        let (least, most) = (count(&limit["minReplicas"]).unwrap_or(1), count(&limit["maxReplicas"]).unwrap_or(16384));
        let loses_claims = !items(&self.wanted["volumeClaimTemplates"]).is_empty()
            && self.wanted["persistentVolumeClaimRetentionPolicy"]["whenScaled"] != "Retain";
        let refusal =
            |message: String| Notice::new(Reason::ReplicasLimit, message).with_hint("to run no pods, set stop: true");
        if replicas == 0 && loses_claims && least == 0 {
            self.note(End::Rejected(refusal(
                "a component with volumes scales to 0 only with whenScaled: Retain".to_owned(),
            )));
        } else if replicas == 0 && self.catalog.definition.is_none() && !loses_claims {
            self.note(End::Unknown(refusal(format!(
                "0 replicas need a replicasLimit in {}, which was not read",
                self.catalog.name
            ))));
        } else if !(least..=most).contains(&replicas) {
            let notice = refusal(format!("{} allows {least} to {most} replicas, not {replicas}", self.catalog.name));
            self.note(End::Rejected(Notice { hint: notice.hint.filter(|_| replicas == 0), ..notice }));
        }
    }

    /// While a Component is stopped, nothing else reaches its set.
    fn stop(&mut self) {
        if self.release.traits.has_stop {
            return self.put(&["stop"], &json!(true));
        }
        self.put(&["replicas"], &json!(0));
        self.put(&["persistentVolumeClaimRetentionPolicy", "whenScaled"], &json!("Retain"));
        visit_mut(&mut self.set, "spec.instances.*.replicas", &mut |replicas| *replicas = json!(0));
    }

    fn limits(&mut self) {
        let or = |value: &Value, default: &str| if value.is_null() { json!(default) } else { value.clone() };
        self.put(&["parallelPodManagementConcurrency"], &or(&self.wanted["parallelPodManagementConcurrency"], "100%"));
        for event in ["whenScaled", "whenDeleted"] {
            let field = "persistentVolumeClaimRetentionPolicy";
            self.put(&[field, event], &or(&self.wanted[field][event], "Delete"));
        }
        let mut strategy = self.wanted["instanceUpdateStrategy"].clone();
        let running = &self.set["spec"]["instanceUpdateStrategy"]["rollingUpdate"];
        let is_trapped = running.is_object() && running["maxUnavailable"].is_null();
        if is_trapped && remove(&mut strategy, &["rollingUpdate", "maxUnavailable"]).is_some_and(|lost| lost != 1) {
            let message = "maxUnavailable is discarded, since the set already has a rollingUpdate without it";
            let hint = "remove rollingUpdate, let that reach the set, and write it again";
            self.warnings.push(Notice::new(Reason::MaxUnavailableDiscarded, message).with_hint(hint));
        }
        self.put(&["instanceUpdateStrategy"], &strategy);
    }

    /// Only the definition can say `ReCreate`, and then it wins.
    fn policies(&mut self) {
        if !self.is_due("podUpdatePolicy") && !self.is_due("podUpgradePolicy") {
            return;
        }
        let update = &self.wanted["podUpdatePolicy"];
        let upgrade = Some(&self.wanted["podUpgradePolicy"]).filter(|policy| !policy.is_null()).unwrap_or(update);
        for (field, policy) in [("podUpdatePolicy", update), ("podUpgradePolicy", upgrade)] {
            if self.set["spec"][field] != "ReCreate" {
                self.put(&[field], policy);
            }
        }
    }

    /// A label that the Component drops leaves the set, but an annotation stays.
    fn metadata(&mut self) {
        for key in self.basis["labels"].as_object().into_iter().flat_map(|labels| labels.keys()) {
            remove(&mut self.set, &["spec", "template", "metadata", "labels", key]);
        }
        for map in ["labels", "annotations"] {
            let is_due = self.is_due(map) || map == "labels";
            for (key, value) in self.wanted[map].as_object().into_iter().flatten().filter(|_| is_due) {
                set(&mut self.set, &["spec", "template", "metadata", map, key], value.clone());
            }
        }
    }

    fn scheduling(&mut self) {
        let (old, new) = (&self.basis["schedulingPolicy"], &self.wanted["schedulingPolicy"]);
        let fields = SCHEDULING.map(|field| (field, &old[field], &new[field]));
        let class = ("runtimeClassName", &self.basis["runtimeClassName"], &self.wanted["runtimeClassName"]);
        for (field, old, new) in fields.into_iter().chain([class]) {
            if !diff::same(old, new) || (self.is_behind && !new.is_null()) {
                self.put(&["template", "spec", field], new);
            }
        }
    }

    /// A Component's variables go last in every container.
    fn env(&mut self) {
        let (old, new, is_changed) = (&self.basis["env"], &self.wanted["env"], self.is_changed("env"));
        let is_behind = self.is_behind;
        for container in self.set.pointer_mut("/spec/template").into_iter().flat_map(containers_mut) {
            let lacks = |variable: &Value| !items(&container["env"]).iter().any(|has| diff::same(has, variable));
            if is_changed || (is_behind && items(new).iter().any(lacks)) {
                let is_own = |has: &&Value| [old, new].iter().all(|env| named(env, text(&has["name"])).is_none());
                let env = items(&container["env"]).iter().filter(is_own).chain(items(new)).cloned().collect();
                set(container, &["env"], env);
            }
        }
    }

    /// They replace those of the first container. CPU or memory that is left out gets a limit of 0.
    fn resources(&mut self) {
        let mut resources = self.wanted["resources"].clone();
        let is_empty = diff::same(&resources, &Value::Null);
        if !self.is_changed("resources") && (is_empty || !self.is_behind) {
            return;
        }
        if is_empty {
            let name = text(&self.set["spec"]["template"]["spec"]["containers"][0]["name"]);
            let Some(container) = self.catalog.container(name) else {
                return self.note(End::Unknown(unmodelled("resources")));
            };
            resources = container["resources"].clone();
        }
        for name in ["cpu", "memory"] {
            if resources["requests"][name].is_null() {
                set_default(&mut resources, &["limits", name], json!("0"));
            }
        }
        if let Some(first) = self.set.pointer_mut("/spec/template/spec/containers/0") {
            set(first, &["resources"], resources);
        }
    }

    fn version(&mut self) {
        // Under a topology the definition is the topology's, which has not changed.
        let pattern = text(&self.wanted["compDef"]);
        if !pattern.is_empty() && !self.catalog.is_named_by(pattern) {
            return self.note(End::Unknown(unmodelled("componentDef")));
        }
        if self.is_due("serviceVersion") || text(&self.wanted["serviceVersion"]).is_empty() {
            match images::upgrade(&mut self.set, self.basis, self.wanted, self.catalog) {
                Ok(warning) => self.warnings.extend(warning),
                Err(trouble) => self.note(trouble),
            }
        }
    }

    /// `holder` is the Component's spec or one of its instance templates.
    fn claims(&self, holder: &Value) -> Value {
        let claim = |template: &Value| {
            let mut claim = json!({"metadata": {"name": template["name"]}, "spec": template["spec"]});
            for map in ["labels", "annotations"] {
                for (key, value) in [self.wanted, template].iter().filter_map(|it| it[map].as_object()).flatten() {
                    set(&mut claim, &["metadata", map, key], value.clone());
                }
            }
            if let Some(prefix) = template.get("persistentVolumeClaimName") {
                set(&mut claim, &["metadata", "annotations", annotation::CLAIM_PREFIX], prefix.clone());
            }
            claim
        };
        items(&holder["volumeClaimTemplates"]).iter().map(claim).collect()
    }

    fn template(&mut self, wanted: &Value) -> Value {
        let mut template = wanted.clone();
        set(&mut template, &["volumeClaimTemplates"], self.claims(wanted));
        if remove(&mut template, &["canary"]).is_some_and(|canary| canary == true) {
            set(&mut template, &["labels", label::RELEASE_PHASE], json!("canary"));
        }
        ["compDef", "serviceVersion"].iter().for_each(|field| drop(remove(&mut template, &[field])));
        match images::of_template(&self.set, self.basis, wanted, self.catalog) {
            Ok(images) => set(&mut template, &["images"], images),
            Err(trouble) => self.note(trouble),
        }
        template
    }
}
