//! Commands end with the right result through faults, and make no change twice.

use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::connecting::assert_failed;
use crate::harness::{Fault, Lab, Proxy, Running, Seen, stateful_set, wait_until};

const SET: &str = "statefulset/web";
const NEW_IMAGE: [&str; 4] = ["apply", SET, "--image=app=app:2", "--wait"];

fn lab_and_proxy() -> Option<(Lab, Proxy)> {
    let lab = Lab::start()?;
    lab.deploy(&stateful_set("web", 2));
    let proxy = lab.proxy();
    Some((lab, proxy))
}

/// Looks at once, so that an exit before the true end shows.
#[track_caller]
fn assert_runs(lab: &Lab, image: &str, replicas: usize) {
    let pods = lab.list("Pod");
    assert_eq!(pods.len(), replicas);
    for pod in pods {
        let container = &pod["status"]["containerStatuses"][0];
        assert_eq!((&container["image"], &container["ready"]), (&json!(image), &json!(true)), "{pod}");
    }
}

fn watches_pods(request: &Seen) -> bool {
    request.is_watch() && request.url.contains("/pods?") && request.status == Some(200)
}

/// Starts a rollout that cannot move until the kubelet is released.
fn held_rollout(lab: &Lab, proxy: &Proxy) -> Running {
    lab.kubelet.hold();
    let command = proxy.spawn(&NEW_IMAGE);
    wait_until("a watch of the pods", || proxy.count(watches_pods) > 0);
    command
}

/// Each command in turn, behind a fresh rule.
fn whole_cycle<Rule: FnMut(&Seen) -> Option<Fault> + Send + 'static>(rule: impl Fn() -> Rule) {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let commands: [(&[&str], usize, &str, usize); 9] = [
        (&["plan", "web", "--replicas=3"], 0, "app:1", 2),
        (&["scale", SET, "--replicas=3", "--wait"], 1, "app:1", 3),
        (&["pause", SET], 1, "app:1", 3),
        (&["resume", SET], 1, "app:1", 3),
        (&NEW_IMAGE, 1, "app:2", 3),
        // The second write notes that its end was seen.
        (&["rollout", "undo", SET, "--wait"], 2, "app:1", 3),
        (&["scale", SET, "--replicas=2", "--wait"], 1, "app:1", 2),
        (&["rollout", "status", SET], 0, "app:1", 2),
        (&["get", SET], 0, "app:1", 2),
    ];
    for (args, writes, image, replicas) in commands {
        let before = proxy.stored_writes();
        proxy.inject(rule());
        proxy.run(args).expect_code(0);
        assert_eq!(proxy.stored_writes() - before, writes, "{args:?}");
        assert_runs(&lab, image, replicas);
    }
    let old = lab.list("Pod");
    proxy.inject(rule());
    proxy.run(&["rollout", "restart", SET, "--wait"]).expect_code(0);
    assert_runs(&lab, "app:1", 2);
    assert!(lab.list("Pod").iter().zip(old).all(|(new, old)| new["metadata"]["uid"] != old["metadata"]["uid"]));
    assert_eq!(proxy.count(|request| request.method == "DELETE" && request.status == Some(200)), 2);
    assert!(proxy.count(|request| request.fault.is_some()) >= 6);
}

/// The fault befalls the first try of each request, and every third try after that.
fn first_tries(fault: Fault, applies: fn(&Seen) -> bool) -> impl FnMut(&Seen) -> Option<Fault> + Send {
    let mut tries = std::collections::HashMap::<String, usize>::new();
    move |request| {
        let count = tries.entry(format!("{} {} {}", request.method, request.url, request.body)).or_default();
        *count += 1;
        (applies(request) && *count % 3 == 1).then_some(fault)
    }
}

#[test]
fn the_cycle_survives_500() {
    whole_cycle(|| first_tries(Fault::Status(500), |_| true));
}

#[test]
fn the_cycle_survives_503_on_every_second_request() {
    whole_cycle(|| |request: &Seen| request.number.is_multiple_of(2).then_some(Fault::Status(503)));
}

#[test]
fn the_cycle_survives_429() {
    whole_cycle(|| first_tries(Fault::Status(429), |request| request.is_write() || request.url.contains("/pods")));
}

#[test]
fn the_cycle_survives_lost_replies() {
    whole_cycle(|| first_tries(Fault::LoseReply, |_| true));
}

#[test]
fn the_cycle_survives_conflicts() {
    whole_cycle(|| {
        let mut conflict = Some(Fault::Status(409));
        move |request: &Seen| conflict.take_if(|_| request.is_write())
    });
}

#[test]
fn the_cycle_survives_expired_watches_and_list_pages() {
    whole_cycle(|| {
        let mut expired_watch = first_tries(Fault::Expire, Seen::is_watch);
        let mut expired_page = Some(Fault::Status(410));
        move |request: &Seen| {
            let page = expired_page.take_if(|_| request.url.contains("continue="));
            page.or_else(|| expired_watch(request)).or(Some(Fault::TinyPages))
        }
    });
}

