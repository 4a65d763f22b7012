//! `get` and `explain`: what is there, and what its controller does with each field.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::flags::{GlobalFlags, PartFlags, workloads};
use super::terminal::{Exit, Terminal, print};
use crate::model::{
    Kind, Notice, Object, Problem, Query, Reason, Result, Select, Selector, SetView, Status, name_some,
};
use crate::plan::{self, Patience, Scope};
use crate::procedures;
use crate::render::{self, Format, ListFormat, ListWatcher, Listing, Screen};
use crate::run::target::{Target, kinds_named};
use crate::run::{self, Console, Session};
use crate::sim::{Context, Layout, Tier};
use crate::systems::REGISTRY;

/// List sets, or show one target from its owner down to its pods
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance get -A
  kubectl instance get its -l team=shop
  kubectl instance get pd --role decode --watch")]
pub struct GetArgs {
    /// TYPE/NAME, TYPE NAME or NAME; a TYPE alone lists the sets of that kind
    #[arg(value_name = "TARGET")]
    words: Vec<String>,
    #[command(flatten)]
    part: PartFlags,
    /// List the sets of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only sets that have these labels, or whose owner has
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Keep the output live, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// How to print the sets
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: ListFormat,
}

enum Subject {
    Target(Scope),
    Sets(Filter),
    /// Those of the sets that pass.
    Operations(Filter),
}

/// A set is listed if it or one of its owners passes.
struct Filter {
    /// Nothing for all.
    namespace: Option<String>,
    /// Empty for all.
    kinds: Vec<&'static Kind>,
    selector: Selector,
    part: Option<String>,
}

impl GetArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let mut session = global.open(&[]).await?;
        let subject = self.subject(&mut session).await?;
        let listing = subject.look(&mut session).await?;
        if self.watch && session.is_live() {
            return self.keep_live(&mut session, &subject, listing).await;
        }
        print(|out| listing.write(out, self.output, Screen::of_stdout()))?;
        if let (Subject::Sets(filter) | Subject::Operations(filter), true) = (&subject, listing.is_empty()) {
            let what = if matches!(subject, Subject::Sets(_)) { "sets" } else { "operations" };
            let place = filter.namespace.as_ref().map(|name| format!(" in namespace {name}")).unwrap_or_default();
            Terminal::for_status(Format::Table, false).note(&format!("No {what} found{place}."));
        }
        Ok(Exit::Done)
    }

    async fn subject(&self, session: &mut Session) -> Result<Subject> {
        let kinds = match &self.words[..] {
            [word] => kinds_named(word).unwrap_or_default(),
            _ => Vec::new(),
        };
        let target = if kinds.is_empty() { Target::parse_one(&self.words)? } else { None };
        let Some(target) = target else {
            let namespace = session.only_namespace().filter(|_| !self.all_namespaces).map(str::to_owned);
            let selector = self.selector.clone().unwrap_or_default();
            if let Some(layout) = REGISTRY.layouts().find(|it| it.operations.is_some_and(|kind| kinds.contains(&kind)))
            {
                return Ok(Subject::Operations(Filter {
                    namespace,
                    kinds: vec![layout.kind],
                    selector,
                    part: self.part.name(),
                }));
            }
            return Ok(Subject::Sets(Filter { namespace, kinds, selector, part: self.part.name() }));
        };
        if self.all_namespaces || self.selector.is_some() {
            return Err(Problem::usage("-A and -l choose among sets, and cannot go with a named target")
                .with_hint("leave out the target, or give its namespace with -n"));
        }
        Ok(Subject::Target(session.find_scopes(&[target], self.part.name()).await?.pop().unwrap_or_default()))
    }

    /// Ends only with an error or Ctrl-C.
    async fn keep_live(&self, session: &mut Session, subject: &Subject, mut listing: Listing) -> anyhow::Result<Exit> {
        let mut watcher = ListWatcher::new(self.output, Screen::of_stdout());
        let watch = async |session: &mut Session| {
            loop {
                let mut is_read = true;
                let printed = print(|out| watcher.update(out, &listing).inspect_err(|_| is_read = false));
                if !is_read || printed.is_err() {
                    return Ok(printed);
                }
                session.changed().await?;
                let began = Instant::now();
                listing = subject.look(session).await?;
                // Resting as long as the look took lets the events of a large rollout gather.
                tokio::time::sleep(began.elapsed()).await;
            }
        };
        let ended = run::within_limits(session, None, watch).await;
        print(|out| watcher.finish(out, &listing))?;
        match ended {
            Err(problem) if Exit::from(&problem) == Exit::Interrupted => Ok(Exit::Interrupted),
            ended => ended?.map(|()| Exit::Done),
        }
    }
}

