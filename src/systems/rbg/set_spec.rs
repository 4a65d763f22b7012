//! What a set asks for, who belongs to it, and the templates that it has had.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use super::api::{Address, Api, GANG_ANNOTATION, Operator};
use super::instance::{Instance, Templates};
use super::template::{Naming, Template};
use crate::model::value::{items, text};
use crate::model::{
    CONTROLLER_REVISION, FieldPath, IntOrString, MAX_PODS, Notice, Object, ObjectRef, POD, Problem, Reason, Result,
    Rounding, Selector, Snapshot,
};
use crate::pod::template::replica_count;
use crate::sim::history::{Stored, numbered};
use crate::sim::ordinal::ordinal_in;
use crate::sim::{End, Steering};

const DEFAULT_BUDGET: IntOrString = IntOrString::Percent(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    Stateful,
    Stateless,
}

#[derive(Debug, Clone)]
pub struct SetSpec {
    pub operator: &'static Operator,
    pub object: Object,
    pub address: Address,
    pub pattern: Pattern,
    pub replicas: usize,
    pub template: Arc<Template>,
    pub strategy: Strategy,
    pub scale_limit: Option<IntOrString>,
    pub to_delete: BTreeSet<String>,
    pub lifecycle: Lifecycle,
    pub min_ready_seconds: u32,
    /// Whether a stateful set waits for each instance before the next.
    pub ordered: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    pub r#type: Option<String>,
    pub max_unavailable: Option<IntOrString>,
    pub max_surge: Option<IntOrString>,
    pub partition: Option<IntOrString>,
    pub paused: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lifecycle {
    pub pre_delete: Option<Hook>,
    pub in_place_update: Option<Hook>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hook {
    labels_handler: BTreeMap<String, String>,
    finalizers_handler: Vec<String>,
    pub mark_pod_not_ready: bool,
}

/// A strategy in numbers of instances.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub replicas: usize,
    pub unavailable: usize,
    pub surge: usize,
    /// Stateful: the lowest ordinal to update. Stateless: how many stay old.
    pub partition: usize,
}

#[derive(Deserialize)]
struct Document {
    spec: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    update_strategy: Option<Strategy>,
    scale_strategy: Option<Strategy>,
    lifecycle: Option<Lifecycle>,
    min_ready_seconds: Option<u32>,
}

impl Pattern {
    pub fn of(set: &Object) -> Self {
        Self::named(set.annotation(Api::of(set).pattern_annotation).unwrap_or_default())
    }

    pub fn named(annotation: &str) -> Self {
        if annotation == "Stateless" { Self::Stateless } else { Self::Stateful }
    }

    pub fn kept_by(self) -> fn(Option<IntOrString>, usize) -> usize {
        match self {
            Self::Stateful => |partition, replicas| Self::Stateful.partition(partition, replicas),
            Self::Stateless => |partition, replicas| Self::Stateless.partition(partition, replicas),
        }
    }

    pub fn partition(self, partition: Option<IntOrString>, replicas: usize) -> usize {
        let kept = match (self, partition) {
            (_, None) => 0,
            (Self::Stateful, Some(amount)) => amount.of(replicas, Rounding::Down),
            (Self::Stateless, Some(amount @ IntOrString::Percent(percent))) if percent != 100 => {
                amount.of(replicas, Rounding::Up).min(replicas.saturating_sub(1))
            }
            (Self::Stateless, Some(amount)) => amount.of(replicas, Rounding::Up),
        };
        kept.min(replicas)
    }
}

impl SetSpec {
    pub fn read(object: &Object, operator: &'static Operator, address: Address) -> Result<Self> {
        let (api, spec) = (operator.api, &object.value()["spec"]);
        let fields = object.parse::<Document>()?.spec;
        let strategy = fields.update_strategy.unwrap_or_default();
        let replicas = replica_count(&spec["replicas"], object, "spec.replicas")?.unwrap_or(0);
        let read =
            |set: &Object| Template::read(&spec[api.template], set, &format!("spec.{}", api.template)).map(Arc::new);
        let template = Result::clone(&object.derived(read))?;
        if replicas.max(1).saturating_mul(template.size()) > MAX_PODS {
            return Err(Problem::error(format!("{object} asks for more than {MAX_PODS} pods"))
                .with_hint("lower its replicas or the sizes of its components"));
        }
        let ordered = if operator.management_policy {
            spec["podManagementPolicy"] == "OrderedReady"
        } else {
            strategy.update_type() != api.recreate
        };
        Ok(Self {
            operator,
            object: object.clone(),
            address,
            pattern: Pattern::of(object),
            replicas,
            template,
            strategy,
            scale_limit: fields.scale_strategy.and_then(|scale| scale.max_unavailable),
            to_delete: items(&spec["scaleStrategy"][api.to_delete]).iter().map(|name| text(name).to_owned()).collect(),
            lifecycle: fields.lifecycle.unwrap_or_default(),
            min_ready_seconds: fields.min_ready_seconds.unwrap_or(0),
            ordered,
        })
    }

