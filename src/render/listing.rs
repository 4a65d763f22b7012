//! What `get` shows: a table of sets, or one target's tree.

use std::collections::HashSet;
use std::io::{self, Write};

use serde::Serialize;

use super::grid::{Cell, Column, Grid};
use super::live::Canvas;
use super::page::{self, Block, Remark};
use super::status::{headline, health_tone, health_word, ready_pods, revision, revisions, state_word};
use super::text::{Tone, harmless, split_name};
use super::{Format, Screen, VERSION, json_line, page_or_document, yaml_text};
use crate::model::{Health, InstanceView, Notice, ObjectRef, OperationView, Pod, SetView, Standing, State, Status};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ListFormat {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Name,
}

#[derive(Debug, Clone)]
pub enum Listing {
    Sets {
        sets: Vec<SetView>,
        warnings: Vec<Notice>,
        with_namespaces: bool,
    },
    /// The same document, shown by its operations.
    Operations {
        sets: Vec<SetView>,
        warnings: Vec<Notice>,
        with_namespaces: bool,
    },
    Target(Box<Status>),
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    #[serde(flatten)]
    verdict: Option<Verdict<'a>>,
    sets: &'a [SetView],
    warnings: &'a [Notice],
}

#[derive(Serialize)]
struct Verdict<'a> {
    target: &'a ObjectRef,
    state: State,
    reason: Option<&'a Notice>,
}

impl Listing {
    pub fn write(&self, out: &mut dyn Write, format: ListFormat, screen: Screen) -> io::Result<()> {
        let format = match format {
            ListFormat::Table => Format::Table,
            ListFormat::Wide => Format::Wide,
            ListFormat::Json => Format::Json,
            ListFormat::Yaml => Format::Yaml,
            ListFormat::Name => return self.names().iter().try_for_each(|name| writeln!(out, "{name}")),
        };
        page_or_document(out, format, screen, || self.blocks(format == Format::Wide), self.document())
    }

    #[must_use]
    pub fn into_operations(self) -> Self {
        let Self::Sets { mut sets, warnings, with_namespaces } = self else { return self };
        sets.retain(|set| !set.operations.is_empty());
        Self::Operations { sets, warnings, with_namespaces }
    }

    pub fn is_empty(&self) -> bool {
        self.document().sets.is_empty()
    }

    fn blocks(&self, is_wide: bool) -> Vec<Block> {
        match self {
            Self::Sets { sets, warnings, with_namespaces } => table(sets, warnings, *with_namespaces, is_wide),
            Self::Operations { sets, warnings, with_namespaces } => vec![
                Block::Table(operations(sets, *with_namespaces, |_, _| true)),
                Block::Remarks(warnings.iter().map(Remark::warning).collect()),
            ],
            Self::Target(status) => tree(status, is_wide),
        }
    }

    fn document(&self) -> Document<'_> {
        let (verdict, sets, warnings) = match self {
            Self::Sets { sets, warnings, .. } | Self::Operations { sets, warnings, .. } => (None, sets, warnings),
            Self::Target(status) => {
                let verdict = Verdict { target: &status.target, state: status.state, reason: status.reason.as_ref() };
                (Some(verdict), &status.sets, &status.warnings)
            }
        };
        Document { version: VERSION, verdict, sets, warnings }
    }

    /// With the group, as kubectl prints them, since two systems have a kind of the same name.
    fn names(&self) -> Vec<String> {
        let name = |set: &ObjectRef| format!("{}.{}/{}", set.kind.to_lowercase(), set.group(), set.name);
        let objects: Vec<_> = match self {
            Self::Operations { sets, .. } => each_operation(sets).map(|(_, operation)| &operation.request).collect(),
            _ => self.document().sets.iter().map(|view| &view.set).collect(),
        };
        objects.into_iter().map(|object| harmless(&name(object)).into_owned()).collect()
    }
}

