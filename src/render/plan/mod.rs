//! Plans, in every format.

mod fields;
mod members;
mod remarks;
mod sets;
mod totals;
mod waves;

use std::io::{self, Write};

use serde::Serialize;

use super::page::Block;
use super::text::{counted, located};
use super::{Format, Screen, document, page_or_document};
use crate::model::{Plan, SetPlan};

/// What follows the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Preview,
    DryRun,
    BeforeWrite,
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    plans: &'a [Plan],
}

pub fn plans(out: &mut dyn Write, plans: &[Plan], format: Format, stage: Stage, screen: Screen) -> io::Result<()> {
    let width = if format == Format::Markdown { Screen::UNLIMITED } else { screen.width };
    let page = || {
        let closing = Block::Remarks(vec![totals::closing(plans, stage, width)]);
        plans.iter().flat_map(|plan| blocks(plan, format == Format::Wide, width)).chain([closing]).collect()
    };
    let document = || Document { version: document::VERSION, plans };
    page_or_document(out, format, screen, page, document)
}

fn blocks(plan: &Plan, is_wide: bool, width: usize) -> Vec<Block> {
    let waves = if is_wide { waves::every_pod(plan) } else { waves::folded(plan, width) };
    vec![
        Block::Title(title(plan)),
        members::manifest(plan),
        Block::Table(members::table(plan, is_wide)),
        Block::Table(sets::table(plan, is_wide)),
        Block::Table(fields::table(plan, is_wide)),
        Block::Details(counted(plan.waves.len(), "wave"), waves),
        Block::Remarks(remarks::consequences(plan, is_wide)),
        Block::Remarks(remarks::cautions(plan, is_wide)),
    ]
}

fn title(plan: &Plan) -> String {
    let mut facts = Vec::new();
    for controller in plan.sets.iter().map(|set| set.controller.replace('@', " ")) {
        if !controller.is_empty() && !facts.contains(&controller) {
            facts.push(controller);
        }
    }
    facts.extend(plan.target.generation.map(|generation| format!("generation {generation}")));
    let target = located(&plan.target);
    if facts.is_empty() { target } else { format!("{target} ({})", facts.join(", ")) }
}

/// The set's role, unless another set has the same, as shards do.
fn set_title<'a>(set: &'a SetPlan, plan: &Plan) -> &'a str {
    let is_shared = || plan.sets.iter().any(|other| other.role == set.role && other.name != set.name);
    set.role.as_deref().filter(|_| !is_shared()).unwrap_or(&set.name)
}
