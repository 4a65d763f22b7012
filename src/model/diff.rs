//! Differences between two specs, as a controller sees them after reading both into Go types.

use std::collections::{BTreeSet, HashMap};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::{Map, Value};

use super::value::items;
use super::{Action, FieldPath, Object, Quantity, Segment, redact};

const PLAIN_FLAGS: &str = "readOnly hostNetwork hostPID hostIPC stdin stdinOnce tty isExclusive chapAuthDiscovery \
    chapAuthSession sslEnabled";
const PLAIN_NUMBERS: &str = "hostPort initialDelaySeconds timeoutSeconds periodSeconds successThreshold \
    failureThreshold minReadySeconds seconds";
const PLAIN_BLOCKS: &str = "metadata spec requests limits overhead options preference podAffinityTerm";
const TEXT_POINTERS: &str = "apiGroup fsGroupChangePolicy gmsaCredentialSpec gmsaCredentialSpecName hostnameOverride \
    localhostProfile mountPropagation nodeAffinityPolicy nodeTaintsPolicy preemptionPolicy procMount recursiveReadOnly \
    resourceClaimName resourceClaimTemplateName runAsUserName runtimeClassName seLinuxChangePolicy signerName \
    supplementalGroupsPolicy volumeAttributesClassName volumeMode";

/// One field that differs. List items with a name are written `containers[db]`, others `args[0]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldChange {
    pub path: FieldPath,
    /// Null where the field is absent. Shared, since a change is copied into each forecast and plan above it.
    pub from: Arc<Value>,
    pub to: Arc<Value>,
    /// What this field alone does to a pod, where it does anything.
    pub effect: Option<Action>,
}

impl FieldChange {
    pub fn new(path: FieldPath, from: Value, to: Value, effect: Option<Action>) -> Self {
        Self { path, from: from.into(), to: to.into(), effect }
    }
}

/// Few changes share a path, and a value may be large.
impl Hash for FieldChange {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

impl Serialize for FieldChange {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mut fields, (from, to)) = (out.serialize_struct("FieldChange", 4)?, redact::sides(self));
        fields.serialize_field("path", &self.path)?;
        fields.serialize_field("from", &from)?;
        fields.serialize_field("to", &to)?;
        fields.serialize_field("effect", &self.effect)?;
        fields.end()
    }
}

/// Whether two values mean the same: equal quantities, and no regard to nulls, empty maps and lists.
pub fn same(old: &Value, new: &Value) -> bool {
    Position::default().same(old, new)
}

/// Whether there are no [`encoded_changes`]: Go writes the same bytes for both, which is what revisions go by.
pub fn same_encoded(old: &Value, new: &Value) -> bool {
    Position::SPELT.same(old, new)
}

/// Whether there are no [`semantic_changes`].
pub fn same_semantic(old: &Value, new: &Value) -> bool {
    Position::SEMANTIC.same(old, new)
}

/// Every difference in meaning, with paths below `prefix`. The order of a list counts.
pub fn changes(prefix: impl Into<FieldPath>, old: &Value, new: &Value) -> Vec<FieldChange> {
    Position::default().changes(&prefix.into(), old, new)
}

/// The differences between the specs of two versions of an object.
pub fn of_specs(old: &Object, new: &Object) -> Vec<FieldChange> {
    changes("spec", &old.value()["spec"], &new.value()["spec"])
}

/// The same, but for one field of the spec.
pub fn of_specs_beside(field: &str, old: &Object, new: &Object) -> Vec<FieldChange> {
    changes_beside("spec", &[field], &old.value()["spec"], &new.value()["spec"])
}

/// The differences between two maps, but for those in some of their fields.
pub fn changes_beside(prefix: &str, fields: &[&str], old: &Value, new: &Value) -> Vec<FieldChange> {
    let [old, new]: [Value; 2] = [old, new].map(|side| {
        let others = side.as_object().into_iter().flatten().filter(|(key, _)| !fields.contains(&key.as_str()));
        others.map(|(key, value)| (key, value.clone())).collect()
    });
    changes(prefix, &old, &new)
}

/// Whether one of the [`changes`] counts. It stops at the first that does, and keeps none.
pub fn any(prefix: &str, old: &Value, new: &Value, mut counts: impl FnMut(FieldChange) -> bool) -> bool {
    Position::default().walk(&prefix.into(), old, new, Some(&mut counts))
}

/// The same for the [`encoded_changes`].
pub fn any_encoded(prefix: &str, old: &Value, new: &Value, mut counts: impl FnMut(FieldChange) -> bool) -> bool {
    Position::SPELT.walk(&prefix.into(), old, new, Some(&mut counts))
}

