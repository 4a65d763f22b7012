//! Versions, sizes, shards, stops, switchovers and restarts, spelt in a Cluster's fields or as an OpsRequest.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::{CLUSTER, OPS_REQUEST, annotation};
use super::catalog::{self, Catalog};
use super::child::DesiredChild;
use super::edit::{SpecLocation, only, places};
use super::operator::Operator;
use super::ops_request::{OpsRequest, expand};
use super::rules::Effect;
use crate::model::value::{entry, items, items_mut, named_mut, remove, set, text};
use crate::model::{Draft, Health, Notice, Object, Operation, Problem, Reason, Result, name_some};
use crate::sim::Context;

/// A restart that began this many seconds ago, and has no pod left to replace, is over.
const SETTLING: i64 = 3600;

pub fn operate(
    owner: &Object,
    part: Option<&str>,
    children: &[DesiredChild],
    what: &Operation,
    draft: &mut Draft,
    cx: Context,
) -> Result<()> {
    let places = places(owner, draft.current(owner), part, children.iter().map(|it| &it.part))?;
    let children: Vec<_> = children.iter().filter(|child| part.is_none_or(|part| child.part.role == part)).collect();
    // Without a part, a request that only one component can take goes to that one.
    let the_one = |takes: &dyn Fn(&SpecLocation) -> bool| {
        let some: Vec<_> = places.iter().filter(|place| takes(place)).collect();
        only(if some.is_empty() { places.iter().collect() } else { some }, owner)
    };
    match what {
        Operation::ServiceVersion(version) => {
            let catalog = |place: &SpecLocation| {
                let own = children.iter().find(|child| child.part.role == place.name());
                Catalog::of(own.map_or("", |child| text(&child.part.basis()["compDef"])), cx.snapshot)
            };
            let place = the_one(&|place| {
                catalog(place).has_version(version) || catalog(place).sibling_with(version).is_some()
            })?;
            set_version(place, version, &catalog(place), draft)
        }
        Operation::Storage { claim, size } => {
            let claims = |place: &SpecLocation| -> Vec<String> {
                let names =
                    items(&place.drafted(draft)["volumeClaimTemplates"]).iter().map(|it| text(&it["name"]).to_owned());
                names.filter(|name| claim.as_ref().is_none_or(|claim| claim == name)).collect()
            };
            let place = the_one(&|place| !claims(place).is_empty())?;
            let name = match (&claims(place)[..], claim) {
                ([name], _) | (_, Some(name)) => name.clone(),
                ([], _) => return Err(Problem::error(format!("{} has no volume to expand", place.title()))),
                (several, _) => {
                    return Err(Problem::usage(format!("{} has several claim templates", place.title()))
                        .with_hint(format!("give CLAIM=SIZE for one of: {}", name_some(several))));
                }
            };
            expand(place.edit(draft)?, &name, &json!(size))
                .map_err(|why| Problem::error(format!("{}: {why}", place.title())))
        }
        Operation::Shards(shards) => {
            let place = the_one(&|place| place.is_sharding())?;
            let sharding = named_mut(entry(draft.edit(owner), &["spec", "shardings"]), place.name());
            let problem = || Problem::usage(format!("{} is no sharding", place.title())).with_hint("use --replicas");
            sharding.map(|sharding| set(sharding, &["shards"], json!(shards))).ok_or_else(problem)
        }
        Operation::Stop => {
            places.iter().try_for_each(|place| place.edit(draft).map(|it| set(it, &["stop"], json!(true))))
        }
        Operation::Start => places.iter().try_for_each(|place| place.edit(draft).map(|it| drop(remove(it, &["stop"])))),
        Operation::Switchover { from, to } => switch_over(owner, &children, from.as_deref(), to.as_deref(), draft, cx),
        Operation::Restart { sets, at } => {
            let chosen = children.iter().filter(|child| sets.contains(&child.part.name));
            chosen.into_iter().try_for_each(|child| restart(child, &places, *at, draft, cx))
        }
    }
}

