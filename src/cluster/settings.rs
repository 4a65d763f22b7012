//! Chooses one server and one user from the kubeconfig, the flags and the pod that we run in.

use std::path::PathBuf;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::config::{AuthInfo, Cluster, Config, Context, Kubeconfig};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ConnectionFlags, kubeconfig, proxy, request};
use crate::model::{Problem, Result, hint};

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Settings {
    pub config: Config,
    pub context: String,
}

/// One context, with its entries looked up.
#[derive(Default)]
struct Choice {
    name: String,
    cluster: Cluster,
    user: AuthInfo,
    namespace: Option<String>,
}

impl Settings {
    pub fn resolve(flags: &ConnectionFlags) -> Result<Self> {
        let names_a_cluster = [&flags.context, &flags.cluster, &flags.user, &flags.server].into_iter().any(is_given);
        let mut choice = match kubeconfig::load(flags.kubeconfig.as_deref())? {
            None if !names_a_cluster => Choice::in_cluster().unwrap_or_default(),
            files => Choice::from_kubeconfig(&files.unwrap_or_default(), flags)?,
        };
        choice.override_cluster(flags);
        choice.override_user(flags);
        Ok(Self { config: choice.config(flags)?, context: choice.name })
    }
}

impl Choice {
    fn from_kubeconfig(files: &Kubeconfig, flags: &ConnectionFlags) -> Result<Self> {
        let mut name = given(&flags.context).or(files.current_context.clone()).unwrap_or_default();
        let context = match files.contexts.iter().find(|entry| entry.name == name) {
            Some(entry) => entry.context.clone().unwrap_or_default(),
            None if name.is_empty() => Context::default(),
            None => return Err(not_in_kubeconfig("context", &name)),
        };
        let cluster_name = given(&flags.cluster).unwrap_or(context.cluster);
        let cluster = match files.clusters.iter().find(|entry| entry.name == cluster_name) {
            Some(entry) => without_blanks(entry.cluster.clone().unwrap_or_default()),
            None if cluster_name.is_empty() => Cluster::default(),
            None => return Err(not_in_kubeconfig("cluster", &cluster_name)),
        };
        let user_name = given(&flags.user).or(context.user).unwrap_or_default();
        let user = match files.auth_infos.iter().find(|entry| entry.name == user_name) {
            Some(entry) => without_blanks(entry.auth_info.clone().unwrap_or_default()),
            None if is_given(&flags.user) => return Err(not_in_kubeconfig("user", &user_name)),
            None => AuthInfo::default(),
        };
        if is_given(&flags.cluster) {
            name = format!("{name} (cluster {cluster_name})").trim_start().to_owned();
        }
        Ok(Self { name, cluster, user, namespace: given(&context.namespace) })
    }

    /// The pod's own cluster and service account.
    fn in_cluster() -> Option<Self> {
        let variable = |name| given(&env::var(name).ok());
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let folder = PathBuf::from(variable("KUBECTL_INSTANCE_ACCOUNT_DIR").unwrap_or(ACCOUNT_FOLDER.to_owned()));
        let file = |name| Some(folder.join(name)).filter(|path| path.is_file()).map(|path| path.display().to_string());
        let mounted_namespace = || given(&Some(fs::read_to_string(file("namespace")?).ok()?.trim().to_owned()));
        Some(Self {
            name: "in-cluster".to_owned(),
            cluster: Cluster {
                server: Some(format!("https://{host}:{port}")),
                certificate_authority: file("ca.crt"),
                ..Cluster::default()
            },
            user: AuthInfo { token_file: Some(file("token")?), ..AuthInfo::default() },
            namespace: variable("POD_NAMESPACE").or_else(mounted_namespace),
        })
    }

    fn override_cluster(&mut self, flags: &ConnectionFlags) {
        let cluster = &mut self.cluster;
        if let Some(server) = given(&flags.server) {
            self.name.clone_from(&server);
            (cluster.server, cluster.tls_server_name) = (Some(server), None);
        }
        if is_given(&flags.certificate_authority) || flags.insecure_skip_tls_verify == Some(true) {
            (cluster.certificate_authority_data, cluster.insecure_skip_tls_verify) = (None, None);
            cluster.certificate_authority = given(&flags.certificate_authority);
        }
        replace(&mut cluster.tls_server_name, given(&flags.tls_server_name));
        replace(&mut cluster.insecure_skip_tls_verify, flags.insecure_skip_tls_verify);
        replace(&mut cluster.disable_compression, flags.disable_compression);
    }

