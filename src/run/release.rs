//! Finds what a release is compared with: the earlier release, and the objects of kinds that are only listed.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;

use super::Session;
use crate::cluster::Cache;
use crate::manifest::delivery::{self, HELM, HELM_NAMESPACE, HELM_RELEASE, MANAGED_BY};
use crate::manifest::{in_namespace, is_built_in_cluster_kind};
use crate::model::{
    CLAIM, CONFIG_MAP, Intent, Kind, Notice, Object, Problem, Query, Reason, Result, SECRET, Selector, Snapshot,
    name_some,
};
use crate::plan::{Release, bearing_kind};
use crate::systems::REGISTRY;

/// Completes a release that has its own manifests. `base` is the earlier one, where the user gave it.
pub async fn complete_release(session: &mut Session, release: &mut Release, base: Option<Vec<Object>>) -> Result<()> {
    let workloads: Vec<_> = release.intents.iter().filter_map(Intent::manifest).cloned().collect();
    let mut listed = Listed { cache: session.cluster().ok().map(Cache::new), kinds: HashMap::new() };
    listed.look_up(&mut release.others, session).await?;
    let is_base = base.is_some();
    let mut earlier = match base {
        Some(base) => base,
        None if session.cx().snapshot.is_release() => {
            without_catalogs(session.cx().snapshot, workloads.iter().chain(&release.others))
        }
        None if release.is_preview || release.prunes => {
            session.load(|cx| release.queries(cx)).await?;
            let stored = |manifest: &Object| {
                let name = manifest.reference();
                session.cx().snapshot.find(&name).or_else(|| listed.cache.as_ref()?.snapshot().find(&name))
            };
            let of_manifest = |it| stored(it).map_or_else(|| release_by_labels(it), release_of);
            let names = workloads.iter().chain(&release.others).filter_map(of_manifest).collect();
            helm_releases(session, &names, &mut release.warnings).await?
        }
        None => Vec::new(),
    };
    listed.look_up(&mut earlier, session).await?;
    release.earlier = earlier.into_iter().collect();
    release.stored = listed.cache.map(|cache| cache.snapshot().clone());
    if is_base { check_base(release, &workloads) } else { Ok(()) }
}

/// Definitions and schemas are put beside a release to inform its plan, and so is the rest of their chart.
fn without_catalogs<'a>(snapshot: &'a Snapshot, given: impl Iterator<Item = &'a Object>) -> Vec<Object> {
    const CHART: &str = "helm.sh/chart";
    let catalogs: Vec<_> = snapshot.objects().filter(|it| is_catalog(it)).collect();
    let mut charts: BTreeSet<_> = catalogs.iter().filter_map(|it| it.label(CHART)).collect();
    let own = given.chain(snapshot.objects().filter(|it| REGISTRY.of(it).is_some()));
    own.filter_map(|it| it.label(CHART)).for_each(|chart| _ = charts.remove(chart));
    let is_template =
        |it: &Object| it.is(&CONFIG_MAP) && catalogs.iter().any(|by| by.json().contains(&format!("{:?}", it.name())));
    // A chart leaves its labels off some of its operator's other definitions.
    let domain = |it: &Object| it.group().split_once('.').map(|(_, domain)| domain.to_owned());
    let domains: BTreeSet<_> = catalogs
        .iter()
        .filter(|it| it.label(CHART).is_some_and(|it| charts.contains(it)))
        .filter_map(|it| domain(it))
        .collect();
    let is_theirs = |it: &Object| match it.label(CHART) {
        Some(chart) => charts.contains(chart),
        None => {
            REGISTRY.kind(it.api_version(), it.kind()).is_none() && domain(it).is_some_and(|it| domains.contains(&it))
        }
    };
    snapshot.objects().filter(|it| !is_catalog(it) && !is_theirs(it) && !is_template(it)).cloned().collect()
}

fn is_catalog(object: &Object) -> bool {
    let known = REGISTRY.kind(object.api_version(), object.kind());
    object.kind() == "CustomResourceDefinition" || known.is_some_and(|kind| !kind.namespaced)
}

/// The objects that no plan depends on. A cache of their own keeps them from being watched.
struct Listed {
    /// Nothing for a snapshot file.
    cache: Option<Cache>,
    /// By API version.
    kinds: HashMap<String, Vec<Kind>>,
}

