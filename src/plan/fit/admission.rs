//! Whether the API server takes each new pod and claim, and whether the pod then has what it needs to start.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::Value;

use super::lanes::{Lane, PodId, Storage};
use super::limits::LimitRanges;
use super::peak::expansions;
use super::quota::{Excess, Quota};
use super::replay::{Door, Fared, Refused, replay};
use super::shape::Shape;
use super::stall::{self, Stall};
use super::{Case, Findings, needs, trial};
use crate::model::value::text;
use crate::model::{CLAIM, Fate, Notice, Object, Outcome, Reason, ResourceList, hint};
use crate::pod::validation;

/// Why no pod of one shape can start.
#[derive(Debug, Clone)]
pub struct Fault {
    /// Its message completes "POD ...".
    pub notice: Notice,
    /// Completes "unless ...", where that may help.
    pub doubt: Option<String>,
}

impl Fault {
    pub fn new(code: Reason, message: String) -> Self {
        Self { notice: Notice::new(code, message), doubt: None }
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { notice: self.notice.with_hint(hint), ..self }
    }

    #[must_use]
    pub fn unless(self, doubt: Option<String>) -> Self {
        Self { doubt: self.doubt.or(doubt), ..self }
    }

    fn about(&self, subject: &str) -> Notice {
        let doubt = self.doubt.as_ref().map(|doubt| format!(", unless {doubt}")).unwrap_or_default();
        Notice { message: format!("{subject} {}{doubt}", self.notice.message), ..self.notice.clone() }
    }
}

#[derive(Clone)]
enum Refusal {
    Fault(Fault),
    /// With the position of the quota.
    Quota(usize, Excess),
}

#[derive(Clone)]
struct Admission<'a> {
    case: &'a Case<'a>,
    quotas: Vec<Quota>,
    ranges: &'a HashMap<&'a str, LimitRanges>,
    faults: HashMap<*const Shape, Fault>,
}

pub fn check(case: &Case, found: &mut [Findings]) {
    let grows = |lane: &&Lane| lane.coming().next().is_some() || !expansions(case.plans[lane.plan], case.cx).is_empty();
    let namespaces: BTreeSet<_> = case.lanes.all.iter().filter(grows).map(|lane| case.namespace(lane)).collect();
    let ranges = namespaces.iter().map(|&it| (it, LimitRanges::read(it, case.sources))).collect();
    let quotas = |recount| namespaces.iter().flat_map(|it| Quota::all(it, recount, case)).collect();
    let mut start = Admission { case, quotas: quotas(false), ranges: &ranges, faults: HashMap::new() };
    case.lanes.all.iter().for_each(|lane| start.find_faults(lane, &mut found[lane.plan]));
    let is_short = |fared: &Fared<Refusal>| matches!(fared.wait, Some(Refused { why: Refusal::Quota(..), .. }));
    if replay(&case.lanes.all, &case.lanes.pods, &mut start.clone()).lanes.iter().any(is_short) {
        start.quotas = quotas(true);
    }
    start.settle_claims(found);
    let mut door = start.clone();
    let fared = replay(&case.lanes.all, &case.lanes.pods, &mut door).lanes;
    let doubts: Vec<_> = fared.iter().enumerate().map(|(at, fared)| door.doubt(at, fared)).collect();
    let end = doubts.iter().any(Option::is_some).then(|| start.at_the_end());
    for (at, (lane, fared)) in case.lanes.all.iter().zip(&fared).enumerate() {
        let found = &mut found[lane.plan];
        let Some(refused) = fared.stall.as_ref().or(fared.wait.as_ref()) else {
            found.unchecked.extend(door.gaps(lane));
            continue;
        };
        let mut fault = door.explain(&refused.why);
        if let Refusal::Quota(quota, Excess { resource, .. }) = &refused.why {
            let is_over = |it: &Quota| it.used.get(resource) - it.passing.get(resource) > it.hard.get(resource);
            let never_fits = end.as_ref().is_some_and(|end| is_over(&end.quotas[*quota]));
            let others = doubts.iter().any(Option::is_some).then(|| "other workloads free some first".to_owned());
            fault = fault.unless(doubts[at].clone().or(others).filter(|_| !never_fits && fared.stall.is_some()));
            fault = fault.unless(is_autoscaled(lane, refused.pod, case));
            let way_out = fared.stall.as_ref().and_then(|_| stall::way_out(at, fared, start.clone(), case));
            fault.notice.hint = way_out.map(|setting| format!("the quota has room {setting}")).or(fault.notice.hint);
        }
        let subject = format!("in wave {}, {}", lane.moves[refused.at].wave + 1, case.who(lane, refused.pod));
        let mut notice = fault.about(&subject);
        if fared.stall.is_none() {
            notice.message += "; the rollout goes on more slowly, as old pods make room";
            found.warnings.push(Notice::new(Reason::WaitsForRoom, notice.message));
            continue;
        }
        notice.message += &format!("; {}", stall::damage(lane, fared, case));
        if fault.doubt.is_some() || !case.may_stop(lane) {
            found.warnings.push(notice);
            continue;
        }
        let outcome = if notice.code == Reason::InvalidSpec { Outcome::Rejected } else { Outcome::Blocked };
        let is_created = notice.code == Reason::MissingObject && notice.message.contains(needs::CANNOT_START);
        let unreached = stall::unreached(lane, fared, refused, is_created);
        found.stalls.push(Stall { set: lane.set, outcome, reason: notice, unreached });
    }
}

