//! Brings running pods, Instances and volumes under a set, and lets them go again.
//!
//! One rule holds after every write: a member has no owner or a living one, and no running
//! controller sees a member that it would delete. [`Adoption`] and [`Release`] are settled from one
//! snapshot and rehearsed to their end on a copy of it, so that a refusal comes before the first
//! write. Each later step follows from the cluster alone.

mod adopter;
mod blueprint;
mod checks;
mod flow;
mod journal;
mod kubeblocks;
mod pods;
mod rbg;
mod release;
mod report;
mod request;
mod selection;
mod selectors;
mod source;
mod steps;
mod survey;

pub use adopter::{adopter_kinds, journal_read};
pub use blueprint::lifted;
pub use release::{Release, is_journalled};
pub use report::Outlook;
pub use request::{Policy, Request};
pub use steps::Adoption;

use crate::model::{Kind, SERVICE};

const EVENT: Kind = Kind::new("", "Event", "events", &["v1"]);
const DISRUPTION_BUDGET: Kind = Kind::new("policy", "PodDisruptionBudget", "poddisruptionbudgets", &["v1"]);
const NETWORK_POLICY: Kind = Kind::new("networking.k8s.io", "NetworkPolicy", "networkpolicies", &["v1"]);
const REVISION_LABEL: &str = "controller-revision-hash";
