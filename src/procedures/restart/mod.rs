//! Restarts instances by deleting their pods within the budget, or by a stamp on their template. Instance objects and volumes stay.

mod journal;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::{LazyCell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::Procedure;
use super::budget::{self, Budget, Settled, within_budget};
use crate::model::value::{self, text};
use crate::model::{
    Action, Cause, Draft, Footprint, InstanceView, Intent, Next, Notice, Object, Operation, Outcome, POD, Pod, PodStep,
    Problem, ProblemKind, Query, Reason, Request, Result, SetView, Step, Volume, Write, hint, name_some,
};
use crate::plan::route::{Routed, route};
use crate::plan::{self, Family, Planned, Scope, assemble, diagnosis, pending, volumes};
use crate::pod::template::RESTARTED_AT;
use crate::sim::{self, Change, Context, End, SetForecast};
use journal::{Journal, REMEMBERED};

pub use journal::open_restarts;

#[derive(Debug, Clone)]
pub struct Restart {
    scope: Scope,
    /// Empty for all.
    instances: Vec<String>,
    /// What the last plan showed. The steps go by this, whatever becomes of the record.
    shown: RefCell<Option<Shown>>,
    /// When it was first planned, so that a second plan writes the same.
    stamp: OnceCell<Timestamp>,
    /// By primary, the operation that has been asked to move its role.
    switchovers: RefCell<HashMap<String, String>>,
}

#[derive(Debug, Clone)]
struct Shown {
    journal: Journal,
    /// By set.
    budgets: HashMap<String, usize>,
    /// The claims that pods part from.
    losses: BTreeSet<String>,
}

/// A restart as one snapshot shows it.
struct Position<'a> {
    views: Cow<'a, [SetView]>,
    holder: &'a Object,
    journal: Cow<'a, Journal>,
    is_resumed: bool,
    cx: Context<'a>,
}

impl Procedure for Restart {
    fn queries(&self, cx: Context) -> Vec<Query> {
        self.scope.queries(cx)
    }

    fn scope(&self) -> Option<&Scope> {
        Some(&self.scope)
    }

