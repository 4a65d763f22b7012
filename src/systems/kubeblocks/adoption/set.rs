//! A KubeBlocks InstanceSet, which is paused while its members change.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{DRIFTED, RETENTION, TEMPLATE_LABEL};
use crate::model::value::{count, entry, remove, set, set_default, text};
use crate::model::{
    CLAIM, FieldChange, Kind, Notice, Object, POD, Problem, REVISION_LABEL, Result, SERVICE, Snapshot, diff,
};
use crate::procedures::adoption::steps::{
    Flow, Upsert, dissolve, each, edited, ensure, is_held, labels, labels_in, lifted, observed, own, retain,
    set_fields, set_labels, wait_for,
};
use crate::procedures::adoption::{Adopter, Adoption, Offer, Parting, PodSlot, Slot, pods};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::kubeblocks::api::{self, INSTANCE, SET, annotation, instance_keys, is_set_member, label, set_keys};
use crate::systems::kubeblocks::members::stored_assignment;
use crate::systems::kubeblocks::names;
use crate::systems::kubeblocks::spec::{SetSpec, effective};
use crate::systems::statefulset::adoption::{first_ordinal, retain_all, retire};

const NO_SERVICE: &str = "disableDefaultHeadlessService";
/// What a set hands down to an Instance as it is.
const HANDED_DOWN: [&str; 8] = [
    "selector",
    "minReadySeconds",
    "roles",
    "volumeClaimTemplates",
    "lifecycleActions",
    "configs",
    "podUpdatePolicy",
    "podUpgradePolicy",
];
const FINALIZER: &str = "instanceset.workloads.kubeblocks.io/finalizer";

pub struct Sets;

