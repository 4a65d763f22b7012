//! The checks of fit against a real API server: its admission, its validation and its RBAC.

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::harness::{Lab, Seen, User, deployment, stateful_set, wait_until};
use crate::support::{File, codes, merged};

fn pod_patch(pod: &Value) -> String {
    format!("--patch={}", json!({"spec": {"template": {"spec": pod}}}))
}

fn app(more: &Value) -> Value {
    json!({"containers": [merged(&json!({"name": "app", "image": "app:1"}), more)]})
}

fn create(lab: &Lab, object: &Value) {
    lab.kubectl(&["create", "-f", &File::json(object)]).expect_code(0);
}

fn namespace(lab: &Lab) -> String {
    text(&lab.get("StatefulSet", "web")["metadata"]["namespace"]).to_owned()
}

/// Admission learns of its settings through a watch.
fn wait_for_refusal(lab: &Lab, pod: &Value) {
    let file = File::json(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": pod}));
    wait_until("a refusal", || lab.kubectl(&["create", "--dry-run=server", "-f", &file]).code != 0);
}

#[test]
fn pod_security_stops_the_write_and_plan_only_reads() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&stateful_set("web", 2));
    lab.kubectl(&["label", "namespace", &namespace(&lab), "pod-security.kubernetes.io/enforce=baseline"])
        .expect_code(0);
    let (privileged, proxy) = (app(&json!({"securityContext": {"privileged": true}})), lab.proxy());
    wait_for_refusal(&lab, &privileged);
    proxy.run(&["plan", "sts/web", &pod_patch(&privileged)]).expect_code(0);
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
    let plan = proxy.run(&["apply", "sts/web", &pod_patch(&privileged), "-o", "json"]).expect_code(3).plan();
    assert_eq!([&plan["outcome"], &plan["reason"]["code"]], ["blocked", "pod-refused"]);
    assert!(text(&plan["reason"]["message"]).contains("violates PodSecurity"), "{plan}");
    assert_eq!(proxy.count(Seen::is_write), 0);
    proxy.run(&["apply", "sts/web", "--image=app=app:2", "--wait"]).expect_code(0);
}

#[test]
fn a_policy_blocks_unless_it_refuses_todays_pods_too() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&stateful_set("web", 2));
    let name = namespace(&lab);
    let rule = |expression: &str, message: &str| json!({"expression": expression, "message": message});
    let policy = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let rules = [
        rule("object.spec.containers[0].image != 'app:banned'", "that image is banned"),
        rule("!request.userInfo.username.contains(':user-')", "people make no pods"),
    ];
    let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
    let spec = json!({"matchConstraints": {"resourceRules": [pods]}, "validations": rules});
    create(&lab, &policy("ValidatingAdmissionPolicy", spec));
    let spec = json!({"policyName": name, "validationActions": ["Deny"], "matchResources": here});
    create(&lab, &policy("ValidatingAdmissionPolicyBinding", spec));
    wait_for_refusal(&lab, &app(&json!({"image": "app:banned"})));

    let refused = lab.run(&["apply", "sts/web", "--image=app=app:banned"]).expect_code(3);
    assert!(refused.stderr.contains("that image is banned"), "{refused:?}");
    let verbs = ["get", "list", "watch", "create", "patch"];
    let person = lab.user(&json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]));
    let plan = person.run(&["apply", "sts/web", "--image=app=app:2", "--wait", "-o", "json"]).expect_code(0).plan();
    assert_eq!(codes(&plan["warnings"]), ["pod-refused"]);
}

/// As LeaderWorkerSet's own webhook does.
#[test]
fn a_pod_in_a_dry_run_has_the_ordinal_and_the_annotations_that_its_controller_gives() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&stateful_set("web", 1));
    let marks = json!({"labels": {"group.example/name": "web"}, "annotations": {"group.example/size": "2", "other.example/a": ""}});
    lab.patch("Pod", "web-0", &json!({"metadata": marks}));
    let proxy = lab.proxy();
    proxy.run(&["apply", "sts/web", "--image=app=app:2", "--dry-run=server"]).expect_code(0);
    let sent = proxy.log().into_iter().find(|request| request.url.contains("/pods?dryRun=All")).unwrap();
    let metadata = serde_json::from_str::<Value>(&sent.body).unwrap()["metadata"].take();
    assert_eq!(
        (&metadata["name"], &metadata["annotations"]),
        (&json!("web-100000"), &json!({"group.example/size": "2"}))
    );
}

