//! What a template does to one pod. Sets and Instances decide that alike.
//!
//! KubeBlocks keeps no history, and its hash cannot be computed here. Where the template that made a pod is gone, only
//! a field that the new one has and the pod lacks proves a difference, since defaults and admission add fields.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Value, json};

use super::api::label;
use super::mutable::{Difference, MutableFields};
use super::operator::{Operator, Scaling};
use super::rules::{Effect, Field, Policy};
use super::spec::{DesiredTemplate, containers_mut};
use crate::model::value::{items, text};
use crate::model::{Action, Cause, Causes, FieldChange, FieldPath, Object, Result, diff};

const REVISION_PATH: &str = "metadata.labels[controller-revision-hash]";

/// What is known about the template that a pod was made from.
#[derive(Debug, Clone)]
enum Origin {
    /// It has the same revision as this one.
    Template(Rc<DesiredTemplate>),
    /// Only the pod is left, and perhaps the knowledge of a template that it is not from.
    Lost { pod: Object, not_from: Option<Rc<DesiredTemplate>> },
    /// The pod has no revision label, and the controller takes it for current.
    Trusted,
}

#[derive(Debug, Clone)]
pub struct PodState {
    mutable: MutableFields,
    origin: Origin,
    /// An adopted pod may lack the labels that KubeBlocks gives its own.
    is_fully_labelled: bool,
    /// Whether its containers run with other amounts than its spec has. The controller does not wait for that.
    pub is_resizing: bool,
}

/// How a pod differs from its template again after every update.
#[derive(Debug, Clone)]
pub struct Relapse {
    /// Whether each update replaces the pod. Otherwise it changes nothing.
    pub recreates: bool,
    pub path: FieldPath,
}

#[derive(Debug, Clone)]
pub struct UpdateDiff {
    pub effect: Effect,
    pub causes: Causes,
    pub switchover: bool,
    /// False where the pod's revision had to be guessed.
    pub certain: bool,
    /// Whether only a sidecar's image or an image's registry changes, so that the pod still passes the gate as it restarts.
    pub slips_gate: bool,
    pub relapse: Option<Relapse>,
}

/// The differences in the part of a pod that its revision covers.
#[derive(Default)]
struct Staleness {
    differences: Vec<Difference>,
    guessed: bool,
}

struct Comparison {
    staleness: Rc<Staleness>,
    same_revision: bool,
    /// Held so that their addresses stay their own.
    _templates: [Rc<DesiredTemplate>; 2],
}

/// Remembers its answers, since thousands of pods share a few templates.
pub struct Judge<'a> {
    operator: &'a Operator,
    compared: HashMap<[*const DesiredTemplate; 2], Comparison>,
    /// By a pod's revision and a goal.
    guessed: HashMap<(String, *const DesiredTemplate), (Rc<DesiredTemplate>, Likeness)>,
    causes: HashMap<Vec<FieldPath>, Causes>,
}

impl PodState {
    /// `current` is the desired template whose revision the controller has published, with those that count as it.
    pub fn read(pod: &Object, current: Option<(&Rc<DesiredTemplate>, &[&str])>, operator: &Operator) -> Result<Self> {
        let origin = match (pod.label(label::REVISION), current) {
            (None, _) if operator.traits.trusts_unlabelled_pods => Origin::Trusted,
            (Some(revision), Some((desired_template, revisions))) if revisions.contains(&revision) => {
                Origin::Template(desired_template.clone())
            }
            _ => Origin::Lost {
                pod: pod.clone(),
                not_from: current.map(|(desired_template, _)| desired_template.clone()),
            },
        };
        let mutable = MutableFields::of_pod(pod)?;
        let is_resizing = mutable.is_resizing(pod)?;
        Ok(Self { mutable, origin, is_fully_labelled: pod.label(label::POD_NAME).is_some(), is_resizing })
    }

