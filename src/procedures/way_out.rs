//! The one command that leads a stuck database out. It is planned before it is suggested.

use super::{Procedure, Undo};
use crate::model::{Health, Intent, Outcome, Reason, Result, SetView, Standing, State, Status, hint};
use crate::plan::Family;
use crate::sim::Context;

pub fn advise(status: &mut Status, cx: Context) -> Result<()> {
    let root = Family::find(&status.target, cx)?.root;
    let has_operator = cx.registry.require(&root)?.layout().operations.is_some();
    let Some(reason) = status.reason.as_mut().filter(|_| has_operator && status.state == State::Stuck) else {
        return Ok(());
    };
    let is_refused = matches!(reason.code, Reason::NoSuchVersion | Reason::NoSuchDefinition);
    let names_undo = |view: &SetView| reason.hint == Some(undo_of(&root, view).into());
    let is_cause = |view: &&SetView| {
        let is_changing = view.updated() < view.instances.len()
            || view.operations.iter().any(|it| matches!(it.standing, Standing::Running | Standing::Failed));
        let has_broken = view.instances.iter().any(|it| it.updated && it.health == Health::Failing);
        names_undo(view) || (is_changing && has_broken) || (is_refused && view.lag.is_some())
    };
    for view in status.sets.iter().filter(is_cause) {
        let intent = Intent { target: root.reference(), part: view.role.clone(), ..Intent::default() };
        let planned = Undo::new(intent, None, false).plan(cx, &[]).unwrap_or_default();
        let cures = |outcome| matches!(outcome, Outcome::Complete | Outcome::Ignored | Outcome::Unchanged);
        match planned.first().map(|each| &each.plan).filter(|it| cures(it.outcome) && !it.writes.is_empty()) {
            Some(plan) => {
                let is_downgrade = plan.warnings.iter().any(|warning| warning.code == Reason::VersionChange);
                let undo = undo_of(&root, view);
                reason.hint = Some(if is_downgrade { undo.flag("--allow", "version-change") } else { undo }.into());
                break;
            }
            None if names_undo(view) => {
                let apply = hint::on("apply", &root).part(view.role.as_deref());
                reason.hint = Some(format!("nothing shows what it ran before; give the last good values to: {apply}"));
                break;
            }
            None => {}
        }
    }
    Ok(())
}

fn undo_of(root: &crate::model::Object, view: &SetView) -> hint::Command {
    hint::on("rollout undo", root).part(view.role.as_deref())
}
