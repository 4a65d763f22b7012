//! `rollout undo`

use super::args::TargetArgs;
use super::exit::Exit;
use super::session::GlobalFlags;
use super::write::WriteFlags;
use crate::model::{Intent, Result};
use crate::procedures::undo::Undo;
use crate::run::Session;

/// Restore an earlier template, and free the instances that would stay stranded
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout undo pd --role decode --wait
  kubectl instance rollout undo sts/web --to-revision 3")]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// A revision from rollout history [default: the last one that differs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..), allow_negative_numbers = true)]
    to_revision: Option<i64>,
    /// Write to the named object even if its owner would undo that
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(self, global: &GlobalFlags) -> Result<Exit> {
        let target = self.target.one()?;
        let propose = async |session: &mut Session| {
            let target = session.find_one(&target).await?.reference();
            let intent = Intent { target, part: self.target.part.name(), direct: self.direct, ..Intent::default() };
            // As in kubectl, revision 0 means the previous one.
            Ok(Undo::new(intent, self.to_revision.filter(|revision| *revision > 0), self.write.options().wait))
        };
        self.write.run(global, self.write.open(global, &[]).await?, self.write.terminal(), propose).await
    }
}
