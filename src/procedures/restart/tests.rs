use serde_json::json;

use super::*;
use crate::model::{Overrides, Snapshot};
use crate::systems::REGISTRY;

/// A StatefulSet and its pods, of which the lowest are unready.
fn cluster(replicas: usize, budget: usize, unready: usize) -> (Object, Snapshot) {
    let labels = json!({"app": "db", "controller-revision-hash": "r"});
    let pod_spec = json!({"containers": [{"name": "main", "image": "db:1"}]});
    let set = json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "db", "namespace": "default", "uid": "db", "generation": 1},
        "spec": {
            "replicas": replicas,
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"rollingUpdate": {"maxUnavailable": budget}},
            "selector": {"matchLabels": {"app": "db"}},
            "template": {"metadata": {"labels": {"app": "db"}}, "spec": pod_spec},
        },
        "status": {"observedGeneration": 1, "currentRevision": "r", "updateRevision": "r"},
    });
    let (set, mut snapshot) =
        (REGISTRY.with_defaults(&Object::from_value(&set).unwrap()).unwrap(), Snapshot::default());
    snapshot.insert(set.clone());
    let owners =
        json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "db", "controller": true}]);
    for ordinal in 0..replicas {
        let (name, ready) = (format!("db-{ordinal}"), if ordinal < unready { "False" } else { "True" });
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": "default", "uid": name, "labels": labels, "ownerReferences": owners},
            "spec": pod_spec,
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]},
        });
        snapshot.insert(Object::from_value(&pod).unwrap());
    }
    (set, snapshot)
}

fn cx<'a>(snapshot: &'a Snapshot, overrides: &'a Overrides) -> Context<'a> {
    Context { snapshot, overrides, registry: &REGISTRY, now: None }
}

fn next(restart: &Restart, cx: Context) -> Result<Next> {
    restart.next(cx, &Settled::new(restart.scope.views(cx)?, cx.now), true)
}

/// The ordinals that each look deletes, until the restart must wait. No pod comes back.
fn deletions(replicas: usize, budget: usize, unready: usize) -> Vec<Vec<usize>> {
    let ((set, mut snapshot), overrides) = (cluster(replicas, budget, unready), Overrides::default());
    let restart = Restart::new(Scope::new(set.reference(), None), Vec::new());
    restart.plan(cx(&snapshot, &overrides), &[]).unwrap();
    let mut looks = Vec::new();
    while let Next::Write(writes) = next(&restart, cx(&snapshot, &overrides)).unwrap() {
        let claims = snapshot.find(&set.reference()).unwrap().annotation("kubectl-instance/taking").unwrap_or_default();
        let deleted = writes.iter().filter(|write| write.verb() == "delete").map(|write| {
            let ordinal = write.object().name()["db-".len()..].parse().unwrap();
            assert!(ordinal < unready || claims.contains(&format!("\"db-{ordinal}\"")), "{ordinal} was not claimed");
            ordinal
        });
        looks.push(Vec::from_iter(deleted));
        snapshot = REGISTRY.after(&snapshot, &writes).unwrap();
    }
    looks.retain(|deleted| !deleted.is_empty());
    looks
}

#[test]
fn a_small_set_is_looked_at_before_each_deletion() {
    assert_eq!(deletions(100, 3, 0), [[99], [98], [97]]);
}

#[test]
fn a_large_set_goes_in_batches_up_to_its_budget() {
    assert_eq!(deletions(300, 7, 0), [&[299, 298, 297][..], &[296, 295, 294], &[293]]);
    assert_eq!(deletions(300, 1, 0), [[299]]);
}

#[test]
fn unready_pods_go_first_and_leave_less_room_for_a_batch() {
    assert_eq!(deletions(300, 6, 4), [&[3, 2, 1][..], &[0], &[299, 298]]);
    assert_eq!(deletions(300, 2, 4), [&[3, 2, 1][..], &[0]]);
}

#[test]
fn a_pod_that_its_controller_made_ready_counts_once_the_kubelet_can_no_longer_take_that_back() {
    const READY: &str = "2026-01-02T03:04:10Z";
    let waits = |gate_opened: &str, ready: &str, now: &str| {
        let ((set, mut snapshot), overrides) = (cluster(2, 1, 0), Overrides::default());
        let restart = Restart::new(Scope::new(set.reference(), None), Vec::new());
        restart.plan(cx(&snapshot, &overrides), &[]).unwrap();
        let mut pod = snapshot.get(&POD, "default", "db-1").unwrap().to_value();
        (pod["metadata"]["uid"], pod["metadata"]["creationTimestamp"]) = (json!("new"), json!("2026-01-02T03:04:00Z"));
        pod["spec"]["readinessGates"] = json!([{"conditionType": "InstancePodReady"}]);
        let conditions = [("ContainersReady", READY), ("Ready", ready), ("InstancePodReady", gate_opened)];
        pod["status"]["conditions"] =
            json!(conditions.map(|(name, at)| json!({"type": name, "status": "True", "lastTransitionTime": at})));
        snapshot.insert(Object::from_value(&pod).unwrap());
        let next = next(&restart, Context { now: now.parse().ok(), ..cx(&snapshot, &overrides) }).unwrap();
        matches!(next, Next::Wait(why) if why.message.ends_with("waiting for db-1"))
    };
    assert!(waits(READY, READY, "2026-01-02T03:04:21Z"));
    assert!(!waits(READY, READY, "2026-01-02T03:04:22Z"), "the kubelet's round is over");
    assert!(!waits(READY, "2026-01-02T03:04:17Z", "2026-01-02T03:04:17Z"), "the kubelet has written Ready since");
    assert!(!waits("2026-01-02T03:04:09Z", READY, READY), "the gate was open before the containers were ready");
}

#[test]
fn a_claim_that_began_to_terminate_after_the_plan_stops_the_restart() {
    let ((set, mut snapshot), overrides) = (cluster(2, 1, 0), Overrides::default());
    let mut pod = snapshot.get(&POD, "default", "db-1").unwrap().to_value();
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-1"}}]);
    snapshot.insert(Object::from_value(&pod).unwrap());
    let restart = Restart::new(Scope::new(set.reference(), None), Vec::new());
    restart.plan(cx(&snapshot, &overrides), &[]).unwrap();
    let metadata = json!({"name": "data-db-1", "namespace": "default", "deletionTimestamp": "2026-01-02T03:04:05Z"});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata});
    snapshot.insert(Object::from_value(&claim).unwrap());
    let problem = next(&restart, cx(&snapshot, &overrides)).err().unwrap();
    assert!(problem.message.starts_with("db-1 would now lose the volume data-db-1"), "{problem}");
}
