//! Where a command's objects come from, what it has written, and how it ends early.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::Console;
use crate::cluster::{Cache, Cluster, Guard, Written};
use crate::model::{
    Kind, Notice, ObjectRef, Overrides, Problem, ProblemKind, Query, Reason, Result, Snapshot, Write, hint, name_some,
    sealed,
};
use crate::sim::Context;
use crate::systems::REGISTRY;

/// Deadlines and timers such as minReadySeconds end without an event.
pub(super) const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub struct Session {
    source: Source,
    /// Nothing where a snapshot holds several and none was chosen.
    namespace: Option<String>,
    overrides: Overrides,
    pub(super) ledger: Ledger,
}

enum Source {
    File(Snapshot),
    Live { cluster: Cluster, cache: Box<Cache> },
}

impl Session {
    pub fn offline(snapshot: Snapshot, namespace: Option<String>, overrides: Overrides) -> Self {
        Self { source: Source::File(snapshot), namespace, overrides, ledger: Ledger::default() }
    }

    pub fn live(cluster: Cluster, overrides: Overrides) -> Self {
        let namespace = Some(cluster.namespace().to_owned());
        let source = Source::Live { cache: Box::new(Cache::new(&cluster)), cluster };
        Self { source, namespace, overrides, ledger: Ledger::default() }
    }

    /// For a command that writes nothing and gives no verdict. Call it before the first read.
    #[must_use]
    pub fn for_preview(self) -> Self {
        let Source::Live { mut cluster, .. } = self.source else { return self };
        cluster.reads_from_cache = true;
        Self::live(cluster, self.overrides)
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Nothing for a snapshot of several namespaces, unless `-n` chose one.
    pub fn only_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Live { .. })
    }

    pub fn cx(&self) -> Context<'_> {
        let (snapshot, now) = match &self.source {
            Source::File(snapshot) => (snapshot, None),
            Source::Live { cache, .. } => (cache.snapshot(), Some(Timestamp::now())),
        };
        Context { snapshot, overrides: &self.overrides, registry: &REGISTRY, now }
    }

    pub fn cluster(&self) -> Result<&Cluster> {
        match &self.source {
            Source::Live { cluster, .. } => Ok(cluster),
            Source::File(_) => Err(not_writable()),
        }
    }

    /// Reads what `reads` names, and asks it again until it names nothing new.
    pub async fn load(&mut self, queries: impl Fn(Context) -> Vec<Query>) -> Result<()> {
        loop {
            let wanted = if self.is_live() { queries(self.cx()) } else { Vec::new() };
            let Source::Live { cache, .. } = &mut self.source else { return Ok(()) };
            if !cache.load(&wanted).await? {
                return Ok(());
            }
        }
    }

    /// Reads everything again, past any watch that may be behind.
    pub async fn reload(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Live { cache, .. } => cache.reload().await,
            Source::File(_) => Ok(()),
        }
    }

    /// As good as a reload, and cheaper while watches run. Says whether the snapshot has changed.
    pub(super) async fn confirm(&mut self) -> Result<bool> {
        match &mut self.source {
            Source::Live { cache, .. } => cache.confirm().await,
            Source::File(_) => Ok(false),
        }
    }

    /// Waits until something that was read has changed. A snapshot file never does.
    pub async fn changed(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Live { cache, .. } => cache.changed().await,
            Source::File(_) => std::future::pending().await,
        }
    }

    /// The same, but no longer than a timer may go unnoticed. Looking again sends no request.
    pub(super) async fn pause(&mut self) -> Result<()> {
        tokio::time::timeout(LOOK_AGAIN, self.changed()).await.unwrap_or(Ok(()))
    }

    /// Whether a watch is broken, so that the snapshot may be behind.
    pub fn is_stale(&self) -> bool {
        matches!(&self.source, Source::Live { cache, .. } if cache.is_stale())
    }

    pub fn server_warned(&self) -> bool {
        self.ledger.server_warned
    }

    /// Sends one write, and keeps account of it for the message that an interruption prints.
    pub async fn write(
        &mut self,
        write: &Write,
        guard: Guard,
        dry_run: bool,
        console: &mut dyn Console,
    ) -> Result<Written> {
        let cluster = self.cluster()?.clone();
        if let Write::Create(new) | Write::Patch { desired: new, .. } = write
            && let Some(place) = sealed::marks(&new.value()["spec"].to_string()).first()
        {
            return Err(Problem::error(format!("{new} would get a placeholder for the credential in {place}"))
                .with_hint("apply a manifest that has its value"));
        }
        if !dry_run {
            self.ledger.begin(write);
        }
        let mut written = cluster.write(kind_of_write(write)?, write, guard, dry_run).await;
        self.ledger.end(matches!(written, Ok(Written::Stored(_) | Written::Deleted)));
        if let (Ok(Written::Stored(stored)), false) = (&mut written, dry_run) {
            match cluster.hand_back(kind_of_write(write)?, write.object(), stored.clone()).await {
                // A later change by someone else must not pass for this write.
                Ok(now) if now.meta().generation == stored.meta().generation => *stored = now,
                Ok(_) => {}
                Err(problem) => {
                    let message = format!("the written fields of {stored} were not handed back: {problem}");
                    let hint = "its next server-side apply may need --force-conflicts";
                    console.warn(&Notice::new(Reason::FieldConflict, message).with_hint(hint));
                }
            }
        }
        for warning in cluster.take_warnings() {
            self.ledger.server_warned = true;
            console.warn(&Notice::new(Reason::Server, warning));
        }
        written
    }
}

