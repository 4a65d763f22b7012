//! From the words on a command line to an object.

use std::fmt;

use crate::model::{Kind, Object, Problem, Read, Result, Snapshot, name_some};
use crate::systems::REGISTRY;

/// `TYPE/NAME`, `TYPE NAME` or a bare `NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// As typed.
    kind: Option<String>,
    /// Every kind that this may mean.
    pub kinds: Vec<&'static Kind>,
    pub name: String,
}

/// The kinds that a TYPE may mean: a kind, plural or short name, with or without `.GROUP`.
pub fn kinds_named(word: &str) -> Result<Vec<&'static Kind>> {
    let lower = word.to_lowercase();
    let (name, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let in_group = |kind: &Kind| {
        let unversioned = group
            .split_once('.')
            .filter(|(version, _)| kind.versions.contains(version))
            .map_or(group, |(_, rest)| rest);
        group.is_empty() || format!("{}.", kind.group).starts_with(&format!("{unversioned}."))
    };
    let called =
        |kind: &Kind| kind.name.eq_ignore_ascii_case(name) || kind.plural == name || kind.short_names.contains(&name);
    let found: Vec<_> = supported_kinds().filter(|kind| called(kind) && in_group(kind)).collect();
    if found.is_empty() {
        let mut names: Vec<_> = supported_kinds().map(|kind| kind.name.to_lowercase()).collect();
        names.sort();
        names.dedup();
        return Err(Problem::error(format!("{word:?} is not a supported kind"))
            .with_hint(format!("use one of: {}", names.join(", "))));
    }
    Ok(found)
}

fn supported_kinds() -> impl Iterator<Item = &'static Kind> {
    REGISTRY.workloads().map(|controller| controller.layout().kind)
}

impl Target {
    /// Reads the positional words of a command.
    pub fn parse_all(words: &[String]) -> Result<Vec<Self>> {
        match words {
            [name] if !name.contains('/') => Ok(vec![Self::new(None, name)?]),
            [kind, name] if !kind.contains('/') && !name.contains('/') => Ok(vec![Self::new(Some(kind), name)?]),
            _ => words.iter().map(|word| Self::parse_qualified(word)).collect(),
        }
    }

    /// For a command that takes at most one target.
    pub fn parse_one(words: &[String]) -> Result<Option<Self>> {
        let mut targets = Self::parse_all(words)?;
        if targets.len() > 1 {
            return Err(Problem::usage("this command takes one target").with_hint("run it once for each"));
        }
        Ok(targets.pop())
    }

    fn parse_qualified(word: &str) -> Result<Self> {
        let unqualified =
            || Problem::usage(format!("{word:?} has no type")).with_hint("write each of several targets as TYPE/NAME");
        let (kind, name) = word.split_once('/').ok_or_else(unqualified)?;
        Self::new(Some(kind), name)
    }

    fn new(kind: Option<&str>, name: &str) -> Result<Self> {
        if !is_valid_name(name) {
            let hint =
                "a target is TYPE/NAME, TYPE NAME or NAME, and a name has lower-case letters, digits, '-' and '.'";
            return Err(Problem::usage(format!("{name:?} is not a valid name")).with_hint(hint));
        }
        let kinds = kind.map_or_else(|| Ok(supported_kinds().collect()), kinds_named)?;
        Ok(Self { kind: kind.map(str::to_owned), kinds, name: name.to_owned() })
    }

    /// Where several kinds are possible, one that the user may not read is passed over.
    pub fn reads(&self, namespace: &str) -> Vec<Read> {
        let read = |kind: &&Kind| Read { optional: self.kinds.len() > 1, ..Read::named(**kind, namespace, &self.name) };
        self.kinds.iter().map(read).collect()
    }

    pub fn matches(&self, object: &Object) -> bool {
        object.name() == self.name && self.kinds.iter().any(|kind| object.is(kind))
    }

    /// The objects that this may mean. Without a namespace, all are searched.
    pub fn candidates<'a>(&self, snapshot: &'a Snapshot, namespace: Option<&str>) -> Vec<&'a Object> {
        let named = |kind: &&Kind| match namespace {
            Some(namespace) => Vec::from_iter(snapshot.get(kind, namespace, &self.name)),
            None => snapshot.list_all(kind).filter(|object| object.name() == self.name).collect(),
        };
        self.kinds.iter().flat_map(named).collect()
    }

    /// The one object meant, if there is any. The top of an owner chain wins.
    pub fn resolve<'a>(&self, snapshot: &'a Snapshot, namespace: Option<&str>) -> Result<Option<&'a Object>> {
        let found = self.candidates(snapshot, namespace);
        let below_another =
            |object: &Object| snapshot.owner_chain(object).owners.iter().any(|owner| self.matches(owner));
        let tops: Vec<_> = found.iter().copied().filter(|object| !below_another(object)).collect();
        match tops[..] {
            [] => Ok(found.first().copied()),
            [only] => Ok(Some(only)),
            _ => {
                let choice = |object: &&Object| {
                    format!(
                        "{}.{}/{} -n {}",
                        object.kind().to_lowercase(),
                        object.group(),
                        object.name(),
                        object.namespace()
                    )
                };
                Err(Problem::error(format!("{self} is ambiguous"))
                    .with_hint(format!("name one of: {}", name_some(tops.iter().map(choice)))))
            }
        }
    }
}

pub fn is_valid_name(name: &str) -> bool {
    let plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|c| plain(c) || c == '-' || c == '.')
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            Some(kind) => write!(out, "{kind}/{}", self.name),
            None => write!(out, "{:?}", self.name),
        }
    }
}
