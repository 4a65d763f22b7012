//! `plan`, `apply` and `scale`, and the flags with which they describe a change.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use serde_json::json;

use super::edits::{EditFlags, Replicas, counts, parse_replicas};
use super::flags::{GateFlags, GlobalFlags, PartFlags, TargetArgs, WriteFlags, main_workloads, parse_count};
use super::terminal::{Exit, print};
use crate::cluster::parse_duration;
use crate::manifest::{self, Document};
use crate::model::{
    Edit, Intent, Notice, Object, ObjectRef, Problem, Query, Reason, Request, Result, Tool, name_some, value,
};
use crate::plan::{Release, gates, min_ready, other_writers};
use crate::procedures::Scale;
use crate::render::{self, Format, Screen, Stage};
use crate::run::target::{Target, is_valid_name};
use crate::run::{self, Console, Session};
use crate::systems::REGISTRY;

/// Show what a change would do to instances, without writing anything
///
/// With no change, it shows what the controller still has to do. It needs read verbs only.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance plan -f pd.yaml
  kubectl instance plan pd --role decode --image sglang=sglang:v2
  kubectl instance plan its/db --replicas 1 --fail-on volume-deletion
  kubectl instance plan --snapshot old.yaml -f new.yaml -o markdown")]
pub struct PlanArgs {
    #[command(flatten)]
    request: RequestFlags,
    /// The tool that will apply the manifests [default: the one that each object shows]
    #[arg(long, value_enum, value_name = "TOOL")]
    applied_by: Option<Tool>,
    #[command(flatten)]
    gates: GateFlags,
    /// How to print the plan
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Give up after this long, such as 30s [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl PlanArgs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let (requested, approved) = (self.request.read(global)?, self.gates.approved()?);
        let mut session = global.open(&self.request.inputs()).await?.for_preview();
        let work = async |session: &mut Session| {
            let release = Release { is_preview: true, tool: self.applied_by, ..Release::default() };
            let release = requested.release(release, session).await?;
            let planned = run::plan_and_check(session, &release, &[], false).await?;
            let mut report = run::judge(session, &release, &planned, &self.gates.fail_on, approved.as_ref())?;
            report.gates.extend(min_ready::gates(&report.plans, &self.gates.min_ready)?);
            Ok(report)
        };
        let report = run::within_limits(&mut session, self.timeout, work).await?;
        print(|out| render::report(out, &report, self.output, Stage::Preview, Screen::of_stdout()))?;
        let verdict = gates::pass(&report.gates);
        // The process ends here, which frees the objects at once.
        std::mem::forget((session, report));
        verdict?;
        Ok(Exit::Done)
    }
}

/// Show what a change does, and write it where it lasts
///
/// It takes what plan takes. With -f it keeps the last-applied annotation, so it mixes with kubectl apply.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl instance apply -f pd.yaml --wait
  kubectl instance apply pd --role decode --image sglang=sglang:v2 --canary 1
  kubectl instance apply -f db.yaml --fail-on recreate,outage --dry-run=server")]
pub struct ApplyArgs {
    #[command(flatten)]
    request: RequestFlags,
    /// Merge the manifests as a server-side apply does, in the name of the object's own applier or else of kubectl
    #[arg(long)]
    server_side: bool,
    /// With --server-side, take fields from other managers; the same as --allow field-conflict
    #[arg(long, requires = "server_side")]
    force_conflicts: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl ApplyArgs {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        if !self.request.asks_for_change()? {
            bail!(
                Problem::usage("there is nothing to apply").with_hint("give -f, --patch, or an edit such as --image")
            );
        }
        if self.server_side && !self.request.has_manifests() {
            bail!(Problem::usage("--server-side is about manifests").with_hint("give -f or -k, or leave it out"));
        }
        self.write.allow.extend(self.force_conflicts.then_some(gates::Risk::FieldConflict));
        if self.request.canary.is_some() {
            self.write.aim_at_hold();
        }
        let mut terminal = self.write.terminal();
        terminal.has_read_stdin = self.request.inputs().iter().any(|file| file.as_os_str() == "-");
        let requested = self.request.read(global)?;
        let session = self.write.open(global, &self.request.inputs()).await?;
        let release = Release { tool: self.server_side.then_some(Tool::ServerSide), ..Release::default() };
        let propose = async |session: &mut Session| requested.release(release, session).await;
        self.write.run_in(global, session, terminal, propose).await
    }
}

