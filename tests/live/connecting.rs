//! Which cluster the binary talks to, and by which way.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Lab, Running, Tunnel, stateful_set};
use crate::support::{File, Output, merged};

pub const PLAN: [&str; 4] = ["plan", "statefulset/web", "--replicas=1", "--output=json"];

pub fn lab_with_set() -> Option<Lab> {
    let lab = Lab::start()?;
    lab.create(&stateful_set("web", 0));
    Some(lab)
}

fn output(command: &mut Command) -> Output {
    Running::start(command, "").finish()
}

#[track_caller]
pub fn assert_reached(lab: &Lab, output: Output) {
    assert_eq!(output.expect_code(0).plan()["target"]["uid"], lab.get("StatefulSet", "web")["metadata"]["uid"]);
}

#[track_caller]
pub fn assert_failed(output: Output, cause: &str) -> Output {
    let output = output.expect_code(1);
    assert!(output.stderr.contains(cause) && output.stderr.contains("hint: "), "{}", output.stderr);
    output
}

fn only(config: &Value, key: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Config", key: config[key]})
}

#[test]
fn a_list_of_kubeconfigs_merges_as_in_kubectl() {
    let Some(lab) = lab_with_set() else { return };
    let decoy = lab.proxy();
    let files = [
        File::new(""),
        File::json(&merged(&only(&lab.config, "clusters"), &json!({"current-context": ""}))),
        File::json(&merged(&only(&lab.config, "contexts"), &json!({"current-context": "lab"}))),
        File::json(&only(&lab.config, "users")),
        File::json(&merged(&decoy.with_credentials(&json!({"as": "nobody"})).config, &json!({"current-context": "x"}))),
    ];
    let list = format!(":{}.missing:{}", &*files[0], files.each_ref().map(|file| &**file).join(":"));
    output(lab.kubectl_command(&["get", "statefulset/web"]).env("KUBECONFIG", &list)).expect_code(0);
    assert_reached(&lab, output(lab.command(&PLAN).env("KUBECONFIG", &list)));
    assert_reached(&lab, output(decoy.command(&PLAN).args(["--kubeconfig", &lab.kubeconfig])));
    assert!(decoy.log().is_empty());
}

#[test]
fn the_default_kubeconfig_is_read_with_paths_relative_to_it() {
    let Some(lab) = lab_with_set() else { return };
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join(".kube");
    fs::create_dir(&folder).unwrap();
    fs::copy(lab.authority(), folder.join("ca.crt")).unwrap();
    fs::write(folder.join("token"), format!("{}\n", lab.token())).unwrap();
    let user = lab.with_cluster(&json!({"certificate-authority": "ca.crt", "certificate-authority-data": ""}));
    fs::write(folder.join("config"), user.with_credentials(&json!({"tokenFile": "token"})).config.to_string()).unwrap();
    assert_reached(&lab, output(lab.command(&PLAN).env_remove("KUBECONFIG").env("HOME", home.path())));
}

#[test]
fn flags_outrank_the_kubeconfig_or_replace_it() {
    let Some(lab) = lab_with_set() else { return };
    let decoy = lab.proxy();
    let mut config = decoy.with_credentials(&json!({"token": "wrong"})).config;
    for (list, entry) in [("clusters", "cluster"), ("users", "user")] {
        config[list].as_array_mut().unwrap().push(json!({"name": "real", entry: lab.config[list][0][entry]}));
    }
    let real = json!({"name": "real", "context": {"cluster": "real", "user": "real"}});
    config["contexts"].as_array_mut().unwrap().push(real);
    let (both, none) = (File::json(&config), File::new(""));
    let direct = ["-s", lab.server(), "--token", lab.token(), "-n", &lab.namespace];
    for (file, flags) in [
        (&both, vec!["--context=real", "-n", &lab.namespace]),
        (&both, vec!["--cluster=real", "--user=real", "--cache-dir=unused", "--disable-compression"]),
        (&both, [&direct[..], &["--certificate-authority", lab.authority()]].concat()),
        (&none, [&direct[..], &["--insecure-skip-tls-verify"]].concat()),
    ] {
        assert_reached(&lab, output(lab.command(&PLAN).env("KUBECONFIG", &**file).args(flags)));
    }
    assert!(decoy.log().is_empty());
}

