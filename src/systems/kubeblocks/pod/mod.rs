//! What a spec does to one pod. Sets and Instances decide that alike.

mod judge;
mod likeness;

pub mod rules;
mod surface;

pub use judge::{Judge, PodState, Relapse, Verdict};
pub use rules::{Effect, Field};
pub use surface::{Surface, same_image};
