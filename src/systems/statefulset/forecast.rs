//! Turns the controller's passes into an answer.

use std::collections::BTreeSet;

use serde_json::Value;

use super::revisions::template_changes;
use super::world::{State, World};
use super::{TEMPLATE, UpdatePolicy, ending, pass, volumes};
use crate::model::value::remove;
use crate::model::{Action, Cause, FieldChange, FieldPath, Notice, Reason, Step, diff, name_some};
use crate::sim::{Context, End, SetForecast};

const SCALING_FIELDS: [&str; 3] = ["spec.replicas", "spec.ordinals", "spec.reserveOrdinals"];

pub fn forecast(mut world: World, cx: Context) -> SetForecast {
    let mut forecast = starting_point(&world, cx);
    if let Some(end) = objection(&world) {
        return SetForecast { end, ..forecast };
    }
    let paths = forecast.changes.iter().map(|change| &change.path);
    let is_among = |fields: &[&str], path: &FieldPath| fields.iter().any(|field| path.is_within(field));
    forecast.ignored = paths.clone().filter(|path| is_among(world.rules.inert, path)).cloned().collect();
    let scaling: Vec<_> = paths.filter(|path| is_among(&SCALING_FIELDS, path)).collect();
    let scaling = if scaling.is_empty() { Cause::list(["spec.replicas"]) } else { Cause::list(scaling) };
    let leaving = volumes::leaving_now(&world);
    forecast.assumptions = assumptions(&world);

    let run = pass::run(&mut world, scaling);
    let outdated = world.wanted.iter().filter(|member| member.exists() && member.gap.is_some());
    forecast.remaining = outdated.map(|member| member.name.clone()).collect();
    forecast.end = ending::end(&world, run.obstacle.as_ref(), &forecast.remaining);
    forecast.waves = run.waves;
    forecast.warnings = warnings(&world, &forecast.waves);
    volumes::add(&world, &leaving, &mut forecast, cx);
    forecast
}

fn starting_point(world: &World, cx: Context) -> SetForecast {
    let existing = || world.members().filter(|member| member.exists());
    let instances = existing().count();
    SetForecast {
        name: world.spec.object.name().to_owned(),
        role: world.dialect.part(&world.spec.object),
        controller: world.dialect.controller(cx.overrides),
        instances,
        pods: instances,
        ready: existing().filter(|member| member.state == State::Available).count(),
        resources: existing().map(|member| member.resources).sum(),
        changes: changes(world),
        unmounted: volumes::unmounted(world),
        ..SetForecast::default()
    }
}

fn changes(world: &World) -> Vec<FieldChange> {
    let Some(live) = &world.live else { return Vec::new() };
    let outside_template = |spec: &Value| {
        let mut rest = spec.clone();
        remove(&mut rest, &["template"]);
        rest
    };
    let mut changes = diff::changes("spec", &outside_template(live.value()), &outside_template(world.spec.value()));
    changes.extend(template_changes(world.dialect, world.rules.policy, live.template(), world.spec.template()));
    changes
}

fn objection(world: &World) -> Option<End> {
    let set = &world.spec.object;
    let refusal = world.dialect.objection(world.live.as_ref(), &world.spec, &world.rules);
    refusal.or_else(|| set.is_terminating().then(|| End::being_deleted(set))).or_else(|| ending::without_claims(world))
}

fn assumptions(world: &World) -> Vec<Notice> {
    let gaps = || world.wanted.iter().filter_map(|member| Some((&member.name, member.gap.as_ref()?)));
    let mut assumptions = if gaps().next().is_some() { world.rules.assumptions.clone() } else { Vec::new() };
    let unknown = name_some(gaps().filter(|(_, gap)| !gap.certain).map(|(name, _)| name));
    if !unknown.is_empty() {
        let message =
            format!("no ControllerRevision was read, so the template of {unknown} is taken to need a new pod");
        assumptions
            .push(Notice::new(Reason::RevisionGuessed, message).with_hint("add controllerrevisions to the snapshot"));
    }
    let starting = name_some(world.wanted.iter().filter(|member| member.is_starting()).map(|member| &member.name));
    if !starting.is_empty() && (gaps().next().is_some() || world.spec.ordered) {
        assumptions
            .push(Notice::new(Reason::StillStarting, format!("these are not ready yet, but will be: {starting}")));
    }
    assumptions
}

fn warnings(world: &World, waves: &[Vec<Step>]) -> Vec<Notice> {
    let mut warnings = world.rules.warnings.clone();
    let steps = || waves.iter().flatten();
    let forced = steps().filter(|step| step.action == Action::Recreate).flat_map(|step| step.causes.iter());
    let forced: BTreeSet<_> = forced.map(|cause| &cause.path).filter(|path| path.is_within(TEMPLATE)).collect();
    if world.rules.policy == UpdatePolicy::InPlaceIfPossible && !forced.is_empty() {
        let message =
            format!("InPlaceIfPossible does not prevent new pods: {} cannot change in place", name_some(forced));
        warnings.push(Notice::new(Reason::NotInPlace, message));
    }
    let worst = steps().map(|step| step.action).max();
    warnings.extend(worst.and_then(|action| world.dialect.loss(&world.spec.object, action)));
    warnings
}
