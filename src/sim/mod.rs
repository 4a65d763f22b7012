//! What all controllers share: one world and its wave loop, members, strategies, holds and history.

mod events;
mod forecast;
pub(crate) mod history;
pub(crate) mod hold;
pub(crate) mod ordinal;
pub(crate) mod pool;
pub(crate) mod replicas;
mod size;
mod workload;
mod world;

pub use events::{EventId, Member};
pub use forecast::{End, SetForecast, Voters, refusal, unobserved, view_of};
pub use workload::{
    Change, Context, Deletion, Influence, KUBERNETES, Layout, Registry, Rescue, System, Tier, Workload,
};
pub use world::{Counts, Id, Loaded, OneStep, Reconciler, Steering, World, forecast, forecast_all, rehearse, rescues};
