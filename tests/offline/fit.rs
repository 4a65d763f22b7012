//! Whether new pods fit: peak need, quota, what they use, room on nodes and disruption budgets.

use std::io::Read;

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::support::{Dump, File, Recording, codes, in_parallel, merged, run, volumes, waves};

fn object(kind: &str, name: &str, rest: Value) -> Value {
    merged(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "prod"}}), &rest)
}

fn container(name: &str, resources: Value) -> Value {
    json!({"name": name, "image": "app:1", "resources": resources})
}

fn cpu(amount: &str) -> Value {
    json!({"containers": [container("main", json!({"requests": {"cpu": amount}}))]})
}

fn workload(kind: &str, name: &str, replicas: usize, pod: &Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    object(kind, name, json!({"apiVersion": "apps/v1", "spec": spec}))
}

fn db(replicas: usize, pod: &Value) -> Value {
    workload("StatefulSet", "db", replicas, pod)
}

fn web(surge: usize, budget: usize, version: &str) -> Value {
    let limits = json!({"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": budget}}});
    merged(
        &workload("Deployment", "web", 3, &merged(&cpu("1"), &json!({"hostname": version}))),
        &json!({"spec": limits}),
    )
}

fn quota(hard: Value) -> Value {
    object("ResourceQuota", "team", json!({"spec": {"hard": hard}}))
}

fn file(objects: &[Value]) -> File {
    Dump { items: objects.to_vec() }.write()
}

/// What the snapshot has beside the manifests stays.
fn document(before: &[Value], after: &[Value]) -> Value {
    run(&["plan", "--snapshot", &file(before), "-f", &file(after), "--prune=false", "-o", "json"]).expect_code(0).json()
}

fn plan(before: &[Value], after: &[Value]) -> Value {
    document(before, after)["plans"][0].take()
}

/// Such as `blocked quota-exceeded`, or `complete` and the codes of the warnings.
fn verdict(plan: &Value) -> String {
    let words = [text(&plan["outcome"]), text(&plan["reason"]["code"])].into_iter().filter(|it| !it.is_empty());
    words.chain(codes(&plan["warnings"])).collect::<Vec<_>>().join(" ")
}

/// `lab/fit` wrote the file.
#[test]
fn plans_agree_with_the_real_scheduler_and_quota_controller() {
    let packed = std::fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fit.jsonl.zst")).unwrap();
    let mut lines = String::new();
    ruzstd::decoding::StreamingDecoder::new(packed).unwrap().read_to_string(&mut lines).unwrap();
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() >= 200);
    let agrees = |case: &Value| {
        let snapshot = Dump { items: items(&case["snapshot"]).to_vec() };
        let plan = snapshot.run(&["plan", text(&case["target"]), "--patch", &case["change"].to_string()]).plan();
        let (is_blocked, lacks_room) = (plan["outcome"] == "blocked", codes(&plan["warnings"]).contains(&"no-room"));
        match text(&case["verdict"]) {
            "fits" => plan["outcome"] == "complete" && !lacks_room,
            "refused" => is_blocked,
            _ => lacks_room || is_blocked,
        }
    };
    let judged = in_parallel(&cases, agrees);
    let wrong: Vec<_> = judged.iter().filter(|(_, agrees)| !agrees).map(|(case, _)| &case["seed"]).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_surge_names_its_extra_gpus() {
    let [before, after] = ["before", "after"].map(|side| Dump::case(&format!("surge/{side}")));
    let plan = before.run(&["plan", "-f", &after.write()]).plan();
    assert_eq!(plan["impact"]["peakExtra"], json!({"nvidia.com/gpu": "16"}));
    assert_eq!(plan["sets"][0]["impact"]["peakExtra"], json!({}));
    let screen = run(&["plan", "--snapshot", &before.write(), "-f", &after.write()]).stdout;
    assert!(screen.contains("needs: 16 more GPUs at the peak\n"), "{screen}");
    assert!(screen.contains("not checked: quota, room on nodes"), "{screen}");
    let slices = before.run(&["plan", "rbg/serve", "--role=prefill", "--replicas=5"]).plan();
    assert_eq!(slices["impact"]["peakExtra"], json!({"nvidia.com/mig-3g.40gb": "3"}));
}

