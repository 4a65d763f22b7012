//! Adoption in RBG, where an owner reference makes a member and its revision label is believed.
//!
//! A pod with an unknown revision is replaced at once, or crashes the controller's pass. So pods are
//! only taken under a template that describes them, and the desired one follows as an ordinary update.

use serde_json::{Value, json};

use super::api::{Api, IDENTITY_LABELS, V1ALPHA1, V1ALPHA2};
use super::set_spec::{Pattern, is_named_after, short_hash};
use super::template::{Naming, Template};
use crate::model::value::{count, entry, items, named, named_mut, remove, set, set_default, text, visit_mut};
use crate::model::{
    CONTROLLER_REVISION, FieldChange, Kind, Object, POD, Problem, Query, REVISION_LABEL, Result, Selector, Snapshot,
    Write, diff, hint, name_some,
};
use crate::pod::AsPod;
use crate::pod::template::replica_count;
use crate::procedures::adoption::steps::{
    Flow, Labels, dissolve, each, edited, ensure, labels, labels_in, observed, own, retain, set_label, set_labels, wait,
};
use crate::procedures::adoption::{Adopter, Adoption, Offer, Parting, PodSlot, Slot, pods};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::statefulset::adoption::retire;

pub const ADOPTERS: [&dyn Adopter; 4] =
    [&Sets(&V1ALPHA2), &Sets(&V1ALPHA1), &Instances(&V1ALPHA2), &Instances(&V1ALPHA1)];

/// The labels with a pod's component and its number in that.
fn component_labels(api: &Api) -> [&'static str; 2] {
    match api.is_v1alpha1() {
        true => ["instance.workloads.x-k8s.io/component-name", "instance.workloads.x-k8s.io/component-id"],
        false => ["rbg.workloads.x-k8s.io/component-name", "rbg.workloads.x-k8s.io/component-id"],
    }
}

/// The pods of the instance `name`, whose `spec` is held by a set or by the instance itself.
fn pod_slots(name: &str, spec: &Value, holder: &Object) -> Result<Vec<PodSlot>> {
    let (api, template) = (Api::of(holder), Template::read(spec, holder, "spec")?);
    let [component_label, id_label] = component_labels(api);
    let ids = template.components.iter().flat_map(|component| 0..component.size);
    let slots = template.pods(name, Naming::of(holder)).zip(ids).map(|((pod, component), id)| PodSlot {
        name: pod,
        template: Value::clone(&component.pod),
        subdomain: text(&component.others["serviceName"]).to_owned(),
        labels: labels([(api.instance_label, name), (component_label, &component.name), (id_label, &id.to_string())]),
        claims: Vec::new(),
    });
    Ok(slots.collect())
}

/// Only a container's image and the metadata change in place.
fn immutable(mut differences: Vec<FieldChange>) -> Vec<FieldChange> {
    differences.retain(|change| change.path.is_within("spec") && !change.path.matches("spec.containers[*].image"));
    differences
}

/// Changes each component in `spec` to describe the pods that it is to take.
fn bend_components<'a>(
    spec: &mut Value,
    pods: impl Iterator<Item = (&'a Object, &'a PodSlot)>,
    api: &Api,
    adoption: &Adoption,
) {
    let mut bent = Vec::new();
    for (pod, slot) in pods {
        let name = slot.labels.get(component_labels(api)[0]).map_or("", String::as_str);
        let Some(component) = spec.get_mut("components").and_then(|components| named_mut(components, name)) else {
            continue;
        };
        let mut template = component["template"].clone();
        if !bent.contains(&name) {
            bent.push(name);
            if !immutable(pods::differences(&adoption.template_of(pod), &template)).is_empty() {
                template = pods::common_template(&[pod], &[], &adoption.offer).unwrap_or_default();
            }
            pods::bend_to(&mut template, pod);
            set(component, &["template"], template);
        }
    }
}

fn wanted_revision(instance: &Object) -> &str {
    short_hash(text(&instance.value()["status"]["updateRevision"]))
}

