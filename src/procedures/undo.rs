//! Restores an earlier template, and frees the instances that the controller would leave stranded.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Procedure;
use super::budget::{Budget, Settled, within_budget};
use crate::model::stored::Record;
use crate::model::{
    Draft, Edit, Fate, History, InstanceView, Intent, Next, Notice, Object, POD, Query, Reason, Request, Result,
    SetView, Snapshot, State, Step, Write, hint, name_some,
};
use crate::plan::route::{Routed, route};
use crate::plan::{self, Family, Patience, Planned, Scope, conclude, diagnosis, pending, status};
use crate::sim::hold::Holding;
use crate::sim::{self, Change, Context, End, Rescue, SetForecast};

/// By role or component, the revision that a plain undo restores. The empty name is the object's own.
type Previous = BTreeMap<String, i64>;

/// The last undo. Controllers renumber a restored revision, so this is how a retry recognises it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    to_revision: Option<i64>,
    part: Option<String>,
    /// The generation that the undo made.
    generation: i64,
    /// What a further undo would restore. While that stays so, no release has followed, whatever else has changed.
    #[serde(default, skip_serializing_if = "Previous::is_empty")]
    previous: Previous,
    /// Whether a command was to follow the undo to its end, and has not seen that yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    awaited: bool,
}

impl Record for Receipt {
    const NAME: &str = "undone";
}

pub struct Undo {
    /// It names the target, and has no requests.
    intent: Intent,
    scope: Scope,
    to_revision: Option<i64>,
    waits: bool,
    /// The last plan's budgets by set, and the instances that it frees. Nothing else is taken down.
    shown: RefCell<(BTreeMap<String, usize>, BTreeSet<String>)>,
}

/// An undo as one snapshot shows it.
struct Position<'a> {
    family: Family,
    part: Option<String>,
    views: Vec<SetView>,
    histories: Vec<History>,
    cx: Context<'a>,
}

impl Procedure for Undo {
    fn queries(&self, cx: Context) -> Vec<Query> {
        plan::reads_for(&self.intent, cx)
    }

    fn scope(&self) -> Option<&Scope> {
        Some(&self.scope)
    }

    /// The plan's writes include the rescues, last.
    fn plan(&self, cx: Context, _: &[usize]) -> Result<Vec<Planned>> {
        let position = self.position(cx)?;
        let retry = self.retry(&position)?;
        let is_retry = retry.is_some();
        let mut routed = retry.map_or_else(|| self.route(self.to_revision, cx), Ok)?;
        let after = cx.registry.after(cx.snapshot, &routed.writes)?;
        let (forecasts, rescues) = forecast_with_rescues(routed.change(&after, cx), &position.views, cx)?;
        let revision = self.to_revision.or_else(|| position.agreed_previous());
        let restores = !is_retry && !routed.writes.is_empty();
        if restores {
            let receipt = Receipt {
                to_revision: revision,
                part: position.part.clone(),
                previous: position.previous_after(&forecasts),
                awaited: self.waits,
                generation: 0,
            };
            add_receipt(&mut routed, receipt)?;
        }
        let after = cx.registry.after(cx.snapshot, &routed.writes)?;
        let last = end_of_canary(&routed.root, &position.views, &forecasts, Context { snapshot: &after, ..cx })?;
        let mut planned = conclude(routed, forecasts, cx)?;
        if let Some(revision) = revision.filter(|_| restores) {
            let message = format!("the template of revision {revision} is restored");
            planned.plan.assumptions.push(Notice::new(Reason::UndoRevision, message));
        }
        if is_retry && self.to_revision.is_none() {
            let history = hint::plugin("rollout history", &self.intent.target).part(self.intent.part.as_deref());
            let notice =
                Notice::new(Reason::Resumed, "an unfinished undo is resumed; --to-revision goes to another revision");
            planned.plan.assumptions.push(notice.with_hint(history));
        }
        let budgets = position.views.iter().map(|view| (view.set.name.clone(), view.budget)).collect();
        self.shown.replace((budgets, rescues.iter().filter_map(|rescue| rescue.step.instance.clone()).collect()));
        planned.stepwise = rescues.len() + usize::from(last.is_some());
        planned.plan.writes.extend(rescues.into_iter().map(|rescue| rescue.write).chain(last));
        Ok(vec![planned])
    }

