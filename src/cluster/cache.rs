//! A snapshot that is kept current.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::Cluster;
use super::fetch::{Listing, Position, Versions, key, order};
use super::watch::{Update, Watch};
use crate::model::{Object, Problem, Query, Result, Select, Snapshot};

/// How long the watches get to deliver what a read has shown, before everything is read again.
const WATCH_LAG: Duration = Duration::from_millis(200);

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
    /// The version of the last deletion that its watch has delivered.
    last_removal: String,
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

    /// Makes the snapshot no older than a consistent read made now, and says whether that changed it.
    ///
    /// Where the watches have kept up, the objects' versions prove it, and nothing is decoded or connected anew.
    pub async fn confirm(&mut self) -> Result<bool> {
        self.start_watches();
        let cluster = &self.cluster;
        let reads = self.sources.iter().map(|source| async move {
            if matches!(source.state, State::NothingToWatch) {
                return Ok(None);
            }
            match cluster.versions_of(&source.query).await {
                Err(_) if source.query.optional => Ok(None),
                outcome => outcome.map(Some),
            }
        });
        let answers = try_join_all(reads).await?;
        let (deadline, mut has_changed) = (Instant::now() + WATCH_LAG, false);
        while !self.sources.iter().zip(&answers).all(|(source, answer)| source.has_caught_up(answer.as_ref())) {
            // Other events may never stop coming, so the timeout alone would not end this.
            if timeout_at(deadline, self.changed()).await.ok().transpose()?.is_none() || Instant::now() > deadline {
                return self.reload().await.map(|()| true);
            }
            has_changed = true;
        }
        Ok(has_changed)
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
            self.sources.push(Source {
                query: query.clone(),
                state,
                held: HashMap::new(),
                last_removal: String::new(),
            });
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
            Update::Removed(object) => {
                self.sources[id].last_removal.clone_from(&object.meta().resource_version);
                return Ok(self.hold(id, key(&object), None));
            }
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

    /// Whether it shows each object as the read did, or as it became later. `read` is nothing if there was no answer.
    fn has_caught_up(&self, read: Option<&Versions>) -> bool {
        let Some(Versions { objects, of_list }) = read else {
            return matches!(self.state, State::NothingToWatch | State::GivenUp) && self.held.is_empty();
        };
        let is_known = |(key, version): (_, &String)| {
            self.held.get(key).map_or(order(&self.last_removal), age_order) >= order(version)
        };
        let is_there = |(key, object)| {
            objects.contains_key(key) || of_list.as_ref().is_some_and(|list| age_order(object) > order(list))
        };
        !matches!(self.state, State::GivenUp) && objects.iter().all(is_known) && self.held.iter().all(is_there)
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

fn age_order(object: &Object) -> (usize, &str) {
    order(&object.meta().resource_version)
}
