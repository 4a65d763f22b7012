//! What holds for every plan of a KubeBlocks set.

use std::collections::{BTreeMap, BTreeSet};

use kubectl_instance::model::{Action, Draft, Edit, Object, Overrides, Snapshot};
use kubectl_instance::sim::{self, Change, Context, End, SetForecast};
use kubectl_instance::systems::REGISTRY;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{merged, seeded};

const API: &str = "workloads.kubeblocks.io/v1";

/// The label, image and argument of each template, so that a patch, a restart and a recreate all occur.
const TEMPLATES: [(&str, &str, &str); 4] =
    [("a", "db:1", "x"), ("b", "db:1", "x"), ("a", "db:2", "x"), ("a", "db:2", "y")];
const ROLES: [&str; 3] = ["learner", "follower", "leader"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Ready,
    Unready,
    Unscheduled,
}

#[derive(Debug, Clone, Copy)]
struct Member {
    template: usize,
    phase: Phase,
    role: usize,
}

#[derive(Debug, Clone)]
struct Case {
    version: &'static str,
    template: usize,
    budget: usize,
    spec: Value,
    /// By ordinal.
    members: BTreeMap<usize, Member>,
}

prop_compose! {
    fn member()(
        template in 0..TEMPLATES.len(),
        phase in prop_oneof![14 => Just(Phase::Ready), 1 => Just(Phase::Unready), 1 => Just(Phase::Unscheduled)],
        role in 0..ROLES.len(),
    ) -> Member {
        Member { template, phase, role }
    }
}

prop_compose! {
    fn case()(
        (version, instance_mode) in prop::sample::select(&[("1.0.2", false), ("1.1", true), ("1.2", false), ("1.2", true)]),
        (replicas, budget, template) in (0..8, 1..4_usize, 0..TEMPLATES.len()),
        window in prop::option::weighted(0.3, 0..4),
        management in prop::sample::select(&["OrderedReady", "Parallel"]),
        concurrency in prop::option::of(1..4),
        by_role in prop::option::of(prop::sample::select(&["Serial", "Parallel", "BestEffortParallel"])),
        offline in prop::collection::vec(0..8, 0..2),
        members in prop::collection::btree_map(0..9_usize, member(), 0..9),
    ) -> Case {
        let role = |(rank, name)| json!({"name": name, "updatePriority": rank + 1, "participatesInQuorum": rank > 0});
        let spec = json!({
            "replicas": replicas,
            "enableInstanceAPI": instance_mode,
            "template": pod_template(template),
            "podManagementPolicy": management,
            "parallelPodManagementConcurrency": concurrency,
            "instanceUpdateStrategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"replicas": window, "maxUnavailable": budget},
            },
            "memberUpdateStrategy": by_role,
            "roles": by_role.map(|_| ROLES.into_iter().enumerate().map(role).collect::<Value>()),
            "offlineInstances": offline.iter().map(|ordinal| format!("db-{ordinal}")).collect::<Value>(),
        });
        Case { version, template, budget, spec, members }
    }
}

fn pod_template(number: usize) -> Value {
    let (tier, image, argument) = TEMPLATES[number];
    let container = json!({"name": "db", "image": image, "args": [argument]});
    json!({"metadata": {"labels": {"tier": tier}}, "spec": {"containers": [container]}})
}

/// Only the argument is part of a pod's revision.
fn revision(template: usize) -> &'static str {
    TEMPLATES[template].2
}

fn owned_by(kind: &str, name: &str, keys: &Value) -> Value {
    let labels = merged(keys, &json!({"app.kubernetes.io/managed-by": "kubeblocks"}));
    json!({"labels": labels, "ownerReferences": [{"apiVersion": API, "kind": kind, "name": name, "controller": true}]})
}

impl Case {
    fn is_instance_mode(&self) -> bool {
        self.spec["enableInstanceAPI"] == true
    }

    fn wanted(&self) -> impl Iterator<Item = usize> {
        let offline = self.spec["offlineInstances"].as_array().unwrap();
        let online = (0..).filter(|ordinal| !offline.contains(&json!(format!("db-{ordinal}"))));
        online.take(usize::try_from(self.spec["replicas"].as_u64().unwrap()).unwrap())
    }

