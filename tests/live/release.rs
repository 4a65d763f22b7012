//! Whole releases, delivered by the real Helm 3, Helm 4 and kubectl.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::harness::{Lab, Running, Seen, extra_programs, stateful_set, wait_until};
use crate::support::{File, Output, codes, merged, read_yaml};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Kubectl,
    ServerSide,
    Helm3,
    Helm4,
}

struct Shop {
    lab: Lab,
    way: Way,
    programs: PathBuf,
}

impl Shop {
    fn install(way: Way) -> Option<Self> {
        let packages: &[&str] =
            if way == Way::Helm3 { &["kubernetes-helm=3"] } else { &["kubernetes-helm=4", "actionlint", "jq"] };
        let shop = Self { lab: Lab::start()?, way, programs: extra_programs(packages)? };
        shop.deliver("db=true");
        Some(shop)
    }

    fn helm(&self, verb: &[&str], values: &str) -> Output {
        let mut helm = Command::new(self.programs.join("helm"));
        helm.args(verb).args(["shop", "tests/chart", "--set", values]).env("KUBECONFIG", &*self.lab.kubeconfig);
        Running::start(&mut helm, "").finish().expect_code(0)
    }

    fn render(&self, values: &str) -> File {
        File::new(self.helm(&["template"], values).stdout)
    }

    fn write(&self, values: &str) {
        let side = format!("--server-side={}", self.way == Way::ServerSide);
        match self.way {
            Way::Helm3 | Way::Helm4 => self.helm(&["upgrade", "--install"], values),
            _ => self.lab.kubectl(&["apply", &side, "-f", &self.render(values)]).expect_code(0),
        };
    }

    fn deliver(&self, values: &str) {
        self.write(values);
        self.lab.run(&["rollout", "status", "deployment/api"]).expect_code(0);
        if self.lab.find("StatefulSet", "db").is_some() {
            self.lab.wait_until_rolled_out("db");
        }
    }

    fn plan(&self, values: &str) -> Value {
        self.lab.run(&["plan", "-f", &self.render(values), "-o", "json"]).expect_code(0).json()
    }

    fn names(&self, kind: &str) -> BTreeSet<String> {
        self.lab.list(kind).iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect()
    }

    /// Delivers these values, and checks that as many pods go as the plan said. Returns that number.
    #[track_caller]
    fn step(&self, values: &str) -> usize {
        let (document, before) = (self.plan(values), self.names("Pod"));
        let waves = items(&document["plans"]).iter().flat_map(|plan| items(&plan["waves"]));
        let planned = waves.flat_map(|wave| items(&wave["steps"])).filter(|step| step["action"] == "delete").count();
        self.deliver(values);
        wait_until("terminations", || {
            self.lab.list("Pod").iter().all(|it| it["metadata"]["deletionTimestamp"].is_null())
        });
        assert_eq!(before.difference(&self.names("Pod")).count(), planned, "{document:#}");
        planned
    }
}

fn follows_each_step(way: Way) {
    let Some(shop) = Shop::install(way) else { return };
    shop.lab.run(&["plan", "-f", &shop.render("db=true"), "--fail-on=change"]).expect_code(0);
    assert_eq!([shop.step("memory=1Gi"), shop.step("db=true"), shop.step("replicas=null")], [2, 2, 1]);

    let stale = shop.plan("replicas=null,mode=fast");
    assert_eq!((&stale["others"][0]["keys"], items(&stale["others"]).len()), (&json!(["MODE"]), 1));
    assert!(items(&stale["plans"]).iter().any(|plan| codes(&plan["warnings"]) == ["stale-config"]), "{stale:#}");

    let (earlier, without) = (shop.render("replicas=null"), shop.render("replicas=null,db=false"));
    let base: &[&str] = if matches!(way, Way::Helm3 | Way::Helm4) { &[] } else { &["--base", &earlier] };
    let plan = ["plan", "-f", &without, "-o", "json", "--fail-on=volume-deletion"];
    let removal = shop.lab.run(&[&plan[..], base].concat()).expect_code(3).json();
    assert_eq!(removal["plans"][1]["volumes"], json!([{"name": "data-db-0", "fate": "deleted"}]));
    assert_eq!(removal["gates"][0]["target"]["name"], "db");
    if base.is_empty() {
        shop.deliver("replicas=null,db=false");
        wait_until("the claim to go", || shop.names("PersistentVolumeClaim").is_empty());
    }
}

