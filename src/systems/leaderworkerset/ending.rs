//! What is said about a rollout: why it rests, what it does to claims, and what frees it.

use std::collections::BTreeMap;

use super::rollout::{Group, Rollout};
use super::spec::{TOPOLOGY, Template};
use super::{is_old_release, is_paused};
use crate::model::{
    Action, CLAIM, Cause, Fate, FieldChange, FieldPath, Notice, POD, Reason, Step, Volume, Write, diff, hint, name_some,
};
use crate::sim::{Context, End, KUBERNETES, Member, Rescue, SetForecast};
use crate::systems::statefulset::{MAX_UNAVAILABLE_GATE, STATEFUL_SET};

pub fn describe_change(state: &Rollout, forecast: &mut SetForecast) {
    let (Some(live), desired) = (&state.live, &state.spec.object) else { return };
    forecast.changes = diff::of_specs_beside("leaderWorkerTemplate", live, desired);
    forecast.changes.retain(|change| !change.path.is_within("spec.networkConfig"));
    forecast.changes.extend(Template::of(&live.value()["spec"]).changes_to(&state.spec.template));
    for key in TOPOLOGY.into_iter().filter(|key| live.annotation(key) != desired.annotation(key)) {
        let (path, [from, to]) =
            (FieldPath::from("metadata.annotations").key(key), [live, desired].map(|it| it.annotation(key).into()));
        forecast.changes.push(FieldChange::new(path, from, to, Some(Action::Recreate)));
    }
    state.start.are_assumed.then(|| forecast.assume_members(live));
}

pub fn refusal(state: &Rollout, cx: Context) -> Option<End> {
    let running = state.start.leaders.and_then(|set| state.start.templates[set.update].as_ref());
    if let Some(refusal) = state.spec.refusal(running) {
        return Some(End::Rejected(refusal));
    }
    let is_new = running.is_none_or(|running| !running.is(&state.spec.template));
    if let Some((index, why)) = (0..2).filter(|_| is_new).find_map(|it| Some((it, state.spec.template.pod_error(it)?)))
    {
        let notice = |who| Notice::new(Reason::InvalidSpec, format!("the API server refuses {who}: {why}"));
        return Some(match index {
            0 => End::Rejected(notice("the leaders' StatefulSet")),
            _ => End::Unknown(notice("the workers of each group whose leader has been replaced")),
        });
    }
    let live = state.live.as_ref()?;
    let restarted = state.start.found.values().flat_map(|found| &found.view.pods).find(|pod| pod.restarts > 0);
    let starts_recreating =
        state.spec.template.recreates_on_restart() && running.is_some_and(|it| !it.recreates_on_restart());
    let frees_broken = cx.overrides.version(KUBERNETES).is_some_and(|version| version >= (1, 37, None));
    let has_run = live.value()["status"]["replicas"].as_u64() > Some(0);
    let notice = if is_old_release(live) {
        let message = format!("a release before 0.9 runs {live}, and its surges and budgets are not modelled");
        Notice::new(Reason::VersionMismatch, message)
    } else if has_run && state.start.leaders.is_none() && !cx.snapshot.covers(&STATEFUL_SET) {
        Notice::new(Reason::NotRead, format!("the StatefulSets of {live} were not read"))
            .with_hint("let this user read statefulsets, or add them to the snapshot")
    } else if let Some(pod) = restarted.filter(|_| starts_recreating) {
        let message =
            format!("pod {} has restarted, so the new restartPolicy recreates groups outside the budget", pod.name);
        Notice::new(Reason::GroupRecreated, message).with_hint("run rollout restart first")
    } else if frees_broken
        && state.gate.0
        && state.groups.values().any(|it| it.leader.is_broken() && state.is_outdated(it))
    {
        return Some(End::not_modelled("what Kubernetes 1.37 does with an unready leader"));
    } else {
        return None;
    };
    Some(End::Unknown(notice))
}