    fn plan(&self, cx: Context, _: &[usize]) -> Result<Vec<Planned>> {
        let family = Family::find(&self.scope.target, cx)?;
        if let Some(object) = [&family.object, &family.root].into_iter().find(|object| object.is_terminating()) {
            return Err(Problem::refused(format!("{object} is being deleted, so its pods would not come back")));
        }
        let part = self.scope.part_in_head(&family, cx)?;
        let warnings = cx.registry.require(&family.root)?.check_restart(&family.root, part.as_deref(), cx)?;
        let under_way = pending(&family.root, cx)?;
        let (stamped, others): (Vec<_>, Vec<_>) =
            self.scope.views(cx)?.into_iter().partition(|view| is_stamped(view, cx));
        if others.is_empty() && !stamped.is_empty() {
            let (writes, forecasts) = self.stamp(&stamped, false, &under_way, cx)?;
            let plan = assemble(family.object.reference(), forecasts, writes, cx);
            return Ok(vec![Planned { plan, scope: self.scope.clone(), stepwise: 0 }]);
        }
        let position = self.position(&others, None, cx)?;
        if let Some(planned) = self.by_operator(&position)? {
            return Ok(vec![planned]);
        }
        let updates = warnings.iter().find(|warning| warning.code == Reason::RestartUpdates);
        if let Some((updates, hold)) = updates.zip(position.hold(&under_way)).filter(|_| self.instances.is_empty()) {
            let message = format!("a restart would get round a hold: {}; {}", hold.message, updates.message);
            let hint = "resume, promote or undo first, or name each with --instance";
            return Err(Problem::refused(message).with_hint(hint));
        }
        let is_concerned = |view: &&SetView| {
            self.instances.is_empty()
                || position.is_resumed
                || view.instances.iter().any(|instance| position.journal.covers(instance))
        };
        let views = || position.views.iter().filter(is_concerned);
        let stamped = if self.instances.is_empty() { &stamped[..] } else { &[] };
        let (mut stamps, mut forecasts) = self.stamp(stamped, position.is_resumed, &under_way, cx)?;
        for view in views() {
            forecasts.push(position.forecast(view, &under_way)?);
        }
        let deletions = views().flat_map(|view| position.queue(view)).flat_map(|(_, pods)| pods).map(Write::delete);
        let mut writes: Vec<_> = position.record()?.into_iter().collect();
        for (view, forecast) in views().zip(forecasts.iter_mut().skip(stamped.len())) {
            let mut steps = forecast.waves.iter_mut().flatten();
            if let Some((step, routed)) = steps.find(|step| step.instance == view.primary).zip(switchover(view, cx)) {
                (step.switchover, step.is_primary, forecast.failovers) = (true, true, 1);
                writes.extend(routed.writes);
            }
        }
        writes.extend(deletions);
        if writes.is_empty() {
            writes.extend(position.erase()?);
        }
        let stepwise = writes.len();
        stamps.append(&mut writes);
        let mut plan = assemble(family.object.reference(), forecasts, stamps, cx);
        plan.warnings.extend(warnings);
        if position.is_resumed {
            plan.assumptions
                .push(Notice::new(Reason::Resumed, "an open restart is resumed; pods that it replaced stay"));
        }
        let budgets = position.views.iter().map(|view| (view.set.name.clone(), view.budget)).collect();
        let losses = plan.volumes.iter().map(|volume| volume.name.clone()).collect();
        let sets = position.journal.sets.iter().chain(stamped.iter().map(|view| &view.set.name)).cloned().collect();
        let scope = Scope { sets: Some(sets), ..self.scope.clone() };
        self.shown.replace(Some(Shown { journal: position.journal.into_owned(), budgets, losses }));
        Ok(vec![Planned { stepwise, plan, scope }])
    }

    fn next(&self, cx: Context, views: &Settled, has_written: bool) -> Result<Next> {
        let Some(Shown { journal, budgets, losses }) = &*self.shown.borrow() else { return Ok(Next::Done) };
        let position = self.position(views, Some(journal), cx)?;
        if !has_written && let Some(write) = position.record()? {
            return Ok(write.into());
        }
        let under_way = LazyCell::new(|| pending(&Family::find(&self.scope.target, cx)?.root, cx));
        let mut next = Next::Done;
        for view in position.views.iter() {
            let Some(&shown_budget) = budgets.get(&view.set.name) else { continue };
            let batch = position.batch(view);
            // The other pods of an instance follow once it no longer serves, unless its controller replaces them.
            let deletions: Vec<_> =
                batch.iter().map_while(|(instance, pods)| Some((*instance, *pods.first()?))).collect();
            let Some(&(instance, _)) = deletions.first() else { continue };
            let is_replaced = |other: &InstanceView| position.journal.old_pods(view, other, cx).is_empty();
            let own_work =
                || Ok(under_way.as_ref().map_err(Problem::clone)?.iter().find(|it| it.name == view.set.name));
            let budget = Budget { view, shown_budget, is_replaced: &is_replaced, cx };
            let mut step = budget.take_down(&deletions, own_work)?;
            if let Next::Write(_) = step {
                let unmounted = own_work()?.map(|set| &set.unmounted[..]).unwrap_or_default();
                batch
                    .iter()
                    .try_for_each(|(instance, pods)| check_volumes(view, instance, pods, unmounted, losses, cx))?;
                if view.primary.as_ref() == Some(&instance.name) && instance.serves() {
                    step = self.hand_over(view, &instance.name, cx)?.unwrap_or(step);
                }
            }
            match step {
                write @ Next::Write(_) => return Ok(write),
                wait if matches!(next, Next::Done) => next = wait,
                _ => {}
            }
        }
        Ok(next)
    }