#[test]
fn kubectl_does_as_planned() {
    follows_each_step(Way::Kubectl);
}

#[test]
fn a_server_side_apply_does_as_planned() {
    follows_each_step(Way::ServerSide);
}

#[test]
fn helm_3_does_as_planned() {
    follows_each_step(Way::Helm3);
}

#[test]
fn helm_4_does_as_planned() {
    follows_each_step(Way::Helm4);
}

#[test]
fn helm_4_upgrades_after_our_writes_and_a_foreign_one_is_named() {
    let Some(shop) = Shop::install(Way::Helm4) else { return };
    for command in
        ["apply api --image=app=app:2", "scale api --replicas=3", "rollout restart api", "scale db --replicas=2"]
    {
        shop.lab.run(&command.split(' ').chain(["--wait"]).collect::<Vec<_>>()).expect_code(0);
    }
    shop.deliver("image=app:3");
    assert_eq!(shop.lab.get("Deployment", "api")["spec"]["replicas"], 2);
    shop.lab.kubectl(&["set", "image", "deployment/api", "app=app:4"]).expect_code(0);
    assert!(
        shop.plan("image=app:3").to_string().contains("kubectl-set has set spec.template.spec.containers[app].image")
    );
}

#[test]
fn our_server_side_apply_mixes_with_that_of_kubectl() {
    for way in [Way::Kubectl, Way::ServerSide] {
        let Some(shop) = Shop::install(way) else { return };
        let apply = |values, more: &[&str]| {
            shop.lab.run(&[&["apply", "--server-side", "-f", &shop.render(values), "--wait"], more].concat())
        };
        let limits =
            || shop.lab.get("Deployment", "api")["spec"]["template"]["spec"]["containers"][0]["resources"].take();
        apply("memory=1Gi,mode=fast", &[]).expect_code(0);
        assert_eq!((limits()["limits"]["memory"].take(), shop.names("ReplicaSet").len()), (json!("1Gi"), 2));
        shop.lab.kubectl(&["apply", "--server-side", "-f", &shop.render("image=app:2")]).expect_code(0);
        assert_eq!(limits(), json!({}));
        shop.lab.kubectl(&["scale", "deployment/api", "--replicas=1"]).expect_code(0);
        assert!(apply("image=app:2", &[]).expect_code(3).stderr.contains("--allow field-conflict"));
        apply("image=app:2", &["--force-conflicts"]).expect_code(0);
    }
}

#[test]
fn a_server_side_creation_and_canary_leave_the_fields_to_the_applier() {
    let Some(lab) = Lab::start() else { return };
    let apply = |image, more: &[&str]| {
        let file = File::new(stateful_set("web", 2).to_string().replace("app:1", image));
        lab.run(&[&["apply", "--server-side", "-f", &file, "--wait", "--until=held"], more].concat()).expect_code(0);
        lab.get("StatefulSet", "web")
    };
    let created = apply("app:1", &[]);
    let managers = items(&created["metadata"]["managedFields"]).iter().filter(|it| it["subresource"].is_null());
    assert_eq!(managers.map(|it| [&it["manager"], &it["operation"]]).collect::<Vec<_>>(), [["kubectl", "Apply"]]);
    apply("app:2", &["--canary=1"]);
    assert_eq!(apply("app:3", &[])["spec"]["updateStrategy"]["rollingUpdate"]["partition"], 1);
}

#[test]
fn a_service_alone_leads_to_the_helm_release_that_loses_its_workloads() {
    let Some(shop) = Shop::install(Way::Helm3) else { return };
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}});
    let document = shop.lab.run(&["plan", "-f", &File::json(&service), "-o", "json"]).expect_code(0).json();
    let verbs: Vec<_> = items(&document["plans"]).iter().map(|plan| &plan["writes"][0]["verb"]).collect();
    assert_eq!(verbs, ["delete", "delete"]);
}

