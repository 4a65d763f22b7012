//! KubeBlocks: InstanceSet and Instance, and the Clusters and Components that own them.

pub(super) mod adoption;
mod api;
mod catalog;
mod child;
mod config_template;
mod derive;
mod edit;
mod ending;
mod history;
mod instance;
mod judge;
mod members;
mod mutable;
mod names;
mod operate;
mod operator;
mod ops_request;
mod owner;
mod parameters;
mod parts;
mod predecessor;
mod progress;
mod replica;
mod rollout;
mod rounds;
mod rules;
mod schema;
mod set;
mod spec;
mod upgrade;

use crate::sim::System;

pub static SYSTEM: System = System {
    name: operator::NAME,
    versions: &["1.0", "1.1", "1.2"],
    gates: &[operator::RESIZE_GATE, operator::IGNORE_RESOURCES_GATE],
    workloads: &[&owner::Owner(&api::CLUSTER), &owner::Owner(&api::COMPONENT), &set::InstanceSet, &instance::Instance],
    other_kinds: &[
        api::DEFINITION,
        api::VERSION,
        api::TOPOLOGIES,
        api::SHARDING,
        api::OPS_REQUEST,
        api::OLD_OPS_REQUEST,
        api::PARAMETERS,
        api::RENDERER,
        api::COMPONENT_PARAMETER,
    ],
};
