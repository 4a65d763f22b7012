//! Tests that drive the built binary on files, with no cluster.

mod adoption;
mod completion;
mod docs;
mod films;
mod fluid;
mod gates;
mod generated;
mod get;
mod input;
mod kubeblocks;
mod kubeblocks_owners;
mod kubeblocks_properties;
mod ordinal_properties;
mod output;
mod packaging;
mod pairs;
mod rbg_edits;
mod rbg_plans;
mod rbg_properties;
mod rbg_status;
mod rbg_support;
mod recordings;
mod schemas;
mod statefulset;
pub mod support;
mod targets;
