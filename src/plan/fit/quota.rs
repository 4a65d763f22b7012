//! What a ResourceQuota counts, and whether it has room.

use std::collections::HashMap;

use serde_json::Value;

use super::Case;
use super::lanes::{Pod, Storage, has_ended};
use super::shape::Shape;
use super::sources::{PRIORITY_CLASS, QUOTA};
use crate::model::value::{items, text};
use crate::model::{CLAIM, Object, POD, Quantity, Query, ResourceList, Select};

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const CLASS: &str = ".storageclass.storage.k8s.io/";

#[derive(Clone)]
pub struct Quota {
    pub object: Object,
    pub hard: ResourceList,
    /// No more than is in use, once the pods that are terminating have gone.
    pub used: ResourceList,
    /// The part of that which pods hold that end by themselves.
    pub passing: ResourceList,
    /// Whether more may be in use than was read.
    pub is_partial: bool,
    /// For each lane, what it has added, and the least that it had added at any time.
    pub by_lane: HashMap<usize, [ResourceList; 2]>,
    scopes: Vec<Value>,
    /// What a pod without a priority class gets.
    default_priority: String,
}

/// A resource of which a quota has too little.
#[derive(Debug, Clone)]
pub struct Excess {
    pub resource: String,
    pub asked: Quantity,
    pub used: Quantity,
}

impl Quota {
    /// With `recount`, pods are counted anew, since a quota's status may be behind and includes terminating pods.
    pub fn all(namespace: &str, recount: bool, case: &Case) -> Vec<Self> {
        let mut all: Vec<_> = case.sources.list(QUOTA, namespace).into_iter().map(|it| Self::new(it, case)).collect();
        if all.iter().any(|quota| recount || quota.is_partial) {
            let pods = case.sources.stored(Query { select: Select::Unended, ..Query::all(POD, namespace) });
            let shapes: Vec<_> = pods.iter().flatten().map(|pod| (pod, Shape::of_pod(pod))).collect();
            let is_whole = pods.is_some() && case.sources.is_live();
            all.iter_mut().for_each(|quota| quota.recount(&shapes, is_whole, case));
        }
        all
    }

    fn new((object, stored): (Object, Option<Object>), case: &Case) -> Self {
        let spec = &object.value()["spec"];
        let named = items(&spec["scopes"]).iter().map(|it| serde_json::json!({"scopeName": it, "operator": "Exists"}));
        let scopes: Vec<_> = named.chain(items(&spec["scopeSelector"]["matchExpressions"]).iter().cloned()).collect();
        let by_priority = scopes.iter().any(|scope| scope["scopeName"] == "PriorityClass");
        let classes = if by_priority { case.sources.list(PRIORITY_CLASS, "") } else { Default::default() };
        let default = classes.iter().find(|(class, _)| class.value()["globalDefault"] == true);
        let default_priority = default.map(|(class, _)| class.name().to_owned()).unwrap_or_default();
        let hard = ResourceList::read(&spec["hard"]);
        let used = stored.map(|it| ResourceList::read(&it.value()["status"]["used"])).unwrap_or_default();
        let is_partial = hard.iter().any(|(key, _)| (is_of_pods(key) || is_of_claims(key)) && !used.has(key));
        let (passing, by_lane) = Default::default();
        Self { object, hard, used, passing, is_partial, by_lane, scopes, default_priority }
    }

    fn recount(&mut self, pods: &[(&Object, Shape)], is_whole: bool, case: &Case) {
        let (mut seen, mut going, namespace) = (ResourceList::new(), ResourceList::new(), self.object.namespace());
        for (pod, shape) in pods.iter().filter(|(pod, _)| !has_ended(pod)) {
            let charge = self.of_shape(shape);
            *(if pod.is_terminating() { &mut going } else { &mut seen }) += &charge;
            if !pod.is_terminating() && matches!(text(&shape.spec["restartPolicy"]), "Never" | "OnFailure") {
                self.passing += &charge;
            }
        }
        let assumed = case.lanes.all.iter().filter(|lane| case.namespace(lane) == namespace).flat_map(|it| &it.assumed);
        assumed.for_each(|&pod| seen += &self.of_shape(case.lanes.pods[pod].shape()));
        let lacks_claims = self.hard.iter().any(|(key, _)| is_of_claims(key) && !self.used.has(key));
        let claims = lacks_claims.then(|| case.sources.stored(Query::all(CLAIM, namespace))).flatten();
        claims.iter().flatten().for_each(|it| seen += &self.of_claim(&Storage::of(&it.to_value()["spec"]), true));
        self.is_partial = false;
        for (key, _) in self.hard.iter().filter(|(key, _)| is_of_pods(key) || is_of_claims(key)) {
            let is_counted = if is_of_pods(key) { is_whole } else { claims.is_some() && case.sources.is_live() };
            self.is_partial |= !is_counted && !self.used.has(key);
            // Pods that have ended are not read, and `count/pods` alone counts them.
            let trusts_status = self.used.has(key) && (!is_counted || key == "count/pods");
            self.used.put(key, if trusts_status { self.used.get(key) - going.get(key) } else { seen.get(key) });
        }
    }

    /// What a pod is charged, with the claims that come and go with it.
    pub fn of_pod(&self, pod: &Pod) -> ResourceList {
        let mut all = self.of_shape(pod.shape());
        pod.shape().ephemeral_claims().for_each(|claim| all += &self.of_claim(&Storage::of(claim), true));
        all
    }

