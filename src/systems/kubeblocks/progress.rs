//! What a Cluster has left to do beside its pods: to hand its spec down, to run actions, to bring in parameters.

use serde_json::Value;

use super::api::{self, CLUSTER, COMPONENT_PARAMETER, annotation};
use super::catalog::Catalog;
use super::parts::Part;
use crate::model::value::{items, text};
use crate::model::{Notice, Object, Reason, Snapshot, hint, name_some};
use crate::sim::unobserved;

/// The highest level that the newest spec has not reached. The set's own controller is not looked at.
pub fn lag(owner: &Object, part: &Part, snapshot: &Snapshot) -> Option<Notice> {
    if owner.is_manifest() {
        return None;
    }
    let waiting = |message: String| Some(Notice::new(Reason::NotArrived, message));
    if let Some(unobserved) = unobserved(owner) {
        return Some(with_complaint(unobserved, owner));
    }
    if part.wanted.is_none() {
        return waiting(format!("component/{} is yet to be deleted", part.name));
    }
    let Some(component) = &part.component else {
        return waiting(format!("component/{} does not exist yet", part.name));
    };
    if owner.is(&CLUSTER) && !api::has_generation_of(component, owner) {
        return waiting(format!("generation {} of {owner} has not reached {component}", owner.meta().generation));
    }
    // A stopped Component hands nothing down, so its set's stamp may stay behind.
    let is_stopped = |set: &Object| set.value()["spec"]["stop"] == true || set.value()["spec"]["replicas"] == 0;
    let has_arrived = |set: &Object| {
        api::has_generation_of(set, component) || (component.value()["spec"]["stop"] == true && is_stopped(set))
    };
    match &part.set {
        Some(set) if has_arrived(set) => None,
        Some(set) if is_leaving(component, set, snapshot) => {
            Some(awaiting("memberLeave", "the instances that are to go", set))
        }
        _ => {
            let message = format!("generation {} of {component} has not reached its set", component.meta().generation);
            waiting(message).map(|notice| with_complaint(notice, component))
        }
    }
}

/// A failed check has no generation, so it may be an earlier spec's. It is quoted and decides nothing.
fn with_complaint(notice: Notice, owner: &Object) -> Notice {
    let is_failed =
        |condition: &&Value| condition["reason"] == "PreCheckFailed" || condition["reason"] == "ApplyResourcesFailed";
    match items(&owner.value()["status"]["conditions"]).iter().find(is_failed) {
        Some(failed) => {
            Notice { message: format!("{}; it reports: {}", notice.message, text(&failed["message"])), ..notice }
        }
        None => notice,
    }
}

/// What is left once the pods are done: a lifecycle action, a change of parameters, or the phase.
pub fn awaited(owner: &Object, part: &Part, snapshot: &Snapshot) -> Option<Notice> {
    unfinished_work(part, snapshot).or_else(|| passing_phase(owner, part))
}

/// KubeBlocks refuses most requests until the phase has caught up with the pods, so the next command would fail.
fn passing_phase(owner: &Object, part: &Part) -> Option<Notice> {
    let component = part.component.as_ref()?;
    let reported = &owner.value()["status"]["components"][&part.role];
    let phases = [(component, phase(component)), (owner, text(&reported["phase"]))];
    let (object, phase) =
        phases.into_iter().find(|(_, phase)| matches!(*phase, "Creating" | "Updating" | "Starting" | "Stopping"))?;
    Some(Notice::new(Reason::StatusStale, format!("waiting for {object} to leave the phase {phase}")))
}

