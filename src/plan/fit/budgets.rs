//! PodDisruptionBudgets, which bind evictions and no controller.

use std::collections::{BTreeMap, BTreeSet};

use super::lanes::{Move, Pod, PodId};
use super::sources::BUDGET;
use super::{Case, Findings};
use crate::model::value::count;
use crate::model::{IntOrString, Notice, Object, POD, Query, Reason, Rounding, Selector};
use crate::pod::AsPod;

pub fn check(case: &Case, found: &mut [Findings]) {
    let disrupting = case.lanes.all.iter().filter(|lane| lane.moves.iter().any(|each| each.takes_down));
    for namespace in disrupting.map(|lane| case.namespace(lane)).collect::<BTreeSet<_>>() {
        for (budget, stored) in case.sources.list(BUDGET, namespace) {
            if let Some((plan, warning)) = breach(&budget, stored.as_ref(), case) {
                found[plan].warnings.push(warning);
            }
        }
    }
}

/// The lowest point below a budget, with the plan that takes a pod down then.
fn breach(budget: &Object, stored: Option<&Object>, case: &Case) -> Option<(usize, Notice)> {
    let (spec, pods) = (&budget.value()["spec"], &case.lanes.pods);
    let selector = Selector::from_value(&spec["selector"])?;
    let selects =
        |pod: &Pod| selector.matches(pod.stored.as_ref().map_or_else(|| &pod.shape().labels, |it| &it.meta().labels));
    let among = |ids: &[PodId]| ids.iter().filter(|&&id| selects(&pods[id]) && !pods[id].is_gone()).count();
    let lanes = || case.lanes.all.iter().filter(|lane| case.namespace(lane) == budget.namespace());
    let mut waves = BTreeMap::<_, Vec<(usize, &Move)>>::new();
    for (plan, each) in lanes().flat_map(|lane| lane.moves.iter().map(|each| (lane.plan, each))) {
        waves.entry(each.wave).or_default().push((plan, each));
    }
    let moves = || waves.values().flatten().map(|(_, each)| *each);
    let down = |each: &Move| if each.takes_down { among(&each.leaving) + among(&each.staying) } else { 0 };
    let come = |each: &Move| {
        among(&each.coming) - each.coming.iter().filter(|&&it| pods[it].resizes.is_some() && selects(&pods[it])).count()
    };
    moves().find(|each| down(each) > 0)?;

    let assumed: usize = lanes().map(|lane| among(&lane.assumed)).sum();
    let (existing, mut ready) = today(&selector, budget, stored, case).unwrap_or((assumed, assumed));
    let expected =
        (existing + moves().map(come).sum::<usize>()).saturating_sub(moves().map(|it| among(&it.leaving)).sum());
    let amount = |field: &str| IntOrString::from_value(&spec[field]).map(|it| it.of(expected, Rounding::Up));
    let wanted = amount("minAvailable").or(amount("maxUnavailable").map(|most| expected.saturating_sub(most)))?;
    let mut worst = None::<(usize, usize, usize)>;
    for (wave, moves) in &waves {
        ready = ready.saturating_sub(moves.iter().map(|(_, each)| down(each)).sum());
        let culprit = moves.iter().find(|(_, each)| down(each) > 0).filter(|_| ready < worst.map_or(wanted, |it| it.0));
        worst = culprit.map(|(plan, _)| (ready, wave + 1, *plan)).or(worst);
        ready += moves.iter().filter(|(_, it)| it.comes_up).map(|(_, it)| come(it) + among(&it.staying)).sum::<usize>();
    }
    let (ready, wave, plan) = worst?;
    let message = format!(
        "wave {wave} leaves {ready} of the {wanted} ready pods that {budget} asks for; it binds only evictions"
    );
    Some((plan, Notice::new(Reason::DisruptionBudget, message)))
}

/// How many pods it selects, and how many of those a plan takes to be ready. Nothing if the snapshot has none.
fn today(selector: &Selector, budget: &Object, stored: Option<&Object>, case: &Case) -> Option<(usize, usize)> {
    let mut pods = case.sources.stored(Query::labelled(POD, budget.namespace(), selector.clone())).unwrap_or_default();
    pods.retain(|pod| !super::lanes::is_gone(pod));
    let ready = pods.iter().filter(|pod| pod.pod().is_ok_and(|pod| !pod.health.is_broken())).count();
    // A file may hold only some of them.
    let is_alike =
        |it: &&Object| !case.sources.is_live() && it.value()["spec"]["selector"] == budget.value()["spec"]["selector"];
    let status = stored
        .filter(is_alike)
        .map(|it| ["expectedPods", "currentHealthy"].map(|key| count(&it.value()["status"][key])));
    match status {
        Some([Some(expected), Some(healthy)]) if expected > pods.len() => Some((expected, healthy.max(ready))),
        _ => (!pods.is_empty()).then_some((pods.len(), ready)),
    }
}
