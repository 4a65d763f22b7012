//! Holds a change to the plan that was approved.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Scope, Tracker};
use crate::model::value::{items, named, text};
use crate::model::{
    Action, FieldChange, FieldPath, Gate, Kind, ObjectRef, Problem, Query, Report, Result, diff, name_some, redact,
};
use crate::sim::Context;

/// The output of an earlier `plan -o json`.
#[derive(Debug, Clone)]
pub struct Approved(Value);

impl Approved {
    pub fn new(document: Value, source: &str) -> Result<Self> {
        let is_plan =
            |plan: &Value| plan["target"]["name"].is_string() && plan["sets"].is_array() && plan["waves"].is_array();
        if document["version"] != 1 || !document["plans"].as_array().is_some_and(|plans| plans.iter().all(is_plan)) {
            return Err(Problem::error(format!("{source} is not a plan")).with_hint("give the output of plan -o json"));
        }
        Ok(Self(document))
    }

    /// A gate for each object whose change differs. Once `has_written`, a change that is gone is the command's own.
    pub fn gates(&self, report: &Report, has_written: bool) -> Vec<Gate> {
        let now = json!(report);
        let (approved, now) = (by_object(&self.0), by_object(&now));
        let objects: BTreeSet<_> = approved.keys().chain(now.keys()).collect();
        let gate = |key: &[String; 4]| {
            let [old, new] = [&approved, &now].map(|all| all.get(key).copied().unwrap_or(&Value::Null));
            let (was, is) = (changes(old), changes(new));
            let mut differences: Vec<_> = is.difference(&was).map(|it| format!("not approved: {it}")).collect();
            differences.extend(was.difference(&is).filter(|_| !has_written).map(|it| format!("missing: {it}")));
            differences.extend(
                added_steps(old, new)
                    .chain(losses(new).difference(&losses(old)).cloned())
                    .map(|it| format!("added: {it}")),
            );
            let named =
                [new, old].into_iter().flat_map(|it| [&it["target"], &it["object"]]).find(|it| it.is_object())?;
            let target = reference(named);
            let message = format!("{target} differs from the approved plan; {}", name_some(&differences));
            let hint = Some("have the new plan approved".to_owned());
            (!differences.is_empty()).then(|| Gate { gate: "expect".to_owned(), target, message, hint, flag: None })
        };
        objects.into_iter().filter_map(gate).collect()
    }
}

/// A target whose approved change another tool writes.
pub struct Awaited<'a> {
    pub target: ObjectRef,
    pub is_removed: bool,
    kind: &'static Kind,
    plan: &'a Value,
}

impl Approved {
    /// The targets that change.
    pub fn awaited<'a>(&'a self, cx: Context) -> Result<Vec<Awaited<'a>>> {
        let awaited = |plan: &'a Value| {
            let target = reference(&plan["target"]);
            let workload = cx.registry.of_kind(&target.api_version, &target.kind);
            let workload =
                workload.ok_or_else(|| Problem::error(format!("the approved {target} is not of a supported kind")))?;
            let is_removed =
                items(&plan["writes"]).iter().any(|it| it["verb"] == "delete" && it["object"] == plan["target"]);
            Ok(Awaited { target, is_removed, kind: workload.layout().kind, plan })
        };
        items(&self.0["plans"]).iter().filter(|plan| plan["outcome"] != "unchanged").map(awaited).collect()
    }
}

impl Awaited<'_> {
    pub fn queries(&self, cx: Context) -> Vec<Query> {
        let own = Query::named(*self.kind, &self.target.namespace, &self.target.name);
        let beside = self.beside(cx).map(|(kind, it, _)| Query::named(*kind, &it.namespace, &it.name).optional());
        beside.chain([own]).chain(Scope::new(self.target.clone(), None).queries(cx)).collect()
    }

    /// The writes to an owner, an adapter or a policy. A ConfigMap or Secret has no generation to go by.
    fn beside(&self, cx: Context) -> impl Iterator<Item = (&'static Kind, ObjectRef, &Value)> {
        let registry = cx.registry;
        items(&self.plan["writes"]).iter().filter_map(move |write| {
            let object = reference(&write["object"]);
            let kind = registry.kind(&object.api_version, &object.kind).filter(|kind| !kind.group.is_empty())?;
            (object != self.target).then_some((kind, object, write))
        })
    }

    /// What has yet to arrive.
    pub fn lacks(&self, cx: Context) -> Option<String> {
        let (target, changes) = (&self.target, items(&self.plan["specChanges"]));
        let Some(live) = cx.snapshot.find(target) else {
            return (!self.is_removed).then(|| format!("{target} does not exist"));
        };
        // A credential shows its change by the generation alone.
        let is_as_planned_on =
            self.plan["target"]["uid"] == live.uid() && self.plan["target"]["generation"] == live.meta().generation;
        let late = changes.iter().find(|change| is_as_planned_on || !has_arrived(change, live.value()));
        let late = late.map(|change| format!("{} of {target} is not as approved", text(&change["path"])));
        let is_due = |(_, object, write): &(_, ObjectRef, &Value)| match cx.snapshot.find(object) {
            Some(now) => write["verb"] == "delete" || write["object"]["generation"] == now.meta().generation,
            None => write["verb"] == "create" && cx.snapshot.knows(object),
        };
        let late = late.or_else(|| self.beside(cx).find(is_due).map(|(_, object, _)| format!("{object} is as before")));
        if self.is_removed { Some(format!("{target} is still there")) } else { late }
    }

    /// Nothing once the change has arrived, since the instances from before it are then not known.
    pub fn tracker(&self, cx: Context) -> Option<Tracker> {
        self.lacks(cx)?;
        let (waves, before) = (items(&self.plan["waves"]), Scope::new(self.target.clone(), None).views(cx));
        let steps = waves.iter().flat_map(|wave| items(&wave["steps"])).filter_map(|step| {
            let action = Action::ALL.into_iter().find(|action| step["action"] == action.name())?;
            Some((step["instance"].as_str().map(str::to_owned), action, step["certain"] == true))
        });
        Some(Tracker::of_steps(steps, waves.len(), before.unwrap_or_default()))
    }
}

