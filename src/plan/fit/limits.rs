//! The defaults and bounds of LimitRanges.

use serde_json::{Value, json};

use super::shape::{Shape, for_containers};
use super::sources::{LIMIT_RANGE, Sources};
use crate::model::value::{self, items, text};
use crate::model::{Object, PodResources, Quantity, ResourceList};

pub struct LimitRanges(Vec<Object>);

impl LimitRanges {
    pub fn read(namespace: &str, sources: &Sources) -> Self {
        Self(sources.list(LIMIT_RANGE, namespace).into_iter().map(|(range, _)| range).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn of_type<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a Object, &'a Value)> {
        let all =
            self.0.iter().flat_map(|range| items(&range.value()["spec"]["limits"]).iter().map(move |it| (range, it)));
        all.filter(move |(_, item)| item["type"] == kind)
    }

    /// The requests and the limits that each gives to a container without its own.
    fn defaults(&self) -> impl Iterator<Item = [ResourceList; 2]> {
        self.of_type("Container").map(|(_, item)| {
            let requests = ResourceList::read(&item["defaultRequest"]).or(&item["default"]).or(&item["max"]);
            [requests.or(&item["min"]), ResourceList::read(&item["default"]).or(&item["max"])]
        })
    }

    pub fn fill(&self, spec: &mut Value) {
        for (bound, defaults) in self.defaults().flat_map(|defaults| ["requests", "limits"].into_iter().zip(defaults)) {
            for (name, amount) in defaults.iter() {
                for_containers(spec, |it| value::set_default(it, &["resources", bound, name], json!(amount.of(name))));
            }
        }
    }

    /// The server takes differing defaults in no fixed order.
    pub fn are_ambiguous(&self) -> bool {
        let all: Vec<_> = self.defaults().collect();
        let clash = |(a, b): (&ResourceList, &ResourceList)| a.iter().any(|(it, own)| b.has(it) && b.get(it) != own);
        all.iter().any(|one| all.iter().any(|other| one.iter().zip(other).any(clash)))
    }

    /// The LimitRange that refuses a pod, and why.
    pub fn refusal(&self, shape: &Shape) -> Option<(&Object, String)> {
        let of_container = self.of_type("Container").find_map(|(range, item)| {
            shape.containers().find_map(|container| {
                let [requests, limits] =
                    ["requests", "limits"].map(|it| ResourceList::read(&container["resources"][it]));
                let above = requests.iter().find(|&(name, asked)| limits.has(name) && asked > limits.get(name));
                let above = above.map(|(name, asked)| {
                    format!(
                        "requests {} {name}, above the default limit of {}",
                        asked.of(name),
                        limits.get(name).of(name)
                    )
                });
                let why = breach(item, &requests, Some(&limits)).or(above)?;
                Some((range, format!("container {} {why}", text(&container["name"]))))
            })
        });
        of_container.or_else(|| {
            let pod = PodResources { overhead: None, ..PodResources::of(&shape.spec) };
            let why = |item| breach(item, &pod.requests(), Some(&pod.limits()));
            self.of_type("Pod").find_map(|(range, item)| Some((range, format!("the pod {}", why(item)?))))
        })
    }

    pub fn refusal_of_claim(&self, size: Quantity) -> Option<(&Object, String)> {
        let requests = [("storage", size)].into_iter().collect();
        let why = |item| Some(format!("the claim {}", breach(item, &requests, None)?));
        self.of_type("PersistentVolumeClaim").find_map(|(range, item)| Some((range, why(item)?)))
    }
}

/// A claim has no limits.
fn breach(item: &Value, requests: &ResourceList, limits: Option<&ResourceList>) -> Option<String> {
    let set = |name: &str| {
        let bounds = [("requests", Some(requests)), ("is limited to", limits)];
        bounds.map(|(verb, list)| list.filter(|it| it.has(name)).map(|it| (verb, it.get(name))))
    };
    for (name, least) in ResourceList::read(&item["min"]).iter() {
        let rule = format!("the minimum is {}", least.of(name));
        match set(name).into_iter().flatten().find(|(_, amount)| *amount < least) {
            _ if !requests.has(name) => return Some(format!("requests no {name}, and {rule}")),
            Some((verb, amount)) => return Some(format!("{verb} {} {name}, and {rule}", amount.of(name))),
            None => {}
        }
    }
    for (name, most) in ResourceList::read(&item["max"]).iter() {
        let rule = format!("the maximum is {}", most.of(name));
        match set(name).into_iter().flatten().find(|(_, amount)| *amount > most) {
            _ if limits.is_some_and(|it| !it.has(name)) => return Some(format!("has no {name} limit, and {rule}")),
            Some((verb, amount)) => return Some(format!("{verb} {} {name}, and {rule}", amount.of(name))),
            None => {}
        }
    }
    let limits = limits?;
    ResourceList::read(&item["maxLimitRequestRatio"]).iter().find_map(|(name, ratio)| {
        let (asked, limit) = (requests.get(name), limits.get(name));
        let is_above = i128::from(limit.millis()) * 1000 > i128::from(asked.millis()) * i128::from(ratio.millis());
        let (said, ratio) = (format!("{} {name} with a limit of {}", asked.of(name), limit.of(name)), ratio.millis());
        (is_above || !asked.is_positive() || !limit.is_positive())
            .then(|| format!("requests {said}, and the highest ratio is {}", ratio as f64 / 1000.0))
    })
}
