//! The flags that several commands share, and the way from them to a session, a write and an exit code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;

use super::terminal::{Exit, Terminal};
use crate::cluster::{Cluster, ConnectionFlags, parse_duration};
use crate::manifest;
use crate::model::{
    Edit, Intent, MAX_REPLICAS, Object, Overrides, POD, Problem, Query, Request, Result, Snapshot, Status, hint, redact,
};
use crate::plan::gates::{FailOn, Risk};
use crate::plan::min_ready::MinReady;
use crate::plan::{Approved, other_writers};
use crate::procedures::Procedure;
use crate::render::{Format, Stage};
use crate::run::target::Target;
use crate::run::{self, DryRun, Session, WriteOptions};
use crate::systems::REGISTRY;

#[derive(clap::Args)]
pub struct GlobalFlags {
    /// Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)
    #[arg(long, global = true, value_name = "FILE", help_heading = "Source")]
    snapshot: Vec<PathBuf>,
    /// Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)
    #[arg(long, global = true, value_name = "NAME[@VERSION]", value_parser = parse_controller, help_heading = "Source")]
    controller: Vec<(String, Option<String>)>,
    /// Take a feature gate to be on or off (repeatable)
    #[arg(long, global = true, value_name = "GATE=true|false", value_parser = parse_gate, help_heading = "Source")]
    assume: Vec<(String, bool)>,
    /// Print the credentials in templates, logs and errors, which are otherwise hidden
    #[arg(long, global = true, help_heading = "Output")]
    show_secrets: bool,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

impl GlobalFlags {
    /// Settles how all text of this process is written.
    pub fn shape_output(&self) {
        hint::carry(self.connection.for_hints());
        if self.show_secrets {
            redact::show_secrets();
        }
    }

    pub fn is_offline(&self) -> bool {
        !self.snapshot.is_empty()
    }

    /// The namespace of a snapshot's manifests that name none.
    pub fn snapshot_namespace(&self) -> &str {
        self.connection.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or("default")
    }

    pub fn names_controller(&self, system: &str) -> bool {
        self.controller.iter().any(|(name, _)| name == system)
    }

    pub fn overrides(&self) -> Overrides {
        let versions = self.controller.iter().filter_map(|(name, version)| Some((name.clone(), version.clone()?)));
        Overrides { versions: versions.collect(), gates: self.assume.iter().cloned().collect() }
    }

    /// `files` are the command's own inputs, of which one may be standard input.
    pub async fn open(&self, files: &[PathBuf]) -> Result<Session> {
        let from_stdin = self.snapshot.iter().chain(files).filter(|path| *path == Path::new("-")).count();
        if from_stdin > 1 {
            let hint = "give - to just one -f or --snapshot";
            return Err(Problem::usage("standard input can be read only once").with_hint(hint));
        }
        let namespace = self.connection.namespace.clone().filter(|namespace| !namespace.is_empty());
        if let Some(namespace) = namespace.as_ref().filter(|namespace| !run::target::is_valid_name(namespace)) {
            return Err(Problem::usage(format!("{namespace:?} is not a valid namespace")).with_hint("correct -n"));
        }
        if !self.is_offline() {
            return Ok(Session::live(Cluster::connect(&self.connection, from_stdin > 0).await?, self.overrides()));
        }
        let snapshot = self.read_snapshot(self.snapshot_namespace())?;
        let namespace = namespace.or_else(|| only_namespace(&snapshot));
        Ok(Session::offline(snapshot, namespace, self.overrides()))
    }

