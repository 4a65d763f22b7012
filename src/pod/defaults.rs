//! What the API server adds to a pod template on every write.

use serde_json::{Value, json};

use crate::model::Quantity;
use crate::model::value::{entry, set, text, visit_mut};

pub fn fill_pod(pod: &mut Value) {
    let defaults = json!({
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    });
    add(pod, "", &defaults);
    // The old name of the field always mirrors the new one.
    let account = ["serviceAccountName", "serviceAccount"].map(|key| text(&pod[key]).to_owned());
    if let Some(account) = account.iter().find(|name| !name.is_empty()) {
        set(pod, &["serviceAccountName"], json!(account));
        set(pod, &["serviceAccount"], json!(account));
    }
    visit_mut(pod, "initContainers.*", &mut fill_container);
    visit_mut(pod, "containers.*", &mut fill_container);
    visit_mut(pod, "volumes.*", &mut fill_volume);
    for holder in ["containers.*.", "initContainers.*.", "volumes.*.ephemeral.volumeClaimTemplate.spec.", ""] {
        for bound in ["requests", "limits"] {
            visit_mut(pod, &format!("{holder}resources.{bound}"), &mut round_amounts);
        }
    }
    visit_mut(pod, "overhead", &mut round_amounts);
}

fn round_amounts(list: &mut Value) {
    for amount in list.as_object_mut().into_iter().flat_map(|list| list.values_mut()) {
        if let Some(rounded) = Quantity::rounded(amount) {
            *amount = rounded.into();
        }
    }
}

fn fill_container(container: &mut Value) {
    let defaults = json!({
        "imagePullPolicy": pull_policy(text(&container["image"])),
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "resources": {},
    });
    add(container, "", &defaults);
    add(container, "ports.*", &json!({"protocol": "TCP"}));
    visit_mut(container, "env.*.valueFrom", &mut fill_field_references);
    add(container, "env.*.valueFrom.fileKeyRef", &json!({"optional": false}));
    let probes = ["livenessProbe", "readinessProbe", "startupProbe"];
    let timing = json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3});
    for probe in probes {
        add(container, probe, &timing);
        add(container, &format!("{probe}.grpc"), &json!({"service": ""}));
    }
    for handler in probes.into_iter().chain(["lifecycle.postStart", "lifecycle.preStop"]) {
        add(container, &format!("{handler}.httpGet"), &json!({"path": "/", "scheme": "HTTP"}));
    }
}

fn fill_volume(volume: &mut Value) {
    if volume.as_object().is_some_and(|fields| fields.iter().all(|(key, value)| key == "name" || value.is_null())) {
        set(volume, &["emptyDir"], json!({}));
    }
    for source in ["secret", "configMap", "downwardAPI", "projected"] {
        add(volume, source, &json!({"defaultMode": 0o644}));
    }
    visit_mut(volume, "downwardAPI.items.*", &mut fill_field_references);
    visit_mut(volume, "projected.sources.*.downwardAPI.items.*", &mut fill_field_references);
    add(volume, "projected.sources.*.serviceAccountToken", &json!({"expirationSeconds": 3600}));
    add(volume, "ephemeral.volumeClaimTemplate.spec", &json!({"volumeMode": "Filesystem"}));
    add(volume, "hostPath", &json!({"type": ""}));
    add(volume, "iscsi", &json!({"iscsiInterface": "default"}));
    add(volume, "rbd", &json!({"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}));
    add(
        volume,
        "azureDisk",
        &json!({"cachingMode": "ReadWrite", "kind": "Shared", "fsType": "ext4", "readOnly": false}),
    );
    add(volume, "scaleIO", &json!({"storageMode": "ThinProvisioned", "fsType": "xfs"}));
    let policy = pull_policy(text(&volume["image"]["reference"]));
    add(volume, "image", &json!({"pullPolicy": policy}));
}

fn fill_field_references(source: &mut Value) {
    add(source, "fieldRef", &json!({"apiVersion": "v1"}));
    add(source, "resourceFieldRef", &json!({"divisor": "0"}));
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if tag.map_or(digest.is_empty(), |tag| tag == "latest") { "Always" } else { "IfNotPresent" }
}

/// Gives each map at `path` the `defaults` that it lacks. To Go, an empty string is absent.
pub fn add(root: &mut Value, path: &str, defaults: &Value) {
    visit_mut(root, path, &mut |target| {
        if !(target.is_object() || target.is_null()) {
            return;
        }
        for (key, default) in defaults.as_object().into_iter().flatten() {
            let zero_is_absent = path.ends_with("Probe");
            let field = entry(target, &[key]);
            let is_pointer = path == "azureDisk";
            if field.is_null() || (*field == "" && !is_pointer) || (zero_is_absent && *field == 0) {
                *field = default.clone();
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_floating_tag_is_always_pulled() {
        let images = ["app", "host:5000/app", "app:latest", "app:latest@sha256:1", "app:1", "app@sha256:1"];
        assert_eq!(images.map(|image| pull_policy(image) == "Always"), [true, true, true, true, false, false]);
    }
}
