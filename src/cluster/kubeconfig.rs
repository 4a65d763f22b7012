//! Finds kubeconfig files and merges them as kubectl does.

use std::env;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use kube::config::Kubeconfig;
use serde_json::{Value, json};

use crate::model::value::{remove, set_default, text, visit_mut};
use crate::model::{Problem, Result};

/// The merged files. Nothing if none was named and the default one does not exist.
pub fn load(named: Option<&Path>) -> Result<Option<Kubeconfig>> {
    if let Some(path) = named {
        return read(path).map(Some);
    }
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    if list.is_empty() {
        let default = env::home_dir().map(|home| home.join(".kube").join("config"));
        return default.filter(|path| may_exist(path)).map(|path| read(&path)).transpose();
    }
    let paths: Vec<PathBuf> = env::split_paths(&list).filter(|path| may_exist(path)).collect();
    if paths.is_empty() {
        let message = format!("no file in KUBECONFIG exists: {}", list.display());
        return Err(Problem::error(message).with_hint("correct KUBECONFIG, or name a file with --kubeconfig"));
    }
    let merge = |merged: Kubeconfig, path: &PathBuf| merged.merge(read(path)?).map_err(|error| unusable(path, error));
    paths.iter().try_fold(Kubeconfig::default(), merge).map(Some)
}

/// A file that cannot be looked at is not skipped: a later one might name another cluster.
fn may_exist(path: &Path) -> bool {
    path.try_exists().unwrap_or(true)
}

fn read(path: &Path) -> Result<Kubeconfig> {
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
