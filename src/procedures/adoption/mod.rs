//! Brings running pods, Instances and volumes under a set, and lets them go again.
//!
//! One rule holds after every write: a member has no owner or a living one, and no running
//! controller sees a member that it would delete. [`Adoption`] and [`Release`] are settled from one
//! snapshot and rehearsed to their end on a copy of it, so that a refusal comes before the first
//! write. Each later step follows from the cluster alone.

mod adopt;
mod checks;
mod journal;
pub mod pods;
mod release;
pub mod steps;
mod survey;

use serde_json::Value;

use crate::model::{
    CLAIM, FieldChange, Kind, MAX_REPLICAS, Notice, Object, ObjectRef, POD, Plan, Problem, Query, Reason, Result,
    SERVICE, Snapshot, Write, redact,
};
use crate::plan::{Planned, Scope};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use steps::{Flow, Labels, labels_in};

pub use adopt::Adoption;
pub use checks::{not_remade, not_terminating};
pub use journal::{Journal, Phase, manifest_of};
pub use release::{Parting, Release};
pub use survey::{AdoptRequest, Policy};

const DISRUPTION_BUDGET: Kind = Kind::new("policy", "PodDisruptionBudget", "poddisruptionbudgets", &["v1"]);
const NETWORK_POLICY: Kind = Kind::new("networking.k8s.io", "NetworkPolicy", "networkpolicies", &["v1"]);

/// What the adopter's spec asks for under one instance's name.
#[derive(Debug, Clone, Default)]
pub struct Slot {
    pub name: String,
    /// What makes an Instance object a member.
    pub labels: Labels,
    pub pods: Vec<PodSlot>,
}

#[derive(Debug, Clone, Default)]
pub struct PodSlot {
    pub name: String,
    /// With a volume for each claim.
    pub template: Value,
    /// The Service under which a new pod has its DNS name.
    pub subdomain: String,
    pub labels: Labels,
    pub claims: Vec<ClaimSlot>,
}

#[derive(Debug, Clone, Default)]
pub struct ClaimSlot {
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

/// A kind that can adopt and release members.
pub trait Adopter: Sync {
    fn kind(&self) -> &'static Kind;

    /// The kind between the adopter and its pods, if its system has one.
    fn instance_kind(&self) -> Option<&'static Kind> {
        None
    }

    /// Whether this adopter's pods belong to Instances.
    fn has_instances(&self, _adopter: &Object) -> bool {
        self.instance_kind().is_some()
    }

    /// What is read beside pods, claims, Instances and Services.
    fn queries(&self, _namespace: &str) -> Vec<Query> {
        Vec::new()
    }

    /// Whether an Instance or pod looks as if an adopter of this name had made it.
    fn is_named_for(&self, adopter: &str, object: &Object) -> bool;

    /// The objects that the controller takes for members as soon as it runs, whether they were offered or not.
    fn counted(&self, _adopter: &Object, _: &Snapshot) -> Vec<Object> {
        Vec::new()
    }

    /// Overwrites what the manifest says of its members with what they are.
    fn describe(&self, manifest: &mut Value, offer: &Offer, snapshot: &Snapshot) -> Result<()>;

    /// Fills in the settings that keep members safe, where the user has not chosen.
    fn complete(&self, _manifest: &mut Value, _snapshot: &Snapshot) {}

    fn slots(&self, adopter: &Object, offer: &Offer, cx: Context) -> Result<Vec<Slot>>;

    /// How a pod or Instance differs from its slot in fields that cannot change on a running pod.
    fn drift(&self, member: &Object, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>>;

    /// The spec under which members are taken; the desired one follows as an ordinary update.
    fn interim(&self, adoption: &Adoption) -> Result<Object> {
        Ok(adoption.desired().clone())
    }

    /// Refuses what is unsafe with this controller alone.
    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()>;

    /// Holds the adopter still and makes every member its own.
    fn take(&self, adoption: &Adoption, cx: Context) -> Flow;

    /// Whether a rehearsal leaves all that the planner reads of an adopter that it created.
    fn is_rehearsed_in_full(&self) -> bool {
        false
    }

    /// What the adopter holds directly.
    fn held_by(&self, adopter: &Object, snapshot: &Snapshot) -> Vec<Object>;

    /// The labels that a released member loses.
    fn membership_labels(&self, _member: &Object) -> Vec<&'static str> {
        Vec::new()
    }

