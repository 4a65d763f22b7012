//! What a group adds to a role's pod templates.
//!
//! Those additions do not depend on the rest of the role, so they are copied from the set that exists.

use serde_json::{Value, json};

use super::role::Role;
use crate::model::Snapshot;
use crate::model::value::{entry, items, items_mut, named, named_mut, set, set_default, text};
use crate::systems::rbg::api::{DOMAIN, PROFILE};

const CONFIG_VOLUME: &str = "rbg-cluster-config";
const SIDECAR_LISTS: [&str; 3] = ["initContainers", "containers", "volumes"];
const GANG_MARKS: [&str; 2] = ["pod-group.scheduling.sigs.k8s.io/name", "scheduling.k8s.io/group-name"];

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
        let injected = env.len();
        for variable in items(&container["env"]).iter().rev() {
            if env.iter().all(|other| other["name"] != variable["name"]) {
                env.insert(injected, variable.clone());
            }
        }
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
                if (key.contains(DOMAIN) || GANG_MARKS.contains(&key.as_str())) && !was_own {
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
