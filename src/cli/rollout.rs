//! The commands under `rollout`. `pause` and `resume` also stand alone.

use anyhow::bail;

use std::path::PathBuf;
use std::time::Duration;

use super::flags::{GlobalFlags, TargetArgs, WaitFlags, WriteFlags, parse_count, read_approved};
use super::terminal::{Exit, Terminal, print};
use crate::model::{Edit, Intent, Problem};
use crate::plan::gates::Risk;
use crate::plan::{Family, Scope};
use crate::procedures::{Restart, Undo};
use crate::render::{self, Format, Screen};
use crate::run::{self, Followed, Session};
use crate::systems::REGISTRY;

/// Follow a rollout to its end, and say why if it is stuck
///
/// It judges from instances and their pods, never from a counter or condition alone.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout status pd
  kubectl instance rollout status its/db sts/web --timeout 10m -o json
  kubectl instance rollout status pd --until held --watch=false")]
#[command(mut_arg("words", |words| words.required(false).required_unless_present("expect")))]
pub struct StatusArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// Follow the targets of this earlier plan -o json, once its changes have arrived
    #[arg(long, value_name = "FILE", conflicts_with_all = ["words", "role", "component"])]
    expect: Option<PathBuf>,
    /// With false, look once
    #[arg(short, long, action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_value = "true", default_missing_value = "true")]
    watch: bool,
    /// How to print progress; json is one line per change
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: StatusFormat,
    #[command(flatten)]
    waiting: WaitFlags,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum StatusFormat {
    Table,
    Wide,
    Json,
}

/// How long an approved change may take to arrive, unless `--timeout` says.
const ARRIVAL: Duration = Duration::from_secs(600);

impl StatusArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.targets.all()?;
        let approved = self.expect.as_deref().map(read_approved).transpose()?;
        let mut session = global.open(&[]).await?;
        let watching = self.watch && session.is_live();
        if self.waiting.stable_for.is_some() && !watching {
            bail!(
                Problem::usage("--stable-for needs a cluster to watch")
                    .with_hint("leave out --watch=false and --snapshot")
            );
        }
        let format = match self.output {
            StatusFormat::Table => Format::Table,
            StatusFormat::Wide => Format::Wide,
            StatusFormat::Json => Format::Json,
        };
        let mut terminal = Terminal::for_status(format, watching);
        let work = async |session: &mut Session| {
            let deadline = self.waiting.progress_deadline;
            let rollouts = if let Some(approved) = &approved {
                let patience =
                    if watching { self.waiting.timeout.map_or(ARRIVAL, |_| Duration::MAX) } else { Duration::ZERO };
                run::await_approved(session, approved, (patience, deadline), &mut terminal).await?
            } else {
                let scopes = session.find_scopes(&self.targets.all()?, self.targets.part.name()).await?;
                scopes.into_iter().map(|scope| Followed::new(scope, deadline)).collect()
            };
            if !watching {
                let scopes: Vec<_> = rollouts.into_iter().map(|each| each.scope).collect();
                return run::look_once(session, &scopes, deadline).await;
            }
            let rollouts = rollouts.into_iter().map(|each| each.stable_for(self.waiting.stable_for)).collect();
            run::follow(session, rollouts, &mut terminal).await
        };
        let ended = run::within_limits(&mut session, self.waiting.timeout, work).await;
        terminal.conclude(ended, self.waiting.until)
    }
}

/// Stop updates from starting
///
/// It uses the field that lasts. Where there is none, it holds by partition or window and remembers the earlier value.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance pause pd
  kubectl instance rollout pause cluster/shop --component postgres")]
pub struct PauseArgs {
    #[command(flatten)]
    flags: HoldFlags,
}

/// Let a paused rollout go on, and show the plan that this releases
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance resume pd --wait
  kubectl instance rollout resume sts/web --dry-run")]
pub struct ResumeArgs {
    #[command(flatten)]
    flags: HoldFlags,
}

#[derive(Debug, clap::Args)]
struct HoldFlags {
    #[command(flatten)]
    targets: TargetArgs,
    /// Write to the named object even if its owner would undo that
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl PauseArgs {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.flags.write.aim_at_hold();
        // A rollout in trouble is the usual reason to pause, so that must not stand in the way.
        self.flags.write.allow.push(Risk::Blocked);
        self.flags.run(global, Edit::Pause).await
    }
}

