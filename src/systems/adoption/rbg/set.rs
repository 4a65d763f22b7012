//! An RBG set. Its pause stops updates only, so a stateless one is also kept from creating instances.

use serde_json::{Value, json};

use crate::model::value::{count, entry, items, named, set, set_default, text};
use crate::model::{
    CONTROLLER_REVISION, FieldChange, Kind, Object, POD, Read, Result, Selector, Snapshot, Write, diff,
};
use crate::pod::template::replica_count;
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::adoption::adopter::{Adopter, Offer, Place};
use crate::systems::adoption::flow::{
    Flow, Labels, dissolve, edited, ensure, labels, labels_in, observed, own, set_labels, wait,
};
use crate::systems::adoption::journal::Journal;
use crate::systems::adoption::release::strip;
use crate::systems::adoption::steps::Adoption;
use crate::systems::adoption::{REVISION_LABEL, pods, source};
use crate::systems::rbg::api::Api;
use crate::systems::rbg::set_spec::{Pattern, is_named_after};
use crate::systems::rbg::template::Naming;

pub struct Sets(pub &'static Api);

impl Adopter for Sets {
    fn kind(&self) -> &'static Kind {
        &self.0.set
    }

    fn instance_kind(&self) -> Option<&'static Kind> {
        Some(&self.0.instance)
    }

    fn reads(&self, namespace: &str) -> Vec<Read> {
        vec![Read::all(CONTROLLER_REVISION, namespace)]
    }

    fn is_named_for(&self, set: &str, object: &Object) -> bool {
        let is_stateless_orphan = object.label(self.0.member_label).is_some() && object.controller().is_none();
        ordinal_in(object.name(), set).is_some() || (is_stateless_orphan && is_named_after(set, object.name()))
    }

    /// A stateful set manages the orphans that it selects, although it cannot own them.
    fn counted(&self, set: &Object, snapshot: &Snapshot) -> Vec<Object> {
        let selector = Selector::from_value(&set.value()["spec"]["selector"]).filter(|_| !is_stateless(set));
        let is_selected =
            |instance: &Object| selector.as_ref().is_some_and(|selector| selector.matches(&instance.meta().labels));
        let orphans = snapshot
            .list(&self.0.instance, set.namespace())
            .filter(|instance| instance.controller().is_none() && !instance.is_terminating());
        orphans
            .filter(|instance| ordinal_in(instance.name(), set.name()).is_some() && is_selected(instance))
            .cloned()
            .collect()
    }

    fn describe(&self, manifest: &mut Value, offer: &Offer, _: &Snapshot) -> Result<()> {
        offer.source.iter().try_for_each(super::refuse_claims)?;
        let name = text(&manifest["metadata"]["name"]).to_owned();
        let mut replicas = offer.span(&name, 0);
        let (template, mut own_labels) = if let Some(first) = offer.instances.first() {
            if first.label(self.0.member_label).is_some() {
                set_default(manifest, &["metadata", "annotations", self.0.pattern_annotation], json!("Stateless"));
            }
            if manifest["metadata"]["annotations"][self.0.pattern_annotation] == "Stateless" {
                replicas = offer.instances.len();
            }
            (self.common_template(&offer.instances)?, self.common_labels(&offer.instances))
        } else {
            let component = super::instance::component(&name, 1, &offer.pods.iter().collect::<Vec<_>>(), offer)?;
            let mut own_labels = offer.selector(&component["template"]);
            own_labels.extend(labels([(self.0.naming_label, Naming::Single.label())]));
            (json!({"components": [component]}), own_labels)
        };
        set_labels(manifest, &own_labels);
        if own_labels.len() > 1 {
            own_labels.remove(self.0.naming_label);
        }
        set_default(manifest, &["spec", "selector"], json!({"matchLabels": own_labels}));
        set(manifest, &["spec", "replicas"], json!(replicas.max(count(&manifest["spec"]["replicas"]).unwrap_or(0))));
        set(manifest, &["spec", self.0.template], template);
        Ok(())
    }

    fn places(&self, set: &Object, offer: &Offer, cx: Context) -> Result<Vec<Place>> {
        let replicas = replica_count(&set.value()["spec"]["replicas"], set, "spec.replicas")?.unwrap_or(0);
        let names: Vec<_> = if is_stateless(set) {
            let owned = cx.snapshot.children(set, &self.0.instance).filter(|instance| !instance.is_terminating());
            let known = owned
                .chain(offer.instances.iter().filter(|instance| !instance.is_controlled_by(set)))
                .map(|instance| instance.name().to_owned());
            known.chain(std::iter::repeat(format!("{}-*", set.name()))).take(replicas).collect()
        } else {
            (0..replicas).map(|ordinal| format!("{}-{ordinal}", set.name())).collect()
        };
        let selected =
            if is_stateless(set) { Labels::new() } else { labels_in(&set.value()["spec"]["selector"]["matchLabels"]) };
        let place = |name: String| {
            let pods = match cx.snapshot.get(&self.0.instance, set.namespace(), &name) {
                Some(instance) => super::pod_places(&name, &instance.value()["spec"], instance)?,
                None => super::pod_places(&name, self.template(set), set)?,
            };
            Ok(Place { name, labels: selected.clone(), pods })
        };
        names.into_iter().map(place).collect()
    }

    fn drift(&self, member: &Object, adoption: &Adoption, _: Context) -> Result<Vec<FieldChange>> {
        let components = &self.template(&adoption.blueprint.desired)["components"];
        let wanted = |name: &str| named(components, name).map_or(&Value::Null, |component| &component["template"]);
        if member.is(&POD) {
            let place = adoption.pods().find(|(pod, _)| pod.name() == member.name());
            let component = place.and_then(|(_, place)| place.labels.get(super::component_labels(self.0)[0]));
            return Ok(super::immutable(pods::differences(
                &adoption.template_of(member),
                wanted(component.map_or("", String::as_str)),
            )));
        }
        let own = items(&member.value()["spec"]["components"]).iter();
        Ok(own
            .flat_map(|own| super::immutable(diff::changes("", &own["template"], wanted(text(&own["name"])))))
            .collect())
    }

    fn interim(&self, adoption: &Adoption, _: Context) -> Result<Object> {
        let (before, desired) = (adoption.blueprint.before.as_ref(), &adoption.blueprint.desired);
        let instances: Vec<_> = adoption.members.iter().filter(|member| member.is(&self.0.instance)).cloned().collect();
        let mut template = self.template(before.unwrap_or(desired)).clone();
        if before.is_none() && instances.is_empty() {
            super::bend_components(&mut template, adoption.pods(), self.0, adoption);
        } else if before.is_none() && !instances.iter().all(|instance| self.agrees(instance, &template)) {
            template = self.common_template(&instances)?;
        }
        // Instances beyond the members are better made from the desired template.
        let replicas = |set: &Object| count(&set.value()["spec"]["replicas"]).unwrap_or(0);
        let is_taken = |place: &Place| {
            adoption.planned(&self.0.instance, &place.name).is_some()
                || place.pods.iter().any(|pod| adoption.planned(&POD, &pod.name).is_some())
        };
        let needed =
            adoption.places.iter().rposition(is_taken).map_or(0, |last| last + 1).max(before.map_or(0, replicas));
        edited(desired, |interim| {
            set(interim, &["spec", self.0.template], template);
            set(interim, &["spec", "replicas"], json!(needed));
        })
    }

    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()> {
        let (set, snapshot) = (&adoption.interim, cx.snapshot);
        if adoption.members.is_empty() {
            return Ok(());
        }
        super::check_volumes(adoption)?;
        self.check_selection(adoption)?;
        for place in self.places(set, &adoption.offer, cx)? {
            let instance = snapshot.get(&self.0.instance, set.namespace(), &place.name);
            let spec = instance.map_or(self.template(set), |instance| &instance.value()["spec"]);
            for (pod, place) in
                place.pods.iter().filter_map(|place| Some((adoption.planned(&POD, &place.name)?, place)))
            {
                super::check_pod(pod, place, spec, instance, adoption)?;
            }
        }
        Ok(())
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        let (blueprint, snapshot) = (&adoption.blueprint, cx.snapshot);
        // A group would undo the hold, and members that have a place already need none.
        let live = match blueprint.live(snapshot).filter(|set| set.controller().is_some()) {
            Some(owned) => owned,
            None => blueprint.hold(&self.held_fields(&adoption.interim), snapshot)?,
        };
        observed(live, |live| set_default(live, &["status", "updateRevision"], json!("rehearsed")))?;
        source::retire(adoption, snapshot)?;
        for place in &adoption.places {
            if let Some(instance) = adoption
                .member(&self.0.instance, &place.name, snapshot)
                .filter(|instance| !instance.is_controlled_by(live))
            {
                self.take_instance(instance, place, adoption, live, snapshot)?;
            }
            match snapshot.get(&self.0.instance, live.namespace(), &place.name) {
                Some(instance) => super::take_pods(instance, &place.pods, adoption, snapshot)?,
                None if place.pods.iter().any(|pod| adoption.member(&POD, &pod.name, snapshot).is_some()) => {
                    let message = format!("waiting for the controller of {live} to create the instance {}", place.name);
                    return wait(message, Write::Create(self.rehearsed_instance(&place.name, live)?));
                }
                None => {}
            }
        }
        Ok(())
    }

    fn is_rehearsed_in_full(&self) -> bool {
        false
    }

    fn held_by(&self, set: &Object, snapshot: &Snapshot) -> Vec<Object> {
        snapshot.children(set, &self.0.instance).cloned().collect()
    }

    fn membership_labels(&self, _: &Object) -> Vec<&'static str> {
        Vec::new()
    }

    /// The references go first, as the collector may not know a new kind yet and would miss them.
    fn let_go(&self, live: &Object, journal: &Journal, snapshot: &Snapshot) -> Flow {
        if !live.is_terminating() {
            ensure(live, |set| hold_still(entry(set, &["spec"]), is_stateless(live)))?;
            observed(live, |_| {})?;
            snapshot
                .children(live, &self.0.instance)
                .try_for_each(|instance| strip(instance, live.uid(), self, journal))?;
        }
        dissolve(live)
    }

    fn pod_template(&self, set: &Object) -> Option<Value> {
        match items(&self.template(set)["components"]) {
            [only] => Some(only["template"].clone()),
            _ => None,
        }
    }
}

