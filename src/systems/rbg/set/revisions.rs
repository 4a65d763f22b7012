//! The templates that a set has had.

use std::collections::HashMap;
use std::rc::Rc;

use super::roster::Roster;
use super::spec::SetSpec;
use crate::model::value::text;
use crate::model::{CONTROLLER_REVISION, Object, Result, Snapshot};
use crate::systems::rbg::template::Template;

/// A position in [`Revisions`].
pub type RevisionId = usize;

#[derive(Debug, Clone, Default)]
pub struct Revisions {
    templates: Vec<Rc<Template>>,
    by_hash: HashMap<String, RevisionId>,
    /// `status.currentRevision` and `status.updateRevision`.
    pub current: Option<RevisionId>,
    pub update: Option<RevisionId>,
    /// No ControllerRevision was read, so the instances' own specs stand in.
    pub inferred: bool,
}

/// The ControllerRevisions of a set or group with their numbers, the oldest first.
pub fn stored<'a>(owner: &'a Object, snapshot: &'a Snapshot) -> Vec<(i64, &'a Object)> {
    let number = |revision: &'a Object| (revision.value()["revision"].as_i64().unwrap_or(0), revision);
    // A stateful set also takes the revisions that a StatefulSet with its labels left behind.
    let is_own = |revision: &&Object| revision.value()["data"]["spec"]["template"].is_null();
    let mut revisions: Vec<_> = snapshot.children(owner, &CONTROLLER_REVISION).filter(is_own).map(number).collect();
    revisions.sort_by_key(|&(number, _)| number);
    revisions
}

/// Instances carry a revision's whole name or only this, its last part.
pub fn short_hash(revision: &str) -> &str {
    revision.rsplit('-').next().unwrap_or(revision)
}

impl Revisions {
    pub fn read(spec: &SetSpec, roster: &Roster, snapshot: &Snapshot) -> Result<Self> {
        let (key, set) = (spec.release.api.template, spec.object.value());
        let status = &set["status"];
        let mut revisions = Self::default();
        for (_, revision) in stored(&spec.object, snapshot) {
            let template = Template::read(&revision.value()["data"]["spec"][key], revision, "data.spec")?;
            revisions.name(revision.name(), Rc::new(template));
        }
        revisions.inferred = revisions.templates.is_empty() && !roster.instances.is_empty();
        // Lists are read one after another, so the newest revision may be missing from ours.
        let newest = text(&status["updateRevision"]);
        if status["observedGeneration"] == set["metadata"]["generation"] && !newest.is_empty() {
            match revisions.labelled(newest) {
                // The controller drops what its types do not know, so this is the surer match.
                Some(id) => revisions.templates[id] = spec.template.clone(),
                None => revisions.name(newest, spec.template.clone()),
            }
        }
        for instance in roster.instances.iter().filter(|_| revisions.inferred).collect::<Vec<_>>() {
            if revisions.labelled(instance.revision()).is_none() {
                let components = instance.template.components.clone();
                let template = Template { components, policies: spec.template.policies.clone() };
                revisions.name(instance.revision(), Rc::new(template));
            }
        }
        revisions.current = revisions.labelled(text(&status["currentRevision"]));
        revisions.update = revisions.labelled(newest);
        Ok(revisions)
    }

    pub fn labelled(&self, label: &str) -> Option<RevisionId> {
        self.by_hash.get(short_hash(label)).copied()
    }

    /// The revision that the controller will use for `template`: an equal one, or else a new one.
    pub fn intern(&mut self, template: &Rc<Template>) -> RevisionId {
        let mut candidates = self.update.into_iter().chain((0..self.templates.len()).rev());
        candidates.find(|&id| self.templates[id].same(template)).unwrap_or_else(|| {
            self.templates.push(template.clone());
            self.templates.len() - 1
        })
    }

    pub fn template(&self, id: RevisionId) -> &Rc<Template> {
        &self.templates[id]
    }

    fn name(&mut self, name: &str, template: Rc<Template>) {
        self.by_hash.insert(short_hash(name).to_owned(), self.templates.len());
        self.templates.push(template);
    }
}
