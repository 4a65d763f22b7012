//! Counts, and taking named instances offline.

use serde_json::{Value, json};

use super::Place;
use crate::model::value::{count, items, named, named_mut, set};
use crate::model::{Draft, Notice, Problem, Reason, Result, name_some};
use crate::systems::kubeblocks::set::Roster;

pub fn set_replicas(place: &Place, replicas: usize, draft: &mut Draft) -> Result<()> {
    set(place.edit(draft)?, &["replicas"], json!(replicas));
    if place.is_sharding() {
        let sharding = named(&place.object.value()["spec"]["shardings"], place.name());
        let has_templates = sharding.is_some_and(|sharding| !items(&sharding["shardTemplates"]).is_empty());
        let exception = if has_templates { ", but for those of a shard template" } else { "" };
        draft.warn(Notice::new(
            Reason::AllShards,
            format!("the count applies to every shard of {}{exception}", place.title()),
        ));
    }
    Ok(())
}

/// An offline name alone would only be replaced by the next ordinal, so the counts go down with it.
pub fn remove(
    place: &Place,
    roster: &Roster,
    instances: &[String],
    replicas: Option<usize>,
    draft: &mut Draft,
) -> Result<()> {
    if place.is_sharding() {
        let message = format!("the shards of {} share one count, so one cannot lose an instance alone", place.title());
        return Err(Problem::refused(message).with_hint("scale them all with --replicas"));
    }
    let fields = place.edit(draft)?;
    for name in instances {
        let mut offline = items(&fields["offlineInstances"]).to_vec();
        if offline.iter().any(|listed| listed == name) {
            continue;
        }
        let slots = &roster.design.slots;
        let slot = slots.iter().find(|slot| slot.name == *name).ok_or_else(|| {
            Problem::error(format!("{} has no instance named {name:?}", place.title()))
                .with_hint(format!("it has: {}", name_some(slots.iter().map(|slot| &slot.name))))
        })?;
        if !slot.template.is_empty() {
            let template = fields.get_mut("instances").and_then(|templates| named_mut(templates, &slot.template));
            lower(template.ok_or_else(|| {
                Problem::refused(format!("{name} comes from the compressed template {}", slot.template))
                    .with_hint("lower its replicas in the ConfigMap")
            })?);
        }
        lower(fields);
        offline.push(json!(name));
        set(fields, &["offlineInstances"], json!(offline));
    }
    replicas.map_or(Ok(()), |replicas| set_replicas(place, replicas, draft))
}

fn lower(holder: &mut Value) {
    let replicas = count(&holder["replicas"]).unwrap_or(1);
    set(holder, &["replicas"], json!(replicas.saturating_sub(1)));
}