impl Sets {
    pub(super) fn template<'a>(&self, set: &'a Object) -> &'a Value {
        &set.value()["spec"][self.0.template]
    }

    fn held_fields(&self, interim: &Object) -> Value {
        let spec = &interim.value()["spec"];
        let keys = ["updateStrategy", "scaleStrategy", "replicas", self.0.template];
        let mut fields = Value::Object(keys.into_iter().map(|key| (key.to_owned(), spec[key].clone())).collect());
        hold_still(&mut fields, is_stateless(interim));
        fields
    }

    fn rehearsed_instance(&self, name: &str, set: &Object) -> Result<Object> {
        let metadata = json!({"name": name, "namespace": set.namespace(), "labels": set.meta().labels});
        let mut instance = json!({"apiVersion": set.api_version(), "kind": self.0.instance.name, "metadata": metadata, "spec": self.template(set)});
        set_labels(&mut instance, &labels([(REVISION_LABEL, text(&set.value()["status"]["updateRevision"]))]));
        own(&mut instance, set);
        Object::from_value(&instance)
    }
}

pub(super) fn is_stateless(set: &Object) -> bool {
    Pattern::of(set) == Pattern::Stateless
}

fn hold_still(spec: &mut Value, is_stateless: bool) {
    set(spec, &["updateStrategy", "paused"], json!(true));
    if is_stateless {
        set(spec, &["scaleStrategy", "maxUnavailable"], json!(0));
    }
}
