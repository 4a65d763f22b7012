//! KubeBlocks: InstanceSet and Instance, and the Clusters and Components that own them.

pub(in crate::systems) mod api;
pub(in crate::systems) mod derive;
pub(in crate::systems) mod edit;
pub(in crate::systems) mod ending;
pub(in crate::systems) mod history;
pub(in crate::systems) mod instance;
pub(in crate::systems) mod judge;
pub(in crate::systems) mod members;
pub(in crate::systems) mod names;
pub(in crate::systems) mod owner;
pub(in crate::systems) mod parts;
pub(in crate::systems) mod release;
pub(in crate::systems) mod replica;
pub(in crate::systems) mod rollout;
pub(in crate::systems) mod rules;
pub(in crate::systems) mod set;
pub(in crate::systems) mod shape;
pub(in crate::systems) mod spec;
pub(in crate::systems) mod surface;

use crate::sim::System;

pub static SYSTEM: System = System {
    name: release::NAME,
    versions: &["1.0", "1.1", "1.2"],
    gates: &[release::RESIZE_GATE, release::IGNORE_RESOURCES_GATE],
    workloads: &[&owner::Owner(&api::CLUSTER), &owner::Owner(&api::COMPONENT), &set::InstanceSet, &instance::Instance],
    other_kinds: &[api::DEFINITION, api::VERSION, api::OPS_REQUEST, api::DEPLOYMENT],
};
