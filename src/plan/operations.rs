//! What the requests to an operator mean for a plan that brings them, and for the verdict on their workload.

use super::{Planned, Scope, assemble};
use crate::model::{Notice, Object, ObjectRef, OperationView, Reason, SetView, Standing, State, Write, diff, hint};
use crate::sim::{Context, End, SetForecast};

fn is_named(operation: &OperationView, scope: &Scope) -> bool {
    scope.operations.as_ref().is_some_and(|names| names.contains(&operation.request.name))
}

/// An operation that touches no pod is waited for only by a command that names it.
fn unfinished<'a>(view: &'a SetView, scope: &'a Scope) -> impl Iterator<Item = &'a OperationView> {
    view.operations.iter().filter(|operation| match operation.standing {
        Standing::Due | Standing::Running | Standing::Slow => true,
        Standing::Beside | Standing::Abandoned => is_named(operation, scope),
        Standing::Succeeded | Standing::Failed | Standing::FailedEarlier => false,
    })
}

pub fn awaited(view: &SetView, scope: &Scope) -> Option<Notice> {
    unfinished(view, scope).find_map(|operation| operation.notice.clone())
}

pub fn is_slow(view: &SetView, scope: &Scope) -> bool {
    unfinished(view, scope).any(|operation| matches!(operation.standing, Standing::Slow | Standing::Beside))
}

pub fn abandoned(view: &SetView) -> impl Iterator<Item = Notice> {
    view.operations.iter().filter(|it| it.standing == Standing::Abandoned).filter_map(|it| it.notice.clone())
}

/// An operation in scope has failed, or cannot be seen.
pub fn verdict(sets: &[SetView], scope: &Scope, cx: Context) -> Option<(State, Notice)> {
    let counts = |operation: &&OperationView| match operation.standing {
        Standing::Failed => scope.operations.is_none() || is_named(operation, scope),
        Standing::FailedEarlier => is_named(operation, scope),
        _ => false,
    };
    if let Some(failure) = sets.iter().flat_map(|view| &view.operations).filter(counts).find_map(|it| it.notice.clone())
    {
        return Some((State::Stuck, failure));
    }
    let kinds = || cx.registry.layouts().filter_map(|layout| layout.operations);
    let (_, why) = cx.snapshot.unreadable().iter().find(|(query, _)| kinds().any(|kind| *kind == query.kind))?;
    let name = scope.operations.as_ref()?.first()?;
    Some((State::Unknown, Notice::new(Reason::NotRead, format!("how the request {name} ends cannot be read: {why}"))))
}

/// What there is to say about a request in `-f` that the cluster has already.
pub fn repeated(manifest: &Object, stored: &Object) -> Option<Notice> {
    let is_other = diff::of_specs(stored, manifest).iter().any(|change| !change.to.is_null() && *change.to != false);
    let (code, message) = match stored.value()["status"]["completionTimestamp"].as_str() {
        _ if is_other => {
            (Reason::KindNotModelled, format!("{stored} exists with another spec, and a request runs only once"))
        }
        Some(time) => (Reason::OperationEnded, format!("{stored} ended at {time}, and does not run again")),
        None => return None,
    };
    Some(Notice::new(code, message).with_hint("to make a new request, give it another name"))
}

/// The plan for a request whose workload is not there.
pub fn without_operand(request: &Object, target: ObjectRef, cx: Context) -> Planned {
    let kind = cx.registry.kind(&target.api_version, &target.kind);
    let end = if kind.is_some_and(|kind| cx.snapshot.covers(kind)) {
        let notice = Notice::new(Reason::OperationRefused, format!("{request} is for {target}, which does not exist"));
        End::Rejected(notice.with_hint(hint::kubectl("instance get", &target.namespace)))
    } else {
        let message = format!("{request} is for {target} in namespace {}, which was not read", target.namespace);
        End::Unknown(
            Notice::new(Reason::NotRead, message).with_hint("add its manifest or a dump of it to the snapshot"),
        )
    };
    let sets = vec![SetForecast { end, ..SetForecast::empty(&target.name, "") }];
    let writes = cx.snapshot.find(&request.reference()).is_none().then(|| Write::Create(request.clone()));
    Planned {
        plan: assemble(target.clone(), sets, Vec::from_iter(writes), cx),
        scope: Scope::new(target, None),
        stepwise: 0,
    }
}