/// The differences between two pod templates that remain in the bytes that Go writes for them, which revisions hash.
///
/// There an empty block is not an absent one, and `1Gi` is not `1073741824`.
pub fn encoded_changes(prefix: impl Into<FieldPath>, old: &Value, new: &Value) -> Vec<FieldChange> {
    Position::SPELT.changes(&prefix.into(), old, new)
}

/// The differences that `Semantic.DeepEqual` finds: as [`encoded_changes`], but a quantity counts by its value.
pub fn semantic_changes(prefix: impl Into<FieldPath>, old: &Value, new: &Value) -> Vec<FieldChange> {
    Position::SEMANTIC.changes(&prefix.into(), old, new)
}

/// The keys of the value being compared, and of its parent.
#[derive(Clone, Copy, Default)]
struct Position<'a> {
    key: &'a str,
    parent: &'a str,
    is_encoded: bool,
    /// Whether the notation of a quantity counts.
    is_spelt: bool,
}

impl<'a> Position<'a> {
    const SPELT: Self = Self { key: "", parent: "", is_encoded: true, is_spelt: true };
    const SEMANTIC: Self = Self { is_spelt: false, ..Self::SPELT };

    fn changes(self, prefix: &FieldPath, old: &Value, new: &Value) -> Vec<FieldChange> {
        let mut found = Vec::new();
        let mut keep = |change| {
            found.push(change);
            false
        };
        self.walk(prefix, old, new, Some(&mut keep));
        found
    }

    fn same(self, old: &Value, new: &Value) -> bool {
        !self.walk(&FieldPath::default(), old, new, None)
    }

    /// Returns whether it was stopped.
    fn walk(self, prefix: &FieldPath, old: &Value, new: &Value, stops_at: StopsAt) -> bool {
        let mut walk = Walk { path: prefix.segments().to_vec(), stops_at, count: 0, is_stopped: false };
        walk.compare(self, old, new);
        walk.is_stopped
    }

    fn child(self, key: &'a str) -> Self {
        Self { key, parent: self.key, ..self }
    }

    fn are_equal_quantities(self, old: &Value, new: &Value) -> bool {
        // A divisor is no pointer, so an absent one is written as 0.
        let zero = Value::from(0);
        let [old, new] = [old, new].map(|side| if side.is_null() && self.key == "divisor" { &zero } else { side });
        match self.is_spelt {
            _ if !self.holds_quantity() => false,
            true => Quantity::spelling(old).is_some_and(|old| Some(old) == Quantity::spelling(new)),
            false => Quantity::from_value(old).is_some_and(|old| Some(old) == Quantity::from_value(new)),
        }
    }

    fn holds_quantity(self) -> bool {
        matches!(self.parent, "requests" | "limits" | "overhead") || matches!(self.key, "sizeLimit" | "divisor")
    }

    /// Keys here are the user's own, so an empty value is not an absent one.
    fn is_free_form(key: &str) -> bool {
        matches!(key, "labels" | "annotations" | "nodeSelector" | "matchLabels" | "volumeAttributes")
    }

    /// Go leaves out these zero values, while it keeps those of pointer fields.
    fn omits(self, value: &Value) -> bool {
        let is = |list: &str| list.split_ascii_whitespace().any(|known| known == self.key);
        match value {
            Value::Null => true,
            _ if Self::is_free_form(self.parent) => false,
            Value::Bool(flag) => !flag && is(PLAIN_FLAGS) && !matches!(self.parent, "csi" | "azureDisk"),
            Value::Number(number) => number.as_u64() == Some(0) && (is(PLAIN_NUMBERS) || self.is_disk_partition()),
            Value::String(text) => text.is_empty() && !self.is_text_pointer(),
            // Go writes these two even when they are empty, as `[]` or as `null`.
            Value::Array(list) => {
                list.is_empty() && !(self.is_spelt && matches!(self.key, "monitors" | "nodeSelectorTerms"))
            }
            Value::Object(_) if self.is_encoded && !self.is_plain_block() => false,
            Value::Object(map) => map.iter().all(|(key, inner)| self.child(key).omits(inner)),
        }
    }

    fn is_disk_partition(self) -> bool {
        self.key == "partition" && matches!(self.parent, "awsElasticBlockStore" | "gcePersistentDisk")
    }

    fn is_text_pointer(self) -> bool {
        match (self.parent, self.key) {
            (_, "storageClassName") => true,
            _ if !self.is_encoded => false,
            ("csi", "fsType")
            | ("clusterTrustBundle", "name")
            | ("dataSourceRef", "namespace")
            | ("options", "value") => true,
            ("hostPath", "type") | ("grpc", "service") | ("azureDisk", "fsType" | "kind" | "cachingMode") => true,
            (_, key) => TEXT_POINTERS.split_ascii_whitespace().any(|known| known == key),
        }
    }

