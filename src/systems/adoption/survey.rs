//! Settles an adoption: which spec wins, and whether every member has a place in it.

use std::collections::HashSet;

use serde_json::json;

use super::adopter::{Adopter, Offer, Place, adopter_of};
use super::blueprint::{Blueprint, lifted};
use super::flow::edited;
use super::journal::{Journal, Phase};
use super::request::{Policy, Request};
use super::steps::Adoption;
use super::{checks, source};
use crate::model::value::{count, set};
use crate::model::{CLAIM, Kind, Notice, Object, POD, Problem, Reason, Result, hint, name_some};
use crate::plan::other_writers;
use crate::sim::Context;

pub struct Survey<'a> {
    pub request: &'a Request,
    pub adopter: &'static dyn Adopter,
    pub live: Option<&'a Object>,
    pub earlier: Option<Journal>,
    pub cx: Context<'a>,
}

impl Request {
    pub fn settle(&self, cx: Context) -> Result<Adoption> {
        let (adopter, target) = (adopter_of(&self.adopter)?, &self.adopter);
        let live = cx.snapshot.find(target);
        let earlier = Journal::load(adopter.kind(), &target.namespace, &target.name, cx.snapshot)?;
        let earlier = earlier
            .filter(|journal| journal.is_about(live) && (journal.phase != Phase::Released || journal.heir.is_none()));
        checks::adopter(target, live, earlier.as_ref())?;
        let survey = Survey { request: self, adopter, live, earlier, cx };
        let mut warnings = Vec::new();
        let offer = survey.offer()?;
        let desired = survey.desired(&offer, &mut warnings)?;
        let (desired, places) = survey.make_room(desired, &offer, &mut warnings)?;
        survey.check_complete(&desired, &places)?;
        checks::named_claims(self, &places, cx.snapshot)?;
        let members = survey.members(&desired, &places, &offer, &mut warnings)?;
        let blueprint = Blueprint { before: live.cloned(), desired: survey.made_safe(desired, &members)? };
        let mut adoption = Adoption::new(adopter, blueprint, places, members, offer, survey.earlier, cx.snapshot);
        adoption.journal.derived |= live.is_none() && self.policy == Policy::Adopt;
        adoption.interim = adopter.interim(&adoption, cx)?;
        warnings.extend(checks::members(&adoption, cx.snapshot)?);
        warnings.extend(source::check(&adoption, cx.snapshot)?);
        adopter.check(&adoption, cx)?;
        adoption.warnings = warnings;
        Ok(adoption)
    }
}

