//! A folder for each system whose controllers are modelled. Only these know the name of a workload kind.

mod deployment;
mod fluid;
mod kubeblocks;
mod leaderworkerset;
pub mod rbg;
mod statefulset;

use crate::procedures::adoption::Adopters;
use crate::sim::{KUBERNETES, Registry, System};

pub static REGISTRY: Registry =
    Registry(&[&kubeblocks::SYSTEM, &rbg::SYSTEM, &fluid::SYSTEM, &leaderworkerset::SYSTEM, &BUILT_IN]);

static BUILT_IN: System = System {
    name: KUBERNETES,
    versions: &[],
    gates: &[statefulset::MAX_UNAVAILABLE_GATE],
    workloads: &[&statefulset::STATEFUL_SETS, &deployment::Deployments],
    other_kinds: &[deployment::REPLICA_SET],
};

pub static ADOPTERS: Adopters = Adopters {
    by_system: &[&kubeblocks::adoption::ADOPTERS, &rbg::adoption::ADOPTERS],
    source: &statefulset::adoption::StatefulSets,
};
