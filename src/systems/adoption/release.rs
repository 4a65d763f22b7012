//! Lets an adopter's members go on running without it.

use serde_json::Value;

use super::adopter::{Adopter, adopter_of, journal_read};
use super::blueprint::{is_held, lifted};
use super::flow::{self, Flow, Labels, disown, ensure};
use super::journal::{Entry, Journal, Phase, manifest_of};
use super::selectors::Selectors;
use super::{EVENT, REVISION_LABEL, checks, source};
use crate::model::value::{items, remove, text};
use crate::model::{
    CLAIM, Next, Notice, Object, ObjectRef, POD, Problem, Read, Result, Snapshot, Write, diff, hint, name_some,
};
use crate::plan::other_writers;
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;
use crate::systems::statefulset::STATEFUL_SET;

/// A release that has passed every check.
pub struct Release {
    adopter: &'static dyn Adopter,
    pub target: ObjectRef,
    journal: Journal,
    /// What goes on running, as it was planned on.
    pub members: Vec<Object>,
    pub warnings: Vec<Notice>,
}

/// Whether a journal tells of an adopter by this name, which may be gone.
pub fn is_journalled(adopter: &ObjectRef, snapshot: &Snapshot) -> bool {
    journal_read(adopter).is_ok_and(|read| snapshot.selected(&read).next().is_some())
}

impl Release {
    pub fn reads(target: &ObjectRef, to_statefulset: bool) -> Result<Vec<Read>> {
        let mut reads = super::Request { adopter: target.clone(), ..Default::default() }.reads()?;
        let adopter = adopter_of(target)?;
        if to_statefulset || adopter.instance_kind().is_none() {
            reads.push(Read::all(EVENT, &target.namespace));
        }
        reads.extend(to_statefulset.then(|| Read::all(STATEFUL_SET, &target.namespace)));
        Ok(reads)
    }

    /// `heir` names the StatefulSet that gets the members back.
    pub fn settle(target: &ObjectRef, heir: Option<&str>, cx: Context) -> Result<Self> {
        let (adopter, live) = (adopter_of(target)?, cx.snapshot.find(target));
        let earlier = Journal::load(adopter.kind(), &target.namespace, &target.name, cx.snapshot)?;
        let earlier = earlier.filter(|journal| journal.is_about(live));
        let mut release = Self {
            adopter,
            target: target.clone(),
            journal: Journal::new(Phase::Releasing),
            members: Vec::new(),
            warnings: Vec::new(),
        };
        match (earlier, live) {
            (Some(journal), _) if journal.phase == Phase::Releasing => release.resume(journal, heir, cx.snapshot)?,
            (Some(journal), None) if journal.phase == Phase::Released => release.resume(journal, heir, cx.snapshot)?,
            (None, None) => {
                return Err(Problem::error(format!("{target} was not found in namespace {}", target.namespace)));
            }
            (earlier, live) => {
                release.begin(earlier.unwrap_or_else(|| Journal::new(Phase::Adopted)), live, heir, cx)?
            }
        }
        Ok(release)
    }

    fn resume(&mut self, journal: Journal, heir: Option<&str>, snapshot: &Snapshot) -> Result<()> {
        let recorded = journal.heir.as_ref().map(|heir| text(&heir["metadata"]["name"]));
        if heir.is_some() && heir != recorded {
            return Err(Problem::refused(format!("the release of {} was begun without this --to", self.target))
                .with_hint(format!(
                    "finish it, adopt the members again, and release them with --to; first: {}",
                    hint::plugin("release", &self.target)
                )));
        }
        self.journal = journal;
        self.members = self.present(snapshot).cloned().collect();
        Ok(())
    }

