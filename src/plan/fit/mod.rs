//! Whether the new pods of some plans can start: checks that are folds over their steps.
//!
//! The checks name what they lack as they go, so they are run again with each answer until they want nothing more.

mod admission;
mod budgets;
mod lanes;
mod limits;
mod needs;
mod nodes;
mod peak;
mod placement;
mod quota;
mod replay;
mod room;
mod shape;
mod sources;
mod stall;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::lanes::{Lane, Lanes, PodId};
use self::sources::{ACCOUNT, BUDGET, LIMIT_RANGE, NODE, QUOTA, Sources, VOLUME};
pub use self::sources::{Answers, Beside, Trial, Wanted};
use self::stall::Stall;
use super::Planned;
use crate::model::{Notice, Object, Outcome, POD, Plan, Query, Reason, ResourceList, SetPlan, Snapshot, Write};
use crate::sim::Context;

/// What the checks add to one plan.
#[derive(Default)]
pub struct Findings {
    peak_extra: ResourceList,
    /// By the position of the set.
    peaks: BTreeMap<usize, ResourceList>,
    stalls: Vec<Stall>,
    warnings: Vec<Notice>,
    unchecked: BTreeSet<String>,
}

/// All that the checks look at.
struct Case<'a> {
    plans: Vec<&'a Plan>,
    lanes: Lanes,
    sources: &'a Sources<'a>,
    cx: Context<'a>,
}

/// Whether the checks read objects of this kind, so that one in `-f` takes effect.
pub fn judges(object: &Object) -> bool {
    [QUOTA, LIMIT_RANGE, BUDGET, ACCOUNT].iter().any(|kind| object.is(kind))
}

/// `stored` holds the answers of a server, or else is the snapshot file. The findings hold once nothing is wanted.
pub fn check(
    planned: &[Planned],
    beside: &Beside,
    (stored, answers): (&Snapshot, Option<&Answers>),
    cx: Context,
) -> (Vec<Findings>, Wanted) {
    let plans: Vec<_> = planned.iter().map(|each| &each.plan).collect();
    let sources = Sources::new(stored, answers, beside, &Vec::from_iter(plans.iter().flat_map(|plan| &plan.writes)));
    let mut case = Case { lanes: Lanes::new(&plans, &sources, cx), plans, sources: &sources, cx };
    let mut found: Vec<_> = planned.iter().map(|_| Findings::default()).collect();
    peak::measure(&case, &mut found);
    // The steps of an adoption are those of a later rollout.
    case.lanes.all.retain(|lane| case.plans[lane.plan].members.is_empty());
    budgets::check(&case, &mut found);
    case.lanes.all.retain(|lane| !lanes::has_unknown_templates(case.plans[lane.plan]));
    admission::check(&case, &mut found);
    room::check(&case, &mut found);
    for (plan, findings) in case.plans.iter().zip(&mut found) {
        if !plan.waves.is_empty() || !plan.volumes.is_empty() {
            findings.unchecked.extend(unreadable(&sources));
        }
        if !sources.is_live() && !findings.peak_extra.is_empty() {
            findings.unchecked.extend(unsaved(&plan.target.namespace, &sources));
        }
    }
    (found, sources.wanted.take())
}

impl Findings {
    pub fn add_to(self, plan: &mut Plan) {
        plan.impact.peak_extra = self.peak_extra;
        self.peaks.into_iter().for_each(|(set, peak)| plan.sets[set].impact.peak_extra = peak);
        for warning in self.warnings {
            if !plan.warnings.contains(&warning) {
                plan.warnings.push(warning);
            }
        }
        plan.assumptions.extend(self.unchecked.into_iter().map(|what| Notice::new(Reason::NotChecked, what)));
        stall::stop(plan, self.stalls);
    }
}

fn unreadable(sources: &Sources) -> Option<String> {
    let (mut checks, mut kinds) = (BTreeSet::new(), BTreeSet::new());
    for (kind, is_everywhere) in sources.unreadable() {
        checks.insert(match kind {
            QUOTA | LIMIT_RANGE => "quota",
            BUDGET => "disruption budgets",
            NODE => "room on nodes",
            VOLUME => "volume topology",
            POD if is_everywhere => "room on nodes",
            POD => "quota",
            _ => "what new pods use",
        });
        kinds.insert(if is_everywhere { "all pods" } else { kind.plural });
    }
    let [checks, kinds] = [checks, kinds].map(|words| Vec::from_iter(words).join(", "));
    (!checks.is_empty()).then(|| format!("{checks} (cannot read {kinds})"))
}

fn unsaved(namespace: &str, sources: &Sources) -> Option<String> {
    let lacks =
        |kind| sources.stored(Query::all(kind, namespace)).is_none() && sources.list(kind, namespace).is_empty();
    let missing = match (lacks(QUOTA), lacks(NODE)) {
        (true, true) => "quota, room on nodes (the snapshot has no ResourceQuota or Node)",
        (true, false) => "quota (the snapshot has no ResourceQuota)",
        (false, true) => "room on nodes (the snapshot has no Node)",
        (false, false) => return None,
    };
    Some(missing.to_owned())
}

impl Case<'_> {
    fn set(&self, lane: &Lane) -> &SetPlan {
        &self.plans[lane.plan].sets[lane.set]
    }

    fn namespace(&self, lane: &Lane) -> &str {
        &self.plans[lane.plan].target.namespace
    }

    /// A new pod, for a sentence.
    fn who(&self, lane: &Lane, pod: PodId) -> String {
        self.lanes.pods[pod].name.clone().unwrap_or_else(|| format!("a new pod of {}", self.set(lane).name))
    }

    /// The workload as people write it. What else its pods have is from a controller, which also provides for it.
    fn authored(&self, lane: &Lane) -> Value {
        let (plan, snapshot) = (self.plans[lane.plan], self.cx.snapshot);
        let live = snapshot.find(&plan.target);
        let root = live.and_then(|live| snapshot.owner_chain(live).owners.pop().or(Some(live.clone())));
        let name = root.as_ref().map_or(plan.target.clone(), Object::reference);
        let written = plan.writes.iter().find_map(|write| match write {
            Write::Create(desired) | Write::Patch { desired, .. } if desired.reference().same_name(&name) => {
                Some(desired)
            }
            _ => None,
        });
        written.or(root.as_ref()).map(Object::to_value).unwrap_or_default()
    }

    /// Whether a finding may be the end of a set: nothing else stops it, and the change is more than a pause.
    fn may_stop(&self, lane: &Lane) -> bool {
        let set = self.set(lane);
        let reaches_pods = |path: String| ["emplate", "replicas"].iter().any(|field| path.contains(field));
        match set.outcome {
            Outcome::Held => set.changes.iter().any(|it| it.effect.is_some() || reaches_pods(it.path.to_string())),
            outcome => matches!(outcome, Outcome::Complete | Outcome::Ignored),
        }
    }
}
