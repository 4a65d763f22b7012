//! The Roles in `examples/rbac` suffice for their commands, and grant nothing that is not used.

mod roles;

use serde_json::{Value, json};

use self::roles::Roles;
use crate::harness::{Seen, User, deployment, stateful_set, wait_until};
use crate::support::{File, Recording, merged};

const ANY_RISK: &str = "--allow=volume-deletion,blocked,rejected,unknown,revert,quorum-loss";
const SET: &str = "statefulset/web";

/// Plans and patches a recorded object, which no controller would answer.
fn try_target(roles: &mut Roles, target: &str) {
    let patch = r#"--patch={"metadata":{"labels":{"a":"b"}}}"#;
    roles.run("", &format!("get {target}"));
    roles.run("", &format!("plan {target} {patch}"));
    roles.run("write", &format!("apply {target} {patch} --direct --dry-run=server {ANY_RISK}"));
}

fn try_create(roles: &mut Roles, object: &Value) {
    let metadata = json!({"name": "new", "annotations": object["metadata"]["annotations"]});
    let file = File::json(
        &json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": object["spec"]}),
    );
    roles.run("create", &format!("apply -f {} --dry-run=server {ANY_RISK}", &*file));
}

fn try_target_and_copy(roles: &mut Roles, kind: &str, name: &str) {
    try_target(roles, &format!("{kind}/{name}"));
    let object = roles.lab.get(kind, name);
    try_create(roles, &object);
}

/// As far as its first pod, which nothing here would replace.
fn try_restart(roles: &mut Roles, target: &str) {
    roles.using("watch restart", |user, roles| {
        let mut restart = user.spawn(&["rollout", "restart", target, ANY_RISK]);
        restart.wait_for_text("deleted pod/");
        assert!(roles.proxy.stored_writes() >= 2);
    });
}

fn try_undo(roles: &mut Roles, target: &str) {
    roles.run("write rescue", &format!("rollout undo {target} --dry-run=server {ANY_RISK}"));
}

fn try_following(roles: &mut Roles, recording: &str, target: &str) {
    roles.replay(recording, "during.yaml");
    let follow = |user: &User, roles: &Roles| {
        let mut status = user.spawn(&["rollout", "status", target]);
        wait_until("a watch", || roles.proxy.count(Seen::is_watch) > 0 || !status.is_running());
        roles.lab.replay(&Recording::open(recording).dump("after.yaml"));
        status.finish()
    };
    roles.using("watch", follow).expect_code(0);
}

fn with_claims() -> Value {
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claims = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}});
    merged(&stateful_set("web", 2), &claims)
}

#[test]
fn statefulset_roles() {
    let Some(mut roles) = Roles::of("statefulset") else { return };
    let manifest = File::json(&with_claims());
    roles.run("create watch", &format!("apply -f {} --wait", &*manifest));
    roles.list(&["get"]);
    for (more, command) in [
        ("", "plan --replicas=3"),
        ("", "rollout status --watch=false"),
        ("write", "pause"),
        ("write", "resume"),
        ("write watch", "scale --replicas=3 --wait"),
        ("write watch", "apply --image=app=app:2 --canary=1 --wait"),
        ("write watch", "rollout promote --wait"),
        ("", "rollout history"),
        ("write", "rollout undo"),
        ("watch", "rollout status"),
        ("restart watch", "rollout restart --wait"),
        ("write", "apply --image=app=app:broken"),
    ] {
        roles.run(more, &format!("{command} {SET}"));
    }
    let status = ["rollout", "status", SET, "--progress-deadline=0s"];
    assert!(roles.user("watch").run(&status).expect_code(4).stdout.contains("events could not be read"));
    let diagnosed = roles.using("watch diagnose", |user, _| user.run(&status)).expect_code(4);
    assert!(!diagnosed.stdout.contains("could not be read"), "{diagnosed:?}");
    roles.run("write rescue watch", &format!("rollout undo {SET} --wait"));
    roles.assert_every_grant_was_used();
}

#[test]
fn deployment_roles() {
    let Some(mut roles) = Roles::of("deployment") else { return };
    let manifest = File::json(&deployment("web", 2));
    roles.run("create watch", &format!("apply -f {} --wait", &*manifest));
    roles.list(&["get", "deployments"]);
    for (more, command) in [
        ("", "plan --replicas=3"),
        ("write", "pause"),
        ("write", "resume"),
        ("write watch", "scale --replicas=3 --wait"),
        ("write watch", "apply --image=app=app:2 --wait"),
        ("", "rollout history"),
        ("write watch", "rollout undo --wait"),
        ("write watch", "rollout restart --wait"),
    ] {
        roles.run(more, &format!("{command} deployment/web"));
    }
    roles.assert_every_grant_was_used();
}

