//! Templates as records keep them: with a mark in the place of each credential.
//!
//! A mark says where its value is in the workload, and is filled from there. So a record outlives no credential.

use std::collections::HashMap;
use std::fmt::Display;

use serde_json::Value;

use super::{Notice, Problem, Reason, Result, diff, name_some, redact};

const MARK: &str = "(hidden.";
const KEPT: &str = "(hidden.kept.";
const DROPPED: &str = "(hidden.dropped.";

/// The credentials that a workload holds, by place.
pub struct Vault(HashMap<String, String>);

impl Vault {
    pub fn of(template: &Value) -> Self {
        let mut held = HashMap::new();
        redact::replace(&mut template.clone(), &mut |place, secret| {
            held.insert(spelt(place), secret.to_owned());
            String::new()
        });
        Self(held)
    }

    pub fn seal(&self, template: &mut Value) {
        redact::replace(template, &mut |place, secret| {
            let place = spelt(place);
            let is_kept = self.0.get(&place).is_some_and(|held| held == secret);
            format!("{}{place})", if is_kept { KEPT } else { DROPPED })
        });
    }

    /// Puts back the credentials that the workload kept when the template was sealed.
    pub fn open(&self, template: &mut Value) {
        self.fill(template, KEPT);
    }

    fn fill(&self, value: &mut Value, mark: &str) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.fill(field, mark)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item, mark)),
            Value::String(text) if text.contains(mark) => {
                let mut pieces = text.split(mark);
                let first = pieces.next().unwrap_or_default().to_owned();
                *text = pieces.fold(first, |filled, piece| {
                    match piece.split_once(')').and_then(|(place, rest)| Some((self.0.get(place)?, rest))) {
                        Some((secret, rest)) => filled + secret + rest,
                        None => filled + mark + piece,
                    }
                });
            }
            _ => {}
        }
    }
}

/// Gives a restored template today's credentials in the place of those that the workload has dropped, and says so.
pub fn complete(restored: &mut Value, live: &Value, holder: impl Display) -> Result<Option<Notice>> {
    let places = name_some(marks(&restored.to_string()));
    if places.is_empty() {
        return Ok(None);
    }
    Vault::of(live).fill(restored, DROPPED);
    if marks(&restored.to_string()).is_empty() && !diff::same(restored, live) {
        let message = format!("no earlier credential is on record, so {holder} keeps today's in {places}");
        return Ok(Some(Notice::new(Reason::CredentialKept, message)));
    }
    Err(Problem::refused(format!("that revision of {holder} had a credential in {places}, which no record keeps"))
        .with_hint("apply the earlier manifest instead"))
}

/// The places of the marks that are left in a template or a record.
pub fn marks(text: &str) -> Vec<&str> {
    text.split(MARK).skip(1).filter_map(|piece| Some(piece.split_once(')')?.0.split_once("..")?.1)).collect()
}

/// A mark must pass for one plain word, whatever text it stands in.
fn spelt(place: &str) -> String {
    let plain = |each: char| if each.is_ascii_alphanumeric() || each == '_' { each } else { '.' };
    place.replace(']', "").chars().map(plain).collect()
}
