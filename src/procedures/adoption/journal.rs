//! What a rerun and a release must know, kept in a ConfigMap that has no owner.

use std::collections::HashMap;
use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::steps::{Flow, Labels, create, ensure};
use crate::manifest::LAST_APPLIED;
use crate::model::sealed::Vault;
use crate::model::stored::Record;
use crate::model::value::{remove, set};
use crate::model::{CONFIG_MAP, Object, ObjectRef, Problem, Query, Result, Snapshot};

/// All annotations of an object share 256 KiB.
const MOST_ANNOTATED: usize = 256 * 1024;
/// What a ConfigMap's data may take, and what is unpacked of it.
const MOST_PACKED: usize = 1024 * 1024;
const MOST_UNPACKED: u64 = 64 * 1024 * 1024;
/// Format 3 is format 2 with the members at [`MEMBERS`]. It is written only where they outgrow the annotation.
const PACKED: u64 = 3;
const MEMBERS: [&str; 2] = ["binaryData", "members.json.gz"];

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
    const NEWEST_FORMAT: u64 = PACKED;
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

    fn name(adopter: &ObjectRef) -> String {
        format!("kubectl-instance.{}.{}", adopter.kind.to_lowercase(), adopter.name)
    }

    pub fn to_read(adopter: &ObjectRef) -> Query {
        Query::named(CONFIG_MAP, &adopter.namespace, &Self::name(adopter))
    }

    fn holder<'a>(adopter: &ObjectRef, snapshot: &'a Snapshot) -> Option<&'a Object> {
        snapshot.get(&CONFIG_MAP, &adopter.namespace, &Self::name(adopter))
    }

    pub fn load(adopter: &ObjectRef, snapshot: &Snapshot) -> Result<Option<Self>> {
        let Some(holder) = Self::holder(adopter, snapshot) else { return Ok(None) };
        let Some(text) = holder.annotation(&Self::key()) else { return Ok(None) };
        let (mut journal, format) = Self::decode(text, holder.name())?;
        if format == PACKED {
            journal.members = unpack(packed_in(holder).unwrap_or_default()).map_err(|error| {
                Problem::error(format!("{holder}: {} is damaged: {error}", MEMBERS.join(".")))
                    .with_hint("restore it, or remove the ConfigMap")
            })?;
        }
        Ok(Some(journal))
    }

    /// Refuses a journal that the server would not store.
    pub fn encoded(&self, adopter: &ObjectRef) -> Result<Encoded> {
        let (annotation, most_annotated) = (self.encode(), MOST_ANNOTATED - Self::key().len());
        if annotation.len() <= most_annotated {
            return Ok(Encoded { annotation, members: None });
        }
        let annotation = Self { members: Vec::new(), ..self.clone() }.encode_as(PACKED);
        let packed = pack(&self.members).map_err(|error| Problem::error(error.to_string()))?;
        let too_large = |size: usize, what: &str, most: usize| {
            let (size, most) = (size.div_ceil(1024), most / 1024);
            Problem::error(format!("the journal of {adopter} needs {size} KiB for {what}, and {most} fit"))
        };
        if packed.len() > MOST_PACKED {
            return Err(too_large(packed.len(), &format!("{} members", self.members.len()), MOST_PACKED)
                .with_hint("split the set, or move it with its operator's own tools"));
        } else if annotation.len() > most_annotated {
            return Err(too_large(annotation.len(), "the sets' manifests", most_annotated)
                .with_hint("move long values from the pod template into a ConfigMap first"));
        }
        Ok(Encoded { annotation, members: Some(BASE64_STANDARD.encode(packed)) })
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

    pub fn old_labels(&self) -> OldLabels {
        let changed = self.members.iter().filter(|entry| !entry.labels.is_empty());
        OldLabels(changed.map(|entry| ((entry.kind.clone(), entry.name.clone()), entry.labels.clone())).collect())
    }

    pub fn source(&self) -> Result<Option<Object>> {
        self.source.as_ref().map(Object::from_value).transpose()
    }
}

/// A journal as it is stored. Every look compares it, and it is as long as there are members.
#[derive(Default)]
pub struct Encoded {
    annotation: String,
    members: Option<String>,
}

impl Encoded {
    pub fn is_saved(&self, adopter: &ObjectRef, snapshot: &Snapshot) -> bool {
        Journal::holder(adopter, snapshot).is_some_and(|holder| {
            holder.annotation(&Journal::key()) == Some(&self.annotation) && packed_in(holder) == self.members.as_deref()
        })
    }

    pub fn save(&self, adopter: &ObjectRef, snapshot: &Snapshot) -> Flow {
        let write = |holder: &mut Value| {
            set(holder, &["metadata", "annotations", &Journal::key()], json!(self.annotation));
            match &self.members {
                Some(members) => set(holder, &MEMBERS, json!(members)),
                None => drop(remove(holder, &MEMBERS)),
            }
        };
        if self.is_saved(adopter, snapshot) {
            return Ok(());
        } else if let Some(holder) = Journal::holder(adopter, snapshot) {
            return ensure(holder, write);
        }
        let labels = json!({"app.kubernetes.io/managed-by": "kubectl-instance"});
        let metadata = json!({"name": Journal::name(adopter), "namespace": adopter.namespace, "labels": labels});
        let mut holder = json!({"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": metadata});
        write(&mut holder);
        create(Object::from_value(&holder)?)
    }
}

