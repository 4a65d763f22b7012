//! How a request can fail, and what to tell the user.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;
use std::time::Duration;

use kube::client::AuthError;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::request::Request;
use crate::model::{Problem, cause_alone, hint};

#[derive(Debug)]
pub enum Failure {
    /// The server said no.
    Status(Status),
    /// No connection, so nothing was sent.
    Unreachable(String),
    /// The connection broke, or the reply made no sense.
    Broken(String),
    /// No reply in this time.
    Hung(Duration),
    /// Trying again cannot help.
    Fatal(Problem),
}

/// The server's account of an error.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub message: String,
    pub details: Details,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    /// In a 404, the object that is missing. Empty if the URL itself is not served.
    pub name: String,
    /// In a 422, the fields that are invalid.
    pub causes: Vec<IgnoredAny>,
}

impl Status {
    /// A proxy or load balancer may answer with any text.
    pub fn from_reply(head: &http::response::Parts, body: &[u8]) -> Self {
        let mut status: Self = serde_json::from_slice(body).unwrap_or_default();
        if status.message.is_empty() {
            status.message = head.status.to_string();
        }
        let seconds = head.headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        Self { code: head.status.as_u16(), retry_after: seconds.map(Duration::from_secs), ..status }
    }

    fn hint(&self, request: &Request) -> String {
        match (self.code, &request.right) {
            (401, _) => log_in(),
            (403, _) if self.message.contains("cannot impersonate") => {
                "ask for the verb impersonate, or leave out --as".to_owned()
            }
            (403, Some(right)) if self.message.contains(&format!("cannot {} resource", right.verb)) => {
                format!("ask for a Role with the verb {} on {}", right.verb, right.kind.resource())
            }
            (404, _) => "check that the namespace exists and that the kind is installed".to_owned(),
            (429 | 500.., _) => "run the command again when the API server is well".to_owned(),
            _ => "correct what the server names, and run the command again".to_owned(),
        }
    }
}

impl Failure {
    pub fn from_client(error: &kube::Error) -> Self {
        let cause = root_cause(error);
        let kinds: Vec<ErrorKind> = chain(error).filter_map(|link| link.downcast_ref().map(io::Error::kind)).collect();
        if chain(error).any(|link| link.is::<AuthError>()) {
            let problem = Problem::error(format!("cannot renew the credentials: {cause}"));
            Self::Fatal(problem.with_hint(log_in()))
        } else if cause.contains("certificate") {
            let problem = Problem::error(format!("no secure connection to the API server: {cause}"));
            Self::Fatal(problem.with_hint("check the certificates and tls-server-name in the kubeconfig"))
        } else if kinds.contains(&ErrorKind::ConnectionRefused) {
            Self::Unreachable(cause)
        } else if kinds.contains(&ErrorKind::TimedOut) {
            Self::Broken("the connection timed out".to_owned())
        } else {
            Self::Broken(cause)
        }
    }

    pub fn code(&self) -> Option<u16> {
        if let Self::Status(status) = self { Some(status.code) } else { None }
    }

    /// Whether a write that failed like this can have been stored all the same.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::Hung(_) | Self::Status(Status { code: 500.., .. }))
    }

    pub fn into_problem(self, request: &Request, server: &str) -> Problem {
        let (cause, hint) = match self {
            Self::Fatal(problem) => return problem,
            Self::Status(status) => (cause_alone(&status.message), status.hint(request)),
            Self::Unreachable(cause) | Self::Broken(cause) => (
                format!("no answer from {server}: {cause}"),
                format!("check the network and the context, as with: {}", hint::kubectl("cluster-info", "")),
            ),
            Self::Hung(limit) => (
                format!("the request to {server} timed out after {limit:?}"),
                "check the API server, or allow more time with --request-timeout".to_owned(),
            ),
        };
        Problem::error(format!("cannot {}: {cause}", request.purpose())).with_hint(hint)
    }
}

fn log_in() -> String {
    format!("log in again, and try the credentials with: {}", hint::kubectl("auth whoami", ""))
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Fatal(problem)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("the reply is not an API server's: {error}"))
    }
}

/// The outer errors only name the layers of the client.
pub fn root_cause(error: &kube::Error) -> String {
    match chain(error).last().map(ToString::to_string).unwrap_or_default() {
        // kubectl accepts both, and the TLS library has only a code for them.
        cause if cause.contains("UnsupportedCertVersion") => "a certificate is not of X.509 version 3".to_owned(),
        cause if cause.contains("CaUsedAsEndEntity") => "the server's own certificate is marked CA:TRUE".to_owned(),
        cause => cause,
    }
}

fn chain(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    successors(Some(error as &(dyn Error + 'static)), |&link| link.source())
}