#[test]
fn a_user_who_may_not_read_deployments_works_beside_them() {
    let Some(roles) = Roles::of("statefulset") else { return };
    roles.lab.deploy(&stateful_set("web", 1));
    let user = roles.user("write");
    assert_eq!(user.run(&["plan", "web", "-o", "json"]).expect_code(0).plan()["target"]["kind"], "StatefulSet");
    let release = File::new(format!("{}\n---\n{}", deployment("api", 1), stateful_set("web", 2)));
    let applied = user.run(&["apply", "-f", &release]).expect_code(0);
    assert!(applied.stdout.contains("may not read them: deployment/api"), "{applied:?}");
    assert_eq!(roles.lab.get("StatefulSet", "web")["spec"]["replicas"], 2);
    assert!(user.run(&["plan", "deployment/api"]).expect_code(1).stderr.contains("get deployments"));
}

#[test]
fn a_missing_verb_is_named_before_any_write() {
    let Some(roles) = Roles::of("statefulset") else { return };
    roles.lab.deploy(&with_claims());
    let (scale, restart) = (&["scale", SET, "--replicas=3", "--wait"][..], &["rollout", "restart", SET][..]);
    for (more, verb, resource, command) in [
        ("write watch", "get", "statefulsets", scale),
        ("write watch", "list", "pods", scale),
        ("write watch", "patch", "statefulsets", scale),
        ("write watch", "watch", "statefulsets", scale),
        ("write watch", "watch", "pods", scale),
        ("restart watch", "delete", "pods", restart),
        ("restart watch", "watch", "pods", restart),
    ] {
        let output = roles.user_without(more, verb, resource).run(command).expect_code(1);
        assert!(output.stderr.contains(&format!("{verb} {resource}")), "{}", output.stderr);
    }
    assert_eq!(roles.proxy.count(Seen::is_write), 0);
}

#[test]
fn a_rollout_ends_without_the_optional_rights() {
    let Some(roles) = Roles::of("statefulset") else { return };
    roles.lab.deploy(&with_claims());
    for verb in ["watch", "list"] {
        let user = roles.user_without("write watch", verb, "controllerrevisions");
        user.run(&["apply", SET, &format!("--image=app=app:{verb}"), "--wait", "--allow=unknown"]).expect_code(0);
        let runs_it = |pod: &Value| pod["status"]["containerStatuses"][0]["image"] == format!("app:{verb}");
        assert!(roles.lab.list("Pod").iter().all(runs_it));
    }
}

#[test]
fn fluid_roles() {
    let Some(mut roles) = Roles::of("fluid") else { return };
    try_following(&mut roles, "fluid/runtime-worker-image-tag", "cacheruntime/demo");
    roles.list(&["get"]);
    try_target_and_copy(&mut roles, "CacheRuntime", "demo");
    try_restart(&mut roles, "cacheruntime/demo");
    roles.replay("fluid/set-image-unready-low", "after.yaml");
    try_undo(&mut roles, "asts/cache --to-revision=2");
    try_target(&mut roles, "asts/cache");
    try_create(
        &mut roles,
        &merged(&with_claims(), &json!({"apiVersion": "workload.fluid.io/v1alpha1", "kind": "AdvancedStatefulSet"})),
    );
    roles.assert_every_grant_was_used();
}

#[test]
fn kubeblocks_roles() {
    let Some(mut roles) = Roles::of("kubeblocks") else { return };
    try_following(&mut roles, "kubeblocks-v1.2/cluster-env", "cluster/db");
    roles.list(&["get"]);
    try_target_and_copy(&mut roles, "Cluster", "db");
    try_target(&mut roles, "component/db-main");
    try_restart(&mut roles, "cluster/db");
    roles.replay("kubeblocks-ops-v1.2/ops-shards-add", "before.yaml");
    roles.run("", "plan cluster/db --shards=3");
    roles.replay("kubeblocks-ops-v1.2/ops-restart", "after.yaml");
    roles.run("", "get ops/change");
    roles.run("templates", "plan cluster/db --limits=memory=2Gi");
    roles.run("operate", "switchover cluster/db --dry-run=server");
    roles.replay("kubeblocks-v1.2/inst-flat-compressed-templates", "before.yaml");
    try_target_and_copy(&mut roles, "InstanceSet.workloads.kubeblocks.io", "db");
    roles.replay("kubeblocks-v1.2/lone-image", "before.yaml");
    try_target_and_copy(&mut roles, "Instance.workloads.kubeblocks.io", "db-0");
    for recording in ["kubeblocks-v1.2/inst-pending-revert", "kubeblocks-v1.2/pod-unready-predecessor-recreate"] {
        roles.replay(recording, "after.yaml");
        // Undo needs the record that an apply leaves.
        roles.run("write", &format!("apply its/db --image=db=db:9 {ANY_RISK}"));
        try_undo(&mut roles, "its/db");
    }
    roles.assert_every_grant_was_used();
}

