//! The set that a group writes for a role.
//!
//! What it adds to the pod templates does not depend on the rest of the role, and so is copied from the set that exists.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::api::{DOMAIN, GANG_ANNOTATION, Operator, PROFILE};
use super::role::{Form, Role, RunsAs, shortened};
use super::template::Naming;
use crate::model::value::{count, entry, items, items_mut, named, named_mut, remove, set, set_default, text};
use crate::model::{Kind, Notice, Object, Snapshot};
use crate::pod::template::RESTARTED_AT;

/// All that a role's set depends on.
pub struct Derivation<'a> {
    pub operator: &'static Operator,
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
        RunsAs::Pods(workload) => Some(workload.kind),
        RunsAs::Other(_) => None,
    }
}

impl Derivation<'_> {
    /// The set with `replicas`, before any coordination. The error is why the controller refuses the role.
    pub fn set(&self, replicas: usize) -> Result<Value, Notice> {
        let mut components = self.role.components()?;
        let mut object = self.existing.map_or_else(|| self.skeleton(), Object::to_value);
        set(&mut object, &["spec", "replicas"], json!(replicas));
        set(&mut object, &["spec", "minReadySeconds"], self.role.value["minReadySeconds"].clone());
        if let Some(workload) = self.role.foreign() {
            let template = entry(&mut object, &["spec", workload.fields[0]]);
            match self.role.form().filter(|_| workload.has_workers) {
                Some(form) => self.fill_leader_and_workers(template, &form, &components),
                None => {
                    let pod = components.first_mut().map(|it| self.inject(it, template, &self.earlier_components()));
                    *template = pod.unwrap_or_default();
                }
            }
            (workload.hand_down)(entry(&mut object, &["spec"]), self.role, replicas);
        } else if let Some(form) = self.role.form() {
            self.fill_instance_set(&mut object, &form, components);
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
            "spec": {"selector": {"matchLabels": labels}},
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

    /// A role with a plain template gives it to both, and has no workers.
    fn fill_leader_and_workers(&self, group: &mut Value, form: &Form, components: &[Value]) {
        let earlier = self.earlier_components();
        for (key, name, component) in
            [("leaderTemplate", "leader", components.first()), ("workerTemplate", "worker", components.last())]
        {
            let mut named = json!({"name": name, "template": component.map(|component| &component["template"])});
            let pod = self.inject(&mut named, &group[key], &earlier);
            set(group, &[key], pod);
        }
        set(group, &["size"], json!(count(self.role.at(form.size)).unwrap_or(1)));
        let policy = self.restart_policy(form, &Value::Null);
        if let Some(policy) = policy["restartPolicy"].as_str().or(policy["restartPolicyConfig"]["type"].as_str()) {
            set(group, &["restartPolicy"], json!(if policy == "None" { policy } else { "RecreateGroupOnPodRestart" }));
        }
    }

    fn earlier_components(&self) -> Value {
        self.earlier.and_then(|role| role.components().ok()).unwrap_or_default().into()
    }

    /// Takes the pod template out of `component`, and returns it with what the controller adds.
    fn inject(&self, component: &mut Value, existing: &Value, earlier: &Value) -> Value {
        let template = remove(component, &["template"]).unwrap_or_default();
        let name = text(&component["name"]);
        let is_leader_worker = self.role.form().is_some_and(|form| form.naming == Naming::LeaderWorker);
        let is_worker = name == "worker" && (is_leader_worker || self.role.has_foreign_workers());
        let injection = Injection {
            role: self.role,
            existing,
            earlier: counterpart(earlier, name),
            with_sidecars: !is_worker,
            snapshot: self.snapshot,
        };
        let mut pod = injection.apply(template);
        set(&mut pod, &["metadata", "labels", self.role.api.group_label], json!(self.group.name()));
        pod
    }

    fn instance_template(&self, form: &Form, mut components: Vec<Value>, existing: &Value) -> Value {
        let is_leader_worker = form.naming == Naming::LeaderWorker;
        let service = self.service_name(&existing["components"]);
        let serves_all =
            self.operator.restart_config && self.role.at("leaderWorkerPattern.sharedServiceSelection") == "All";
        let earlier = self.earlier_components();
        for component in &mut components {
            let mut pod =
                self.inject(component, counterpart(&existing["components"], text(&component["name"])), &earlier);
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
        if !self.operator.restart_config {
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

const CONFIG_VOLUME: &str = "rbg-cluster-config";
const SIDECAR_LISTS: [&str; 3] = ["initContainers", "containers", "volumes"];
/// What others write into a set's template, and the group leaves there.
const FOREIGN_MARKS: [&str; 3] =
    [RESTARTED_AT, "pod-group.scheduling.sigs.k8s.io/name", "scheduling.k8s.io/group-name"];

#[rustfmt::skip]
const ENV_1: [&str; 9] = [
    "GROUP_NAME", "ROLE_NAME", "ROLE_INDEX", "INSTANCE_NAME", "COMPONENT_NAME", "COMPONENT_INDEX",
    "LWS_LEADER_ADDRESS", "LWS_WORKER_INDEX", "LWS_GROUP_SIZE",
];
#[rustfmt::skip]
const ENV_2: [&str; 9] = [
    "RBG_GROUP_NAME", "RBG_ROLE_NAME", "RBG_ROLE_INDEX", "RBG_ROLE_INSTANCE_NAME", "RBG_COMPONENT_NAME",
    "RBG_COMPONENT_INDEX", "RBG_LWP_LEADER_ADDRESS", "RBG_LWP_WORKER_INDEX", "RBG_LWP_GROUP_SIZE",
];

/// One pod template of a role, on its way into a set.
pub struct Injection<'a> {
    pub role: Role<'a>,
    /// The same component's template in the set that exists, or null.
    pub existing: &'a Value,
    /// The same template as the role had it before the change, or null.
    pub earlier: &'a Value,
    /// Workers get no engine runtime.
    pub with_sidecars: bool,
    pub snapshot: &'a Snapshot,
}

impl Injection<'_> {
    pub fn apply(&self, mut pod: Value) -> Value {
        self.add_config(&mut pod);
        if self.with_sidecars {
            self.add_sidecars(&mut pod);
        }
        containers(&mut pod).iter_mut().for_each(|container| self.add_env(container));
        self.add_marks(&mut pod);
        self.add_exclusive_affinity(&mut pod);
        pod
    }

    fn existing_container(&self) -> &Value {
        &self.existing["spec"]["containers"][0]
    }

    fn add_config(&self, pod: &mut Value) {
        let Some(volume) = named(&self.existing["spec"]["volumes"], CONFIG_VOLUME) else { return };
        append_missing(entry(pod, &["spec", "volumes"]), volume);
        let is_config = |mount: &&Value| mount["name"] == CONFIG_VOLUME && mount["mountPath"] == "/etc/rbg";
        let Some(mount) = items(&self.existing_container()["volumeMounts"]).iter().find(is_config) else { return };
        for container in containers(pod) {
            if !items(&container["volumeMounts"]).iter().any(|own| is_config(&own)) {
                append(entry(container, &["volumeMounts"]), mount);
            }
        }
    }

    fn add_sidecars(&self, pod: &mut Value) {
        for runtime in items(&self.role.value["engineRuntimes"]) {
            match self.snapshot.get(&PROFILE, "", text(&runtime["profileName"])) {
                Some(profile) => add_profile(pod, &profile.value()["spec"], runtime),
                None => self.keep_sidecars(pod),
            }
        }
    }

    /// Without the profile, what the set has beyond the role's earlier template must have come from it.
    fn keep_sidecars(&self, pod: &mut Value) {
        for list in SIDECAR_LISTS {
            for item in items(&self.existing["spec"][list]) {
                if named(&self.earlier["spec"][list], text(&item["name"])).is_none() {
                    append_missing(entry(pod, &["spec", list]), item);
                }
            }
        }
    }

    /// Of two variables with one name the last counts, and the group's own replace the role's.
    fn add_env(&self, container: &mut Value) {
        let counterpart = |template| named(template, text(&container["name"]));
        let existing =
            items(&counterpart(&self.existing["spec"]["containers"]).unwrap_or(self.existing_container())["env"]);
        let earlier =
            counterpart(&self.earlier["spec"]["containers"]).map_or(&[][..], |earlier| items(&earlier["env"]));
        let names = if self.role.api.is_v1alpha1() { ENV_1 } else { ENV_2 };
        let is_injected = |each: &&Value| names.contains(&text(&each["name"])) && !earlier.contains(each);
        let mut env: Vec<_> = existing.iter().filter(is_injected).cloned().collect();
        let mut taken: HashSet<_> = env.iter().map(|each| &each["name"]).collect();
        let own: Vec<_> = items(&container["env"]).iter().rev().filter(|each| taken.insert(&each["name"])).collect();
        env.extend(own.into_iter().rev().cloned());
        if self.role.api.is_v1alpha1() {
            env.sort_by(|a, b| text(&a["name"]).cmp(text(&b["name"])));
        } else {
            // Variables with the group's prefix come first, in an order of its own.
            let place = |name: &Value| existing.iter().position(|each| each["name"] == *name);
            env.sort_by_key(
                |each| if text(&each["name"]).starts_with("RBG_") { Ok(place(&each["name"])) } else { Err(()) },
            );
        }
        if !env.is_empty() {
            set(container, &["env"], env.into());
        }
    }

    fn add_marks(&self, pod: &mut Value) {
        for map in ["labels", "annotations"] {
            for (key, value) in self.existing["metadata"][map].as_object().into_iter().flatten() {
                let was_own = !self.earlier["metadata"][map][key].is_null();
                if (key.contains(DOMAIN) || FOREIGN_MARKS.contains(&key.as_str())) && !was_own {
                    set_default(pod, &["metadata", map, key], value.clone());
                }
            }
        }
        set(pod, &["metadata", "labels", self.role.api.role_label], json!(self.role.name()));
    }

    /// The terms that keep a group to itself on a topology domain.
    fn add_exclusive_affinity(&self, pod: &mut Value) {
        const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
        for side in ["podAffinity", "podAntiAffinity"] {
            for term in items(&self.existing["spec"]["affinity"][side][REQUIRED]) {
                let key = text(&term["labelSelector"]["matchExpressions"][0]["key"]);
                if key.contains("/group-unique-") && !items(&pod["spec"]["affinity"][side][REQUIRED]).contains(term) {
                    append(entry(pod, &["spec", "affinity", side, REQUIRED]), term);
                }
            }
        }
    }
}

fn containers(pod: &mut Value) -> &mut [Value] {
    pod.pointer_mut("/spec/containers").map(items_mut).unwrap_or_default()
}

/// A role may add variables and arguments to a profile's containers.
fn add_profile(pod: &mut Value, profile: &Value, runtime: &Value) {
    for list in SIDECAR_LISTS {
        items(&profile[list]).iter().for_each(|item| append_missing(entry(pod, &["spec", list]), item));
    }
    for extra in items(&runtime["containers"]) {
        let name = text(&extra["name"]);
        let container = named(&profile["containers"], name).and(named_mut(entry(pod, &["spec", "containers"]), name));
        let Some(container) = container else { continue };
        for list in ["env", "args"] {
            items(&extra[list]).iter().for_each(|item| append(entry(container, &[list]), item));
        }
    }
}

fn append(list: &mut Value, item: &Value) {
    *list = items(list).iter().chain([item]).cloned().collect();
}

fn append_missing(list: &mut Value, item: &Value) {
    if named(list, text(&item["name"])).is_none() {
        append(list, item);
    }
}
