//! Drives a command against a cluster: reads, gates, guarded writes, deadlines and following.

mod adopt;
mod change;
mod fit;
mod follow;
mod recover;
mod release;
mod session;
mod steps;
pub mod target;

use futures::future::LocalBoxFuture;

use crate::model::{Notice, Report, Status, Timing};

pub use adopt::{find_adopter, settle_adoption, settle_release};
pub use change::{DryRun, WriteOptions, change, judge};
pub use fit::plan_and_check;
pub use follow::{Followed, await_approved, follow, look_once};
pub use recover::undo_failed;
pub use release::complete_release;
pub use session::{Session, not_writable, within_limits};

pub trait Console {
    /// Shows plans that may yet be made again after a conflict.
    fn show_plans(&mut self, report: &Report);

    /// The plans last shown are the final ones.
    fn settle_plans(&mut self);

    /// Asks a person. Nothing with nobody to ask.
    fn confirm(&mut self, question: &str) -> LocalBoxFuture<'static, Option<bool>>;

    fn note(&mut self, text: &str);

    /// A note on what a command waits for between its own steps.
    fn note_wait(&mut self, text: &str, timing: &Timing);

    fn warn(&mut self, warning: &Notice);

    fn show_progress(&mut self, statuses: &[Status]);
}