impl Adopter for Sets {
    fn kind(&self) -> &'static Kind {
        &SET
    }

    fn instance_kind(&self) -> Option<&'static Kind> {
        Some(&INSTANCE)
    }

    fn has_instances(&self, set: &Object) -> bool {
        set.value()["spec"]["enableInstanceAPI"] == true
    }

    fn is_named_for(&self, set: &str, object: &Object) -> bool {
        ordinal_in(object.name(), set).is_some() || is_set_member(object, set)
    }

    fn counted(&self, set: &Object, snapshot: &Snapshot) -> Vec<Object> {
        let kind = if self.has_instances(set) { &INSTANCE } else { &POD };
        members(kind, set, snapshot).filter(|member| !member.is_terminating()).cloned().collect()
    }

    fn describe(&self, manifest: &mut Value, offer: &Offer, snapshot: &Snapshot) -> Result<()> {
        if offer.instances.is_empty() {
            super::describe_pods(manifest, offer, snapshot)?;
        } else {
            describe_instances(manifest, &offer.instances)?;
        }
        let first = offer.source.as_ref().map_or(0, first_ordinal);
        let given = count(&manifest["spec"]["replicas"]).unwrap_or(0);
        let replicas = offer.span(text(&manifest["metadata"]["name"]), first).max(given);
        set(manifest, &["spec", "replicas"], json!(replicas));
        if first > 0 {
            let range = json!({"start": first, "end": (first + replicas).saturating_sub(1)});
            set_default(manifest, &["spec", "ordinals"], json!({"ranges": [range]}));
        }
        if let Some(source) = offer.source.as_ref().map(|source| &source.value()["spec"]) {
            for key in ["podManagementPolicy", "minReadySeconds"].into_iter().filter(|key| !source[key].is_null()) {
                set_default(manifest, &["spec", key], source[key].clone());
            }
            if source["updateStrategy"]["type"] == "OnDelete" {
                set_default(manifest, &["spec", "instanceUpdateStrategy"], json!({"type": "OnDelete"}));
            }
        }
        Ok(())
    }

    fn complete(&self, manifest: &mut Value, snapshot: &Snapshot) {
        super::retain_by_default(manifest);
        if manifest["metadata"]["uid"].is_null() {
            // Releases before 1.2 ignore a set without it.
            set_default(manifest, &["metadata", "annotations", annotation::API_VERSION], json!(SET.api_version("v1")));
        }
        let (namespace, name) = (text(&manifest["metadata"]["namespace"]), text(&manifest["metadata"]["name"]));
        if foreign_service(namespace, name, snapshot).is_some() {
            set_default(manifest, &["spec", NO_SERVICE], json!(true));
        }
    }

    fn slots(&self, set: &Object, _: &Offer, _: Context) -> Result<Vec<Slot>> {
        let (name, spec) = (set.name(), SetSpec::read(set)?);
        let refused = |why: Notice| Problem {
            hint: why.hint,
            ..Problem::refused(format!("{set} is not valid: {}", why.message))
        };
        let wanted = names::desired(name, &spec, &stored_assignment(set)).map_err(refused)?;
        let of_name = |slot: &names::WantedName| {
            let mut own = labels(set_keys(name));
            let keys = if spec.instance_mode { labels(instance_keys(&slot.name)) } else { own.clone() };
            let mut pod = super::pod_slot(&slot.name, &effective(&spec, &slot.template), name, &slot.template, keys);
            pod.subdomain = service_name(name);
            if !spec.instance_mode {
                pod.labels.extend(labels([("workloads.kubeblocks.io/template-name", &slot.template)]));
            }
            own.extend(labels([(TEMPLATE_LABEL, &slot.template)]));
            Slot { name: slot.name.clone(), labels: own, pods: vec![pod] }
        };
        Ok(wanted.iter().filter(|_| !spec.is_stopped()).map(of_name).collect())
    }

    fn drift(&self, member: &Object, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>> {
        let (upsert, slot) = (&adoption.upsert, adoption.slot_of(member).and_then(|slot| slot.pods.first()));
        let has_told = |set: &&Object| set.is_observed() && !upsert.changes_spec() && !self.has_instances(set);
        let wanted = upsert.before.as_ref().filter(has_told).and_then(|set| wanted_revision(set, member.name()));
        let is_current = wanted.is_some_and(|wanted| member.label(REVISION_LABEL) == Some(&wanted));
        let Some(slot) = slot.filter(|_| !is_current) else { return Ok(Vec::new()) };
        let differences = match member.is(&POD) {
            true => pods::differences(&adoption.template_of(member), &slot.template),
            false => diff::changes("", &without_identity(super::slot(member)?.template), &slot.template),
        };
        super::in_revision(differences, &upsert.desired, cx)
    }

    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()> {
        let (set, before) = (adoption.desired(), adoption.upsert.before.as_ref());
        if adoption.members.is_empty() {
            return Ok(());
        }
        super::check_template(set)?;
        check_services(set, cx.snapshot)?;
        let refuse =
            |why: &str, hint: &str| Err(Problem::refused(format!("{set} cannot adopt: {why}")).with_hint(hint));
        let mut unmodelled = [annotation::TEMPLATE_REF, annotation::PLACEMENT].into_iter();
        if let Some(key) = unmodelled.find(|key| set.annotation(key).is_some()) {
            let why = format!("with the annotation {key} its members are not known for certain");
            return refuse(&why, "use a set without it");
        }
        if before.is_some_and(|before| self.has_instances(before) != self.has_instances(set)) {
            return refuse("enableInstanceAPI changes, which migrates nothing", "release its members first");
        }
        let owner_hint = "an owned set cannot be paused; delete the pod, and the set makes its own";
        if set.controller().is_some() && !self.has_instances(set) && !set.is_observed() {
            return refuse("its controller has not told which revision it wants", owner_hint);
        }
        let has_pod = |slot: &&Slot| self.has_instances(set) && adoption.planned(&POD, &slot.name).is_some();
        for slot in adoption.slots.iter().filter(has_pod) {
            let upsert = instance_for(slot, adoption, set, cx)?;
            if set.controller().is_some() && upsert.before.is_none() {
                return refuse(&format!("it has no Instance for pod/{}", slot.name), owner_hint);
            }
            super::check(&upsert, adoption, cx.snapshot)?;
        }
        Ok(())
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        let (upsert, snapshot) = (&adoption.upsert, cx.snapshot);
        let set = upsert.hold_unless_owned(&json!({"paused": true}), snapshot)?;
        if is_held(set) && !set.is_observed() {
            let revisions = rehearsed_revisions(adoption, cx)?;
            observed(set, |live| {
                self::set(live, &["status", "updateRevisions"], revisions);
                if upsert.before.is_none() {
                    // Without this default of the server's, the planner would take the set for one of 1.0.
                    set_default(live, &["spec", "flatInstanceOrdinal"], json!(false));
                }
            })?;
        }
        retire(adoption, snapshot)?;
        if let Some(service) = left_behind(set, snapshot) {
            adoption.enrol(service, &labels(set_keys(set.name())), Some(set))?;
        }
        each(snapshot, &adoption.slots, |slot| match slot.pods.first() {
            Some(pod) if self.has_instances(set) => take_instance(slot, pod, adoption, set, cx),
            Some(pod) => take_pod(pod, adoption, set, cx),
            None => Ok(()),
        })
    }

    fn is_rehearsed_in_full(&self) -> bool {
        true
    }

    fn held_by(&self, set: &Object, snapshot: &Snapshot) -> Vec<Object> {
        [INSTANCE, POD, CLAIM, SERVICE].iter().flat_map(|kind| members(kind, set, snapshot)).cloned().collect()
    }

    /// The Service keeps the label with the set's name, by which a later adoption knows it.
    fn membership_labels(&self, member: &Object) -> Vec<&'static str> {
        if member.is(&SERVICE) { vec![label::SET_KIND] } else { super::membership_labels(member) }
    }

    /// Its finalizer deletes whatever has the labels, whichever way the set is deleted.
    fn let_go(&self, live: &Object, look: &Parting) -> Flow {
        let snapshot = look.snapshot;
        if live.is_terminating() {
            // A paused set does not finish deleting.
            ensure(live, |live| drop(remove(live, &["spec", "paused"])))?;
            return dissolve(live);
        }
        ensure(live, |live| {
            set(live, &["spec", "paused"], json!(true));
            set(live, &["spec", RETENTION], retain_all());
        })?;
        observed(live, |_| {})?;
        let held = [SERVICE, CLAIM, POD, INSTANCE].iter().flat_map(|kind| members(kind, live, snapshot));
        each(snapshot, held, |member| look.strip(member, live.uid(), self))?;
        if let Some(service) = left_behind(live, snapshot) {
            ensure(service, |service| retain(entry(service, &["metadata"]), "finalizers", |it| it != FINALIZER))?;
        }
        if count(&live.value()["status"]["replicas"]).unwrap_or(0) > 0 {
            return wait_for(live, "count no members", |live| set(live, &["status", "replicas"], json!(0)));
        }
        dissolve(live)
    }

    fn pod_template(&self, set: &Object) -> Option<Value> {
        SetSpec::read(set).ok().filter(|spec| spec.instances.is_empty()).map(|spec| spec.member.template)
    }
}

