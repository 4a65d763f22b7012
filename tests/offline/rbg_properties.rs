//! What holds for every plan of an RBG set or group.

use kubectl_instance::model::{Action, Draft, Object, Overrides, Reason, Snapshot, Step};
use kubectl_instance::sim::{self, Change, Context, End, SetForecast};
use kubectl_instance::systems::REGISTRY;
use kubectl_instance::systems::rbg::api::{Api, V1ALPHA1, V1ALPHA2};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::ordinal_properties::edit;
use crate::rbg_support::{PATTERN, group, role};
use crate::support::{merged, seeded};

/// The image, argument and size of each revision, so that a restart, a recreate and a replacement all occur.
const REVISIONS: [(&str, &str, usize); 4] =
    [("app:1", "x", 1), ("app:2", "x", 1), ("app:2", "y", 1), ("app:3", "x", 2)];

#[derive(Debug, Clone)]
struct Member {
    name: String,
    revision: usize,
    ready: bool,
}

#[derive(Debug, Clone)]
struct Case {
    api: &'static Api,
    stateless: bool,
    revision: usize,
    replicas: usize,
    budget: usize,
    surge: usize,
    strategy: Value,
    policy: &'static str,
    members: Vec<Member>,
}

prop_compose! {
    fn case()(
        (old_api, stateless, paused, recreates) in (any::<bool>(), any::<bool>(), prop::bool::weighted(0.1), any::<bool>()),
        (replicas, budget, surge, revision) in (0..8_usize, 1..4_usize, 0..3_usize, 0..REVISIONS.len()),
        partition in prop_oneof![2 => Just(0), 1 => 0..5],
        policy in prop::sample::select(&["OrderedReady", "Parallel"]),
        members in prop::collection::btree_map(0..9_usize, (0..REVISIONS.len(), prop::bool::weighted(0.85)), 0..9),
    ) -> Case {
        let api = if old_api { &V1ALPHA1 } else { &V1ALPHA2 };
        let update_type = if recreates { api.recreate } else { "InPlaceIfPossible" };
        let strategy = json!({"type": update_type, "maxUnavailable": budget, "maxSurge": surge, "partition": partition, "paused": paused});
        let member = |(ordinal, (revision, ready))| Member { name: format!("web-{ordinal}"), revision, ready };
        Case { api, stateless, revision, replicas, budget, surge, strategy, policy, members: members.into_iter().map(member).collect() }
    }
}

fn template(revision: usize) -> Value {
    let (image, argument, size) = REVISIONS[revision];
    let container = json!({"name": "app", "image": image, "args": [argument]});
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}});
    json!({"components": [{"name": "main", "size": size, "template": pod}]})
}

fn owned_by(owner: &Value) -> Value {
    let (meta, version, kind) = (&owner["metadata"], &owner["apiVersion"], &owner["kind"]);
    json!([{"apiVersion": version, "kind": kind, "name": meta["name"], "uid": meta["uid"], "controller": true}])
}

fn forecasts(live: Option<&Object>, desired: &Object, snapshot: &Snapshot) -> Vec<SetForecast> {
    let cx = Context { snapshot, overrides: &Overrides::default(), registry: &REGISTRY, now: None };
    sim::forecast(Change { live, desired, after: snapshot }, cx).unwrap()
}

fn count(forecast: &SetForecast, action: Action) -> usize {
    forecast.waves.iter().flatten().filter(|step| step.action == action).count()
}

impl Case {
    fn set(&self) -> Value {
        let api = self.api;
        let pattern = json!({api.pattern_annotation: if self.stateless { "Stateless" } else { "Stateful" }});
        json!({
            "apiVersion": api.set.api_version(api.version),
            "kind": api.set.name,
            "metadata": {"name": "web", "uid": "set", "generation": 1, "annotations": pattern, "labels": {api.naming_label: "Components"}},
            "spec": {
                "replicas": self.replicas,
                "selector": {"matchLabels": {"app": "web"}},
                "podManagementPolicy": self.policy,
                "updateStrategy": self.strategy,
                api.template: template(self.revision),
            },
            "status": {"observedGeneration": 1, "currentRevision": "web-r0", "updateRevision": format!("web-r{}", self.revision)},
        })
    }

