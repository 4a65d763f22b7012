//! Settles who has the fields of a write, so that the next server-side apply meets no conflict.

use serde_json::{Value, json};

use super::reply::decode_reply;
use super::request::Request;
use super::{Cluster, Permission};
use crate::model::value::{items, set, text};
use crate::model::{Kind, Object, Ownership, Problem, Query, Result};

pub const FIELD_MANAGER: &str = "instance-plugin";
/// A status that is written meanwhile changes the object's version, and moves the entries of `managedFields`.
const MOST_TRIES: usize = 6;

impl Cluster {
    /// Gives each applier what it had `before` a patch, and keeps nothing. Returns the object as it then is.
    pub async fn hand_back(&self, kind: &Kind, before: &Object, stored: Object) -> Result<Object> {
        // An owner takes its fields by force.
        if before.controller().is_some() || !entries(before).iter().any(applies) {
            return Ok(stored);
        }
        self.settle(kind, stored, |now, request| Some(request.with_body(restore(before, now, &[FIELD_MANAGER])?))).await
    }

    /// Applies on the server what has just been stored, which changes nothing but who has the fields.
    pub async fn give(&self, kind: &Kind, stored: &Object, Ownership { manager, manifest }: &Ownership) -> Result<()> {
        let apply = |now: &Object, request: Request| {
            let mut body = manifest.to_value();
            set(&mut body, &["metadata", "resourceVersion"], json!(now.meta().resource_version));
            let is_ours = (now.uid(), now.meta().generation) == (stored.uid(), stored.meta().generation);
            is_ours.then(|| request.applying(manager).with_body(body.to_string()))
        };
        let applied = self.settle(kind, stored.clone(), apply).await?;
        // As in kubectl, what client-side applies had goes to the first on the server.
        let earlier = [FIELD_MANAGER, "kubectl-client-side-apply", "before-first-apply"];
        self.settle(kind, applied, |now, request| Some(request.with_body(restore(now, now, &earlier)?))).await.map(drop)
    }

    /// Sends the patch that `next` makes for the object, which is read again after each refusal.
    async fn settle(
        &self,
        kind: &Kind,
        mut now: Object,
        next: impl Fn(&Object, Request) -> Option<Request>,
    ) -> Result<Object> {
        let query = Query::named(*kind, now.namespace(), now.name());
        let permission = Permission { verb: "patch", ..Permission::to_read(&query) };
        let mut failed = Problem::error(format!("{now} keeps changing"));
        for _ in 0..MOST_TRIES {
            let Some(request) = next(&now, Request::new(permission.clone(), now.version())) else { return Ok(now) };
            let reply = self.transport.call_once(&request).await;
            match reply.and_then(|reply| Ok(decode_reply(&reply, kind, now.version())?)) {
                Ok(stored) => return Ok(stored),
                Err(failure) => failed = self.transport.problem(failure, &request),
            }
            let Ok(Some(newer)) = self.get(&query, now.version()).await else { break };
            now = newer;
        }
        Err(failed)
    }
}

fn entries(object: &Object) -> &[Value] {
    items(&object.value()["metadata"]["managedFields"])
}

fn applies(entry: &Value) -> bool {
    entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// A JSON patch that drops the entries of `leaving`, and puts back those that appliers had `before`.
fn restore(before: &Object, now: &Object, leaving: &[&str]) -> Option<String> {
    let leaves = |entry: &Value| leaving.contains(&text(&entry["manager"]));
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": before.uid()})];
    for (at, entry) in entries(now).iter().enumerate().rev() {
        let path = format!("/metadata/managedFields/{at}");
        let test = json!({"op": "test", "path": path, "value": entry});
        let is_same =
            |old: &&Value| applies(old) && ["manager", "operation", "time"].iter().all(|key| old[key] == entry[key]);
        if leaves(entry) {
            operations.extend([test, json!({"op": "remove", "path": path})]);
        } else if let Some(earlier) = entries(before).iter().find(is_same) {
            operations.extend([test, json!({"op": "replace", "path": path, "value": earlier})]);
        }
    }
    // An entry goes with its last field.
    let is_gone =
        |old: &&Value| applies(old) && !entries(now).iter().any(|it| applies(it) && it["manager"] == old["manager"]);
    let gone = entries(before).iter().filter(is_gone);
    operations.extend(gone.map(|old| json!({"op": "add", "path": "/metadata/managedFields/-", "value": old})));
    entries(now).iter().any(leaves).then(|| Value::from(operations).to_string())
}
