//! The flags of every writing command, and the way from them to an exit code.

use std::path::PathBuf;

use super::args::{TargetArgs, Until, WaitFlags};
use super::exit::Exit;
use super::session::GlobalFlags;
use super::terminal::Terminal;
use crate::model::{Edit, Intent, Problem, Request, Result};
use crate::plan::gates::{Risk, Tripwire};
use crate::plan::other_writers;
use crate::render::{Format, Stage};
use crate::run::{self, DryRun, Proposal, Session, WriteOptions};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Writing")]
pub(super) struct WriteFlags {
    /// Show the plan and pass the gates, but store nothing
    #[arg(long, value_enum, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client", hide_default_value = true)]
    dry_run: DryRun,
    /// Stop with exit code 3 if the plan has any of these (comma-separated)
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<Tripwire>,
    /// Write although the plan has these (comma-separated)
    #[arg(long, value_enum, value_name = "RISK", value_delimiter = ',')]
    allow: Vec<Risk>,
    /// Do not ask before disrupting instances; this allows nothing else
    #[arg(short, long)]
    yes: bool,
    /// How to print the plan
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
    /// Follow the rollout to its end
    #[arg(long, help_heading = "Waiting", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "false",
        default_missing_value = "true",
        hide_default_value = true,
        hide_possible_values = true,
        value_name = "BOOL"
    )]
    wait: bool,
    #[command(flatten)]
    pub waiting: WaitFlags,
}

impl WriteFlags {
    pub fn options(&self) -> WriteOptions {
        WriteOptions {
            dry_run: self.dry_run,
            fail_on: self.fail_on.clone(),
            allow: self.allow.clone(),
            yes: self.yes,
            wait: self.wait,
            progress_deadline: self.waiting.progress_deadline,
        }
    }

    pub fn terminal(&self) -> Terminal {
        Terminal::for_plans(self.output, if self.dry_run == DryRun::None { Stage::BeforeWrite } else { Stage::DryRun })
    }

    /// For a command whose aim is a hold, so that reaching it is success.
    pub fn aim_at_hold(&mut self) {
        self.waiting.until = Until::Held;
    }

    /// Makes this a dry run that no risk stops.
    pub fn only_report(&mut self) {
        self.dry_run = DryRun::Client;
        self.also_allow(<Risk as clap::ValueEnum>::value_variants());
    }

    /// For a command that leaves no rollout behind.
    pub fn follow_nothing(&mut self) {
        self.wait = false;
    }

    pub fn also_allow(&mut self, risks: &[Risk]) {
        self.allow.extend(risks);
    }

    pub async fn open(&self, global: &GlobalFlags, files: &[PathBuf]) -> Result<Session> {
        if global.is_offline() && self.dry_run != DryRun::Client {
            return Err(Problem::usage("a snapshot cannot be written to")
                .with_hint("add --dry-run=client, or leave out --snapshot"));
        }
        global.open(files).await
    }

    /// Makes the change that `propose` finds, and follows it if asked to.
    pub async fn run<P: Proposal>(
        &self,
        global: &GlobalFlags,
        mut session: Session,
        mut terminal: Terminal,
        propose: impl AsyncFnOnce(&mut Session) -> Result<P>,
    ) -> Result<Exit> {
        let work = async |session: &mut Session| {
            let proposal = propose(session).await?;
            run::change(session, &proposal, &self.options(), &mut terminal).await
        };
        let ended = run::within_limits(&mut session, self.waiting.timeout, work).await;
        let exit = terminal.conclude(ended, self.waiting.until)?;
        if session.server_warned() && global.connection.warnings_as_errors == Some(true) {
            return Err(Problem::error("the server sent a warning, and --warnings-as-errors is set"));
        }
        Ok(exit)
    }

    /// Makes one edit on each target. `base` holds the settings that all their intents share.
    pub async fn edit(&self, global: &GlobalFlags, targets: &TargetArgs, edit: Edit, base: Intent) -> Result<Exit> {
        targets.all()?;
        let propose = async |session: &mut Session| {
            let found = targets.intents(session, &other_writers::autoscaler_reads(session.namespace())).await?;
            let complete = |Intent { target, part, .. }| Intent {
                target,
                part,
                requests: vec![Request::Edit(edit.clone())],
                ..base.clone()
            };
            Ok(found.into_iter().map(complete).collect::<Vec<_>>())
        };
        self.run(global, self.open(global, &[]).await?, self.terminal(), propose).await
    }
}
