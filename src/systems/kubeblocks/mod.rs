//! KubeBlocks: InstanceSet and Instance, and the Clusters and Components that own them.

pub(in crate::systems) mod api;
pub(in crate::systems) mod blueprint;
mod changes;
mod edit;
mod explain;
mod hints;
mod instance;
mod member;
pub(in crate::systems) mod names;
mod ordinals;
mod owner;
pub(in crate::systems) mod packed;
pub(in crate::systems) mod pod;
pub(in crate::systems) mod release;
pub(in crate::systems) mod set;
mod shape;
pub(in crate::systems) mod spec;

use crate::sim::System;

pub static SYSTEM: System = System {
    name: release::NAME,
    versions: &["1.0", "1.1", "1.2"],
    gates: &[release::RESIZE_GATE, release::IGNORE_RESOURCES_GATE],
    workloads: &[&owner::Owner(&api::CLUSTER), &owner::Owner(&api::COMPONENT), &set::InstanceSet, &instance::Instance],
    other_kinds: &[api::DEFINITION, api::VERSION, api::OPS_REQUEST, api::DEPLOYMENT],
};
