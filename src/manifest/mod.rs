//! YAML and JSON as kubectl reads them, and the merge that an apply performs.
//!
//! [`json`] and [`yaml`] cut a stream into one piece of JSON text per object, so that a dump never
//! becomes one tree; [`objects`] makes objects of the pieces.

mod apply;
mod fields;
mod files;
mod json;
mod limits;
mod merge;
mod objects;
mod piece;
mod types;
mod yaml;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::model::{Object, Problem, Result, Snapshot, name_some, value};
use files::Source;
use objects::Purpose;

pub use apply::{Applied, LAST_APPLIED, apply, forget_last_applied, last_applied};
pub use fields::{UnknownField, check_types, unknown_fields};

/// An object, and where it was written.
#[derive(Debug, Clone)]
pub struct Document {
    pub object: Object,
    /// `file:line`
    pub origin: String,
}

/// Reads what `-f` names: files, folders and `-`. Lists are flattened and empty documents skipped.
pub fn read(paths: &[PathBuf], recursive: bool) -> Result<Vec<Document>> {
    let sources = files::expand(paths, recursive)?;
    let mut documents = Vec::new();
    for source in &sources {
        let found = objects::read(source, Purpose::Manifest)?.objects.into_iter();
        documents.extend(found.map(|(line, object)| Document { object, origin: format!("{source}:{line}") }));
    }
    if documents.is_empty() {
        return Err(no_objects(&sources).with_hint("check the file, or the command that should have written it"));
    }
    Ok(documents)
}

/// Reads what `--snapshot` names, without its Secrets.
///
/// An object with no namespace gets the default, unless its kind is one of Kubernetes' own
/// cluster-scoped kinds or `cluster_scoped` says so.
pub fn read_snapshot(
    paths: &[PathBuf],
    default_namespace: &str,
    cluster_scoped: &dyn Fn(&Object) -> bool,
) -> Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    let sources = files::expand(paths, true)?;
    let mut is_blank = true;
    for source in &sources {
        let contents = objects::read(source, Purpose::Snapshot)?;
        is_blank &= contents.objects.is_empty() && !contents.has_list;
        for (_, object) in contents.objects {
            if (object.group(), object.kind()) == ("", "Secret") {
                continue;
            }
            let namespace = match object.namespace() {
                _ if is_built_in_cluster_kind(&object) || cluster_scoped(&object) => "",
                "" => default_namespace,
                given => given,
            };
            snapshot.insert(in_namespace(&object, namespace)?);
        }
    }
    if is_blank {
        // A failed export must not pass for a cluster where the change disrupts nothing.
        let hint = "check the command that wrote it; an empty cluster is {apiVersion: v1, kind: List, items: []}";
        return Err(no_objects(&sources).with_hint(hint));
    }
    Ok(snapshot)
}

/// Reads one JSON or YAML value from the command line. `what` names it in an error.
pub fn parse_value(text: &str, what: &str) -> Result<Value> {
    objects::read_value(text).map_err(|fault| fault.in_source(what))
}

fn no_objects(sources: &[Source]) -> Problem {
    Problem::error(format!("no objects in {}", name_some(sources.iter().map(Source::to_string))))
}

fn in_namespace(object: &Object, namespace: &str) -> Result<Object> {
    if object.namespace() == namespace {
        return Ok(object.clone());
    }
    let mut moved = object.to_value();
    value::set(&mut moved, &["metadata", "namespace"], json!(namespace));
    Object::from_value(&moved)
}

fn is_built_in_cluster_kind(object: &Object) -> bool {
    match object.group() {
        "" => matches!(object.kind(), "Namespace" | "Node" | "PersistentVolume"),
        "rbac.authorization.k8s.io" => object.kind().starts_with("Cluster"),
        "networking.k8s.io" => matches!(object.kind(), "IngressClass" | "IPAddress" | "ServiceCIDR"),
        "resource.k8s.io" => matches!(object.kind(), "DeviceClass" | "ResourceSlice"),
        "storage.k8s.io" => object.kind() != "CSIStorageCapacity",
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "node.k8s.io"
        | "scheduling.k8s.io" => true,
        _ => false,
    }
}
