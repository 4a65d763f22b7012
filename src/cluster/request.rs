//! What is asked of the server, and its URL.

use std::fmt;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Right;
use crate::model::{Problem, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone)]
pub struct Request {
    /// What RBAC must allow. Nothing for discovery.
    pub right: Option<Right>,
    path: String,
    body: Bytes,
}

impl Request {
    pub fn discovery(path: String) -> Self {
        Self { right: None, path, body: Bytes::new() }
    }

    /// The request that uses a right, at one version of its kind.
    pub fn new(right: Right, version: &str) -> Self {
        let mut path = format!("/{}", api_root(right.kind.group, version));
        if let Some(namespace) = right.scope() {
            path = format!("{path}/namespaces/{}", escaped(namespace));
        }
        path = format!("{path}/{}", right.kind.plural);
        match (&right.name, right.verb) {
            (Some(name), "watch") => path = format!("{path}?fieldSelector=metadata.name%3D{}", escaped(name)),
            (Some(name), _) => path = format!("{path}/{}", escaped(name)),
            (None, _) => {}
        }
        Self { right: Some(right), path, body: Bytes::new() }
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

    pub fn to_http(&self) -> http::Result<http::Request<kube::client::Body>> {
        let media = if self.method() == "PATCH" { "application/json-patch+json" } else { "application/json" };
        http::Request::builder()
            .method(self.method())
            .uri(&self.path)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, media)
            .header(USER_AGENT, concat!("kubectl-instance/", env!("CARGO_PKG_VERSION")))
            .body(self.body.clone().into())
    }

    /// For a message: "cannot ...".
    pub fn purpose(&self) -> String {
        self.right.as_ref().map_or_else(|| format!("read {}", self.path), Right::to_string)
    }

    pub fn is_write(&self) -> bool {
        self.method() != "GET"
    }

    fn method(&self) -> &'static str {
        match self.right.as_ref().map(|right| right.verb) {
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
