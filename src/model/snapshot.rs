//! What must be read from a cluster, and everything that was read at one moment.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::value::items;
use super::{Kind, Object, ObjectRef, OwnerRef, Selector};

/// One list or get, which a command that follows a rollout also watches.
///
/// A kind that the server does not serve, like a name that does not exist, gives no objects.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Query {
    pub kind: Kind,
    /// Nothing for every namespace. Ignored for a cluster-scoped kind.
    pub namespace: Option<String>,
    pub select: Select,
    /// A failure is noted in the snapshot and does not end the command.
    pub optional: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Select {
    Name(String),
    /// The empty selector takes all.
    Labels(Selector),
    /// A field at the top of the object, and its value.
    Field(&'static str, &'static str),
    /// The pods that are neither Failed nor Succeeded. Only a server leaves the others out.
    Unended,
    /// No objects, but the kind's published schema. It is large: ask only when objects do not tell.
    Schema,
}

impl Select {
    pub fn matches(&self, object: &Object) -> bool {
        match self {
            Self::Name(name) => object.name() == name,
            Self::Labels(selector) => selector.matches(&object.meta().labels),
            Self::Field(field, value) => object.value()[field] == *value,
            Self::Unended => true,
            Self::Schema => false,
        }
    }
}

impl Query {
    pub fn named(kind: Kind, namespace: &str, name: &str) -> Self {
        Self::within(kind, namespace, Select::Name(name.to_owned()))
    }

    pub fn labelled(kind: Kind, namespace: &str, selector: Selector) -> Self {
        Self::within(kind, namespace, Select::Labels(selector))
    }

    pub fn selected_by(kind: Kind, workload: &Object) -> Option<Self> {
        Some(Self::labelled(kind, workload.namespace(), workload.selector()?))
    }

    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self::labelled(kind, namespace, Selector::default())
    }

    pub fn everywhere(kind: Kind, selector: Selector) -> Self {
        Self { kind, namespace: None, select: Select::Labels(selector), optional: false }
    }

    pub fn schema(kind: Kind) -> Self {
        Self { kind, namespace: None, select: Select::Schema, optional: true }
    }

    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    fn within(kind: Kind, namespace: &str, select: Select) -> Self {
        Self { kind, namespace: kind.namespaced.then(|| namespace.to_owned()), select, optional: false }
    }
}

/// Objects, indexed by name and by owner. Cloning is cheap: a kind is copied when it is written.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// By kind, then group.
    tables: BTreeMap<String, BTreeMap<String, Arc<Table>>>,
    schemas: HashMap<(&'static str, &'static str), Arc<Value>>,
    unreadable: Vec<(Query, String)>,
    /// Files hold what someone saved; a server has answered every query.
    is_from_server: bool,
    has_stored_objects: bool,
    /// Whether it is a copy on which steps are tried, and which nobody else changes.
    pub is_rehearsal: bool,
}

#[derive(Debug, Clone, Default)]
struct Table {
    /// By namespace, then name.
    objects: BTreeMap<String, BTreeMap<String, Object>>,
    /// Names, by the UID of each owner.
    dependents: HashMap<String, BTreeSet<String>>,
    /// The names of the objects without a controller, by namespace.
    orphans: HashMap<String, BTreeSet<String>>,
    /// The names of those that are being deleted, by namespace.
    terminating: HashMap<String, BTreeSet<String>>,
    by_label: LabelIndex,
}

