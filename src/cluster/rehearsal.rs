//! The dry run of a pod that a controller is going to make.

use super::request::Request;
use super::transport::Failure;
use super::{Cluster, Permission};
use crate::model::{Object, POD, Problem};

pub enum Rehearsal {
    Accepted,
    /// By validation or admission, in the server's words.
    Refused(String),
    /// The user may not ask.
    Forbidden,
    Failed(Problem),
}

impl Cluster {
    pub async fn rehearse_pod(&self, pod: &Object) -> Rehearsal {
        let permission =
            Permission { verb: "create", kind: POD, namespace: Some(pod.namespace().to_owned()), name: None };
        let request = Request::new(permission, "v1").with("dryRun", "All").with_body(pod.json().to_owned());
        match self.transport.call_once(&request).await {
            Ok(_) => Rehearsal::Accepted,
            Err(Failure::Status(status)) if status.message.contains("cannot create resource") => Rehearsal::Forbidden,
            Err(Failure::Status(status)) if is_verdict(status.code, &status.message) => {
                // The name is generated anew each time.
                let cause = [" is forbidden: ", " is invalid: "].iter().find_map(|it| status.message.split_once(it));
                Rehearsal::Refused(cause.map_or(status.message.as_str(), |(_, cause)| cause).to_owned())
            }
            Err(failure) => Rehearsal::Failed(self.transport.problem(failure, &request)),
        }
    }
}

/// Gateways and other authorizers answer 403 too, and a webhook may refuse dry runs as such.
fn is_verdict(code: u16, message: &str) -> bool {
    let is_admission = [
        "denied the request",
        "denied request",
        "violates PodSecurity",
        "quota",
        "usage per ",
        "security context constraint",
    ];
    code == 422 || (matches!(code, 400 | 403) && is_admission.iter().any(|words| message.contains(words)))
}
