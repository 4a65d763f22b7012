//! Whether each wave's new pods fit on today's nodes. An autoscaler may add more, so this only warns.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::lanes::{Lane, Pod, PodId};
use super::nodes::{Attachment, Attachments, Nodes};
use super::placement::{Node, unjudged};
use super::replay::{Door, Fared, Refused, replay};
use super::shape::Shape;
use super::sources::{Lookup, NODE, PRIORITY_CLASS, VOLUME};
use super::{Case, Findings, stall};
use crate::model::value::{items, text};
use crate::model::{CLAIM, Notice, POD, Query, Reason, Select, Selector};

/// The fields of a pod spec, beside its requests, ports and claims, that decide which nodes take it.
const PLACEMENT: [&str; 5] =
    ["nodeSelector", "affinity", "topologySpreadConstraints", "resourceClaims", "runtimeClassName"];

pub fn check(case: &Case, found: &mut [Findings]) {
    let (lanes, pods, sources) = (&case.lanes.all, &case.lanes.pods, case.sources);
    if !sources.is_live() && case.cx.snapshot.list_all(&NODE).next().is_none() {
        return;
    }
    let own_room = replay(lanes, pods, &mut Vacancies { pods, left: HashMap::new() }).lanes;
    let seeking = || lanes.iter().enumerate().filter(|(at, _)| own_room[*at].wait.is_some());
    let Some(listed) = seeking().next().and_then(|_| sources.stored(Query::all(NODE, ""))) else { return };
    let mut skip = |why: &str, is_due: &dyn Fn(&Lane, &Findings) -> bool| {
        for (_, lane) in seeking() {
            let said = is_due(lane, &found[lane.plan]).then(|| format!("room on nodes ({why})"));
            found[lane.plan].unchecked.extend(said);
        }
    };
    if listed.is_empty() {
        return skip("the cluster lists none", &|_, found| !found.peak_extra.is_empty());
    }
    let lacks_pods = |lane: &Lane| !lane.assumed.is_empty();
    if seeking().any(|(_, lane)| lacks_pods(lane)) {
        return skip("the snapshot lacks the pods that run now", &|_, _| true);
    }
    let attachments = attachments(case, found);
    let everywhere = Query { select: Select::Unended, ..Query::everywhere(POD, Selector::default()) };
    let Some(running) = sources.stored(everywhere).or((!sources.is_live()).then(Vec::new)) else { return };
    let nodes: Vec<_> = listed.iter().map(Node::read).collect();
    let start = Nodes::new(&nodes, &running, &attachments, case);
    let run = replay(lanes, pods, &mut start.clone());
    for (at, lane) in seeking() {
        let (fared, found) = (&run.lanes[at], &mut found[lane.plan]);
        let left_out: BTreeSet<_> = case.lanes.shapes(lane).iter().flat_map(|(_, it)| unjudged(&it.spec)).collect();
        found.unchecked.extend(left_out.into_iter().map(|what| format!("{what}, in placing new pods")));
        // A surge under its own name is given up at the end, and had no node meanwhile.
        let is_lost = |it: &&Refused<_>| !run.is_admitted[it.pod] && pods[it.pod].name.is_some();
        let lacks_room = fared.stall.is_some() || fared.wait.as_ref().filter(is_lost).is_some();
        let Some(refused) = fared.stall.as_ref().or(fared.wait.as_ref()) else { continue };
        let is_stopped = found.stalls.iter().any(|stall| stall.set == lane.set);
        let warning = match lacks_room {
            true => no_room(at, fared, refused, &start, case),
            false if is_stopped => continue,
            false => {
                let message =
                    unplaced(lane, refused, case) + "; the rollout goes on more slowly, as old pods make room";
                Notice::new(Reason::WaitsForRoom, message)
            }
        };
        found.warnings.push(warning);
    }
}

fn unplaced(lane: &Lane, refused: &Refused<String>, case: &Case) -> String {
    let (wave, who) = (lane.moves[refused.at].wave + 1, case.who(lane, refused.pod));
    let verb = if case.lanes.pods[refused.pod].resizes.is_some() { "outgrows its node" } else { "fits on no node" };
    format!("in wave {wave}, {who} {verb}: {}", refused.why)
}

fn no_room(at: usize, fared: &Fared<String>, refused: &Refused<String>, start: &Nodes, case: &Case) -> Notice {
    let (lane, shape) = (&case.lanes.all[at], case.lanes.pods[refused.pod].shape());
    let mut message = unplaced(lane, refused, case);
    let class = shape.spec["priorityClassName"].as_str().filter(|name| !name.is_empty());
    let preempts = match class.map(|name| case.sources.get(PRIORITY_CLASS, "", name)) {
        Some(Lookup::Found(class)) => {
            class.value()["preemptionPolicy"] != "Never"
                && class.value()["value"].as_i64() > Some(start.lowest_priority)
        }
        other => other.is_some(),
    };
    message.extend(preempts.then_some(", unless it preempts pods of lower priority"));
    message.extend(fared.stall.as_ref().map(|_| format!("; {}", stall::damage(lane, fared, case))));
    let hint = stall::way_out(at, fared, start.clone(), case).map(|setting| format!("the nodes have room {setting}"));
    let hint = hint.unwrap_or("add nodes that take it, or ask for less".to_owned());
    Notice::new(Reason::NoRoom, message).with_hint(hint)
}