impl Subject {
    async fn look(&self, session: &mut Session) -> Result<Listing> {
        match self {
            Self::Target(scope) => {
                session.load(|cx| scope.queries(cx)).await?;
                Ok(Listing::Target(Box::new(status_now(scope, session.cx())?)))
            }
            Self::Sets(filter) => {
                session.load(|cx| filter.queries(cx)).await?;
                filter.list(session.cx())
            }
            Self::Operations(filter) => {
                session.load(|cx| filter.queries(cx)).await?;
                Ok(filter.list(session.cx())?.into_operations())
            }
        }
    }
}

fn status_now(scope: &Scope, cx: Context) -> Result<Status> {
    Ok(procedures::status(scope, cx, &mut Patience::one_look(Duration::MAX))?.0)
}

/// The kinds of owners and sets. A commonplace one is among them only if it is `named`.
pub fn listed_kinds(named: &[&Kind]) -> impl Iterator<Item = &'static Kind> {
    let is_listed = |it: &Layout| it.tier != Tier::Instance && (!it.is_commonplace || named.contains(&it.kind));
    REGISTRY.layouts().filter(is_listed).map(|layout| layout.kind)
}

fn instance_kinds() -> impl Iterator<Item = &'static Kind> {
    REGISTRY.layouts().filter(|layout| layout.tier == Tier::Instance).map(|layout| layout.kind)
}

impl Filter {
    fn takes_all(&self) -> bool {
        self.kinds.is_empty() && self.selector.is_empty() && self.part.is_none()
    }

    /// The objects that have no modelled owner.
    fn roots<'a>(&'a self, cx: Context<'a>) -> impl Iterator<Item = &'a Object> {
        workloads(cx.snapshot).filter(move |object| {
            listed_kinds(&self.kinds).any(|kind| object.is(kind))
                && self.covers(object)
                && cx.snapshot.owner_chain(object).owners.iter().all(|owner| REGISTRY.of(owner).is_none())
        })
    }

    fn every(&self, kind: Kind, optional: bool) -> Query {
        Query { namespace: self.namespace.clone(), optional, ..Query::everywhere(kind, Selector::default()) }
    }

    /// Where many sets would each ask for their own objects of a kind, one list serves them all.
    fn queries(&self, cx: Context) -> Vec<Query> {
        const MOST_PER_KIND: usize = 12;
        let mut queries: Vec<_> = self.roots(cx).flat_map(|root| plan::queries(root, cx)).collect();
        let is_in_scope = |query: &Query| query.select != Select::Schema && query.namespace.is_some();
        let mut counts: HashMap<Kind, usize> = HashMap::new();
        queries.iter().for_each(|query| *counts.entry(query.kind).or_default() += 1);
        // Instances that have no set are found only by listing them all.
        let whole: Vec<_> = instance_kinds().filter(|_| self.takes_all()).collect();
        let is_listed_whole = |kind: &Kind| counts[kind] > MOST_PER_KIND || whole.contains(&kind);
        for query in queries.iter_mut().filter(|query| is_in_scope(query) && is_listed_whole(&query.kind)) {
            if self.namespace.is_none() || self.namespace == query.namespace {
                *query = self.every(query.kind, query.optional);
            }
        }
        queries.extend(listed_kinds(&self.kinds).chain(whole).map(|kind| self.every(*kind, true)));
        queries.sort();
        queries.dedup();
        queries
    }

