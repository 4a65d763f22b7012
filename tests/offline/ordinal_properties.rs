//! What holds for every plan of a StatefulSet or an AdvancedStatefulSet.

use std::collections::BTreeMap;

use kubectl_instance::model::{Action, Draft, Edit, Object, Overrides, Snapshot, Step};
use kubectl_instance::sim::{self, Change, Context, End, SetForecast};
use kubectl_instance::systems::REGISTRY;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{merged, seeded};

/// The image, label and argument of each revision, so that a patch, a restart and a recreate all occur.
const REVISIONS: [(&str, &str, &str); 4] =
    [("app:1", "a", "x"), ("app:1", "b", "x"), ("app:2", "a", "x"), ("app:2", "a", "y")];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flavour {
    GateOff,
    GateOn,
    Fluid,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Ready,
    Unready,
    Failed,
    Terminating,
}

#[derive(Debug, Clone)]
struct Case {
    flavour: Flavour,
    revision: usize,
    budget: usize,
    spec: Value,
    /// The revision and phase of each pod, by ordinal.
    pods: BTreeMap<usize, (usize, Phase)>,
}

prop_compose! {
    fn fluid_fields()(
        reserved in prop::collection::vec(0..8_usize, 0..3),
        throttle in prop::option::of(1..4),
        unordered in prop::option::of(Just(json!({}))),
        policy in prop::sample::select(&["ReCreate", "InPlaceIfPossible", "InPlaceOnly"]),
        paused in prop::bool::weighted(0.1),
    ) -> Value {
        json!({
            "reserveOrdinals": reserved,
            "scaleStrategy": {"maxUnavailable": throttle},
            "updateStrategy": {"rollingUpdate": {"unorderedUpdate": unordered, "podUpdatePolicy": policy, "paused": paused}},
        })
    }
}

fn phase() -> impl Strategy<Value = Phase> {
    prop_oneof![12 => Just(Phase::Ready), 2 => Just(Phase::Unready), 1 => Just(Phase::Failed), 1 => Just(Phase::Terminating)]
}

prop_compose! {
    fn case()(
        flavour in prop::sample::select(&[Flavour::GateOff, Flavour::GateOn, Flavour::Fluid]),
        (replicas, start, partition, budget) in (0..8, 0..2, 0..3, 1..4_usize),
        policy in prop::sample::select(&["OrderedReady", "Parallel"]),
        revision in 0..REVISIONS.len(),
        pods in prop::collection::btree_map(0..9_usize, (0..REVISIONS.len(), phase()), 0..9),
        fluid in fluid_fields(),
    ) -> Case {
        let spec = json!({
            "replicas": replicas,
            "ordinals": {"start": start},
            "podManagementPolicy": policy,
            "selector": {"matchLabels": {"app": "web"}},
            "template": template(revision),
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": partition, "maxUnavailable": budget}},
        });
        Case { flavour, revision, budget, pods, spec: if flavour == Flavour::Fluid { merged(&spec, &fluid) } else { spec } }
    }
}

fn template(revision: usize) -> Value {
    let (image, tier, argument) = REVISIONS[revision];
    let container = json!({"name": "app", "image": image, "args": [argument]});
    json!({"metadata": {"labels": {"app": "web", "tier": tier}}, "spec": {"containers": [container]}})
}

fn ordinal(step: &Step) -> usize {
    step.instance.as_ref().unwrap()["web-".len()..].parse().unwrap()
}

impl Case {
    fn set(&self) -> Object {
        let (api_version, kind) = match self.flavour {
            Flavour::Fluid => ("workload.fluid.io/v1alpha1", "AdvancedStatefulSet"),
            _ => ("apps/v1", "StatefulSet"),
        };
        let status = json!({"observedGeneration": 1, "currentRevision": "web-r0", "updateRevision": format!("web-r{}", self.revision)});
        let metadata = json!({"name": "web", "uid": "set", "generation": 1});
        let set =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": self.spec, "status": status});
        Object::from_value(&set).unwrap()
    }

