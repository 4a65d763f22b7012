//! The template that a running pod stands for, and how that differs from another.

use serde_json::{Map, Value, json};

use super::Offer;
use super::steps::{Labels, retain};
use crate::model::value::{entry, items, items_mut, named, remove, set, set_default, text, visit_mut};
use crate::model::{FieldChange, FieldPath, Object, Problem, Result, diff, name_some};
use crate::pod::defaults;
use crate::sim::ordinal::ordinal_in;

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
/// Set by the scheduler or by admission, unless the template does.
const ASSIGNED: [&str; 5] = ["nodeName", "priority", "preemptionPolicy", "overhead", "imagePullSecrets"];
/// Set for each pod by its controller, or after its creation.
const PER_POD: [&str; 3] = ["hostname", "subdomain", "ephemeralContainers"];
const ADDED_GATES: [&str; 2] = ["InPlaceUpdateReady", "InstancePodReady"];
const ADDED_TOLERATIONS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
/// The starts of label and annotation keys that controllers and nodes put on a pod.
const ADDED_KEYS: [&str; 19] = [
    "controller-revision-hash",
    "pod-template-hash",
    "apps.kubernetes.io/pod-index",
    "statefulset.kubernetes.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/limit-ranger",
    "cni.projectcalico.org/",
    "k8s.v1.cni.cncf.io/network-status",
    "kubeblocks.io/role",
    "apps.kubeblocks.io/instance-",
    "apps.kubeblocks.io/pod-name",
    "config.kubeblocks.io/config-hash",
    "workloads.kubeblocks.io/",
    "rbg.workloads.x-k8s.io/role-instance-",
    "rbg.workloads.x-k8s.io/component-name",
    "rbg.workloads.x-k8s.io/component-id",
    "rbg.workloads.x-k8s.io/inplace-update-",
    "instance.workloads.x-k8s.io/",
    "workloads.x-k8s.io/inplace-update-",
];

/// What the pod was made from. Its source knows that better than the pod, which admission may have changed.
pub fn template_of(pod: &Object, source: Option<&Object>) -> Value {
    let live = &pod.value()["spec"];
    let made_by = |source: &&Object| ordinal_in(pod.name(), source.name()).is_some();
    let Some(source) = source.filter(made_by).map(|source| &source.value()["spec"]) else {
        let own = |map: &Labels| -> Map<String, Value> {
            let kept = map.iter().filter(|(key, _)| !ADDED_KEYS.iter().any(|added| key.starts_with(added)));
            kept.map(|(key, value)| (key.clone(), json!(value))).collect()
        };
        let mut spec = live.clone();
        drop_additions(&mut spec);
        let metadata = json!({"labels": own(&pod.meta().labels), "annotations": own(&pod.meta().annotations)});
        return json!({"metadata": metadata, "spec": spec});
    };
    let mut template = source["template"].clone();
    copy_from_containers(&mut template, live, "image");
    for claim in items(&source["volumeClaimTemplates"]) {
        if let Some(volume) = named(&live["volumes"], text(&claim["metadata"]["name"])) {
            put_volume(&mut template, volume.clone());
        }
    }
    template
}

/// The one template behind all offered pods, without the volumes called `claims`.
pub fn common_template(pods: &[&Object], claims: &[&str], offer: &Offer) -> Result<Value> {
    let shared = |pod: &Object| {
        let mut template = template_of(pod, offer.source.as_ref());
        retain(entry(&mut template, &["spec"]), "volumes", |volume| !claims.contains(&text(&volume["name"])));
        if offer.source.is_none() {
            // Pull secrets may be the template's own, and do no harm if they are not.
            for key in ASSIGNED.into_iter().filter(|key| *key != "imagePullSecrets") {
                remove(&mut template, &["spec", key]);
            }
        }
        template
    };
    let Some((first, others)) = pods.split_first() else { return Ok(Value::Null) };
    let mut common = shared(first);
    for pod in others {
        let template = shared(pod);
        let differences = spec_differences(&template, &common);
        if !differences.is_empty() {
            return Err(no_one_spec(first, pod, &differences));
        }
        for map in ["labels", "annotations"] {
            keep_shared(&mut common, &template["metadata"], map);
        }
    }
    if let Some(metadata) = common.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, map| map.as_object().is_some_and(|entries| !entries.is_empty()));
    }
    Ok(common)
}

