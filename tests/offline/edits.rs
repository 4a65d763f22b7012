//! The flags that edit single fields, in every system.

use serde_json::{Value, json};

use crate::kubeblocks::{recorded, writes};
use crate::support::{Dump, Output, Recording, run, volumes, waves};

fn before(recording: &str) -> Dump {
    Recording::open(recording).dump("before.yaml")
}

fn on_example(example: &str, words: &[&str]) -> Output {
    run(&[words, &["--snapshot", &format!("examples/{example}.yaml"), "-o", "json"]].concat())
}

/// Each changed field, as `PATH=VALUE`.
fn changes(plan: &Value) -> Vec<String> {
    let all = plan["sets"].as_array().unwrap().iter().flat_map(|set| set["changes"].as_array().unwrap());
    all.map(|change| format!("{}={}", change["path"].as_str().unwrap(), change["to"]).replace('"', "")).collect()
}

#[test]
fn variables_and_resources_reach_the_pods_of_every_system() {
    for name in
        ["statefulset/image-ordered", "kubeblocks-v1.2/cluster-env", "rbg-v0.8/group-image", "rbg-v0.8/stateful-env"]
    {
        let recording = Recording::open(name);
        let plan =
            |flags: &[&str]| before(name).run(&[&["plan", &recording.target()], flags].concat()).expect_code(0).plan();
        for (flags, field) in [(["--env", "ADDED=a=b"], "a=b"), (["--limits", "cpu=40,memory=0.5Ti"], "512Gi")] {
            let plan = plan(&flags);
            assert!(waves(&plan).starts_with("recreate"), "{name} {flags:?}: {}", waves(&plan));
            assert!(changes(&plan).iter().any(|change| change.contains(field)), "{name}: {:?}", changes(&plan));
        }
        assert_eq!(plan(&["--env", "ABSENT-"])["outcome"], "unchanged", "{name}");
    }
}

#[test]
fn a_runtime_takes_the_resources_and_its_set_the_variables() {
    let dump = before("fluid/runtime-worker-image-tag");
    let runtime = Recording::open("fluid/runtime-worker-image-tag").target();
    let written =
        |flags: &[&str]| writes(&dump.run(&[&["plan", &runtime, "--component", "worker"], flags].concat()).plan());
    assert!(matches!(&written(&["--requests", "cpu=3"])[..], [only] if only.starts_with("patch CacheRuntime")));
    assert!(matches!(&written(&["--env", "A=b"])[..], [only] if only.starts_with("patch AdvancedStatefulSet")));
}

#[test]
fn a_budget_widens_the_waves_and_a_surge_needs_a_controller_that_has_one() {
    let widened = on_example("db", &["plan", "db", "--env", "A=b", "--max-unavailable", "100%"]).plan();
    assert_eq!(changes(&widened).iter().filter(|change| change.contains("100%")).count(), 1);
    let surged = on_example("pd", &["plan", "pd", "--role", "decode", "--env", "A=b", "--max-surge", "2"]).plan();
    assert!(waves(&surged).starts_with("create"), "{}", waves(&surged));
    for example in ["db", "web"] {
        assert!(
            on_example(example, &["plan", example, "--max-surge", "1"])
                .expect_code(3)
                .stderr
                .contains("has no maxSurge")
        );
    }
}

#[test]
fn several_roles_are_scaled_in_one_write() {
    let scale = |flags: &[&str]| on_example("pd", &[&["scale", "pd", "--dry-run"], flags].concat());
    let plan = scale(&["--replicas", "prefill=3", "--replicas", "decode=3"]).plan();
    assert_eq!((waves(&plan).as_str(), writes(&plan).len()), ("create pd-prefill-2, delete pd-decode-3", 1));
    assert!(scale(&["--replicas", "decod=3,router=2"]).expect_code(1).stderr.contains("decode"));
    for wrong in [["--replicas", "decode=3,decode=4"], ["--replicas", "decode=3,4"], ["--replicas", "=3"]] {
        scale(&wrong).expect_code(2);
    }
}

#[test]
fn kept_volumes_need_no_allowance_and_reach_each_instance_first() {
    let keep = |dump: &Dump, target| {
        dump.run(&["scale", target, "--replicas", "2", "--keep-volumes", "--dry-run"]).expect_code(0).plan()
    };
    let plan = keep(&recorded("cluster-env", "before.yaml"), "cluster/db");
    assert_eq!((volumes(&plan), writes(&plan).len()), (vec!["retained data-db-main-2".to_owned()], 1));

    let plan = keep(&recorded("cluster-instance-api-service-version", "before.yaml"), "cluster/db");
    assert_eq!(volumes(&plan), ["retained data-db-main-2"]);
    assert_eq!(writes(&plan)[3..], ["patch Instance db-main-2", "patch Cluster db"]);

    // A StatefulSet keeps them anyway, so its policy is left alone.
    let plan = on_example("web", &["scale", "web", "--replicas", "2", "--keep-volumes", "--dry-run"]).plan();
    assert_eq!(
        plan["specChanges"].as_array().unwrap().iter().map(|it| &it["path"]).collect::<Vec<_>>(),
        [&json!("spec.replicas")]
    );
}

#[test]
fn a_mistyped_edit_is_wrong_usage() {
    let wrong = [
        ["--env", "NAME"],
        ["--limits", "cpus=2"],
        ["--requests", "memory=8GB"],
        ["--storage", "-1Gi"],
        ["--max-unavailable", "half"],
    ];
    for flags in wrong {
        on_example("db", &[&["plan", "db"][..], &flags].concat()).expect_code(2);
    }
    assert!(
        on_example("web", &["plan", "web", "--shards", "2"])
            .expect_code(2)
            .stderr
            .contains("is for a KubeBlocks Cluster")
    );
}

#[test]
fn a_set_without_a_cluster_expands_and_stops() {
    let grown = on_example("db", &["plan", "db", "--storage", "200Gi"]).expect_code(0).plan();
    assert_eq!(volumes(&grown).iter().filter(|it| it.contains("expanded")).count(), 3, "{grown}");
    assert!(on_example("db", &["plan", "db", "--storage", "logs=1Gi"]).expect_code(2).stderr.contains("one of: data"));
    let stopped = on_example("db", &["stop", "db", "--dry-run"]).expect_code(0).plan();
    assert_eq!(waves(&stopped), "delete db-2 | delete db-1 | delete db-0");
    on_example("db", &["stop", "db", "--dry-run", "--controller", "kubeblocks@1.0"]).expect_code(3);
    assert!(on_example("db", &["switchover", "db", "--dry-run"]).expect_code(2).stderr.contains("KubeBlocks Cluster"));
}
