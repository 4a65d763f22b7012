//! `adopt` and `release`.

use std::path::PathBuf;

use super::change::{documents, placed};
use super::flags::{GlobalFlags, WriteFlags};
use super::terminal::Exit;
use crate::manifest::Document;
use crate::model::{CLAIM, Kind, POD, Problem, Result, Selector, name_some};
use crate::procedures::adoption::{AdoptRequest, Policy};
use crate::run::target::{Target, is_valid_name, kinds_named};
use crate::run::{self, Session, find_adopter};
use crate::systems::ADOPTERS;

/// Bring running pods, Instances and volumes under a set, without losing one
///
/// The plan says for each member whether it stays running. What would make a controller delete a
/// member is refused before the first write. If the command is interrupted, run it again to resume.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance adopt its/db --from statefulset/db --read-only
  kubectl instance adopt ris/pd-decode
  kubectl instance adopt -f db.yaml --policy adopt-or-create --wait")]
pub struct AdoptArgs {
    /// The set or Instance that adopts: TYPE/NAME, TYPE NAME or NAME
    #[arg(value_name = "TARGET", required_unless_present = "files")]
    words: Vec<String>,
    /// The adopter's manifest: a file, a folder or -
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What wins where the members and the spec differ
    #[arg(long, value_enum, default_value = "adopt")]
    policy: Policy,
    /// Report and write nothing; a missing member is an error
    #[arg(long)]
    read_only: bool,
    /// Take the pods and volumes of this StatefulSet, which is deleted
    #[arg(long, value_name = "statefulset/NAME", value_parser = parse_statefulset, help_heading = "Members")]
    from: Option<String>,
    /// Take this pod, claim or Instance (repeatable)
    #[arg(long, value_name = "TYPE/NAME", value_parser = parse_member, value_delimiter = ',', help_heading = "Members")]
    member: Vec<(Vec<&'static Kind>, String)>,
    /// Take the pods and Instances with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", help_heading = "Members")]
    selector: Option<Selector>,
    #[command(flatten)]
    write: WriteFlags,
}

impl AdoptArgs {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let target = Target::parse_one(&self.words)?;
        if self.read_only {
            self.write.only_report();
        }
        let session = self.write.open(global, &self.files).await?;
        let mut terminal = self.write.terminal();
        terminal.has_read_stdin = self.files.iter().any(|file| file.as_os_str() == "-");
        let document = only_adopter(documents(&self.files, target.as_slice(), &mut terminal)?)?;
        let propose = async |session: &mut Session| {
            let chosen = global.connection.namespace.as_deref();
            let manifest = document.map(|document| placed(&document, session.namespace(), chosen)).transpose()?;
            let adopter = match (&manifest, &target) {
                (Some(manifest), _) => manifest.reference(),
                (None, Some(target)) => find_adopter(session, target).await?,
                (None, None) => return Err(Problem::usage("no adopter is named")),
            };
            let Self { policy, read_only, from: source, member: named, selector, .. } = self;
            let request =
                AdoptRequest { adopters: &ADOPTERS, adopter, manifest, policy, read_only, source, named, selector };
            run::settle_adoption(session, &request).await
        };
        self.write.run_in(global, session, terminal, propose).await
    }
}

fn only_adopter(mut documents: Vec<Document>) -> Result<Option<Document>> {
    if documents.len() > 1 {
        let names = name_some(documents.iter().map(|document| document.object.to_string()));
        return Err(Problem::usage(format!("one object adopts at a time, but -f holds {names}"))
            .with_hint("name one as the TARGET"));
    }
    Ok(documents.pop())
}

fn parse_statefulset(text: &str) -> Result<String, String> {
    let parsed = parse_member(text).ok().filter(|(kinds, _)| kinds.contains(&ADOPTERS.source.kind()));
    parsed.map(|(_, name)| name).ok_or_else(|| "write statefulset/NAME".to_owned())
}

fn parse_member(text: &str) -> Result<(Vec<&'static Kind>, String), String> {
    let (word, name) =
        text.split_once('/').filter(|(_, name)| is_valid_name(name)).ok_or("write TYPE/NAME, such as pod/db-0")?;
    let is_meant = |kind: &&Kind| {
        [kind.name, kind.plural].iter().chain(kind.short_names).any(|known| known.eq_ignore_ascii_case(word))
    };
    let kinds = match [&POD, &CLAIM].into_iter().find(is_meant) {
        Some(kind) => vec![kind],
        None => kinds_named(word).map_err(|_| format!("{word:?} is not a pod, a claim or an Instance"))?,
    };
    Ok((kinds, name.to_owned()))
}

/// Delete a set or Instance, and leave its members running with their volumes
///
/// Its manifest is kept in the journal. If the command is interrupted, run it again to resume.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance release its/db --dry-run
  kubectl instance release its/db --to statefulset/db --wait")]
pub struct ReleaseArgs {
    /// TYPE/NAME, TYPE NAME or NAME
    #[arg(value_name = "TARGET", required = true)]
    words: Vec<String>,
    /// Give the members back to the StatefulSet that they were adopted from
    #[arg(long, value_name = "statefulset/NAME", value_parser = parse_statefulset)]
    to: Option<String>,
    #[command(flatten)]
    write: WriteFlags,
}

impl ReleaseArgs {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let target = Target::parse_one(&self.words)?.ok_or_else(|| Problem::usage("no target is named"))?;
        // Without a successor no rollout is left to follow.
        self.write.wait &= self.to.is_some();
        let propose = async |session: &mut Session| {
            let adopter = find_adopter(session, &target).await?;
            run::settle_release(session, &adopter, self.to.as_deref()).await
        };
        self.write.run(global, propose).await
    }
}
