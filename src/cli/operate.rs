//! `stop`, `start` and `switchover`, which are KubeBlocks' own operations.

use super::flags::{GlobalFlags, TargetArgs, WriteFlags};
use super::terminal::Exit;
use crate::model::{Intent, Operation, Request};
use crate::run::Session;

/// KubeBlocks: delete the pods of a Cluster or of one component, and keep their volumes
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance stop cluster/shop --wait
  kubectl instance stop shop --component proxy")]
pub struct StopArgs {
    #[command(flatten)]
    flags: OperationFlags,
}

/// KubeBlocks: bring the pods of a stopped Cluster or component back
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance start cluster/shop --wait")]
pub struct StartArgs {
    #[command(flatten)]
    flags: OperationFlags,
}

/// KubeBlocks: move the primary role of a component to another instance
///
/// It creates an OpsRequest of the type Switchover, or follows one that is still running.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance switchover cluster/shop --wait
  kubectl instance switchover shop --to shop-postgresql-1 --wait")]
pub struct SwitchoverArgs {
    /// The instance that is to be the primary [default: the database picks one]
    #[arg(long, value_name = "INSTANCE")]
    to: Option<String>,
    #[command(flatten)]
    flags: OperationFlags,
}

#[derive(Debug, clap::Args)]
struct OperationFlags {
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    write: WriteFlags,
}

impl StopArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.flags.run(global, Operation::Stop).await
    }
}

impl StartArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.flags.run(global, Operation::Start).await
    }
}

impl SwitchoverArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.flags.targets.one()?;
        self.flags.run(global, Operation::Switchover { from: None, to: self.to }).await
    }
}

impl OperationFlags {
    async fn run(self, global: &GlobalFlags, operation: Operation) -> anyhow::Result<Exit> {
        self.targets.all()?;
        let propose = async |session: &mut Session| {
            let ask = |intent| Intent { requests: vec![Request::Operate(operation.clone())], ..intent };
            Ok(self.targets.intents(session, &[]).await?.into_iter().map(ask).collect::<Vec<_>>())
        };
        self.write.run(global, propose).await
    }
}
