//! A snapshot that is kept current.

use std::collections::HashMap;

use futures::future::try_join_all;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::Cluster;
use super::fetch::{Listing, Position};
use super::watch::{Update, Watch};
use crate::model::{Object, Problem, Read, Result, Select, Snapshot};

/// The objects that some reads select. Nothing is watched until [`Mirror::changed`] is called.
pub struct Mirror {
    cluster: Cluster,
    snapshot: Snapshot,
    sources: Vec<Source>,
    watches: JoinSet<()>,
    sender: UnboundedSender<(usize, Update)>,
    updates: UnboundedReceiver<(usize, Update)>,
}

/// A read that was done.
struct Source {
    read: Read,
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

impl Mirror {
    pub fn new(cluster: &Cluster) -> Self {
        let (sender, updates) = unbounded_channel();
        let (snapshot, watches) = (Snapshot::of_server(), JoinSet::new());
        Self { cluster: cluster.clone(), snapshot, sources: Vec::new(), watches, sender, updates }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Does those reads that no earlier one covers, all at once, and says whether there were any.
    pub async fn load(&mut self, reads: &[Read]) -> Result<bool> {
        let mut new: Vec<Read> = Vec::new();
        // An optional read may fail, and so stands in for no other until it has been done.
        let stands_in = |wide: &Read, narrow: &Read| wide == narrow || (!wide.optional && covers(wide, narrow));
        for read in reads {
            if let Some(source) = self.sources.iter_mut().find(|source| source.answers(read)) {
                source.read.optional &= read.optional;
            } else if !new.iter().any(|other| stands_in(other, read)) {
                new.retain(|other| !stands_in(read, other));
                new.push(read.clone());
            }
        }
        self.add(&new).await?;
        Ok(!new.is_empty())
    }

    /// Does every read again. Until all have answered, the snapshot stays as it was.
    pub async fn reload(&mut self) -> Result<()> {
        let reads: Vec<Read> = self.sources.iter().map(|source| source.read.clone()).collect();
        let mut fresh = Self::new(&self.cluster);
        fresh.add(&reads).await?;
        *self = fresh;
        Ok(())
    }

    /// Waits until the snapshot or [`Mirror::is_stale`] has changed. Cancel-safe.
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

    async fn add(&mut self, reads: &[Read]) -> Result<()> {
        let answers = try_join_all(reads.iter().map(|read| answer(&self.cluster, read))).await?;
        for (read, answer) in reads.iter().zip(answers) {
            let (state, objects) = match answer {
                Answer::Objects(listing) => (State::Listed(listing.position), listing.objects),
                Answer::NotServed => (State::NothingToWatch, Vec::new()),
                Answer::Schema(schema) => {
                    self.snapshot.set_schema(&read.kind, schema);
                    (State::NothingToWatch, Vec::new())
                }
                Answer::Unreadable(problem) => {
                    self.snapshot.mark_unreadable(read.clone(), problem.message);
                    (State::GivenUp, Vec::new())
                }
            };
            self.sources.push(Source { read: read.clone(), state, held: HashMap::new() });
            self.replace(self.sources.len() - 1, objects);
        }
        Ok(())
    }

    fn start_watches(&mut self) {
        for (id, source) in self.sources.iter_mut().enumerate() {
            if let State::Listed(position) = &source.state {
                let (cluster, read, position) = (self.cluster.clone(), source.read.clone(), position.clone());
                self.watches.spawn(Watch { cluster, read, position, id, updates: self.sender.clone() }.run());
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
            Update::Failed(_) if self.sources[id].read.optional => State::GivenUp,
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
        let Source { read: Read { kind, .. }, held, .. } = &mut self.sources[id];
        let kind = *kind;
        match object {
            Some(object) => held.insert(key.clone(), object),
            None => held.remove(&key),
        };
        // A source that is no longer followed would keep a deleted object for ever.
        let followed = |source: &&Source| source.read.kind == kind && !matches!(source.state, State::GivenUp);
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

    fn answers(&self, read: &Read) -> bool {
        match self.state {
            State::GivenUp => self.read == *read,
            _ => covers(&self.read, read),
        }
    }
}

async fn answer(cluster: &Cluster, read: &Read) -> Result<Answer> {
    let outcome = match read.select {
        Select::Schema => cluster.schema(&read.kind).await.map(|schema| schema.map(Answer::Schema)),
        _ => cluster.fetch(read).await.map(|listing| listing.map(Answer::Objects)),
    };
    match outcome {
        Ok(answer) => Ok(answer.unwrap_or(Answer::NotServed)),
        // Without a server to talk to, "not found" would be the wrong conclusion.
        Err(problem) if read.optional && cluster.transport.has_answered() => Ok(Answer::Unreadable(problem)),
        Err(problem) => Err(problem),
    }
}

/// Whether `wide` selects all that `narrow` ever will.
fn covers(wide: &Read, narrow: &Read) -> bool {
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