    fn snapshot(&self, set: &Object) -> Snapshot {
        let owner = json!({"apiVersion": set.api_version(), "kind": set.kind(), "name": "web", "uid": "set", "controller": true});
        let revisions = (0..REVISIONS.len()).map(|number| {
            let mut data = json!({"spec": {"template": template(number)}});
            (REGISTRY.of(set).unwrap().layout().fill_defaults)(&mut data);
            let metadata = json!({"name": format!("web-r{number}"), "ownerReferences": [owner]});
            json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "revision": number, "data": data})
        });
        let pods = self.pods.iter().map(|(ordinal, &(revision, phase))| {
            let ready = json!({"type": "Ready", "status": if phase == Phase::Ready { "True" } else { "False" }});
            let unready = json!({"type": "ContainersReady", "status": ready["status"]});
            json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {
                    "name": format!("web-{ordinal}"),
                    "labels": {"app": "web", "controller-revision-hash": format!("web-r{revision}")},
                    "ownerReferences": [owner],
                    "deletionTimestamp": (phase == Phase::Terminating).then_some("2026-01-01T00:00:00Z"),
                },
                "spec": {"nodeName": "node", "containers": [{"name": "app"}]},
                "status": {
                    "phase": if phase == Phase::Failed { "Failed" } else { "Running" },
                    "conditions": [ready, unready],
                    "containerStatuses": [{"name": "app", "state": {"running": {}}}],
                },
            })
        });
        revisions.chain(pods).map(|object| Object::from_value(&object).unwrap()).chain([set.clone()]).collect()
    }

    fn ask<T>(&self, question: impl FnOnce(&Object, Context) -> T) -> T {
        let set = self.set();
        let gates = [("MaxUnavailableStatefulSet".to_owned(), self.flavour == Flavour::GateOn)].into();
        let overrides = Overrides { gates, ..Overrides::default() };
        question(
            &set,
            Context { snapshot: &self.snapshot(&set), overrides: &overrides, registry: &REGISTRY, now: None },
        )
    }

    fn forecast(&self) -> SetForecast {
        self.ask(|set, cx| {
            let change = Change { live: Some(set), desired: set, after: cx.snapshot };
            sim::forecast(change, cx).unwrap().remove(0)
        })
    }

    fn without_terminating(mut self) -> Self {
        self.pods.retain(|_, (_, phase)| *phase != Phase::Terminating);
        self
    }

    /// The pods as the forecast says that they end up.
    fn after(mut self, forecast: &SetForecast) -> Self {
        for step in forecast.waves.iter().flatten() {
            let stays_old = forecast.remaining.contains(step.instance.as_ref().unwrap());
            let revision = if stays_old { 0 } else { self.revision };
            match step.action {
                Action::Delete => self.pods.remove(&ordinal(step)),
                Action::Patch if !step.was_ready => self.pods.insert(ordinal(step), (revision, Phase::Unready)),
                _ => self.pods.insert(ordinal(step), (revision, Phase::Ready)),
            };
        }
        self
    }
}

/// Any edit of a set called `web`.
pub fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        Just(Edit::Pause),
        Just(Edit::Resume),
        (0..9_usize).prop_map(Edit::Canary),
        (0..9_usize).prop_map(Edit::Replicas),
        prop::option::of(0..9_usize).prop_map(Edit::Promote),
        (0..4_i64).prop_map(|number| Edit::Undo(Some(number))),
        (0..9_usize).prop_map(|ordinal| Edit::Remove { instances: vec![format!("web-{ordinal}")], replicas: None }),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_plan_ends_with_the_wanted_count_or_says_why_not(case in case()) {
        let forecast = case.forecast();
        let steps = |action| forecast.waves.iter().flatten().filter(|step| step.action == action).count();
        let left = forecast.instances + steps(Action::Create) - steps(Action::Delete);
        prop_assert!(forecast.waves.iter().all(|wave| !wave.is_empty()));
        match forecast.end {
            End::Finished => prop_assert!(case.spec["replicas"] == left && forecast.remaining.is_empty()),
            End::Held(_) => prop_assert!(case.spec["replicas"] == left && !forecast.remaining.is_empty()),
            End::Blocked(reason) => prop_assert!(reason.message.starts_with("pod web-") && reason.hint.is_some()),
            other => prop_assert!(false, "{other:?}"),
        }
    }

    #[test]
    fn an_update_stays_within_the_budget(case in case()) {
        let case = case.without_terminating();
        let forecast = case.forecast();
        let replicas = case.spec["replicas"].as_u64().unwrap() as usize;
        let deleted: Vec<_> = forecast.waves.iter().flatten().filter(|step| step.action == Action::Delete).map(ordinal).collect();
        let mut ready = case.pods.iter().filter(|(at, (_, phase))| *phase == Phase::Ready && !deleted.contains(at)).count();
        for wave in &forecast.waves {
            let updates = wave.iter().filter(|step| matches!(step.action, Action::Restart | Action::Recreate));
            let taken_down = updates.filter(|step| step.was_ready).count();
            // Without the gate, a Parallel set does not count unready pods below the one that it updates.
            let down = if case.flavour == Flavour::GateOff { case.budget - 1 } else { replicas.saturating_sub(ready) };
            prop_assert!(taken_down == 0 || down + taken_down <= case.budget, "{wave:?}");
            ready += wave.iter().filter(|step| !step.was_ready && !matches!(step.action, Action::Delete | Action::Patch)).count();
        }
    }

    #[test]
    fn nothing_is_planned_on_the_end_state(case in case()) {
        let case = case.without_terminating();
        let first = case.forecast();
        let second = case.after(&first).forecast();
        prop_assert_eq!(second.waves, Vec::<Vec<Step>>::new());
        prop_assert_eq!(second.remaining, first.remaining);
        prop_assert_eq!(std::mem::discriminant(&second.end), std::mem::discriminant(&first.end));
    }

    #[test]
    fn repeating_an_edit_changes_nothing_more(case in case(), edits in prop::collection::vec(edit(), 1..5)) {
        case.ask(|set, cx| {
            let mut draft = Draft::default();
            for edit in &edits {
                let mut once = || {
                    let accepted = REGISTRY.of(set).unwrap().edit(set, None, edit, &mut draft, cx).is_ok();
                    (accepted, draft.current(set).clone())
                };
                prop_assert_eq!(once(), once(), "{:?}", edit);
            }
            Ok(())
        })?;
    }
}
