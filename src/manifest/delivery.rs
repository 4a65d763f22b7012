//! The tools that deliver a release: which one manages an object, and what its next write stores.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::apply::{Applied, LAST_APPLIED, apply_with, last_applied, three_way, without_server_set};
use super::source::MAX_MANIFEST_BYTES;
use super::{Purpose, in_namespace, managed, read_stream};
use crate::model::value::{items, named, remove, set, set_default, text};
use crate::model::{Applier, Object, Problem, Quantity, Result, Schema, Tool};

pub const HELM: &str = "helm";
pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const HELM_HOOK: &str = "helm.sh/hook";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The starts of the labels and annotations that a tool adds to each manifest on its way.
const MARKS: [&str; 5] = [
    "meta.helm.sh/",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "helm.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/name",
];
const SERVER_SIDE: [&str; 5] = [HELM, "kubectl", "argocd-controller", "helm-controller", "kustomize-controller"];

/// Who applies `live`, unless `chosen` says. `last` is its manifest in the earlier release.
pub fn applier_of(live: &Object, last: Option<&Object>, chosen: Option<Tool>) -> Applier {
    let (is_helms, is_kubectls) = (live.annotation(HELM_RELEASE).is_some(), live.annotation(LAST_APPLIED).is_some());
    let main = managed::main_applier(live.value());
    let main =
        main.filter(|name| SERVER_SIDE.contains(name) || !(is_helms || is_kubectls || live.controller().is_some()));
    let (tool, manager) = match (chosen, main) {
        (Some(Tool::Kubectl), _) => (Tool::Kubectl, "kubectl"),
        (Some(Tool::Helm), Some(HELM)) => (Tool::ServerSide, HELM),
        (Some(Tool::Helm), _) => (Tool::Helm, HELM),
        (Some(Tool::ServerSide), _) | (None, Some(_)) => (Tool::ServerSide, main.unwrap_or("kubectl")),
        (None, None) if is_helms => (Tool::Helm, HELM),
        (None, None) => (Tool::Kubectl, "kubectl"),
    };
    Applier { tool, manager: manager.to_owned(), last: last.cloned(), is_own: false }
}

/// What the applier's write of `manifest` stores.
pub fn apply_as(applier: &Applier, live: &Value, manifest: &Value, schema: &Schema) -> Result<Applied> {
    let manifest = without_server_set(with_marks(manifest, live));
    let is_plain = text(&live["metadata"]["uid"]).is_empty();
    let has_record = (is_plain && !live.is_null()) || !text(&live["metadata"]["annotations"][LAST_APPLIED]).is_empty();
    if applier.tool == Tool::Kubectl && (has_record || applier.last.is_none()) {
        return apply_with(Some(live), manifest, schema, true);
    }
    let recorded = Some(last_applied(live)?).filter(|last| !last.is_null());
    let given = applier.last.as_ref().map(|last| with_marks(last.value(), live));
    let last = match applier.tool {
        _ if is_plain => recorded,
        Tool::ServerSide if managed::main_applier(live).is_some() => {
            let (desired, conflicts) = managed::apply(live, &manifest, &applier.manager, schema);
            return Ok(Applied { desired, kept: Vec::new(), conflicts });
        }
        // Helm patches a custom resource with the difference between its two manifests, and never looks at it.
        Tool::Helm if given.is_some() && !schema.strategic_merge => {
            let mut desired = live.clone();
            json_patch::merge(&mut desired, &merge_patch(&without_server_set(given.unwrap_or_default()), &manifest));
            return Ok(Applied { desired, kept: Vec::new(), conflicts: Vec::new() });
        }
        Tool::Helm => given.or_else(|| managed::owned_by(live, HELM)),
        // kubectl hands its own fields over at its first server-side apply.
        Tool::ServerSide | Tool::Kubectl => given.or(recorded),
    };
    three_way(last.unwrap_or_default(), &manifest, live, schema, applier.tool != Tool::ServerSide)
}

/// The manifest with the values that `desired` has, where a flag or a hold has changed them.
pub fn as_written(manifest: &Value, desired: &Value) -> Value {
    fn follow(given: &Value, desired: &Value) -> Value {
        match (given, desired) {
            (Value::Object(map), Value::Object(now)) => Value::Object(
                map.iter().filter_map(|(key, it)| Some((key.clone(), follow(it, now.get(key)?)))).collect(),
            ),
            (Value::Array(list), Value::Array(_))
                if list.iter().all(|item| named(desired, text(&item["name"])).is_some()) =>
            {
                list.iter().map(|item| follow(item, named(desired, text(&item["name"])).unwrap_or(item))).collect()
            }
            (Value::Array(list), Value::Array(now)) if list.iter().all(Value::is_object) && list.len() < now.len() => {
                given.clone()
            }
            _ => desired.clone(),
        }
    }
    follow(&without_server_set(with_data(&with_marks(manifest, desired))), desired)
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(before), Some(after)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let changed = before.keys().chain(after.keys()).filter(|key| old[key] != new[key]);
    Value::Object(changed.map(|key| (key.clone(), merge_patch(&old[key], &new[key]))).collect())
}