    pub fn name(&self) -> &str {
        self.object.name()
    }

    /// The role's name, or else the set's.
    pub fn title(&self) -> &str {
        self.address.role.as_deref().unwrap_or(self.name())
    }

    pub fn pattern_path(&self) -> FieldPath {
        let annotations = if self.address.role.is_some() { "annotations" } else { "metadata.annotations" };
        FieldPath::from(annotations).key(self.operator.api.pattern_annotation)
    }

    pub fn is_paused(&self) -> bool {
        self.strategy.paused == Some(true)
    }

    pub fn selector(&self) -> Option<Selector> {
        Selector::from_value(&self.object.value()["spec"]["selector"])
    }

    /// Whether the instances that it creates replace all their pods when one is replaced.
    pub fn is_gang(&self) -> bool {
        self.object.annotation(GANG_ANNOTATION) == Some("true")
    }

    pub fn steering(&self) -> Steering {
        let Strategy { partition, max_unavailable, .. } = self.strategy;
        Steering { replicas: self.replicas, partition, max_unavailable, cause: None }
    }

    pub fn limits(&self) -> Limits {
        let (replicas, strategy) = (self.replicas, &self.strategy);
        let stateful = self.pattern == Pattern::Stateful;
        let partition = self.pattern.partition(strategy.partition, replicas);
        if stateful && !self.operator.stateful_surge {
            let unavailable = strategy.max_unavailable.map_or(1, |amount| amount.of(replicas, Rounding::Down));
            return Limits { replicas, unavailable: unavailable.max(1), surge: 0, partition };
        }
        let surge = strategy.max_surge.map_or(0, |amount| amount.of(replicas, Rounding::Up));
        let rounding = if surge == 0 { Rounding::Up } else { Rounding::Down };
        let unavailable = strategy.max_unavailable.unwrap_or(DEFAULT_BUDGET).of(replicas, rounding);
        Limits { replicas, unavailable: unavailable.max(usize::from(stateful && surge == 0)), surge, partition }
    }

    /// Whether the update type makes every update replace the instance.
    pub fn always_replaces(&self) -> bool {
        let asked = self.strategy.update_type() == self.operator.api.recreate;
        match self.pattern {
            Pattern::Stateful => asked && self.operator.stateful_recreate,
            Pattern::Stateless if self.operator.stateless_in_place => asked,
            Pattern::Stateless => self.strategy.update_type() != "InPlaceIfPossible",
        }
    }

