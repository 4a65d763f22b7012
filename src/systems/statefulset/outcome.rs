//! What is said about a set: how its pods are, why it rests, what becomes of its claims, what a restart meets.

use std::collections::BTreeSet;

use super::set::Set;
use super::spec::Strategy;
use super::{Spec, TEMPLATE};
use crate::model::value::{count, items};
use crate::model::{
    Action, CLAIM, CONTROLLER_REVISION, Fate, Health, InstanceView, Notice, Object, POD, Problem, Query, Reason,
    Result, Selector, SetView, Step, Volume, hint, name_some,
};
use crate::pod::template::{is_mounted, lost_claims};
use crate::sim::hold::Hold;
use crate::sim::ordinal::{Obstacle, Slot, SlotState, UpdatePolicy};
use crate::sim::{Context, End, SetForecast, view_of};

const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const NAMES_READ: usize = 50;

pub fn queries(set: &Object) -> Vec<Query> {
    let spec = &set.value()["spec"];
    let labelled = |kind, selector: Option<Selector>| {
        selector
            .filter(|selector| !selector.is_empty())
            .map(|selector| Query::labelled(kind, set.namespace(), selector))
    };
    // Claims carry the selector's plain labels only.
    let of_claims = Selector::from_value(&serde_json::json!({"matchLabels": spec["selector"]["matchLabels"]}));
    let of_claims = of_claims.filter(|_| !items(&spec["volumeClaimTemplates"]).is_empty());
    // A pod that the selector misses may still hold a name, as after the set was made anew with another selector.
    let (start, replicas) = (count(&spec["ordinals"]["start"]).unwrap_or(0), count(&spec["replicas"]).unwrap_or(1));
    let names: Vec<_> =
        (start..).take(replicas.min(NAMES_READ)).map(|ordinal| format!("{}-{ordinal}", set.name())).collect();
    let lacks_pods = replicas > 0 && count(&set.value()["status"]["replicas"]).unwrap_or(0) == 0;
    let namesakes = lacks_pods.then(|| Selector::default().and_in(POD_NAME_LABEL, names.iter().map(String::as_str)));
    let optional = [Query::selected_by(CONTROLLER_REVISION, set), labelled(CLAIM, of_claims), labelled(POD, namesakes)];
    Query::selected_by(POD, set).into_iter().chain(optional.into_iter().flatten().map(Query::optional)).collect()
}

pub fn view(state: &Set, live: &Object, cx: Context) -> SetView {
    let mut wanted: Vec<_> = state.slots.update_order().into_iter().map(|at| &state.slots.wanted[at]).collect();
    if wanted.iter().any(|slot| state.missing_claim(slot).is_some()) {
        // The controller makes no pod above the first of these.
        wanted.sort_by_key(|slot| slot.ordinal);
    }
    let (mut instances, mut unowned) = (Vec::new(), Vec::new());
    for member in state.slots.condemned.iter().rev().chain(wanted) {
        match &member.pod {
            Some((pod, _)) if member.state == SlotState::Taken || !pod.is_controlled_by(live) => {
                // One that is on its way out, as after a deletion of the set, needs no adoption.
                unowned.extend((!pod.is_terminating()).then(|| pod.reference()));
            }
            // Pods that were only assumed must not make a set from a cluster look finished.
            None if !member.exists() || !live.is_manifest() => {}
            _ => instances.push(instance(state, member, cx)),
        }
    }
    SetView {
        role: state.dialect.part(live),

        desired: state.spec.replicas,
        budget: state.slots.rules.budget,
        min_ready_seconds: state.slots.rules.min_ready_seconds,

        paused: is_paused(state),
        instances,
        unowned,
        ..view_of(live, state.dialect.controller(cx.overrides), cx)
    }
}

