//! What the tool remembers in a cluster: versioned JSON under keys that start with `kubectl-instance/`.
//!
//! Every later release must read these records, so a change of format needs a new version and a migration.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::value::{remove, set};
use super::{FieldPath, Problem, Result, sealed};

const PREFIX: &str = "kubectl-instance/";
/// Format 2 is format 1 with marks in the place of credentials, which an earlier release would take for values.
pub const SEALED: u64 = 2;

/// A struct that is kept in an annotation.
pub trait Record: Serialize + DeserializeOwned {
    /// The key, after the prefix.
    const NAME: &str;
    const NEWEST_FORMAT: u64 = 1;

    fn key() -> String {
        format!("{PREFIX}{}", Self::NAME)
    }

    fn encode(&self) -> String {
        self.encode_as(if sealed::marks(&json!(self).to_string()).is_empty() { 1 } else { SEALED })
    }

    fn encode_as(&self, format: u64) -> String {
        let mut record = json!(self);
        set(&mut record, &["version"], json!(format));
        record.to_string()
    }

    /// The record and its format. `holder` names the object in an error.
    fn decode(text: &str, holder: &str) -> Result<(Self, u64)> {
        let key = Self::key();
        let damaged = |error: serde_json::Error| {
            Problem::error(format!("{holder}: the record {key} is damaged: {error}")).with_hint("correct or remove it")
        };
        let record: Value = serde_json::from_str(text).map_err(damaged)?;
        let Some(format) = record["version"].as_u64().filter(|format| (1..=Self::NEWEST_FORMAT).contains(format))
        else {
            let message = format!(
                "{holder}: the record {key} has format {}, and this release reads {}",
                record["version"],
                Self::NEWEST_FORMAT
            );
            return Err(Problem::error(message).with_hint("upgrade kubectl-instance"));
        };
        Ok((serde_json::from_value(record).map_err(damaged)?, format))
    }

    fn read(object: &Value) -> Result<Option<Self>> {
        let text = object["metadata"]["annotations"][Self::key()].as_str();
        text.map(|text| Ok(Self::decode(text, object["metadata"]["name"].as_str().unwrap_or_default())?.0)).transpose()
    }

    fn write(&self, object: &mut Value) {
        set(object, &["metadata", "annotations", &Self::key()], json!(self.encode()));
    }

    fn erase(object: &mut Value) {
        remove(object, &["metadata", "annotations", &Self::key()]);
    }
}

pub fn is_record(path: &FieldPath) -> bool {
    path.matches("metadata.annotations[*]") && path.last().starts_with(PREFIX)
}
