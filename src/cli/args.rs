//! Flags that several commands share.

use std::time::Duration;

use crate::cluster::parse_duration;
use crate::model::{Intent, MAX_REPLICAS, Problem, Read, Result};
use crate::run::Session;
use crate::run::target::Target;

#[derive(Debug, clap::Args)]
pub(super) struct TargetArgs {
    /// TYPE/NAME, TYPE NAME or NAME
    #[arg(value_name = "TARGET", required = true)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub part: PartFlags,
}

#[derive(Debug, clap::Args)]
pub(super) struct PartFlags {
    /// Only this role of an RBG group
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Only this component of a Cluster or CacheRuntime
    #[arg(long, value_name = "NAME", conflicts_with = "role")]
    component: Option<String>,
}

impl PartFlags {
    pub fn name(&self) -> Option<String> {
        self.role.clone().or_else(|| self.component.clone())
    }
}

impl TargetArgs {
    pub fn all(&self) -> Result<Vec<Target>> {
        Target::parse_all(&self.words)
    }

    pub fn one(&self) -> Result<Target> {
        Target::parse_one(&self.words)?.ok_or_else(|| Problem::usage("no target is named"))
    }

    /// An intent without requests for each target, with everything read that it and `also` need.
    pub async fn intents(&self, session: &mut Session, also: &[Read]) -> Result<Vec<Intent>> {
        let found = session.find(&self.all()?, also).await?;
        Ok(found
            .iter()
            .map(|object| Intent { target: object.reference(), part: self.part.name(), ..Intent::default() })
            .collect())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Until {
    /// Every instance is updated and ready
    Done,
    /// That, or the rollout rests at a pause, partition or window
    Held,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Waiting")]
pub(super) struct WaitFlags {
    /// Give up after this long, such as 90s or 10m [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "2m")]
    pub progress_deadline: Duration,
    /// What counts as success
    #[arg(long, value_enum, value_name = "STATE", default_value = "done")]
    pub until: Until,
}

/// A count of instances. Negative ones get here too, so that the message can be about the count.
pub(super) fn parse_count(text: &str) -> Result<usize, String> {
    if text.starts_with('+') {
        return Err("give the whole count; it cannot be relative".to_owned());
    }
    text.parse()
        .ok()
        .filter(|count| *count <= MAX_REPLICAS)
        .ok_or_else(|| format!("give a whole number from 0 to {MAX_REPLICAS}"))
}