fn with_marks(manifest: &Value, live: &Value) -> Value {
    let (mut marked, meta) = (manifest.clone(), &live["metadata"]);
    // Before version 3, Argo CD tracks by a label that charts use too.
    let is_argos = managed::entries(live).any(|entry| entry["manager"] == "argocd-controller");
    for map in ["labels", "annotations"] {
        let is_helms = |key: &str| key == MANAGED_BY && meta["annotations"][HELM_RELEASE].is_string();
        for (key, value) in meta[map].as_object().into_iter().flatten() {
            if is_helms(key)
                || (is_argos && key == "app.kubernetes.io/instance" && manifest["metadata"][map][key].is_null())
                || MARKS.iter().any(|mark| key.starts_with(mark))
            {
                set(&mut marked, &["metadata", map, key], value.clone());
            }
        }
    }
    marked
}

/// Whether applying `manifest` changes an object whose schema and defaults are not known.
pub fn changes(applier: &Applier, live: &Object, manifest: &Value) -> Result<bool> {
    let bare = |object: &Value| {
        let mut bare = without_server_set(with_data(&with_marks(object, live.value())));
        for path in [&["apiVersion"][..], &["metadata", "namespace"], &["metadata", "annotations", LAST_APPLIED]] {
            remove(&mut bare, path);
        }
        bare
    };
    let last = match applier.tool {
        Tool::ServerSide if applier.last.is_none() && !live.is_manifest() => {
            managed::owned_by(live.value(), &applier.manager)
        }
        Tool::Kubectl if live.annotation(LAST_APPLIED).is_some() => Some(last_applied(live.value())?),
        _ => applier.last.as_ref().map(Object::to_value).or(Some(last_applied(live.value())?)),
    };
    let (last, manifest) = (last.filter(Value::is_object).map(|last| bare(&last)), bare(manifest));
    let is_as_before = last.as_ref().is_some_and(|last| holds(last, &manifest));
    // The server reorders some lists and fills others, so a manifest that is the same as ever is believed.
    let is_exact = live.value().get("data").is_some() || manifest.get("data").is_some();
    Ok((!holds(&bare(live.value()), &manifest) && (is_exact || !is_as_before))
        || last.is_some_and(|last| drops(&last, &manifest)))
}

/// A Secret as the server stores it, with its `stringData` in `data`.
pub fn with_data(manifest: &Value) -> Value {
    let mut stored = manifest.clone();
    if let Some(Value::Object(plain)) = remove(&mut stored, &["stringData"]).filter(|_| manifest["kind"] == "Secret") {
        set_default(&mut stored, &["data"], json!({}));
        plain.iter().for_each(|(key, it)| set(&mut stored, &["data", key], json!(BASE64_STANDARD.encode(text(it)))));
    }
    stored
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_blank),
        _ => [json!(null), json!([]), json!(""), json!(false), json!(0)].contains(value),
    }
}

/// Whether `stored` has all that `sent` says.
fn holds(stored: &Value, sent: &Value) -> bool {
    match sent {
        _ if sent.is_null() || (stored.is_null() && is_blank(sent)) => true,
        Value::Object(map) => map.iter().all(|(key, value)| holds(&stored[key], value)),
        Value::Array(list) => {
            list.len() == items(stored).len() && items(stored).iter().zip(list).all(|(old, new)| holds(old, new))
        }
        _ => stored == sent || (sent.is_number() && Quantity::from_value(stored) == Quantity::from_value(sent)),
    }
}

/// Whether `last` has a field that `next` lacks.
fn drops(last: &Value, next: &Value) -> bool {
    match last {
        _ if next.is_null() => !is_blank(last),
        Value::Object(map) => map.iter().any(|(key, value)| drops(value, &next[key])),
        Value::Array(list) => list.iter().enumerate().any(|(index, item)| drops(item, &next[index])),
        _ => false,
    }
}

/// Whether its tool leaves an object in the cluster when the release drops it.
pub fn is_kept(object: &Object) -> bool {
    object.annotation("helm.sh/resource-policy") == Some("keep")
        || object.annotation(HELM_HOOK).is_some()
        || object.annotation("argocd.argoproj.io/sync-options").is_some_and(|options| options.contains("Prune=false"))
        || object.annotation("kustomize.toolkit.fluxcd.io/prune") == Some("disabled")
}

/// The manifests that Helm keeps in the Secret of a release. No message quotes it, since it holds the values too.
pub fn helm_manifests(secret: &Object) -> Result<Vec<Object>> {
    let read = || {
        let packed =
            BASE64_STANDARD.decode(BASE64_STANDARD.decode(text(&secret.value()["data"]["release"])).ok()?).ok()?;
        let unpacked = flate2::read::GzDecoder::new(packed.as_slice()).take(MAX_MANIFEST_BYTES as u64);
        let release: Value = serde_json::from_reader(std::io::BufReader::new(unpacked)).ok()?;
        let manifest = text(&release["manifest"]);
        read_stream(manifest.as_bytes(), manifest.len(), Purpose::Manifest).ok()
    };
    let contents = read().ok_or_else(|| {
        Problem::error(format!("{secret} does not hold a Helm release that can be read"))
            .with_hint("give the output of helm get manifest as --base")
    })?;
    let placed = |(_, it): &(usize, Object)| {
        if it.namespace().is_empty() { in_namespace(it, secret.namespace()) } else { Ok(it.clone()) }
    };
    contents.objects.iter().map(placed).collect()
}
