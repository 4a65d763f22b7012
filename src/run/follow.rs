//! Follows rollouts to their end, driven by watches.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Console, Session};
use crate::model::{Event, Health, Notice, Object, POD, Read, Reason, Result, State, Status, redact};
use crate::plan::{Landed, Patience, Scope, Tracker};
use crate::procedures;
use crate::sim::Context;

/// Deadlines and timers end without an event. Looking again sends no request.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Controllers act in turn, so a rollout that seems stuck for less than this may be between two of them.
const STUCK_FOR: Duration = Duration::from_millis(1500);
/// Events are read once a rollout has stood still for this many seconds, so a smooth one never needs them.
const EXPLAIN_AFTER: i64 = 3;

pub struct Followed {
    pub scope: Scope,
    /// Compares the rollout with its plan.
    pub tracker: Option<Tracker>,
    /// The writes that must stay as they are.
    pub landed: Vec<Landed>,
}

impl Followed {
    pub fn new(scope: Scope) -> Self {
        Self { scope, tracker: None, landed: Vec::new() }
    }

    fn status(&mut self, cx: Context, patience: &mut Patience) -> Result<Status> {
        let reverted = self.landed.iter().find_map(|landed| landed.reverted(cx));
        // The role that was followed may be what they removed.
        let whole = Scope { part: None, ..self.scope.clone() };
        let (mut status, waves_left) =
            procedures::status(if reverted.is_some() { &whole } else { &self.scope }, cx, patience)?;
        if reverted.is_some() {
            (status.state, status.reason, status.log) = (State::Stuck, reverted, None);
        }
        status.progress = self.tracker.as_mut().map(|tracker| tracker.progress(&status, waves_left));
        Ok(status)
    }
}

pub async fn look_once(session: &mut Session, scopes: &[Scope], progress_deadline: Duration) -> Result<Vec<Status>> {
    let look = |cx: Context| -> Result<Vec<_>> {
        scopes
            .iter()
            .map(|scope| Ok(procedures::status(scope, cx, &mut Patience::one_look(progress_deadline))?.0))
            .collect()
    };
    let statuses = look(session.cx())?;
    if !session.is_live() || statuses.iter().all(|status| status.state < State::Progressing) {
        return Ok(statuses);
    }
    session.load(|_| scopes.iter().flat_map(|scope| Event::reads(&scope.target.namespace)).collect()).await?;
    Ok(with_logs(session, look(session.cx())?).await)
}

/// The events that explain a wait, once it has lasted.
pub(super) fn explaining_reads(scope: &Scope, patience: &Patience) -> Vec<Read> {
    if patience.standstill() >= EXPLAIN_AFTER { Event::reads(&scope.target.namespace).into() } else { Vec::new() }
}

async fn with_logs(session: &Session, mut statuses: Vec<Status>) -> Vec<Status> {
    let Ok(cluster) = session.cluster() else { return statuses };
    for status in &mut statuses {
        let Some(log) = &mut status.log else { continue };
        let pod = session.cx().snapshot.get(&POD, &status.target.namespace, &log.pod).map(Object::to_value);
        let said = |text: &str| redact::said_by(pod.as_ref().unwrap_or_default(), text);
        status.reason.iter_mut().for_each(|reason| reason.message = said(&reason.message));
        match cluster.log_tail(&status.target.namespace, log).await {
            Ok(lines) => log.lines = said(&lines.join("\n")).lines().map(str::to_owned).collect(),
            Err(problem) => {
                status
                    .warnings
                    .push(Notice::new(Reason::NotRead, format!("the log of {} could not be read: {problem}", log.pod)));
            }
        }
    }
    statuses
}

/// Returns once every rollout has ended. Call it inside [`super::within_limits`].
pub async fn follow(
    session: &mut Session,
    rollouts: Vec<Followed>,
    progress_deadline: Duration,
    console: &mut dyn Console,
) -> Result<Vec<Status>> {
    let watch = |rollout| Watched {
        rollout,
        patience: Patience::watching(progress_deadline),
        is_ailing: false,
        stuck_since: None,
        end: None,
    };
    let mut watched: Vec<_> = rollouts.into_iter().map(watch).collect();
    // Watches of different kinds run apart, so an end counts only on objects that were just read.
    let mut just_read = !session.ledger.has_written();
    loop {
        session.load(|cx| watched.iter().flat_map(|each| each.reads(cx)).collect()).await?;
        let began = Instant::now();
        let looks: Vec<_> = watched.iter_mut().map(|each| each.look(session.cx(), just_read)).collect::<Result<_>>()?;
        let needs_proof = looks.iter().any(|look| look.needs_proof);
        let statuses: Vec<_> = looks.into_iter().map(|look| look.status).collect();
        if watched.iter().all(|each| each.end.is_some()) {
            return Ok(with_logs(session, statuses).await);
        }
        just_read = needs_proof;
        if just_read {
            session.reload().await?;
            continue;
        }
        console.show_progress(&statuses);
        // Resting as long as the look took lets events gather, so a large rollout is judged in batches.
        sleep(began.elapsed()).await;
        if let Ok(changed) = timeout(LOOK_AGAIN, session.changed()).await {
            changed?;
        }
    }
}

struct Watched {
    rollout: Followed,
    patience: Patience,
    /// Whether the last look found a broken instance or a reason to be stuck.
    is_ailing: bool,
    stuck_since: Option<Instant>,
    end: Option<Status>,
}

struct Look {
    /// It says `progressing` until an end is proven.
    status: Status,
    needs_proof: bool,
}

impl Watched {
    fn reads(&self, cx: Context) -> Vec<Read> {
        let scope = &self.rollout.scope;
        let events = match self.is_ailing {
            true => Event::reads(&scope.target.namespace).into(),
            false => explaining_reads(scope, &self.patience),
        };
        [scope.reads(cx), events].concat()
    }

    fn look(&mut self, cx: Context, just_read: bool) -> Result<Look> {
        if let Some(end) = &self.end {
            return Ok(Look { status: end.clone(), needs_proof: false });
        }
        let mut status = self.rollout.status(cx, &mut self.patience)?;
        let mut instances = status.sets.iter().flat_map(|set| &set.instances);
        self.is_ailing = status.state == State::Stuck || instances.any(|instance| instance.health == Health::Failing);
        self.stuck_since = (status.state == State::Stuck).then(|| self.stuck_since.unwrap_or_else(Instant::now));
        let seems_ended =
            status.state != State::Progressing && self.stuck_since.is_none_or(|since| since.elapsed() >= STUCK_FOR);
        if seems_ended && just_read {
            self.end = Some(status.clone());
        } else {
            (status.state, status.log) = (State::Progressing, None);
            status
                .reason
                .get_or_insert_with(|| Notice::new(Reason::Confirming, "confirming that the rollout has ended"));
        }
        Ok(Look { status, needs_proof: seems_ended && !just_read })
    }
}
