//! Does one read: a get or a paged list.

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::JoinSet;

use super::failure::Failure;
use super::request::{Request, check_name};
use super::retry::Retry;
use super::{Cluster, Right, decode, locked};
use crate::model::{Kind, Log, Object, POD, Read, Result, Select};

const PAGE_SIZE: &str = "500";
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

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: Option<String>,
}

impl Cluster {
    /// Nothing if the kind is not served.
    pub(super) async fn fetch(&self, read: &Read) -> Result<Option<Listing>> {
        if let Select::Name(name) = &read.select {
            check_name(&read.kind.name.to_lowercase(), name)?;
        }
        // A kind that has answered must not look empty because of a later 404.
        let known = locked(&self.versions).get(&read.kind).copied();
        for version in known.map_or(read.kind.versions.to_vec(), |version| vec![version]) {
            let failure = match self.fetch_at(read, version).await {
                Ok(listing) => {
                    locked(&self.versions).insert(read.kind, version);
                    return Ok(Some(listing));
                }
                Err(failure) => failure,
            };
            let is_served = known.is_some()
                || match failure.code() {
                    Some(404) => false,
                    // Rights are checked first, so a kind that is not installed is forbidden too.
                    Some(403) => self.serves(&read.kind, version).await.unwrap_or(true),
                    _ => true,
                };
            if is_served {
                return Err(self.transport.problem(failure, &request_for(read, version)));
            }
        }
        Ok(None)
    }

    pub(super) async fn fetch_at(&self, read: &Read, version: &'static str) -> Result<Listing, Failure> {
        if matches!(read.select, Select::Name(_)) {
            let objects = self.get(read, version).await?.into_iter().collect();
            return Ok(Listing { objects, position: Position { version, resource_version: "0".to_owned() } });
        }
        let mut retry = Retry::default();
        loop {
            match self.list(request_for(read, version), &read.kind, version).await {
                Ok((objects, resource_version)) => {
                    return Ok(Listing { objects, position: Position { version, resource_version } });
                }
                Err(expired) if expired.code() == Some(410) => retry.after(expired, &self.transport).await?,
                Err(failure) => return Err(failure),
            }
        }
    }

    /// The last lines of a container's log.
    pub async fn log_tail(&self, namespace: &str, log: &Log) -> Result<Vec<String>> {
        let request = request_for(&Read::named(POD, namespace, &log.pod), "v1")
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
    pub(super) async fn get(&self, read: &Read, version: &str) -> Result<Option<Object>, Failure> {
        match self.transport.call(&request_for(read, version)).await {
            Ok(body) => Ok(Some(decode::reply(&body, &read.kind, version)?)),
            Err(Failure::Status(status)) if status.code == 404 && !status.details.name.is_empty() => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// What now has this object's name, for a user who may list but not get.
    pub(super) async fn list_one(&self, kind: &Kind, object: &Object) -> Result<Option<Object>, Failure> {
        let request = request_for(&Read::all(*kind, object.namespace()), object.version())
            .with("fieldSelector", &format!("metadata.name={}", object.name()));
        Ok(self.list(request, kind, object.version()).await?.0.pop())
    }

    /// The objects of all pages, and the list's version.
    async fn list(&self, request: Request, kind: &Kind, version: &str) -> Result<(Vec<Object>, String), Failure> {
        let first = request.with("limit", PAGE_SIZE);
        let mut objects = Vec::new();
        let mut body = self.transport.call(&first).await?;
        loop {
            let Page { metadata, items } = serde_json::from_slice(&body)?;
            // The server prepares the next page while this one is decoded.
            let mut next = JoinSet::new();
            if let Some(token) = metadata.r#continue.filter(|token| !token.is_empty()) {
                let (transport, request) = (self.transport.clone(), first.clone().with("continue", &token));
                next.spawn(async move { transport.call(&request).await });
            }
            for item in items.unwrap_or_default() {
                objects.push(decode::object(item.get(), kind, version)?);
            }
            let Some(page) = next.join_next().await else { return Ok((objects, metadata.resource_version)) };
            body = page.map_err(|error| Failure::Broken(error.to_string()))??;
        }
    }
}

fn request_for(read: &Read, version: &str) -> Request {
    selecting(Right::to_read(read), read, version)
}

/// The request that uses `right` on what `read` selects.
pub fn selecting(right: Right, read: &Read, version: &str) -> Request {
    let request = Request::new(right, version);
    match &read.select {
        Select::Labels(selector) => request.with("labelSelector", &selector.to_string()),
        Select::Field(field, value) => request.with("fieldSelector", &format!("{field}={value}")),
        Select::Name(_) | Select::Schema => request,
    }
}
