//! Plans, verdicts and next steps: pure functions of a snapshot.

mod assemble;
mod diagnosis;
mod evidence;
pub mod gates;
pub mod guard;
mod holds;
mod impact;
mod patience;
mod progress;
mod reads;
pub mod restart;
mod revert;
mod route;
mod scope;
mod status;
pub mod target;
pub mod undo;
mod volumes;
mod warnings;

pub use assemble::assemble;
pub use patience::Patience;
pub use progress::Tracker;
pub use reads::{reads, reads_for};
pub use revert::Landed;
pub use scope::{Family, Scope};
pub use status::{overdue, status};

use std::collections::HashSet;

use crate::controllers::{Change, Context, End, SetForecast, require_controller};
use crate::model::{Intent, Object, Plan, Result, Snapshot, Write};

/// A plan, and what to follow once it is written.
#[derive(Debug, Clone)]
pub struct Planned {
    pub plan: Plan,
    /// The sets that the change concerns. Trouble in the others neither stops it nor is waited for.
    pub scope: Scope,
    /// How many of the last writes are made one by one, each when the cluster is ready for it.
    pub stepwise: usize,
}

/// What the intent would write, and what the controllers would then do.
pub fn plan(intent: &Intent, cx: Context) -> Result<Planned> {
    let routed = route::route(intent, cx)?;
    let forecasts = routed.with_change(cx, |change| require_controller(change.desired)?.forecast(change, cx))?;
    conclude(routed, forecasts, cx)
}

fn conclude(routed: route::Routed, mut forecasts: Vec<SetForecast>, cx: Context) -> Result<Planned> {
    judge_volumes(&routed, &mut forecasts, cx)?;
    if let Some(doomed) = [&routed.scope.target, &routed.head.reference()]
        .into_iter()
        .filter_map(|name| cx.snapshot.find(name))
        .find(|object| object.is_terminating())
    {
        for set in &mut forecasts {
            (set.waves, set.volumes, set.end) = (Vec::new(), Vec::new(), End::being_deleted(doomed));
        }
    }
    let touched = touched_sets(&routed, &forecasts, cx)?;
    let mut scope = routed.scope.clone();
    let mut shown = scope.pick(forecasts, |forecast| (&forecast.name, forecast.role.as_deref()), &touched)?;
    if touched.is_empty() {
        scope.sets =
            scope.sets.or_else(|| scope.part.as_ref().map(|_| shown.iter().map(|set| set.name.clone()).collect()));
    } else {
        // A shared template or a sharding may reach further than the target.
        let is_unnamed =
            |set: &SetForecast| set.instances == 0 && set.waves.iter().flatten().any(|step| step.instance.is_none());
        // A set whose name the controller will generate cannot be followed by name.
        let sets = (!shown.iter().any(is_unnamed)).then_some(touched);
        scope = Scope { target: routed.head.reference(), part: None, sets };
    }
    if let Some(first) = shown.first_mut() {
        first.assumptions.extend(warnings::unread(cx.snapshot));
    }
    let mut plan = assemble(routed.scope.target.clone(), shown, routed.writes);
    plan.warnings.splice(0..0, routed.warnings);
    Ok(Planned { plan, scope, stepwise: 0 })
}

fn judge_volumes(routed: &route::Routed, forecasts: &mut [SetForecast], cx: Context) -> Result<()> {
    let add_partings = |sets: &mut [SetForecast]| {
        let goes_ahead = |set: &&mut SetForecast| !matches!(set.end, End::Rejected(_));
        for set in sets.iter_mut().filter(goes_ahead) {
            volumes::add_partings(set, routed.head.namespace(), true, cx.snapshot);
        }
    };
    add_partings(forecasts);
    let Some(live) = cx.snapshot.find(&routed.head.reference()).filter(|_| !routed.writes.is_empty()) else {
        return Ok(());
    };
    volumes::judge_templates(live, routed.desired(), forecasts, cx.snapshot);
    // A write commits to nothing by leaving a loss as far off as it was.
    if forecasts.iter().flat_map(|set| &set.volumes).any(|volume| volume.deferred) {
        let mut anyway = pending(live, cx)?;
        add_partings(&mut anyway);
        let known: HashSet<_> = anyway.iter().flat_map(|set| &set.volumes).filter(|it| it.deferred).collect();
        forecasts.iter_mut().for_each(|set| set.volumes.retain(|volume| !known.contains(volume)));
    }
    Ok(())
}

/// The sets for which the writes make a difference.
fn touched_sets(routed: &route::Routed, forecasts: &[SetForecast], cx: Context) -> Result<Vec<String>> {
    if routed.writes.is_empty() || forecasts.len() < 2 {
        return Ok(Vec::new());
    }
    let has_work = |set: &SetForecast| set.waves.iter().any(|wave| !wave.is_empty()) || !set.remaining.is_empty();
    let live = cx.snapshot.find(&routed.head.reference());
    let anyway = match live.filter(|_| forecasts.iter().any(|set| set.changes.is_empty() && has_work(set))) {
        Some(live) => pending(live, cx)?,
        None => Vec::new(),
    };
    let same_anyway = |set: &SetForecast| {
        anyway.iter().any(|other| (&other.name, &other.waves, &other.end) == (&set.name, &set.waves, &set.end))
    };
    let touched = forecasts.iter().filter(|set| !set.changes.is_empty() || (has_work(set) && !same_anyway(set)));
    Ok(touched.map(|set| set.name.clone()).collect())
}

/// What the controllers still have to do for `object`.
fn pending(object: &Object, cx: Context) -> Result<Vec<SetForecast>> {
    require_controller(object)?.forecast(no_change(object, cx), cx)
}

fn no_change<'a>(object: &'a Object, cx: Context<'a>) -> Change<'a> {
    Change { live: Some(object), desired: object, after: cx.snapshot }
}

/// The snapshot as the writes leave it, before any controller has acted.
pub fn after_writes(snapshot: &Snapshot, writes: &[Write]) -> Result<Snapshot> {
    let mut after = snapshot.clone();
    for write in writes {
        match write {
            Write::Create(desired) | Write::Patch { desired, .. } => after.insert(with_defaults(desired)?),
            Write::Delete { live, .. } => drop(after.remove(&live.reference())),
        }
    }
    Ok(after)
}

/// The object as the API server would store it.
pub fn with_defaults(object: &Object) -> Result<Object> {
    let Some(controller) = crate::controllers::controller_of(object) else { return Ok(object.clone()) };
    let mut value = object.to_value();
    controller.fill_defaults(&mut value);
    Object::from_value(&value)
}
