//! The verdict on a rollout, from instances, their pods and the work that is left.

use std::collections::HashMap;

use super::diagnosis::{self, Case};
use super::evidence::{self, Warnings};
use super::{Family, Patience, Scope, operations, pending, volumes};
use crate::model::{
    Event, Fate, Health, InstanceView, Log, Notice, Pod, Reason, Result, SetView, State, Status, Timing,
};
use crate::sim::{Context, End, SetForecast};

/// A controller that has work and has done nothing for this many seconds is late.
const SILENCE: i64 = 10;

struct Verdict {
    state: State,
    reason: Option<Notice>,
    /// The container whose log may tell more.
    log: Option<Log>,
}

/// The status of a scope, and how many waves are still to start.
pub fn status(scope: &Scope, cx: Context, patience: &mut Patience) -> Result<(Status, usize)> {
    let family = Family::find(&scope.target, cx)?;
    let mut forecasts: HashMap<_, _> =
        pending(&family.root, cx)?.into_iter().map(|set| (set.name.clone(), set)).collect();
    let mut sets = scope.views(cx)?;
    let forecasts: Vec<_> = sets.iter().map(|view| forecasts.remove(&view.set.name).unwrap_or_default()).collect();
    sets.iter_mut().zip(&forecasts).for_each(|(view, forecast)| mark_pending(view, forecast));
    let events = Event::all(cx.snapshot, family.root.namespace());
    let growing: Vec<_> = sets.iter().map(|view| evidence::growing_claim(view, cx.snapshot)).collect();
    let is_slow = growing.iter().flatten().any(|claim| claim.code == Reason::ClaimResizing)
        || sets.iter().any(|view| operations::is_slow(view, scope));
    patience.note(family.root.meta().generation, &sets, &events, is_slow, cx.now);

    let mut verdicts = Vec::new();
    let (mut waiting, mut warnings, mut waves_left) = (Vec::new(), Vec::new(), 0);
    for ((view, forecast), growing) in sets.iter().zip(&forecasts).zip(growing) {
        waves_left =
            waves_left.max(forecast.waves.iter().rposition(|wave| !wave.is_empty()).map_or(0, |last| last + 1));
        let case = Case { view, root: &family.root, warnings: Warnings::about(view, &events), cx };
        let awaits = view.awaits.clone().or_else(|| operations::awaited(view, scope));
        verdicts.push(Judge { case, sets: &sets, forecast, growing, awaits, patience }.verdict());
        warnings.extend(view.warnings.iter().cloned().chain(operations::abandoned(view)));
        waiting.extend(diagnosis::why_waiting(view, forecast).map(|why| (view.set.name.clone(), why)));
        warnings.extend(diagnosis::unowned(view, cx));
        if patience.standstill() >= SILENCE && has_steps(forecast) && !is_busy(view) {
            warnings.extend(forecast.warnings.iter().cloned());
        }
    }
    warnings.extend(sets.iter().filter_map(|view| volumes::terminating_claims(view, cx.snapshot)));

    warnings.dedup();
    verdicts.extend(operations::verdict(&sets, scope, cx).map(|(state, reason)| Verdict::new(state, reason)));
    if family.object.is_terminating() {
        verdicts.push(Verdict::new(State::Stuck, diagnosis::being_deleted(&family.object)));
    }
    // Among stuck sets, one that waits for another has no cause of its own.
    let has_cause = |verdict: &Verdict| {
        verdict.log.is_some() || verdict.reason.as_ref().is_some_and(|it| it.code != Reason::NoProgress)
    };
    let worst = verdicts.into_iter().rev().max_by_key(|verdict| (verdict.state, has_cause(verdict)));
    let Verdict { state, reason, log } = worst.unwrap_or(Verdict::DONE);
    if state == State::Stuck && Event::are_unreadable(cx.snapshot) {
        warnings.push(Notice::new(Reason::NotRead, "events could not be read; they may name the cause"));
    }
    let target = family.object.reference();
    let timing = cx.now.filter(|_| patience.is_watching()).map(|now| {
        let waves = (0..waves_left).map(|at| forecasts.iter().filter_map(|set| set.waves.get(at)).flatten().collect());
        let ends = forecasts.iter().all(|set| matches!(set.end, End::Finished | End::Held(_)));
        let is_moving = ends && state == State::Progressing && patience.standstill() < SILENCE;
        let remaining = is_moving.then(|| patience.paces.remaining(&sets, waves.collect(), now)).flatten();
        Timing { began: now, now, remaining, steps: Vec::new() }
    });
    Ok((Status { target, state, reason, log, sets, waiting, progress: None, timing, warnings }, waves_left))
}