    /// The next rescue, once the restored template has reached the sets.
    fn next(&self, cx: Context, views: &Settled, _: bool) -> Result<Next> {
        let (scope, (budgets, freed)) = (&self.scope, self.shown.borrow().clone());
        if let Some(lag) = views.iter().find_map(|view| view.lag.clone()) {
            return Ok(Next::Wait(lag));
        }
        let root = Family::find(&scope.target, cx)?.root;
        let (mut waiting, mut free) = (None, Vec::new());
        let at_once = Next::batch_size(views.iter().map(|view| view.instances.len()).sum());
        for rescue in rescues(Change::none(&root, cx), views, cx)? {
            let Some(view) = views.iter().find(|view| view.set.name == rescue.step.set) else { continue };
            let instance = view.instances.iter().find(|it| Some(&it.name) == rescue.step.instance.as_ref());
            let is_unplanned = instance.is_some_and(|instance| instance.serves() && !freed.contains(&instance.name));
            if is_unplanned || rescue.write.object().is_terminating() {
                continue;
            }
            let shown_budget = budgets.get(&view.set.name).copied().unwrap_or(1);
            let budget = Budget { view, shown_budget, is_replaced: &|other: &InstanceView| other.updated, cx };
            match instance.map(|instance| budget.reason_to_wait(instance)).transpose()?.flatten() {
                Some(why) => waiting = waiting.or(Some(why)),
                None if instance.is_some_and(|instance| !instance.serves()) => free.push(rescue.write),
                None if free.is_empty() => return Ok(rescue.write.into()),
                None => break,
            }
            if free.len() == at_once {
                break;
            }
        }
        if !free.is_empty() {
            return Ok(Next::Write(free));
        }
        let last = end_of_canary(&root, views, &pending(&root, cx)?, cx)?;
        Ok(waiting.map(Next::Wait).or(last.map(Next::from)).unwrap_or(Next::Done))
    }

    /// Notes that the end of the undo has been seen, so that the next plain undo is a new one.
    fn close(&self, cx: Context) -> Result<Vec<Write>> {
        let position = self.position(cx)?;
        let Some((holder, receipt)) = position.receipt()?.filter(|(_, receipt)| receipt.awaited) else {
            return Ok(Vec::new());
        };
        let mut draft = Draft::default();
        if self.has_ended(cx)? {
            Receipt { awaited: false, ..receipt }.write(draft.edit(&holder));
        }
        draft.writes()
    }
}

impl Undo {
    pub fn new(intent: Intent, to_revision: Option<i64>, waits: bool) -> Self {
        let scope = Scope::new(intent.target.clone(), intent.part.clone());
        Self { intent, scope, to_revision, waits, shown: RefCell::default() }
    }

    /// Whether the template of `root`, or of this part of it, is one that an undo has restored.
    pub(super) fn is_in_force(root: &Object, part: Option<&str>, cx: Context) -> Result<bool> {
        let has_receipt = |part: Option<&str>| {
            let intent = Intent { target: root.reference(), part: part.map(str::to_owned), ..Intent::default() };
            Ok(Self::new(intent, None, false).position(cx)?.receipt()?.is_some())
        };
        Ok(has_receipt(None)? || (part.is_some() && has_receipt(part)?))
    }

    fn position<'a>(&self, cx: Context<'a>) -> Result<Position<'a>> {
        let (scope, family) = (&self.scope, Family::find(&self.intent.target, cx)?);
        let part = scope.part_in_head(&family, cx)?;
        // What has no history is refused by the undo itself, in its own words.
        let histories =
            cx.registry.require(&family.root)?.history(&family.root, part.as_deref(), cx).unwrap_or_default();
        Ok(Position { views: scope.views(cx)?, family, part, histories, cx })
    }

    fn route(&self, revision: Option<i64>, cx: Context) -> Result<Routed> {
        let intent = Intent { requests: vec![Request::Edit(Edit::Undo(revision))], ..self.intent.clone() };
        route(&intent, &Rc::default(), cx)
    }

    fn has_ended(&self, cx: Context) -> Result<bool> {
        let (status, _) = status(&self.scope, cx, &mut Patience::one_look(Duration::MAX))?;
        Ok(matches!(status.state, State::Done | State::Held))
    }

    /// The writes that are left, if this very undo has begun already.
    fn retry(&self, position: &Position) -> Result<Option<Routed>> {
        let cx = position.cx;
        let Some((holder, receipt)) = position.receipt()? else { return Ok(None) };
        if self.to_revision.is_some() && self.to_revision != receipt.to_revision {
            return Ok(None);
        }
        // A revision that has been renumbered has been restored whole.
        let rest = receipt.to_revision.and_then(|revision| self.route(Some(revision), cx).ok());
        let mut routed = rest.map_or_else(|| route(&self.intent, &Rc::default(), cx), Ok)?;
        if self.to_revision.is_none() && routed.writes.is_empty() && !receipt.awaited && self.has_ended(cx)? {
            return Ok(None);
        }
        if self.waits && !receipt.awaited && routed.writes.is_empty() && !self.has_ended(cx)? {
            let mut draft = Draft::default();
            Receipt { awaited: true, ..receipt }.write(draft.edit(&holder));
            routed.writes = draft.writes()?;
        }
        Ok(Some(routed))
    }
}