#[test]
fn a_pod_is_counted_as_the_scheduler_counts_it() {
    let asks = |name, cpu: &str| container(name, json!({"requests": {"cpu": cpu}}));
    let sidecar = merged(&asks("proxy", "2"), &json!({"restartPolicy": "Always"}));
    let claim = json!({"spec": {"resources": {"requests": {"storage": "3Gi"}}}});
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "vm"},
        "overhead": {"podFixed": {"cpu": "250m"}}});
    for (more, extra) in [
        (json!({"initContainers": [sidecar]}), json!({"cpu": "3"})),
        (json!({"initContainers": [asks("setup", "4"), sidecar]}), json!({"cpu": "4"})),
        (json!({"initContainers": [sidecar, asks("setup", "4")]}), json!({"cpu": "6"})),
        (json!({"resources": {"requests": {"cpu": "5"}}}), json!({"cpu": "5"})),
        (json!({"resources": {"limits": {"cpu": "5", "memory": "1Gi"}}}), json!({"cpu": "1", "memory": "1Gi"})),
        (json!({"runtimeClassName": "vm"}), json!({"cpu": "1250m"})),
        (
            json!({"containers": [container("main", json!({"limits": {"hugepages-2Mi": "64Mi", "memory": "1G"}}))]}),
            json!({"hugepages-2Mi": "64Mi", "memory": "1G"}),
        ),
        (
            json!({"volumes": [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": claim}}]}),
            json!({"cpu": "1", "storage": "3Gi"}),
        ),
    ] {
        let pod = merged(&cpu("1"), &more);
        assert_eq!(plan(&[db(1, &pod), class.clone()], &[db(2, &pod)])["impact"]["peakExtra"], extra, "{more}");
    }
    let gpus = |count| db(2, &json!({"containers": [container("main", json!({"limits": {"nvidia.com/gpu": count}}))]}));
    assert_eq!(plan(&[gpus(1)], &[gpus(8)])["impact"]["peakExtra"], json!({"nvidia.com/gpu": "14"}));
    assert_eq!(plan(&[gpus(8)], &[gpus(1)])["impact"]["peakExtra"], json!({}));
}

#[test]
fn a_quota_ends_the_plan_where_it_refuses_a_pod() {
    let plan = plan(&[quota(json!({"requests.cpu": "2"})), db(2, &cpu("1"))], &[db(2, &cpu("1500m"))]);
    assert_eq!((verdict(&plan), waves(&plan)), ("blocked quota-exceeded".into(), "recreate db-1".into()));
    assert_eq!(
        plan["reason"]["message"],
        "in wave 1, db-1 is refused by resourcequota/team: requests.cpu would come to 2500m of 2 (1 in use, 1500m \
         requested); by then db-1 is down, with 1/2 ready"
    );
    assert_eq!(plan["remaining"], json!(["db-0"]));
}

#[test]
fn a_refused_surge_blocks_only_without_a_budget() {
    let of = |surge, budget| plan(&[quota(json!({"pods": 3})), web(surge, budget, "a")], &[web(surge, budget, "b")]);
    assert_eq!(verdict(&of(1, 0)), "blocked quota-exceeded");
    assert!(text(&of(1, 0)["reason"]["hint"]).ends_with("--max-surge 0 --max-unavailable 1"));
    assert_eq!(verdict(&of(1, 1)), "complete waits-for-room");
    assert_eq!(verdict(&of(0, 1)), "complete");
}

#[test]
fn a_quota_or_limit_range_in_the_file_takes_effect() {
    let pods = |count: usize| quota(json!({"pods": count}));
    let raised = document(&[pods(2), db(2, &cpu("1"))], &[pods(4), db(4, &cpu("1"))]);
    assert_eq!((verdict(&raised["plans"][0]), &raised["others"][0]["judged"]), ("complete".into(), &json!(true)));
    let lowered = plan(&[pods(9), db(2, &cpu("1"))], &[pods(3), db(4, &cpu("1"))]);
    assert_eq!((waves(&lowered), &lowered["impact"]["instancesAfter"]), ("create db-2".into(), &json!(3)));
    assert_eq!(lowered["reason"]["hint"], "the quota has room for 3 replicas");
    let range =
        object("LimitRange", "small", json!({"spec": {"limits": [{"type": "Container", "default": {"cpu": 1}}]}}));
    let refused = plan(&[db(2, &cpu("1"))], &[range, db(2, &cpu("2"))]);
    assert_eq!(verdict(&refused), "blocked limit-range");
    assert!(text(&refused["reason"]["message"]).contains("requests 2 cpu, above the default limit of 1"));
}

#[test]
fn room_that_may_come_free_is_no_certain_block() {
    let used = merged(&quota(json!({"pods": 4})), &json!({"status": {"used": {"pods": 4}}}));
    let with = |pod: Value| plan(&[used.clone(), web(1, 0, "a"), object("Pod", "other", pod)], &[web(1, 0, "b")]);
    assert_eq!(verdict(&with(json!({"spec": cpu("1")}))), "blocked quota-exceeded");
    assert_eq!(verdict(&with(json!({"spec": {"restartPolicy": "Never"}}))), "complete quota-exceeded");
    assert_eq!(verdict(&with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}))), "complete");

    let before = [quota(json!({"pods": 5})), web(1, 0, "a"), db(2, &cpu("1"))];
    let verdicts = |after: &[Value]| items(&document(&before, after)["plans"]).iter().map(verdict).collect::<Vec<_>>();
    assert_eq!(verdicts(&[web(1, 0, "b"), db(1, &cpu("1"))]), ["complete", "complete"]);
    // The surge may get the place of a pod that is being recreated.
    assert_eq!(verdicts(&[db(2, &cpu("2")), web(1, 0, "b")]), ["complete", "complete quota-exceeded"]);
}

