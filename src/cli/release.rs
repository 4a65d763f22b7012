//! `release`

use super::adopt::parse_statefulset;
use super::exit::Exit;
use super::session::GlobalFlags;
use super::write::WriteFlags;
use crate::model::{Problem, Result};
use crate::run::target::Target;
use crate::run::{Handover, Session, find_adopter};

/// Delete a set or Instance, and leave its members running with their volumes
///
/// Its manifest is kept in the journal. If the command is interrupted, run it again to resume.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance release its/db --dry-run
  kubectl instance release its/db --to statefulset/db --wait")]
pub(super) struct Args {
    /// TYPE/NAME, TYPE NAME or NAME
    #[arg(value_name = "TARGET", required = true)]
    words: Vec<String>,
    /// Give the members back to the StatefulSet that they were adopted from
    #[arg(long, value_name = "statefulset/NAME", value_parser = parse_statefulset)]
    to: Option<String>,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(mut self, global: &GlobalFlags) -> Result<Exit> {
        let target = Target::parse_one(&self.words)?.ok_or_else(|| Problem::usage("no target is named"))?;
        if self.to.is_none() {
            self.write.follow_nothing();
        }
        let propose = async |session: &mut Session| {
            let adopter = find_adopter(session, &target).await?;
            Handover::release(session, adopter, self.to.as_deref()).await
        };
        self.write.run(global, self.write.open(global, &[]).await?, self.write.terminal(), propose).await
    }
}