    fn read_snapshot(&self, namespace: &str) -> Result<Snapshot> {
        let cluster_scoped =
            |object: &Object| REGISTRY.kind(object.api_version(), object.kind()).is_some_and(|kind| !kind.namespaced);
        let mut snapshot = manifest::read_snapshot(&self.snapshot, namespace, &cluster_scoped)?;
        let manifests: Vec<_> = workloads(&snapshot).filter(|object| object.is_manifest()).cloned().collect();
        for manifest in manifests {
            snapshot.insert(REGISTRY.with_defaults(&manifest)?);
        }
        Ok(snapshot)
    }
}

/// Every object of a supported kind.
pub fn workloads(snapshot: &Snapshot) -> impl Iterator<Item = &Object> {
    REGISTRY.layouts().flat_map(|layout| snapshot.list_all(layout.kind))
}

/// The workloads that tell what a snapshot is about. Commonplace ones count only where there is no other.
pub fn main_workloads(snapshot: &Snapshot) -> impl Iterator<Item = &Object> {
    let of_kinds = |is_commonplace: bool| {
        REGISTRY
            .layouts()
            .filter(move |layout| layout.is_commonplace == is_commonplace)
            .flat_map(|layout| snapshot.list_all(layout.kind))
    };
    of_kinds(of_kinds(false).next().is_none())
}

fn only_namespace(snapshot: &Snapshot) -> Option<String> {
    let mut namespaces: BTreeSet<_> = main_workloads(snapshot).map(Object::namespace).collect();
    if namespaces.is_empty() {
        namespaces.extend(snapshot.list_all(&POD).map(Object::namespace));
    }
    namespaces.first().filter(|_| namespaces.len() == 1).map(|only| (*only).to_owned())
}

fn parse_controller(text: &str) -> Result<(String, Option<String>), String> {
    let (name, version) = text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
    let systems = REGISTRY.0;
    let known = || systems.iter().map(|system| system.name).collect::<Vec<_>>().join(", ");
    let system = systems.iter().find(|system| system.name.eq_ignore_ascii_case(name));
    let system = system.ok_or_else(|| format!("the controllers are {}", known()))?;
    if let Some(version) = version {
        let line = Overrides::parse_version(version).map(|(major, minor, _)| format!("{major}.{minor}"));
        let line = line.ok_or_else(|| format!("{version:?} is not a version such as 1.0 or v0.8.0"))?;
        if !system.versions.is_empty() && !system.versions.contains(&line.as_str()) {
            let supported = system.versions.join(", ");
            return Err(format!("{} {line} is not supported; the supported versions are {supported}", system.name));
        }
    }
    Ok((system.name.to_owned(), version.map(|version| version.trim_start_matches('v').to_owned())))
}

fn parse_gate(text: &str) -> Result<(String, bool), String> {
    let (gate, value) = text
        .split_once('=')
        .and_then(|(gate, value)| Some((gate, value.parse().ok()?)))
        .ok_or("write GATE=true or GATE=false")?;
    let gates: Vec<_> = REGISTRY.0.iter().flat_map(|system| system.gates).copied().collect();
    if gates.contains(&gate) {
        Ok((gate.to_owned(), value))
    } else {
        Err(format!("the gates that matter to a plan are {}", gates.join(", ")))
    }
}

#[derive(Debug, clap::Args)]
pub struct TargetArgs {
    /// TYPE/NAME, TYPE NAME or NAME
    #[arg(value_name = "TARGET", required = true)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub part: PartFlags,
}

#[derive(Debug, clap::Args)]
pub struct PartFlags {
    /// Only this role of an RBG group
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Only this component of a Cluster or CacheRuntime
    #[arg(long, value_name = "NAME", conflicts_with = "role")]
    component: Option<String>,
}

impl PartFlags {
    pub fn name(&self) -> Option<String> {
        self.role.clone().or_else(|| self.component.clone())
    }
}

impl TargetArgs {
    pub fn all(&self) -> Result<Vec<Target>> {
        Target::parse_all(&self.words)
    }

    pub fn one(&self) -> Result<Target> {
        Target::parse_one(&self.words)?.ok_or_else(|| Problem::usage("no target is named"))
    }