    /// A new pod from this desired template.
    pub fn made_from(desired_template: &Rc<DesiredTemplate>) -> Self {
        Self {
            mutable: desired_template.mutable.admitted(),
            origin: Origin::Template(desired_template.clone()),
            is_fully_labelled: true,
            is_resizing: false,
        }
    }

    /// Whether the API server will refuse the write that brings this pod to `goal` in place.
    pub fn refuses_write(&self, goal: &DesiredTemplate) -> bool {
        self.mutable.refuses_deadline_of(&goal.mutable)
    }

    /// This pod once it has been brought to `goal`. A resize never takes an amount away.
    fn updated(&self, goal: &Rc<DesiredTemplate>, is_resized: bool) -> Self {
        let mut updated = Self::made_from(goal);
        if let Origin::Template(template) = &self.origin {
            updated.mutable.inject_like(&self.mutable, &template.mutable);
        }
        if is_resized || self.mutable.has_limit_range_defaults() {
            updated.mutable.keep_amounts_of(&self.mutable);
        }
        updated
    }
}

impl<'a> Judge<'a> {
    pub fn new(operator: &'a Operator) -> Self {
        Self { operator, compared: HashMap::new(), guessed: HashMap::new(), causes: HashMap::new() }
    }

    pub fn diff(&mut self, pod: &PodState, goal: &Rc<DesiredTemplate>) -> UpdateDiff {
        let staleness = self.staleness(&pod.origin, goal);
        let mut differences = staleness.differences.clone();
        differences.extend(
            self.in_place(pod, goal)
                .into_iter()
                .filter(|new| staleness.differences.iter().all(|old| old.path != new.path)),
        );
        let effects = self.effects(pod, goal, &differences);
        let effect = effects.iter().copied().max().unwrap_or(Effect::Nothing);
        let after =
            pod.updated(goal, effect < Effect::Act(Action::Recreate) && self.operator.scaling == Scaling::Resize);
        let lasting = self.in_place(&after, goal);
        let relapse = self.relapse(&after, goal, &lasting);
        let acting = || differences.iter().zip(&effects).filter(|(_, effect)| **effect != Effect::Nothing);
        let makes_progress = acting().any(|(difference, _)| !lasting.contains(difference));
        let effect = if makes_progress || effect == Effect::Blocked { effect } else { Effect::Nothing };
        let paths = acting().filter(|(_, each)| **each == effect).map(|(difference, _)| difference.path.clone());
        let calls_switchover = effect == Effect::Act(Action::Recreate)
            || acting().any(|(difference, _)| difference.field.needs_switchover());
        UpdateDiff {
            effect,
            causes: self.causes.entry(paths.collect()).or_insert_with_key(|paths| Cause::list(paths)).clone(),
            switchover: calls_switchover && goal.spec.has_switchover(),
            certain: !staleness.guessed,
            slips_gate: effect == Effect::Act(Action::Restart) && pod.mutable.runs_images_of(&goal.mutable),
            relapse,
        }
    }

    /// [`DesiredTemplate::same_revision`], worked out once for each pair.
    pub fn same_revision(&mut self, one: &Rc<DesiredTemplate>, other: &Rc<DesiredTemplate>) -> bool {
        self.compare(one, other).same_revision
    }

    fn in_place(&self, pod: &PodState, goal: &DesiredTemplate) -> Vec<Difference> {
        let mut differences = pod.mutable.differences(&goal.mutable, &goal.spec.configs, self.operator);
        if !pod.is_fully_labelled {
            differences.push(Difference {
                field: Field::Unwritten,
                path: FieldPath::from("metadata.labels").key(label::POD_NAME),
            });
        }
        differences
    }