#[test]
fn a_pod_uses_its_service_account_but_never_in_place_of_a_bad_kubeconfig() {
    let Some(lab) = lab_with_set() else { return };
    let folder = tempfile::tempdir().unwrap();
    fs::copy(lab.authority(), folder.path().join("ca.crt")).unwrap();
    fs::write(folder.path().join("token"), lab.token()).unwrap();
    fs::write(folder.path().join("namespace"), &lab.namespace).unwrap();
    let in_pod = || {
        let mut command = lab.command(&PLAN);
        command.env_remove("KUBECONFIG").env_remove("POD_NAMESPACE").env("HOME", folder.path());
        command.env("KUBECTL_INSTANCE_ACCOUNT_DIR", folder.path()).env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command.env("KUBERNETES_SERVICE_PORT", lab.server().rsplit(':').next().unwrap());
        command
    };
    assert_reached(&lab, output(&mut in_pod()));

    let broken = File::new("users:\n- name: a\n  user: {token: hush-hush, ]\n");
    let with_context = |name| File::json(&merged(&lab.config, &json!({"current-context": name})));
    let (no_context, lost_context) = (with_context(""), with_context("gone"));
    for (list, cause) in [
        (format!("{}:{}", &*broken, &*lab.kubeconfig), "line 3"),
        (format!("{}.missing", &*broken), "no file in KUBECONFIG exists"),
        (no_context.to_string(), "no cluster is chosen"),
        (lost_context.to_string(), r#"context "gone" is not in the kubeconfig"#),
    ] {
        assert!(!assert_failed(output(in_pod().env("KUBECONFIG", list)), cause).stderr.contains("hush-hush"));
    }
    assert_failed(output(in_pod().arg("--kubeconfig=missing")), "cannot read kubeconfig missing");
    assert_failed(output(in_pod().arg("--context=prod")), r#"context "prod" is not in the kubeconfig"#);
    assert_failed(output(in_pod().env_remove("KUBERNETES_SERVICE_HOST")), "no cluster is chosen");
}

#[test]
fn the_servers_certificate_is_checked_against_the_name_that_is_asked_for() {
    let Some(lab) = lab_with_set() else { return };
    let misnamed = lab.with_cluster(&json!({"tls-server-name": "other.invalid"}));
    assert_failed(misnamed.run(&PLAN), "other.invalid");
    assert_reached(&lab, output(misnamed.command(&PLAN).arg("--tls-server-name=kubernetes.default.svc")));
    assert_failed(lab.with_cluster(&json!({"certificate-authority": null})).run(&PLAN), "certificate");
    assert_reached(&lab, output(misnamed.command(&PLAN).arg("--insecure-skip-tls-verify=true")));
}

#[test]
fn proxies_are_chosen_as_in_kubectl() {
    let Some(lab) = lab_with_set() else { return };
    let tunnel = Tunnel::to(&lab);
    let url = |prefix: &str| format!("{prefix}{}", tunnel.address);
    for (prefix, greeting) in [("http://me:secret@", "Basic bWU6c2VjcmV0"), ("socks5://", "SOCKS5")] {
        let user = lab.with_cluster(&json!({"proxy-url": url(prefix)}));
        assert_reached(&lab, output(user.command(&PLAN).env("NO_PROXY", "*")));
        assert!(tunnel.take_greetings().contains(greeting));
    }
    let environment = [("HTTPS_PROXY", url("http://")), ("NO_PROXY", ",10.0.0.0/99, a b".to_owned())];
    let remote = lab.with_cluster(&json!({"server": "https://api.invalid", "tls-server-name": "kubernetes"}));
    assert_reached(&lab, output(remote.command(&PLAN).envs(environment.clone())));
    assert!(tunnel.take_greetings().starts_with("CONNECT api.invalid:443"));
    assert_reached(&lab, output(lab.command(&PLAN).envs(environment)));
    assert_eq!(tunnel.take_greetings(), "", "loopback is reached directly");
}

#[test]
fn verbose_output_names_requests_but_no_secret() {
    let Some(lab) = lab_with_set() else { return };
    let output = output(lab.command(&PLAN).arg("-v=6"));
    assert!(output.stderr.contains(&format!("GET /apis/apps/v1/namespaces/{}/statefulsets/web OK", lab.namespace)));
    assert!(!output.stderr.contains(lab.token()));
    assert_reached(&lab, output);
}

#[test]
fn what_kubectl_passes_over_in_a_kubeconfig_is_passed_over() {
    let Some(lab) = lab_with_set() else { return };
    let mut config = lab.with_credentials(&json!({"token": lab.token(), "tokenFile": "/no/such/file"})).config;
    let plugin =
        json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "none", "interactiveMode": ""});
    config["contexts"].as_array_mut().unwrap().push(json!({"name": "unused", "context": {"user": "lab"}}));
    config["users"].as_array_mut().unwrap().extend([
        json!({"name": "provided", "user": {"auth-provider": {"name": "oidc", "config": null}}}),
        json!({"name": "plugged", "user": {"exec": plugin}}),
    ]);
    let file = File::json(&config);
    output(lab.kubectl_command(&["get", "statefulset/web"]).env("KUBECONFIG", &*file)).expect_code(0);
    assert_reached(&lab, output(lab.command(&PLAN).env("KUBECONFIG", &*file)));
}
