//! The whole cycle on a real scheduler, kubelet and containerd, with the StatefulSet controller.

use serde_json::{Value, json};

use crate::harness::{Node, stateful_set};
use crate::support::{File, Output, merged};

/// One namespace with the set `web`, rolled out. `lab/image` says what the images do.
struct Trial<'a>(&'a Node, &'a str);

impl<'a> Trial<'a> {
    fn start(node: &'a Node, namespace: &'a str) -> Self {
        node.kubectl(&["create", "namespace", namespace]).expect_code(0);
        let trial = Self(node, namespace);
        trial.apply(&json!({}), &json!({}), "").expect_code(0);
        trial
    }

    fn apply(&self, container: &Value, pod: &Value, flags: &str) -> Output {
        let probe = json!({"exec": {"command": ["cat", "/tmp/up"]}, "periodSeconds": 1, "timeoutSeconds": 10});
        let own = json!({"name": "app", "image": "localhost/app:1", "readinessProbe": probe});
        let pod = merged(&json!({"terminationGracePeriodSeconds": 1, "containers": [merged(&own, container)]}), pod);
        let set = merged(&stateful_set("web", 2), &json!({"spec": {"template": {"spec": pod}}}));
        let file = File::json(&set);
        self.run(&format!("apply -f {} --wait {flags}", &*file))
    }

    #[track_caller]
    fn fails(&self, container: &Value, pod: &Value, causes: &[&str]) -> String {
        // Some of these causes are found before the write, and the verdict must find them too.
        let stuck = self.apply(container, pod, "--progress-deadline=5s --allow=blocked").expect_code(4);
        let printed = (stuck.stdout + &stuck.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(causes.iter().all(|cause| printed.contains(cause)) && !printed.contains("no controller"), "{printed}");
        printed
    }

    fn run(&self, line: &str) -> Output {
        self.0.run(&line.split_whitespace().chain(["-n", self.1]).collect::<Vec<_>>())
    }

    fn pods(&self, field: &str) -> Vec<String> {
        let listed = self.0.kubectl(&["get", "pods", "-n", self.1, "-o", &format!("jsonpath={{.items[*].{field}}}")]);
        listed.stdout.split(' ').map(str::to_owned).collect()
    }
}

/// One test, since a node takes half a minute to start.
#[test]
fn rollouts_end_truly_on_a_real_node() {
    let Some(node) = &Node::start() else { return };
    std::thread::scope(|scope| {
        for trial in [an_update_and_a_restart_finish, a_crash_is_explained_and_undone, refusals_are_quoted] {
            scope.spawn(move || trial(node));
        }
    });
}

fn an_update_and_a_restart_finish(node: &Node) {
    let trial = Trial::start(node, "healthy");
    trial.apply(&json!({"image": "localhost/app:2"}), &json!({}), "").expect_code(0);
    assert_eq!(trial.pods("status.containerStatuses[0].ready"), ["true"; 2]);
    assert_eq!(trial.pods("spec.containers[0].image"), ["localhost/app:2"; 2]);
    let before = trial.pods("metadata.uid");
    trial.run("rollout restart web --wait").expect_code(0);
    assert!(trial.pods("metadata.uid").iter().all(|uid| !before.contains(uid)));
}

fn a_crash_is_explained_and_undone(node: &Node) {
    let trial = Trial::start(node, "crash");
    let crashing = json!({"command": ["sh", "-c", "echo no login with $DB_PW; exit 3"], "env": [{"name": "DB_PW", "value": "hunter2"}]});
    let printed = trial.fails(&crashing, &json!({}), &["exit code 3", "no login with (hidden)"]);
    assert!(!printed.contains("hunter2"), "{printed}");
    trial.run("rollout undo web --wait").expect_code(0);
    assert_eq!(trial.pods("status.containerStatuses[0].ready"), ["true"; 2]);
}

fn refusals_are_quoted(node: &Node) {
    let trial = Trial::start(node, "refused");
    let mounting = json!({"volumeMounts": [{"name": "settings", "mountPath": "/settings"}]});
    let missing = json!({"volumes": [{"name": "settings", "configMap": {"name": "absent"}}]});
    trial.fails(&mounting, &missing, &["FailedMount", r#"configmap "absent" not found"#]);
    trial.run("rollout undo web --wait").expect_code(0);
    node.kubectl(&["label", "namespace", "refused", "pod-security.kubernetes.io/enforce=baseline"]).expect_code(0);
    trial.fails(&json!({"securityContext": {"privileged": true}}), &json!({}), &["violates PodSecurity"]);
}