#[test]
fn a_cluster_needs_no_right_to_what_only_operations_read() {
    let Some(mut roles) = Roles::of("kubeblocks") else { return };
    for recording in ["kubeblocks-v1.2/cluster-env", "kubeblocks-ops-v1.2/ops-restart"] {
        roles.replay(recording, "after.yaml");
        let user = roles.user_lacking("watch write", |[verb, group, resource]| {
            let grant = format!("{verb} {resource}");
            let others =
                ["get opsrequests", "get clusterdefinitions", "list componentdefinitions", "list shardingdefinitions"];
            group == "parameters.kubeblocks.io" || others.contains(&grant.as_str())
        });
        for command in ["get", "rollout status", "plan --replicas=4", "scale --replicas=4"] {
            user.run(&command.split(' ').chain(["cluster/db"]).collect::<Vec<_>>()).expect_code(0);
        }
        assert_eq!(roles.lab.get("Cluster", "db")["spec"]["componentSpecs"][0]["replicas"], 4);
    }
}

/// No controller of its own runs here, so the leaders' StatefulSet is made by hand.
#[test]
fn leaderworkerset_roles() {
    let Some(mut roles) = Roles::of("leaderworkerset") else { return };
    let (recording, kind) = (Recording::open("lws-v0.10/claims-update-retain"), "LeaderWorkerSet");
    let mut before =
        recording.dump("before.yaml").patch(kind, "llm", &json!({"spec": {"leaderWorkerTemplate": {"size": 1}}}));
    let set = roles.lab.create(&merged(&before.manifest(kind), &json!({"metadata": {"namespace": null}})));
    roles.lab.report(kind, &set, &json!({}));
    let mut leaders = before.object("StatefulSet", "llm").take();
    let owner = merged(&leaders["metadata"]["ownerReferences"][0], &json!({"uid": set["metadata"]["uid"]}));
    leaders["metadata"] = json!({"name": "llm", "labels": leaders["metadata"]["labels"], "ownerReferences": [owner]});
    leaders["spec"]["template"]["metadata"]["annotations"] = Value::Null;
    roles.lab.deploy(&leaders);
    roles.list(&["get"]);
    try_target_and_copy(&mut roles, kind, "llm");
    roles.run("watch", "rollout status lws/llm");
    roles.run("watch restart", "rollout restart lws/llm --wait");
    // A rescue deletes a leader, as a restart does.
    roles.run("watch write rescue", "rollout restart lws/llm --instance llm-0 --wait");
    roles.assert_every_grant_was_used();
}

#[test]
fn rbg_roles() {
    let Some(mut roles) = Roles::of("rbg") else { return };
    try_following(&mut roles, "rbg-v0.8/group-image", "rbg/demo");
    roles.list(&["get"]);
    try_target_and_copy(&mut roles, "RoleBasedGroup", "demo");
    try_restart(&mut roles, "rbg/demo");

    let mut role = roles.lab.get("RoleBasedGroup", "demo")["spec"]["roles"][0].take();
    let rare = json!({"annotations": {"rbg.workloads.x-k8s.io/role-workload-type": "apps/v1/StatefulSet"}, "engineRuntimes": [{"profileName": "p"}]});
    json_patch::merge(&mut role, &rare);
    roles.lab.create(&json!({"apiVersion": "workloads.x-k8s.io/v1alpha2", "kind": "RoleBasedGroupSet",
        "metadata": {"name": "many"}, "spec": {"replicas": 2, "groupTemplate": {"spec": {"roles": [role]}}}}));
    try_target_and_copy(&mut roles, "RoleBasedGroupSet", "many");

    roles.replay("rbg-v0.8/group-deploy-image", "before.yaml");
    let uid = roles.lab.get("RoleBasedGroup", "demo")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "workloads.x-k8s.io/v1alpha2", "kind": "RoleBasedGroup", "name": "demo",
        "uid": uid, "controller": true});
    let mut child =
        Recording::open("rbg-v0.8/group-deploy-image").dump("before.yaml").object("Deployment", "demo-web").take();
    child["metadata"] = json!({"name": "demo-web", "ownerReferences": [owner], "labels": child["metadata"]["labels"]});
    roles.lab.create(&child);
    roles.run("write", "pause rbg/demo");
    assert_eq!(roles.lab.get("Deployment", "demo-web")["spec"]["paused"], true);

    roles.replay("rbg-v0.8/group-adapter-replicas", "before.yaml");
    for (more, replicas) in [("scale", 4), ("write", 5)] {
        roles.run(more, &format!("scale rbg/demo --role=engine --replicas={replicas}"));
        assert_eq!(roles.lab.get("RoleBasedGroupScalingAdapter", "demo-engine")["spec"]["replicas"], replicas);
    }
    for (release, stranded, prefix) in
        [("rbg-v0.8", "stateful-fix-forward", "Role"), ("rbg-v0.6", "stateful-fix-forward-ordered", "")]
    {
        let [set, instance] = ["InstanceSet", "Instance"].map(|kind| format!("{prefix}{kind}.workloads.x-k8s.io"));
        roles.replay(&format!("{release}/{stranded}"), "before.yaml");
        try_undo(&mut roles, &format!("{set}/web"));
        roles.replay(&format!("{release}/stateful-env"), "before.yaml");
        try_target_and_copy(&mut roles, &set, "web");
        try_target_and_copy(&mut roles, &instance, "web-0");
        try_restart(&mut roles, &format!("{set}/web"));
    }
    roles.assert_every_grant_was_used();
}
