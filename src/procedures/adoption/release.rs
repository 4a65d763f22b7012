//! Lets an adopter's members go on running without it.

use std::cell::OnceCell;
use std::collections::HashSet;

use serde_json::Value;

use super::checks::{self, Selectors};
use super::journal::{Encoded, Entry, OldLabels};
use super::steps::{self, Flow, Labels, disown, ensure, lifted};
use super::{Adopter, Adopters, Journal, Phase, Rehearsed, manifest_of, show_manifest};
use crate::model::value::{items, remove, text};
use crate::model::{
    CLAIM, EVENT, MemberFate, MemberPlan, Next, Notice, Object, ObjectRef, Outcome, POD, Plan, Problem, Query,
    REVISION_LABEL, Reason, Result, Snapshot, Write, hint,
};
use crate::plan::{self, Planned, other_writers};
use crate::procedures::{Procedure, Settled};
use crate::sim::Context;

/// A release that has passed every check.
pub struct Release {
    adopters: &'static Adopters,
    pub adopter: &'static dyn Adopter,
    pub target: ObjectRef,
    journal: Journal,
    encoded: Encoded,
    /// The journal that stays.
    finished: Encoded,
    old_labels: OldLabels,
    /// What goes on running, as it was planned on.
    members: Vec<Object>,
    warnings: Vec<Notice>,
    rehearsed: Rehearsed,
}

impl Release {
    pub fn queries(adopters: &Adopters, target: &ObjectRef, has_successor: bool) -> Result<Vec<Query>> {
        let mut queries = adopters.queries(target)?;
        if has_successor || adopters.of(target)?.instance_kind().is_none() {
            queries.push(Query::all(EVENT, &target.namespace));
        }
        queries.extend(has_successor.then(|| Query::all(*adopters.source.kind(), &target.namespace)));
        Ok(queries)
    }

    /// `successor` names the source that gets the members back.
    pub fn settle(
        adopters: &'static Adopters,
        target: &ObjectRef,
        successor: Option<&str>,
        cx: Context,
    ) -> Result<Self> {
        let (adopter, live) = (adopters.of(target)?, cx.snapshot.find(target));
        let earlier = Journal::load(target, cx.snapshot)?;
        let earlier = earlier.filter(|journal| journal.is_about(live));
        let mut release = Self {
            adopters,
            adopter,
            target: target.clone(),
            journal: Journal { phase: Phase::Releasing, ..Journal::default() },
            encoded: Encoded::default(),
            finished: Encoded::default(),
            old_labels: OldLabels::default(),
            members: Vec::new(),
            warnings: Vec::new(),
            rehearsed: Rehearsed::default(),
        };
        let is_open = |it: &Journal| it.phase == Phase::Releasing || (it.phase == Phase::Released && live.is_none());
        let is_begun = earlier.as_ref().is_some_and(is_open);
        match (earlier, live) {
            (Some(journal), _) if is_begun => release.resume(journal, successor, cx.snapshot)?,
            (None, None) => {
                return Err(Problem::error(format!("{target} was not found in namespace {}", target.namespace)));
            }
            (earlier, live) => {
                let earlier = earlier.unwrap_or(Journal { phase: Phase::Adopted, ..Journal::default() });
                release.begin(earlier, live, successor, cx)?
            }
        }
        release.old_labels = release.journal.old_labels();
        if !is_begun {
            release.check_pods(cx.snapshot)?;
        }
        release.encoded = release.journal.encoded(target)?;
        release.finished = release.journal.finished(Phase::Released).encoded(target)?;
        Ok(release)
    }

    fn resume(&mut self, journal: Journal, successor: Option<&str>, snapshot: &Snapshot) -> Result<()> {
        let recorded = journal.successor.as_ref().map(|successor| text(&successor["metadata"]["name"]));
        if successor.is_some() && successor != recorded {
            let message = format!("the release of {} was begun without this --to", self.target);
            let command = hint::plugin("release", &self.target);
            let hint = format!("finish it, adopt the members again, and release them with --to; first: {command}");
            return Err(Problem::refused(message).with_hint(hint));
        }
        self.journal = journal;
        self.members = self.present(snapshot).cloned().collect();
        Ok(())
    }