#[test]
fn ports_that_share_a_number_are_folded_as_kubectl_does() {
    let Some(lab) = Lab::start() else { return };
    let with_ports = |ports: Value| {
        let pod = json!({"containers": [{"name": "app", "image": "app:1", "ports": ports}]});
        File::json(&merged(&stateful_set("web", 1), &json!({"spec": {"template": {"spec": pod}}})))
    };
    let port = |name, protocol| json!({"containerPort": 53, "name": name, "protocol": protocol});
    let [web, tcp, udp, renamed] = [json!({"containerPort": 80}), port("t", "TCP"), port("u", "UDP"), port("v", "UDP")];
    let all = json!([web, tcp, udp]);
    for ports in [all.clone(), json!([web, tcp, renamed]), json!([web, tcp]), all.clone(), all] {
        let file = with_ports(ports);
        let plan = lab.run(&["plan", "-f", &file, "-o", "json"]).expect_code(0).plan();
        lab.kubectl(&["apply", "-f", &file]).expect_code(0);
        let stored = lab.wait_until_rolled_out("web");
        let generation = plan["target"]["generation"].as_u64().unwrap_or(0);
        assert_eq!(stored["metadata"]["generation"], generation + u64::from(plan["outcome"] == "complete"));
        let approved = File::json(&json!({"version": 1, "plans": [plan]}));
        lab.run(&["rollout", "status", "--expect", &approved, "--watch=false"]).expect_code(0);
    }
}

#[test]
fn status_waits_for_the_approved_change() {
    let Some(shop) = Shop::install(Way::Helm3) else { return };
    let values = "image=app:2,memory=1024Mi,db=false";
    let approved = File::json(&shop.plan(values));
    shop.lab.run(&["rollout", "status", "--expect", &approved, "--watch=false"]).expect_code(5);
    let mut status = shop.lab.spawn(&["rollout", "status", "--expect", &approved]);
    status.wait_for_text("waiting for the approved change");
    shop.write(values);
    status.finish().expect_code(0);
    assert!(
        shop.lab
            .list("Pod")
            .iter()
            .filter(|it| it["metadata"]["labels"]["app"] == "api")
            .all(|it| it["spec"]["containers"][0]["image"] == "app:2")
    );
}

#[test]
fn apply_writes_config_first_and_deletes_only_with_prune() {
    let Some(shop) = Shop::install(Way::Kubectl) else { return };
    let (proxy, earlier, next) =
        (shop.lab.proxy(), shop.render("db=true"), shop.render("mode=fast,image=app:2,db=false"));
    let apply = |more: &[&str]| {
        proxy.run(&[&["apply", "-f", &next, "--base", &earlier, "--wait", "-o", "json"], more].concat())
    };
    assert_eq!(apply(&["--prune"]).expect_code(3).json()["gates"][0]["gate"], "volume-deletion");
    assert_eq!(proxy.count(Seen::is_write), 0);

    let result = apply(&[]).expect_code(0).json()["plans"][0]["result"].take();
    assert_eq!((&result["state"], items(&result["steps"]).len()), (&json!("done"), 4), "{result:#}");
    assert!(items(&result["steps"]).iter().all(|step| step["finished"].is_string()), "{result:#}");
    let written: Vec<_> = proxy.log().into_iter().filter(Seen::is_write).map(|seen| seen.url).collect();
    assert!(matches!(&written[..], [first, second] if first.contains("configmaps") && second.contains("deployments")));
    assert_eq!(shop.lab.get("ConfigMap", "api")["data"]["MODE"], "fast");

    apply(&["--prune", "--allow=volume-deletion"]).expect_code(0);
    assert!(shop.lab.find("StatefulSet", "db").is_none() && shop.lab.find("Pod", "db-0").is_none());
}