impl Position<'_> {
    /// The receipt of an undo of this part that no release has followed, and the object that has it.
    fn receipt(&self) -> Result<Option<(Object, Receipt)>> {
        let previous = self.previous_after(&[]);
        for holder in self.views.iter().filter_map(|view| self.cx.snapshot.find(&view.set)).chain([&self.family.root]) {
            let is_in_force = |receipt: &Receipt| {
                let is_same = !previous.is_empty() && receipt.previous == previous;
                receipt.part == self.part && (receipt.generation == holder.meta().generation || is_same)
            };
            if let Some(receipt) = Receipt::read(holder.value())?.filter(is_in_force) {
                return Ok(Some((holder.clone(), receipt)));
            }
        }
        Ok(None)
    }

    /// What a plain undo restores once these changes are made: in a part that changes, what it has now.
    fn previous_after(&self, forecasts: &[SetForecast]) -> Previous {
        let of_part = |history: &History| {
            let is_own = |set: &&SetForecast| history.role.is_none() || set.role == history.role;
            let changes = forecasts.iter().filter(is_own).any(|set| !set.changes.is_empty());
            let revision = history.revisions.iter().rfind(|revision| revision.current == changes)?;
            Some((history.role.clone().unwrap_or_default(), revision.revision))
        };
        self.histories.iter().filter_map(of_part).collect()
    }

    /// The revision that an undo without a number restores, where all parts agree on it.
    fn agreed_previous(&self) -> Option<i64> {
        let numbers: BTreeSet<_> = self.previous_after(&[]).into_values().collect();
        numbers.first().copied().filter(|_| numbers.len() == 1)
    }
}

fn rescues(change: Change, views: &[SetView], cx: Context) -> Result<Vec<Rescue>> {
    let mut rescues = sim::rescues(change, cx)?;
    rescues.retain(|rescue| views.iter().any(|view| view.set.name == rescue.step.set));
    Ok(rescues)
}

/// The write that ends a canary which holds nothing back any more, where the undo's own writes could not.
fn end_of_canary(root: &Object, views: &[SetView], forecasts: &[SetForecast], cx: Context) -> Result<Option<Write>> {
    let mut draft = Draft::default();
    let root = cx.snapshot.find(&root.reference()).unwrap_or(root);
    let is_free = |view: &&SetView| {
        forecasts.iter().any(|set| set.name == view.set.name && set.remaining.is_empty() && set.end == End::Finished)
    };
    for view in views.iter().filter(is_free) {
        cx.registry.require(root)?.hold(root, view.role.as_deref(), &Holding::EndCanary, &mut draft, cx)?;
    }
    Ok(draft.writes()?.pop())
}

fn add_receipt(routed: &mut Routed, receipt: Receipt) -> Result<()> {
    if let Some(Write::Patch { live, desired }) = routed.writes.first_mut() {
        let mut value = desired.to_value();
        let generation = live.meta().generation + i64::from(value["spec"] != live.value()["spec"]);
        Receipt { generation, ..receipt }.write(&mut value);
        *desired = Object::from_value(&value)?;
    }
    Ok(())
}

