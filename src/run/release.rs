//! Finds what a release is compared with: the earlier release, and the objects of kinds that are only listed.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;

use super::Session;
use crate::cluster::{Cache, Cluster};
use crate::manifest::delivery::{self, HELM, HELM_NAMESPACE, HELM_RELEASE, MANAGED_BY};
use crate::manifest::{in_namespace, is_built_in_cluster_kind};
use crate::model::{Intent, Kind, Notice, Object, Problem, Query, Reason, Result, SECRET, Selector, name_some};
use crate::plan::{Release, bearing_kind};
use crate::systems::REGISTRY;

/// Completes a release that has its own manifests. `base` is the earlier one, where the user gave it.
pub async fn complete_release(session: &mut Session, release: &mut Release, base: Option<Vec<Object>>) -> Result<()> {
    let named = |object: &Object| REGISTRY.kind(object.api_version(), object.kind()).map(|kind| named(kind, object));
    let workloads = release.intents.iter().filter_map(Intent::manifest).map(Object::from_value);
    let workloads = workloads.collect::<Result<Vec<_>>>()?;
    let is_base = base.is_some();
    let mut earlier = match base {
        Some(base) => base,
        None if session.cx().snapshot.is_release() => {
            // Definitions and schemas are put beside a release to inform its plan.
            let is_catalog = |it: &&Object| {
                it.kind() == "CustomResourceDefinition"
                    || REGISTRY.kind(it.api_version(), it.kind()).is_some_and(|it| !it.namespaced)
            };
            session.cx().snapshot.objects().filter(|it| !is_catalog(it)).cloned().collect()
        }
        None if release.is_preview || release.prunes => {
            session.load(|cx| release.queries(cx)).await?;
            helm_releases(session, workloads.iter().chain(&release.others), &mut release.warnings).await?
        }
        None => Vec::new(),
    };
    let kinds = match session.cluster() {
        Ok(cluster) => discover(cluster, release.others.iter().chain(&earlier).filter(|it| named(it).is_none())).await,
        Err(_) => HashMap::new(),
    };
    let kind_of = |it: &Object| {
        REGISTRY
            .kind(it.api_version(), it.kind())
            .or_else(|| kinds.get(&(it.api_version().to_owned(), it.kind().to_owned())))
    };
    for object in release.others.iter_mut().chain(&mut earlier) {
        if kind_of(object).map_or(is_built_in_cluster_kind(object), |kind| !kind.namespaced) {
            *object = in_namespace(object, "")?;
        }
    }
    release.earlier = earlier.into_iter().collect();
    if is_base {
        check_base(release, &workloads)?;
    }
    if let Ok(mut cache) = session.cluster().map(Cache::new) {
        let listed = release.others.iter().chain(release.dropped());
        let listed = listed.filter(|it| REGISTRY.of(it).is_none() && bearing_kind(it, session.cx()).is_none());
        cache.load(&listed.filter_map(|it| Some(self::named(kind_of(it)?, it))).collect::<Vec<_>>()).await?;
        release.stored = Some(cache.snapshot().clone());
    }
    Ok(())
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

async fn discover(cluster: &Cluster, objects: impl Iterator<Item = &Object>) -> HashMap<(String, String), Kind> {
    let versions: BTreeSet<_> = objects.map(Object::api_version).collect();
    let served = join_all(versions.iter().map(|version| cluster.kinds_at(version))).await;
    let keyed = |(version, kinds): (&str, Vec<Kind>)| {
        kinds.into_iter().map(|kind| ((version.to_owned(), kind.name.to_owned()), kind)).collect::<Vec<_>>()
    };
    versions.into_iter().zip(served).flat_map(keyed).collect()
}

/// The objects of the Helm releases that these manifests belong to.
async fn helm_releases(
    session: &Session,
    manifests: impl Iterator<Item = &Object>,
    warnings: &mut Vec<Notice>,
) -> Result<Vec<Object>> {
    let snapshot = session.cx().snapshot;
    let owner =
        |it: &Object| Some((it.annotation(HELM_NAMESPACE)?.to_owned(), it.annotation(HELM_RELEASE)?.to_owned()));
    // A release whose every object is renamed is known only by the labels that charts give by convention.
    let by_labels = |it: &Object| {
        let name = it.label("app.kubernetes.io/instance").filter(|_| it.label(MANAGED_BY) == Some("Helm"))?;
        Some((it.namespace().to_owned(), name.to_owned()))
    };
    let of_manifest = |it| snapshot.find(&Object::reference(it)).map_or_else(|| by_labels(it), owner);
    let releases: BTreeSet<_> = manifests.filter_map(of_manifest).collect();
    let mut cache = session.cluster().ok().map(Cache::new);
    let mut all = Vec::new();
    for release @ (namespace, name) in &releases {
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
        let kinds = REGISTRY.layouts().map(|layout| layout.kind).chain([&crate::model::CLAIM]);
        let queries: Vec<_> = kinds.map(marked).collect();
        if let Some(cache) = &mut cache {
            cache.load(&queries).await?;
        }
        let found = queries.iter().flat_map(|query| cache.as_ref().map_or(snapshot, Cache::snapshot).selected(query));
        let own: Vec<_> = found.filter(|it| it.controller().is_none() && owner(it).as_ref() == Some(release)).collect();
        let message = format!(
            "the record of the Helm release {name} was not read, so only its workloads and claims are checked for removal"
        );
        let hint = "give the output of helm get manifest as --base";
        warnings.extend(own.first().map(|_| Notice::new(Reason::NotRead, message).with_hint(hint)));
        all.extend(own.into_iter().cloned());
    }
    Ok(all)
}
