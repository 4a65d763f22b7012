//! How a user names a set and its fields: bare, or as a role.

use super::api::Api;
use crate::model::hint::{self, Command};
use crate::model::{Object, ObjectRef};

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
    Components(String),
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
        let templates = TemplatePaths::Components(format!("spec.{}", Api::of(set).template));
        Self { target: set.reference(), role: None, templates }
    }

    pub fn command(&self, verb: &str) -> Command {
        hint::plugin(verb, &self.target).part(self.role.as_deref())
    }

    pub fn replicas(&self) -> &'static str {
        if self.role.is_some() { "replicas" } else { "spec.replicas" }
    }

    /// The path of a field of the update strategy.
    pub fn strategy(&self, field: &str) -> String {
        join(if self.role.is_some() { "rolloutStrategy.rollingUpdate" } else { "spec.updateStrategy" }, field)
    }
}

impl TemplatePaths {
    /// A field of the instance as a whole, such as its restart policy.
    pub fn instance(&self, field: &str) -> String {
        match self {
            Self::Components(root) => join(root, field),
            Self::Single(template) | Self::LeaderWorker { template, .. } => {
                join(template.rsplit_once('.').map_or("", |(root, _)| root), field)
            }
        }
    }

    /// A field of one component, outside its pod template.
    pub fn component(&self, name: &str, field: &str) -> String {
        match self {
            Self::LeaderWorker { size, .. } if field == "size" => (*size).to_owned(),
            _ => self.instance(&join(&format!("components[{name}]"), field)),
        }
    }

    /// A field of a pod template. `everywhere` says that it changes alike in every component.
    pub fn pod(&self, component: &str, field: &str, everywhere: bool) -> String {
        match self {
            Self::Components(_) => self.component(component, &join("template", field)),
            Self::Single(template) => join(template, field),
            Self::LeaderWorker { template, .. } if everywhere => join(template, field),
            Self::LeaderWorker { leader, .. } if component == "leader" => join(leader, field),
            Self::LeaderWorker { worker, .. } => join(worker, field),
        }
    }
}

fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() || child.is_empty() { format!("{parent}{child}") } else { format!("{parent}.{child}") }
}