pub(super) fn kind_of_write(write: &Write) -> Result<&'static Kind> {
    let object = write.object();
    REGISTRY
        .kind(object.api_version(), object.kind())
        .ok_or_else(|| Problem::error(format!("{object} is not of a kind that this tool writes")))
}

pub fn not_writable() -> Problem {
    Problem::usage("a snapshot cannot be written to").with_hint("add --dry-run=client, or leave out --snapshot")
}

/// What a command has written so far.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    landed: Vec<String>,
    /// Sent, with no answer yet.
    in_flight: Option<String>,
    /// Whether every write of the command has landed.
    pub is_complete: bool,
    pub server_warned: bool,
    /// The targets whose rollouts the writes start.
    pub rollouts: Vec<ObjectRef>,
}

impl Ledger {
    pub fn begin(&mut self, write: &Write) {
        self.in_flight = Some(describe(write));
        self.is_complete = false;
    }

    pub fn end(&mut self, landed: bool) {
        self.landed.extend(self.in_flight.take().filter(|_| landed));
    }

    pub fn has_written(&self) -> bool {
        !self.landed.is_empty()
    }

    /// Adds the account of the writes to a problem that ended the command.
    fn account(&self, mut problem: Problem) -> Problem {
        let cut_short = matches!(problem.kind, ProblemKind::TimedOut | ProblemKind::Interrupted);
        if self.has_written() {
            let mut seen = HashSet::new();
            let writes = name_some(self.landed.iter().filter(|write| seen.insert(*write)));
            problem.message += &format!("; already written: {writes}");
        }
        match &self.in_flight {
            Some(write) => problem.message += &format!("; sent without an answer: {write}"),
            None if cut_short && !self.has_written() => problem.message += "; nothing was written",
            None => {}
        }
        let may_have_written = self.has_written() || self.in_flight.is_some();
        if may_have_written && !self.is_complete && problem.kind != ProblemKind::Stuck {
            problem.kind = ProblemKind::PartlyWritten;
            let first = problem.hint.map(|hint| hint + "; then ").unwrap_or_default();
            problem.hint = Some(first + "run the same command again to resume");
        } else if may_have_written && cut_short {
            let first = self.rollouts.first().map(|first| hint::plugin("rollout status", first));
            let others = self.rollouts.iter().skip(1).filter(|other| other.namespace == self.rollouts[0].namespace);
            let command = first.map(|first| others.fold(first, hint::Command::arg));
            problem.hint = command.map(|command| format!("the rollout goes on; follow it with: {command}"));
        }
        problem
    }
}

/// Such as `patched statefulset/db`.
pub(super) fn describe(write: &Write) -> String {
    let verb = match write {
        Write::Create(_) => "created",
        Write::Patch { .. } => "patched",
        Write::Delete { .. } => "deleted",
    };
    format!("{verb} {}", write.object())
}

/// Runs the part of a command that talks to a cluster.
pub async fn within_limits<T>(
    session: &mut Session,
    timeout: Option<Duration>,
    work: impl AsyncFnOnce(&mut Session) -> Result<T>,
) -> Result<T> {
    if !session.is_live() {
        return work(session).await;
    }
    let limit = timeout.filter(|limit| !limit.is_zero());
    let result = tokio::select! {
        biased;
        () = interruption() => Err(Problem::new(ProblemKind::Interrupted, "interrupted")),
        result = work(session) => result,
        () = tokio::time::sleep(limit.unwrap_or_default()), if limit.is_some() => {
            let message = format!("not finished after {:?}", limit.unwrap_or_default());
            Err(Problem::new(ProblemKind::TimedOut, message).with_hint("raise --timeout"))
        }
    };
    result.map_err(|problem| session.ledger.account(problem))
}

#[cfg(unix)]
async fn interruption() {
    use tokio::signal::unix::{SignalKind, signal};
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return std::future::pending().await;
    };
    tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
}

#[cfg(not(unix))]
async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