/// The Vertical Pod Autoscaler rewrites the resources of new pods.
fn is_autoscaled(lane: &Lane, pod: PodId, case: &Case) -> Option<String> {
    let sibling = case.lanes.pods[pod].shape().sibling.as_ref()?;
    sibling
        .annotation("vpaUpdates")
        .map(|_| format!("the vertical autoscaler of {} asks for less", case.set(lane).name))
}

/// Whether a value has an item with this name in a list under `key`.
pub fn mentions(value: &Value, key: &str, name: &str) -> bool {
    let is_named = |list: &Value| crate::model::value::named(list, name).is_some();
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(at, it)| (at.ends_with(key) && is_named(it)) || mentions(it, key, name))
        }
        Value::Array(items) => items.iter().any(|item| mentions(item, key, name)),
        _ => false,
    }
}

impl Admission<'_> {
    fn find_faults(&mut self, lane: &Lane, found: &mut Findings) {
        let (case, shapes) = (self.case, self.case.lanes.shapes(lane));
        if shapes.is_empty() && lane.in_place.is_empty() {
            return;
        }
        let (authored, set) = (case.authored(lane), case.set(lane));
        let mut tried = false;
        for (pod, shape) in shapes {
            let is_authored = shape.containers().all(|it| mentions(&authored, "ontainers", text(&it["name"])));
            let derived = (shape.sibling.is_none() && !is_authored).then(|| "its controller completes it".to_owned());
            let own = self
                .own_fault(shape, &authored)
                .map(|it| it.unless(derived.clone()).unless(is_autoscaled(lane, pod, case)));
            // Pods that are made again as they were are alike enough for one trial.
            let is_due = own.is_none() && !(shape.template.is_none() && std::mem::replace(&mut tried, true));
            let of_server = is_due.then(|| trial::refusal(shape, lane, &authored, case, found)).flatten();
            let missing = needs::missing(shape, &authored, case);
            for fault in own.into_iter().chain(of_server.map(|it| it.unless(derived.clone()))).chain(missing) {
                match fault.doubt {
                    Some(_) => found.warnings.push(fault.about(&format!("a new pod of {}", set.name))),
                    None => drop(self.faults.entry(Rc::as_ptr(shape)).or_insert(fault)),
                }
            }
        }
        for shape in lane.in_place.iter().filter(|_| !set.changes.is_empty()) {
            let fault = trial::refusal(shape, lane, &authored, case, found);
            found.warnings.extend(fault.map(|it| it.about(&format!("a pod of {} with the new template", set.name))));
        }
    }

    fn own_fault(&self, shape: &Shape, authored: &Value) -> Option<Fault> {
        let is_provided =
            |volume: &str| shape.has_claim_template(volume) || !mentions(authored, "volumeMounts", volume);
        if let Some(why) = shape.template.as_ref().and_then(|it| validation::pod_error(&it.value, is_provided)) {
            return Some(Fault::new(Reason::InvalidSpec, format!("is refused by the API server: {why}")));
        }
        let ranges = self.ranges.get(shape.namespace.as_str())?;
        let by_range = ranges.refusal(shape).map(|(range, why)| refused_by(range, Reason::LimitRange, &why));
        let doubt = ranges.are_ambiguous().then(|| "another LimitRange gives its defaults".to_owned());
        let by_quota = || {
            let mut own = self.quotas.iter().filter(|it| it.object.namespace() == shape.namespace);
            own.find_map(|it| Some(refused_by(&it.object, Reason::QuotaExceeded, &it.unstated(shape)?)))
        };
        let was_filled =
            shape.sibling.as_ref().is_some_and(|pod| pod.annotation("kubernetes.io/limit-ranger").is_some());
        let is_unsaved = was_filled && !self.case.sources.is_live() && ranges.is_empty();
        let unread = (is_unsaved || self.case.sources.is_unreadable(&super::LIMIT_RANGE))
            .then(|| "a LimitRange fills it in".to_owned());
        by_range.map(|fault| fault.unless(doubt)).or_else(|| Some(by_quota()?.unless(unread)))
    }

    /// Claims are deleted and expanded whatever their pods do.
    fn settle_claims(&mut self, found: &mut [Findings]) {
        let case = self.case;
        for (at, lane) in case.lanes.all.iter().enumerate() {
            let (plan, namespace) = (case.plans[lane.plan], case.namespace(lane));
            let is_first = at == 0 || case.lanes.all[at - 1].plan != lane.plan;
            let deleted = plan.volumes.iter().filter(|it| is_first && it.fate == Fate::Deleted && !it.deferred);
            for claim in deleted.filter_map(|volume| case.cx.snapshot.get(&CLAIM, namespace, &volume.name)) {
                let storage = Storage::of(&claim.to_value()["spec"]);
                self.own(namespace).for_each(|quota| quota.used -= &quota.of_claim(&storage, true));
            }
            let is_own = |claim: &str| plan.sets.len() == 1 || claim.contains(&format!("-{}-", case.set(lane).name));
            for each in expansions(plan, case.cx).into_iter().filter(|it| is_own(it.claim)) {
                let by_range = self.ranges.get(namespace).and_then(|ranges| ranges.refusal_of_claim(each.size));
                let fault = needs::fixed_size(each.more.class.as_deref(), case)
                    .or(by_range.map(|(range, why)| refused_by(range, Reason::LimitRange, &why)))
                    .or_else(|| {
                        self.charge(namespace, at, |it| it.of_claim(&each.more, false))
                            .err()
                            .map(|it| self.explain(&it))
                    });
                let Some(fault) = fault else { continue };
                let reason = fault.about(&format!("the expansion of {} to {}", each.claim, each.size.of("storage")));
                if fault.doubt.is_some() || !(case.may_stop(lane) || case.set(lane).outcome == Outcome::Unchanged) {
                    found[lane.plan].warnings.push(reason);
                } else {
                    let stall =
                        Stall { set: lane.set, outcome: Outcome::Blocked, reason, unreached: Default::default() };
                    found[lane.plan].stalls.push(stall);
                }
                break;
            }
        }
    }

    fn own(&mut self, namespace: &str) -> impl Iterator<Item = &mut Quota> {
        self.quotas.iter_mut().filter(move |quota| quota.object.namespace() == namespace)
    }

    fn charge(&mut self, namespace: &str, lane: usize, of: impl Fn(&Quota) -> ResourceList) -> Result<(), Refusal> {
        let mut own = self.quotas.iter().enumerate().filter(|(_, quota)| quota.object.namespace() == namespace);
        if let Some(refusal) = own.find_map(|(at, quota)| Some(Refusal::Quota(at, quota.excess(&of(quota))?))) {
            return Err(refusal);
        }
        self.own(namespace).for_each(|quota| quota.book(&of(quota), lane));
        Ok(())
    }

    fn cost(&self, pod: PodId) -> impl Fn(&Quota) -> ResourceList + use<'_> {
        cost(pod, self.case)
    }

    fn explain(&self, refusal: &Refusal) -> Fault {
        match refusal {
            Refusal::Fault(fault) => fault.clone(),
            Refusal::Quota(at, excess) => {
                refused_by(&self.quotas[*at].object, Reason::QuotaExceeded, &self.quotas[*at].describe(excess))
            }
        }
    }

    /// At rest: what might yet free a lane that a quota has stalled. Completes "unless ...".
    fn doubt(&self, at: usize, fared: &Fared<Refusal>) -> Option<String> {
        let stall = fared.stall.as_ref().filter(|stall| matches!(stall.why, Refusal::Quota(..)))?;
        let (lane, mut best) = (&self.case.lanes.all[at], self.quotas.clone());
        let fits = |quotas: &[Quota], pod: PodId| {
            let mut own = quotas.iter().filter(|quota| quota.object.namespace() == self.case.namespace(lane));
            own.all(|quota| quota.excess(&self.cost(pod)(quota)).is_none())
        };
        let later = lane.moves[fared.outside.len()..].iter().filter(|each| each.leaving.is_empty());
        if later
            .flat_map(|each| &each.coming)
            .any(|&pod| self.case.lanes.pods[pod].resizes.is_none() && fits(&best, pod))
        {
            return Some("its controller makes other pods first".to_owned());
        }
        best.iter_mut().for_each(|quota| quota.used -= &quota.passing);
        if fits(&best, stall.pod) {
            return Some("pods that run to completion end first".to_owned());
        }
        for quota in &mut best {
            for (_, [net, least]) in quota.by_lane.iter().filter(|(other, _)| **other != at) {
                quota.used -= net;
                quota.used += least;
            }
        }
        fits(&best, stall.pod).then(|| "it comes before the other new pods".to_owned())
    }

    /// The quotas if nothing were refused.
    fn at_the_end(&self) -> Self {
        let mut end = self.clone();
        for (at, lane) in self.case.lanes.all.iter().enumerate() {
            for each in &lane.moves {
                each.leaving.iter().for_each(|&pod| end.release(pod, at));
                for &pod in &each.coming {
                    end.own(self.case.namespace(lane)).for_each(|quota| quota.book(&self.cost(pod)(quota), at));
                }
            }
        }
        end
    }

    /// What is left open about a lane that met no refusal.
    fn gaps(&self, lane: &Lane) -> Vec<String> {
        let applies =
            |it: &&Quota| it.object.namespace() == self.case.namespace(lane) && lane.coming().next().is_some();
        let of_quota = |quota: &Quota| {
            let partial = quota.is_partial.then(|| format!("what else uses {} (it has no status)", quota.object));
            let counts = quota.unjudged().map(|key| format!("{key} of {}, which is used up", quota.object));
            partial.into_iter().chain(counts).collect::<Vec<_>>()
        };
        self.quotas.iter().filter(applies).flat_map(of_quota).collect()
    }
}

