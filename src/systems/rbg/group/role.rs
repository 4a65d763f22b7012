//! A role, in either API version's spelling.

use serde_json::{Value, json};

use super::form::Form;
use crate::model::value::{count, items, named, set, text};
use crate::model::{Amount, Notice, Reason, Rounding};
use crate::pod::merge::strategic_merge;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::set::Pattern;
use crate::systems::rbg::template::{Naming, Template};

pub const WORKLOAD_ANNOTATION: &str = "rbg.workloads.x-k8s.io/role-workload-type";
const MAX_NAME_LENGTH: usize = 63;

/// The fields of a role that make up its instances, and that an undo restores.
pub const TEMPLATE_FIELDS: [&str; 10] = [
    "standalonePattern",
    "leaderWorkerPattern",
    "customComponentsPattern",
    "template",
    "templateRef",
    "templatePatch",
    "leaderWorkerSet",
    "components",
    "restartPolicy",
    "engineRuntimes",
];

#[derive(Debug, Clone, Copy)]
pub struct Role<'a> {
    pub api: &'static Api,
    pub value: &'a Value,
    /// The group's `roleTemplates`.
    shared: &'a Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunsAs<'a> {
    Instances,
    StatefulSet,
    Other(&'a str),
}

impl<'a> Role<'a> {
    /// The roles in a group's spec, or in the data of its revision.
    pub fn all(api: &'static Api, spec: &'a Value) -> impl Iterator<Item = Self> + Clone {
        let roles = items(&spec["roles"]).iter().filter(|role| role.get("$patch").is_none());
        roles.map(move |value| Self { api, value, shared: &spec["roleTemplates"] })
    }

    pub fn find(api: &'static Api, spec: &'a Value, name: &str) -> Option<Self> {
        Self::all(api, spec).find(|role| role.name() == name)
    }

    pub fn name(self) -> &'a str {
        text(&self.value["name"])
    }

    pub fn set_name(self, group: &str) -> String {
        set_name(group, self.name())
    }

    /// The value at a dotted path.
    pub fn at(self, path: &str) -> &'a Value {
        path.split('.').fold(self.value, |parent, key| &parent[key])
    }

    pub fn workload(self) -> RunsAs<'a> {
        let kind = if self.api.is_v1alpha1() {
            self.value["workload"]["kind"].as_str().unwrap_or("StatefulSet")
        } else {
            let named = text(&self.value["annotations"][WORKLOAD_ANNOTATION]).rsplit_once('/');
            named.map_or(self.api.set.name, |(_, kind)| kind)
        };
        match kind {
            "StatefulSet" => RunsAs::StatefulSet,
            _ if kind == self.api.set.name => RunsAs::Instances,
            other => RunsAs::Other(other),
        }
    }

    pub fn is_modelled(self) -> bool {
        !matches!(self.workload(), RunsAs::Other(_))
    }

    pub fn pattern(self) -> Pattern {
        match self.workload() {
            RunsAs::Instances => Pattern::named(text(&self.value["annotations"][self.api.pattern_annotation])),
            _ => Pattern::Stateful,
        }
    }

    pub fn form(self) -> Option<Form> {
        let is_given = |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
        let mut forms = Form::all(self.api).iter().filter(|form| is_given(self.at(form.marker)));
        match self.workload() {
            // A StatefulSet runs the plain template, whatever else the role has.
            RunsAs::StatefulSet => forms.find(|form| !form.template.is_empty()).map(Form::as_single),
            _ => forms.next().copied(),
        }
    }

    /// Its rolling update, with the defaults that the group gives it.
    pub fn strategy(self) -> Value {
        let mut strategy =
            json!({"type": "InPlaceIfPossible", "paused": false, "maxUnavailable": 1, "maxSurge": 0, "partition": 0});
        let given = self.at("rolloutStrategy.rollingUpdate").as_object().into_iter().flatten();
        for (key, value) in given.filter(|(_, value)| !value.is_null() && **value != "") {
            set(&mut strategy, &[key], value.clone());
        }
        strategy
    }

    /// A field of its strategy in instances, as the group itself rounds it.
    pub fn limit(self, field: &str, replicas: usize) -> usize {
        Amount::from_value(&self.strategy()[field]).map_or(0, |amount| amount.of(replicas, Rounding::Up))
    }

    pub fn dependencies(self) -> impl Iterator<Item = &'a str> {
        items(&self.value["dependencies"]).iter().map(text)
    }

    pub fn has_adapter(self) -> bool {
        self.value["scalingAdapter"]["enable"] == true
    }

    pub fn restarts_group(self) -> bool {
        self.value["restartPolicy"] == "RecreateRBGOnPodRestart"
    }

    /// The name of the shared template that it uses.
    pub fn shared_name(self) -> Option<&'a str> {
        self.at(self.form()?.reference)["name"].as_str()
    }

    /// Its own pod template, or the shared one with its patch. The error is why the controller refuses it.
    pub fn pod_template(self, form: &Form) -> Result<Value, Notice> {
        let (own, patch) = (self.at(form.template), self.at(form.patch));
        match (self.shared_name(), own.is_null()) {
            (None, false) => Ok(own.clone()),
            (None, true) => Err(self.refusal("has neither a template nor a templateRef")),
            (Some(_), false) => Err(self.refusal("has both a template and a templateRef")),
            (Some(name), true) => match named(self.shared, name) {
                Some(shared) => Ok(strategic_merge(&shared["template"], patch)),
                None => Err(self.refusal(&format!("refers to {name:?}, which is not in roleTemplates"))),
            },
        }
    }

    /// Each component of an instance, before the group adds to it.
    pub fn components(self) -> Result<Vec<Value>, Notice> {
        let form = self.form().ok_or_else(|| self.refusal("has no template"))?;
        let component = |name, size: usize, template| json!({"name": name, "size": size, "template": template});
        let listed = items(self.at(form.components));
        match form.naming {
            Naming::Single => Ok(vec![component(self.name(), 1, self.pod_template(&form)?)]),
            Naming::LeaderWorker => {
                let base = self.pod_template(&form)?;
                let workers = count(self.at(form.size)).unwrap_or(1).saturating_sub(1);
                Ok(vec![
                    component("leader", 1, strategic_merge(&base, self.at(form.leader_patch))),
                    component("worker", workers, strategic_merge(&base, self.at(form.worker_patch))),
                ])
            }
            Naming::Components if listed.iter().any(|component| component["size"].is_null()) => {
                Err(self.refusal("has a component without a size, which crashes its controller"))
            }
            Naming::Components => Ok(listed.iter().map(with_own_marks).collect()),
        }
    }

    /// All that makes up its instances, in the form of an instance's spec, to compare with another role's.
    pub fn templates(self) -> Value {
        let mut templates = json!({"components": self.components().unwrap_or_default()});
        for key in ["restartPolicy", "restartPolicyConfig", "sharedServiceSelection"] {
            let path = self.form().map(|form| form.paths().instance().field(key).to_string()).unwrap_or_default();
            set(&mut templates, &[key], self.at(&path).clone());
        }
        set(&mut templates, &["engineRuntimes"], self.value["engineRuntimes"].clone());
        templates
    }

    pub fn has_templates_of(self, other: Self) -> bool {
        let [own, theirs] = [self, other].map(|role| Template::read(&role.templates(), &role.name(), "").ok());
        own.zip(theirs).is_some_and(|(own, theirs)| own.same(&theirs))
    }

    /// The controller wants a patch beside a shared template, even an empty one.
    pub fn missing_patch(self) -> Option<Notice> {
        let patch = self.shared_name().and(self.form())?.patch;
        let refusal = || self.refusal(&format!("has no {patch}, so RBG refuses the group")).with_hint("write it as {}");
        self.at(patch).is_null().then(refusal)
    }

    pub fn refusal(self, problem: &str) -> Notice {
        Notice::new(Reason::InvalidRole, format!("role {} {problem}", self.name()))
    }
}

/// A component's labels and annotations reach its pods.
fn with_own_marks(component: &Value) -> Value {
    let mut marked = component.clone();
    for map in ["labels", "annotations"] {
        for (key, value) in component[map].as_object().into_iter().flatten() {
            set(&mut marked, &["template", "metadata", map, key], value.clone());
        }
    }
    marked
}

pub fn set_name(group: &str, role: &str) -> String {
    shortened(&format!("{group}-{role}"))
}

pub fn shortened(name: &str) -> String {
    name.get(..MAX_NAME_LENGTH).map_or(name, |cut| cut.trim_end_matches('-')).to_owned()
}
