//! YAML and JSON as kubectl reads them, and the merge that an apply performs.
//!
//! [`json`] and [`yaml`] cut a stream into one piece of JSON text per object, so that a dump never
//! becomes one tree. Here objects are made of the pieces.

mod apply;
pub mod delivery;
mod json;
mod managed;
mod source;
mod types;
mod yaml;

use std::hash::{BuildHasher, RandomState};
use std::io::{BufReader, Read};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::model::value::{self, text};
use crate::model::{Meta, Object, Problem, Result, Snapshot, name_some};
use source::{Fault, MAX_MANIFEST_BYTES, MAX_SNAPSHOT_BYTES, Piece, Sink, Source, too_deep};

pub use apply::{LAST_APPLIED, apply, forget_last_applied, last_applied};
pub use types::{Type, check_types, unknown_fields};

/// An object, and where it was written.
#[derive(Debug, Clone)]
pub struct Document {
    pub object: Object,
    /// `file:line`
    pub origin: String,
}

/// Reads what `-f` names: files, folders and `-`. Lists are flattened and empty documents skipped.
pub fn read(paths: &[PathBuf], recursive: bool) -> Result<Vec<Document>> {
    let sources = source::expand(paths, recursive)?;
    let mut documents = Vec::new();
    for source in &sources {
        let found = read_source(source, Purpose::Manifest)?.objects.into_iter();
        documents.extend(found.map(|(line, object)| Document { object, origin: format!("{source}:{line}") }));
    }
    if documents.is_empty() {
        return Err(no_objects(&sources).with_hint("check the file, or the command that should have written it"));
    }
    Ok(documents)
}

