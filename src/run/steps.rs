//! The writes that a command makes one after another, and the waits between them.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::follow::{explaining_reads, rest};
use super::session::{LOOK_AGAIN, WRITTEN_TOGETHER, describe};
use super::{Console, Followed, Session};
use crate::cluster::{Guard, Written};
use crate::model::{CONFIG_MAP, Next, Notice, Object, ObjectRef, POD, Problem, ProblemKind, Result, Write};
use crate::plan::{self, Patience};
use crate::procedures::{Procedure, Settled};

/// After this many conflicts a write is guarded by the spec alone: during a rollout, status never rests.
pub const STRICT_ATTEMPTS: usize = 3;
const MOST_CONFLICTS: usize = 12;
/// How often a patch may leave its object as it was. Conflicts give up sooner.
const MOST_REPEATS: usize = 16;
/// How long a watch gets to show our own write before everything is read again.
const ECHO: Duration = Duration::from_secs(2);
const SHORTEST_WAIT: Duration = Duration::from_secs(15);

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
        let (began, mut rollout) = (Instant::now(), scope.and(rollouts.first_mut()));
        let look = look(session, procedure, rollout.as_deref_mut());
        if session.is_stale() {
            // Watches that keep breaking may never all be whole at once, so a step is confirmed by reading.
            if matches!(look, Ok((Next::Wait(_), _))) {
                session.pause().await?
            } else {
                session.reload().await?
            }
            continue;
        }
        let (next, views) = look?;
        let writes = match next {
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
                    if let Some(Notice { message, hint, .. }) =
                        plan::overdue(scope, &views, &why, session.cx(), &mut patience)?
                    {
                        return Err(Problem { kind: ProblemKind::Stuck, message, hint });
                    }
                } else if since.elapsed() >= progress_deadline.max(SHORTEST_WAIT) {
                    return Err(Problem::new(ProblemKind::TimedOut, format!("gave up {}", why.message))
                        .with_hint("check that the controller is running"));
                }
                waiting = Some((why, since));
                // The next write waits for this look, so the rest ends as soon as the controllers fall silent.
                let (took, pods) = (began.elapsed(), session.cx().snapshot.list_all(&POD).count());
                session.gather(took, Instant::now() + rest(took, pods).min(LOOK_AGAIN)).await?;
                continue;
            }
        };
        if let Some(first) = writes.first().filter(|_| scope.is_none()) {
            count_repeat(first, &mut patched)?;
        }
        waiting = None;
        let steps: Vec<_> = writes.iter().map(Outgoing::of).collect();
        if steps.iter().any(Outgoing::is_shown) {
            said.clear();
        }
        conflicts = write_and_see(session, &steps, conflicts, console).await?;
    }
    session.ledger.is_complete = true;
    Ok(())
}

fn look(session: &Session, procedure: &dyn Procedure, rollout: Option<&mut Followed>) -> Result<(Next, Settled)> {
    let cx = session.cx();
    let views = procedure.scope().map_or(Ok(Vec::new()), |scope| scope.views(cx))?;
    if let Some(rollout) = rollout.filter(|_| !session.is_stale()) {
        rollout.glance(&views);
    }
    let views = Settled::new(views, cx.now);
    Ok((procedure.next(cx, &views, session.ledger.has_written())?, views))
}

/// A write, with what it takes a diff to tell.
struct Outgoing<'a> {
    write: &'a Write,
    is_bookkeeping: bool,
}

impl<'a> Outgoing<'a> {
    fn of(write: &'a Write) -> Self {
        Self { write, is_bookkeeping: write.is_bookkeeping() }
    }

    fn is_shown(&self) -> bool {
        !self.is_bookkeeping || self.write.object().is(&CONFIG_MAP)
    }

    /// A status that never rests must not keep a record from being written, or a pod from being deleted.
    fn guard(&self, conflicts: usize) -> Guard {
        let deletes_pod = self.write.object().is(&POD) && self.write.verb() == "delete";
        let is_lenient = self.is_bookkeeping || (conflicts >= STRICT_ATTEMPTS && deletes_pod);
        if is_lenient { Guard::Generation } else { Guard::Version }
    }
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

/// Makes writes until one meets a conflict, and returns once the snapshot shows the result.
///
/// `conflicts`, and what it returns, count the tries since a write last landed.
async fn write_and_see(
    session: &mut Session,
    steps: &[Outgoing<'_>],
    mut conflicts: usize,
    console: &mut dyn Console,
) -> Result<usize> {
    let version = |object: &Object| object.meta().resource_version.clone();
    let shown = |session: &Session, target: &ObjectRef| session.cx().snapshot.find(target).map(version);
    // The objects that were changed, each with the version that the snapshot has to leave.
    let mut unseen = Vec::new();
    for together in steps.chunks(WRITTEN_TOGETHER) {
        let guarded: Vec<_> = together.iter().map(|step| (step.write, step.guard(conflicts))).collect();
        let (mut failure, mut conflict) = (None, None);
        for (step, answer) in together.iter().zip(session.write_together(&guarded, false, console).await) {
            let write = step.write;
            let stored = match answer {
                Ok(Written::Stored(stored)) => Some(version(&stored)),
                Ok(Written::Deleted) => None,
                Ok(Written::Conflict) => {
                    conflict.get_or_insert(write);
                    continue;
                }
                Err(problem) => {
                    failure.get_or_insert(problem);
                    continue;
                }
            };
            if step.is_shown() {
                console.note(&describe(write));
            }
            let before = shown(session, &write.target());
            unseen.extend((stored != before).then(|| (write.target(), before)));
            conflicts = 0;
        }
        match (failure, conflict) {
            (Some(problem), _) => return Err(problem),
            (_, Some(write)) if conflicts >= MOST_CONFLICTS => return Err(keeps_changing(write)),
            (_, Some(_)) => return session.confirm().await.map(|_| conflicts + 1),
            (None, None) => {}
        }
    }
    let deadline = Instant::now() + ECHO;
    for (target, before) in unseen {
        while shown(session, &target) == before {
            match timeout_at(deadline, session.changed()).await {
                Ok(changed) => changed?,
                Err(_) => return session.reload().await.map(|()| 0),
            }
        }
    }
    Ok(0)
}

pub fn keeps_changing(write: &Write) -> Problem {
    Problem::error(format!("{} changed again each time that it was about to be written", write.object()))
        .with_hint("try again when it is quieter")
}
