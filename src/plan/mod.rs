//! Plans, verdicts and next steps: pure functions of a snapshot.

mod assemble;
pub(crate) mod diagnosis;
mod evidence;
mod expect;
pub(crate) mod fit;
pub(crate) mod gates;
mod holds;
mod impact;
pub(crate) mod min_ready;
mod operations;
pub(crate) mod other_writers;
mod patience;
mod progress;
mod queries;
mod release;
mod removal;
mod revert;
pub(crate) mod route;
mod scope;
mod soak;
mod status;
mod time;
mod timeline;
mod uses;
pub(crate) mod volumes;
mod warnings;

pub use assemble::assemble;
pub use expect::{Approved, Awaited};
pub use patience::Patience;
pub use progress::Tracker;
pub use queries::{queries, reads_for};
pub use release::{Release, bearing_kind};
pub use revert::Landed;
pub use scope::{Family, Scope};
pub use soak::Soak;
pub use status::{overdue, status};
pub use time::Paces;
pub use timeline::Timeline;

use std::collections::HashSet;
use std::rc::Rc;

use crate::model::{ChangeSet, Intent, Object, Plan, Reason, Result};
use crate::sim::{self, Change, Context, End, SetForecast};

/// A plan, and what to follow once it is written.
#[derive(Debug, Clone)]
pub struct Planned {
    pub plan: Plan,
    /// The sets that the change concerns. Trouble in the others neither stops it nor is waited for.
    pub scope: Scope,
    /// How many of the last writes are made one by one, each when the cluster is ready for it.
    pub stepwise: usize,
}

/// What the intents would write, and what the controllers would do once all of that is written.
pub fn plan(intents: &[Intent], cx: Context) -> Result<Vec<Planned>> {
    let (mut changes, mut targets) = (Rc::<ChangeSet>::default(), Vec::new());
    for intent in intents {
        let routed = route::route(intent, &changes, cx)?;
        routed.writes.iter().for_each(|write| Rc::make_mut(&mut changes).insert(write.clone()));
        targets.push(routed);
    }
    for write in targets.iter_mut().flat_map(|routed| &mut routed.writes) {
        *write = changes.get(write.object()).unwrap_or(write).clone();
    }
    let after = cx.registry.after(cx.snapshot, changes.writes())?;
    let forecasts = sim::forecast_all(&targets.iter().map(|routed| routed.change(&after, cx)).collect::<Vec<_>>(), cx)?;
    targets.into_iter().zip(forecasts).map(|(routed, forecasts)| conclude(routed, forecasts, cx)).collect()
}

pub fn conclude(routed: route::Routed, mut forecasts: Vec<SetForecast>, cx: Context) -> Result<Planned> {
    judge_volumes(&routed, &mut forecasts, cx)?;
    if let Some(why) = &routed.unknown {
        forecasts.iter_mut().for_each(|set| set.end = End::Unknown(why.clone()));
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
        scope = Scope { target: routed.root.reference(), part: None, sets, ..scope };
    }
    if let Some(first) = shown.first_mut() {
        first.assumptions.extend(warnings::unread(cx.snapshot));
    }
    let mut plan = assemble(routed.scope.target.clone(), shown, routed.writes, cx);
    let (assumed, warnings): (Vec<_>, _) = routed.warnings.into_iter().partition(|it| it.code == Reason::AppliedBy);
    plan.assumptions.extend(assumed);
    plan.warnings.splice(0..0, warnings);
    Ok(Planned { plan, scope, stepwise: 0 })
}

fn judge_volumes(routed: &route::Routed, forecasts: &mut [SetForecast], cx: Context) -> Result<()> {
    let add_partings = |sets: &mut [SetForecast]| {
        let goes_ahead = |set: &&mut SetForecast| !matches!(set.end, End::Rejected(_));
        for set in sets.iter_mut().filter(goes_ahead) {
            volumes::add_partings(set, routed.root.namespace(), true, cx.snapshot);
        }
    };
    add_partings(forecasts);
    let Some(live) = cx.snapshot.find(&routed.root.reference()).filter(|_| !routed.writes.is_empty()) else {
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
    let live = cx.snapshot.find(&routed.root.reference());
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
pub fn pending(object: &Object, cx: Context) -> Result<Vec<SetForecast>> {
    sim::forecast(Change::none(object, cx), cx)
}