/// Change the number of instances, or remove named ones
///
/// For an owned set the write goes to the scaling adapter or owner that would otherwise revert it.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("how").required(true).multiple(true))]
#[command(after_help = "\
Examples:
  kubectl instance scale pd --role decode --replicas 6 --wait --timeout 10m
  kubectl instance scale pd --replicas prefill=4 --replicas decode=8
  kubectl instance scale its/db --remove db-1 --keep-volumes
  kubectl instance scale sts/web --current-replicas 3 --replicas 2 --dry-run")]
pub struct ScaleArgs {
    #[command(flatten)]
    targets: TargetArgs,
    /// The new number of instances, or that of one role or component (repeatable)
    #[arg(long, group = "how", value_name = "[ROLE=]N", value_parser = parse_replicas, value_delimiter = ',')]
    #[arg(allow_negative_numbers = true)]
    replicas: Vec<Replicas>,
    /// Remove this instance, and lower the count by one unless --replicas is given (repeatable)
    #[arg(long, group = "how", value_name = "INSTANCE", value_delimiter = ',')]
    remove: Vec<String>,
    /// Let the volumes of the removed instances stay
    #[arg(long)]
    keep_volumes: bool,
    /// Stop with exit code 3 unless this is the number now
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    current_replicas: Option<usize>,
    /// Write to the named object even if its owner would undo that
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl ScaleArgs {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.remove.sort();
        self.remove.dedup();
        let (mut part, mut requests) = (self.targets.part.name(), counts(&self.replicas)?);
        match &self.replicas[..] {
            [Replicas { part: Some(_), .. }, ..] if part.is_some() => {
                bail!(Problem::usage("ROLE=N names its role already").with_hint("leave out --role and --component"));
            }
            [_, _, ..] if self.current_replicas.is_some() || !self.remove.is_empty() => {
                bail!(Problem::usage("--current-replicas and --remove are about one role").with_hint("give one count"));
            }
            [only] => {
                (part, requests) = (only.part.clone().or(part), vec![Request::Edit(Edit::Replicas(only.count))]);
            }
            _ => {}
        }
        if !self.remove.is_empty() {
            let replicas = self.replicas.first().map(|only| only.count);
            requests = vec![Request::Edit(Edit::Remove { instances: self.remove, replicas })];
        }
        self.targets.all()?;
        let base = Intent {
            part,
            requests,
            direct: self.direct,
            current_replicas: self.current_replicas,
            ..Intent::default()
        };
        let propose = async |session: &mut Session| {
            let found = self.targets.intents(session, &other_writers::autoscaler_reads(session.namespace())).await?;
            let intents = found.into_iter().map(|Intent { target, .. }| Intent { target, ..base.clone() });
            Ok(Scale { intents: intents.collect(), keeps_volumes: self.keep_volumes })
        };
        self.write.run(global, propose).await
    }
}

