//! What a kind of adopter needs of its members.

use serde_json::Value;

use super::flow::{Flow, Labels, labels_in};
use super::journal::Journal;
use super::steps::Adoption;
use super::{kubeblocks, rbg};
use crate::model::{FieldChange, Kind, MAX_REPLICAS, Object, ObjectRef, Problem, Read, Result, Snapshot};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;

/// What the adopter's spec asks for under one instance's name.
#[derive(Debug, Clone, Default)]
pub struct Place {
    pub name: String,
    /// What makes an Instance object a member.
    pub labels: Labels,
    pub pods: Vec<PodPlace>,
}

#[derive(Debug, Clone, Default)]
pub struct PodPlace {
    pub name: String,
    /// With a volume for each claim.
    pub template: Value,
    /// The Service under which a new pod has its DNS name.
    pub subdomain: String,
    pub labels: Labels,
    pub claims: Vec<ClaimPlace>,
}

#[derive(Debug, Clone, Default)]
pub struct ClaimPlace {
    pub name: String,
    /// The name of the claim template, and of the pod's volume.
    pub volume: String,
    pub labels: Labels,
}

/// The Instances and pods that were offered, and where they come from.
#[derive(Debug, Clone, Default)]
pub struct Offer {
    pub instances: Vec<Object>,
    pub pods: Vec<Object>,
    pub source: Option<Object>,
}

impl Offer {
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.instances.iter().chain(&self.pods)
    }

    /// How many replicas, counted from the ordinal `first`, reach the highest one that is offered to `set`.
    pub fn span(&self, set: &str, first: usize) -> usize {
        let ordinals =
            self.all().filter_map(|member| ordinal_in(member.name(), set)).filter(|ordinal| *ordinal < MAX_REPLICAS);
        ordinals.max().map_or(0, |highest| (highest + 1).saturating_sub(first))
    }

    /// The source's selector, or else the labels that all members have.
    pub fn selector(&self, template: &Value) -> Labels {
        let of_source =
            self.source.as_ref().map(|source| labels_in(&source.value()["spec"]["selector"]["matchLabels"]));
        of_source.filter(|labels| !labels.is_empty()).unwrap_or_else(|| labels_in(&template["metadata"]["labels"]))
    }
}

pub trait Adopter: Sync {
    fn kind(&self) -> &'static Kind;

    /// The kind between the adopter and its pods, if its system has one.
    fn instance_kind(&self) -> Option<&'static Kind>;

    /// Whether this adopter's pods belong to Instances.
    fn has_instances(&self, _adopter: &Object) -> bool {
        self.instance_kind().is_some()
    }

    /// What is read beside pods, claims, Instances and Services.
    fn reads(&self, _namespace: &str) -> Vec<Read> {
        Vec::new()
    }

    /// Whether an Instance or pod looks as if an adopter of this name had made it.
    fn is_named_for(&self, adopter: &str, object: &Object) -> bool;

    /// The objects that the controller takes for members as soon as it runs, whether they were offered or not.
    fn counted(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object>;

    /// Overwrites what the manifest says of its members with what they are.
    fn describe(&self, manifest: &mut Value, offer: &Offer, snapshot: &Snapshot) -> Result<()>;

    /// Fills in the settings that keep members safe, where the user has not chosen.
    fn complete(&self, _manifest: &mut Value, _snapshot: &Snapshot) {}

    fn places(&self, adopter: &Object, offer: &Offer, cx: Context) -> Result<Vec<Place>>;

    /// How a pod or Instance differs from its place in fields that cannot change on a running pod.
    fn drift(&self, member: &Object, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>>;

    /// The spec under which members are taken; the desired one follows as an ordinary update.
    fn interim(&self, adoption: &Adoption, _cx: Context) -> Result<Object> {
        Ok(adoption.blueprint.desired.clone())
    }

    /// Refuses what is unsafe with this controller alone.
    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()>;

    /// Holds the adopter still and makes every member its own.
    fn take(&self, adoption: &Adoption, cx: Context) -> Flow;

    /// Whether a rehearsal leaves all that the planner reads of an adopter that it created.
    fn is_rehearsed_in_full(&self) -> bool;

    /// What the adopter holds directly.
    fn held_by(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object>;

    /// The labels that a released member loses.
    fn membership_labels(&self, member: &Object) -> Vec<&'static str>;

    /// Lets go of every member and deletes the adopter, which is gone once this passes.
    fn let_go(&self, adopter: &Object, journal: &Journal, snapshot: &Snapshot) -> Flow;

    /// The one template that all the adopter's pods follow, if there is such.
    fn pod_template(&self, _adopter: &Object) -> Option<Value> {
        None
    }
}

fn all() -> impl Iterator<Item = &'static dyn Adopter> {
    kubeblocks::ADOPTERS.into_iter().chain(rbg::ADOPTERS)
}

pub fn adopter_kinds() -> impl Iterator<Item = &'static Kind> {
    all().map(Adopter::kind)
}

pub fn journal_read(adopter: &ObjectRef) -> Result<Read> {
    Ok(Journal::to_read(adopter_of(adopter)?.kind(), &adopter.namespace, &adopter.name))
}

pub fn adopter_of(object: &ObjectRef) -> Result<&'static dyn Adopter> {
    all().find(|adopter| adopter.kind().matches(&object.api_version, &object.kind)).ok_or_else(|| {
        Problem::error(format!("{object} cannot adopt or release members"))
            .with_hint("name a set or an Instance of KubeBlocks or RBG; the command get lists the sets")
    })
}
