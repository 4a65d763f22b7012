//! Deleting pods by hand: to free a stranded one, or to restart them.

use super::ending::is_paused;
use super::pass;
use super::world::{Member, State, World};
use crate::model::{Action, Cause, Notice, Problem, Reason, Result, Write, hint, name_some};
use crate::sim::Rescue;

/// The broken pods that the controller leaves outdated, though new ones would get the desired template.
pub fn rescues(mut world: World) -> Vec<Rescue> {
    if is_paused(&world) || world.spec.object.is_terminating() {
        return Vec::new();
    }
    // A pod that runs but never passes its probe looks like one that is loading, and is not worth the wait.
    for member in world.wanted.iter_mut().filter(|member| member.gap.is_some() && member.is_starting()) {
        member.state = State::Broken;
    }
    pass::run(&mut world, Cause::list(["spec.replicas"]));
    let stranded = world.wanted.iter().filter(|member| member.state == State::Broken && !returns_old(&world, member));
    let rescue = |member: &Member| {
        let step = world.step(member, Action::Recreate, member.gap.as_ref()?.causes.clone());
        Some(Rescue { step, write: Write::delete(&member.pod.as_ref()?.0) })
    };
    stranded.filter_map(rescue).collect()
}

pub fn check_restart(world: &World) -> Result<Vec<Notice>> {
    let set = &world.spec.object;
    if set.is_terminating() {
        return Err(Problem::refused(format!("{set} is being deleted, so its pods would not come back")));
    }
    let surplus = name_some(world.condemned.iter().filter(|member| member.exists()).map(|member| &member.name));
    // A restart of the broken pod is what lets a stalled scale-in go on.
    if !surplus.is_empty() && world.wanted.iter().all(|member| member.state != State::Broken) {
        let message = format!("{set} is scaling in, so {surplus} would not come back");
        return Err(Problem::refused(message).with_hint(hint::on("rollout status", set)));
    }
    let warn = |code, consequence: &str, test: &dyn Fn(&Member) -> bool| {
        let names =
            name_some(world.wanted.iter().filter(|member| member.exists() && test(member)).map(|member| &member.name));
        (!names.is_empty()).then(|| Notice::new(code, format!("{consequence}: {names}")))
    };
    let warnings = [
        warn(Reason::RestartUpdates, "these come back with the newest template", &|member| {
            member.gap.is_some() && !returns_old(world, member)
        }),
        warn(Reason::RestartReverts, "these are below the partition, and come back with the old template", &|member| {
            member.gap.is_none() && returns_old(world, member)
        }),
        warn(Reason::OrderedUnready, "under OrderedReady no higher pod comes back until these are ready", &|member| {
            world.spec.ordered && member.state != State::Available
        }),
        (!surplus.is_empty())
            .then(|| Notice::new(Reason::RestartScalesIn, format!("these do not come back: {surplus}"))),
        world.dialect.loss(set, Action::Recreate),
    ];
    Ok(warnings.into_iter().flatten().collect())
}

fn returns_old(world: &World, member: &Member) -> bool {
    member.returns_old && world.old_gap.is_some()
}