fn reference(named: &Value) -> ObjectRef {
    let [api_version, kind, namespace, name] =
        ["apiVersion", "kind", "namespace", "name"].map(|key| text(&named[key]).to_owned());
    ObjectRef { api_version, kind, namespace, name, ..ObjectRef::default() }
}

fn has_arrived(change: &Value, live: &Value) -> bool {
    let path = FieldPath::from(text(&change["path"]));
    let found = path.segments().iter().fold(live, |value, segment| match value.as_array() {
        Some(list) => named(value, segment.name())
            .or_else(|| list.get(segment.name().parse::<usize>().ok()?))
            .unwrap_or(&Value::Null),
        None => &value[segment.name()],
    });
    // A new order of a list is given as its names.
    let names: Value =
        items(found).iter().map(|item| &item["name"]).filter(|it| items(&change["to"]).contains(it)).cloned().collect();
    let hidden = |to: &Value| {
        let (_, to) = redact::sides(&FieldChange::new(path.clone(), Value::Null, to.clone(), None));
        serde_json::from_str(&to.to_string().replace(redact::CHANGED, redact::HIDDEN)).unwrap_or(to)
    };
    let under_key = |value| json!({path.parent().last(): {path.last(): hidden(value)}});
    diff::same(&under_key(found), &under_key(&change["to"])) || (names != json!([]) && names == change["to"])
}

/// By group, kind, namespace and name.
fn by_object(document: &Value) -> BTreeMap<[String; 4], &Value> {
    let key = |it: &Value| {
        let group = text(&it["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        [group, text(&it["kind"]), text(&it["namespace"]), text(&it["name"])].map(str::to_owned)
    };
    let plans = items(&document["plans"]).iter().map(|plan| (key(&plan["target"]), plan));
    plans.chain(items(&document["others"]).iter().map(|other| (key(&other["object"]), other))).collect()
}

/// What a plan or another object changes, in words that do not depend on the state of its pods.
fn changes(entry: &Value) -> BTreeSet<String> {
    let of_set = |set: &Value| {
        let change = |it: &Value| format!("{} of {} becomes {}", text(&it["path"]), text(&set["name"]), it["to"]);
        items(&set["changes"]).iter().map(change).collect::<Vec<_>>()
    };
    let is_own = |write: &&Value| write["verb"] != "patch" && write["object"]["kind"] == entry["target"]["kind"];
    let verbs = items(&entry["writes"]).iter().filter(is_own).map(|write| &write["verb"]).chain([&entry["change"]]);
    let keys = items(&entry["keys"]).iter().map(|key| format!("a new value of {}", text(key)));
    items(&entry["sets"])
        .iter()
        .flat_map(of_set)
        .chain(verbs.filter_map(Value::as_str).map(str::to_owned))
        .chain(keys)
        .collect()
}

/// Steps are counted, since a plan from manifests cannot name every instance.
fn added_steps(old: &Value, new: &Value) -> impl Iterator<Item = String> {
    let counts = |plan: &Value| {
        let mut counts = BTreeMap::<_, usize>::new();
        for step in items(&plan["waves"]).iter().flat_map(|wave| items(&wave["steps"])) {
            *counts.entry(format!("{} in {}", text(&step["action"]), text(&step["set"]))).or_default() += 1;
        }
        counts
    };
    let approved = counts(old);
    counts(new).into_iter().filter_map(move |(what, count)| {
        let more = count.checked_sub(approved.get(&what).copied().unwrap_or(0)).filter(|more| *more > 0)?;
        Some(format!("{more} more to {what}"))
    })
}

fn losses(plan: &Value) -> BTreeSet<String> {
    let lost = items(&plan["volumes"]).iter().filter(|it| it["fate"] == "deleted" || it["fate"] == "detached");
    let volumes = lost.map(|it| format!("volume {} is {}", text(&it["name"]), text(&it["fate"])));
    let codes = items(&plan["warnings"]).iter().map(|warning| text(&warning["code"]));
    let codes = codes.filter(|code| ["outage", "quorum-lost"].contains(code));
    let outcome = Some(text(&plan["outcome"])).filter(|it| ["blocked", "rejected", "unknown"].contains(it));
    volumes.chain(codes.chain(outcome).map(str::to_owned)).collect()
}
