//! Answers kubectl's request to complete a word: commands, flags, and names from the cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches, ValueHint};
use clap_complete::engine;

use super::get::listed_kinds;
use super::session::{GlobalFlags, workloads};
use crate::model::{Kind, Object, Read, Result, Selector};
use crate::plan::Scope;
use crate::run::Session;
use crate::run::target::{Target, is_valid_name, kinds_named};
use crate::systems::REGISTRY;

/// The last line of a reply tells the shell whether to offer files.
const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";
/// Stands in for the unfinished word, to learn which argument it belongs to.
const MARKER: &str = "unfinished-word";
/// A person is waiting at the prompt.
const PATIENCE: Duration = Duration::from_secs(3);
const NAMESPACE: Kind = Kind::new("", "Namespace", "namespaces", &["v1"]).cluster_scoped();

/// One candidate a line, with any description after a tab.
pub(super) async fn reply(before: &[String], partial: &str) -> String {
    // After `--flag=` kubectl expects the bare values.
    let (flag, value) =
        partial.find('=').filter(|_| partial.starts_with('-')).map_or(("", partial), |at| partial.split_at(at + 1));
    let line = |last: String| ["kubectl-instance".to_owned()].into_iter().chain(before.iter().cloned()).chain([last]);
    let slot = if value.starts_with('-') { None } else { Slot::find(line(format!("{flag}{MARKER}"))) };
    let mut candidates = match slot {
        Some(slot) if slot.takes_path => return FILES.to_owned(),
        Some(slot) => {
            let names = tokio::time::timeout(PATIENCE, slot.names(value)).await;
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
struct Slot {
    /// Its long flag, or the value name of a positional argument.
    name: String,
    takes_path: bool,
    /// The words of the target so far.
    target: Vec<String>,
    global: GlobalFlags,
}

impl Slot {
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
            "KIND" => REGISTRY.workloads().map(|controller| controller.layout().kind.name.to_lowercase()).collect(),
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
        let kinds = typed.as_ref().map_or_else(|| listed_kinds().collect(), |(_, kinds)| kinds.clone());
        let namespace = session.namespace().to_owned();
        session.load(|_| kinds.iter().map(|kind| Read::all(**kind, &namespace).optional()).collect()).await?;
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
    session.load(|_| vec![Read::everywhere(NAMESPACE, Selector::default())]).await?;
    let snapshot = session.cx().snapshot;
    let names = snapshot.list_all(&NAMESPACE).map(Object::name).chain(workloads(snapshot).map(Object::namespace));
    Ok(names.map(str::to_owned).collect())
}

fn values<'a>(matches: &'a ArgMatches, argument: &clap::Arg) -> impl Iterator<Item = String> + use<'a> {
    let raw = matches.try_get_raw(argument.get_id().as_str()).ok().flatten();
    raw.into_iter().flatten().map(|value| value.to_string_lossy().into_owned())
}