#[derive(Debug, clap::Args)]
struct RequestFlags {
    /// TYPE/NAME, TYPE NAME or NAME; with -f, it picks among the file's documents
    #[arg(value_name = "TARGET")]
    words: Vec<String>,
    /// Manifests, as kubectl apply takes them: a file, a folder or - (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Read the folders of -f recursively
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The manifests that kubectl kustomize renders from this folder
    #[arg(short, long, value_name = "DIR", conflicts_with = "files")]
    kustomize: Option<PathBuf>,
    /// The manifests of the earlier release: a file, a folder or - (repeatable)
    #[arg(long, value_name = "FILE")]
    base: Vec<PathBuf>,
    /// Delete the workloads that the earlier release has and this one lacks [default: true for plan]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    prune: Option<bool>,
    /// A JSON merge patch on the target, in JSON or YAML
    #[arg(short, long, value_name = "MERGE_PATCH")]
    patch: Option<String>,
    /// Let only N instances update, until rollout promote
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    pub canary: Option<usize>,
    #[command(flatten)]
    part: PartFlags,
    /// Write to the named object even if its owner would undo that
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    edits: EditFlags,
}

/// The flags, checked, with their files read.
pub struct Requested<'a> {
    flags: &'a RequestFlags,
    global: &'a GlobalFlags,
    targets: Vec<Target>,
    documents: Vec<Document>,
    others: Vec<Document>,
    base: Vec<Document>,
    requests: Vec<Request>,
}

impl RequestFlags {
    fn asks_for_change(&self) -> Result<bool> {
        Ok(self.has_manifests() || self.patch.is_some() || !self.edits.requests()?.is_empty())
    }

    fn has_manifests(&self) -> bool {
        !self.files.is_empty() || self.kustomize.is_some()
    }

    fn inputs(&self) -> Vec<PathBuf> {
        [&self.files[..], &self.base].concat()
    }

