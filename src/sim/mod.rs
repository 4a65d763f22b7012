//! What all controllers share: one world and its wave loop, members, strategies, holds and history.

mod forecast;
pub mod hold;
pub mod ordinal;
pub mod removal;
mod workload;

use crate::model::Result;

pub use forecast::{End, SetForecast, Voters};
pub use workload::{Change, Context, Layout, Registry, Rescue, System, Tier, Workload};

pub fn forecast(change: Change, cx: Context) -> Result<Vec<SetForecast>> {
    cx.registry.require(change.desired)?.forecast(change, cx)
}

pub fn rescues(change: Change, cx: Context) -> Result<Vec<Rescue>> {
    cx.registry.require(change.desired)?.rescues(change, cx)
}

pub fn forecast_all<'a>(changes: impl Iterator<Item = Change<'a>>, cx: Context) -> Result<Vec<Vec<SetForecast>>> {
    changes.map(|change| forecast(change, cx)).collect()
}
