//! KubeBlocks day to day, in what its recordings do not show by themselves: gates, words, hints and other ways to ask.

use serde_json::{Value, json};

use crate::kubeblocks::{dry, on, plan, status, writes};
use crate::support::{Dump, File, Output, Recording, codes, merged, volumes, waves};

const VERSIONS: [&str; 2] = ["kubeblocks-ops-v1.0", "kubeblocks-ops-v1.2"];
const IN_TURN: &str = "recreate db-store-2 | recreate db-store-1 | recreate db-store-0";

fn recorded(name: &str, file: &str) -> Dump {
    Recording::open(&format!("{}/{name}", VERSIONS[1])).dump(file)
}

/// Three members at 1.0.0, of which db-store-0 is the primary.
fn store() -> Dump {
    recorded("ops-restart", "before.yaml")
}

fn request(name: &str, spec: &Value) -> Value {
    let spec = merged(&json!({"clusterName": "db"}), spec);
    json!({"apiVersion": "operations.kubeblocks.io/v1alpha1", "kind": "OpsRequest", "metadata": {"name": name}, "spec": spec})
}

fn scale_in(name: &str) -> Value {
    request(
        name,
        &json!({"type": "HorizontalScaling", "horizontalScaling": [{"componentName": "store", "scaleIn": {"replicaChanges": 1}}]}),
    )
}

fn with_files(dump: &Dump, words: &[&str], objects: &[Value]) -> Output {
    on(dump, &[words, &["-f", &File::json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))]].concat())
}

fn as_recorded(name: &str, words: &[&str]) -> Output {
    let recording = Recording::open(name);
    on(&recording.dump("before.yaml"), &[words, &["-f", &recording.path("desired.yaml")]].concat())
}

/// The Cluster's manifest and its add-on, as a pull request has them.
fn from_files(name: &str) -> Dump {
    let recording = Recording::open(&format!("{}/{name}", VERSIONS[1]));
    let mut catalog = recording.dump("before.yaml").items;
    catalog.retain(|it| {
        it["metadata"]["ownerReferences"].is_null() && !["Cluster", "Event"].contains(&it["kind"].as_str().unwrap())
    });
    for object in &mut catalog {
        object["metadata"] = json!({"name": object["metadata"]["name"]});
    }
    Dump { items: [vec![recording.read("scenario.yaml")["objects"][0].take()], catalog].concat() }
}

#[test]
fn a_request_passes_the_gates_of_the_equal_edit() {
    for version in VERSIONS {
        let refusal =
            |name: &str| as_recorded(&format!("{version}/{name}"), &["apply", "--dry-run"]).expect_code(3).stderr;
        assert!(refusal("ops-scale-in").contains("--allow volume-deletion"));
        assert!(refusal("ops-upgrade-major").contains("--allow version-change"));
        assert!(refusal("ops-resize-refused").contains("above its limit"));
        let minor = as_recorded(&format!("{version}/ops-upgrade-minor"), &["apply", "--dry-run"]).expect_code(0).plan();
        assert_eq!(writes(&minor), ["create OpsRequest change"]);
    }
}

#[test]
fn requests_run_one_after_another_and_after_their_cluster() {
    let plan = with_files(&store(), &["plan"], &[scale_in("a"), scale_in("b")]).plan();
    assert_eq!((waves(&plan).as_str(), volumes(&plan).len()), ("delete db-store-2 | delete db-store-1", 2));

    let files = from_files("ops-restart");
    let mut cluster = files.items[0].clone();
    assert_eq!(waves(&with_files(&files, &["plan"], &[scale_in("a"), cluster.clone()]).plan()), "delete db-store-2");
    cluster["spec"]["componentSpecs"][0]["env"] = json!([{"name": "A", "value": "b"}]);
    let plan = with_files(&files, &["plan"], &[scale_in("a"), cluster]).plan();
    assert_eq!(waves(&plan), format!("{IN_TURN} | delete db-store-2"));
    assert_eq!(writes(&plan), ["patch Cluster db", "create OpsRequest a"]);
    assert!(codes(&plan["warnings"]).contains(&"operation-refused"));
}