    fn override_user(&mut self, flags: &ConnectionFlags) {
        let user = &mut self.user;
        if let Some(token) = given(&flags.token) {
            (user.token, user.token_file, user.auth_provider) = (Some(token.into()), None, None);
        }
        if let Some(file) = given(&flags.client_certificate) {
            (user.client_certificate, user.client_certificate_data) = (Some(file), None);
        }
        if let Some(file) = given(&flags.client_key) {
            (user.client_key, user.client_key_data) = (Some(file), None);
        }
        replace(&mut user.username, given(&flags.username));
        replace(&mut user.password, given(&flags.password).map(Into::into));
        replace(&mut user.impersonate, given(&flags.as_user));
        replace(&mut user.impersonate_uid, given(&flags.as_uid));
        replace(&mut user.impersonate_groups, Some(flags.as_group.clone()).filter(|groups| !groups.is_empty()));
    }

    fn config(&self, flags: &ConnectionFlags) -> Result<Config> {
        let mut config = Config::new(self.server()?);
        config.default_namespace = given(&flags.namespace).or(self.namespace.clone()).unwrap_or("default".to_owned());
        request::check_name("namespace", &config.default_namespace)?;
        // Without TLS, an empty list saves reading the system's authorities.
        config.root_cert = if is_plain(&config.cluster_url) { Some(Vec::new()) } else { self.authorities()? };
        config.accept_invalid_certs = self.cluster.insecure_skip_tls_verify == Some(true);
        config.tls_server_name.clone_from(&self.cluster.tls_server_name);
        config.disable_compression = self.cluster.disable_compression == Some(true);
        config.proxy_url = proxy::choose(self.cluster.proxy_url.clone(), &config.cluster_url)?;
        config.auth_info = self.user_for(&config.cluster_url)?;
        Ok(config)
    }

    fn server(&self) -> Result<Uri> {
        let Some(server) = &self.cluster.server else {
            return Err(Problem::error("no cluster is chosen: there is no kubeconfig, or its context names no server")
                .with_hint("set KUBECONFIG or pass --context; --snapshot FILE needs no cluster"));
        };
        let url = if server.contains("://") { server.parse() } else { format!("https://{server}").parse::<Uri>() };
        let usable = url.ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        usable.ok_or_else(|| self.invalid(&format!("the server {server:?} is not an http or https URL")))
    }

    fn authorities(&self) -> Result<Option<Vec<Vec<u8>>>> {
        let text = match (&self.cluster.certificate_authority_data, &self.cluster.certificate_authority) {
            (Some(data), _) => {
                BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).map_err(|error| error.to_string())
            }
            (None, Some(file)) => fs::read(file).map_err(|error| format!("{file}: {error}")),
            (None, None) => return Ok(None),
        };
        if self.cluster.insecure_skip_tls_verify == Some(true) {
            return Err(self.invalid("a certificate authority and insecure-skip-tls-verify exclude each other"));
        }
        let blocks = text.and_then(|text| pem::parse_many(text).map_err(|error| error.to_string()));
        let blocks = blocks.map_err(|why| self.invalid(&format!("cannot read the certificate authority: {why}")))?;
        Ok(Some(blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect()))
    }

    fn user_for(&self, server: &Uri) -> Result<AuthInfo> {
        let mut user = self.user.clone();
        if is_plain(server) && !proxy::is_loopback(server) {
            // Secrets never cross a network in the clear.
            (user.token, user.token_file, user.password) = (None, None, None);
            (user.exec, user.auth_provider) = (None, None);
        }
        if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
            let details = (&self.cluster).try_into();
            plugin.cluster = Some(details.map_err(|error| self.invalid(&format!("{error}")))?);
        }
        Ok(user)
    }

    fn invalid(&self, why: &str) -> Problem {
        Problem::error(format!("context {}: {why}", self.name)).with_hint("correct the kubeconfig or the flag")
    }
}

fn not_in_kubeconfig(what: &str, name: &str) -> Problem {
    Problem::error(format!("{what} {name:?} is not in the kubeconfig"))
        .with_hint(format!("list those that are with: {}", hint::on_kubeconfig(&format!("config get-{what}s"))))
}

fn is_plain(server: &Uri) -> bool {
    server.scheme_str() == Some("http")
}

/// To kubectl an empty flag or field is an absent one.
fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

fn is_given(text: &Option<String>) -> bool {
    given(text).is_some()
}

fn without_blanks<T: Serialize + DeserializeOwned>(entry: T) -> T {
    let Ok(serde_json::Value::Object(mut fields)) = serde_json::to_value(&entry) else { return entry };
    fields.retain(|_, value| value != "");
    serde_json::from_value(fields.into()).unwrap_or(entry)
}

fn replace<T>(setting: &mut Option<T>, flag: Option<T>) {
    if flag.is_some() {
        *setting = flag;
    }
}