#[test]
fn claims_count_against_a_quota() {
    let claim = json!({"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "10Gi"}}}});
    let set = |replicas| merged(&db(replicas, &cpu("1")), &json!({"spec": {"volumeClaimTemplates": [claim]}}));
    let used = json!({"status": {"used": {"requests.storage": "10Gi"}}});
    let plan = plan(&[merged(&quota(json!({"requests.storage": "25Gi"})), &used), set(1)], &[set(3)]);
    assert_eq!((verdict(&plan), volumes(&plan)), ("blocked quota-exceeded".into(), vec!["created data-db-1".into()]));
    assert_eq!(plan["impact"]["peakExtra"], json!({"cpu": "2", "storage": "20Gi"}));
}

#[test]
fn a_class_that_cannot_expand_blocks_an_expansion() {
    let [before, after] = ["before", "after"].map(|side| Dump::case(&format!("claim-growth/{side}")).items.remove(0));
    let grows = |allowed: bool| {
        let spec = json!({"storageClassName": "slow", "resources": {"requests": {"storage": "1Gi"}}});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-db-0"}, "spec": spec});
        let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "slow"},
            "allowVolumeExpansion": allowed});
        plan(&[before.clone(), claim, class], std::slice::from_ref(&after))
    };
    assert_eq!(verdict(&grows(false)), "blocked cannot-expand");
    assert!(grows(true)["reason"].is_null());
    assert_eq!(grows(true)["impact"]["peakExtra"], json!({"storage": "1Gi"}));
}

#[test]
fn what_new_pods_use_must_exist() {
    let stored = json!({"metadata": {"uid": "1"}, "data": {"mode": "a"}});
    let before = [db(2, &cpu("1")), object("ConfigMap", "settings", stored)];
    let reads = |source: Value| {
        let variable = json!({"name": "MODE", "valueFrom": {"configMapKeyRef": source}});
        db(2, &json!({"containers": [{"name": "main", "image": "app:1", "env": [variable]}]}))
    };
    let of = |source: Value, beside: &[Value]| verdict(&plan(&before, &[&[reads(source)], beside].concat()));
    assert_eq!(of(json!({"name": "settings", "key": "mode"}), &[]), "complete");
    assert_eq!(of(json!({"name": "settings", "key": "mood"}), &[]), "blocked missing-object");
    assert_eq!(of(json!({"name": "settings", "key": "mood", "optional": true}), &[]), "complete");
    let other = || json!({"name": "other", "key": "mode"});
    assert_eq!(of(other(), &[]), "blocked missing-object");
    assert_eq!(of(other(), &[object("ConfigMap", "other", json!({"data": {"mode": "b"}}))]), "complete");
    let maker = object("Generator", "other", json!({"apiVersion": "example.test/v1"}));
    assert_eq!(of(other(), &[maker]), "complete missing-object");
    let unmounted = merged(&cpu("1"), &json!({"volumes": [{"name": "idle", "configMap": {"name": "other"}}]}));
    assert_eq!(verdict(&plan(&before, &[db(2, &unmounted)])), "complete");
}