fn instance(state: &Set, member: &Slot, cx: Context) -> InstanceView {
    let pod = member.pod.as_ref().map(|(_, pod)| pod);
    let view = InstanceView::of_pod(&member.name, pod, state.slots.rules.min_ready_seconds, cx.now);
    let is_hooked = member.state == SlotState::Hooked;
    InstanceView {
        revision: member.revision().rsplit('-').next().unwrap_or_default().to_owned(),
        updated: member.pod_is_updated,
        health: if is_hooked || member.marks.settling { view.health.max(Health::Starting) } else { view.health },
        waiting: (is_hooked && !member.is_terminating()).then(|| awaits_hook(&member.name)),
        ..view
    }
}

/// Whether the update is paused, by the set's own flag or by a borrowed partition.
pub fn is_paused(state: &Set) -> bool {
    state.slots.rules.paused
        || Hold::load(state.spec.object.value(), None, &state.spec.rolling_update()["partition"])
            .is_ok_and(|hold| hold.is_paused())
}

/// The controller tries to add a missing claim to a running pod, is refused, and gets no further.
pub fn without_claims(state: &Set) -> Option<End> {
    let (member, claim) = state.slots.wanted.iter().find_map(|member| Some((member, state.missing_claim(member)?)))?;
    let message =
        format!("pod {} does not mount {claim}, and the controller fails at it: no pod can gain a volume", member.name);
    Some(End::Blocked(
        Notice::new(Reason::StorageMismatch, message).with_hint(hint::on("rollout restart", &state.spec.object)),
    ))
}

fn awaits_hook(name: &str) -> Notice {
    Notice::new(Reason::LifecycleHook, format!("pod {name} waits for a lifecycle hook"))
        .with_hint("whatever serves spec.lifecycle must change the hook's labels or finalizers on that pod")
}

pub fn held(state: &Set, remaining: &[String]) -> Notice {
    let (set, pods) = (&state.spec.object, name_some(remaining));
    let (code, why, verb) = if state.spec.strategy == Strategy::OnDelete {
        (Reason::OnDelete, "the strategy is OnDelete".to_owned(), "rollout restart")
    } else if is_paused(state) {
        (Reason::Paused, "the update is paused".to_owned(), "resume")
    } else {
        (Reason::Partition, format!("the partition is {}", state.spec.partition), "rollout promote")
    };
    let message = format!("{why}, so {} of {} stay outdated: {pods}", remaining.len(), state.spec.replicas);
    Notice::new(code, message).with_hint(hint::on(verb, set))
}

pub fn blocked(state: &Set, obstacle: &Obstacle) -> Notice {
    let set = &state.spec.object;
    let (member, code, consequence) = match obstacle {
        Obstacle::InPlaceOnly(member) => return in_place_only(state, member),
        Obstacle::Waits(member) | Obstacle::Budget(member) if member.state == SlotState::Hooked => {
            return awaits_hook(&member.name);
        }
        Obstacle::Waits(member) if member.state == SlotState::Taken => {
            let message = format!("pod {} does not belong to {set}, which cannot create its own", member.name);
            let hint = match member.pod.as_ref().and_then(|(pod, _)| pod.controller()) {
                Some(owner) => format!("have {owner} release it"),
                None => {
                    format!("to have it made anew: {}", hint::kubectl("delete pod", set.namespace()).arg(&member.name))
                }
            };
            return Notice::new(Reason::NameTaken, message).with_hint(hint);
        }
        Obstacle::Waits(member) if state.spec.ordered => {
            (member, Reason::OrderedUnready, "OrderedReady waits for it".to_owned())
        }
        Obstacle::Waits(member) => (member, Reason::UnreadyMember, "the controller waits for it".to_owned()),
        Obstacle::Budget(member) => {
            (member, Reason::BudgetUsed, format!("maxUnavailable {} is used up", state.slots.rules.budget))
        }
    };
    let pod = member.pod.as_ref().map(|(_, pod)| pod);
    let (failure, ailment) =
        (pod.and_then(|pod| pod.failure.as_ref()), pod.map_or("is not ready", |pod| pod.ailment()));
    let describe = || hint::kubectl("describe pod", set.namespace()).arg(&member.name).into();
    let hint = match (failure, &member.diff) {
        _ if !state.slots.rules.ordinals.contains(member.ordinal) => {
            format!("it is to go anyway: {}", hint::kubectl("delete pod", set.namespace()).arg(&member.name))
        }
        // A new pod would fail in the same way.
        (Some(_), None) => {
            state.slots.old_diff.as_ref().map_or_else(describe, |_| hint::on("rollout undo", set).into())
        }
        _ => hint::restart(set, &member.name).into(),
    };
    Notice::new(code, format!("pod {} {ailment}, and {consequence}", member.name)).with_hint(hint)
}

