//! `explain`

use super::exit::Exit;
use super::session::GlobalFlags;
use super::terminal::print;
use crate::model::Result;
use crate::render::{self, Format, Screen};
use crate::run::target::kinds_named;
use crate::systems::REGISTRY;

/// Show which fields a controller changes in place, and how
///
/// It prints the table that plans are made from, and reads no cluster: --controller picks the version.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance explain
  kubectl instance explain statefulset
  kubectl instance explain instanceset.workloads.kubeblocks.io --controller kubeblocks@1.0")]
pub(super) struct Args {
    /// A kind, plural or short name, with or without .GROUP [default: list the supported kinds]
    #[arg(value_name = "KIND")]
    kind: Option<String>,
    /// How to print the table
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

impl Args {
    pub fn run(self, global: &GlobalFlags) -> Result<Exit> {
        let screen = Screen::of_stdout();
        let Some(word) = &self.kind else {
            let kinds: Vec<_> = REGISTRY.workloads().map(|controller| controller.layout().kind).collect();
            print(|out| render::kinds(out, &kinds, self.output, screen))?;
            return Ok(Exit::Done);
        };
        let kinds = kinds_named(word)?;
        let systems = REGISTRY.0;
        let meant = |is_chosen: &dyn Fn(&str) -> bool| -> Vec<_> {
            let chosen = systems.iter().filter(|system| is_chosen(system.name));
            chosen.flat_map(|system| system.workloads).filter(|each| kinds.contains(&each.layout().kind)).collect()
        };
        // Two systems have an InstanceSet, and --controller may say which is meant.
        let named = meant(&|system| global.names_controller(system));
        let controllers = if named.is_empty() { meant(&|_| true) } else { named };
        let overrides = global.overrides();
        let explanations: Vec<_> = controllers.iter().map(|each| each.explain(&overrides)).collect::<Result<_>>()?;
        print(|out| render::explanations(out, &explanations, self.output, screen))?;
        Ok(Exit::Done)
    }
}
