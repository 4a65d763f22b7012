//! Instance and RoleInstance.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{Api, GANG_ANNOTATION, IDENTITY_LABELS, Operator, TemplatePaths};
use super::schema;
use super::set_spec::short_hash;
use super::template::{Effect, Naming, Template, explain_pods, labels_lost, set_in_components};
use crate::model::value::{entry, remove, visit_mut};
use crate::model::{
    Action, Cause, Draft, Edit, Explanation, FieldPath, Health, History, InstanceView, Notice, Object, ObjectRef,
    Overrides, POD, Pod, PodStep, Problem, Query, REVISION_LABEL, Reason, Result, Selector, SetView, Step, name_some,
};
use crate::pod::AsPod;
use crate::pod::template::no_such_container;
use crate::sim::{Change, Context, End, Layout, Loaded, OneStep, SetForecast, Tier, Workload, World, view_of};

pub struct Instances(pub &'static Api);

fn read(object: &Object, cx: Context) -> Result<Instance> {
    let label = Api::of(object).instance_label;
    let is_its = |pod: &&Object| pod.label(label) == Some(object.name()) || pod.is_controlled_by(object);
    let pods: Vec<_> = cx.snapshot.list(&POD, object.namespace()).filter(is_its).collect();
    let find = |name: &str| cx.snapshot.get(&POD, object.namespace(), name);
    let mut instance = Instance::read(object, &pods, find, &mut Templates::default())?;
    if object.is_manifest() {
        instance.health = Health::Ready;
    }
    Ok(instance)
}

impl Workload for Instances {
    fn layout(&self) -> Layout {
        let schema = |instance: &Object| schema::instance(Api::of(instance));
        Layout { adopts: true, ..Layout::new(&self.0.instance, Tier::Instance, schema, schema::fill_instance) }
    }

    fn queries(&self, object: &Object, _cx: Context) -> Vec<Query> {
        vec![Query::labelled(POD, object.namespace(), Selector::of([(self.0.instance_label, object.name())]))]
    }

    fn view(&self, object: &Object, _: &Object, cx: Context) -> Result<Vec<SetView>> {
        let instance = read(object, cx)?;
        let view = view_of(object, Operator::presumed(self.0, cx.overrides).name, cx);
        Ok(vec![SetView { instances: vec![instance.view(true)], unowned: instance.strangers, ..view }])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        load(change, world)
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain_pods(&self.0.instance, Operator::presumed(self.0, overrides)))
    }

    fn edit(&self, object: &Object, _part: Option<&str>, edit: &Edit, draft: &mut Draft, _cx: Context) -> Result<()> {
        match edit {
            Edit::Container(container, setting) => {
                let mut seen = Vec::new();
                match set_in_components(
                    entry(draft.edit(object), &["spec", "components"]),
                    container,
                    setting,
                    &mut seen,
                ) {
                    0 => Err(no_such_container(object, container, &seen)),
                    _ => Ok(()),
                }
            }
            Edit::Replicas(_) | Edit::Remove { .. } => Err(ask_the_set(object, "count")),
            Edit::Canary(_) | Edit::Promote(_) | Edit::Pause | Edit::Resume => Err(ask_the_set(object, "way to hold")),
            Edit::Budget(field, _) => Err(ask_the_set(object, field)),
            Edit::Undo(_) => Err(ask_the_set(object, "templates to go back to")),
            Edit::KeepForUndo | Edit::KeepVolumes => Ok(()),
        }
    }

    /// A set overwrites an instance only when it next updates it.
    fn reverted_fields(&self, _: &Object, _: &Object, _: Context) -> Vec<FieldPath> {
        Vec::new()
    }

    fn history(&self, object: &Object, _part: Option<&str>, _cx: Context) -> Result<Vec<History>> {
        Err(ask_the_set(object, "templates to go back to"))
    }
}

fn ask_the_set(instance: &Object, lacks: &str) -> Problem {
    let hint =
        instance.controller().map_or("change its spec with apply".to_owned(), |set| format!("name {set} instead"));
    Problem::refused(format!("{instance} is a single instance, and has no {lacks}")).with_hint(hint)
}

const TRIGGER_ANNOTATION: &str = "rbg.workloads.x-k8s.io/restart-trigger-policy";

