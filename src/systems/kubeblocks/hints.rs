//! Why a member holds a rollout up, and what to run next. Sets and lone Instances say it alike.

use super::member::Member;
use super::pod::{Relapse, Verdict};
use crate::model::{Notice, Object, Reason, hint, name_some};
use crate::pod::AsPod;
use crate::sim::End;

/// Completes "MEMBER ...".
pub fn ailment(member: Option<&Member>) -> String {
    let trouble = member.and_then(|member| member.pod.as_ref()?.pod().ok()?.trouble.clone());
    match member {
        Some(member) if member.lacks_role => "has no role".to_owned(),
        _ => trouble.map_or_else(|| "is not ready".to_owned(), |trouble| format!("is not ready ({})", trouble.reason)),
    }
}

pub fn strict(object: &Object, member: &str, verdict: &Verdict) -> End {
    let fields = name_some(verdict.causes.iter().map(|cause| &cause.path));
    if !verdict.certain {
        let message = format!("{member} may need a new pod for {fields}, which StrictInPlace would forbid");
        return End::Unknown(Notice::new(Reason::RevisionGuessed, message));
    }
    let message = format!("{member} needs a new pod for {fields}, which StrictInPlace forbids");
    let hint =
        format!("set podUpdatePolicy and podUpgradePolicy to PreferInPlace, or: {}", hint::restart(object, member));
    End::Blocked(Notice::new(Reason::StrictInPlace, message).with_hint(hint))
}

pub fn on_delete(object: &Object, next: &str, outdated: &[String]) -> End {
    let message = format!("the strategy is OnDelete, so nothing updates {}", name_some(outdated));
    End::Held(Notice::new(Reason::OnDelete, message).with_hint(hint::restart(object, next)))
}

pub fn never_converges(member: &str, relapse: &Relapse) -> Notice {
    let fate = if relapse.recreates { "is recreated without end" } else { "counts as outdated for ever" };
    let message = format!("the pod {member} never equals its template in {}, so it {fate}", relapse.path);
    let hint = if relapse.path.contains(".resources.") {
        "give cpu and memory a request and a limit in the template"
    } else {
        "put the injected container into the template, or turn its injection off"
    };
    Notice::new(Reason::NeverConverges, message).with_hint(hint)
}

pub fn name_taken(object: &Object, member: &str, usurper: &Object) -> End {
    let message = format!("{member} cannot be created: {usurper} exists and does not belong to {object}");
    End::Blocked(Notice::new(Reason::NameTaken, message).with_hint(hint::on("adopt", object)))
}

pub fn guessed_revision(members: &[&str]) -> Notice {
    let message = format!(
        "KubeBlocks keeps no earlier templates, so the revision of {} is judged from the pod's own fields",
        name_some(members)
    );
    Notice::new(Reason::RevisionGuessed, message)
}
