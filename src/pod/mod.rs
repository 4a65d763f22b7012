//! All that is true of pods under any controller.

pub(crate) mod defaults;
pub(crate) mod in_place;
pub(crate) mod merge;
mod state;
pub(crate) mod template;
pub(crate) mod validation;

pub use state::AsPod;
