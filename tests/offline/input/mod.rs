//! How files are read and merged. The live tests hold the same to kubectl itself.

mod dumps;
mod fields;
mod files;
mod limits;
mod merge;
mod model;
mod properties;

use kubectl_instance::manifest::{self, Document};
use kubectl_instance::model::{Result, Schema};

use crate::support::File;

const HEAD: &str = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: a}\n";

const SHAPE: Schema = Schema {
    keys: &[
        ("spec", &["replicas", "roles", "template", "volumeClaimTemplates"]),
        ("spec.roles.*", &["env", "name", "options", "replicas"]),
    ],
    pod_templates: &["spec.template"],
    strategic_merge: false,
};

/// Reads `content` as a file, which an error calls `FILE`.
fn read(content: impl AsRef<[u8]>) -> Result<Vec<Document>> {
    let file = File::new(content);
    manifest::read(&[(*file).into()], false).map_err(|mut problem| {
        problem.message = problem.message.replace(&*file, "FILE");
        problem
    })
}

#[track_caller]
fn refusal(content: impl AsRef<[u8]>) -> String {
    let problem = read(content).expect_err("a refusal");
    assert!(problem.hint.is_some(), "{problem} has no hint");
    problem.message
}
