//! The differences between releases, and how to tell which one is running.

use super::api::SET;
use crate::model::value::{items, text};
use crate::model::{Notice, Object, Overrides, Problem, Query, Reason, Result, Rounding, Selector, Snapshot, Step};
use crate::sim::{Context, SetForecast};
use crate::systems::deployment::DEPLOYMENT;

pub const NAME: &str = "kubeblocks";
pub const RESIZE_GATE: &str = "IN_PLACE_POD_VERTICAL_SCALING";
pub const IGNORE_RESOURCES_GATE: &str = "IGNORE_POD_VERTICAL_SCALING";

type Version = (u32, u32, Option<u32>);

/// What `rollingUpdate.replicas` means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Window {
    /// Only the first so many members of the update order are updated.
    Positions(Rounding),
    /// All members are updated, but at most so many in one pass.
    PerPass,
}

#[derive(Debug, Clone, Copy)]
pub struct Traits {
    pub line: &'static str,
    pub window: Window,
    /// Whether a Pending pod is replaced outside the window too.
    pub replaces_pending_anywhere: bool,
    /// Whether an image's registry and path count as a difference.
    pub compares_whole_images: bool,
    /// Whether `config.kubeblocks.io/restart*` annotations are part of a pod's revision.
    pub restarts_on_config_annotation: bool,
    /// Whether a pod without a revision label is taken to be current.
    pub trusts_unlabelled_pods: bool,
    /// Whether a pod without an owner is made again once an update has deleted it, although no event tells of that.
    pub replaces_ownerless_pods: bool,
    /// Whether a set is ignored unless it has the API version annotation.
    pub needs_api_annotation: bool,
    /// Whether a set has `stop`. Otherwise its Component scales it to 0 and retains the volumes.
    pub has_stop: bool,
    /// Whether a parameter's value must have its schema's type, and one that fails keeps later ones from changing.
    pub checks_parameters: bool,
    /// The fields of a set's spec that only other releases have.
    pub lacks: &'static [&'static str],
}

const V1_2: Traits = Traits {
    line: "1.2",
    window: Window::Positions(Rounding::Up),
    replaces_pending_anywhere: false,
    compares_whole_images: false,
    restarts_on_config_annotation: false,
    trusts_unlabelled_pods: true,
    replaces_ownerless_pods: false,
    needs_api_annotation: false,
    has_stop: true,
    checks_parameters: true,
    lacks: &["defaultTemplateOrdinals", "membershipReconfiguration", "templateVars"],
};

const V1_1: Traits = Traits {
    line: "1.1",
    window: Window::Positions(Rounding::Down),
    restarts_on_config_annotation: true,
    needs_api_annotation: true,
    checks_parameters: false,
    ..V1_2
};

const V1_0_3: Traits = Traits {
    line: "1.0",
    window: V1_2.window,
    trusts_unlabelled_pods: false,
    has_stop: false,
    lacks: &["enableInstanceAPI", "flatInstanceOrdinal", "lifecycleActions", "ordinals", "stop"],
    ..V1_1
};

const V1_0_2: Traits = Traits {
    window: Window::PerPass,
    replaces_pending_anywhere: true,
    compares_whole_images: true,
    replaces_ownerless_pods: true,
    ..V1_0_3
};

/// What the operator's gates make of a change to CPU or memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scaling {
    Recreate,
    Resize,
    Ignore,
}

/// The operator that a plan is made for.
#[derive(Debug, Clone)]
pub struct Operator {
    pub traits: Traits,
    pub scaling: Scaling,
    /// Where the version comes from, unless the user gave it.
    version_notes: Vec<Notice>,
    /// The same for the gates.
    gate_note: Option<Notice>,
}