#[derive(Debug)]
pub struct Instance {
    pub object: Object,
    /// Its own spec, without the identity labels.
    pub template: Arc<Template>,
    pub has_identity_labels: bool,
    /// How many components its status lists.
    pub reported: usize,
    pub health: Health,
    /// Whether a container has restarted that no update in place accounts for.
    pub has_crashed: bool,
    /// The components whose pods will not recover by themselves.
    pub broken: Vec<String>,
    pub pods: Vec<Arc<Pod>>,
    /// Pods that have one of its pods' names and are not its own.
    pub strangers: Vec<ObjectRef>,
    pub waiting: Option<Notice>,
}

/// Parses each distinct spec once, however many instances have it.
#[derive(Default)]
pub struct Templates(HashMap<String, Arc<Template>>);

/// What is read of an instance. It is kept with the object, since a rollout looks at each of thousands again and again.
struct Reading {
    /// Equal for the instances that have one template.
    fingerprint: String,
    has_identity_labels: bool,
    ready_policy: String,
    readiness_gates: Vec<Gate>,
    status: Status,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    spec: Spec<'a>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    #[serde(borrow)]
    components: Vec<ComponentText<'a>>,
    ready_policy: String,
    readiness_gates: Vec<Gate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ComponentText<'a> {
    name: String,
    size: usize,
    service_name: String,
    #[serde(borrow)]
    template: PodText<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodText<'a> {
    #[serde(borrow)]
    metadata: MetaText<'a>,
    spec: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MetaText<'a> {
    labels: BTreeMap<String, String>,
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Gate {
    condition_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    conditions: Vec<Condition>,
    component_statuses: Vec<ComponentStatus>,
    /// By pod, then container.
    in_place_update_container_baselines: BTreeMap<String, BTreeMap<String, Run>>,
}

/// A container's status, or what it was before an update in place.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Run {
    name: String,
    restart_count: u32,
    #[serde(rename = "imageID")]
    image_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ComponentStatus {
    name: String,
    updated_replicas: usize,
}

impl Reading {
    fn of(instance: &Object) -> Result<Self> {
        let Document { spec, status } = instance.parse()?;
        Ok(Self {
            fingerprint: spec.components.iter().map(ComponentText::fingerprint).collect(),
            has_identity_labels: spec.components.iter().any(ComponentText::has_identity_labels),
            ready_policy: spec.ready_policy,
            readiness_gates: spec.readiness_gates,
            status: status.unwrap_or_default(),
        })
    }
}

impl Templates {
    fn of(&mut self, instance: &Object, fingerprint: &str) -> Result<Arc<Template>> {
        if let Some(known) = self.0.get(fingerprint) {
            return Ok(known.clone());
        }
        let mut spec = remove(&mut instance.to_value(), &["spec"]).unwrap_or_default();
        visit_mut(&mut spec, "components.*.template.metadata.labels", &mut |labels| {
            IDENTITY_LABELS.iter().for_each(|key| drop(remove(labels, &[key])));
        });
        let template = Arc::new(Template::read(&spec, instance, "spec")?);
        Ok(self.0.entry(fingerprint.to_owned()).or_insert(template).clone())
    }
}

impl ComponentText<'_> {
    fn fingerprint(&self) -> String {
        let (meta, raw) = (&self.template.metadata, |text: Option<_>| text.map_or("", RawValue::get));
        let labels: Vec<_> = meta.labels.iter().filter(|(key, _)| !IDENTITY_LABELS.contains(&key.as_str())).collect();
        let head = (&self.name, self.size, &self.service_name, labels);
        format!("{head:?}{}{}", raw(meta.annotations), raw(self.template.spec))
    }

    fn has_identity_labels(&self) -> bool {
        IDENTITY_LABELS.iter().any(|key| self.template.metadata.labels.contains_key(*key))
    }
}