    /// The instance, and its first pod if that is failing. One that is merely missing counts as on its way.
    fn objects_of(&self, member: &Member, age: usize) -> Vec<Value> {
        let (api, name) = (self.api, &member.name);
        let labels = json!({
            "app": "web",
            "controller-revision-hash": format!("web-r{}", member.revision),
            api.naming_label: "Components",
            api.member_label: self.stateless.then_some("set"),
        });
        let created = format!("2026-01-01T00:00:{age:02}Z");
        let instance = json!({
            "apiVersion": api.instance.api_version(api.version),
            "kind": api.instance.name,
            "metadata": {"name": name, "uid": name, "labels": labels, "creationTimestamp": created, "ownerReferences": owned_by(&self.set())},
            "spec": template(member.revision),
        });
        let metadata = json!({"name": format!("{name}-main-0"), "ownerReferences": owned_by(&instance)});
        let failed = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"phase": "Failed"}});
        [instance].into_iter().chain((!member.ready).then_some(failed)).collect()
    }

    fn snapshot(&self) -> (Object, Snapshot) {
        let set = self.set();
        let revisions = (0..REVISIONS.len()).map(|number| {
            let metadata = json!({"name": format!("web-r{number}"), "ownerReferences": owned_by(&set)});
            let data = json!({"spec": {self.api.template: template(number)}});
            json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "revision": number, "data": data})
        });
        let members = self.members.iter().enumerate().flat_map(|(age, member)| self.objects_of(member, age));
        let objects = revisions.chain(members).chain([set.clone()]).map(|object| Object::from_value(&object).unwrap());
        (Object::from_value(&set).unwrap(), objects.collect())
    }

    fn forecast(&self) -> SetForecast {
        let (set, snapshot) = self.snapshot();
        forecasts(Some(&set), &set, &snapshot).remove(0)
    }

    /// The members as the forecast says that they end up. Generated ones are all new without a partition.
    fn after(mut self, forecast: &SetForecast) -> Self {
        for (index, step) in forecast.waves.iter().flatten().enumerate() {
            let is_meant = |member: &Member| {
                step.instance.as_ref().map_or(member.name.starts_with("web-new"), |name| *name == member.name)
            };
            if step.action != Action::Create {
                self.members.remove(self.members.iter().position(is_meant).unwrap());
            }
            let name = step.instance.clone().unwrap_or(format!("web-new{index}"));
            let revision = if forecast.remaining.contains(&name) { 0 } else { self.revision };
            self.members.extend((step.action != Action::Delete).then_some(Member { name, revision, ready: true }));
        }
        self
    }
}

prop_compose! {
    /// A role before and after a change.
    fn changing_role(name: &'static str, dependency: Option<&'static str>)(
        (had, replicas, budget, surge) in (0..7_usize, 0..7_usize, 1..4, 0..2),
        (stateless, changes, depends) in (prop::bool::weighted(0.3), any::<bool>(), any::<bool>()),
    ) -> [Value; 2] {
        let settings = json!({
            "annotations": {PATTERN: if stateless { "Stateless" } else { "Stateful" }},
            "dependencies": Vec::from_iter(dependency.filter(|_| depends)),
            "rolloutStrategy": {"rollingUpdate": {"maxUnavailable": budget, "maxSurge": surge}},
        });
        let image = json!({"image": if changes { "app:2" } else { "app:1" }});
        [role(name, had, &json!({})), role(name, replicas, &image)].map(|role| merged(&role, &settings))
    }
}

