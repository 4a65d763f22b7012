//! The workloads of other systems that a role can run as, and what the group writes into them.

use serde_json::{Value, json};

use super::role::Role;
use crate::model::Kind;
use crate::model::value::{entry, remove, set, set_default};
use crate::systems::deployment::{DEPLOYMENT, REPLICA_SET};
use crate::systems::leaderworkerset::LEADER_WORKER_SET;
use crate::systems::statefulset::STATEFUL_SET;

pub struct RoleWorkload {
    pub kind: &'static Kind,
    /// What lies between it and its pods.
    pub below: &'static [Kind],
    /// Whether the group rolls it by its partition. Otherwise the group passes on the count and the budget alone, and
    /// whatever else a command asks goes to the set itself.
    pub is_partitioned: bool,
    /// Whether an instance is a leader with workers. Such a set surges by itself, and names what to read below it.
    pub has_workers: bool,
    /// The fields of its spec that hold the template and the strategy.
    pub fields: [&'static str; 2],
    /// Writes the role's strategy, given as the group fills it in, into the spec of a set with this count.
    pub hand_down: fn(spec: &mut Value, role: Role, replicas: usize),
}

pub const WORKLOADS: &[RoleWorkload] = &[
    ON_PODS,
    RoleWorkload {
        kind: &DEPLOYMENT,
        below: &[REPLICA_SET],
        is_partitioned: false,
        hand_down: to_deployment,
        ..ON_PODS
    },
    RoleWorkload {
        kind: &LEADER_WORKER_SET,
        has_workers: true,
        fields: ["leaderWorkerTemplate", "rolloutStrategy"],
        hand_down: to_leader_worker_set,
        ..ON_PODS
    },
];

const ON_PODS: RoleWorkload = RoleWorkload {
    kind: &STATEFUL_SET,
    below: &[],
    is_partitioned: true,
    has_workers: false,
    fields: ["template", "strategy"],
    hand_down: to_stateful_set,
};

/// The role's pause and `minReadySeconds` are dropped.
fn to_leader_worker_set(spec: &mut Value, role: Role, replicas: usize) {
    remove(spec, &["minReadySeconds"]);
    remove(spec, &["selector"]);
    let (strategy, partition) = (role.strategy(), role.limit("partition", replicas));
    let limits =
        json!({"maxSurge": strategy["maxSurge"], "maxUnavailable": strategy["maxUnavailable"], "partition": partition});
    set(spec, &["rolloutStrategy", "rollingUpdateConfiguration"], limits);
}

/// The group lowers the partition step by step, down to the role's own.
fn to_stateful_set(spec: &mut Value, role: Role, replicas: usize) {
    set_default(spec, &["podManagementPolicy"], json!("Parallel"));
    let rolling = entry(spec, &["updateStrategy", "rollingUpdate"]);
    set(rolling, &["partition"], json!(role.limit("partition", replicas)));
    // A server without the gate drops this field.
    if remove(rolling, &["maxUnavailable"]).is_some() {
        set(rolling, &["maxUnavailable"], role.strategy()["maxUnavailable"].take());
    }
}

/// The role's partition, pause and `minReadySeconds` are dropped. Without a block of its own, the server's limits apply.
fn to_deployment(spec: &mut Value, role: Role, _replicas: usize) {
    remove(spec, &["minReadySeconds"]);
    remove(spec, &["strategy"]);
    for limit in
        ["maxSurge", "maxUnavailable"].into_iter().filter(|_| role.at("rolloutStrategy.rollingUpdate").is_object())
    {
        set(spec, &["strategy", "rollingUpdate", limit], role.strategy()[limit].take());
    }
}
