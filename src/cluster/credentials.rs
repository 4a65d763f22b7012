//! Keeps a client whose credentials are current.
//!
//! Credential plugins are run here: the kube crate runs one anew for each layer of a client, and not
//! again after a 401.

use std::io::{self, IsTerminal};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioExecutor;
use jiff::{SignedDuration, Timestamp};
use kube::client::ConfigExt;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, oneshot};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::transport::root_cause;
use crate::model::{Problem, Result, hint};

/// The kubelet replaces a service account's token in its file.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

pub struct Credentials {
    config: Config,
    may_prompt: bool,
    /// Obtained for the first request, so that a plugin's time counts towards `--timeout`.
    current: Mutex<Option<Login>>,
}

/// A client with one issue of the credentials.
#[derive(Clone)]
pub struct Login {
    pub client: Client,
    issued: Timestamp,
    expires: Option<Timestamp>,
}

#[derive(Deserialize)]
struct PluginReply {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Credentials {
    pub fn new(config: Config, stdin_is_taken: bool) -> Self {
        Self { config, may_prompt: !stdin_is_taken && io::stdin().is_terminal(), current: Mutex::default() }
    }

    pub async fn current(&self) -> Result<Login> {
        self.renewed_if(|login| login.expires.is_some_and(|expires| expires <= Timestamp::now())).await
    }

    /// What to try after `refused` got a 401, if the credentials can change at all.
    pub async fn after(&self, refused: &Login) -> Result<Option<Login>> {
        let user = &self.config.auth_info;
        if user.exec.is_none() && user.token_file.is_none() {
            return Ok(None);
        }
        self.renewed_if(|login| login.issued == refused.issued).await.map(Some)
    }

    async fn renewed_if(&self, is_spent: impl FnOnce(&Login) -> bool) -> Result<Login> {
        let mut current = self.current.lock().await;
        match current.as_ref().filter(|login| !is_spent(login)) {
            Some(login) => Ok(login.clone()),
            None => Ok(current.insert(log_in(self.config.clone(), self.may_prompt).await?).clone()),
        }
    }
}

async fn log_in(mut config: Config, may_prompt: bool) -> Result<Login> {
    let user = &mut config.auth_info;
    let mut expires = None;
    if let Some(file) = user.token_file.take() {
        let token = fs::read_to_string(&file).map_err(|error| unusable(format!("cannot read {file}: {error}")))?;
        user.token = Some(token.trim().into());
        expires = Some(Timestamp::now() + TOKEN_FILE_LIFE);
    }
    if let Some(plugin) = user.exec.take().filter(|_| !has_own_credentials(user)) {
        let issued = ask(&plugin, may_prompt).await?;
        user.token = issued.token.map(Into::into);
        user.client_certificate_data = issued.client_certificate_data.map(|text| BASE64_STANDARD.encode(text));
        user.client_key_data = issued.client_key_data.map(|text| BASE64_STANDARD.encode(text).into());
        expires = issued.expiration_timestamp.and_then(|time| time.parse().ok());
    }
    let client = build_client(&config).map_err(|error| match error {
        kube::Error::InferKubeconfig(cause) => unusable(cause.to_string()),
        other => unusable(format!("cannot use the certificates or credentials: {}", root_cause(&other))),
    })?;
    Ok(Login { client, issued: Timestamp::now(), expires })
}

/// These outrank a plugin.
fn has_own_credentials(user: &AuthInfo) -> bool {
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    user.token.is_some() || user.username.is_some() || has_certificate
}

async fn ask(plugin: &ExecConfig, may_prompt: bool) -> Result<Issued> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failed = |why: String| unusable(format!("the credential plugin {program} {why}"));
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !may_prompt {
        let hint = "run on a terminal, and pass manifests as files and not on standard input";
        return Err(failed("needs a terminal on standard input".to_owned()).with_hint(hint));
    }
    let interactive = may_prompt && plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let output = output_of(command(program, plugin, interactive)).await.map_err(|error| {
        let problem = failed(format!("cannot be run: {error}"));
        Problem { hint: plugin.install_hint.clone().or(problem.hint), ..problem }
    })?;
    if !output.status.success() {
        return Err(failed(format!("failed ({})", output.status)));
    }
    // The parser's error could quote a secret.
    let reply = serde_saphyr::from_slice(&output.stdout).ok().and_then(|reply| serde_json::from_value(reply).ok());
    let issued = reply.map(|reply: PluginReply| reply.status);
    let issued = issued.filter(|issued| issued.token.is_some() || issued.client_certificate_data.is_some());
    issued.ok_or_else(|| failed("printed no ExecCredential with a token or a certificate".to_owned()))
}

fn command(program: &str, plugin: &ExecConfig, interactive: bool) -> Command {
    let mut spec = json!({"interactive": interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| Some((entry.get("name")?, entry.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit());
    command
}

/// On a thread of its own, since the runtime would wait for a blocking task at exit, past `--timeout`.
async fn output_of(mut command: Command) -> io::Result<Output> {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || sender.send(command.output()));
    receiver.await.map_err(io::Error::other)?
}

fn unusable(message: String) -> Problem {
    Problem::error(message)
        .with_hint(format!("check the user in the kubeconfig, as with: {}", hint::kubectl("auth whoami", "")))
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The kube crate's own client leaves Nagle's algorithm on, which can hold each connection's first request for 40 ms.
fn build_client(config: &Config) -> kube::Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = match config.proxy_url.as_ref().map(|proxy| (proxy, proxy.scheme_str())) {
        None => erased(tcp),
        Some((proxy, Some("http"))) => erased(tunnel(proxy, tcp)),
        // The proxy's certificate is not the cluster's, so the system's authorities judge it.
        Some((proxy, Some("https"))) => BoxCloneSyncService::new(
            tunnel(proxy, Config::new(proxy.clone()).rustls_https_connector_with_connector(tcp)?)
                .map_err(BoxError::from),
        ),
        Some((proxy, _)) => {
            let socks = SocksV5::new(proxy.clone(), tcp);
            let login = login_of(proxy).into_iter();
            erased(login.fold(socks, |socks, (user, password)| socks.with_auth(user, password)))
        }
    };
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(connector)?);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector));
    Ok(Client::new(service, &config.default_namespace))
}

/// One type for every way to connect, so that the HTTP client is compiled once.
fn erased<C, Stream>(connector: C) -> BoxCloneSyncService<Uri, Stream, BoxError>
where
    C: Service<Uri, Future: Send, Response: Into<Stream>, Error: Into<BoxError>> + Clone + Send + Sync + 'static,
    Stream: 'static,
{
    BoxCloneSyncService::new(connector.map_response(Into::into).map_err(Into::into))
}

fn tunnel<C>(proxy: &Uri, connector: C) -> Tunnel<C> {
    let basic = |(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    let header = login_of(proxy).and_then(|login| HeaderValue::try_from(basic(login)).ok());
    header.into_iter().fold(Tunnel::new(proxy.clone(), connector), Tunnel::with_auth)
}

/// The user and password in a proxy's URL.
fn login_of(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(user), decoded(password)))
}