    /// An intent without requests for each target, with everything read that it and `also` need.
    pub async fn intents(&self, session: &mut Session, also: &[Query]) -> Result<Vec<Intent>> {
        let intent = |found: &Object| Intent { target: found.reference(), part: self.part.name(), ..Intent::default() };
        Ok(session.find(&self.all()?, also).await?.iter().map(intent).collect())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Until {
    /// Every instance is updated and ready
    Done,
    /// That, or the rollout rests at a pause, partition or window
    Held,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Waiting")]
pub struct WaitFlags {
    /// Give up after this long, such as 90s or 10m [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "2m")]
    pub progress_deadline: Duration,
    /// Succeed only once the end has lasted this long with no restart or lost readiness
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub stable_for: Option<Duration>,
    /// What counts as success
    #[arg(long, value_enum, value_name = "STATE", default_value = "done")]
    pub until: Until,
}

/// A count of instances. Negative ones get here too, so that the message can be about the count.
pub fn parse_count(text: &str) -> Result<usize, String> {
    if text.starts_with('+') {
        return Err("give the whole count; it cannot be relative".to_owned());
    }
    text.parse()
        .ok()
        .filter(|count| *count <= MAX_REPLICAS)
        .ok_or_else(|| format!("give a whole number from 0 to {MAX_REPLICAS}"))
}

#[derive(Debug, clap::Args)]
pub struct GateFlags {
    /// Stop with exit code 3 if the plan has any of these (comma-separated)
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    pub fail_on: Vec<FailOn>,
    /// Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)
    #[arg(long, value_name = "[ROLE=]N[%]", value_delimiter = ',')]
    pub min_ready: Vec<MinReady>,
    /// Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
}

impl GateFlags {
    pub fn approved(&self) -> Result<Option<Approved>> {
        self.expect.as_deref().map(read_approved).transpose()
    }
}

pub fn read_approved(file: &Path) -> Result<Approved> {
    Approved::new(manifest::read_json(file)?, &file.display().to_string())
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Writing")]
pub struct WriteFlags {
    /// Show the plan and pass the gates, but store nothing
    #[arg(long, value_enum, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client", hide_default_value = true)]
    dry_run: DryRun,
    #[command(flatten)]
    gates: GateFlags,
    /// Write although the plan has these (comma-separated)
    #[arg(long, value_enum, value_name = "RISK", value_delimiter = ',')]
    pub allow: Vec<Risk>,
    /// Do not ask before disrupting instances; this allows nothing else
    #[arg(short, long)]
    yes: bool,
    /// How to print the plan
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
    /// Follow the rollout to its end
    #[arg(long, help_heading = "Waiting", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "false",
        default_missing_value = "true",
        hide_default_value = true,
        hide_possible_values = true,
        value_name = "BOOL"
    )]
    pub wait: bool,
    /// With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4
    #[arg(long, help_heading = "Waiting")]
    pub undo_on_failure: bool,
    #[command(flatten)]
    pub waiting: WaitFlags,
}

impl WriteFlags {
    fn options(&self) -> Result<WriteOptions> {
        let needs_wait =
            [(self.undo_on_failure, "--undo-on-failure"), (self.waiting.stable_for.is_some(), "--stable-for")];
        if let Some((_, flag)) = needs_wait.iter().find(|(is_given, _)| *is_given && !self.wait) {
            return Err(Problem::usage(format!("{flag} needs the rollout to be followed")).with_hint("add --wait"));
        }
        Ok(WriteOptions {
            min_ready: self.gates.min_ready.clone(),
            stable_for: self.waiting.stable_for,
            undo_on_failure: self.undo_on_failure,
            dry_run: self.dry_run,
            fail_on: self.gates.fail_on.clone(),
            expect: self.gates.approved()?,
            allow: self.allow.clone(),
            yes: self.yes,
            wait: self.wait,
            progress_deadline: self.waiting.progress_deadline,
        })
    }

    pub fn terminal(&self) -> Terminal {
        let stage = if self.dry_run == DryRun::None { Stage::BeforeWrite } else { Stage::DryRun };
        let mut terminal = Terminal::for_plans(self.output, stage);
        terminal.awaits_results = self.wait && matches!(self.output, Format::Json | Format::Yaml);
        terminal
    }

    /// For a command whose aim is a hold, so that reaching it is success.
    pub fn aim_at_hold(&mut self) {
        self.waiting.until = Until::Held;
    }

    /// Makes this a dry run that no risk stops.
    pub fn only_report(&mut self) {
        self.dry_run = DryRun::Client;
        self.allow.extend(<Risk as clap::ValueEnum>::value_variants());
    }

    pub async fn open(&self, global: &GlobalFlags, files: &[PathBuf]) -> Result<Session> {
        if global.is_offline() && self.dry_run != DryRun::Client {
            return Err(run::not_writable());
        }
        global.open(files).await
    }

    /// Makes the change that `propose` finds, and follows it if asked to.
    pub async fn run<P: Procedure>(
        &self,
        global: &GlobalFlags,
        propose: impl AsyncFnOnce(&mut Session) -> Result<P>,
    ) -> anyhow::Result<Exit> {
        self.run_in(global, self.open(global, &[]).await?, self.terminal(), propose).await
    }

    /// The same, for a command that has read files.
    pub async fn run_in<P: Procedure>(
        &self,
        global: &GlobalFlags,
        mut session: Session,
        mut terminal: Terminal,
        propose: impl AsyncFnOnce(&mut Session) -> Result<P>,
    ) -> anyhow::Result<Exit> {
        let options = self.options()?;
        let work = async |session: &mut Session| {
            let procedure = propose(session).await?;
            run::change(session, &procedure, &options, &mut terminal).await
        };
        let ended = run::within_limits(&mut session, self.waiting.timeout, work).await;
        let exit = if self.undo_on_failure {
            // An undo has a --timeout of its own, so that a late failure does not cut it short.
            let undo = async |failed: &Status, terminal: &mut Terminal| {
                let work = async |session: &mut Session| run::undo_failed(session, failed, &options, terminal).await;
                run::within_limits(&mut session, self.waiting.timeout, work).await
            };
            terminal.conclude_with_undo(ended, self.waiting.until, undo).await?
        } else {
            terminal.conclude(ended, self.waiting.until)?
        };
        if session.server_warned() && global.connection.warnings_as_errors == Some(true) {
            bail!("the server sent a warning, and --warnings-as-errors is set");
        }
        Ok(exit)
    }

    /// Makes one edit on each target. `base` holds the settings that all their intents share.
    pub async fn edit(
        &self,
        global: &GlobalFlags,
        targets: &TargetArgs,
        edit: Edit,
        base: Intent,
    ) -> anyhow::Result<Exit> {
        targets.all()?;
        let propose = async |session: &mut Session| {
            let found = targets.intents(session, &other_writers::autoscaler_reads(session.namespace())).await?;
            let requests = vec![Request::Edit(edit)];
            let complete =
                |Intent { target, part, .. }| Intent { target, part, requests: requests.clone(), ..base.clone() };
            Ok(found.into_iter().map(complete).collect::<Vec<_>>())
        };
        self.run(global, propose).await
    }
}