fn in_place_only(state: &Set, member: &Slot) -> Notice {
    let fields = name_some(member.diff.iter().flat_map(|diff| diff.causes.iter()).map(|cause| &cause.path));
    let message = format!("pod {} cannot take {fields} in place, and the policy is InPlaceOnly", member.name);
    let hint =
        format!("set podUpdatePolicy to InPlaceIfPossible, or run: {}", hint::on("rollout undo", &state.spec.object));
    Notice::new(Reason::StrictInPlace, message).with_hint(hint)
}

pub fn assumptions(state: &Set) -> Vec<Notice> {
    let diffs = || state.slots.wanted.iter().filter_map(|member| Some((&member.name, member.diff.as_ref()?)));
    let mut assumptions = if diffs().next().is_some() { state.slots.rules.assumptions.clone() } else { Vec::new() };
    let unknown = name_some(diffs().filter(|(_, diff)| !diff.certain).map(|(name, _)| name));
    if !unknown.is_empty() {
        let message =
            format!("no ControllerRevision was read, so the template of {unknown} is taken to need a new pod");
        assumptions
            .push(Notice::new(Reason::RevisionGuessed, message).with_hint("add controllerrevisions to the snapshot"));
    }
    let starting =
        name_some(state.slots.wanted.iter().filter(|member| member.is_starting()).map(|member| &member.name));
    if !starting.is_empty() && (diffs().next().is_some() || state.spec.ordered) {
        assumptions
            .push(Notice::new(Reason::StillStarting, format!("these are not ready yet, but will be: {starting}")));
    }
    assumptions
}

pub fn warnings(state: &Set, steps: &[&Step]) -> Vec<Notice> {
    let mut warnings = state.slots.rules.warnings.clone();

    let forced = steps.iter().filter(|step| step.action == Action::Recreate).flat_map(|step| step.causes.iter());
    let forced: BTreeSet<_> = forced.map(|cause| &cause.path).filter(|path| path.is_within(TEMPLATE)).collect();
    if state.slots.rules.policy == UpdatePolicy::InPlaceIfPossible && !forced.is_empty() {
        let message =
            format!("InPlaceIfPossible does not prevent new pods: {} cannot change in place", name_some(forced));
        warnings.push(Notice::new(Reason::NotInPlace, message));
    }
    let worst = steps.iter().map(|step| step.action).max();
    warnings.extend(worst.and_then(|action| state.dialect.loss(&state.spec.object, action)));
    warnings
}

/// Lists the claims of the pods that come and go, and of those that are leaving already.
pub fn add_volumes(state: &Set, steps: &[&Step], forecast: &mut SetForecast, cx: Context) {
    let spec = &state.spec;
    let claim = |name: &str| cx.snapshot.get(&CLAIM, spec.object.namespace(), name);
    let pods =
        |action| steps.iter().filter(move |step| step.action == action).filter_map(|step| step.instance.as_ref());
    let (mut volumes, mut reused) = (Vec::new(), Vec::new());
    for name in pods(Action::Create).flat_map(|pod| spec.claim_names(pod)) {
        if claim(&name).is_some_and(outlives_its_pod) {
            reused.push(name);
        } else {
            volumes.push(Volume::new(name, Fate::Created));
        }
    }
    let departure = |name: String| {
        let goes = spec.deletes_claims && !claim(&name).is_some_and(|claim| has_other_controller(claim, &spec.object));
        Volume::new(name, if goes { Fate::Deleted } else { Fate::Retained })
    };
    volumes.extend(pods(Action::Delete).chain(&state.leaving).flat_map(|pod| spec.claim_names(pod)).map(departure));
    let held_up = state.slots.condemned.iter().flat_map(|member| spec.claim_names(&member.name));
    volumes.extend(held_up.map(departure).filter(Volume::is_lost).map(Volume::later));
    forecast.volumes = volumes;
    if !reused.is_empty() {
        let message = format!("new pods get existing volumes, with their data: {}", name_some(reused));
        forecast.warnings.push(Notice::new(Reason::VolumeReused, message));
    }
}

