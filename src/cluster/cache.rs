//! A snapshot that is kept current.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::fetch::{Listing, Position, decode, selecting};
use super::request::Request;
use super::transport::{Failure, Retry};
use super::{Cluster, Permission};
use crate::model::value::text;
use crate::model::{Object, Problem, Query, Result, Select, Snapshot};

/// The objects that some reads select. Nothing is watched until [`Cache::changed`] is called.
pub struct Cache {
    cluster: Cluster,
    snapshot: Snapshot,
    sources: Vec<Source>,
    watches: JoinSet<()>,
    sender: UnboundedSender<(usize, Update)>,
    updates: UnboundedReceiver<(usize, Update)>,
}

/// A read that was done.
struct Source {
    query: Query,
    state: State,
    /// What it selects, by namespace and name.
    held: HashMap<(String, String), Object>,
}

enum State {
    Listed(Position),
    Watched,
    Interrupted,
    /// A schema, or a kind that is not served.
    NothingToWatch,
    /// An optional read that failed, or whose watch did.
    GivenUp,
}

enum Answer {
    Objects(Listing),
    Schema(Value),
    NotServed,
    Unreadable(Problem),
}

impl Cache {
    pub fn new(cluster: &Cluster) -> Self {
        let (sender, updates) = unbounded_channel();
        let (snapshot, watches) = (Snapshot::of_server(), JoinSet::new());
        Self { cluster: cluster.clone(), snapshot, sources: Vec::new(), watches, sender, updates }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Does those reads that no earlier one covers, all at once, and says whether there were any.
    pub async fn load(&mut self, queries: &[Query]) -> Result<bool> {
        let mut new: Vec<Query> = Vec::new();
        // An optional read may fail, and so stands in for no other until it has been done.
        let stands_in = |wide: &Query, narrow: &Query| wide == narrow || (!wide.optional && covers(wide, narrow));
        for query in queries {
            if let Some(source) = self.sources.iter_mut().find(|source| source.answers(query)) {
                source.query.optional &= query.optional;
            } else if !new.iter().any(|other| stands_in(other, query)) {
                new.retain(|other| !stands_in(query, other));
                new.push(query.clone());
            }
        }
        self.add(&new).await?;
        Ok(!new.is_empty())
    }

    /// Does every read again. Until all have answered, the snapshot stays as it was.
    pub async fn reload(&mut self) -> Result<()> {
        let queries: Vec<Query> = self.sources.iter().map(|source| source.query.clone()).collect();
        let mut fresh = Self::new(&self.cluster);
        fresh.add(&queries).await?;
        *self = fresh;
        Ok(())
    }

    /// Waits until the snapshot or [`Cache::is_stale`] has changed. Cancel-safe.
    pub async fn changed(&mut self) -> Result<()> {
        self.start_watches();
        let mut has_changed = false;
        while !has_changed {
            let mut next = self.updates.recv().await;
            while let Some((id, update)) = next {
                has_changed |= self.apply(id, update)?;
                next = self.updates.try_recv().ok();
            }
        }
        Ok(())
    }

    /// Whether a watch is broken or listing again, so that the snapshot may be far behind.
    pub fn is_stale(&self) -> bool {
        self.sources.iter().any(|source| matches!(source.state, State::Interrupted))
    }

    async fn add(&mut self, queries: &[Query]) -> Result<()> {
        // A task for each, so that one list is decoded while another arrives.
        let mut reads = JoinSet::new();
        for (position, query) in queries.iter().cloned().enumerate() {
            let cluster = self.cluster.clone();
            reads.spawn(async move { answer(&cluster, &query).await.map(|answer| (position, answer)) });
        }
        let mut answers = BTreeMap::new();
        while let Some(read) = reads.join_next().await {
            answers.extend([read.map_err(|error| Problem::error(error.to_string()))??]);
        }
        for (query, answer) in queries.iter().zip(answers.into_values()) {
            let (state, objects) = match answer {
                Answer::Objects(listing) => (State::Listed(listing.position), listing.objects),
                Answer::NotServed => (State::NothingToWatch, Vec::new()),
                Answer::Schema(schema) => {
                    self.snapshot.set_schema(&query.kind, schema);
                    (State::NothingToWatch, Vec::new())
                }
                Answer::Unreadable(problem) => {
                    self.snapshot.mark_unreadable(query.clone(), problem.message);
                    (State::GivenUp, Vec::new())
                }
            };
            self.sources.push(Source { query: query.clone(), state, held: HashMap::new() });
            self.replace(self.sources.len() - 1, objects);
        }
        Ok(())
    }

    fn start_watches(&mut self) {
        for (id, source) in self.sources.iter_mut().enumerate() {
            if let State::Listed(position) = &source.state {
                let (cluster, query, position) = (self.cluster.clone(), source.query.clone(), position.clone());
                self.watches.spawn(Watch { cluster, query, position, id, updates: self.sender.clone() }.run());
                source.state = State::Watched;
            }
        }
    }

    /// Says whether the update made a difference.
    fn apply(&mut self, id: usize, update: Update) -> Result<bool> {
        let was_stale = self.is_stale();
        self.sources[id].state = match update {
            Update::Put(object) | Update::Removed(object) if self.sources[id].is_ahead_of(&object) => return Ok(false),
            Update::Put(object) => return Ok(self.hold(id, key(&object), Some(object))),
            Update::Removed(object) => return Ok(self.hold(id, key(&object), None)),
            Update::Listed(objects) => return Ok(self.replace(id, objects)),
            Update::Interrupted => State::Interrupted,
            Update::CaughtUp => State::Watched,
            Update::Failed(_) if self.sources[id].query.optional => State::GivenUp,
            Update::Failed(problem) => return Err(problem),
        };
        Ok(was_stale != self.is_stale())
    }

    fn replace(&mut self, id: usize, objects: Vec<Object>) -> bool {
        let mut entries: HashMap<_, _> = self.sources[id].held.keys().map(|key| (key.clone(), None)).collect();
        entries.extend(objects.into_iter().map(|object| (key(&object), Some(object))));
        entries.into_iter().fold(false, |has_changed, (key, object)| self.hold(id, key, object) | has_changed)
    }

    /// Notes what one source has under a name, and shows the newest copy that any source has.
    fn hold(&mut self, id: usize, key: (String, String), object: Option<Object>) -> bool {
        let Source { query: Query { kind, .. }, held, .. } = &mut self.sources[id];
        let kind = *kind;
        match object {
            Some(object) => held.insert(key.clone(), object),
            None => held.remove(&key),
        };
        // A source that is no longer followed would keep a deleted object for ever.
        let followed = |source: &&Source| source.query.kind == kind && !matches!(source.state, State::GivenUp);
        let copies = self.sources.iter().filter(followed).filter_map(|source| source.held.get(&key));
        match (copies.max_by_key(|copy| age_order(copy)), self.snapshot.get(&kind, &key.0, &key.1)) {
            (Some(newest), Some(shown)) if age_order(newest) == age_order(shown) => return false,
            (Some(newest), _) => self.snapshot.insert(newest.clone()),
            (None, Some(shown)) => drop(self.snapshot.remove(&shown.reference())),
            (None, None) => return false,
        }
        true
    }
}

impl Source {
    /// A watch by name starts from the server's cache, which may be behind our get.
    fn is_ahead_of(&self, object: &Object) -> bool {
        self.held.get(&key(object)).is_some_and(|held| age_order(held) > age_order(object))
    }

