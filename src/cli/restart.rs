//! `rollout restart`

use super::args::TargetArgs;
use super::exit::Exit;
use super::session::GlobalFlags;
use super::write::WriteFlags;
use crate::model::Result;
use crate::plan::Scope;
use crate::procedures::restart::Restart;
use crate::run::Session;

/// Replace the pods of all instances, or of named ones, within the budget
///
/// Pods are deleted in the controller's order, and volumes stay. The command runs until it has deleted
/// the last one. If it is interrupted, run it again to resume.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout restart pd --role decode --wait
  kubectl instance rollout restart its/db --instance db-1")]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Restart only this instance (repeatable)
    #[arg(long = "instance", value_name = "NAME", value_delimiter = ',')]
    instances: Vec<String>,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(self, global: &GlobalFlags) -> Result<Exit> {
        let target = self.target.one()?;
        let propose = async |session: &mut Session| {
            let scope = Scope::new(session.find_one(&target).await?.reference(), self.target.part.name());
            Ok(Restart::new(scope, self.instances))
        };
        self.write.run(global, self.write.open(global, &[]).await?, self.write.terminal(), propose).await
    }
}
