//! Changes to a cluster.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::{Notice, Object, ObjectRef, diff, stored};

/// One request. A patch or delete holds the object that was planned on, which guards it.
#[derive(Debug, Clone)]
pub enum Write {
    Create(Object),
    /// Sends the difference between the two.
    Patch {
        live: Object,
        desired: Object,
    },
    Delete {
        live: Object,
        propagation: Propagation,
    },
}

/// What becomes of a deleted object's dependents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Write {
    pub fn delete(live: &Object) -> Self {
        Self::Delete { live: live.clone(), propagation: Propagation::Background }
    }

    /// As RBAC names it.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
        }
    }

    /// The object that is written: as it was read, or as it will be created.
    pub fn object(&self) -> &Object {
        match self {
            Self::Create(object) | Self::Patch { live: object, .. } | Self::Delete { live: object, .. } => object,
        }
    }

    /// Whether it changes nothing but this tool's own records.
    pub fn is_bookkeeping(&self) -> bool {
        let Self::Patch { live, desired } = self else { return false };

        diff::changes("", live.value(), desired.value()).iter().all(|change| stored::is_record(&change.path))
    }

    pub fn target(&self) -> ObjectRef {
        self.object().reference()
    }
}

impl Serialize for Write {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct("Write", 2)?;
        fields.serialize_field("verb", self.verb())?;
        fields.serialize_field("object", &self.target())?;
        fields.end()
    }
}

/// What a command of several steps does next. It follows from the snapshot alone, so a rerun resumes.
#[derive(Debug, Clone)]
pub enum Next {
    Write(Write),
    /// Look again when something has changed.
    Wait(Notice),
    Done,
}
