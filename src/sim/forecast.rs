//! A controller's answer about one set.

use std::collections::HashSet;
use std::fmt::Display;

use super::{Context, Member};
use crate::model::value::items;
use crate::model::{
    FieldChange, FieldPath, Footprint, Notice, Object, Parameter, Reason, SetView, Step, Volume, diff, name_some,
};
use crate::pod::template::validation_error;
use crate::pod::validation::pod_error;

/// Where the controller comes to rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum End {
    /// No work is left.
    #[default]
    Finished,
    /// Work is left because the spec says so: pause, partition, window or OnDelete.
    Held(Notice),
    /// Work is left and the controller cannot do it. The notice names the instance in the way.
    Blocked(Notice),
    /// The API server or the controller refuses the spec.
    Rejected(Notice),
    /// The notice names the field or kind that is not modelled.
    Unknown(Notice),
}

impl End {
    pub fn not_modelled(what: impl Display) -> Self {
        Self::Unknown(Notice::new(Reason::FieldNotModelled, format!("{what} is not modelled")))
    }

    pub(super) fn being_deleted(object: &Object) -> Self {
        Self::Blocked(Notice::new(
            Reason::BeingDeleted,
            format!("{object} is being deleted, so its controller makes no change"),
        ))
    }
}

#[derive(Debug, Clone, Default)]
pub struct SetForecast {
    pub name: String,
    pub role: Option<String>,
    /// Such as `rbg@0.8`.
    pub controller: String,
    /// Instances before the first wave, once the work in flight has finished.
    pub instances: usize,
    /// How many of those are ready.
    pub ready: usize,
    /// The [`Step::overlap`] of its recreations.
    pub overlap: Option<usize>,
    /// The fewest that may be ready, where waves overlap by more than their steps show.
    pub fewest_ready: Option<usize>,
    /// The pods of those instances.
    pub pods: usize,
    /// Pods beside those, which are terminating and which the controller does not wait for.
    pub terminating: usize,
    /// What those instances hold.
    pub resources: Footprint,
    /// The fields that change, with paths from the set's root or, for an owner, from the role's.
    pub changes: Vec<FieldChange>,
    /// The world fills these in. Waves with the same index run together in all sets, so one may be empty.
    pub waves: Vec<Vec<Step>>,
    /// Groups of members among which the controller picks freely.
    pub ties: Vec<Vec<String>>,
    /// Whether `name` is a stand-in for one that the controller will generate.
    pub is_unnamed: bool,
    pub end: End,
    /// The instances left outdated.
    pub remaining: Vec<String>,
    /// The changed fields that have no effect.
    pub ignored: Vec<FieldPath>,
    pub volumes: Vec<Volume>,
    /// Each pod with a claim of its own that its successor would not mount.
    pub unmounted: Vec<(String, String)>,
    pub voters: Voters,
    /// How often the leading role of a database moves.
    pub failovers: usize,
    pub parameters: Vec<Parameter>,
    pub assumptions: Vec<Notice>,
    pub warnings: Vec<Notice>,
}

impl SetForecast {
    /// A set that starts from these members.
    pub fn of<'m, M: Member + 'm>(
        name: &str,
        controller: impl Display,
        members: impl IntoIterator<Item = &'m M>,
    ) -> Self {
        let mut set = Self::empty(name, controller);
        let count = |member: &M| {
            (set.instances, set.ready) = (set.instances + 1, set.ready + usize::from(member.is_ready()));
            set.pods += member.pod_count();
            member.resources()
        };
        Self { resources: members.into_iter().map(count).sum(), ..set }
    }

    pub fn is_stranded(&self) -> bool {
        matches!(&self.end, End::Blocked(notice) if notice.code == Reason::Stranded)
    }

    pub fn empty(name: &str, controller: impl Display) -> Self {
        Self { name: name.to_owned(), controller: controller.to_string(), ..Self::default() }
    }

    /// Says that the members of `live` were left out of the snapshot. Of a plain manifest that goes without saying.
    pub fn assume_members(&mut self, live: &Object) {
        let message = format!("the snapshot has no members of {live}, so they are taken to be healthy and current");
        self.assumptions.extend((!live.is_manifest()).then(|| Notice::new(Reason::MembersAssumed, message)));
    }
}

/// Says so if an object's controller has not seen its newest spec.
pub fn unobserved(object: &Object) -> Option<Notice> {
    (!object.is_manifest() && !object.is_observed()).then(|| {
        let message = format!("the controller has not yet seen generation {} of {object}", object.meta().generation);
        Notice::new(Reason::Unobserved, message)
    })
}

/// The view of a set as far as it is the same under every controller.
pub fn view_of(set: &Object, controller: impl Display, cx: Context) -> SetView {
    SetView {
        set: set.reference(),
        owners: cx.snapshot.owner_chain(set).owners.iter().map(Object::reference).collect(),
        controller: controller.to_string(),
        desired: 1,
        budget: 1,
        lag: unobserved(set),
        ..SetView::default()
    }
}

/// The members of a database that take part in its quorum.
#[derive(Debug, Clone, Default)]
pub struct Voters {
    pub names: HashSet<String>,
    /// How many of them are up before the first wave.
    pub up: usize,
}

/// Why the API server refuses a change to a built-in workload. Each check says whether it fails, and what it demands.
pub fn refusal(live: Option<&Object>, desired: &Object, immutable: &[&str], checks: &[(bool, &str)]) -> Option<Notice> {
    let changes = live.map(|live| diff::of_specs_beside("template", live, desired)).unwrap_or_default();
    let frozen = name_some(immutable.iter().filter(|field| changes.iter().any(|change| change.path.is_within(field))));
    if !frozen.is_empty() {
        let hint = "keep the live value; or delete the set with --cascade=orphan, apply it anew, and follow that \
                    plan's hint, since the old pods may have to be replaced";
        return Some(
            Notice::new(Reason::ImmutableField, format!("the API server refuses any change to {frozen}"))
                .with_hint(hint),
        );
    }
    let spec = &desired.value()["spec"];
    let of_pods = [
        (spec["template"]["spec"]["restartPolicy"] != "Always", "the template's restartPolicy must be Always"),
        (
            !spec["template"]["spec"]["activeDeadlineSeconds"].is_null(),
            "the template may not set activeDeadlineSeconds",
        ),
    ];
    let failed = checks.iter().chain(&of_pods).find_map(|&(fails, message)| fails.then_some(message));
    // The server lets a template pass that it has stored already.
    let is_new = live.is_none_or(|live| !diff::same(&live.value()["spec"]["template"], &spec["template"]));
    let is_claim = |name: &str| items(&spec["volumeClaimTemplates"]).iter().any(|it| it["metadata"]["name"] == name);
    let of_template = || is_new.then(|| pod_error(&spec["template"], is_claim)).flatten();
    let why = validation_error(spec).or(failed).map(str::to_owned).or_else(of_template)?;
    Some(Notice::new(Reason::InvalidSpec, format!("the API server refuses the spec: {why}")))
}