fn members<'a>(kind: &Kind, set: &'a Object, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Object> {
    api::set_members(kind, set.namespace(), set.name(), snapshot).into_iter()
}

fn wanted_revision(set: &Object, member: &str) -> Option<String> {
    set.derived(|set| api::revisions(&set.value()["status"]["updateRevisions"])).get(member).cloned()
}

/// What the controller would publish: the old revision where the template keeps it, and else a new one.
fn rehearsed_revisions(adoption: &Adoption, cx: Context) -> Result<Value> {
    let before = adoption.upsert.before.as_ref().filter(|set| set.is_observed());
    let old_slots = before.map(|set| Sets.slots(set, &adoption.offer, cx)).transpose()?.unwrap_or_default();
    let published = before.map(|set| api::revisions(&set.value()["status"]["updateRevisions"])).unwrap_or_default();
    let old_pods: HashMap<_, _> = old_slots.iter().flat_map(|slot| &slot.pods).map(|pod| (&pod.name, pod)).collect();
    let mut revisions = Map::new();
    for new in adoption.slots.iter().flat_map(|slot| &slot.pods) {
        let old = old_pods.get(&new.name);
        let mut changes = old.map(|old| diff::changes("", &old.template, &new.template)).unwrap_or_default();
        if !Sets.has_instances(&adoption.interim) {
            changes = super::in_revision(changes, &adoption.interim, cx)?;
        }
        let kept = published.get(&new.name).filter(|_| changes.is_empty());
        revisions.insert(new.name.clone(), json!(kept.map_or("rehearsed", String::as_str)));
    }
    Ok(Value::Object(revisions))
}

