//! Follows one read through cut connections, expired versions and restarts.

use std::time::Duration;

use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::fetch::{Position, selecting};
use super::reply::decode;
use super::request::Request;
use super::transport::{Failure, Retry, next_bytes};
use super::{Cluster, Permission};
use crate::model::value::text;
use crate::model::{Object, Problem, Query, Select};

/// Missed events, or a 410, come right after a watch opens. It counts as current only after this.
const CATCH_UP: Duration = Duration::from_millis(50);
/// A server sends a bookmark every minute, so a longer silence may be a dead connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(90);
const LEAST_TIME_BETWEEN_OPENS: Duration = Duration::from_millis(200);

pub enum Update {
    Put(Object),
    /// Deleted, or no longer selected.
    Removed(Object),
    /// In place of all that the read selected before.
    Listed(Vec<Object>),
    Interrupted,
    CaughtUp,
    /// The last update.
    Failed(Problem),
}

pub struct Watch {
    pub cluster: Cluster,
    pub query: Query,
    pub position: Position,
    /// Goes with each update.
    pub id: usize,
    pub updates: UnboundedSender<(usize, Update)>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watch {
    pub async fn run(mut self) {
        let mut retry = Retry::default();
        let failure = loop {
            let opened = Instant::now();
            let outcome = match self.catch_up().await {
                Ok(lines) => {
                    retry = Retry::default();
                    self.send(Update::CaughtUp);
                    self.follow(lines).await
                }
                Err(failure) => Err(failure),
            };
            if matches!(outcome, Ok(()) | Err(Failure::Broken(_))) {
                self.cluster.transport.note_end_of_stream();
            }
            if let Err(failure) = outcome
                && let Err(failure) = self.recover(failure, &mut retry).await
            {
                break failure;
            }
            sleep_until(opened + LEAST_TIME_BETWEEN_OPENS).await;
        };
        self.send(Update::Failed(self.cluster.transport.problem(failure, &self.request())));
    }

    async fn catch_up(&mut self) -> Result<Lines, Failure> {
        let mut lines = Lines::new(self.cluster.transport.open(&self.request()).await?);
        let (deadline, mut is_silent) = (Instant::now() + CATCH_UP, true);
        while let Ok(line) = timeout_at(deadline, lines.next()).await {
            self.handle(&line?.ok_or_else(|| Failure::Broken("the watch was closed at once".to_owned()))?)?;
            is_silent = false;
        }
        // A watch by name starts with the object as it is, and so cannot say that it has gone.
        if self.is_by_name() && is_silent {
            self.list_again().await?;
        }
        Ok(lines)
    }

    /// Returns when the stream ends, as streams routinely do, or has been silent for long.
    async fn follow(&mut self, mut lines: Lines) -> Result<(), Failure> {
        let silence = self.cluster.transport.chosen_limit().unwrap_or(Duration::MAX).min(LONGEST_SILENCE);
        while let Ok(next) = timeout(silence, lines.next()).await {
            let Ok(Some(line)) = next else {
                self.send(Update::Interrupted);
                break;
            };
            self.handle(&line)?;
        }
        Ok(())
    }

    async fn recover(&mut self, failure: Failure, retry: &mut Retry) -> Result<(), Failure> {
        self.send(Update::Interrupted);
        // 504 is the answer to a version that the server has not reached, as after a restore.
        let has_lost_its_place = matches!(failure.code(), Some(410 | 504));
        retry.after(failure, &self.cluster.transport).await?;
        if has_lost_its_place { self.list_again().await } else { Ok(()) }
    }

    async fn list_again(&mut self) -> Result<(), Failure> {
        let listing = self.cluster.fetch_at(&self.query, self.position.version).await?;
        self.position = listing.position;
        self.send(Update::Listed(listing.objects));
        Ok(())
    }

    fn handle(&mut self, line: &[u8]) -> Result<(), Failure> {
        let event: Event = serde_json::from_slice(line)?;
        let json = event.object.get();
        match event.r#type {
            "ERROR" => return Err(Failure::Status(serde_json::from_str(json)?)),
            "BOOKMARK" => self.advance(text(&serde_json::from_str::<Value>(json)?["metadata"]["resourceVersion"])),
            change => {
                let object = decode(json, &self.query.kind, self.position.version)?;
                self.advance(&object.meta().resource_version);
                self.send(if change == "DELETED" { Update::Removed(object) } else { Update::Put(object) });
            }
        }
        Ok(())
    }

    fn advance(&mut self, resource_version: &str) {
        if !self.is_by_name() && !resource_version.is_empty() {
            resource_version.clone_into(&mut self.position.resource_version);
        }
    }

    fn is_by_name(&self) -> bool {
        matches!(self.query.select, Select::Name(_))
    }

    fn request(&self) -> Request {
        // From version 0, bookmarks make it a streaming list, which a server on an older etcd refuses.
        let bookmarks = if self.is_by_name() { "" } else { "true" };
        selecting(Permission::to_watch(&self.query), &self.query, self.position.version)
            .with("watch", "true")
            .with("allowWatchBookmarks", bookmarks)
            .with("resourceVersion", &self.position.resource_version)
    }

    fn send(&self, update: Update) {
        // With no receiver left, this task is about to be aborted.
        let _ = self.updates.send((self.id, update));
    }
}

/// The whole lines of a body. A line that was cut short is dropped.
struct Lines {
    body: Body,
    unread: bytes::BytesMut,
}

impl Lines {
    fn new(body: Body) -> Self {
        Self { body, unread: bytes::BytesMut::new() }
    }

    /// Cancel-safe.
    async fn next(&mut self) -> Result<Option<bytes::BytesMut>, Failure> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Ok(Some(self.unread.split_to(end + 1)));
            }
            let Some(bytes) = next_bytes(&mut self.body).await? else { return Ok(None) };
            self.unread.extend_from_slice(&bytes);
        }
    }
}
