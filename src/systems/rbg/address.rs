//! How a user names a set and its fields: bare, or as a role.

use super::api::Api;
use crate::model::hint::{self, Command};
use crate::model::{FieldPath, Object, ObjectRef};

#[derive(Debug, Clone)]
pub struct Address {
    /// The top of the owner chain.
    pub target: ObjectRef,
    pub role: Option<String>,
    pub templates: TemplatePaths,
}

/// Where an instance's pod templates are written.
#[derive(Debug, Clone)]
pub enum TemplatePaths {
    /// In the list `components` below this path.
    Components(FieldPath),
    Single(&'static str),
    LeaderWorker {
        template: &'static str,
        leader: &'static str,
        worker: &'static str,
        size: &'static str,
    },
}

impl Address {
    pub fn of_set(set: &Object) -> Self {
        let templates = TemplatePaths::Components(FieldPath::from("spec").field(Api::of(set).template));
        Self { target: set.reference(), role: None, templates }
    }

    pub fn command(&self, verb: &str) -> Command {
        hint::plugin(verb, &self.target).part(self.role.as_deref())
    }

    pub fn replicas(&self) -> &'static str {
        if self.role.is_some() { "replicas" } else { "spec.replicas" }
    }

    /// The path of a field of the update strategy.
    pub fn strategy(&self, field: &str) -> FieldPath {
        FieldPath::from(if self.role.is_some() { "rolloutStrategy.rollingUpdate" } else { "spec.updateStrategy" })
            .field(field)
    }
}

impl TemplatePaths {
    /// The fields of the instance as a whole, such as its restart policy.
    pub fn instance(&self) -> FieldPath {
        match self {
            Self::Components(root) => root.clone(),
            Self::Single(template) | Self::LeaderWorker { template, .. } => FieldPath::from(*template).parent(),
        }
    }

    pub fn component(&self, name: &str) -> FieldPath {
        self.instance().field("components").key(name)
    }

    /// A component's pod template. `everywhere` says that the field in question changes alike in every component.
    pub fn pod(&self, component: &str, everywhere: bool) -> FieldPath {
        match *self {
            Self::Components(_) => self.component(component).field("template"),
            Self::Single(template) => template.into(),
            Self::LeaderWorker { template, .. } if everywhere => template.into(),
            Self::LeaderWorker { leader, .. } if component == "leader" => leader.into(),
            Self::LeaderWorker { worker, .. } => worker.into(),
        }
    }
}