    fn set(&self) -> Object {
        let names = (0..12).map(|ordinal| (format!("db-{ordinal}"), revision(self.template)));
        let revisions: BTreeMap<_, _> = names.filter(|_| !self.is_instance_mode()).collect();
        let metadata =
            json!({"name": "db", "uid": "set", "generation": 1, "annotations": {"kubeblocks.io/crd-api-version": API}});
        let status = json!({"observedGeneration": 1, "updateRevisions": revisions});
        let set = json!({"apiVersion": API, "kind": "InstanceSet", "metadata": metadata, "spec": self.spec, "status": status});
        Object::from_value(&set).unwrap()
    }

    /// A pod, and in instance mode its Instance.
    fn objects(&self, name: &str, member: Member) -> Vec<Value> {
        let keys =
            json!({"workloads.kubeblocks.io/managed-by": "InstanceSet", "workloads.kubeblocks.io/instance": "db"});
        let of_set = merged(&owned_by("InstanceSet", "db", &keys), &json!({"name": name}));
        let of_instance = owned_by("Instance", name, &json!({"apps.kubeblocks.io/instance-name": name}));
        let ready = if member.phase == Phase::Ready { "True" } else { "False" };
        let status = match member.phase {
            Phase::Unscheduled => {
                json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]})
            }
            _ => json!({
                "conditions": [{"type": "Ready", "status": ready}, {"type": "ContainersReady", "status": ready}],
                "containerStatuses": [{"name": "db", "state": {"running": {}}}],
            }),
        };
        let labels = json!({
            "controller-revision-hash": revision(member.template),
            "kubeblocks.io/role": ROLES[member.role],
            "apps.kubeblocks.io/pod-name": name,
        });
        let metadata = merged(
            if self.is_instance_mode() { &of_instance } else { &of_set },
            &json!({"name": name, "labels": labels}),
        );
        let pod = merged(
            &pod_template(member.template),
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status}),
        );
        let template =
            merged(&pod_template(member.template), &json!({"spec": {"hostname": name, "subdomain": "db-headless"}}));
        let instance = json!({
            "apiVersion": API,
            "kind": "Instance",
            "metadata": of_set,
            "spec": {"template": template, "roles": self.spec["roles"], "instanceUpdateStrategyType": "RollingUpdate"},
            "status": {"updateRevision": revision(member.template), "upToDate": true, "available": true},
        });
        [pod].into_iter().chain(self.is_instance_mode().then_some(instance)).collect()
    }

    fn ask<T>(&self, question: impl FnOnce(&Object, Context) -> T) -> T {
        let set = self.set();
        let members = self.members.iter().flat_map(|(ordinal, member)| self.objects(&format!("db-{ordinal}"), *member));
        let snapshot: Snapshot =
            members.map(|object| Object::from_value(&object).unwrap()).chain([set.clone()]).collect();
        let overrides =
            Overrides { versions: [("kubeblocks".to_owned(), self.version.to_owned())].into(), ..Overrides::default() };
        question(&set, Context { snapshot: &snapshot, overrides: &overrides, registry: &REGISTRY, now: None })
    }

    fn forecast(&self) -> SetForecast {
        self.ask(|set, cx| {
            let change = Change { live: Some(set), desired: set, after: cx.snapshot };
            sim::forecast(change, cx).unwrap().remove(0)
        })
    }

    fn after(mut self, forecast: &SetForecast) -> Self {
        for step in forecast.waves.iter().flatten() {
            let ordinal = step.instance.as_ref().unwrap()["db-".len()..].parse().unwrap();
            let old = self.members.remove(&ordinal);
            if step.action != Action::Delete {
                let role = old.map_or(1, |old| old.role);
                self.members.insert(ordinal, Member { template: self.template, phase: Phase::Ready, role });
            }
        }
        self
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_plan_touches_each_member_once_and_finishes_only_when_all_are_current(case in case()) {
        let forecast = case.forecast();
        let names: Vec<_> = forecast.waves.iter().flatten().map(|step| &step.instance).collect();
        prop_assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len());
        let end = case.after(&forecast);
        let is_current = end.members.keys().copied().eq(end.wanted()) && end.members.values().all(|it| it.template == end.template);
        prop_assert_eq!(forecast.end == End::Finished, is_current, "{:?}", forecast.end);
    }

    #[test]
    fn an_update_stays_within_its_budget(case in case()) {
        let is_serial = case.spec["memberUpdateStrategy"] == "Serial";
        for wave in case.forecast().waves {
            let updated = wave.iter().filter(|step| step.was_ready && matches!(step.action, Action::Restart | Action::Recreate)).count();
            let created = wave.iter().filter(|step| step.action == Action::Create).count();
            prop_assert!(updated == 0 || updated + created <= case.budget);
            prop_assert!(!is_serial || updated <= 1);
        }
    }

    #[test]
    fn nothing_is_planned_on_the_end_state(case in case()) {
        let forecast = case.forecast();
        // A new member's role decides who is in a window, and no plan knows it.
        let has_window = !case.spec["instanceUpdateStrategy"]["rollingUpdate"]["replicas"].is_null();
        let may_reorder = !case.spec["roles"].is_null() && (has_window || forecast.end != End::Finished);
        let is_new = |action| forecast.waves.iter().flatten().any(|step| step.action == action);
        if !(may_reorder && is_new(Action::Create)) {
            prop_assert_eq!(case.after(&forecast).forecast().waves, Vec::<Vec<_>>::new());
        }
    }

    #[test]
    fn an_edit_made_twice_is_made_once(case in case(), count in 0..5_usize, which in 0..7_usize) {
        let removal = Edit::Remove { instances: vec![format!("db-{count}")], replicas: None };
        let (canary, widen) = (Edit::Canary(count), Edit::Promote(Some(count)));
        let edits = [Edit::Replicas(count), removal, canary, widen, Edit::Promote(None), Edit::Pause, Edit::Resume];
        let drafts = case.ask(|set, cx| {
            let mut draft = Draft::default();
            [(); 2].map(|()| REGISTRY.of(set).unwrap().edit(set, None, &edits[which], &mut draft, cx).map(|()| draft.current(set).clone()))
        });
        prop_assert_eq!(&drafts[0], &drafts[1]);
    }

    #[test]
    fn any_ordinals_give_as_many_names_as_replicas_or_a_refusal(
        flat in any::<bool>(),
        lists in prop::collection::vec(prop::collection::vec((-2..12, -2..12), 0..3), 3),
        counts in prop::collection::vec(0..4_usize, 3),
        offline in prop::collection::vec("(db|x)?-?-?[0-9]{0,2}", 0..3),
        case in case(),
    ) {
        let ordinals = |list: &[(i32, i32)]| json!({"ranges": list.iter().map(|(start, end)| json!({"start": start, "end": end})).collect::<Value>()});
        let named = |name, index: usize| json!({"name": name, "replicas": counts[index], "ordinals": ordinals(&lists[index])});
        let replicas: usize = counts.iter().sum();
        let naming = json!({
            "replicas": replicas,
            "flatInstanceOrdinal": flat,
            "ordinals": ordinals(&lists[0]),
            "instances": [named("a", 1), named("b", 2)],
            "offlineInstances": offline,
        });
        let forecast = Case { version: "1.2", spec: merged(&case.spec, &naming), members: BTreeMap::new(), ..case }.forecast();
        let names: BTreeSet<_> = forecast.waves.iter().flatten().filter_map(|step| step.instance.clone()).collect();
        prop_assert_eq!(names.len(), if matches!(forecast.end, End::Rejected(_)) { 0 } else { replicas });
        prop_assert!(offline.iter().all(|name| !names.contains(name)));
    }

    #[test]
    fn a_damaged_revision_map_is_no_error(bytes in prop::collection::vec(any::<u8>(), 0..40), case in case()) {
        use base64::Engine;
        let frame = base64::engine::general_purpose::STANDARD.encode([&[0x28, 0xb5, 0x2f, 0xfd], &bytes[..]].concat());
        let forecast = case.ask(|set, cx| {
            let set = Object::from_value(&merged(set.value(), &json!({"status": {"updateRevisions": {"zstd": frame}}}))).unwrap();
            sim::forecast(Change { live: Some(&set), desired: &set, after: cx.snapshot }, cx)
        });
        prop_assert!(forecast.is_ok());
    }
}

/// A scan of all members in each of these waves would take minutes.
#[test]
fn twenty_thousand_waves_are_planned() {
    let spec = json!({"replicas": 20_000, "template": pod_template(0), "roles": [{"name": "leader"}]});
    let live = json!({"apiVersion": API, "kind": "InstanceSet", "metadata": {"name": "db"}, "spec": spec});
    let desired = merged(&live, &json!({"spec": {"template": pod_template(3)}}));
    let [live, desired] = [live, desired].map(|set| Object::from_value(&set).unwrap());
    let cx =
        Context { snapshot: &Snapshot::default(), overrides: &Overrides::default(), registry: &REGISTRY, now: None };
    let forecast = sim::forecast(Change { live: Some(&live), desired: &desired, after: cx.snapshot }, cx);
    assert_eq!(forecast.unwrap()[0].waves.len(), 20_000);
}
