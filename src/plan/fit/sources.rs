//! What the checks know, and what they would like to have read or tried.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::model::{CONFIG_MAP, Kind, Object, Query, SECRET, Select, Snapshot, Write};

pub const QUOTA: Kind = Kind::new("", "ResourceQuota", "resourcequotas", &["v1"]);
pub const LIMIT_RANGE: Kind = Kind::new("", "LimitRange", "limitranges", &["v1"]);
pub const ACCOUNT: Kind = Kind::new("", "ServiceAccount", "serviceaccounts", &["v1"]);
pub const BUDGET: Kind = Kind::new("policy", "PodDisruptionBudget", "poddisruptionbudgets", &["v1"]);
pub const NODE: Kind = Kind::new("", "Node", "nodes", &["v1"]).cluster_scoped();
pub const VOLUME: Kind = Kind::new("", "PersistentVolume", "persistentvolumes", &["v1"]).cluster_scoped();
pub const STORAGE_CLASS: Kind = Kind::new("storage.k8s.io", "StorageClass", "storageclasses", &["v1"]).cluster_scoped();
pub const RUNTIME_CLASS: Kind = Kind::new("node.k8s.io", "RuntimeClass", "runtimeclasses", &["v1"]).cluster_scoped();
pub const PRIORITY_CLASS: Kind =
    Kind::new("scheduling.k8s.io", "PriorityClass", "priorityclasses", &["v1"]).cluster_scoped();

/// The manifests beside the workloads that another tool is about to apply or delete.
#[derive(Debug, Default)]
pub struct Beside {
    pub applied: Vec<Object>,
    pub removed: Vec<Object>,
}

/// What a server has said so far.
#[derive(Debug, Default)]
pub struct Answers {
    pub read: HashSet<Query>,
    /// By the JSON of the pod. Nothing where no dry run may be sent.
    pub trials: Option<HashMap<String, Trial>>,
}

/// The end of a pod's dry run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trial {
    Accepted,
    /// In the server's words.
    Refused(String),
    /// With the cause.
    NotMade(String),
}

#[derive(Debug, Default)]
pub struct Wanted {
    pub queries: BTreeSet<Query>,
    pub trials: Vec<Object>,
}

pub struct Sources<'a> {
    stored: &'a Snapshot,
    /// Nothing for a snapshot file.
    answers: Option<&'a Answers>,
    applied: Snapshot,
    written: Snapshot,
    removed: Snapshot,
    pub wanted: RefCell<Wanted>,
}

pub enum Lookup {
    Found(Object),
    Absent,
    /// A file lacks it, and has others of its kind.
    Omitted,
    Unknown,
}

impl<'a> Sources<'a> {
    pub fn new(stored: &'a Snapshot, answers: Option<&'a Answers>, beside: &Beside, writes: &[&Write]) -> Self {
        let (deleted, written): (Vec<&Write>, Vec<&Write>) = writes.iter().partition(|it| it.verb() == "delete");
        let desired = |write: &Write| match write {
            Write::Patch { desired, .. } => desired.clone(),
            _ => write.object().clone(),
        };
        Self {
            stored,
            answers,
            applied: beside.applied.iter().cloned().collect(),
            written: written.into_iter().map(desired).collect(),
            removed: beside.removed.iter().chain(deleted.into_iter().map(Write::object)).cloned().collect(),
            wanted: RefCell::default(),
        }
    }

    pub fn is_live(&self) -> bool {
        self.answers.is_some()
    }

    /// What a query selects today. Nothing if that is not known, or not yet.
    pub fn stored(&self, query: Query) -> Option<Vec<Object>> {
        let query = query.optional();
        let is_known = match self.answers {
            Some(answers) if !answers.read.contains(&query) => {
                self.wanted.borrow_mut().queries.insert(query);
                return None;
            }
            Some(_) => self.stored.unreadable().iter().all(|(failed, _)| *failed != query),
            None => self.stored.list_all(&query.kind).next().is_some(),
        };
        is_known.then(|| self.stored.selected(&query).cloned().collect())
    }

    /// The objects of a namespace as the change leaves them, each beside its stored form.
    pub fn list(&self, kind: Kind, namespace: &str) -> Vec<(Object, Option<Object>)> {
        let stored = self.stored(Query::all(kind, namespace)).unwrap_or_default();
        let given = |name: &str| self.applied.get(&kind, namespace, name);
        let new = self.applied.list(&kind, namespace).filter(|it| stored.iter().all(|old| old.name() != it.name()));
        let staying = stored.iter().filter(|it| self.removed.find(&it.reference()).is_none());
        let staying = staying.map(|old| (given(old.name()).unwrap_or(old).clone(), Some(old.clone())));
        staying.chain(new.map(|new| (new.clone(), None))).collect()
    }

    /// One object as the change leaves it.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Lookup {
        let given = self.applied.get(&kind, namespace, name);
        // A manifest that changes nothing may have fewer keys than the stored object.
        let is_merged = [CONFIG_MAP, SECRET].contains(&kind);
        if let Some(object) = self.written.get(&kind, namespace, name).or(given.filter(|_| !is_merged)) {
            return Lookup::Found(object.clone());
        } else if self.removed.get(&kind, namespace, name).is_some() {
            return Lookup::Absent;
        }
        let stored = self.stored(Query::named(kind, namespace, name));
        match stored.iter().flatten().next().or(given) {
            Some(object) => Lookup::Found(object.clone()),
            None if stored.is_none() => Lookup::Unknown,
            None if self.is_live() => Lookup::Absent,
            None => Lookup::Omitted,
        }
    }

    /// An object of the change whose controller may yet make an object with this name.
    pub fn maker_of(&self, name: &str, is_workload: impl Fn(&Object) -> bool) -> Option<&Object> {
        let is_custom = |it: &Object| it.group().contains('.') && !it.group().ends_with(".k8s.io");
        let acts = |it: &&Object| match is_workload(it) {
            true => is_custom(it) && it.is_manifest() && name.starts_with(it.name()),
            false => (is_custom(it) && it.json().contains(name)) || it.kind() == "Job",
        };
        self.applied.objects().chain(self.written.objects()).find(acts)
    }

    pub fn tries(&self) -> bool {
        self.answers.is_some_and(|answers| answers.trials.is_some())
    }

    /// Nothing where none is sent, or until the answer is in.
    pub fn trial(&self, pod: impl FnOnce() -> Option<Object>) -> Option<&Trial> {
        let (trials, pod) = (self.answers?.trials.as_ref()?, pod()?);
        trials.get(pod.json()).or_else(|| {
            self.wanted.borrow_mut().trials.push(pod);
            None
        })
    }

    /// Whether objects of this kind may exist unseen.
    pub fn is_unreadable(&self, kind: &Kind) -> bool {
        self.stored.unreadable().iter().any(|(query, _)| query.kind == *kind)
    }

    /// The kinds that a server was asked for in vain, with whether that was across namespaces.
    pub fn unreadable(&self) -> BTreeSet<(Kind, bool)> {
        let failed = self.stored.unreadable().iter().filter(|_| self.is_live());
        failed.map(|(query, _)| (query.kind, query.select == Select::Unended && query.namespace.is_none())).collect()
    }
}
