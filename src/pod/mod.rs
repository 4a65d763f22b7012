//! All that is true of pods under any controller.

pub mod defaults;
pub mod in_place;
pub mod merge;
mod state;
pub mod template;

pub use state::AsPod;