pub fn no_one_spec(one: &Object, other: &Object, differences: &[FieldChange]) -> Problem {
    let paths = name_some(differences.iter().map(|change| &change.path));
    Problem::refused(format!("no one spec describes the members: {one} and {other} differ in {paths}"))
        .with_hint("give the spec that they are to have with -f, and add --policy adopt-or-create")
}

/// How a pod's own template differs from the wanted one. Labels and annotations that only the pod has do not count.
pub fn differences(found: &Value, wanted: &Value) -> Vec<FieldChange> {
    let mut metadata = diff::changes("metadata", &found["metadata"], &wanted["metadata"]);
    let is_entry = |path: &FieldPath| path.is_within("metadata.labels") || path.is_within("metadata.annotations");
    let is_added = |path: &FieldPath| ADDED_KEYS.iter().any(|key| path.last().starts_with(key));
    metadata.retain(|change| !change.to.is_null() && is_entry(&change.path) && !is_added(&change.path));
    [spec_differences(found, wanted), metadata].concat()
}

pub fn spec_differences(found: &Value, wanted: &Value) -> Vec<FieldChange> {
    let (mut from, mut to) = (as_admitted(&found["spec"]), as_admitted(&wanted["spec"]));
    for key in ASSIGNED.into_iter().filter(|key| wanted["spec"][key].is_null()) {
        remove(&mut from, &[key]);
    }
    // The default policy follows the tag that the pod started with.
    for list in CONTAINER_LISTS {
        for (index, container) in items(&wanted["spec"][list]).iter().enumerate() {
            let policy = named(&from[list], text(&container["name"])).map(|found| found["imagePullPolicy"].clone());
            let slot = to.pointer_mut(&format!("/{list}/{index}/imagePullPolicy"));
            if let (Some(slot), Some(policy), true) = (slot, policy, container["imagePullPolicy"].is_null()) {
                *slot = policy;
            }
        }
    }
    diff::changes("spec", &from, &to)
}

/// A pod spec with all that the API server makes of it, in a form that can be compared.
fn as_admitted(spec: &Value) -> Value {
    let mut spec = spec.clone();
    drop_additions(&mut spec);
    defaults::fill_pod(&mut spec);
    set_default(&mut spec, &["enableServiceLinks"], json!(true));
    let is_on_host = spec["hostNetwork"] == true;
    for list in CONTAINER_LISTS {
        visit_mut(&mut spec, &format!("{list}.*"), &mut |container| {
            for (resource, limit) in container["resources"]["limits"].as_object().cloned().unwrap_or_default() {
                set_default(container, &["resources", "requests", &resource], limit);
            }
            if is_on_host {
                visit_mut(container, "ports.*", &mut |port| set(port, &["hostPort"], port["containerPort"].clone()));
            }
        });
    }
    // Controllers put the volumes of claims at either end.
    if let Some(volumes) = spec.get_mut("volumes") {
        items_mut(volumes).sort_by(|one, other| text(&one["name"]).cmp(text(&other["name"])));
    }
    spec
}

fn drop_additions(spec: &mut Value) {
    for key in PER_POD {
        remove(spec, &[key]);
    }
    for key in ["serviceAccountName", "serviceAccount"] {
        if spec[key] == "default" {
            remove(spec, &[key]);
        }
    }
    let is_token = |volume: &Value| text(&volume["name"]).starts_with("kube-api-access-");
    retain(spec, "volumes", |volume| !is_token(volume));
    for list in CONTAINER_LISTS {
        visit_mut(spec, &format!("{list}.*"), &mut |container| {
            retain(container, "volumeMounts", |mount| !is_token(mount))
        });
    }
    retain(spec, "readinessGates", |gate| !ADDED_GATES.contains(&text(&gate["conditionType"])));
    retain(spec, "tolerations", |each| {
        !(ADDED_TOLERATIONS.contains(&text(&each["key"])) && each["tolerationSeconds"] == 300)
    });
}