fn take_pod(slot: &PodSlot, adoption: &Adoption, set: &Object, cx: Context) -> Flow {
    adoption.enrol_claims(slot, Some(set), cx.snapshot)?;
    let Some(pod) = adoption.member(&POD, &slot.name, cx.snapshot).filter(|pod| !pod.is_controlled_by(set)) else {
        return Ok(());
    };
    let revision = wanted_revision(set, pod.name())
        .ok_or_else(|| Problem::error(format!("the controller of {set} has no revision for {pod}")))?;
    let agrees = Sets.drift(pod, adoption, cx)?.is_empty();
    adoption.enrol_pod(pod, &slot.labels, if agrees { &revision } else { DRIFTED }, Some(set))
}

fn without_identity(mut template: Value) -> Value {
    remove(&mut template, &["spec", "hostname"]);
    remove(&mut template, &["spec", "subdomain"]);
    template
}

fn describe_instances(manifest: &mut Value, instances: &[Object]) -> Result<()> {
    let shared = |instance: &Object| {
        let spec = &instance.value()["spec"];
        let mut fields: Map<_, _> = HANDED_DOWN.iter().map(|key| ((*key).to_owned(), spec[key].clone())).collect();
        fields.insert("template".to_owned(), without_identity(spec["template"].clone()));
        fields
    };
    let Some((first, others)) = instances.split_first() else { return Ok(()) };
    let spec = shared(first);
    for other in others {
        let differences = diff::changes("spec", &json!(spec), &json!(shared(other)));
        if !differences.is_empty() {
            return Err(pods::no_one_spec(first, other, &differences));
        }
    }
    set_fields(manifest, &spec);
    set(manifest, &["spec", "enableInstanceAPI"], json!(true));
    Ok(())
}

fn take_instance(slot: &Slot, pod: &PodSlot, adoption: &Adoption, set: &Object, cx: Context) -> Flow {
    if let Some(instance) = adoption.member(&INSTANCE, &slot.name, cx.snapshot) {
        adoption.enrol(instance, &slot.labels, Some(set))?;
    }
    let live = cx.snapshot.get(&INSTANCE, set.namespace(), &slot.name);
    let is_done = |pod: &Object| live.is_some_and(|live| pod.is_controlled_by(live) && !is_held(live));
    if adoption.member(&POD, &slot.name, cx.snapshot).is_none_or(is_done) {
        if let Some(held) = live.filter(|live| is_held(live)) {
            Upsert::unchanged(held)?.finish(cx.snapshot)?;
        }
        return adoption.enrol_claims(pod, live, cx.snapshot);
    }
    let upsert = instance_for(slot, adoption, set, cx)?;
    super::take(&upsert, adoption, cx)?;
    upsert.finish(cx.snapshot).map(drop)
}

/// An Instance that describes the pod as it is. The set then brings it up to date within its budget.
fn instance_for(slot: &Slot, adoption: &Adoption, set: &Object, cx: Context) -> Result<Upsert> {
    let before = adoption.before.get(&INSTANCE, set.namespace(), &slot.name);
    let unchanged = before.map(Upsert::unchanged).transpose()?;
    let base = before.map_or_else(|| new_instance(slot, adoption.desired(), set), lifted)?;
    let Some(pod) = adoption.planned(&POD, &slot.name) else {
        return Ok(Upsert { before: before.cloned(), desired: base });
    };
    let found = adoption.template_of(pod);
    let wanted = super::slot(&base)?;
    let differences = pods::differences(&found, &wanted.template);
    if let Some(unchanged) = unchanged.filter(|unchanged| differences.is_empty() || super::is_current(pod, unchanged)) {
        return Ok(unchanged);
    }
    let is_drifted = !super::in_revision(differences, set, cx)?.is_empty();
    let desired = edited(&base, |instance| {
        let mut template = instance["spec"]["template"].take();
        if is_drifted {
            // A claim template that the pod does not have comes with the set's spec.
            let is_mounted = |claim: &Value| pods::claim_name(pod, text(&claim["metadata"]["name"])).is_some();
            retain(entry(instance, &["spec"]), "volumeClaimTemplates", is_mounted);
            let identity = ["hostname", "subdomain"].map(|key| (key, template["spec"][key].clone()));
            template = found.clone();
            identity.into_iter().for_each(|(key, value)| self::set(&mut template, &["spec", key], value));
        }
        pods::bend_to(&mut template, pod);
        self::set(instance, &["spec", "template"], template);
        remove(instance, &["metadata", "annotations", annotation::INSTANCE_REVISION]);
    })?;
    Ok(Upsert { before: before.cloned(), desired })
}

