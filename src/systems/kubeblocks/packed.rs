//! What KubeBlocks stores compressed: long revision maps and instance templates.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::annotation;
use super::spec::NamedTemplate;
use crate::model::Object;
use crate::model::value::text;

/// Several times the revision map of the largest set.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

/// A map from member name to revision. It is empty if it cannot be read.
pub fn revisions(map: &Value) -> BTreeMap<String, String> {
    match map["zstd"].as_str() {
        Some(packed) => unpack(packed),
        None => Deserialize::deserialize(map).ok(),
    }
    .unwrap_or_default()
}

/// The name of the ConfigMap that holds more of the set's templates.
pub fn template_source(set: &Object) -> Option<String> {
    serde_json::from_str::<BTreeMap<String, String>>(set.annotation(annotation::TEMPLATE_REF)?).ok()?.remove(set.name())
}

/// Nothing if they cannot be decoded.
pub fn templates(config_map: &Object) -> Option<Vec<NamedTemplate>> {
    unpack(text(&config_map.value()["binaryData"]["instances"]))
}

fn unpack<T: DeserializeOwned>(packed: &str) -> Option<T> {
    let frame = base64::engine::general_purpose::STANDARD.decode(packed).ok()?;
    let mut json = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(frame.as_slice()).ok()?;
    decoder.take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
