//! Where a command's objects come from: a snapshot file or a cluster.

use jiff::Timestamp;

use super::Console;
use super::ending::Ledger;
use super::target::Target;
use crate::cluster::{Cluster, Guard, Mirror, Written};
use crate::model::{
    Kind, Notice, Object, Overrides, Problem, Read, Reason, Result, Snapshot, Write, hint, name_some, sealed,
};
use crate::plan;
use crate::sim::Context;
use crate::systems::REGISTRY;

pub struct Session {
    source: Source,
    /// Nothing where a snapshot holds several and none was chosen.
    namespace: Option<String>,
    overrides: Overrides,
    pub(super) ledger: Ledger,
}

enum Source {
    File(Snapshot),
    Live { cluster: Cluster, mirror: Box<Mirror> },
}

impl Session {
    pub fn offline(snapshot: Snapshot, namespace: Option<String>, overrides: Overrides) -> Self {
        Self { source: Source::File(snapshot), namespace, overrides, ledger: Ledger::default() }
    }

    pub fn live(cluster: Cluster, overrides: Overrides) -> Self {
        let namespace = Some(cluster.namespace().to_owned());
        let source = Source::Live { mirror: Box::new(Mirror::new(&cluster)), cluster };
        Self { source, namespace, overrides, ledger: Ledger::default() }
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Nothing for a snapshot of several namespaces, unless `-n` chose one.
    pub fn only_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Live { .. })
    }

    pub fn cx(&self) -> Context<'_> {
        let (snapshot, now) = match &self.source {
            Source::File(snapshot) => (snapshot, None),
            Source::Live { mirror, .. } => (mirror.snapshot(), Some(Timestamp::now())),
        };
        Context { snapshot, overrides: &self.overrides, registry: &REGISTRY, now }
    }

    pub fn cluster(&self) -> Result<&Cluster> {
        match &self.source {
            Source::Live { cluster, .. } => Ok(cluster),
            Source::File(_) => Err(Problem::usage("a snapshot cannot be written to")
                .with_hint("add --dry-run=client, or leave out --snapshot")),
        }
    }

    /// Reads what `reads` names, and asks it again until it names nothing new.
    pub async fn load(&mut self, reads: impl Fn(Context) -> Vec<Read>) -> Result<()> {
        loop {
            let wanted = if self.is_live() { reads(self.cx()) } else { Vec::new() };
            let Source::Live { mirror, .. } = &mut self.source else { return Ok(()) };
            if !mirror.load(&wanted).await? {
                return Ok(());
            }
        }
    }

    /// Reads everything again, past any watch that may be behind.
    pub async fn reload(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Live { mirror, .. } => mirror.reload().await,
            Source::File(_) => Ok(()),
        }
    }

    /// Waits until something that was read has changed. A snapshot file never does.
    pub async fn changed(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Live { mirror, .. } => mirror.changed().await,
            Source::File(_) => std::future::pending().await,
        }
    }

    /// Whether a watch is broken, so that the snapshot may be behind.
    pub fn is_stale(&self) -> bool {
        matches!(&self.source, Source::Live { mirror, .. } if mirror.is_stale())
    }

    pub fn server_warned(&self) -> bool {
        self.ledger.server_warned
    }

    /// Finds each target and reads all that belongs to it, along with `also`.
    pub async fn find(&mut self, targets: &[Target], also: &[Read]) -> Result<Vec<Object>> {
        let namespace = self.namespace().to_owned();
        // A mirror of its own keeps the kinds that were only tried from being watched.
        let mut tried = self.cluster().ok().map(Mirror::new);
        if let Some(tried) = &mut tried {
            tried.load(&targets.iter().flat_map(|target| target.reads(&namespace)).collect::<Vec<_>>()).await?;
        }
        let mut found = Vec::new();
        for target in targets {
            let snapshot = tried.as_ref().map_or(self.cx().snapshot, Mirror::snapshot);
            match target.resolve(snapshot, self.namespace.as_deref())? {
                Some(object) => found.push(object.clone()),
                None => return Err(self.not_found(target, snapshot).await),
            }
        }
        self.load(|cx| found.iter().flat_map(|object| plan::reads(object, cx)).chain(also.iter().cloned()).collect())
            .await?;
        Ok(found)
    }

    pub async fn find_one(&mut self, target: &Target) -> Result<Object> {
        let found = self.find(std::slice::from_ref(target), &[]).await?.pop();
        found.ok_or_else(|| Problem::error(format!("{target} was not found")))
    }

    async fn not_found(&self, target: &Target, tried: &Snapshot) -> Problem {
        let Ok(cluster) = self.cluster() else {
            let elsewhere = target.candidates(tried, None).into_iter().map(Object::namespace).collect::<Vec<_>>();
            return match (&self.namespace, &elsewhere[..]) {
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
                let message = format!(
                    "{} is served as {}, and that release of its controller is not supported",
                    kind.resource(),
                    served.join(", ")
                );
                return Problem::error(message)
                    .with_hint(format!("upgrade to a release that serves {}", kind.versions.join(" or ")));
            }
        }
        Problem::error(missing).with_hint(format!("list what is there with: {}", hint::kubectl("instance get -A", "")))
    }

    /// Sends one write, and keeps account of it for the message that an interruption prints.
    pub async fn write(
        &mut self,
        write: &Write,
        guard: Guard,
        dry_run: bool,
        console: &mut dyn Console,
    ) -> Result<Written> {
        let cluster = self.cluster()?.clone();
        if let Write::Create(new) | Write::Patch { desired: new, .. } = write
            && let Some(place) = sealed::marks(&new.value()["spec"].to_string()).first()
        {
            return Err(Problem::error(format!("{new} would get a placeholder for the credential in {place}"))
                .with_hint("apply a manifest that has its value"));
        }
        if !dry_run {
            self.ledger.begin(write);
        }
        let written = cluster.write(kind_of_write(write)?, write, guard, dry_run).await;
        self.ledger.end(matches!(written, Ok(Written::Stored(_) | Written::Deleted)));
        for warning in cluster.take_warnings() {
            self.ledger.server_warned = true;
            console.warn(&Notice::new(Reason::Server, warning));
        }
        written
    }
}

pub(super) fn kind_of_write(write: &Write) -> Result<&'static Kind> {
    let object = write.object();
    REGISTRY
        .kind(object.api_version(), object.kind())
        .ok_or_else(|| Problem::error(format!("{object} is not of a kind that this tool writes")))
}
