//! Follows rollouts to their end, driven by watches.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Console, Session};
use crate::model::{
    Event, Health, Notice, Object, POD, Problem, ProblemKind, Query, Reason, Result, State, Status, name_some, redact,
};
use crate::plan::{Approved, Awaited, Landed, Patience, Planned, Scope, Tracker};
use crate::procedures;
use crate::sim::Context;

/// Controllers act in turn, so a rollout that seems stuck for less than this may be between two of them.
const STUCK_FOR: Duration = Duration::from_millis(1500);
/// Events are read once a rollout has stood still for this many seconds, so a smooth one never needs them.
const EXPLAIN_AFTER: i64 = 3;

pub struct Followed {
    pub scope: Scope,
    /// Compares the rollout with its plan.
    tracker: Option<Tracker>,
    /// The writes that must stay as they are.
    landed: Vec<Landed>,
    patience: Patience,
    /// Whether the last look found a broken instance or a reason to be stuck.
    is_ailing: bool,
    stuck_since: Option<Instant>,
    end: Option<Status>,
}

impl Followed {
    pub fn new(scope: Scope, progress_deadline: Duration) -> Self {
        let patience = Patience::watching(progress_deadline);
        Self { scope, tracker: None, landed: Vec::new(), patience, is_ailing: false, stuck_since: None, end: None }
    }

    /// `cx` still shows the cluster that was planned on.
    pub(super) fn of_plan(planned: &Planned, landed: &[Landed], progress_deadline: Duration, cx: Context) -> Self {
        let before = planned.scope.views(cx).unwrap_or_default();
        let is_ours = |landed: &&Landed| planned.plan.writes.iter().any(|write| landed.is_of(write));
        Self {
            // Members that change hands are in no view beforehand, and would pass for new.
            tracker: planned.plan.members.is_empty().then(|| Tracker::new(&planned.plan, before)),
            landed: landed.iter().filter(is_ours).cloned().collect(),
            ..Self::new(planned.scope.clone(), progress_deadline)
        }
    }

    fn queries(&self, cx: Context) -> Vec<Query> {
        let scope = &self.scope;
        let events = match self.is_ailing {
            true => Event::queries(&scope.target.namespace).into(),
            false => explaining_reads(scope, &self.patience),
        };
        [scope.queries(cx), events].concat()
    }

    /// The status, which says `progressing` until an end is proven, and whether one seems to have come unproven.
    fn look(&mut self, cx: Context, just_read: bool) -> Result<(Status, bool)> {
        if let Some(end) = &self.end {
            return Ok((end.clone(), false));
        }
        let mut status = self.status(cx)?;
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
        Ok((status, seems_ended && !just_read))
    }

    fn status(&mut self, cx: Context) -> Result<Status> {
        let reverted = self.landed.iter().find_map(|landed| landed.reverted(cx));
        // The role that was followed may be what they removed.
        let whole = Scope { part: None, ..self.scope.clone() };
        let (mut status, waves_left) =
            procedures::status(if reverted.is_some() { &whole } else { &self.scope }, cx, &mut self.patience)?;
        if reverted.is_some() {
            (status.state, status.reason, status.log) = (State::Stuck, reverted, None);
        }
        status.progress = self.tracker.as_mut().map(|tracker| tracker.progress(&status, waves_left, cx.now));
        Ok(status)
    }
}

pub async fn look_once(session: &mut Session, scopes: &[Scope], progress_deadline: Duration) -> Result<Vec<Status>> {
    let look = |cx: Context| -> Result<Vec<_>> {
        let status = |scope| Ok(procedures::status(scope, cx, &mut Patience::one_look(progress_deadline))?.0);
        scopes.iter().map(status).collect()
    };
    let statuses = look(session.cx())?;
    if !session.is_live() || statuses.iter().all(|status| status.state < State::Progressing) {
        return Ok(statuses);
    }
    session.load(|_| scopes.iter().flat_map(|scope| Event::queries(&scope.target.namespace)).collect()).await?;
    Ok(with_logs(session, look(session.cx())?).await)
}

/// The events that explain a wait, once it has lasted.
pub(super) fn explaining_reads(scope: &Scope, patience: &Patience) -> Vec<Query> {
    if patience.standstill() >= EXPLAIN_AFTER { Event::queries(&scope.target.namespace).into() } else { Vec::new() }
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
                let message = format!("the log of {} could not be read: {problem}", log.pod);
                status.warnings.push(Notice::new(Reason::NotRead, message));
            }
        }
    }
    statuses
}

/// Waits until the approved changes are in the cluster, whoever writes them, and gives the rollouts that they start.
pub async fn await_approved(
    session: &mut Session,
    approved: &Approved,
    (patience, progress_deadline): (Duration, Duration),
    console: &mut dyn Console,
) -> Result<Vec<Followed>> {
    let (awaited, began, mut said) = (approved.awaited(session.cx())?, Instant::now(), String::new());
    let queries = |cx: Context| awaited.iter().flat_map(|each| each.queries(cx)).collect();
    session.load(queries).await?;
    let trackers: Vec<_> = awaited.iter().map(|each| each.tracker(session.cx())).collect();
    loop {
        let late = name_some(awaited.iter().filter_map(|each| each.lacks(session.cx())));
        if late.is_empty() {
            break;
        } else if began.elapsed() >= patience {
            let problem = Problem::new(ProblemKind::TimedOut, format!("the approved change has not arrived: {late}"));
            return Err(problem.with_hint("check that the release was applied, and that it is the approved one"));
        } else if std::mem::replace(&mut said, late) != said {
            console.note(&format!("waiting for the approved change to arrive: {said}"));
        }
        session.pause().await?;
        session.load(queries).await?;
    }
    if !said.is_empty() {
        session.reload().await?;
    }
    let follow = |(each, tracker): (&Awaited, _)| {
        let scope =
            Scope::new(session.cx().snapshot.find(&each.target).filter(|_| !each.is_removed)?.reference(), None);
        Some(Followed { tracker, ..Followed::new(scope, progress_deadline) })
    };
    Ok(awaited.iter().zip(trackers).filter_map(follow).collect())
}

/// Returns once every rollout has ended. Call it inside [`super::within_limits`].
pub async fn follow(
    session: &mut Session,
    mut rollouts: Vec<Followed>,
    console: &mut dyn Console,
) -> Result<Vec<Status>> {
    // Watches of different kinds run apart, so an end counts only on objects that were just read.
    let mut just_read = !session.ledger.has_written();
    loop {
        session.load(|cx| rollouts.iter().flat_map(|each| each.queries(cx)).collect()).await?;
        let began = Instant::now();
        let looks = rollouts.iter_mut().map(|each| each.look(session.cx(), just_read));
        let (statuses, unproven): (Vec<_>, Vec<_>) = looks.collect::<Result<_>>()?;
        if rollouts.iter().all(|each| each.end.is_some()) {
            return Ok(with_logs(session, statuses).await);
        }
        just_read = unproven.contains(&true);
        if just_read {
            session.reload().await?;
            continue;
        }
        console.show_progress(&statuses);
        // Resting as long as the look took lets events gather, so a large rollout is judged in batches.
        sleep(began.elapsed()).await;
        session.pause().await?;
    }
}
