//! Guarded writes that happen at most once.

use serde_json::{Map, Value, json};

use super::ownership::FIELD_MANAGER;
use super::reply::decode_reply;
use super::request::{Request, check_name};
use super::transport::{Failure, Retry};
use super::{Cluster, Permission};
use crate::model::value::{self, items};
use crate::model::{Kind, Object, Problem, Propagation, Quantity, Query, Result, Write};

/// What must be as it was read, beside the UID.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    /// The whole object.
    Version,
    /// Its spec, and the metadata that the write changes: for an object whose status changes too fast.
    Generation,
}

#[derive(Debug, Clone)]
pub enum Written {
    Stored(Object),
    Deleted,
    /// The object has changed, is gone or already exists. Nothing was written.
    Conflict,
}

impl Cluster {
    pub async fn write(&self, kind: &Kind, write: &Write, guard: Guard, dry_run: bool) -> Result<Written> {
        check_name(&kind.name.to_lowercase(), write.object().name())?;
        let request = request_for(kind, write, guard, dry_run);
        let mut delivery = Delivery { cluster: self, kind, write, dry_run, in_doubt: false };
        delivery.run(&request).await.map_err(|failure| {
            let problem = self.transport.problem(failure, &request);
            if !delivery.in_doubt {
                return problem;
            }
            Problem::error(format!("{problem}; the write may have been stored all the same"))
                .with_hint("when the API server is well, run the same command again")
        })
    }
}

/// One write on its way.
struct Delivery<'a> {
    cluster: &'a Cluster,
    kind: &'a Kind,
    write: &'a Write,
    dry_run: bool,
    /// Whether a try that failed may have been stored.
    in_doubt: bool,
}

impl Delivery<'_> {
    async fn run(&mut self, request: &Request) -> Result<Written, Failure> {
        let mut retry = Retry::default();
        let mut has_just_looked = false;
        loop {
            let failure = match self.send(request).await {
                Ok(written) => return Ok(written),
                Err(failure) => failure,
            };
            if self.is_conflict(&failure).await? {
                // The conflict may be with our own earlier try.
                let landed = if self.in_doubt { self.landed().await? } else { None };
                return Ok(landed.unwrap_or(Written::Conflict));
            }
            // Tries and looks in strict turns could meet a periodic fault for ever. The guard makes
            // a try without a look safe.
            let must_look = failure.leaves_doubt() && !self.dry_run && !(has_just_looked && failure.code().is_some());
            self.in_doubt |= must_look;
            has_just_looked = must_look;
            if must_look && let Some(written) = self.landed().await? {
                return Ok(written);
            }
            // A refusal is an answer, and so is a look after one.
            let is_settled = failure.code().is_some();
            retry.after(failure, &self.cluster.transport).await.inspect_err(|_| self.in_doubt &= !is_settled)?;
        }
    }

    async fn send(&self, request: &Request) -> Result<Written, Failure> {
        let reply = self.cluster.transport.call_once(request).await?;
        Ok(match self.write {
            Write::Delete { .. } => Written::Deleted,
            _ => Written::Stored(decode_reply(&reply, self.kind, self.write.object().version())?),
        })
    }

    async fn is_conflict(&self, failure: &Failure) -> Result<bool, Failure> {
        let Failure::Status(status) = failure else { return Ok(false) };
        Ok(match (status.code, self.write) {
            (409, _) | (404, Write::Patch { .. } | Write::Delete { .. }) => true,
            // A failed test names no field, but neither need a webhook's refusal.
            (422, Write::Patch { live, .. }) if status.details.causes.is_empty() => {
                let current = self.current().await?;
                let has_moved = current.is_none_or(|now| now.meta().resource_version != live.meta().resource_version);
                has_moved && !status.message.contains("denied the request")
            }
            _ => false,
        })
    }

    /// The result of the write, if the object shows that it was stored.
    async fn landed(&self) -> Result<Option<Written>, Failure> {
        let current = self.current().await?;
        let stored = match self.write {
            Write::Create(new) => current
                .filter(|now| Patch::between(&json!({"metadata": {}}), &new.to_value()).shows_in(&now.to_value())),
            Write::Patch { live, desired } => current.filter(|now| {
                now.uid() == live.uid()
                    && Patch::between(&live.to_value(), &desired.to_value()).shows_in(&now.to_value())
            }),
            Write::Delete { live, .. } => {
                let is_going = current.is_none_or(|now| now.uid() != live.uid() || now.is_terminating());
                return Ok(is_going.then_some(Written::Deleted));
            }
        };
        Ok(stored.map(Written::Stored))
    }

    async fn current(&self) -> Result<Option<Object>, Failure> {
        let object = self.write.object();
        match self.cluster.get(&Query::named(*self.kind, object.namespace(), object.name()), object.version()).await {
            // Pods are read by listing, so a Role need not allow a get.
            Err(failure) if failure.code() == Some(403) => self.cluster.list_one(self.kind, object).await,
            outcome => outcome,
        }
    }
}

