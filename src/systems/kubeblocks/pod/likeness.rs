//! Compares a live pod with a template, where the template that made the pod is gone.
//!
//! KubeBlocks keeps no history, and its hash cannot be computed here. Defaults and admission add
//! fields to a pod, so only a field that the template has and the pod lacks proves a difference.

use serde_json::{Value, json};

use super::Field;
use crate::model::value::{items, text};
use crate::model::{FieldChange, FieldPath, Object, diff};
use crate::systems::kubeblocks::blueprint::{Blueprint, containers_mut};
use crate::systems::kubeblocks::release::Release;

/// What the controller, the scheduler or the API server sets on every pod.
const ALWAYS_SET: [&str; 7] =
    ["hostname", "subdomain", "nodeName", "serviceAccount", "priority", "preemptionPolicy", "imagePullPolicy"];

/// Paths in the part of a pod that its revision covers.
#[derive(Debug, Default)]
pub struct Likeness {
    /// The template asks for something else here.
    pub contradicted: Vec<FieldPath>,
    /// Only the pod has this.
    pub extra: Vec<FieldPath>,
}

pub fn compare(pod: &Object, goal: &Blueprint, release: &Release) -> Likeness {
    let (mut has, mut wanted) = (pod.to_value(), goal.spec.template.clone());
    let claims = items(&has["spec"]["volumes"])
        .iter()
        .filter(|volume| text(&volume["persistentVolumeClaim"]["claimName"]).ends_with(&format!("-{}", pod.name())));
    let templated = goal.spec.volume_claim_templates.iter().map(|claim| &claim["metadata"]);
    let claims: Vec<_> = claims.chain(templated).map(|each| each["name"].clone()).collect();
    drop_added_volumes(&mut has, &claims);
    drop_added_volumes(&mut wanted, &claims);
    let annotations = |object: &Value| json!({"annotations": object["metadata"]["annotations"]});
    let mut changes = diff::changes("spec.template.metadata", &annotations(&wanted), &annotations(&has));
    changes.extend(diff::changes("spec.template.spec", &wanted["spec"], &has["spec"]));
    let mut likeness = Likeness::default();
    for change in changes {
        match Field::of_change(&change, release) {
            Field::Restart => likeness.contradicted.push(change.path),
            Field::Immutable if !covers(&change.to, &change.from) => likeness.contradicted.push(change.path),
            Field::Immutable if change.from.is_null() && !is_default(&change) => likeness.extra.push(change.path),
            _ => {}
        }
    }
    likeness
}

/// Takes out the volumes of claim templates, and the service account's token.
fn drop_added_volumes(pod: &mut Value, claims: &[Value]) {
    let is_token = |each: &Value| text(&each["name"]).starts_with("kube-api-access-");
    if let Some(Value::Array(volumes)) = pod.pointer_mut("/spec/volumes") {
        volumes.retain(|volume| !is_token(volume) && !claims.contains(&volume["name"]));
    }
    for container in containers_mut(pod) {
        if let Some(Value::Array(mounts)) = container.get_mut("volumeMounts") {
            mounts.retain(|mount| !is_token(mount));
        }
    }
}

/// Whether `has` holds all that `wanted` does.
fn covers(has: &Value, wanted: &Value) -> bool {
    match (has, wanted) {
        (_, Value::Null) => true,
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, inner)| covers(&has[key], inner)),
        (Value::Array(has), Value::Array(wanted)) => {
            has.len() == wanted.len() && has.iter().zip(wanted).all(|(has, wanted)| covers(has, wanted))
        }
        _ => diff::same(has, wanted),
    }
}

fn is_default(change: &FieldChange) -> bool {
    let key = change.path.last();
    let default = match key {
        "dnsPolicy" => json!("ClusterFirst"),
        "restartPolicy" => json!("Always"),
        "schedulerName" => json!("default-scheduler"),
        "serviceAccountName" => json!("default"),
        "enableServiceLinks" => json!(true),
        "terminationGracePeriodSeconds" => json!(30),
        "terminationMessagePath" => json!("/dev/termination-log"),
        "terminationMessagePolicy" => json!("File"),
        "timeoutSeconds" | "successThreshold" => json!(1),
        "periodSeconds" => json!(10),
        "failureThreshold" => json!(3),
        "scheme" => json!("HTTP"),
        "path" => json!("/"),
        "protocol" => json!("TCP"),
        "defaultMode" => json!(0o644),
        "apiVersion" => json!("v1"),
        _ => return ALWAYS_SET.contains(&key) || change.path.contains("resources.requests"),
    };
    change.to == default
}