    fn close(&self, cx: Context) -> Result<Vec<Write>> {
        let Some(Shown { journal, .. }) = &*self.shown.borrow() else { return Ok(Vec::new()) };
        self.position(&self.scope.views(cx)?, Some(journal), cx)?.erase()
    }
}

impl Restart {
    pub fn new(scope: Scope, mut instances: Vec<String>) -> Self {
        instances.sort();
        instances.dedup();
        Self { scope, instances, shown: RefCell::default(), stamp: OnceCell::new(), switchovers: RefCell::default() }
    }

    /// An operator that can move the primary makes a whole restart itself, where nothing would hold it up.
    fn by_operator(&self, position: &Position) -> Result<Option<Planned>> {
        let (cx, views) = (position.cx, &position.views);
        if !self.instances.is_empty() || position.is_resumed || views.iter().all(|view| view.primary.is_none()) {
            return Ok(None);
        }
        let sets: Vec<_> = views.iter().map(|view| view.set.name.clone()).collect();
        let restart =
            Operation::Restart { sets: sets.clone(), at: *self.stamp.get_or_init(|| cx.now.unwrap_or_default()) };
        let (target, part) = (self.scope.target.clone(), self.scope.part.clone());
        let intent = Intent { target, part, requests: vec![Request::Operate(restart)], ..Intent::default() };
        let is_exact = |planned: &Planned| {
            matches!(planned.plan.outcome, Outcome::Complete | Outcome::Unchanged)
                && planned.plan.steps().all(|step| sets.contains(&step.set))
                && planned.plan.warnings.iter().all(|warning| warning.code != Reason::Revert)
        };
        Ok(plan::plan(&[intent], cx)?.pop().filter(is_exact))
    }

    /// What comes before the deletion of a primary. Nothing where no other instance can take its role.
    fn hand_over(&self, view: &SetView, primary: &str, cx: Context) -> Result<Option<Next>> {
        let waiting =
            Next::Wait(Notice::new(Reason::OperationRunning, format!("waiting for {primary} to hand its role over")));
        let asked = self.switchovers.borrow().get(primary).cloned();
        if let Some(operation) = view.operations.iter().find(|it| Some(&it.request.name) == asked.as_ref()) {
            let failure = operation.notice.as_ref().filter(|notice| notice.code == Reason::OperationFailed);
            let stuck = |failure: &Notice| {
                let deletion = hint::kubectl("delete pod", &view.set.namespace).arg(primary);
                Problem::new(ProblemKind::Stuck, format!("{primary} was not restarted: {}", failure.message))
                    .with_hint(format!("to restart it with no switchover: {deletion}"))
            };
            return failure.map(stuck).map_or(Ok(Some(waiting)), Err);
        }
        let Some(Routed { writes, scope, .. }) = switchover(view, cx) else { return Ok(None) };
        self.switchovers
            .borrow_mut()
            .extend(scope.operations.into_iter().flatten().map(|name| (primary.to_owned(), name)));
        Ok(Some(writes.into_iter().next().map_or(waiting, Next::from)))
    }