/// For a command that waits between its own steps: why it should give up, once the deadline says so.
pub fn overdue(
    scope: &Scope,
    sets: &[SetView],
    why: &Notice,
    cx: Context,
    patience: &mut Patience,
) -> Result<Option<Notice>> {
    let root = Family::find(&scope.target, cx)?.root;
    let events = Event::all(cx.snapshot, root.namespace());
    patience.note(root.meta().generation, sets, &events, false, cx.now);
    let is_unfinished = |view: &&SetView| view.lag.is_some() || view.ready() < view.desired;
    let view = sets.iter().find(is_unfinished).or(sets.first());
    Ok(view.and_then(|view| {
        let case = Case { view, root: &root, warnings: Warnings::about(view, &events), cx };
        let has_failed = pods(view).any(|pod| patience.has_run_out_for(pod, true));
        (has_failed || patience.has_run_out(is_broken(view)))
            .then(|| case.standstill(why.clone(), patience.standstill()))
    }))
}

fn mark_pending(view: &mut SetView, forecast: &SetForecast) {
    let mut actions = HashMap::new();
    for step in forecast.waves.iter().flatten() {
        let worst = actions.entry(step.instance.as_deref()).or_insert(step.action);
        *worst = step.action.max(*worst);
    }
    for instance in &mut view.instances {
        instance.pending = actions.get(&Some(instance.name.as_str())).copied();
    }
}

fn has_steps(forecast: &SetForecast) -> bool {
    forecast.waves.iter().any(|wave| !wave.is_empty())
}

fn is_busy(view: &SetView) -> bool {
    view.instances.iter().any(|instance| instance.health.is_in_flight())
}

fn is_broken(view: &SetView) -> bool {
    view.instances.iter().any(|instance| instance.health.is_broken() && instance.pending.is_none()) && !is_busy(view)
}

fn pods(view: &SetView) -> impl Iterator<Item = &Pod> {
    view.instances.iter().flat_map(|instance| &instance.pods).map(|pod| &**pod)
}

impl Verdict {
    const DONE: Self = Self { state: State::Done, reason: None, log: None };

    fn new(state: State, reason: Notice) -> Self {
        Self { state, reason: Some(reason), log: None }
    }
}

struct Judge<'a> {
    case: Case<'a>,
    /// All the sets in scope.
    sets: &'a [SetView],
    forecast: &'a SetForecast,
    growing: Option<Notice>,
    /// An action or an operation that has yet to end.
    awaits: Option<Notice>,
    patience: &'a Patience,
}