impl Status {
    fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name && condition.status == "True")
    }

    fn has_crashed(&self, pod: &Object) -> bool {
        if pod.pod().is_ok_and(|pod| pod.restarts == 0) || pod.annotation(TRIGGER_ANNOTATION) == Some("Ignore") {
            return false;
        }
        let runs = Vec::<Run>::deserialize(&pod.to_value()["status"]["containerStatuses"]).unwrap_or_default();
        runs.iter().any(|run| {
            let before = self.in_place_update_container_baselines.get(pod.name()).and_then(|pod| pod.get(&run.name));
            run.restart_count > before.map_or(0, |it| it.restart_count + u32::from(it.image_id != run.image_id))
        })
    }

    fn has_applied(&self, template: &Template) -> bool {
        let updated = |name: &String| self.component_statuses.iter().find(|status| status.name == *name);
        template.components.iter().all(|own| updated(&own.name).map_or(0, |status| status.updated_replicas) == own.size)
    }
}

impl Instance {
    /// `pods` are those that carry its name as a label, whoever owns them; `find` looks one up by name.
    pub fn read<'a>(
        object: &Object,
        pods: &[&Object],
        find: impl Fn(&str) -> Option<&'a Object>,
        templates: &mut Templates,
    ) -> Result<Self> {
        let kept = object.derived(Reading::of);
        let reading = Result::as_ref(&kept).map_err(Problem::clone)?;
        let status = &reading.status;
        let mut instance = Self {
            object: object.clone(),
            template: templates.of(object, &reading.fingerprint)?,
            has_identity_labels: reading.has_identity_labels,
            reported: status.component_statuses.len(),
            health: Health::Ready,
            has_crashed: pods.iter().any(|pod| status.has_crashed(pod)),
            broken: Vec::new(),
            // A predecessor's pods are on their way out, and still hold their nodes.
            pods: pods.iter().filter(|pod| pod.controller().is_some()).map(|pod| pod.pod()).collect::<Result<_>>()?,
            strangers: Vec::new(),
            waiting: None,
        };
        instance.inspect_pods(find)?;
        let observed = status.observed_generation >= object.meta().generation;
        if !observed || reading.ready_policy == "None" {
            instance.broken.clear();
        }
        instance.inspect_status(reading, observed);
        if object.is_terminating() {
            instance.health = Health::Terminating;
            let finalizers = &object.meta().finalizers;
            instance.waiting = (!finalizers.is_empty()).then(|| {
                Notice::new(
                    Reason::Finalizer,
                    format!("{} waits for the finalizer {}", object.name(), name_some(finalizers)),
                )
            });
        }
        Ok(instance)
    }

    pub fn revision(&self) -> &str {
        self.object.label(REVISION_LABEL).unwrap_or_default()
    }

    pub fn view(&self, updated: bool) -> InstanceView {
        InstanceView {
            version: None,
            name: self.object.name().to_owned(),
            uid: self.object.uid().to_owned(),
            role: None,
            revision: short_hash(self.revision()).to_owned(),
            updated,
            health: self.health,
            expected_pods: self.template.size(),
            pods: self.pods.clone(),
            waiting: self.waiting.clone(),
            pending: None,
        }
    }

    fn inspect_pods<'a>(&mut self, find: impl Fn(&str) -> Option<&'a Object>) -> Result<()> {
        self.health = self.pods.iter().map(|pod| pod.health).max().unwrap_or(Health::Ready);
        for (name, component) in self.template.pods(self.object.name(), Naming::of(&self.object)) {
            let found = find(&name);
            if let Some(own) = found.filter(|pod| pod.is_controlled_by(&self.object)) {
                if own.pod()?.health.is_broken() && !self.broken.contains(&component.name) {
                    self.broken.push(component.name.clone());
                }
                continue;
            }
            self.health = self.health.max(Health::Starting);
            let is_predecessors = |pod: &Object| pod.controller().is_some_and(|owner| owner.name == self.object.name());
            if let Some(stranger) = found.filter(|pod| !pod.is_terminating() && !is_predecessors(pod)) {
                self.strangers.push(stranger.reference());
                self.health = self.health.max(Health::Unready);
            }
        }
        Ok(())
    }

    fn inspect_status(&mut self, reading: &Reading, observed: bool) {
        let (name, status) = (self.object.name(), &reading.status);
        let closed_gate = reading.readiness_gates.iter().find(|gate| status.condition(&gate.condition_type).is_none());
        let ready = status.condition(Api::of(&self.object).ready_condition).is_some();
        if self.health == Health::Ready && ready {
            self.waiting =
                closed_gate.filter(|gate| !gate.condition_type.ends_with("InPlaceUpdateReady")).map(|gate| {
                    Notice::new(Reason::ReadinessGate, format!("{name} waits for its gate {}", gate.condition_type))
                });
        }
        if !(observed && ready && status.has_applied(&self.template)) || self.waiting.is_some() {
            self.health = self.health.max(Health::Starting);
        }
        let refusal = status.condition("FailedScale").or_else(|| status.condition("FailedUpdate"));
        if let Some(refusal) = refusal.filter(|_| self.health != Health::Ready) {
            self.waiting = Some(Notice::new(
                Reason::PodRefused,
                format!("{name} cannot write a pod: {}", crate::model::cause_alone(&refusal.message)),
            ));
        }
    }
}