    fn begin(&mut self, earlier: Journal, live: Option<&Object>, successor: Option<&str>, cx: Context) -> Result<()> {
        let (source, namespace) = (self.adopters.source, &self.target.namespace);
        if let Some(live) = live {
            checks::not_terminating(live)?;
            checks::not_remade(live)?;
            self.warnings.extend(other_writers::delivery_warning(live));
            self.members = self.adopter.held_by(live, cx.snapshot);
            self.journal.adopter_uid = live.uid().to_owned();
            self.journal.dissolved = Some(manifest_of(&lifted(live)?));
        }
        let dissolved: Vec<_> =
            self.members.iter().filter(|member| successor.is_some() && self.is_instance(member)).cloned().collect();
        for instance in &dissolved {
            self.members.extend(self.adopters.of(&instance.reference())?.held_by(instance, cx.snapshot));
        }
        if earlier.phase == Phase::Adopting {
            for object in earlier.in_progress().filter_map(|entry| entry.namesake(namespace, cx.snapshot)) {
                if self.members.iter().all(|member| member.uid() != object.uid()) {
                    self.members.push(object.clone());
                }
            }
        }
        let overwritten = earlier.old_labels();
        let entry = |member: &Object| Entry::of(member, overwritten.of(member));
        self.journal.members = self.members.iter().map(entry).collect();
        let clashes = name_clashes(namespace, cx.snapshot);
        self.journal.old_events = clashes.map(|event| event.meta().resource_version.clone()).collect();
        self.journal.source = earlier.source.clone();
        self.journal.successor = successor.map(|name| source.successor(name, self, &earlier, cx)).transpose()?;
        if let Some(successor) = &self.journal.successor {
            // A successor that runs already takes each pod as it comes free, and replaces one of another revision.
            let running = cx.snapshot.get(source.kind(), namespace, text(&successor["metadata"]["name"]));
            if let Some(revision) = running.and_then(|set| set.value()["status"]["updateRevision"].as_str()) {
                for entry in self.journal.members.iter_mut().filter(|entry| entry.kind == POD.name) {
                    entry.labels.insert(REVISION_LABEL.to_owned(), revision.to_owned());
                }
            }
        }
        Ok(())
    }

    fn is_instance(&self, object: &Object) -> bool {
        self.adopter.instance_kind().is_some_and(|kind| object.is(kind))
    }

    pub fn pods(&self) -> impl Iterator<Item = &Object> {
        self.members.iter().filter(|member| member.is(&POD))
    }

    fn check_pods(&self, snapshot: &Snapshot) -> Result<()> {
        let selectors = Selectors::read(&self.target.namespace, snapshot);
        for pod in self.pods() {
            selectors.keep(pod, &self.labels_after(pod, self.adopter), "")?;
            let conditions = items(&pod.value()["status"]["conditions"]);
            let is_open = |gate: &Value| conditions.iter().any(|it| it["type"] == *gate && it["status"] == "True");
            let mut gates = items(&pod.value()["spec"]["readinessGates"]).iter().map(|gate| &gate["conditionType"]);
            if let Some(gate) = gates.find(|gate| !is_open(gate)).map(text) {
                let message =
                    format!("{pod} waits at the readiness gate {gate}, which nothing may open after a release");
                return Err(Problem::refused(message).with_hint(hint::plugin("rollout status", &self.target)));
            }
        }
        Ok(())
    }

    pub fn has_successor(&self) -> bool {
        self.journal.successor.is_some()
    }

    /// Runs every step on a copy of the cluster, and keeps the plan. A successor is what `--wait` follows.
    pub fn rehearse(mut self, cx: Context) -> Result<Self> {
        let (writes, _) = steps::rehearse(cx.snapshot, |snapshot| self.steps(snapshot))?;
        let mut plan = plan::assemble(self.target.clone(), Vec::new(), writes, cx);
        if !plan.writes.is_empty() {
            self.complete(&mut plan);
        }
        let successor = self.journal.successor.as_ref().map(Object::from_value).transpose()?;
        let followed = successor.map_or_else(|| self.target.clone(), |successor| successor.reference());
        let queries = Self::queries(self.adopters, &self.target, self.has_successor())?;
        self.rehearsed = Rehearsed::new(queries, plan, followed, cx.snapshot);
        Ok(self)
    }

    /// Adds the members and their successor to a plan without sets.
    fn complete(&self, plan: &mut Plan) {
        plan.outcome = Outcome::Complete;
        for member in &self.members {
            let fate = if self.dissolves(member) { MemberFate::Dissolved } else { MemberFate::Stays };
            plan.members.push(MemberPlan { object: member.reference(), fate, differences: Vec::new() });
        }
        plan.warnings.extend(self.warnings.clone());
        if let Some(successor) = &self.journal.successor {
            return show_manifest(successor.clone(), plan);
        }
        let message = format!("{} is deleted, and nothing replaces a member that is lost afterwards", self.target);
        let hint = format!("to take them back: {}", hint::plugin("adopt", &self.target));
        plan.warnings.push(Notice::new(Reason::Unmanaged, message).with_hint(hint));
    }

    /// Whether a member is an Instance that is deleted, so that the successor can have its pod.
    fn dissolves(&self, member: &Object) -> bool {
        self.journal.successor.is_some() && self.is_instance(member)
    }

    fn present<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Object> {
        let same =
            |entry: &'a Entry| entry.namesake(&self.target.namespace, snapshot).filter(|now| now.uid() == entry.uid);
        self.journal.members.iter().filter_map(same)
    }