    /// Lets go of every member and deletes the adopter, which is gone once this passes.
    fn let_go(&self, adopter: &Object, look: &Parting) -> Flow;

    /// The one template that all the adopter's pods follow, if there is such.
    fn pod_template(&self, _adopter: &Object) -> Option<Value> {
        None
    }
}

/// The kind that gives up its pods for `--from`, and gets them back for `--to`.
pub trait Source: Sync {
    fn kind(&self) -> &'static Kind;

    /// The labels that only its controller gives a pod.
    fn identity_labels(&self) -> &'static [&'static str];

    /// The source as it was before any run of this adoption touched it.
    fn find(&self, request: &AdoptRequest, earlier: Option<&Journal>, snapshot: &Snapshot) -> Result<Option<Object>>;

    /// Refuses a source that cannot let go now, and any other set of its kind that wants a member.
    fn check(&self, adoption: &Adoption, snapshot: &Snapshot) -> Result<Vec<Notice>>;

    /// The manifest of the source `name` as it gets the members back.
    fn successor(&self, name: &str, release: &Release, earlier: &Journal, cx: Context) -> Result<Value>;

    /// Makes the successor over pods that have no owner.
    fn restore(&self, successor: &Object, pods: &[&Object], snapshot: &Snapshot) -> Flow;
}

/// The systems' parts in adoption.
pub struct Adopters {
    pub by_system: &'static [&'static [&'static dyn Adopter]],
    pub source: &'static dyn Source,
}

impl Adopters {
    fn of(&self, object: &ObjectRef) -> Result<&'static dyn Adopter> {
        let mut all = self.by_system.iter().copied().flatten().copied();
        all.find(|adopter| adopter.kind().matches(&object.api_version, &object.kind)).ok_or_else(|| {
            Problem::error(format!("{object} cannot adopt or release members"))
                .with_hint("name a set or an Instance of KubeBlocks or RBG; the command get lists the sets")
        })
    }

    /// An orphan carries no label that is known beforehand, so the whole namespace is read.
    fn queries(&self, target: &ObjectRef) -> Result<Vec<Query>> {
        let (adopter, namespace) = (self.of(target)?, &target.namespace);
        let all = |kind: &Kind| Query::all(*kind, namespace);
        let mut queries = vec![Query::named(*adopter.kind(), namespace, &target.name), Journal::to_read(target)];
        queries.extend([POD, CLAIM, SERVICE].iter().chain(adopter.instance_kind()).map(all));
        queries.extend(adopter.queries(namespace));
        queries.extend([self.source.kind(), &DISRUPTION_BUDGET, &NETWORK_POLICY].map(|kind| all(kind).optional()));
        Ok(queries)
    }
}

/// The plan that a rehearsal gave. It is never made again, so that the members stay pinned to their UIDs.
#[derive(Default)]
struct Rehearsed {
    queries: Vec<Query>,
    planned: Vec<Planned>,
    trials: Vec<Write>,
}

impl Rehearsed {
    fn new(queries: Vec<Query>, plan: Plan, followed: ObjectRef, snapshot: &Snapshot) -> Self {
        // A write to an object that has changed by then presumes steps that a dry run does not make.
        let is_as_read = |write: &&Write| match snapshot.find(&write.target()) {
            Some(query) => query.json() == write.object().json(),
            None => matches!(write, Write::Create(_)),
        };
        let trials = plan.writes.iter().filter(is_as_read).cloned().collect();
        let planned = Planned { stepwise: plan.writes.len(), plan, scope: Scope::new(followed, None) };
        Self { queries, planned: vec![planned], trials }
    }
}
/// A manifest with placeholders could be applied by mistake, so it is shown whole or not at all.
fn show_manifest(manifest: Value, plan: &mut Plan) {
    if redact::are_shown() || redact::secrets(&manifest).is_empty() {
        plan.manifest = Some(manifest);
    } else {
        let notice = Notice::new(Reason::ManifestHidden, "the manifest holds a credential, so it is not shown");
        plan.warnings.push(notice.with_hint("to see it, add --show-secrets"));
    }
}
