//! Gets, paged lists, logs and discovery.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::JoinSet;

use super::request::{Request, api_root, check_name};
use super::transport::{Failure, Retry};
use super::{Cluster, Permission, locked};
use crate::model::value::{items, text};
use crate::model::{CLAIM, CONTROLLER_REVISION, Kind, Log, Object, POD, Query, Result, Select};

const PAGE_SIZE: &str = "500";
/// Where a longer list is read again from the cache, its first page is wasted.
const SHORT_PAGE_SIZE: &str = "100";
const LOG_LINES: &str = "10";
const LOG_BYTES: &str = "65536";

/// All that a read selects, at one moment.
pub struct Listing {
    pub objects: Vec<Object>,
    pub position: Position,
}

/// Where a watch takes over.
#[derive(Clone)]
pub struct Position {
    /// Of the kind.
    pub version: &'static str,
    /// For a read by name `0`, "as it is": an object's own version may be too old to watch from.
    pub resource_version: String,
}

/// Which objects a read selects, and how new each is.
pub struct Versions {
    /// By namespace and name.
    pub objects: HashMap<(String, String), String>,
    /// Nothing for a read by name.
    pub of_list: Option<String>,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Identified {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    #[serde(default)]
    namespace: String,
    name: String,
    resource_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: Option<String>,
}

impl Cluster {
    /// Nothing if the kind is not served.
    pub(super) async fn fetch(&self, query: &Query) -> Result<Option<Listing>> {
        if let Select::Name(name) = &query.select {
            check_name(&query.kind.name.to_lowercase(), name)?;
        }
        // A kind that has answered must not look empty because of a later 404.
        let known = locked(&self.versions).get(&query.kind).copied();
        for version in known.map_or(query.kind.versions.to_vec(), |version| vec![version]) {
            let failure = match self.fetch_at(query, version).await {
                Ok(listing) => {
                    locked(&self.versions).insert(query.kind, version);
                    return Ok(Some(listing));
                }
                Err(failure) => failure,
            };
            let is_served = known.is_some()
                || match failure.code() {
                    Some(404) => false,
                    // Permissions are checked first, so a kind that is not installed is forbidden too.
                    Some(403) => self.serves(&query.kind, version).await.unwrap_or(true),
                    _ => true,
                };
            if is_served {
                return Err(self.transport.problem(failure, &request_for(query, version)));
            }
        }
        Ok(None)
    }

    pub(super) async fn fetch_at(&self, query: &Query, version: &'static str) -> Result<Listing, Failure> {
        if matches!(query.select, Select::Name(_)) {
            let objects = self.get(query, version).await?.into_iter().collect();
            return Ok(Listing { objects, position: Position { version, resource_version: "0".to_owned() } });
        }
        let mut retry = Retry::default();
        // The cache has no pages, and the pods of a whole cluster are too many for one reply.
        let from_cache = self.reads_from_cache && query.namespace.is_some();
        loop {
            match self.list(request_for(query, version), &query.kind, version, from_cache).await {
                Ok((objects, resource_version)) => {
                    return Ok(Listing { objects, position: Position { version, resource_version } });
                }
                Err(expired) if expired.code() == Some(410) => retry.after(expired, &self.transport).await?,
                Err(failure) => return Err(failure),
            }
        }
    }

    /// A consistent read of metadata alone, for a query that has been fetched.
    pub(super) async fn versions_of(&self, query: &Query) -> Result<Versions> {
        let version = locked(&self.versions).get(&query.kind).copied().unwrap_or(query.kind.versions[0]);
        let request = request_for(query, version).metadata_only();
        let read = async {
            if matches!(query.select, Select::Name(_)) {
                let found = self.get(query, version).await?;
                let objects = found.iter().map(|it| (key(it), it.meta().resource_version.clone()));
                return Ok(Versions { objects: objects.collect(), of_list: None });
            }
            let Page { metadata, items } = serde_json::from_slice(&self.transport.call(&request).await?)?;
            let entry = |Identified { metadata: it }| ((it.namespace, it.name), it.resource_version);
            let objects = items.into_iter().flatten().map(entry).collect();
            Ok(Versions { objects, of_list: Some(metadata.resource_version) })
        };
        read.await.map_err(|failure| self.transport.problem(failure, &request))
    }

    /// The last lines of a container's log.
    pub async fn log_tail(&self, namespace: &str, log: &Log) -> Result<Vec<String>> {
        let request = request_for(&Query::named(POD, namespace, &log.pod), "v1")
            .subresource("log")
            .with("container", &log.container)
            .with("previous", &log.previous.to_string())
            .with("tailLines", LOG_LINES)
            .with("limitBytes", LOG_BYTES);
        let body =
            self.transport.call_once(&request).await.map_err(|failure| self.transport.problem(failure, &request))?;
        Ok(String::from_utf8_lossy(&body).lines().map(str::to_owned).collect())
    }