    /// The effect of each difference, in the company of the others.
    fn effects(&self, pod: &PodState, goal: &DesiredTemplate, differences: &[Difference]) -> Vec<Effect> {
        let update = Policy::named(&goal.spec.pod_update_policy);
        let is_upgrade = pod.mutable.is_upgraded_by(&goal.mutable, self.operator);
        let governing = if is_upgrade { Policy::named(&goal.spec.pod_upgrade_policy) } else { update };
        let acts = |field: Field| field.effect(governing, self.operator) != Effect::Nothing;
        let fields = || differences.iter().map(|difference| difference.field);
        let tools_alone = fields().all(|field| field == Field::ToolsImage || !acts(field));
        // A resize goes through its own subresource; every other write copies the images as they are spelt.
        let copies_images = fields().any(|field| field != Field::ResourceList && acts(field));
        let effect = |difference: &Difference| match difference.field {
            Field::ConfigRestart => Field::ConfigRestart.effect(update, self.operator),
            Field::Registry if copies_images => Field::Image.effect(Policy::PreferInPlace, self.operator),
            Field::ToolsImage if !tools_alone && governing == Policy::ReCreate => Effect::Act(Action::Recreate),
            Field::ToolsImage if difference.path.contains("initContainers") => Effect::Act(Action::Patch),
            field => field.effect(governing, self.operator),
        };
        differences.iter().map(effect).collect()
    }

    fn relapse(&self, updated: &PodState, goal: &DesiredTemplate, lasting: &[Difference]) -> Option<Relapse> {
        let effects = lasting.iter().zip(self.effects(updated, goal, lasting));
        let noticed =
            effects.filter(|(difference, effect)| *effect != Effect::Nothing || difference.field == Field::Unwritten);
        let (difference, effect) = noticed.max_by_key(|(_, effect)| *effect)?;
        Some(Relapse { recreates: effect == Effect::Act(Action::Recreate), path: difference.path.clone() })
    }

    fn staleness(&mut self, origin: &Origin, goal: &Rc<DesiredTemplate>) -> Rc<Staleness> {
        match origin {
            Origin::Trusted => Rc::default(),
            Origin::Template(template) => self.compare(template, goal).staleness.clone(),
            Origin::Lost { pod, not_from } => {
                let revision = pod.label(label::REVISION);
                let is_stale = revision.is_none()
                    || not_from
                        .as_ref()
                        .is_some_and(|other| self.compare(other, goal).staleness.differences.is_empty());
                let key = (revision.unwrap_or(pod.name()).to_owned(), Rc::as_ptr(goal));
                let compare = || (goal.clone(), likeness(pod, goal, self.operator));
                Rc::new(Staleness::guess(&self.guessed.entry(key).or_insert_with(compare).1, is_stale))
            }
        }
    }

    fn compare(&mut self, old: &Rc<DesiredTemplate>, new: &Rc<DesiredTemplate>) -> &Comparison {
        self.compared.entry([Rc::as_ptr(old), Rc::as_ptr(new)]).or_insert_with(|| {
            let classify =
                |change: FieldChange| Difference { field: Field::of_change(&change, self.operator), path: change.path };
            let all = old.template_changes(new).into_iter().map(classify);
            let differences = all.filter(|difference| difference.field.is_in_revision()).collect();
            Comparison {
                staleness: Rc::new(Staleness { differences, guessed: false }),
                same_revision: old.same_revision(new),
                _templates: [old.clone(), new.clone()],
            }
        })
    }
}

impl Staleness {
    /// `is_stale` says that the revision is known to differ, whatever the fields show.
    fn guess(likeness: &Likeness, is_stale: bool) -> Self {
        let is_proven = !likeness.contradicted.is_empty();
        let mut paths = if is_proven { likeness.contradicted.clone() } else { likeness.extra.clone() };
        if paths.is_empty() && is_stale {
            paths.push(REVISION_PATH.into());
        }
        let differences = paths.into_iter().map(|path| Difference { field: Field::Immutable, path }).collect();
        Self { differences, guessed: !is_proven && !is_stale }
    }
}

