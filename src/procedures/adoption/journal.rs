//! What a rerun and a release must know, kept in a ConfigMap that has no owner.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::steps::{Flow, Labels, create, ensure};
use crate::manifest::LAST_APPLIED;
use crate::model::sealed::Vault;
use crate::model::stored::{Record, SEALED};
use crate::model::value::remove;
use crate::model::{CONFIG_MAP, Object, ObjectRef, Query, Result, Snapshot};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    #[default]
    Adopting,
    Adopted,
    Releasing,
    Released,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub phase: Phase,
    pub members: Vec<Entry>,
    /// The adopter's UID; empty while the adoption that creates it is unfinished.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub adopter_uid: String,
    /// Whether the adopter's spec was derived from the members.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub derived: bool,
    /// The set that the members came from, with its UID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Value>,
    /// The manifest of the adopter that a release deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dissolved: Option<Value>,
    /// The set that a release makes.
    #[serde(rename = "heir", default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<Value>,
    /// The versions of events from before a release, which prove nothing about it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old_events: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    /// Empty for a member of an earlier adoption, which is listed for its labels alone.
    pub uid: String,
    /// The labels that the adoption overwrote, as they were.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

impl Record for Journal {
    const NAME: &str = "journal";
    const NEWEST_FORMAT: u64 = SEALED;
}

impl Entry {
    pub fn of(member: &Object, labels: Labels) -> Self {
        let ObjectRef { api_version, kind, name, .. } = member.reference();
        Self { api_version, kind, name, uid: member.uid().to_owned(), labels }
    }

    /// Whatever has the member's name now.
    pub fn namesake<'a>(&self, namespace: &str, snapshot: &'a Snapshot) -> Option<&'a Object> {
        let Self { api_version, kind, name, .. } = self.clone();
        snapshot.find(&ObjectRef { api_version, kind, name, namespace: namespace.to_owned(), ..ObjectRef::default() })
    }
}

impl Journal {
    /// The journal of a handover that is over. It stays for good, so it keeps no credential.
    pub fn finished(&self, phase: Phase) -> Self {
        let mut journal = Self { phase, ..self.clone() };
        for manifest in [&mut journal.source, &mut journal.dissolved, &mut journal.successor].into_iter().flatten() {
            Vault::of(&Value::Null).seal(manifest);
        }
        journal
    }

    fn holder(adopter: &ObjectRef) -> String {
        format!("kubectl-instance.{}.{}", adopter.kind.to_lowercase(), adopter.name)
    }

    pub fn to_read(adopter: &ObjectRef) -> Query {
        Query::named(CONFIG_MAP, &adopter.namespace, &Self::holder(adopter))
    }

    pub fn load(adopter: &ObjectRef, snapshot: &Snapshot) -> Result<Option<Self>> {
        let holder = snapshot.get(&CONFIG_MAP, &adopter.namespace, &Self::holder(adopter));
        holder.map_or(Ok(None), |holder| Self::read(holder.value()))
    }

    pub fn save(&self, adopter: &ObjectRef, snapshot: &Snapshot) -> Flow {
        let name = Self::holder(adopter);
        if let Some(holder) = snapshot.get(&CONFIG_MAP, &adopter.namespace, &name) {
            return ensure(holder, |holder| self.write(holder));
        }
        let labels = json!({"app.kubernetes.io/managed-by": "kubectl-instance"});
        let metadata = json!({"name": name, "namespace": adopter.namespace, "labels": labels});
        let mut holder = json!({"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": metadata});
        self.write(&mut holder);
        create(Object::from_value(&holder)?)
    }

    /// Whether this tells of `live`, and not of an earlier object with its name.
    pub fn is_about(&self, live: Option<&Object>) -> bool {
        match live {
            Some(live) => self.adopter_uid.is_empty() || self.adopter_uid == live.uid(),
            None => self.phase != Phase::Adopted,
        }
    }

    pub fn in_progress(&self) -> impl Iterator<Item = &Entry> {
        self.members.iter().filter(|entry| !entry.uid.is_empty())
    }

    /// The labels of a member that an adoption overwrote, as they were.
    pub fn old_labels(&self, member: &Object) -> Labels {
        let entry = self.members.iter().find(|entry| entry.name == member.name() && entry.kind == member.kind());
        entry.map(|entry| entry.labels.clone()).unwrap_or_default()
    }

    pub fn source(&self) -> Result<Option<Object>> {
        self.source.as_ref().map(Object::from_value).transpose()
    }
}

/// The object without what the server, a controller or `kubectl apply` has added.
pub fn manifest_of(object: &Object) -> Value {
    let meta = object.meta();
    let mut annotations = meta.annotations.clone();
    annotations.remove(LAST_APPLIED);
    let metadata =
        json!({"name": meta.name, "namespace": meta.namespace, "labels": meta.labels, "annotations": annotations});
    let mut manifest = json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata, "spec": object.value()["spec"]});
    for (map, _) in [("labels", &meta.labels), ("annotations", &annotations)].iter().filter(|(_, map)| map.is_empty()) {
        remove(&mut manifest, &["metadata", map]);
    }
    manifest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters hold journals like this one, so every later release must read it.
    const FORMAT_1: &str = r#"{"adopterUid":"a1","derived":true,"dissolved":{"kind":"InstanceSet"},"heir":{"kind":"StatefulSet"},"members":[{"apiVersion":"v1","kind":"Pod","labels":{"app.kubernetes.io/managed-by":"Helm"},"name":"db-0","uid":"p1"}],"oldEvents":["17"],"phase":"releasing","source":{"kind":"StatefulSet"},"version":1}"#;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let journal = Journal::decode(FORMAT_1, "configmap/journal").unwrap();
        assert_eq!((journal.phase, journal.members[0].uid.as_str()), (Phase::Releasing, "p1"));
        assert_eq!(journal.encode(), FORMAT_1);
        assert_eq!(Journal::key(), "kubectl-instance/journal");
        let shortest = r#"{"members":[],"phase":"adopting","version":1}"#;
        assert_eq!(Journal::decode(shortest, "configmap/journal").unwrap(), Journal::default());
    }
}
