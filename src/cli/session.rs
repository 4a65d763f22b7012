//! The flags that every command takes, and the session that they open.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::cluster::{Cluster, ConnectionFlags};
use crate::manifest;
use crate::model::{Object, Overrides, POD, Problem, Result, Snapshot, hint, redact};
use crate::run::{self, Session};
use crate::systems::REGISTRY;

#[derive(clap::Args)]
pub(super) struct GlobalFlags {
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
            return Err(
                Problem::usage("standard input can be read only once").with_hint("give - to just one -f or --snapshot")
            );
        }
        let namespace = self.connection.namespace.clone().filter(|namespace| !namespace.is_empty());
        if let Some(namespace) = namespace.as_ref().filter(|namespace| !run::target::is_valid_name(namespace)) {
            return Err(Problem::usage(format!("{namespace:?} is not a valid namespace")).with_hint("correct -n"));
        }
        if !self.is_offline() {
            return Ok(Session::live(Cluster::connect(&self.connection, from_stdin > 0).await?, self.overrides()));
        }
        let snapshot = self.read_snapshot(namespace.as_deref().unwrap_or("default"))?;
        let namespace = namespace.or_else(|| only_namespace(&snapshot));
        Ok(Session::offline(snapshot, namespace, self.overrides()))
    }

    fn read_snapshot(&self, namespace: &str) -> Result<Snapshot> {
        let cluster_scoped =
            |object: &Object| REGISTRY.kind(object.api_version(), object.kind()).is_some_and(|kind| !kind.namespaced);
        let mut snapshot = manifest::read_snapshot(&self.snapshot, namespace, &cluster_scoped)?;
        let manifests: Vec<_> = workloads(&snapshot)
            .filter(|object| object.is_manifest())
            .map(|it| REGISTRY.with_defaults(it))
            .collect::<Result<_>>()?;
        manifests.into_iter().for_each(|object| snapshot.insert(object));
        Ok(snapshot)
    }
}

/// Every object of a supported kind.
pub(super) fn workloads(snapshot: &Snapshot) -> impl Iterator<Item = &Object> {
    REGISTRY.workloads().flat_map(|controller| snapshot.list_all(controller.layout().kind))
}

fn only_namespace(snapshot: &Snapshot) -> Option<String> {
    let mut namespaces: BTreeSet<_> = workloads(snapshot).map(Object::namespace).collect();
    if namespaces.is_empty() {
        namespaces.extend(snapshot.list_all(&POD).map(Object::namespace));
    }
    namespaces.first().filter(|_| namespaces.len() == 1).map(|only| (*only).to_owned())
}

fn parse_controller(text: &str) -> Result<(String, Option<String>), String> {
    let (name, version) = text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
    let systems = REGISTRY.0;
    let known = || systems.iter().map(|system| system.name).collect::<Vec<_>>().join(", ");
    let system = systems
        .iter()
        .find(|system| system.name.eq_ignore_ascii_case(name))
        .ok_or_else(|| format!("the controllers are {}", known()))?;
    if let Some(version) = version {
        let line = Overrides::parse_version(version).map(|(major, minor, _)| format!("{major}.{minor}"));
        let line = line.ok_or_else(|| format!("{version:?} is not a version such as 1.0 or v0.8.0"))?;
        if !system.versions.is_empty() && !system.versions.contains(&line.as_str()) {
            return Err(format!(
                "{} {line} is not supported; the supported versions are {}",
                system.name,
                system.versions.join(", ")
            ));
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
