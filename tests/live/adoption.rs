//! Adoption and release with the real garbage collector and StatefulSet controller, cut off after every write.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::harness::{Fault, Lab, Seen, stateful_set, wait_until};
use crate::support::{File, merged};

const SET: &str = "InstanceSet.workloads.kubeblocks.io";
const INSTANCE: &str = "Instance.workloads.kubeblocks.io";
const REVISION: &str = "controller-revision-hash";
const FROM: [&str; 2] = ["--from", "statefulset/db"];

/// Its claims are deleted with it, unless the adoption prevents that.
fn source_with_claims() -> Value {
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let retention = json!({"whenDeleted": "Delete", "whenScaled": "Delete"});
    let labels = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}});
    let spec =
        json!({"volumeClaimTemplates": [claim], "persistentVolumeClaimRetentionPolicy": retention, "template": labels});
    merged(&stateful_set("db", 2), &json!({"spec": spec}))
}

fn members(lab: &Lab) -> BTreeMap<String, String> {
    let all = ["Pod", "PersistentVolumeClaim"].into_iter().flat_map(|kind| lab.list(kind));
    let living = all.filter(|member| member["metadata"]["deletionTimestamp"].is_null());
    living
        .map(|member| (text(&member["metadata"]["name"]).to_owned(), text(&member["metadata"]["uid"]).to_owned()))
        .collect()
}

fn owner_kinds(lab: &Lab, kind: &str) -> Vec<String> {
    let kinds = |object: &Value| {
        items(&object["metadata"]["ownerReferences"])
            .iter()
            .map(|owner| text(&owner["kind"]))
            .collect::<Vec<_>>()
            .join(",")
    };
    lab.list(kind).iter().map(kinds).collect()
}

/// Returns once the collector has dealt with all that came before.
fn let_collector_catch_up(lab: &Lab) {
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
    lab.create(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bait", "ownerReferences": [owner]}}),
    );
    wait_until("the collector", || lab.find("ConfigMap", "bait").is_none());
}

/// Runs the command again and again, letting each run store one write. Returns how many there were.
fn one_write_at_a_time(lab: &Lab, args: &[&str]) -> usize {
    let (alive, proxy) = (members(lab), lab.proxy());
    for _ in 0..100 {
        let (stored, mut is_spent) = (proxy.stored_writes(), false);
        proxy.inject(move |request| {
            (request.is_write() && std::mem::replace(&mut is_spent, true)).then_some(Fault::Status(403))
        });
        let output = proxy.run(args);
        let_collector_catch_up(lab);
        assert_eq!(members(lab), alive, "{output:#?}");
        match (output.code, proxy.stored_writes() - stored) {
            (0, _) => {
                let all = proxy.stored_writes();
                proxy.run(args).expect_code(0);
                assert_eq!(proxy.stored_writes(), all, "a finished command writes nothing more");
                return all;
            }
            (7, 1) => {}
            // The one write met a conflict.
            (1, 0) if output.stderr.contains("injected 403") || output.stderr.contains("may not") => {}
            _ => panic!("{output:#?}"),
        }
    }
    panic!("{args:?} makes no progress");
}

/// Runs `test` while the statuses that the real controllers were seen to write are played back.
fn with_playback(lab: &Lab, test: impl FnOnce()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                play_back(lab);
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        let _stop = StopOnDrop(&is_over);
        test();
    });
}