    fn of_shape(&self, shape: &Shape) -> ResourceList {
        let amount = |key: &str| match key.split_once('.') {
            _ if matches!(key, "pods" | "count/pods") => Quantity::ONE,
            Some(("requests", name)) => shape.requests.get(name),
            Some(("limits", name)) => shape.limits.get(name),
            _ => shape.requests.get(key),
        };
        let keys = self.covers(shape).then(|| self.hard.iter().filter(|(key, _)| is_of_pods(key)));
        keys.into_iter().flatten().map(|(key, _)| (key, amount(key))).collect()
    }

    /// An expansion is not a new claim.
    pub fn of_claim(&self, claim: &Storage, is_new: bool) -> ResourceList {
        let keys = self.hard.iter().filter(|(key, _)| self.scopes.is_empty() && is_of_claims(key));
        let own =
            keys.filter(|(key, _)| key.split_once(CLASS).is_none_or(|(it, _)| Some(it) == claim.class.as_deref()));
        let count = if is_new { Quantity::ONE } else { Quantity::default() };
        own.map(|(key, _)| (key, if key.ends_with("requests.storage") { claim.size } else { count })).collect()
    }

    pub fn excess(&self, charge: &ResourceList) -> Option<Excess> {
        let (key, asked) = charge.positive().find(|&(key, asked)| self.used.get(key) + asked > self.hard.get(key))?;
        Some(Excess { resource: key.to_owned(), asked, used: self.used.get(key) })
    }

    pub fn book(&mut self, charge: &ResourceList, lane: usize) {
        self.used += charge;
        let [net, least] = self.by_lane.entry(lane).or_default();
        *net += charge;
        charge.iter().for_each(|(key, _)| least.put(key, least.get(key).min(net.get(key))));
    }

    /// Completes "QUOTA refuses POD: ".
    pub fn describe(&self, Excess { resource, asked, used }: &Excess) -> String {
        let [sum, asked, used, hard] =
            [*asked + *used, *asked, *used, self.hard.get(resource)].map(|it| it.of(resource));
        format!("{resource} would come to {sum} of {hard} ({used} in use, {asked} requested)")
    }

    /// The CPU or memory that the quota bounds and a container does not state, which the server demands.
    pub fn unstated(&self, shape: &Shape) -> Option<String> {
        let is_pod_level =
            ["requests", "limits"].iter().any(|it| !ResourceList::read(&shape.spec["resources"][it]).is_empty());
        self.hard.iter().filter(|_| self.covers(shape) && !is_pod_level).find_map(|(key, _)| {
            let (bound, name) = key.split_once('.').unwrap_or(("requests", key));
            let lacks = |it: &&Value| matches!(name, "cpu" | "memory") && it["resources"][bound][name].is_null();
            Some(format!("container {} does not state {bound}.{name}", text(&shape.containers().find(lacks)?["name"])))
        })
    }

    /// The counts of other kinds that are used up. Controllers make such objects too.
    pub fn unjudged(&self) -> impl Iterator<Item = &str> {
        let is_full = |&(key, hard): &(&str, _)| self.used.has(key) && self.used.get(key) >= hard;
        self.hard
            .iter()
            .filter(is_full)
            .map(|(key, _)| key)
            .filter(|key| key.starts_with("count/") && key.contains('.'))
    }

    fn covers(&self, shape: &Shape) -> bool {
        let spec = &shape.spec;
        let is_best_effort = || {
            let stated = shape
                .containers()
                .chain([spec])
                .flat_map(|it| ["requests", "limits"].map(|bound| &it["resources"][bound]));
            !stated.map(ResourceList::read).any(|it| it.get("cpu").is_positive() || it.get("memory").is_positive())
        };
        self.scopes.iter().all(|scope| match text(&scope["scopeName"]) {
            "Terminating" => !spec["activeDeadlineSeconds"].is_null(),
            "NotTerminating" => spec["activeDeadlineSeconds"].is_null(),
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "CrossNamespacePodAffinity" => spec["affinity"].to_string().contains("\"namespace"),
            "PriorityClass" => {
                let own =
                    Some(text(&spec["priorityClassName"])).filter(|it| !it.is_empty() || shape.template.is_none());
                let class = own.unwrap_or(&self.default_priority);
                let is_listed = items(&scope["values"]).iter().any(|value| value == class);
                match text(&scope["operator"]) {
                    "In" => is_listed,
                    "NotIn" => !is_listed,
                    operator => class.is_empty() != (operator == "Exists"),
                }
            }
            _ => false,
        })
    }
}

fn is_of_pods(key: &str) -> bool {
    let is_compute = |name: &str| COMPUTE.contains(&name) || name.starts_with("hugepages-");
    match key.split_once('.') {
        Some(("requests", name)) => is_compute(name) || name.contains('/'),
        Some(("limits", name)) => COMPUTE.contains(&name),
        _ => matches!(key, "pods" | "count/pods") || is_compute(key),
    }
}

fn is_of_claims(key: &str) -> bool {
    let name = key.split_once(CLASS).map_or(key, |(_, name)| name);
    matches!(name, "requests.storage" | "persistentvolumeclaims" | "count/persistentvolumeclaims")
}