fn unfinished_work(part: &Part, snapshot: &Snapshot) -> Option<Notice> {
    let (component, set) = (part.component.as_ref()?, part.set.as_ref()?);
    if component.value()["spec"]["stop"] == true {
        return None;
    }
    let record: Value =
        serde_json::from_str(set.annotation(annotation::REPLICAS_STATUS).unwrap_or("null")).unwrap_or_default();
    for (flag, action) in [("dataLoaded", "dataLoad"), ("memberJoined", "memberJoin")] {
        let behind =
            items(&record["status"]).iter().filter(|it| it[flag] == false && part.has_member(text(&it["name"])));
        let names = name_some(behind.map(|member| text(&member["name"])));
        if !names.is_empty() {
            return Some(awaiting(action, &names, set));
        }
    }
    let is_provisioned =
        component.annotation(annotation::POST_PROVISION_DONE).is_some() || set.value()["spec"]["replicas"] == 0;
    if has_action("postProvision", component, snapshot) && !is_provisioned {
        return Some(awaiting("postProvision", &component.to_string(), set));
    }
    if !component.is_observed() {
        let message = format!(
            "{component} has not finished with generation {}, as when an action fails",
            component.meta().generation
        );
        return Some(with_complaint(Notice::new(Reason::StatusStale, message), component));
    }
    let parameters = snapshot.get(&COMPONENT_PARAMETER, set.namespace(), &part.name)?;
    let is_at_work =
        !parameters.is_observed() || matches!(phase(parameters), "Running" | "Upgrading" | "FailedAndRetry");
    (is_at_work && failed_parameters(part, snapshot).is_none()).then(|| {
        let message = format!("waiting for the parameters of {} to reach its pods{}", part.role, complaint(parameters));
        Notice::new(Reason::Reconfiguring, message).with_hint(describe(parameters))
    })
}

fn has_action(action: &str, component: &Object, snapshot: &Snapshot) -> bool {
    Catalog::of(text(&component.value()["spec"]["compDef"]), snapshot).field("lifecycleActions")[action].is_object()
}

/// A Component lowers the count of its set only once the members have left the database.
fn is_leaving(component: &Object, set: &Object, snapshot: &Snapshot) -> bool {
    let (wanted, has) = (&component.value()["spec"], &set.value()["spec"]);
    let is_dropped = |name: &Value| !items(&has["offlineInstances"]).contains(name);
    has_action("memberLeave", component, snapshot)
        && (wanted["replicas"].as_u64() < has["replicas"].as_u64()
            || items(&wanted["offlineInstances"]).iter().any(is_dropped))
}

/// KubeBlocks tries an action again until it succeeds, and only its agent's log says why it does not.
fn awaiting(action: &str, whose: &str, set: &Object) -> Notice {
    let logs = hint::kubectl("logs", set.namespace()).flag("-l", format!("{}={}", api::label::SET, set.name()));
    Notice::new(Reason::ActionPending, format!("waiting for the action {action} to succeed for {whose}"))
        .with_hint(logs.flag("-c", "kbagent"))
}

/// The controller keeps a value that it could not take, and from then on renders no config.
pub fn failed_parameters(part: &Part, snapshot: &Snapshot) -> Option<Notice> {
    let parameters = snapshot.get(&COMPONENT_PARAMETER, part.component.as_ref()?.namespace(), &part.name)?;
    let message =
        format!("no parameter of {} changes until {parameters} is corrected{}", part.role, complaint(parameters));
    matches!(phase(parameters), "MergeFailed" | "FailedAndPause").then(|| {
        Notice::new(Reason::ParametersFailed, message).with_hint("set that parameter again, to a value that it takes")
    })
}

fn phase(object: &Object) -> &str {
    text(&object.value()["status"]["phase"])
}

fn complaint(parameters: &Object) -> String {
    let status = &parameters.value()["status"];
    let failed = items(&status["configurationStatus"]).iter().filter(|it| text(&it["phase"]).contains("Failed"));
    let said = failed.flat_map(|it| [&it["message"], &it["reconcileDetail"]["errMessage"]]).chain([&status["message"]]);
    said.map(text).find(|it| !it.is_empty()).map(|message| format!("; it reports: {message}")).unwrap_or_default()
}

fn describe(parameters: &Object) -> hint::Command {
    hint::kubectl("describe componentparameter", parameters.namespace()).arg(parameters.name())
}