#[test]
fn an_invalid_pod_is_rejected_under_any_controller() {
    for case in ["two-probe-handlers", "mount-without-volume"] {
        let [before, after] = ["before", "after"].map(|side| Dump::case(&format!("{case}/{side}")).items.remove(0));
        let plan_of = |kind: Value| plan(&[merged(&before, &kind)], &[merged(&after, &kind)]);
        assert_eq!(verdict(&plan_of(json!({}))), "rejected invalid-spec", "{case}");
        // A custom resource is stored, so the first pod goes.
        let custom = plan_of(json!({"apiVersion": "workload.fluid.io/v1alpha1", "kind": "AdvancedStatefulSet"}));
        assert_eq!((verdict(&custom), waves(&custom)), ("rejected invalid-spec".into(), "recreate db-1".into()));
    }
}

#[test]
fn no_room_is_a_warning_and_a_gate() {
    let mut dump = Recording::open("deployment/image-no-surge").dump("before.yaml");
    let pods = dump.of_kind("Pod").count();
    dump.items.push(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "lab"},
        "status": {"allocatable": {"pods": pods}}}));
    let ask = |flags: &[&str]| {
        dump.run(&[&["plan", "deployment/web", "--image=*=new:1", "--fail-on=no-room"], flags].concat())
    };
    let plan = ask(&["--max-surge=1", "--max-unavailable=0"]).expect_code(3).plan();
    assert_eq!(verdict(&plan), "complete no-room");
    assert!(text(&plan["warnings"][0]["hint"]).ends_with("--max-surge 0 --max-unavailable 1"));
    assert_eq!(verdict(&ask(&["--max-surge=0", "--max-unavailable=1"]).expect_code(0).plan()), "complete");
    let spread = json!({"spec": {"template": {"spec": {"topologySpreadConstraints": [{"topologyKey": "zone"}]}}}});
    let plan = ask(&["--max-surge=0", "--max-unavailable=1", "--patch", &spread.to_string()]).expect_code(0).plan();
    assert!(plan["assumptions"].to_string().contains("topologySpreadConstraints, in placing new pods"));
}

#[test]
fn a_wave_below_a_disruption_budget_is_a_warning() {
    let of = |limit: Value, before: Value, after: Value| {
        let spec = merged(&json!({"selector": {"matchLabels": {"app": "web"}}}), &limit);
        let budget = object("PodDisruptionBudget", "web", json!({"apiVersion": "policy/v1", "spec": spec}));
        plan(&[budget, before], &[after])
    };
    let rolling = |limit, surge, budget| of(limit, web(surge, budget, "a"), web(surge, budget, "b"));
    let warning = rolling(json!({"minAvailable": 2}), 0, 2)["warnings"][0].take();
    assert_eq!(warning["code"], "disruption-budget");
    assert!(text(&warning["message"]).starts_with("wave 1 leaves 1 of the 2 ready pods"), "{warning}");
    assert_eq!(verdict(&rolling(json!({"minAvailable": 2}), 0, 1)), "complete");
    assert_eq!(verdict(&rolling(json!({"minAvailable": "67%"}), 0, 1)), "complete disruption-budget");
    assert_eq!(verdict(&rolling(json!({"maxUnavailable": 0}), 1, 0)), "complete");
    let shrunk =
        |limit| verdict(&of(limit, web(1, 0, "a"), merged(&web(1, 0, "a"), &json!({"spec": {"replicas": 1}}))));
    assert_eq!(shrunk(json!({"maxUnavailable": 1})), "complete");
    assert_eq!(shrunk(json!({"minAvailable": 2})), "complete disruption-budget");
}
