//! `completion`: the scripts, and the answer to kubectl's request to complete a word.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches, ValueHint};
use clap_complete::{aot, engine};

use super::flags::{GlobalFlags, workloads};
use super::get::listed_kinds;
use super::terminal::{Exit, print};
use crate::model::{Kind, Object, Query, Result, Selector};
use crate::plan::Scope;
use crate::run::Session;
use crate::run::target::{Target, is_valid_name, kinds_named};
use crate::systems::REGISTRY;

const PROGRAM: &str = "kubectl-instance";
const HELPER: &str = r#"#!/bin/sh
# kubectl runs this from PATH to complete the words after `kubectl instance`.
exec kubectl-instance completion kubectl -- "${@:-}" </dev/null
"#;

/// Print a completion script
///
/// A shell's script completes kubectl-instance. For `kubectl instance`, with live names, put the
/// script for kubectl on your PATH as kubectl_complete-instance; kubectl's own completion calls it.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance completion kubectl > ~/.local/bin/kubectl_complete-instance
  chmod +x ~/.local/bin/kubectl_complete-instance
  source <(kubectl instance completion bash)")]
pub struct CompletionArgs {
    /// Who will run the script
    #[arg(value_enum, value_name = "SHELL")]
    shell: Shell,
    /// The words that kubectl wants completed; the last is the unfinished one
    #[arg(last = true, hide = true)]
    typed: Vec<String>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
    Kubectl,
}

impl CompletionArgs {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let text = match (self.shell, self.typed.split_last()) {
            // The generator spells the hyphen of a program's name in two ways, and no subcommand would match.
            (Shell::Bash, _) => script(aot::Shell::Bash).replace("kubectl__subcmd__instance", "kubectl__instance"),
            (Shell::Zsh, _) => script(aot::Shell::Zsh),
            (Shell::Fish, _) => script(aot::Shell::Fish),
            (Shell::Powershell, _) => script(aot::Shell::PowerShell),
            (Shell::Kubectl, None) => HELPER.into(),
            (Shell::Kubectl, Some((partial, before))) => candidates(before, partial).await,
        };
        print(|out| out.write_all(text.as_bytes()))?;
        Ok(Exit::Done)
    }
}

/// The definition for scripts and man pages, which would otherwise repeat the rare flags under every command.
pub fn command_in_brief() -> clap::Command {
    let at_top_if_rare = |flag: clap::Arg| {
        let is_rare = flag.is_hide_set() || flag.is_hide_short_help_set();
        if is_rare { flag.global(false) } else { flag }
    };
    super::command().disable_help_subcommand(true).mut_args(at_top_if_rare)
}