    fn answers(&self, query: &Query) -> bool {
        match self.state {
            State::GivenUp => self.query == *query,
            _ => covers(&self.query, query),
        }
    }
}

async fn answer(cluster: &Cluster, query: &Query) -> Result<Answer> {
    let outcome = match query.select {
        Select::Schema => cluster.schema(&query.kind).await.map(|schema| schema.map(Answer::Schema)),
        _ => cluster.fetch(query).await.map(|listing| listing.map(Answer::Objects)),
    };
    match outcome {
        Ok(answer) => Ok(answer.unwrap_or(Answer::NotServed)),
        // Without a server to talk to, "not found" would be the wrong conclusion.
        Err(problem) if query.optional && cluster.transport.has_answered() => Ok(Answer::Unreadable(problem)),
        Err(problem) => Err(problem),
    }
}

/// Whether `wide` selects all that `narrow` ever will.
fn covers(wide: &Query, narrow: &Query) -> bool {
    let selects_more = match (&wide.select, &narrow.select) {
        (Select::Labels(wide), Select::Labels(narrow)) => wide.covers(narrow),
        (Select::Labels(wide), Select::Name(_)) => wide.is_empty(),
        (wide, narrow) => wide == narrow,
    };
    wide.kind == narrow.kind && (wide.namespace.is_none() || wide.namespace == narrow.namespace) && selects_more
}

fn key(object: &Object) -> (String, String) {
    (object.namespace().to_owned(), object.name().to_owned())
}

/// Within one resource, versions are decimal numbers that only grow.
fn age_order(object: &Object) -> (usize, &str) {
    let version = &object.meta().resource_version;
    (version.len(), version)
}

/// Missed events, or a 410, come right after a watch opens. It counts as current only after this.
const CATCH_UP: Duration = Duration::from_millis(50);
/// A server sends a bookmark every minute, so a longer silence may be a dead connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(90);
const LEAST_TIME_BETWEEN_OPENS: Duration = Duration::from_millis(200);

enum Update {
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

/// Follows one read through cut connections, expired versions and restarts.
struct Watch {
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
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            if let Some(data) = frame.map_err(|error| Failure::from_client(&error))?.data_ref() {
                self.unread.extend_from_slice(data);
            }
        }
    }
}
