//! Fluid: AdvancedStatefulSet, and the CacheRuntimes that own them.

mod component;
mod runtime;
mod set;

use crate::model::Kind;
use crate::sim::System;
use crate::systems::statefulset::OrdinalSet;

const NAME: &str = "fluid";
const VERSIONS: &[&str] = &["v1alpha1"];
const RUNTIME: Kind = Kind::new("data.fluid.io", "CacheRuntime", "cacheruntimes", VERSIONS);
const CLASS: Kind = Kind::new("data.fluid.io", "CacheRuntimeClass", "cacheruntimeclasses", VERSIONS).cluster_scoped();
const SET: Kind =
    Kind::new("workload.fluid.io", "AdvancedStatefulSet", "advancedstatefulsets", VERSIONS).short(&["asts"]);

static SETS: OrdinalSet = OrdinalSet(&set::Advanced);

pub static SYSTEM: System = System {
    name: NAME,
    versions: &[],
    gates: &[],
    workloads: &[&runtime::CacheRuntime, &SETS],
    other_kinds: &[CLASS],
};
