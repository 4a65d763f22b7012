//! What must be read from a cluster.

use super::{Kind, Object, Selector};

/// One list or get, which a command that follows a rollout also watches.
///
/// A kind that the server does not serve, like a name that does not exist, gives no objects.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Read {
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
    /// No objects, but the kind's published schema. It is large: ask only when objects do not tell.
    Schema,
}

impl Select {
    pub fn matches(&self, object: &Object) -> bool {
        match self {
            Self::Name(name) => object.name() == name,
            Self::Labels(selector) => selector.matches(&object.meta().labels),
            Self::Field(field, value) => object.value()[field] == *value,
            Self::Schema => false,
        }
    }
}

impl Read {
    pub fn named(kind: Kind, namespace: &str, name: &str) -> Self {
        Self::within(kind, namespace, Select::Name(name.to_owned()))
    }

    pub fn labelled(kind: Kind, namespace: &str, selector: Selector) -> Self {
        Self::within(kind, namespace, Select::Labels(selector))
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
