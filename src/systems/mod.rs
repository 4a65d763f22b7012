//! A folder for each system whose controllers are modelled. Only these know the name of a workload kind.

mod fluid;
pub mod kubeblocks;
pub mod rbg;
pub mod statefulset;

use crate::procedures::adoption::Adopters;
use crate::sim::Registry;

pub static REGISTRY: Registry = Registry(&[&kubeblocks::SYSTEM, &rbg::SYSTEM, &fluid::SYSTEM, &statefulset::SYSTEM]);

pub static ADOPTERS: Adopters = Adopters {
    by_system: &[&kubeblocks::adoption::ADOPTERS, &rbg::adoption::ADOPTERS],
    source: &statefulset::adoption::StatefulSets,
};
