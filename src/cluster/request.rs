//! What is asked of the server: the permission that it needs, and its URL.

use std::collections::BTreeSet;
use std::fmt;

use bytes::Bytes;
use futures::future::try_join_all;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Cluster;
use crate::model::{Kind, Problem, Query, Result, Select, Write};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Request {
    /// What RBAC must allow. Nothing for discovery.
    pub permission: Option<Permission>,
    path: String,
    body: Bytes,
    accept: &'static str,
}

impl Request {
    pub fn discovery(path: String) -> Self {
        Self { permission: None, path, body: Bytes::new(), accept: JSON }
    }

    /// The request that uses a permission, at one version of its kind.
    pub fn new(permission: Permission, version: &str) -> Self {
        let mut path = format!("/{}", api_root(permission.kind.group, version));
        if let Some(namespace) = permission.scope() {
            path = format!("{path}/namespaces/{}", escaped(namespace));
        }
        path = format!("{path}/{}", permission.kind.plural);
        match (&permission.name, permission.verb) {
            (Some(name), "watch") => path = format!("{path}?fieldSelector=metadata.name%3D{}", escaped(name)),
            (Some(name), _) => path = format!("{path}/{}", escaped(name)),
            (None, _) => {}
        }
        Self { permission: Some(permission), path, body: Bytes::new(), accept: JSON }
    }

    #[must_use]
    pub fn subresource(mut self, name: &str) -> Self {
        self.path = format!("{}/{name}", self.path);
        self
    }

    /// Adds a query parameter, unless its value is empty.
    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.path.contains('?') { '&' } else { '?' };
            self.path = format!("{}{separator}{key}={}", self.path, escaped(value));
        }
        self
    }

    #[must_use]
    pub fn with_body(mut self, json: String) -> Self {
        self.body = json.into();
        self
    }

    /// For a list. A server that cannot leave out the rest sends whole objects.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", ..self }
    }

    /// Makes a patch a server-side apply, the only kind that can be forced.
    #[must_use]
    pub fn applying(self, manager: &str) -> Self {
        self.with("fieldManager", manager).with("force", "true")
    }

    pub fn to_http(&self) -> http::Result<http::Request<kube::client::Body>> {
        let media = match self.method() {
            "PATCH" if self.path.contains("force=true") => "application/apply-patch+yaml",
            "PATCH" => "application/json-patch+json",
            _ => JSON,
        };
        http::Request::builder()
            .method(self.method())
            .uri(&self.path)
            .header(ACCEPT, self.accept)
            .header(CONTENT_TYPE, media)
            .header(USER_AGENT, concat!("kubectl-instance/", env!("CARGO_PKG_VERSION")))
            .body(self.body.clone().into())
    }

    /// For a message: "cannot ...".
    pub fn purpose(&self) -> String {
        self.permission.as_ref().map_or_else(|| format!("read {}", self.path), Permission::to_string)
    }

    pub fn is_write(&self) -> bool {
        self.method() != "GET"
    }

    fn method(&self) -> &'static str {
        match self.permission.as_ref().map(|permission| permission.verb) {
            Some("create") => "POST",
            Some("patch") => "PATCH",
            Some("delete") => "DELETE",
            _ => "GET",
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.method(), self.path)
    }
}

pub fn api_root(group: &str, version: &str) -> String {
    if group.is_empty() { format!("api/{}", escaped(version)) } else { format!("apis/{group}/{}", escaped(version)) }
}

/// Refuses a name that would lead to another URL than its object's.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Problem::error(format!("{name:?} cannot be the name of a {what}"))
            .with_hint("a name holds lower-case letters, digits, '-' and '.'"));
    }
    Ok(())
}

fn escaped(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

const REVIEW: Kind =
    Kind::new("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews", &["v1"]).cluster_scoped();

/// One verb on one resource, as RBAC grants it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub verb: &'static str,
    pub kind: Kind,
    /// Nothing for every namespace.
    pub namespace: Option<String>,
    /// Nothing for every name.
    pub name: Option<String>,
}

impl Permission {
    pub fn to_read(query: &Query) -> Self {
        let name = if let Select::Name(name) = &query.select { Some(name.clone()) } else { None };
        let verb = if name.is_some() { "get" } else { "list" };
        Self { verb, kind: query.kind, namespace: query.namespace.clone(), name }
    }

    pub fn to_watch(query: &Query) -> Self {
        Self { verb: "watch", ..Self::to_read(query) }
    }

    pub fn to_write(kind: &Kind, write: &Write) -> Self {
        let object = write.object();
        // RBAC cannot limit a create to a name.
        let name = (!matches!(write, Write::Create(_))).then(|| object.name().to_owned());
        Self { verb: write.verb(), kind: *kind, namespace: Some(object.namespace().to_owned()), name }
    }

    /// The namespace, unless the kind has none.
    pub(super) fn scope(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| self.kind.namespaced)
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.verb, self.kind.resource())?;
        if let Some(name) = &self.name {
            write!(out, "/{name}")?;
        }
        match self.scope() {
            Some(namespace) => write!(out, " in namespace {namespace}"),
            None if self.kind.namespaced => write!(out, " in all namespaces"),
            None => Ok(()),
        }
    }
}

impl Cluster {
    /// Those of `permissions` that the user lacks, sorted, each once.
    pub async fn missing_permissions(&self, permissions: &[Permission]) -> Result<Vec<Permission>> {
        let permissions: BTreeSet<&Permission> = permissions.iter().collect();
        let denials = try_join_all(permissions.iter().map(|permission| self.denies(permission))).await?;
        let answers = permissions.into_iter().zip(denials);
        Ok(answers.filter(|(_, denied)| *denied).map(|(permission, _)| permission.clone()).collect())
    }

    async fn denies(&self, permission: &Permission) -> Result<bool> {
        let Permission { verb, kind, name, .. } = permission;
        let asked = json!({"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": permission.scope(), "name": name});
        let review =
            json!({"apiVersion": REVIEW.api_version("v1"), "kind": REVIEW.name, "spec": {"resourceAttributes": asked}});
        let to_ask = Permission { verb: "create", kind: REVIEW, namespace: None, name: None };
        let request = Request::new(to_ask, "v1").with_body(review.to_string());
        match self.transport.call(&request).await.and_then(|body| Ok(serde_json::from_slice::<Value>(&body)?)) {
            Ok(answer) => Ok(answer["status"]["allowed"] != true),
            // Some gateways allow no reviews. The request itself will tell.
            Err(failure) if matches!(failure.code(), Some(403..=405)) => Ok(false),
            Err(failure) => Err(self.transport.problem(failure, &request)),
        }
    }
}