pub fn conclude(state: &Rollout, steps: &[&Step], forecast: &mut SetForecast, cx: Context) {
    let (spec, object) = (&state.spec, &state.spec.object);
    let outdated: Vec<_> = state.groups.iter().filter(|(_, group)| state.is_outdated(group)).collect();
    forecast.remaining = outdated.iter().map(|(_, group)| group.name.clone()).collect();
    let broken = name_some(state.groups.values().filter(|it| !it.is_ready()).map(|it| &it.name));
    let surplus = name_some(state.groups.range(spec.replicas..).map(|(_, it)| &it.name));
    forecast.end = if outdated.iter().any(|(at, _)| **at >= spec.partition) {
        End::Blocked(blocked(state, &broken))
    } else if !outdated.is_empty() {
        let (code, why, verb) = match is_paused(spec) {
            true => (Reason::Paused, "the update is paused".to_owned(), "resume"),
            false => (Reason::Partition, format!("the partition is {}", spec.partition), "rollout promote"),
        };
        let kept = if surplus.is_empty() { String::new() } else { format!(", and the surge {surplus} stays") };
        let message = format!("{why}, which leaves {} outdated{kept}", name_some(&forecast.remaining));
        End::Held(Notice::new(code, message).with_hint(hint::on(verb, object)))
    } else if !surplus.is_empty() && !broken.is_empty() {
        let message = format!("the surge {surplus} stays until {broken} is ready");
        End::Blocked(Notice::new(Reason::SurgeStays, message).with_hint(hint::on("get", object)))
    } else {
        End::Finished
    };
    add_pace(state, steps, forecast);
    add_volumes(state, forecast, cx);
    let guessed = name_some(
        state.start.found.values().filter(|it| state.start.templates[it.revision].is_none()).map(|it| &it.view.name),
    );
    if !guessed.is_empty() {
        let message = format!("no ControllerRevision was read, so {guessed} are taken to have another template");
        forecast.assumptions.push(Notice::new(Reason::RevisionGuessed, message));
    }
}

fn blocked(state: &Rollout, broken: &str) -> Notice {
    let object = &state.spec.object;
    if let Some(group) = stranded(state).next() {
        let message =
            format!("the leader of {} is not ready, and the StatefulSet has no budget to replace it", group.name);
        return Notice::new(Reason::Stranded, message).with_hint(hint::restart(object, &group.name));
    }
    let old = state.groups.values().find(|group| !group.is_ready() && state.is_outdated(group));
    let hint = old.map_or_else(|| hint::on("rollout undo", object), |group| hint::restart(object, &group.name));
    Notice::new(Reason::BudgetUsed, format!("the budget of {object} is used up by {broken}")).with_hint(hint)
}

/// The outdated groups that only their own unready leaders keep from being replaced.
fn stranded(state: &Rollout) -> impl Iterator<Item = &Group> {
    let partition = state.leaders.filter(|_| state.gate.0).map_or(usize::MAX, |set| set.partition);
    state
        .groups
        .range(partition..)
        .rev()
        .map(|(_, group)| group)
        .filter(|it| it.leader.is_broken() && state.is_outdated(it))
}

pub fn rescues(state: &Rollout, cx: Context) -> Vec<Rescue> {
    let rescue = |group: &Group| {
        let leader = cx.snapshot.get(&POD, state.spec.object.namespace(), &group.name)?;
        let step = group.step(Action::Recreate, &Cause::list(["spec.leaderWorkerTemplate"]));
        Some(Rescue {
            step: Step { after: state.spec.template.footprint.clone(), ..step },
            write: Write::delete(leader),
        })
    };
    stranded(state).filter(|group| !loses_claims(state, group)).filter_map(rescue).collect()
}

/// The workers' claims belong to a StatefulSet that goes with their leader.
pub fn loses_claims(state: &Rollout, group: &Group) -> bool {
    group.size > 1 && state.template(group.revision).deletes_claims("whenDeleted")
}

/// The StatefulSet goes on as soon as a leader is ready, so groups overlap as far as the window lets them.
fn add_pace(state: &Rollout, steps: &[&Step], forecast: &mut SetForecast) {
    let (spec, (gate, ground)) = (&state.spec, state.gate);
    let rolled = steps.iter().filter(|step| step.action == Action::Recreate).count();
    let has_window = state.gone.iter().all(|(group, _)| group.has_topology || group.revision != state.wanted);
    let is_wide = spec.budget() + spec.surge() > 1;
    let has_broken_leader = state.start.found.values().any(|it| it.leader.is_some_and(|leader| leader.is_broken()));
    if let Some(ground) = ground.filter(|_| (rolled > 0 && is_wide) || has_broken_leader) {
        let message = format!("the gate {MAX_UNAVAILABLE_GATE} is {}: {ground}", if gate { "on" } else { "off" });
        let hint = format!("if it is not, pass --assume {MAX_UNAVAILABLE_GATE}={}", !gate);
        forecast.assumptions.push(Notice::new(Reason::FeatureGate, message).with_hint(hint));
    }
    forecast.overlap = if has_window { (!gate).then(|| spec.budget() + spec.surge()) } else { Some(rolled) };
    if spec.template.size == 1 || rolled == 0 || (has_window && (gate || !is_wide || spec.budget() == 0)) {
        return;
    }
    let untouched = forecast.ready.min(spec.replicas).saturating_sub(rolled);
    let fewest = if has_window { untouched.max(spec.replicas.saturating_sub(spec.budget())) } else { untouched };
    forecast.fewest_ready = Some(fewest);
    let message = format!(
        "each leader of {} is replaced once the last is ready, without its workers, so the ready groups may fall to {fewest}",
        spec.object
    );
    forecast.warnings.push(Notice::new(Reason::GroupsOverlap, message));
}