/// Each pod with a claim of its own that its successor would not mount.
pub fn unmounted(state: &Set) -> Vec<(String, String)> {
    let mounted = |spec: &Spec| -> Vec<String> {
        let is_used = |prefix: &String| is_mounted(&spec.template()["spec"], prefix.trim_end_matches('-'), false);
        spec.claim_names("").filter(is_used).collect()
    };
    let (kept, had) = (mounted(&state.spec), state.live.as_ref().map(mounted).unwrap_or_default());
    let lost = |member: &Slot| {
        let is_lost = |claim: &str| {
            claim
                .strip_suffix(&member.name)
                .is_some_and(|prefix| prefix.ends_with('-') && !kept.iter().any(|it| it == prefix))
        };
        let claims = match &member.pod {
            Some((pod, _)) => lost_claims(pod, is_lost),
            None => had.iter().map(|prefix| format!("{prefix}{}", member.name)).filter(|it| is_lost(it)).collect(),
        };
        claims.into_iter().map(|claim| (member.name.clone(), claim)).collect::<Vec<_>>()
    };
    state.slots.wanted.iter().filter(|member| member.exists()).flat_map(lost).collect()
}

/// A claim that an earlier pod owns is collected before the new pod is made.
fn outlives_its_pod(claim: &Object) -> bool {
    !claim.is_terminating() && !claim.meta().owner_references.iter().any(|owner| owner.is(&POD))
}

fn has_other_controller(claim: &Object, set: &Object) -> bool {
    claim.controller().is_some_and(|owner| !owner.is(&POD) && owner.uid != set.uid())
}

pub fn check_restart(state: &Set) -> Result<Vec<Notice>> {
    let set = &state.spec.object;

    let surplus = name_some(state.slots.condemned.iter().filter(|member| member.exists()).map(|member| &member.name));
    // A restart of the broken pod is what lets a stalled scale-in go on.
    if !surplus.is_empty() && state.slots.wanted.iter().all(|member| member.state != SlotState::Broken) {
        let message = format!("{set} is scaling in, so {surplus} would not come back");
        return Err(Problem::refused(message).with_hint(hint::on("rollout status", set)));
    }
    let warn = |code, consequence: &str, test: &dyn Fn(&Slot) -> bool| {
        let names = name_some(
            state.slots.wanted.iter().filter(|member| member.exists() && test(member)).map(|member| &member.name),
        );
        (!names.is_empty()).then(|| Notice::new(code, format!("{consequence}: {names}")))
    };
    let warnings = [
        warn(Reason::RestartUpdates, "these come back with the newest template", &|member| {
            member.diff.is_some() && !returns_old(state, member)
        }),
        warn(Reason::RestartReverts, "these are below the partition, and come back with the old template", &|member| {
            member.diff.is_none() && returns_old(state, member)
        }),
        warn(Reason::OrderedUnready, "under OrderedReady no higher pod comes back until these are ready", &|member| {
            state.spec.ordered && member.state != SlotState::Available
        }),
        (!surplus.is_empty())
            .then(|| Notice::new(Reason::RestartScalesIn, format!("these do not come back: {surplus}"))),
        state.dialect.loss(set, Action::Recreate),
    ];
    Ok(warnings.into_iter().flatten().collect())
}

pub fn returns_old(state: &Set, member: &Slot) -> bool {
    member.returns_old && state.slots.old_diff.is_some()
}
