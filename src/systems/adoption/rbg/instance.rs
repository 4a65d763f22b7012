//! An RBG instance and its pods.

use serde_json::{Value, json};

use crate::model::value::{entry, set, text};
use crate::model::{CONTROLLER_REVISION, FieldChange, Kind, Object, POD, Read, Result, Snapshot};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::adoption::adopter::{Adopter, Offer, Place};
use crate::systems::adoption::flow::{Flow, dissolve, edited, set_label};
use crate::systems::adoption::journal::Journal;
use crate::systems::adoption::pods;
use crate::systems::adoption::steps::Adoption;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::template::Naming;

pub struct Instances(pub &'static Api);

impl Instances {
    /// The way of naming and the component that give a pod its name.
    fn role_of<'a>(&self, pod: &'a Object, instance: &'a str) -> (Naming, &'a str) {
        let labelled = pod.label(super::component_labels(self.0)[0]);
        let suffix = pod.name().strip_prefix(instance).and_then(|rest| rest.strip_prefix('-'));
        match (ordinal_in(pod.name(), instance), suffix.and_then(|suffix| suffix.rsplit_once('-'))) {
            (Some(0), _) => (Naming::LeaderWorker, "leader"),
            (Some(_), _) => (Naming::LeaderWorker, "worker"),
            (None, Some((component, _))) => (Naming::Components, component),
            (None, None) => (Naming::Single, labelled.unwrap_or(instance)),
        }
    }
}

impl Adopter for Instances {
    fn kind(&self) -> &'static Kind {
        &self.0.instance
    }

    fn instance_kind(&self) -> Option<&'static Kind> {
        None
    }

    fn reads(&self, namespace: &str) -> Vec<Read> {
        vec![Read::all(CONTROLLER_REVISION, namespace)]
    }

    fn is_named_for(&self, instance: &str, pod: &Object) -> bool {
        pod.name() == instance || pod.label(self.0.instance_label) == Some(instance)
    }

    fn counted(&self, _: &Object, _: &Snapshot) -> Vec<Object> {
        Vec::new()
    }

    fn describe(&self, manifest: &mut Value, offer: &Offer, _: &Snapshot) -> Result<()> {
        let name = text(&manifest["metadata"]["name"]).to_owned();
        let mut groups: Vec<(&str, Vec<&Object>)> = Vec::new();
        for pod in &offer.pods {
            let (naming, component) = self.role_of(pod, &name);
            set_label(manifest, self.0.naming_label, naming.label());
            match groups.iter_mut().find(|(known, _)| *known == component) {
                Some((_, pods)) => pods.push(pod),
                None => groups.push((component, vec![pod])),
            }
        }
        let components = groups.iter().map(|(name, pods)| component(name, pods.len(), pods, offer));
        set(manifest, &["spec", "components"], Value::Array(components.collect::<Result<_>>()?));
        Ok(())
    }

    fn places(&self, instance: &Object, _: &Offer, _: Context) -> Result<Vec<Place>> {
        let pods = super::pod_places(instance.name(), &instance.value()["spec"], instance)?;
        Ok(vec![Place { name: instance.name().to_owned(), pods, ..Place::default() }])
    }

    fn drift(&self, pod: &Object, adoption: &Adoption, _: Context) -> Result<Vec<FieldChange>> {
        let place = adoption.pods().find(|(member, _)| member.name() == pod.name());
        Ok(place
            .map(|(_, place)| super::immutable(pods::differences(&adoption.template_of(pod), &place.template)))
            .unwrap_or_default())
    }

    fn interim(&self, adoption: &Adoption, _: Context) -> Result<Object> {
        match &adoption.blueprint.before {
            Some(before) => edited(&adoption.blueprint.desired, |interim| {
                set(interim, &["spec", "components"], before.value()["spec"]["components"].clone())
            }),
            None => edited(&adoption.blueprint.desired, |interim| {
                super::bend_components(entry(interim, &["spec"]), adoption.pods(), self.0, adoption)
            }),
        }
    }

    fn check(&self, adoption: &Adoption, _: Context) -> Result<()> {
        let (interim, before) = (&adoption.interim, adoption.blueprint.before.as_ref());
        let places = super::pod_places(interim.name(), &interim.value()["spec"], interim)?;
        for (pod, desired) in adoption.pods() {
            let place = places.iter().find(|place| place.name == pod.name()).unwrap_or(desired);
            super::check_pod(pod, place, &interim.value()["spec"], before, adoption)?;
        }
        Ok(())
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        let blueprint = &adoption.blueprint;
        let instance = match blueprint.live(cx.snapshot).filter(|live| live.controller().is_some()) {
            Some(owned) => owned,
            None => {
                blueprint.hold(&json!({"components": adoption.interim.value()["spec"]["components"]}), cx.snapshot)?
            }
        };
        adoption.places.iter().try_for_each(|place| super::take_pods(instance, &place.pods, adoption, cx.snapshot))
    }

    fn is_rehearsed_in_full(&self) -> bool {
        false
    }

    fn held_by(&self, instance: &Object, snapshot: &Snapshot) -> Vec<Object> {
        snapshot.children(instance, &POD).cloned().collect()
    }

    fn membership_labels(&self, _: &Object) -> Vec<&'static str> {
        Vec::new()
    }

    fn let_go(&self, instance: &Object, _: &Journal, _: &Snapshot) -> Flow {
        dissolve(instance)
    }
}

/// The component that describes these pods.
pub(super) fn component(name: &str, size: usize, pods: &[&Object], offer: &Offer) -> Result<Value> {
    let mut component = json!({"name": name, "size": size, "template": pods::common_template(pods, &[], offer)?});
    if let Some(service) = pods.first().and_then(|pod| pod.value()["spec"]["subdomain"].as_str()) {
        set(&mut component, &["serviceName"], json!(service));
    }
    Ok(component)
}
