//! Tests that drive the built binary against a real etcd, API server and controller manager.

pub mod harness;
#[path = "../offline/support/mod.rs"]
pub mod support;

mod adoption;
mod connecting;
mod credentials;
mod faults;
mod fit;
mod input;
mod mirror;
mod node;
mod operations;
mod rbac;
mod release;
mod rollout;
mod screens;
mod stand_ins;
mod writes;
