//! `rollout status`

use super::args::{TargetArgs, WaitFlags};
use super::exit::Exit;
use super::session::GlobalFlags;
use super::terminal::Terminal;
use crate::model::Result;
use crate::plan::Scope;
use crate::render::Format;
use crate::run::{self, Followed, Session};

/// Follow a rollout to its end, and say why if it is stuck
///
/// It judges from instances and their pods, never from a counter or condition alone.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance rollout status pd
  kubectl instance rollout status its/db sts/web --timeout 10m -o json
  kubectl instance rollout status pd --until held --watch=false")]
pub(super) struct Args {
    #[command(flatten)]
    targets: TargetArgs,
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

impl Args {
    pub async fn run(self, global: &GlobalFlags) -> Result<Exit> {
        self.targets.all()?;
        let mut session = global.open(&[]).await?;
        let watching = self.watch && session.is_live();
        let format = match self.output {
            StatusFormat::Table => Format::Table,
            StatusFormat::Wide => Format::Wide,
            StatusFormat::Json => Format::Json,
        };
        let mut terminal = Terminal::for_status(format, watching);
        let work = async |session: &mut Session| {
            let scopes: Vec<_> = self
                .targets
                .intents(session, &[])
                .await?
                .into_iter()
                .map(|intent| Scope::new(intent.target, intent.part))
                .collect();
            if !watching {
                return run::look_once(session, &scopes, self.waiting.progress_deadline).await;
            }
            run::follow(
                session,
                scopes.into_iter().map(Followed::new).collect(),
                self.waiting.progress_deadline,
                &mut terminal,
            )
            .await
        };
        let ended = run::within_limits(&mut session, self.waiting.timeout, work).await;
        terminal.conclude(ended, self.waiting.until)
    }
}
