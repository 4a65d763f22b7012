//! RBG: InstanceSet and RoleInstanceSet, their instances, and the groups that own them.

pub(super) mod adoption;
pub mod api;
mod coordination;
mod derive;
mod edit;
mod endings;
mod group;
mod group_set;
mod history;
mod instance;
mod parts;
mod replica;
mod role;
mod rollout;
mod schema;
mod set;
mod set_spec;
mod simulation;
mod stateful;
mod stateless;
mod template;
mod workloads;

use crate::sim::System;
use api::{ADAPTER, POLICY, PROFILE, V1ALPHA1, V1ALPHA2, WEBHOOK, WEBHOOK_GATE};

pub static SYSTEM: System = System {
    name: "rbg",
    versions: &["0.6", "0.7", "0.8"],
    gates: &[WEBHOOK_GATE],
    workloads: &[
        &group_set::GroupSets,
        &group::Groups,
        &set::Sets(&V1ALPHA2),
        &set::Sets(&V1ALPHA1),
        &instance::Instances(&V1ALPHA2),
        &instance::Instances(&V1ALPHA1),
    ],
    other_kinds: &[ADAPTER, POLICY, PROFILE, WEBHOOK],
};