impl ResumeArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.flags.run(global, Edit::Resume).await
    }
}

impl HoldFlags {
    async fn run(self, global: &GlobalFlags, edit: Edit) -> anyhow::Result<Exit> {
        self.write.edit(global, &self.targets, edit, Intent { direct: self.direct, ..Intent::default() }).await
    }
}

/// Widen a canary, or end it so that every instance updates
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout promote pd --role decode --to 3
  kubectl instance rollout promote pd --wait")]
pub struct PromoteArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// Let this many instances be updated in all [default: every one]
    #[arg(long, visible_alias = "canary", value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    to: Option<usize>,
    /// Write to the named object even if its owner would undo that
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl PromoteArgs {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        if self.to.is_some() {
            self.write.aim_at_hold();
        }
        let base = Intent { direct: self.direct, ..Intent::default() };
        self.write.edit(global, &self.targets, Edit::Promote(self.to), base).await
    }
}

/// Replace the pods of all instances, or of named ones, within the budget
///
/// Pods are deleted in the controller's order, and volumes stay. The primary of a Cluster hands its role
/// over first. If the command is interrupted, run it again to resume.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout restart pd --role decode --wait
  kubectl instance rollout restart its/db --instance db-1")]
pub struct RestartArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// Restart only this instance (repeatable)
    #[arg(long = "instance", value_name = "NAME", value_delimiter = ',')]
    instances: Vec<String>,
    #[command(flatten)]
    write: WriteFlags,
}

impl RestartArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let target = self.target.one()?;
        let propose = async |session: &mut Session| {
            let scope = Scope::new(session.find_one(&target).await?.reference(), self.target.part.name());
            Ok(Restart::new(scope, self.instances))
        };
        self.write.run(global, propose).await
    }
}

/// List earlier templates, and what changed in each
///
/// Revisions that differ only in strategy are folded into one.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout history pd --role decode
  kubectl instance rollout history sts/web --revision 3 -o wide")]
pub struct HistoryArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// Show only this revision
    #[arg(long, value_name = "N")]
    revision: Option<i64>,
    /// How to print the revisions
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

impl HistoryArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let target = self.target.one()?;
        let mut session = global.open(&[]).await?;
        let object = session.find_one(&target).await?;
        let cx = session.cx();
        // An undo is written to the root owner, so its revisions are the ones to list.
        let family = Family::of(&object, cx)?;
        let scope = Scope::new(object.reference(), self.target.part.name());
        scope.views(cx)?;
        let part = scope.part_in_head(&family, cx)?;
        let mut histories = REGISTRY.require(&family.root)?.history(&family.root, part.as_deref(), cx)?;
        if let Some(wanted) = self.revision {
            histories.iter_mut().for_each(|history| history.revisions.retain(|each| each.revision == wanted));
            histories.retain(|history| !history.revisions.is_empty());
            if histories.is_empty() {
                let message = format!("{object} has no revision {wanted}");
                bail!(Problem::error(message).with_hint("leave out --revision to list them"));
            }
        }
        print(|out| render::histories(out, &histories, self.output, Screen::of_stdout()))?;
        Ok(Exit::Done)
    }
}

/// Restore an earlier template, and free the instances that would stay stranded
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout undo pd --role decode --wait
  kubectl instance rollout undo sts/web --to-revision 3")]
pub struct UndoArgs {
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

impl UndoArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        if self.write.undo_on_failure {
            bail!(
                Problem::usage("undoing an undo would put the bad release back")
                    .with_hint("leave out --undo-on-failure")
            );
        }
        let target = self.target.one()?;
        let propose = async |session: &mut Session| {
            let target = session.find_one(&target).await?.reference();
            let intent = Intent { target, part: self.target.part.name(), direct: self.direct, ..Intent::default() };
            // As in kubectl, revision 0 means the previous one.
            Ok(Undo::new(intent, self.to_revision.filter(|revision| *revision > 0), self.write.wait))
        };
        self.write.run(global, propose).await
    }
}
