//! The estimate, held against filmed rollouts, and the gates on what stays up.

use jiff::Timestamp;
use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::support::{Dump, Film, in_parallel, run};

/// Off by more than 30% for what no plan can know, which docs/figures.md names. Each has a second take, `-again`, that is not.
const MISSES: [&str; 3] = ["lws-image", "rbg-surge", "rbg08-c41-01"];

fn second(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<Timestamp>().ok()?.as_second())
}

/// Every moment that a pod tells of, with whether it became ready then.
fn moments(pod: &Value) -> Vec<(i64, bool)> {
    let (meta, status) = (&pod["metadata"], &pod["status"]);
    let deleted = second(&meta["deletionTimestamp"]).zip(meta["deletionGracePeriodSeconds"].as_i64());
    let runs = items(&status["containerStatuses"]).iter().map(|it| second(&it["state"]["running"]["startedAt"]));
    let others = [second(&meta["creationTimestamp"]), deleted.map(|(due, grace)| due - grace)].into_iter().chain(runs);
    let change =
        |it: &Value| Some((second(&it["lastTransitionTime"])?, it["type"] == "Ready" && it["status"] == "True"));
    others.flatten().map(|time| (time, false)).chain(items(&status["conditions"]).iter().filter_map(change)).collect()
}

/// From the first thing that befalls a pod after the change to the last, or to the end of `minReadySeconds`.
fn lasted(film: &Film, before: &Dump) -> i64 {
    let at_rest = before.of_kind("Pod").flat_map(moments).map(|(time, _)| time).max().unwrap();
    let pods = items(&film.0["events"]).iter().map(|event| &event["object"]).filter(|it| it["kind"] == "Pod");
    let all: Vec<_> = pods.flat_map(moments).filter(|(time, _)| *time > at_rest + 5).collect();
    let scenario = film.0["objects"].to_string();
    let digits = scenario.split("\"minReadySeconds\":").nth(1).and_then(|rest| rest.split([',', '}']).next());
    let min_ready: i64 = digits.map_or(0, |digits| digits.parse().unwrap());
    let end = all.iter().map(|(time, is_ready)| time + i64::from(*is_ready) * min_ready).max();
    end.unwrap() - all.iter().min().unwrap().0
}

/// `--nocapture` prints the figures of docs/figures.md.
#[test]
fn the_estimate_is_within_30_percent_of_healthy_films() {
    let mut names = Film::names();
    names.sort();
    let measure = |name: &String| {
        let film = Some(Film::open(name)).filter(|film| film.0["ending"] == "done" && film.0["then"].is_null())?;
        let before = film.frames().0;
        let plan = film.ask(&before, &["plan", "--patch", &film.0["change"].to_string()]).plan();
        Some(plan["impact"]["seconds"].as_i64().map(|estimate| (estimate, lasted(&film, &before))))
    };
    let mut healthy: Vec<_> = in_parallel(&names, measure).into_iter().filter_map(|(n, it)| Some((n, it?))).collect();
    healthy.sort();
    healthy.iter().for_each(|(name, seconds)| println!("{name}: {seconds:?}"));
    let estimated: Vec<_> = healthy.iter().filter_map(|(name, it)| Some((name.as_str(), (*it)?))).collect();
    let is_miss = |(_, (estimate, real)): &&(_, (i64, i64))| (estimate - real).abs() * 100 > real * 30;
    assert_eq!(estimated.iter().filter(is_miss).map(|(name, _)| *name).collect::<Vec<_>>(), MISSES);
    for name in MISSES {
        assert!(estimated.iter().any(|(other, _)| *other == format!("{name}-again")), "{name} has no second take");
    }
    assert!(estimated.len() * 10 >= healthy.len() * 7, "{} of {} have one", estimated.len(), healthy.len());
}

/// Two pods that took 8 and 9 s, of which one was a wait for the other, with a merge patch on each.
fn estimate(pods: &Value, change: &Value) -> Value {
    let film = Film::open("statefulset-image");
    let mut before = film.frames().0;
    before.items.iter_mut().filter(|it| it["kind"] == "Pod").for_each(|pod| json_patch::merge(pod, pods));
    let change = crate::support::merged(&film.0["change"], &json!({"spec": change}));
    film.ask(&before, &["plan", "--patch", &change.to_string()]).plan()
}

