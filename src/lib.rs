//! The inside of `kubectl instance`. The command line is the public interface; this library is not.
//!
//! A [`model::Snapshot`] and a [`model::ChangeSet`] give a [`model::Plan`], which `run` writes and
//! follows. `docs/architecture.md` says what each folder does and may use.

pub mod cli;
pub mod cluster;
pub mod manifest;
pub mod model;
pub mod plan;
pub mod pod;
mod procedures;
mod render;
mod run;
pub mod sim;
pub mod systems;