/// `spec` is that of the pod's instance while the pod is taken; `instance` is that object, if it exists.
fn check_pod(pod: &Object, slot: &PodSlot, spec: &Value, instance: Option<&Object>, adoption: &Adoption) -> Result<()> {
    if instance.is_some_and(|instance| pod.is_controlled_by(instance)) {
        return Ok(());
    }
    let (adopter, state) = (adoption.desired(), pod.pod()?);
    let restarts_all =
        ["restartPolicy", "restartPolicyConfig"].iter().any(|it| spec[it].to_string().contains("Recreate"));
    if matches!(state.phase.as_str(), "Failed" | "Succeeded") || (restarts_all && state.restarts > 0) {
        let message =
            format!("{pod} has ended or restarted, for which {adopter} would replace it and perhaps its siblings");
        return Err(Problem::refused(message).with_hint("delete that pod first"));
    }
    let is_current = instance.is_some_and(|instance| pod.label(REVISION_LABEL) == Some(wanted_revision(instance)));
    let differences =
        if is_current { Vec::new() } else { pods::differences(&adoption.template_of(pod), &slot.template) };
    if differences.is_empty() {
        return Ok(());
    }
    let paths = name_some(differences.iter().map(|change| &change.path));
    Err(Problem::refused(format!("{pod} differs in {paths} from what {adopter} runs; RBG would replace it at once, outside any budget, or fail on its revision"))
        .with_hint(format!("make the template agree with the pod, or have it replaced: {}", hint::kubectl("delete", pod.namespace()).arg(pod))))
}

fn take_pods(instance: &Object, slots: &[PodSlot], adoption: &Adoption, snapshot: &Snapshot) -> Flow {
    for slot in slots {
        let Some(pod) = adoption.member(&POD, &slot.name, snapshot).filter(|pod| !pod.is_controlled_by(instance))
        else {
            continue;
        };
        observed(instance, |instance| set(instance, &["status", "updateRevision"], json!("rehearsed")))?;
        let revision = text(&instance.value()["status"]["updateRevision"]);
        take_revision(revision, instance, &Labels::new(), adoption, snapshot)?;
        adoption.enrol_pod(pod, &slot.labels, wanted_revision(instance), Some(instance))?;
    }
    Ok(())
}

/// A controller reuses an orphaned revision without owning it, and then cannot update from it in place.
fn take_revision(name: &str, owner: &Object, labels: &Labels, adoption: &Adoption, snapshot: &Snapshot) -> Flow {
    let orphan =
        snapshot.get(&CONTROLLER_REVISION, owner.namespace(), name).filter(|revision| revision.controller().is_none());
    orphan.map_or(Ok(()), |revision| adoption.enrol(revision, labels, Some(owner)))
}

/// RBG has no claim templates, so a pod that it makes would come without its own volumes.
fn refuse_claims(source: &Object) -> Result<()> {
    if items(&source.value()["spec"]["volumeClaimTemplates"]).is_empty() {
        return Ok(());
    }
    let message =
        format!("{source} has claim templates, which RBG lacks: a pod that it makes again would lose its volumes");
    Err(Problem::refused(message).with_hint("adopt the pods into a KubeBlocks InstanceSet instead"))
}

