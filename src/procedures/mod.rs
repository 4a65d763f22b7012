//! Commands of several writes, each of which follows from the snapshot alone, so that a rerun resumes.

pub mod guard;
pub mod restart;
pub mod undo;

use crate::model::{Result, Status};
use crate::plan::{self, Patience, Scope};
use crate::sim::Context;

/// The status of a scope with the procedures that are open in it, and how many waves are still to start.
pub fn status(scope: &Scope, cx: Context, patience: &mut Patience) -> Result<(Status, usize)> {
    let (mut status, waves_left) = plan::status(scope, cx, patience)?;
    status.warnings.extend(restart::open_restarts(&status.sets, cx));
    Ok((status, waves_left))
}