/// Keeps a listing live: in place on a terminal, and elsewhere by writing what is new.
pub struct ListWatcher {
    format: ListFormat,
    screen: Screen,
    canvas: Option<Canvas>,
    /// The entries of the last update, without their spacing, which shifts with the widest cell.
    known: HashSet<String>,
}

impl ListWatcher {
    pub fn new(format: ListFormat, screen: Screen) -> Self {
        Self { format, screen, canvas: None, known: HashSet::new() }
    }

    pub fn update(&mut self, out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
        let blocks = || listing.blocks(self.format == ListFormat::Wide);
        let entries = match self.format {
            ListFormat::Table | ListFormat::Wide if self.screen.is_terminal => {
                let (width, _) = Canvas::size(self.screen);
                let lines = page::lines(blocks(), Format::Table, width);
                self.canvas.get_or_insert_with(Canvas::new).show(lines, self.screen);
                return Ok(());
            }
            ListFormat::Table | ListFormat::Wide => page::lines(blocks(), Format::Table, Screen::UNLIMITED),
            ListFormat::Json => vec![json_line(&listing.document())?],
            ListFormat::Yaml => vec![format!("---\n{}", yaml_text(&listing.document())?.trim_end())],
            ListFormat::Name => listing.names(),
        };
        let key = |entry: &String| entry.replace([' ', '│', '├', '└', '─'], "");
        for entry in entries.iter().filter(|entry| !self.known.contains(&key(entry))) {
            writeln!(out, "{entry}")?;
        }
        self.known = entries.iter().map(key).collect();
        out.flush()
    }

    /// Replaces the live display with a listing that stays.
    pub fn finish(mut self, out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
        if self.canvas.take().is_none() {
            return Ok(());
        }
        listing.write(out, self.format, self.screen)
    }
}

fn table(sets: &[SetView], warnings: &[Notice], with_namespaces: bool, is_wide: bool) -> Vec<Block> {
    let columns = [
        Column::new("NAMESPACE"),
        Column::new("NAME"),
        Column::new("READY"),
        Column::new("UPDATED").spare(),
        Column::new("STATE").wrapping(),
        Column::new("OWNER").optional(),
        Column::new("ROLE").spare(),
        Column::new("REVISION").spare(),
        Column::new("CONTROLLER"),
        Column::new("PODS").numeric(),
    ];
    let row = |set: &SetView| {
        let mut row = vec![
            if with_namespaces { (&set.set.namespace).into() } else { Cell::default() },
            set.set.to_string().into(),
            format!("{}/{}", set.ready(), set.desired).into(),
            format!("{}/{}", set.updated().min(set.desired), set.desired).into(),
            set_state(set),
            set.owners.last().map_or("-".to_owned(), ToString::to_string).into(),
            set.role.as_deref().unwrap_or("-").into(),
            set.instances
                .iter()
                .find(|instance| instance.updated)
                .map_or("-", |it| it.version.as_ref().unwrap_or(&it.revision))
                .into(),
        ];
        if is_wide {
            let pods: usize = set.instances.iter().map(|instance| instance.pods.len()).sum();
            row.extend([(&set.controller).into(), pods.to_string().into()]);
        }
        row
    };
    vec![
        Block::Table(Grid::new(columns, sets.iter().map(row))),
        Block::Remarks(warnings.iter().map(Remark::warning).collect()),
    ]
}

/// Once each, with the first set that it concerns.
fn each_operation(sets: &[SetView]) -> impl Iterator<Item = (&SetView, &OperationView)> {
    let mut seen = HashSet::new();
    let all = sets.iter().flat_map(|set| set.operations.iter().map(move |operation| (set, operation)));
    all.filter(move |(_, operation)| seen.insert(&operation.request.uid))
}

