//! Kubeconfig, discovery, lists, watches and guarded writes.

mod cache;
mod credentials;
mod fetch;
mod flags;
mod kubeconfig;
mod ownership;
mod rehearsal;
mod reply;
mod request;
mod transport;
mod watch;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::{Kind, Result};
use credentials::Credentials;
use kubeconfig::Settings;
use transport::Transport;

pub use cache::Cache;
pub use flags::{ConnectionFlags, parse_duration};
pub use rehearsal::Rehearsal;
pub use request::Permission;
pub use write::{Guard, Written};

/// An API server and who we are to it. Clones share their connections.
#[derive(Clone)]
pub struct Cluster {
    transport: Arc<Transport>,
    namespace: Arc<str>,
    context: Arc<str>,
    /// The version at which each kind has answered.
    versions: Arc<Mutex<HashMap<Kind, &'static str>>>,
    /// Whether a list of several pages may come from the server's cache, which can be a moment behind.
    pub reads_from_cache: bool,
}

impl Cluster {
    /// Reads the kubeconfig, but sends no request.
    ///
    /// With `stdin_is_taken`, a credential plugin is kept from standard input.
    pub async fn connect(flags: &ConnectionFlags, stdin_is_taken: bool) -> Result<Self> {
        let Settings { config, context } = Settings::resolve(flags)?;
        let namespace = config.default_namespace.as_str().into();
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let credentials = Credentials::new(config, stdin_is_taken);
        let transport = Arc::new(Transport::new(server, credentials, flags));
        Ok(Self { transport, namespace, context: context.into(), versions: Arc::default(), reads_from_cache: false })
    }

    /// From `-n`, else from the context, else `default`.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// What to call this cluster before a write: the context, or the server where a flag replaced that.
    pub fn context(&self) -> &str {
        &self.context
    }

    /// The server's `Warning` headers since the last call. None is given twice.
    pub fn take_warnings(&self) -> Vec<String> {
        self.transport.take_warnings()
    }
}

/// No lock here guards anything that a panic could leave half done.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