    fn begin(&mut self, earlier: Journal, live: Option<&Object>, heir: Option<&str>, cx: Context) -> Result<()> {
        if let Some(live) = live {
            checks::not_terminating(live)?;
            checks::not_remade(live)?;
            self.warnings.extend(other_writers::delivery_warning(live));
            self.members = self.adopter.held_by(live, cx.snapshot);
            self.journal.adopter_uid = live.uid().to_owned();
            self.journal.dissolved = Some(manifest_of(&lifted(live)?));
        }
        let dissolved: Vec<_> =
            self.members.iter().filter(|member| heir.is_some() && self.is_instance(member)).cloned().collect();
        for instance in &dissolved {
            self.members.extend(adopter_of(&instance.reference())?.held_by(instance, cx.snapshot));
        }
        if earlier.phase == Phase::Adopting {
            let untaken = earlier.in_progress().filter_map(|entry| entry.namesake(&self.target.namespace, cx.snapshot));
            let untaken: Vec<_> = untaken
                .filter(|object| self.members.iter().all(|member| member.uid() != object.uid()))
                .cloned()
                .collect();
            self.members.extend(untaken);
        }
        let entry = |member: &Object| {
            Entry::of(member, earlier.entry(member).map(|known| known.labels.clone()).unwrap_or_default())
        };
        self.journal.members = self.members.iter().map(entry).collect();
        self.journal.old_events = cx
            .snapshot
            .list(&EVENT, &self.target.namespace)
            .filter(|event| super::kubeblocks::is_name_clash(event))
            .map(|event| event.meta().resource_version.clone())
            .collect();
        self.journal.source = earlier.source.clone();
        self.journal.heir = heir.map(|name| self.heir(name, &earlier, live, cx)).transpose()?;
        if let Some(heir) = &mut self.journal.heir {
            source::unseal(heir)?;
            // A StatefulSet that runs already takes each pod as it comes free, and replaces one of another revision.
            let running = cx.snapshot.get(&STATEFUL_SET, &self.target.namespace, text(&heir["metadata"]["name"]));
            if let Some(revision) = running.and_then(|set| set.value()["status"]["updateRevision"].as_str()) {
                for entry in self.journal.members.iter_mut().filter(|entry| entry.kind == POD.name) {
                    entry.labels.insert(REVISION_LABEL.to_owned(), revision.to_owned());
                }
            }
        }
        self.check_pods(cx.snapshot)
    }

    fn is_instance(&self, object: &Object) -> bool {
        self.adopter.instance_kind().is_some_and(|kind| object.is(kind))
    }

    fn pods(&self) -> impl Iterator<Item = &Object> {
        self.members.iter().filter(|member| member.is(&POD))
    }

    fn check_pods(&self, snapshot: &Snapshot) -> Result<()> {
        let selectors = Selectors::read(&self.target.namespace, snapshot);
        for pod in self.pods() {
            selectors.keep(pod, &labels_after(pod, self.adopter, &self.journal), "")?;
            let is_open = |gate: &Value| {
                items(&pod.value()["status"]["conditions"])
                    .iter()
                    .any(|condition| condition["type"] == gate["conditionType"] && condition["status"] == "True")
            };
            if let Some(gate) = items(&pod.value()["spec"]["readinessGates"]).iter().find(|gate| !is_open(gate)) {
                let message = format!(
                    "{pod} waits at the readiness gate {}, which nothing may open after a release",
                    text(&gate["conditionType"])
                );
                return Err(Problem::refused(message).with_hint(hint::plugin("rollout status", &self.target)));
            }
        }
        Ok(())
    }

    /// The original StatefulSet, with the count and the template that its pods have now.
    fn heir(&self, name: &str, earlier: &Journal, live: Option<&Object>, cx: Context) -> Result<Value> {
        let refuse = |why: String| {
            Problem::refused(format!("the members of {} cannot go to statefulset/{name}: {why}", self.target))
                .with_hint("put that right first, or leave out --to")
        };
        let source = earlier
            .source()?
            .filter(|source| source.name() == name)
            .ok_or_else(|| refuse("no journal says that they came from it".to_owned()))?;
        match cx.snapshot.find(&source.reference()) {
            Some(survivor) if survivor.uid() == source.uid() && !survivor.is_terminating() => {
                return Ok(manifest_of(&source));
            }
            // It was made again while an adoption was unfinished, and takes the pods as they come free.
            Some(remade) if earlier.phase == Phase::Adopting && !remade.is_terminating() => {
                let is_alike = |key: &str| diff::same(&remade.value()["spec"][key], &source.value()["spec"][key]);
                return match ["replicas", "template", "volumeClaimTemplates"].into_iter().find(|key| !is_alike(key)) {
                    Some(key) => Err(refuse(format!("it was made again with another {key}"))),
                    None if !remade.is_observed() => Err(refuse("its controller has yet to see it".to_owned())),
                    None => Ok(manifest_of(remade)),
                };
            }
            Some(_) => return Err(refuse("there is one of that name".to_owned())),
            None => {}
        }
        // An unfinished adoption is simply undone.
        let Some(live) = live.filter(|live| !is_held(live)) else {
            return match self.pods().find(|pod| !source::is_as_made(pod, &source)) {
                Some(pod) => Err(refuse(format!("{pod} has changed since, and an adoption is unfinished"))),
                None => Ok(manifest_of(&source)),
            };
        };
        let wanted = source::first_ordinal(&source)..source::first_ordinal(&source).saturating_add(self.pods().count());
        if let Some(pod) =
            self.pods().find(|pod| !ordinal_in(pod.name(), name).is_some_and(|ordinal| wanted.contains(&ordinal)))
        {
            return Err(refuse(format!("it would delete or ignore {pod}")));
        }
        if source::claim_templates(live) != source::claim_templates(&source) {
            return Err(refuse("the claim templates have changed since".to_owned()));
        }
        let views = cx.registry.require(live)?.observe(live, cx)?;
        let is_settled =
            |instance: &crate::model::InstanceView| instance.updated && instance.health == crate::model::Health::Ready;
        let unsettled: Vec<_> = views
            .iter()
            .flat_map(|view| &view.instances)
            .filter(|instance| !is_settled(instance))
            .map(|instance| &instance.name)
            .collect();
        if !unsettled.is_empty() {
            return Err(refuse(format!("a rollout is unfinished at {}", name_some(unsettled))));
        }
        if views
            .iter()
            .any(|view| view.lag.is_some() || view.instances.len() != view.desired || !view.unowned.is_empty())
        {
            return Err(refuse("the set has a change or an adoption left to finish".to_owned()));
        }
        let template =
            self.adopter.pod_template(live).ok_or_else(|| refuse("the pods do not share one template".to_owned()))?;
        Ok(source::heir(&source, Some(template), wanted.len()))
    }

