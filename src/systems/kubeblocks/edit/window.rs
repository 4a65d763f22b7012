//! Canaries, and the pause of an owned set, through `rollingUpdate.replicas`.
//!
//! The whole strategy is borrowed and given back, since a window needs a type and a budget beside it.

use serde_json::{Value, json};

use super::Place;
use crate::model::value::{count, remove, set, set_default};
use crate::model::{Draft, Notice, Problem, Reason, Result, hint};
use crate::sim::hold::{Hold, Holding};
use crate::sim::{End, SetForecast};
use crate::systems::kubeblocks::release::{Release, Window};

const STRATEGY: &str = "instanceUpdateStrategy";

pub fn pause(place: &Place, draft: &mut Draft) -> Result<()> {
    change_hold(place, draft, |hold| hold.pause(with_window(hold.unpaused_limit(), 0)))?;
    let message = "a Component resets spec.paused, so updates are held with rollingUpdate.replicas: 0 instead. \
        Scaling goes on, and a new or replaced pod may get the newest template";
    draft.warn(Notice::new(Reason::PauseLimits, message));
    Ok(())
}

pub fn resume(place: &Place, draft: &mut Draft) -> Result<()> {
    change_hold(place, draft, Hold::resume)
}

pub fn canary(place: &Place, count: usize, release: &Release, draft: &mut Draft) -> Result<()> {
    if release.traits.window == Window::PerPass {
        let message =
            format!("KubeBlocks 1.0.2 cannot hold a canary: it updates all of {} whatever the limit", place.title());
        return Err(
            Problem::refused(message).with_hint("try the change on an instance template, or upgrade KubeBlocks")
        );
    }
    if load(place, draft.current(place.object))?.unpaused_limit()["type"] == "OnDelete" {
        let message = format!("{} has the strategy OnDelete, under which a canary updates nothing", place.title());
        return Err(Problem::refused(message).with_hint("to update one instance, use rollout restart with --instance"));
    }
    if place.is_sharding() {
        draft.warn(Notice::new(Reason::AllShards, format!("the canary counts in each shard of {}", place.title())));
    }
    change_hold(place, draft, |hold| hold.canary(with_window(hold.unpaused_limit(), count)))
}

pub fn promote(place: &Place, count: Option<usize>, release: &Release, draft: &mut Draft) -> Result<()> {
    match count {
        Some(count) => canary(place, count, release, draft),
        None => change_hold(place, draft, end_canary),
    }
}

pub fn is_held(place: &Place, draft: &Draft) -> bool {
    !place.drafted(draft)[STRATEGY]["rollingUpdate"]["replicas"].is_null()
}

/// Names a closed window as the pause that it is.
pub fn name_pause(place: &Place, forecast: &mut SetForecast) -> Result<()> {
    let owner = place.object;
    let hold = load(place, owner.value())?;
    if hold.is_paused() && matches!(&forecast.end, End::Held(reason) if reason.code == Reason::Window) {
        forecast.end =
            End::Held(Notice::new(Reason::Paused, format!("{owner} is paused")).with_hint(hint::on("resume", owner)));
    }
    Ok(())
}

pub fn hold(place: &Place, what: &Holding, draft: &mut Draft) -> Result<()> {
    let live = place.object.value();
    let mut held = load(place, live)?;
    match what {
        Holding::Keep(applied) => {
            let (paused, strategy) = (
                |root: &Value| place.fields(root)["paused"].clone(),
                |root: &Value| place.fields(root)[STRATEGY].clone(),
            );
            if paused(live) == true && !applied.resumes(paused) {
                set(place.edit(draft)?, &["paused"], json!(true));
            }
            let given = strategy(applied.manifest);
            let is_ended = applied.changes(|root| window(&strategy(root)).clone(), window(held.original()))
                || given["type"] == "OnDelete";
            if !held.holds() || is_ended {
                return Ok(());
            }
            if applied.changes(strategy, held.original()) {
                held.rebase(given, |own, limit| with_window(own, count(window(limit)).unwrap_or_default()));
            }
            store(place, &held, draft)
        }
        // The window is a count already, but it does not bind a new member.
        Holding::Fit(count) if held.holds() && count.now > count.before && count.updated.len() < count.before => {
            let message =
                format!("KubeBlocks gives the newest template to each instance that is added to {}", place.title());
            draft.warn(
                Notice::new(Reason::HoldPassed, message).with_hint("to add instances of the old one, undo first"),
            );
            Ok(())
        }
        Holding::EndCanary if load(place, draft.current(place.object))?.is_canary() => {
            change_hold(place, draft, end_canary)
        }
        Holding::Fit(_) | Holding::EndCanary => Ok(()),
    }
}

fn end_canary(hold: &mut Hold) {
    let mut open = hold.original().clone();
    remove(&mut open, &["rollingUpdate", "replicas"]);
    hold.promote(open);
}

fn window(strategy: &Value) -> &Value {
    &strategy["rollingUpdate"]["replicas"]
}

fn load(place: &Place, root: &Value) -> Result<Hold> {
    Hold::load(root, place.part.as_deref(), &place.fields(root)[STRATEGY])
}

fn change_hold(place: &Place, draft: &mut Draft, change: impl FnOnce(&mut Hold)) -> Result<()> {
    let mut hold = load(place, draft.current(place.object))?;
    change(&mut hold);
    store(place, &hold, draft)
}

fn store(place: &Place, hold: &Hold, draft: &mut Draft) -> Result<()> {
    match hold.save(draft.edit(place.object), place.part.as_deref())? {
        Value::Null => drop(remove(place.edit(draft)?, &[STRATEGY])),
        strategy => set(place.edit(draft)?, &[STRATEGY], strategy),
    }
    Ok(())
}

/// Instances are refused without a type, and a Component ignores a budget that comes after a window.
fn with_window(strategy: &Value, replicas: usize) -> Value {
    let mut strategy = strategy.clone();
    set(&mut strategy, &["type"], json!("RollingUpdate"));
    set(&mut strategy, &["rollingUpdate", "replicas"], json!(replicas));
    set_default(&mut strategy, &["rollingUpdate", "maxUnavailable"], json!(1));
    strategy
}