fn operations(sets: &[SetView], with_namespaces: bool, is_shown: impl Fn(&SetView, &OperationView) -> bool) -> Grid {
    let row = |(set, operation): (&SetView, &OperationView)| {
        let tone = match operation.standing {
            Standing::Succeeded => Tone::Plain,
            Standing::Failed | Standing::FailedEarlier => Tone::Bad,
            _ => Tone::Busy,
        };
        vec![
            if with_namespaces { (&set.set.namespace).into() } else { Cell::default() },
            operation.request.to_string().into(),
            (&operation.r#type).into(),
            set.owners.last().map_or("-".to_owned(), ToString::to_string).into(),
            Cell::new(if operation.phase.is_empty() { "-" } else { &operation.phase }, tone),
            (&operation.progress).into(),
        ]
    };
    let columns = ["NAMESPACE", "OPERATION", "TYPE", "OWNER", "PHASE", "PROGRESS"].map(Column::new);
    Grid::new(columns, each_operation(sets).filter(|(set, operation)| is_shown(set, operation)).map(row))
}

/// The most urgent thing that is true of the set.
fn set_state(set: &SetView) -> Cell {
    let mut pods = set.instances.iter().flat_map(|instance| &instance.pods);
    if let Some(failure) = pods.find_map(|pod| pod.failure.as_ref()) {
        return Cell::new(&failure.reason, Tone::Bad);
    }
    let worst = set.instances.iter().map(|instance| instance.health).max().unwrap_or(Health::Ready);
    let (word, tone) = match worst {
        _ if !set.unowned.is_empty() => ("unowned members", Tone::Bad),
        _ if set.paused => ("paused", Tone::Caution),
        _ if set.lag.is_some() => ("not synced", Tone::Busy),
        _ if set.instances.len() != set.desired => ("scaling", Tone::Busy),
        _ if set.instances.iter().any(|instance| instance.pending.is_some()) => ("updating", Tone::Busy),
        Health::Ready if set.updated() < set.desired => ("outdated", Tone::Caution),
        Health::Ready if set.is_stopped => ("stopped", Tone::Faint),
        Health::Ready if set.operations.iter().any(|it| it.standing == Standing::Failed) => {
            ("operation failed", Tone::Bad)
        }
        Health::Ready if set.awaits.is_some() || set.operations.iter().any(is_under_way) => ("operating", Tone::Busy),
        Health::Ready if set.desired == 0 => ("empty", Tone::Faint),
        health => (health_word(health), health_tone(health)),
    };
    Cell::new(word, tone)
}

fn is_under_way(operation: &OperationView) -> bool {
    matches!(operation.standing, Standing::Due | Standing::Running | Standing::Slow)
}

#[derive(Default)]
struct Node {
    name: String,
    role: Cell,
    revision: Cell,
    ready: Cell,
    state: Cell,
    pending: Cell,
    host: Cell,
    /// Only `-o wide` shows these.
    restarts: Cell,
    images: Cell,
    children: Vec<Node>,
}

fn tree(status: &Status, is_wide: bool) -> Vec<Block> {
    let mut roots = Vec::new();
    for set in &status.sets {
        set.owners.iter().rev().fold(&mut roots, children_of).push(Node::set(set));
    }
    let mut rows = Vec::new();
    roots.into_iter().for_each(|root| root.flatten("", "", &mut rows));
    // A set's role is mostly the end of its name.
    let has_database_roles = status.sets.iter().flat_map(|set| &set.instances).any(|instance| instance.role.is_some());
    let mut columns = vec![
        Column::new("NAME"),
        if has_database_roles { Column::new("ROLE").optional() } else { Column::new("ROLE").spare() },
        Column::new("REVISION").optional(),
        Column::new("READY").optional(),
        Column::new("STATE"),
        Column::new("PENDING"),
        Column::new("NODE").optional(),
    ];
    if is_wide {
        columns.extend([Column::new("RESTARTS").numeric(), Column::new("IMAGES")]);
    }
    let is_recent = |set: &SetView, operation: &OperationView| {
        let has_ended = matches!(operation.standing, Standing::Succeeded | Standing::FailedEarlier);
        is_wide || !has_ended || set.operations.last().is_some_and(|last| last.request == operation.request)
    };
    vec![
        Block::Title(headline(status)),
        Block::Table(Grid::new(columns, rows)),
        Block::Table(operations(&status.sets, false, is_recent)),
        Block::Remarks(remarks(status)),
    ]
}

fn remarks(status: &Status) -> Vec<Remark> {
    let (word, tone) = state_word(status.state);
    let warnings = status.warnings.iter().filter(|warning| Some(*warning) != status.reason.as_ref());
    warnings.map(Remark::warning).chain(status.reason.iter().map(|reason| Remark::of(word, tone, reason))).collect()
}

/// Adds the owner to `level` unless it is there.
fn children_of<'a>(level: &'a mut Vec<Node>, owner: &ObjectRef) -> &'a mut Vec<Node> {
    let name = owner.to_string();
    let position = level.iter().position(|node| node.name == name).unwrap_or_else(|| {
        level.push(Node { name, ..Node::default() });
        level.len() - 1
    });
    &mut level[position].children
}