    /// Has these sets restart themselves, but for those that are doing so already.
    fn stamp(
        &self,
        views: &[SetView],
        is_resumed: bool,
        under_way: &[SetForecast],
        cx: Context,
    ) -> Result<(Vec<Write>, Vec<SetForecast>)> {
        let stamp = *self.stamp.get_or_init(|| cx.now.unwrap_or_default());
        let (mut draft, mut forecasts) = (Draft::default(), Vec::new());
        for (view, set) in views.iter().filter_map(|view| Some((view, cx.snapshot.find(&view.set)?))) {
            if let Some(pod) = self.instances.first() {
                return Err(Problem::refused(format!(
                    "the pods of {set} have no identity, so it restarts all or none"
                ))
                .with_hint(format!(
                    "to have one replaced: {}",
                    hint::kubectl("delete pod", set.namespace()).arg(pod)
                )));
            }
            let own_work =
                under_way.iter().filter(|it| it.name == view.set.name).flat_map(|it| it.waves.iter().flatten());
            let is_its_cause =
                own_work.flat_map(|step| step.causes.iter()).any(|cause| cause.path.last() == RESTARTED_AT);
            let last =
                text(&set.value()["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT]).parse::<Timestamp>();
            let is_settling = last.is_ok_and(|last| stamp.as_second() - last.as_second() < REMEMBERED)
                && (view.lag.is_some() || view.instances.iter().any(|it| it.health.is_in_flight()));
            let is_open =
                is_resumed || is_settling || (is_its_cause && view.instances.iter().all(|it| !it.health.is_broken()));
            if !is_open {
                value::set(
                    draft.edit(set),
                    &["spec", "template", "metadata", "annotations", RESTARTED_AT],
                    format!("{stamp:.0}").into(),
                );
            }
            let change = Change { desired: &Object::from_value(draft.current(set))?, ..Change::none(set, cx) };
            for mut forecast in sim::forecast(change, cx)? {
                forecast
                    .assumptions
                    .extend(is_open.then(|| Notice::new(Reason::Resumed, format!("{set} is restarting already"))));
                forecasts.push(SetForecast { role: view.role.clone(), ..forecast });
            }
        }
        Ok((draft.writes()?, forecasts))
    }

    fn position<'a>(&self, all: &'a [SetView], own: Option<&'a Journal>, cx: Context<'a>) -> Result<Position<'a>> {
        let (target, mut views) = (&self.scope.target, Cow::from(all));
        if all.iter().any(|view| is_stamped(view, cx)) {
            views.to_mut().retain(|view| !is_stamped(view, cx));
        }
        // A manifest stands for the sets that its controller would make.
        let manifest = || cx.snapshot.find(target).filter(|it| it.is_manifest() && !views.is_empty());
        let holder = views.iter().find_map(|view| cx.snapshot.find(&view.set)).or_else(manifest);
        let holder = holder.ok_or_else(|| {
            Problem::error(format!("{target} has no set to restart")).with_hint(hint::plugin("get", target))
        })?;
        if let Some(journal) = own {
            return Ok(Position { views, holder, journal: Cow::Borrowed(journal), is_resumed: true, cx });
        }
        let fresh = self.new_journal(&views, cx);
        let instances = || views.iter().flat_map(|view| &view.instances);
        let is_open = |journal: &Journal| {
            let is_recent = journal.began.is_some_and(|began| budget::seconds(cx) - began < REMEMBERED);
            // Whoever restarts a broken pod again has most likely mended something that it reads.
            let is_settling = is_recent && !instances().any(|it| journal.covers(it) && it.health.is_broken());
            journal.asks_the_same(&fresh)
                && (journal.generations.is_empty() || journal.generations == fresh.generations)
                && (is_settling || journal.left(&views, cx) > 0)
        };
        let open = Journal::all_of(holder)?.into_iter().find(is_open);
        let missing = self.instances.iter().find(|name| instances().all(|instance| instance.name != **name));
        if let Some(missing) = missing.filter(|_| open.is_none()) {
            return Err(Problem::error(format!("{target} has no instance named {missing:?}"))
                .with_hint(format!("it has: {}", name_some(instances().map(|instance| &instance.name)))));
        }
        Ok(Position { is_resumed: open.is_some(), journal: Cow::Owned(open.unwrap_or(fresh)), views, holder, cx })
    }