impl Judge<'_> {
    fn verdict(&self) -> Verdict {
        let Self { case, patience, .. } = self;
        let has_clock = case.cx.now.is_some();
        if let End::Rejected(reason) = &self.forecast.end {
            return Verdict::new(State::Stuck, reason.clone());
        }
        if let Some(pod) = self.failing().find(|pod| patience.has_run_out_for(pod, has_clock)) {
            return self.stuck(case.quoting(case.failing(pod)), Some(pod));
        }
        let (state, reason) = match self.failing().next() {
            Some(pod) => (State::Progressing, case.failing(pod)),
            None => match self.by_rules() {
                Some(found) => found,
                None => return Verdict::DONE,
            },
        };
        let stranded = evidence::stranded(std::slice::from_ref(case.view)).next();
        let reason = stranded.map_or(reason, diagnosis::stranded);
        let is_proven = patience
            .proof_by_warning(has_clock)
            .is_some_and(|seconds| stranded.is_some() || case.warnings.have_lasted(seconds, self.sets));
        match state {
            State::Stuck => self.stuck(case.quoting(reason), case.culprit()),
            State::Progressing
                if is_proven || patience.has_run_out(is_broken(case.view) && !has_steps(self.forecast)) =>
            {
                self.stuck(case.standstill(reason, patience.standstill()), case.culprit())
            }
            State::Progressing => Verdict::new(state, case.so_far(reason, patience.standstill() >= SILENCE)),
            _ => Verdict::new(state, reason),
        }
    }

    fn stuck(&self, reason: Notice, pod: Option<&Pod>) -> Verdict {
        Verdict { log: pod.and_then(Log::wanted_of), ..Verdict::new(State::Stuck, reason) }
    }

    /// Until the newest spec has arrived, a failing pod may belong to the template that is being replaced.
    fn failing(&self) -> impl Iterator<Item = &Pod> {
        let view = self.case.view;
        let is_final = |instance: &&InstanceView| view.lag.is_none() && instance.updated && instance.pending.is_none();
        let pods = view.instances.iter().filter(is_final).flat_map(|instance| &instance.pods);
        pods.map(|pod| &**pod).filter(|pod| {
            pod.health == Health::Failing || (pod.refused_resize.is_some() && pod.health != Health::Terminating)
        })
    }

    /// What the controller's rules say, with no regard to time. Nothing if the set is done.
    fn by_rules(&self) -> Option<(State, Notice)> {
        let (view, forecast) = (self.case.view, self.forecast);
        let hooked = |instance: &InstanceView| {
            instance.waiting.is_some() && instance.pods.iter().all(|pod| pod.health == Health::Ready)
        };
        let at_rest = !has_steps(forecast)
            && view.instances.iter().all(|instance| !instance.health.is_in_flight() || hooked(instance));
        let is_well = !view.instances.iter().any(|instance| instance.updated && instance.health.is_broken());
        let expanded = forecast.volumes.iter().find(|volume| volume.fate == Fate::Expanded);
        let growing = expanded.map(diagnosis::unexpanded).or_else(|| self.growing.clone());
        let progressing = match (&forecast.end, &view.lag) {
            (End::Blocked(reason), _) if at_rest && self.may_clear() => reason.clone(),
            (End::Blocked(reason), _) if at_rest => return Some((State::Stuck, reason.clone())),
            (End::Unknown(reason), None) if at_rest => return Some((State::Unknown, reason.clone())),
            (_, Some(lag)) => lag.clone(),
            (End::Held(reason), _) if at_rest && is_well && growing.is_none() => {
                return Some((State::Held, reason.clone()));
            }
            _ if is_busy(view) => diagnosis::in_flight(view),
            _ if has_steps(forecast) => {
                diagnosis::held_up(view).unwrap_or_else(|| diagnosis::next_step(view, forecast))
            }
            _ if !view.unowned.is_empty() => {
                return diagnosis::unowned(view, self.case.cx).map(|why| (State::Stuck, why));
            }
            _ if view.ready() != view.instances.len() => diagnosis::not_ready(view),
            _ if view.instances.len() != view.desired && growing.is_none() => diagnosis::count_differs(view),
            _ => growing.or_else(|| self.awaits.clone())?,
        };
        Some((State::Progressing, progressing))
    }

    /// Whether what blocks the controller may pass: readiness returns, a node is added, a hook lets go.
    fn may_clear(&self) -> bool {
        let view = self.case.view;
        let is_passing = |pod: &Pod| {
            pod.failure.as_ref().is_some_and(|it| it.code == Reason::Unschedulable || it.code == Reason::PodFailed)
        };
        let is_waiting = |instance: &InstanceView| instance.health == Health::Unready || instance.waiting.is_some();
        self.patience.is_watching()
            && (view.lag.is_some() || view.instances.iter().any(is_waiting) || pods(view).any(is_passing))
    }
}
