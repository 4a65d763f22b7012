//! Ends a command early, at its timeout or on Ctrl-C, and says what it had written.

use std::time::Duration;

use super::Session;
use crate::model::{ObjectRef, Problem, ProblemKind, Result, Write, hint, name_some};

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
            problem.message += &format!("; already written: {}", name_some(&self.landed));
        }
        match &self.in_flight {
            Some(write) => problem.message += &format!("; sent without an answer: {write}"),
            None if cut_short && !self.has_written() => problem.message += "; nothing was written",
            None => {}
        }
        let may_have_written = self.has_written() || self.in_flight.is_some();
        if may_have_written && !self.is_complete && problem.kind != ProblemKind::Stuck {
            problem.kind = ProblemKind::PartlyWritten;
            problem.hint = Some(
                problem.hint.map(|hint| hint + "; then ").unwrap_or_default() + "run the same command again to resume",
            );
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