fn rule() -> impl Strategy<Value = Value> {
    let skew = || (1..60).prop_map(|percent| format!("{percent}%"));
    prop_oneof![
        Just(json!({})),
        skew().prop_map(|skew| json!({"rollingUpdate": {"maxSkew": skew}})),
        skew().prop_map(|skew| json!({"scaling": {"maxSkew": skew, "progression": "OrderReady"}})),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_plan_ends_with_the_wanted_count_or_says_why_not(case in case()) {
        let forecast = case.forecast();
        let left = forecast.instances + count(&forecast, Action::Create) - count(&forecast, Action::Delete);
        match forecast.end {
            End::Finished => prop_assert!(forecast.remaining.is_empty() && (left == case.replicas || case.strategy["paused"] == true)),
            End::Held(_) => prop_assert!((case.replicas..=case.replicas + case.surge).contains(&left)),
            End::Blocked(reason) => prop_assert!(reason.message.contains("web-") && reason.hint.is_some(), "{reason:?}"),
            other => prop_assert!(false, "{other:?}"),
        }
    }

    #[test]
    fn an_update_stays_within_its_budget_and_surge(mut case in case()) {
        case.members.retain(|member| member.name < format!("web-{}", case.replicas));
        let forecast = case.forecast();
        let (mut ready, mut existing) = (forecast.ready, forecast.instances);
        for wave in &forecast.waves {
            let steps = |wanted: fn(&Step) -> bool| wave.iter().filter(|step| wanted(step)).count();
            let taken_down = steps(|step| step.was_ready && step.action.disrupts());
            prop_assert!(taken_down == 0 || ready - taken_down + case.budget >= case.replicas, "{wave:?}");
            ready = ready + steps(|step| !step.was_ready && step.action != Action::Delete) - steps(|step| step.was_ready && step.action == Action::Delete);
            existing = existing + steps(|step| step.action == Action::Create) - steps(|step| step.action == Action::Delete);
            prop_assert!(existing <= case.replicas + case.surge, "{wave:?}");
        }
    }

    #[test]
    fn nothing_is_planned_on_the_end_state(mut case in case()) {
        if case.stateless {
            case.strategy["partition"] = json!(0);
        }
        let first = case.forecast();
        let second = case.after(&first).forecast();
        prop_assert_eq!(second.waves.concat(), Vec::<Step>::new());
        prop_assert_eq!(std::mem::discriminant(&second.end), std::mem::discriminant(&first.end));
    }

    #[test]
    fn repeating_an_edit_changes_nothing_more(case in case(), edits in prop::collection::vec(edit(), 1..4)) {
        let (set, snapshot) = case.snapshot();
        let cx = Context { snapshot: &snapshot, overrides: &Overrides::default(), registry: &REGISTRY, now: None };
        let mut draft = Draft::default();
        for edit in &edits {
            let mut once = || {
                let accepted = REGISTRY.of(&set).unwrap().edit(&set, None, edit, &mut draft, cx).is_ok();
                accepted.then(|| draft.current(&set).clone())
            };
            if let (Some(first), Some(second)) = (once(), once()) {
                prop_assert_eq!(first, second, "{:?}", edit);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_healthy_group_reaches_its_counts(a in changing_role("a", None), b in changing_role("b", Some("a")), rule in rule()) {
        let policies = json!([{"name": "ab", "roles": ["a", "b"], "strategy": rule}]);
        let policy = merged(&group(&[]), &json!({"kind": "CoordinatedPolicy", "spec": {"roles": null, "policies": policies}}));
        let [live, desired] = [0, 1].map(|side| Object::from_value(&group(&[a[side].clone(), b[side].clone()])).unwrap());
        let snapshot = [live.clone(), Object::from_value(&policy).unwrap()].into_iter().collect();
        for (forecast, role) in forecasts(Some(&live), &desired, &snapshot).iter().zip([&a[1], &b[1]]) {
            // While a rule holds a scale-out, the group writes a role's count with its surge back to the set, over and over.
            if matches!(&forecast.end, End::Unknown(reason) if reason.code == Reason::NoRest) && rule.get("scaling").is_some() {
                continue;
            }
            let left = forecast.instances + count(forecast, Action::Create) - count(forecast, Action::Delete);
            prop_assert!(role["replicas"] == left, "{forecast:?}");
            prop_assert!(forecast.end == End::Finished || rule.get("rollingUpdate").is_some(), "{forecast:?}");
        }
    }
}

#[test]
fn thousands_of_instances_go_one_at_a_time() {
    for pattern in ["Stateful", "Stateless"] {
        let annotated = json!({"annotations": {PATTERN: pattern}});
        let at = |image| {
            Object::from_value(&group(&[merged(&role("a", 5000, &json!({"image": image})), &annotated)])).unwrap()
        };
        let forecast = forecasts(Some(&at("app:1")), &at("app:2"), &Snapshot::default()).remove(0);
        assert_eq!((forecast.waves.len(), count(&forecast, Action::Restart)), (5000, 5000));
    }
}
