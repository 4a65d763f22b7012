//! What the user asks `adopt` for.

use super::adopter::{adopter_of, journal_read};
use super::{DISRUPTION_BUDGET, NETWORK_POLICY};
use crate::model::{CLAIM, Kind, Object, ObjectRef, POD, Read, Result, SERVICE, Selector};
use crate::systems::statefulset::STATEFUL_SET;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Policy {
    /// The members must exist, and what they are wins over a given spec
    #[default]
    Adopt,
    /// The given spec wins; members that are missing are created
    AdoptOrCreate,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub adopter: ObjectRef,
    /// The adopter as applying the user's manifest would leave it.
    pub given: Option<Object>,
    pub policy: Policy,
    pub read_only: bool,
    /// The name of a StatefulSet.
    pub source: Option<String>,
    /// Each with the kinds that its type may mean.
    pub named: Vec<(Vec<Kind>, String)>,
    pub selector: Option<Selector>,
}

impl Request {
    /// An orphan carries no label that is known beforehand, so the whole namespace is read.
    pub fn reads(&self) -> Result<Vec<Read>> {
        let (adopter, namespace) = (adopter_of(&self.adopter)?, &self.adopter.namespace);
        let mut reads = vec![Read::named(*adopter.kind(), namespace, &self.adopter.name), journal_read(&self.adopter)?];
        reads.extend(
            [POD, CLAIM, SERVICE].iter().chain(adopter.instance_kind()).map(|kind| Read::all(*kind, namespace)),
        );
        reads.extend(adopter.reads(namespace));
        reads.extend(
            [STATEFUL_SET, DISRUPTION_BUDGET, NETWORK_POLICY].map(|kind| Read::all(kind, namespace).optional()),
        );
        reads.extend(self.source.iter().map(|name| Read::named(STATEFUL_SET, namespace, name)));
        Ok(reads)
    }

    pub(super) fn picks_members(&self) -> bool {
        self.source.is_some() || !self.named.is_empty() || self.selector.is_some()
    }

    pub(super) fn needs_every_member(&self) -> bool {
        self.policy == Policy::Adopt || self.read_only
    }

    /// Whether a given spec wins over the cluster.
    pub(super) fn wins(&self) -> bool {
        self.given.is_some() && self.policy == Policy::AdoptOrCreate
    }
}
