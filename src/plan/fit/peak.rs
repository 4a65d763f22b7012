//! The most that a plan requests beyond what its pods and claims request today.

use std::collections::{BTreeMap, HashMap};

use super::lanes::{Lane, Storage};
use super::{Case, Findings};
use crate::model::{CLAIM, Fate, Plan, Quantity, ResourceList};
use crate::sim::Context;

/// By wave.
type Growth = BTreeMap<usize, ResourceList>;

/// A wave's old pods count as gone before its new ones come, since a new pod can wait for them.
pub fn measure(case: &Case, found: &mut [Findings]) {
    let mut of_plans = HashMap::<_, Growth>::new();
    for lane in &case.lanes.all {
        let own = growth(lane, case);
        found[lane.plan].peaks.insert(lane.set, peak(&own));
        let all = of_plans.entry(lane.plan).or_default();
        own.into_iter().for_each(|(wave, more)| *all.entry(wave).or_default() += &more);
    }
    for (plan, mut all) in of_plans {
        let expanded = expansions(case.plans[plan], case.cx);
        expanded.iter().for_each(|it| all.entry(0).or_default().add("storage", it.more.size));
        found[plan].peak_extra = peak(&all);
        if let Some(mut only) = found[plan].peaks.first_entry().filter(|_| case.plans[plan].sets.len() == 1) {
            only.insert(peak(&all));
        }
    }
}

fn growth(lane: &Lane, case: &Case) -> Growth {
    let (pods, mut growth) = (&case.lanes.pods, Growth::new());
    for each in lane.moves.iter().filter(|each| !each.leaving.is_empty() || !each.coming.is_empty()) {
        let more = growth.entry(each.wave).or_default();
        let resized = each.coming.iter().filter_map(|&pod| pods[pod].resizes);
        each.leaving.iter().copied().chain(resized).for_each(|pod| *more -= &pods[pod].need());
        for pod in each.coming.iter().map(|&pod| &pods[pod]) {
            *more += &pod.need();
            pod.new_claims().for_each(|claim| more.add("storage", claim.size));
        }
    }
    growth
}

fn peak(growth: &Growth) -> ResourceList {
    let (mut now, mut most) = (ResourceList::new(), ResourceList::new());
    for more in growth.values() {
        now += more;
        most.raise_to(&now);
    }
    most.positive().collect()
}

pub struct Expansion<'a> {
    pub claim: &'a str,
    pub size: Quantity,
    pub more: Storage,
}

/// Those of the claims that were read.
pub fn expansions<'a>(plan: &'a Plan, cx: Context) -> Vec<Expansion<'a>> {
    let expanded = plan.volumes.iter().filter(|volume| volume.fate == Fate::Expanded);
    let read = expanded.filter_map(|it| Some((it, cx.snapshot.get(&CLAIM, &plan.target.namespace, &it.name)?)));
    read.map(|(volume, claim)| {
        let Storage { class, size } = Storage::of(&claim.to_value()["spec"]);
        Expansion {
            claim: &volume.name,
            size: volume.size,
            more: Storage { class, size: volume.size.max(size) - size },
        }
    })
    .collect()
}
