//! Holds the binary against every frame of every film.

use std::collections::BTreeMap;

use kubectl_instance::model::value::{items, text};
use serde_json::Value;

use crate::support::{Dump, Film, in_parallel};

/// `FILMS=rbg-` checks only those whose name starts so.
#[test]
fn every_film_holds() {
    let prefix = std::env::var("FILMS").unwrap_or_default();
    let names: Vec<_> = Film::names().into_iter().filter(|name| name.starts_with(&prefix)).collect();
    assert!(!names.is_empty(), "no film starts with {prefix:?}");
    let found = in_parallel(&names, |name| faults(&Film::open(name)));
    println!("{} of {} films hold", found.iter().filter(|(_, faults)| faults.is_empty()).count(), names.len());
    let mut lines: Vec<_> =
        found.iter().flat_map(|(name, faults)| faults.iter().map(move |fault| format!("{name}: {fault}"))).collect();
    lines.sort();
    assert!(lines.is_empty(), "\n{}", lines.join("\n"));
}

fn faults(film: &Film) -> Vec<String> {
    let (before, after) = film.frames();
    let statuses: Vec<_> = after.iter().map(|frame| film.status(frame)).collect();
    let states: Vec<_> = statuses.iter().map(|status| text(&status["state"])).collect();
    let (ending, last) = (text(&film.0["ending"]), statuses.last().unwrap());
    let mut faults = Vec::new();
    if film.status(&before)["state"] != "done" {
        faults.push("not done before the change, with every pod serving".to_owned());
    }
    if last["state"] != ending {
        faults.push(format!("{} at the end, not {ending}: {}", last["state"], last["reason"]));
    }
    if !text(&last["reason"]["message"]).contains(text(&film.0["cause"])) {
        faults.push(format!("the cause {} is not in {}", film.0["cause"], last["reason"]));
    }
    // What happens to the rollout later is in no frame until it has happened.
    let is_disturbed = !film.0["then"].is_null();
    let done = states.iter().position(|state| *state == "done").filter(|_| !is_disturbed);
    if ending != "done" {
        faults.extend(done.map(|frame| format!("done in frame {frame} of a rollout that failed")));
        return faults;
    }
    if let Some(frame) = states.iter().position(|state| !matches!(*state, "progressing" | "done")) {
        faults.push(format!(
            "{} in frame {frame} of a rollout that finished: {}",
            states[frame], statuses[frame]["reason"]
        ));
    }
    let serving: Vec<_> = after.iter().map(serving_instances).collect();
    if done.is_some_and(|frame| serving[frame..].iter().min() < serving.last()) {
        faults.push(format!("done in frame {}, and afterwards a pod did not serve", done.unwrap()));
    }
    let plan = film.ask(&before, &["plan", "--patch", &film.0["change"].to_string()]).plan();
    let promised: u64 = items(&plan["sets"]).iter().map(|set| set["impact"]["lowestReady"].as_u64().unwrap()).sum();
    let lowest = *serving.iter().min().unwrap() as u64;
    if promised > lowest && !is_disturbed {
        faults.push(format!("the plan promised {promised} ready, and {lowest} were"));
    }
    faults
}

fn serving_instances(frame: &Dump) -> usize {
    let mut instances = BTreeMap::new();
    for pod in frame.of_kind("Pod") {
        let (meta, owner) = (&pod["metadata"], &pod["metadata"]["ownerReferences"][0]);
        let mark = |map: &str, key: &str| meta[map][format!("leaderworkerset.sigs.k8s.io/{key}")].as_str();
        let is_member = text(&owner["kind"]).ends_with("Instance") || mark("annotations", "leader-name").is_some();
        let name = if is_member { &owner["name"] } else { &meta["name"] };
        let size = mark("annotations", "size").map_or(1, |size| size.parse().unwrap());
        let (all_serve, lacking) = instances.entry(text(name)).or_insert((true, size));
        (*all_serve, *lacking) = (*all_serve && serves(pod), *lacking - 1);
    }
    instances.into_values().filter(|(all_serve, lacking): &(bool, i32)| *all_serve && *lacking <= 0).count()
}

/// Leaves out the Ready condition itself, which flaps where a controller writes it beside the kubelet.
fn serves(pod: &Value) -> bool {
    let holds = |name: &str| {
        items(&pod["status"]["conditions"]).iter().any(|each| each["type"] == name && each["status"] == "True")
    };
    let mut gates = items(&pod["spec"]["readinessGates"]).iter();
    pod["metadata"]["deletionTimestamp"].is_null()
        && holds("ContainersReady")
        && gates.all(|gate| holds(text(&gate["conditionType"])))
}