#[test]
fn the_old_pods_share_of_a_quota_is_no_refusal() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&stateful_set("web", 2));
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": {"pods": 2}}});
    create(&lab, &quota);
    // No quota controller runs here.
    let full = r#"--patch={"status": {"hard": {"pods": "2"}, "used": {"pods": "2"}}}"#;
    lab.kubectl(&["patch", "quota/team", "--subresource=status", full]).expect_code(0);
    wait_for_refusal(&lab, &app(&json!({})));
    let proxy = lab.proxy();
    let plan =
        proxy.run(&["apply", "sts/web", "--image=app=app:2", "--dry-run=server", "-o", "json"]).expect_code(0).plan();
    assert_eq!((&plan["outcome"], &plan["warnings"]), (&json!("complete"), &json!([])));
    assert_eq!(proxy.count(|request| request.url.contains("/pods?dryRun=All") && request.status == Some(403)), 1);

    let manifests = [merged(&quota, &json!({"spec": {"hard": {"pods": 3}}})), stateful_set("web", 3)];
    let file = File::json(&json!({"apiVersion": "v1", "kind": "List", "items": manifests}));
    assert_eq!(lab.run(&["plan", "-f", &file, "-o", "json"]).plan()["outcome"], "complete");
    assert_eq!(
        lab.run(&["apply", "-f", &file, "-o", "json"]).expect_code(3).plan()["reason"]["code"],
        "quota-exceeded"
    );
}

#[test]
fn a_missing_object_is_found_and_no_value_is_shown() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&stateful_set("web", 2));
    lab.kubectl(&["create", "secret", "generic", "login", "--from-literal=user=swordfish"]).expect_code(0);
    let from = |source: Value| app(&json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": source}}]}));
    for (pod, said) in [
        (from(json!({"name": "login", "key": "password"})), "secret/login has no key password"),
        (app(&json!({"envFrom": [{"configMapRef": {"name": "none"}}]})), "configmap/none does not exist"),
        (json!({"serviceAccountName": "none"}), "serviceaccount/none does not exist"),
        (
            json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "none"}}]}),
            "claim/none does not exist",
        ),
        (json!({"priorityClassName": "none"}), "priorityclass/none does not exist"),
    ] {
        let output = lab.run(&["apply", "sts/web", &pod_patch(&pod)]).expect_code(3);
        assert!(output.stderr.contains(said) && !format!("{output:?}").contains("swordfish"), "{output:?}");
    }
    lab.run(&["apply", "sts/web", &pod_patch(&from(json!({"name": "login", "key": "user"})))]).expect_code(0);
}