impl Operator {
    /// What [`Operator::detect`] would like to see. An object from a cluster makes the schema needless.
    pub fn queries(object: &Object, overrides: &Overrides) -> Vec<Query> {
        let version_given = overrides.version(NAME).is_some();
        let gates_given = [RESIZE_GATE, IGNORE_RESOURCES_GATE].iter().all(|gate| overrides.gate(gate).is_some());
        let deployment = Query::everywhere(DEPLOYMENT, operator_selector()).optional();
        let schema = (object.is_manifest() && !version_given).then(|| Query::schema(SET));
        (!version_given || !gates_given).then_some(deployment).into_iter().chain(schema).collect()
    }

    /// `set` is an InstanceSet whose stored fields may give the version away.
    pub fn detect(target: &Object, set: Option<&Object>, cx: Context) -> Result<Self> {
        if target.version() != "v1" {
            return Err(unsupported(&format!("{target} is {}, the API of KubeBlocks 0.9", target.api_version())));
        }
        Self::from_evidence(set, cx.snapshot, cx.overrides)
    }

    pub fn from_overrides(overrides: &Overrides) -> Result<Self> {
        Self::from_evidence(None, &Snapshot::default(), overrides)
    }

    /// Such as `kubeblocks@1.2`.
    pub fn name(&self) -> String {
        format!("{NAME}@{}", self.traits.line)
    }

    /// Adds to a forecast where the version comes from and, if CPU or memory is concerned, the gates.
    pub fn state_assumptions(&self, forecast: &mut SetForecast, steps: &[&Step]) {
        let causes = steps.iter().flat_map(|step| step.causes.iter()).map(|cause| &cause.path);
        let mut paths = forecast.changes.iter().map(|change| &change.path).chain(causes);
        let is_gated = paths.any(|path| path.contains("resources") && !path.ends_with("storage"));
        let notes = self.version_notes.iter().chain(self.gate_note.iter().filter(|_| is_gated));
        forecast.assumptions.splice(0..0, notes.cloned());
    }

    fn from_evidence(set: Option<&Object>, snapshot: &Snapshot, overrides: &Overrides) -> Result<Self> {
        let selector = operator_selector();
        let deployment = snapshot.list_all(&DEPLOYMENT).find(|each| selector.matches(&each.meta().labels));
        let mut assumptions = Vec::new();
        let version = overrides.version(NAME).unwrap_or_else(|| {
            let (version, notice) = find_version(deployment, set, snapshot);
            assumptions.push(notice);
            version
        });
        let traits = match version {
            (0, minor, _) => return Err(unsupported(&format!("the operator is KubeBlocks 0.{minor}"))),
            (1, 0, Some(3..)) => V1_0_3,
            (1, 0, Some(_)) => V1_0_2,
            (1, 0, None) => {
                let message = "KubeBlocks 1.0 is taken to be 1.0.2; from 1.0.3 on, windows and images work differently";
                let hint = "for a later one, add --controller kubeblocks@1.0.3";
                assumptions.push(Notice::new(Reason::VersionAssumed, message).with_hint(hint));
                V1_0_2
            }
            (1, 1, _) => V1_1,
            (1, 2, _) => V1_2,
            (major, minor, _) => {
                let message = format!("KubeBlocks {major}.{minor} is taken to behave like 1.2");
                assumptions.push(Notice::new(Reason::VersionAssumed, message));
                V1_2
            }
        };
        let (scaling, gate_note) = find_scaling(deployment, overrides);
        Ok(Self { traits, scaling, version_notes: assumptions, gate_note })
    }
}

fn unsupported(fact: &str) -> Problem {
    Problem::error(format!("{fact}, which is not supported"))
        .with_hint("KubeBlocks 1.0, 1.1 and 1.2 are supported, through their v1 APIs")
}

fn operator_selector() -> Selector {
    Selector::of([("app.kubernetes.io/name", NAME), ("app.kubernetes.io/component", "apps")])
}

fn operator_containers(deployment: &Object) -> &[serde_json::Value] {
    items(&deployment.value()["spec"]["template"]["spec"]["containers"])
}