#[test]
fn only_a_preview_takes_a_long_list_from_the_cache_and_its_plan_is_the_same() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let plan = ["plan", SET, "--image=*=app:2", "-o=json"];
    let expected = lab.run(&plan).plan();
    let is_cached = |request: &Seen| request.url.contains("resourceVersionMatch=NotOlderThan");
    proxy.inject(|_| Some(Fault::TinyPages));
    proxy.run(&["apply", SET, "--image=*=app:2", "--dry-run=server"]).expect_code(0);
    assert_eq!(proxy.count(is_cached), 0);
    assert_eq!(proxy.run(&plan).plan()["waves"], expected["waves"]);
    assert_eq!(proxy.count(is_cached), 1);

    // A cache that lags behind answers 504.
    proxy.inject(move |request| Some(if is_cached(request) { Fault::Status(504) } else { Fault::TinyPages }));
    assert_eq!(proxy.run(&plan).plan()["waves"], expected["waves"]);
}

#[test]
fn another_writers_change_is_kept_and_fails_a_precondition() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let scale_before_the_write = |replicas: usize| {
        let (api, path) = (lab.api.clone(), format!("/apis/apps/v1/namespaces/{}/statefulsets/web", lab.namespace));
        let mut patch = Some(json!({"spec": {"replicas": replicas}}));
        proxy.inject(move |request| {
            api.call("PATCH", &path, &patch.take_if(|_| request.is_write())?);
            None
        });
    };
    scale_before_the_write(3);
    proxy.run(&["scale", SET, "--current-replicas=2", "--replicas=1"]).expect_code(3);
    lab.wait_until_rolled_out("web");
    scale_before_the_write(4);
    proxy.run(&NEW_IMAGE).expect_code(0);
    assert_runs(&lab, "app:2", 4);
    assert_eq!(proxy.stored_writes(), 1);
}

#[test]
fn cut_watches_resume() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let mut command = held_rollout(&lab, &proxy);
    for pod in ["web-1", "web-1", "web-0"] {
        let opened = proxy.count(watches_pods);
        proxy.cut_watches();
        lab.kubelet.step(pod);
        wait_until("a new watch", || proxy.count(watches_pods) > opened);
        assert!(command.is_running());
    }
    lab.kubelet.release();
    command.finish().expect_code(0);
    assert_runs(&lab, "app:2", 2);
}

#[test]
fn a_watch_that_never_recovers_does_not_hold_up_the_end() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    proxy.inject(|request| (request.is_watch() && request.url.contains("/statefulsets")).then_some(Fault::Status(429)));
    proxy.run(&["rollout", "restart", SET]).expect_code(0);
    assert_eq!(proxy.count(|request| request.method == "DELETE" && request.status == Some(200)), 2);
    lab.wait_until_rolled_out("web");
}

#[test]
fn a_restart_confirms_each_wave_by_a_read_and_gives_each_reason_to_wait_once() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let restart = proxy.run(&["rollout", "restart", SET, "--wait"]).expect_code(0);
    assert_eq!(restart.stderr.matches("may be unavailable: waiting for web-1").count(), 1, "{restart:?}");
    let log = proxy.log();
    let between: Vec<_> = log.split(|request| request.method == "DELETE").collect();
    let confirms = |request: &Seen| request.url.ends_with("/pods?labelSelector=app%3Dweb");
    assert!(between.len() == 3 && between[1].iter().any(confirms), "{log:#?}");
    assert_runs(&lab, "app:1", 2);
}

#[test]
fn a_restart_that_was_cut_short_of_its_last_write_does_not_block_the_next() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let restart = ["rollout", "restart", SET, "--wait"];
    let deletes = || proxy.count(|request| request.method == "DELETE" && request.status == Some(200));
    proxy.inject(|request| request.body.contains(r#""remove""#).then_some(Fault::Status(400)));
    proxy.run(&restart).expect_code(7);
    proxy.inject(|_| None);
    for total in [2, 4] {
        proxy.run(&restart).expect_code(0);
        assert_eq!(deletes(), total);
        assert_runs(&lab, "app:1", 2);
    }
}

#[test]
fn a_rollout_is_followed_through_a_restart_of_the_api_server() {
    let Some((lab, _)) = lab_and_proxy() else { return };
    let mut server = lab.spare_server();
    let user = server.serving(&lab.user(&json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])));
    lab.kubelet.hold();
    let mut command = user.spawn(&[&NEW_IMAGE[..], &["-v=6"]].concat());
    command.wait_for_text("watch=true");
    server.stop();
    lab.kubelet.release();
    command.wait_for_text("no reply");
    server.start();
    command.finish().expect_code(0);
    assert_runs(&lab, "app:2", 2);
    assert_eq!(lab.get("StatefulSet", "web")["metadata"]["generation"], 2);
}