fn play_back(lab: &Lab) {
    let pods = lab.list("Pod");
    let instances = lab.list(INSTANCE);
    for set in lab.list(SET) {
        let is_member = |object: &&Value| object["metadata"]["labels"]["workloads.kubeblocks.io/instance"] == "db";
        let replicas = pods.iter().chain(&instances).filter(is_member).count();
        let names = (0..set["spec"]["replicas"].as_u64().unwrap_or(0).max(2)).map(|ordinal| format!("db-{ordinal}"));
        let revisions: Value = names.map(|name| (name, "7fd7bc85df")).collect();
        lab.report(SET, &set, &json!({"replicas": replicas, "updateRevisions": revisions}));
    }
    for instance in &instances {
        let name = &instance["metadata"]["name"];
        match pods.iter().find(|pod| pod["metadata"]["labels"]["apps.kubeblocks.io/instance-name"] == *name) {
            Some(pod) => lab.report(
                INSTANCE,
                instance,
                &json!({"updateRevision": "799bdd459c", "currentRevision": pod["metadata"]["labels"][REVISION]}),
            ),
            None if lab.find("Event", text(name)).is_none() => {
                let about = json!({"uid": instance["metadata"]["uid"], "namespace": lab.namespace});
                let message = format!("create *v1.Pod failed: pods {name} already exists");
                lab.create(&json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": about, "message": message}));
            }
            None => {}
        }
    }
    for (kind, revision) in [("RoleInstanceSet", "db-55765dc8c6"), ("RoleInstance", "db-0-7c8cc8d5fd")] {
        lab.list(kind).iter().for_each(|object| lab.report(kind, object, &json!({"updateRevision": revision})));
    }
}

#[test]
fn a_statefulset_goes_to_kubeblocks_and_back() {
    let Some(lab) = Lab::start() else { return };
    let original = lab.deploy(&source_with_claims());
    with_playback(&lab, || {
        assert!(one_write_at_a_time(&lab, &[&["adopt", "its/db"][..], &FROM].concat()) >= 10);
        assert!(lab.find("StatefulSet", "db").is_none());
        assert_eq!([owner_kinds(&lab, "Pod"), owner_kinds(&lab, "PersistentVolumeClaim")], [["InstanceSet"; 2]; 2]);
        let spec = &lab.get(SET, "db")["spec"];
        assert!(spec["paused"].is_null());
        assert_eq!(
            spec["persistentVolumeClaimRetentionPolicy"],
            json!({"whenDeleted": "Retain", "whenScaled": "Retain"})
        );
        assert_eq!(lab.get("Pod", "db-1")["metadata"]["labels"][REVISION], "7fd7bc85df");

        assert!(one_write_at_a_time(&lab, &["release", "its/db", "--to", "statefulset/db"]) >= 10);
    });
    let alive = members(&lab);
    let restored = lab.wait_until_rolled_out("db");
    assert_eq!((&restored["spec"], members(&lab)), (&original["spec"], alive));
    assert_eq!(owner_kinds(&lab, "Pod"), ["StatefulSet"; 2]);
    assert_eq!(lab.get("Pod", "db-0")["metadata"]["labels"]["app.kubernetes.io/managed-by"], "Helm");
}

#[test]
fn a_batch_is_sent_together_and_every_answer_is_accounted_for() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&merged(&stateful_set("db", 101), &json!({"spec": {"podManagementPolicy": "Parallel"}})));
    let (proxy, alive, adopt) = (lab.proxy(), members(&lab), [&["adopt", "its/db"][..], &FROM].concat());
    let at_pod = |name: &'static str| {
        move |it: &Seen| it.is_write() && it.url.contains(&format!("/pods/{name}?")) && it.body.contains("InstanceSet")
    };
    let is_adopted = |pod: &str| lab.get("Pod", pod)["metadata"]["ownerReferences"][0]["kind"] == "InstanceSet";
    with_playback(&lab, || {
        proxy.inject_once(Fault::Status(403), at_pod("db-0"));
        let refused = proxy.run(&adopt).expect_code(7).stderr;
        assert!(refused.contains("patched pod/db-1\n") && !refused.contains("without an answer"), "{refused}");
        assert_eq!(["db-0", "db-1", "db-2"].map(is_adopted), [false, true, false]);

        proxy.inject_once(Fault::Hang, at_pod("db-0"));
        let mut running = proxy.spawn(&adopt);
        wait_until("the write beside the one that hangs", || is_adopted("db-2"));
        running.interrupt();
        let cut = running.finish().expect_code(7).stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(cut.contains("sent without an answer: patched pod/db-0"), "{cut}");

        proxy.inject_once(Fault::Status(409), at_pod("db-0"));
        proxy.run(&adopt).expect_code(0);
    });
    assert_eq!((owner_kinds(&lab, "Pod"), members(&lab)), (vec!["InstanceSet".to_owned(); 101], alive));
}