    fn steps(&self, snapshot: &Snapshot) -> Flow {
        let (target, look) = (&self.target, Parting { release: self, snapshot, clashed: OnceCell::new() });
        let released = || self.journal.finished(Phase::Released);
        let finish = || self.finished.save(target, snapshot);
        if !self.encoded.is_saved(target, snapshot) || self.journal.phase == Phase::Released {
            if Journal::load(target, snapshot)?.is_some_and(|stored| stored.finished(stored.phase) == released()) {
                return finish();
            }
            self.encoded.save(target, snapshot)?;
        }
        if let Some(live) = snapshot.find(target).filter(|live| live.uid() == self.journal.adopter_uid) {
            self.adopter.let_go(live, &look)?;
        }
        let present: Vec<_> = self.present(snapshot).collect();
        self.sweep(&present, &look)?;
        steps::each(snapshot, present.iter().filter(|member| self.dissolves(member)), |instance| {
            self.adopters.of(&instance.reference())?.let_go(instance, &look)
        })?;
        if let Some(successor) = &self.journal.successor {
            let pods: Vec<_> =
                present.into_iter().filter(|member| member.is(&POD) && !member.is_terminating()).collect();
            self.adopters.source.restore(&Object::from_value(successor)?, &pods, snapshot)?;
        }
        finish()
    }

    /// Reads back what the collector and the deleted owners have left on each member.
    fn sweep(&self, present: &[&Object], look: &Parting) -> Flow {
        let snapshot = look.snapshot;
        let ours: HashSet<_> =
            self.journal.members.iter().map(|it| &it.uid).chain([&self.journal.adopter_uid]).collect();
        steps::each(snapshot, present.iter().filter(|member| snapshot.owner(member).is_none()), |member| {
            let dead = member.controller().map(|owner| &owner.uid).filter(|uid| ours.contains(uid));
            if dead.is_some() || (member.controller().is_none() && (member.is(&POD) || member.is(&CLAIM))) {
                look.strip(member, dead.map_or("", String::as_str), self.adopter)?;
            }
            Ok(())
        })
    }

    fn labels_after(&self, member: &Object, adopter: &dyn Adopter) -> Labels {
        let (mut labels, keys) = (member.meta().labels.clone(), adopter.membership_labels(member));
        labels.retain(|key, _| !keys.contains(&key.as_str()));
        labels.extend(self.old_labels.of(member));
        if let Some(successor) = self.journal.successor.as_ref().filter(|_| member.is(&POD)) {
            labels.extend(steps::labels_in(&successor["spec"]["template"]["metadata"]["labels"]));
        }
        labels
    }
}

impl Procedure for Release {
    fn queries(&self, _: Context) -> Vec<Query> {
        self.rehearsed.queries.clone()
    }

    fn plan(&self, _: Context, _: &[usize]) -> Result<Vec<Planned>> {
        Ok(self.rehearsed.planned.clone())
    }

    fn trials(&self) -> &[Write] {
        &self.rehearsed.trials
    }

    fn next(&self, cx: Context, _: &Settled, _: bool) -> Result<Next> {
        steps::next(self.steps(cx.snapshot))
    }
}

/// One look at a release, as an adopter needs it to let go.
pub struct Parting<'a> {
    release: &'a Release,
    pub snapshot: &'a Snapshot,
    /// The UIDs of the objects with a new event of a name clash.
    clashed: OnceCell<HashSet<&'a str>>,
}

impl Parting<'_> {
    /// One patch takes away the reference and the labels, since either alone would leave it a member.
    pub fn strip(&self, member: &Object, owner_uid: &str, adopter: &dyn Adopter) -> Flow {
        let (labels, meta) = (self.release.labels_after(member, adopter), member.meta());
        if labels == meta.labels && meta.owner_references.iter().all(|owner| owner.uid != owner_uid) {
            return Ok(());
        }
        ensure(member, |member| {
            disown(member, owner_uid);
            remove(member, &["metadata", "labels"]);
            steps::set_labels(member, &labels);
        })
    }

    /// Whether its controller has reported a name clash since the release began.
    pub fn has_clashed(&self, owner: &Object) -> bool {
        let clashed = self.clashed.get_or_init(|| {
            let old: HashSet<_> = self.release.journal.old_events.iter().collect();
            let clashes = name_clashes(owner.namespace(), self.snapshot);
            let new = clashes.filter(|event| !old.contains(&event.meta().resource_version));
            new.map(|event| text(&event.value()["involvedObject"]["uid"])).collect()
        });
        clashed.contains(owner.uid())
    }
}

/// The events in which a controller reports that it could not create an object, because another has the name.
fn name_clashes<'a>(namespace: &str, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Object> + use<'a> {
    snapshot.list(&EVENT, namespace).filter(|event| text(&event.value()["message"]).ends_with("already exists"))
}