#[test]
fn no_request_is_an_error() {
    let outcome = |request: Value| with_files(&store(), &["plan"], &[request]).expect_code(0).plan();
    assert_eq!(
        codes(&outcome(request("a", &json!({"type": "Expose"})))["assumptions"]).last(),
        Some(&"no-pod-touched")
    );
    assert_eq!(outcome(request("a", &json!({"type": "Custom"})))["outcome"], "unknown");
    assert_eq!(outcome(merged(&scale_in("a"), &json!({"spec": {"clusterName": "other"}})))["outcome"], "unknown");
    assert_eq!(
        outcome(merged(&scale_in("a"), &json!({"apiVersion": "apps.kubeblocks.io/v1alpha1"})))["outcome"],
        "rejected"
    );
    let unnamed = outcome(merged(&scale_in("a"), &json!({"metadata": {"name": null, "generateName": "shrink-"}})));
    assert!(writes(&unnamed)[0].starts_with("create OpsRequest shrink-"));
    for kind in
        ["HorizontalScaling", "VerticalScaling", "VolumeExpansion", "Upgrade", "Restart", "Switchover", "Reconfiguring"]
    {
        assert_eq!(outcome(request("a", &json!({"type": kind})))["outcome"], "rejected", "{kind}");
    }
}

#[test]
fn a_request_that_has_run_does_not_run_again() {
    let recording = Recording::open("kubeblocks-ops-v1.2/ops-scale-in");
    let (after, mut again) = (recording.dump("after.yaml"), recording.read("desired.yaml"));
    let plan = with_files(&after, &["plan"], std::slice::from_ref(&again)).plan();
    assert_eq!((waves(&plan).as_str(), codes(&plan["warnings"])), ("", vec!["operation-ended"]));
    // A copy that was saved with its status is created anew.
    let copy = merged(&again, &json!({"metadata": {"name": "copy"}, "status": {"phase": "Succeed"}}));
    assert_eq!(waves(&with_files(&after, &["plan"], &[copy]).plan()), "delete db-store-1");
    again["spec"]["horizontalScaling"][0]["scaleIn"]["replicaChanges"] = json!(2);
    assert_eq!(with_files(&after, &["plan"], &[again]).plan()["outcome"], "unknown");
}

#[test]
fn a_cluster_is_done_only_with_its_requests() {
    let with_status =
        |status: Value| recorded("ops-restart", "after.yaml").patch("OpsRequest", "change", &json!({"status": status}));
    let reason = |dump: &Dump| status(dump)["reason"]["code"].take();
    assert_eq!(reason(&with_status(json!({"phase": "Running"}))), "operation-running");
    assert_eq!(reason(&with_status(Value::Null)), "operation-running");
    assert_eq!(reason(&with_status(json!({"phase": "Failed"}))), "operation-failed");

    // A later change of the Cluster leaves the failure to the request alone.
    let earlier = with_status(json!({"phase": "Failed", "clusterGeneration": 1}));
    assert_eq!(status(&earlier)["state"], "done");
    on(&earlier, &["rollout", "status", "ops/change", "--watch=false"]).expect_code(4);
    assert_eq!(on(&earlier, &["get", "ops"]).json()["sets"][0]["operations"][0]["phase"], "Failed");
    assert!(
        on(&earlier, &["scale", "ops/change", "--replicas=1", "--dry-run"])
            .expect_code(2)
            .stderr
            .contains("cluster/db")
    );
}

