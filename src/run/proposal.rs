//! The changes that commands propose.

use super::Procedure;
use crate::controllers::Context;
use crate::model::{Intent, Next, Read, Result, Write};
use crate::plan::restart::Restart;
use crate::plan::{self, Planned, Scope, undo};

/// A change that can be planned. Its [`Procedure::next`] makes the plan's stepwise writes.
pub trait Proposal: Procedure {
    /// `has_written` is true when a conflict came after an earlier write of this run.
    fn plan(&self, cx: Context, has_written: bool) -> Result<Vec<Planned>>;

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
    fn plan(&self, cx: Context, has_written: bool) -> Result<Vec<Planned>> {
        let unconditional = |intent: &Intent| Intent { current_replicas: None, ..intent.clone() };
        self.iter()
            .map(|intent| if has_written { plan::plan(&unconditional(intent), cx) } else { plan::plan(intent, cx) })
            .collect()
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
    fn plan(&self, cx: Context, _: bool) -> Result<Vec<Planned>> {
        Ok(vec![Restart::plan(self, cx)?])
    }
}

pub struct Undo {
    pub intent: Intent,
    pub to_revision: Option<i64>,
}

impl Procedure for Undo {
    fn reads(&self, cx: Context) -> Vec<Read> {
        plan::reads_for(&self.intent, cx)
    }

    fn scope(&self) -> Option<Scope> {
        Some(Scope::new(self.intent.target.clone(), self.intent.part.clone()))
    }

    fn next(&self, cx: Context, _: bool) -> Result<Next> {
        undo::next(&Scope::new(self.intent.target.clone(), self.intent.part.clone()), cx)
    }
}

impl Proposal for Undo {
    fn plan(&self, cx: Context, _: bool) -> Result<Vec<Planned>> {
        Ok(vec![undo::plan(&self.intent, self.to_revision, cx)?])
    }
}