    fn new_journal(&self, views: &[SetView], cx: Context) -> Journal {
        let pods = || {
            let all = views.iter().flat_map(|view| &view.instances).flat_map(|instance| &instance.pods);
            all.filter_map(|pod| cx.snapshot.get(&POD, &self.scope.target.namespace, &pod.name))
        };
        let created_before = pods().map(|pod| &pod.meta().creation_timestamp).max().cloned().unwrap_or_default();
        let youngest = pods().filter(|pod| pod.meta().creation_timestamp == created_before);
        let also = youngest.map(|pod| pod.uid().to_owned()).collect();
        Journal {
            sets: views.iter().map(|view| view.set.name.clone()).collect(),
            instances: self.instances.clone(),
            created_before,
            also,
            generations: views.iter().map(|view| view.set.generation.unwrap_or_default()).collect(),
            began: Some(budget::seconds(cx)),
        }
    }
}

impl<'a> Position<'a> {
    /// The other restarts on the record that may still have work.
    fn others(&self) -> Result<Vec<Journal>> {
        let is_live = |other: &Journal| {
            other.sets != self.journal.sets
                || other.left(&self.views, self.cx) > 0
                || other.began.is_some_and(|began| budget::seconds(self.cx) - began < REMEMBERED)
        };
        let mut others = Journal::all_of(self.holder)?;
        others.retain(|other| !other.asks_the_same(&self.journal) && is_live(other));
        Ok(others)
    }

    /// The pause or canary that keeps instances on an older template. Under OnDelete a restart is the way to update.
    fn hold<'f>(&self, under_way: &'f [SetForecast]) -> Option<&'f Notice> {
        under_way.iter().filter(|set| self.journal.sets.contains(&set.name)).find_map(|set| match &set.end {
            End::Held(reason) if reason.code != Reason::OnDelete => Some(reason),
            _ => None,
        })
    }

    fn record(&self) -> Result<Option<Write>> {
        let is_set =
            self.views.iter().any(|view| view.set.name == self.holder.name() && view.set.kind == self.holder.kind());
        if !is_set || Journal::all_of(self.holder)?.contains(&self.journal) {
            return Ok(None);
        }
        let mut draft = Draft::default();
        Journal::store([self.others()?, vec![Journal::clone(&self.journal)]].concat(), self.holder, &mut draft);
        Ok(draft.writes()?.pop())
    }

    fn erase(&self) -> Result<Vec<Write>> {
        let mut draft = Draft::default();
        let others = self.others()?;
        // The journal goes last, so that a rerun still finds it.
        for view in self.views.iter().rev().filter(|_| others.is_empty()) {
            if let Some(set) = self.cx.snapshot.find(&view.set) {
                budget::tidy(view, set, &mut draft, self.cx)?;
            }
        }
        if Journal::all_of(self.holder)?.contains(&self.journal) {
            Journal::store(others, self.holder, &mut draft);
        }
        draft.writes()
    }

    /// The instances that still have old pods, with those pods. Ones that are down already come first.
    fn queue<'v>(&self, view: &'v SetView) -> impl Iterator<Item = (&'v InstanceView, Vec<&'a Object>)> {
        let serving = |serves| view.instances.iter().filter(move |instance| instance.serves() == serves);
        let chosen = serving(false).chain(serving(true)).filter(|instance| self.journal.covers(instance));
        let with_old_pods = chosen.map(|instance| (instance, self.journal.old_pods(view, instance, self.cx)));
        with_old_pods.filter(|(_, pods)| !pods.is_empty() || self.holder.is_manifest())
    }

    /// The start of the queue. A primary goes alone, since it hands its role over first.
    fn batch<'v>(&self, view: &'v SetView) -> Vec<(&'v InstanceView, Vec<&'a Object>)> {
        let mut batch: Vec<_> = self.queue(view).take(Next::batch_size(view.instances.len())).collect();
        let primary = batch.iter().position(|(instance, _)| view.primary.as_ref() == Some(&instance.name));
        batch.truncate(primary.unwrap_or(usize::MAX).max(1));
        batch
    }

    fn forecast(&self, view: &SetView, under_way: &[SetForecast]) -> Result<SetForecast> {
        let standing = under_way.iter().find(|set| set.name == view.set.name).cloned().unwrap_or_default();
        if budget::is_rolling(&standing) && !self.is_resumed && Journal::all_of(self.holder)?.is_empty() {
            let message =
                format!("{} is in the middle of a rollout, which a restart would take past its budget", view.set);
            return Err(Problem::refused(message).with_hint(hint::plugin("rollout status", &view.set)));
        }
        let steps = self.queue(view).map(|(instance, old)| step(view, instance, &old));
        let (waves, left) = within_budget(view, steps.collect());
        let is_stalled = matches!(standing.end, End::Blocked(_));
        let end = match standing.end {
            End::Unknown(reason) => End::Unknown(reason),
            _ if left.is_empty() => End::Finished,
            _ => End::Blocked(diagnosis::budget_used(view)),
        };
        let remaining = left.into_iter().filter_map(|step| step.instance).collect();
        // A new pod may end the stall behind which a scale-in waits.
        let volumes = standing.volumes.into_iter().filter(|volume| volume.is_lost() && is_stalled).collect();
        let (changes, ignored, warnings) = Default::default();
        let mut forecast = SetForecast { waves, end, remaining, changes, ignored, volumes, warnings, ..standing };
        volumes::add_partings(&mut forecast, &view.set.namespace, false, self.cx.snapshot);
        Ok(forecast)
    }
}

