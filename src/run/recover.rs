//! `--undo-on-failure`: takes a failed rollout back, down the same path as any other write.

use super::{Console, Followed, Session, WriteOptions, change, follow};
use crate::model::{Notice, Reason, Result, State, Status, hint};
use crate::procedures::trial;

/// Returns how the undo ended. Nothing if there was nothing to undo, which is then said.
pub async fn undo_failed(
    session: &mut Session,
    failed: &Status,
    options: &WriteOptions,
    console: &mut dyn Console,
) -> Result<Vec<Status>> {
    session.ledger = Default::default();
    session.reload().await?;
    let code = failed.reason.as_ref().map(|reason| reason.code);
    // What is there now is somebody else's change.
    let is_ours = failed.state == State::Stuck && !matches!(code, Some(Reason::Reverted | Reason::BeingDeleted));
    let undos = if is_ours { trial::undos(failed, session.cx())? } else { Vec::new() };
    if undos.is_empty() {
        let message = format!("{} is not undone: it has no template that this command put on trial", failed.target);
        let history = hint::plugin("rollout history", &failed.target);
        console.warn(&Notice::new(Reason::NotUndone, message).with_hint(format!("see its revisions: {history}")));
        return Ok(Vec::new());
    }
    console.note(&format!("undoing the change to {}", failed.target));
    let options = WriteOptions {
        min_ready: options.min_ready.iter().map(|floor| floor.for_repair()).collect(),
        expect: None,
        yes: true,
        // One part may wait for another, so several are all written first.
        wait: undos.len() == 1,
        stable_for: None,
        undo_on_failure: false,
        ..options.clone()
    };
    let mut ended = Vec::new();
    for undo in &undos {
        ended = change(session, undo, &options, console).await?;
    }
    if options.wait {
        return Ok(ended);
    }
    follow(session, vec![Followed::new(trial::scope_of(failed), options.progress_deadline)], console).await
}
