//! The Deployment as a target: its fields, its edits and its history.

mod rollout;

use serde_json::{Value, json};

use crate::model::value::{count, entry, remove, set, visit_mut};
use crate::model::{
    Action, Draft, Edit, Explanation, FieldChange, FieldPath, FieldRule, History, IntOrString, Kind, Notice, Object,
    Overrides, POD, Problem, Query, Reason, Result, Schema, SetView, diff, hint,
};
use crate::pod::template::set_own_containers;
use crate::pod::{defaults, in_place};
use crate::sim::history::{self, Stored};
use crate::sim::hold::{Controls, Holding};
use crate::sim::{self, Change, Context, KUBERNETES, Layout, Loaded, Tier, Workload, World};
use rollout::Rollout;

pub const DEPLOYMENT: Kind = Kind::new("apps", "Deployment", "deployments", &["v1"]).short(&["deploy"]);
pub const REPLICA_SET: Kind = Kind::new("apps", "ReplicaSet", "replicasets", &["v1"]);

#[rustfmt::skip]
const KEYS: &[(&str, &[&str])] = &[
    ("spec", &[
        "minReadySeconds", "paused", "progressDeadlineSeconds", "replicas", "revisionHistoryLimit", "selector", "strategy",
        "template",
    ]),
    ("spec.strategy", &["rollingUpdate", "type"]),
    ("spec.strategy.rollingUpdate", &["maxSurge", "maxUnavailable"]),
];

pub struct Deployments;

