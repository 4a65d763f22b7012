//! The set that a group writes for a role.

use serde_json::{Value, json};

use super::form::Form;
use super::inject::Injection;
use super::role::{Role, RunsAs, shortened};
use crate::model::value::{count, entry, items, named, remove, set, text};
use crate::model::{Kind, Notice, Object, Snapshot};
use crate::sim::Workload;
use crate::systems::rbg::api::GANG_ANNOTATION;
use crate::systems::rbg::release::Release;
use crate::systems::rbg::template::Naming;
use crate::systems::statefulset::{self, STATEFUL_SET};

/// All that a role's set depends on.
pub struct Derivation<'a> {
    pub release: &'static Release,
    pub group: &'a Object,
    pub role: Role<'a>,
    /// The role before the change.
    pub earlier: Option<Role<'a>>,
    /// The set that exists.
    pub existing: Option<&'a Object>,
    pub snapshot: &'a Snapshot,
}

/// The kind of a role's set, if that is modelled.
pub fn set_kind(role: Role) -> Option<&'static Kind> {
    match role.workload() {
        RunsAs::Instances => Some(&role.api.set),
        RunsAs::StatefulSet => Some(&STATEFUL_SET),
        RunsAs::Other(_) => None,
    }
}

impl Derivation<'_> {
    /// The set with `replicas`, before any coordination. The error is why the controller refuses the role.
    pub fn set(&self, replicas: usize) -> Result<Value, Notice> {
        let components = self.role.components()?;
        let mut object = self.existing.map_or_else(|| self.skeleton(), Object::to_value);
        set(&mut object, &["spec", "replicas"], json!(replicas));
        set(&mut object, &["spec", "minReadySeconds"], self.role.value["minReadySeconds"].clone());
        match self.role.form().filter(|_| self.role.workload() == RunsAs::Instances) {
            Some(form) => self.fill_instance_set(&mut object, &form, components),
            None => self.fill_stateful_set(&mut object, &components, replicas),
        }
        Ok(object)
    }

    fn skeleton(&self) -> Value {
        let (api, group) = (self.role.api, self.group);
        let kind = set_kind(self.role).unwrap_or(&api.set);
        let labels = json!({api.group_label: group.name(), api.role_label: self.role.name()});
        json!({
            "apiVersion": kind.api_version(kind.versions.first().unwrap_or(&api.version)),
            "kind": kind.name,
            "metadata": {"name": self.role.set_name(group.name()), "namespace": group.namespace(), "labels": labels},
            "spec": {"selector": {"matchLabels": labels}, "podManagementPolicy": "Parallel"},
        })
    }

    fn fill_instance_set(&self, object: &mut Value, form: &Form, components: Vec<Value>) {
        let (api, role) = (self.role.api, self.role.value);
        let template = self.instance_template(form, components, &object["spec"][api.template]);
        set(object, &["spec", api.template], template);
        set(object, &["spec", "updateStrategy"], self.role.strategy());
        set(object, &["spec", "podManagementPolicy"], role["podManagementPolicy"].clone());
        for (key, value) in role["labels"].as_object().into_iter().flatten() {
            set(object, &["metadata", "labels", key], value.clone());
        }
        set(object, &["metadata", "labels", api.naming_label], json!(form.naming.label()));
        let pattern = role["annotations"][api.pattern_annotation].as_str().filter(|name| !name.is_empty());
        let annotations = entry(object, &["metadata", "annotations"]);
        set(annotations, &[api.pattern_annotation], json!(pattern.unwrap_or("Stateful")));
        set(annotations, &[GANG_ANNOTATION], role["annotations"][GANG_ANNOTATION].clone());
    }

    /// The group lowers a StatefulSet's partition step by step, down to the role's own.
    fn fill_stateful_set(&self, object: &mut Value, components: &[Value], replicas: usize) {
        let pod = components.first().map(|component| self.inject(component, &object["spec"]["template"]));
        set(object, &["spec", "template"], pod.unwrap_or_default());
        let rolling = entry(object, &["spec", "updateStrategy", "rollingUpdate"]);
        set(rolling, &["partition"], json!(self.role.limit("partition", replicas)));
        // A server without the gate drops this field.
        if remove(rolling, &["maxUnavailable"]).is_some() {
            set(rolling, &["maxUnavailable"], self.role.strategy()["maxUnavailable"].take());
        }
        (statefulset::CONTROLLER.layout().fill_defaults)(object);
    }

    fn inject(&self, component: &Value, existing: &Value) -> Value {
        let name = text(&component["name"]);
        let earlier = Value::from(self.earlier.and_then(|role| role.components().ok()).unwrap_or_default());
        let is_worker = name == "worker" && self.role.form().is_some_and(|form| form.naming == Naming::LeaderWorker);
        let injection = Injection {
            role: self.role,
            existing,
            earlier: counterpart(&earlier, name),
            with_sidecars: !is_worker,
            snapshot: self.snapshot,
        };
        let mut pod = injection.apply(component["template"].clone());
        set(&mut pod, &["metadata", "labels", self.role.api.group_label], json!(self.group.name()));
        pod
    }

    fn instance_template(&self, form: &Form, mut components: Vec<Value>, existing: &Value) -> Value {
        let is_leader_worker = form.naming == Naming::LeaderWorker;
        let service = self.service_name(&existing["components"]);
        let serves_all =
            self.release.restart_config && self.role.at("leaderWorkerPattern.sharedServiceSelection") == "All";
        for component in &mut components {
            let mut pod = self.inject(component, counterpart(&existing["components"], text(&component["name"])));
            let size = count(if is_leader_worker { self.role.at(form.size) } else { &component["size"] });
            set(&mut pod, &["metadata", "labels", self.role.api.size_label], json!(size.unwrap_or(1).to_string()));
            set(component, &["template"], pod);
            let is_served = !is_leader_worker || component["name"] == "leader" || serves_all;
            if is_served && text(&component["serviceName"]).is_empty() {
                set(component, &["serviceName"], json!(service));
            }
        }
        let mut template = self.restart_policy(form, existing);
        set(&mut template, &["components"], components.into());
        template
    }

    /// A group from before the prefix keeps the service that it has.
    fn service_name(&self, existing: &Value) -> String {
        let legacy = self.role.set_name(self.group.name());
        if items(existing).iter().any(|component| component["serviceName"] == legacy) {
            return legacy;
        }
        shortened(&format!("s-{}-{}", self.group.name(), self.role.name()))
    }

    fn restart_policy(&self, form: &Form, existing: &Value) -> Value {
        let [plain, config] = ["restartPolicy", "restartPolicyConfig"]
            .map(|key| self.role.at(&form.paths().instance().field(key).to_string()));
        if self.role.api.is_v1alpha1() {
            return json!({"restartPolicy": if plain == "None" { "None" } else { "RecreateInstanceOnPodRestart" }});
        }
        if !self.release.restart_config {
            return json!({"restartPolicy": if plain.is_null() { &existing["restartPolicy"] } else { plain }});
        }
        let default = if form.naming == Naming::Single { "None" } else { "RecreateRoleInstanceOnPodRestart" };
        json!({"restartPolicyConfig": {
            "type": config["type"].as_str().or(plain.as_str()).unwrap_or(default),
            "baseDelaySeconds": config["baseDelaySeconds"].as_u64().unwrap_or(30),
            "maxDelaySeconds": config["maxDelaySeconds"].as_u64().unwrap_or(600),
        }})
    }
}

/// The pod template of the component with this name, or else of the first.
fn counterpart<'a>(components: &'a Value, name: &str) -> &'a Value {
    &named(components, name).unwrap_or(&components[0])["template"]
}