/// What the controller, the scheduler or the API server sets on every pod.
const ALWAYS_SET: [&str; 7] =
    ["hostname", "subdomain", "nodeName", "serviceAccount", "priority", "preemptionPolicy", "imagePullPolicy"];

/// Paths in the part of a pod that its revision covers.
#[derive(Debug, Default)]
pub struct Likeness {
    /// The template asks for something else here.
    pub contradicted: Vec<FieldPath>,
    /// Only the pod has this.
    pub extra: Vec<FieldPath>,
}

fn likeness(pod: &Object, goal: &DesiredTemplate, operator: &Operator) -> Likeness {
    let (mut has, mut wanted) = (pod.to_value(), goal.spec.template.clone());
    let claims = items(&has["spec"]["volumes"])
        .iter()
        .filter(|volume| text(&volume["persistentVolumeClaim"]["claimName"]).ends_with(&format!("-{}", pod.name())));
    let templated = goal.spec.volume_claim_templates.iter().map(|claim| &claim["metadata"]);
    let claims: Vec<_> = claims.chain(templated).map(|each| each["name"].clone()).collect();
    drop_added_volumes(&mut has, &claims);
    drop_added_volumes(&mut wanted, &claims);
    let annotations = |object: &Value| json!({"annotations": object["metadata"]["annotations"]});
    let mut changes = diff::changes("spec.template.metadata", &annotations(&wanted), &annotations(&has));
    changes.extend(diff::changes("spec.template.spec", &wanted["spec"], &has["spec"]));
    let mut likeness = Likeness::default();
    for change in changes {
        match Field::of_change(&change, operator) {
            Field::Restart => likeness.contradicted.push(change.path),
            Field::Immutable if !covers(&change.to, &change.from) => likeness.contradicted.push(change.path),
            Field::Immutable if change.from.is_null() && !is_default(&change) => likeness.extra.push(change.path),
            _ => {}
        }
    }
    likeness
}

/// Takes out the volumes of claim templates, and the service account's token.
fn drop_added_volumes(pod: &mut Value, claims: &[Value]) {
    let is_token = |each: &Value| text(&each["name"]).starts_with("kube-api-access-");
    if let Some(Value::Array(volumes)) = pod.pointer_mut("/spec/volumes") {
        volumes.retain(|volume| !is_token(volume) && !claims.contains(&volume["name"]));
    }
    for container in containers_mut(pod) {
        if let Some(Value::Array(mounts)) = container.get_mut("volumeMounts") {
            mounts.retain(|mount| !is_token(mount));
        }
    }
}

/// Whether `has` holds all that `wanted` does.
fn covers(has: &Value, wanted: &Value) -> bool {
    match (has, wanted) {
        (_, Value::Null) => true,
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, inner)| covers(&has[key], inner)),
        (Value::Array(has), Value::Array(wanted)) => {
            has.len() == wanted.len() && has.iter().zip(wanted).all(|(has, wanted)| covers(has, wanted))
        }
        _ => diff::same(has, wanted),
    }
}

fn is_default(change: &FieldChange) -> bool {
    let key = change.path.last();
    let default = match key {
        "dnsPolicy" => json!("ClusterFirst"),
        "restartPolicy" => json!("Always"),
        "schedulerName" => json!("default-scheduler"),
        "serviceAccountName" => json!("default"),
        "enableServiceLinks" => json!(true),
        "terminationGracePeriodSeconds" => json!(30),
        "terminationMessagePath" => json!("/dev/termination-log"),
        "terminationMessagePolicy" => json!("File"),
        "timeoutSeconds" | "successThreshold" => json!(1),
        "periodSeconds" => json!(10),
        "failureThreshold" => json!(3),
        "scheme" => json!("HTTP"),
        "path" => json!("/"),
        "protocol" => json!("TCP"),
        "defaultMode" => json!(0o644),
        "apiVersion" => json!("v1"),
        _ => return ALWAYS_SET.contains(&key) || change.path.contains("resources.requests"),
    };
    *change.to == default
}
