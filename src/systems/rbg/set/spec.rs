//! What a set asks for, and the budgets that follow.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;

use crate::model::value::{items, text};
use crate::model::{Amount, FieldPath, MAX_REPLICAS, Notice, Object, Problem, Reason, Result, Rounding, Selector};
use crate::pod::template::replica_count;
use crate::sim::End;
use crate::systems::rbg::address::Address;
use crate::systems::rbg::api::{Api, GANG_ANNOTATION};
use crate::systems::rbg::release::Release;
use crate::systems::rbg::template::{Naming, Template};

/// The most pods that one set may ask for; more are refused as a mistake.
const MAX_PODS: usize = 10 * MAX_REPLICAS;
const DEFAULT_BUDGET: Amount = Amount::Percent(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    Stateful,
    Stateless,
}

#[derive(Debug, Clone)]
pub struct SetSpec {
    pub release: &'static Release,
    pub object: Object,
    pub address: Address,
    pub pattern: Pattern,
    pub replicas: usize,
    pub template: Rc<Template>,
    pub strategy: Strategy,
    pub scale_limit: Option<Amount>,
    pub victims: BTreeSet<String>,
    pub lifecycle: Lifecycle,
    pub min_ready_seconds: u32,
    /// Whether a stateful set waits for each instance before the next.
    pub ordered: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    pub r#type: Option<String>,
    pub max_unavailable: Option<Amount>,
    pub max_surge: Option<Amount>,
    pub partition: Option<Amount>,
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

/// The fields of a set that its group rewrites while it coordinates roles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Steering {
    pub replicas: usize,
    pub partition: Option<Amount>,
    pub max_unavailable: Option<Amount>,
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

    pub fn partition(self, partition: Option<Amount>, replicas: usize) -> usize {
        let kept = match (self, partition) {
            (_, None) => 0,
            (Self::Stateful, Some(amount)) => amount.of(replicas, Rounding::Down),
            (Self::Stateless, Some(amount @ Amount::Percent(percent))) if percent != 100 => {
                amount.of(replicas, Rounding::Up).min(replicas.saturating_sub(1))
            }
            (Self::Stateless, Some(amount)) => amount.of(replicas, Rounding::Up),
        };
        kept.min(replicas)
    }
}

impl SetSpec {
    pub fn read(object: &Object, release: &'static Release, address: Address) -> Result<Self> {
        let (api, spec) = (release.api, &object.value()["spec"]);
        let fields = object.parse::<Document>()?.spec;
        let strategy = fields.update_strategy.unwrap_or_default();
        let replicas = replica_count(&spec["replicas"], object, "spec.replicas")?.unwrap_or(0);
        let template = Template::read(&spec[api.template], object, &format!("spec.{}", api.template))?;
        if replicas.max(1).saturating_mul(template.size()) > MAX_PODS {
            return Err(Problem::error(format!("{object} asks for more than {MAX_PODS} pods"))
                .with_hint("lower its replicas or the sizes of its components"));
        }
        let ordered = if release.management_policy {
            spec["podManagementPolicy"] == "OrderedReady"
        } else {
            strategy.update_type() != api.recreate
        };
        Ok(Self {
            release,
            object: object.clone(),
            address,
            pattern: Pattern::of(object),
            replicas,
            template: Rc::new(template),
            strategy,
            scale_limit: fields.scale_strategy.and_then(|scale| scale.max_unavailable),
            victims: items(&spec["scaleStrategy"][api.victims]).iter().map(|name| text(name).to_owned()).collect(),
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
        FieldPath::from(annotations).key(self.release.api.pattern_annotation)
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
        Steering { replicas: self.replicas, partition, max_unavailable }
    }

    pub fn limits(&self) -> Limits {
        let (replicas, strategy) = (self.replicas, &self.strategy);
        let stateful = self.pattern == Pattern::Stateful;
        let partition = self.pattern.partition(strategy.partition, replicas);
        if stateful && !self.release.stateful_surge {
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
        let asked = self.strategy.update_type() == self.release.api.recreate;
        match self.pattern {
            Pattern::Stateful => asked && self.release.stateful_recreate,
            Pattern::Stateless if self.release.stateless_in_place => asked,
            Pattern::Stateless => self.strategy.update_type() != "InPlaceIfPossible",
        }
    }

    /// Why the controller cannot run this set as its rules say.
    pub fn flaw(&self) -> Option<End> {
        let (object, api) = (&self.object, self.release.api);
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
