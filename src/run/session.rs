//! Where a command's objects come from, what it has written, and how it ends early.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use super::Console;
use crate::cluster::{Cache, Cluster, Guard, Written};
use crate::model::{
    Kind, Notice, Object, ObjectRef, Overrides, Problem, ProblemKind, Query, Reason, Result, Snapshot, Write, hint,
    name_some, sealed,
};
use crate::sim::Context;
use crate::systems::REGISTRY;

/// Deadlines and timers such as minReadySeconds end without an event.
pub(super) const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// How many writes that do not depend on each other are on their way at once.
pub(super) const WRITTEN_TOGETHER: usize = 8;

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

    /// Reads what `queries` names, and asks it again until it names nothing new. Says whether it read anything.
    pub async fn load(&mut self, queries: impl Fn(Context) -> Vec<Query>) -> Result<bool> {
        let mut has_read = false;
        loop {
            let wanted = if self.is_live() { queries(self.cx()) } else { Vec::new() };
            let Source::Live { cache, .. } = &mut self.source else { return Ok(false) };
            if !cache.load(&wanted).await? {
                return Ok(has_read);
            }
            has_read = true;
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
        timeout(LOOK_AGAIN, self.changed()).await.unwrap_or(Ok(()))
    }

    /// Pauses, and then lets changes gather until none has come for `lull`, or until `latest`.
    pub(super) async fn gather(&mut self, lull: Duration, latest: Instant) -> Result<()> {
        self.pause().await?;
        while Instant::now() < latest
            && let Ok(changed) = timeout(lull, self.changed()).await
        {
            changed?;
        }
        Ok(())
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
        self.write_together(&[(write, guard)], dry_run, console).await.remove(0)
    }

    /// The same for writes that do not depend on each other. Every answer is awaited, even after a failure.
    pub(super) async fn write_together(
        &mut self,
        writes: &[(&Write, Guard)],
        dry_run: bool,
        console: &mut dyn Console,
    ) -> Vec<Result<Written>> {
        let cluster = match self.cluster() {
            Ok(cluster) => cluster.clone(),
            Err(problem) => return vec![Err(problem); writes.len()],
        };
        let (cluster, ledger) = (&cluster, &RefCell::new(&mut self.ledger));
        let send = |&(write, guard)| async move {
            check_complete(write)?;
            let kind = kind_of_write(write)?;
            if dry_run {
                return Ok((cluster.write(kind, write, guard, true).await?, None));
            }
            ledger.borrow_mut().begin(write);
            let written = cluster.write(kind, write, guard, false).await;
            ledger.borrow_mut().end(write, matches!(written, Ok(Written::Stored(_) | Written::Deleted)));
            Ok(match written? {
                Written::Stored(stored) => hand_back(cluster, kind, write, stored).await,
                other => (other, None),
            })
        };
        let answers: Vec<Result<_>> = join_all(writes.iter().map(send)).await;
        answers.iter().flatten().flat_map(|(_, warning)| warning).for_each(|warning| console.warn(warning));
        for warning in cluster.take_warnings() {
            self.ledger.server_warned = true;
            console.warn(&Notice::new(Reason::Server, warning));
        }
        answers.into_iter().map(|answer| answer.map(|(written, _)| written)).collect()
    }
}

fn check_complete(write: &Write) -> Result<()> {
    if let Write::Create(new) | Write::Patch { desired: new, .. } = write
        && let Some(place) = sealed::marks(&new.value()["spec"].to_string()).first()
    {
        return Err(Problem::error(format!("{new} would get a placeholder for the credential in {place}"))
            .with_hint("apply a manifest that has its value"));
    }
    Ok(())
}

/// The write has landed, so a failure here is a warning.
async fn hand_back(cluster: &Cluster, kind: &Kind, write: &Write, stored: Object) -> (Written, Option<Notice>) {
    match cluster.hand_back(kind, write.object(), stored.clone()).await {
        // A later change by someone else must not pass for this write.
        Ok(now) if now.meta().generation == stored.meta().generation => (Written::Stored(now), None),
        Ok(_) => (Written::Stored(stored), None),
        Err(problem) => {
            let message = format!("the written fields of {stored} were not handed back: {problem}");
            let hint = "its next server-side apply may need --force-conflicts";
            (Written::Stored(stored), Some(Notice::new(Reason::FieldConflict, message).with_hint(hint)))
        }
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
    in_flight: Vec<String>,
    /// Whether every write of the command has landed.
    pub is_complete: bool,
    pub server_warned: bool,
    /// The targets whose rollouts the writes start.
    pub rollouts: Vec<ObjectRef>,
}

impl Ledger {
    pub fn begin(&mut self, write: &Write) {
        self.in_flight.push(describe(write));
        self.is_complete = false;
    }

    pub fn end(&mut self, write: &Write, landed: bool) {
        let answered = describe(write);
        self.in_flight.retain(|sent| *sent != answered);
        self.landed.extend(landed.then_some(answered));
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
        if !self.in_flight.is_empty() {
            problem.message += &format!("; sent without an answer: {}", name_some(&self.in_flight));
        } else if cut_short && !self.has_written() {
            problem.message += "; nothing was written";
        }
        let may_have_written = self.has_written() || !self.in_flight.is_empty();
        if may_have_written && !self.is_complete && problem.kind != ProblemKind::Stuck {
            problem.kind = ProblemKind::PartlyWritten;
            problem.hint = Some(match problem.hint {
                Some(hint) => hint + "; a second run resumes where this one stopped",
                None => "run the same command again to resume".to_owned(),
            });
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