/// Adds a volume, in place of one with its name.
pub fn put_volume(template: &mut Value, volume: Value) {
    let others = items(&template["spec"]["volumes"]).iter().filter(|known| known["name"] != volume["name"]);
    let all = others.cloned().chain([volume.clone()]).collect();
    set(template, &["spec", "volumes"], all);
}

/// Makes a template ask for nothing that the pod would have to change in place.
pub fn bend_to(template: &mut Value, pod: &Object) {
    let (spec, metadata) = (&pod.value()["spec"], &pod.value()["metadata"]);
    copy_from_containers(template, spec, "image");
    if spec_differences(&template_of(pod, None), template).iter().any(|change| change.path.contains("[*].resources")) {
        copy_from_containers(template, spec, "resources");
    }
    if spec["activeDeadlineSeconds"] != template["spec"]["activeDeadlineSeconds"] {
        remove(template, &["spec", "activeDeadlineSeconds"]);
    }
    for map in ["labels", "annotations"] {
        keep_shared(template, metadata, map);
    }
}

fn keep_shared(template: &mut Value, metadata: &Value, map: &str) {
    if let Some(entries) = template.pointer_mut(&format!("/metadata/{map}")).and_then(Value::as_object_mut) {
        entries.retain(|key, value| metadata[map][key] == *value);
    }
}

/// Gives each container of the template the `field` of its namesake in the pod spec `from`.
fn copy_from_containers(template: &mut Value, from: &Value, field: &str) {
    for list in CONTAINER_LISTS {
        visit_mut(template, &format!("spec.{list}.*"), &mut |container| {
            let namesake = named(&from[list], text(&container["name"]));
            match namesake.map(|namesake| &namesake[field]) {
                Some(Value::Null) => drop(remove(container, &[field])),
                Some(value) => set(container, &[field], value.clone()),
                None => {}
            }
        });
    }
}

/// The claim behind a pod's volume.
pub fn claim_name<'a>(pod: &'a Object, volume: &str) -> Option<&'a str> {
    named(&pod.value()["spec"]["volumes"], volume)?["persistentVolumeClaim"]["claimName"].as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted_pod() -> Object {
        let container = json!({
            "name": "db", "image": "db:2", "imagePullPolicy": "Always", "terminationMessagePolicy": "File",
            "resources": {"limits": {"cpu": "1"}, "requests": {"cpu": "1000m"}},
            "volumeMounts": [{"name": "kube-api-access-x7k2p", "mountPath": "/var/run/secrets"}],
        });
        let spec = json!({
            "containers": [container], "nodeName": "n1", "priority": 0, "hostname": "db-0", "enableServiceLinks": true,
            "serviceAccountName": "default", "serviceAccount": "default", "dnsPolicy": "ClusterFirst",
            "volumes": [{"name": "kube-api-access-x7k2p", "projected": {}}],
            "tolerations": [{"key": "node.kubernetes.io/not-ready", "tolerationSeconds": 300}],
        });
        let metadata =
            json!({"name": "db-0", "labels": {"app": "db", "extra": "x", "controller-revision-hash": "db-1"}});
        Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn what_the_server_adds_is_no_difference_and_all_else_is() {
        let found = template_of(&admitted_pod(), None);
        let container = json!({"name": "db", "image": "db:2", "resources": {"limits": {"cpu": 1}}});
        let mut wanted = json!({"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [container]}});
        assert_eq!(differences(&found, &wanted), []);
        wanted["spec"]["containers"][0]["env"] = json!([{"name": "MODE", "value": "b"}]);
        wanted["spec"]["nodeName"] = json!("n2");
        wanted["metadata"]["labels"]["tier"] = json!("gold");
        let paths: Vec<_> = differences(&found, &wanted).into_iter().map(|change| change.path.to_string()).collect();
        assert_eq!(paths, ["spec.containers[db].env[MODE]", "spec.nodeName", "metadata.labels[tier]"]);
    }
}
