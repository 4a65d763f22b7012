//! Sends requests within a time limit, tries them again, and says why they failed.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::iter::successors;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use kube::client::{AuthError, Body};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::credentials::{Credentials, Login};
use super::request::Request;
use super::{ConnectionFlags, locked};
use crate::model::{Problem, cause_alone, hint};

const DEFAULT_LIMIT: Duration = Duration::from_secs(30);
/// Each request in flight takes a connection, which later ones use again.
const MOST_IN_FLIGHT: usize = 32;
const RESTART_TIME: Duration = Duration::from_secs(15);

pub struct Transport {
    server: String,
    credentials: Credentials,
    request_timeout: Option<Duration>,
    logs_requests: bool,
    slots: Semaphore,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    an_answer: bool,
    /// A connection was refused or cut, and nothing has been answered since.
    an_outage: bool,
    back_since: Option<Instant>,
    warnings: Vec<String>,
    warnings_taken: usize,
}

impl Transport {
    pub fn new(server: String, credentials: Credentials, flags: &ConnectionFlags) -> Self {
        Self {
            server,
            credentials,
            request_timeout: flags.request_timeout,
            logs_requests: flags.verbosity.is_some_and(|level| level > 0),
            slots: Semaphore::new(MOST_IN_FLIGHT),
            seen: Mutex::default(),
        }
    }

    /// Sends a request that is safe to repeat, until it succeeds or patience runs out.
    pub async fn call(&self, request: &Request) -> Result<Bytes, Failure> {
        self.call_reading(request, whole).await
    }

    /// The same, for a reply that is read as it arrives.
    pub async fn call_reading<T, F>(&self, request: &Request, read: impl Fn(Body) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut retry = Retry::default();
        loop {
            match self.exchange(request, &read).await {
                // The same page will not come back; its list must start over.
                Err(failure) if failure.code() != Some(410) => retry.after(failure, self).await?,
                outcome => return outcome,
            }
        }
    }

    pub async fn call_once(&self, request: &Request) -> Result<Bytes, Failure> {
        self.exchange(request, whole).await
    }

    /// Returns once the reply has begun.
    pub async fn open(&self, request: &Request) -> Result<Body, Failure> {
        self.exchange(request, |body| async { Ok(body) }).await
    }

    pub fn problem(&self, failure: Failure, request: &Request) -> Problem {
        failure.into_problem(request, &self.server)
    }

    /// The limit that the user set on a request.
    pub fn chosen_limit(&self) -> Option<Duration> {
        self.request_timeout.map(|limit| if limit.is_zero() { Duration::MAX } else { limit })
    }

    pub fn has_answered(&self) -> bool {
        locked(&self.seen).an_answer
    }

    /// Whether the server was up, then out of reach, and came back a moment ago.
    fn is_restarting(&self) -> bool {
        locked(&self.seen).back_since.is_some_and(|back| back.elapsed() < RESTART_TIME)
    }

    /// After a quick restart, or behind a load balancer, the end of a stream is the only sign of it.
    pub fn note_end_of_stream(&self) {
        locked(&self.seen).an_outage = true;
    }

    pub fn take_warnings(&self) -> Vec<String> {
        let seen = &mut *locked(&self.seen);
        let taken = std::mem::replace(&mut seen.warnings_taken, seen.warnings.len());
        seen.warnings.iter().skip(taken).cloned().collect()
    }

    /// One try, and after a 401 one more with new credentials.
    pub async fn exchange<T, F>(&self, request: &Request, read: impl Fn(Body) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let _slot = self.slots.acquire().await;
        let login = self.credentials.current().await?;
        let outcome = self.attempt(&login, request, &read).await;
        if outcome.as_ref().is_err_and(|failure| failure.code() == Some(401))
            && let Some(renewed) = self.credentials.after(&login).await?
        {
            return self.attempt(&renewed, request, &read).await;
        }
        outcome
    }

    async fn attempt<T, F>(&self, login: &Login, request: &Request, read: impl Fn(Body) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let (started, limit) = (Instant::now(), self.chosen_limit().unwrap_or(DEFAULT_LIMIT));
        let reply = async { read(self.send(login, request).await?).await };
        let outcome = timeout(limit, reply).await.unwrap_or(Err(Failure::Hung(limit)));
        self.note(request, outcome.as_ref().err(), started.elapsed());
        outcome
    }

    async fn send(&self, login: &Login, request: &Request) -> Result<Body, Failure> {
        let message = request.to_http().map_err(|error| Problem::error(format!("cannot send {request}: {error}")))?;
        let reply = login.client.send(message).await.map_err(|error| Failure::from_client(&error))?;
        let (head, body) = reply.into_parts();
        // A search for a name reads deprecated kinds too, which the user did not ask about.
        if request.is_write() {
            self.note_warnings(&head.headers);
        }
        if head.status.is_success() {
            return Ok(body);
        }
        Err(Failure::Status(Status::from_reply(&head, &whole(body).await?)))
    }

