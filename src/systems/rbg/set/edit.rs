//! Requests, spelt in a set's own fields.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::forecast::simulate;
use super::history::{choose_revision, only_canaries_differ};
use super::revisions::stored;
use super::spec::{Pattern, SetSpec};
use super::spec_of;
use crate::model::hint::{self, Command};
use crate::model::value::{count, entry, items, set};
use crate::model::{Draft, Edit, Object, Problem, Result, name_some};
use crate::pod::template::no_such_container;
use crate::sim::ordinal::ordinal_in;
use crate::sim::{Change, Context};
use crate::systems::rbg::api::Api;
use crate::systems::rbg::strategy::Controls;
use crate::systems::rbg::template::{Template, set_images, tidy};

pub fn controls<'a>(live: &'a Object, spec: &SetSpec) -> Controls<'a> {
    Controls {
        holder: live,
        anchor: "/spec".to_owned(),
        keys: &["updateStrategy"],
        part: None,
        replicas: spec.replicas,
        pattern: spec.pattern,
        obeys_pause: true,
        may_hold_all: true,
    }
}

pub fn edit(live: &Object, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
    let spec = spec_of(&Object::from_value(draft.current(live))?, cx)?;
    let controls = controls(live, &spec);
    match edit {
        Edit::Replicas(replicas) => set(draft.edit(live), &["spec", "replicas"], json!(replicas)),
        Edit::Remove { instances, replicas } => {
            let command = spec.address.command("rollout restart");
            let left = match spec.pattern {
                Pattern::Stateful => refuse_inner_ordinals(live, spec.replicas, instances, *replicas, command)?,
                Pattern::Stateless => spec.replicas.saturating_sub(name_victims(live, instances, draft, cx)?),
            };
            set(draft.edit(live), &["spec", "replicas"], json!(replicas.unwrap_or(left)));
        }
        Edit::Image { container, image } => {
            let mut seen = Vec::new();
            let components = entry(draft.edit(live), &["spec", spec.release.api.template, "components"]);
            if set_images(components, container, image, &mut seen) == 0 {
                return Err(no_such_container(live, container, &seen));
            }
        }
        Edit::Canary(updated) => controls.canary(*updated, draft)?,
        Edit::Promote(updated) => controls.promote(*updated, draft)?,
        Edit::Pause => controls.pause(draft)?,
        Edit::Resume => controls.resume(draft)?,
        Edit::Undo(number) => undo(live, *number, &controls, draft, cx)?,
        Edit::KeepForUndo => {}
    }
    Ok(())
}

fn undo(live: &Object, number: Option<i64>, controls: &Controls, draft: &mut Draft, cx: Context) -> Result<()> {
    let spec = spec_of(live, cx)?;
    let pending = Change { live: Some(live), desired: live, after: cx.snapshot };
    // The template has been put back already; another step back would return to the abandoned one.
    if number.is_none() && simulate(pending, cx)?.0.is_stranded() {
        return Ok(());
    }
    let key = spec.release.api.template;
    let differs = |revision: &Object| {
        Template::read(&revision.value()["data"]["spec"][key], revision, "").is_ok_and(|old| !old.same(&spec.template))
    };
    let revision =
        choose_revision(live, stored(live, cx.snapshot), number, differs, spec.address.command("rollout history"))?;
    if differs(revision) {
        set(draft.edit(live), &["spec", key], tidy(&revision.value()["data"]["spec"][key]));
        if only_canaries_differ(&spec, spec_of(&Object::from_value(draft.current(live))?, cx)?, cx)? {
            controls.end_canary(draft)?;
        }
    }
    Ok(())
}

/// Adds members of a stateless set to its victims, and returns how many were not among them yet.
pub fn name_victims(live: &Object, instances: &[String], draft: &mut Draft, cx: Context) -> Result<usize> {
    let api = Api::of(live);
    let mut victims = items(&draft.current(live)["spec"]["scaleStrategy"][api.victims]).to_vec();
    let before = victims.len();
    for name in instances {
        let member = cx.snapshot.get(&api.instance, live.namespace(), name).filter(|each| each.is_controlled_by(live));
        if !member.ok_or_else(|| no_such_instance(live, name))?.is_terminating() && !victims.contains(&json!(name)) {
            victims.push(json!(name));
        }
    }
    let added = victims.len() - before;
    if added > 0 {
        set(draft.edit_first(live), &["spec", "scaleStrategy", api.victims], Value::Array(victims));
    }
    Ok(added)
}

/// A stateful set only drops its highest ordinals. Returns the count without the named ones.
pub fn refuse_inner_ordinals(
    live: &Object,
    replicas: usize,
    instances: &[String],
    asked: Option<usize>,
    restart: Command,
) -> Result<usize> {
    let had = replicas.max(count(&live.value()["spec"]["replicas"]).unwrap_or(0));
    let slot = |name: &String| {
        ordinal_in(name, live.name()).filter(|&slot| slot < had).ok_or_else(|| no_such_instance(live, name))
    };
    let going = instances.iter().map(slot).collect::<Result<BTreeSet<_>>>()?;
    let left = replicas - going.range(..replicas).count();
    let inner: Vec<_> = going.range(..asked.unwrap_or(left)).map(|slot| format!("{}-{slot}", live.name())).collect();
    match inner.first() {
        None => Ok(left),
        Some(first) => Err(Problem::refused(format!(
            "{live} is stateful: it would keep {} and drop its highest ordinals instead",
            name_some(&inner)
        ))
        .with_hint(format!("to replace an instance, run: {}", restart.flag("--instance", first)))),
    }
}

fn no_such_instance(set: &Object, name: &str) -> Problem {
    Problem::error(format!("{set} has no instance named {name:?}")).with_hint(hint::on("get", set))
}