#[test]
fn min_ready_seconds_and_a_hook_that_sleeps_add_to_each_wave() {
    let seconds = |plan: Value| json!([plan["impact"]["seconds"], plan["waves"][0]["seconds"]]);
    assert_eq!(seconds(estimate(&json!({}), &json!({}))), json!([16, 8]));
    assert_eq!(seconds(estimate(&json!({}), &json!({"minReadySeconds": 100}))), json!([216, 108]));
    let film = Film::open("statefulset-image");
    let mut container = film.frames().0.of_kind("Pod").next().unwrap()["spec"]["containers"][0].clone();
    for (hook, wave) in [
        (json!({"sleep": {"seconds": 20}}), 28),
        (json!({"exec": {"command": ["sh", "-c", "drain; /bin/sleep 10"]}}), 18),
        // The grace period is 30 s.
        (json!({"exec": {"command": ["sleep", "500"]}}), 38),
    ] {
        container["lifecycle"] = json!({"preStop": hook});
        assert_eq!(
            seconds(estimate(&json!({"spec": {"containers": [container]}}), &json!({}))),
            json!([2 * wave, wave])
        );
    }
}

#[test]
fn there_is_no_estimate_without_evidence() {
    let plan = run(&["plan", "--snapshot", "examples/web.yaml", "--image", "web=nginx:1.28", "-o", "json"]).plan();
    assert_eq!([&plan["impact"]["seconds"], &plan["waves"][0]["seconds"]], [&Value::Null; 2]);
    // A readiness that came back after days says nothing about a start.
    let late = |name| json!({"type": name, "status": "True", "lastTransitionTime": "2099-01-01T00:00:00Z"});
    let plan = estimate(&json!({"status": {"conditions": [late("Ready"), late("ContainersReady")]}}), &json!({}));
    assert_eq!((text(&plan["outcome"]), &plan["impact"]["seconds"]), ("complete", &Value::Null));
}

#[test]
fn min_ready_is_a_floor_for_each_touched_set_or_for_a_named_one() {
    let plan = |floors: &[&str]| {
        let words =
            ["plan", "--snapshot", "examples/pd.yaml", "--role", "decode", "--image", "*=sglang:v9", "-o", "json"];
        run(&[&words[..], floors].concat())
    };
    for (floor, code) in
        [("3", 0), ("4", 3), ("75%", 0), ("76%", 3), ("decode=4", 3), ("4,decode=1", 0), ("pd-decode=4", 3)]
    {
        let output = plan(&["--min-ready", floor]).expect_code(code);
        assert_eq!(output.json()["gates"][0]["gate"] == "min-ready", code == 3, "{floor}");
    }
    for wrong in ["decod=1", "101%", "=1", "decode=", "1.5", "-1"] {
        plan(&[&format!("--min-ready={wrong}")]).expect_code(2);
    }
    let scale = ["scale", "web", "--snapshot", "examples/web.yaml", "--replicas", "1", "--dry-run", "--min-ready", "2"];
    assert!(run(&scale).expect_code(3).stderr.contains("only 1 of 3"));
}

#[test]
fn fail_on_ignored_trips_on_a_field_without_effect_and_on_no_other() {
    let plan = |patch| run(&["plan", "--snapshot", "examples/web.yaml", "--fail-on", "ignored", "--patch", patch]);
    assert!(plan(r#"{"spec":{"replicass":2}}"#).expect_code(3).stderr.contains("has no field"));
    plan(r#"{"spec":{"minReadySeconds":5}}"#).expect_code(0);
    let ignoring = crate::support::Recording::all().into_iter().find_map(|recording| {
        let (before, desired) = (recording.path("before.yaml"), recording.path("desired.yaml"));
        let plan = || run(&["plan", "--snapshot", &before, "-f", &desired, "--fail-on", "ignored", "-o", "json"]);
        before.contains("fluid").then(plan).filter(|output| output.plan()["ignored"] != json!([]))
    });
    assert_eq!(ignoring.unwrap().expect_code(3).json()["gates"][0]["gate"], "ignored");
}

#[test]
fn a_soak_or_an_undo_without_a_wait_is_wrong_usage() {
    for line in [
        "apply web --replicas 4 --dry-run --stable-for 1m",
        "apply web --replicas 4 --dry-run --undo-on-failure",
        "rollout undo web --dry-run --wait --undo-on-failure",
        "rollout status web --stable-for 1m",
    ] {
        run(&[line.split(' ').collect(), vec!["--snapshot", "examples/web.yaml"]].concat()).expect_code(2);
    }
}