#[test]
fn apply_creates_a_secret_and_refuses_without_the_service_account() {
    let Some(lab) = Lab::start() else { return };
    let pod = json!({"serviceAccountName": "web", "volumes": [{"name": "key", "secret": {"secretName": "key"}}]});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"a": "b"}});
    let set = merged(&stateful_set("web", 1), &json!({"spec": {"template": {"spec": pod}}}));
    let release = File::new(format!("{account}\n{secret}\n{set}"));
    assert!(lab.run(&["apply", "-f", &release]).expect_code(3).stderr.contains("need serviceaccount/web"));
    assert!(lab.list("StatefulSet").is_empty());
    lab.create(&account);
    lab.run(&["apply", "-f", &release, "--wait"]).expect_code(0);
    assert_eq!(lab.kubectl(&["get", "secret/key", "-o", "json"]).json()["data"]["a"], "Yg==");
    lab.run(&["plan", "-f", &release, "--fail-on=change"]).expect_code(0);
}

#[test]
fn a_kustomization_is_rendered_or_its_failure_is_named() {
    let Some(lab) = Lab::start() else { return };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kustomization.yaml"), "resources: [web.json]\nnamePrefix: my-\n").unwrap();
    let apply = || {
        let mut command = lab.command(&["apply", "-k", folder.path().to_str().unwrap()]);
        Running::start(command.env("PATH", folder_of_kubectl(&lab)), "").finish()
    };
    assert!(apply().expect_code(1).stderr.contains("web.json"));
    fs::write(folder.path().join("web.json"), stateful_set("web", 1).to_string()).unwrap();
    apply().expect_code(0);
    assert!(lab.find("StatefulSet", "my-web").is_some());
}

fn folder_of_kubectl(lab: &Lab) -> PathBuf {
    Path::new(lab.kubectl_command(&[]).get_program()).parent().unwrap().to_owned()
}

/// Runs the shell steps of a pipeline for a new image. The forge's client is a script that notes its calls.
fn run_pipeline(shop: &Shop, steps: &[&Value], client: &str) {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    symlink(std::env::var_os("CARGO_BIN_EXE_kubectl-instance").unwrap(), here.join("kubectl-instance")).unwrap();
    fs::write(here.join(client), "#!/bin/sh\necho \"$*\" >> calls\n").unwrap();
    fs::set_permissions(here.join(client), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(Command::new("cp").args(["-r", "tests/chart"]).arg(here).status().unwrap().success());
    let values = fs::read_to_string("tests/chart/values.yaml").unwrap();
    fs::write(here.join("chart/values.yaml"), values.replace("app:1", "app:2")).unwrap();
    let path = [here, &shop.programs, &folder_of_kubectl(&shop.lab), Path::new("/usr/bin"), Path::new("/bin")];
    for step in steps.iter().filter_map(|step| step.as_str()) {
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", step]).current_dir(here).env("PATH", std::env::join_paths(path).unwrap());
        bash.envs([("RELEASE", "shop"), ("CHART", "chart"), ("NAMESPACE", &shop.lab.namespace)]);
        Running::start(bash.env("KUBECONFIG", &*shop.lab.kubeconfig), "").finish().expect_code(0);
    }
    assert!(fs::read_to_string(here.join("calls")).unwrap().contains("-X POST"));
    assert!(fs::read_to_string(here.join("plan.md")).unwrap().contains("<!-- kubectl-instance plan -->"));
    assert_eq!(shop.lab.get("Deployment", "api")["status"]["updatedReplicas"], 2);
    assert_eq!(shop.names("ReplicaSet").len(), 2);
}

#[test]
fn the_github_workflow_lints_and_runs() {
    let Some(shop) = Shop::install(Way::Helm4) else { return };
    let mut lint = Command::new(shop.programs.join("actionlint"));
    Running::start(lint.arg("examples/ci/github.yaml"), "").finish().expect_code(0);
    let workflow = read_yaml("examples/ci/github.yaml");
    let steps = ["preview", "deploy"].into_iter().flat_map(|job| items(&workflow["jobs"][job]["steps"]));
    run_pipeline(&shop, &steps.map(|step| &step["run"]).collect::<Vec<_>>(), "gh");
}

#[test]
fn the_gitlab_jobs_run() {
    let Some(shop) = Shop::install(Way::Helm4) else { return };
    let jobs = read_yaml("examples/ci/gitlab.yaml");
    let scripts = [&jobs["preview"]["script"], &jobs["preview"]["after_script"], &jobs["deploy"]["script"]];
    run_pipeline(&shop, &scripts.into_iter().flat_map(items).collect::<Vec<_>>(), "glab");
}
