//! RoleBasedGroup.

mod arrival;
mod coordination;
mod derive;
mod edit;
mod forecast;
mod form;
mod history;
mod image;
mod inject;
mod notes;
mod observe;
mod order;
mod parts;
mod role;
mod rollout;
mod runner;
mod script;
mod webhook;

use serde_json::Value;

use crate::model::{
    Draft, Edit, Explanation, FieldPath, History, Notice, Object, Overrides, Problem, Read, Result, SetView, diff,
};
use crate::sim::hold::Holding;
use crate::sim::{Change, Context, Layout, Rescue, SetForecast, Tier, Workload};
use crate::systems::rbg::api::{Api, GROUP, GROUP_SET};
use crate::systems::rbg::release::Release;
use crate::systems::rbg::set::rescues_of;
use crate::systems::rbg::{conversion, explain, group_set, shape};
use crate::systems::statefulset::{self, STATEFUL_SET};
use rollout::Rollout;

pub use arrival::unobserved;
pub use edit::Roles;
pub use forecast::forecast;
pub use history::history;
pub use observe::{member_reads, reads, views};
pub use parts::Group;
pub use role::WORKLOAD_ANNOTATION;

pub struct Groups;

fn roles<'a>(group: &'a Object, part: Option<&'a str>, cx: Context<'a>) -> Roles<'a> {
    Roles { holder: group, root: &["spec"], groups: vec![group], part, cx }
}

pub fn rescues(group: &Group) -> Result<Vec<Rescue>> {
    let mut rescues = Vec::new();
    for runner in Rollout::run(group)?.runners.iter().filter(|runner| runner.reached) {
        rescues.extend(runner.simulation().into_iter().flat_map(|simulation| rescues_of(simulation, group.cx)));
        if let Some(desired) = runner.part.desired.as_ref().filter(|set| set.is(&STATEFUL_SET)) {
            let change = Change { live: runner.part.live.as_ref(), desired, after: group.after };
            rescues.extend(statefulset::CONTROLLER.rescues(change, group.cx)?);
        }
    }
    Ok(rescues)
}

pub fn check_restart(roles: &Roles) -> Result<Vec<Notice>> {
    let chosen = roles.chosen(roles.spec(roles.holder.value()))?;
    if let Some(role) = chosen.iter().find(|role| role.restarts_group()) {
        let refusal = role.refusal("has RecreateRBGOnPodRestart, so one deleted pod recreates the whole group");
        return Err(Problem::refused(refusal.message).with_hint("change its restartPolicy first"));
    }
    let mut warnings = Vec::new();
    let sets = roles.groups.iter().flat_map(|group| roles.cx.snapshot.children(group, &STATEFUL_SET));
    for set in sets.filter(|set| chosen.iter().any(|role| set.label(role.api.role_label) == Some(role.name()))) {
        warnings.extend(statefulset::CONTROLLER.check_restart(set, None, roles.cx)?);
    }
    Ok(warnings)
}

impl Workload for Groups {
    fn layout(&self) -> Layout {
        Layout::new(&GROUP, Tier::Owner, |group| shape::group(Api::of(group)), shape::fill_group)
    }

    fn reads(&self, object: &Object, cx: Context) -> Vec<Read> {
        reads(object, &object.value()["spec"], &[object.name()], cx)
    }

    fn observe(&self, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        views(&Group::unchanged(object, cx)?)
    }

    fn convert(&self, manifest: &Value, live: &Object) -> Result<Option<Value>> {
        conversion::convert(manifest, live)
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        forecast(&Group::new(change.live, change.desired, change.after, cx)?)
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain::groups(&GROUP, Release::named_or_newest(overrides)))
    }

    fn edit(&self, object: &Object, part: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        roles(object, part, cx).edit(edit, draft)
    }

    fn reverted_fields(&self, live: &Object, desired: &Object, _cx: Context) -> Vec<FieldPath> {
        let owner = live.controller().filter(|owner| owner.is(&GROUP_SET));
        let [old, new] = [live, desired].map(|group| &group.value()["spec"]);
        let fields = owner.into_iter().flat_map(|_| group_set::handed_down(Api::of(live)));
        let changes = fields.flat_map(|key| diff::changes(FieldPath::from("spec").field(key), &old[key], &new[key]));
        changes.map(|change| change.path).collect()
    }

    fn hold(&self, object: &Object, part: Option<&str>, what: &Holding, draft: &mut Draft, cx: Context) -> Result<()> {
        roles(object, part, cx).hold(what, draft)
    }

    fn history(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<History>> {
        history(&roles(object, part, cx))
    }

    fn rescues(&self, change: Change, cx: Context) -> Result<Vec<Rescue>> {
        rescues(&Group::new(change.live, change.desired, change.after, cx)?)
    }

    fn check_restart(&self, object: &Object, part: Option<&str>, cx: Context) -> Result<Vec<Notice>> {
        check_restart(&roles(object, part, cx))
    }
}
