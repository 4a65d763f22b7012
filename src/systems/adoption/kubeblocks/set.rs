//! A KubeBlocks InstanceSet, which is paused while its members change.

use serde_json::{Map, Value, json};

use super::instance_mode::{describe_instances, instance_for, take_instance, without_identity};
use super::service::{NO_SERVICE, check_services, foreign_service, is_left_behind, service_name};
use super::{DRIFTED, RETENTION, TEMPLATE_LABEL, instance};
use crate::model::value::{count, remove, set, set_default, text};
use crate::model::{CLAIM, FieldChange, Kind, Notice, Object, POD, Problem, Result, Snapshot, diff};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::adoption::adopter::{Adopter, Offer, Place, PodPlace};
use crate::systems::adoption::blueprint::is_held;
use crate::systems::adoption::flow::{Flow, dissolve, drop_from_list, ensure, labels, observed, wait_for};
use crate::systems::adoption::journal::Journal;
use crate::systems::adoption::release::strip;
use crate::systems::adoption::steps::Adoption;
use crate::systems::adoption::{REVISION_LABEL, SERVICE, pods, source};
use crate::systems::kubeblocks::api::{self, INSTANCE, SET, annotation, instance_keys, is_set_member, label, set_keys};
use crate::systems::kubeblocks::members::stored_assignment;
use crate::systems::kubeblocks::names;
use crate::systems::kubeblocks::spec::{SetSpec, effective};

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
        let first = offer.source.as_ref().map_or(0, source::first_ordinal);
        let replicas = offer
            .span(text(&manifest["metadata"]["name"]), first)
            .max(count(&manifest["spec"]["replicas"]).unwrap_or(0));
        set(manifest, &["spec", "replicas"], json!(replicas));
        if first > 0 {
            set_default(
                manifest,
                &["spec", "ordinals"],
                json!({"ranges": [{"start": first, "end": (first + replicas).saturating_sub(1)}]}),
            );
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

    fn places(&self, set: &Object, _: &Offer, _: Context) -> Result<Vec<Place>> {
        let (name, spec) = (set.name(), SetSpec::read(set)?);
        let refused = |why: Notice| Problem {
            hint: why.hint,
            ..Problem::refused(format!("{set} is not valid: {}", why.message))
        };
        let slots = names::desired(name, &spec, &stored_assignment(set)).map_err(refused)?;
        let place = |slot: &names::Slot| {
            let mut own = labels(set_keys(name));
            let keys = if spec.instance_mode { labels(instance_keys(&slot.name)) } else { own.clone() };
            let mut pod = super::pod_place(&slot.name, &effective(&spec, &slot.template), name, &slot.template, keys);
            pod.subdomain = service_name(name);
            if !spec.instance_mode {
                pod.labels.extend(labels([("workloads.kubeblocks.io/template-name", &slot.template)]));
            }
            own.extend(labels([(TEMPLATE_LABEL, &slot.template)]));
            Place { name: slot.name.clone(), labels: own, pods: vec![pod] }
        };
        Ok(slots.iter().filter(|_| !spec.is_stopped()).map(place).collect())
    }

    fn drift(&self, member: &Object, adoption: &Adoption, cx: Context) -> Result<Vec<FieldChange>> {
        let (blueprint, place) = (&adoption.blueprint, adoption.place_of(member).and_then(|place| place.pods.first()));
        let published = blueprint
            .before
            .as_ref()
            .filter(|set| set.is_observed() && !blueprint.changes_spec() && !self.has_instances(set));
        let is_current = published
            .and_then(|set| wanted_revision(set, member.name()))
            .is_some_and(|wanted| member.label(REVISION_LABEL) == Some(&wanted));
        let Some(place) = place.filter(|_| !is_current) else { return Ok(Vec::new()) };
        let differences = match member.is(&POD) {
            true => pods::differences(&adoption.template_of(member), &place.template),
            false => diff::changes("", &without_identity(instance::place(member)?.template), &place.template),
        };
        super::in_revision(differences, &blueprint.desired, cx)
    }

    fn check(&self, adoption: &Adoption, cx: Context) -> Result<()> {
        let (set, before) = (&adoption.blueprint.desired, adoption.blueprint.before.as_ref());
        if adoption.members.is_empty() {
            return Ok(());
        }
        super::check_template(set)?;
        check_services(set, cx.snapshot)?;
        let refuse =
            |why: &str, hint: &str| Err(Problem::refused(format!("{set} cannot adopt: {why}")).with_hint(hint));
        if let Some(key) =
            [annotation::TEMPLATE_REF, annotation::PLACEMENT].into_iter().find(|key| set.annotation(key).is_some())
        {
            return refuse(
                &format!("with the annotation {key} its members are not known for certain"),
                "use a set without it",
            );
        }
        if before.is_some_and(|before| self.has_instances(before) != self.has_instances(set)) {
            return refuse("enableInstanceAPI changes, which migrates nothing", "release its members first");
        }
        let owner_hint = "an owned set cannot be paused; delete the pod, and the set makes its own";
        if set.controller().is_some() && !self.has_instances(set) && !set.is_observed() {
            return refuse("its controller has not told which revision it wants", owner_hint);
        }
        for place in adoption
            .places
            .iter()
            .filter(|place| self.has_instances(set) && adoption.planned(&POD, &place.name).is_some())
        {
            let blueprint = instance_for(place, adoption, set, cx)?;
            if set.controller().is_some() && blueprint.before.is_none() {
                return refuse(&format!("it has no Instance for pod/{}", place.name), owner_hint);
            }
            instance::check(&blueprint, adoption, cx.snapshot)?;
        }
        Ok(())
    }

    fn take(&self, adoption: &Adoption, cx: Context) -> Flow {
        let (blueprint, snapshot) = (&adoption.blueprint, cx.snapshot);
        // An owner would undo the pause, and names that the set wants already need none.
        let set = match blueprint.live(snapshot).filter(|set| set.controller().is_some()) {
            Some(owned) => owned,
            None => blueprint.hold(&json!({"paused": true}), snapshot)?,
        };
        if is_held(set) && !set.is_observed() {
            let revisions = rehearsed_revisions(adoption, cx)?;
            observed(set, |live| {
                self::set(live, &["status", "updateRevisions"], revisions);
                if blueprint.before.is_none() {
                    // Without this default of the server's, the planner would take the set for one of 1.0.
                    set_default(live, &["spec", "flatInstanceOrdinal"], json!(false));
                }
            })?;
        }
        source::retire(adoption, snapshot)?;
        if let Some(service) = snapshot
            .get(&SERVICE, set.namespace(), &service_name(set.name()))
            .filter(|service| is_left_behind(service, set))
        {
            adoption.enrol(service, &labels(set_keys(set.name())), Some(set))?;
        }
        for place in &adoption.places {
            match place.pods.first() {
                Some(pod) if self.has_instances(set) => take_instance(place, pod, adoption, set, cx)?,
                Some(pod) => take_pod(pod, adoption, set, cx)?,
                None => {}
            }
        }
        Ok(())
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
    fn let_go(&self, live: &Object, journal: &Journal, snapshot: &Snapshot) -> Flow {
        if live.is_terminating() {
            // A paused set does not finish deleting.
            ensure(live, |live| drop(remove(live, &["spec", "paused"])))?;
            return dissolve(live);
        }
        ensure(live, |live| {
            set(live, &["spec", "paused"], json!(true));
            set(live, &["spec", RETENTION], source::retain_all());
        })?;
        observed(live, |_| {})?;
        for member in [SERVICE, CLAIM, POD, INSTANCE].iter().flat_map(|kind| members(kind, live, snapshot)) {
            strip(member, live.uid(), self, journal)?;
        }
        if let Some(service) = snapshot
            .get(&SERVICE, live.namespace(), &service_name(live.name()))
            .filter(|service| is_left_behind(service, live))
        {
            ensure(service, |service| drop_from_list(service, "finalizers", |each| each == FINALIZER))?;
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

pub(super) fn members<'a>(
    kind: &Kind,
    set: &'a Object,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Object> + use<'a> {
    snapshot.list(kind, set.namespace()).filter(|object| is_set_member(object, set.name()))
}

fn wanted_revision(set: &Object, member: &str) -> Option<String> {
    api::revisions(&set.value()["status"]["updateRevisions"]).remove(member)
}

/// What the controller would publish: the old revision where the template keeps it, and else a new one.
fn rehearsed_revisions(adoption: &Adoption, cx: Context) -> Result<Value> {
    let before = adoption.blueprint.before.as_ref().filter(|set| set.is_observed());
    let old_places = before.map(|set| Sets.places(set, &adoption.offer, cx)).transpose()?.unwrap_or_default();
    let published = before.map(|set| api::revisions(&set.value()["status"]["updateRevisions"])).unwrap_or_default();
    let mut revisions = Map::new();
    for new in adoption.places.iter().flat_map(|place| &place.pods) {
        let old = old_places.iter().flat_map(|place| &place.pods).find(|old| old.name == new.name);
        let mut changes = old.map(|old| diff::changes("", &old.template, &new.template)).unwrap_or_default();
        if !Sets.has_instances(&adoption.interim) {
            changes = super::in_revision(changes, &adoption.interim, cx)?;
        }
        let kept = published.get(&new.name).filter(|_| changes.is_empty());
        revisions.insert(new.name.clone(), json!(kept.map_or("rehearsed", String::as_str)));
    }
    Ok(Value::Object(revisions))
}

fn take_pod(place: &PodPlace, adoption: &Adoption, set: &Object, cx: Context) -> Flow {
    adoption.enrol_claims(place, Some(set), cx.snapshot)?;
    let Some(pod) = adoption.member(&POD, &place.name, cx.snapshot).filter(|pod| !pod.is_controlled_by(set)) else {
        return Ok(());
    };
    let revision = wanted_revision(set, pod.name())
        .ok_or_else(|| Problem::error(format!("the controller of {set} has no revision for {pod}")))?;
    let agrees = Sets.drift(pod, adoption, cx)?.is_empty();
    adoption.enrol_pod(pod, &place.labels, if agrees { &revision } else { DRIFTED }, Some(set))
}