/// What a set without a Cluster can do of those.
pub fn operate_set(object: &Object, what: &Operation, draft: &mut Draft, operator: &Operator) -> Result<()> {
    match what {
        Operation::Stop | Operation::Start if !operator.traits.has_stop => {
            let problem = Problem::refused(format!("{} cannot stop or start a set without a Cluster", operator.name()));
            return Err(problem.with_hint("use scale, with --keep-volumes"));
        }
        Operation::Stop => set(draft.edit(object), &["spec", "stop"], json!(true)),
        Operation::Start => drop(remove(draft.edit(object), &["spec", "stop"])),
        Operation::Storage { claim, size } => {
            let templates = draft.edit(object).pointer_mut("/spec/volumeClaimTemplates").map(items_mut);
            let mut templates = Vec::from_iter(templates.unwrap_or_default());
            let names = name_some(templates.iter().map(|it| text(&it["metadata"]["name"])));
            templates.retain(|it| claim.as_ref().is_none_or(|claim| it["metadata"]["name"] == **claim));
            match &mut templates[..] {
                [template] => set(template, &["spec", "resources", "requests", "storage"], json!(size)),
                _ if names.is_empty() => return Err(Problem::error(format!("{object} has no volume to expand"))),
                _ => {
                    let problem = Problem::usage(format!("--storage names no one claim template of {object}"));
                    return Err(problem.with_hint(format!("give CLAIM=SIZE for one of: {names}")));
                }
            }
        }
        _ => return Err(what.needs_a_cluster(object)),
    }
    Ok(())
}

/// The controller has written the name of today's definition into the spec, which another major version does not fit.
fn set_version(place: &SpecLocation, version: &str, catalog: &Catalog, draft: &mut Draft) -> Result<()> {
    let is_cluster = place.object.is(&CLUSTER);
    let has_topology = place.object.value()["spec"]["clusterDef"].is_string();
    let fields = place.edit(draft)?;
    set(fields, &["serviceVersion"], json!(version));
    let is_pinned = catalog::fits(text(&fields["componentDef"]), &catalog.name) && fields["componentDef"].is_string();
    match catalog.sibling_with(version).filter(|_| is_cluster && is_pinned && !catalog.has_version(version)) {
        Some(_) if has_topology => drop(remove(fields, &["componentDef"])),
        Some(pattern) => set(fields, &["componentDef"], json!(pattern)),
        None => {}
    }
    Ok(())
}

