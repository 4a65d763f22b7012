//! What the cluster says about a set that waits: Warning events on its chain, and its claims.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::value::{items, text};
use crate::model::{CLAIM, Event, Health, Notice, Pod, Quantity, Reason, SetView, Snapshot, Stage};

/// These only repeat that a pod is not ready.
const UNINFORMATIVE: [&str; 2] = ["BackOff", "Unavailable"];
/// An event is counted together with like ones of the past hour, so a few say nothing about today.
const FEWEST_REPEATS: u64 = 4;
/// A kubelet needs this many seconds to try again.
const KUBELET_RETRY: i64 = 10;
const MOST_QUOTED: usize = 3;

/// The Warning events on the owners, the set, and the instances, pods and claims that are not well. The newest first.
pub struct Warnings<'a>(Vec<&'a Event>);

impl<'a> Warnings<'a> {
    pub fn about(view: &SetView, events: &'a [Event]) -> Self {
        if events.is_empty() {
            return Self(Vec::new());
        }
        let above: HashSet<_> = view
            .owners
            .iter()
            .chain([&view.set])
            .filter_map(|object| object.uid.as_ref())
            .chain(&view.intermediates)
            .collect();
        let waiting = || view.instances.iter().filter(|each| each.health != Health::Ready || each.pending.is_some());
        let pods = || waiting().flat_map(|instance| &instance.pods).filter(|pod| !is_well(pod));
        let instances = waiting().filter(|instance| instance.pods.iter().all(|pod| pod.uid != instance.uid));
        let below: HashSet<_> = instances.map(|instance| &instance.uid).chain(pods().map(|pod| &pod.uid)).collect();
        let claims = pods().flat_map(|pod| &pod.claims).chain(&view.resized_claims);
        let claims: HashSet<_> = claims.map(|name| format!("persistentvolumeclaim/{name}")).collect();
        // What an owner said before a pod last moved, it has overcome.
        let moved = view.instances.iter().flat_map(|instance| &instance.pods).map(|pod| pod.moved).max().flatten();
        let concerns = |event: &&Event| {
            below.contains(&event.uid)
                || ((above.contains(&event.uid) || claims.contains(&event.object)) && event.last >= moved)
        };
        // Any start fails its readiness probe for a while, which explains only a pod that has nothing else wrong.
        let has_other_fault =
            |pod: &&Arc<Pod>| pod.failure.is_some() || pod.exit.is_some() || pod.stage == Stage::Terminating;
        let explained: HashSet<_> = pods().filter(has_other_fault).map(|pod| &pod.uid).collect();
        let is_noise = |event: &Event| event.message.starts_with("Readiness probe") && explained.contains(&event.uid);
        let is_conflict = |event: &Event| event.message.contains("the object has been modified");
        Self(
            events
                .iter()
                .rev()
                .filter(|event| {
                    event.is_warning
                        && !is_conflict(event)
                        && !is_noise(event)
                        && !UNINFORMATIVE.contains(&event.reason.as_str())
                })
                .filter(concerns)
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The newest that a healthy start would not have.
    pub fn unusual(&self) -> Option<&'a Event> {
        self.0.iter().copied().find(|event| event.is_failure())
    }

    /// The image of this pod that its node could not pull.
    pub fn unpulled<'p>(&self, pod: &'p Pod) -> Option<&'p String> {
        let is_told = |image: &&String| {
            let said = format!("Failed to pull image {image:?}");
            self.0.iter().any(|event| event.uid == pod.uid && event.message.starts_with(&said))
        };
        pod.images.iter().find(is_told)
    }

    /// Whether one has come again and again for `seconds` while nothing in `sets` moved or was at work.
    pub fn have_lasted(&self, seconds: i64, sets: &[SetView]) -> bool {
        let pods = || sets.iter().flat_map(|set| &set.instances).flat_map(|instance| &instance.pods);
        let moved = pods().flat_map(|pod| [pod.moved, pod.ready_changed]).max().flatten();
        let lasted = |event: &&Event| {
            let second = |time: Option<Timestamp>| time.map(Timestamp::as_second);
            let span = second(event.last).zip(second(event.first.max(moved))).map(|(last, first)| last - first);
            let is_at_work = |pod: &Arc<Pod>| {
                pod.stage == Stage::Loading
                    || (matches!(pod.stage, Stage::Restarting | Stage::Terminating) && pod.uid != event.uid)
            };
            let is_repeated = match event.object.starts_with("pod/") {
                true => span >= Some(KUBELET_RETRY),
                false => event.count >= FEWEST_REPEATS,
            };
            span >= Some(seconds) && event.is_failure() && is_repeated && !pods().any(is_at_work)
        };
        self.0.iter().any(lasted)
    }

    /// The fullest account for each reason, leaving out what `said` has already.
    pub fn quote(&self, said: &str) -> String {
        let mut chosen: Vec<&Event> = Vec::new();
        for &event in self.0.iter().filter(|event| !event.is_told_in(said)) {
            match chosen.iter_mut().find(|known| known.reason == event.reason) {
                Some(known) if known.message.starts_with("Error: ") || known.message.contains("probe errored") => {
                    *known = event
                }
                Some(_) => {}
                None => chosen.push(event),
            }
        }
        chosen.sort_by_key(|event| !event.is_failure());
        chosen.iter().take(MOST_QUOTED).map(|event| format!("; {event}")).collect()
    }
}

pub fn is_well(pod: &Pod) -> bool {
    pod.health == Health::Ready && pod.refused_resize.is_none()
}

/// The pods that are under way on a node that has stopped answering.
///
/// Only pods that were ready are marked when a node is lost, so their neighbours speak for the others.
pub fn stranded(sets: &[SetView]) -> impl Iterator<Item = &Pod> {
    let pods = || sets.iter().flat_map(|set| &set.instances).flat_map(|instance| &instance.pods).map(|pod| &**pod);
    let lost: HashSet<_> = pods().filter(|pod| pod.is_cut_off).filter_map(|pod| pod.node.as_ref()).collect();
    pods().filter(move |pod| pod.health.is_in_flight() && pod.node.as_ref().is_some_and(|node| lost.contains(node)))
}

/// A bound claim whose capacity is still below what it asks for.
pub fn growing_claim(view: &SetView, snapshot: &Snapshot) -> Option<Notice> {
    view.resized_claims.iter().filter_map(|name| snapshot.get(&CLAIM, &view.set.namespace, name)).find_map(|claim| {
        let value = claim.to_value();
        let (asked, has) =
            (&value["spec"]["resources"]["requests"]["storage"], &value["status"]["capacity"]["storage"]);
        if Quantity::from_value(has)? >= Quantity::from_value(asked)? {
            return None;
        }
        let conditions = || items(&value["status"]["conditions"]).iter().filter(|each| each["status"] == "True");
        let said: String = conditions()
            .map(|each| format!(" ({})", [text(&each["type"]), text(&each["message"])].join(" ").trim_end()))
            .collect();
        let is_at_work = conditions().next().is_some() && conditions().all(|each| each["type"] == "Resizing");
        let message = format!("waiting for {claim} to grow from {} to {}{said}", text(has), text(asked));
        Some(Notice::new(if is_at_work { Reason::ClaimResizing } else { Reason::ClaimCapacity }, message))
    })
}