    /// The StatefulSet that gets the members.
    pub fn heir_manifest(&self) -> Option<&Value> {
        self.journal.heir.as_ref()
    }

    /// Whether a member is an Instance that is deleted, so that the StatefulSet can have its pod.
    pub fn dissolves(&self, member: &Object) -> bool {
        self.journal.heir.is_some() && self.is_instance(member)
    }

    fn present<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Object> {
        let same =
            |entry: &'a Entry| entry.namesake(&self.target.namespace, snapshot).filter(|now| now.uid() == entry.uid);
        self.journal.members.iter().filter_map(same)
    }

    pub fn next(&self, snapshot: &Snapshot) -> Result<Next> {
        flow::next(self.steps(snapshot))
    }

    pub fn rehearse(&self, snapshot: &Snapshot) -> Result<Vec<Write>> {
        Ok(flow::rehearse(snapshot, |world| self.steps(world))?.0)
    }

    fn steps(&self, snapshot: &Snapshot) -> Flow {
        let (kind, target) = (self.adopter.kind(), &self.target);
        let released = self.journal.finished(Phase::Released);
        let stored = Journal::load(kind, &target.namespace, &target.name, snapshot)?;
        if stored.is_some_and(|stored| stored.finished(stored.phase) == released) {
            return released.save(kind, target, snapshot);
        }
        self.journal.save(kind, target, snapshot)?;
        if let Some(live) = snapshot.find(target).filter(|live| live.uid() == self.journal.adopter_uid) {
            self.adopter.let_go(live, &self.journal, snapshot)?;
        }
        self.sweep(snapshot)?;
        for instance in self.present(snapshot).filter(|member| self.dissolves(member)) {
            adopter_of(&instance.reference())?.let_go(instance, &self.journal, snapshot)?;
        }
        if let Some(heir) = &self.journal.heir {
            let pods: Vec<_> =
                self.present(snapshot).filter(|member| member.is(&POD) && !member.is_terminating()).collect();
            source::restore(&Object::from_value(heir)?, &pods, snapshot)?;
        }
        released.save(kind, target, snapshot)
    }

    /// Reads back what the collector and the deleted owners have left on each member.
    fn sweep(&self, snapshot: &Snapshot) -> Flow {
        let is_ours = |uid: &String| {
            *uid == self.journal.adopter_uid || self.journal.members.iter().any(|entry| entry.uid == *uid)
        };
        for member in self.present(snapshot).filter(|member| snapshot.owner(member).is_none()) {
            let dead = member.controller().map(|owner| &owner.uid).filter(|uid| is_ours(uid));
            if dead.is_some() || (member.controller().is_none() && (member.is(&POD) || member.is(&CLAIM))) {
                strip(member, dead.map_or("", String::as_str), self.adopter, &self.journal)?;
            }
        }
        Ok(())
    }
}

fn labels_after(member: &Object, adopter: &dyn Adopter, journal: &Journal) -> Labels {
    let (mut labels, keys) = (member.meta().labels.clone(), adopter.membership_labels(member));
    labels.retain(|key, _| !keys.contains(&key.as_str()));
    labels.extend(journal.entry(member).map(|entry| entry.labels.clone()).unwrap_or_default());
    if let Some(heir) = journal.heir.as_ref().filter(|_| member.is(&POD)) {
        labels.extend(flow::labels_in(&heir["spec"]["template"]["metadata"]["labels"]));
    }
    labels
}

/// One patch takes away the reference and the labels, since either alone would leave it a member.
pub fn strip(member: &Object, owner_uid: &str, adopter: &dyn Adopter, journal: &Journal) -> Flow {
    let labels = labels_after(member, adopter, journal);
    if labels == member.meta().labels && member.meta().owner_references.iter().all(|owner| owner.uid != owner_uid) {
        return Ok(());
    }
    ensure(member, |member| {
        disown(member, owner_uid);
        remove(member, &["metadata", "labels"]);
        flow::set_labels(member, &labels);
    })
}