#[test]
fn plan_rejects_just_the_specs_that_the_server_refuses() {
    let Some(lab) = Lab::start() else { return };
    let (exec, mount) = (json!({"exec": {"command": ["true"]}}), json!({"name": "a", "mountPath": "/a"}));
    let with_volume = |pod: Value| merged(&pod, &json!({"volumes": [{"name": "a", "emptyDir": {}}]}));
    let init = |more: Value| json!({"initContainers": [merged(&json!({"name": "init", "image": "app:1"}), &more)]});
    let field = json!({"fieldRef": {"fieldPath": "metadata.name"}});
    let pods = [
        app(&json!({"livenessProbe": exec})),
        app(&json!({"livenessProbe": {"periodSeconds": 5}})),
        app(&json!({"livenessProbe": merged(&exec, &json!({"tcpSocket": {"port": 80}}))})),
        app(&json!({"livenessProbe": merged(&exec, &json!({"successThreshold": 2}))})),
        app(&json!({"readinessProbe": merged(&exec, &json!({"successThreshold": 2}))})),
        init(json!({"startupProbe": exec})),
        init(json!({"startupProbe": exec, "restartPolicy": "Always"})),
        init(json!({"name": "app"})),
        app(&json!({"name": "My_App"})),
        app(&json!({"volumeMounts": [mount]})),
        with_volume(app(&json!({"volumeMounts": [mount]}))),
        with_volume(app(&json!({"volumeMounts": [mount, mount]}))),
        json!({"volumes": [{"name": "a"}, {"name": "a"}]}),
        json!({"volumes": [{"name": "a", "emptyDir": {}, "hostPath": {"path": "/a"}}]}),
        app(&json!({"env": [{"name": "A", "value": "a", "valueFrom": field}]})),
        app(&json!({"env": [{"name": "A", "value": "", "valueFrom": field}]})),
        app(&json!({"ports": [{"containerPort": 70000}]})),
        app(&json!({"ports": [{"containerPort": 80, "name": "a-very-long-port-name"}]})),
        app(&json!({"ports": [{"containerPort": 80, "name": "8-a"}]})),
        app(&json!({"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}})),
        app(&json!({"resources": {"requests": {"cpu": "1000m"}, "limits": {"cpu": "1"}}})),
        app(&json!({"resources": {"requests": {"nvidia.com/gpu": "1"}}})),
        app(&json!({"resources": {"limits": {"nvidia.com/gpu": "1"}}})),
        app(&json!({"resources": {"limits": {"nvidia.com/gpu": "0.5"}}})),
        json!({"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}),
    ];
    let labels = ["V1.2_a", "1.2+3", &"a".repeat(64)].map(|value| json!({"metadata": {"labels": {"version": value}}}));
    for template in pods.iter().map(|pod| json!({"spec": pod})).chain(labels) {
        for set in [deployment("web", 1), stateful_set("web", 1)] {
            let file = File::json(&merged(&set, &json!({"spec": {"template": template}})));
            let is_refused = lab.kubectl(&["create", "--dry-run=server", "-f", &file]).code != 0;
            let plan = lab.run(&["plan", "-f", &file, "-o", "json"]).plan();
            assert_eq!(plan["outcome"] == "rejected", is_refused, "{} {template}", set["kind"]);
        }
    }
}

#[test]
fn checks_are_made_with_their_roles_and_listed_without() {
    let Some(lab) = Lab::start() else { return };
    let roles = |file: &str| -> Vec<Value> {
        let path = format!("{}/examples/rbac/{file}.yaml", env!("CARGO_MANIFEST_DIR"));
        serde_saphyr::from_multiple(&std::fs::read_to_string(path).unwrap()).unwrap()
    };
    lab.deploy(&stateful_set("web", 2));

    let change = pod_patch(&app(&json!({"ports": [{"containerPort": 80, "hostPort": 80}]})));
    let unchecked = |user: &User| {
        let plan = user.run(&["apply", "sts/web", &change, "--dry-run=server", "-o", "json"]).expect_code(0).plan();
        let own = items(&plan["assumptions"]).iter().filter(|it| it["code"] == "not-checked");
        own.map(|it| text(&it["message"]).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        unchecked(&lab.user_with_roles(&roles("statefulset"))),
        [
            "admission of new pods (a dry run needs the right to create pods)",
            "disruption budgets, quota, room on nodes (cannot read limitranges, nodes, poddisruptionbudgets, resourcequotas)"
        ]
    );
    assert_eq!(unchecked(&lab.user_with_roles(&[roles("statefulset"), roles("checks")].concat())), [""; 0]);
}

#[test]
fn nodes_are_read_only_for_a_pod_that_needs_other_room() {
    let Some(lab) = Lab::start() else { return };
    lab.deploy(&merged(
        &stateful_set("web", 2),
        &json!({"spec": {"template": {"spec": app(&json!({"resources": {"limits": {"cpu": 2}}}))}}}),
    ));
    for (flag, reads) in [
        ("--image=app=app:2", 0),
        ("--limits=cpu=1", 0),
        ("--replicas=1", 0),
        ("--limits=cpu=3", 1),
        ("--replicas=3", 1),
        (&pod_patch(&json!({"nodeSelector": {"disk": "ssd"}})), 1),
    ] {
        let proxy = lab.proxy();
        proxy.run(&["plan", "sts/web", flag]).expect_code(0);
        assert_eq!(proxy.count(|request| request.url.contains("/nodes")), reads, "{flag}");
    }
}
