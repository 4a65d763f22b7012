//! Frees the members that the controller will never bring to the set's spec by itself.

use serde_json::{Value, json};

use super::census::identity;
use super::roster::{Roster, Seat};
use crate::model::value::{remove, set};
use crate::model::{Action, Cause, Health, Object, Result, Write, diff};
use crate::pod::AsPod;
use crate::sim::Rescue;
use crate::systems::kubeblocks::blueprint::Blueprint;
use crate::systems::kubeblocks::member::Member;
use crate::systems::kubeblocks::pod::{Effect, Verdict};

impl Roster<'_> {
    /// In ascending order, since an ordered set brings a pod back only after its predecessor.
    pub fn rescues(&self) -> Result<Vec<Rescue>> {
        if self.design.spec.paused && !self.is_instance_mode() {
            return Ok(Vec::new());
        }
        self.seats.iter().filter_map(|seat| self.rescue(seat).transpose()).collect()
    }

    fn rescue(&self, seat: &Seat) -> Result<Option<Rescue>> {
        let Some(member) = seat.member.as_ref().filter(|member| member.health != Health::Terminating) else {
            return Ok(None);
        };
        let holds_other = member.held.as_ref().is_some_and(|held| !held.same_pod(&seat.goal));
        match &member.object {
            Some(instance) if holds_other && (member.stall.is_some() || is_down(member)) => {
                let action = match seat.verdict.effect {
                    Effect::Nothing => Action::Patch,
                    Effect::Act(action) if !is_down(member) => action,
                    _ => Action::Recreate,
                };
                let causes = if seat.verdict.causes.is_empty() {
                    Cause::list(["spec.template"])
                } else {
                    seat.verdict.causes.clone()
                };
                let desired = with_spec(instance, &seat.goal, self.set.name())?;
                let write = Write::Patch { live: instance.clone(), desired };
                Ok(Some(Rescue { step: member.step(self.set.name(), action, causes), write }))
            }
            _ => Ok(replace_pod(member, &seat.verdict, self.set.name()).filter(|_| !holds_other)),
        }
    }
}

/// Deletes a pod that does not serve and is behind its spec, since no controller updates such a pod.
pub fn replace_pod(member: &Member, verdict: &Verdict, set: &str) -> Option<Rescue> {
    let is_behind =
        verdict.effect > Effect::Act(Action::Patch) || (member.is_pending && verdict.effect != Effect::Nothing);
    let pod = member.pod.as_ref().filter(|_| is_behind && is_down(member))?;
    Some(Rescue { step: member.step(set, Action::Recreate, verdict.causes.clone()), write: Write::delete(pod) })
}

/// A pod that is still starting counts too: on a bad template it may never become ready.
fn is_down(member: &Member) -> bool {
    let pod = member.pod.as_ref().and_then(|pod| pod.pod().ok());
    pod.is_some_and(|pod| !matches!(pod.health, Health::Ready | Health::Terminating))
}

/// The Instance with all of `goal` that concerns its pod. Its claim templates stay: losing one loses a volume.
fn with_spec(instance: &Object, goal: &Blueprint, set_name: &str) -> Result<Object> {
    let (mut value, spec) = (instance.to_value(), &goal.spec);
    let fields = [
        ("template", spec.template.clone()),
        ("configs", json!(spec.configs)),
        ("podUpdatePolicy", json!(spec.pod_update_policy)),
        ("podUpgradePolicy", json!(spec.pod_upgrade_policy)),
        ("instanceUpdateStrategyType", json!(spec.instance_update_strategy_type)),
    ];
    for (field, wanted) in fields {
        if diff::same(&wanted, &Value::Null) {
            remove(&mut value, &["spec", field]);
        } else {
            set(&mut value, &["spec", field], wanted);
        }
    }
    for (field, name) in identity(set_name, instance.name()) {
        set(&mut value, &["spec", "template", "spec", field], json!(name));
    }
    Object::from_value(&value)
}
