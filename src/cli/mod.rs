//! The command line: one file per command.

mod adopt;
mod apply;
mod args;
mod candidates;
mod completion;
mod exit;
mod explain;
mod get;
mod history;
mod pause;
mod plan;
mod promote;
mod release;
mod request;
mod restart;
mod scale;
mod session;
mod status;
mod terminal;
mod undo;
mod write;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::completion::command_in_brief;
use self::exit::Exit;
use self::session::GlobalFlags;
use crate::model::{Problem, Result};

/// Preview, make and follow changes to KubeBlocks, RBG and Fluid workloads and StatefulSets
///
/// Shows which instances a change creates, deletes, recreates or restarts, in which waves and why.
/// Then it writes the change where it lasts, and follows the rollout to a true end.
#[derive(Parser)]
#[command(name = "kubectl-instance", bin_name = "kubectl instance", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  kubectl instance plan -f pd.yaml
  kubectl instance scale pd --role decode --replicas 6 --wait
  kubectl instance rollout status pd

Exit codes:
  0 done   1 error   2 wrong usage   3 stopped by a gate   4 stuck or reverted
  5 not finished   6 held with work left   7 partly written")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalFlags,
}

#[derive(Debug, Subcommand)]
enum Command {
    Plan(plan::Args),
    Apply(apply::Args),
    Scale(scale::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    /// Follow, pause, promote, restart or undo a rollout
    #[command(subcommand)]
    #[command(after_help = "\
Examples:
  kubectl instance rollout status pd
  kubectl instance rollout undo pd --role decode --wait")]
    Rollout(Rollout),
    Get(get::Args),
    Adopt(adopt::Args),
    Release(release::Args),
    Explain(explain::Args),
    Completion(completion::Args),
}

#[derive(Debug, Subcommand)]
enum Rollout {
    Status(status::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Promote(promote::Args),
    Restart(restart::Args),
    History(history::Args),
    Undo(undo::Args),
}

/// The definition behind help, completions and man pages.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    global.shape_output();
    let exit = in_runtime(&global, run(command, &global)).unwrap_or_else(|problem| {
        terminal::report(&problem);
        Exit::from(&problem)
    });
    exit.into()
}

async fn run(command: Command, global: &GlobalFlags) -> Result<Exit> {
    match command {
        Command::Plan(args) => args.run(global).await,
        Command::Apply(args) => args.run(global).await,
        Command::Scale(args) => args.run(global).await,
        Command::Pause(args) | Command::Rollout(Rollout::Pause(args)) => args.run(global).await,
        Command::Resume(args) | Command::Rollout(Rollout::Resume(args)) => args.run(global).await,
        Command::Rollout(Rollout::Status(args)) => args.run(global).await,
        Command::Rollout(Rollout::Promote(args)) => args.run(global).await,
        Command::Rollout(Rollout::Restart(args)) => args.run(global).await,
        Command::Rollout(Rollout::History(args)) => args.run(global).await,
        Command::Rollout(Rollout::Undo(args)) => args.run(global).await,
        Command::Get(args) => args.run(global).await,
        Command::Adopt(args) => args.run(global).await,
        Command::Release(args) => args.run(global).await,
        Command::Explain(args) => args.run(global),
        Command::Completion(args) => args.run().await,
    }
}

fn in_runtime(global: &GlobalFlags, work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    // A snapshot needs no worker threads, and starting them would show in a small plan's time.
    let mut builder = if global.is_offline() {
        tokio::runtime::Builder::new_current_thread()
    } else {
        tokio::runtime::Builder::new_multi_thread()
    };
    let runtime = builder.enable_all().build().map_err(|error| Problem::error(format!("cannot start: {error}")))?;
    let exit = runtime.block_on(work);
    // A hung credential plugin or name lookup must not keep the process alive.
    runtime.shutdown_background();
    exit
}
