//! Finds the Kubernetes programs, or installs them from conda-forge.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

const PACKAGES: [&str; 5] =
    ["kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "etcd", "openssl"];

pub struct Programs {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub kubectl: PathBuf,
    pub openssl: PathBuf,
}

impl Programs {
    pub fn find() -> Result<Self, String> {
        let path = search_path();
        if let Some(programs) = Self::within(&path) {
            return Ok(programs);
        }
        let folder = install(&path, "kubernetes", &PACKAGES)?.join("bin");
        Self::within(std::slice::from_ref(&folder)).ok_or(format!("a program is missing from {}", folder.display()))
    }

    fn within(folders: &[PathBuf]) -> Option<Self> {
        let api_server = which("kube-apiserver", folders)?;
        // The kubectl beside the server is of its version.
        let kubectl = which("kubectl", &[api_server.parent()?.to_owned()]).or_else(|| which("kubectl", folders))?;
        let (etcd, controller_manager) = (which("etcd", folders)?, which("kube-controller-manager", folders)?);
        Some(Self { etcd, api_server, controller_manager, kubectl, openssl: which("openssl", folders)? })
    }
}

/// The folder with a kubelet, and the rest of Kubernetes beside it.
pub fn node_programs() -> Result<PathBuf, String> {
    let path = search_path();
    if let Some(missing) = ["ip", "pgrep", "python3", "apt-get"].into_iter().find(|name| which(name, &path).is_none()) {
        return Err(format!("{missing} is not on PATH; .ci/run installs what is needed on Debian"));
    }
    let found = path.iter().find(|folder| folder.join("kubelet").is_file() && folder.join("kube-scheduler").is_file());
    found.cloned().map_or_else(|| Ok(install(&path, "kubernetes", &PACKAGES)?.join("bin")), Ok)
}

/// The folder of these packages' programs. Without an installer the test is skipped, or under `CI=true` fails.
pub fn extra_programs(packages: &[&str]) -> Option<PathBuf> {
    let installed = install(&search_path(), &packages[0].replace('=', "-"), packages).inspect_err(|why| {
        assert!(std::env::var_os("CI").is_none(), "{why}");
        announce(&format!("SKIPPED for want of {}: {why}", packages.join(", ")));
    });
    installed.ok().map(|prefix| prefix.join("bin"))
}

fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

/// Writes past the test runner's capture.
pub fn announce(message: &str) {
    io::stderr().write_all(format!("{message}\n").as_bytes()).unwrap();
}

fn which(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn install(path: &[PathBuf], name: &str, packages: &[&str]) -> Result<PathBuf, String> {
    let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("target");
    fs::create_dir_all(&target).unwrap();
    let lock = File::create(target.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    let prefix = target.join(name);
    if fs::read_to_string(prefix.join("installed")).is_ok_and(|installed| installed == packages.join(" ")) {
        return Ok(prefix);
    }
    let installer = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which(name, path)).ok_or(
        "put etcd, kube-apiserver, kube-controller-manager, kubectl and openssl on PATH, or micromamba, mamba or conda",
    )?;
    announce(&format!("installing {} in {}", packages.join(", "), prefix.display()));
    fs::remove_dir_all(&prefix).ok();
    let mut command = Command::new(&installer);
    command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    let output = command.arg(&prefix).args(packages).output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        announce(&String::from_utf8_lossy(&output.stderr));
        return Err(format!("{} could not install {}", installer.display(), packages.join(", ")));
    }
    fs::write(prefix.join("installed"), packages.join(" ")).unwrap();
    Ok(prefix)
}
