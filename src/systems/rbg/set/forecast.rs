//! The forecast for a set that is changed directly.

use serde_json::Value;

use super::spec::{Pattern, SetSpec};
use crate::model::value::remove;
use crate::model::{Action, FieldChange, Notice, Reason, Result, Step, Write, diff};
use crate::sim::{Change, Context, End, Rescue, SetForecast};
use crate::systems::rbg::address::Address;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::effect::{Effect, is_restart_policy};
use crate::systems::rbg::release::Release;
use crate::systems::rbg::simulation::{Simulation, disregarded};

/// What the simulation cannot say.
pub struct Setting {
    live: Option<SetSpec>,
    assumptions: Vec<Notice>,
    objection: Option<End>,
}

pub fn simulate(change: Change, cx: Context) -> Result<(Simulation, Setting)> {
    let sets: Vec<_> = change.live.into_iter().chain([change.desired]).collect();
    let detected = Release::detect(Api::of(change.desired), &sets, cx);
    let read = |set| SetSpec::read(set, detected.release, Address::of_set(set));
    let (live, desired) = (change.live.map(read).transpose()?, read(change.desired)?);
    let objection = objection(live.as_ref(), &desired, cx);
    let mut simulation = match &live {
        Some(live) => Simulation::of(live.clone(), cx)?,
        None => Simulation::of_new(desired.clone(), cx)?,
    };
    if objection.is_none() {
        simulation.adopt(desired);
        simulation.run();
    }
    Ok((simulation, Setting { live, assumptions: detected.assumptions, objection }))
}

pub fn forecast(change: Change, cx: Context) -> Result<SetForecast> {
    let (simulation, setting) = simulate(change, cx)?;
    let desired = SetSpec::read(change.desired, simulation.spec().release, Address::of_set(change.desired))?;
    let mut forecast = simulation.into_forecast();
    forecast.role = change.desired.label(desired.release.api.role_label).map(str::to_owned);
    forecast.assumptions.extend(setting.assumptions);
    if let Some(objection) = setting.objection {
        forecast.end = objection;
    }
    let outside_template = |spec: &SetSpec| {
        let mut fields = spec.object.value()["spec"].clone();
        remove(&mut fields, &[spec.release.api.template]);
        fields
    };
    if let Some(live) = &setting.live {
        forecast.changes = diff::changes("spec", &outside_template(live), &outside_template(&desired));
    }
    describe_change(setting.live.as_ref(), &desired, &mut forecast);
    Ok(forecast)
}

fn objection(live: Option<&SetSpec>, desired: &SetSpec, cx: Context) -> Option<End> {
    let set = &desired.object;
    let reselected = live.is_some_and(|live| {
        [live, desired].iter().all(|spec| spec.pattern == Pattern::Stateful) && live.selector() != desired.selector()
    });
    let unknown = |code, message: String| Some(End::Unknown(Notice::new(code, message)));
    if let Some(mismatch) = Release::mismatch(set, cx.overrides) {
        Some(End::Unknown(mismatch))
    } else if set.is_terminating() {
        Some(End::being_deleted(set))
    } else if reselected && desired.flaw().is_none() {
        unknown(
            Reason::FieldNotModelled,
            format!("a new spec.selector is not modelled: {set} may lose sight of its instances"),
        )
    } else {
        desired.flaw()
    }
}

/// Adds the changes of template and pattern to those in `forecast`, and says which have no effect.
pub fn describe_change(live: Option<&SetSpec>, desired: &SetSpec, forecast: &mut SetForecast) {
    if let Some(live) = live {
        let mut changes = Effect::between(&live.template, &desired.template, &desired.address.templates).changes;
        if desired.always_replaces() {
            changes.iter_mut().for_each(|change| change.effect = Some(Action::Recreate));
        }
        let mut causes = forecast.waves.iter().flatten().flat_map(|step| step.causes.iter());
        if !desired.always_replaces() && causes.any(|cause| is_restart_policy(&cause.path)) {
            let policies = changes.iter_mut().filter(|change| is_restart_policy(&change.path));
            policies.for_each(|change| change.effect = Some(Action::Recreate));
        }
        forecast.ignored.extend(changes.iter().filter(|each| each.effect.is_none()).map(|each| each.path.clone()));
        forecast.changes.extend(changes);
        if live.pattern != desired.pattern {
            let [from, to] = [live, desired].map(|spec| Value::from(format!("{:?}", spec.pattern)));
            forecast.changes.push(FieldChange { path: desired.pattern_path(), from, to, effect: Some(Action::Delete) });
        }
    }
    let updates = forecast.waves.iter().flatten().any(|step| matches!(step.action, Action::Restart | Action::Recreate));
    for (path, notice) in disregarded(desired) {
        let changed = forecast.changes.iter().any(|change| change.path.starts_with(&path));
        forecast.warnings.extend((changed || updates).then_some(notice));
        forecast.ignored.extend(changed.then_some(path));
    }
}

/// Deleting an instance of a stateful set has it made anew. RBG instances have no volumes to lose.
pub fn rescues_of(simulation: &Simulation, cx: Context) -> Vec<Rescue> {
    let spec = simulation.spec();
    let rescue = |step: Step| {
        let instance = cx.snapshot.get(&spec.release.api.instance, spec.object.namespace(), step.instance.as_ref()?)?;
        Some(Rescue { step, write: Write::delete(instance) })
    };
    simulation.rescues().into_iter().filter_map(rescue).collect()
}