#[test]
fn a_release_to_a_statefulset_waits_for_an_unfinished_rollout() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&source_with_claims());
    with_playback(&lab, || drop(lab.run(&[&["adopt", "its/db"][..], &FROM].concat()).expect_code(0)));
    lab.kubelet.make_unready("db-1");
    let refusal = lab.run(&["release", "its/db", "--to", "sts/db"]).expect_code(3).stderr;
    assert!(refusal.contains("db-1") && refusal.contains("what is left: kubectl instance rollout status"), "{refusal}");
    assert_eq!(owner_kinds(&lab, "Pod"), ["InstanceSet"; 2]);
}

#[test]
fn pods_get_instances_and_each_level_is_released() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&source_with_claims());
    let set = json!({"apiVersion": "workloads.kubeblocks.io/v1", "kind": "InstanceSet", "metadata": {"name": "db"}, "spec": {"enableInstanceAPI": true, "flatInstanceOrdinal": false}});
    with_playback(&lab, || {
        one_write_at_a_time(&lab, &[&["adopt", "-f", &File::json(&set)][..], &FROM].concat());
        assert_eq!([owner_kinds(&lab, INSTANCE), owner_kinds(&lab, "Pod")], [["InstanceSet"; 2], ["Instance"; 2]]);
        assert!(lab.list(INSTANCE).iter().all(|instance| instance["spec"]["instanceUpdateStrategyType"].is_null()));

        one_write_at_a_time(&lab, &["release", "its/db"]);
        assert_eq!([owner_kinds(&lab, INSTANCE), owner_kinds(&lab, "Pod")], [[""; 2], ["Instance"; 2]]);
        one_write_at_a_time(&lab, &["release", "inst/db-0"]);
        assert_eq!([owner_kinds(&lab, "Pod"), owner_kinds(&lab, "PersistentVolumeClaim")], [["", "Instance"]; 2]);
        assert!(
            lab.get("PersistentVolumeClaim", "data-db-0")["metadata"]["labels"]["apps.kubeblocks.io/instance-name"]
                .is_null()
        );

        one_write_at_a_time(&lab, &["adopt", "inst/db-0"]);
        assert_eq!(owner_kinds(&lab, "Pod"), ["Instance"; 2]);
    });
}

#[test]
fn orphans_go_to_rbg_instances_and_those_to_a_set() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&stateful_set("db", 2));
    lab.kubectl(&["delete", "statefulset/db", "--cascade=orphan"]).expect_code(0);
    for pod in ["db-0", "db-1"] {
        lab.patch("Pod", pod, &json!({"metadata": {"labels": {"rbg.workloads.x-k8s.io/component-name": "db"}}}));
    }
    with_playback(&lab, || {
        for target in ["rins/db-0", "rins/db-1", "ris/db"] {
            one_write_at_a_time(&lab, &["adopt", target]);
        }
        assert_eq!(
            [owner_kinds(&lab, "RoleInstance"), owner_kinds(&lab, "Pod")],
            [["RoleInstanceSet"; 2], ["RoleInstance"; 2]]
        );
        assert_eq!(lab.get("Pod", "db-0")["metadata"]["labels"][REVISION], "7c8cc8d5fd", "no foreign revision is left");
        for target in ["ris/db", "rins/db-0", "rins/db-1"] {
            one_write_at_a_time(&lab, &["release", target]);
        }
        assert_eq!((lab.list("RoleInstance").len(), owner_kinds(&lab, "Pod")), (0, vec![String::new(); 2]));
    });
}