/// Made in memory, since the generators panic on a closed pipe.
fn script(shell: aot::Shell) -> String {
    let mut script = Vec::new();
    aot::generate(shell, &mut command_in_brief(), PROGRAM, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// The last line of a reply tells the shell whether to offer files.
const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";
/// Stands in for the unfinished word, to learn which argument it belongs to.
const MARKER: &str = "unfinished-word";
/// A person is waiting at the prompt.
const PATIENCE: Duration = Duration::from_secs(3);
const NAMESPACE: Kind = Kind::new("", "Namespace", "namespaces", &["v1"]).cluster_scoped();

/// One candidate a line, with any description after a tab.
async fn candidates(before: &[String], partial: &str) -> String {
    // After `--flag=` kubectl expects the bare values.
    let (flag, value) =
        partial.find('=').filter(|_| partial.starts_with('-')).map_or(("", partial), |at| partial.split_at(at + 1));
    let line = |last: String| ["kubectl-instance".to_owned()].into_iter().chain(before.iter().cloned()).chain([last]);
    let argument = if value.starts_with('-') { None } else { Argument::find(line(format!("{flag}{MARKER}"))) };
    let mut candidates = match argument {
        Some(argument) if argument.takes_path => return FILES.to_owned(),
        Some(argument) => {
            let names = tokio::time::timeout(PATIENCE, argument.names(value)).await;
            // Names come from objects, and a shell would put whatever they hold on the command line.
            let is_safe = |name: &String| name.starts_with(value) && name.to_lowercase().split('/').all(is_valid_name);
            names.ok().and_then(Result::ok).unwrap_or_default().into_iter().filter(is_safe).collect()
        }
        None => Vec::new(),
    };
    let words = line(partial.to_owned()).map(Into::into).collect();
    for known in engine::complete(&mut super::command(), words, before.len() + 1, None).unwrap_or_default() {
        let word = known.get_value().to_string_lossy();
        let help = known.get_help().and_then(|help| Some(format!("\t{}", help.to_string().lines().next()?)));
        if !known.is_hide_set() && (value.starts_with('-') || !flag.is_empty() || !word.starts_with('-')) {
            candidates.push(format!("{}{}", word.strip_prefix(flag).unwrap_or(&word), help.unwrap_or_default()));
        }
    }
    candidates.into_iter().map(|candidate| candidate + "\n").chain([NO_FILES.to_owned()]).collect()
}

/// The argument that the unfinished word is a value of.
struct Argument {
    /// Its long flag, or the value name of a positional argument.
    name: String,
    takes_path: bool,
    /// The words of the target so far.
    target: Vec<String>,
    global: GlobalFlags,
}

impl Argument {
    fn find(line: impl Iterator<Item = String>) -> Option<Self> {
        let mut root = super::command().ignore_errors(true);
        let all = root.try_get_matches_from_mut(line).ok()?;
        let (mut command, mut matches) = (&root, &all);
        while let Some((name, inner)) = matches.subcommand() {
            (command, matches) = (command.find_subcommand(name)?, inner);
        }
        let argument =
            command.get_arguments().find(|argument| values(matches, argument).any(|value| value == MARKER))?;
        let words = command.get_positionals().flat_map(|argument| values(matches, argument));
        Some(Self {
            name: argument.get_long().or_else(|| Some(argument.get_value_names()?.first()?))?.to_owned(),
            takes_path: argument.get_value_hint() == ValueHint::AnyPath,
            target: words.filter(|word| word != MARKER).collect(),
            global: GlobalFlags::from_arg_matches(&all).ok()?,
        })
    }

    async fn names(&self, partial: &str) -> Result<BTreeSet<String>> {
        let open = || self.global.open(&[]);
        Ok(match self.name.as_str() {
            "KIND" => REGISTRY.layouts().map(|layout| layout.kind.name.to_lowercase()).collect(),
            "TARGET" => self.targets(open().await?, partial).await?,
            "namespace" => namespaces(open().await?).await?,
            "role" | "component" | "instance" | "remove" => self.parts(open().await?).await?,
            _ => BTreeSet::new(),
        })
    }

    /// Bare names come first; `TYPE/NAME` is offered once a letter or another target has been typed.
    async fn targets(&self, mut session: Session, partial: &str) -> Result<BTreeSet<String>> {
        let typed = match (partial.split_once('/'), &self.target[..]) {
            (Some((kind, _)), _) => Some((format!("{kind}/"), kinds_named(kind)?)),
            (None, [kind]) if !kind.contains('/') => Some((String::new(), kinds_named(kind)?)),
            _ => None,
        };
        let kinds = typed.as_ref().map_or_else(|| listed_kinds(&[]).collect(), |(_, kinds)| kinds.clone());
        let namespace = session.namespace().to_owned();
        session.load(|_| kinds.iter().map(|kind| Query::all(**kind, &namespace).optional()).collect()).await?;
        let spell = |object: &Object| match &typed {
            Some((prefix, _)) => vec![format!("{prefix}{}", object.name())],
            None if !self.target.is_empty() => vec![object.to_string()],
            None if partial.is_empty() => vec![object.name().to_owned()],
            None => vec![object.name().to_owned(), object.to_string()],
        };
        Ok(kinds.iter().flat_map(|kind| session.cx().snapshot.list(kind, &namespace)).flat_map(spell).collect())
    }

    /// The roles or instances of the target.
    async fn parts(&self, mut session: Session) -> Result<BTreeSet<String>> {
        let Some(target) = Target::parse_one(&self.target)? else { return Ok(BTreeSet::new()) };
        let views = Scope::new(session.find_one(&target).await?.reference(), None).views(session.cx())?.into_iter();
        Ok(match self.name.as_str() {
            "role" | "component" => views.filter_map(|view| view.role).collect(),
            _ => views.flat_map(|view| view.instances).map(|instance| instance.name).collect(),
        })
    }
}

async fn namespaces(mut session: Session) -> Result<BTreeSet<String>> {
    session.load(|_| vec![Query::everywhere(NAMESPACE, Selector::default())]).await?;
    let snapshot = session.cx().snapshot;
    let names = snapshot.list_all(&NAMESPACE).map(Object::name).chain(workloads(snapshot).map(Object::namespace));
    Ok(names.map(str::to_owned).collect())
}

fn values<'a>(matches: &'a ArgMatches, argument: &clap::Arg) -> impl Iterator<Item = String> + use<'a> {
    let raw = matches.try_get_raw(argument.get_id().as_str()).ok().flatten();
    raw.into_iter().flatten().map(|value| value.to_string_lossy().into_owned())
}