pub fn load<'a>(change: Change, world: &mut World<'a>) -> Loaded<'a> {
    let cx = world.cx;
    let operator = Operator::presumed(Api::of(change.desired), cx.overrides);
    let (live, desired) = (change.live.map(|live| read(live, cx)).transpose()?, read(change.desired, cx)?);
    let mut forecast = SetForecast::empty(change.desired.name(), operator.name);
    let mut effect = Effect::default();
    if let Some(live) = &live {
        let paths = TemplatePaths::Components("spec".into());
        effect = Effect::between(&live.template, &desired.template, &paths);
        let wipe = || effect.wipe_labels(&live.template, live.has_identity_labels, &desired.template, &paths, operator);
        let wiped = (!desired.has_identity_labels).then(wipe).unwrap_or_default();
        if !wiped.is_empty() && !operator.replaces_unlabelled {
            forecast.end = End::Blocked(labels_lost(operator));
        }
        effect.spread_to_gang(&desired.template, change.desired.annotation(GANG_ANNOTATION) == Some("true"));
        (forecast.instances, forecast.ready) = (1, usize::from(live.broken.is_empty()));
        (forecast.pods, forecast.resources) = (live.template.size(), live.template.resources());
    }
    world.refuse(Operator::mismatch(change.desired, cx.overrides).map(End::Unknown));
    let step = step(live.as_ref(), &desired, &effect);
    if let Some(set) = change.desired.controller().filter(|_| !effect.changes.is_empty()) {
        let message = format!("this is outside the budget of {set}, and lasts until that next updates the instance");
        forecast.warnings.push(Notice::new(Reason::InstanceEdited, message));
    }
    forecast.ignored =
        effect.changes.iter().filter(|each| each.effect.is_none()).map(|each| each.path.clone()).collect();
    forecast.changes = effect.changes;
    world.declare(forecast);
    Ok(Box::new(OneStep { step, rescue: None }))
}

/// What becomes of each pod. An instance by itself adds and removes pods, where a set would replace it.
fn step(live: Option<&Instance>, desired: &Instance, effect: &Effect) -> Option<Step> {
    let (name, naming) = (desired.object.name(), Naming::of(&desired.object));
    let none = Arc::new(Template::default());
    let before = live.map_or(&none, |live| &live.template);
    let mut old: BTreeMap<_, _> = before.pods(name, naming).collect();
    let mut pods = Vec::new();
    for (pod, component) in desired.template.pods(name, naming) {
        let action = match old.remove(&pod) {
            None => Some(Action::Create),
            Some(was) if was.name != component.name => Some(Action::Recreate),
            Some(_) => effect.actions.get(&component.name).copied(),
        };
        pods.extend(action.map(|action| PodStep { name: Some(pod), action, component: component.name.clone() }));
    }
    pods.extend(old.into_iter().map(|(pod, was)| PodStep {
        name: Some(pod),
        action: Action::Delete,
        component: was.name.clone(),
    }));
    let action = match pods.iter().map(|pod| pod.action).max()? {
        Action::Create | Action::Delete if live.is_some() => Action::Recreate,
        worst => worst,
    };
    let causes = if live.is_some() { Cause::list(effect.causes(action)) } else { Cause::list(["spec.components"]) };
    Some(Step {
        closes_gates: true,
        pods,
        was_ready: live.is_some_and(|live| live.broken.is_empty()),
        before: before.resources(),
        after: desired.template.resources(),
        ..Step::new(name, Some(name), action, causes)
    })
}