#[test]
fn each_parameter_says_whether_it_reloads_or_restarts() {
    for version in VERSIONS {
        let plan = as_recorded(&format!("{version}/ops-parameter-both"), &["plan"]).plan();
        let mut effects: Vec<_> =
            plan["sets"][0]["parameters"].as_array().unwrap().iter().map(|it| it["effect"].to_string()).collect();
        effects.sort();
        assert_eq!(effects, [r#""reload""#, r#""restart""#], "{version}");
    }
}

#[test]
fn a_password_among_the_parameters_is_not_printed() {
    let mut dump = store();
    for definition in dump.items.iter_mut().filter(|it| it["kind"] == "ParametersDefinition") {
        definition["spec"]["staticParameters"].as_array_mut().unwrap().push(json!("requirepass"));
    }
    let asked = json!([{"componentName": "store", "parameters": [{"key": "requirepass", "value": "hunter2"}]}]);
    let output =
        with_files(&dump, &["plan"], &[request("a", &json!({"type": "Reconfiguring", "reconfigures": asked}))]);
    assert!(output.stdout.contains("requirepass") && !output.stdout.contains("hunter2"), "{}", output.stdout);
}

#[test]
fn a_resize_has_a_second_round_only_where_a_static_parameter_follows_it() {
    for dump in [store(), from_files("ops-restart")] {
        let memory = plan(&dump, &["--limits", "memory=4Gi", "--requests", "memory=4Gi"]);
        let steps: Vec<_> = memory["waves"].as_array().unwrap().iter().map(|wave| &wave["steps"][0]).collect();
        assert_eq!((steps.len(), &memory["sets"][0]["failovers"]), (6, &json!(2)));
        assert!(steps[3..].iter().all(|step| step["certain"] == false));
        assert_eq!(waves(&plan(&dump, &["--limits", "cpu=2"])), IN_TURN);
    }
}

#[test]
fn the_same_manifest_is_unchanged_although_the_controller_has_written_into_the_spec() {
    for version in VERSIONS {
        let recording = Recording::open(&format!("{version}/day-resize-memory"));
        let manifest =
            merged(&recording.read("scenario.yaml")["objects"][0], &recording.read("scenario.yaml")["change"]);
        assert_eq!(
            with_files(&recording.dump("after.yaml"), &["plan"], &[manifest]).plan()["outcome"],
            "unchanged",
            "{version}"
        );
    }
}

#[test]
fn a_version_resolves_by_topology_in_a_rendered_chart_too() {
    for dump in [store(), from_files("ops-restart")] {
        assert_eq!(
            waves(&dry(&dump, "apply", &["--service-version", "1.2.0"]).expect_code(0).plan()),
            IN_TURN.replace("recreate", "restart")
        );
        assert!(
            dry(&dump, "apply", &["--service-version", "2.0.0"])
                .expect_code(3)
                .stderr
                .contains("another major version")
        );
        assert_eq!(plan(&dump, &["--service-version", "7.0.0"])["reason"]["code"], "no-such-version");
    }
    let mut dropped = from_files("ops-restart");
    dropped.items[0]["spec"]["componentSpecs"][0]["serviceVersion"] = json!("1.0.9");
    assert_eq!(plan(&dropped, &["--replicas", "4"])["outcome"], "complete");
    let newer = recorded("day-upgrade-minor", "after.yaml");
    assert!(dry(&newer, "apply", &["--service-version", "1.0.0"]).expect_code(3).stderr.contains("goes down"));
}

#[test]
fn storage_shards_stop_and_start_are_edits_of_the_cluster() {
    let grown = plan(&store(), &["--storage", "2Gi"]);
    assert_eq!((&grown["outcome"], volumes(&grown).len()), (&json!("complete"), 3));
    assert_eq!(plan(&store(), &["--storage", "data=1Mi"])["outcome"], "rejected");
    assert!(on(&store(), &["plan", "db", "--storage", "log=2Gi"]).expect_code(1).stderr.contains("only data"));
    assert_eq!(waves(&plan(&recorded("ops-shards-add", "before.yaml"), &["--shards", "3"])), "create *, create *");
    let stop = dry(&recorded("ops-stop", "before.yaml"), "stop", &["--component", "proxy"]).plan();
    assert_eq!(
        (waves(&stop).as_str(), writes(&stop)),
        ("delete db-proxy-1, delete db-proxy-0", vec!["patch Cluster db".to_owned()])
    );
    assert_eq!(waves(&dry(&recorded("ops-stop", "after.yaml"), "start", &[]).plan()).matches("create").count(), 5);
}

#[test]
fn a_switchover_is_a_request_for_the_present_primary() {
    let plan = dry(&store(), "switchover", &["--to", "db-store-1"]).expect_code(0).plan();
    assert_eq!((&plan["outcome"], &plan["sets"][0]["failovers"]), (&json!("complete"), &json!(1)));
    assert!(writes(&plan)[0].starts_with("create OpsRequest db-switchover-"));
    assert_eq!(dry(&store(), "switchover", &["--to", "db-store-0"]).plan()["outcome"], "unchanged");
    dry(&store(), "switchover", &["--to", "db-store-7"]).expect_code(1);
    let running = recorded("ops-switchover", "after.yaml").patch(
        "OpsRequest",
        "change",
        &json!({"status": {"phase": "Running"}}),
    );
    assert!(writes(&dry(&running, "switchover", &[]).plan()).is_empty());
}

#[test]
fn no_restart_deletes_a_primary_without_a_switchover() {
    let whole = dry(&store(), "rollout restart", &[]).plan();
    assert_eq!((waves(&whole).as_str(), writes(&whole)), (IN_TURN, vec!["patch InstanceSet db-store".to_owned()]));
    assert_eq!(
        writes(&dry(&recorded("ops-restart", "after.yaml"), "rollout restart", &[]).plan()),
        ["patch Cluster db"]
    );
    assert!(writes(&dry(&recorded("ops-restart", "during.yaml"), "rollout restart", &[]).plan()).is_empty());
    let asks = |name| {
        writes(&dry(&store(), "rollout restart", &["--instance", name]).plan()).join(" ").contains("create OpsRequest")
    };
    assert_eq!((asks("db-store-0"), asks("db-store-1")), (true, false));
}

#[test]
fn the_hint_cures_a_change_that_another_tool_made() {
    for version in VERSIONS {
        for (name, cure) in [("ops-upgrade-crashing", "recreate db-store-2"), ("ops-upgrade-unknown", "")] {
            let stuck = Recording::open(&format!("{version}/{name}")).dump("after.yaml");
            let hint = status(&stuck)["reason"]["hint"].as_str().unwrap().to_owned();
            let mut words: Vec<_> = hint.strip_prefix("kubectl instance ").unwrap().split(' ').collect();
            let file = stuck.write();
            words.extend(["--dry-run", "-o", "json", "--snapshot", &file]);
            let plan = crate::support::run(&words).expect_code(0).plan();
            assert_eq!(
                (waves(&plan).as_str(), &writes(&plan)[0][..]),
                (cure, "patch Cluster db"),
                "{version}/{name}: {hint}"
            );
        }
    }
}

#[test]
fn a_cluster_is_done_only_once_it_takes_the_next_request() {
    let at_rest = recorded("ops-restart", "after.yaml");
    let updating = json!({"phase": "Updating"});
    for (kind, name, reported) in
        [("Component", "db-store", updating.clone()), ("Cluster", "db", json!({"components": {"store": updating}}))]
    {
        let status = status(&at_rest.clone().patch(kind, name, &json!({"status": reported})));
        assert_eq!(status["state"], "progressing");
        assert!(status["reason"]["message"].as_str().unwrap().ends_with("to leave the phase Updating"), "{status}");
    }
}

/// Seen with the MySQL add-on. The lab's own definitions get a second write within the upgrade, which hides it.
#[test]
fn the_first_change_after_an_upgrade_on_1_0_restarts_the_reloader() {
    let mut upgraded = Recording::open("kubeblocks-ops-v1.0/ops-scale-in-with-tools").dump("before.yaml");
    for object in upgraded.items.iter_mut().filter(|it| it["kind"] == "Pod" || it["kind"] == "InstanceSet") {
        let text = object.to_string().replace("docker.io/store:", "docker.io/library/store:");
        *object = serde_json::from_str(&text).unwrap();
    }
    assert_eq!(waves(&plan(&upgraded, &[])), "");
    let scaled = plan(&upgraded, &["--replicas", "2"]);
    assert_eq!(waves(&scaled), "delete db-store-2, restart db-store-1, restart db-store-0");
    assert!(codes(&scaled["warnings"]).contains(&"image-respelt"));
}