/// What the bound claims of new pods demand. Notes what is left open about the others.
fn attachments(case: &Case, found: &mut [Findings]) -> Attachments {
    let (mut all, mut volumes, mut claims) = (Attachments::new(), None, HashMap::new());
    for (lane, pod) in case.lanes.all.iter().flat_map(|lane| lane.coming().map(move |id| (lane, &case.lanes.pods[id])))
    {
        let (namespace, unchecked) = (case.namespace(lane), &mut found[lane.plan].unchecked);
        let is_surge = |claim: &str| {
            let mut plain = lane.moves.iter().filter(|each| each.leaving.is_empty() && !each.coming.is_empty());
            pod.shape().named_claims().any(|it| it == claim) && plain.next().is_some()
        };
        for name in pod.claims.iter().map(|claim| claim.name.as_str()).chain(pod.shape().named_claims()) {
            let key = (namespace.to_owned(), name.to_owned());
            if all.contains_key(&key) {
                continue;
            }
            let by_name =
                |query| case.sources.stored(query).map(|all| all.into_iter().map(|it| (it.name().to_owned(), it)));
            let index = |query| by_name(query).into_iter().flatten().collect::<HashMap<_, _>>();
            let claim = claims.entry(namespace).or_insert_with(|| index(Query::all(CLAIM, namespace))).get(name);
            let spec = claim.map(|claim| claim.to_value()["spec"].take()).unwrap_or_default();
            let bound = spec["volumeName"].as_str();
            let volume = bound.and_then(|it| volumes.get_or_insert_with(|| index(Query::all(VOLUME, ""))).get(it));
            if volume.is_none() && !case.sources.is_unreadable(&VOLUME) {
                unchecked.insert("where volumes that are new, unbound or unread can be attached".to_owned());
            }
            let has_mode = |mode: &str| items(&spec["accessModes"]).iter().all(|it| it == mode) && claim.is_some();
            if has_mode("ReadWriteOnce") && is_surge(name) {
                unchecked
                    .insert(format!("whether new pods land on the one node that can mount {name} (ReadWriteOnce)"));
            }
            let nodes = volume.map(|volume| reach(&volume.to_value())).unwrap_or_default();
            all.insert(key, Attachment { nodes, is_exclusive: has_mode("ReadWriteOncePod") });
        }
    }
    all
}

/// A volume's `NodeSelector`. Old volumes have a zone label in its place.
fn reach(volume: &Value) -> Value {
    const ZONE: &str = "topology.kubernetes.io/zone";
    match (&volume["spec"]["nodeAffinity"]["required"], volume["metadata"]["labels"][ZONE].as_str()) {
        (Value::Null, Some(zones)) => {
            let zones: Vec<_> = zones.split("__").collect();
            json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones}]}]})
        }
        (selector, _) => selector.clone(),
    }
}

/// Takes a pod only into the room that one of its own set has left, which needs no look at any node.
struct Vacancies<'a> {
    pods: &'a [Pod],
    /// By lane.
    left: HashMap<usize, Vec<PodId>>,
}

impl Door for Vacancies<'_> {
    type Refusal = ();

    fn admit(&mut self, pod: PodId, lane: usize) -> Result<(), ()> {
        let (new, left) = (&self.pods[pod], self.left.entry(lane).or_default());
        let suits = |old: &PodId| new.new_claims().next().is_none() && fits_in(new.shape(), self.pods[*old].shape());
        match new.resizes {
            Some(old) => suits(&old).then_some(()).ok_or(()),
            None => left.iter().rposition(suits).map(|at| _ = left.swap_remove(at)).ok_or(()),
        }
    }

    fn release(&mut self, pod: PodId, lane: usize) {
        let old = &self.pods[pod];
        let had_room = !old.is_gone() && (old.stored.is_none() || !old.shape().spec["nodeName"].is_null());
        self.left.entry(lane).or_default().extend(had_room.then_some(pod));
    }
}

fn fits_in(new: &Shape, old: &Shape) -> bool {
    let (spec, was) = (&new.spec, &old.spec);
    let is_empty = |it: &Value| it.is_null() || *it == json!({}) || *it == json!([]);
    let is_kept = |field: &&str| is_empty(&spec[field]) || spec[field] == was[field];
    let is_default = |it: &&Value| text(&it["key"]).starts_with("node.kubernetes.io/") && it["effect"] == "NoExecute";
    new.requests.iter().all(|(name, asked)| asked <= old.requests.get(name))
        && PLACEMENT.iter().chain(&["nodeName"]).all(is_kept)
        && items(&was["tolerations"])
            .iter()
            .filter(|it| !is_default(it))
            .all(|it| items(&spec["tolerations"]).contains(it))
        && new.named_claims().all(|claim| old.named_claims().any(|it| it == claim))
        && new.host_ports().iter().all(|port| old.host_ports().iter().any(|it| it.clashes_with(port)))
}
