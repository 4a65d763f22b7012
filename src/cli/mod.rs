//! The command line: its commands, and the one place where an error becomes an exit code.

mod adopt;
mod change;
mod completion;
mod edits;
mod flags;
mod get;
mod operate;
mod rollout;
mod terminal;

use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use futures::FutureExt;

use crate::model::Problem;
use adopt::{AdoptArgs, ReleaseArgs};
use change::{ApplyArgs, PlanArgs, ScaleArgs};
use completion::CompletionArgs;
use flags::GlobalFlags;
use get::{ExplainArgs, GetArgs};
use operate::{StartArgs, StopArgs, SwitchoverArgs};
use rollout::{HistoryArgs, PauseArgs, PromoteArgs, RestartArgs, ResumeArgs, StatusArgs, UndoArgs};
use terminal::Exit;

pub use completion::command_in_brief;

/// Preview, make and follow changes to KubeBlocks, RBG, Fluid, LeaderWorkerSet and built-in workloads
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
    Plan(PlanArgs),
    Apply(ApplyArgs),
    Scale(ScaleArgs),
    Pause(PauseArgs),
    Resume(ResumeArgs),
    /// Follow, pause, promote, restart or undo a rollout
    #[command(subcommand)]
    #[command(after_help = "\
Examples:
  kubectl instance rollout status pd
  kubectl instance rollout undo pd --role decode --wait")]
    Rollout(Rollout),
    Stop(StopArgs),
    Start(StartArgs),
    Switchover(SwitchoverArgs),
    Get(GetArgs),
    Adopt(AdoptArgs),
    Release(ReleaseArgs),
    Explain(ExplainArgs),
    Completion(CompletionArgs),
}

#[derive(Debug, Subcommand)]
enum Rollout {
    Status(StatusArgs),
    Pause(PauseArgs),
    Resume(ResumeArgs),
    Promote(PromoteArgs),
    Restart(RestartArgs),
    History(HistoryArgs),
    Undo(UndoArgs),
}

/// The definition behind help, completions and man pages.
pub fn command() -> clap::Command {
    Cli::command()
}

// Defining every command, each with a copy of the global flags, would be a tenth of a small plan's time.
#[derive(Parser)]
struct PlanAlone {
    #[command(flatten)]
    args: PlanArgs,
    #[command(flatten)]
    global: GlobalFlags,
}

fn parse() -> Cli {
    let mut words = std::env::args_os().skip(1).peekable();
    match words.peek().is_some_and(|first| first == "plan").then(|| PlanAlone::try_parse_from(words)) {
        Some(Ok(PlanAlone { args, global })) => Cli { command: Command::Plan(args), global },
        _ => Cli::parse(),
    }
}

pub fn main() -> ExitCode {
    let Cli { command, global } = parse();
    global.shape_output();
    // Rounding each worker's heap up to huge pages would be a quarter of a live plan's memory, and the server sets its pace.
    #[cfg(target_os = "linux")]
    if matches!(command, Command::Plan(_)) && !global.is_offline() {
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    let exit = in_runtime(&global, run(command, &global)).unwrap_or_else(|error| {
        let problem = error.downcast().unwrap_or_else(|untyped| Problem::error(format!("{untyped:#}")));
        terminal::report(&problem);
        Exit::from(&problem)
    });
    exit.into()
}

async fn run(command: Command, global: &GlobalFlags) -> anyhow::Result<Exit> {
    // Boxed, or they would be optimised as one huge function.
    let work = match command {
        Command::Plan(args) => args.run(global).boxed_local(),
        Command::Apply(args) => args.run(global).boxed_local(),
        Command::Scale(args) => args.run(global).boxed_local(),
        Command::Pause(args) | Command::Rollout(Rollout::Pause(args)) => args.run(global).boxed_local(),
        Command::Resume(args) | Command::Rollout(Rollout::Resume(args)) => args.run(global).boxed_local(),
        Command::Rollout(Rollout::Status(args)) => args.run(global).boxed_local(),
        Command::Rollout(Rollout::Promote(args)) => args.run(global).boxed_local(),
        Command::Rollout(Rollout::Restart(args)) => args.run(global).boxed_local(),
        Command::Rollout(Rollout::History(args)) => args.run(global).boxed_local(),
        Command::Rollout(Rollout::Undo(args)) => args.run(global).boxed_local(),
        Command::Stop(args) => args.run(global).boxed_local(),
        Command::Start(args) => args.run(global).boxed_local(),
        Command::Switchover(args) => args.run(global).boxed_local(),
        Command::Get(args) => args.run(global).boxed_local(),
        Command::Adopt(args) => args.run(global).boxed_local(),
        Command::Release(args) => args.run(global).boxed_local(),
        Command::Explain(args) => return args.run(global),
        Command::Completion(args) => args.run().boxed_local(),
    };
    work.await
}

fn in_runtime(global: &GlobalFlags, work: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    // A snapshot needs no worker threads or sockets, and starting them would show in a small plan's time.
    let runtime = if global.is_offline() {
        tokio::runtime::Builder::new_current_thread().enable_time().build()
    } else {
        tokio::runtime::Builder::new_multi_thread().enable_all().build()
    };
    let runtime = runtime.context("cannot start")?;
    let exit = runtime.block_on(work);
    // A hung credential plugin or name lookup must not keep the process alive.
    runtime.shutdown_background();
    exit
}