    /// Why the controller cannot run this set as its rules say.
    pub fn invalidity(&self) -> Option<End> {
        let (object, api) = (&self.object, self.operator.api);
        let pattern = object.annotation(api.pattern_annotation).unwrap_or_default();
        let notice = |code, problem: &str, hint: &str| Notice::new(code, format!("{object} {problem}")).with_hint(hint);
        if !["", "Stateful", "Stateless"].contains(&pattern) {
            let problem = format!("has the pattern {pattern:?}, which stops its controller");
            Some(End::Rejected(notice(Reason::InvalidSpec, &problem, "write Stateful or Stateless")))
        } else if self.pattern == Pattern::Stateless && object.value()["spec"]["replicas"].is_null() {
            Some(End::Rejected(notice(
                Reason::InvalidSpec,
                "has no replicas, which crashes its controller",
                "set spec.replicas",
            )))
        } else if self.pattern == Pattern::Stateful && self.selector().is_none() {
            Some(if api.is_v1alpha1() && pattern.is_empty() {
                let problem = "has no selector: RBG 0.5 is not supported, and 0.6 never sees such a set's instances";
                End::Unknown(notice(Reason::NoSelector, problem, "on 0.6, set spec.selector"))
            } else {
                let problem = "has no selector, so it creates instances and never sees them";
                End::Rejected(notice(Reason::NoSelector, problem, "set spec.selector"))
            })
        } else if self.template.names_collide(Naming::of(object)) {
            let hint = format!("label the set {}=Components", api.naming_label);
            Some(End::Unknown(notice(Reason::PodNamesCollide, "gives several pods of an instance one name", &hint)))
        } else {
            None
        }
    }
}

impl Strategy {
    pub fn update_type(&self) -> &str {
        self.r#type.as_deref().unwrap_or_default()
    }
}

impl Hook {
    /// Each of its labels and finalizers, and whether an instance with these has it.
    pub fn marks<'a>(
        &'a self,
        labels: &'a BTreeMap<String, String>,
        finalizers: &'a [String],
    ) -> impl Iterator<Item = (&'a str, bool)> {
        let by_label = self.labels_handler.iter().map(|(key, value)| (key.as_str(), labels.get(key) == Some(value)));
        by_label.chain(self.finalizers_handler.iter().map(|name| (name.as_str(), finalizers.contains(name))))
    }
}

const GENERATED_LENGTH: usize = 5;
const MAX_NAME_LENGTH: usize = 63;

/// Pods by the name of their instance.
type PodsByInstance<'a> = BTreeMap<&'a str, Vec<&'a Object>>;

#[derive(Debug, Default)]
pub struct Members {
    /// What the set owns, and the orphans that a stateful set counts without owning them.
    pub instances: Vec<Instance>,
    /// Pods that are on their way out, by the name of their instance, which is gone.
    pub leftovers: BTreeMap<String, Vec<Object>>,
    pub unowned: Vec<ObjectRef>,
    /// Ordinals that stay empty because an instance that is no member has the name.
    pub taken: BTreeSet<usize>,
}

impl Members {
    pub fn read(spec: &SetSpec, snapshot: &Snapshot) -> Result<Self> {
        let (api, set) = (spec.operator.api, &spec.object);
        let selector = spec.selector().filter(|_| spec.pattern == Pattern::Stateful);
        let prefix = member_prefix(set.name());
        let mut pods = PodsByInstance::new();
        for pod in snapshot.labelled_like(&POD, set.namespace(), api.instance_label, &prefix) {
            if let Some(instance) = pod.label(api.instance_label).filter(|name| is_named_after(set.name(), name)) {
                pods.entry(instance).or_default().push(pod);
            }
        }
        let mut candidates = snapshot.prefixed(&api.instance, set.namespace(), &prefix);
        candidates.extend(snapshot.children(set, &api.instance).filter(|it| !it.name().starts_with(&prefix)));
        let (mut members, mut templates) = (Self::default(), Templates::default());
        for object in candidates {
            let (owned, orphan) = (object.is_controlled_by(set), object.controller().is_none());
            if !owned && !is_named_after(set.name(), object.name()) {
                continue;
            }
            let slot = ordinal_in(object.name(), set.name()).filter(|_| spec.pattern == Pattern::Stateful);
            let selected = selector.as_ref().is_some_and(|selector| selector.matches(&object.meta().labels));
            let own_pods = match pods.remove(object.name()) {
                Some(labelled) => labelled,
                None => snapshot.children(object, &POD).collect(),
            };
            if if slot.is_some() { selected && (owned || orphan) } else { owned } {
                let find = |name: &str| snapshot.get(&POD, set.namespace(), name);
                let instance = Instance::read(object, &own_pods, find, &mut templates)?;
                members.unowned.extend(instance.strangers.iter().cloned());
                members.instances.push(instance);
            } else if let Some(slot) = slot.filter(|_| !object.is_terminating()) {
                members.taken.insert(slot);
            }
            let holds_place = slot.is_some() || (orphan && object.label(api.member_label).is_some());
            if !owned && holds_place && !object.is_terminating() {
                members.unowned.push(object.reference());
            }
        }
        for (name, pods) in pods {
            let leaving = pods.into_iter().filter(|pod| pod.controller().is_some() || pod.is_terminating());
            leaving.for_each(|pod| members.leftovers.entry(name.to_owned()).or_default().push(pod.clone()));
        }
        Ok(members)
    }
}