    pub fn read<'a>(&'a self, global: &'a GlobalFlags) -> Result<Requested<'a>> {
        let targets = Target::parse_all(&self.words)?;
        if targets.is_empty() && !self.has_manifests() && !global.is_offline() {
            return Err(no_target());
        }
        if !self.has_manifests() && (!self.base.is_empty() || self.prune == Some(true)) {
            return Err(Problem::usage("--base and --prune compare two releases").with_hint("give the new one with -f"));
        }
        let patch = self.patch.as_deref().map(|text| manifest::parse_value(text, "--patch")).transpose()?;
        if patch.as_ref().is_some_and(|patch| !patch.is_object()) {
            return Err(Problem::error("--patch is not a map")
                .with_hint(r#"give a merge patch, such as '{"spec":{"replicas":3}}'"#));
        }
        let remembered =
            (self.has_manifests() || self.edits.changes_template() || patch.is_some()).then_some(Edit::KeepForUndo);
        let last = self.canary.map(Edit::Canary).into_iter().chain(remembered).map(Request::Edit);
        let requests = patch.map(Request::Patch).into_iter().chain(self.edits.requests()?).chain(last).collect();
        let read = |files: &[PathBuf], recursive| match files {
            [] => Ok(Vec::new()),
            files => manifest::read(files, recursive),
        };
        let all = self.kustomize.as_deref().map_or_else(|| read(&self.files, self.recursive), manifest::kustomize)?;
        let (mut documents, others): (Vec<_>, _) = all.into_iter().partition(|it| REGISTRY.of(&it.object).is_some());
        if self.has_manifests() {
            documents = pick(documents, &targets, &self.source())?;
        }
        Ok(Requested { flags: self, global, targets, documents, others, base: read(&self.base, true)?, requests })
    }

    fn source(&self) -> String {
        name_some(self.files.iter().chain(&self.kustomize).map(|file| file.display()))
    }
}

/// The documents of supported kinds; with targets, only theirs.
pub fn documents(files: &[PathBuf], targets: &[Target], console: &mut dyn Console) -> Result<Vec<Document>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let (documents, others): (Vec<_>, Vec<_>) =
        manifest::read(files, false)?.into_iter().partition(|document| REGISTRY.of(&document.object).is_some());
    let files = name_some(files.iter().map(|file| file.display()));
    if documents.is_empty() {
        return Err(no_workload(&files, &others));
    }
    if !others.is_empty() {
        let message = format!("skipped, as not of a supported kind: {}", name_some(others.iter().map(|it| &it.object)));
        console.warn(&Notice::new(Reason::Skipped, message).with_hint("use kubectl apply for those"));
    }
    pick(documents, targets, &files)
}

fn no_workload(files: &str, others: &[Document]) -> Problem {
    let found = name_some(others.iter().map(|document| &document.object));
    Problem::error(format!("{files} holds no object of a supported kind, only {found}"))
        .with_hint("check its apiVersion and kind; kubectl instance explain lists the supported kinds")
}

fn pick(mut documents: Vec<Document>, targets: &[Target], files: &str) -> Result<Vec<Document>> {
    let is_there = |target: &Target| documents.iter().any(|document| target.matches(&document.object));
    let meant = |target: &Target| target.fallback().filter(|_| !is_there(target)).unwrap_or_else(|| target.clone());
    let targets: Vec<_> = targets.iter().map(meant).collect();
    if let Some(absent) = targets.iter().find(|target| !is_there(target)) {
        return Err(Problem::error(format!("{absent} is not in {files}"))
            .with_hint("leave out the target to take every document"));
    }
    documents.retain(|document| targets.is_empty() || targets.iter().any(|target| target.matches(&document.object)));
    Ok(documents)
}

impl Requested<'_> {
    /// Fills `release` with the targets, the other objects and the earlier release.
    async fn release(&self, mut release: Release, session: &mut Session) -> Result<Release> {
        release.intents = self.intents(session).await?;
        if !self.flags.has_manifests() {
            return Ok(release);
        }
        let mut skipped = Vec::new();
        if self.targets.is_empty() {
            skipped = skip_unreadable(&mut release.intents, session).await?;
        }
        let default = if session.is_live() { session.namespace() } else { self.global.snapshot_namespace() };
        let (others, hooks) = in_release(&self.others, default)?;
        let base = in_release(&self.base, default)?.0;
        for (why, names, hint) in [
            ("this user may not read them", name_some(&skipped), "ask for that right"),
            ("Helm runs them as hooks", name_some(hooks), "render with --no-hooks to leave them out"),
        ] {
            let warning = Notice::new(Reason::Skipped, format!("skipped, as {why}: {names}")).with_hint(hint);
            release.warnings.extend((!names.is_empty()).then_some(warning));
        }
        let is_only_steering = self.documents.is_empty() && others.iter().all(|it| REGISTRY.steers(it));
        release.is_partial = !self.targets.is_empty();
        release.prunes = self.flags.prune.unwrap_or(release.is_preview) && !release.is_partial && !is_only_steering;
        release.others = others;
        run::complete_release(session, &mut release, Some(base).filter(|_| !self.base.is_empty())).await?;
        skipped.iter().for_each(|object| drop(release.earlier.remove(object)));
        // Without a sign that the file is the same release, a misspelt kind must not pass for a removal.
        let is_known = |it: &Object| release.earlier.find(&it.reference()).is_some() || REGISTRY.steers(it);
        if self.documents.is_empty() && !release.others.iter().any(is_known) {
            return Err(no_workload(&self.flags.source(), &self.others));
        }
        Ok(release)
    }

    /// One intent for each document or target.
    async fn intents(&self, session: &mut Session) -> Result<Vec<Intent>> {
        let intent = |object: &Object, first: Option<Request>| Intent {
            target: object.reference(),
            part: self.flags.part.name(),
            requests: first.into_iter().chain(self.requests.iter().cloned()).collect(),
            direct: self.flags.direct,
            ..Intent::default()
        };
        if !self.flags.has_manifests() {
            return Ok(self.named(session).await?.iter().map(|object| intent(object, None)).collect());
        }
        let (mut intents, mut seen) = (Vec::new(), HashSet::new());
        for document in &self.documents {
            let object = placed(document, session.namespace(), self.global.connection.namespace.as_deref())?;
            if !seen.insert(object.reference().key()) {
                return Err(Problem::error(format!("{}: {object} appears a second time", document.origin))
                    .with_hint("keep one of the two"));
            }
            intents.push(intent(&object, Some(Request::Apply(object.clone()))));
        }
        Ok(intents)
    }

