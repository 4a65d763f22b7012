//! All that is true of pods under any controller.

pub mod in_place;
pub mod template;