#[test]
fn a_restart_that_refuses_no_connection_is_waited_out_too() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let command = held_rollout(&lab, &proxy);
    proxy.inject(|_| Some(Fault::Status(403)));
    proxy.cut_watches();
    wait_until("tries after a refusal", || proxy.count(|request| request.fault.is_some()) > 8);
    proxy.inject(|_| None);
    lab.kubelet.release();
    command.finish().expect_code(0);
    assert_runs(&lab, "app:2", 2);
}

#[test]
fn a_hung_server_ends_a_command_at_either_timeout() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    proxy.inject(|_| Some(Fault::Hang));
    assert_failed(proxy.run(&["plan", "web", "--request-timeout=1s"]), "timed out after 1s");
    proxy.run(&["rollout", "status", SET, "--timeout=1s", "--request-timeout=0"]).expect_code(5);
    proxy.run(&["scale", SET, "--replicas=3", "--timeout=1s"]).expect_code(5);
    assert_eq!(lab.get("StatefulSet", "web")["metadata"]["generation"], 1);
}

#[test]
fn a_server_that_hangs_during_a_rollout_ends_it_at_the_request_timeout() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    lab.kubelet.hold();
    lab.patch("StatefulSet", "web", &json!({"spec": {"replicas": 3}}));
    proxy.inject(|request| request.is_watch().then_some(Fault::Hang));
    assert_failed(proxy.run(&["rollout", "status", SET, "--request-timeout=3s"]), "timed out after 3s");
}

#[test]
fn a_server_that_never_answered_is_given_up_on() {
    let Some(lab) = Lab::start() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    assert_failed(lab.run(&["rollout", "status", "web", "--timeout=50s", "--server", &server]), &server);
}

#[test]
fn following_sends_nothing_while_nothing_happens_and_ends_with_its_watches_open() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let command = held_rollout(&lab, &proxy);
    wait_until("two seconds without a request", || {
        let before = proxy.log().len();
        thread::sleep(Duration::from_secs(2));
        proxy.log().len() == before
    });
    let before = proxy.log().len();
    lab.kubelet.release();
    command.finish().expect_code(0);
    assert_runs(&lab, "app:2", 2);
    let lists_of_pods = proxy.log().split_off(before).into_iter().filter(|request| request.url.contains("/pods?"));
    assert!(lists_of_pods.count() <= 1, "only the end is read again: {:#?}", proxy.log());
}

#[test]
fn a_set_reads_no_pods_but_its_own() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    lab.deploy(&stateful_set("other", 1));
    for args in [&["plan", "web"][..], &["get", "web"], &NEW_IMAGE, &["rollout", "restart", "web", "--wait"]] {
        proxy.run(args).expect_code(0);
    }
    let is_list = |request: &Seen| request.method == "GET" && request.url.contains("/pods?");
    let queries: Vec<_> = proxy.log().into_iter().filter(is_list).collect();
    assert!(
        !queries.is_empty() && queries.iter().all(|query| query.url.contains("labelSelector=app%3Dweb")),
        "{queries:#?}"
    );
}

#[test]
fn ctrl_c_says_what_was_written() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let interrupt_at = |hangs: fn(&Seen) -> bool| {
        let hung = || proxy.count(|request| request.fault.is_some());
        let before = hung();
        proxy.inject_once(Fault::Hang, hangs);
        let mut command = proxy.spawn(&NEW_IMAGE);
        wait_until("the request to hang", || hung() > before);
        command.interrupt();
        let output = command.finish();
        assert_ne!(output.code, 0);
        output.stderr.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    lab.kubelet.hold();
    assert!(interrupt_at(|_| true).contains("nothing was written"));
    assert!(interrupt_at(Seen::is_write).contains("sent without an answer: patched statefulset/web"));
    assert!(interrupt_at(Seen::is_watch).contains("already written: patched statefulset/web"));
}

#[test]
fn a_restart_that_loses_the_server_resumes() {
    let Some((lab, proxy)) = lab_and_proxy() else { return };
    let mut deletes = 0;
    proxy.inject(move |request| {
        deletes += usize::from(request.method == "DELETE");
        (deletes > 1).then_some(Fault::Hang)
    });
    let restart = ["rollout", "restart", SET, "--wait"];
    let mut command = proxy.spawn(&restart);
    wait_until("the second delete", || proxy.count(|request| request.fault.is_some()) > 0);
    command.interrupt();
    assert!(command.finish().expect_code(7).stderr.contains("deleted pod/web-1"));
    proxy.inject(|_| None);
    proxy.run(&restart).expect_code(0);
    assert_runs(&lab, "app:1", 2);
    assert_eq!(proxy.count(|request| request.method == "DELETE" && request.status == Some(200)), 2);
}