/// What the set would create, without the settings under which an Instance might touch its pod.
fn new_instance(slot: &Slot, desired: &Object, set: &Object) -> Result<Object> {
    let template_name = slot.labels.get(TEMPLATE_LABEL).map_or("", String::as_str);
    let member = effective(&SetSpec::read(desired)?, template_name);
    let metadata = json!({"name": slot.name, "namespace": set.namespace()});
    let mut instance = json!({"apiVersion": INSTANCE.api_version("v1"), "kind": INSTANCE.name, "metadata": metadata});
    set_labels(&mut instance, &labels_in(&member.template["metadata"]["labels"]));
    set_labels(&mut instance, &slot.labels);
    own(&mut instance, set);
    let from_set =
        ["selector", "minReadySeconds", "roles", RETENTION].map(|key| (key, desired.value()["spec"][key].clone()));
    let own_fields = [
        ("template", member.template),
        ("volumeClaimTemplates", json!(member.volume_claim_templates)),
        ("instanceSetName", json!(set.name())),
        ("instanceTemplateName", json!(Some(template_name).filter(|name| !name.is_empty()))),
    ];
    for (key, value) in from_set.into_iter().chain(own_fields).filter(|(_, value)| !value.is_null()) {
        self::set(&mut instance, &["spec", key], value);
    }
    self::set(&mut instance, &["spec", "template", "spec", "hostname"], json!(slot.name));
    self::set(&mut instance, &["spec", "template", "spec", "subdomain"], json!(service_name(set.name())));
    Object::from_value(&instance)
}

/// The headless Service that a set makes. If its name is taken, every pass of the set fails.
fn service_name(set: &str) -> String {
    format!("{set}-headless")
}

/// The Service that a set of this name made before it was released.
fn left_behind<'a>(set: &Object, snapshot: &'a Snapshot) -> Option<&'a Object> {
    let is_orphan = |service: &&Object| service.label(label::SET) == Some(set.name()) && service.controller().is_none();
    let service = snapshot.get(&SERVICE, set.namespace(), &service_name(set.name())).filter(is_orphan);
    service.filter(|_| set.value()["spec"][NO_SERVICE] != true)
}

fn foreign_service<'a>(namespace: &str, set: &str, snapshot: &'a Snapshot) -> Option<&'a Object> {
    snapshot.get(&SERVICE, namespace, &service_name(set)).filter(|service| service.label(label::SET) != Some(set))
}

fn check_services(set: &Object, snapshot: &Snapshot) -> Result<()> {
    let foreign = foreign_service(set.namespace(), set.name(), snapshot);
    if let Some(service) = foreign.filter(|_| set.value()["spec"][NO_SERVICE] != true) {
        let message = format!("{set} would fail on every pass, since it cannot create {service}, which exists");
        return Err(Problem::refused(message).with_hint(format!("set spec.{NO_SERVICE} to true")));
    }
    let Some(service) = members(&SERVICE, set, snapshot).find(|service| service.name() != service_name(set.name()))
    else {
        return Ok(());
    };
    Err(Problem::refused(format!("{set} would delete {service}, which has its labels"))
        .with_hint(format!("take the label {} off it", label::SET)))
}
