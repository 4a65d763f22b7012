//! `plan`

use std::time::Duration;

use super::exit::Exit;
use super::request::RequestFlags;
use super::session::GlobalFlags;
use super::terminal::{Terminal, print};
use crate::cluster::parse_duration;
use crate::model::Result;
use crate::plan::gates::{self, Tripwire};
use crate::render::{self, Format, Screen, Stage};
use crate::run::{self, Procedure, Proposal, Session};

/// Show what a change would do to instances, without writing anything
///
/// With no change, it shows what the controller still has to do. It needs read verbs only.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance plan -f pd.yaml
  kubectl instance plan pd --role decode --image sglang=sglang:v2
  kubectl instance plan its/db --replicas 1 --fail-on volume-deletion
  kubectl instance plan --snapshot old.yaml -f new.yaml -o markdown")]
pub(super) struct Args {
    #[command(flatten)]
    request: RequestFlags,
    /// Exit with code 3 if the plan has any of these (comma-separated)
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<Tripwire>,
    /// How to print the plan
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Give up after this long, such as 30s [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub async fn run(self, global: &GlobalFlags) -> Result<Exit> {
        let requested = self.request.read(global, &mut Terminal::for_plans(self.output, Stage::Preview))?;
        let mut session = global.open(&self.request.files).await?;
        let work = async |session: &mut Session| {
            let intents = requested.intents(session).await?;
            session.load(|cx| intents.reads(cx)).await?;
            intents.plan(session.cx(), &[])
        };
        let plans: Vec<_> =
            run::within_limits(&mut session, self.timeout, work).await?.into_iter().map(|each| each.plan).collect();
        print(|out| render::plans(out, &plans, self.output, Stage::Preview, Screen::of_stdout()))?;
        plans.iter().try_for_each(|plan| gates::check_tripwires(plan, &self.fail_on))?;
        Ok(Exit::Done)
    }
}