/// Reads what `kubectl kustomize` renders, so that the result is that of `kubectl apply -k`.
pub fn kustomize(folder: &std::path::Path) -> Result<Vec<Document>> {
    let source = format!("kubectl kustomize {}", folder.display());
    let output = std::process::Command::new("kubectl").args(["kustomize", "--"]).arg(folder).output();
    let output = output
        .map_err(|error| Problem::error(format!("cannot run {source}: {error}")).with_hint("put kubectl on PATH"))?;
    if !output.status.success() {
        let message = format!("{source} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        return Err(Problem::error(message).with_hint("correct the kustomization"));
    }
    let found = read_stream(output.stdout.as_slice(), output.stdout.len(), Purpose::Manifest)
        .map_err(|fault| fault.in_source(&source))?;
    let document = |(line, object)| Document { object, origin: format!("{source}:{line}") };
    match found.objects.is_empty() {
        true => Err(Problem::error(format!("{source} renders no objects")).with_hint("check its resources")),
        false => Ok(found.objects.into_iter().map(document).collect()),
    }
}

/// Reads what `--snapshot` names.
///
/// An object with no namespace gets the default, unless its kind is one of Kubernetes' own
/// cluster-scoped kinds or `cluster_scoped` says so.
pub fn read_snapshot(
    paths: &[PathBuf],
    default_namespace: &str,
    cluster_scoped: &dyn Fn(&Object) -> bool,
) -> Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    let sources = source::expand(paths, true)?;
    let mut is_blank = true;
    for source in &sources {
        let contents = read_source(source, Purpose::Snapshot)?;
        is_blank &= contents.objects.is_empty() && !contents.has_list;
        for (_, object) in contents.objects {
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

/// Reads a file that holds one JSON value, in any encoding that a manifest may have.
pub fn read_json(path: &std::path::Path) -> Result<Value> {
    let source = Source::File(path.to_owned());
    serde_json::from_reader(BufReader::new(source.open(MAX_SNAPSHOT_BYTES)?.0)).map_err(|error| {
        Problem::error(format!("{source}:{}: this is not one JSON document", error.line().max(1)))
            .with_hint("give the standard output of plan -o json, and nothing else")
    })
}

/// Reads one JSON or YAML value from the command line. `what` names it in an error.
pub fn parse_value(text: &str, what: &str) -> Result<Value> {
    read_value(text).map_err(|fault| fault.in_source(what))
}

fn no_objects(sources: &[Source]) -> Problem {
    Problem::error(format!("no objects in {}", name_some(sources.iter().map(Source::to_string))))
}

pub fn in_namespace(object: &Object, namespace: &str) -> Result<Object> {
    if object.namespace() == namespace {
        return Ok(object.clone());
    }
    let mut moved = object.to_value();
    value::set(&mut moved, &["metadata", "namespace"], json!(namespace));
    Object::from_value(&moved)
}

pub fn is_built_in_cluster_kind(object: &Object) -> bool {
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

/// This much is held back, so that what starts like JSON can be read again as YAML.
const HEAD_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Manifest,
    Snapshot,
}

/// What a source holds.
#[derive(Default)]
pub struct Contents {
    /// Each with the line where it starts.
    pub objects: Vec<(usize, Object)>,
    /// An empty List says that there is nothing, while an empty file says nothing.
    pub has_list: bool,
}

fn read_source(source: &Source, purpose: Purpose) -> Result<Contents> {
    let limit = match purpose {
        Purpose::Manifest => MAX_MANIFEST_BYTES,
        Purpose::Snapshot => MAX_SNAPSHOT_BYTES,
    };
    let (input, size) = source.open(limit)?;
    read_stream(input, size, purpose).map_err(|fault| fault.in_source(source))
}

/// `size` is what the input is expected to have, so that no buffer is grown step by step.
fn read_stream(mut input: impl Read, size: usize, purpose: Purpose) -> Result<Contents, Fault> {
    let mut head = Vec::with_capacity(size.min(HEAD_BYTES));
    input.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(|error| Fault::unreadable(1, &error))?;
    let is_whole = head.len() < HEAD_BYTES;
    let (left, buffer) = if is_whole { (0, 0) } else { (u64::MAX, BUFFER_BYTES) };
    let all = head.as_slice().chain(BufReader::with_capacity(buffer, input.take(left)));
    if !head.trim_ascii_start().starts_with(b"{") {
        return collect(purpose, |sink| yaml::split(all, true, sink));
    }
    collect(purpose, |sink| json::split(all, sink)).or_else(|fault| {
        if !(fault.is_syntax && is_whole) {
            return Err(fault);
        }
        let as_yaml = collect(purpose, |sink| yaml::split(head.as_slice(), true, sink));
        as_yaml.map_err(|other| if other.is_syntax { fault } else { other })
    })
}

fn read_value(text: &str) -> Result<Value, Fault> {
    if let Ok(value) = parse(text, 1) {
        return Ok(value);
    }
    let mut found = Value::Null;
    yaml::split(text.as_bytes(), false, &mut |piece| {
        match parse(&piece.json, piece.line)? {
            Value::Null => {}
            value if found.is_null() => found = value,
            _ => return Err(Fault::new(piece.line, "there is a second document", "give only one")),
        }
        Ok(())
    })?;
    Ok(found)
}

fn collect(purpose: Purpose, split: impl FnOnce(Sink) -> Result<(), Fault>) -> Result<Contents, Fault> {
    let mut collector = Collector { purpose, found: Contents::default(), untyped: Vec::new() };
    split(&mut |piece| collector.add(piece))?;
    Ok(collector.found)
}

struct Collector {
    purpose: Purpose,
    found: Contents,
    /// Items that take their kind from their list, which may name it after them.
    untyped: Vec<Piece>,
}

impl Collector {
    fn add(&mut self, piece: Piece) -> Result<(), Fault> {
        if let Some(object) = self.as_dumped(&piece) {
            self.found.objects.push((piece.line, object));
            return Ok(());
        }
        let value = parse(&piece.json, piece.line)?;
        if piece.is_item && is_untyped(&value) {
            self.untyped.push(piece);
            return Ok(());
        }
        if !piece.is_item {
            for item in std::mem::take(&mut self.untyped) {
                self.add_item(parse(&item.json, item.line)?, &value, item.line)?;
            }
        }
        self.add_value(value, piece.line)
    }

    /// The short way, for an object that an API server wrote: its text is kept as it is.
    fn as_dumped(&self, piece: &Piece) -> Option<Object> {
        if self.purpose != Purpose::Snapshot || piece.needs_rewrite || !(piece.is_item || self.untyped.is_empty()) {
            return None;
        }
        let object = Object::from_json(piece.json.as_str()).ok()?;
        let named = [object.api_version(), object.kind(), object.name(), object.uid()];
        named.iter().all(|part| !part.is_empty()).then_some(object)
    }

    fn add_value(&mut self, mut value: Value, line: usize) -> Result<(), Fault> {
        if value.is_null() {
            return Ok(());
        }
        check_type(&value, line)?;
        self.found.has_list |= value.get("items").is_some();
        match value::remove(&mut value, &["items"]) {
            None => self.found.objects.push((line, into_object(&value, line)?)),
            Some(Value::Null) => {}
            Some(Value::Array(items)) => items.into_iter().try_for_each(|item| self.add_item(item, &value, line))?,
            Some(_) => return Err(Fault::new(line, "items is not a list", "put a - before each item")),
        }
        Ok(())
    }

    /// The API server leaves the kind out of the items of a PodList and the like.
    fn add_item(&mut self, mut item: Value, list: &Value, line: usize) -> Result<(), Fault> {
        if is_untyped(&item) {
            let kind = text(&list["kind"]);
            value::set(&mut item, &["kind"], kind.strip_suffix("List").unwrap_or(kind).into());
            value::set(&mut item, &["apiVersion"], list["apiVersion"].clone());
        }
        self.add_value(item, line)
    }
}

fn is_untyped(item: &Value) -> bool {
    item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null()
}

fn parse(json: &str, line: usize) -> Result<Value, Fault> {
    let mut value = serde_json::from_str(json).map_err(|error| {
        let (line, message) = (line + error.line().saturating_sub(1), error.to_string());
        match message.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => too_deep(line),
            cause => Fault::syntax(line, "JSON", cause),
        }
    })?;
    round_whole_floats(&mut value);
    Ok(value)
}

fn round_whole_floats(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            if let Some(rounded) = number.as_f64().and_then(yaml::json_number) {
                *number = rounded;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(round_whole_floats),
        Value::Object(entries) => entries.values_mut().for_each(round_whole_floats),
        _ => {}
    }
}

fn check_type(value: &Value, line: usize) -> Result<(), Fault> {
    let hint = "every document needs apiVersion, kind and metadata.name";
    if !value.is_object() {
        return Err(Fault::new(line, "this is not a Kubernetes object: it is not a map", hint));
    }
    let missing: Vec<_> = ["apiVersion", "kind"].into_iter().filter(|key| text(&value[key]).is_empty()).collect();
    if !missing.is_empty() {
        let message = format!("this is not a Kubernetes object: it has no {}", missing.join(" and no "));
        return Err(Fault::new(line, message, hint));
    }
    if text(&value["apiVersion"]).matches('/').count() > 1 {
        return Err(Fault::new(line, "apiVersion has more than one /", "write it as GROUP/VERSION"));
    }
    Ok(())
}

fn into_object(value: &Value, line: usize) -> Result<Object, Fault> {
    let kind = text(&value["kind"]);
    if text(&value["apiVersion"]).starts_with("kustomize.config.k8s.io/") {
        let hint = "render it with kubectl kustomize, pipe that in and give - as the file";
        return Err(Fault::new(line, format!("a {kind} is input for kustomize, not an object of the cluster"), hint));
    }
    match Object::from_value(value) {
        Ok(object) if !object.name().is_empty() => Ok(object),
        // A request is only ever created, so it may leave the end of its name open.
        Ok(_) if kind == "OpsRequest" && value["metadata"]["generateName"].is_string() => {
            let (mut named, ending) = (value.clone(), RandomState::new().hash_one(line) >> 44);
            named["metadata"]["name"] = json!(format!("{}{ending:05x}", text(&value["metadata"]["generateName"])));
            into_object(&named, line)
        }
        Err(_) if !value["metadata"].is_null() => {
            let message = format!("{kind}: {}", metadata_fault(&value["metadata"]));
            Err(Fault::new(line, message, "correct it; put a number or a word such as yes in quotes if it is text"))
        }
        _ => Err(Fault::new(line, format!("{kind} has no metadata.name"), "give it a name")),
    }
}

/// Names the field and the type it needs, but not the value.
fn metadata_fault(metadata: &Value) -> String {
    match serde_path_to_error::deserialize::<_, Meta>(metadata) {
        Err(error) if metadata.is_object() => {
            let cause = error.inner().to_string();
            let expected = cause.rsplit_once(", expected ").map_or("of another type", |(_, expected)| expected);
            format!("metadata.{} must be {expected}", error.path())
        }
        _ => "metadata must be a map".to_owned(),
    }
}
