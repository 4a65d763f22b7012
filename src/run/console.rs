//! How a run talks to whoever started it.

use futures::future::LocalBoxFuture;

use crate::model::{Notice, Plan, Status};

pub trait Console {
    /// Shows plans that may yet be made again after a conflict.
    fn show_plans(&mut self, plans: &[Plan]);

    /// The plans last shown are the final ones.
    fn settle_plans(&mut self);

    /// Asks a person. Nothing with nobody to ask.
    fn confirm(&mut self, question: &str) -> LocalBoxFuture<'static, Option<bool>>;

    fn note(&mut self, text: &str);

    fn warn(&mut self, warning: &Notice);

    fn show_progress(&mut self, statuses: &[Status]);
}