    /// One object that cannot be understood does not hide the others.
    fn list(&self, cx: Context) -> Result<Listing> {
        REGISTRY.check_size(self.roots(cx))?;
        let (mut sets, mut warnings) = (Vec::new(), Vec::new());
        for root in self.roots(cx) {
            match status_now(&Scope::new(root.reference(), None), cx) {
                Ok(status) => {
                    let count = sets.len();
                    sets.extend(status.sets.into_iter().filter(|set| self.passes(set, cx)));
                    warnings.extend(status.warnings.into_iter().filter(|_| sets.len() > count));
                }
                Err(problem) => warnings.push(Notice::new(Reason::NotListed, format!("{root} is left out: {problem}"))),
            }
        }
        let is_list_of_sets = |query: &Query| listed_kinds(&self.kinds).any(|kind| *query == self.every(*kind, true));
        let unread: Vec<_> = cx.snapshot.unreadable().iter().filter(|(query, _)| is_list_of_sets(query)).collect();
        if let Some((_, why)) = unread.first() {
            let kinds = name_some(unread.iter().map(|(query, _)| query.kind.resource()));
            let message = format!("cannot list {kinds}: {why}");
            if sets.is_empty() {
                let hint = "name a target as TYPE/NAME, or ask for the right to list";
                return Err(Problem::error(message).with_hint(hint));
            }
            warnings.push(Notice::new(Reason::NotListed, message));
        }
        if self.takes_all() {
            warnings.extend(self.without_a_set(&sets, cx));
        }
        sets.sort_by_cached_key(|view| (view.set.namespace.clone(), view.set.to_string()));
        Ok(Listing::Sets { sets, warnings, with_namespaces: self.namespace.is_none() })
    }

    /// One warning for each namespace. An orphan that a set lays claim to is in that set's own warning.
    fn without_a_set(&self, sets: &[SetView], cx: Context) -> Vec<Notice> {
        let claimed: HashSet<_> = sets.iter().flat_map(|set| &set.unowned).map(|member| &member.uid).collect();
        let mut orphans: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for instance in instance_kinds().flat_map(|kind| cx.snapshot.list_all(kind)) {
            if self.covers(instance) && instance.controller().is_none() && !claimed.contains(&instance.reference().uid)
            {
                orphans.entry(instance.namespace()).or_default().push(instance.to_string());
            }
        }
        let warning = |(namespace, orphans)| {
            Notice::new(Reason::UnownedMembers, format!("no set in {namespace} owns {}", name_some(orphans)))
                .with_hint("to bring them under one, use adopt with the type and name of that set")
        };
        orphans.into_iter().map(warning).collect()
    }

    fn covers(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| object.namespace() == namespace)
    }

    fn passes(&self, view: &SetView, cx: Context) -> bool {
        let family = || [&view.set].into_iter().chain(&view.owners);
        let is_of_kind = |kind: &&Kind| family().any(|member| kind.matches(&member.api_version, &member.kind));
        let mut objects = family().filter_map(|member| cx.snapshot.find(member));
        (self.kinds.is_empty() || self.kinds.iter().any(is_of_kind))
            && (self.part.is_none() || self.part == view.role)
            && (self.selector.is_empty() || objects.any(|object| self.selector.matches(&object.meta().labels)))
    }
}

/// Show which fields a controller changes in place, and how
///
/// It prints the table that plans are made from, and reads no cluster: --controller picks the version.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance explain
  kubectl instance explain statefulset
  kubectl instance explain instanceset.workloads.kubeblocks.io --controller kubeblocks@1.0")]
pub struct ExplainArgs {
    /// A kind, plural or short name, with or without .GROUP [default: list the supported kinds]
    #[arg(value_name = "KIND")]
    kind: Option<String>,
    /// How to print the table
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

impl ExplainArgs {
    pub fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let screen = Screen::of_stdout();
        let Some(word) = &self.kind else {
            let kinds: Vec<_> = REGISTRY.layouts().map(|layout| layout.kind).collect();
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
        if controllers.is_empty() {
            anyhow::bail!(Problem::usage(format!("{word} has no pods of its own")).with_hint("plan one with -f"));
        }
        let overrides = global.overrides();
        let explanations: Vec<_> = controllers.iter().map(|each| each.explain(&overrides)).collect::<Result<_>>()?;
        print(|out| render::explanations(out, &explanations, self.output, screen))?;
        Ok(Exit::Done)
    }
}
