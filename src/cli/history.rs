//! `rollout history`

use super::args::TargetArgs;
use super::exit::Exit;
use super::session::GlobalFlags;
use super::terminal::print;
use crate::model::{Problem, Result};
use crate::plan::{Family, Scope};
use crate::render::{self, Format, Screen};
use crate::systems::REGISTRY;

/// List earlier templates, and what changed in each
///
/// Revisions that differ only in strategy are folded into one.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout history pd --role decode
  kubectl instance rollout history sts/web --revision 3 -o wide")]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Show only this revision
    #[arg(long, value_name = "N")]
    revision: Option<i64>,
    /// How to print the revisions
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

impl Args {
    pub async fn run(self, global: &GlobalFlags) -> Result<Exit> {
        let target = self.target.one()?;
        let mut session = global.open(&[]).await?;
        let object = session.find_one(&target).await?;
        let cx = session.cx();
        // An undo is written to the head of the family, so its revisions are the ones to list.
        let family = Family::of(&object, cx)?;
        let scope = Scope::new(object.reference(), self.target.part.name());
        scope.views(cx)?;
        let part = scope.part_in_head(&family, cx)?;
        let mut histories = REGISTRY.require(&family.head)?.history(&family.head, part.as_deref(), cx)?;
        if let Some(wanted) = self.revision {
            histories.iter_mut().for_each(|history| history.revisions.retain(|each| each.revision == wanted));
            histories.retain(|history| !history.revisions.is_empty());
            if histories.is_empty() {
                return Err(Problem::error(format!("{object} has no revision {wanted}"))
                    .with_hint("leave out --revision to list them"));
            }
        }
        print(|out| render::histories(out, &histories, self.output, Screen::of_stdout()))?;
        Ok(Exit::Done)
    }
}
