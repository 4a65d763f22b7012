//! The changes that commands propose.

use super::Procedure;
use crate::model::{Intent, Next, Read, Result, Write};
use crate::plan::{self, Planned, Scope};
use crate::procedures::restart::Restart;
use crate::procedures::undo::Undo;
use crate::sim::Context;

/// A change that can be planned. Its [`Procedure::next`] makes the plan's stepwise writes.
pub trait Proposal: Procedure {
    /// `begun` has the positions of the plans of which this run has made a write, before a conflict.
    fn plan(&self, cx: Context, begun: &[usize]) -> Result<Vec<Planned>>;

    /// The writes that take the command off the record, once it has been followed as far as was asked.
    fn close(&self, _cx: Context) -> Result<Vec<Write>> {
        Ok(Vec::new())
    }

    /// The writes that the server checks before any is stored. If there are some, a server dry run sends no others.
    fn trials(&self) -> &[Write] {
        &[]
    }
}

impl Procedure for Vec<Intent> {
    fn reads(&self, cx: Context) -> Vec<Read> {
        self.iter().flat_map(|intent| plan::reads_for(intent, cx)).collect()
    }
}

impl Proposal for Vec<Intent> {
    fn plan(&self, cx: Context, begun: &[usize]) -> Result<Vec<Planned>> {
        let left = |(position, intent): (usize, &Intent)| Intent {
            current_replicas: intent.current_replicas.filter(|_| !begun.contains(&position)),
            ..intent.clone()
        };
        plan::plan(&self.iter().enumerate().map(left).collect::<Vec<_>>(), cx)
    }
}

impl Procedure for Restart {
    fn reads(&self, cx: Context) -> Vec<Read> {
        self.scope.reads(cx)
    }

    fn scope(&self) -> Option<Scope> {
        Some(self.scope.clone())
    }

    fn next(&self, cx: Context, has_written: bool) -> Result<Next> {
        Restart::next(self, cx, has_written)
    }
}

impl Proposal for Restart {
    fn plan(&self, cx: Context, _: &[usize]) -> Result<Vec<Planned>> {
        Ok(vec![Restart::plan(self, cx)?])
    }

    fn close(&self, cx: Context) -> Result<Vec<Write>> {
        Restart::close(self, cx)
    }
}

impl Procedure for Undo {
    fn reads(&self, cx: Context) -> Vec<Read> {
        plan::reads_for(&self.intent, cx)
    }

    fn scope(&self) -> Option<Scope> {
        Some(Undo::scope(self))
    }

    fn next(&self, cx: Context, _: bool) -> Result<Next> {
        Undo::next(self, cx)
    }
}

impl Proposal for Undo {
    fn plan(&self, cx: Context, _: &[usize]) -> Result<Vec<Planned>> {
        Ok(vec![Undo::plan(self, cx)?])
    }

    fn close(&self, cx: Context) -> Result<Vec<Write>> {
        Undo::close(self, cx)
    }
}