    async fn named(&self, session: &mut Session) -> Result<Vec<Object>> {
        if !self.targets.is_empty() && self.requests.is_empty() {
            let scopes = session.find_scopes(&self.targets, None).await?;
            return Ok(scopes.iter().filter_map(|scope| session.cx().snapshot.find(&scope.target).cloned()).collect());
        } else if !self.targets.is_empty() {
            let also = other_writers::autoscaler_reads(session.namespace());
            return session.find(&self.targets, &also).await;
        }
        // A snapshot that holds a single workload needs no target.
        let snapshot = session.cx().snapshot;
        let tops: Vec<_> =
            main_workloads(snapshot).filter(|object| snapshot.owner(object).is_none()).take(2).cloned().collect();
        if tops.len() == 1 { Ok(tops) } else { Err(no_target()) }
    }
}

/// A user with the rights for some workloads of a release need not have them for the commonplace ones beside those.
async fn skip_unreadable(intents: &mut Vec<Intent>, session: &mut Session) -> Result<Vec<ObjectRef>> {
    let query = |Intent { target, .. }: &Intent| {
        let layout = REGISTRY.of_kind(&target.api_version, &target.kind)?.layout();
        layout.is_commonplace.then(|| Query::named(*layout.kind, &target.namespace, &target.name).optional())
    };
    if intents.iter().all(|intent| query(intent).is_some()) {
        return Ok(Vec::new());
    }
    session.load(|_| intents.iter().filter_map(query).collect()).await?;
    let is_unreadable = |intent: &mut Intent| {
        session.cx().snapshot.unreadable().iter().any(|(it, _)| Some(it) == query(intent).as_ref())
    };
    Ok(intents.extract_if(.., is_unreadable).map(|intent| intent.target).collect())
}

/// The objects in their namespaces, and apart from them Helm's hooks, which are no part of its release.
fn in_release(documents: &[Document], default: &str) -> Result<(Vec<Object>, Vec<Object>)> {
    let place = |Document { object, .. }: &Document| {
        let mut manifest = object.to_value();
        value::remove(&mut manifest, &["metadata", "uid"]);
        let namespace = Some(object.namespace()).filter(|given| !given.is_empty()).unwrap_or(default);
        value::set(&mut manifest, &["metadata", "namespace"], json!(namespace));
        Object::from_value(&manifest)
    };
    let all = documents.iter().map(place).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().partition(|object| object.annotation(manifest::delivery::HELM_HOOK).is_none()))
}

fn no_target() -> Problem {
    Problem::usage("no target is named").with_hint("give TYPE/NAME, or manifests with -f")
}

/// The document in its namespace, without the identity that a saved copy carries.
pub fn placed(document: &Document, default: &str, chosen: Option<&str>) -> Result<Object> {
    let Document { object, origin } = document;
    let namespace = if object.namespace().is_empty() { default } else { object.namespace() };
    if let Some(invalid) = [object.name(), namespace].into_iter().find(|name| !is_valid_name(name)) {
        let message = format!("{origin}: {invalid:?} is not a valid name or namespace for a {}", object.kind());
        return Err(Problem::error(message).with_hint("give metadata.name lower-case letters, digits, '-' and '.'"));
    }
    if let Some(chosen) = chosen.filter(|chosen| *chosen != namespace) {
        return Err(Problem::error(format!("{origin}: {object} is in namespace {namespace}, but -n says {chosen}"))
            .with_hint("leave out -n"));
    }
    let mut manifest = object.to_value();
    value::set(&mut manifest, &["metadata", "namespace"], json!(namespace));
    value::remove(&mut manifest, &["metadata", "uid"]);
    Object::from_value(&manifest)
}
