//! Whether a change has come down from a Cluster to a set, and who else is editing the Cluster.

use serde_json::Value;

use super::parts::Part;
use crate::model::value::{items, text};
use crate::model::{Notice, Object, Reason, Snapshot};
use crate::systems::kubeblocks::api::{self, CLUSTER, OPS_REQUEST, label};
use crate::systems::kubeblocks::set::unobserved;
use crate::systems::kubeblocks::spec::is_observed;

/// The highest level that the newest spec has not reached. The set's own controller is not looked at.
pub fn lag(owner: &Object, part: &Part) -> Option<Notice> {
    if owner.is_manifest() {
        return None;
    }
    let waiting = |message: String| Some(Notice::new(Reason::NotArrived, message));
    if !is_observed(owner) {
        return Some(with_complaint(unobserved(owner), owner));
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

/// The OpsRequests and the Rollout that are editing the Cluster too.
pub fn other_editors(cluster: &Object, snapshot: &Snapshot) -> Vec<Notice> {
    let is_running = |request: &&Object| {
        let request = request.value();
        request["spec"]["clusterName"] == cluster.name()
            && !matches!(text(&request["status"]["phase"]), "Succeed" | "Failed" | "Cancelled" | "Aborted")
    };
    let running = snapshot.list(&OPS_REQUEST, cluster.namespace()).filter(is_running).map(|request| {
        let message = format!("{request} is still editing {cluster}; cancelling it would overwrite later changes");
        Notice::new(Reason::OpsRequestRunning, message).with_hint("wait until it has ended")
    });
    let rollout = cluster.label(label::ROLLOUT).map(|name| {
        Notice::new(Reason::RolloutRunning, format!("rollout/{name} is editing {cluster} too"))
            .with_hint("wait until it has ended")
    });
    running.chain(rollout).collect()
}