/// What a quota is charged as a pod comes, or is resized.
fn cost<'a>(pod: PodId, case: &'a Case) -> impl Fn(&Quota) -> ResourceList + use<'a> {
    let pods = &case.lanes.pods;
    move |quota| {
        let mut all = quota.of_pod(&pods[pod]);
        pods[pod].resizes.into_iter().for_each(|old| all -= &quota.of_pod(&pods[old]));
        pods[pod].new_claims().for_each(|claim| all += &quota.of_claim(claim, true));
        all
    }
}

fn refused_by(object: &Object, code: Reason, why: &str) -> Fault {
    let look = hint::kubectl("describe", object.namespace()).arg(object);
    Fault::new(code, format!("is refused by {object}: {why}")).with_hint(look)
}

impl Door for Admission<'_> {
    type Refusal = Refusal;

    fn admit(&mut self, pod: PodId, lane: usize) -> Result<(), Refusal> {
        let (case, new) = (self.case, &self.case.lanes.pods[pod]);
        let namespace = new.shape().namespace.as_str();
        let by_range = new.new_claims().find_map(|claim| self.ranges.get(namespace)?.refusal_of_claim(claim.size));
        let by_range = by_range.map(|(range, why)| refused_by(range, Reason::LimitRange, &why));
        match self.faults.get(&Rc::as_ptr(new.shape())).cloned().or(by_range) {
            Some(fault) => Err(Refusal::Fault(fault)),
            None => self.charge(namespace, lane, cost(pod, case)),
        }
    }

    fn release(&mut self, pod: PodId, lane: usize) {
        let (case, old) = (self.case, &self.case.lanes.pods[pod]);
        for quota in self.own(case.namespace(&case.lanes.all[lane])).filter(|_| !old.is_gone()) {
            let mut refund = ResourceList::new();
            refund -= &quota.of_pod(old);
            quota.book(&refund, lane);
        }
    }
}
