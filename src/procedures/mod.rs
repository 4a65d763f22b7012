//! The commands that write. Each next write follows from the snapshot alone, so that a rerun resumes.

pub mod adoption;
mod budget;
mod restart;
mod scale;
pub mod trial;
mod undo;
mod way_out;

use crate::model::{Intent, Next, Ownership, Query, Report, Result, Status, Write};
use crate::plan::fit::Beside;
use crate::plan::{self, Patience, Planned, Release, Scope};
use crate::sim::Context;

pub use budget::{Settled, restart_in_flight};
pub use restart::Restart;
pub use scale::Scale;
pub use undo::Undo;

/// A command that writes. The methods are asked in this order, and none has a client in reach.
pub trait Procedure {
    /// Asked again with each answer, until it names nothing new.
    fn queries(&self, cx: Context) -> Vec<Query>;

    /// Asked again after a conflict. `begun` then has the positions of the plans of which this run has made a write.
    fn plan(&self, cx: Context, begun: &[usize]) -> Result<Vec<Planned>>;

    /// What it has to say beside its plans.
    fn report(&self, _: Context) -> Result<Report> {
        Ok(Report::default())
    }

    /// The manifests of other kinds that another tool applies or deletes with the change.
    fn beside(&self) -> Beside {
        Beside::default()
    }

    /// Who is to have the fields of a write, if not whoever had them.
    fn ownership(&self, _: &Write) -> Result<Option<Ownership>> {
        Ok(None)
    }

    /// The writes that the server checks before any is stored. If there are some, a server dry run sends no others.
    fn trials(&self) -> &[Write] {
        &[]
    }

    /// The sets whose progress it waits for between its stepwise writes.
    fn scope(&self) -> Option<&Scope> {
        None
    }

    /// The next of the plans' stepwise writes, asked until it is done. The views are those of its scope, and
    /// `has_written` is about this run alone.
    fn next(&self, _: Context, _: &Settled, _has_written: bool) -> Result<Next> {
        Ok(Next::Done)
    }

    /// The writes that take the command off the record, once it has been followed as far as was asked.
    fn close(&self, _: Context) -> Result<Vec<Write>> {
        Ok(Vec::new())
    }
}

/// A plain change, whose writes are all made at once.
impl Procedure for Vec<Intent> {
    fn queries(&self, cx: Context) -> Vec<Query> {
        self.iter().flat_map(|intent| plan::reads_for(intent, cx)).collect()
    }

    fn plan(&self, cx: Context, begun: &[usize]) -> Result<Vec<Planned>> {
        let left = |(position, intent): (usize, &Intent)| Intent {
            current_replicas: intent.current_replicas.filter(|_| !begun.contains(&position)),
            ..intent.clone()
        };
        plan::plan(&self.iter().enumerate().map(left).collect::<Vec<_>>(), cx)
    }
}

impl Procedure for Release {
    fn queries(&self, cx: Context) -> Vec<Query> {
        self.queries(cx)
    }

    fn plan(&self, cx: Context, _: &[usize]) -> Result<Vec<Planned>> {
        self.plan(cx)
    }

    fn report(&self, cx: Context) -> Result<Report> {
        self.report(cx)
    }

    fn beside(&self) -> Beside {
        match self.is_preview {
            true => Beside { applied: self.others.clone(), removed: self.dropped().cloned().collect() },
            false => Beside::default(),
        }
    }

    fn ownership(&self, write: &Write) -> Result<Option<Ownership>> {
        self.ownership(write)
    }
}

/// The status of a scope with the procedures that are open in it, and how many waves are still to start.
pub fn status(scope: &Scope, cx: Context, patience: &mut Patience) -> Result<(Status, usize)> {
    let (mut status, waves_left) = plan::status(scope, cx, patience)?;
    status.warnings.extend(restart::open_restarts(&status.sets, cx));
    way_out::advise(&mut status, cx)?;
    Ok((status, waves_left))
}
