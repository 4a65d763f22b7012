//! RBG: InstanceSet and RoleInstanceSet, their instances, and the groups that own them.
//!
//! A [`set`] is read into members, which a [`simulation`] moves wave by wave. A [`group`] derives a
//! set for each role and steers those simulations as its controller steers the sets.

pub mod api;
pub(in crate::systems) mod coordination;
pub(in crate::systems) mod derive;
pub(in crate::systems) mod edit;
pub(in crate::systems) mod endings;
pub(in crate::systems) mod group;
pub(in crate::systems) mod group_set;
pub(in crate::systems) mod history;
pub(in crate::systems) mod instance;
pub(in crate::systems) mod parts;
pub(in crate::systems) mod replica;
pub(in crate::systems) mod role;
pub(in crate::systems) mod rollout;
pub(in crate::systems) mod set;
pub(in crate::systems) mod set_spec;
pub(in crate::systems) mod shape;
pub(in crate::systems) mod simulation;
pub(in crate::systems) mod stateful;
pub(in crate::systems) mod stateless;
pub(in crate::systems) mod template;
pub(in crate::systems) mod workloads;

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
