//! Gets, paged lists, logs and discovery.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::reply::{Page, decode_reply, receive_page};
use super::request::{Request, api_root, check_name};
use super::transport::{Failure, Retry};
use super::{Cluster, Permission, locked};
use crate::model::value::{items, text};
use crate::model::{Kind, Log, Object, POD, Query, Result, Select};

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
            let objects = items.into_iter().map(entry).collect();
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
        let receive = |body| receive_page(body, kind, version);
        let first = request.clone().with("limit", if from_cache { SHORT_PAGE_SIZE } else { PAGE_SIZE });
        let mut page = self.transport.call_reading(&first, receive).await??;
        // Most of a long list's time goes into decoding it from etcd, which the cache has done already.
        if from_cache
            && !page.metadata.r#continue.is_empty()
            // The list's own version is that of all kinds, which a cache may never reach.
            && let Some(newest) = page.items.iter().map(|it| &it.meta().resource_version).max_by_key(|it| order(it))
        {
            let cached = request.clone().with("resourceVersion", newest).with("resourceVersionMatch", "NotOlderThan");
            page = self.transport.exchange(&cached, receive).await.unwrap_or(Ok(page))?;
        }
        let mut objects = page.items;
        while !page.metadata.r#continue.is_empty() {
            let next = request.clone().with("limit", PAGE_SIZE).with("continue", &page.metadata.r#continue);
            page = self.transport.call_reading(&next, receive).await??;
            objects.extend(page.items);
        }
        Ok((objects, page.metadata.resource_version))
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