fn packed_in(holder: &Object) -> Option<&str> {
    holder.value()[MEMBERS[0]][MEMBERS[1]].as_str()
}

fn pack(members: &[Entry]) -> io::Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(json!(members).to_string().as_bytes())?;
    packer.finish()
}

fn unpack(text: &str) -> io::Result<Vec<Entry>> {
    let (packed, mut json) = (BASE64_STANDARD.decode(text).map_err(io::Error::other)?, String::new());
    GzDecoder::new(packed.as_slice()).take(MOST_UNPACKED).read_to_string(&mut json)?;
    Ok(serde_json::from_value(serde_json::from_str(&json)?)?)
}

/// The labels that an adoption overwrote, as they were, by each member's kind and name.
#[derive(Default)]
pub struct OldLabels(HashMap<(String, String), Labels>);

impl OldLabels {
    pub fn of(&self, member: &Object) -> Labels {
        self.0.get(&(member.kind().to_owned(), member.name().to_owned())).cloned().unwrap_or_default()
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
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::super::steps::rehearse;
    use super::*;

    /// Clusters hold journals like this one, so every later release must read it.
    const FORMAT_1: &str = r#"{"adopterUid":"a1","derived":true,"dissolved":{"kind":"InstanceSet"},"heir":{"kind":"StatefulSet"},"members":[{"apiVersion":"v1","kind":"Pod","labels":{"app.kubernetes.io/managed-by":"Helm"},"name":"db-0","uid":"p1"}],"oldEvents":["17"],"phase":"releasing","source":{"kind":"StatefulSet"},"version":1}"#;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let journal = Journal::decode(FORMAT_1, "configmap/journal").unwrap().0;
        assert_eq!((journal.phase, journal.members[0].uid.as_str()), (Phase::Releasing, "p1"));
        assert_eq!(journal.encode(), FORMAT_1);
        assert_eq!(Journal::key(), "kubectl-instance/journal");
        let shortest = r#"{"members":[],"phase":"adopting","version":1}"#;
        assert_eq!(Journal::decode(shortest, "configmap/journal").unwrap().0, Journal::default());
    }

    fn adopter() -> ObjectRef {
        ObjectRef { kind: "InstanceSet".into(), name: "db".into(), namespace: "ns".into(), ..ObjectRef::default() }
    }

    /// Each UID has so many words of 16 digits, which pack no better than a server's.
    fn journal_of(members: usize, words: usize) -> Journal {
        let word = |at: (usize, usize)| format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(at));
        let entry = |at| Entry {
            api_version: "v1".to_owned(),
            kind: "Pod".to_owned(),
            name: format!("db-{at}"),
            uid: (0..words).map(|part| word((at, part))).collect(),
            labels: Labels::new(),
        };
        Journal { members: (0..members).map(entry).collect(), ..Journal::default() }
    }

    #[test]
    fn format_3_is_read_and_never_without_its_members() {
        let load = |members: Value| {
            let annotations = json!({Journal::key(): r#"{"members":[],"phase":"adopted","version":3}"#});
            let metadata = json!({"name": Journal::name(&adopter()), "namespace": "ns", "annotations": annotations});
            let data = json!({"members.json.gz": members});
            let holder = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data});
            Journal::load(&adopter(), &Snapshot::from_iter(Object::from_value(&holder)))
        };
        let packed = "H4sIAAAAAAACA4uuVkosyAxLLSrOzM9TslIqM1TSUcrOzEsBsgPyU4CcnMSk1JxiJSuQwgKgaEqSUq2OUl5ibiqYo2sAVFOaCVJfYKhUGwsAY8ChblEAAAA=";
        let Journal { phase, members, .. } = load(json!(packed)).unwrap().unwrap();
        assert_eq!((phase, &*members[0].uid, &*members[0].labels["app"]), (Phase::Adopted, "p1", "db"));
        for damaged in [Value::Null, json!(packed[..40]), json!("?")] {
            assert!(load(damaged).unwrap_err().message.contains("binaryData.members.json.gz is damaged"));
        }
    }

    #[test]
    fn members_leave_the_annotation_only_while_they_outgrow_it() {
        let mut snapshot = Snapshot::default();
        for (members, format) in [(2000, 1), (4000, 3), (4001, 3), (2, 1)] {
            let journal = journal_of(members, 2);
            let encoded = journal.encoded(&adopter()).unwrap();
            snapshot = rehearse(&snapshot, |world| encoded.save(&adopter(), world)).unwrap().1;
            let holder = Journal::holder(&adopter(), &snapshot).unwrap();
            assert!(holder.annotation(&Journal::key()).unwrap().ends_with(&format!(r#""version":{format}}}"#)));
            assert_eq!(packed_in(holder).is_some(), format == 3);
            assert!(Journal::load(&adopter(), &snapshot).unwrap() == Some(journal), "{members}");
        }
    }

    #[test]
    fn more_than_a_config_map_holds_is_refused() {
        let problem = journal_of(1000, 140).encoded(&adopter()).err().unwrap();
        assert!(problem.message.ends_with("KiB for 1000 members, and 1024 fit"), "{problem}");
        let wordy = Journal { source: Some(json!("x".repeat(300 * 1024))), ..journal_of(1, 2) };
        let problem = wordy.encoded(&adopter()).err().unwrap();
        assert!(problem.message.ends_with("301 KiB for the sets' manifests, and 255 fit"), "{problem}");
    }
}
