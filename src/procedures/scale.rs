//! Changes counts, and lets the volumes of the removed instances stay if asked to.

use super::{Procedure, Settled};
use crate::model::{Edit, Fate, Intent, Next, Query, Request, Result};
use crate::plan::route::route;
use crate::plan::{Planned, Scope};
use crate::sim::Context;

pub struct Scale {
    pub intents: Vec<Intent>,
    pub keeps_volumes: bool,
}

impl Procedure for Scale {
    fn queries(&self, cx: Context) -> Vec<Query> {
        self.intents.queries(cx)
    }

    /// A retention policy is written only where it makes a difference, and ahead of the count where it must arrive first.
    fn plan(&self, cx: Context, begun: &[usize]) -> Result<Vec<Planned>> {
        let plain = self.intents.plan(cx, begun)?;
        if !self.keeps_volumes {
            return Ok(plain);
        }
        let keeping = |(intent, planned): (&Intent, &Planned)| match deletes_volumes(planned) {
            true => {
                Intent { requests: [retention(intent).requests, intent.requests.clone()].concat(), ..intent.clone() }
            }
            false => intent.clone(),
        };
        let intents: Vec<_> = self.intents.iter().zip(&plain).map(keeping).collect();
        let mut planned = intents.plan(cx, begun)?;
        for (each, intent) in planned.iter_mut().zip(&self.intents).filter(|(each, _)| deletes_volumes(each)) {
            let first = route(&retention(intent), &Default::default(), cx)?.writes;
            let prepared = cx.registry.after(cx.snapshot, &first)?;
            let Some(mut then) = vec![intent.clone()].plan(Context { snapshot: &prepared, ..cx }, begun)?.pop() else {
                continue;
            };
            then.stepwise = then.plan.writes.len();
            then.plan.writes.splice(0..0, first);
            then.plan.sets.iter_mut().zip(&each.plan.sets).for_each(|(set, both)| set.changes = both.changes.clone());
            *each = then;
        }
        Ok(planned)
    }

    fn next(&self, cx: Context, _: &Settled, _: bool) -> Result<Next> {
        let first_write = |intent: &Intent| Ok(route(intent, &Default::default(), cx)?.writes.into_iter().next());
        for intent in &self.intents {
            let Some(count) = first_write(&Intent { current_replicas: None, ..intent.clone() })? else { continue };
            let views = Scope::new(intent.target.clone(), intent.part.clone()).views(cx)?;
            return Ok(match views.into_iter().find_map(|view| view.lag) {
                Some(lag) => Next::Wait(lag),
                None => first_write(&retention(intent))?.unwrap_or(count).into(),
            });
        }
        Ok(Next::Done)
    }
}

/// Asks the same parts for the policy alone.
fn retention(intent: &Intent) -> Intent {
    let keep = |request: &Request| match request {
        Request::EditOf(part, _) => Request::EditOf(part.clone(), Edit::KeepVolumes),
        _ => Request::Edit(Edit::KeepVolumes),
    };
    Intent { requests: intent.requests.iter().map(keep).collect(), ..intent.clone() }
}

/// A count that is refused may be so for the volumes that it would cost.
fn deletes_volumes(Planned { plan, .. }: &Planned) -> bool {
    plan.volumes.iter().any(|volume| volume.fate == Fate::Deleted)
        || plan.reason.as_ref().is_some_and(|reason| reason.code == crate::model::Reason::ReplicasLimit)
}