impl Survey<'_> {
    pub fn unfinished(&self) -> Option<&Journal> {
        self.earlier.as_ref().filter(|journal| journal.phase == Phase::Adopting)
    }

    pub fn get(&self, kind: &Kind, name: &str) -> Option<&Object> {
        self.cx.snapshot.get(kind, &self.request.adopter.namespace, name)
    }

    pub fn instance(&self, desired: &Object, place: &Place) -> Option<&Object> {
        self.get(self.adopter.instance_kind().filter(|_| self.adopter.has_instances(desired))?, &place.name)
    }

    pub fn missing(&self, what: &str) -> Problem {
        let namespace = &self.request.adopter.namespace;
        let hint = match self.request.read_only {
            true => "--read-only creates nothing; check the namespace and the names",
            false => "check the namespace and the names; --policy adopt-or-create creates what is missing",
        };
        Problem::error(format!(
            "a member of {} is missing: {what} was not found in namespace {namespace}",
            self.request.adopter
        ))
        .with_hint(hint)
    }

    fn desired(&self, offer: &Offer, warnings: &mut Vec<Notice>) -> Result<Object> {
        let target = &self.request.adopter;
        let defaulted = |given: &Object| {
            let controller = self.cx.registry.require(given)?;
            edited(given, |given| (controller.layout().fill_defaults)(given))
        };
        match (self.request.given.as_ref().map(defaulted).transpose()?, self.live, self.request.policy) {
            (Some(given), _, Policy::AdoptOrCreate) => Ok(given),
            (given, Some(live), _) => {
                if given.is_some_and(|desired| Blueprint { before: Some(live.clone()), desired }.changes_spec()) {
                    let message = format!("{live} keeps its spec, which differs from the manifest");
                    let hint = "to write the manifest, add --policy adopt-or-create";
                    warnings.push(Notice::new(Reason::LiveStateWins, message).with_hint(hint));
                }
                lifted(live)
            }
            (None, None, Policy::AdoptOrCreate) => {
                Err(Problem::usage(format!("{target} does not exist, and adopt-or-create needs its spec"))
                    .with_hint("give it with -f FILE, or derive it from the members with --policy adopt"))
            }
            (_, None, Policy::Adopt) => self.derived(offer),
        }
    }

    fn derived(&self, offer: &Offer) -> Result<Object> {
        let target = &self.request.adopter;
        if offer.all().next().is_none() {
            return Err(self.missing(&format!("a pod or Instance named after {target}")));
        }
        checks::offer(offer, target, self.cx.snapshot)?;
        let metadata = json!({"name": target.name, "namespace": target.namespace});
        let empty = || json!({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata});
        let mut manifest = self.request.given.as_ref().map_or_else(empty, Object::to_value);
        self.adopter.describe(&mut manifest, offer, self.cx.snapshot)?;
        Object::from_value(&manifest)
    }

    /// Adds the safe defaults, to a spec that is written anyway or that is about to get volumes.
    fn made_safe(&self, desired: Object, members: &[Object]) -> Result<Object> {
        let is_written = self.live.is_none() || self.request.wins();
        if desired.controller().is_none() && (is_written || members.iter().any(|member| member.is(&CLAIM))) {
            return edited(&desired, |manifest| self.adopter.complete(manifest, self.cx.snapshot));
        }
        Ok(desired)
    }

    /// Raises the count where that alone gives every member a place; otherwise the controller would delete one.
    fn make_room(&self, desired: Object, offer: &Offer, warnings: &mut Vec<Notice>) -> Result<(Object, Vec<Place>)> {
        let (mut offer, mut counted) = (offer.clone(), self.adopter.counted(&desired, self.cx.snapshot));
        counted.retain(|object| !self.is_inside(object));
        self.add(&mut offer, counted);
        let places = self.adopter.places(&desired, &offer, self.cx)?;
        let astray = misfits(&offer, &places);
        if astray.is_empty() {
            return Ok((desired, places));
        }
        let may_grow =
            !self.request.wins() && desired.controller().is_none() && other_writers::delivery_tool(&desired).is_none();
        if may_grow && let Some(replicas) = count(&desired.value()["spec"]["replicas"]) {
            let more = replicas + astray.len();
            let grown = edited(&desired, |grown| set(grown, &["spec", "replicas"], json!(more)))?;
            if let Ok(places) = self.adopter.places(&grown, &offer, self.cx)
                && misfits(&offer, &places).is_empty()
            {
                let message =
                    format!("{desired} grows from {replicas} to {more} replicas, so that no member is deleted");
                let hint =
                    format!("to shrink it afterwards: {}", hint::on("scale", &desired).flag("--replicas", replicas));
                warnings.push(Notice::new(Reason::ReplicasRaised, message).with_hint(hint));
                return Ok((grown, places));
            }
        }
        let astray = name_some(astray.iter().map(ToString::to_string));
        Err(Problem::refused(format!("{desired} has no place for {astray}, and its controller deletes such a member"))
            .with_hint(
                "a member cannot be renamed: the adopter's name and replicas must give the names that they have",
            ))
    }

    /// A repair takes what it finds, since the adopter is making the rest already.
    fn check_complete(&self, desired: &Object, places: &[Place]) -> Result<()> {
        let request = self.request;
        let bare = places.iter().filter(|place| self.instance(desired, place).is_none());
        let pods = bare.flat_map(|place| &place.pods).map(|pod| &pod.name);
        let missing: Vec<_> = pods.filter(|name| self.get(&POD, name).is_none()).collect();
        let has_some = missing.len() < places.iter().map(|place| place.pods.len()).sum();
        let is_repair = request.given.is_none() && !request.read_only && has_some;
        let goes_on = self.live.is_some() && (is_repair || self.unfinished().is_some());
        if missing.is_empty() || !request.needs_every_member() || goes_on {
            return Ok(());
        }
        Err(self.missing(&name_some(missing)))
    }
}

fn misfits<'a>(offer: &'a Offer, places: &[Place]) -> Vec<&'a Object> {
    let instances: HashSet<_> = places.iter().map(|place| place.name.as_str()).collect();
    let pods: HashSet<_> = places.iter().flat_map(|place| &place.pods).map(|pod| pod.name.as_str()).collect();
    let has_place = |object: &Object| if object.is(&POD) { &pods } else { &instances }.contains(object.name());
    offer.all().filter(|object| !has_place(object)).collect()
}
