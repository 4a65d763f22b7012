//! Commands of several writes, each made when the cluster is ready for it.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::change::STRICT_ATTEMPTS;
use super::ending::describe;
use super::follow::explaining_reads;
use super::{Console, Session};
use crate::cluster::{Guard, Written};
use crate::model::{CONFIG_MAP, Next, Notice, Object, POD, Problem, ProblemKind, Read, Result, Write};
use crate::plan::{self, Patience, Scope};
use crate::sim::Context;

const MOST_CONFLICTS: usize = 12;
/// How long a watch gets to show our own write before everything is read again.
const ECHO: Duration = Duration::from_secs(2);
/// Timers such as minReadySeconds end without an event.
pub(super) const LOOK_AGAIN: Duration = Duration::from_secs(1);
const SHORTEST_WAIT: Duration = Duration::from_secs(15);

pub trait Procedure {
    /// Asked again with each answer, until it names nothing new.
    fn reads(&self, cx: Context) -> Vec<Read>;

    /// The sets whose progress it waits for between its writes.
    fn scope(&self) -> Option<Scope> {
        None
    }

    /// `has_written` is true once this run has made a write.
    fn next(&self, _cx: Context, _has_written: bool) -> Result<Next> {
        Ok(Next::Done)
    }
}

/// Writes and waits until the procedure is done. Call it inside [`super::within_limits`].
pub async fn step_through(
    session: &mut Session,
    procedure: &dyn Procedure,
    progress_deadline: Duration,
    console: &mut dyn Console,
) -> Result<()> {
    let mut conflicts = 0;
    let mut waiting: Option<(Notice, Instant)> = None;
    session.ledger.is_complete = false;
    let (scope, mut patience) = (procedure.scope(), Patience::watching(progress_deadline));
    loop {
        let events: Vec<_> = scope.iter().flat_map(|scope| explaining_reads(scope, &patience)).collect();
        session.load(|cx| [procedure.reads(cx), events.clone()].concat()).await?;
        let next = procedure.next(session.cx(), session.ledger.has_written());
        if session.is_stale() {
            // Watches that keep breaking may never all be whole at once, so a step is confirmed by reading.
            if matches!(next, Ok(Next::Wait(_))) {
                pause(session).await?
            } else {
                session.reload().await?
            }
            continue;
        }
        match next? {
            Next::Done => break,
            // Watches of different kinds run apart, so the first write after a wait rests on a fresh read.
            Next::Write(_) if scope.is_some() && waiting.take().is_some() => session.reload().await?,
            Next::Write(write) => {
                waiting = None;
                conflicts = if write_and_see(session, &write, conflicts, console).await? { 0 } else { conflicts + 1 };
            }
            Next::Wait(why) => {
                let since = match waiting.take() {
                    Some((earlier, since)) if earlier == why => since,
                    _ => {
                        console.note(&why.message);
                        Instant::now()
                    }
                };
                if let Some(scope) = &scope {
                    if let Some(Notice { message, hint, .. }) = plan::overdue(scope, &why, session.cx(), &mut patience)?
                    {
                        return Err(Problem { kind: ProblemKind::Stuck, message, hint });
                    }
                } else if since.elapsed() >= progress_deadline.max(SHORTEST_WAIT) {
                    return Err(Problem::new(ProblemKind::TimedOut, format!("gave up {}", why.message))
                        .with_hint("check that the controller is running"));
                }
                waiting = Some((why, since));
                pause(session).await?;
            }
        }
    }
    session.ledger.is_complete = true;
    Ok(())
}

async fn pause(session: &mut Session) -> Result<()> {
    tokio::time::timeout(LOOK_AGAIN, session.changed()).await.unwrap_or(Ok(()))
}

/// Makes a write, and returns whether it landed once the snapshot shows the result.
async fn write_and_see(
    session: &mut Session,
    write: &Write,
    conflicts: usize,
    console: &mut dyn Console,
) -> Result<bool> {
    // A status that never rests must not keep a record from being written, or a pod from being deleted.
    let is_lenient =
        write.is_bookkeeping() || (conflicts >= STRICT_ATTEMPTS && write.object().is(&POD) && write.verb() == "delete");
    let guard = if is_lenient { Guard::Generation } else { Guard::Version };
    let stored = match session.write(write, guard, false, console).await? {
        Written::Conflict if conflicts >= MOST_CONFLICTS => return Err(keeps_changing(write)),
        Written::Conflict => return session.reload().await.map(|()| false),
        Written::Stored(stored) => Some(stored),
        Written::Deleted => None,
    };
    if !write.is_bookkeeping() || write.object().is(&CONFIG_MAP) {
        console.note(&describe(write));
    }
    let version = |object: &Object| object.meta().resource_version.clone();
    let before = session.cx().snapshot.find(&write.target()).map(version);
    let deadline = Instant::now() + ECHO;
    while stored.as_ref().map(version) != before && session.cx().snapshot.find(&write.target()).map(version) == before {
        match timeout_at(deadline, session.changed()).await {
            Ok(changed) => changed?,
            Err(_) => return session.reload().await.map(|()| true),
        }
    }
    Ok(true)
}

pub(super) fn keeps_changing(write: &Write) -> Problem {
    Problem::error(format!("{} changed again each time that it was about to be written", write.object()))
        .with_hint("try again when it is quieter")
}