/// Names by label key, then by namespace and value. A key is indexed when it is first asked for, until the next write.
#[derive(Debug, Default)]
struct LabelIndex(Mutex<HashMap<&'static str, NamesByValue>>);

type NamesByValue = BTreeMap<(String, String), Vec<String>>;

impl Clone for LabelIndex {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// The controllers above an object.
#[derive(Debug, Clone, Default)]
pub struct OwnerChain {
    /// The nearest first.
    pub owners: Vec<Object>,
    /// Where the walk ended at an owner that is missing, forbidden or of a kind that is not read.
    pub unresolved: Option<OwnerRef>,
}

impl Table {
    fn get(&self, namespace: &str, name: &str) -> Option<&Object> {
        self.objects.get(namespace)?.get(name)
    }

    fn children<'a>(&'a self, owner: &'a Object) -> impl Iterator<Item = &'a Object> {
        let names = self.dependents.get(owner.uid()).into_iter().flatten();
        names.filter_map(|name| self.get(owner.namespace(), name)).filter(|child| child.is_controlled_by(owner))
    }

    fn remove(&mut self, namespace: &str, name: &str) -> Option<Object> {
        let old = self.objects.get_mut(namespace)?.remove(name)?;
        for index in [&mut self.orphans, &mut self.terminating] {
            index.get_mut(namespace).map(|names| names.remove(name));
        }
        for owner in &old.meta().owner_references {
            if self.dependents.get_mut(&owner.uid).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.dependents.remove(&owner.uid);
            }
        }
        Some(old)
    }
}

impl Snapshot {
    pub fn of_server() -> Self {
        Self { is_from_server: true, ..Self::default() }
    }

    /// Whether an object of this kind that a query did not find is absent from the cluster too.
    pub fn covers(&self, kind: &Kind) -> bool {
        self.is_from_server && self.unreadable.iter().all(|(query, _)| query.kind != *kind)
    }

    /// Whether it holds plain manifests alone, and so stands for an earlier release.
    pub fn is_release(&self) -> bool {
        !self.is_from_server && !self.has_stored_objects
    }

    /// Whether the object would be here if it existed. A server must have been asked for it by name.
    pub fn knows(&self, object: &ObjectRef) -> bool {
        let has_failed = |(query, _): &(Query, _)| {
            query.kind.matches(&object.api_version, &object.kind) && query.select == Select::Name(object.name.clone())
        };
        match self.is_from_server {
            true => !self.unreadable.iter().any(has_failed),
            false => self.is_release() || self.table(object.group(), &object.kind).is_some(),
        }
    }

    /// Whether a workload that has no members here stands for a healthy, finished rollout: it is a plain manifest, or
    /// was saved alone while it ran.
    pub fn omits_members_of(&self, workload: &Object) -> bool {
        let status = &workload.value()["status"];
        let mut parts = items(&status["roleStatuses"]).iter().chain([status]);
        let runs = status["phase"] == "Running" || parts.any(|part| part["readyReplicas"].as_u64() > Some(0));
        workload.is_manifest() || (runs && !self.is_from_server)
    }

    /// Adds an object, in place of any with the same name.
    pub fn insert(&mut self, object: Object) {
        self.has_stored_objects |= !object.is_manifest();
        let table = self.table_mut(object.group(), object.kind());
        table.remove(object.namespace(), object.name());
        for owner in &object.meta().owner_references {
            table.dependents.entry(owner.uid.clone()).or_default().insert(object.name().to_owned());
        }
        if object.controller().is_none() {
            table.orphans.entry(object.namespace().to_owned()).or_default().insert(object.name().to_owned());
        }
        if object.is_terminating() {
            table.terminating.entry(object.namespace().to_owned()).or_default().insert(object.name().to_owned());
        }
        table.objects.entry(object.namespace().to_owned()).or_default().insert(object.name().to_owned(), object);
    }

    pub fn remove(&mut self, object: &ObjectRef) -> Option<Object> {
        self.table_mut(object.group(), &object.kind).remove(&object.namespace, &object.name)
    }

    /// `namespace` is ignored for a cluster-scoped kind.
    pub fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.table(kind.group, kind.name)?.get(if kind.namespaced { namespace } else { "" }, name)
    }

    /// The object that now has this name, whatever its UID.
    pub fn find(&self, object: &ObjectRef) -> Option<&Object> {
        self.table(object.group(), &object.kind)?.get(&object.namespace, &object.name)
    }

    /// In the order of their names.
    pub fn list<'a>(&'a self, kind: &Kind, namespace: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let namespace = if kind.namespaced { namespace } else { "" };
        let names = self.table(kind.group, kind.name).and_then(|table| table.objects.get(namespace));
        names.into_iter().flat_map(BTreeMap::values)
    }

    /// Those whose names start so. Here and below the cost is that of the result, however full the namespace.
    pub fn prefixed<'a>(&'a self, kind: &Kind, namespace: &str, prefix: &str) -> Vec<&'a Object> {
        let names = self.table(kind.group, kind.name).and_then(|table| table.objects.get(namespace));
        let from =
            names.into_iter().flat_map(|names| names.range::<str, _>((Bound::Included(prefix), Bound::Unbounded)));
        from.take_while(|(name, _)| name.starts_with(prefix)).map(|(_, object)| object).collect()
    }

    pub fn labelled(&self, kind: &Kind, namespace: &str, key: &'static str, value: &str) -> Vec<&Object> {
        self.by_label(kind, namespace, (key, value), |found| found == value)
    }

    /// Those with a label whose value starts so.
    pub fn labelled_like(&self, kind: &Kind, namespace: &str, key: &'static str, prefix: &str) -> Vec<&Object> {
        self.by_label(kind, namespace, (key, prefix), |found| found.starts_with(prefix))
    }

    fn by_label(
        &self,
        kind: &Kind,
        namespace: &str,
        (key, lowest): (&'static str, &str),
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<&Object> {
        let Some(table) = self.table(kind.group, kind.name) else { return Vec::new() };
        let mut indices = table.by_label.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = indices.entry(key).or_insert_with(|| {
            let mut index = NamesByValue::new();
            for (object, value) in self.list_all(kind).filter_map(|object| Some((object, object.label(key)?))) {
                index
                    .entry((object.namespace().to_owned(), value.to_owned()))
                    .or_default()
                    .push(object.name().to_owned());
            }
            index
        });
        let from = index.range((namespace.to_owned(), lowest.to_owned())..);
        let names =
            from.take_while(|((own, value), _)| own == namespace && is_wanted(value)).flat_map(|(_, names)| names);
        names.filter_map(|name| table.get(namespace, name)).collect()
    }

    /// The names of those that are being deleted.
    pub fn terminating(&self, kind: &Kind, namespace: &str) -> Option<&BTreeSet<String>> {
        self.table(kind.group, kind.name)?.terminating.get(namespace).filter(|names| !names.is_empty())
    }

    /// In every namespace.
    pub fn list_all<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        let table = self.table(kind.group, kind.name);
        table.into_iter().flat_map(|table| table.objects.values()).flat_map(BTreeMap::values)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let tables = self.tables.values().flat_map(BTreeMap::values);
        tables.flat_map(|table| table.objects.values()).flat_map(BTreeMap::values)
    }

    /// The objects that a read selects.
    pub fn selected<'a>(&'a self, query: &'a Query) -> Box<dyn Iterator<Item = &'a Object> + 'a> {
        let wanted = move |object: &&Object| query.select.matches(object);
        match (&query.namespace, &query.select) {
            (Some(namespace), Select::Name(name)) => Box::new(self.get(&query.kind, namespace, name).into_iter()),
            (Some(namespace), _) => Box::new(self.list(&query.kind, namespace).filter(wanted)),
            (None, _) => Box::new(self.list_all(&query.kind).filter(wanted)),
        }
    }

    /// The objects of `kind` whose controller is `owner`. The cost is that of the result.
    pub fn children<'a>(&'a self, owner: &'a Object, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.table(kind.group, kind.name).into_iter().flat_map(|table| table.children(owner))
    }

    /// The same, of every kind.
    pub fn all_children<'a>(&'a self, owner: &'a Object) -> impl Iterator<Item = &'a Object> {
        self.tables.values().flat_map(BTreeMap::values).flat_map(|table| table.children(owner))
    }

    /// Those of `kind`, with the orphans that the owner's selector will adopt.
    pub fn claimed<'a>(&'a self, owner: &'a Object, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        let (selector, table) = (owner.selector(), self.table(kind.group, kind.name));
        let names = table.and_then(|table| table.orphans.get(owner.namespace())).into_iter().flatten();
        let orphans = names.filter_map(move |name| table?.get(owner.namespace(), name));
        let orphans = orphans.filter(move |it| selector.as_ref().is_some_and(|own| own.matches(&it.meta().labels)));
        self.children(owner, kind).chain(orphans)
    }

    /// The object's controller, if that was read and still has the UID in the reference.
    pub fn owner(&self, object: &Object) -> Option<&Object> {
        let reference = object.controller()?;
        let table = self.table(reference.group()?, &reference.kind)?;
        let owner = table.get(object.namespace(), &reference.name).or_else(|| table.get("", &reference.name))?;
        (owner.uid() == reference.uid).then_some(owner)
    }

    pub fn owner_chain(&self, object: &Object) -> OwnerChain {
        let mut chain = OwnerChain::default();
        let mut below = object;
        while let Some(reference) = below.controller() {
            let seen = |owner: &&Object| chain.owners.iter().chain([object]).any(|met| met.uid() == owner.uid());
            let Some(owner) = self.owner(below).filter(|owner| !seen(owner)) else {
                chain.unresolved = Some(reference.clone());
                break;
            };
            chain.owners.push(owner.clone());
            below = owner;
        }
        chain
    }

    /// The kind's OpenAPI schema (the node with `properties.spec`), if it was read.
    pub fn schema(&self, kind: &Kind) -> Option<&Value> {
        if let Some(published) = self.schemas.get(&(kind.group, kind.name)) {
            return Some(published);
        }
        let definition = self.table("apiextensions.k8s.io", "CustomResourceDefinition")?.get("", &kind.resource())?;
        let served = definition.value()["spec"]["versions"].as_array()?;
        let version =
            kind.versions.iter().find_map(|wanted| served.iter().find(|version| version["name"] == *wanted))?;
        version.pointer("/schema/openAPIV3Schema")
    }

    pub fn set_schema(&mut self, kind: &Kind, schema: Value) {
        self.schemas.insert((kind.group, kind.name), Arc::new(schema));
    }

    /// Records that an optional read failed, so that absence is not taken for a fact.
    pub fn mark_unreadable(&mut self, query: Query, why: impl Into<String>) {
        self.unreadable.retain(|(known, _)| *known != query);
        self.unreadable.push((query, why.into()));
    }

    /// The optional reads that failed, and why.
    pub fn unreadable(&self) -> &[(Query, String)] {
        &self.unreadable
    }

    fn table(&self, group: &str, kind: &str) -> Option<&Table> {
        Some(self.tables.get(kind)?.get(group)?)
    }

    fn table_mut(&mut self, group: &str, kind: &str) -> &mut Table {
        let table = Arc::make_mut(self.tables.entry(kind.to_owned()).or_default().entry(group.to_owned()).or_default());
        table.by_label = LabelIndex::default();
        table
    }
}

impl FromIterator<Object> for Snapshot {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut snapshot = Self::default();
        objects.into_iter().for_each(|object| snapshot.insert(object));
        snapshot
    }
}