/// Refuses if deleting these pods would cost a volume that is not among the `shown` ones.
fn check_volumes(
    view: &SetView,
    instance: &InstanceView,
    pods: &[&Object],
    unmounted: &[(String, String)],
    shown: &BTreeSet<String>,
    cx: Context,
) -> Result<()> {
    let unmounted = unmounted.iter().filter(|(pod, _)| pods.iter().any(|it| it.name() == pod)).cloned().collect();
    let mut alone = SetForecast { waves: vec![vec![step(view, instance, pods)]], unmounted, ..SetForecast::default() };
    volumes::add_partings(&mut alone, &view.set.namespace, false, cx.snapshot);
    alone.volumes.iter().find(|volume| !shown.contains(&volume.name)).map_or(Ok(()), |Volume { name, .. }| {
        Err(Problem::refused(format!(
            "{} would now lose the volume {name}, which the plan did not show",
            instance.name
        )))
    })
}

fn switchover(view: &SetView, cx: Context) -> Option<Routed> {
    let operation = Operation::Switchover { from: Some(view.primary.clone()?), to: None };
    let intent = Intent { target: view.set.clone(), requests: vec![Request::Operate(operation)], ..Intent::default() };
    route(&intent, &Default::default(), cx).ok()
}

fn is_stamped(view: &SetView, cx: Context) -> bool {
    cx.registry.of_kind(&view.set.api_version, &view.set.kind).is_some_and(|it| it.layout().restarts_by_template)
}

fn step(view: &SetView, instance: &InstanceView, old: &[&Object]) -> Step {
    let replaced = |pod: &Pod| PodStep::new(Some(pod.name.clone()), Action::Recreate);
    // The pods of a plain manifest are assumed, so there is no object for them.
    let is_among = |pod: &Pod| old.is_empty() || old.iter().any(|old| old.name() == pod.name);
    let held: Footprint = instance.pods.iter().map(|pod| pod.resources.clone()).sum();
    let assumed = PodStep::new((instance.expected_pods == 1).then(|| instance.name.clone()), Action::Recreate);
    Step {
        pods: match &instance.pods[..] {
            [] => vec![assumed; instance.expected_pods],
            pods => pods.iter().filter(|pod| is_among(pod)).map(|pod| replaced(pod)).collect(),
        },
        role: instance.role.clone(),
        was_ready: !instance.health.is_broken(),
        must_settle: true,
        before: held.clone(),
        after: held,
        ..Step::new(&view.set.name, Some(&instance.name), Action::Recreate, Cause::list(["rollout restart"]))
    }
}