impl Listed {
    /// Reads those among `manifests`, and takes the namespace from each whose kind has none.
    async fn look_up(&mut self, manifests: &mut [Object], session: &Session) -> Result<()> {
        if let Ok(cluster) = session.cluster() {
            let unknown = manifests.iter().filter(|it| self.kind_of(it).is_none()).map(Object::api_version);
            let versions: BTreeSet<_> = unknown.filter(|it| !self.kinds.contains_key(*it)).collect();
            let served = join_all(versions.iter().map(|version| cluster.kinds_at(version))).await;
            self.kinds.extend(versions.into_iter().map(str::to_owned).zip(served));
        }
        let mut queries = Vec::new();
        for object in manifests {
            let kind = self.kind_of(object);
            if kind.map_or(is_built_in_cluster_kind(object), |kind| !kind.namespaced) {
                *object = in_namespace(object, "")?;
            }
            let is_listed = REGISTRY.of(object).is_none() && bearing_kind(object, session.cx()).is_none();
            queries.extend(kind.filter(|_| is_listed).map(|kind| named(kind, object)));
        }
        if let Some(cache) = &mut self.cache {
            cache.load(&queries).await?;
        }
        Ok(())
    }

    fn kind_of(&self, object: &Object) -> Option<&Kind> {
        let served = || self.kinds.get(object.api_version())?.iter().find(|kind| object.is(kind));
        REGISTRY.kind(object.api_version(), object.kind()).or_else(served)
    }
}

fn named(kind: &Kind, object: &Object) -> Query {
    Query::named(*kind, object.namespace(), object.name()).optional()
}

/// The base of another release would have all its workloads deleted.
fn check_base(release: &Release, workloads: &[Object]) -> Result<()> {
    let label = |it: &Object| it.label("app.kubernetes.io/instance").map(str::to_owned);
    let given = || workloads.iter().chain(&release.others);
    let theirs: BTreeSet<_> = release.earlier.objects().filter_map(label).collect();
    let is_akin = |it: &Object| {
        release.earlier.find(&it.reference()).is_some() || label(it).is_some_and(|it| theirs.contains(&it))
    };
    if given().any(is_akin) {
        return Ok(());
    }
    let message = format!("--base shares no object with -f; it has {}", name_some(release.earlier.objects()));
    Err(Problem::error(message).with_hint("give the earlier manifests of the same release, in the same namespace"))
}

/// The namespace and name of the Helm release of a stored object.
fn release_of(stored: &Object) -> Option<(String, String)> {
    Some((stored.annotation(HELM_NAMESPACE)?.to_owned(), stored.annotation(HELM_RELEASE)?.to_owned()))
}

/// A release whose every object is renamed is known only by the labels that charts give by convention.
fn release_by_labels(manifest: &Object) -> Option<(String, String)> {
    let name = manifest.label("app.kubernetes.io/instance").filter(|_| manifest.label(MANAGED_BY) == Some("Helm"))?;
    Some((manifest.namespace().to_owned(), name.to_owned())).filter(|(namespace, _)| !namespace.is_empty())
}

/// The objects of these Helm releases.
async fn helm_releases(
    session: &Session,
    releases: &BTreeSet<(String, String)>,
    warnings: &mut Vec<Notice>,
) -> Result<Vec<Object>> {
    let snapshot = session.cx().snapshot;
    let mut cache = session.cluster().ok().map(Cache::new);
    let mut all = Vec::new();
    for release @ (namespace, name) in releases {
        let labels = Selector::of([("owner", HELM), ("name", name), ("status", "deployed")]);
        let record = Query::labelled(SECRET, namespace, labels).optional();
        if let Some(cache) = &mut cache {
            cache.load(std::slice::from_ref(&record)).await?;
        }
        let number = |secret: &&Object| secret.label("version").and_then(|it| it.parse::<u64>().ok());
        if let Some(secret) = cache.as_ref().map_or(snapshot, Cache::snapshot).selected(&record).max_by_key(number) {
            all.extend(delivery::helm_manifests(secret)?);
            continue;
        }
        let marked = |kind: &Kind| Query::labelled(*kind, namespace, Selector::of([(MANAGED_BY, "Helm")])).optional();
        let kinds = REGISTRY.layouts().map(|layout| layout.kind).chain([&CLAIM]);
        let queries: Vec<_> = kinds.map(marked).collect();
        if let Some(cache) = &mut cache {
            cache.load(&queries).await?;
        }
        let found = queries.iter().flat_map(|query| cache.as_ref().map_or(snapshot, Cache::snapshot).selected(query));
        let own: Vec<_> =
            found.filter(|it| it.controller().is_none() && release_of(it).as_ref() == Some(release)).collect();
        let message = format!(
            "the record of the Helm release {name} was not read, so only its workloads and claims are checked for removal"
        );
        let hint = "give the output of helm get manifest as --base";
        warnings.extend(own.first().map(|_| Notice::new(Reason::NotRead, message).with_hint(hint)));
        all.extend(own.into_iter().cloned());
    }
    Ok(all)
}