fn forecast_with_rescues(change: Change, views: &[SetView], cx: Context) -> Result<(Vec<SetForecast>, Vec<Rescue>)> {
    let mut forecasts = sim::forecast(change, cx)?;
    let rescues = rescues(change, views, cx)?;
    if rescues.is_empty() {
        return Ok((forecasts, rescues));
    }
    let freed = without_rescued(cx, views, &rescues);
    let after = without_rescued(Context { snapshot: change.after, ..cx }, views, &rescues);
    let afterwards = sim::forecast(Change { after: &after, ..change }, Context { snapshot: &freed, ..cx })?;
    for (forecast, afterwards) in forecasts.iter_mut().zip(afterwards) {
        let own = rescues.iter().filter(|rescue| rescue.step.set == forecast.name);
        let steps: Vec<_> = own.map(|rescue| rescue.step.clone()).collect();
        match views.iter().find(|view| view.set.name == forecast.name && !steps.is_empty()) {
            Some(view) => add_rescues(forecast, view, steps, afterwards),
            // A role that waits for a freed one goes on too.
            None => *forecast = afterwards,
        }
    }
    Ok((forecasts, rescues))
}

/// The snapshot as if the rescued instances had yet to be made, which gives them the desired spec too.
fn without_rescued(cx: Context, views: &[SetView], rescues: &[Rescue]) -> Snapshot {
    let mut snapshot = cx.snapshot.clone();
    let names: BTreeSet<_> = rescues.iter().filter_map(|rescue| rescue.step.instance.as_ref()).collect();
    for view in views {
        let pods =
            view.instances.iter().filter(|instance| names.contains(&instance.name)).flat_map(|instance| &instance.pods);
        for pod in pods.filter_map(|pod| cx.snapshot.get(&POD, &view.set.namespace, &pod.name)) {
            snapshot.remove(&pod.reference());
        }
    }
    for rescue in rescues {
        snapshot.remove(&rescue.write.target());
    }
    snapshot
}

/// Puts the rescues first, and then what the controller does once they are out of its way.
fn add_rescues(forecast: &mut SetForecast, view: &SetView, steps: Vec<Step>, afterwards: SetForecast) {
    let rescued: BTreeSet<_> = steps.iter().filter_map(|step| step.instance.clone()).collect();
    let (mut waves, left) = within_budget(view, steps);
    waves.iter_mut().rev().skip(1).flatten().for_each(|step| step.must_settle = true);
    let others = afterwards.waves.into_iter().map(|mut wave| {
        wave.retain(|step| step.instance.as_ref().is_none_or(|name| !rescued.contains(name)));
        wave
    });
    forecast.waves = waves.into_iter().chain(others.filter(|wave| !wave.is_empty())).collect();
    forecast.remaining =
        afterwards.remaining.into_iter().chain(left.iter().filter_map(|step| step.instance.clone())).collect();
    forecast.end = if left.is_empty() { afterwards.end } else { End::Blocked(diagnosis::budget_used(view)) };
    let message = format!("this command frees {}, which the controller would leave stranded", name_some(&rescued));
    // The freed pods count as missing there, and their claims perhaps as new.
    forecast.volumes.retain(|volume| !volume.deferred && afterwards.volumes.iter().all(|it| it.name != volume.name));
    forecast.volumes.extend(afterwards.volumes.into_iter().filter(|volume| volume.fate != Fate::Created));
    forecast.warnings = afterwards.warnings;
    forecast.warnings.push(Notice::new(Reason::Stranded, message));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Action;

    #[test]
    fn format_1_is_read_and_written() {
        let stored = r#"{"generation":8,"part":"decode","toRevision":3,"version":1}"#;
        let receipt =
            Receipt { to_revision: Some(3), part: Some("decode".to_owned()), generation: 8, ..Receipt::default() };
        assert_eq!(Receipt::key(), "kubectl-instance/undone");
        assert_eq!(Receipt::decode(stored, "pd").unwrap().0, receipt);
        assert_eq!(receipt.encode(), stored);
    }

    #[test]
    fn each_wave_of_rescues_but_the_last_must_settle() {
        let step = |name: &str| Step::new("db", Some(name), Action::Recreate, Default::default());
        let (mut forecast, view) = (SetForecast::default(), SetView { budget: 1, ..SetView::default() });
        let afterwards = SetForecast { waves: vec![vec![step("db-0")]], ..SetForecast::default() };
        add_rescues(&mut forecast, &view, vec![step("db-3"), step("db-2"), step("db-1")], afterwards);
        let settling: Vec<_> = forecast.waves.iter().map(|wave| wave[0].must_settle).collect();
        assert_eq!(settling, [true, true, false, false]);
    }

    #[test]
    fn a_later_format_is_refused_and_not_misread() {
        let problem = Receipt::decode(r#"{"generation":8,"version":2}"#, "pd").unwrap_err();
        assert!(problem.message.contains("pd: the record kubectl-instance/undone has format 2"), "{problem}");
    }
}
