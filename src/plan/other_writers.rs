//! Autoscalers and delivery tools, which set an object back to what they want.

use serde_json::Value;

use crate::manifest::delivery::{HELM_RELEASE, MANAGED_BY};
use crate::model::value::text;
use crate::model::{Kind, Notice, Object, Query, Reason, Snapshot};

const HPA: Kind = Kind::new("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", &["v2"]);
const KEDA: Kind = Kind::new("keda.sh", "ScaledObject", "scaledobjects", &["v1alpha1"]);

pub fn autoscaler_reads(namespace: &str) -> [Query; 2] {
    [HPA, KEDA].map(|kind| Query::all(kind, namespace).optional())
}

/// The autoscaler that will set the count of `object` again, once that is `replicas`.
pub fn active_autoscaler<'a>(object: &Object, replicas: &Value, snapshot: &'a Snapshot) -> Option<&'a Object> {
    let aimed = |kind| snapshot.list(&kind, object.namespace()).filter(|scaler| aims_at(scaler, object));
    // KEDA comes first: its own HPA is not what the user would change.
    if let Some(scaled_object) = aimed(KEDA).next() {
        let pinned = scaled_object.annotation("autoscaling.keda.sh/paused-replicas").is_some();
        let suspended = scaled_object.annotation("autoscaling.keda.sh/paused") == Some("true") && !pinned;
        return (!suspended).then_some(scaled_object);
    }
    // An HPA leaves a count of 0 alone, unless it may scale to 0 itself.
    aimed(HPA).find(|hpa| *replicas != 0 || hpa.value()["spec"]["minReplicas"] == 0)
}

fn aims_at(scaler: &Object, object: &Object) -> bool {
    let target = &scaler.value()["spec"]["scaleTargetRef"];
    let group =
        target["apiVersion"].as_str().map_or("apps", |version| version.split_once('/').map_or("", |(group, _)| group));
    (group, text(&target["kind"]), text(&target["name"])) == (object.group(), object.kind(), object.name())
}

/// A warning if Argo CD, Flux or Helm manages the object.
pub fn delivery_warning(object: &Object) -> Option<Notice> {
    let (manager, when) = argo_cd(object).or_else(|| flux(object)).or_else(|| helm(object))?;
    let message = format!("{object} is managed by {manager}, which may undo this change {when}");
    Some(Notice::new(Reason::Gitops, message).with_hint("make the same change in its source"))
}

/// The tool that would make the object again by itself. Helm acts only when it is run.
pub fn delivery_tool(object: &Object) -> Option<String> {
    argo_cd(object).or_else(|| flux(object)).map(|(manager, _)| manager)
}

fn argo_cd(object: &Object) -> Option<(String, &'static str)> {
    // Owners copy annotations down, so an id that names another object is only inherited.
    let own_id = format!("{}/{}:{}/{}", object.group(), object.kind(), object.namespace(), object.name());
    let application = match object.annotation("argocd.argoproj.io/tracking-id") {
        Some(id) => id.split_once(':').filter(|(_, id)| *id == own_id)?.0,
        None => object.label("argocd.argoproj.io/instance")?,
    };
    Some((format!("the Argo CD application {application}"), "at its next sync"))
}

fn flux(object: &Object) -> Option<(String, &'static str)> {
    if let Some(name) = object.label("helm.toolkit.fluxcd.io/name") {
        return Some((format!("the Flux HelmRelease {name}"), "at its next upgrade or drift correction"));
    }
    let name = object.label("kustomize.toolkit.fluxcd.io/name")?;
    let reconciled = object.annotation("kustomize.toolkit.fluxcd.io/reconcile") != Some("disabled");
    reconciled.then(|| (format!("the Flux Kustomization {name}"), "at its next interval"))
}

fn helm(object: &Object) -> Option<(String, &'static str)> {
    let labelled = object.label(MANAGED_BY) == Some("Helm");
    let manager = match object.annotation(HELM_RELEASE) {
        Some(release) => format!("the Helm release {release}"),
        None => labelled.then(|| "Helm".to_owned())?,
    };
    Some((manager, "at its next upgrade or rollback"))
}