fn add_volumes(state: &Rollout, forecast: &mut SetForecast, cx: Context) {
    let (wanted, namespace) = (&state.spec.template, state.spec.object.namespace());
    let claims = |group: &Group| -> Vec<(usize, &str, String)> {
        let of_template =
            |name| (0..group.size).map(move |index| (index, name, format!("{name}-{}", group.pod(index))));
        wanted.claim_templates().flat_map(of_template).collect()
    };
    if wanted.claim_templates().next().is_none() {
        return;
    }
    let first: BTreeMap<_, _> = state.start.found.values().map(|it| (&it.view.name, it.view.expected_pods)).collect();
    let existed = |group: &Group, index: usize, name: &str| match cx.snapshot.get(&CLAIM, namespace, name) {
        Some(claim) => !claim.is_terminating(),
        None => first.get(&group.name).is_some_and(|size| index < *size),
    };
    let (mut fates, mut reused) = (BTreeMap::new(), Vec::new());
    for (group, action) in &state.gone {
        for (index, _, name) in claims(group) {
            let is_scaled = *action == Action::Delete && wanted.deletes_claims("whenScaled");
            let goes = if index == 0 { is_scaled } else { loses_claims(state, group) };
            let stays_alone = *action == Action::Delete || index >= wanted.size;
            let fate = match (existed(group, index, &name), goes) {
                (true, true) => Some(Fate::Deleted),
                (true, false) => stays_alone.then_some(Fate::Retained),
                (false, false) => Some(Fate::Created),
                (false, true) => None,
            };
            fates.extend(fate.map(|fate| (name.clone(), Volume::new(name, fate))));
        }
    }
    for group in state.groups.values() {
        for (index, _, name) in claims(group) {
            let is_new = first.get(&group.name).is_none_or(|size| index >= *size);
            if !existed(group, index, &name) {
                fates.insert(name.clone(), Volume::new(name, Fate::Created));
            } else if is_new {
                reused.push(name);
            } else if index > 0 && state.is_outdated(group) && loses_claims(state, group) {
                fates.insert(name.clone(), Volume::new(name, Fate::Deleted).later());
            }
        }
    }
    let outdated = state.groups.values().filter(|group| state.is_outdated(group));
    for group in state.gone.iter().map(|(group, _)| group).chain(outdated) {
        let is_dropped = |(index, claim, _): &(usize, &str, String)| {
            state.template(group.revision).mounts(*index, claim)
                && !wanted.mounts(*index, claim)
                && *index < wanted.size
        };
        forecast
            .unmounted
            .extend(claims(group).into_iter().filter(is_dropped).map(|(index, _, name)| (group.pod(index), name)));
    }
    forecast.volumes = fates.into_values().collect();
    if !reused.is_empty() {
        let message = format!("new pods get existing volumes, with their data: {}", name_some(reused));
        forecast.warnings.push(Notice::new(Reason::VolumeReused, message));
    }
}

/// What the deletion of the whole set does to claims.
pub fn volumes_on_deletion(state: &Rollout) -> Vec<Volume> {
    let (mut volumes, template) = (Vec::new(), &state.spec.template);
    for (group, claim) in state.groups.values().flat_map(|group| template.claim_templates().map(move |it| (group, it)))
    {
        for index in 0..group.size {
            let goes = if index == 0 { template.deletes_claims("whenDeleted") } else { loses_claims(state, group) };
            volumes.push(Volume::new(
                format!("{claim}-{}", group.pod(index)),
                if goes { Fate::Deleted } else { Fate::Retained },
            ));
        }
    }
    volumes
}
