//! `apply`

use super::exit::Exit;
use super::request::RequestFlags;
use super::session::GlobalFlags;
use super::write::WriteFlags;
use crate::model::{Problem, Result};
use crate::run::Session;

/// Show what a change does, and write it where it lasts
///
/// It takes what plan takes. With -f it keeps the last-applied annotation, so it mixes with kubectl apply.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance apply -f pd.yaml --wait
  kubectl instance apply pd --role decode --image sglang=sglang:v2 --canary 1
  kubectl instance apply -f db.yaml --fail-on recreate,outage --dry-run=server")]
pub(super) struct Args {
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub async fn run(mut self, global: &GlobalFlags) -> Result<Exit> {
        if !self.request.asks_for_change() {
            return Err(
                Problem::usage("there is nothing to apply").with_hint("give -f, --image, --replicas or --patch")
            );
        }
        if self.request.canary.is_some() {
            self.write.aim_at_hold();
        }
        let mut terminal = self.write.terminal();
        terminal.has_read_stdin = self.request.files.iter().any(|file| file.as_os_str() == "-");
        let requested = self.request.read(global, &mut terminal)?;
        let session = self.write.open(global, &self.request.files).await?;
        let propose = async |session: &mut Session| requested.intents(session).await;
        self.write.run(global, session, terminal, propose).await
    }
}
