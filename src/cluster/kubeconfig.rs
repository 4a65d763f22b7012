//! Chooses one server, user and proxy from the kubeconfig files, the flags and the pod that we run in, as kubectl does.

use std::env;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::net::IpAddr;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs_io::DecodeReaderBytes;
use http::Uri;
use ipnet::IpNet;
use kube::config::{AuthInfo, Cluster, Config, Context, Kubeconfig};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ConnectionFlags, request};
use crate::model::value::{remove, set_default, text, visit_mut};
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
        let mut choice = match load_files(flags.kubeconfig.as_deref())? {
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
        config.proxy_url = choose_proxy(self.cluster.proxy_url.clone(), &config.cluster_url)?;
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
        if is_plain(server) && !is_loopback(server) {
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

/// The merged files. Nothing if none was named and the default one does not exist.
fn load_files(named: Option<&Path>) -> Result<Option<Kubeconfig>> {
    if let Some(path) = named {
        return read_file(path).map(Some);
    }
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    if list.is_empty() {
        let default = env::home_dir().map(|home| home.join(".kube").join("config"));
        return default.filter(|path| may_exist(path)).map(|path| read_file(&path)).transpose();
    }
    let paths: Vec<PathBuf> = env::split_paths(&list).filter(|path| may_exist(path)).collect();
    if paths.is_empty() {
        let message = format!("no file in KUBECONFIG exists: {}", list.display());
        return Err(Problem::error(message).with_hint("correct KUBECONFIG, or name a file with --kubeconfig"));
    }
    let merge =
        |merged: Kubeconfig, path: &PathBuf| merged.merge(read_file(path)?).map_err(|error| unusable(path, error));
    paths.iter().try_fold(Kubeconfig::default(), merge).map(Some)
}

/// A file that cannot be looked at is not skipped: a later one might name another cluster.
fn may_exist(path: &Path) -> bool {
    path.try_exists().unwrap_or(true)
}

fn read_file(path: &Path) -> Result<Kubeconfig> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| DecodeReaderBytes::new(file).read_to_string(&mut text));
    read.map_err(|error| unusable(path, error))?;
    // The lines around a fault may hold a token, and so may the value that serde quotes.
    let documents: Vec<Value> =
        serde_saphyr::from_multiple(&text).map_err(|error| unusable(path, error.without_snippet()))?;
    let mut config = documents.into_iter().next().filter(|first| !first.is_null()).unwrap_or(json!({}));
    as_kubectl_reads(&mut config, path.parent().unwrap_or(path));
    let parsed = serde_path_to_error::deserialize(config);
    let mut config: Kubeconfig =
        parsed.map_err(|error| unusable(path, format!("{} is missing a field or has a wrong value", error.path())))?;
    config.current_context.take_if(|name| name.is_empty());
    Ok(config)
}

/// To Go, a field that is absent, null or empty is the same, and a path is relative to its file.
fn as_kubectl_reads(config: &mut Value, folder: &Path) {
    visit_mut(config, "contexts.*.context", &mut |context| set_default(context, &["cluster"], json!("")));
    visit_mut(config, "users.*.user.auth-provider", &mut |provider| set_default(provider, &["config"], json!({})));
    visit_mut(config, "users.*.user.exec", &mut |plugin| {
        if plugin["interactiveMode"] == "" {
            remove(plugin, &["interactiveMode"]);
        }
    });
    let mut anchor = |file: &mut Value| {
        if !text(file).is_empty() {
            *file = json!(folder.join(text(file)));
        }
    };
    visit_mut(config, "clusters.*.cluster.certificate-authority", &mut anchor);
    for file in ["client-certificate", "client-key", "tokenFile"] {
        visit_mut(config, &format!("users.*.user.{file}"), &mut anchor);
    }
    visit_mut(config, "users.*.user.exec.command", &mut |command| {
        if text(command).contains(MAIN_SEPARATOR) {
            anchor(command);
        }
    });
    visit_mut(config, "users.*.user", &mut |user| {
        if !text(&user["token"]).is_empty() && !Path::new(text(&user["tokenFile"])).is_file() {
            remove(user, &["tokenFile"]);
        }
    });
}

fn unusable(path: &Path, cause: impl Display) -> Problem {
    Problem::error(format!("cannot read kubeconfig {}: {cause}", path.display()))
        .with_hint("correct that file, or name another with --kubeconfig")
}

/// The rules are kubectl's, which differ from the kube crate's.
///
/// The kubeconfig's `proxy-url` always holds; the environment's does not for loopback or `NO_PROXY`.
fn choose_proxy(configured: Option<String>, server: &Uri) -> Result<Option<Uri>> {
    let Some(proxy) = configured.or_else(|| from_environment(server)) else { return Ok(None) };
    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    let usable =
        url.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")));
    // The URL may hold a password, so it is not shown.
    usable.map(Some).ok_or_else(|| {
        Problem::error("the proxy's address is not an http, https or socks5 URL")
            .with_hint("correct proxy-url in the kubeconfig, or HTTPS_PROXY")
    })
}

fn is_loopback(server: &Uri) -> bool {
    let host = host_of(server);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn from_environment(server: &Uri) -> Option<String> {
    let variable = |name: &str| {
        [name.to_uppercase(), name.to_owned()].iter().filter_map(|name| env::var(name).ok()).find(|set| !set.is_empty())
    };
    let exemptions = variable("no_proxy").unwrap_or_default().to_lowercase();
    let is_direct = is_loopback(server) || exemptions.split(',').any(|entry| exempts(entry.trim(), server));
    variable(&format!("{}_proxy", server.scheme_str()?)).filter(|_| !is_direct)
}

/// Whether one entry of `NO_PROXY` names the server. A malformed entry names nothing.
fn exempts(entry: &str, server: &Uri) -> bool {
    let host = host_of(server);
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address.is_some_and(|address| network.contains(&address));
    }
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    let domain = name.trim_start_matches("*.").trim_start_matches('.');
    entry == "*" || name == host || (!domain.is_empty() && address.is_none() && host.ends_with(&format!(".{domain}")))
}

fn host_of(server: &Uri) -> String {
    server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_entries_match_as_in_go() {
        let cases = [
            (
                "https://api.example.test:6443",
                "example.test .example.test *.example.test api.example.test:6443 *",
                true,
            ),
            ("https://api.example.test:6443", "ample.test .api.example.test example.test:443 10.0.0.0/8 a/b . ", false),
            ("https://192.0.2.7", "192.0.2.7 192.0.2.0/24 192.0.2.7:443", true),
            ("https://192.0.2.7", "2.7 192.0.3.0/24 192.0.2.0/99 192.0.2.7:80", false),
            ("https://[2001:db8::1]:6443", "2001:db8::1 2001:db8::/32 [2001:db8::1]:6443", true),
        ];
        for (server, entries, expected) in cases {
            for entry in entries.split(' ') {
                assert_eq!(exempts(entry, &Uri::from_static(server)), expected, "{entry:?} for {server}");
            }
        }
    }
}
