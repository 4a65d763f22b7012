//! Delivery tools, which set an object back to what their source says.

use crate::model::{Notice, Object, Reason};

/// A warning if Argo CD, Flux or Helm manages the object.
pub fn warning(object: &Object) -> Option<Notice> {
    let (manager, when) = argo_cd(object).or_else(|| flux(object)).or_else(|| helm(object))?;
    let message = format!("{object} is managed by {manager}, which may undo this change {when}");
    Some(Notice::new(Reason::Gitops, message).with_hint("make the same change in its source"))
}

/// The tool that would make the object again by itself. Helm acts only when it is run.
pub fn reconciler(object: &Object) -> Option<String> {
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
    let labelled = object.label("app.kubernetes.io/managed-by") == Some("Helm");
    let manager = match object.annotation("meta.helm.sh/release-name") {
        Some(release) => format!("the Helm release {release}"),
        None => labelled.then(|| "Helm".to_owned())?,
    };
    Some((manager, "at its next upgrade or rollback"))
}
