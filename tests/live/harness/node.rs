//! The real node of `lab/node`.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use tempfile::TempDir;

use super::Running;
use super::programs::{announce, node_programs};
use crate::support::{self, Output};

pub struct Node {
    folder: TempDir,
    path: OsString,
}

impl Node {
    /// Nothing, and a line that says so, on a machine that cannot have one.
    pub fn start() -> Option<Self> {
        let probe = r#"[ "$(id -u)" = 0 ] && unshare --user --keep-caps --mount --net --pid --fork --mount-proc true"#;
        if !Command::new("sh").args(["-c", probe]).output().unwrap().status.success() {
            announce("SKIPPED: the tests on a real node need root and user namespaces");
            return None;
        }
        let programs = node_programs().inspect_err(|why| {
            assert!(std::env::var_os("CI").is_none(), "{why}");
            announce(&format!("SKIPPED: the tests on a real node: {why}"));
        });
        let usual = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths([programs.ok()?].into_iter().chain(std::env::split_paths(&usual))).unwrap();
        let node = Self { folder: tempfile::tempdir().unwrap(), path };
        Output::from(node.script("up").output().unwrap()).expect_code(0);
        Some(node)
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.inside(support::command().get_program(), args)
    }

    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.inside("kubectl".as_ref(), args)
    }

    fn inside(&self, program: &OsStr, args: &[&str]) -> Output {
        Running::start(self.script("run").arg(program).args(args), "").finish()
    }

    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/lab/node"));
        let cache = std::env::var_os("LAB_CACHE").unwrap_or(concat!(env!("CARGO_TARGET_TMPDIR"), "/node").into());
        command.arg(verb).arg(self.folder.path()).env("PATH", &self.path).env("LAB_CACHE", cache).env("NO_COLOR", "1");
        command
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.script("down").status().ok();
    }
}