fn fill_defaults(object: &mut Value) {
    let spec = entry(object, &["spec"]);
    defaults::add(spec, "", &json!({"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600}));
    let strategy = entry(spec, &["strategy"]);
    defaults::add(strategy, "", &json!({"type": "RollingUpdate"}));
    if strategy["type"] == "RollingUpdate" {
        defaults::add(entry(strategy, &["rollingUpdate"]), "", &json!({"maxSurge": "25%", "maxUnavailable": "25%"}));
    }
    visit_mut(spec, "template.spec", &mut defaults::fill_pod);
}

fn refusal(live: Option<&Object>, desired: &Object, limits: [Option<IntOrString>; 2]) -> Option<Notice> {
    let (spec, zero) = (&desired.value()["spec"], [Some(IntOrString::Count(0)), Some(IntOrString::Percent(0))]);
    let [rolls, recreates] = ["RollingUpdate", "Recreate"].map(|name| spec["strategy"]["type"] == name);
    let is_early = count(&spec["progressDeadlineSeconds"]) <= count(&spec["minReadySeconds"]).or(Some(0));
    let checks = [
        (!rolls && !recreates, "strategy.type must be RollingUpdate or Recreate"),
        (recreates && !spec["strategy"]["rollingUpdate"].is_null(), "with Recreate, rollingUpdate must be set to null"),
        (rolls && limits.contains(&None), "maxSurge and maxUnavailable must be counts or percentages"),
        (limits.iter().all(|limit| zero.contains(limit)), "maxSurge and maxUnavailable may not both be 0"),
        (matches!(limits[1], Some(IntOrString::Percent(101..))), "maxUnavailable must be at most 100%"),
        (is_early, "progressDeadlineSeconds must be above minReadySeconds"),
    ];
    sim::refusal(live, desired, &["spec.selector"], &checks)
}

fn template_of(holder: &Object) -> Value {
    let mut template = holder.value()["spec"]["template"].clone();
    remove(&mut template, &["metadata", "labels", "pod-template-hash"]);
    template
}

/// The controller compares templates themselves, and not their hashes.
fn template_changes(old: &Value, new: &Value) -> Vec<FieldChange> {
    in_place::with_effects(&[], diff::semantic_changes("spec.template", old, new))
}

fn annotated(set: &Object, key: &str) -> Option<usize> {
    set.annotation(&format!("deployment.kubernetes.io/{key}"))?.parse().ok()
}

fn revisions(deployment: &Object, cx: Context) -> Vec<Stored<Value>> {
    let stored = |set| Some(Stored::of(set, annotated(set, "revision")?.try_into().ok()?, template_of(set)));
    let mut all: Vec<_> = cx.snapshot.claimed(deployment, &REPLICA_SET).filter_map(stored).collect();
    all.sort_by_key(|revision| revision.number);
    all
}

impl Workload for Deployments {
    fn layout(&self) -> Layout {
        let schema = |_: &Object| Schema { keys: KEYS, pod_templates: &["spec.template"], strategic_merge: true };
        let layout = Layout::new(&DEPLOYMENT, Tier::Set, schema, fill_defaults);
        Layout { is_commonplace: true, restarts_by_template: true, ..layout }
    }

    fn queries(&self, object: &Object, _: Context) -> Vec<Query> {
        [REPLICA_SET, POD].into_iter().filter_map(|kind| Query::selected_by(kind, object)).collect()
    }

    fn view(&self, live: &Object, desired: &Object, cx: Context) -> Result<Vec<SetView>> {
        Ok(vec![Rollout::read(Some(live), desired, cx)?.view(live, cx)])
    }

    fn load<'a>(&self, change: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let rollout = Rollout::read(change.live, change.desired, world.cx)?;
        rollout.declare(world);
        Ok(Box::new(rollout))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        let rules = vec![
            FieldRule::new("spec.selector", "blocked", "the API server refuses it"),
            FieldRule::new("spec.template", Action::Recreate.name(), "any field; new pods replace the old ones"),
        ];
        let notes = [
            "A new count that comes with a new template is first applied to the old pods.",
            "Terminating pods count against neither maxSurge nor maxUnavailable.",
        ];
        let (kind, controller) = (DEPLOYMENT.name.to_owned(), overrides.controller(KUBERNETES));
        Ok(Explanation { kind, controller, rules, notes: notes.map(str::to_owned).into() })
    }

    fn edit(&self, object: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, cx: Context) -> Result<()> {
        match edit {
            Edit::Replicas(replicas) => set(draft.edit(object), &["spec", "replicas"], json!(replicas)),
            Edit::Container(name, setting) => set_own_containers(object, name, setting, draft)?,
            Edit::Budget(field, _) if draft.current(object)["spec"]["strategy"]["type"] == "Recreate" => {
                return Err(Problem::refused(format!("{object} has the strategy Recreate, which has no {field}"))
                    .with_hint("set its strategy to RollingUpdate first"));
            }
            Edit::Budget(field, amount) => {
                set(draft.edit(object), &["spec", "strategy", "rollingUpdate", field], (*amount).into());
            }
            Edit::Pause => {
                set(draft.edit(object), &["spec", "paused"], json!(true));
                let message = "a pause does not stop scaling, and old pods still go once all new ones are available";
                draft.warn(Notice::new(Reason::PauseLimits, message));
            }
            Edit::Resume => drop(remove(draft.edit(object), &["spec", "paused"])),
            Edit::Undo(number) => {
                let differs = |earlier: &Value| !diff::same_semantic(earlier, &template_of(object));
                let earlier = history::choose(revisions(object, cx), *number, differs, (object, None))?;
                differs(&earlier).then(|| set(draft.edit(object), &["spec", "template"], earlier));
            }
            Edit::Canary(_) | Edit::Promote(_) => {
                let why =
                    format!("{object} can hold no canary: it has no partition, and a pause stops at no set count");
                return Err(Problem::refused(why).with_hint("try the change on a second Deployment behind its Service"));
            }
            Edit::Remove { .. } => {
                let hint = "give those pods a lower controller.kubernetes.io/pod-deletion-cost, and plan a lower count";
                return Err(Problem::refused(format!("{object} picks for itself which pods go")).with_hint(hint));
            }
            Edit::KeepForUndo | Edit::KeepVolumes => {}
        }
        Ok(())
    }

    fn history(&self, object: &Object, _: Option<&str>, cx: Context) -> Result<Vec<History>> {
        let same = diff::same_semantic;
        let revisions = history::describe(&revisions(object, cx), &template_of(object), same, template_changes);
        Ok(vec![History { target: object.reference(), role: None, revisions }])
    }

    fn hold(&self, object: &Object, _: Option<&str>, what: &Holding, draft: &mut Draft, _: Context) -> Result<()> {
        Controls::of(object, &[], 0).hold(what, draft, |_, _| ())
    }

    /// An owner that is modelled writes by server-side apply, and has no word for a pause.
    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        let keeps_pause = cx.snapshot.owner(live).is_some_and(|owner| cx.registry.of(owner).is_some());
        let changes = live.controller().map(|_| diff::of_specs(live, desired)).into_iter().flatten();
        changes.map(|change| change.path).filter(|path| !(keeps_pause && path.is_within("spec.paused"))).collect()
    }

    fn check_restart(&self, object: &Object, _: Option<&str>, _: Context) -> Result<Vec<Notice>> {
        if object.value()["spec"]["paused"] == true {
            let message = format!("{object} is paused, so a restart would reach no pod");
            return Err(Problem::refused(message).with_hint(hint::on("resume", object)));
        }
        Ok(Vec::new())
    }
}
