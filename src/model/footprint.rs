//! What instances hold, and the templates that their new pods are made from.

use std::iter::Sum;
use std::sync::Arc;

use serde_json::Value;

use super::ResourceList;
use super::value::text;

/// The pods of an instance or a set. Cloning is cheap, since thousands of steps may have the same ones.
#[derive(Debug, Clone, Default)]
pub struct Footprint(Option<Arc<Pods>>);

#[derive(Debug, Default)]
struct Pods {
    requests: ResourceList,
    /// With how many pods each has. A pod that was read has none.
    templates: Vec<(Arc<PodTemplate>, usize)>,
}

#[derive(Debug, Default)]
pub struct PodTemplate {
    /// Tells it from the other templates of an instance.
    pub component: String,
    /// Its `metadata` and `spec`.
    pub value: Arc<Value>,
    pub claims: Vec<ClaimTemplate>,
}

#[derive(Debug, Clone)]
pub struct ClaimTemplate {
    /// That of the pod's volume.
    pub name: String,
    /// Stands for that name and the set's in the names of the claims.
    pub prefix: Option<String>,
    pub spec: Value,
}

impl ClaimTemplate {
    pub fn new(template: &Value) -> Self {
        Self { name: text(&template["metadata"]["name"]).to_owned(), prefix: None, spec: template["spec"].clone() }
    }

    pub fn claim_name(&self, set: &str, pod: &str) -> String {
        match &self.prefix {
            Some(prefix) => format!("{prefix}-{}", pod.strip_prefix(&format!("{set}-")).unwrap_or(pod)),
            None => format!("{}-{pod}", self.name),
        }
    }
}

impl Footprint {
    /// One pod.
    pub fn of_template(template: &Value, claims: impl IntoIterator<Item = ClaimTemplate>) -> Self {
        Self::of(
            PodTemplate { value: template.clone().into(), claims: claims.into_iter().collect(), ..Default::default() },
            1,
        )
    }

    pub fn of(template: PodTemplate, pods: usize) -> Self {
        let requests = ResourceList::requests(&template.value["spec"]).times(pods);
        Self(Some(Arc::new(Pods { requests, templates: vec![(Arc::new(template), pods)] })))
    }

    /// Of all its pods together.
    pub fn requests(&self) -> &ResourceList {
        static NONE: ResourceList = ResourceList::new();
        self.0.as_ref().map_or(&NONE, |pods| &pods.requests)
    }

    pub fn templates(&self) -> &[(Arc<PodTemplate>, usize)] {
        self.0.as_ref().map_or(&[], |pods| &pods.templates)
    }

    pub fn template(&self, component: &str) -> Option<&Arc<PodTemplate>> {
        self.templates().iter().map(|(template, _)| template).find(|template| template.component == component)
    }
}

impl From<ResourceList> for Footprint {
    fn from(requests: ResourceList) -> Self {
        Self((!requests.is_empty()).then(|| Arc::new(Pods { requests, templates: Vec::new() })))
    }
}

/// Templates are left to the plan's changes to tell apart.
impl PartialEq for Footprint {
    fn eq(&self, other: &Self) -> bool {
        self.requests() == other.requests()
    }
}

impl Eq for Footprint {}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut all = Pods::default();
        for part in parts {
            all.requests += part.requests();
            all.templates.extend_from_slice(part.templates());
        }
        Self(Some(Arc::new(all)))
    }
}