fn request_for(kind: &Kind, write: &Write, guard: Guard, dry_run: bool) -> Request {
    let request = Request::new(Permission::to_write(kind, write), write.object().version());
    let body = match write {
        Write::Create(object) => object.json().to_owned(),
        Write::Patch { live, desired } => {
            Patch::between(&live.to_value(), &desired.to_value()).operations(live, guard).to_string()
        }
        Write::Delete { live, propagation } => {
            return request.with_body(delete_options(live, *propagation, guard, dry_run).to_string());
        }
    };
    request
        .with("fieldManager", FIELD_MANAGER)
        .with("fieldValidation", "Strict")
        .with("dryRun", if dry_run { "All" } else { "" })
        .with_body(body)
}

/// When a delete has a body, the server ignores options in its URL.
fn delete_options(live: &Object, propagation: Propagation, guard: Guard, dry_run: bool) -> Value {
    let policy = match propagation {
        Propagation::Background => "Background",
        Propagation::Orphan => "Orphan",
    };
    let mut options = json!({"propagationPolicy": policy, "preconditions": {"uid": live.uid()}});
    if guard == Guard::Version {
        value::set(&mut options, &["preconditions", "resourceVersion"], json!(live.meta().resource_version));
    }
    if dry_run {
        value::set(&mut options, &["dryRun"], json!(["All"]));
    }
    options
}

/// What the server keeps, or what names the object.
const NEVER_WRITTEN: [&str; 13] = [
    "/apiVersion",
    "/kind",
    "/status",
    "/metadata/creationTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/deletionTimestamp",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/resourceVersion",
    "/metadata/selfLink",
    "/metadata/uid",
];

/// The difference between two objects as a guarded JSON patch.
///
/// Null stands for an absent field throughout.
#[derive(Default)]
struct Patch {
    /// The name of each list entry that a change goes through, by JSON pointer.
    names: Vec<(String, Value)>,
    changes: Vec<Change>,
}

struct Change {
    path: String,
    old: Value,
    new: Value,
}

impl Patch {
    pub fn between(old: &Value, new: &Value) -> Self {
        let mut patch = Self::default();
        patch.compare(String::new(), old, new);
        patch
    }

    pub fn operations(&self, live: &Object, guard: Guard) -> Value {
        let test = |path: &str, value: &Value| json!({"op": "test", "path": path, "value": value});
        let meta = live.meta();
        let mut operations = vec![test("/metadata/uid", &json!(meta.uid))];
        if guard == Guard::Generation && meta.generation > 0 {
            operations.push(test("/metadata/generation", &json!(meta.generation)));
            // The generation does not count changes to metadata.
            let in_metadata = self.changes.iter().filter(|change| change.path.starts_with("/metadata/"));
            operations.extend(in_metadata.map(|change| test(&change.path, &change.old)));
        } else {
            operations
                .push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": meta.resource_version}));
        }
        operations.extend(self.names.iter().map(|(path, name)| test(path, name)));
        operations.extend(self.changes.iter().map(|Change { path, old, new }| match (old, new) {
            (_, Value::Null) => json!({"op": "remove", "path": path}),
            (Value::Null, _) => json!({"op": "add", "path": path, "value": new}),
            _ => json!({"op": "replace", "path": path, "value": new}),
        }));
        operations.into()
    }

    /// Whether `stored` shows every change, and is no longer as it was in any of those places.
    fn shows_in(&self, stored: &Value) -> bool {
        self.changes.iter().all(|Change { path, old, new }| {
            let found = stored.pointer(path).unwrap_or(&Value::Null);
            (found != old || found.is_null()) && is_stored_form(found, new)
        })
    }

    fn compare(&mut self, path: String, old: &Value, new: &Value) {
        if old == new || NEVER_WRITTEN.contains(&path.as_str()) {
            return;
        }
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => self.compare_maps(&path, old, new),
            (Value::Array(old), Value::Array(new)) if have_same_names(old, new) => {
                for (index, (old, new)) in old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new) {
                    self.names.push((format!("{path}/{index}/name"), old["name"].clone()));
                    self.compare(format!("{path}/{index}"), old, new);
                }
            }
            _ => self.changes.push(Change { path, old: old.clone(), new: new.clone() }),
        }
    }

    fn compare_maps(&mut self, path: &str, old: &Map<String, Value>, new: &Map<String, Value>) {
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            let [old, new] = [old, new].map(|map| map.get(key).unwrap_or(&Value::Null));
            self.compare(format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")), old, new);
        }
    }
}

fn have_same_names(old: &[Value], new: &[Value]) -> bool {
    old.len() == new.len()
        && old.iter().zip(new).all(|(old, new)| old["name"].is_string() && old["name"] == new["name"])
}

/// Whether `stored` is what a server makes of `sent`: it adds defaults, drops empty values and
/// respells quantities.
fn is_stored_form(stored: &Value, sent: &Value) -> bool {
    match sent {
        Value::Object(fields) => {
            fields.iter().all(|(key, value)| value.is_null() || is_stored_form(&stored[key], value))
        }
        Value::Array(sent) => {
            items(stored).len() == sent.len()
                && items(stored).iter().zip(sent).all(|(stored, sent)| is_stored_form(stored, sent))
        }
        _ if stored.is_null() => sent.is_null() || sent == "" || sent == false || sent == 0,
        _ => {
            stored == sent
                || Quantity::from_value(stored).is_some_and(|stored| Some(stored) == Quantity::from_value(sent))
        }
    }
}