/// What the names of a set's instances start with. A long name is cut to make room for a generated suffix.
fn member_prefix(set: &str) -> String {
    format!("{set}-").chars().take(MAX_NAME_LENGTH - GENERATED_LENGTH - 1).collect()
}

/// Whether a set of either pattern could have given an instance this name.
pub fn is_named_after(set: &str, instance: &str) -> bool {
    let generated = || {
        let (prefix, id) = instance.split_at_checked(instance.len().checked_sub(GENERATED_LENGTH)?)?;
        let cut = instance.len() == MAX_NAME_LENGTH && set.starts_with(prefix.trim_end_matches('-'));
        Some((cut || prefix.strip_suffix('-') == Some(set)) && !id.contains('-'))
    };
    ordinal_in(instance, set).is_some() || generated() == Some(true)
}

/// A position in [`Revisions`].
pub type RevisionId = usize;

#[derive(Debug, Clone, Default)]
pub struct Revisions {
    templates: Vec<Arc<Template>>,
    by_hash: HashMap<String, RevisionId>,
    /// `status.currentRevision` and `status.updateRevision`.
    pub current: Option<RevisionId>,
    pub update: Option<RevisionId>,
    /// No ControllerRevision was read, so the instances' own specs stand in.
    pub inferred: bool,
}

/// The ControllerRevisions of a set or group, the oldest first.
pub fn stored<'a>(owner: &'a Object, snapshot: &'a Snapshot) -> Vec<Stored<&'a Object>> {
    // A stateful set also takes the revisions that a StatefulSet with its labels left behind.
    let is_own = |revision: &&Object| revision.value()["data"]["spec"]["template"].is_null();
    numbered(snapshot.children(owner, &CONTROLLER_REVISION).filter(is_own))
}

/// Instances carry a revision's whole name or only this, its last part.
pub fn short_hash(revision: &str) -> &str {
    revision.rsplit('-').next().unwrap_or(revision)
}

impl Revisions {
    pub fn read(spec: &SetSpec, members: &Members, snapshot: &Snapshot) -> Result<Self> {
        let (key, set) = (spec.operator.api.template, spec.object.value());
        let status = &set["status"];
        let mut revisions = Self::default();
        for Stored { template: revision, .. } in stored(&spec.object, snapshot) {
            let template = Template::read(&revision.value()["data"]["spec"][key], revision, "data.spec")?;
            revisions.name(revision.name(), Arc::new(template));
        }
        revisions.inferred = revisions.templates.is_empty() && !members.instances.is_empty();
        // Lists are read one after another, so the newest revision may be missing from ours.
        let newest = text(&status["updateRevision"]);
        if status["observedGeneration"] == set["metadata"]["generation"] && !newest.is_empty() {
            match revisions.labelled(newest) {
                // The controller drops what its types do not know, so this is the surer match.
                Some(id) => revisions.templates[id] = spec.template.clone(),
                None => revisions.name(newest, spec.template.clone()),
            }
        }
        for instance in members.instances.iter().filter(|_| revisions.inferred).collect::<Vec<_>>() {
            if revisions.labelled(instance.revision()).is_none() {
                let components = instance.template.components.clone();
                let template = Template::new(components, spec.template.policies.clone());
                revisions.name(instance.revision(), Arc::new(template));
            }
        }
        revisions.current = revisions.labelled(text(&status["currentRevision"]));
        revisions.update = revisions.labelled(newest);
        Ok(revisions)
    }

    pub fn labelled(&self, label: &str) -> Option<RevisionId> {
        self.by_hash.get(short_hash(label)).copied()
    }

    /// The revision that the controller will use for `template`: an equal one, or else a new one.
    pub fn intern(&mut self, template: &Arc<Template>) -> RevisionId {
        let mut candidates = self.update.into_iter().chain((0..self.templates.len()).rev());
        candidates.find(|&id| self.templates[id].same(template)).unwrap_or_else(|| {
            self.templates.push(template.clone());
            self.templates.len() - 1
        })
    }

    pub fn template(&self, id: RevisionId) -> &Arc<Template> {
        &self.templates[id]
    }

    fn name(&mut self, name: &str, template: Arc<Template>) {
        self.by_hash.insert(short_hash(name).to_owned(), self.templates.len());
        self.templates.push(template);
    }
}