fn switch_over(
    cluster: &Object,
    children: &[&DesiredChild],
    from: Option<&str>,
    to: Option<&str>,
    draft: &mut Draft,
    cx: Context,
) -> Result<()> {
    if !cluster.is(&CLUSTER) {
        return Err(Problem::refused(format!(
            "a switchover is an OpsRequest, and {cluster} is in no Cluster that was read"
        )));
    }
    let all = children.iter().map(|child| Ok((&child.part, child.members(cx)?))).collect::<Result<Vec<_>>>()?;
    let mut able: Vec<_> = all.iter().filter(|(_, members)| members.resolved.spec.member.has_switchover()).collect();
    let names = || name_some(all.iter().flat_map(|(_, members)| members.members()).map(|member| &member.name));
    if able.is_empty() {
        return Err(Problem::refused(format!("no definition of these instances has a switchover action: {}", names())));
    }
    able.retain(|(_, members)| to.or(from).is_none_or(|name| members.members().any(|member| member.name == name)));
    let [(part, members)] = able[..] else {
        return Err(match to {
            Some(to) => Problem::error(format!("{cluster} has no instance {to:?} that can be a primary"))
                .with_hint(format!("it has: {}", names())),
            None => Problem::usage(format!("{cluster} has several primaries"))
                .with_hint("name the next one with --to, or give --component"),
        });
    };
    let is_same = |request: &OpsRequest| {
        request
            .asks("Switchover", part)
            .any(|it| to.is_none_or(|to| it["candidateName"] == to) && part.has_member(text(&it["instanceName"])))
    };
    let requests = OpsRequest::all(cluster, cx.snapshot);
    if let Some(open) = requests.iter().find(|request| is_same(request) && !request.has_ended() && request.is_stored())
    {
        draft.operations.push(open.0.name().to_owned());
        draft.warn(Notice::new(Reason::Resumed, format!("{} is making that switchover already", open.0)));
        return Ok(());
    }
    let primary = members
        .primary()
        .ok_or_else(|| Problem::refused(format!("no instance of {} is the primary now", part.name)))?;
    if to == Some(&primary.name) || from.is_some_and(|from| from != primary.name) {
        return Ok(());
    }
    let is_fit = |member: &&super::replica::Replica| {
        member.health == Health::Ready && member.role.is_some() && member.name != primary.name
    };
    if !members.members().filter(is_fit).any(|member| to.is_none_or(|to| to == member.name)) {
        let who = to.map_or("no instance is".to_owned(), |to| format!("{to} is not"));
        return Err(Problem::refused(format!("{who} ready to take over from {}", primary.name)));
    }
    let mut asked = json!({"componentName": part.role, "instanceName": primary.name});
    to.into_iter().for_each(|to| set(&mut asked, &["candidateName"], json!(to)));
    // Two commands that see the same state make the same request.
    let mut name = DefaultHasher::new();
    (requests.last().map(|last| last.0.uid()), primary.pod.as_ref().map(Object::uid), to).hash(&mut name);
    let prefix: String = cluster.name().chars().take(40).collect();
    draft.create(&Object::from_value(&json!({
        "apiVersion": OPS_REQUEST.api_version("v1alpha1"),
        "kind": OPS_REQUEST.name,
        "metadata": {"name": format!("{prefix}-switchover-{:06x}", name.finish() >> 40), "namespace": cluster.namespace()},
        // A restart asks while the Cluster may still count as Updating.
        "spec": {"clusterName": cluster.name(), "type": "Switchover", "switchover": [asked], "force": from.is_some(), "ttlSecondsAfterSucceed": 3600},
    }))?);
    Ok(())
}

/// The annotation lasts on the set, unless the Cluster has one of its own.
fn restart(child: &DesiredChild, places: &[SpecLocation], at: Timestamp, draft: &mut Draft, cx: Context) -> Result<()> {
    let (Some(object), Some(place)) = (&child.part.set, places.iter().find(|it| it.name() == child.part.role)) else {
        return Ok(());
    };
    let last = text(&child.desired.value()["spec"]["template"]["metadata"]["annotations"][annotation::RESTART]);
    let members = child.members(cx)?;
    let is_behind = |pod: &Object| pod.annotation(annotation::RESTART).unwrap_or_default() != last;
    let is_left = members
        .slots
        .iter()
        .any(|it| it.diff.effect != Effect::Nothing && it.member.iter().flat_map(|it| &it.pod).any(is_behind));
    let is_settling = last.parse::<Timestamp>().is_ok_and(|last| at.as_second() - last.as_second() < SETTLING)
        && members.slots.iter().any(|slot| slot.member.as_ref().is_none_or(|member| member.health.is_in_flight()));
    if is_left || is_settling {
        draft.warn(Notice::new(Reason::Resumed, format!("{object} is restarting already")));
        return Ok(());
    }
    let stamp = Value::from(format!("{at:.0}"));
    match place.drafted(draft)["annotations"][annotation::RESTART].is_null() {
        true => set(draft.edit(object), &["spec", "template", "metadata", "annotations", annotation::RESTART], stamp),
        false => set(place.edit(draft)?, &["annotations", annotation::RESTART], stamp),
    }
    Ok(())
}
