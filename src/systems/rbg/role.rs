//! A role in either API version's spelling: its form, its templates and its dependencies.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Api, TemplatePaths};
use super::set_spec::Pattern;
use super::template::{Naming, Template};
use super::workloads::{RoleWorkload, WORKLOADS};
use crate::model::value::{count, items, named, set, text};
use crate::model::{FieldPath, IntOrString, Notice, Reason, Rounding, name_some};
use crate::pod::merge::strategic_merge;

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

#[derive(Clone, Copy)]
pub enum RunsAs<'a> {
    Instances,
    Pods(&'static RoleWorkload),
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

    /// The kind of its set.
    pub fn kind(self) -> &'a str {
        if self.api.is_v1alpha1() {
            return self.value["workload"]["kind"].as_str().unwrap_or("StatefulSet");
        }
        text(&self.value["annotations"][WORKLOAD_ANNOTATION])
            .rsplit_once('/')
            .map_or(self.api.set.name, |(_, kind)| kind)
    }

    pub fn workload(self) -> RunsAs<'a> {
        match WORKLOADS.iter().find(|workload| workload.kind.name == self.kind()) {
            Some(workload) => RunsAs::Pods(workload),
            None if self.kind() == self.api.set.name => RunsAs::Instances,
            None => RunsAs::Other(self.kind()),
        }
    }

    /// Its workload, if that is another system's.
    pub fn foreign(self) -> Option<&'static RoleWorkload> {
        if let RunsAs::Pods(workload) = self.workload() { Some(workload) } else { None }
    }

    pub fn is_partitioned(self) -> bool {
        self.foreign().is_some_and(|workload| workload.is_partitioned)
    }

    /// Whether it runs as another system's set of leaders with workers.
    pub fn has_foreign_workers(self) -> bool {
        self.foreign().is_some_and(|workload| workload.has_workers)
    }

    /// Whether pauses, canaries and removals are its set's affair.
    pub fn is_left_to_its_set(self) -> bool {
        self.foreign().is_some_and(|workload| !workload.is_partitioned)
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
            RunsAs::Pods(workload) if workload.has_workers => forms.find(|form| !form.template.is_empty()).copied(),
            // These run the plain template, whatever else the role has.
            RunsAs::Pods(_) => forms.find(|form| !form.template.is_empty()).map(Form::as_single),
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
        IntOrString::from_value(&self.strategy()[field]).map_or(0, |amount| amount.of(replicas, Rounding::Up))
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
            (None, true) if self.has_foreign_workers() && form.naming == Naming::LeaderWorker => Ok(json!({})),
            (None, true) => Err(self.refusal("has neither a template nor a templateRef")),
            (Some(_), false) => Err(self.refusal("has both a template and a templateRef")),
            (Some(name), true) => match named(self.shared, name) {
                Some(shared) => Ok(strategic_merge(shared["template"].clone(), patch)),
                None => Err(self.refusal(&format!("refers to {name:?}, which is not in roleTemplates"))),
            },
        }
    }

    /// Each component of an instance, before the group adds to it.
    pub fn components(self) -> Result<Vec<Value>, Notice> {
        let form = self.form().ok_or_else(|| self.refusal("has no template"))?;
        let component = |name: &str, size: usize, template| {
            Value::from_iter([("name", name.into()), ("size", size.into()), ("template", template)])
        };
        let listed = items(self.at(form.components));
        match form.naming {
            Naming::Single => Ok(vec![component(self.name(), 1, self.pod_template(&form)?)]),
            Naming::LeaderWorker => {
                let base = self.pod_template(&form)?;
                let workers = count(self.at(form.size)).unwrap_or(1).saturating_sub(1);
                Ok(vec![
                    component("leader", 1, strategic_merge(base.clone(), self.at(form.leader_patch))),
                    component("worker", workers, strategic_merge(base, self.at(form.worker_patch))),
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
        let mut templates = Value::from_iter([("components", self.components().unwrap_or_default())]);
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

/// Dotted paths from a role. Those that the form does not have are empty.
#[derive(Debug, Clone, Copy)]
pub struct Form {
    pub naming: Naming,
    /// The field whose presence picks this form.
    pub marker: &'static str,
    pub template: &'static str,
    pub reference: &'static str,
    pub patch: &'static str,
    pub size: &'static str,
    pub leader_patch: &'static str,
    pub worker_patch: &'static str,
    pub components: &'static str,
}

const EMPTY: Form = Form {
    naming: Naming::Single,
    marker: "",
    template: "",
    reference: "",
    patch: "",
    size: "",
    leader_patch: "",
    worker_patch: "",
    components: "",
};

const STANDALONE_1: Form = Form { template: "template", reference: "templateRef", patch: "templatePatch", ..EMPTY };

const FORMS_1: [Form; 4] = [
    Form { naming: Naming::Components, marker: "components", components: "components", ..EMPTY },
    Form {
        naming: Naming::LeaderWorker,
        marker: "leaderWorkerSet",
        size: "leaderWorkerSet.size",
        leader_patch: "leaderWorkerSet.patchLeaderTemplate",
        worker_patch: "leaderWorkerSet.patchWorkerTemplate",
        ..STANDALONE_1
    },
    Form { marker: "template", ..STANDALONE_1 },
    Form { marker: "templateRef", ..STANDALONE_1 },
];

const FORMS_2: [Form; 3] = [
    Form {
        marker: "standalonePattern",
        template: "standalonePattern.template",
        reference: "standalonePattern.templateRef",
        patch: "standalonePattern.templateRef.patch",
        ..EMPTY
    },
    Form {
        naming: Naming::LeaderWorker,
        marker: "leaderWorkerPattern",
        template: "leaderWorkerPattern.template",
        reference: "leaderWorkerPattern.templateRef",
        patch: "leaderWorkerPattern.templateRef.patch",
        size: "leaderWorkerPattern.size",
        leader_patch: "leaderWorkerPattern.leaderTemplatePatch",
        worker_patch: "leaderWorkerPattern.workerTemplatePatch",
        components: "",
    },
    Form {
        naming: Naming::Components,
        marker: "customComponentsPattern",
        components: "customComponentsPattern.components",
        ..EMPTY
    },
];

impl Form {
    /// In the order in which the controller looks for them.
    pub fn all(api: &Api) -> &'static [Self] {
        if api.is_v1alpha1() { &FORMS_1 } else { &FORMS_2 }
    }

    fn as_single(&self) -> Self {
        Self { naming: Naming::Single, ..*self }
    }

    pub fn paths(&self) -> TemplatePaths {
        match self.naming {
            Naming::Single => TemplatePaths::Single(self.template),
            Naming::Components => TemplatePaths::Components(FieldPath::from(self.components).parent()),
            Naming::LeaderWorker => TemplatePaths::LeaderWorker {
                template: self.template,
                leader: self.leader_patch,
                worker: self.worker_patch,
                size: self.size,
            },
        }
    }
}

/// The length of each role's longest chain of dependencies. The error is why the controller refuses them.
pub fn depths<'a>(roles: impl Iterator<Item = Role<'a>> + Clone) -> Result<BTreeMap<&'a str, usize>, Notice> {
    let mut open = BTreeMap::new();
    for role in roles.clone() {
        if role.name().is_empty() || open.insert(role.name(), role).is_some() {
            return Err(role.refusal("needs a name of its own"));
        }
    }
    for role in roles {
        if let Some(missing) = role.dependencies().find(|name| !open.contains_key(name)) {
            return Err(role.refusal(&format!("depends on {missing:?}, which is no role of the group")));
        }
    }
    let mut depths = BTreeMap::new();
    for depth in 0..open.len() {
        let is_free = |role: &&Role| role.dependencies().all(|name| depths.contains_key(name));
        for name in open.values().filter(is_free).map(|role| role.name()).collect::<Vec<_>>() {
            open.remove(name);
            depths.insert(name, depth);
        }
    }
    let cycle =
        || Notice::new(Reason::InvalidRole, format!("the dependencies of {} form a cycle", name_some(open.keys())));
    if open.is_empty() { Ok(depths) } else { Err(cycle()) }
}