/// A pause stops updates only, so a stateless set is also kept from creating instances.
struct Sets(&'static Api);

impl Adopter for Sets {
    fn kind(&self) -> &'static Kind {
        &self.0.set
    }

    fn instance_kind(&self) -> Option<&'static Kind> {
        Some(&self.0.instance)
    }

    fn queries(&self, namespace: &str) -> Vec<Query> {
        vec![Query::all(CONTROLLER_REVISION, namespace)]
    }

    fn is_named_for(&self, set: &str, object: &Object) -> bool {
        let is_stateless_orphan = object.label(self.0.member_label).is_some() && object.controller().is_none();
        ordinal_in(object.name(), set).is_some() || (is_stateless_orphan && is_named_after(set, object.name()))
    }

    /// A stateful set manages the orphans that it selects, although it cannot own them.
    fn counted(&self, set: &Object, snapshot: &Snapshot) -> Vec<Object> {
        let selector = Selector::from_value(&set.value()["spec"]["selector"]).filter(|_| !is_stateless(set));
        let is_counted = |instance: &&Object| {
            let is_orphan = instance.controller().is_none() && !instance.is_terminating();
            let is_selected = selector.as_ref().is_some_and(|selector| selector.matches(&instance.meta().labels));
            is_orphan && is_selected && ordinal_in(instance.name(), set.name()).is_some()
        };
        snapshot.list(&self.0.instance, set.namespace()).filter(is_counted).cloned().collect()
    }

    fn describe(&self, manifest: &mut Value, offer: &Offer, _: &Snapshot) -> Result<()> {
        offer.source.iter().try_for_each(refuse_claims)?;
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
            let component = component(&name, 1, &offer.pods.iter().collect::<Vec<_>>(), offer)?;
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

    fn slots(&self, set: &Object, offer: &Offer, cx: Context) -> Result<Vec<Slot>> {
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
        let slot = |name: String| {
            let pods = match cx.snapshot.get(&self.0.instance, set.namespace(), &name) {
                Some(instance) => pod_slots(&name, &instance.value()["spec"], instance)?,
                None => pod_slots(&name, self.template(set), set)?,
            };
            Ok(Slot { name, labels: selected.clone(), pods })
        };
        names.into_iter().map(slot).collect()
    }

    fn drift(&self, member: &Object, adoption: &Adoption, _: Context) -> Result<Vec<FieldChange>> {
        let components = &self.template(adoption.desired())["components"];
        let wanted = |name: &str| named(components, name).map_or(&Value::Null, |component| &component["template"]);
        if member.is(&POD) {
            let slot = adoption.slot_of(member).and_then(|it| it.pods.iter().find(|pod| pod.name == member.name()));
            let component = slot.and_then(|slot| slot.labels.get(component_labels(self.0)[0]));
            let template = wanted(component.map_or("", String::as_str));
            return Ok(immutable(pods::differences(&adoption.template_of(member), template)));
        }
        let own = items(&member.value()["spec"]["components"]).iter();
        Ok(own.flat_map(|own| immutable(diff::changes("", &own["template"], wanted(text(&own["name"]))))).collect())
    }

    fn interim(&self, adoption: &Adoption) -> Result<Object> {
        let (before, desired) = (adoption.upsert.before.as_ref(), adoption.desired());
        let instances: Vec<_> = adoption.members.iter().filter(|member| member.is(&self.0.instance)).cloned().collect();
        let mut template = self.template(before.unwrap_or(desired)).clone();
        if before.is_none() && instances.is_empty() {
            bend_components(&mut template, adoption.pods(), self.0, adoption);
        } else if before.is_none() && !instances.iter().all(|instance| self.agrees(instance, &template)) {
            template = self.common_template(&instances)?;
        }
        // Instances beyond the members are better made from the desired template.
        let replicas = |set: &Object| count(&set.value()["spec"]["replicas"]).unwrap_or(0);
        let is_taken = |slot: &Slot| {
            adoption.planned(&self.0.instance, &slot.name).is_some()
                || slot.pods.iter().any(|pod| adoption.planned(&POD, &pod.name).is_some())
        };
        let needed =
            adoption.slots.iter().rposition(is_taken).map_or(0, |last| last + 1).max(before.map_or(0, replicas));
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
        adoption.offer.source.iter().try_for_each(refuse_claims)?;
        self.check_selection(adoption)?;
        for slot in self.slots(set, &adoption.offer, cx)? {
            let instance = snapshot.get(&self.0.instance, set.namespace(), &slot.name);
            let spec = instance.map_or(self.template(set), |instance| &instance.value()["spec"]);
            for (pod, slot) in slot.pods.iter().filter_map(|slot| Some((adoption.planned(&POD, &slot.name)?, slot))) {
                check_pod(pod, slot, spec, instance, adoption)?;
            }
        }
        Ok(())
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        let (upsert, snapshot) = (&adoption.upsert, cx.snapshot);
        let live = upsert.hold_unless_owned(&self.held_fields(&adoption.interim), snapshot)?;
        observed(live, |live| set_default(live, &["status", "updateRevision"], json!("rehearsed")))?;
        retire(adoption, snapshot)?;
        each(snapshot, &adoption.slots, |slot| {
            let member = adoption.member(&self.0.instance, &slot.name, snapshot);
            if let Some(instance) = member.filter(|instance| !instance.is_controlled_by(live)) {
                self.take_instance(instance, slot, adoption, live, snapshot)?;
            }
            match snapshot.get(&self.0.instance, live.namespace(), &slot.name) {
                Some(instance) => take_pods(instance, &slot.pods, adoption, snapshot),
                None if slot.pods.iter().any(|pod| adoption.member(&POD, &pod.name, snapshot).is_some()) => {
                    let message = format!("waiting for the controller of {live} to create the instance {}", slot.name);
                    wait(message, Write::Create(self.rehearsed_instance(&slot.name, live)?))
                }
                None => Ok(()),
            }
        })
    }

    fn held_by(&self, set: &Object, snapshot: &Snapshot) -> Vec<Object> {
        snapshot.children(set, &self.0.instance).cloned().collect()
    }

    /// The references go first, as the collector may not know a new kind yet and would miss them.
    fn let_go(&self, live: &Object, look: &Parting) -> Flow {
        if !live.is_terminating() {
            ensure(live, |set| hold_still(entry(set, &["spec"]), is_stateless(live)))?;
            observed(live, |_| {})?;
            let instances = look.snapshot.children(live, &self.0.instance);
            each(look.snapshot, instances, |instance| look.strip(instance, live.uid(), self))?;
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
    fn agrees(&self, instance: &Object, template: &Value) -> bool {
        diff::same(&as_template(&instance.value()["spec"]), &as_template(template))
    }

    fn common_template(&self, instances: &[Object]) -> Result<Value> {
        let Some((first, others)) = instances.split_first() else { return Ok(Value::Null) };
        let template = as_template(&first.value()["spec"]);
        match others.iter().find(|other| !self.agrees(other, &template)) {
            Some(other) => {
                let differences = diff::changes("spec", &template, &as_template(&other.value()["spec"]));
                Err(pods::no_one_spec(first, other, &differences)
                    .with_hint("choose the alike ones with --member, or give all one spec first"))
            }
            None => Ok(template),
        }
    }

    /// A new instance copies its set's labels.
    fn common_labels(&self, instances: &[Object]) -> Labels {
        let own = [REVISION_LABEL, self.0.member_label, self.0.lifecycle_label, self.0.delete_label];
        let is_own = |key: &str| own.contains(&key) || IDENTITY_LABELS.contains(&key) || key.ends_with("instance-id");
        let mut common = instances.first().map(|first| first.meta().labels.clone()).unwrap_or_default();
        common.retain(|key, value| !is_own(key) && instances.iter().all(|instance| instance.label(key) == Some(value)));
        common
    }

    fn check_selection(&self, adoption: &Adoption) -> Result<()> {
        let (set, spec) = (adoption.desired(), &adoption.desired().value()["spec"]);
        if adoption.upsert.before.as_ref().is_some_and(|before| is_stateless(before) != is_stateless(set)) {
            return Err(Problem::refused(format!("{set} changes its pattern, which replaces every instance"))
                .with_hint("keep the pattern"));
        }
        let selector = Selector::from_value(&spec["selector"]);
        let selects = |labels: &Labels| {
            is_stateless(set)
                || selector.as_ref().is_some_and(|selector| !selector.is_empty() && selector.matches(labels))
        };
        let unselected = |what: String| {
            Problem::refused(format!("the selector of {set} does not select {what}"))
                .with_hint("give it spec.selector.matchLabels, and the same labels in its metadata")
        };
        if adoption.upsert.before.is_none() && !selects(&set.meta().labels) {
            return Err(unselected("the instances that it makes".to_owned()));
        }
        for (instance, added) in adoption.labelled().filter(|(member, _)| member.is(&self.0.instance)) {
            if !selects(&instance.meta().labels.clone().into_iter().chain(added.clone()).collect()) {
                return Err(unselected(instance.to_string()));
            }
            let is_condemned =
                items(&spec["scaleStrategy"][self.0.to_delete]).iter().any(|name| name == instance.name());
            if is_stateless(set) && (is_condemned || instance.label(self.0.delete_label).is_some()) {
                let message = format!("{instance} is marked for deletion, which {set} would carry out");
                let hint = format!("remove the label {} or its entry in spec.scaleStrategy", self.0.delete_label);
                return Err(Problem::refused(message).with_hint(hint));
            }
        }
        Ok(())
    }

    /// It gets the set's revision only if it has the set's template; otherwise it keeps its own.
    fn take_instance(
        &self,
        instance: &Object,
        slot: &Slot,
        adoption: &Adoption,
        set: &Object,
        snapshot: &Snapshot,
    ) -> Flow {
        let mut wanted = slot.labels.clone();
        if is_stateless(set) {
            wanted.extend(labels([(self.0.member_label, set.uid())]));
        }
        let newest = text(&set.value()["status"]["updateRevision"]);
        let own = instance.label(REVISION_LABEL).map_or("", short_hash);
        let agrees = self.agrees(instance, self.template(set));
        let revision = if agrees { newest.to_owned() } else { format!("{}-{own}", set.name()) };
        take_revision(&revision, set, &wanted, adoption, snapshot)?;
        if agrees {
            wanted.extend(labels([(REVISION_LABEL, if is_stateless(set) { short_hash(newest) } else { newest })]));
        } else if own == short_hash(newest) {
            wanted.extend(labels([(REVISION_LABEL, "drifted")]));
        }
        adoption.enrol(instance, &wanted, Some(set))
    }

    fn template<'a>(&self, set: &'a Object) -> &'a Value {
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

fn is_stateless(set: &Object) -> bool {
    Pattern::of(set) == Pattern::Stateless
}

fn hold_still(spec: &mut Value, is_stateless: bool) {
    set(spec, &["updateStrategy", "paused"], json!(true));
    if is_stateless {
        set(spec, &["scaleStrategy", "maxUnavailable"], json!(0));
    }
}

/// An instance's spec without what its set and the API server add to the template.
fn as_template(spec: &Value) -> Value {
    let mut template = spec.clone();
    visit_mut(&mut template, "components.*.template", &mut |pod| {
        IDENTITY_LABELS.iter().for_each(|key| drop(remove(pod, &["metadata", "labels", key])));
    });
    retain(&mut template, "readinessGates", |gate| {
        !text(&gate["conditionType"]).ends_with("InstanceInPlaceUpdateReady")
    });
    if template["readyPolicy"] == "AllPodReady" {
        remove(&mut template, &["readyPolicy"]);
    }
    template
}

struct Instances(&'static Api);

impl Instances {
    /// The way of naming and the component that give a pod its name.
    fn role_of<'a>(&self, pod: &'a Object, instance: &'a str) -> (Naming, &'a str) {
        let labelled = pod.label(component_labels(self.0)[0]);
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

    fn queries(&self, namespace: &str) -> Vec<Query> {
        vec![Query::all(CONTROLLER_REVISION, namespace)]
    }

    fn is_named_for(&self, instance: &str, pod: &Object) -> bool {
        pod.name() == instance || pod.label(self.0.instance_label) == Some(instance)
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

    fn slots(&self, instance: &Object, _: &Offer, _: Context) -> Result<Vec<Slot>> {
        let pods = pod_slots(instance.name(), &instance.value()["spec"], instance)?;
        Ok(vec![Slot { name: instance.name().to_owned(), pods, ..Slot::default() }])
    }

    fn drift(&self, pod: &Object, adoption: &Adoption, _: Context) -> Result<Vec<FieldChange>> {
        let slot = adoption.pods().find(|(member, _)| member.name() == pod.name());
        Ok(slot
            .map(|(_, slot)| immutable(pods::differences(&adoption.template_of(pod), &slot.template)))
            .unwrap_or_default())
    }

    fn interim(&self, adoption: &Adoption) -> Result<Object> {
        match &adoption.upsert.before {
            Some(before) => edited(adoption.desired(), |interim| {
                set(interim, &["spec", "components"], before.value()["spec"]["components"].clone())
            }),
            None => edited(adoption.desired(), |interim| {
                bend_components(entry(interim, &["spec"]), adoption.pods(), self.0, adoption)
            }),
        }
    }

    fn check(&self, adoption: &Adoption, _: Context) -> Result<()> {
        let (interim, before) = (&adoption.interim, adoption.upsert.before.as_ref());
        let slots = pod_slots(interim.name(), &interim.value()["spec"], interim)?;
        for (pod, desired) in adoption.pods() {
            let slot = slots.iter().find(|slot| slot.name == pod.name()).unwrap_or(desired);
            check_pod(pod, slot, &interim.value()["spec"], before, adoption)?;
        }
        Ok(())
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        let fields = json!({"components": adoption.interim.value()["spec"]["components"]});
        let instance = adoption.upsert.hold_unless_owned(&fields, cx.snapshot)?;
        adoption.slots.iter().try_for_each(|slot| take_pods(instance, &slot.pods, adoption, cx.snapshot))
    }

    fn held_by(&self, instance: &Object, snapshot: &Snapshot) -> Vec<Object> {
        snapshot.children(instance, &POD).cloned().collect()
    }

    fn let_go(&self, instance: &Object, _: &Parting) -> Flow {
        dissolve(instance)
    }
}

/// The component that describes these pods.
fn component(name: &str, size: usize, pods: &[&Object], offer: &Offer) -> Result<Value> {
    let mut component = json!({"name": name, "size": size, "template": pods::common_template(pods, &[], offer)?});
    if let Some(service) = pods.first().and_then(|pod| pod.value()["spec"]["subdomain"].as_str()) {
        set(&mut component, &["serviceName"], json!(service));
    }
    Ok(component)
}