    /// A map, or a struct that is no pointer.
    fn is_plain_block(self) -> bool {
        match self.key {
            "resources" => self.parent != "spec",
            key => Self::is_free_form(key) || PLAIN_BLOCKS.split_ascii_whitespace().any(|known| known == key),
        }
    }
}

/// Gets each change, and says whether that is enough. Without one, the first change is.
type StopsAt<'a> = Option<&'a mut dyn FnMut(FieldChange) -> bool>;

/// A walk down two values side by side.
struct Walk<'a> {
    path: Vec<Segment>,
    stops_at: StopsAt<'a>,
    /// Of the changes so far.
    count: usize,
    is_stopped: bool,
}

impl Walk<'_> {
    fn compare(&mut self, at: Position, old: &Value, new: &Value) {
        if self.is_stopped || old == new || (at.omits(old) && at.omits(new)) || at.are_equal_quantities(old, new) {
            return;
        }
        match (old, new) {
            (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => self.compare_maps(at, old, new),
            (Value::Array(_) | Value::Null, Value::Array(_) | Value::Null) => self.compare_lists(at, old, new),
            _ => self.note(old, new),
        }
    }

    fn compare_maps(&mut self, at: Position, old: &Value, new: &Value) {
        let known = self.count;
        let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        for key in keys.collect::<BTreeSet<_>>() {
            let is_key = !self.path.is_empty() && (Position::is_free_form(at.key) || key.contains('.'));
            let segment = if is_key { Segment::Key } else { Segment::Field }(key.as_str().into());
            self.below(segment, |walk| walk.compare(at.child(key), &old[key], &new[key]));
        }
        if at.is_encoded && self.count == known && at.omits(old) != at.omits(new) {
            self.note(old, new);
        }
    }

    fn compare_lists(&mut self, at: Position, old: &Value, new: &Value) {
        // The fields of an item have its list for a parent.
        let item = Position { parent: "", ..at };
        let (Some(old_names), Some(new_names)) = (unique_names(old), unique_names(new)) else {
            if items(old).len() == items(new).len() && items(old).iter().chain(items(new)).all(Value::is_object) {
                for (index, (old, new)) in items(old).iter().zip(items(new)).enumerate() {
                    self.below(Segment::Key(index.to_string().into()), |walk| walk.compare(item, old, new));
                }
            } else {
                self.note(old, new);
            }
            return;
        };
        let mut compare_named = |name: &str, old: Option<&Value>, new: Option<&Value>| {
            self.below(Segment::Key(name.into()), |walk| match (old, new) {
                (Some(old), Some(new)) if at.key != "env" => walk.compare(item, old, new),
                (Some(old), Some(new)) if walk.is_stopped || item.same(old, new) => {}
                (old, new) => walk.note(old.unwrap_or(&Value::Null), new.unwrap_or(&Value::Null)),
            });
        };
        if old_names == new_names {
            let pairs = old_names.iter().zip(items(old).iter().zip(items(new)));
            return pairs.for_each(|(name, (old, new))| compare_named(name, Some(old), Some(new)));
        }
        let [old_items, new_items] = [(&old_names, old), (&new_names, new)]
            .map(|(names, list)| names.iter().copied().zip(items(list)).collect::<HashMap<_, _>>());
        let added = new_names.iter().filter(|name| !old_items.contains_key(*name));
        for name in old_names.iter().chain(added) {
            compare_named(name, old_items.get(name).copied(), new_items.get(name).copied());
        }
        let kept = |names: &[&str], others: &HashMap<&str, &Value>| -> Value {
            names.iter().filter(|name| others.contains_key(*name)).copied().collect()
        };
        let (old_order, new_order) = (kept(&old_names, &new_items), kept(&new_names, &old_items));
        if old_order != new_order {
            self.note(&old_order, &new_order);
        }
    }

    fn below(&mut self, segment: Segment, look: impl FnOnce(&mut Self)) {
        self.path.push(segment);
        look(self);
        self.path.pop();
    }

    fn note(&mut self, old: &Value, new: &Value) {
        self.count += 1;
        let change = || FieldChange::new(self.path.iter().cloned().collect(), old.clone(), new.clone(), None);
        self.is_stopped = self.is_stopped || self.stops_at.as_mut().is_none_or(|stops_at| stops_at(change()));
    }
}

fn unique_names(list: &Value) -> Option<Vec<&str>> {
    let names: Vec<_> = items(list).iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(names)
}