    fn note(&self, request: &Request, failure: Option<&Failure>, took: Duration) {
        let mut seen = locked(&self.seen);
        match failure {
            None | Some(Failure::Status(Status { code: 402..500, .. })) => seen.an_answer = true,
            Some(Failure::Unreachable(_) | Failure::Broken(_)) if seen.an_answer => seen.an_outage = true,
            Some(_) => {}
        }
        if matches!(failure, None | Some(Failure::Status(_))) && std::mem::take(&mut seen.an_outage) {
            seen.back_since = Some(Instant::now());
        }
        if self.logs_requests {
            let result = failure.map_or("OK".to_owned(), |failure| {
                failure.code().map_or("no reply".to_owned(), |code| code.to_string())
            });
            let _ = writeln!(io::stderr(), "{request} {result} in {} ms", took.as_millis());
        }
    }

    fn note_warnings(&self, headers: &HeaderMap) {
        for header in headers.get_all(http::header::WARNING) {
            // The form is `299 - "text"`, quoted as JSON quotes.
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.splitn(3, ' ').last().unwrap_or_default();
            let text = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
            let warnings = &mut locked(&self.seen).warnings;
            if !warnings.contains(&text) {
                warnings.push(text);
            }
        }
    }
}

async fn whole(body: Body) -> Result<Bytes, Failure> {
    body.collect_bytes().await.map_err(|error| Failure::from_client(&error))
}

/// Nothing at the end of the reply. Cancel-safe.
pub async fn next_bytes(body: &mut Body) -> Result<Option<Bytes>, Failure> {
    let frame = body.frame().await.transpose().map_err(|error| Failure::from_client(&error))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// For a server that has never answered, which is more likely the wrong one than a restarting one.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const LONG_PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// One run of failures: which are tried again, how soon and for how long.
#[derive(Default)]
pub struct Retry {
    since: Option<Instant>,
    pause: Duration,
}

impl Retry {
    /// Waits until the next try is due, or gives the failure back if there is to be none.
    pub async fn after(&mut self, failure: Failure, transport: &Transport) -> Result<(), Failure> {
        let since = *self.since.get_or_insert_with(Instant::now);
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let asked = if let Failure::Status(status) = &failure { status.retry_after } else { None };
        let pause = asked.unwrap_or_default().saturating_add(jittered(self.pause));
        if since.elapsed().saturating_add(pause) > patience(&failure, transport) {
            return Err(failure);
        }
        sleep(pause).await;
        Ok(())
    }
}

fn patience(failure: &Failure, transport: &Transport) -> Duration {
    let usual = if transport.has_answered() { LONG_PATIENCE } else { SHORT_PATIENCE };
    match failure {
        Failure::Status(status) => match status.code {
            500 if status.message.contains("webhook") => SHORT_PATIENCE,
            429 => LONG_PATIENCE,
            410 | 500 | 502..=504 => usual,
            // A server that has just started refuses everyone until it has read its roles.
            401 | 403 if transport.is_restarting() => usual,
            _ => Duration::ZERO,
        },
        Failure::Unreachable(_) | Failure::Broken(_) => usual,
        Failure::Hung(_) if transport.chosen_limit().is_none() && transport.has_answered() => LONG_PATIENCE,
        Failure::Hung(_) | Failure::Fatal(_) => Duration::ZERO,
    }
}

/// Between half and all of it, so that requests which failed together do not return together.
fn jittered(pause: Duration) -> Duration {
    let random = RandomState::new().hash_one(()) as u8;
    pause / 2 + pause * u32::from(random) / 512
}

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
    fn from_reply(head: &http::response::Parts, body: &[u8]) -> Self {
        let mut status: Self = serde_json::from_slice(body).unwrap_or_default();
        if status.message.is_empty() {
            status.message = head.status.to_string();
        }
        let seconds = head.headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        Self { code: head.status.as_u16(), retry_after: seconds.map(Duration::from_secs), ..status }
    }

    fn hint(&self, request: &Request) -> String {
        match (self.code, &request.permission) {
            (401, _) => log_in(),
            (403, _) if self.message.contains("cannot impersonate") => {
                "ask for the verb impersonate, or leave out --as".to_owned()
            }
            (403, Some(permission)) if self.message.contains(&format!("cannot {} resource", permission.verb)) => {
                format!("ask for a Role with the verb {} on {}", permission.verb, permission.kind.resource())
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

    fn into_problem(self, request: &Request, server: &str) -> Problem {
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