fn find_version(deployment: Option<&Object>, set: Option<&Object>, snapshot: &Snapshot) -> (Version, Notice) {
    let running = deployment.and_then(|deployment| Some((operator_version(deployment)?, deployment.to_string())));
    let stored = || set.and_then(|set| Some((stored_version(set)?, format!("the fields of {set}"))));
    let published = || Some((schema_version(snapshot)?, "the InstanceSet schema".to_owned()));
    match running.or_else(stored).or_else(published) {
        Some((version @ (major, minor, patch), source)) => {
            let patch = patch.map(|patch| format!(".{patch}")).unwrap_or_default();
            (
                version,
                Notice::new(
                    Reason::VersionDetected,
                    format!("KubeBlocks is {major}.{minor}{patch}, going by {source}"),
                ),
            )
        }
        None => {
            let notice =
                Notice::new(Reason::VersionAssumed, "nothing tells the version of KubeBlocks, so 1.2 is assumed");
            ((1, 2, None), notice.with_hint("name it with --controller kubeblocks@VERSION"))
        }
    }
}

fn operator_version(deployment: &Object) -> Option<Version> {
    let tag = || text(&operator_containers(deployment).first()?["image"]).rsplit_once(':').map(|(_, tag)| tag);
    let labelled = deployment.label("app.kubernetes.io/version").and_then(Overrides::parse_version);
    labelled.or_else(|| Overrides::parse_version(tag()?))
}

/// From 1.1 on the server fills in `flatInstanceOrdinal`, and from 1.2 on the status has `desiredState`.
fn stored_version(set: &Object) -> Option<Version> {
    let set = Some(set).filter(|set| !set.is_manifest())?.value();
    if set["spec"]["flatInstanceOrdinal"].is_null() {
        return Some((1, 0, None));
    }
    let member = items(&set["status"]["instanceStatus"]).first()?;
    Some((1, if member["desiredState"].is_null() { 1 } else { 2 }, None))
}

fn schema_version(snapshot: &Snapshot) -> Option<Version> {
    // A definition that lists no fields tells nothing.
    let schema = snapshot.schema(&SET).filter(|schema| schema.pointer("/properties/spec/properties").is_some())?;
    let marks = [
        "/properties/spec/properties/enableInstanceAPI",
        "/properties/status/properties/instanceStatus/items/properties/upToDate",
    ];
    let minor = marks.iter().take_while(|mark| schema.pointer(mark).is_some()).map(|_| 1).sum();
    Some((1, minor, None))
}

fn find_scaling(deployment: Option<&Object>, overrides: &Overrides) -> (Scaling, Option<Notice>) {
    let is_on = |gate: &str| {
        let mut variables = deployment.into_iter().flat_map(operator_containers).flat_map(|each| items(&each["env"]));
        let says_on = |value: &str| ["1", "t", "true"].contains(&value.to_lowercase().as_str());
        overrides.gate(gate).unwrap_or_else(|| variables.any(|var| var["name"] == gate && says_on(text(&var["value"]))))
    };
    let (scaling, state) = match (is_on(IGNORE_RESOURCES_GATE), is_on(RESIZE_GATE)) {
        (true, _) => (Scaling::Ignore, format!("{IGNORE_RESOURCES_GATE} is on")),
        (false, true) => (Scaling::Resize, format!("{RESIZE_GATE} is on")),
        (false, false) => (Scaling::Recreate, format!("{RESIZE_GATE} is off")),
    };
    let deciding = if scaling == Scaling::Ignore { IGNORE_RESOURCES_GATE } else { RESIZE_GATE };
    let note = match deployment {
        Some(deployment) => Notice::new(Reason::FeatureGate, format!("{state}, going by {deployment}")),
        None => Notice::new(Reason::FeatureGate, format!("{state} by default; the operator's Deployment was not seen"))
            .with_hint(format!("if it is on, add --assume {RESIZE_GATE}=true")),
    };
    (scaling, overrides.gate(deciding).is_none().then_some(note))
}