#[test]
fn without_a_controller_the_source_is_kept_and_a_release_backs_out() {
    let Some(lab) = Lab::start() else { return };
    let (source, alive) = (lab.deploy(&source_with_claims()), members(&lab));
    let mut running = lab.spawn(&[&["adopt", "its/db"][..], &FROM].concat());
    running.wait_for_text("waiting for the controller of instanceset/db");
    running.interrupt();
    running.finish().expect_code(7);
    with_playback(&lab, || drop(lab.run(&["release", "its/db", "--to", "sts/db"]).expect_code(0)));
    let kept = lab.get("StatefulSet", "db");
    assert_eq!((&kept["metadata"]["uid"], &kept["spec"]), (&source["metadata"]["uid"], &source["spec"]));
    assert_eq!((lab.find(SET, "db"), members(&lab)), (None, alive));
}

#[test]
fn reports_refusals_and_missing_rights_write_nothing() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&source_with_claims());
    let (proxy, adopt) = (lab.proxy(), |extra: &[&'static str]| [&["adopt", "its/db"][..], &FROM, extra].concat());
    for flag in ["--read-only", "--dry-run", "--dry-run=server"] {
        assert!(proxy.run(&adopt(&[flag])).expect_code(0).stdout.contains("stays running"));
    }
    proxy.run(&adopt(&["--member", "pod/db-7"])).expect_code(1);
    proxy.run(&["adopt", "its/other", "--from", "sts/db"]).expect_code(3);
    let everything = |verbs: Value| json!({"apiGroups": ["*"], "resources": ["*"], "verbs": verbs});
    let user = proxy.serving(&lab.user(&json!([everything(json!(["get", "list", "watch", "create", "patch"]))])));
    assert!(user.run(&adopt(&[])).expect_code(1).stderr.contains("may not delete statefulsets.apps"));
    assert_eq!(proxy.stored_writes(), 0);
}

#[test]
fn adopt_or_create_is_an_upsert() {
    let Some(lab) = Lab::start() else { return };
    let spec = merged(&stateful_set("db", 2)["spec"], &json!({"serviceName": null}));
    let mut set = json!({"apiVersion": "workloads.kubeblocks.io/v1", "kind": "InstanceSet", "metadata": {"name": "db"}, "spec": spec});
    with_playback(&lab, || {
        for image in ["app:1", "app:2"] {
            set["spec"]["template"]["spec"]["containers"][0]["image"] = json!(image);
            assert_eq!(
                one_write_at_a_time(&lab, &["adopt", "-f", &File::json(&set), "--policy", "adopt-or-create"]),
                1
            );
            assert_eq!(lab.get(SET, "db")["spec"]["template"], set["spec"]["template"]);
        }
    });
}

#[test]
fn a_statefulset_that_is_made_again_during_an_adoption_stops_neither_the_rerun_nor_the_way_back() {
    let adopt = [&["adopt", "its/db"][..], &FROM].concat();
    for (command, owner) in [(&adopt[..], "InstanceSet"), (&["release", "its/db", "--to", "sts/db"], "StatefulSet")] {
        let Some(lab) = Lab::start() else { return };
        let mut source = stateful_set("db", 2);
        source["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--password=hunter2"]);
        lab.deploy(&source);
        let (alive, proxy) = (members(&lab), lab.proxy());
        proxy
            .inject(|request| (request.is_write() && request.url.contains("/pods/db-1")).then_some(Fault::Status(403)));
        with_playback(&lab, || {
            proxy.run(&adopt).expect_code(7);
            lab.create(&source);
            wait_until("it to take the free pod", || owner_kinds(&lab, "Pod") == ["InstanceSet", "StatefulSet"]);
            wait_until("its status", || lab.get("StatefulSet", "db")["status"]["observedGeneration"] == 1);
            lab.run(command).expect_code(0);
        });
        wait_until("one owner", || owner_kinds(&lab, "Pod") == [owner; 2]);
        let_collector_catch_up(&lab);
        assert_eq!(members(&lab), alive);
        assert!(!json!(lab.list("ConfigMap")).to_string().contains("hunter2"));
    }
}
