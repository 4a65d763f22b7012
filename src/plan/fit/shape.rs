//! A pod as the API server stores it: with the defaults of LimitRanges and the additions of its RuntimeClass.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::limits::LimitRanges;
use super::placement::{Occupant, Port};
use super::sources::{Lookup, RUNTIME_CLASS, Sources};
use crate::model::value::{self, items, items_mut, text};
use crate::model::{Object, PodResources, PodTemplate, REVISION_LABEL, ResourceList, SetPlan};

#[derive(Debug, Default)]
pub struct Shape {
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub spec: Value,
    pub requests: ResourceList,
    pub limits: ResourceList,
    /// Nothing for a pod that was read, or is made again as it was.
    pub template: Option<Arc<PodTemplate>>,
    /// A pod of the same set, which shows what controllers and webhooks add.
    pub sibling: Option<Object>,
    host_ports: OnceCell<Vec<Port>>,
}

impl Shape {
    fn new(namespace: &str, labels: BTreeMap<String, String>, spec: Value) -> Self {
        let resources = PodResources::of(&spec);
        let (requests, limits) = (resources.requests(), resources.limits());
        Self { namespace: namespace.to_owned(), labels, spec, requests, limits, ..Self::default() }
    }

    pub fn of_pod(pod: &Object) -> Self {
        Self::new(pod.namespace(), pod.meta().labels.clone(), spec_of(pod))
    }

    /// The pod that a controller makes in place of a deleted one.
    pub fn again(pod: &Object, sources: &Sources) -> Self {
        let mut spec = spec_of(pod);
        value::remove(&mut spec, &["nodeName"]);
        LimitRanges::read(pod.namespace(), sources).fill(&mut spec);
        Self { sibling: Some(pod.clone()), ..Self::new(pod.namespace(), pod.meta().labels.clone(), spec) }
    }

    pub fn of_template(
        template: &Arc<PodTemplate>,
        (namespace, set): (&str, &SetPlan),
        sibling: Option<&Object>,
        sources: &Sources,
    ) -> Self {
        let changes = |field: &str| set.changes.iter().any(|change| change.path.to_string().contains(field));
        let old = sibling.map(spec_of).unwrap_or_default();
        let mut spec = template.value["spec"].clone();
        request_limits(&mut spec);
        LimitRanges::read(namespace, sources).fill(&mut spec);
        if let Some(name) = spec["runtimeClassName"].as_str().filter(|name| !name.is_empty()) {
            match sources.get(RUNTIME_CLASS, "", name) {
                Lookup::Found(class) => add_class(&mut spec, class.value()),
                _ if old["runtimeClassName"] == name => value::set(&mut spec, &["overhead"], old["overhead"].clone()),
                _ => {}
            }
        }
        if !changes("tolerations") && !changes("runtimeClassName") {
            tolerate(&mut spec, &old["tolerations"]);
        }
        // Controllers put their own labels under a prefix, but for the revision.
        let is_revised = set.changes.iter().any(|change| !change.path.to_string().ends_with("replicas"));
        let mut labels = sibling.map(|pod| pod.meta().labels.clone()).unwrap_or_default();
        if is_revised || sibling.is_none() {
            labels.retain(|key, _| key.contains('/') && !changes(key));
            labels.extend([REVISION_LABEL, "pod-template-hash"].map(|key| (key.to_owned(), "new".to_owned())));
        }
        let own = template.value["metadata"]["labels"].as_object().into_iter().flatten();
        labels.extend(own.map(|(key, value)| (key.clone(), text(value).to_owned())));
        Self { template: Some(template.clone()), sibling: sibling.cloned(), ..Self::new(namespace, labels, spec) }
    }

    pub fn containers(&self) -> impl Iterator<Item = &Value> {
        items(&self.spec["containers"]).iter().chain(items(&self.spec["initContainers"]))
    }

    pub fn host_ports(&self) -> &[Port] {
        self.host_ports.get_or_init(|| Occupant::of_spec(&self.spec).host_ports())
    }

    /// Whether a claim template takes the place of the volume with this name.
    pub fn has_claim_template(&self, volume: &str) -> bool {
        self.template.iter().flat_map(|template| &template.claims).any(|claim| claim.name == volume)
    }

    /// The claims that it names outright.
    pub fn named_claims(&self) -> impl Iterator<Item = &str> {
        let volumes = items(&self.spec["volumes"]).iter().filter(|it| !self.has_claim_template(text(&it["name"])));
        volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
    }

    /// The specs of the claims that come and go with it.
    pub fn ephemeral_claims(&self) -> impl Iterator<Item = &Value> {
        items(&self.spec["volumes"]).iter().filter_map(|it| it["ephemeral"]["volumeClaimTemplate"].get("spec"))
    }
}

fn spec_of(pod: &Object) -> Value {
    #[derive(Deserialize)]
    struct Fields {
        spec: Value,
    }
    pod.parse().map(|fields: Fields| fields.spec).unwrap_or_default()
}

pub fn for_containers(spec: &mut Value, mut edit: impl FnMut(&mut Value)) {
    for list in ["containers", "initContainers"] {
        spec.get_mut(list).map(items_mut).unwrap_or_default().iter_mut().for_each(&mut edit);
    }
}

/// The server does this before any admission plugin sees the pod.
fn request_limits(spec: &mut Value) {
    for_containers(spec, |container| {
        for (name, limit) in container["resources"]["limits"].as_object().cloned().unwrap_or_default() {
            value::set_default(container, &["resources", "requests", &name], limit);
        }
    });
    let requests = PodResources { overhead: None, ..PodResources::of(spec) }.requests();
    if spec["resources"]["limits"].as_object().is_some_and(|limits| !limits.is_empty()) {
        for (name, amount) in requests.iter().filter(|(name, _)| ["cpu", "memory"].contains(name)) {
            value::set_default(spec, &["resources", "requests", name], json!(amount.of(name)));
        }
    }
}

fn add_class(spec: &mut Value, class: &Value) {
    value::set(spec, &["overhead"], class["overhead"]["podFixed"].clone());
    for (key, label) in class["scheduling"]["nodeSelector"].as_object().into_iter().flatten() {
        value::set_default(spec, &["nodeSelector", key], label.clone());
    }
    tolerate(spec, &class["scheduling"]["tolerations"]);
}

fn tolerate(spec: &mut Value, more: &Value) {
    let all = [items(&spec["tolerations"]), items(more)].concat();
    value::set(spec, &["tolerations"], all.into());
}
