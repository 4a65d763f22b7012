//! A folder for each system whose controllers are modelled. Only these know the name of a workload kind.

pub mod adoption;
mod fluid;
pub mod kubeblocks;
pub mod rbg;
pub mod statefulset;

use crate::sim::Registry;

pub static REGISTRY: Registry = Registry(&[&kubeblocks::SYSTEM, &rbg::SYSTEM, &fluid::SYSTEM, &statefulset::SYSTEM]);
