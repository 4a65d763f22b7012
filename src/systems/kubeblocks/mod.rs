//! KubeBlocks: InstanceSet and Instance, and the Clusters and Components that own them.

pub(super) mod adoption;
mod api;
mod derive;
mod edit;
mod ending;
mod history;
mod instance;
mod judge;
mod members;
mod names;
mod owner;
mod parts;
mod release;
mod replica;
mod rollout;
mod rules;
mod set;
mod shape;
mod spec;
mod surface;

use crate::sim::System;

pub static SYSTEM: System = System {
    name: release::NAME,
    versions: &["1.0", "1.1", "1.2"],
    gates: &[release::RESIZE_GATE, release::IGNORE_RESOURCES_GATE],
    workloads: &[&owner::Owner(&api::CLUSTER), &owner::Owner(&api::COMPONENT), &set::InstanceSet, &instance::Instance],
    other_kinds: &[api::DEFINITION, api::VERSION, api::OPS_REQUEST, api::DEPLOYMENT],
};