impl Node {
    fn set(set: &SetView) -> Self {
        let mut instances: Vec<_> = set.instances.iter().collect();
        instances.sort_by_key(|instance| split_name(&instance.name));
        let revision = revisions(set);
        let unowned = |member: &ObjectRef| Self {
            name: member.to_string(),
            state: Cell::new("unowned", Tone::Bad),
            ..Self::default()
        };
        Self {
            name: set.set.to_string(),
            role: set.role.as_deref().unwrap_or_default().into(),
            ready: format!("{}/{}", set.ready(), set.desired).into(),
            state: set_state(set),
            children: instances
                .into_iter()
                .map(|it| Self::instance(it, revision(it)))
                .chain(set.unowned.iter().map(unowned))
                .collect(),
            ..Self::default()
        }
    }

    /// An instance with one pod of the same name shares its row.
    fn instance(instance: &InstanceView, version: &str) -> Self {
        let below = match instance.pods.as_slice() {
            [only] if only.name == instance.name => Self::pod(only),
            pods => Self { children: pods.iter().map(|pod| Self::pod(pod)).collect(), ..Self::default() },
        };
        let failure = instance.pods.iter().find_map(|pod| pod.failure.as_ref());
        let state = failure.map_or(health_word(instance.health), |failure| &failure.reason);
        Self {
            name: instance.name.clone(),
            role: instance.role.as_deref().unwrap_or_default().into(),
            revision: revision(instance.updated, version),
            ready: format!("{}/{}", ready_pods(instance), instance.expected_pods).into(),
            state: Cell::new(state, health_tone(instance.health)),
            pending: instance.pending.map(|action| Cell::new(action.name(), Tone::of(action))).unwrap_or_default(),
            ..below
        }
    }

    fn pod(pod: &Pod) -> Self {
        let state = pod.failure.as_ref().map_or(health_word(pod.health), |failure| &failure.reason);
        Self {
            name: format!("pod/{}", pod.name),
            state: Cell::new(state, health_tone(pod.health)),
            host: pod.node.as_deref().unwrap_or("-").into(),
            restarts: pod.restarts.to_string().into(),
            images: pod.images.join(",").into(),
            ..Self::default()
        }
    }

    /// `branch` goes before this node's name, and `trunk` before the branches of its children.
    fn flatten(self, branch: &str, trunk: &str, rows: &mut Vec<Vec<Cell>>) {
        let Self { name, role, revision, ready, state, pending, host, restarts, images, children } = self;
        let name = format!("{branch}{name}").into();
        rows.push(vec![name, role, revision, ready, state, pending, host, restarts, images]);
        let count = children.len();
        for (index, child) in children.into_iter().enumerate() {
            let (twig, stem) = if index + 1 == count { ("└─", "  ") } else { ("├─", "│ ") };
            child.flatten(&format!("{trunk}{twig}"), &format!("{trunk}{stem}"), rows);
        }
    }
}
