//! Kubernetes events: the cluster's own words for why something does not move.

use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;

use super::{EVENT, Query, Select, Snapshot, cause_alone};

#[derive(Debug, Clone)]
pub struct Event {
    /// Of the object that it is about.
    pub uid: String,
    /// That object, as `kind/name`.
    pub object: String,
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
    pub count: u64,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    involved_object: Involved,
    reason: String,
    message: String,
    r#type: String,
    count: Option<u64>,
    first_timestamp: Option<String>,
    last_timestamp: Option<String>,
    event_time: Option<String>,
    series: Option<Series>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Involved {
    kind: String,
    name: String,
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Series {
    count: Option<u64>,
    last_observed_time: Option<String>,
}

impl Event {
    /// The reason of the only sign that a node is busy with an image.
    pub const PULLING: &str = "Pulling";
    /// That of the only sign that a group of pods was replaced because one of them had crashed.
    pub const RECREATE_GROUP: &str = "RecreateGroup";

    /// Events have no labels, so all of a namespace's are read, and only once something needs explaining.
    pub fn queries(namespace: &str) -> [Query; 3] {
        [("type", "Warning"), ("reason", Self::PULLING), ("reason", Self::RECREATE_GROUP)].map(|(field, value)| Query {
            select: Select::Field(field, value),
            ..Query::all(EVENT, namespace).optional()
        })
    }

    /// The oldest first.
    pub fn all(snapshot: &Snapshot, namespace: &str) -> Vec<Self> {
        let mut all: Vec<_> =
            snapshot.list(&EVENT, namespace).filter_map(|event| event.parse().ok()).map(Self::new).collect();
        all.sort_by_key(|event| event.last);
        all
    }

    pub fn are_unreadable(snapshot: &Snapshot) -> bool {
        snapshot.unreadable().iter().any(|(query, _)| query.kind == EVENT)
    }

    /// Whether something was tried and refused. A failed probe is not that: a healthy start has it too.
    pub fn is_failure(&self) -> bool {
        ["Fail", "Err", "Invalid", "Infeasible", "NotEnough"].iter().any(|word| self.reason.contains(word))
    }

    /// Whether `text` has its words already, perhaps without the "failed to ...:" that a controller puts first.
    pub fn is_told_in(&self, text: &str) -> bool {
        // A pod's own account of a pull has the image and the last cause, without the runtime's steps between.
        if let Some((image, rest)) =
            self.message.strip_prefix("Failed to pull image \"").and_then(|it| it.split_once('"'))
            && let Some((_, cause)) = rest.rsplit_once("\": ")
            && text.contains(&format!("cannot pull {image}: {cause}"))
        {
            return true;
        }
        let cause = self.message.split_once(": ").map(|(_, cause)| cause).filter(|cause| cause.contains(": "));
        text.contains(cause.unwrap_or(&self.message))
    }

    fn new(fields: Fields) -> Self {
        let time = |text: Option<String>| text?.parse().ok();
        let first = time(fields.first_timestamp.or(fields.event_time));
        let Involved { kind, name, uid } = fields.involved_object;
        Self {
            uid,
            object: format!("{}/{name}", kind.to_lowercase()),
            reason: fields.reason,
            message: cause_alone(fields.message.trim()),
            is_warning: fields.r#type == "Warning",
            count: fields.series.as_ref().and_then(|series| series.count).or(fields.count).unwrap_or(1),
            first,
            last: time(fields.series.and_then(|series| series.last_observed_time).or(fields.last_timestamp)).or(first),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} on {}: {}", self.reason, self.object, self.message)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failed_pull_is_told_by_its_image_and_last_cause() {
        let message =
            r#"Failed to pull image "app:9": failed to resolve reference "app:9": Head "http://r/v2": refused"#;
        let fields = json!({"involvedObject": {"kind": "Pod", "name": "db-0"}, "reason": "Failed", "message": message});
        let event = Event::new(serde_json::from_value(fields).unwrap());
        assert!(event.is_told_in("pod db-0 cannot pull app:9: refused"));
        assert!(!event.is_told_in("pod db-0 cannot pull app:9"));
        assert!(!event.is_told_in("pod db-0 cannot pull app:8: refused"));
    }
}
