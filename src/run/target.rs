//! From the words on a command line to an object.

use std::fmt;

use super::Session;
use crate::cluster::Cache;
use crate::model::{Kind, Object, Problem, Query, Result, Snapshot, hint, name_some};
use crate::plan::{self, Scope};
use crate::systems::REGISTRY;

/// `TYPE/NAME`, `TYPE NAME` or a bare `NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// As typed.
    kind: Option<String>,
    /// Every kind that this may mean, but for those of [`Target::fallback`].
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
    REGISTRY.layouts().flat_map(|layout| [layout.kind].into_iter().chain(layout.operations))
}

fn bare_kinds(is_commonplace: bool) -> Vec<&'static Kind> {
    REGISTRY.layouts().filter(|layout| layout.is_commonplace == is_commonplace).map(|layout| layout.kind).collect()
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
        let kinds = kind.map_or_else(|| Ok(bare_kinds(false)), kinds_named)?;
        Ok(Self { kind: kind.map(str::to_owned), kinds, name: name.to_owned() })
    }

    /// What a bare name means where no other kind has it: an object of a commonplace kind.
    pub fn fallback(&self) -> Option<Self> {
        self.kind.is_none().then(|| Self { kinds: bare_kinds(true), ..self.clone() })
    }

    /// Unless the user has named the one kind, a kind that may not be read is passed over.
    pub fn queries(&self, namespace: &str) -> Vec<Query> {
        let optional = self.kind.is_none() || self.kinds.len() > 1;
        self.kinds.iter().map(|kind| Query { optional, ..Query::named(**kind, namespace, &self.name) }).collect()
    }

    pub fn matches(&self, object: &Object) -> bool {
        object.name() == self.name && self.kinds.iter().any(|kind| object.is(kind))
    }

    /// The objects that this may mean. Without a namespace, all are searched.
    fn candidates<'a>(&self, snapshot: &'a Snapshot, namespace: Option<&str>) -> Vec<&'a Object> {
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
                let choice = |it: &&Object| {
                    format!("{}.{}/{} -n {}", it.kind().to_lowercase(), it.group(), it.name(), it.namespace())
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

impl Session {
    /// Finds each target and reads all that belongs to it, along with `also`.
    pub async fn find(&mut self, targets: &[Target], also: &[Query]) -> Result<Vec<Object>> {
        let found = self.find_any(targets, also).await?;
        match found.iter().find_map(|object| Some((object, REGISTRY.operand(object)?))) {
            Some((request, operand)) => Err(Problem::usage(format!("{request} has no instances of its own"))
                .with_hint(format!("name {operand} instead"))),
            None => Ok(found),
        }
    }

    /// The same for a command that only reads. An operation stands for its workload, as far as it has come there.
    pub async fn find_scopes(&mut self, targets: &[Target], part: Option<String>) -> Result<Vec<Scope>> {
        let mut scopes = Vec::new();
        for object in self.find_any(targets, &[]).await? {
            let Some(operand) = REGISTRY.operand(&object) else {
                scopes.push(Scope::new(object.reference(), part.clone()));
                continue;
            };
            let named = Target::new(Some(&format!("{}.{}", operand.kind, operand.group())), &operand.name)?;
            let target = self.find_one(&named).await?.reference();
            scopes.push(Scope { operations: Some(vec![object.name().to_owned()]), ..Scope::new(target, part.clone()) });
        }
        Ok(scopes)
    }

    async fn find_any(&mut self, targets: &[Target], also: &[Query]) -> Result<Vec<Object>> {
        let tried = self.try_names(targets).await?;
        let mut found = Vec::new();
        for target in targets {
            let snapshot = tried.as_ref().map_or(self.cx().snapshot, Cache::snapshot);
            let object = match target.resolve(snapshot, self.only_namespace())? {
                Some(object) => Some(object.clone()),
                None => self.find_fallback(target).await?,
            };
            let Some(object) = object else { return Err(self.not_found(target, snapshot).await) };
            found.push(object);
        }
        self.load(|cx| found.iter().flat_map(|object| plan::queries(object, cx)).chain(also.iter().cloned()).collect())
            .await?;
        Ok(found)
    }

    pub async fn find_one(&mut self, target: &Target) -> Result<Object> {
        let found = self.find(std::slice::from_ref(target), &[]).await?.pop();
        found.ok_or_else(|| Problem::error(format!("{target} was not found")))
    }

    /// A cache of its own keeps the kinds that were only tried from being watched. Nothing for a snapshot file.
    async fn try_names(&self, targets: &[Target]) -> Result<Option<Cache>> {
        let Ok(mut tried) = self.cluster().map(Cache::new) else { return Ok(None) };
        tried.load(&targets.iter().flat_map(|target| target.queries(self.namespace())).collect::<Vec<_>>()).await?;
        Ok(Some(tried))
    }

    /// A Role need not allow these kinds, so a failure to read them is left out of any message.
    async fn find_fallback(&self, target: &Target) -> Result<Option<Object>> {
        let Some(fallback) = target.fallback() else { return Ok(None) };
        let tried = self.try_names(std::slice::from_ref(&fallback)).await?;
        let snapshot = tried.as_ref().map_or(self.cx().snapshot, Cache::snapshot);
        Ok(fallback.resolve(snapshot, self.only_namespace())?.cloned())
    }

    async fn not_found(&self, target: &Target, tried: &Snapshot) -> Problem {
        let Ok(cluster) = self.cluster() else {
            let mut namesakes = target.candidates(tried, None);
            if namesakes.is_empty()
                && let Some(fallback) = target.fallback()
            {
                namesakes = fallback.candidates(tried, None);
            }
            let elsewhere: Vec<_> = namesakes.into_iter().map(Object::namespace).collect();
            return match (self.only_namespace(), &elsewhere[..]) {
                (Some(namespace), [_, ..]) => {
                    Problem::error(format!("{target} is not in namespace {namespace} of the snapshot"))
                        .with_hint(format!("it is in {}; choose with -n", name_some(elsewhere)))
                }
                _ => Problem::error(format!("{target} is not in the snapshot"))
                    .with_hint("the command get, with the same --snapshot, lists what is there"),
            };
        };
        let missing =
            format!("{target} was not found in namespace {} of context {}", self.namespace(), cluster.context());
        if let Some((_, why)) = tried.unreadable().first() {
            return Problem::error(format!("{missing}, but not every kind could be read: {why}"))
                .with_hint("name its type, as in TYPE/NAME");
        }
        for kind in &target.kinds {
            let served = cluster.served_versions(kind).await.unwrap_or_default();
            if !served.is_empty() && !served.iter().any(|version| kind.versions.contains(&version.as_str())) {
                let (resource, served) = (kind.resource(), served.join(", "));
                let message =
                    format!("{resource} is served as {served}, and that release of its controller is not supported");
                return Problem::error(message)
                    .with_hint(format!("upgrade to a release that serves {}", kind.versions.join(" or ")));
            }
        }
        Problem::error(missing).with_hint(format!("list what is there with: {}", hint::kubectl("instance get -A", "")))
    }
}