    /// Does a read by name.
    pub(super) async fn get(&self, query: &Query, version: &str) -> Result<Option<Object>, Failure> {
        match self.transport.call(&request_for(query, version)).await {
            Ok(body) => Ok(Some(decode_reply(&body, &query.kind, version)?)),
            Err(Failure::Status(status)) if status.code == 404 && !status.details.name.is_empty() => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// What now has this object's name, for a user who may list but not get.
    pub(super) async fn list_one(&self, kind: &Kind, object: &Object) -> Result<Option<Object>, Failure> {
        let request = request_for(&Query::all(*kind, object.namespace()), object.version())
            .with("fieldSelector", &format!("metadata.name={}", object.name()));
        Ok(self.list(request, kind, object.version(), false).await?.0.pop())
    }

    /// The objects of all pages, and the list's version.
    async fn list(
        &self,
        request: Request,
        kind: &Kind,
        version: &str,
        from_cache: bool,
    ) -> Result<(Vec<Object>, String), Failure> {
        let first = request.clone().with("limit", if from_cache { SHORT_PAGE_SIZE } else { PAGE_SIZE });
        let mut objects = Vec::new();
        let mut body = self.transport.call(&first).await?;
        // Most of a long list's time goes into decoding it from etcd, which the cache has done already.
        if from_cache && let Some(newest) = newest_of_unfinished(&body) {
            let cached = request.clone().with("resourceVersion", &newest).with("resourceVersionMatch", "NotOlderThan");
            body = self.transport.call_once(&cached).await.unwrap_or(body);
        }
        loop {
            let Page::<&RawValue> { metadata, items } = serde_json::from_slice(&body)?;
            // The server prepares the next page while this one is decoded.
            let mut next = JoinSet::new();
            if let Some(token) = metadata.r#continue.filter(|token| !token.is_empty()) {
                let (transport, request) = (self.transport.clone(), request.clone().with("limit", PAGE_SIZE));
                next.spawn(async move { transport.call(&request.with("continue", &token)).await });
            }
            for item in items.unwrap_or_default() {
                objects.push(decode(item.get(), kind, version)?);
            }
            let Some(page) = next.join_next().await else { return Ok((objects, metadata.resource_version)) };
            body = page.map_err(|error| Failure::Broken(error.to_string()))??;
        }
    }

    /// Every version at which the server has this kind, whether or not we can read it. An ordinary read never asks.
    pub async fn served_versions(&self, kind: &Kind) -> Result<Vec<String>> {
        if kind.group.is_empty() {
            return Ok(vec!["v1".to_owned()]);
        }
        let group: Value = self.document(format!("/apis/{}", kind.group)).await?.unwrap_or_default();
        let mut served = Vec::new();
        for version in items(&group["versions"]).iter().map(|entry| text(&entry["version"])) {
            if self.serves(kind, version).await? {
                served.push(version.to_owned());
            }
        }
        Ok(served)
    }

    /// The kinds of an API version, or none if that cannot be read. A command asks once, so their names are never freed.
    pub async fn kinds_at(&self, api_version: &str) -> Vec<Kind> {
        let lasting = |text: &str| &*text.to_owned().leak();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if check_name("version", version).is_err() || (!group.is_empty() && check_name("group", group).is_err()) {
            return Vec::new();
        }
        let list: Value =
            self.document(format!("/{}", api_root(group, version))).await.ok().flatten().unwrap_or_default();
        let (group, versions) = (lasting(group), &*vec![lasting(version)].leak());
        let kind = |it: &Value| Kind {
            namespaced: it["namespaced"] == true,
            ..Kind::new(group, lasting(text(&it["kind"])), lasting(text(&it["name"])), versions)
        };
        items(&list["resources"]).iter().filter(|it| !text(&it["name"]).contains('/')).map(kind).collect()
    }

    pub(super) async fn serves(&self, kind: &Kind, version: &str) -> Result<bool> {
        let list: Value = self.document(format!("/{}", api_root(kind.group, version))).await?.unwrap_or_default();
        Ok(items(&list["resources"]).iter().any(|resource| resource["name"] == kind.plural))
    }

    /// From the OpenAPI document, which every user may read, unlike the kind's definition.
    pub(super) async fn schema(&self, kind: &Kind) -> Result<Option<Value>> {
        for version in kind.versions {
            let path = format!("/openapi/v3/{}", api_root(kind.group, version));
            let Some(document) = self.document::<OpenApi>(path).await? else { continue };
            let suffix = format!(".{version}.{}", kind.name);
            let namesakes = document.components.schemas.iter().filter(|(name, _)| name.ends_with(&suffix));
            let mut schemas = namesakes.filter_map(|(_, schema)| serde_json::from_str::<Value>(schema.get()).ok());
            let found = schemas.find(|schema| schema["x-kubernetes-group-version-kind"][0]["group"] == kind.group);
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    async fn document<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>> {
        let request = Request::discovery(path);
        match self.transport.call(&request).await.and_then(|body| Ok(serde_json::from_slice(&body)?)) {
            Ok(document) => Ok(Some(document)),
            Err(failure) if failure.code() == Some(404) => Ok(None),
            Err(failure) => Err(self.transport.problem(failure, &request)),
        }
    }
}

/// The newest version on a page that others follow. The list's own is that of all kinds, which a cache may never reach.
fn newest_of_unfinished(page: &[u8]) -> Option<String> {
    let Page::<Identified> { metadata, items } = serde_json::from_slice(page).ok()?;
    metadata.r#continue.filter(|token| !token.is_empty())?;
    items?.into_iter().map(|item| item.metadata.resource_version).max_by(|one, other| order(one).cmp(&order(other)))
}

/// Within one resource, versions are decimal numbers that only grow.
pub fn order(version: &str) -> (usize, &str) {
    (version.len(), version)
}

pub fn key(object: &Object) -> (String, String) {
    (object.namespace().to_owned(), object.name().to_owned())
}

fn request_for(query: &Query, version: &str) -> Request {
    selecting(Permission::to_read(query), query, version)
}

/// The request that uses `permission` on what `read` selects.
pub fn selecting(permission: Permission, query: &Query, version: &str) -> Request {
    let request = Request::new(permission, version);
    match &query.select {
        Select::Labels(selector) => request.with("labelSelector", &selector.to_string()),
        Select::Field(field, value) => request.with("fieldSelector", &format!("{field}={value}")),
        Select::Unended => request.with("fieldSelector", "status.phase!=Failed,status.phase!=Succeeded"),
        Select::Name(_) | Select::Schema => request,
    }
}

#[derive(Deserialize)]
struct OpenApi {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    /// Most are of other kinds, and stay text.
    schemas: HashMap<String, Box<RawValue>>,
}

/// What decides how an object's text is cut.
#[derive(Deserialize)]
struct Outline<'a> {
    kind: Option<IgnoredAny>,
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Option<Spec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Deserialize)]
struct Owner {
    controller: Option<bool>,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<IgnoredAny>,
}

impl Outline<'_> {
    /// Whether there can be thousands of these. Who wrote their fields is never asked.
    fn is_bulk(&self, kind: &Kind) -> bool {
        let is_controlled = self.metadata.owner_references.iter().flatten().any(|owner| owner.controller == Some(true));
        let has_replicas = self.spec.as_ref().is_some_and(|spec| spec.replicas.is_some());
        [POD, CLAIM, CONTROLLER_REVISION].contains(kind) || (is_controlled && !has_replicas)
    }
}

/// Makes an object of the server's JSON by cutting text, without building a tree.
pub fn decode(json: &str, kind: &Kind, version: &str) -> serde_json::Result<Object> {
    let json = json.trim();
    let outline: Outline = serde_json::from_str(json)?;
    let unwanted = outline.metadata.managed_fields.filter(|_| outline.is_bulk(kind));
    let (before, after) = unwanted.and_then(|fields| around_managed_fields(json, fields.get())).unwrap_or((json, ""));
    if outline.kind.is_some() {
        return Object::from_json([before, after].concat());
    }
    // The items of a built-in kind's list do not say what they are.
    let start = format!(r#"{{"apiVersion":"{}","kind":"{}","#, kind.api_version(version), kind.name);
    Object::from_json([&start, before.strip_prefix('{').unwrap_or(before), after].concat())
}

pub fn decode_reply(body: &[u8], kind: &Kind, version: &str) -> serde_json::Result<Object> {
    decode(&String::from_utf8_lossy(body), kind, version)
}

/// The text on both sides of the entry whose value is `fields`, a slice of `json`.
fn around_managed_fields<'a>(json: &'a str, fields: &str) -> Option<(&'a str, &'a str)> {
    let start = fields.as_ptr().addr().checked_sub(json.as_ptr().addr())?;
    let before = json.get(..start)?.strip_suffix(r#""managedFields":"#)?;
    let after = json.get(start + fields.len()..)?;
    before.strip_suffix(',').map(|before| (before, after)).or_else(|| Some((before, after.strip_prefix(',')?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET: Kind = Kind::new("example.test", "Set", "sets", &["v1"]);
    const FIELDS: &str = r#""managedFields":[{"manager":"m"}]"#;

    #[test]
    fn a_listed_pod_gains_its_kind_and_loses_its_managed_fields() {
        for metadata in [format!(r#""name":"a",{FIELDS}"#), format!(r#"{FIELDS},"name":"a""#)] {
            let pod = decode(&format!(r#"{{"metadata":{{{metadata}}}}}"#), &POD, "v1").unwrap();
            assert_eq!(pod.json(), r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}"#);
        }
    }

    #[test]
    fn only_controlled_objects_without_replicas_are_bulk() {
        for (controller, spec, kept) in [(true, "{}", false), (true, r#"{"replicas":0}"#, true), (false, "{}", true)] {
            let metadata = format!(r#"{{{FIELDS},"ownerReferences":[{{"controller":{controller}}}]}}"#);
            let json =
                format!(r#"{{"apiVersion":"example.test/v1","kind":"Set","metadata":{metadata},"spec":{spec}}}"#);
            assert_eq!(decode(&json, &SET, "v1").unwrap().json().contains(FIELDS), kept, "{json}");
        }
    }
}
