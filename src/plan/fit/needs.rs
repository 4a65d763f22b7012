//! The objects without which a pod cannot start, or a claim cannot grow.

use serde_json::Value;

use super::Case;
use super::admission::Fault;
use super::shape::Shape;
use super::sources::{ACCOUNT, Lookup, PRIORITY_CLASS, RUNTIME_CLASS, STORAGE_CLASS};
use crate::model::value::{items, text};
use crate::model::{CLAIM, CONFIG_MAP, Kind, Object, Reason, SECRET};
use crate::plan::uses::uses;
use crate::pod::template::is_mounted;

/// Said of a pod that the server takes.
pub const CANNOT_START: &str = "cannot start";

#[derive(PartialEq)]
struct Need<'a> {
    kind: Kind,
    name: &'a str,
    keys: Vec<&'a str>,
}

/// What a pod lacks of the objects that `authored` names.
pub fn missing(shape: &Shape, authored: &Value, case: &Case) -> Vec<Fault> {
    let (named, mut all) = (uses(authored), needs(shape));
    all.retain(|need| named.iter().any(|it| (it.kind, it.name.as_str()) == (need.kind.name, need.name)));
    let fault = |need: &Need| {
        let object = format!("{}/{}", need.kind.name.to_lowercase(), need.name);
        let verb = if [CONFIG_MAP, SECRET, CLAIM].contains(&need.kind) { CANNOT_START } else { "is refused" };
        let fault = |why: String| Fault::new(Reason::MissingObject, format!("{verb}: {why}"));
        let is_old = || shape.sibling.as_ref().is_some_and(|pod| pod.json().contains(&format!("\"{}\"", need.name)));
        let fault = match case.sources.get(need.kind, &shape.namespace, need.name) {
            Lookup::Found(found) => {
                let key = need.keys.iter().find(|key| !has_key(&found, key))?;
                fault(format!("{object} has no key {key}")).with_hint("add the key first, or mark it optional")
            }
            Lookup::Absent => fault(format!("{object} does not exist")).with_hint("create it first"),
            Lookup::Omitted if !is_old() => {
                let is_saved = !case.cx.snapshot.is_release();
                let doubt = (!is_saved).then(|| "it is made apart from these manifests".to_owned());
                fault(format!("{object} is not in the snapshot")).with_hint("create it first").unless(doubt)
            }
            Lookup::Omitted | Lookup::Unknown => return None,
        };
        let maker = case.sources.maker_of(need.name, |object| case.cx.registry.of(object).is_some());
        Some(fault.unless(maker.map(|maker| format!("{maker} provides it"))))
    };
    all.iter().filter_map(fault).collect()
}

/// The server lets a claim grow only if its class says so.
pub fn fixed_size(class: Option<&str>, case: &Case) -> Option<Fault> {
    let fault = |why: String| Fault::new(Reason::CannotExpand, format!("is refused: {why}"));
    let Some(name) = class.filter(|name| !name.is_empty()) else {
        let doubt = "the API server runs without PersistentVolumeClaimResize".to_owned();
        return case.sources.is_live().then(|| fault("the claim has no storage class".to_owned()).unless(Some(doubt)));
    };
    let why = match case.sources.get(STORAGE_CLASS, "", name) {
        Lookup::Found(class) if class.value()["allowVolumeExpansion"] != true => "does not allow expansion",
        Lookup::Absent => "does not exist",
        _ => return None,
    };
    Some(
        fault(format!("storageclass/{name} {why}"))
            .with_hint("keep the size, or set allowVolumeExpansion if its driver can"),
    )
}

fn has_key(object: &Object, key: &str) -> bool {
    ["data", "binaryData", "stringData"].iter().any(|map| object.value()[map].get(key).is_some())
}

fn needs(shape: &Shape) -> Vec<Need<'_>> {
    let (spec, mut sources) = (&shape.spec, Vec::new());
    for container in shape.containers() {
        for from in items(&container["env"]).iter().map(|variable| &variable["valueFrom"]) {
            sources.extend([(CONFIG_MAP, &from["configMapKeyRef"]), (SECRET, &from["secretKeyRef"])]);
        }
        for from in items(&container["envFrom"]) {
            sources.extend([(CONFIG_MAP, &from["configMapRef"]), (SECRET, &from["secretRef"])]);
        }
    }
    // The kubelet sets up no volume that nothing mounts.
    let is_used = |name| is_mounted(spec, name, false) && !shape.has_claim_template(name);
    for volume in items(&spec["volumes"]).iter().filter(|volume| is_used(text(&volume["name"]))) {
        for from in items(&volume["projected"]["sources"]).iter().chain([volume]) {
            sources.extend([(CONFIG_MAP, &from["configMap"]), (SECRET, &from["secret"])]);
        }
    }
    let required = sources.into_iter().filter(|(_, source)| source["optional"] != true).filter_map(|(kind, source)| {
        let keys = items(&source["items"]).iter().chain([source]).filter_map(|it| it["key"].as_str()).collect();
        Some(Need { kind, name: source["name"].as_str().or(source["secretName"].as_str())?, keys })
    });
    let account = spec["serviceAccountName"].as_str().filter(|name| *name != "default");
    let priority = spec["priorityClassName"].as_str().filter(|name| !name.starts_with("system-"));
    let named = [(ACCOUNT, account), (PRIORITY_CLASS, priority), (RUNTIME_CLASS, spec["runtimeClassName"].as_str())];
    let named = named.into_iter().chain(shape.named_claims().map(|name| (CLAIM, Some(name))));
    let named = named.filter_map(|(kind, name)| Some(Need { kind, name: name?, keys: Vec::new() }));
    named.chain(required).filter(|need| !need.name.is_empty()).collect()
}
