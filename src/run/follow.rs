//! Follows rollouts to their end, driven by watches.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Console, Session};
use crate::model::{
    Event, Health, Notice, Object, POD, Problem, ProblemKind, Query, Reason, Result, SetView, State, Status, Timing,
    name_some, redact,
};
use crate::plan::{Approved, Awaited, Landed, Patience, Planned, Scope, Soak, Timeline, Tracker};
use crate::procedures;
use crate::sim::Context;

/// Controllers act in turn, so a rollout that seems stuck for less than this may be between two of them.
const STUCK_FOR: Duration = Duration::from_millis(1500);
/// Events are read once a rollout has stood still for this many seconds, so a smooth one never needs them.
const EXPLAIN_AFTER: i64 = 3;
const LONGEST_REST: Duration = Duration::from_secs(8);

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
    began: Timestamp,
    timeline: Timeline,
    /// The plan's seconds and its number of steps, for the time in which the command itself takes them.
    estimate: Option<(u64, usize)>,
    stable_for: Option<Duration>,
    soak: Option<Soak>,
    end: Option<Status>,
}

impl Followed {
    pub fn new(scope: Scope, progress_deadline: Duration) -> Self {
        Self {
            scope,
            tracker: None,
            landed: Vec::new(),
            patience: Patience::watching(progress_deadline),
            is_ailing: false,
            stuck_since: None,
            began: Timestamp::now(),
            timeline: Timeline::default(),
            estimate: None,
            stable_for: None,
            soak: None,
            end: None,
        }
    }

    /// An end then counts only once it has lasted so long.
    #[must_use]
    pub fn stable_for(self, length: Option<Duration>) -> Self {
        Self { stable_for: length.filter(|length| !length.is_zero()), ..self }
    }

    /// `cx` still shows the cluster that was planned on.
    pub(super) fn of_plan(planned: &Planned, landed: &[Landed], progress_deadline: Duration, cx: Context) -> Self {
        let before = planned.scope.views(cx).unwrap_or_default();
        let is_ours = |landed: &&Landed| planned.plan.writes.iter().any(|write| landed.is_of(write));
        let mut followed = Self::new(planned.scope.clone(), progress_deadline);
        followed.landed = landed.iter().filter(is_ours).cloned().collect();
        followed.patience.paces.learn(&before);
        if planned.stepwise > 0 {
            let mut plan = planned.plan.clone();
            followed.patience.paces.clone().estimate(&mut plan);
            followed.estimate = plan.impact.seconds.map(|seconds| (seconds, plan.steps().count()));
        }
        // Members that change hands are in no view beforehand, and would pass for new.
        if planned.plan.members.is_empty() {
            followed.timeline = Timeline::from(&before);
            followed.tracker = Some(Tracker::new(&planned.plan, before));
        }
        followed
    }

    /// Keeps the timeline while the command itself takes the steps.
    pub(super) fn glance(&mut self, views: &[SetView]) {
        self.timeline.observe(views, Timestamp::now());
    }

    /// How far those steps have come.
    pub(super) fn timing(&self) -> Timing {
        let timing = Timing { began: self.began, now: Timestamp::now(), ..Timing::default() };
        let left = |(seconds, steps)| self.timeline.remaining(seconds, steps, timing.elapsed());
        Timing { remaining: self.estimate.map(left).filter(|left| *left > 0), ..timing }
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
        let (mut status, now) = (self.status(cx)?, Timestamp::now());
        if let Some(soak) = self.soak.as_mut().filter(|_| status.state != State::Stuck) {
            soak.judge(&mut status, now);
            // The pod's own status is the proof, and a fresh read might find it replaced.
            self.end = (status.state == State::Stuck).then(|| status.clone());
            if self.end.is_some() {
                return Ok((status, false));
            }
        }
        let mut instances = status.sets.iter().flat_map(|set| &set.instances);
        self.is_ailing = status.state == State::Stuck || instances.any(|instance| instance.health == Health::Failing);
        self.stuck_since = (status.state == State::Stuck).then(|| self.stuck_since.unwrap_or_else(Instant::now));
        let mut seems_ended =
            status.state != State::Progressing && self.stuck_since.is_none_or(|since| since.elapsed() >= STUCK_FOR);
        if let Some(length) = self.stable_for.filter(|_| matches!(status.state, State::Done | State::Held)) {
            if just_read && self.soak.is_none() {
                self.soak = Some(Soak::begin(length, &status, now));
            }
            if let Some(soak) = self.soak.as_ref().filter(|soak| !soak.left(now).is_zero()) {
                (seems_ended, status.reason) = (false, Some(soak.notice()));
            }
        }
        if seems_ended && just_read {
            self.end = Some(status.clone());
            return Ok((status, false));
        }
        (status.state, status.log) = (State::Progressing, None);
        status.reason.get_or_insert_with(|| Notice::new(Reason::Confirming, "confirming that the rollout has ended"));
        if let Some((timing, length)) = status.timing.as_mut().zip(self.stable_for) {
            timing.remaining = match &self.soak {
                Some(soak) => Some(soak.left(now).as_secs_f64().ceil() as u64).filter(|left| *left > 0),
                None => timing.remaining.map(|left| left.saturating_add(length.as_secs())),
            };
        }
        Ok((status, seems_ended))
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
        if let Some(timing) = &mut status.timing {
            self.timeline.observe(&status.sets, timing.now);
            (timing.began, timing.steps) = (self.began, self.timeline.steps());
        }
        let seen = status.timing.as_ref().map_or(0, |timing| timing.steps.len());
        status.progress = self.tracker.as_mut().map(|tracker| tracker.progress(&status, waves_left, seen));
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

/// How long events may gather after a look that took so long. The larger a rollout, the less one event tells.
pub(super) fn rest(took: Duration, instances: usize) -> Duration {
    took.max(took.saturating_mul((instances / 2).isqrt().min(50) as u32).min(LONGEST_REST))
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
            session.confirm().await?;
            continue;
        }
        console.show_progress(&statuses);
        let instances = statuses.iter().flat_map(|status| &status.sets).map(|set| set.instances.len()).sum();
        sleep(rest(began.elapsed(), instances)).await;
        session.pause().await?;
    }
}
