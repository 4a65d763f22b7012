//! The writes that a command makes one after another, and the waits between them.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::follow::explaining_reads;
use super::session::{LOOK_AGAIN, describe};
use super::{Console, Followed, Session};
use crate::cluster::{Guard, Written};
use crate::model::{CONFIG_MAP, Next, Notice, Object, POD, Problem, ProblemKind, Result, Write};
use crate::plan::{self, Patience};
use crate::procedures::Procedure;

/// After this many conflicts a write is guarded by the spec alone: during a rollout, status never rests.
pub const STRICT_ATTEMPTS: usize = 3;
const MOST_CONFLICTS: usize = 12;
/// How often a patch may leave its object as it was. Conflicts give up sooner.
const MOST_REPEATS: usize = 16;
/// How long a watch gets to show our own write before everything is read again.
const ECHO: Duration = Duration::from_secs(2);
const SHORTEST_WAIT: Duration = Duration::from_secs(15);
/// A look costs as much as there are pods, so while pods start, events gather this long for each, up to [`LOOK_AGAIN`].
const REST_PER_POD: Duration = Duration::from_micros(500);

/// Writes and waits until the procedure is done.
pub async fn step_through(
    session: &mut Session,
    procedure: &dyn Procedure,
    rollouts: &mut [Followed],
    progress_deadline: Duration,
    console: &mut dyn Console,
) -> Result<()> {
    let (mut conflicts, mut patched) = (0, None);
    // The reasons to wait that have been given since the last step.
    let mut said = HashSet::new();
    let mut waiting: Option<(Notice, Instant)> = None;
    session.ledger.is_complete = false;
    let (scope, mut patience) = (procedure.scope(), Patience::watching(progress_deadline));
    loop {
        let events: Vec<_> = scope.iter().flat_map(|scope| explaining_reads(scope, &patience)).collect();
        session.load(|cx| [procedure.queries(cx), events.clone()].concat()).await?;
        let next = procedure.next(session.cx(), session.ledger.has_written());
        if session.is_stale() {
            // Watches that keep breaking may never all be whole at once, so a step is confirmed by reading.
            if matches!(next, Ok(Next::Wait(_))) {
                session.pause().await?
            } else {
                session.reload().await?
            }
            continue;
        }
        let mut rollout = scope.and(rollouts.first_mut());
        rollout.iter_mut().for_each(|rollout| rollout.glance(session.cx()));
        let writes = match next? {
            Next::Done => break,
            // Watches of different kinds run apart, so the first write after a wait rests on a consistent read.
            Next::Write(_) if scope.is_some() && waiting.take().is_some() && session.confirm().await? => continue,
            Next::Write(writes) => writes,
            Next::Wait(why) => {
                let same = waiting.take().filter(|(earlier, _)| *earlier == why);
                let since = same.map_or_else(Instant::now, |(_, since)| since);
                // Within a step, a further reason is news only once it lasts.
                if (said.is_empty() || since.elapsed() >= LOOK_AGAIN) && said.insert(why.message.clone()) {
                    match rollout {
                        Some(rollout) => console.note_wait(&why.message, &rollout.timing()),
                        None => console.note(&why.message),
                    }
                }
                if let Some(scope) = scope {
                    if let Some(Notice { message, hint, .. }) = plan::overdue(scope, &why, session.cx(), &mut patience)?
                    {
                        return Err(Problem { kind: ProblemKind::Stuck, message, hint });
                    }
                    let pods = session.cx().snapshot.list_all(&POD).count();
                    sleep(REST_PER_POD.mul_f64(pods as f64).min(LOOK_AGAIN)).await;
                } else if since.elapsed() >= progress_deadline.max(SHORTEST_WAIT) {
                    return Err(Problem::new(ProblemKind::TimedOut, format!("gave up {}", why.message))
                        .with_hint("check that the controller is running"));
                }
                waiting = Some((why, since));
                session.pause().await?;
                continue;
            }
        };
        if let Some(first) = writes.first().filter(|_| scope.is_none()) {
            count_repeat(first, &mut patched)?;
        }
        waiting = None;
        if writes.iter().any(is_shown) {
            said.clear();
        }
        for write in &writes {
            conflicts = if write_and_see(session, write, conflicts, console).await? { 0 } else { conflicts + 1 };
            if conflicts > 0 {
                break;
            }
        }
    }
    session.ledger.is_complete = true;
    Ok(())
}

fn is_shown(write: &Write) -> bool {
    !write.is_bookkeeping() || write.object().is(&CONFIG_MAP)
}

/// `last` is the object that was last patched, and how often before it was patched in just that state.
fn count_repeat(write: &Write, last: &mut Option<(Object, usize)>) -> Result<()> {
    let Write::Patch { live, .. } = write else { return Ok(()) };
    let repeats = last.take().filter(|(last, _)| last.json() == live.json()).map_or(0, |(_, repeats)| repeats + 1);
    *last = Some((live.clone(), repeats));
    if repeats > MOST_REPEATS {
        return Err(Problem::error(format!("the server accepts the change to {live}, but does not store it"))
            .with_hint("see whether an admission webhook sets it back"));
    }
    Ok(())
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
        Written::Conflict => return session.confirm().await.map(|_| false),
        Written::Stored(stored) => Some(stored),
        Written::Deleted => None,
    };
    if is_shown(write) {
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

pub fn keeps_changing(write: &Write) -> Problem {
    Problem::error(format!("{} changed again each time that it was about to be written", write.object()))
        .with_hint("try again when it is quieter")
}
